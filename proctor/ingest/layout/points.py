"""A chart's values with their labels: how they are written out, and how far they can be trusted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from statistics import median_high

from proctor.ingest.layout.pieces import Piece

GUESSED = 0.8  # the trust in a label that nothing but its place suggests
MISREAD = 0.1  # in a number that is not printed where the scale puts it
_AMBIGUOUS = 0.15  # and in a value that its labels do not tell from another
_MAX_LINE = 280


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
