"""What is drawn on a page, free of any parser's types. Boxes are in points, on the upright page."""

from dataclasses import dataclass

from proctor.models.geometry import Box


@dataclass(frozen=True)
class Span:
    """Characters of one style; in right-to-left text, a single glyph."""

    text: str
    position: float
    """Where its middle is along the line."""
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
    quarter_turns: int = 0
    """How far clockwise from the horizontal it runs."""


@dataclass(frozen=True)
class Shape:
    """A vector path."""

    box: Box
    filled: bool
    bends: int
    """How many of its segments are curved or slanted; none for a rule or a rectangle."""


@dataclass(frozen=True)
class PlacedImage:
    """A raster image."""

    box: Box
    stored_bytes: int
    """Tells one image from another without decoding either."""


@dataclass(frozen=True)
class Content:
    """Everything on one page, each list in the order it is drawn."""

    number: int
    label: str
    box: Box
    lines: list[Line]
    shapes: list[Shape]
    pictures: list[PlacedImage]
    fields: list[tuple[str, str]]
    """The names and values of the form fields that are filled in."""
    comments: list[tuple[str, str]]
    """The authors and texts of annotations."""
    damaged: bool
