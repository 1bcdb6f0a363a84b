"""Reads a chart whose categories run along its foot: vertical bars, or lines with labelled points."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median

from proctor.ingest.layout.legend import Legend, differ, named, resembles, same_ink
from proctor.ingest.layout.pieces import Piece, amount, joined, rows_of, unwrapped
from proctor.ingest.layout.plot import Plot
from proctor.ingest.layout.points import GUESSED, DataPoint, Reading, total_of
from proctor.ingest.layout.raster import Colour, is_vivid

_MAX_NAME_WORDS = 10
_BLACK = 90  # print that is darker in every channel names no colour


def read_columns(plot: Plot) -> Reading:
    categories = find_categories(plot) if plot.values else {}
    if len(categories) < 2:
        return Reading()
    size = median(value.height for value in plot.values)
    colours = {
        value: plot.marks.colour(value, upright=True, height=plot.sides[0].place(amount(value)) if plot.sides else None)
        for value in plot.values
    }
    legend = plot.key or _names_in_plot(plot, colours, min(label.top for label in categories.values()))
    reach = median(after - before for before, after in pairwise(categories)) / 2 + size / 4
    is_grouped = any(map(plot.marks.is_bar_below, plot.values)) and differ([c for c in colours.values() if c])
    members: dict[Piece, list[Piece]] = {label: [] for label in categories.values()}
    for value in sorted(plot.values, key=lambda value: (round(value.x / size), value.y)):
        place = min(categories, key=lambda place: abs(place - value.x))
        if not is_grouped and (year := between_years(categories, value.x)):
            members.setdefault(year, []).append(value)
        elif abs(place - value.x) < reach or (value.x > max(categories) and value.left - place < 2 * size):
            members[categories[place]].append(value)
    points = []
    for label, column in sorted(members.items(), key=lambda item: item[0].right):
        for value in column:
            is_total = plot.marks.is_total(value, [other for other in column if other.shares_columns(value)])
            series = total_of(value) if is_total else named(colours[value], legend, value)
            if series and value.text == "0" and sum(named(colours[v], legend, v) == series for v in column) > 1:
                continue  # a line's round marker
            points.append(DataPoint(value, label, series, trust=1 if label in categories.values() else GUESSED))
    reading = Reading(points, gaps=len(plot.values) - len(points) + sum(not column for column in members.values()))
    return reading.completed(list(legend))


def _names_in_plot(plot: Plot, colours: dict[Piece, Colour | None], foot: float) -> Legend:
    """With no key, each series is named among its marks: in their colour, or right next to them."""
    shown = [colour for colour in colours.values() if colour]
    if not differ(shown):
        return {}
    top = min(value.top - 3 * value.height for value in plot.values)
    lines = [label for label in plot.labels if label.y < foot and not label.is_turned]
    whole = unwrapped(lines, lambda upper, lower: same_ink(upper, lower, plot.picture))
    names = [name for name in whole if top < name.y and any(map(str.isalpha, name.text))]
    size = min(value.height for value in plot.values)
    legend: dict[Piece, Colour] = {}
    # What is in colour is surest. Next comes what is lowest, since a subtitle is above everything.
    for name in sorted(names, key=lambda name: (not is_vivid(plot.picture.ink(name)), -name.y)):
        ink = plot.picture.ink(name)
        beside = plot.marks.nearest(name.x, name.y, name.width / 2 + 2 * size, size / 4)
        around = plot.marks.nearest(name.x, name.y, name.width / 2, name.height / 2 + 2 * size)
        for colour in filter(None, (ink if max(ink) > _BLACK else None, beside, around)):
            is_free = (colour is ink and is_vivid(ink)) or not any(resembles(colour, c) for c in legend.values())
            if is_free and name.word_count <= _MAX_NAME_WORDS and any(resembles(colour, c) for c in shown):
                legend[name] = colour
                break
    return legend if len(legend) > 1 else {}


def find_categories(plot: Plot) -> dict[float, Piece]:
    """The first row of labels under every value, left to right."""
    values = plot.values
    size = median(value.height for value in values)
    floor, start = max(value.y for value in values), min(value.left for value in values)
    below = [label for label in plot.labels if label.top > floor and label.right > start - 8 * size]
    tops = sorted(label.top for label in below)
    top = next((upper for upper, lower in pairwise(tops) if lower - upper < size / 2), tops[0] if tops else 0)
    row = sorted((label for label in below if top <= label.top < top + 0.7 * size), key=lambda label: label.x)
    rest = [label for label in below if label.top >= top + 0.7 * size]
    slanted = sum(label.height > 1.6 * size and label.height < 2.5 * label.width for label in row)
    if slanted and slanted >= len(row) / 3:
        return _slanted([_with_start(label, rest, size) for label in row], values, size)
    heads = [head for label in row for head in _parted(label, plot)]
    tails = [part for label in rest for part in _parted(label, plot)]
    return {head.x: _with_later_lines(head, heads, tails) for head in heads}


def between_years(categories: dict[float, Piece], place: float) -> Piece | None:
    """The year at a place between two that are printed, if it falls squarely on one."""
    for (start, first), (end, last) in pairwise(categories.items()):
        if start < place < end and first.is_year and last.is_year:
            year = int(first.text) + (int(last.text) - int(first.text)) * (place - start) / (end - start)
            if abs(year - round(year)) < 0.3 and str(round(year)) not in (first.text, last.text):
                at = start + (end - start) * (round(year) - int(first.text)) / (int(last.text) - int(first.text))
                return replace(first, text=str(round(year)), left=at - 1, right=at + 1)
    return None


def _slanted(row: Sequence[Piece], values: Sequence[Piece], size: float) -> dict[float, Piece]:
    """Slanted labels either end at their bar or are centred under it: take whichever meets the values."""
    choices = ({label.right - size / 2: label for label in row}, {label.x: label for label in row})
    best = min(choices, key=lambda places: sum(min(abs(place - value.x) for place in places) for value in values))
    return dict(sorted(best.items(), key=lambda item: item[0]))


def _with_start(end: Piece, others: Sequence[Piece], size: float) -> Piece:
    """OCR can part a slanted label at a space. Its earlier words lie further down the same diagonal."""
    for word in sorted(others, key=lambda word: word.top):
        if abs(word.x + word.y - end.x - end.y) < 0.6 * size and word.top < end.bottom and word.x < end.x:
            end = joined([word, end])
    return end


def _parted(label: Piece, plot: Plot) -> list[Piece]:
    """Crowded labels are read as one. Part them into like shares, one for each column above, or at wide gaps."""
    places = sorted(value.x for value in plot.values if label.left < value.x < label.right)
    count = 1 + sum(after - before > label.height / 2 for before, after in pairwise(places))
    if count < 2 or label.is_turned:
        return [label]
    words = label.words()
    if count > 2 and len(words) > 1:
        each = max(1, round(len(words) / count))
        parts = [joined(words[start : start + each]) for start in range(0, len(words), each)]
        lengths = [len(part.text) for part in parts]
        if len(parts) >= count and max(lengths) - min(lengths) <= 2:
            return parts
    return label.cut(plot.picture.gaps(label, 0.45 * label.height))


def _with_later_lines(head: Piece, heads: Sequence[Piece], tails: Sequence[Piece]) -> Piece:
    words = [word for tail in tails for word in tail.words()]
    lines = [head]
    for row in rows_of(word for word in words if min(heads, key=lambda other: abs(other.x - word.x)) == head):
        line = joined(row)
        if line.top - lines[-1].bottom > 0.25 * line.height or abs(line.x - head.x) > line.height:
            break
        lines.append(line)
    return joined(lines)
