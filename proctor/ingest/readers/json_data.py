"""JSON and JSON Lines, as lines of "path: value". A list of like records is a table."""

import json
import re
from collections.abc import Iterator
from typing import Any

from proctor.ingest.files import Attachment
from proctor.ingest.histories import exported_chats, transcript
from proctor.ingest.limits import Limits
from proctor.ingest.readers.plain import TextFiles
from proctor.ingest.readers.protocol import Part, Reading, joined
from proctor.text.tables import Table

_ENCODED = re.compile(r"(?:data:[\w/+.-]+;base64,)?(?=\w*[a-z])(?=.*[A-Z])[A-Za-z0-9+/\n]{400,}={0,2}\n?")
_LEFT_OUT = "[encoded data]"
_LONGEST_LINE = 300


class JsonFiles:
    def read(self, file: Attachment, limits: Limits) -> Reading | None:
        is_named = file.is_named(".json", ".jsonl", ".ndjson")
        if not (is_named or file.text.lstrip().startswith(("{", "["))):
            return None
        try:
            parsed = _parsed(file.text)
            parts = joined(_parts(parsed, ""))
        except (ValueError, RecursionError) as error:
            if not is_named:
                return None
            plain = TextFiles().read(file, limits)
            warning = f"{file.name} is not valid JSON ({error}), so it was read as plain text."
            return Reading(plain.content, mime=plain.mime, files=plain.files, warnings=[warning, *plain.warnings])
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
