"""Where panels repeat their labels, tell them apart by their headings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from proctor.ingest.layout.pieces import Piece, is_part, joined, rows_of, unwrapped
from proctor.ingest.layout.points import DataPoint, Reading


def with_panels(reading: Reading, labels: Sequence[Piece]) -> Reading:
    panels = max(Counter(point.key for point in reading.points).values(), default=0)
    if panels < 2:
        return reading
    used = {piece for point in reading.points for piece in (point.value, point.category, point.series) if piece}
    worded = [p for p in labels if not p.is_turned and (p.is_year or not all(w.is_number for w in p.words()))]
    lines = [p for p in worded if not any(is_part(p, whole) for whole in used)]
    free = unwrapped(lines, lambda upper, lower: upper.word_count < 8 or abs(upper.left - lower.left) < upper.height)
    ways = [_side_by_side(reading.points, free, panels), _one_above_another(reading, free)]
    return max([reading, *(replace(reading, points=way) for way in ways if way)], key=lambda way: way.score)


def _side_by_side(points: Sequence[DataPoint], free: Sequence[Piece], panels: int) -> list[DataPoint]:
    top = min(point.value.top for point in points)
    rows = rows_of(label for label in free if label.y < top)
    headings = next((row for row in reversed(rows) if 1 < len(row) <= panels), None)
    if headings is None or any(point.group for point in points):
        return []
    return [replace(p, group=min(headings, key=lambda heading: abs(heading.x - p.value.x))) for p in points]


def _one_above_another(reading: Reading, free: Sequence[Piece]) -> list[DataPoint]:
    """A panel starts where a row's name comes round again. Its heading is beside its rows, or the last above them."""
    panels: list[list[DataPoint]] = []
    for row in reading.rows():
        if not panels or any(point.category.text == row[0].category.text for point in panels[-1]):
            panels.append([])
        panels[-1] += row
    points, ceiling = [], float("-inf")
    for panel in panels:
        area = joined([piece for point in panel for piece in (point.value, point.category)])
        near = [p for p in free if ceiling < p.y < area.top or (area.top <= p.y < area.bottom and p.right < area.left)]
        if not near or area.top < ceiling:
            return []
        points += [replace(point, group=max(near, key=lambda label: label.y)) for point in panel]
        ceiling = area.bottom
    return points
