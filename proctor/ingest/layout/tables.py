"""Read a table: a header row over rows whose cells keep to their columns."""

from collections.abc import Sequence

from proctor.ingest.layout.entries import Entry, Reading
from proctor.ingest.layout.pieces import Piece, columns_of, joined, rows_of

_MAX_CELL_WORDS = 4  # on average; more, and these are columns of prose


def read_table(pieces: Sequence[Piece]) -> Reading:
    """The largest table among `pieces`; an empty reading if there is none."""
    rows = rows_of(pieces)
    tables, start = [Reading()], 0
    while start < len(rows):
        body = _rows_under(rows[start], rows[start + 1 :])
        table = _table(rows[start], body)
        tables.append(table)
        start += 1 + (len(body) if table.entries else 0)
    return max(tables, key=lambda table: len(table.entries))


def _rows_under(header: list[Piece], rows: Sequence[list[Piece]]) -> list[list[Piece]]:
    """The rows that keep to the header's columns, the first of which may have no heading."""
    if len(header) < 2 or any(cell.is_number and not cell.is_year for cell in header):
        return []
    body: list[list[Piece]] = []
    seen = list(header)
    for row in rows:
        seen += row
        columns = columns_of(seen)
        crowded = any(sum(cell in column for cell in line) > 1 for column in columns for line in (header, row))
        if len(row) < 2 or crowded or not all(set(column) & set(header) for column in columns[1:]):
            break
        body.append(row)
    return body


def _table(header: list[Piece], body: list[list[Piece]]) -> Reading:
    cells = [cell for row in body for cell in row]
    if len(body) < 2 or sum(cell.word_count for cell in cells) > _MAX_CELL_WORDS * len(cells):
        return Reading()
    stub, *columns = columns_of([*header, *cells])
    one_label_each = all(row[0] in stub and row[1] not in stub for row in body)
    if not one_label_each or (len(columns) < 2 and not any(cell.is_number for cell in cells)):
        return Reading()
    heading = {cell: joined([head for head in header if head in column]) for column in columns for cell in column}
    return Reading([Entry(cell, row[0], heading[cell]) for row in body for cell in row[1:]])
