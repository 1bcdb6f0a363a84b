"""Printing for people. Results go to stdout and all else to stderr, and no text is ever markup or a control code."""

import io
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from decimal import Decimal

from rich import box
from rich.console import Console
from rich.table import Table

from proctor.costs.usage import written

# Control codes but for tab and newline, the marks that reverse text, and the stand-ins for undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDTH_OF_A_PIPE = 160


def tolerate_any_text() -> None:
    """Where stdout's encoding lacks a character, print its escape and go on."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = max(made.width, _WIDTH_OF_A_PIPE)
    return made


def printable(text: str) -> str:
    """Spell out what a terminal would obey: a remembered document must not be able to drive it."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def line(text: str = "", style: str | None = None) -> None:
    console().print(printable(text), style=style, soft_wrap=True)


def indented(text: str) -> None:
    line(textwrap.indent(text, "  "))


def note(text: str, style: str = "dim") -> None:
    """One line on stderr."""
    console(stderr=True).print(printable(" ".join(text.splitlines())), style=style, soft_wrap=True)


def warning(text: str) -> None:
    note(f"Warning: {text}", "yellow")


def error(text: str) -> None:
    note(f"Error: {text}", "red")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: int = 0) -> None:
    """The last `numeric` columns are aligned to the right. A cell wraps, and is never cut short."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, heading in enumerate(headings):
        is_number = place >= len(headings) - numeric
        grid.add_column(heading, justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(printable, row))
    console().print(grid)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def tokens(count: int, estimated: bool = False) -> str:
    return f"{_mark(estimated)}{count:,}"


def dollars(usd: Decimal | None, estimated: bool = False) -> str:
    return written(usd, _mark(estimated))


def place(name: str, page: int | None) -> str:
    return f"{name}, page {page}" if page else name


def _mark(estimated: bool) -> str:
    return "~" if estimated else ""
