"""Writing an archive. It shows the catalog at one moment, and others may write meanwhile."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sqlalchemy import Connection, func, select, union

from proctor.errors import InputError, StoreError
from proctor.ledger.posting import post_or_warn
from proctor.ledger.rollups import spender_of
from proctor.maintenance.archive import CARRIED, ArchiveWriter, Manifest, Part, rows_of, write_archive
from proctor.storage import ledger_schema, schema
from proctor.storage.blobs import MissingBlobError
from proctor.storage.database import snapshot
from proctor.storage.format import FORMAT, read_setting
from proctor.storage.migrations.upgrade import TERMS_VERSION
from proctor.storage.store import Store

Progress = Callable[[int], None]
"""Called with the number of users that are left."""


@dataclass(frozen=True)
class Moved:
    users: list[str]
    turns: int
    files: int
    jobs: int

    @classmethod
    def of(cls, parts: Sequence[Part]) -> Self:
        turns, files, jobs = (sum(part.rows[table] for part in parts) for table in ("turns", "files", "jobs"))
        return cls([part.user for part in parts if part.user is not None], turns, files, jobs)


def export_archive(store: Store, path: Path, user: str | None = None, progress: Progress | None = None) -> Moved:
    """One user or, with none, the whole store."""
    post_or_warn(store.database)
    with snapshot(store.database) as connection:
        known = _users(connection)
        if user is not None and user not in known:
            raise InputError(f"Nothing is stored for {user}. Check the name.")
        users: list[str | None] = [*known, None] if user is None else [user]
        parts, written = list[Part](), set[str]()
        with write_archive(path) as archive:
            for number, name in enumerate(users):
                if progress:
                    progress(len(users) - number)
                parts.append(_write_part(connection, archive, number, name))
                _write_blobs(connection, store, archive, name, written)
            models = {name: read_setting(connection, name) for name in ("embedder", "vision", "encoder")}
            manifest = Manifest(proctor_archive=FORMAT, terms=TERMS_VERSION, id=uuid.uuid4().hex, parts=parts, **models)
            archive.write_manifest(manifest)
    return Moved.of(parts)


def _users(connection: Connection) -> list[str]:
    """Also those who have only asked."""
    names = connection.scalars(union(select(schema.owners.c.name), select(ledger_schema.entries.c.user)))
    return sorted(name for name in names if name is not None)


def _write_part(connection: Connection, archive: ArchiveWriter, number: int, user: str | None) -> Part:
    spender, counts = None if user is None else spender_of(connection, user), {}
    for table in CARRIED:
        with connection.execute(rows_of(table, user, spender).execution_options(yield_per=200)) as rows:
            counts[table.name] = archive.write_rows(number, table.name, (row._asdict() for row in rows))
    return Part(user=user, rows=counts)


def _write_blobs(
    connection: Connection, store: Store, archive: ArchiveWriter, user: str | None, written: set[str]
) -> None:
    files = schema.files.c
    theirs = select(files.digest, func.min(files.name)).join(schema.owners).where(schema.owners.c.name == user)
    for digest, name in connection.execute(theirs.group_by(files.digest)).all():
        if digest not in written:
            try:
                archive.write_blob(digest, store.blobs.get(digest, name))
            except MissingBlobError as error:
                raise StoreError(
                    f"{name}, a file of {user}, is missing or damaged, or was forgotten just now, so nothing was "
                    "exported. Run `proctor check`, then export again."
                ) from error
            written.add(digest)
