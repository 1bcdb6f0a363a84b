"""The text that stands in for a picture or a page, and the passages that it is indexed as."""

import textwrap
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from proctor.models.geometry import Box
from proctor.storage.records import Kind, NewPassage
from proctor.text.passages import split_passages
from proctor.text.tables import Table, row_texts, table_in_passage

_MOST_TITLE, _MOST_OPENING = 160, 100
# How far text can stand in for pixels that it says little about.
UNREAD_FIDELITY = 0.0
PHOTO_FIDELITY = 0.3
FIGURE_FIDELITY = 0.4


@dataclass
class Surrogate:
    shows: Literal["photo", "chart", "text", "page"]
    title: str = ""
    caption: str = ""  # by a vision model; of a page, its digest
    text: str = ""  # a page's own text layer
    lines: list[str] = field(default_factory=list)  # read from the pixels
    tables: list[dict[str, Any] | str] = field(default_factory=list)  # see `whole_tables`
    figures: list[Box] = field(default_factory=list)
    words: list[tuple[str, Box]] = field(default_factory=list)  # where each line was read
    scanned: bool = False
    has_table: bool = False
    fidelity: float = UNREAD_FIDELITY
    table_start: int | None = None  # the earliest page on which a table that reaches this one may have begun
    doubted: str = ""  # a text layer that may be gibberish, until OCR has checked it
    frame: int | None = None  # where a page is in a TIFF
    angle: float = 0.0  # how far clockwise the stored pixels are turned; `words` are placed on the upright picture

    @property
    def kind(self) -> Kind:
        return "page" if self.shows == "page" else "chart" if self.shows == "chart" else "image"

    @property
    def tags(self) -> tuple[str, ...]:
        if self.shows != "page":
            return (self.kind,)
        return ("document", "figure") if self.figures else ("document",)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def whole_tables(self) -> list[Table]:
        """A page's tables. Formats 1 and 2 kept only the passages that they were cut into."""
        return [table_in_passage(table) if isinstance(table, str) else Table(**table) for table in self.tables]

    def passages(self, name: str, given_caption: str | None, page: int | None = None) -> list[NewPassage]:
        """Never empty: the first passage is the record that the visual vectors ride on."""
        title = self.title[:_MOST_TITLE]
        rows: list[str] = []
        if self.shows == "page":
            opening = given_caption if page == 1 else None
            texts = split_passages(_lines(opening, self.caption, self.text, "\n".join(self.lines)))
            rows = [text for table in self.whole_tables() for text in row_texts(table)]
            texts = texts or [f"Page {page} has no text that could be read."] * (not rows)
        else:
            label = {"photo": "Photo", "chart": "Chart", "text": "Picture of text"}[self.shows]
            body = _lines(self.title, given_caption, self.caption, self._read_lines())
            if self.shows == "text":  # a receipt's shop may be on any of its first lines
                title = textwrap.shorten(_lines(self.title, *self.lines[:3]), _MOST_OPENING, placeholder="")
            texts = split_passages(f"{label}: {body or f'{name}, not described in words.'}")
        tagged = [(text, self.tags) for text in texts] + [(text, (*self.tags, "table")) for text in rows]
        return [
            NewPassage(self.kind, text, tags, context="" if title in " ".join(text.split()) else title)
            for text, tags in tagged
        ]

    def _read_lines(self) -> str:
        is_incidental = self.shows == "photo" and self.lines
        return f"Text in it: {'; '.join(self.lines)}" if is_incidental else "\n".join(self.lines)


def _lines(*parts: str | None) -> str:
    return "\n".join(dict.fromkeys(filter(None, parts)))
