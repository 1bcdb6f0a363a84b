"""A chart's pieces, sorted into values, labels, its key, and the ticks of its numbered axes."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

from proctor.ingest.layout.legend import Legend, find_key, parted_by_ink
from proctor.ingest.layout.pieces import Piece, amount, rows_of, singled, with_units
from proctor.ingest.layout.raster import Marks, Raster

_MAX_TICKS = 40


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
    return (
        Scale(numbers, best[0], best[-1]) if even and len(best) >= (0.5 if len(best) > 3 else 1) * len(points) else None
    )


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
