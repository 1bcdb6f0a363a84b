"""Notices tables, and finds the names of their columns."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from proctor.ingest.pdf.characters import clean
from proctor.ingest.pdf.content import Content, Line
from proctor.ingest.pdf.paragraphs import PROSE_LENGTH, is_list_marker
from proctor.models.geometry import height, turned, width
from proctor.text.tables import Table

Row = Sequence[str | None]
"""None stands for a cell that a neighbour spans."""

_AMOUNT = re.compile(r"[-+−(<>~$€£¥ ]*\d[\d.,\s]*[%)kKMB]*")
_YEAR = re.compile(r"(?:19|20)\d\d")


def may_hold_table(content: Content) -> bool:
    """Whether text lines up in rows of cells. Errs towards yes, as a wrong guess only costs time."""
    rows = [[line.text for line in row] for row in level_lines(content.lines) if len(row) > 1]
    with_short_cell = [row for row in rows if any(len(cell) < PROSE_LENGTH for cell in row)]
    if sum(len(row) > 2 or any(map(_AMOUNT.fullmatch, row)) for row in with_short_cell) >= 3:
        return True
    boxes = [shape.box for shape in content.shapes if not shape.bends]
    rules = {round(edge / 4) for box in boxes if width(box) > 40 for edge in (box[1], box[3])}
    dividers = {round(edge / 4) for box in boxes if height(box) > 8 for edge in (box[0], box[2])}
    return len(rules) >= 3 and (len(with_short_cell) >= 2 or (len(rows) >= 2 and len(dividers) >= 3))


def opens_with_cells(content: Content) -> bool:
    """Whether a row of cells comes before any running text, as where a table runs on from the page before."""
    return any(map(is_row_of_cells, level_lines(content.lines)[:8]))


def is_row_of_cells(row: Sequence[Line]) -> bool:
    """Unlike the lines of two columns of prose."""
    return len(row) > 1 and min(len(line.text) for line in row) < PROSE_LENGTH


def filled_cells(tables: Sequence[Sequence[Row]]) -> int:
    return sum(bool(cell) for table in tables for row in table for cell in row)


def table_of(cells: Sequence[Row], carried: Sequence[str] = (), *, headed: bool = False) -> Table:
    """With `carried` column names, every row is data. `headed` says that the first row is known to hold names."""
    rows = [[None if cell is None else _cell_text(cell) for cell in row] for row in cells]
    rows = [row for row in rows if any(row)]
    titles = []
    while not carried and len(rows) > 1 and rows[0][0] and not any(rows[0][1:]):
        titles.append(rows.pop(0)[0] or "")
    labels, body = (list(carried), rows) if carried or not rows else _split_header(rows, headed)
    subjects: Iterator[str | None] = accumulate(
        (row[0] for row in body), lambda above, first: above if first is None else first
    )
    filled = [[subject, *row[1:]] for subject, row in zip(subjects, body, strict=True) if list(row) != labels]
    return Table(labels if any(labels) else [], filled, " ".join(titles))


def heads_amounts(cells: Sequence[Row]) -> bool:
    """Whether the first row has words over a column that holds only amounts."""
    for head, *column in zip(*cells, strict=False):
        filled = [cell for cell in column if cell]
        is_name = head and len(head) > 3 and not any(map(str.isdigit, head))  # not a dash, or n/a
        if is_name and len(filled) > 1 and all(map(_AMOUNT.fullmatch, filled)):
            return True
    return False


def level_lines(lines: Sequence[Line]) -> list[list[Line]]:
    """Lines that stand level with each other, from the top down and then from the left."""
    placed = [(turned(line.box, line.quarter_turns), line) for line in lines if not is_list_marker(line.text)]
    rows: list[list[Line]] = []
    level = float("-inf")
    for box, line in sorted(placed, key=lambda each: each[0][3]):
        if box[3] - level > 0.3 * height(box):
            rows.append([])
            level = box[3]
        rows[-1].append(line)
    return [sorted(row, key=lambda line: line.box[0]) for row in rows]


def _cell_text(cell: str) -> str:
    return clean(re.sub(r"(?<=\w-)\n", "", cell))


def _split_header(rows: Sequence[Row], headed: bool) -> tuple[list[str], Sequence[Row]]:
    """The label of each column, blank if the table has no header, and the rows that they apply to."""
    top, *body = rows
    # Two columns of words are as likely to be names and values, whose first pair labels nothing.
    is_list_of_pairs = len(top) == 2 and not all(_AMOUNT.fullmatch(row[1] or "0") for row in body)
    if not body or (is_list_of_pairs and not headed) or _holds_amounts(top):
        return [""] * len(top), rows
    labels = [cell or "" for cell in top]
    has_second_tier = not all(top[1:]) and not body[0][0] and any(body[0][1:])
    if has_second_tier and len(body) > 1 and not _holds_amounts(body[0]):
        group = ""
        for column, part in enumerate(body.pop(0)[1:], start=1):
            group = labels[column] or group
            labels[column] = f"{group} {part or ''}".strip()
    return labels, body


def _holds_amounts(row: Row) -> bool:
    values = [cell for cell in row[1:] if cell]
    return 2 * sum(bool(_AMOUNT.fullmatch(cell)) and not _YEAR.fullmatch(cell) for cell in values) >= len(values)
