"""Read a chart every way that could fit, keep the reading that explains the most, and weigh what it leaves out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from proctor.ingest.layout.columns import read_columns
from proctor.ingest.layout.completeness import completeness
from proctor.ingest.layout.numbers import amount
from proctor.ingest.layout.pieces import Piece, is_spent, joined, rows_of
from proctor.ingest.layout.pies import read_pie
from proctor.ingest.layout.plot import Plot, sort_out
from proctor.ingest.layout.points import MISREAD, DataPoint, Reading
from proctor.ingest.layout.raster import Raster
from proctor.ingest.layout.rows import read_rows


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
        return (
            (len(values) > 2 or self.reading.score > 0.6)
            and len(values) > 1
            and self._plot.marks.share_marked(values) > 0.6
        )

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
