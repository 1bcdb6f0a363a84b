"""The catalog, blobs and index of one memory, opened together."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import URL

from proctor.errors import StoreError
from proctor.storage.blobs import Blobs
from proctor.storage.database import Database
from proctor.storage.entries import Entries
from proctor.storage.filing import Filing
from proctor.storage.format import HOLDS_FORGOTTEN_BYTES, prepare, read_setting, write_setting
from proctor.storage.index.edge import EdgeIndex, remove_idle_slots
from proctor.storage.index.protocol import Index
from proctor.storage.index.synced import SyncedIndex
from proctor.storage.notes import Notes
from proctor.storage.passages import Passages
from proctor.storage.pictures import OutputCache, Pictures
from proctor.storage.queue import Queue
from proctor.storage.sessions import Sessions
from proctor.storage.turns import Turns

logger = logging.getLogger(__name__)

CATALOG_FILE = "catalog.sqlite"
_INDEX_LAYOUT = 2  # raised when a point's fields change, so that older indexes are rebuilt


class Store:
    def __init__(self, folder: Path, session_jobs: Sequence[str] = ("summarise",)) -> None:
        self.folder = folder.expanduser().absolute()
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"{folder} cannot hold a memory: {error.strerror}. Choose a writable folder.") from error
        self.database = Database(URL.create("sqlite", database=str(self.folder / CATALOG_FILE)))
        try:
            prepare(self.database)
        except StoreError:
            self.database.close()
            raise
        self.blobs = Blobs(self.folder / "blobs")
        self.turns = Turns(self.database, self.blobs, session_jobs)
        self.passages = Passages(self.database)
        self.pictures = Pictures(self.database)
        self.notes = Notes(self.database)
        self.entries = Entries(self.database)
        self.filing = Filing(self.database, session_jobs)
        self.sessions = Sessions(self.database)
        self.outputs = OutputCache(self.database)
        self.queue = Queue(self.database, has_manager="organise" in session_jobs)
        self.index = SyncedIndex(self.database, self._open_index)

    def setting(self, name: str) -> Any:
        with self.database.read() as connection:
            return read_setting(connection, name)

    def settle(self, name: str, value: Any) -> Any:
        """Give a setting this value unless it has one, and return the value that holds."""
        with self.database.write() as connection:
            write_setting(connection, name, value, replace=False)
            return read_setting(connection, name)

    def change_setting(self, name: str, value: Any) -> None:
        if self.setting(name) != value:  # with nothing to do, take no write lock
            with self.database.write() as connection:
                write_setting(connection, name, value)

    def forget(self, user: str, *, turn_id: str | None = None, session: str | None = None) -> int:
        owner = self.passages.owner(user)
        count = self.turns.forget(user, turn_id=turn_id, session=session)
        self.turns.sweep_blobs()  # even if no turn went: an earlier attempt may have been cut short here
        if owner is not None and count:
            self.index.catch_up(replace(owner, version=self.passages.version(owner.key)))
            remove_idle_slots(self.folder / "index")
        return count

    def close(self) -> None:
        try:
            self.turns.sweep_blobs()
            if self.database.embedded and self.setting(HOLDS_FORGOTTEN_BYTES):
                self._scrub()
        except StoreError as error:
            logger.warning("The memory was closed without its clean-up, which the next close repeats. %s", error)
        finally:
            self.database.close()
            self.index.close()  # last, so that a search still under way cannot open it again

    def _scrub(self) -> None:
        """SQLite zeroes deleted rows, but copies of them can outlive that in its log and in pages it has split."""
        with self.database.read() as connection:
            connection.exec_driver_sql("VACUUM")
            busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        if not busy:
            with self.database.write() as connection:
                write_setting(connection, HOLDS_FORGOTTEN_BYTES, False)

    def _open_index(self) -> Index:
        embedder = self.setting("embedder")
        identity = f"{self.setting('store')} {embedder['id']} {_INDEX_LAYOUT}"
        return EdgeIndex(self.folder / "index", identity, len(embedder["probe"]))
