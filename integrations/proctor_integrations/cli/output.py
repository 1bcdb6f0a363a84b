"""Printing. Results go to stdout and all else to stderr, and no text is ever markup or a control code."""

import base64
import io
import json
import logging
import re
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from datetime import datetime
from decimal import Decimal
from typing import TypeVar

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from proctor.costs.usage import Usage, written
from proctor.errors import EXTRAS, ProctorError, missing_package

# Control codes but for tab and newline, the marks that reverse text, and the stand-ins for undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDTH_OF_A_PIPE = 160
_SECONDS_BETWEEN_LINES = 10.0
_LOGGERS = ("proctor", "proctor_graphs", "proctor_benchmarks", "proctor_integrations")

T = TypeVar("T")

FAILURE = 1
Report = Callable[[int], None]
"""Called with how much work is left."""


def _console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = max(made.width, _WIDTH_OF_A_PIPE)
    return made


def _printable(text: str) -> str:
    """Spell out what a terminal would obey: a remembered document must not be able to drive it."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def line(text: str = "", style: str | None = None) -> None:
    _console().print(_printable(text), style=style, soft_wrap=True)


def indented(text: str) -> None:
    line(textwrap.indent(text, "  "))


def note(text: str, style: str = "dim") -> None:
    """One line on stderr."""
    _console(stderr=True).print(_printable(" ".join(text.splitlines())), style=style, soft_wrap=True)


def warning(text: str) -> None:
    note(f"Warning: {text}", "yellow")


def warnings(texts: Iterable[str]) -> None:
    for text in texts:
        warning(text)


def error(text: str) -> None:
    note(f"Error: {text}", "red")


def result(value: T, as_json: bool, plain: str | Callable[[T], None]) -> None:
    """A command's result, as JSON or else plainly: as this text, or as this function prints it."""
    if as_json:
        print_json(value)
    elif isinstance(plain, str):
        line(plain)
    else:
        plain(value)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, numeric: int = 0) -> None:
    """The last `numeric` columns are aligned to the right. A cell wraps, and is never cut short."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, heading in enumerate(headings):
        is_number = place >= len(headings) - numeric
        grid.add_column(heading, justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(_printable, row))
    _console().print(grid)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def tokens(count: int, estimated: bool = False) -> str:
    return f"~{count:,}" if estimated else f"{count:,}"


def dollars(usd: Decimal | None, estimated: bool = False) -> str:
    return written(usd, "~" if estimated else "")


def spent(usage: Usage) -> list[str]:
    """Its tokens and its cost."""
    return [tokens(usage.tokens, usage.estimated), dollars(usage.usd, usage.estimated)]


def place(name: str, page: int | None) -> str:
    return f"{name}, page {page}" if page else name


def print_json(result: object) -> None:
    """The text is ASCII, so it holds no control codes and reads the same in every locale."""
    typer.echo(json.dumps(result, default=_encode, indent=2))


def _encode(value: object) -> object:
    if isinstance(value, Usage):
        return {"tokens": value.tokens, "input_tokens": value.input_tokens, **vars(value)}
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    raise TypeError(f"{type(value).__name__} has no JSON form.")


@contextmanager
def progress(activity: str) -> Iterator[Report]:
    """On stderr: a bar in a terminal, and a line now and then in a log."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    terminal = _console(stderr=True)
    if not terminal.is_interactive:
        yield _occasional_lines(activity)
        return

    columns = (activity, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=terminal, transient=True, redirect_stdout=False) as bar:
        task, total = bar.add_task(activity, total=None), 0

        def report(left: int) -> None:
            nonlocal total
            total = max(total, left)
            bar.update(task, total=total, completed=total - left)

        yield report


def tracked(items: Sequence[T], activity: str) -> Iterator[T]:
    """Each item in turn, with `progress` shown."""
    with progress(activity) as report:
        for done, item in enumerate(items):
            report(len(items) - done)
            yield item


def _occasional_lines(activity: str) -> Report:
    last_line = time.monotonic()

    def report(left: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            note(f"{activity}: {left:,} left")
            last_line = time.monotonic()

    return report


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        show = warning if record.levelno >= logging.WARNING else note
        show(record.getMessage())


@contextmanager
def reporting() -> Iterator[None]:
    """Show the log, and turn a ProctorError or a missing extra into one line and an exit code. A bug still raises."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # where its encoding lacks a character, print the escape and go on
        sys.stdout.reconfigure(errors="backslashreplace")
    handler, levels = _Handler(), {logger: logger.level for logger in map(logging.getLogger, _LOGGERS)}
    for logger in levels:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)  # which explains a long wait, such as a model's first download
    try:
        yield
    except ProctorError as failure:
        error(str(failure))
        raise SystemExit(FAILURE) from None
    except ModuleNotFoundError as failure:
        if not any(failure.name in packages for packages in EXTRAS.values()):
            raise
        error(missing_package(failure))
        raise SystemExit(FAILURE) from None
    finally:
        for logger, level in levels.items():
            logger.removeHandler(handler)
            logger.setLevel(level)
