"""Finds the tables in a grid of cells, as people lay them out: under titles, between gaps, one below another."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from proctor.text.tables import Table

Row = list[str]

_FIGURE = re.compile(r"[(+\-−]?[$€£¥]?\s?\d[\d\s.,'’]*\s?[%$€£¥)]?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_MOST_TITLE_ROWS = 30


def tables_in(grid: Iterable[Sequence[str]], title: str = "", *, headed: bool = False) -> list[str | Table]:
    """The grid's tables, and as lines of text the rows above their headers. `headed`: its top row is marked as one."""
    rows = [[cell.strip() for cell in row] for row in grid]
    return [part for block in _blocks(rows) for part in _table(_without_empty_columns(block), title, headed)]


def _blocks(rows: list[Row]) -> Iterator[list[Row]]:
    """An empty row ends a table only if a header follows it: people also leave gaps inside one."""
    block: list[Row] = []
    gap, last = None, None  # where the block's latest gap is, and its latest row of data
    for row in rows:
        if not any(row):
            gap = len(block) if gap is None else gap
            continue
        if len(_filled(row)) > 1:
            if gap is not None and last and _heads_another(row, last):
                yield block[:gap]
                block = block[gap:]
            gap, last = None, row if _figures(row) else None
        block.append(row)
    end = gap if gap and last else len(block)  # lone cells past a last gap are notes
    yield from filter(None, (block[:end], block[end:]))


def _heads_another(row: Row, last: Row) -> bool:
    return not _figures(row) and (bool(_figures(last) & _filled(row)) or not _filled(last) & _filled(row))


def _table(rows: list[Row], title: str, headed: bool) -> list[str | Table]:
    counts = sorted(count for row in rows if (count := len(_filled(row))) > 1)
    if len(counts) < 2:
        return [_as_text(rows)]
    place = _header_place(rows, width=counts[len(counts) * 3 // 4])
    if headed and len(_filled(rows[0])) > 1 and (_figures(rows[place]) or not _names_groups(rows[0])):
        place = 0
    above, columns, body = rows[:place], rows[place], rows[place + 1 :]
    if _is_data(columns) and not headed:
        columns, body = [], rows[place:]
    elif above and _names_groups(above[-1]):
        groups: Iterable[str] = accumulate(above.pop(), lambda group, cell: cell or group)
        columns = [" ".join(dict.fromkeys(filter(None, names))) for names in zip(groups, columns, strict=True)]
    if columns and len(body) > 1 and _gives_units(body[0], body[1]):
        units = zip(columns, body.pop(0), strict=True)
        columns = [f"{name} ({unit})" if unit.strip("-–") else name for name, unit in units]
    text, (columns, *body) = _as_text(above), _without_empty_columns([columns, *body])
    return [*[text] * bool(text), Table(columns if any(columns) else [], body, text.partition("\n")[0] or title)]


def _header_place(rows: list[Row], width: int) -> int:
    """The first row that is as full as the table's rows are, but for its corner; or a row of names just above it."""
    top = rows[:_MOST_TITLE_ROWS]
    place = next((place for place, row in enumerate(top) if len(_filled(row) | {0}) >= width), 0)
    names = _filled(rows[place - 1]) if place and not _figures(rows[place - 1]) else set()
    return place - 1 if len(names) > max(1, width * (0.5 if _figures(rows[place]) else 0.7)) else place


def _is_data(row: Row) -> bool:
    """Whole numbers can name columns, as sizes do, but the first column has a word for its name."""
    return any(place == 0 or not row[place].isdigit() for place in _figures(row))


def _names_groups(row: Row) -> bool:
    """Whether its cells each stand over several columns. A label and its value stand side by side at the left."""
    filled = _filled(row)
    return len(filled) > 1 and max(filled) >= len(filled) and not _figures(row)


def _gives_units(row: Row, below: Row) -> bool:
    return not row[0] and not _figures(row) and _filled(row) <= _figures(below)


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    used = sorted({place for row in rows for place in _filled(row)})
    return [[row[place] if place < len(row) else "" for place in used] for row in rows]


def _as_text(rows: list[Row]) -> str:
    return "\n".join(" ".join(filter(None, row)) for row in rows)


def _filled(row: Row) -> set[int]:
    return {place for place, cell in enumerate(row) if cell}


def _figures(row: Row) -> set[int]:
    return {place for place, cell in enumerate(row) if _FIGURE.fullmatch(cell) and not _YEAR.fullmatch(cell)}
