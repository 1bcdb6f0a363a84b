"""Looking at only the part that matters: a crop where it is cheaper or more legible, and the whole if in doubt."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from PIL import Image

from proctor.models.geometry import Box, area, distance, intersection, union
from proctor.retrieval.matching import Query
from proctor.storage.records import StoredPicture
from proctor.text.terms import term_id, words
from proctor.visual.pixels import Pixels, is_tall, upright_size

Line = tuple[str, Box]

_WHOLE: Box = (0.0, 0.0, 1.0, 1.0)
_CAPTION_REACH = 0.05
_NEARLY_AS_MUCH = 0.9
_PADDING = 0.012
_WORTH_CROPPING = 0.9  # of the area
_LARGE = 1.5  # times the side that is sent: the whole picture would lose its fine print
_AROUND_WORDS = 0.2
_THUMBNAIL = 400
_STRIP = 1.0  # its height, in widths of the picture


def region_to_send(pixels: Pixels, picture: StoredPicture, query: Query, is_visual: bool, max_side: int) -> Box | None:
    """The part to send, in fractions of the whole; None for all of it.

    A question on how something looks `is_visual`: a crop would misreport where things are.
    """
    box: Box | None
    if picture.kind != "note" and is_tall(picture) and (box := _strip(pixels, picture, query)):
        return box
    if picture.kind == "page":
        box = _of_page(pixels, picture, query, is_visual)
    elif picture.kind == "image" and max(picture.size) >= _LARGE * max_side and not is_visual:
        box = _around_words(pixels.lines(picture), query)
    else:
        return None  # a chart is read against its axes and legend, and a note is all text
    return box if box and area(box) <= _WORTH_CROPPING else None


def _strip(pixels: Pixels, picture: StoredPicture, query: Query) -> Box | None:
    """A stretch of a tall picture, short enough to be legible, around the line that best matches the question."""
    lines, (width, height) = pixels.lines(picture), upright_size(picture)
    half = _STRIP * width / height / 2
    found = [{term_id(word) for word in words(text)} & query.terms.keys() for text, _ in lines]
    uses = Counter(term for terms in found for term in terms)
    matches = [((box[1] + box[3]) / 2, terms) for (_, box), terms in zip(lines, found, strict=True) if terms]

    def weight(match: tuple[float, set[int]]) -> float:
        """A word that is on every line points nowhere. Those on the lines around count too."""
        around = {term for y, terms in matches if abs(y - match[0]) < half / 2 for term in terms}
        return sum(query.terms[term] / uses[term] for term in (*match[1], *around))

    if not matches:
        return None
    middle = min(max(max(matches, key=weight)[0], half), 1 - half)
    return _padded((0, middle - half, 1, middle + half), 0)


def _of_page(pixels: Pixels, page: StoredPicture, query: Query, is_visual: bool) -> Box:
    """Its figures with their captions, and the lines that match. Running text has already gone as text."""
    printed = _printed_area(pixels.load(page, _THUMBNAIL))
    figures = [(box[0], box[1], box[2], box[3]) for box in page.surrogate["figures"]]
    if not figures or page.surrogate["scanned"] or is_visual:
        return _padded(printed, _PADDING)
    lines = pixels.lines(page)
    figure = union(figures)
    captions = [box for _, box in lines if distance(box, figure) <= _CAPTION_REACH and _is_above_or_below(box, figure)]
    box = union([figure, *captions, *_matching(lines, query)])
    box = union([box, *(line for _, line in lines if area(intersection(line, box)) > 0.3 * area(line))])
    return _padded(intersection(box, printed) if area(intersection(box, printed)) else printed, _PADDING)


def _matching(lines: Sequence[Line], query: Query) -> list[Box]:
    """The lines that hold nearly as much of the question as the best one does."""
    weights = [sum(query.terms.get(term_id(word), 0.0) for word in set(words(text))) for text, _ in lines]
    least = max(_NEARLY_AS_MUCH * max(weights, default=0.0), 1e-6)
    return [box for (_, box), weight in zip(lines, weights, strict=True) if weight >= least]


def _around_words(lines: Sequence[Line], query: Query) -> Box | None:
    """Full width, since a label's value is usually on its row. One shared word is too little to go by."""
    if not any(sum(term_id(word) in query.terms for word in set(words(text))) > 1 for text, _ in lines):
        return None
    _, top, _, bottom = _padded(union(_matching(lines, query)), _AROUND_WORDS)
    return 0.0, top, 1.0, bottom


def _printed_area(page: Image.Image) -> Box:
    """All that differs from the colour of the paper."""
    shades = np.asarray(page.convert("L"), dtype=np.int16)
    rows, columns = np.nonzero(np.abs(shades - shades[0, 0]) > 8)
    if not len(rows):
        return _WHOLE
    width, height = page.size
    return columns.min() / width, rows.min() / height, (columns.max() + 1) / width, (rows.max() + 1) / height


def _is_above_or_below(line: Box, figure: Box) -> bool:
    return figure[0] <= (line[0] + line[2]) / 2 <= figure[2]


def _padded(box: Box, by: float) -> Box:
    left, top, right, bottom = intersection((box[0] - by, box[1] - by, box[2] + by, box[3] + by), _WHOLE)
    return round(float(left), 4), round(float(top), 4), round(float(right), 4), round(float(bottom), 4)
