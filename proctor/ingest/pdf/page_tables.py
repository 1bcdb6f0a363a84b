"""Sets a page's tables apart from its text, and carries a table's column names over from the page before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from proctor.ingest.pdf.characters import clean
from proctor.ingest.pdf.content import Content, Line
from proctor.ingest.pdf.describe import describe
from proctor.ingest.pdf.document import PageTables
from proctor.ingest.pdf.tables import Row, heads_amounts, is_row_of_cells, level_lines, table_of
from proctor.models.geometry import Box, coverage, union
from proctor.text.tables import Table

_MOST_MARGIN_ROWS = 2  # a running head or foot, and a page number
_LONGEST_TITLE = 120


@dataclass(frozen=True)
class Grid:
    """A table as the parser finds it."""

    box: Box
    cells: Sequence[Row]


def page_tables(content: Content, grids: Sequence[Grid], carried: Sequence[str]) -> PageTables:
    """`carried` are the column names of a table that ran to the foot of the page before."""
    grids = sorted((grid for grid in grids if any(map(any, grid.cells))), key=lambda grid: grid.box[1])
    grids = [*_last_rows(_rows_outside(grids, content), grids, len(carried)), *grids]
    rows = _rows_outside(grids, content)
    tables: list[Table] = []
    columns: Sequence[str] = ()
    for grid in grids:
        above, is_headed = [row for row in rows if row[0].box[3] <= grid.box[1] + 1], _has_header(grid, content)
        if len(above) > _MOST_MARGIN_ROWS or is_headed or len(grid.cells[0]) != len(carried):
            carried = ()
        table = table_of(grid.cells, carried, headed=is_headed)
        columns = table.columns
        tables.append(replace(table, title=table.title or _caption(above, grid)))
    below = [row for row in rows if grids and row[0].box[1] >= grids[-1].box[3] - 1]
    rest = [line for line in content.lines if not any(_repeats(grid, line) for grid in grids)]
    page = describe(replace(content, lines=rest)).page
    return PageTables(tables, page.text or page.doubted, list(columns) if len(below) <= _MOST_MARGIN_ROWS else [])


def _last_rows(rows: Sequence[Sequence[Line]], grids: Sequence[Grid], width: int) -> list[Grid]:
    """Rows at the head of the page that are as wide as the carried table, where the parser saw no table."""
    fits = [len(row) == width and is_row_of_cells(row) for row in rows]
    start = next((at for at, fit in enumerate(fits[: _MOST_MARGIN_ROWS + 1]) if fit), None)
    if start is None or (grids and grids[0].box[1] < rows[start][0].box[1]):
        return []
    end = next((at for at in range(start, len(rows)) if not fits[at]), len(rows))
    taken = [row for row in rows[start:end] if not grids or row[0].box[1] < grids[0].box[1]]
    if len(taken) == 1 and grids and grids[0].box[1] - taken[0][0].box[3] < 60 and len(grids[0].cells[0]) == width:
        return []  # a running head over the table's next part
    return [Grid(union(line.box for row in taken for line in row), [[line.text for line in row] for row in taken])]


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
    return all(word in written for word in clean(line.text).split())
