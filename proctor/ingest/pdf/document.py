"""What reading a PDF gives."""

from dataclasses import dataclass, field

from proctor.models.geometry import Box
from proctor.text.tables import Table

Column = tuple[str, float, float]
"""A column's name, and its left and right edges in points."""


@dataclass(frozen=True)
class Page:
    """One page. Boxes are fractions of the upright page, as it is rendered."""

    number: int
    """Its position in the file, from 1."""
    label: str | None
    """The page number printed on it, or else its PDF label."""
    text: str
    """In reading order, one paragraph a line, followed by form values and comments."""
    heading: str
    """Its most prominent line, or an empty string."""
    size: tuple[float, float]
    """Width and height in points."""
    scanned: bool
    """Whether it takes OCR to read what the page shows."""
    figures: tuple[Box, ...]
    """Pictures, charts and diagrams. The scan of a page counts as a picture, since it may hold any of them."""
    has_table: bool
    """A hint that `PdfReader.tables` is worth running."""
    table_start: int | None = None
    """The earliest page on which a table that reaches this one may have begun."""
    doubted: str = ""
    """In place of `text`, a text layer that may be gibberish."""


@dataclass(frozen=True)
class PageTables:
    """A page's tables, apart from its other text."""

    tables: list[Table]
    text: str
    carried: list[Column]
    """The columns of a table that runs to the foot of the page."""


@dataclass(frozen=True)
class Document:
    """A whole PDF."""

    pages: list[Page]
    data: bytes = field(repr=False)
    """The bytes to store: the input, or a decrypted copy if it took a password, since passwords are never stored."""
    warnings: list[str]
