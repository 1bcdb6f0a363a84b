"""The tables that a memory holds, by name. They are read from the original file or message, never from its passages."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from unicodedata import normalize

from proctor.errors import InputError
from proctor.ingest.documents import tables_of
from proctor.ingest.files import WORKBOOKS
from proctor.ingest.limits import Limits
from proctor.ingest.originals import find_file, is_same_type, load_original
from proctor.ingest.readers.registry import FileReaders
from proctor.ingest.readers.sheets import unrounded
from proctor.ingest.readers.text import separator_of, tables_in_message
from proctor.ingest.surrogate import Surrogate
from proctor.storage.records import NewFile, Passage
from proctor.storage.store import Store
from proctor.storage.turns.files import FileRow, Files
from proctor.tables.values import is_labelled_total, total_rows
from proctor.text.decoding import clean_text
from proctor.text.tables import Table, row_line

logger = logging.getLogger(__name__)

MESSAGE_TABLE = "message:"
_NUMBERED = re.compile(r"(.+)#([1-9]\d{0,5})")
_OUTLINES = "outlines of tables, version 1, as {}"  # raise it when readers find other tables
_SEVERAL_ROWS = re.compile(r"(?:[|\t]|[;,]\S).*\n.*(?:[|\t]|[;,]\S)")
_COLUMNS_SHOWN, _TABLES_SHOWN, _LONGEST_NAME = 40, 20, 80


@dataclass(frozen=True)
class TableInfo:
    """A stored table: the name that `Memory.query` takes, the names of its columns, and its number of rows."""

    name: str
    columns: tuple[str, ...]
    rows: int

    def __str__(self) -> str:
        more = f" and {len(self.columns) - _COLUMNS_SHOWN} more" if len(self.columns) > _COLUMNS_SHOWN else ""
        shown = ", ".join(f'"{name}"' if "," in name else name for name in self.columns[:_COLUMNS_SHOWN])
        return f"{self.name} ({self.rows:,} row{'' if self.rows == 1 else 's'}; columns: {shown}{more})"


@dataclass(frozen=True)
class StoredTable:
    """`usual_decimal` is the decimal mark that the type of its file suggests."""

    info: TableInfo
    rows: Sequence[Sequence[str]]
    warnings: Sequence[str] = ()
    usual_decimal: str | None = None


@dataclass(frozen=True)
class _Source:
    """A file or a message, and its tables, each with the page that it begins on."""

    name: str
    tables: Sequence[tuple[int | None, Table]]
    warnings: Sequence[str] = ()
    usual_decimal: str | None = None


class _Outline(NamedTuple):
    """What recall needs to know of a table. `first_row` and `title` tell it from others with the same columns."""

    page: int | None
    title: str
    columns: Sequence[str]
    first_row: Sequence[str]
    rows: int


class StoredTables:
    def __init__(self, store: Store, readers: FileReaders, limits: Limits) -> None:
        self._store, self._readers, self._limits = store, readers, limits

    def find(self, name: str, files: Files, owners: Sequence[int]) -> StoredTable:
        """`name` is that of a file, or "message:" and a turn's id. "#2" after it picks the second of its tables."""
        numbered = _NUMBERED.fullmatch(name)
        if numbered and any(file.name == name for owner in owners for file in files.named_like(owner, name)):
            numbered = None
        name, number = (numbered[1], int(numbered[2])) if numbered else (name, None)
        if name.startswith(MESSAGE_TABLE):
            source = self._message(files, owners, name.removeprefix(MESSAGE_TABLE))
        else:
            source = self._file(files, find_file(files, owners, name))
        infos = _infos(source.name, _outlines(source.tables))
        if not infos:
            raise InputError(f"{source.name} holds no table. Use read for its text.")
        if (number is None and len(infos) > 1) or (number or 1) > len(infos):
            titles = (f" {table.title[:_LONGEST_NAME]!r}" if table.title else "" for _, table in source.tables)
            listed = "; ".join(f"{info}{title}" for info, title in zip(infos[:_TABLES_SHOWN], titles, strict=False))
            raise InputError(f"{source.name} holds {len(infos)} table(s). Name one of them: {listed}.")
        place = (number or 1) - 1
        rows, notes = _data_rows(source.tables[place][1])
        return StoredTable(infos[place], rows, [*source.warnings, *notes], source.usual_decimal)

    def describe(self, passages: Iterable[Passage]) -> dict[int, TableInfo]:
        """The table that each passage shows rows of, by its key. Passages that show none are left out."""
        by_source = defaultdict(list)
        for passage in filter(_may_show_rows, passages):
            by_source[passage.owner, passage.file, passage.turn_id or ""].append(passage)
        described = {}
        for (owner, key, turn_id), theirs in by_source.items():
            try:
                name, found = self._outlines_of(owner, key, turn_id)
            except InputError as error:
                logger.warning("A table is recalled without its name and size. %s", error)
                continue
            infos = _infos(name, found)
            for passage in theirs:
                fits = [_fit(outline, passage) for outline in found]
                if fits and (key or len(fits) == 1 or any(max(fits)[1:3])):
                    described[passage.key] = infos[fits.index(max(fits))]
        return described

    def keep_outlines(self, files: Iterable[NewFile]) -> None:
        """Called once the files are stored, so that no recall has to parse them."""
        for file in files:
            if file.tables:
                found = json.dumps(_outlines(file.tables))
                self._store.outputs.put(file.digest, _OUTLINES.format(file.mime), found.encode())

    def _outlines_of(self, owner: int, key: int | None, turn_id: str) -> tuple[str, list[_Outline]]:
        files = Files(self._store.database)
        if key is None:
            message = self._message(files, [owner], turn_id)
            return message.name, _outlines(message.tables)
        if (file := files.by_key(key)) is None or (file.has_pixels and files.is_being_read(file, ["read"])):
            return "", []
        task = _OUTLINES.format(file.mime)
        if known := self._store.outputs.get(file.digest, task):
            return file.name, [_Outline(*outline) for outline in json.loads(known)]
        found = _outlines(self._file(files, file).tables)
        if not file.has_pixels:  # an earlier release stored it, and it is parsed this once
            self._store.outputs.put(file.digest, task, json.dumps(found).encode())
        return file.name, found

    def _message(self, files: Files, owners: Sequence[int], turn_id: str) -> _Source:
        texts = next(filter(None, (files.messages(owner, turn_id) for owner in owners)), None)
        if texts is None:
            raise InputError(f"There is no message with the id {turn_id!r} in this memory. Recall names its tables.")
        return _Source(MESSAGE_TABLE + turn_id, [(None, table) for text in texts for table in tables_in_message(text)])

    def _file(self, files: Files, file: FileRow) -> _Source:
        if file.has_pixels:
            return _pdf(files, file)
        original = load_original(file, self._store.blobs.get(file.digest, file.name), self._limits)
        reading = self._readers.read(unrounded(original, self._limits), self._limits)
        mime = reading.mime or original.mime
        if not is_same_type(file, mime):
            raise InputError(f"{file.name} was read by a reader of your own. Open the memory with it in file_readers.")
        is_written_by_a_program = mime in (*WORKBOOKS, "application/json")
        # Where the decimal mark is a comma, spreadsheets separate cells with semicolons.
        has_points = is_written_by_a_program or (mime == "text/csv" and separator_of(original.text) == ",")
        return _Source(file.name, tables_of(reading), reading.warnings, "." if has_points else None)


def _pdf(files: Files, file: FileRow) -> _Source:
    """A table that runs over several pages is one table."""
    if files.is_being_read(file, ["read"]):
        raise InputError(
            f"The pages of {file.name} are still being read. Call flush, which also names any that failed."
        )
    pages = {number: Surrogate(**surrogate) for number, surrogate in files.pages_with_tables(file).items()}
    tables: list[tuple[int | None, Table]] = []
    warnings, last_page = set(), None
    for number, page in pages.items():
        is_in_pieces = any(isinstance(table, str) for table in page.tables)
        for place, table in enumerate(page.whole_tables()):
            start, last = tables[-1] if tables else (None, Table((), ()))
            follows = is_in_pieces if place else bool(page.table_start) and last_page == number - 1
            if follows and _continues(last, table):
                tables[-1] = start, replace(last, rows=[*last.rows, *table.rows])
            else:
                tables.append((number, table))
            last_page = number
            if is_in_pieces and not table.columns:
                warnings.add(f"Rows of {file.name} may be missing. Run `proctor reindex --files` to read it again.")
    return _Source(file.name, tables, list(warnings))


def _continues(last: Table, table: Table) -> bool:
    is_retitled = last.title and table.title and not table.title.startswith(last.title)
    widths = {len(row) for each in (last, table) for row in each.rows[:1]}
    return list(last.columns) == list(table.columns) and bool(table.columns or len(widths) == 1) and not is_retitled


def _outlines(tables: Iterable[tuple[int | None, Table]]) -> list[_Outline]:
    found = []
    for page, table in tables:
        rows = _data_rows(table)[0]
        columns = [*table.columns, *[""] * (table.width - len(table.columns))]
        found.append(_Outline(page, table.title, columns, rows[0] if rows else [], len(rows)))
    return found


def _infos(name: str, found: Sequence[_Outline]) -> list[TableInfo]:
    return [
        TableInfo(f"{name}#{number}" if len(found) > 1 else name, _column_names(outline.columns), outline.rows)
        for number, outline in enumerate(found, 1)
    ]


def _column_names(headers: Sequence[str]) -> tuple[str, ...]:
    """SQL needs a name for each, and no two alike."""
    names: dict[str, str] = {}
    for number, header in enumerate(headers, 1):
        name = " ".join(clean_text(str(header)).split())[:_LONGEST_NAME].strip() or f"column{number}"
        while name.lower() in names:
            name = f"{name}_{number}"
        names[name.lower()] = name
    return tuple(names.values())


def _data_rows(table: Table) -> tuple[list[list[str]], list[str]]:
    """Without repeats of the header, and without the rows of totals, which would double a sum."""
    header, width = list(table.columns), table.width
    rows = [
        ["" if cell is None else normalize("NFC", str(cell).strip()) for cell in row] + [""] * (width - len(row))
        for row in table.rows
    ]
    rows = [row for row in rows if any(row) and row != header]
    totals = set(total_rows(rows))
    if not totals:
        doubt = "The last row is named like a total, but is not the sum of the others. So it was counted as a row."
        return rows, [doubt] if len(rows) > 1 and is_labelled_total(rows[-1]) else []
    note = f"{len(totals)} row(s) of totals were left out, such as: {row_line(rows[max(totals)])[:_LONGEST_NAME]}"
    return [row for at, row in enumerate(rows) if at not in totals], [note]


def _may_show_rows(passage: Passage) -> bool:
    if passage.kind == "dialogue":
        return passage.turn_id is not None and bool(_SEVERAL_ROWS.search(passage.text))
    is_untagged = (passage.name or "").lower().endswith((".csv", ".tsv"))  # format 1 stored these as plain text
    return passage.file is not None and ("table" in passage.tags or is_untagged)


def _fit(outline: _Outline, passage: Passage) -> tuple[bool, bool, bool, bool, int, int]:
    """How well the passage fits this table, for ranking the tables of its file or message."""
    text, cells = passage.text, [cell for cell in outline.columns if cell]
    return (
        (outline.page or 0) <= (passage.page or 0),
        bool(cells) and any(sum(cell in line for cell in cells) > len(cells) / 2 for line in text.split("\n")),
        bool(outline.first_row) and all(cell in text for cell in outline.first_row),
        bool(outline.title) and outline.title in text,
        outline.page or 0,
        outline.rows,
    )
