"""CSV, TSV and their kin, whatever the separator. Values are kept as written, so no decimal mark or date is guessed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, groupby, islice

from proctor.errors import InputError
from proctor.ingest.files import Attachment
from proctor.ingest.limits import Limits
from proctor.ingest.readers.protocol import Reading
from proctor.text.grids import tables_in
from proctor.text.tables import Table, split_tables

_SEPARATORS = "\t;|,"  # the first of equals wins, since a comma is the likeliest to be part of a value
_DECLARED = re.compile(r'"?sep=(.)"?\n')  # Excel's own hint
_NUMBER = re.compile(r"\W{0,3}\d[\d.,' \xa0\u202f]*\W{0,3}")
_UNSPLIT = re.compile(r'^\s|[\t|]|[;,](?!\s)|^"|"$')
_MARKDOWN_RULE = re.compile(r"^[ |:]*---[- |:]*$", re.MULTILINE)
_NO_COLUMN_NAME = re.compile(r"^ |\d:\d|.{61}")
_SAMPLE_ROWS = 200
_SAMPLE_LENGTH = 100_000


class DelimitedFiles:
    def read(self, file: Attachment, limits: Limits) -> Reading | None:
        declared = _DECLARED.match(file.text)
        text = file.text[declared.end() :] if declared else file.text
        sample, separator = text[:_SAMPLE_LENGTH], separator_of(file.text)
        if not (declared or file.is_named(".csv", ".tsv", ".tab", ".psv") or _is_table(sample, separator)):
            return None
        try:
            rows, warnings = list(_rows(text, separator, strict=True)), []
        except csv.Error as error:  # a quote that is never closed would swallow every row after it
            rows = [[cell.strip('"') for cell in row] for row in _line_by_line(text, separator, file.name)]
            warnings = [f"{file.name} has a stray quotation mark ({error}), so each line was read as one row."]
        mime = "text/tab-separated-values" if separator == "\t" else "text/csv"
        return Reading(tables_in(rows), mime=mime, warnings=warnings)


def separator_of(text: str) -> str:
    declared = _DECLARED.match(text)
    return declared[1] if declared else max(_SEPARATORS, key=lambda separator: _fit(text[:_SAMPLE_LENGTH], separator))


def tables_in_message(text: str) -> list[Table]:
    """Markdown tables, and rows that were pasted from a spreadsheet or a CSV file."""
    parts = [found for part in split_tables(text) for found in (_pasted(part) if isinstance(part, str) else [part])]
    return [part for part in parts if isinstance(part, Table)]


def _pasted(text: str) -> Iterator[str | Table]:
    separator = separator_of("\n".join(filter(_UNSPLIT.search, text.split("\n"))))
    for _, lines in groupby(text.split("\n"), lambda line: separator in line):
        run = "\n".join(dropwhile(lambda line: line.endswith(":"), lines))  # "Sales, by month:"
        if _is_table(run[:_SAMPLE_LENGTH], separator):
            yield from tables_in(_line_by_line(run, separator, "The message"))


def _rows(text: str, separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=strict, strict=strict)


def _line_by_line(text: str, separator: str, name: str) -> list[list[str]]:
    try:
        return [row for line in text.split("\n") for row in _rows(f"{line}\n", separator)]
    except csv.Error as error:
        raise InputError(f"{name} cannot be read as a table ({error}). Shorten that cell, or name it .txt.") from error


def _sample(text: str, separator: str) -> list[list[str]]:
    return [row for row in islice(_rows(text, separator), _SAMPLE_ROWS) if any(row)]


def _fit(text: str, separator: str) -> tuple[bool, int, int]:
    """The right separator splits most rows, and leaves few cells that another one would have split."""
    rows = _sample(text, separator)
    split = [row for row in rows if len(row) > 1]
    clean = [[bool(_NUMBER.fullmatch(cell)) or not _UNSPLIT.search(cell) for cell in row if cell] for row in split]
    return len(split) > len(rows) / 3, sum(map(all, clean)), sum(map(sum, clean))


def _is_table(text: str, separator: str) -> bool:
    """Under any other name it must be regular, and not be prose, code, a log or Markdown."""
    rows = _sample(text, separator)
    width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    regular = [row for row in rows if len(row) == width]
    if width < 2 or count < max(3, 0.8 * len(rows)) or _MARKDOWN_RULE.search(text):
        return False
    return sum(map(bool, regular[0])) > 1 and not any(
        _NO_COLUMN_NAME.search(name.strip() if separator == "|" else name) for name in regular[0]
    )
