"""Reads a chart whose categories run down its side, as horizontal bars do, or along its foot, as columns and lines."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median, median_high

from proctor.ingest.layout.pieces import Piece, amount, is_part, joined, level, name_and_value, rows_of, unwrapped
from proctor.ingest.layout.plot import Legend, Plot, differ, named, resembles, same_ink, tinted
from proctor.ingest.layout.points import GUESSED, DataPoint, Reading, total_of
from proctor.ingest.layout.raster import Colour, alike, is_vivid

Row = list[Piece]

_MAX_HEADER_WORDS = 20

Colours = Mapping[Piece, Colour | None]

_MAX_NAME_WORDS = 10
_BLACK = 90  # print that is darker in every channel names no colour


def read_rows(plot: Plot) -> Reading:
    plot = plot.relabelled(_numbered_names(plot))
    if not plot.values:
        return Reading()
    plot = _with_values_parted_from_names(plot)
    labels = [label for label in plot.labels if not label.is_turned and not (plot.foot and label in plot.foot.ticks)]
    colours = _colours(plot)
    edge = min(value.x for value in plot.values)
    beside = [label for label in labels if label.right < edge]
    others = [label for label in labels if label not in beside]
    legend = plot.key or tinted(others, plot.picture)
    rows = _grouped(rows_of(plot.values), colours, legend)
    names = _unwrapped_names(beside, rows)
    members: dict[Piece, Row] = {}
    for row in rows:
        if name := _name(row, names):
            members.setdefault(name, []).extend(row)

    spare = [name for name in names if name not in members]
    blocks: list[tuple[Row, list[tuple[Piece, Piece | None]]]] = [([], [])]  # headers, and the rows under them
    group, ceiling = None, float("-inf")
    steps = {lower: lower.y - upper.y for upper, lower in pairwise(members)}
    for name, row in members.items():
        top = min(value.top for value in row)
        above = [label for label in (*others, *spare) if ceiling < label.y < top]
        if headers := [] if plot.key else find_headers(above, name, row, plot):
            blocks.append((headers, []))
        if name not in steps or steps[name] > 1.2 * min(steps.values()):  # a heading needs room
            free = [label for label in above if not any(is_part(label.words()[0], head) for head in headers)]
            group = _section(unwrapped(free), name, row[0].height) or group
        blocks[-1][1].append((name, group))
        ceiling = max(value.bottom for value in row)

    points: list[DataPoint] = []
    for headers, block in (block for block in blocks if block[1]):
        by_header = Headers(headers, [members[name] for name, _ in block], colours, plot)
        for name, group in block:
            row = members[name]
            is_keyed = plot.key or not headers or len(rows_of(row)) > 1
            series = [(named(colours[v], legend, v), 1.0) for v in row] if is_keyed else by_header.of(row)
            for value, (label, trust) in zip(row, series, strict=True):
                total = total_of(value) if plot.marks.is_total(value, row) else None
                points.append(DataPoint(value, name, label or total, group, trust))
    groups = {point.group for point in points}
    if len(groups) == 1:  # what heads every row is a subtitle
        points = [replace(point, group=None) for point in points]
    empty = [name for name in spare if name not in groups and _in_line(name, list(members), plot.values[0].height)]
    return Reading(points, gaps=len(plot.values) - len(points) + len(empty)).completed(list(plot.key))


def _numbered_names(plot: Plot) -> list[Piece]:
    """Numbers that name rows, such as ages: the leftmost column, if no other names stand before it."""
    if not plot.values:
        return []
    first = min(plot.values, key=lambda value: value.right)
    column = [value for value in plot.values if value.right - first.right < first.height / 2]
    rest = [value for value in plot.values if value not in column]
    if len(column) < 2 or not rest or any(plot.marks.under(number) for number in column):
        return []
    top, bottom = min(value.top for value in rest), max(value.bottom for value in rest)
    before = [p for p in plot.labels if top < p.y < bottom and p.right < first.right - first.height and not p.is_turned]
    return [] if before and not all(number.is_year for number in column) else column


def _with_values_parted_from_names(plot: Plot) -> Plot:
    """A value at the end of a short bar is read together with its row's name, which leaves the row one short."""
    rows = rows_of(plot.values)
    usual = median_high(len(row) for row in rows)
    names = [max(before, key=lambda p: p.right) for row in rows if (before := _before(row[0], plot.labels))]
    if not names:
        return plot
    edge = median(name.right for name in names)
    values, labels = list(plot.values), list(plot.labels)
    for label in plot.labels:
        if not (parts := name_and_value(label)):
            continue
        name, value = parts
        is_short = sum(map(label.shares_row, plot.values)) < usual
        if is_short and abs(name.right - edge) < 1.5 * label.height and label.right > edge + label.height / 2:
            values.append(replace(value, left=max(value.left, edge)))
            labels[labels.index(label)] = replace(name, right=min(name.right, edge))
    return replace(plot, values=values, labels=labels)


def _before(value: Piece, labels: Sequence[Piece]) -> list[Piece]:
    return [label for label in labels if label.right < value.x and label.shares_row(value) and not label.is_turned]


def _colours(plot: Plot) -> Colours:
    """A total has no colour."""
    return {
        value: None if plot.marks.is_total(value, row) else plot.marks.colour(value, upright=False)
        for row in rows_of(plot.values)
        for value in row
    }


def _grouped(rows: Sequence[Row], colours: Colours, legend: Legend) -> list[Row]:
    """Bars that come in groups, one of each series, make one row. A group ends where a series comes round again."""
    if median(map(len, rows)) > 1:
        return list(rows)
    groups: list[Row] = []
    seen: set[Piece | None] = set()
    widest = max((level(lower) - level(upper) for upper, lower in pairwise(rows)), default=0)
    for row in rows:
        series = {named(colours[value], legend, value) for value in row}
        is_close = groups and level(row) - groups[-1][-1].y < 0.9 * widest
        if is_close and None not in series | seen and not series & seen:
            groups[-1] += row
            seen |= series
        else:
            groups.append(list(row))
            seen = series
    return groups


def _unwrapped_names(lines: Sequence[Piece], rows: Sequence[Row]) -> list[Piece]:
    """The lines of one label are centred on one row of values, unlike close neighbours or a heading above."""
    levels = [level(row) for row in rows]
    nearest = {line: min(levels, key=lambda y: abs(y - line.y)) for line in lines}

    def belong(upper: Piece, lower: Piece) -> bool:
        goes_on = any(lower.sits_on(line) and nearest[line] == nearest[lower] for line in lines)
        return nearest[upper] == nearest[lower] and (goes_on or abs(lower.y - nearest[lower]) > lower.height / 5)

    return unwrapped(lines, belong)


def _name(row: Row, names: Sequence[Piece]) -> Piece | None:
    """The label level with a row or, where bars come in groups, nearly so."""
    y, height = level(row), row[0].height
    near = [name for name in names if abs(name.y - y) < max(2.5 * height, name.height / 2)]
    return min(near, key=lambda name: abs(name.y - y) + 0.05 * (row[0].left - name.right), default=None)


def _in_line(label: Piece, names: Sequence[Piece], size: float) -> bool:
    """Whether `label` is set like the category labels, and so names a bar whose value was not read."""
    within = names and names[0].top - 2 * size < label.y < names[-1].bottom + 2 * size
    return bool(within) and any(abs(label.right - name.right) < size / 2 for name in names)


def _section(above: Sequence[Piece], name: Piece, size: float) -> Piece | None:
    """The last heading over a category label that starts no further right and is not set like one."""
    headings = [label for label in above if label.left < name.left + size and abs(label.right - name.right) > size / 4]
    return headings[-1] if headings else None


def find_headers(lines: Sequence[Piece], name: Piece, row: Sequence[Piece], plot: Plot) -> list[Piece]:
    """The labels just over a row's values, left to right. Crowded ones, which OCR joins, are parted at wide gaps."""
    ways = [lines]
    for least in (0.6, 0.45, 0.33):
        ways.append([part for line in lines for part in line.cut(plot.picture.gaps(line, least * line.height))])
    found = [_over(way, name, row) for way in ways]
    return next((headers for headers in found if len(headers) == len(row)), found[0])


def _over(lines: Sequence[Piece], name: Piece, row: Sequence[Piece]) -> list[Piece]:
    """One that overhangs the names counts if it is level with the others. A subtitle starts before the names."""
    top, size = min(value.top for value in row), row[0].height
    above = unwrapped(line for line in lines if line.left > name.left - size or line.word_count < 4)
    close = [label for label in above if top - label.bottom < 3 * size and label.word_count <= _MAX_HEADER_WORDS]
    clear = [label for label in close if label.left > name.right - size]
    overhanging = [
        label
        for label in close
        if label not in clear and label.right > row[0].left - size and any(_is_level(label, other) for other in clear)
    ]
    headers = overhanging + clear
    lowest = [head for head in headers if not any(o.top > head.y and o.shares_columns(head) for o in headers)]
    return sorted(lowest, key=lambda label: label.x)


def _is_level(first: Piece, second: Piece) -> bool:
    return first.top < second.y < first.bottom or second.top < first.y < second.bottom


class Headers:
    """The headers of some rows. Those rows that have a value under each show which colour each stands for."""

    def __init__(self, headers: Sequence[Piece], rows: Sequence[Sequence[Piece]], colours: Colours, plot: Plot) -> None:
        self._headers, self._colours = headers, colours
        inks = tinted(headers, plot.picture)
        self._inks = {head: ink for head in headers for key, ink in inks.items() if is_part(head, key)}
        self._legend = self._learned(rows, plot) or self._inks

    def of(self, row: Sequence[Piece]) -> list[tuple[Piece | None, float]]:
        """Each value's header, and how far that can be trusted."""
        by_ink = [named(self._colours[value], self._inks, value) for value in row]
        if all(by_ink) and len(set(by_ink)) == len(row):
            return [(head, 1.0) for head in by_ink]
        if len(row) == len(self._headers) and len(rows_of(row)) == 1:
            return [(head, 1.0) for head in self._headers]
        by_colour = [named(self._colours[value], self._legend, value) for value in row]
        spare = [head for head in self._headers if head not in by_colour]
        plain = [head for head in spare if head not in self._legend]
        if by_colour.count(None) == 1 and len(plain) == 1 and len(row) > 1:
            return [(head or plain[0], 1.0) for head in by_colour]
        return [
            (head, 1.0) if head else (_header_over(value, plain), GUESSED)
            for value, head in zip(row, by_colour, strict=True)
        ]

    def _learned(self, rows: Sequence[Sequence[Piece]], plot: Plot) -> Legend:
        coloured = [[colour for value in row if (colour := self._colours[value])] for row in rows]
        ways = [dict(zip(self._headers, row, strict=True)) for row in coloured if len(row) == len(self._headers)]
        first = rows[0][0]
        below = {head: plot.marks.nearest(head.x, first.y, head.width / 2, first.height) for head in self._headers}
        ways.append({head: colour for head, colour in below.items() if colour} if not self._inks else {})
        return next((way for way in ways if _are_distinct(list(way.values()))), {})


def _are_distinct(colours: Sequence[Colour]) -> bool:
    return not any(alike(colour, other) for at, colour in enumerate(colours) for other in colours[:at])


def _header_over(value: Piece, headers: Sequence[Piece]) -> Piece | None:
    over = [head for head in headers if head.shares_columns(value)]
    return over[0] if len(over) == 1 else None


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
