"""Messages are quoted as they were said, with no guessed dates, and a trace records the layout of what was sent."""

import re
from datetime import datetime
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from sqlalchemy import BigInteger, Column, ForeignKey, Integer, Text, bindparam, select, update

from proctor.storage import schema
from proctor.storage.change import Change
from proctor.storage.database import batches
from proctor.storage.migrations.upgrade import rehash
from proctor.text.dates import days_spanned

if TYPE_CHECKING:
    from alembic.operations import Operations

_passages, _turns = schema.passages.c, schema.turns.c
_DATE_NOTES = re.compile(r" \([^()=]+ = [^()]+\)$")
_REWRITE = update(schema.passages).where(_passages.key == bindparam("passage"))


def upgrade_tables(op: "Operations") -> None:
    key = BigInteger().with_variant(Integer, "sqlite")
    op.create_table(
        "superseded_passages",
        Column("picture", key, ForeignKey("pictures.key", ondelete="CASCADE"), nullable=False, index=True),
        Column("passage", BigInteger, nullable=False, index=True),
        Column("text", Text, nullable=False),
    )


def upgrade_user(change: Change) -> None:
    connection, shortened = change.connection, False
    columns = [_passages[name] for name in ("key", "text", "tags", "first_day", "last_day", "at")]
    spoken = select(*columns, _turns.messages).join(schema.turns)
    keys = connection.scalars(select(_passages.key).filter_by(owner=change.owner, kind="dialogue")).all()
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
