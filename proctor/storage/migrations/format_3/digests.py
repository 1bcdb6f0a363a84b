"""The manager keeps a digest of each user."""

from typing import TYPE_CHECKING

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Text

if TYPE_CHECKING:
    from alembic.operations import Operations


def upgrade_tables(op: "Operations") -> None:
    key = BigInteger().with_variant(Integer, "sqlite")
    op.create_table(
        "digest_lines",
        Column("passage", key, ForeignKey("passages.key", ondelete="CASCADE"), primary_key=True),
        Column("owner", key, ForeignKey("owners.key", ondelete="CASCADE"), nullable=False, index=True),
        Column("section", Text, nullable=False),
        Column("struck", Boolean, nullable=False),
    )
