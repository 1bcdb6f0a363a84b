"""Notices a page's tables, sets them apart from its text, and finds their columns' names, on this page or the last."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import median

from proctor.ingest.grouping import runs
from proctor.ingest.pdf.characters import clean
from proctor.ingest.pdf.content import Column, Content, Line
from proctor.ingest.pdf.paragraphs import PROSE_LENGTH, is_list_marker
from proctor.models.geometry import Box, coverage, height, turned, union, width
from proctor.text.tables import Table

Row = Sequence[str | None]
"""None stands for a cell that a neighbour spans."""

_AMOUNT = re.compile(r"[-+−(<>~$€£¥ ]*\d[\d.,\s]*[%)kKMB]*")
_YEAR = re.compile(r"(?:19|20)\d\d")

_MARGIN = 0.15  # of the page's height, at its head and foot
_MOST_ROWS_BETWEEN = 2  # such as "continued overleaf", outside the margins
_LONGEST_TITLE = 120
_STRUCK = re.compile("~~(.+?)~~")


def may_hold_table(content: Content) -> bool:
    """Whether text lines up in rows of cells. Errs towards yes, as a wrong guess only costs time."""
    rows = [[line.text for line in row] for row in _level_lines(content.lines) if len(row) > 1]
    with_short_cell = [row for row in rows if any(len(cell) < PROSE_LENGTH for cell in row)]
    if sum(len(row) > 2 or any(map(_AMOUNT.fullmatch, row)) for row in with_short_cell) >= 3:
        return True
    boxes = [shape.box for shape in content.shapes if not shape.bends]
    rules = {round(edge / 4) for box in boxes if width(box) > 40 for edge in (box[1], box[3])}
    dividers = {round(edge / 4) for box in boxes if height(box) > 8 for edge in (box[0], box[2])}
    return len(rules) >= 3 and (len(with_short_cell) >= 2 or (len(rows) >= 2 and len(dividers) >= 3))


def opens_with_cells(content: Content) -> bool:
    """Whether a row of cells comes before any running text, as where a table runs on from the page before."""
    return any(map(_is_row_of_cells, _level_lines(content.lines)[:8]))


def _is_row_of_cells(row: Sequence[Line]) -> bool:
    """Unlike the lines of two columns of prose."""
    return len(row) > 1 and min(len(line.text) for line in row) < PROSE_LENGTH


def table_of(cells: Sequence[Row], carried: Sequence[str] = (), *, headed: bool = False) -> Table:
    """With `carried` column names, every row is data. `headed` says that the first row is known to hold names."""
    rows = [[None if cell is None else _cell_text(cell) for cell in row] for row in cells]
    rows = [row for row in rows if any(row)]
    titles = []
    while not carried and len(rows) > 1 and rows[0][0] and not any(rows[0][1:]):
        titles.append(rows.pop(0)[0] or "")
    labels, body = (list(carried), rows) if carried or not rows else _split_header(rows, headed)
    firsts = [row[0] for row in body]
    subjects: Iterator[str | None] = accumulate(firsts, lambda above, first: above if first is None else first)
    filled = [[subject, *row[1:]] for subject, row in zip(subjects, body, strict=True) if list(row) != labels]
    return Table(labels if any(labels) else [], filled, " ".join(titles))


def _heads_amounts(cells: Sequence[Row]) -> bool:
    """Whether the first row has words over a column that holds only amounts."""
    for head, *column in zip(*cells, strict=False):
        filled = [cell for cell in column if cell]
        is_name = head and len(head) > 3 and not any(map(str.isdigit, head))  # not a dash, or n/a
        if is_name and len(filled) > 1 and all(map(_AMOUNT.fullmatch, filled)):
            return True
    return False


def _level_lines(lines: Sequence[Line]) -> list[list[Line]]:
    """Lines that stand level with each other, from the top down and then from the left."""
    boxes = {line: turned(line.box, line.quarter_turns) for line in lines}
    downwards = sorted((line for line in lines if not is_list_marker(line.text)), key=lambda line: boxes[line][3])
    rows = runs(downwards, lambda row, line: boxes[line][3] - boxes[row[0]][3] <= 0.3 * height(boxes[line]))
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


@dataclass(frozen=True)
class Grid:
    """A table as the parser finds it. `boxes` are those of its cells."""

    box: Box
    cells: Sequence[Row]
    boxes: Sequence[Sequence[Box | None]]

    @property
    def filled_cells(self) -> int:
        return sum(bool(cell) for row in self.cells for cell in row)

    def edges(self) -> list[tuple[float, float]]:
        """The left and right of each column, going by its narrowest cell, since another may span several."""
        columns = zip(*self.boxes, strict=False)
        narrowest = (min(filter(None, column), key=width, default=self.box) for column in columns)
        return [(box[0], box[2]) for box in narrowest]


def page_tables(
    content: Content, grids: Sequence[Grid], carried: Sequence[Column]
) -> tuple[list[Table], list[Line], list[Column]]:
    """Its tables, its other lines, and the columns to carry to the next page, as `carried` came from the last."""
    grids = [_tidied(grid, content) for grid in sorted(grids, key=lambda grid: grid.box[1]) if grid.filled_cells]
    grids = [*_last_rows(_rows_outside(grids, content), grids, carried, content), *grids]
    rows = _rows_outside(grids, content)
    tables: list[Table] = []
    for grid in grids:
        above, is_headed = [row for row in rows if row[0].box[3] <= grid.box[1] + 1], _has_header(grid, content)
        cells = None if is_headed or _is_between(above, content) else _under(carried, grid)
        table = table_of(cells or grid.cells, [name for name, *_ in carried] if cells else (), headed=is_headed)
        if not cells:
            carried = [(name, *edges) for name, edges in zip(table.columns, grid.edges(), strict=False)]
        tables.append(replace(table, title=table.title or ("" if cells else _caption(above, grid))))
    below = [row for row in rows if grids and row[0].box[1] >= grids[-1].box[3] - 1]
    rest = [line for line in content.lines if not any(_repeats(grid, line) for grid in grids)]
    is_last = bool(grids) and not _is_between(below, content)
    return tables, rest, list(carried) if is_last else []


def _tidied(grid: Grid, content: Content) -> Grid:
    """Without the empty columns that the parser finds in wide gaps, and with the marks of what is struck out."""
    marked = [line for line in content.lines if "~~" in line.text]

    def text(cell: str | None, box: Box | None) -> str | None:
        for line in marked if cell and box else ():
            for words in _STRUCK.findall(line.text) if box and coverage(line.box, [box]) > 0.1 else ():
                cell = re.sub(r"(?<!~)" + r"\s+".join(map(re.escape, words.split())), r"~~\g<0>~~", cell or "", count=1)
        return cell

    used = [at for at, column in enumerate(zip(*grid.cells, strict=False)) if any(column)]
    cells = [[text(row[at], boxes[at]) for at in used] for row, boxes in zip(grid.cells, grid.boxes, strict=True)]
    return Grid(grid.box, cells, [[boxes[at] for at in used] for boxes in grid.boxes])


def _under(columns: Sequence[Column], grid: Grid) -> Sequence[Row] | None:
    """The grid's cells in these columns, if they fit: by their number, or else by where they stand."""
    if len(grid.cells[0]) == len(columns):
        return grid.cells
    middles = [(left + right) / 2 for left, right in grid.edges()]
    places = [next((at for at, (_, left, right) in enumerate(columns) if left <= x <= right), None) for x in middles]
    if len(set(places) - {None}) < len(places):
        return None
    return [[row[places.index(at)] if at in places else "" for at in range(len(columns))] for row in grid.cells]


def _is_between(rows: Sequence[Sequence[Line]], content: Content) -> bool:
    """Whether these rows end a table. Running heads and feet do not, nor footnotes, however many lines they have."""
    top, bottom = _MARGIN * height(content.box), (1 - _MARGIN) * height(content.box)
    usual = median([line.size for line in content.lines] or [0])
    body = [row for row in rows if top < row[0].box[3] and row[0].box[1] < bottom and row[0].size > 0.9 * usual]
    return len(body) > _MOST_ROWS_BETWEEN


def _last_rows(
    rows: Sequence[Sequence[Line]], grids: Sequence[Grid], carried: Sequence[Column], content: Content
) -> list[Grid]:
    """Rows at the head of the page that are as wide as the carried table, where the parser saw no table."""
    fits = [len(row) == len(carried) and _is_row_of_cells(row) for row in rows]
    start = next((at for at, fit in enumerate(fits) if fit), None)
    if start is None or _is_between(rows[:start], content) or (grids and grids[0].box[1] < rows[start][0].box[1]):
        return []
    end = next((at for at in range(start, len(rows)) if not fits[at]), len(rows))
    taken = [row for row in rows[start:end] if not grids or row[0].box[1] < grids[0].box[1]]
    if len(taken) == 1 and grids and grids[0].box[1] - taken[0][0].box[3] < 60 and _under(carried, grids[0]):
        return []  # a running head over the table's next part
    boxes = [[line.box for line in row] for row in taken]
    return [Grid(union(box for row in boxes for box in row), [[line.text for line in row] for row in taken], boxes)]


def _rows_outside(grids: Sequence[Grid], content: Content) -> list[list[Line]]:
    return _level_lines([line for line in content.lines if not any(_holds(grid, line) for grid in grids)])


def _has_header(grid: Grid, content: Content) -> bool:
    """Whether its first row is plainly a header: bold over plain print, or words over amounts."""
    top, *others = _level_lines([line for line in content.lines if _holds(grid, line)]) or [[]]
    is_bold = bool(others) and all(line.bold for line in top) and not all(line.bold for line in others[0])
    return is_bold or _heads_amounts(grid.cells)


def _caption(above: Sequence[Sequence[Line]], grid: Grid) -> str:
    """The line just over a table, unless it is the end of a paragraph."""
    if not above or len(above[-1]) > 1:
        return ""
    [line] = above[-1]
    stands_alone = len(above) == 1 or line.bold or line.box[1] - above[-2][0].box[3] > 0.6 * line.size
    is_close = grid.box[1] - line.box[3] < 3 * line.size
    return clean(line.text) if stands_alone and is_close and len(line.text) <= _LONGEST_TITLE else ""


def _holds(grid: Grid, line: Line) -> bool:
    return coverage(line.box, [grid.box]) > 0.5


def _repeats(grid: Grid, line: Line) -> bool:
    """Whether the table has all of the line's words. What the parser missed stays in the page's text."""
    if not _holds(grid, line):
        return False
    written = "".join(clean(" ".join(cell or "" for row in grid.cells for cell in row)).split())
    return all(word in written for word in clean(line.text).replace("~~", " ").split())
