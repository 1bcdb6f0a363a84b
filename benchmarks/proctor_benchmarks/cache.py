"""Work that outlasts a run. Each result is kept under a digest of all that it depends on, so none is found stale."""

import hashlib
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

from proctor.errors import StoreError


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


def digest_files(files: Iterable[Path]) -> str:
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])


class Cache:
    """Bytes by key, in one SQLite file. A write is whole or absent, so a run may be killed at any moment."""

    def __init__(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(file, timeout=60, check_same_thread=False)
        try:
            self._database.execute("PRAGMA journal_mode = WAL")
            self._database.execute("PRAGMA synchronous = NORMAL")
            self._database.execute("CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, value BLOB NOT NULL)")
        except sqlite3.DatabaseError as error:
            with closing(self._database):
                raise StoreError(f"{file} cannot be read ({error}). Delete it to measure again.") from error

    def get(self, key: str) -> bytes | None:
        row = self._database.execute("SELECT value FROM kept WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def update(self, values: Mapping[str, bytes]) -> None:
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO kept VALUES (?, ?)", values.items())

    def close(self) -> None:
        self._database.close()
