"""Levels and cleans the boxes that OCR found, decides what kind of picture they are of, and writes it out."""

import cmath
import math
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal

from PIL import Image

from proctor.ingest.layout.charts import Chart
from proctor.ingest.layout.pieces import Piece, is_spent
from proctor.ingest.layout.points import Reading, completeness
from proctor.ingest.layout.raster import Raster, Texture, alike, is_vivid
from proctor.ingest.layout.text import paragraphs, read_table, receipt_lines, text_fidelity, title_lines
from proctor.models.ocr import TextBox

Kind = Literal["photo", "chart", "text"]

_LEAST_FIDELITY = 0.1  # a few words say what a picture is about, and no more
_FIGURE_FIDELITY = 0.4  # the most for text around a chart that was not read
_LEAST_LETTERS = 8  # with fewer, a picture is about something else
_PAGE_WORDS = 200  # with this much prose, a chart is only a figure on a page

_MARKERS = re.compile(r"[■□▪●◆]|^[•·]|^- (?=\D)")

_SLIGHT = 8  # degrees; OCR reads through this much, so only the boxes need levelling
_LETTERS_FOR_AN_ANGLE = 12


@dataclass(frozen=True)
class Transcript:
    """A picture as text.

    `kind` is "chart" for charts and tables, "text" for what is mostly words, and "photo" for the rest. `lines` holds
    all but the title: paragraphs, or a chart's rows followed by its notes. `fidelity`, from 0 to 1, is how far the
    text can stand in for the pixels: for a chart, the chance that it holds every value with its labels.
    """

    kind: Kind
    title: str
    lines: tuple[str, ...]
    fidelity: float


def transcribe(boxes: Sequence[TextBox], image: Image.Image) -> Transcript:
    """Arrange the `boxes` that OCR found in `image`."""
    if sum(letter.isalnum() for box in boxes for letter in box.text) < _LEAST_LETTERS:
        signs = [box.text for box in boxes if sum(map(str.isalnum, box.text)) > 1]
        return _transcript("photo", (), signs, 0) if signs else Transcript("photo", "", (), 0.0)
    boxes, image = levelled(boxes, image)
    picture = Raster(image)
    pieces = legible_pieces(boxes, picture)
    if not pieces:
        return Transcript("photo", "", (), 0.0)
    texture = picture.texture(pieces)
    title = title_lines(pieces, picture, stand_out=0.9)
    # A line in ordinary print may be the chart's topmost label, and is the title only if the chart has no use for it.
    chart = Chart(_without(pieces, title_lines(pieces, picture, stand_out=1.15)), picture)
    table = read_table(pieces)

    if _is_table(table, chart, pieces):
        title = _without(title, table.pieces)
        rest = _without(pieces, {*title, *table.pieces})
        return _transcript("chart", title, table.lines() + paragraphs(rest), completeness(table, rest))

    plotted = _is_plotted(chart, texture)
    if plotted and sum(piece.word_count for piece in pieces if piece.word_count > 5) < _PAGE_WORDS:
        notes_left = chart.leftovers()
        title = [line for line in title if not is_spent(line, chart.reading.pieces)]
        title = title or [piece for piece in notes_left if piece.is_turned][:1]  # the axis says what is measured
        lines = chart.reading.lines() + paragraphs([p for p in notes_left if not is_spent(p, title)])
        return _transcript("chart", title, lines, chart.fidelity())

    if _is_text(texture, pieces):
        title = title_lines(pieces, picture, stand_out=1.25)
        fidelity = min(text_fidelity(pieces, picture, texture), _FIGURE_FIDELITY if plotted else 1)
        body = _without(pieces, title)
        return _transcript("text", title, receipt_lines(body) or paragraphs(body), fidelity)

    return _transcript("photo", (), list(dict.fromkeys(paragraphs(pieces))), 0)


def _is_table(table: Reading, chart: Chart, pieces: Sequence[Piece]) -> bool:
    """Whether a table holds most of the text, and every value that reading it as a chart would."""
    complete = len(table.points) >= len(chart.reading.points) or table.score > chart.reading.score
    return complete and len(table.pieces) > 0.6 * len(pieces) and not chart.has_scale_or_pie


def _is_plotted(chart: Chart, texture: Texture) -> bool:
    if not texture.drawn:  # a photo has numbers and round things too, so ask for more
        return len(chart.reading.points) >= 3 and chart.has_scale_or_pie and chart.has_marked_values
    return chart.has_marked_values or (chart.has_scale_or_pie and texture.artwork >= 0.02)


def _is_text(texture: Texture, pieces: Sequence[Piece]) -> bool:
    words = sum({piece.text: piece.word_count for piece in pieces}.values())  # a tiled watermark counts once
    return (texture.drawn and texture.artwork < 0.1) or words >= 40 or (words >= 20 and texture.text > 0.15)


def _transcript(kind: Kind, title: Sequence[Piece], lines: Sequence[str], fidelity: float) -> Transcript:
    heading = " ".join(line.text for line in title)
    return Transcript(kind, heading, tuple(lines), round(max(fidelity, _LEAST_FIDELITY), 2))


def _without(pieces: Sequence[Piece], unwanted: Container[Piece]) -> list[Piece]:
    return [piece for piece in pieces if piece not in unwanted]


def legible_pieces(boxes: Sequence[TextBox], picture: Raster) -> list[Piece]:
    pieces = [piece for box in boxes if any(map(str.isalnum, (piece := _piece(box, picture)).text))]
    if not pieces:
        return []
    size = median(piece.height for piece in pieces)
    contrast = median(_contrast(piece, picture) for piece in pieces[:: 1 + len(pieces) // 40])

    def is_noise(piece: Piece) -> bool:
        if len(piece.text) > 2:
            return False
        is_doubtful = piece.score < (0.8 if piece.text.isdigit() and piece.height < 1.6 * size else 0.95)
        is_grey = not is_vivid(picture.ink(piece)) and alike(picture.ground(piece), picture.paper)
        is_faint = is_grey and _contrast(piece, picture) < 0.45 * contrast
        return is_faint or (len(piece.text) == 1 and is_doubtful)

    return [piece for piece in pieces if not is_noise(piece)]


def _contrast(piece: Piece, picture: Raster) -> float:
    return math.dist(picture.ink(piece), picture.ground(piece))


def _piece(box: TextBox, picture: Raster) -> Piece:
    x0, y0, x1, y1 = box.box
    left, top = x0 * picture.width, y0 * picture.height
    text = " ".join(_MARKERS.sub(" ", box.text).split())
    return Piece(text, left, top, max(x1 * picture.width, left + 1), max(y1 * picture.height, top + 1), box.score)


def turn_of(boxes: Sequence[TextBox]) -> float:
    """How far clockwise the picture is turned, if that is so far that it must be set upright to be read."""
    angle = _angle(boxes)
    quarter = 90 * round(angle / 90)
    return (quarter if abs(angle - quarter) <= _SLIGHT else angle) % 360


def levelled(boxes: Sequence[TextBox], image: Image.Image) -> tuple[Sequence[TextBox], Image.Image]:
    """Undo a slight slant, which would put a price on the line below its item."""
    angle = _angle(boxes)
    if not 0.3 < abs(angle) <= _SLIGHT:
        return boxes, image
    turn, (width, height) = cmath.rect(1, -math.radians(angle)), image.size

    def level(box: TextBox) -> TextBox:
        x0, y0, x1, y1 = box.box
        centre = complex((x0 + x1 - 1) * width, (y0 + y1 - 1) * height) / 2 * turn
        rise = (x1 - x0) * width * abs(math.tan(math.radians(box.angle))) if abs(box.angle) < 2 * _SLIGHT else 0
        across, down = (x1 - x0) / 2, max(y1 - y0 - rise / height, (y1 - y0) / 8) / 2
        x, y = 0.5 + centre.real / width, 0.5 + centre.imag / height
        return replace(box, box=(x - across, y - down, x + across, y + down), angle=0)

    rgb = image.convert("RGB")
    return [level(box) for box in boxes], rgb.rotate(angle, fillcolor=rgb.getpixel((0, 0)))


def _angle(boxes: Sequence[TextBox]) -> float:
    """The angle that nearly all lines share; none for a chart, whose slanted labels stand among level ones."""
    lines = [box for box in boxes if len(box.text) > 3]
    if sum(len(line.text) for line in lines) < _LETTERS_FOR_AN_ANGLE:
        return 0.0
    rough = math.degrees(cmath.phase(sum(cmath.rect(len(line.text), math.radians(line.angle)) for line in lines)))
    offsets = [(math.remainder(line.angle - rough, 360), len(line.text)) for line in lines]
    alike = [(offset, letters) for offset, letters in offsets if abs(offset) < 15]
    if len(alike) < 0.8 * len(lines):
        return 0.0
    return round(rough + median(offset for offset, letters in alike for _ in range(letters)), 1)
