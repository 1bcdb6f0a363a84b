"""Read a chart whose categories run along its foot: vertical bars, or lines with labelled points."""

from itertools import pairwise
from statistics import median

from proctor.ingest.layout.categories import between_years, find_categories
from proctor.ingest.layout.legend import Legend, differ, named, resembles, same_ink
from proctor.ingest.layout.numbers import amount
from proctor.ingest.layout.pieces import Piece, unwrapped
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
