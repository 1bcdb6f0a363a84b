"""Turns note what their replies were given, and took. Older turns have no such record, and are never edited."""

from typing import TYPE_CHECKING

from sqlalchemy import JSON, BigInteger, Boolean, Column, ForeignKey, Integer, false

if TYPE_CHECKING:
    from alembic.operations import Operations


def upgrade_tables(op: "Operations") -> None:
    key = BigInteger().with_variant(Integer, "sqlite")
    op.add_column("turns", Column("given", JSON))
    op.add_column("removals", Column("withdrawn", Boolean, nullable=False, server_default=false()))
    op.create_table(
        "echoes",
        Column("passage", key, ForeignKey("passages.key", ondelete="CASCADE"), nullable=False, index=True),
        Column("source", BigInteger, nullable=False, index=True),
        Column("picture", BigInteger, index=True),
        Column("start", Integer, nullable=False),
        Column("stop", Integer, nullable=False),
        Column("copied", Boolean, nullable=False),
    )
