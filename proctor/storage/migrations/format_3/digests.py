"""The manager keeps a digest of each user, and its jobs are for a user, where they were for a session."""

from typing import TYPE_CHECKING

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Text, column, delete, table

from proctor.storage import queue, schema
from proctor.storage.change import Change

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
    jobs = table("jobs", column("kind"), column("subject"))
    op.execute(jobs.update().where(jobs.c.kind == "organise").values(subject=-jobs.c.subject))  # out of the users' way


def upgrade_user(change: Change) -> None:
    of_sessions = delete(schema.jobs).filter_by(kind="organise", owner=change.owner)
    if change.connection.execute(of_sessions).rowcount:
        queue.enqueue(change, ["organise"])
