"""What is drawn on a page, with boxes in points, and what reading a PDF makes of it. No parser's types appear here."""

from dataclasses import dataclass, field

from proctor.models.geometry import Box
from proctor.text.tables import Table

Column = tuple[str, float, float]
"""A column's name, and its left and right edges in points."""


@dataclass(frozen=True)
class Span:
    """Characters of one style; in right-to-left text, a single glyph."""

    text: str
    position: float  # where its middle is along the line
    size: float
    bold: bool
    superscript: bool
    struck: bool = False


@dataclass(frozen=True)
class Line:
    """Text on one baseline with no wide gap in it: a line of a column, or of a table's cell."""

    text: str
    box: Box
    size: float
    bold: bool
    quarter_turns: int = 0  # how far clockwise from the horizontal it runs


@dataclass(frozen=True)
class Shape:
    """A vector path."""

    box: Box
    filled: bool
    bends: int  # how many of its segments are curved or slanted; none for a rule or a rectangle


@dataclass(frozen=True)
class PlacedImage:
    """A raster image."""

    box: Box
    stored_bytes: int  # tells one image from another without decoding either


@dataclass(frozen=True)
class Content:
    """Everything on one page, each list in the order it is drawn."""

    number: int
    label: str
    box: Box
    lines: list[Line]
    shapes: list[Shape]
    pictures: list[PlacedImage]
    fields: list[tuple[str, str]]  # the names and values of the form fields that are filled in
    comments: list[tuple[str, str]]  # the authors and texts of annotations
    damaged: bool


@dataclass(frozen=True)
class Page:
    """One page. Boxes are fractions of the upright page, as it is rendered."""

    number: int  # its position in the file, from 1
    label: str | None  # the page number printed on it, or else its PDF label
    text: str  # in reading order, one paragraph a line, followed by form values and comments
    heading: str  # its most prominent line, or an empty string
    size: tuple[float, float]  # width and height in points
    scanned: bool  # whether it takes OCR to read what the page shows
    figures: tuple[Box, ...]
    """Pictures, charts and diagrams. The scan of a page counts as a picture, since it may hold any of them."""
    has_table: bool  # a hint that `PdfReader.tables` is worth running
    table_start: int | None = None  # the earliest page on which a table that reaches this one may have begun
    doubted: str = ""  # in place of `text`, a text layer that may be gibberish


@dataclass(frozen=True)
class PageTables:
    """A page's tables, apart from its other text."""

    tables: list[Table]
    text: str
    carried: list[Column]  # the columns of a table that runs to the foot of the page


@dataclass(frozen=True)
class Document:
    """A whole PDF."""

    pages: list[Page]
    data: bytes = field(repr=False)
    """The bytes to store: the input, or a decrypted copy if it took a password, since passwords are never stored."""
    warnings: list[str]
