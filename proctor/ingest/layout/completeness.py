"""The chance that a reading of a chart holds every value with its labels.

It knows no layout. It counts what the picture shows and the reading does not account for, and what OCR doubted. Each
sign adds to an expected number of faults, and the result is the Poisson chance of none.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from proctor.ingest.layout.pieces import Piece
from proctor.ingest.layout.points import Reading

_PER_VALUE = 0.005  # OCR misreads about this share of numbers while it is sure of them
_PER_SERIES = 0.04  # a name that went to the wrong colour leaves no trace
_LOOSE_LABEL = 0.5
_ODD_FORMAT = 0.25
_LONGEST_LABEL = 4  # words; a longer line beside a plot is a subtitle or a note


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
