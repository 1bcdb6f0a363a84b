"""What a file reader is given, and what it gives back."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import groupby
from typing import Protocol, runtime_checkable

from proctor.ingest.files import Attachment, File
from proctor.ingest.limits import Limits
from proctor.text.tables import Table

_WORTH_KEEPING = re.compile(r"(?:https?://|mailto:|tel:)(\S{1,75})")  # a longer one is nearly always a tracker


@dataclass(frozen=True)
class Section:
    """Text whose `source` opens each of its passages. `is_quoted` is for an earlier mail inside a later one."""

    source: str
    body: str
    is_quoted: bool = False

    @property
    def text(self) -> str:
        return f"{self.source}\n{self.body}".strip()


Part = str | Table | Section
Content = str | Sequence[Part]


@dataclass(frozen=True)
class Page:
    """A part of a file that is cited by its number, such as a slide or a sheet. It has text only, and no pixels."""

    content: Content
    title: str = ""


@dataclass(frozen=True)
class Reading:
    """What a reader found in a file.

    `content` is text, or a list of texts and tables in reading order; Markdown tables in a text count as tables.
    A file that has pages gives `pages` instead. `files` are those embedded in it, which are read in their turn.
    `warnings` tell the caller of `add` about whatever was left out.
    """

    content: Content = ""
    _: KW_ONLY
    pages: Sequence[Page] = ()
    mime: str | None = None
    files: Sequence[File] = ()
    warnings: Sequence[str] = ()


@runtime_checkable
class FileReader(Protocol):
    """Turns one type of file into text. It may be called from several threads at once."""

    def read(self, file: Attachment, limits: Limits) -> Reading | None:
        """None passes the file on to the next reader. Raise InputError for a file of your type that is unusable."""


def parts_of(content: Content) -> Sequence[Part]:
    return [content] if isinstance(content, Part) else content


def text_of(content: Content) -> str:
    return "\n\n".join(
        filter(None, (part.strip("\n") if isinstance(part, str) else part.text for part in parts_of(content)))
    )


def joined(parts: Iterable[Part]) -> list[Part]:
    """Lines that follow one another become one text."""
    runs = groupby(filter(None, parts), lambda part: isinstance(part, str))
    return [part for is_text, run in runs for part in (["\n".join(map(str, run))] if is_text else run)]


def with_target(text: str, target: object) -> str:
    """A link's text, followed by its address where a person could use that."""
    found = _WORTH_KEEPING.fullmatch(str(target))
    return f"{text} ({found[0]})" if found and text.strip() and found[1].rstrip("/") not in text else text
