"""The catalog, blobs and index of one memory, opened together."""

import logging
import os
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import URL, delete, select

from proctor.errors import InputError, ProctorError, StoreError
from proctor.storage import schema
from proctor.storage.blobs import open_blobs
from proctor.storage.database import Database
from proctor.storage.derived.entries import Entries
from proctor.storage.derived.filing import Digests, Filing
from proctor.storage.derived.notes import Notes
from proctor.storage.derived.sessions import Sessions
from proctor.storage.format import read_setting, write_setting
from proctor.storage.index.protocol import Index, IndexFactory, Layout
from proctor.storage.index.servers import IndexChoice, index_factory
from proctor.storage.index.synced import IndexPerUser, OneIndex, SyncedIndex, remove_index_files
from proctor.storage.migrations.upgrade import prepare
from proctor.storage.passages import Passages
from proctor.storage.pictures import OutputCache, Pictures
from proctor.storage.profiles import ProfileRows
from proctor.storage.queue import Queue
from proctor.storage.records import Forgotten, Owner
from proctor.storage.services import VARIABLES, Address
from proctor.storage.turns.forgetting import Forgetting
from proctor.storage.turns.scrubber import Scrubber
from proctor.storage.turns.writing import Turns

logger = logging.getLogger(__name__)

CATALOG_FILE = "catalog.sqlite"
_INDEX_LAYOUT = 3  # raised when a point's fields change, so that older indexes are rebuilt
_OPENERS = -1  # no user's key: processes take turns under it to open a server's index, which may create it
_INDEX_SERVER = "index_server"
_STILL_INDEXED = "still indexed"  # begins the name of a setting for each forget that a server's index has yet to apply
_NETWORK = ("nfs", "cifs", "smb", "ceph", "lustre", "gpfs", "afs", "fuse.sshfs", "fuse.glusterfs", "fuse.gcsfuse")


class Store:
    def __init__(
        self,
        folder: Path,
        session_jobs: Sequence[str] = ("summarise",),
        *,
        catalog: str | None = None,
        blobs: str | None = None,
        index: IndexChoice | None = None,
        has_manager: bool = False,
    ) -> None:
        """Each part is at its URL, or else in the folder. No URL is read from the environment."""
        self.folder = folder.expanduser().absolute()
        blobs_at = None if blobs is None else Address.of("blobs", blobs)
        self._index_at = Address.of("index", index) if isinstance(index, str) else None
        self._has_outside_index, self._session_jobs = index is not None, session_jobs
        holder: IndexPerUser | OneIndex = IndexPerUser()
        if index is not None:
            factory = index_factory(index)
            holder = OneIndex(lambda: self._open_index(factory), is_ours=isinstance(index, str) or callable(index))
        if catalog is None:
            _make_private(self.folder)
            warn_if_on_network(self.folder)
        elif blobs is None:
            raise InputError(
                f"The catalog at {Address.of('catalog', catalog)} is shared, but files would stay on this host, where "
                f"no other could read them. Set blobs= or {VARIABLES['blobs']} to s3://BUCKET/PREFIX, or to a "
                "file:///FOLDER that every host mounts."
            )
        self.database = Database(
            URL.create("sqlite", database=str(self.folder / CATALOG_FILE)) if catalog is None else catalog
        )
        try:
            prepare(self.database)
            self.blobs = open_blobs(self.database, blobs_at, self.folder / "blobs")
        except ProctorError:
            self.database.close()
            raise
        self.turns = Turns(self.database, self.blobs, session_jobs)
        self.passages = Passages(self.database)
        self.profiles = ProfileRows(self.database)
        self.pictures = Pictures(self.database)
        self.notes = Notes(self.database)
        self.entries = Entries(self.database)
        self.digests = Digests(self.database)
        self.filing = Filing(self.database, session_jobs)
        self.sessions = Sessions(self.database)
        self.outputs = OutputCache(self.database)
        self.queue = Queue(self.database, has_manager=has_manager)
        self.index = SyncedIndex(self.database, holder)
        self._scrubber = Scrubber(self.database, self.turns.sweep_blobs) if self.database.embedded else None
        remove_index_files(self.folder / "index")

    def setting(self, name: str) -> Any:
        with self.database.read() as connection:
            return read_setting(connection, name)

    def settle(self, name: str, value: Any) -> Any:
        """Give a setting this value unless it has one, and return the value that holds."""
        if (settled := self.setting(name)) is not None:  # with nothing to do, take no write lock
            return settled
        with self.database.write() as connection:
            write_setting(connection, name, value, replace=False)
            return read_setting(connection, name)

    def change_setting(self, name: str, value: Any) -> None:
        if self.setting(name) != value:  # with nothing to do, take no write lock
            with self.database.write() as connection:
                write_setting(connection, name, value)

    def forget(self, user: str, **which: Any) -> Forgotten:
        """Takes the arguments of `Forgetting.run`."""
        owner, server = self.passages.owner(user), self._has_outside_index or self.setting(_INDEX_SERVER)
        if owner is not None and server:
            self.change_setting(f"{_STILL_INDEXED} {uuid.uuid4().hex}", owner.key)
        forgotten = Forgetting(self.database, self._session_jobs, owner).run(**which) if owner else Forgotten()
        self.turns.sweep_blobs()  # even if no turn went: an earlier attempt may have been cut short here
        for edited in filter(None, [owner, *map(self.passages.owner, dict(forgotten.edited))]):
            self.index.catch_up(replace(edited, version=self.passages.version(edited.key)))
        if self._has_outside_index:
            self._sweep_index()
        elif owner is not None and server:
            logger.warning(
                "The vectors of what was forgotten are still in the index at %s. To remove them, set %s and "
                "forget again.",
                server,
                VARIABLES["index"],
            )
        return forgotten

    def close(self) -> None:
        try:
            if self._scrubber:
                self._scrubber.finish()
            else:
                self.turns.sweep_blobs()
        except StoreError as error:
            logger.warning("The memory was closed without its clean-up, which the next close repeats. %s", error)
        finally:
            self.database.close()
            self.index.close()  # last, so that a search still under way cannot open it again

    def _sweep_index(self) -> None:
        """Take what was forgotten out of a server's index, also for calls that were cut short or found it down."""
        settings = schema.settings.c
        owed = self.database.rows(select(schema.settings).where(settings.name.startswith(_STILL_INDEXED)))
        for name, owner in owed:
            self.index.catch_up(Owner(owner, "", self.passages.version(owner), 0, 0))
            with self.database.write() as connection:
                connection.execute(delete(schema.settings).where(settings.name == name))

    def _open_index(self, factory: IndexFactory) -> Index:
        if self._index_at:
            self.change_setting(_INDEX_SERVER, str(self._index_at))
        with self.database.holding_index(_OPENERS):
            store, embedder = self.setting("store"), self.setting("embedder")
            edition = f"{embedder['id']}_{_INDEX_LAYOUT}"
            return factory(Layout(f"proctor_{store}", edition, len(embedder["probe"]), self.index.matrices))


def _make_private(folder: Path) -> None:
    """The folder may be one that others can read. SQLite gives its log the catalog's mode."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (folder / CATALOG_FILE).exists():
            (folder / CATALOG_FILE).touch(mode=0o600)
    except OSError as error:
        raise StoreError(f"{folder} cannot hold a memory: {error.strerror}. Choose a writable folder.") from error
    for part in (*folder.glob(f"{CATALOG_FILE}*"), folder / "blobs", folder / "ledger-inbox"):
        with suppress(OSError):  # it is not there, or is another's
            if (mode := part.stat().st_mode & 0o777) in (0o644, 0o755):  # as earlier releases left it
                part.chmod(mode & 0o700)


def warn_if_on_network(folder: Path, mounts: Path = Path("/proc/self/mountinfo")) -> None:
    """Only Linux says what a folder is on."""
    with suppress(OSError):
        lines, device = mounts.read_text(errors="replace").splitlines(), folder.stat().st_dev
        kinds = {line.split()[2]: line.partition(" - ")[2].partition(" ")[0] for line in lines}
        if (kind := kinds.get(f"{os.major(device)}:{os.minor(device)}", "")).startswith(_NETWORK):
            logger.warning(
                "%s is on a network file system (%s), where a second host that opens it can corrupt it. Keep it on "
                "a local disk, or set %s to a PostgreSQL database.",
                folder,
                kind,
                VARIABLES["catalog"],
            )
