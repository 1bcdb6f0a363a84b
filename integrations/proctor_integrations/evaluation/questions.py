"""A team's questions, from a spreadsheet or from JSON Lines."""

import csv
import io
import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from proctor.errors import InputError
from proctor.ingest.files import WORKBOOKS, Attachment, load_file
from proctor.ingest.limits import Limits
from proctor.ingest.readers.protocol import parts_of
from proctor.ingest.readers.sheets import read_workbook
from proctor.text.tables import Table

logger = logging.getLogger(__name__)

Record = tuple[str, Mapping[str, str]]
"""Where a question stands in its file, and its cells by column."""

_SYNONYMS = {"user id": "user", "username": "user", "answer": "expected", "expected answer": "expected"}
_COLUMNS = ("user", "question", "expected", "evidence", "picture", "at")
_NO_HEADER = "has no row that names the columns. Begin it with: user,question,expected"


@dataclass(frozen=True)
class Question:
    place: str
    user: str
    text: str
    expected: str
    evidence: str  # the words that must be sent, which are those of `expected` unless the file gives others
    picture: str | None  # the name of the file that shows the answer
    at: datetime | None


def read_questions(path: Path, default_user: str | None) -> list[Question]:
    file = load_file(path, Limits())
    if file.mime in WORKBOOKS:
        workbook = read_workbook(file, Limits())
        sheets = [[part for part in parts_of(page.content) if part] for page in workbook.pages]
        records = [record for parts in sheets for record in _sheet_records(file.name, parts)]
    else:
        records = list(_json_records(file) if file.text.lstrip().startswith(("{", "[")) else _csv_records(file))
    if not records:
        raise InputError(f"{file.name} holds no questions. Give it the columns user, question and expected, and rows.")
    if unknown := sorted({name for _, cells in records for name in cells} - {*_COLUMNS, ""}):
        logger.warning("Columns that are not used: %s. Those that are: %s.", ", ".join(unknown), ", ".join(_COLUMNS))
    return [_question(f"{file.name}, {place}", cells, default_user) for place, cells in records]


def _question(place: str, cells: Mapping[str, str], default_user: str | None) -> Question:
    user = cells.get("user") or ("" if "user" in cells else default_user)
    if not user:
        raise InputError(f"{place} names no user. Fill in the column user, or leave it out and pass --user.")
    for name in ("question", "expected"):
        if not cells.get(name):
            raise InputError(f"{place} has nothing in the column {name}. Fill it in, or remove the row.")
    evidence, picture = cells.get("evidence") or cells["expected"], cells.get("picture") or None
    if not picture and re.fullmatch(r"\W*(?:yes|no|true|false)?\W*", evidence, re.IGNORECASE):
        raise InputError(
            f"{place}: {evidence!r} cannot be looked for in memory. Put the words that show it in a column evidence."
        )
    try:
        at = datetime.fromisoformat(cells["at"]) if cells.get("at") else None
    except ValueError:
        raise InputError(f"{place}: write the time {cells['at']!r} as 2026-03-02 or 2026-03-02 09:00.") from None
    return Question(place, user, cells["question"], cells["expected"], evidence, picture, at)


def _column(name: str) -> str:
    spaced = " ".join(re.findall(r"[^\W_]+", name.lower()))
    return _SYNONYMS.get(spaced, spaced)


def _is_header(cells: Sequence[str]) -> bool:
    return {"question", "expected"} <= {*map(_column, cells)}


def _record(place: str, header: Sequence[str], cells: Sequence[str], name: str) -> Record:
    columns = [*map(_column, header)]
    if repeated := [column for column in _COLUMNS if columns.count(column) > 1]:
        raise InputError(f"{name} has two columns that both mean {repeated[0]}. Rename one.")
    if any(cell.strip() for cell in cells[len(header) :]):
        raise InputError(f"{name}, {place} has more cells than the header. Put a cell that has a comma in quotes.")
    return place, dict.fromkeys(columns, "") | dict(zip(columns, map(str.strip, cells), strict=False))


def _csv_records(file: Attachment) -> Iterator[Record]:
    """The separator is the one that makes a header of some line. What stands above that is a title."""
    lines = file.text.split("\n")
    starts = ((at, mark) for at, line in enumerate(lines) for mark in ",;\t|" if _is_header(line.split(mark)))
    if (start := next(starts, None)) is None:
        raise InputError(f"{file.name} {_NO_HEADER}")
    above, separator = start
    rows = csv.reader(io.StringIO("\n".join(lines[above:])), delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        header = next(rows)
        line += 1
        for cells in rows:
            if any(map(str.strip, cells)):
                yield _record(f"line {line}", header, cells, file.name)
            line = above + rows.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file.name}, line {line} has a stray quotation mark ({error}). Remove it.") from None


def _sheet_records(name: str, parts: Sequence[object]) -> Iterator[Record]:
    header: Sequence[str] = ()
    for part in parts:
        rows = [[*map(str, row)] for row in (part.columns, *part.rows) if row] if isinstance(part, Table) else [[""]]
        for cells in rows:
            if _is_header(cells):
                header = cells
            elif header and len(cells) != len(header):
                raise InputError(f"{name} has gaps or notes among its questions. Remove them, or save it as CSV.")
            elif header:
                question = cells[[*map(_column, header)].index("question")]
                yield _record(f"the row of {question!r}", header, cells, name)


def _json_records(file: Attachment) -> Iterator[Record]:
    for number, line in enumerate(file.text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            item = json.loads(line)
        except json.JSONDecodeError:
            item = None
        if not isinstance(item, dict):
            raise InputError(f"{file.name}, line {number} is not a JSON object. Write one whole question on each line.")
        yield _record(f"line {number}", [*item], [*map(_as_text, item.values())], file.name)


def _as_text(value: object) -> str:
    return ", ".join(map(_as_text, value)) if isinstance(value, list) else "" if value is None else str(value)
