"""Reading an archive into a store, one transaction for each user."""

import itertools
import uuid
from collections.abc import Iterator

from sqlalchemy import Connection, Table, case, delete, insert, select
from sqlalchemy.exc import IntegrityError

from proctor.errors import InputError, ProctorError
from proctor.ledger.rollups import add_entry, spender_of
from proctor.maintenance.transfer.archive import Archive, Manifest
from proctor.maintenance.transfer.exports import Moved, Progress
from proctor.maintenance.transfer.keys import Keys
from proctor.maintenance.transfer.rows import MALFORMED, checked_rows
from proctor.maintenance.transfer.tables import CARRIED
from proctor.storage import ledger_schema, schema
from proctor.storage.blob_marks import mark_blobs
from proctor.storage.bound_embedder import is_same_model
from proctor.storage.change import Change
from proctor.storage.counters import recount
from proctor.storage.database import upsert
from proctor.storage.format import read_setting, write_setting
from proctor.storage.migrations.steps import Row
from proctor.storage.migrations.stores import upgrade_user
from proctor.storage.migrations.terms import TERMS_VERSION
from proctor.storage.records import content_digest
from proctor.storage.store import Store

_ROWS_AT_ONCE = 200


def import_archive(store: Store, archive: Archive, user: str | None = None, progress: Progress | None = None) -> Moved:
    """All of its users, or one. After a failure the same call goes on from the user that it stopped at."""
    parts = archive.manifest.parts
    names = {table.name for table in CARRIED}
    least = {"turns", "files", "jobs"} if archive.is_older else names
    if not all(least <= part.rows.keys() <= names for part in parts):
        raise archive.damaged("its manifest lists the wrong tables")
    chosen = [number for number, part in enumerate(parts) if user in (None, part.user)]
    if user is not None and not chosen:
        raise InputError(f"{archive.path} holds nothing of {user}. Check the name.")
    bookmark = f"import {content_digest(f'{archive.manifest.id} {user}'.encode())}"
    with store.database.read() as connection:
        left = chosen[read_setting(connection, bookmark) or 0 :]
        _check_embedder(connection, archive.manifest)
        for number in left:
            _check_is_new(connection, parts[number].user)
    for done, number in enumerate(left):
        if progress:
            progress(len(left) - done)
        try:
            digests = _stage_blobs(store, archive, number)
            with store.database.write() as connection:
                _insert_part(connection, store, archive, number, digests)
                connection.execute(delete(schema.settings).where(schema.settings.c.name == bookmark))
                if number != left[-1]:
                    write_setting(connection, bookmark, len(chosen) - len(left) + done + 1)
        except ProctorError as error:
            if done:
                raise type(error)(f"{error} The first {done:,} user(s) are in; the same command goes on.") from error
            raise
    if archive.manifest.encoder not in (None, store.setting("encoder")):
        store.pictures.replace_vectors_of(archive.manifest.encoder)
    return Moved.of([parts[number] for number in left])


def _check_embedder(connection: Connection, manifest: Manifest) -> None:
    ours, theirs = read_setting(connection, "embedder"), manifest.embedder
    if ours is None or theirs is None:
        return
    if not is_same_model(ours, vars(theirs)):
        other = f"another {theirs.name}, which gives different vectors" if ours["name"] == theirs.name else theirs.name
        raise InputError(
            f"This memory was embedded with {ours['name']}, but the archive with {other}. Import it into a new "
            "memory, move that to this one's embedder with `proctor reindex --embedder`, and export it again."
        )


def _check_is_new(connection: Connection, user: str | None) -> None:
    if user is not None and connection.scalar(select(schema.owners.c.key).where(schema.owners.c.name == user)):
        raise _already_here(user)


def _already_here(user: str) -> InputError:
    return InputError(
        f"This memory already has the user {user}, and an import never merges. Import other users with --user, "
        "or remove this one first with `proctor forget --everything`."
    )


def _stage_blobs(store: Store, archive: Archive, part: int) -> set[str]:
    """Noted as doubtful first, so that a sweep takes them if the part does not get in."""
    digests = {row["digest"] for row in checked_rows(archive, part, schema.files)}
    with store.database.write() as connection:
        mark_blobs(connection, list(digests), doubtful=True)
    for digest in digests:
        data = archive.blob(digest)  # even if we hold it: naming a digest must not be enough to get another's file
        if not store.blobs.is_intact(digest):
            store.blobs.put(digest, data)
    return digests


def _insert_part(connection: Connection, store: Store, archive: Archive, part: int, digests: set[str]) -> None:
    manifest, (user, counts) = archive.manifest, (archive.manifest.parts[part].user, archive.manifest.parts[part].rows)
    if manifest.embedder is not None:
        write_setting(connection, "embedder", {"id": uuid.uuid4().hex, **vars(manifest.embedder)}, replace=False)
        _check_embedder(connection, manifest)
    for name, model in (("vision", manifest.vision), ("encoder", manifest.encoder)):
        if model is not None:
            write_setting(connection, name, model, replace=False)
    local: Row = {"user": user, "spender": None if user is None else spender_of(connection, user)}
    has_memory = any(counts.get(table.name) for table in CARRIED if "owner" in table.c and table is not schema.jobs)
    change = Change.for_user(connection, user) if user is not None and has_memory else None
    if change is not None:
        if change.version > 1:  # someone else wrote for them since we looked
            raise _already_here(change.user)
        local |= {"owner": change.owner, "version": change.version}
    mark_blobs(connection, list(digests), doubtful=False)
    for digest in digests:
        if not store.blobs.has(digest):  # a sweep took the staged copy
            store.blobs.put(digest, archive.blob(digest))
    keys = Keys()
    for table in CARRIED:
        if change is None and table is schema.jobs:  # with no turns, they have nothing to work on
            continue
        try:
            for rows in _in_batches(checked_rows(archive, part, table)):
                if table is schema.model_outputs and not digests.issuperset(row["digest"] for row in rows):
                    raise LookupError
                _insert_rows(connection, table, rows, keys, local)
            keys.link_within_tables(connection)
        except ProctorError:
            raise
        except (*MALFORMED, IntegrityError) as error:
            raise archive.damaged(f"the rows of {table.name} do not fit together with the others") from error
    for entry in keys.by_table[ledger_schema.entries.name].values():
        add_entry(connection, entry)
    if change is not None:
        recount(change)
        upgrade_user(change, archive.steps, needs_rehash=manifest.terms != TERMS_VERSION)


def _insert_rows(connection: Connection, table: Table, rows: list[Row], keys: Keys, local: Row) -> None:
    ours = {name: value for name, value in local.items() if name in table.c}
    rows = [keys.remap(table, row, local.get("owner")) | ours for row in rows]
    if "key" in table.c:
        old = [row.pop("key") for row in rows]
        new = connection.scalars(insert(table).returning(table.c.key, sort_by_parameter_order=True), rows)
        keys.by_table[table.name].update(zip(old, new, strict=True))
    elif table is schema.model_outputs:
        connection.execute(upsert(connection, table).on_conflict_do_nothing(), rows)
    elif table is ledger_schema.spending:  # a user who comes back is neither charged twice nor let off
        adding = upsert(connection, table)
        greater = case((adding.excluded.picos > table.c.picos, adding.excluded.picos), else_=table.c.picos)
        connection.execute(
            adding.on_conflict_do_update(index_elements=["spender", "day"], set_={"picos": greater}), rows
        )
    else:
        connection.execute(insert(table), rows)


def _in_batches(rows: Iterator[Row]) -> Iterator[list[Row]]:
    while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        yield batch
