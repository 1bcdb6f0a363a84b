"""Reads every stored file again, so that a store gains from readers that have improved since it was filled."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from proctor.costs.usage import Call
from proctor.errors import InputError
from proctor.ingest.documents import new_files
from proctor.ingest.originals import is_same_type, load_original
from proctor.ledger.entries import LedgerEntry
from proctor.storage.blobs import MissingBlobError
from proctor.storage.pictures import vectors_for_file
from proctor.storage.turns.files import FileRow, Files
from proctor.storage.turns.writing import swap_reading
from proctor_graphs.parts import Parts


@dataclass
class Refreshed:
    files: int = 0
    warnings: list[str] = field(default_factory=list)


def refresh_files(parts: Parts, progress: Callable[[int], None] = lambda left: None) -> Refreshed:
    """Each file is swapped whole, so this can be stopped and run again. OCR and captions are left in the queue."""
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
    calls: list[Call] = parts.embedder.fill(passages, vectors_for_file(store.database, file.owner, new[0]))
    if calls:
        parts.ledger.record(LedgerEntry("reindex", user, calls[0].model, calls, time.perf_counter() - started))
    swap_reading(store.database, store.blobs, file, new)
    return warnings
