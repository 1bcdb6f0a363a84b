"""Original files, by content hash, and the catalog's list of them. One is doubtful while no file may refer to it."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

from fsspec.implementations.local import LocalFileSystem
from sqlalchemy import ColumnElement, Connection, delete, exists, select

from proctor import forks
from proctor.errors import ProctorError, StoreError
from proctor.storage import schema
from proctor.storage.database import Database, upsert
from proctor.storage.format import read_setting, write_setting
from proctor.storage.records import content_digest
from proctor.storage.services import VARIABLES, Address, from_extra

_blobs, _files = schema.blobs.c, schema.files.c
_DIGEST = re.compile(r"[0-9a-f]{64}")
_PLACE = "blobs_place"


class MissingBlobError(StoreError):
    """A file that the catalog knows is gone from the blob store, or damaged."""


class Blobs:
    def __init__(self, location: Path | Address, store: str = "") -> None:
        """Under a URL each store has a folder of its own, so that none sweeps away another's files."""
        self._is_private = isinstance(location, Path)  # the hosts that mount one folder may run as different users
        if isinstance(location, Path):
            self._files, self._root = LocalFileSystem(), location.as_posix()
        elif location.scheme == "file":
            self._files, self._root = LocalFileSystem(), Path(url2pathname(location.path), store).as_posix()
        else:
            self._files, self._root = _s3(), f"{location}/{store}"
            forks.in_child(self, Blobs._reconnect)

    @property
    def mark(self) -> str:
        """An empty file that shows every host that it has the right place."""
        return f"{self._root}/proctor-store"

    def is_marked(self) -> bool:
        return self._read(self.mark) is not None  # `exists` would take a refusal for absence

    def set_mark(self) -> None:
        self._write(self.mark, b"")

    def put(self, digest: str, data: bytes) -> None:
        self._write(self._path(digest), data)

    def digests(self) -> set[str]:
        """Of every file that is here, whole or half-written."""
        with self._explained():
            names = [path.rpartition("/")[2].partition(".")[0] for path in self._files.find(self._root)]
        return {name for name in names if _DIGEST.fullmatch(name)}

    def get(self, digest: str, name: str) -> bytes:
        if (data := self._intact_copy(digest)) is None:
            raise MissingBlobError(f"The stored copy of {name} is missing or damaged. Add the file again.")
        return data

    def has(self, digest: str) -> bool:
        with self._explained():
            return bool(self._files.exists(self._path(digest)))

    def is_intact(self, digest: str) -> bool:
        return self._intact_copy(digest) is not None

    def delete(self, digest: str) -> None:
        path = self._path(digest)
        with self._explained():
            if isinstance(self._files, LocalFileSystem):
                for copy in Path(path).parent.glob(f"{digest}*"):  # also what a killed writer left half-written
                    copy.unlink(missing_ok=True)
            elif self._files.exists(path):
                self._files.rm_file(path)

    def _reconnect(self) -> None:
        """The client's event loop runs in a thread of the parent's."""
        forks.abandon(self._files)
        self._files = None

    def _write(self, path: str, data: bytes) -> None:
        with self._explained():
            if isinstance(self._files, LocalFileSystem):
                _write_durably(Path(path), data, 0o700 if self._is_private else 0o777)
            else:
                self._files.pipe_file(path, data)

    def _read(self, path: str) -> bytes | None:
        with self._explained(), suppress(FileNotFoundError):
            return bytes(self._files.cat_file(path))
        return None

    def _intact_copy(self, digest: str) -> bytes | None:
        data = self._read(self._path(digest))
        return data if data is not None and content_digest(data) == digest else None

    def _path(self, digest: str) -> str:
        return f"{self._root}/{digest[:2]}/{digest}"

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with forks.held_off():
                self._files = self._files or _s3()
                yield
        except ProctorError:
            raise
        except Exception as error:  # each fsspec back end raises its own client's errors
            raise StoreError(
                f"The files at {self._root} could not be read or written: {error}. "
                "Check that the place exists, can be reached and has space, then try again."
            ) from error


def _s3() -> Any:
    with from_extra("s3", "Keeping files on S3"):
        from s3fs import S3FileSystem
    return S3FileSystem(use_listings_cache=False, skip_instance_cache=True)


def _write_durably(path: Path, data: bytes, mode: int) -> None:
    for parent in (path.parent.parent, path.parent):
        parent.mkdir(mode, parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}")
    try:
        partial.touch(mode & 0o666)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except FileNotFoundError:
        return  # swept by another process; the transaction that refers to the blob puts it again
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":  # the new name is durable only once its folder is
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def open_blobs(database: Database, address: Address | None, folder: Path) -> Blobs:
    with database.read() as connection:
        store, recorded = read_setting(connection, "store"), read_setting(connection, _PLACE)
        has_files = address is not None and connection.scalar(select(exists().select_from(schema.blobs)))
    if address is None:
        if recorded:
            raise StoreError(f"This memory keeps its files at {recorded}. Name that in blobs= or {VARIABLES['blobs']}.")
        return Blobs(folder)
    blobs = Blobs(address, store)
    if not blobs.is_marked():
        if recorded or has_files:
            raise StoreError(
                f"This memory keeps its files at {recorded or folder}, and {blobs.mark} does not exist. Correct blobs= "
                f"or {VARIABLES['blobs']}. If you have moved the files, create that one, empty, beside their folders."
            )
        blobs.set_mark()
    if recorded != str(address):
        with database.write() as connection:
            write_setting(connection, _PLACE, str(address))
    return blobs


def mark_blobs(connection: Connection, digests: Iterable[str], doubtful: bool) -> None:
    for digest in sorted(set(digests)):  # one order for all writers, so that none deadlock
        statement = upsert(connection, schema.blobs).values(digest=digest, doubtful=doubtful)
        connection.execute(statement.on_conflict_do_update(index_elements=["digest"], set_={"doubtful": doubtful}))


def doubt_blobs(database: Database, digests: Iterable[str]) -> None:
    """For the next sweep to settle. Blobs are doubted before they are written, so a crash leaves none unlisted."""
    with database.write() as connection:
        mark_blobs(connection, digests, doubtful=True)


def doubt_blobs_of(connection: Connection, files: ColumnElement[bool], also: Iterable[str] = ()) -> None:
    """Before these files are removed."""
    mark_blobs(connection, [*connection.scalars(select(_files.digest).where(files)), *also], doubtful=True)


def settle_doubtful_blobs(database: Database, blobs: Blobs) -> None:
    """Delete those that no file refers to, and the model output cached for them."""
    if not database.scalar(select(exists().where(_blobs.doubtful))):  # with nothing to do, take no write lock
        return
    with database.write() as connection:
        doubtful = select(_blobs.digest).where(_blobs.doubtful).order_by(_blobs.digest).with_for_update()
        for digest in connection.scalars(doubtful).all():
            if connection.scalar(select(exists().where(_files.digest == digest))):
                mark_blobs(connection, [digest], doubtful=False)
            else:
                connection.execute(delete(schema.blobs).where(_blobs.digest == digest))
                blobs.delete(digest)
