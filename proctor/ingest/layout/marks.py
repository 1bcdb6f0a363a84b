"""The bar, slice, line or dot that a piece of text is printed on or next to."""

import math
from collections.abc import Sequence
from statistics import median

import cv2
import numpy as np

from proctor.ingest.layout.numbers import amount
from proctor.ingest.layout.pieces import Piece
from proctor.ingest.layout.raster import Colour, Raster, alike, difference, is_vivid, lightness, typical

_PALEST_FILL, _PALEST_LINE = 16, 60  # against the background; grid lines are paler than any plotted line
_FAINTEST_TINT = 24


class Marks:
    def __init__(self, pieces: Sequence[Piece], picture: Raster) -> None:
        self._picture = picture
        grounds = np.array([picture.ground(piece) for piece in pieces if not piece.is_number] or [picture.paper])
        page = typical(grounds.astype(np.int16), commonest=True)
        # Where the bars fill most of the picture, its commonest colour is no background.
        self._backgrounds = [page] if is_vivid(picture.paper) or max(picture.paper) < 200 else [page, picture.paper]
        contrast = np.minimum.reduce([difference(picture.pixels, colour) for colour in self._backgrounds])
        self._contrast = contrast * picture.bare(pieces, margin=-1)
        self._filled = picture.flat & (self._contrast > _PALEST_FILL)

    def under(self, piece: Piece) -> Colour | None:
        ground = self._picture.ground(piece)
        # In a JPEG, coloured print tints the background around it.
        tints = [colour for colour in self._backgrounds if abs(lightness(colour) - lightness(ground)) < 12]
        is_bare = any(alike(ground, c) for c in self._backgrounds) or any(math.dist(ground, c) < 55 for c in tints)
        return None if is_bare else ground

    def is_total(self, value: Piece, stack: Sequence[Piece]) -> bool:
        """Whether it is printed past the end of a stacked bar, and is too large to be there for want of room."""
        inside = [other for other in stack if self.under(other)]
        nearest = min(inside, key=lambda other: math.dist((other.x, other.y), (value.x, value.y)), default=None)
        return nearest is not None and value not in inside and abs(amount(value)) >= abs(amount(nearest))

    def colour(self, value: Piece, *, upright: bool, height: float | None = None) -> Colour | None:
        """The colour that a value is printed on, printed in, or printed at the end of.

        In an `upright` chart the mark is below or above it, and at `height` if the scale says so.
        """
        if ground := self.under(value):
            return ground
        if is_vivid(ink := self._picture.ink(value), _FAINTEST_TINT):
            return ink
        size = value.height
        if not upright:
            return self.nearest(value.left, value.y, size, size / 5) or self.nearest(
                value.right, value.y, size, size / 5
            )
        if height is not None and abs(height - value.y) < 2.5 * size:
            return self.nearest(value.x, height, size / 5, size / 3)
        return self.nearest(value.x, value.bottom + size / 2, size / 5, size / 2) or self.nearest(
            value.x, value.top, size / 5, size
        )

    def nearest(self, x: float, y: float, across: float, down: float) -> Colour | None:
        """The colour of the mark that is closest to a point, and within these distances of it."""
        window = self._picture.window(x - across, y - down, x + across + 1, y + down + 1)
        contrast, filled = self._contrast[window], self._filled[window]
        rows, columns = np.nonzero(filled | (contrast > _PALEST_LINE))
        if not len(rows):
            return None
        distance = np.hypot(rows + window[0].start - y, columns + window[1].start - x)
        close = distance <= distance.min() + 3  # past the blurred edge
        rows, columns = rows[close], columns[close]
        pixels, solid = self._picture.pixels[window][rows, columns], filled[rows, columns]
        if solid.any():
            return typical(pixels[solid], commonest=True)
        return tuple(pixels[contrast[rows, columns].argmax()].tolist())

    def is_bar_below(self, value: Piece) -> bool:
        size = value.height
        window = self._picture.window(
            value.x - size / 3, value.bottom + size, value.x + size / 3, value.bottom + 2 * size
        )
        return bool(self._filled[window].mean() > 0.9)

    def bare_bars(self, values: Sequence[Piece], key: Sequence[Piece]) -> int:
        """How many solid shapes have no value on or by them, though they have the colour of one that does."""
        size = median(value.height for value in values) if values else math.inf
        _, numbered, boxes, _ = cv2.connectedComponentsWithStats(self._filled.astype(np.uint8), connectivity=4)
        valued, bare = [], []
        for number, (x, y, width, height, area) in enumerate(boxes.tolist()[1:], start=1):
            if min(width, height) > size / 2 and area > max(size**2, 0.6 * width * height):
                shape, window = Piece("", x, y, x + width, y + height), np.s_[y : y + height, x : x + width]
                colour = typical(self._picture.pixels[window][numbered[window] == number])
                if any(shape.distance(value) < size for value in values):
                    valued.append(colour)
                elif all(shape.distance(label) > 2 * size for label in key):
                    bare.append(colour)
        return sum(any(alike(colour, other) for other in valued) for colour in bare)

    def share_marked(self, values: Sequence[Piece]) -> float:
        """How many of the values are on or by a filled or coloured shape, as those on a receipt are not."""

        def is_marked(value: Piece) -> bool:
            reach = 1.5 * value.height
            window = self._picture.window(
                value.left - reach, value.top - reach, value.right + reach, value.bottom + reach
            )
            pixels, contrast = self._picture.pixels[window], self._contrast[window]
            vivid = np.ptp(pixels, axis=2) > 45
            drawn = (self._filled[window] & (contrast > 40)) | (vivid & (contrast > _PALEST_LINE))
            return bool(drawn.sum() > 0.1 * value.height**2)

        return sum(map(is_marked, values)) / max(len(values), 1)
