"""Stored files: their text within a budget, exact answers from their tables, and reading them all again."""

import re
import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from proctor.costs.tokens import count_tokens
from proctor.errors import InputError
from proctor.ingest.documents import new_files, page_texts
from proctor.ingest.originals import find_file, is_same_type, load_original
from proctor.ledger.entries import LedgerEntry
from proctor.storage.blobs import MissingBlobError
from proctor.storage.pictures import vectors_for_file
from proctor.storage.records import Metadata
from proctor.storage.turns.files import FileRow, Files
from proctor.storage.turns.writing import swap_reading
from proctor.tables import TableResult, run_query
from proctor.tables.values import Conventions
from proctor.text.decoding import clean_text
from proctor.text.page_ranges import Pages, chosen_pages
from proctor_graphs.parts import Parts

_MOST_ROWS = 10_000
_LONGEST_TOKEN = 16  # in characters, with room to spare; it bounds how much text is counted
_CUT = "\n[Cut here, {share}% of the way through. Read on with start={start}.]"


@dataclass(frozen=True)
class FileContent:
    """What `Memory.read` gives. `data` is always the whole file, and `pages` is how many it has.

    `next_start` is None if `text` reaches the end. Otherwise the budget cut it, and `start=next_start` reads on.
    """

    name: str
    text: str
    data: bytes = field(repr=False)
    mime: str
    pages: int
    next_start: int | None = None
    warnings: tuple[str, ...] = ()


def read_file(
    parts: Parts,
    name: str,
    users: Sequence[str],
    pages: Pages | None,
    budget: int | None,
    start: int,
    *,
    where: Metadata | None = None,
    turn_id: str | None = None,
) -> FileContent:
    """`users` are the asker and then the memories shared with them."""
    files = Files(parts.store.database, where, turn_id)
    file = find_file(files, _owners(parts, users), name)
    data = parts.store.blobs.get(file.digest, file.name)
    texts = _page_texts(parts, files, file, data)
    numbers = range(1, len(texts) + 1) if pages is None else chosen_pages(pages, len(texts), file.name)
    sections = [f"[Page {number}]\n{texts[number - 1]}" for number in numbers] if len(texts) > 1 else texts
    embedded = [_mention(files, inner) for inner in reversed(files.inside(file))] if pages is None else []
    text, next_start = _excerpt("\n\n".join([*sections, *embedded]), start, budget)
    waits = f"The scans and pictures of {file.name} are still being read. Call flush to wait for their text."
    warnings = (waits,) if files.is_being_read(file) else ()
    return FileContent(file.name, text, data, file.mime, len(texts), next_start, warnings)


def query_table(
    parts: Parts,
    name: str,
    sql: str,
    users: Sequence[str],
    given: Conventions,
    limit: int,
    budget: int | None,
    *,
    where: Metadata | None = None,
    turn_id: str | None = None,
) -> TableResult:
    if not isinstance(sql, str):
        raise InputError(f"sql must be a string such as 'SELECT count(*) FROM t', not {type(sql).__name__}.")
    if type(limit) is not int or not 0 < limit <= _MOST_ROWS:
        raise InputError(f"limit must be a number of rows from 1 to {_MOST_ROWS:,}; got {limit!r}.")
    if given.decimal not in (None, ".", ",") or given.date_order not in (None, "dmy", "mdy"):
        raise InputError("decimal must be '.' or ',', and date_order must be 'dmy' or 'mdy'.")
    table = parts.tables.find(name, Files(parts.store.database, where, turn_id), _owners(parts, users))
    seconds = parts.settings.limits.max_query_seconds
    return run_query(table, clean_text(sql), given, limit=limit, budget=budget, seconds=seconds)


def _owners(parts: Parts, users: Sequence[str]) -> list[int]:
    return [owner.key for user in users if (owner := parts.store.passages.owner(user))]


def _page_texts(parts: Parts, files: Files, file: FileRow, data: bytes) -> list[str]:
    """Pixels were read from the queue, so their text is in the index. Other files give it whole, with no cuts."""
    if not file.has_pixels:
        limits = parts.settings.limits
        with suppress(InputError):  # the reader or the limits that took it in are not this memory's
            original = load_original(file, data, limits)
            reading = parts.file_readers.read(original, limits)
            if is_same_type(file, reading.mime or original.mime):
                return page_texts(reading)
    return files.page_texts(file)


def _mention(files: Files, file: FileRow) -> str:
    if file.mime.startswith("image/"):
        return "\n".join([f"[Picture inside it: {file.name}]", *files.page_texts(file)])
    return f"[File inside it, which can be read by this name: {file.name}]"


def _excerpt(text: str, start: int, budget: int | None) -> tuple[str, int | None]:
    if type(start) is not int or not 0 <= start <= len(text):
        raise InputError(f"start must be 0 or the next_start of a read of the same pages; got {start!r}.")
    rest = text[start:]
    if budget is None or (len(rest) <= budget * _LONGEST_TOKEN and count_tokens(rest) <= budget):
        return rest, None

    def cut(length: int) -> str:
        return rest[:length] + _CUT.format(share=100 * (start + length) // len(text), start=start + length)

    lengths = range(1, min(len(rest), budget * _LONGEST_TOKEN))
    length = bisect_right(lengths, budget, key=lambda length: count_tokens(cut(length)))
    if not length:
        raise InputError(f"A budget of {budget} tokens leaves no room for any text. Give at least 50.")
    for boundary in (r"\n", r"\s"):  # at the end of a line if one is near, or else of a word
        ends = [match.end() for match in re.compile(boundary).finditer(rest, length * 3 // 4, length)]
        if ends and count_tokens(cut(ends[-1])) <= budget:
            return cut(ends[-1]), start + ends[-1]
    return cut(length), start + length


@dataclass
class Refreshed:
    files: int = 0
    warnings: list[str] = field(default_factory=list)


def refresh_files(parts: Parts, progress: Callable[[int], None] = lambda left: None) -> Refreshed:
    """Read every stored file again, so that a store gains from readers that have improved since it was filled.

    Each file is swapped whole, so this can be stopped and run again. OCR and captions are left in the queue.
    """
    files, result = Files(parts.store.database), Refreshed()
    held = [(owner.name, file) for owner in parts.store.passages.owners() for file in files.added(owner.key)]
    for done, (user, file) in enumerate(held):
        progress(len(held) - done)
        try:
            result.warnings += _refresh(parts, user, file)
            result.files += 1
        except (InputError, MissingBlobError) as error:
            result.warnings.append(f"{file.name} was left as it is. {error}")
    parts.store.turns.sweep_blobs()
    return result


def _refresh(parts: Parts, user: str, file: FileRow) -> list[str]:
    store, limits, started = parts.store, parts.settings.limits, time.perf_counter()
    original = load_original(file, store.blobs.get(file.digest, file.name), limits)
    new, warnings = new_files(original, parts.file_readers, limits)
    if not is_same_type(file, new[0].mime):
        raise InputError(f"It was stored as {file.mime}, by a reader that is not Proctor's own.")
    passages = [passage for each in new for passage in each.passages]
    passages += [passage for each in new for picture in each.pictures for passage in picture.passages]
    calls = parts.embedder.fill(passages, vectors_for_file(store.database, file.owner, new[0]))
    if calls:
        parts.ledger.record(LedgerEntry("reindex", user, calls[0].model, calls, time.perf_counter() - started))
    swap_reading(store.database, store.blobs, file, new)
    return warnings
