"""Files of text: JSON, HTML, CSV and its kin, and whatever no other reader takes.

Values are kept as written, so no decimal mark or date is guessed.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile, groupby, islice
from typing import Any

from proctor.errors import InputError
from proctor.ingest.blocks import read_block
from proctor.ingest.files import Attachment
from proctor.ingest.histories import exported_chats, transcript
from proctor.ingest.limits import Limits
from proctor.ingest.readers.protocol import Part, Reading, joined
from proctor.text.grids import tables_in
from proctor.text.tables import Table, split_tables

_PREAMBLE = r"(?:\s|<\?xml[^>]*>|<!--.*?-->)*+"
_DOCUMENT = re.compile(rf"{_PREAMBLE}<(?:!doctype\s+html|html|head|body|meta)[\s>]", re.IGNORECASE | re.DOTALL)
_FRAGMENT = re.compile(rf"{_PREAMBLE}<(?:div|p|table|h[1-6]|ul|ol|style|span|section|article)[\s>]", re.I | re.DOTALL)
_TAG = re.compile(r"<[a-z][a-z0-9]*[\s>/]", re.IGNORECASE)

_SEPARATORS = "\t;|,"  # the first of equals wins, since a comma is the likeliest to be part of a value
_FENCED = re.compile(r"\s*```\w*\n(.*\n)```\s*", re.DOTALL)  # as it is copied from a chat
_DECLARED = re.compile(r'"?sep=(.)"?\n')  # Excel's own hint
_NUMBER = re.compile(r"\W{0,3}\d[\d.,' \xa0\u202f]*\W{0,3}")
_UNSPLIT = re.compile(r'^\s|[\t|]|[;,](?!\s)|^"|"$')
_MARKDOWN_RULE = re.compile(r"^[ |:]*---[- |:]*$", re.MULTILINE)
_NO_COLUMN_NAME = re.compile(r"^ |\d:\d|.{61}")
_SAMPLE_ROWS = 200
_SAMPLE_LENGTH = 100_000

_ENCODED = re.compile(r"(?:data:[\w/+.-]+;base64,)?(?=\w*[a-z])(?=.*[A-Z])[A-Za-z0-9+/\n]{400,}={0,2}\n?")
_LEFT_OUT = "[encoded data]"
_LONGEST_LINE = 300


def read_plain(file: Attachment, limits: Limits) -> Reading:
    content = read_block(file.text, limits)  # takes out the files that data URIs carry
    return Reading(content.text, mime="text/plain", files=content.files, warnings=content.warnings)


def read_web_page(file: Attachment, limits: Limits) -> Reading | None:
    return html_body(file.text, file.name, limits) if _is_html(file) else None


def html_body(html: str, name: str, limits: Limits) -> Reading:
    from proctor.ingest.readers.markup import read_html  # its libraries load with the first page

    return read_html(html, name, limits)


def _is_html(file: Attachment) -> bool:
    if file.is_named(".html", ".htm", ".xhtml"):
        return bool(_TAG.search(file.text))
    if file.is_named(".md", ".markdown"):  # which may well open with a tag
        return bool(_DOCUMENT.match(file.text))
    return bool(_DOCUMENT.match(file.text) or (_FRAGMENT.match(file.text) and file.text.rstrip().endswith(">")))


def read_delimited(file: Attachment) -> Reading | None:
    declared = _DECLARED.match(file.text)
    text = file.text[declared.end() :] if declared else file.text
    if file.is_named(".csv", ".tsv") and (fenced := _FENCED.fullmatch(text)):
        text = fenced[1]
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


def read_json(file: Attachment, limits: Limits) -> Reading | None:
    is_named = file.is_named(".json", ".jsonl", ".ndjson")
    if not (is_named or file.text.lstrip().startswith(("{", "["))):
        return None
    try:
        parsed = _parsed(file.text)
        parts = joined(_parts(parsed, ""))
    except (ValueError, RecursionError) as error:
        if not is_named:
            return None
        plain = read_plain(file, limits)
        warning = f"{file.name} is not valid JSON ({error}), so it was read as plain text."
        return replace(plain, warnings=[warning, *plain.warnings])
    if chats := exported_chats(parsed):
        advice = f"{file.name} is an export of chats. Use add_history to store them as turns, with their pictures."
        return Reading("\n\n".join(map(transcript, chats)), mime="application/json", warnings=[advice])
    warning = f"{file.name} holds data in base64, which was not read. Add those files by themselves."
    has_encoded = _LEFT_OUT not in file.text and _LEFT_OUT in repr(parts)
    return Reading(parts or file.text, mime="application/json", warnings=[warning] * has_encoded)


def _parsed(text: str) -> Any:
    """Numbers stay as they were written: 1.50 and a 30-digit id would not survive a float."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_all_pairs)
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
    return [decoder.decode(line) for line in text.split("\n") if line.strip()]


def _all_pairs(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that is repeated keeps each of its values."""
    kept: dict[str, Any] = {}
    for place, (key, value) in enumerate(pairs, 1):
        kept[f"{key} ({place})" if key in kept else key] = value
    return kept


def _parts(value: Any, path: str) -> Iterator[Part]:
    if _is_simple(value):
        yield _line(path, _shown(value))
    elif isinstance(value, dict):
        fields = [f"{key}: {_shown(item)}" for key, item in value.items() if _is_simple(item)]
        lines = ["; ".join(fields)] if sum(map(len, fields)) <= _LONGEST_LINE and path else fields
        yield from (_line(path, line) for line in lines if line)
        for key, item in value.items():
            if not _is_simple(item):
                yield from _parts(item, f"{path}.{key}" if path else key)
    elif table := _as_table(value, path):
        yield table
    else:
        for place, item in enumerate(value):
            yield from _parts(item, f"{path}[{place}]")


def _as_table(items: list[Any], path: str) -> Table | None:
    if len(items) < 2 or not all(isinstance(item, dict) for item in items):
        return None
    records = [dict(_fields(item, "")) for item in items]
    columns = list(dict.fromkeys(key for record in records for key in record))
    is_flat = all(_is_simple(value) for record in records for value in record.values())
    if not (columns and is_flat) or sum(map(len, records)) < len(columns) * len(records) / 2:
        return None
    return Table(columns, [[_shown(record.get(key, "")) for key in columns] for record in records], path)


def _fields(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from _fields(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _is_simple(value: Any) -> bool:
    if isinstance(value, list):
        return not any(isinstance(item, dict | list) for item in value)
    return not (isinstance(value, dict) and value)


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return _LEFT_OUT if len(value) >= 400 and _ENCODED.fullmatch(value) else value
    return ", ".join(map(_shown, value)) if isinstance(value, list) and value else json.dumps(value)


def _line(path: str, text: str) -> str:
    return f"{path[-_LONGEST_LINE:]}: {text}" if path else text
