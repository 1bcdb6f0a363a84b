"""Joins lines into paragraphs, headings, list items and table rows, in the order that a person reads them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise

from proctor.ingest.grouping import runs
from proctor.ingest.pdf.characters import is_right_to_left
from proctor.ingest.pdf.content import Line
from proctor.models.geometry import Box, distance, height, intersection, turned, union, width

PROSE_LENGTH = 25
"""A line of this many characters is more likely running text than a cell or a label."""

_MAX_COLUMNS = 4
_MARKER = r"(?:[•◦▪■□●○‣►➢✓*–-]|\(?(?:\d{1,2}|[a-zA-Z]|[ivx]{2,4})[.)])"
_LIST_ITEM = re.compile(rf"{_MARKER}\s|[•▪■●]")
_BARE_MARKER = re.compile(_MARKER)
_BROKEN_WORD = re.compile(r"(\w+)[-\u2010]$")
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")

_X, _Y = 0, 1
_NARROWEST_GUTTER = 5.0
_LINE_OVERLAP = 2.0  # The boxes of tightly set lines overlap a little.


@dataclass(eq=False)
class Paragraph:
    lines: list[Line]
    box: Box
    tabular: bool
    """Whether it is a row of cells, which no line continues."""

    def text(self, compounds: frozenset[str] = frozenset()) -> str:
        """Its lines joined. A hyphen at a line's end is dropped, unless the word is among `compounds`."""
        parts = [line.text for line in self.lines]
        for at, following in enumerate(parts[1:]):
            parts[at] = _ready_to_join(parts[at], following, compounds)
        return "".join(parts).replace("\u00ad", "")


def _paragraphs(lines: Iterable[Line]) -> list[Paragraph]:
    """Horizontal lines grouped into paragraphs, in the order these are begun."""
    found: list[Paragraph] = []
    for line, tabular in map(_merged, runs(lines, lambda row, line: _side_by_side(row[-1], line))):
        # Looking back past the last paragraph untangles columns that are drawn line by line across the page.
        recent = [] if tabular else found[: -_MAX_COLUMNS - 1 : -1]
        above = next((each for each in recent if width(intersection(each.box, line.box)) > 0), None)
        if above and _continues(above, line):
            above.lines.append(line)
            above.box = union([above.box, line.box])
        else:
            found.append(Paragraph([line], line.box, tabular))
    return found


def is_list_marker(text: str) -> bool:
    return bool(_BARE_MARKER.fullmatch(text))


def _side_by_side(a: Line, b: Line) -> bool:
    level = height(intersection(a.box, b.box)) > 0.6 * min(height(a.box), height(b.box))
    if not level or distance(a.box, b.box) < 0.5 * a.size:
        return level
    is_backwards = b.box[0] < a.box[0] and not is_right_to_left(a.text + b.text)
    return not is_backwards and min(len(a.text), len(b.text)) < PROSE_LENGTH


def _merged(pieces: list[Line]) -> tuple[Line, bool]:
    """Pieces drawn in turn on one baseline as one line, and whether that is a row of cells."""
    if len(pieces) == 1:
        return pieces[0], False
    if is_right_to_left("".join(piece.text for piece in pieces)):
        pieces = sorted(pieces, key=lambda piece: -piece.box[2])
    cells = [piece for piece in pieces if not is_list_marker(piece.text)]
    tabular = any(distance(a.box, b.box) > 1.5 * a.size for a, b in pairwise(cells))
    longest = max(pieces, key=lambda piece: len(piece.text))
    text = " ".join(piece.text for piece in pieces)
    return replace(longest, text=text, box=union(piece.box for piece in pieces)), tabular


def _continues(paragraph: Paragraph, line: Line) -> bool:
    last = paragraph.lines[-1]
    step = line.box[3] - last.box[3]
    if paragraph.tabular or abs(line.size - last.size) > 0.1 * last.size or not 0.5 < step / last.size < 2.5:
        return False
    if last.text.endswith(("-", "\u2010", "\u00ad")) and line.text[0].islower():
        return True
    if _LIST_ITEM.match(line.text) or " … " in last.text:
        return False
    mid_sentence = line.text[0].islower() and last.text[-1] not in ".!?:"
    if not mid_sentence and (line.bold != last.bold or step > _widest_step(paragraph)):
        return False
    if mid_sentence and len(last.text) >= PROSE_LENGTH:
        return True
    is_indented = len(paragraph.lines) > 1 and line.box[0] - last.box[0] > 0.7 * line.size
    if is_indented and last.text[-1] in ".!?:":
        return False
    return _was_wrapped(paragraph, line)


def _widest_step(paragraph: Paragraph) -> float:
    """The most that the next line may lie below the last, going by the spacing so far."""
    last = paragraph.lines[-1]
    if len(paragraph.lines) == 1:
        return 1.7 * last.size
    return last.box[3] - paragraph.lines[-2].box[3] + 0.25 * last.size


def _was_wrapped(paragraph: Paragraph, line: Line) -> bool:
    """Whether the last line ended because the first word of `line` did not fit on it."""
    last = paragraph.lines[-1]
    room = max(width(paragraph.box), width(line.box)) - width(last.box)
    letters = 1 if _UNSPACED_SCRIPT.match(line.text) else len(line.text.split()[0]) + 1
    is_full = room < width(line.box) * letters / len(line.text) + 2 * line.size
    return is_full and (width(last.box) > 10 * last.size or line.text[0].islower())


def _ready_to_join(text: str, following: str, compounds: frozenset[str]) -> str:
    """The line, ending as it must for the next to be appended."""
    if text.endswith("\u00ad") or (_UNSPACED_SCRIPT.match(text[-1]) and _UNSPACED_SCRIPT.match(following)):
        return text
    broken = _BROKEN_WORD.search(text.rpartition(" ")[2])
    if not broken:
        return f"{text} "
    start, end = broken[1], re.split(r"\W", following, maxsplit=1)[0]
    is_one_word = start[-1].isalpha() and (end.isupper() if start.isupper() else end[:1].islower())
    return text[:-1] if is_one_word and f"{start}-{end}".lower() not in compounds else text


def in_reading_order(lines: Iterable[Line]) -> list[Paragraph]:
    """The paragraphs in the page's main direction, then any that run sideways to it."""
    by_direction: defaultdict[int, list[Line]] = defaultdict(list)
    for line in lines:
        by_direction[line.quarter_turns].append(replace(line, box=turned(line.box, line.quarter_turns)))
    main_first = sorted(by_direction.values(), key=lambda group: -sum(len(line.text) for line in group))
    return [paragraph for group in main_first for paragraph in _ordered(_paragraphs(group))]


def _ordered(region: list[Paragraph]) -> list[Paragraph]:
    """Cuts the region into columns, or else into sections from the top down, and orders each the same way."""
    parts = _split(region, _X, _NARROWEST_GUTTER)
    if len(parts) == 1:
        parts = list(_sections(region))
    elif sum(map(_is_prose, parts)) <= len(parts) / 2:
        # Wordy cells make most sense in the order that their author drew them.
        return list(_row_by_row(region)) if _are_scattered_values(region) else region
    elif is_right_to_left("".join(paragraph.lines[0].text for paragraph in region)):
        parts.reverse()
    return region if len(parts) == 1 else [paragraph for part in parts for paragraph in _ordered(part)]


def _sections(region: list[Paragraph]) -> Iterator[list[Paragraph]]:
    """Horizontal bands, with those that share a gutter kept together so that columns stay whole."""

    def shares_gutter(bands: list[list[Paragraph]], band: list[Paragraph]) -> bool:
        return len(_split([*chain(*bands), *band], _X, _NARROWEST_GUTTER)) > 1

    for bands in runs(_split(region, _Y, -_LINE_OVERLAP), shares_gutter):
        section = set(chain(*bands))
        yield [paragraph for paragraph in region if paragraph in section]


def _split(region: list[Paragraph], axis: int, gap: float) -> list[list[Paragraph]]:
    """The region cut at every empty strip wider than `gap`. Each part keeps the order of drawing."""
    parts: list[list[int]] = []
    reach = float("-inf")
    for index in sorted(range(len(region)), key=lambda index: region[index].box[axis]):
        box = region[index].box
        if box[axis] - reach > gap:
            parts.append([])
        parts[-1].append(index)
        reach = max(reach, box[axis + 2])
    return [[region[index] for index in sorted(part)] for part in parts]


def _is_prose(column: list[Paragraph]) -> bool:
    lengths = [len(line.text) for paragraph in column for line in paragraph.lines]
    return sum(length for length in lengths if length >= PROSE_LENGTH) > sum(lengths) / 2


def _are_scattered_values(region: list[Paragraph]) -> bool:
    """Whether this is the numbers and labels of a chart or table, which are often drawn column by column."""
    numbers = sum(not any(map(str.isalpha, paragraph.lines[0].text)) for paragraph in region)
    is_terse = all(len(paragraph.text()) < 2 * PROSE_LENGTH for paragraph in region)
    return is_terse and numbers >= max(3, len(region) / 3)


def _row_by_row(region: list[Paragraph]) -> Iterator[Paragraph]:
    for band in _split(region, _Y, -_LINE_OVERLAP):
        box = union(cell.box for cell in band)
        text = " ".join(cell.text() for cell in sorted(band, key=lambda cell: cell.box[0]))
        yield Paragraph([replace(band[0].lines[0], text=text, box=box)], box, tabular=True)
