"""A chart's values with their labels: how they are written out, and the chance that none is missing."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from statistics import median, median_high

from proctor.ingest.layout.pieces import Piece

GUESSED = 0.8  # the trust in a label that nothing but its place suggests
MISREAD = 0.1  # in a number that is not printed where the scale puts it
_AMBIGUOUS = 0.15  # and in a value that its labels do not tell from another
_MAX_LINE = 280

_PER_VALUE = 0.005  # OCR misreads about this share of numbers while it is sure of them
_PER_SERIES = 0.04  # a name that went to the wrong colour leaves no trace
_LOOSE_LABEL = 0.5
_ODD_FORMAT = 0.25
_LONGEST_LABEL = 4  # words; a longer line beside a plot is a subtitle or a note


@dataclass(frozen=True)
class DataPoint:
    """A value, its row or place on the axis, its column or colour, and the section or panel that it is in."""

    value: Piece
    category: Piece
    series: Piece | None = None
    group: Piece | None = None
    trust: float = 1.0

    @property
    def text(self) -> str:
        return self.value.text + " (may be misread)" * (self.trust <= MISREAD)

    @property
    def labels(self) -> list[Piece]:
        return [label for label in (self.group, self.category, self.series) if label]

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(label.text for label in self.labels)


@dataclass(frozen=True)
class Reading:
    """One way to read a chart. `gaps` counts what it cannot account for: numbers, words, and marks with no value."""

    points: Sequence[DataPoint] = ()
    gaps: float = 0

    @property
    def pieces(self) -> set[Piece]:
        return {piece for point in self.points for piece in (point.value, *point.labels)}

    @property
    def score(self) -> float:
        """The share of the chart's values that were read, and can be found by their labels. It ranks readings."""
        points = list(chain(*self.rows()))
        legible = [point.value.score * min(label.score for label in point.labels) for point in points]
        clear = sum(ocr * certainty for ocr, certainty in zip(legible, self.certainties(), strict=True))
        return clear / (len(points) + self.empty_cells() + self.gaps) if points else 0.0

    def certainties(self) -> list[float]:
        """For each point, row by row, the chance that its labels are the right ones and tell it from the others."""
        rows, uses = self.rows(), Counter(point.key for point in self.points)
        usual = median_high(map(len, rows)) if rows else 0
        return [
            point.trust * (1 if uses[point.key] == 1 and (point.series or len(row) == usual == 1) else _AMBIGUOUS)
            for row in rows
            for point in row
        ]

    def empty_cells(self) -> int:
        """How many values the rows lack, going by the usual row."""
        lengths = [len(row) for row in self.rows()]
        return sum(max(0, median_high(lengths) - length) for length in lengths)

    def rows(self) -> list[list[DataPoint]]:
        rows: dict[tuple[Piece | None, Piece], list[DataPoint]] = {}
        for point in self.points:
            rows.setdefault((point.group, point.category), []).append(point)
        return list(rows.values())

    def lines(self) -> list[str]:
        return [line for row in self.rows() for line in _lines(row)]

    def completed(self, key: Sequence[Piece]) -> "Reading":
        """Where a row has a value for each series of the key and just one has no name, it takes the name left over."""
        points = []
        for row in self.rows():
            spare = [name for name in key if all(point.series != name for point in row)]
            is_plain = len(row) == len(key) > 1 and len(spare) == 1
            points += [replace(p, series=spare[0], trust=GUESSED) if is_plain and not p.series else p for p in row]
        guesses = sum(before != after for before, after in zip(chain(*self.rows()), points, strict=True))
        is_every_row = guesses > max(1, len(self.rows()) / 2)  # then a series is missing from the key
        return self if is_every_row else replace(self, points=points)


def total_of(value: Piece) -> Piece:
    """The name of a stacked bar's total, where the chart gives it none."""
    return replace(value, text="total")


def _lines(row: Sequence[DataPoint]) -> list[str]:
    """A long row takes several lines, each with the row's name, so that it can be quoted in parts."""
    name = " | ".join(label.text for label in (row[0].group, row[0].category) if label)
    if not any(point.series for point in row):
        return [f"{name}: {', '.join(point.text for point in row)}"]
    lines = [name]
    for point in row:
        cell = f" | {point.series.text}: {point.text}" if point.series else f" | {point.text}"
        if lines[-1] != name and len(lines[-1] + cell) > _MAX_LINE:
            lines.append(name)
        lines[-1] += cell
    return lines


def completeness(reading: Reading, leftovers: Sequence[Piece] = (), bare_marks: int = 0) -> float:
    """`leftovers` is the text that found no place, and `bare_marks` the number of bars that have no value."""
    points = reading.points
    if not points:
        return 0.0
    series = {point.series.text for point in points if point.series}
    labels = {label for point in points for label in point.labels}
    faults = (
        sum(_PER_VALUE + 1 - certainty for certainty in reading.certainties())
        + sum(1 - piece.score for piece in (*labels, *(point.value for point in points)))
        + _PER_SERIES * len(series)
        + max(reading.gaps, reading.empty_cells(), bare_marks)
        + _LOOSE_LABEL * sum(_adjoins(piece, reading) for piece in leftovers if piece.word_count <= _LONGEST_LABEL)
        + _ODD_FORMAT * _odd_formats([point.value for point in points])
    )
    return math.exp(-faults)


def _adjoins(piece: Piece, reading: Reading) -> bool:
    """Whether it is so near to a value or a label that it may be part of one, or the next of their kind."""
    size = median(point.value.height for point in reading.points)
    return not piece.is_turned and any(piece.distance(used) < size / 2 for used in reading.pieces)


def _odd_formats(values: Sequence[Piece]) -> float:
    """A chart prints its values alike, so one with other decimals or another sign may have lost a character."""
    decimals = Counter(len(found[1]) if (found := re.search(r"[.,](\d\d?)\D*$", v.text)) else 0 for v in values)
    usual = decimals.most_common(1)[0][1]
    return min(len(values) - usual, 2) if usual >= 0.7 * len(values) else 0
