"""Each question in the ledger gains its rung of the cascade, which follows from its tier and reason."""

from typing import TYPE_CHECKING, Any

from sqlalchemy import Column, Text, case, column, table

if TYPE_CHECKING:
    from alembic.operations import Operations

_RUNGS = (  # the first whose tier and reason fit; an empty reason fits all
    ("visual", "long_history", "note"),
    ("visual", "model_request", "look"),
    ("visual", "", "picture"),
    ("text", "nothing_remembered", "pins"),
    ("text", "nothing_relevant", "profile"),
    ("text", "", "text"),
)


def upgrade_tables(op: "Operations") -> None:
    op.add_column("ledger", Column("rung", Text))
    ledger = table("ledger", *(column(name, Text) for name in ("tier", "reason", "rung")))
    rungs = [((ledger.c.tier == tier) & ledger.c.reason.endswith(reason), rung) for tier, reason, rung in _RUNGS]
    op.execute(ledger.update().values(rung=case(*rungs)))
    # These sums are labelled "operation tier modality reason", and the rung becomes a fifth word.
    sums = table("ledger_rollups", column("facet", Text), column("label", Text))
    labelled = [(sums.c.label.like(f"% {tier} % %{reason}"), rung) for tier, reason, rung in _RUNGS]
    op.execute(sums.update().where(sums.c.facet == "kind").values(label=sums.c.label + " " + case(*labelled, else_="")))


def upgrade_row(name: str, row: dict[str, Any]) -> None:
    if name == "ledger":
        fitting = (rung for tier, reason, rung in _RUNGS if tier == row["tier"] and reason in ("", row["reason"]))
        row.setdefault("rung", next(fitting, None))
