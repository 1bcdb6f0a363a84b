"""The ledger's tables. Money is in whole picodollars, so that SQL sums are exact; null means unknown."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, Table, Text

from proctor.storage.schema import child_of, metadata, numbered_table, required

__all__ = ["MEASURES", "TOKEN_COUNTS", "calls", "details", "entries", "entry_tags", "metadata", "rollups", "spending"]

TOKEN_COUNTS = ("text_tokens", "image_tokens", "cached_tokens", "output_tokens")
MEASURES = (
    *("rows", "priced", "estimated", "picos", *TOKEN_COUNTS),
    *("picture_tokens", "more_if_all_attached", "more_if_full_history"),
    *("more_if_filled", "rest_tokens", "rest_picos"),
)


def _usage_columns() -> list[Column[Any]]:
    counts = (required(name, Integer) for name in TOKEN_COUNTS)
    return [*counts, Column("picos", BigInteger), required("estimated", Boolean)]


entries = numbered_table(
    "ledger",
    required("time", Double, index=True),
    required("day", Integer),  # since 1970, in UTC
    required("operation", Text),  # add, index, reindex, recall or ask
    required("is_query", Boolean),
    Column("user", Text),  # null once the user is forgotten
    required("model", Text),
    Column("tier", Text),
    Column("reason", Text),
    Column("modality", Text),
    Column("confidence", Double),
    Column("threshold", Double),
    *_usage_columns(),
    required("latency_ms", Double),
    Column("latency_bin", Integer),  # of a question
    required("evidence_tokens", Integer, default=0),  # the text that was recalled
    Column("token_picos", BigInteger),  # what the reader charges for one more token of input
    required("image_tokens_if_escalated", Integer, default=0),
    required("image_tokens_if_all_attached", Integer, default=0),
    required("history_tokens", BigInteger, default=0),
    Column("picture", BigInteger),  # the first one attached
    Column("file", BigInteger),  # that picture's
    Column("receipt", BigInteger, index=True),  # what callers know it by, if it came through the inbox
    required("tokens_if_filled", Integer, default=0),  # only where nothing was relevant
    Column("rung", Text),  # the highest that a question reached
    Index("ledger_by_user", "user", "time"),
)

details = Table(
    "ledger_details",  # kept apart, so that sums scan narrow rows
    metadata,
    child_of("entry", "ledger"),
    Column("question", Text),
    required("trace", JSON),  # keys and scores, never remembered text
)

calls = numbered_table(
    "ledger_calls",
    child_of("entry", "ledger"),
    required("step", Text),
    required("model", Text),
    *_usage_columns(),
    required("seconds", Double),
    required("rest_tokens", Integer, default=0),  # of a caller's own call, the part that is not memory
    required("rest_picos", BigInteger, default=0),
)

entry_tags = Table(
    "ledger_tags",
    metadata,
    child_of("entry", "ledger"),
    required("name", Text),
    required("value", Text),
    Index("ledger_by_tag", "name", "value", "entry"),
)

rollups = Table(
    "ledger_rollups",  # derived from the tables above, by proctor.ledger.rollups
    metadata,
    Column("name", Text, primary_key=True),  # a tag's; empty for a user's sums and for everyone's
    Column("value", Text, primary_key=True),  # the tag's value, or the user; empty for everyone
    Column("facet", Text, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("label", Text, primary_key=True),
    *(required(name, BigInteger) for name in MEASURES),
    sqlite_with_rowid=False,
)

spending = Table(
    "spending",  # for budgets
    metadata,
    Column("spender", Text, primary_key=True),  # a salted hash of the user
    Column("day", Integer, primary_key=True),  # an ordinal, in UTC
    required("picos", BigInteger),
)
