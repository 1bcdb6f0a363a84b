"""The catalog's tables. A change here is a new format version, with a step in `migrations`."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    exists,
    false,
    text,
)

metadata = MetaData()
Key = BigInteger().with_variant(Integer, "sqlite")


def numbered_table(name: str, *parts: Any) -> Table:
    """A table whose keys are never reused, so that a stale reference cannot name someone else's row."""
    return Table(name, metadata, Column("key", Key, primary_key=True), *parts, sqlite_autoincrement=True)


def child_of(name: str, parent: str, *, nullable: bool = False, index: bool = True) -> Column[int]:
    return Column(name, Key, ForeignKey(f"{parent}.key", ondelete="CASCADE"), nullable=nullable, index=index)


def required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


settings = Table("settings", metadata, Column("name", Text, primary_key=True), required("value", JSON))

owners = numbered_table(
    "owners",
    Column("name", Text, unique=True),  # null once the user is forgotten
    required("version", BigInteger, default=0),  # counts writes; an index catches up by it
    required("passages", BigInteger, default=0),
    required("history_tokens", BigInteger, default=0),
)

sessions = numbered_table(
    "sessions",
    child_of("owner", "owners", index=False),
    required("name", Text),
    required("named", Boolean),  # turns that name no session share one for each day
    required("length", Integer, default=0),
    UniqueConstraint("owner", "name", "named"),
)

turns = numbered_table(
    "turns",
    child_of("owner", "owners", index=False),
    child_of("session", "sessions", index=False),
    required("id", Text),
    required("position", Integer),
    required("at", Text),  # ISO 8601, with the offset it was given in
    required("timestamp", Double),
    required("fingerprint", Text),
    required("messages", JSON),
    required("tokens", Integer),
    required("noted", Boolean, default=False),  # it is on a note, or has been ruled out for one
    required("metadata", JSON, default={}, server_default="{}", info={"keys": False}),
    Column("given", JSON, info={"remap": lambda keys, new: [new("passages", key) for key in keys]}),  # to its reply
    UniqueConstraint("owner", "id"),
    Index("turns_in_order", "session", "position"),
    Index("turns_to_note", "owner", "noted"),
)

large_turns = Table(
    "large_turns",  # see `turns/rows.py`
    metadata,
    Column("turn", Key, ForeignKey("turns.key", ondelete="CASCADE"), primary_key=True),
    child_of("owner", "owners"),
    child_of("session", "sessions"),
    Column("version", BigInteger),  # the owner's, when the turn became whole; null while it is hidden
    required("touched", Double),  # when its writer last wrote
    info={"derived": True},
)

blobs = Table(
    "blobs",
    metadata,
    Column("digest", Text, primary_key=True),
    required("doubtful", Boolean, index=True),  # may have no file left that refers to it
)

files = numbered_table(
    "files",
    child_of("owner", "owners", index=False),
    child_of("turn", "turns"),
    required("name", Text),
    required("handle", BigInteger),  # a hash of the name as people say it, to spot it in a question
    required("digest", Text, index=True),
    required("mime", Text),
    Column("caption", Text),
    Index("files_by_handle", "owner", "handle"),
)

pictures = numbered_table(
    "pictures",
    child_of("owner", "owners", index=False),
    child_of("file", "files", nullable=True),  # a note has none
    required("kind", Text),
    Column("page", Integer),
    Column("label", Text),  # the number printed on the page
    required("width", Integer),
    required("height", Integer),
    required("fidelity", Double),
    required("surrogate", JSON),
    Column("encoder", Text),
    Column("vectors", LargeBinary),
    required("align", Double, default=1.0),
    Index("pictures_by_kind", "owner", "kind"),
    Index("pictures_by_page", "file", "page"),
)

IS_LASTING = "tags LIKE '%statement%'"  # a partial index serves only a query that repeats its condition to the letter

passages = numbered_table(
    "passages",
    child_of("owner", "owners", index=False),
    child_of("session", "sessions", index=False),
    child_of("turn", "turns", nullable=True, index=False),
    child_of("file", "files", nullable=True),
    child_of("picture", "pictures", nullable=True),
    required("version", BigInteger),
    required("kind", Text),
    required("tags", Text),
    required("ordinal", Integer),
    Column("speaker", Text),
    required("text", Text),
    required("context", Text),
    required("at", Text),
    required("first_day", Integer),  # the days it speaks of, as ordinals
    required("last_day", Integer),
    required("vector", LargeBinary),
    required("terms", LargeBinary),
    Index("passages_by_version", "owner", "version"),
    Index("passages_by_turn", "turn", "kind", "ordinal"),
    Index("passages_by_session", "session", "kind"),
    # "turn" spares reading the rows, so that the planner prefers this index.
    Index(
        "passages_stating", "owner", "version", "turn", sqlite_where=text(IS_LASTING), postgresql_where=text(IS_LASTING)
    ),
)

superseded_passages = Table(
    "superseded_passages",  # a picture's text before it was read further, to show what an earlier question was sent
    metadata,
    child_of("picture", "pictures"),
    required("passage", BigInteger, index=True, info={"refers_to": "passages"}),
    required("text", Text),
)

derivations = Table(
    "derivations",  # which turns a passage was made from, so that it goes when one of them does
    metadata,
    child_of("passage", "passages"),
    child_of("turn", "turns"),
)

echoes = Table(
    "echoes",  # the sentences of a reply that came from memory; the source may be another user's, or gone
    metadata,
    child_of("passage", "passages"),
    required("source", BigInteger, index=True, info={"refers_to": "passages"}),
    Column("picture", BigInteger, index=True, info={"refers_to": "pictures"}),  # the source's
    required("start", Integer),
    required("stop", Integer),
    required("copied", Boolean),  # word for word, so it is erased when the source is forgotten
)

memory_entries = Table(
    "memory_entries",  # what the manager filed; an entry's text is its passage, and its sources are derivations
    metadata,
    Column("passage", Key, ForeignKey("passages.key", ondelete="CASCADE"), primary_key=True),
    child_of("owner", "owners"),
    required("store", Text),
    required("lineage", Text, index=True),  # shared by entries that replace one another
    required("since", Double),
    required("first_turn", BigInteger),  # orders those of a lineage that have the same time
    Column("note", Key, ForeignKey("pictures.key", ondelete="SET NULL"), index=True),
)

digest_lines = Table(
    "digest_lines",  # a line's text is its passage, and its sources are derivations
    metadata,
    Column("passage", Key, ForeignKey("passages.key", ondelete="CASCADE"), primary_key=True),
    child_of("owner", "owners"),
    required("section", Text),
    required("struck", Boolean, default=False),  # by the app
)

organised_turns = Table(
    "organised_turns",  # those that the manager has filed
    metadata,
    Column("turn", Key, ForeignKey("turns.key", ondelete="CASCADE"), primary_key=True),
)

removals = Table(
    "removals",  # tells an index that is behind what to drop
    metadata,
    child_of("owner", "owners", index=False),
    required("version", BigInteger),
    required("passage", BigInteger),
    required("withdrawn", Boolean, server_default=false()),  # replaced or forgotten, and not just written anew
    Index("removals_by_version", "owner", "version"),
)

terms = Table(
    "terms",  # document frequencies for each user, so that one user's words never move another's ranking
    metadata,
    Column("owner", Key, primary_key=True),
    Column("term", Integer, primary_key=True),
    required("passages", Integer),
    sqlite_with_rowid=False,
)

model_outputs = Table(
    "model_outputs",
    metadata,
    Column("digest", Text, ForeignKey("blobs.digest", ondelete="CASCADE"), primary_key=True),
    Column("task", Text, primary_key=True),  # names the model, the prompt and the part of the file
    required("value", LargeBinary),
)

jobs = numbered_table(
    "jobs",
    child_of("owner", "owners"),
    child_of("session", "sessions", nullable=True),
    child_of("picture", "pictures", nullable=True),
    required("kind", Text),
    required("subject", BigInteger),
    required("priority", Integer),
    required("asked_at", Double),  # a follow-up job keeps the time of the one that led to it
    required("requests", Integer, default=1),  # grows if it is asked for again while it runs
    required("attempts", Integer, default=0),
    required("due", Double),
    Column("worker", Text),
    required("leased_until", Double, default=0.0),
    required("failed", Boolean, default=False),
    Column("error", Text),
    UniqueConstraint("kind", "subject"),
    Index("jobs_by_turns", "failed", "owner", "priority", "key"),
)

VISIBLE = ~exists().where(large_turns.c.turn == passages.c.turn, large_turns.c.version.is_(None))
"""Of a passage. Whatever walks all of a user's passages, and shows or copies them, needs this condition."""
