"""The format version, and the settings that a store keeps about itself."""

import uuid
from collections.abc import Callable
from typing import Any

from filelock import FileLock
from sqlalchemy import Connection, func, inspect, select

from proctor.errors import StoreError
from proctor.storage import ledger_schema, schema
from proctor.storage.database import Database, upsert

FORMAT = 1
MIGRATIONS: dict[int, Callable[[Connection], None]] = {}
"""Each step takes a store from the version that is its key to the next one."""

HOLDS_FORGOTTEN_BYTES = "holds_forgotten_bytes"
_SCHEMA_LOCK = 0x70726F63  # any number that all of Proctor's processes agree on


def read_setting(connection: Connection, name: str) -> Any:
    return connection.scalar(select(schema.settings.c.value).where(schema.settings.c.name == name))


def write_setting(connection: Connection, name: str, value: Any, *, replace: bool = True) -> None:
    statement = upsert(connection, schema.settings).values(name=name, value=value)
    if replace:
        connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_={"value": value}))
    else:
        connection.execute(statement.on_conflict_do_nothing())


def note_forgotten_bytes(connection: Connection) -> None:
    """Have an embedded catalog scrubbed when it is next closed."""
    if connection.dialect.name == "sqlite":
        write_setting(connection, HOLDS_FORGOTTEN_BYTES, True)


def prepare(database: Database) -> None:
    """Create the tables or migrate them. A store from a newer release is refused before anything is written."""
    with database.read() as connection:
        if _stored_format(connection) == FORMAT:
            return
        if database.embedded:
            with FileLock(f"{database.url.database}.lock"):  # this pragma does not wait for other processes
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
    with database.write() as connection:
        if not database.embedded:
            connection.execute(select(func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
        version = _stored_format(connection)
        if version is None:
            ledger_schema.metadata.create_all(connection, checkfirst=False)
            write_setting(connection, "store", uuid.uuid4().hex)
        for step in range(version or FORMAT, FORMAT):
            MIGRATIONS[step](connection)
        write_setting(connection, "format", FORMAT)


def holds_store(database: Database) -> bool:
    with database.read() as connection:
        return _stored_format(connection) is not None


def _stored_format(connection: Connection) -> int | None:
    if not inspect(connection).has_table(schema.settings.name):
        return None
    columns = {column["name"] for column in inspect(connection).get_columns(schema.settings.name)}
    version: int | None = read_setting(connection, "format") if {"name", "value"} <= columns else None
    if version is None:
        raise StoreError("This database holds another program's tables. Give Proctor a database of its own.")
    if version > FORMAT:
        raise StoreError(
            f"This memory has format {version}, and this release of Proctor reads up to format {FORMAT}. "
            "Upgrade Proctor to open it. Nothing was changed."
        )
    return version
