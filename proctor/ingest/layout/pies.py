"""Read a pie or ring: each share goes with the words that it is printed with, its colour, or its direction."""

import cmath
import math
from collections.abc import Sequence

from proctor.ingest.layout.legend import named, tinted
from proctor.ingest.layout.numbers import amount, name_and_value
from proctor.ingest.layout.pieces import Piece, joined
from proctor.ingest.layout.plot import Plot
from proctor.ingest.layout.points import GUESSED, DataPoint, Reading
from proctor.ingest.layout.raster import Colour, alike

_REACH = 0.7  # radii, from a slice to its label
_MAX_NAME_WORDS = 16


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
    stacks: list[list[Piece]] = []
    for line in sorted(lines, key=lambda line: line.y):
        for stack in stacks:
            has_share = any(parts[upper][1] for upper in stack)
            is_open = not has_share or (parts[stack[0]][0] is None and not parts[line][1])
            if is_open and stack[-1].sits_on(line) and stack[-1].word_count < 8:
                stack.append(line)
                break
        else:
            stacks.append([line])
    return stacks


def _bearing(piece: Piece, centre: complex) -> float:
    """Measured to its nearest end, since a long label grows away from its slice."""
    return cmath.phase(complex(min(max(centre.real, piece.left), piece.right), piece.y) - centre)


def _in_direction(share: Piece, names: Sequence[Piece], centre: complex, radius: float) -> Piece | None:
    """The name that is nearest to where the share's slice meets the rim."""
    rim = centre + cmath.rect(radius, cmath.phase(complex(share.x, share.y) - centre))

    def apart(name: Piece) -> float:
        across, down = (
            max(name.left - rim.real, rim.real - name.right),
            max(name.top - rim.imag, rim.imag - name.bottom),
        )
        return math.hypot(max(across, 0), max(down, 0))

    return min((name for name in names if apart(name) < _REACH * radius), key=apart, default=None)


def _slice_colour(plot: Plot, centre: complex, radius: float, bearing: float) -> Colour | None:
    place = centre + cmath.rect(0.92 * radius, bearing)
    window = plot.picture.window(place.real, place.imag, place.real, place.imag)
    return tuple(plot.picture.pixels[window][0, 0].tolist()) if plot.picture.flat[window].all() else None


def _slice_count(plot: Plot, centre: complex, radius: float) -> int:
    rim = [colour for step in range(360) if (colour := _slice_colour(plot, centre, radius, math.radians(step)))]
    rim = [colour for colour in rim if not alike(colour, plot.picture.paper)]
    return sum(not alike(colour, rim[at - 1]) for at, colour in enumerate(rim))
