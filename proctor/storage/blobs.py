"""Original files, by content hash."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from proctor.errors import StoreError
from proctor.storage.records import content_digest


class MissingBlobError(StoreError):
    """A file that the catalog knows is gone from the blob store, or damaged."""


class Blobs:
    def __init__(self, location: str | Path) -> None:
        if isinstance(location, Path):  # a folder's name must not be read as a URL
            self._files, self._root = LocalFileSystem(), location.as_posix()
        else:
            self._files, self._root = fsspec.url_to_fs(location, use_listings_cache=False)

    def put(self, digest: str, data: bytes) -> None:
        with self._explained():
            if isinstance(self._files, LocalFileSystem):
                _write_durably(Path(self._path(digest)), data)
            else:
                self._files.pipe_file(self._path(digest), data)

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
            yield
        except StoreError:
            raise
        except Exception as error:  # each fsspec back end raises its own client's errors
            raise StoreError(
                f"The files at {self._root} could not be read or written: {error}. "
                "Check that the place can be reached and has space, then try again."
            ) from error


def _write_durably(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}")
    try:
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
