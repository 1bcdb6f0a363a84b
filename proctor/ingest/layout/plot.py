"""A chart's pieces, sorted into values, labels, the ticks of its axes, and the key that names each colour."""

import colorsys
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import cv2
import numpy as np

from proctor.ingest.grouping import groups, runs
from proctor.ingest.layout.pieces import Piece, amount, joined, rows_of, singled, unwrapped, with_units
from proctor.ingest.layout.raster import Colour, Marks, Raster, alike, difference, is_flat, is_vivid, lightness, typical

_MAX_TICKS = 40

Legend = Mapping[Piece, Colour]
"""The labels that stand for a colour."""

_MAX_DISTANCE = 60.0  # thin print never quite reaches the colour of the bar that it names
_REACH = 3.5  # line heights left of a label, within which its swatch lies whole


@dataclass(frozen=True)
class Scale:
    """`ticks` includes those that OCR misread. The ends are an amount and its place along the axis, in pixels."""

    ticks: Sequence[Piece]
    low: tuple[float, float]
    high: tuple[float, float]

    def place(self, size: float) -> float:
        (least, start), (most, end) = self.low, self.high
        return start + (size - least) * (end - start) / (most - least)


def side_scales(pieces: Sequence[Piece]) -> list[Scale]:
    """The scales that run up the picture, from the left. Each panel may have one."""
    numbers = sorted((piece for piece in pieces if piece.is_number), key=lambda piece: piece.right)
    scales: list[Scale] = []
    while numbers:
        first = numbers[0]
        column = [piece for piece in numbers if piece.right - first.right < 0.5 * first.height]
        numbers = numbers[len(column) :]
        scale = _fitted(column, lambda piece: piece.y, rising=-1)
        if scale is None or all(tick.is_year for tick in column):
            continue
        before = [piece for piece in pieces if not piece.is_turned and piece.right <= first.left]
        labelled = sum(any(map(tick.shares_row, before)) for tick in column)
        if len(column) > 3 if scales else labelled <= len(column) / 3:
            scales.append(scale)
    return scales or _bare_ends(pieces)


def foot_scale(pieces: Sequence[Piece]) -> Scale | None:
    """The scale along the bottom: the lowest row of numbers, rising evenly, with no label before it."""
    rows = [row for row in rows_of(pieces) if sum(piece.is_number for piece in row) > 1]
    if not rows or not rows[-1][0].is_number:
        return None
    scale = _fitted([piece for piece in rows[-1] if piece.is_number], lambda piece: piece.x, rising=1)
    return scale and Scale(rows[-1], scale.low, scale.high)


def _bare_ends(pieces: Sequence[Piece]) -> list[Scale]:
    """A scale that is marked only by a zero below all the values, and a round number above them."""
    numbers = sorted((piece for piece in pieces if piece.is_number and not piece.is_year), key=lambda piece: piece.y)
    if len(numbers) < 4:
        return []
    edge = min(number.right for number in numbers)
    column = [number for number in numbers if number.left <= edge]
    top, zero = column[0], column[-1]
    values = [number for number in numbers if number not in (top, zero)]
    encloses = all(amount(value) <= amount(top) and top.y - top.height < value.y < zero.bottom for value in values)
    is_first = not any(piece.right < end.left and piece.shares_row(end) for piece in pieces for end in (top, zero))
    if encloses and is_first and amount(zero) == 0 < amount(top) and amount(top) % 5 == 0:
        return [Scale([top, zero], (0, zero.y), (amount(top), top.y))]
    return []


def _fitted(numbers: Sequence[Piece], along: Callable[[Piece], float], rising: int) -> Scale | None:
    """A scale, if most of the numbers grow in step with their place, in round steps. A missed tick does no harm."""
    if len(numbers) > _MAX_TICKS:
        return None
    points = sorted(((amount(n), along(n), n.height) for n in numbers), key=lambda point: rising * point[1])
    best: list[tuple[float, float]] = []
    for (low, start, _), (high, end, _) in combinations(points, 2):
        if high > low:
            slope = (end - start) / (high - low)
            fit = [(n, place) for n, place, size in points if abs(start + (n - low) * slope - place) < 0.35 * size]
            best = max(best, fit, key=len)
    steps = [after - before for (before, _), (after, _) in pairwise(best)]
    usual = max((sum(math.isclose(step, other) for other in steps) for step in steps if step > 0), default=0)
    even = usual >= max(2, len(steps) / 2) and best[0][0] < best[-1][0]
    enough = len(best) >= (0.5 if len(best) > 3 else 1) * len(points)
    return Scale(numbers, best[0], best[-1]) if even and enough else None


@dataclass(frozen=True)
class Plot:
    values: Sequence[Piece]
    labels: Sequence[Piece]
    key: Legend
    sides: Sequence[Scale]
    foot: Scale | None
    marks: Marks
    picture: Raster

    def relabelled(self, numbers: Sequence[Piece]) -> "Plot":
        """With these numbers as labels, as ages or years along an axis are."""
        values = [value for value in self.values if value not in numbers]
        return replace(self, values=values, labels=list(dict.fromkeys([*self.labels, *numbers])))


def sort_out(pieces: Sequence[Piece], picture: Raster) -> Plot:
    marks = Marks(pieces, picture)
    pieces = with_units(pieces, _ticks(*_scales(pieces, marks)))
    key, pieces = find_key(pieces, picture)
    sides, foot = _scales(pieces, marks)
    scale = next((scale for scale in (*sides, foot) if scale and not scale.ticks[0].is_year), None)
    pieces = singled(pieces, (scale.low[0], scale.high[0]) if scale else None)
    pieces = [part for piece in pieces for part in parted_by_ink(piece, picture)]

    sides, foot = _scales(pieces, marks)
    side_ticks, ticks = set(_ticks(sides, None)), set(_ticks(sides, foot))
    values = _values([piece for piece in pieces if piece not in ticks])
    labels = [piece for piece in pieces if piece not in values and piece not in side_ticks]
    return Plot(values, labels, key, sides, foot, marks, picture)


def _scales(pieces: Sequence[Piece], marks: Marks) -> tuple[list[Scale], Scale | None]:
    """No tick is printed on a bar."""
    sides = [scale for scale in side_scales(pieces) if not any(map(marks.under, scale.ticks))]
    foot = foot_scale([piece for piece in pieces if piece not in _ticks(sides, None)])
    return sides, foot if foot and not any(map(marks.under, foot.ticks)) else None


def _values(pieces: Sequence[Piece]) -> list[Piece]:
    """The numbers. But one in a long row of labels is a label, as is a year, unless the values are of its size."""
    lone = {p for row in rows_of(pieces) if len(row) > 4 and sum(p.is_number for p in row) == 1 for p in row}
    numbers = [piece for piece in pieces if piece.is_number and piece not in lone]
    in_thousands = any(re.fullmatch(r"\d ?\d{3}", number.text) and not number.is_year for number in numbers)
    return [number for number in numbers if in_thousands or not replace(number, text=number.text.rstrip("*")).is_year]


def _ticks(sides: Sequence[Scale], foot: Scale | None) -> list[Piece]:
    return [tick for scale in (*sides, foot) if scale for tick in scale.ticks]


def named(colour: Colour | None, legend: Legend, value: Piece) -> Piece | None:
    """The label for a value of this colour."""
    if colour is None or not legend:
        return None
    best = min(legend.values(), key=lambda key: _distance(key, colour))
    if not resembles(best, colour):
        return None
    # Panels may each have their own labels for the same colours.
    matches = [label for label, key in legend.items() if math.dist(key, best) < 12]
    return min(matches, key=lambda label: (label.top > value.bottom, abs(label.y - value.y)))


def tinted(labels: Sequence[Piece], picture: Raster) -> Legend:
    """The labels that are printed in colour, if they are not all in the same."""
    vivid = [label for label in labels if is_vivid(picture.ink(label))]
    inks = {label: picture.ink(label) for label in unwrapped(vivid, lambda a, b: same_ink(a, b, picture))}
    return inks if differ(list(inks.values())) else {}


def resembles(first: Colour, second: Colour) -> bool:
    return _distance(first, second) < _MAX_DISTANCE


def _distance(first: Colour, second: Colour) -> float:
    """JPEG washes small coloured things out, but leaves their hue and lightness."""
    plain, lighter = math.dist(first, second), abs(lightness(first) - lightness(second))
    if not (is_vivid(first, 20) and is_vivid(second, 20)):
        return plain
    turn = 360 * abs(math.remainder(colorsys.rgb_to_hsv(*first)[0] - colorsys.rgb_to_hsv(*second)[0], 1))
    return min(plain + turn, 15 + 2 * turn + lighter)


def same_ink(first: Piece, second: Piece, picture: Raster) -> bool:
    return math.dist(picture.ink(first), picture.ink(second)) < _MAX_DISTANCE


def differ(colours: Sequence[Colour]) -> bool:
    return any(not alike(colour, colours[0]) for colour in colours)


def parted_by_ink(label: Piece, picture: Raster) -> list[Piece]:
    """Coloured labels stand so close together that OCR can take two for one."""
    words = label.words()
    if label.is_number or label.is_turned or len(words) > 12 or not all(is_vivid(picture.ink(w)) for w in words):
        return [label]

    def continues(run: list[Piece], word: Piece) -> bool:
        shows_little_ink = min(len(run[-1].text), len(word.text)) < 2
        return shows_little_ink or same_ink(run[-1], word, picture)

    return [joined(run) for run in runs(words, continues)]


@dataclass(frozen=True)
class _Swatch:
    left: float
    right: float
    y: float
    colour: Colour


def find_key(pieces: Sequence[Piece], picture: Raster) -> tuple[dict[Piece, Colour], list[Piece]]:
    """The key's labels with their colours, in reading order, and the pieces that are no part of it."""
    labels = [piece for piece in pieces if not piece.is_turned and (piece.is_year or not piece.is_number)]
    items = [(label, part, swatch) for label in labels for part, swatch in _items(label, picture)]
    items.sort(key=lambda item: (item[2].y, item[2].left))
    keys: dict[Piece, Colour] = {}
    taken: set[Piece] = set()
    for group in groups(items, lambda group, item: any(_in_one_key(item[1:], other[1:]) for other in group)):
        if all(alike(swatch.colour, group[0][2].colour) for _, _, swatch in group):
            continue  # bullets, or icons
        taken |= {label for label, _, _ in group}
        for _, part, swatch in sorted(group, key=lambda item: (round(item[2].y / item[1].height), item[2].left)):
            lines = [part]
            while more := next((p for p in labels if _continues(lines[-1], p, taken)), None):
                lines.append(more)
                taken.add(more)
            keys[joined(lines)] = swatch.colour
    return keys, [piece for piece in pieces if piece not in taken]


def _in_one_key(first: tuple[Piece, _Swatch], second: tuple[Piece, _Swatch]) -> bool:
    (label, swatch), (other, its_swatch) = first, second
    size, apart = label.height, abs(swatch.y - its_swatch.y)
    in_column = abs(swatch.left - its_swatch.left) < 2 and apart < 5 * size
    between = max(label.left - other.right, other.left - label.right)
    return in_column or (apart < 1.6 * size and between < 12 * size)


def _continues(line: Piece, piece: Piece, taken: set[Piece]) -> bool:
    flush = abs(piece.left - line.left) < line.height / 2
    return piece not in taken and flush and line.sits_on(piece) and piece.top - line.bottom < 0.15 * line.height


def _items(label: Piece, picture: Raster) -> list[tuple[Piece, _Swatch]]:
    """The label with its swatch. OCR reads a tight key as one line, so that is parted at the swatches within it."""
    size = label.height
    swatches = sorted(_swatches(label, picture), key=lambda swatch: swatch.left)
    leading = [each for each in swatches if label.left - 1.2 * size < each.right and each.left < label.left + size]
    if not leading:
        return []
    inner = [swatch for swatch in swatches if label.left + size <= swatch.left < label.right - size]
    whole = replace(label, left=max(label.left, leading[-1].right))
    parts = whole.cut([(swatch.left, swatch.right) for swatch in inner])
    before = {whole.left: leading[-1]} | {swatch.right: swatch for swatch in inner}
    return [(part, before[part.left]) for part in parts]


def _swatches(label: Piece, picture: Raster) -> list[_Swatch]:
    """Small shapes of one colour, level with the label: thicker than any letter's stroke, or longer."""
    size = label.height
    rows, columns = picture.window(label.left - _REACH * size, label.y - size, label.right, label.y + size)
    pixels = picture.pixels[rows, columns]
    contrast = difference(pixels, picture.ground(label))
    ink = picture.ink(replace(label, left=label.x))  # its box may take in the swatch
    thick, long = max(3, round(0.24 * size)), max(3, round(0.7 * size))
    found: list[_Swatch] = []
    for wide, tall, palest in ((thick, thick, 12), (long, 1, 60)):
        throughout = cv2.erode((contrast > palest).astype(np.uint8), np.ones((tall, wide), np.uint8))
        cores = is_flat(pixels.astype(np.uint8), wide, tall) & (throughout > 0)
        _, numbered, boxes, _ = cv2.connectedComponentsWithStats(cores.astype(np.uint8))
        for number, (x, y, width, height, _) in enumerate(boxes.tolist()[1:], start=1):
            left, middle = columns.start + x - wide / 2, rows.start + y + height / 2
            swatch = _Swatch(left, left + width + wide, middle, typical(pixels[numbered == number]))
            small = x > 0 and width + wide < 3 * size and height + tall < 1.4 * size
            is_print = swatch.left > label.left + size / 2 and (tall == 1 or alike(swatch.colour, ink))
            is_stem = height > width + 2 or (alike(swatch.colour, ink) and left > label.left)
            is_level = abs(middle - label.y) < (0.35 if tall > 1 else 0.2) * size  # a blank to fill in lies lower
            is_new = not any(other.left < swatch.right and swatch.left < other.right for other in found)
            if small and is_new and is_level and not is_print and not is_stem:
                found.append(swatch)
    return found
