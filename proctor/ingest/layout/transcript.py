"""Decide what kind of picture this is, and write it out accordingly."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Literal

from PIL import Image

from proctor.ingest.layout.charts import Chart
from proctor.ingest.layout.completeness import completeness
from proctor.ingest.layout.coverage import text_fidelity
from proctor.ingest.layout.noise import legible_pieces
from proctor.ingest.layout.pieces import Piece, is_spent
from proctor.ingest.layout.points import Reading
from proctor.ingest.layout.prose import paragraphs
from proctor.ingest.layout.raster import Raster, Texture
from proctor.ingest.layout.receipts import receipt_lines
from proctor.ingest.layout.slant import levelled
from proctor.ingest.layout.tables import read_table
from proctor.ingest.layout.titles import title_lines
from proctor.models.ocr import TextBox

Kind = Literal["photo", "chart", "text"]

_LEAST_FIDELITY = 0.1  # a few words say what a picture is about, and no more
_FIGURE_FIDELITY = 0.4  # the most for text around a chart that was not read
_LEAST_LETTERS = 8  # with fewer, a picture is about something else
_PAGE_WORDS = 200  # with this much prose, a chart is only a figure on a page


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
    return Transcript(
        kind, " ".join(line.text for line in title), tuple(lines), round(max(fidelity, _LEAST_FIDELITY), 2)
    )


def _without(pieces: Sequence[Piece], unwanted: Container[Piece]) -> list[Piece]:
    return [piece for piece in pieces if piece not in unwanted]
