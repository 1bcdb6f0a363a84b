"""Reading an archive into a store, one transaction for each user."""

import base64
import math
import re
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any, get_args

import numpy as np
from pydantic import TypeAdapter
from sqlalchemy import JSON, BigInteger, Column, ColumnDefault, Connection, Table, case, delete, insert, select
from sqlalchemy.exc import IntegrityError

from proctor.errors import InputError, ProctorError
from proctor.ingest.surrogate import Surrogate
from proctor.ledger.rollups import add_entry, spender_of
from proctor.maintenance.archive import CARRIED, Archive, Manifest, Moved, Progress, carried_columns
from proctor.retrieval.recipes import with_keys
from proctor.storage import ledger_schema, schema
from proctor.storage.blobs import doubt_blobs, mark_blobs
from proctor.storage.change import Change, recount
from proctor.storage.database import filling, upsert
from proctor.storage.derived.filing import SECTIONS
from proctor.storage.embedder import is_same_model
from proctor.storage.format import read_setting, write_setting
from proctor.storage.migrations.upgrade import TERMS_VERSION, Row, Step, upgrade_user
from proctor.storage.queue import KINDS
from proctor.storage.records import (
    PICTURE_KINDS,
    STORES,
    Kind,
    content_digest,
    unpack_matrix,
    unpack_terms,
    unpack_vector,
)
from proctor.storage.store import Store
from proctor.visual.notes import Note

_TRACED_PAIRS = {"reranked": "passages", "looks": "pictures"}
_ROWS_AT_ONCE = 200
_DIGEST = re.compile("[0-9a-f]{64}")
_SHAPES: dict[type, TypeAdapter[Any]] = {Note: TypeAdapter(Note), Surrogate: TypeAdapter(Surrogate)}
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError)


class Keys:
    """A reference is looked up among the part's own rows only, so none can reach another user's."""

    def __init__(self) -> None:
        self.by_table: defaultdict[str, dict[int, int]] = defaultdict(dict)
        self._lineages: defaultdict[str, str] = defaultdict(lambda: uuid.uuid4().hex)

    def remap(self, table: Table, row: Row, owner: int | None) -> Row:
        """Raises LookupError if the row refers to one that the part lacks."""
        for link in table.foreign_keys:
            if link.column.name == "key" and row.get(name := link.parent.name) is not None:
                row[name] = self.by_table[link.column.table.name][row[name]]
        for column in table.c:
            if row.get(column.name) is not None and "refers_to" in column.info:
                row[column.name] = self._loose(column.info["refers_to"], row[column.name])
            elif row.get(column.name) is not None and "remap" in column.info:
                row[column.name] = column.info["remap"](row[column.name], self._loose)
        match table.name:
            case "pictures" if row["kind"] == "note":
                row["surrogate"]["sessions"] = [self._loose("sessions", key) for key in row["surrogate"]["sessions"]]
            case "memory_entries":
                row["first_turn"] = self._loose("turns", row["first_turn"])
                row["lineage"] = self._lineages[row["lineage"]]
            case "jobs" if row["kind"] == "organise" and row["session"]:  # before format 3, whose step replaces it
                row["subject"] = -row["session"]
            case "jobs":
                row["subject"] = row["picture"] or row["session"] or owner
            case "ledger":
                row |= {"picture": self._loose("pictures", row["picture"]), "file": self._loose("files", row["file"])}
            case "ledger_details":
                self._remap_trace(row["trace"])
        return row

    def _remap_trace(self, trace: dict[str, Any]) -> None:
        for name in trace.keys() & _TRACED_PAIRS:
            trace[name] = [(self._loose(_TRACED_PAIRS[name], key), score) for key, score in trace[name]]
        if "recipe" in trace:
            new_passage, new_picture = (partial(self._loose, table) for table in ("passages", "pictures"))
            trace["recipe"] = with_keys(trace["recipe"], new_passage, new_picture)
            if "later" in trace:
                trace["later"] = [(rung, with_keys(it, new_passage, new_picture)) for rung, it in trace["later"]]

    def _loose(self, table: str, key: Any) -> Any:
        """For a reference that may outlive its row. That of a forgotten one turns negative, and so names nothing."""
        return None if key is None else self.by_table[table].get(key, -abs(key))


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
        for name in filter(None, (parts[number].user for number in left)):
            if connection.scalar(select(schema.owners.c.key).filter_by(name=name)):
                raise _already_here(name)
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


def _already_here(user: str) -> InputError:
    return InputError(
        f"This memory already has the user {user}, and an import never merges. Import other users with --user, "
        "or remove this one first with `proctor forget --everything`."
    )


def _stage_blobs(store: Store, archive: Archive, part: int) -> set[str]:
    """Noted as doubtful first, so that a sweep takes them if the part does not get in."""
    digests = {row["digest"] for row in checked_rows(archive, part, schema.files)}
    doubt_blobs(store.database, digests)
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
    mark_blobs(connection, digests, doubtful=False)
    for digest in digests:
        if not store.blobs.has(digest):  # a sweep took the staged copy
            store.blobs.put(digest, archive.blob(digest))
    keys = Keys()
    for table in CARRIED:
        if change is None and table is schema.jobs:  # with no turns, they have nothing to work on
            continue
        try:
            for rows in filling(checked_rows(archive, part, table), lambda _: 1, _ROWS_AT_ONCE):
                if table is schema.model_outputs and not digests.issuperset(row["digest"] for row in rows):
                    raise LookupError
                _insert_rows(connection, table, rows, keys, local)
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
        keeping = adding.on_conflict_do_update(index_elements=["spender", "day"], set_={"picos": greater})
        connection.execute(keeping, rows)
    else:
        connection.execute(insert(table), rows)


def checked_rows(archive: Archive, part: int, table: Table) -> Iterator[Row]:
    names, embedder = carried_columns(table), archive.manifest.embedder
    for number, given in enumerate(archive.rows(part, table.name), 1):
        try:
            if archive.is_older:
                _upgrade(given, table, archive.steps)
            row = {name: _value(table.c[name], given[name]) for name in names}
            sound = len(given) == len(names) and _is_sound(table.name, row, len(embedder.probe) if embedder else 0)
        except MALFORMED:  # its message could quote the row
            sound = False
        if not sound:
            raise archive.damaged(f"row {number} of {table.name} is malformed")
        yield row


def _upgrade(row: Row, table: Table, steps: Sequence[Step]) -> None:
    for step in steps:
        step.upgrade_row(table.name, row)
        for name, value in row.items():
            if value is not None and (upgrade := step.upgrade_json.get(f"{table.name}.{name}")):
                row[name] = upgrade(value)
    for column in (table.c[name] for name in carried_columns(table) if name not in row):
        if isinstance(column.default, ColumnDefault) and column.default.is_scalar:
            row[column.name] = column.default.arg
        elif column.nullable:
            row[column.name] = None


def _value(column: Column[Any], value: Any) -> Any:
    if isinstance(column.type, JSON) or (value is None and column.nullable):
        return value
    kind = column.type.python_type
    if kind is bytes:
        return base64.b64decode(value, validate=True)
    if kind is float and type(value) in (int, float) and math.isfinite(value):
        return value
    if kind is int and type(value) is int and abs(value) < 2 ** (63 if isinstance(column.type, BigInteger) else 31):
        return value
    if kind is str and type(value) is str and b"\0" not in value.encode():
        return value
    if kind is bool and type(value) is bool:
        return value
    raise ValueError(column.name)


def _is_sound(table: str, row: Row, width: int) -> bool:
    if "at" in row:
        datetime.fromisoformat(row["at"])
    match table:
        case "turns":
            said = row["messages"]
            return isinstance(said, list) and all(type(it["speaker"]) is type(it["text"]) is str for it in said)
        case "files" | "model_outputs":
            return bool(_DIGEST.fullmatch(row["digest"]))
        case "pictures":
            shape, is_note = (Note, True) if row["kind"] == "note" else (Surrogate, False)
            _SHAPES[shape].validate_python(vars(shape(**row["surrogate"])))
            has_vectors = row["vectors"] is None or unpack_matrix(row["vectors"]).size > 0
            is_placed = (row["file"] is None) == is_note and min(row["width"], row["height"]) > 0
            return row["kind"] in PICTURE_KINDS and has_vectors and is_placed
        case "passages":
            vector, terms = unpack_vector(row["vector"]), unpack_terms(row["terms"])
            has_vector = len(vector) == width > 0 and bool(np.isfinite(vector).all())
            has_terms = bool((terms >= 0).all()) and len(set(terms[:, 0].tolist())) == len(terms)
            return row["kind"] in get_args(Kind) and has_vector and has_terms
        case "memory_entries":
            return row["store"] in STORES
        case "digest_lines":
            return row["section"] in SECTIONS
        case "jobs":
            return row["kind"] in KINDS
        case "ledger_tags":
            return bool(row["name"])  # under no name, it would count towards the user whom its value names
        case "ledger_details":
            return isinstance(row["trace"], dict)
    return True
