"""Runs one SELECT over one table, in a private SQLite database that holds nothing else."""

import re
import sqlite3
import time
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from proctor.costs.tokens import count_tokens
from proctor.errors import InputError
from proctor.tables.stored import StoredTable, TableInfo
from proctor.tables.values import ColumnReader, Conventions, Value
from proctor.text.tables import row_line

_LONGEST_VALUE = 1_000_000  # bytes, which with the limits on rows and time bounds the memory that a query takes
_LONGEST_SHOWN = 1_000  # characters of a value in the text
_STEPS_BETWEEN_CHECKS = 100
_HARMLESS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_QUOTED = re.compile(r"""'[^']*'|`[^`]*`|\[[^]]*]|--.*|/\*[\s\S]*?\*/|"((?:[^"]|"")*)\"""")
_OF_DATES = re.compile(r"\b(?:date|datetime|strftime|julianday)\s*\(|'\d{4}(?:-\d\d|%)", re.IGNORECASE)
_AS_WRITTEN = "{} (text)"


@dataclass(frozen=True)
class TableResult:
    """What `Memory.query` gives.

    Attributes:
        table: The table that was queried.
        columns: The names of the result's columns.
        rows: Numbers, text, dates in ISO 8601, and None for what is empty.
        text: The rows and the warnings, for a model to read.
        truncated: Whether `limit` or `budget` left rows out.
        warnings: How the columns were read, wherever that could surprise.
    """

    table: TableInfo
    columns: tuple[str, ...]
    rows: list[tuple[Value, ...]]
    text: str
    truncated: bool
    warnings: tuple[str, ...] = ()


def run_query(
    table: StoredTable, sql: str, given: Conventions, *, limit: int, budget: int | None, seconds: float
) -> TableResult:
    info, faults = table.info, list[str]()
    sql = _QUOTED.sub(_as_name, sql)
    with closing(_connect(faults)) as database:
        try:
            notes = _load(database, table, _columns_read(info, sql), given, bool(_OF_DATES.search(sql)))
            deadline = time.monotonic() + seconds
            database.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS)
            database.set_authorizer(partial(_authorize, set()))
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
            cursor = database.execute(sql)
            rows = [tuple(map(_plain, row)) for row in cursor.fetchmany(limit + 1)]
        except sqlite3.Error as error:
            raise InputError(_explained(error, faults, info, seconds)) from error
        if cursor.description is None:
            raise InputError("The query is empty. Give one such as: SELECT count(*) FROM t")
        columns = tuple(column[0].replace("`", '"') for column in cursor.description)
    warnings = (*table.warnings, *notes)

    def text(count: int) -> str:
        shown = [row_line([_shown(value) for value in row]) for row in rows[:count]] or ["(no rows)"] * (not rows)
        more = f"[Cut after {count:,} rows. Narrow the query, or go on with OFFSET.]" if count < len(rows) else ""
        return "\n".join(filter(None, [row_line(columns), *shown, more, *(f"Note: {note}" for note in warnings)]))

    count = min(limit, len(rows))
    if budget is not None and count_tokens(text(count)) > budget:
        count = bisect_right(range(1, count), budget, key=lambda count: count_tokens(text(count)))
    return TableResult(info, columns, rows[:count], text(count), count < len(rows), warnings)


def _columns_read(info: TableInfo, sql: str) -> set[str]:
    """Only these are typed and loaded, so a doubt about another column does not stop the query."""
    read = set[str]()
    with closing(_connect([])) as empty:
        _create(empty, dict.fromkeys([*info.columns, *map(_AS_WRITTEN.format, info.columns)], ""))
        empty.set_authorizer(partial(_authorize, read))
        empty.execute(f"EXPLAIN {sql}" if sql.strip() else "")
    # With * SQLite reads every column, those as written too, which are loaded only on request.
    is_star = all(_AS_WRITTEN.format(name) in read and name in read for name in info.columns) and "(text)" not in sql
    return set(info.columns) if is_star else read


def _load(
    database: sqlite3.Connection, table: StoredTable, read: set[str], given: Conventions, of_dates: bool
) -> list[str]:
    """Returns the notes on the columns. `of_dates` is whether the query speaks of dates."""
    reader, notes = ColumnReader(table.info.columns, table.rows, given, table.usual_decimal), list[str]()
    types, values = dict[str, str](), list[Sequence[Value]]()
    for place, name in enumerate(table.info.columns):
        column = reader.column(place) if name in read else None
        is_whole = column and all(not isinstance(value, float) for value in column.values)
        types[name] = "TEXT COLLATE NOCASE" if not column or column.kind != "number" else "INT" if is_whole else "REAL"
        values.append(column.values if column else [None] * len(table.rows))
        notes += column.notes if column else ()
        if of_dates and column and column.kind == "number" and all(map(_may_be_serial_date, column.values)):
            notes.append(f"{name} holds numbers. If they are dates, use date('1899-12-30', \"{name}\" || ' days').")
        if (written := _AS_WRITTEN.format(name)) in read or (column and column.strays):
            types[written] = "TEXT COLLATE NOCASE"
            values.append([row[place] or None for row in table.rows])
    _create(database, types)
    database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(types))})", zip(*values, strict=True))
    return notes


def _may_be_serial_date(value: Value) -> bool:
    """A spreadsheet's count of days, from 1968 to 2064, as a cell that has lost its format shows it."""
    return not isinstance(value, int | float) or 25_000 < value < 60_000


def _create(database: sqlite3.Connection, types: dict[str, str]) -> None:
    database.execute(f"CREATE TABLE t ({', '.join(f'{_quoted(name)} {kind}' for name, kind in types.items())})")


def _connect(faults: list[str]) -> sqlite3.Connection:
    """SQLite's own sum takes text for zero, and gathers rounding errors."""
    database = sqlite3.connect(":memory:")
    for name in ("sum", "total", "avg"):
        database.create_window_function(name, 1, partial(_ExactSum, name, faults))
    return database


class _ExactSum:
    """`faults` gets the text that it met, since SQLite does not pass on what a function raised."""

    def __init__(self, function: str, faults: list[str]) -> None:
        self._function, self._faults, self._sum, self._count = function, faults, Decimal(), 0

    def step(self, value: Value, sign: int = 1) -> None:
        if isinstance(value, str | bytes):
            self._faults.append(f"{self._function}() met {value[:40]!r}, which is text and no number")
            raise TypeError(value)
        if value is not None:
            self._sum += sign * Decimal(repr(value))
            self._count += sign

    def inverse(self, value: Value) -> None:
        self.step(value, -1)

    def value(self) -> float | None:
        if not self._count:
            return 0.0 if self._function == "total" else None
        return float(self._sum / self._count if self._function == "avg" else self._sum)

    finalize = value


def _authorize(read: set[str], action: int, table: str | None, column: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_READ and not str(table).lower().startswith(("sqlite_", "pragma_")):
        read.add(column or "")
        return sqlite3.SQLITE_OK
    return sqlite3.SQLITE_OK if action in _HARMLESS else sqlite3.SQLITE_DENY


def _explained(error: sqlite3.Error, faults: Sequence[str], info: TableInfo, seconds: float) -> str:
    if faults:
        return f"{faults[0]}. Its column holds mostly words, codes or mixed units. Pick out the numbers with CAST."
    if str(error) == "interrupted":
        return f"The query ran for over {seconds:g} seconds. Simplify it, or raise Limits.max_query_seconds."
    if re.search("not authorized|prohibited|authorization denied|one statement", str(error)):
        return f"Only one SELECT from the table t can be run ({error})."
    return (
        f"The query failed: {error}. In SQL the table is called t. It is {info}. "
        "Put double quotes around a column's name, and single quotes around text."
    )


def _as_name(found: re.Match[str]) -> str:
    """SQLite takes a misspelt name in double quotes for a text, and would answer as if nothing were wrong."""
    return found[0] if found[1] is None else _quoted(found[1].replace('""', '"'))


def _quoted(name: str) -> str:
    return "`{}`".format(name.replace("`", "``"))


def _plain(value: Value | bytes) -> Value:
    """A float is rounded to the digits that it can hold, so that 3 × 19.99 is 59.97."""
    if isinstance(value, float):
        value = float(f"{value:.15g}")
        return int(value) if value.is_integer() and abs(value) < 1e15 else value
    return value.hex() if isinstance(value, bytes) else value


def _shown(value: Value) -> str:
    text = "NULL" if value is None else str(value)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"
