"""Passwords in the questions that are already logged are masked, as new ones are."""

from typing import TYPE_CHECKING, Any

from sqlalchemy import column, select, table

from proctor.storage.format import note_forgotten_bytes
from proctor.text.credentials import masked

if TYPE_CHECKING:
    from alembic.operations import Operations


def upgrade_tables(op: "Operations") -> None:
    connection, details = op.get_bind(), table("ledger_details", column("entry"), column("question"))
    logged = connection.execute(select(details).where(details.c.question.is_not(None)))
    changed = {entry: safe for entry, question in logged if (safe := masked(question)) != question}
    for entry, safe in changed.items():
        connection.execute(details.update().where(details.c.entry == entry).values(question=safe))
    if changed:
        note_forgotten_bytes(connection)


def upgrade_row(name: str, row: dict[str, Any]) -> None:
    if name == "ledger_details" and row["question"]:
        row["question"] = masked(row["question"])
