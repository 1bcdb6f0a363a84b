"""Describes each page, with its pictures, charts and diagrams, then settles what only shows across pages."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from proctor.ingest.pdf.characters import clean, is_garbled, may_be_scrambled
from proctor.ingest.pdf.content import Content, Page, Shape
from proctor.ingest.pdf.paragraphs import Paragraph, in_reading_order
from proctor.ingest.pdf.tables import may_hold_table, opens_with_cells
from proctor.models.geometry import Box, area, clusters, coverage, distance, height, intersection, union, width

_STAMP_LENGTH = 150  # A scan often carries a little real text: a page number, or the scanner's name.
_BENDS_IN_A_FEW_WORDS = 150
_LONGEST_HEADING = 200
_MARGIN = 0.12
_LARGEST_LOGO = 0.1
_COMPOUND = re.compile(r"\b(?=(\w+-\w+))")
_PAGE_NUMBER = re.compile(r"^[-–—\[( ]*(\d{1,4})(?!\S)|(?<!of )(?<!/ )(?<!\S)(\d{1,4})(?: ?(?:of|/) ?\d+)?[-–—\]) ]*$")

# Lengths are in points.
_SHORTEST_SIDE = 30.0
_THINNEST_BAR = 3.0
_GAP_WITHIN_DRAWING = 32.0
_GAP_TO_LABEL = 14.0
_LONGEST_LABEL = 40  # characters
_SMALLEST_SHARE_OF_PAGE = 0.012


@dataclass(frozen=True)
class Figure:
    box: Box  # in fractions of the page
    likeness: tuple[int, int, int]  # equal for the same figure on different pages


@dataclass(frozen=True)
class Draft:
    """A page before it is compared with the others."""

    page: Page
    figures: list[Figure]
    margin_numbers: frozenset[int]
    opens_with_cells: bool
    damaged: bool


def describe(content: Content) -> Draft:
    garbled = is_garbled("".join(line.text for line in content.lines))
    legible = [line for line in content.lines if not (garbled and is_garbled(line.text))]
    content = replace(content, lines=[replace(line, text=text) for line in legible if (text := clean(line.text))])
    paragraphs = in_reading_order(content.lines)
    text = _text(paragraphs, content)
    is_doubted = may_be_scrambled(text)
    page = Page(
        number=content.number,
        label=clean(content.label) or None,
        text="" if is_doubted else text,
        doubted=text if is_doubted else "",
        heading="" if is_doubted else _heading(paragraphs),
        size=(width(content.box), height(content.box)),
        scanned=garbled or is_doubted or _shows_more_than_its_text(content),
        figures=(),
        has_table=may_hold_table(content),
    )
    return Draft(page, _figures(content), _margin_numbers(content), opens_with_cells(content), content.damaged)


def finish(drafts: Sequence[Draft]) -> list[Page]:
    """The pages with their printed numbers, the tables that may run on, and the figures that are no logos."""
    appearances = Counter(key for draft in drafts for key in {figure.likeness for figure in draft.figures})
    recurring = {key for key, count in appearances.items() if count >= max(2, min(len(drafts) / 2, 5))}
    pages: list[Page] = []
    for index, draft in enumerate(drafts):
        figures = [each for each in draft.figures if area(each.box) > _LARGEST_LOGO or each.likeness not in recurring]
        label = _printed_number(drafts, index) or draft.page.label
        page = replace(draft.page, label=label, figures=tuple(figure.box for figure in figures))
        if pages and pages[-1].has_table and not pages[-1].scanned and draft.opens_with_cells:
            page = replace(page, has_table=True, table_start=pages[-1].table_start or pages[-1].number)
        pages.append(page)
    return pages


def _text(paragraphs: Sequence[Paragraph], content: Content) -> str:
    compounds = frozenset(word.lower() for line in content.lines for word in _COMPOUND.findall(line.text))
    lines = [paragraph.text(compounds) for paragraph in paragraphs]
    lines += [clean(f"{name}: {value}") for name, value in content.fields]
    lines += [clean(f"Comment by {by}: {text}" if by else f"Comment: {text}") for by, text in content.comments]
    return "\n".join(filter(None, lines))


def _heading(paragraphs: Sequence[Paragraph]) -> str:
    """The first of the largest short paragraphs; bold settles a tie. A stamp along the edge is not a heading."""
    level = [each for each in paragraphs if each.lines[0].quarter_turns == paragraphs[0].lines[0].quarter_turns]
    styled = [((round(each.lines[0].size), not each.tabular, each.lines[0].bold), each.text()) for each in level]
    worded = [(style, text) for style, text in styled if sum(map(str.isalpha, text)) > 1]
    short = [(style, text) for style, text in worded if len(text) <= _LONGEST_HEADING]
    return max(short, key=lambda each: each[0])[1] if short else ""


def _shows_more_than_its_text(content: Content) -> bool:
    letters = sum(len(line.text) for line in content.lines)
    if letters > _STAMP_LENGTH:
        return False
    pictured = coverage(content.box, (picture.box for picture in content.pictures))
    outlined = sum(shape.bends for shape in content.shapes if shape.filled)
    return pictured > (0.5 if letters > 10 else 0.02) or outlined > _BENDS_IN_A_FEW_WORDS + 10 * letters


def _margin_numbers(content: Content) -> frozenset[int]:
    """Numbers that begin or end a line at the head or foot of the page."""
    if not content.lines:
        return frozenset()
    top = max(_MARGIN * height(content.box), min(line.box[3] for line in content.lines))
    bottom = min((1 - _MARGIN) * height(content.box), max(line.box[1] for line in content.lines))
    texts = [line.text for line in content.lines if line.box[3] <= top or line.box[1] >= bottom]
    return frozenset(int(first or last) for text in texts for first, last in _PAGE_NUMBER.findall(text))


def _printed_number(drafts: Sequence[Draft], index: int) -> str | None:
    """The number in the margin that best counts along with those of the pages nearby."""
    nearby = [at for at in range(max(index - 2, 0), min(index + 3, len(drafts))) if at != index]

    def support(number: int) -> int:
        if not nearby:
            return number == 1
        return sum(number + at - index in drafts[at].margin_numbers for at in nearby)

    best = max(drafts[index].margin_numbers, key=support, default=None)
    return str(best) if best is not None and support(best) else None


def _figures(content: Content) -> list[Figure]:
    """The figures from the top down. Those that overlap are one figure."""
    parts = [*_pictures(content), *_drawings(content)]
    figures = []
    for group in clusters([box for box, _ in parts], gap=0):
        x0, y0, x1, y1 = intersection(union(parts[index][0] for index in group), content.box)
        across, down = width(content.box), height(content.box)
        box = round(x0 / across, 4), round(y0 / down, 4), round(x1 / across, 4), round(y1 / down, 4)
        fingerprint = sum(parts[index][1] for index in group)
        figures.append(Figure(box, (fingerprint, round(100 * width(box)), round(100 * height(box)))))
    return sorted(figures, key=lambda figure: (figure.box[1], figure.box[0]))


def _pictures(content: Content) -> Iterator[tuple[Box, int]]:
    pictures = [picture for picture in content.pictures if not _is_background(picture.box, content)]
    # Some writers cut one image into strips or tiles.
    for group in clusters([picture.box for picture in pictures], gap=1):
        box = union(pictures[index].box for index in group)
        if _is_large(box, content.box):
            yield box, sum(pictures[index].stored_bytes for index in group)


def _is_background(box: Box, content: Content) -> bool:
    text_share = _text_share(box, content)
    return text_share > (0.02 if coverage(content.box, [box]) > 0.85 else 0.2)


def _drawings(content: Content) -> Iterator[tuple[Box, int]]:
    shapes = [shape for shape in content.shapes if not _is_page_furniture(shape, content.box)]
    for group in clusters([shape.box for shape in shapes], _GAP_WITHIN_DRAWING):
        members = [shapes[index] for index in group]
        box = union(shape.box for shape in members)
        if not _is_large(box, content.box) or _text_share(box, content) > 0.4:
            continue
        if _has_curves(members, box, content) or _has_bars(members, content):
            yield _with_labels(box, content), len(members)


def _is_page_furniture(shape: Shape, page: Box) -> bool:
    """Backgrounds, frames, and bands that run off the edge: these would tie everything into one cluster."""
    x0, y0, x1, y1 = shape.box
    bleeds = x0 <= 1 or y0 <= 1 or x1 >= page[2] - 1 or y1 >= page[3] - 1
    return bleeds or (shape.bends <= 4 and area(shape.box) > 0.6 * area(page))


def _has_curves(shapes: list[Shape], box: Box, content: Content) -> bool:
    """Whether there are plotted lines, slices, markers or arrows, beyond a rounded panel behind some text."""
    bent = [shape for shape in shapes if shape.bends]
    sizeable = [shape for shape in bent if max(width(shape.box), height(shape.box)) > _SHORTEST_SIDE / 2]
    if any(_text_share(shape.box, content) < 0.1 for shape in sizeable):
        return len(shapes) >= 3
    return len(bent) >= 2 and _text_share(box, content) < 0.15


def _has_bars(shapes: list[Shape], content: Content) -> bool:
    """Whether rectangles of one thickness differ in extent. The cells of a table repeat theirs from row to row."""
    boxes = {shape.box for shape in shapes if shape.filled and not shape.bends}
    for along, across in ((0, 1), (1, 0)):
        by_thickness: defaultdict[int, list[Box]] = defaultdict(list)
        for box in boxes:
            if min(width(box), height(box)) >= _THINNEST_BAR:
                by_thickness[round(box[across + 2] - box[across])].append(box)
        for bars in by_thickness.values():
            lanes = {round(bar[across]) for bar in bars}
            extents = {(round(bar[along]), round(bar[along + 2])) for bar in bars}
            lengths = {round((end - start) / 3) for start, end in extents}
            varied = len(lanes) > 1 and len(lengths) >= 3 and len(extents) > 0.7 * len(bars)
            if varied and sum(_text_share(bar, content) < 0.3 for bar in bars) > len(bars) / 2:
                return True
    return False


def _with_labels(box: Box, content: Content) -> Box:
    """Widened to take in axis labels and legends, without which a chart cannot be read."""
    labels = [line.box for line in content.lines if len(line.text) <= _LONGEST_LABEL]
    return union([box, *(label for label in labels if distance(label, box) <= _GAP_TO_LABEL)])


def _is_large(box: Box, page: Box) -> bool:
    share = coverage(page, [box])
    return share > 0.5 or (share >= _SMALLEST_SHARE_OF_PAGE and min(width(box), height(box)) >= _SHORTEST_SIDE)


def _text_share(box: Box, content: Content) -> float:
    return coverage(box, (line.box for line in content.lines))
