"""VERA's canvas: running text in order, with pictures in a column on its right."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil

from PIL import Image

from proctor.costs.images import Size
from proctor.visual.typesetter import PageStyle, Typesetter, label

PICTURE_BOX = (400, 400)  # pixels
_GUTTER = 8


@dataclass(frozen=True)
class Figure:
    """A picture's place. Its number stands on `row`, and its pixels below."""

    row: int
    size: Size


@dataclass(frozen=True)
class Canvas:
    lines: tuple[str, ...] = ("",)
    figures: tuple[Figure, ...] = ()
    beside: int = 0  # the rows above this one leave room for the pictures

    @property
    def rows(self) -> int:
        return max(len(self.lines), self.beside)


class CanvasRenderer:
    """Fills and draws canvases. The same calls give the same pixels."""

    def __init__(self, fallback: Callable[[], bytes] | None = None) -> None:
        self.style = style = PageStyle()
        column = ceil((PICTURE_BOX[0] + _GUTTER) / style.pixels(1))
        self._wide = Typesetter(style, fallback)
        self._narrow = Typesetter(replace(style, width=style.width - column), fallback)
        self._margin, self._pitch = style.pixels(style.margin), style.pixels(style.line_height)

    def can_draw(self, text: str) -> bool:
        return self._wide.can_draw(text)

    def has_room_for(self, canvas: Canvas) -> bool:
        return canvas.rows <= self.style.lines

    def with_text(self, canvas: Canvas, text: str) -> Canvas:
        *done, last = canvas.lines
        if (narrow_rows := canvas.beside - len(done)) <= 0:
            return replace(canvas, lines=(*done, *self._wide.wrap(text, after=last)))
        lines = self._narrow.wrap(text, after=last)
        below = self._wide.wrap(" ".join(lines[narrow_rows:])) if lines[narrow_rows:] else []
        return replace(canvas, lines=(*done, *lines[:narrow_rows], *below))

    def with_picture(self, canvas: Canvas, size: Size) -> Canvas:
        scale = min(PICTURE_BOX[0] / size[0], PICTURE_BOX[1] / size[1], 1)
        figure = Figure(canvas.rows, scaled(size, scale))
        beside = figure.row + 1 + ceil(figure.size[1] / self._pitch)
        return replace(canvas, figures=(*canvas.figures, figure), beside=beside)

    def size_of(self, canvas: Canvas) -> Size:
        return self.style.size[0], round(2 * self._margin + self._pitch * canvas.rows)

    def draw(self, canvas: Canvas, pictures: Sequence[Image.Image]) -> Image.Image:
        """`pictures` has one image for each of the canvas's figures."""
        page = Image.new("RGB", self.size_of(canvas), "white")
        page.paste(self._wide.draw(canvas.lines))
        margin = round(self._margin)
        left = page.width - margin - PICTURE_BOX[0]
        for number, (figure, picture) in enumerate(zip(canvas.figures, pictures, strict=True), 1):
            top = round(self._margin + self._pitch * figure.row)
            name = self._wide.draw([label(f"picture {number}")])
            page.paste(name.crop((margin, margin, name.width, name.height)), (left, top + 1))
            page.paste(picture.resize(figure.size, Image.Resampling.LANCZOS), (left, top + ceil(self._pitch)))
        return page


def scaled(size: Size, scale: float) -> Size:
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
