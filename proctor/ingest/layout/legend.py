"""Names a series by its colour: from a swatch beside a label in the chart's key, or from a label in that colour."""

import colorsys
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from proctor.ingest.layout.pieces import Piece, joined, unwrapped
from proctor.ingest.layout.raster import Colour, Raster, alike, difference, is_flat, is_vivid, lightness, typical

Legend = Mapping[Piece, Colour]
"""The labels that stand for a colour."""

_MAX_DISTANCE = 60.0  # thin print never quite reaches the colour of the bar that it names

_REACH = 3.5  # line heights left of a label, within which its swatch lies whole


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
    runs = [[words[0]]]
    for before, word in pairwise(words):
        if min(len(before.text), len(word.text)) < 2 or same_ink(before, word, picture):  # one letter shows little ink
            runs[-1].append(word)
        else:
            runs.append([word])
    return [joined(run) for run in runs]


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
    groups: list[list[tuple[Piece, Piece, _Swatch]]] = []
    for item in sorted(items, key=lambda item: (item[2].y, item[2].left)):
        group = next((group for group in groups if any(_in_one_key(item[1:], other[1:]) for other in group)), None)
        if group is None:
            groups.append([item])
        else:
            group.append(item)
    keys: dict[Piece, Colour] = {}
    taken: set[Piece] = set()
    for group in groups:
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
    leading = [
        swatch for swatch in swatches if label.left - 1.2 * size < swatch.right and swatch.left < label.left + size
    ]
    if not leading:
        return []
    inner = [swatch for swatch in swatches if label.left + size <= swatch.left < label.right - size]
    whole = replace(label, left=max(label.left, leading[-1].right))
    parts = whole.cut([(swatch.left, swatch.right) for swatch in inner])
    before = {whole.left: leading[-1]} | {swatch.right: swatch for swatch in inner}
    return [(part, before[part.left]) for part in parts]


def _swatches(label: Piece, picture: Raster) -> Iterator[_Swatch]:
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
    yield from found
