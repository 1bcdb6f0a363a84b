"""The ledger's tables. Money is in whole picodollars, so that SQL sums are exact; null means unknown."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, Table, Text

from proctor.storage.schema import child_of, metadata, numbered_table, required

__all__ = ["calls", "details", "entries", "entry_tags", "metadata", "spending"]


def _usage_columns() -> list[Column[Any]]:
    counts = ("text_tokens", "image_tokens", "cached_tokens", "output_tokens")
    return [*(required(name, Integer) for name in counts), Column("picos", BigInteger), required("estimated", Boolean)]


entries = numbered_table(
    "ledger",
    required("time", Double, index=True),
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
    required("image_tokens_if_escalated", Integer, default=0),
    required("image_tokens_if_all_attached", Integer, default=0),
    required("history_tokens", BigInteger, default=0),
    Column("picture", BigInteger),  # the first one attached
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
)

entry_tags = Table(
    "ledger_tags",
    metadata,
    child_of("entry", "ledger"),
    required("name", Text),
    required("value", Text),
    Index("ledger_by_tag", "name", "value", "entry"),
)

spending = Table(
    "spending",  # for budgets
    metadata,
    Column("spender", Text, primary_key=True),  # a salted hash of the user
    Column("day", Integer, primary_key=True),  # an ordinal, in UTC
    required("picos", BigInteger),
)
