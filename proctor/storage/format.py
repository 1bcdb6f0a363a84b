"""The format version, and the settings that a store keeps about itself."""

import uuid
from typing import Any

from sqlalchemy import Connection, bindparam, inspect, select

from proctor.errors import StoreError
from proctor.storage import schema
from proctor.storage.database import FORGETTING, Database, upsert

FORMAT = 3
"""Of stores and archives alike, and of the JSON in them. `migrations/format_N.py` is the step that leads to each."""

FIRST_EMBEDDER, FIRST_ENCODER = "intfloat/e5-small-v2", "google/siglip-base-patch16-224"
"""The default models of formats 1 and 2. A store keeps them until `proctor reindex` moves it."""

HOLDS_FORGOTTEN_BYTES = "holds_forgotten_bytes"
_SETTING = select(schema.settings.c.value).where(schema.settings.c.name == bindparam("name"))


def read_setting(connection: Connection, name: str) -> Any:
    return connection.scalar(_SETTING, {"name": name})


def write_setting(connection: Connection, name: str, value: Any, *, replace: bool = True) -> None:
    statement = upsert(connection, schema.settings).values(name=name, value=value)
    if replace:
        connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_={"value": value}))
    else:
        connection.execute(statement.on_conflict_do_nothing())


def note_forgotten_bytes(connection: Connection) -> None:
    """Have an embedded catalog scrubbed soon after this transaction."""
    if connection.dialect.name == "sqlite":
        write_setting(connection, HOLDS_FORGOTTEN_BYTES, uuid.uuid4().hex)
        connection.info[FORGETTING] = True


def holds_store(database: Database) -> bool:
    with database.read() as connection:
        return stored_format(connection) is not None


def stored_format(connection: Connection) -> int | None:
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
