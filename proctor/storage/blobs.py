"""Original files, by content hash."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

from fsspec.implementations.local import LocalFileSystem

from proctor import forks
from proctor.errors import ProctorError, StoreError
from proctor.storage.records import content_digest
from proctor.storage.services import Address, from_extra

_DIGEST = re.compile(r"[0-9a-f]{64}")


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
        with self._explained():
            try:
                self._files.cat_file(self.mark)  # `exists` would take a refusal for absence
            except FileNotFoundError:
                return False
        return True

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

    def _intact_copy(self, digest: str) -> bytes | None:
        with self._explained():
            try:
                data: bytes = self._files.cat_file(self._path(digest))
            except FileNotFoundError:
                return None
        return data if content_digest(data) == digest else None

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
