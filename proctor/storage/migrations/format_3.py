"""From format 2 to format 3. Older turns have no record of what their replies were given, and are never edited."""

import re
from datetime import datetime
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from proctor.storage import queue, schema
from proctor.storage.change import Change
from proctor.storage.database import batches
from proctor.storage.format import FIRST_ENCODER, note_forgotten_bytes, write_setting
from proctor.storage.migrations.upgrade import rehash
from proctor.text.credentials import masked
from proctor.text.dates import days_spanned

if TYPE_CHECKING:
    from alembic.operations import Operations

_passages, _turns = schema.passages.c, schema.turns.c
_DATE_NOTES = re.compile(r" \([^()=]+ = [^()]+\)$")
_REWRITE = sa.update(schema.passages).where(_passages.key == sa.bindparam("passage"))
_RUNGS = (  # the first whose tier and reason fit; an empty reason fits all
    ("visual", "long_history", "note"),
    ("visual", "model_request", "look"),
    ("visual", "", "picture"),
    ("text", "nothing_remembered", "pins"),
    ("text", "nothing_relevant", "profile"),
    ("text", "", "text"),
)


def upgrade_tables(op: "Operations") -> None:
    _add_tables(op)
    _add_rungs(op)
    _mask_credentials(op.get_bind())
    # The manager's jobs are for a user, where they were for a session. These get out of the users' way.
    jobs = sa.table("jobs", sa.column("kind"), sa.column("subject"))
    op.execute(jobs.update().where(jobs.c.kind == "organise").values(subject=-jobs.c.subject))
    # A store names its default encoder of pictures, so that it can keep the one that made its vectors.
    pictures = sa.table("pictures", sa.column("encoder"))
    if op.get_bind().scalar(sa.select(sa.exists().where(pictures.c.encoder == FIRST_ENCODER))):
        write_setting(op.get_bind(), "encoder", FIRST_ENCODER)


def upgrade_row(name: str, row: dict[str, Any]) -> None:
    if name == "ledger":
        fitting = (rung for tier, reason, rung in _RUNGS if tier == row["tier"] and reason in ("", row["reason"]))
        row.setdefault("rung", next(fitting, None))
    elif name == "ledger_details" and row["question"]:
        row["question"] = masked(row["question"])


def upgrade_user(change: Change) -> None:
    of_sessions = sa.delete(schema.jobs).filter_by(kind="organise", owner=change.owner)
    if change.connection.execute(of_sessions).rowcount:
        queue.enqueue(change, ["organise"])
    _unannotate(change)


def _add_tables(op: "Operations") -> None:
    def child_of(name: str, parent: str, **options: Any) -> sa.Column[int]:
        key = sa.BigInteger().with_variant(sa.Integer, "sqlite")
        return sa.Column(name, key, sa.ForeignKey(f"{parent}.key", ondelete="CASCADE"), nullable=False, **options)

    op.add_column("turns", sa.Column("given", sa.JSON))
    op.add_column("removals", sa.Column("withdrawn", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_table(
        "digest_lines",
        child_of("passage", "passages", primary_key=True),
        child_of("owner", "owners", index=True),
        sa.Column("section", sa.Text, nullable=False),
        sa.Column("struck", sa.Boolean, nullable=False),
    )
    op.create_table(
        "echoes",
        child_of("passage", "passages", index=True),
        sa.Column("source", sa.BigInteger, nullable=False, index=True),
        sa.Column("picture", sa.BigInteger, index=True),
        sa.Column("start", sa.Integer, nullable=False),
        sa.Column("stop", sa.Integer, nullable=False),
        sa.Column("copied", sa.Boolean, nullable=False),
    )
    op.create_table(
        "superseded_passages",
        child_of("picture", "pictures", index=True),
        sa.Column("passage", sa.BigInteger, nullable=False, index=True),
        sa.Column("text", sa.Text, nullable=False),
    )


def _add_rungs(op: "Operations") -> None:
    """Each question in the ledger gains its rung of the cascade, which follows from its tier and reason."""
    op.add_column("ledger", sa.Column("rung", sa.Text))
    ledger = sa.table("ledger", *(sa.column(name, sa.Text) for name in ("tier", "reason", "rung")))
    rungs = [((ledger.c.tier == tier) & ledger.c.reason.endswith(reason), rung) for tier, reason, rung in _RUNGS]
    op.execute(ledger.update().values(rung=sa.case(*rungs)))
    # These sums are labelled "operation tier modality reason", and the rung becomes a fifth word.
    sums = sa.table("ledger_rollups", sa.column("facet", sa.Text), sa.column("label", sa.Text))
    fifth = sa.case(*((sums.c.label.like(f"% {tier} % %{reason}"), rung) for tier, reason, rung in _RUNGS), else_="")
    op.execute(sums.update().where(sums.c.facet == "kind").values(label=sums.c.label + " " + fifth))


def _mask_credentials(connection: sa.Connection) -> None:
    """In the questions that are already logged, as in new ones."""
    details = sa.table("ledger_details", sa.column("entry"), sa.column("question"))
    logged = connection.execute(sa.select(details).where(details.c.question.is_not(None)))
    changed = {entry: safe for entry, question in logged if (safe := masked(question)) != question}
    for entry, safe in changed.items():
        connection.execute(details.update().where(details.c.entry == entry).values(question=safe))
    if changed:
        note_forgotten_bytes(connection)


def _unannotate(change: Change) -> None:
    """Messages are quoted as they were said, with no guessed dates."""
    connection, shortened = change.connection, False
    columns = [_passages[name] for name in ("key", "text", "tags", "first_day", "last_day", "at")]
    spoken = sa.select(*columns, _turns.messages).join(schema.turns)
    keys = connection.scalars(sa.select(_passages.key).filter_by(owner=change.owner, kind="dialogue")).all()
    for some in batches(keys):
        for row in connection.execute(spoken.where(_passages.key.in_(some))).all():
            if (new := _as_said(row)) != (old := {name: getattr(row, name) for name in new}):
                connection.execute(_REWRITE.values(version=change.version, **new), {"passage": row.key})
                shortened = shortened or new["text"] != old["text"]
    if shortened:
        rehash(change)


def _as_said(row: Any) -> dict[str, Any]:
    text, day, note = row.text, datetime.fromisoformat(row.at).date(), _DATE_NOTES.search(row.text)
    if note and not any(note[0] in message["text"] for message in row.messages):
        text = text[: note.start()]
    first, last = days_spanned(text, day) or (day.toordinal(), day.toordinal())
    tags = [tag for tag in row.tags.split() if tag not in ("asks", "pasted") and not tag.startswith("dismissed:")]
    if "dismissed:" in row.tags:
        tags = ["dismissed" if tag == "statement" else tag for tag in tags]
    return {"text": text, "tags": " ".join(tags), "first_day": first, "last_day": last}


def _with_layout(trace: dict[str, Any]) -> dict[str, Any]:
    """Earlier releases kept only which passages were sent."""
    old = trace.get("recipe", {})
    if "layout" in old or "packed" not in trace:
        return trace
    lines = [f"> {{quote:{key}}}" for key in trace["packed"]]
    recipe = {
        "layout": "\n".join(
            ["(An earlier release sent these passages, laid out in another way.)", *lines] if lines else []
        ),
        "passages": [(key, None) for key in trace["packed"]],
        "pictures": list(zip_longest(trace.get("attached", []), trace.get("clips", []))),
        "side": old.get("side", 1024),
        "note": old.get("note", []),
    }
    return {"reranked": trace.get("reranked", []), "looks": trace.get("looks", []), "recipe": recipe, "judge": []}


upgrade_json = {"ledger_details.trace": _with_layout}
