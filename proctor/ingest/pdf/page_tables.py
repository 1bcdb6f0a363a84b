"""Sets a page's tables apart from its text, and carries a table's column names over from the page before."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from proctor.ingest.pdf.characters import clean
from proctor.ingest.pdf.content import Content, Line
from proctor.ingest.pdf.describe import describe
from proctor.ingest.pdf.document import Column, PageTables
from proctor.ingest.pdf.tables import Row, heads_amounts, is_row_of_cells, level_lines, table_of
from proctor.models.geometry import Box, coverage, height, union, width
from proctor.text.tables import Table

_MARGIN = 0.15  # of the page's height, at its head and foot
_MOST_ROWS_BETWEEN = 2  # such as "continued overleaf", outside the margins
_LONGEST_TITLE = 120
_STRUCK = re.compile("~~(.+?)~~")


@dataclass(frozen=True)
class Grid:
    """A table as the parser finds it. `boxes` are those of its cells."""

    box: Box
    cells: Sequence[Row]
    boxes: Sequence[Sequence[Box | None]]

    def edges(self) -> list[tuple[float, float]]:
        """The left and right of each column, going by its narrowest cell, since another may span several."""
        narrowest = (
            min(filter(None, column), key=width, default=self.box) for column in zip(*self.boxes, strict=False)
        )
        return [(box[0], box[2]) for box in narrowest]


def page_tables(content: Content, grids: Sequence[Grid], carried: Sequence[Column]) -> PageTables:
    """`carried` are the columns of a table that ran to the foot of the page before."""
    grids = sorted(
        (_tidied(grid, content) for grid in grids if any(map(any, grid.cells))), key=lambda grid: grid.box[1]
    )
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
    page = describe(replace(content, lines=rest)).page
    is_last = bool(grids) and not _is_between(below, content)
    return PageTables(tables, page.text or page.doubted, list(carried) if is_last else [])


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
    fits = [len(row) == len(carried) and is_row_of_cells(row) for row in rows]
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
    return level_lines([line for line in content.lines if not any(_holds(grid, line) for grid in grids)])


def _has_header(grid: Grid, content: Content) -> bool:
    """Whether its first row is plainly a header: bold over plain print, or words over amounts."""
    top, *others = level_lines([line for line in content.lines if _holds(grid, line)]) or [[]]
    is_bold = bool(others) and all(line.bold for line in top) and not all(line.bold for line in others[0])
    return is_bold or heads_amounts(grid.cells)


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
