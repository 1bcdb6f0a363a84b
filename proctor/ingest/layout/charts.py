"""Reads a chart every way that could fit, keeps the reading that explains the most, and weighs what it leaves out."""

import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from proctor.ingest.grouping import groups
from proctor.ingest.layout.axes import read_columns, read_rows
from proctor.ingest.layout.pieces import Piece, amount, is_spent, joined, name_and_value, rows_of
from proctor.ingest.layout.plot import Plot, named, sort_out, tinted
from proctor.ingest.layout.points import GUESSED, MISREAD, DataPoint, Reading, completeness
from proctor.ingest.layout.raster import Colour, Raster, alike

_REACH = 0.7  # radii, from a slice to its label
_MAX_NAME_WORDS = 16


class Chart:
    """The best reading of a picture's pieces as a chart."""

    def __init__(self, pieces: Sequence[Piece], picture: Raster) -> None:
        self._plot = plot = sort_out(pieces, picture)
        self._discs = picture.discs()
        named = map(_without_lone_series, self._readings())
        readings = [self._weighed(reading if self._discs else _checked(reading, plot)) for reading in named]
        self.reading = max(readings, key=lambda way: way.score**2 * len(way.points), default=Reading())

    @property
    def has_scale_or_pie(self) -> bool:
        return bool(self._plot.sides or self._plot.foot or self._discs)

    @property
    def has_marked_values(self) -> bool:
        """Whether it has numbers, and most of them stand by a bar, a dot or a coloured line."""
        values = self._plot.values
        has_enough = len(values) > (1 if self.reading.score > 0.6 else 2)
        return has_enough and self._plot.marks.share_marked(values) > 0.6

    def fidelity(self) -> float:
        """The chance that the reading holds every value with its labels."""
        values = [point.value for point in self.reading.points]
        bare = 0 if self._discs else self._plot.marks.bare_bars(values, list(self._plot.key))
        return completeness(self.reading, self.leftovers(), bare)

    def leftovers(self, reading: Reading | None = None) -> list[Piece]:
        """What the reading does not hold, less the ticks. Years stay, because they say what period is shown."""
        plot, used = self._plot, (reading or self.reading).pieces
        ticks = {tick for tick in plot.foot.ticks if not tick.is_year} if plot.foot else set()
        return [
            piece
            for piece in (*plot.values, *plot.labels, *plot.key)
            if piece not in ticks and piece not in used and not is_spent(piece, used)
        ]

    def _readings(self) -> Iterator[Reading]:
        plot = self._plot
        if len(self._discs) == 1:
            yield read_pie(plot, *self._discs[0])
        if self._discs or not plot.values:
            return
        # A scale at the side measures columns, and one at the foot alone measures rows.
        if not plot.sides:
            yield read_rows(plot)
        if plot.sides or not plot.foot or plot.foot.low[0] != 0:
            yield read_columns(plot)
            lowest = rows_of(plot.values)[-1]
            if len(lowest) > 1 and not any(map(plot.marks.under, lowest)):  # these may be the categories
                yield read_columns(plot.relabelled(lowest))

    def _weighed(self, reading: Reading) -> Reading:
        """Words amid the values that found no place mean a label that is missing, and a key may name unread series."""
        if not reading.points:
            return reading
        area, rows = joined(list(reading.pieces - set(self._plot.key))), len(reading.rows())
        left = [piece for piece in self.leftovers(reading) if piece not in self._plot.values]
        strays = [p for p in left if area.left < p.x < area.right and area.top < p.y < area.bottom and not p.is_number]
        unread = sum(piece in self._plot.key for piece in left) * (1 if self._discs else rows / 2)
        return replace(reading, gaps=reading.gaps + len(strays) / 2 + unread)


def _without_lone_series(reading: Reading) -> Reading:
    """Where each row has one value and no two series differ, a series' name tells nothing apart. It stays a note."""
    if len(reading.rows()) < len(reading.points) or len({p.series for p in reading.points if p.series}) > 1:
        return reading
    return replace(reading, points=[replace(p, series=None, trust=1) if p.series else p for p in reading.points])


def _checked(reading: Reading, plot: Plot) -> Reading:
    """Where most values are printed at their place on the scale, one that is not was misread."""
    scale = plot.sides[0] if plot.sides else plot.foot
    if scale is None or scale.ticks[0].is_year:
        return reading

    def is_in_place(point: DataPoint) -> bool:
        value = point.value
        middle, extent = (value.y, value.height) if plot.sides else (value.x, value.width)
        return abs(scale.place(amount(value)) - middle) < extent / 2 + 1.5 * value.height

    if sum(map(is_in_place, reading.points)) < 0.7 * len(reading.points):
        return reading
    return replace(reading, points=[p if is_in_place(p) else replace(p, trust=MISREAD) for p in reading.points])


def read_pie(plot: Plot, centre: complex, radius: float) -> Reading:
    """Each share goes with the words that it is printed with, or else with its colour, or its direction."""
    near = [p for p in (*plot.values, *plot.labels) if abs(p.y - centre.imag) < 1.5 * radius + p.height]
    pieces = [*near, *plot.key]
    parts = {piece: _name_and_share(piece) for piece in pieces}
    if any("%" in share.text for _, share in parts.values() if share):  # then `Windows 10` is a name
        parts = {
            p: (p, None) if name and share and "%" not in share.text else (name, share)
            for p, (name, share) in parts.items()
        }
    points, shares, names = [], [], []
    for stack in _stacks(near, parts) + [[label] for label in plot.key]:
        words = [name for line in stack if (name := parts[line][0])]
        share = next((share for line in stack if (share := parts[line][1])), None)
        if share and words:
            points.append(DataPoint(share, joined(words)))
        elif share:
            shares.append(share)
        elif stack[0] not in plot.key and joined(words).word_count <= _MAX_NAME_WORDS:
            names.append(joined(words))
    legend = plot.key or tinted(names, plot.picture)
    for share in shares:
        colour = plot.marks.under(share) or _slice_colour(plot, centre, radius, _bearing(share, centre))
        if name := named(colour, legend, share):
            points.append(DataPoint(share, name))
        elif name := _in_direction(share, [n for n in names if all(n != p.category for p in points)], centre, radius):
            points.append(DataPoint(share, name, trust=1 if len(names) <= len(shares) + 1 else GUESSED))
    points.sort(key=lambda point: (_bearing(point.value, centre) + math.pi / 2) % math.tau)  # clockwise from the top
    unplaced = sum(all(share != point.value for point in points) for share in shares)
    is_whole = abs(sum(amount(point.value) for point in points) - 100) <= 2
    return Reading(points, gaps=0 if is_whole else max(unplaced, _slice_count(plot, centre, radius) - len(points)))


def _name_and_share(piece: Piece) -> tuple[Piece | None, Piece | None]:
    return (None, piece) if piece.is_number and not piece.is_year else name_and_value(piece) or (piece, None)


def _stacks(lines: Sequence[Piece], parts: dict[Piece, tuple[Piece | None, Piece | None]]) -> list[list[Piece]]:
    """Lines that make one label, with at most one share, which comes first or last."""

    def fits(stack: list[Piece], line: Piece) -> bool:
        has_share = any(parts[upper][1] for upper in stack)
        is_open = not has_share or (parts[stack[0]][0] is None and not parts[line][1])
        return is_open and stack[-1].sits_on(line) and stack[-1].word_count < 8

    return groups(sorted(lines, key=lambda line: line.y), fits)


def _bearing(piece: Piece, centre: complex) -> float:
    """Measured to its nearest end, since a long label grows away from its slice."""
    return cmath.phase(complex(min(max(centre.real, piece.left), piece.right), piece.y) - centre)


def _in_direction(share: Piece, names: Sequence[Piece], centre: complex, radius: float) -> Piece | None:
    """The name that is nearest to where the share's slice meets the rim."""
    rim = centre + cmath.rect(radius, cmath.phase(complex(share.x, share.y) - centre))

    def apart(name: Piece) -> float:
        across = max(name.left - rim.real, rim.real - name.right, 0)
        return math.hypot(across, max(name.top - rim.imag, rim.imag - name.bottom, 0))

    return min((name for name in names if apart(name) < _REACH * radius), key=apart, default=None)


def _slice_colour(plot: Plot, centre: complex, radius: float, bearing: float) -> Colour | None:
    place = centre + cmath.rect(0.92 * radius, bearing)
    window = plot.picture.window(place.real, place.imag, place.real, place.imag)
    return tuple(plot.picture.pixels[window][0, 0].tolist()) if plot.picture.flat[window].all() else None


def _slice_count(plot: Plot, centre: complex, radius: float) -> int:
    rim = [colour for step in range(360) if (colour := _slice_colour(plot, centre, radius, math.radians(step)))]
    rim = [colour for colour in rim if not alike(colour, plot.picture.paper)]
    return sum(not alike(colour, rim[at - 1]) for at, colour in enumerate(rim))
