"""From format 1 to format 2. Older ledger entries add nothing to the new sums, so the rollups stay true."""

from datetime import datetime
from typing import TYPE_CHECKING

from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Integer, bindparam, delete, select, text, update

from proctor.storage import schema
from proctor.storage.change import Change
from proctor.storage.records import timestamp

if TYPE_CHECKING:
    from alembic.operations import Operations

_AMOUNTS: dict[str, dict[str, type[Integer]]] = {
    "ledger": {"tokens_if_filled": Integer},
    "ledger_calls": {"rest_tokens": Integer, "rest_picos": BigInteger},
    "ledger_rollups": {"more_if_filled": BigInteger, "rest_tokens": BigInteger, "rest_picos": BigInteger},
}


def upgrade_tables(op: "Operations") -> None:
    op.add_column("ledger", Column("receipt", BigInteger))
    op.create_index("ix_ledger_receipt", "ledger", ["receipt"])
    for table, columns in _AMOUNTS.items():
        for name, kind in columns.items():
            op.add_column(table, Column(name, kind, nullable=False, server_default="0"))

    op.drop_index("jobs_in_order", "jobs")
    op.create_index("jobs_by_turns", "jobs", ["failed", "owner", "priority", "key"])
    op.create_index("pictures_by_page", "pictures", ["file", "page"])
    stating = text("tags LIKE '%statement%'")
    op.create_index(
        "passages_stating", "passages", ["owner", "version", "turn"], sqlite_where=stating, postgresql_where=stating
    )

    key = BigInteger().with_variant(Integer, "sqlite")
    op.add_column("turns", Column("metadata", JSON, nullable=False, server_default="{}"))
    op.create_table(
        "large_turns",
        Column("turn", key, ForeignKey("turns.key", ondelete="CASCADE"), primary_key=True),
        Column("owner", key, ForeignKey("owners.key", ondelete="CASCADE"), nullable=False, index=True),
        Column("session", key, ForeignKey("sessions.key", ondelete="CASCADE"), nullable=False, index=True),
        Column("version", BigInteger),
        Column("touched", Double, nullable=False),
    )


def upgrade_user(change: Change) -> None:
    turns, connection = schema.turns.c, change.connection
    # No `close` should wait for the encoding of notes that format 1 had queued.
    connection.execute(delete(schema.jobs).filter_by(owner=change.owner, kind="encode_note"))
    # The manager's core entries join the profile.
    core = update(schema.passages).filter_by(owner=change.owner, tags="entry core")
    connection.execute(core.values(tags="entry core statement", version=change.version))
    # A time with no offset is local, and no longer UTC.
    rows = connection.execute(select(turns.key, turns.at, turns.timestamp).where(turns.owner == change.owner))
    moved = [
        {"turn": key, "time": time} for key, at, old in rows if (time := timestamp(datetime.fromisoformat(at))) != old
    ]
    if moved:
        move = update(schema.turns).where(turns.key == bindparam("turn")).values(timestamp=bindparam("time"))
        connection.execute(move, moved)
