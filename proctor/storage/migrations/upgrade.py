"""Creating a store's tables, or upgrading them in one transaction: whatever stops it leaves the old store as it was."""

import logging
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, bindparam, select, update

from proctor.errors import StoreError
from proctor.storage import ledger_schema, schema  # noqa: F401 - it adds the ledger's tables to the schema
from proctor.storage.change import Change, recount
from proctor.storage.database import Database, batches
from proctor.storage.format import FORMAT, read_setting, stored_format, write_setting
from proctor.storage.records import pack_terms, searchable
from proctor.text.names import file_handle
from proctor.text.terms import count_terms

if TYPE_CHECKING:
    from alembic.operations import Operations

logger = logging.getLogger(__name__)

_passages, _files = schema.passages.c, schema.files.c
Row = dict[str, Any]
TERMS_VERSION = 2
"""Raise it when `count_terms` or `file_handle` gives a new result. Stores and archives are then hashed anew."""

_REHASH = update(schema.passages).where(_passages.key == bindparam("passage")).values(terms=bindparam("hashed"))


@dataclass(frozen=True)
class Step:
    """One change of format. Its module defines whichever of these it needs."""

    upgrade_tables: Callable[["Operations"], None] = lambda _: None
    """Changes a store's tables. It spells them out, and does not use the schema, which later formats change."""

    upgrade_row: Callable[[str, Row], None] = lambda _table, _row: None
    """Changes an archive's row in place, given its table's name. A new column with a default or null needs none."""

    upgrade_json: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    """By "table.column", gives a JSON value its new shape, in stores and archives. So JSON has the format's version."""

    upgrade_user: Callable[[Change], None] = lambda _: None
    """Runs for each user of a store or an archive once all tables are today's, so it may use the schema."""


def step_names(after: int = 1) -> list[str]:
    """Of the modules that lead from that format to today's, in order."""
    return [f"format_{number}" for number in range(after + 1, FORMAT + 1)]


def load_step(name: str) -> Step:
    defined = vars(import_module(f"{__package__}.{name}"))
    return Step(**{hook.name: defined[hook.name] for hook in fields(Step) if hook.name in defined})


def prepare(database: Database, names: Sequence[str] | None = None, load: Callable[[str], Step] = load_step) -> None:
    """Run those of the named steps, by default all, that the store has not had. A newer store is refused untouched."""
    names = step_names() if names is None else names
    with database.read() as connection:
        if stored_format(connection) == FORMAT and not _owed(connection, names) and _has_todays_terms(connection):
            return
    with database.restructuring() as connection:
        if (version := stored_format(connection)) is None:  # asked again, since another process may have come first
            schema.metadata.create_all(connection, checkfirst=False)
            write_setting(connection, "store", uuid.uuid4().hex)
        else:
            logger.info("Upgrading the memory at %s from format %d.", database.place, version)
            _upgrade(connection, [load(name) for name in _owed(connection, names)])
        for name, value in (("format", FORMAT), ("steps", list(names)), ("terms", TERMS_VERSION)):
            write_setting(connection, name, value)


def _owed(connection: Connection, names: Sequence[str]) -> list[str]:
    done = [name.partition(".")[0] for name in read_setting(connection, "steps") or []]  # format 2 was in parts
    return [name for name in names if name not in done]


def _has_todays_terms(connection: Connection) -> bool:
    version = read_setting(connection, "terms") or 1
    if version > TERMS_VERSION:
        raise StoreError("A later release of Proctor indexed this memory's words. Upgrade Proctor to open it.")
    return version == TERMS_VERSION


def _upgrade(connection: Connection, steps: Sequence[Step]) -> None:
    from proctor.storage.migrations.operations import operations_on, rewrite_json

    dangling = _dangling_rows(connection)
    with operations_on(connection) as operations:
        for step in steps:
            step.upgrade_tables(operations)
            for column, upgrade in step.upgrade_json.items():
                rewrite_json(connection, column, upgrade)
    needs_rehash, owners = not _has_todays_terms(connection), schema.owners.c
    for owner in connection.scalars(select(owners.key).where(owners.name.is_not(None)).order_by(owners.key)).all():
        upgrade_user(Change(connection, owner), steps, needs_rehash=needs_rehash)
    if _dangling_rows(connection) > dangling:
        raise StoreError("An upgrade would have left rows that refer to none, so nothing was changed. Report this.")


def upgrade_user(change: Change, steps: Sequence[Step], *, needs_rehash: bool) -> None:
    if needs_rehash:
        rehash(change)
    for step in steps:
        step.upgrade_user(change)


def _dangling_rows(connection: Connection) -> int:
    """SQLite's foreign keys are off meanwhile, so they are checked here."""
    is_sqlite = connection.dialect.name == "sqlite"
    return len(connection.exec_driver_sql("PRAGMA foreign_key_check").all()) if is_sqlite else 0


def rehash(change: Change) -> None:
    """Passages whose terms change get the new version, so that an index on a server takes them again."""
    connection = change.connection
    texts = select(_passages.key, _passages.context, _passages.text, _passages.terms)
    for keys in batches(connection.scalars(select(_passages.key).where(_passages.owner == change.owner)).all()):
        changed = [
            {"passage": row.key, "hashed": hashed}
            for row in connection.execute(texts.where(_passages.key.in_(keys))).all()
            if (hashed := pack_terms(count_terms(searchable(row.context, row.text)))) != row.terms
        ]
        if changed:
            connection.execute(_REHASH.values(version=change.version), changed)
    for key, name in connection.execute(select(_files.key, _files.name).where(_files.owner == change.owner)).all():
        connection.execute(update(schema.files).where(_files.key == key).values(handle=file_handle(name)))
    recount(change)
