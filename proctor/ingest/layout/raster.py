"""What the pixels say that the text does not: colours, flatness, and the bar, slice or line that a value is by."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from proctor.ingest.layout.pieces import Piece, amount

Colour = tuple[float, ...]

_MAX_PIXELS = 2_000_000
_SAME_COLOUR = 24.0  # a distance in RGB that compression noise stays within
_GRID = 32

_PALEST_FILL, _PALEST_LINE = 16, 60  # against the background; grid lines are paler than any plotted line
_FAINTEST_TINT = 24


def alike(first: Colour, second: Colour) -> bool:
    return math.dist(first, second) < _SAME_COLOUR


def is_vivid(colour: Colour, least: float = 45) -> bool:
    return max(colour) - min(colour) > least


def lightness(colour: Colour) -> float:
    return 0.3 * colour[0] + 0.59 * colour[1] + 0.11 * colour[2]


@dataclass(frozen=True)
class Texture:
    """How a picture looks apart from its text."""

    drawn: bool  # flat and of few colours, as a chart, scan or screenshot is
    artwork: float  # the share of the picture where something other than text is shown
    text: float  # the share that text covers


class Raster:
    """An image at working size. Pieces are measured in its pixels."""

    def __init__(self, image: Image.Image) -> None:
        scale = min(1.0, math.sqrt(_MAX_PIXELS / (image.width * image.height)))
        self.width, self.height = math.ceil(image.width * scale), math.ceil(image.height * scale)
        small = image.resize((self.width, self.height), Image.Resampling.NEAREST).convert("RGBA")  # blends no colours
        opaque = np.asarray(Image.alpha_composite(Image.new("RGBA", small.size, "white"), small).convert("RGB"))
        self.pixels = opaque.astype(np.int16)
        self.flat = is_flat(opaque, 3, 3)
        self.paper = typical(self.pixels.reshape(-1, 3)[::7], commonest=True)

    def texture(self, pieces: Sequence[Piece]) -> Texture:
        bare = self.bare(pieces, margin=3)
        contrast = difference(self.pixels, np.roll(self.pixels, (1, 1), axis=(0, 1)))
        edges = cv2.resize(((contrast > 16) & bare).astype(np.float32), (_GRID, _GRID), interpolation=cv2.INTER_AREA)
        shades = np.sort(np.bincount(_shade(self.pixels[::3, ::3][bare[::3, ::3]])))
        flat = (contrast[bare] <= 4).sum() >= 0.7 * bare.sum() and shades[-6:].sum() >= 0.8 * shades.sum()
        return Texture(drawn=bool(flat), artwork=float((edges > 0.01).mean()), text=1 - float(bare.mean()))

    def ground(self, piece: Piece) -> Colour:
        """The colour that it is printed on. Only flat pixels count, which an outline around the print is not."""
        inset = min(piece.width, piece.height) / 6  # a box can overhang a narrow bar
        window = self.window(piece.left + inset, piece.top, piece.right - inset, piece.bottom)
        patch, flat = self.pixels[window], self.flat[window]
        return typical(patch[flat] if flat.sum() >= 4 else patch.reshape(-1, 3), commonest=True)

    def ink(self, piece: Piece) -> Colour:
        window = self.window(*piece.box(margin=-min(piece.width, piece.height) / 5))
        patch = self.pixels[window].reshape(-1, 3)
        strength = np.linalg.norm(patch - self.ground(piece), axis=1)
        return typical(patch[strength >= np.quantile(strength, 0.95)])

    def gaps(self, piece: Piece, least: float) -> list[tuple[float, float]]:
        """The stretches of a piece's width, between its print, that are blank for at least `least` pixels."""
        inset = piece.height / 5
        rows, columns = self.window(piece.left, piece.top + inset, piece.right, piece.bottom - inset)
        contrast = difference(self.pixels[rows, columns], self.ground(piece)).max(axis=0)
        inked = columns.start + np.flatnonzero(contrast > 0.35 * contrast.max())
        return [(before + 1, after) for before, after in pairwise(inked.tolist()) if after - before > least]

    def discs(self) -> list[tuple[complex, float]]:
        """The centre and radius of each pie or ring, if the largest solid shape is one."""
        solid = (difference(self.pixels, self.paper) > _SAME_COLOUR).astype(np.uint8)
        brush = np.ones((7, 7), np.uint8)  # wipes out text and lines, then closes the seams between slices
        shapes = cv2.morphologyEx(cv2.morphologyEx(solid, cv2.MORPH_OPEN, brush), cv2.MORPH_CLOSE, brush, iterations=2)
        outlines = cv2.findContours(shapes, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        discs = []
        for outline in sorted(outlines, key=cv2.contourArea, reverse=True):
            (x, y), radius = cv2.minEnclosingCircle(outline)
            if radius < 0.1 * min(self.width, self.height) or cv2.contourArea(outline) < 0.85 * math.pi * radius**2:
                break
            discs.append((complex(x, y), radius))
        return sorted(discs, key=lambda disc: (round(disc[0].imag / disc[1] / 2), disc[0].real))

    def bare(self, pieces: Sequence[Piece], margin: float = 0) -> NDArray[np.bool_]:
        """Where there is no text."""
        bare = np.ones((self.height, self.width), np.bool_)
        for p in pieces:
            bare[self.window(*p.box(margin))] = False
        return bare

    def window(self, left: float, top: float, right: float, bottom: float) -> tuple[slice, slice]:
        """Rows and columns within the picture, never none."""
        x, y = min(max(round(left), 0), self.width - 1), min(max(round(top), 0), self.height - 1)
        return slice(y, max(round(bottom), y + 1)), slice(x, max(round(right), x + 1))


def difference(first: NDArray[Any], second: NDArray[Any] | Colour) -> NDArray[Any]:
    """The largest difference in any channel."""
    channels = np.abs(first - np.asarray(second, np.int16))
    return np.asarray(np.maximum(np.maximum(channels[..., 0], channels[..., 1]), channels[..., 2]))


def is_flat(pixels: NDArray[Any], width: int, height: int) -> NDArray[np.bool_]:
    """Whether the colour is the same throughout a window of this size around each pixel. JPEG blurs hue, not light."""
    window = np.ones((height, width), np.uint8)
    light = cv2.morphologyEx(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, window)
    spread = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, window)
    widest = np.maximum(np.maximum(spread[..., 0], spread[..., 1]), spread[..., 2])
    return np.asarray((light < _SAME_COLOUR) & (widest < 3 * _SAME_COLOUR))


def _shade(pixels: NDArray[Any]) -> NDArray[Any]:
    """A number for each pixel that nearly equal colours share."""
    return np.asarray((pixels >> 4) @ np.array([256, 16, 1]))


def typical(pixels: NDArray[Any], *, commonest: bool = False) -> Colour:
    if commonest:
        shades = _shade(pixels)
        pixels = pixels[shades == np.bincount(shades).argmax()]
    return tuple(np.median(pixels, axis=0).tolist())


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
        x, y, size = value.x, value.y, value.height
        if not upright:
            return self.nearest(value.left, y, size, size / 5) or self.nearest(value.right, y, size, size / 5)
        if height is not None and abs(height - y) < 2.5 * size:
            return self.nearest(x, height, size / 5, size / 3)
        below = self.nearest(x, value.bottom + size / 2, size / 5, size / 2)
        return below or self.nearest(x, value.top, size / 5, size)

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
        x, bottom, size = value.x, value.bottom, value.height
        window = self._picture.window(x - size / 3, bottom + size, x + size / 3, bottom + 2 * size)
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
            window = self._picture.window(*value.box(margin=1.5 * value.height))
            pixels, contrast = self._picture.pixels[window], self._contrast[window]
            vivid = np.ptp(pixels, axis=2) > 45
            drawn = (self._filled[window] & (contrast > 40)) | (vivid & (contrast > _PALEST_LINE))
            return bool(drawn.sum() > 0.1 * value.height**2)

        return sum(map(is_marked, values)) / max(len(values), 1)
