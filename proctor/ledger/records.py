"""What is entered in the ledger, and its form as rows."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, func

from proctor.costs.usage import Call, Usage, dollars, picos
from proctor.storage.ledger_schema import entries

READ_STEP = "read"  # a recall's estimate of what the reader will be charged
MANAGER_STEPS = ("organise", "extract", "decide")  # the last two are in ledgers of format 2
NOTHING_RELEVANT = "nothing_relevant"
# The cascade, from the bottom. The last four are what an agent's model asks for afterwards.
RUNGS = ("pins", "profile", "text", "thumbnail", "picture", "note", "search", "read", "table", "look")
ID = func.coalesce(entries.c.receipt, entries.c.key).label("id")
"""What callers know an entry by. Receipts are far above any key."""


@dataclass(frozen=True)
class Decision:
    """How a question was served, and what the other ways would have sent."""

    tier: str
    reason: str
    modality: str
    confidence: float
    threshold: float
    image_tokens_if_escalated: int
    image_tokens_if_all_attached: int
    history_tokens: int  # all of the user's text; the ledger adds their pictures
    picture: int | None
    evidence_tokens: int = 0
    token_picos: int | None = 0
    tokens_if_filled: int = 0  # what filling the budget would have sent; only where nothing was relevant
    rung: str = "text"  # one of RUNGS


@dataclass(frozen=True)
class LedgerEntry:
    operation: str
    user: str | None
    model: str
    calls: Sequence[Call]
    seconds: float
    tags: Mapping[str, str] = field(default_factory=dict)
    decision: Decision | None = None
    question: str | None = None
    trace: Mapping[str, Any] | None = None
    owner: int | None = None  # the user's key when the work began, to tell whether they were forgotten since
    time: float = field(default_factory=time.time)
    receipt: int | None = None  # its id, if it came through the inbox

    @property
    def usage(self) -> Usage:
        return sum((call.usage for call in self.calls), Usage())


def known_picos(calls: Sequence[Call]) -> int:
    return sum(picos(call.usage.usd) for call in calls if call.usage.usd)


def has_id(id: int) -> ColumnElement[bool]:
    return (entries.c.receipt == id) | ((entries.c.key == id) & entries.c.receipt.is_(None))


def call_row(key: int, call: Call) -> dict[str, Any]:
    rest = {"rest_tokens": call.rest_tokens, "rest_picos": picos(call.rest_usd)}
    row = {"entry": key, "step": call.step, "model": call.model, "seconds": call.seconds}
    return row | usage_columns(call.usage) | rest


def call_of(row: Any) -> Call:
    return Call(row.step, row.model, usage_of(row), row.seconds, row.rest_tokens, dollars(row.rest_picos))


def usage_columns(usage: Usage) -> dict[str, Any]:
    values = vars(usage).copy()
    usd = values.pop("usd")
    return {**values, "picos": None if usd is None else picos(usd)}


def usage_of(row: Any) -> Usage:
    usd = None if row.picos is None else dollars(row.picos)
    return Usage(row.text_tokens, row.image_tokens, row.cached_tokens, row.output_tokens, usd, bool(row.estimated))
