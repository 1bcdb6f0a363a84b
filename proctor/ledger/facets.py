"""The ways in which the ledger is summed. Rollups and direct reads share these definitions, and so cannot disagree."""

import math
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, FromClause, Integer, Select, Table, Text, case, cast, func, literal_column, select

from proctor.ledger.records import NOTHING_RELEVANT
from proctor.storage.ledger_schema import MEASURES, TOKEN_COUNTS, calls, entries, entry_tags

DAY = 86_400
FORGOTTEN = "(forgotten)"
_LATENCY_STEP = 1.05

_entry = entries.c


def word(text: str) -> ColumnElement[str]:
    """A constant of ours, written into the SQL: binding dozens of them would cost more than running the statement."""
    return literal_column(f"'{text}'", Text)


def _number(value: int) -> ColumnElement[int]:
    return literal_column(str(value), Integer)


def _words(*parts: ColumnElement[Any]) -> ColumnElement[str]:
    label: ColumnElement[str] = func.coalesce(cast(parts[0], Text), word(""))
    return label + word(" ") + _words(*parts[1:]) if parts[1:] else label


def _either(condition: ColumnElement[bool], amount: ColumnElement[int]) -> ColumnElement[int]:
    return case((condition, amount), else_=_number(0))


def _usage(table: Table) -> dict[str, ColumnElement[int]]:
    return {
        "rows": _number(1),
        "priced": _either(table.c.picos.is_not(None), _number(1)),
        "estimated": _either(table.c.estimated, _number(1)),
        "picos": func.coalesce(table.c.picos, _number(0)),
        **{name: table.c[name] for name in TOKEN_COUNTS},
        **{name: table.c[name] for name in ("rest_tokens", "rest_picos") if name in table.c},
    }


_escalated = _entry.tier == word("visual")
_attached = _either(_escalated, _entry.image_tokens_if_escalated)
_unattached = _entry.image_tokens_if_all_attached - _attached
_unfilled = _entry.tokens_if_filled - _entry.evidence_tokens
_ALTERNATIVES = {
    "picture_tokens": _entry.image_tokens_if_escalated,
    "more_if_all_attached": _either(_unattached > _number(0), _unattached),
    "more_if_full_history": _entry.history_tokens - _entry.evidence_tokens - _attached,
    "more_if_filled": _either((_entry.reason == word(NOTHING_RELEVANT)) & (_unfilled > _number(0)), _unfilled),
}
# No threshold reaches a message that had nothing relevant, even if its reader then asked to look.
_by_threshold = (_entry.tokens_if_filled == _number(0)) & (
    (_escalated & (_entry.confidence < _entry.threshold))
    | ((_entry.reason == word("text_sufficient")) & (_entry.image_tokens_if_escalated > _number(0)))
)
# In whole numbers, because 0.29 * 100 is less than 29.
_percent = cast(func.round(_entry.confidence * _number(10_000)), Integer) // _number(100)


@dataclass(frozen=True, eq=False)
class Facet:
    name: str
    label: ColumnElement[str]
    only: tuple[ColumnElement[bool], ...] = ()
    source: FromClause = entries
    measured: Table = entries
    compares: bool = False  # with what other policies would have sent

    def facts(self, *conditions: ColumnElement[bool]) -> Select[Any]:
        """What each chosen entry adds to this facet's sums."""
        measures = _usage(self.measured) | (_ALTERNATIVES if self.compares else {})
        place = _entry.key.label("entry"), word(self.name).label("facet"), _entry.day, self.label.label("label")
        amounts = (measures.get(name, _number(0)).label(name) for name in MEASURES)
        return select(*place, *amounts).select_from(self.source).where(*self.only, *conditions)


ALL = Facet("all", word(""))
KIND = Facet("kind", _words(_entry.operation, _entry.tier, _entry.modality, _entry.reason, _entry.rung))
CALL = Facet("call", _words(calls.c.step, calls.c.model), source=entries.join(calls), measured=calls)
USER = Facet("user", func.coalesce(_entry.user, word(FORGOTTEN)))
TAG = Facet("tag", entry_tags.c.name + word("=") + entry_tags.c.value, source=entries.join(entry_tags))
FILE = Facet("file", _words(_entry.file), (_entry.file.is_not(None),))
LATENCY = Facet("latency", _words(_entry.latency_bin), (_entry.is_query,))
CHOICE = Facet(  # the confidence is left out where no threshold would have changed the tier
    "choice",
    _words(_entry.tier, case((_by_threshold, _percent)), _entry.token_picos, _entry.model),
    (_entry.is_query,),
    compares=True,
)
FACETS = (ALL, KIND, CALL, USER, TAG, FILE, LATENCY, CHOICE)


def day_of(time: float) -> int:
    return int(time // DAY)


def latency_bin(milliseconds: float) -> int:
    return round(math.log(max(milliseconds, 0.01), _LATENCY_STEP))


def latency_of(bin: int) -> float:
    """In milliseconds, and within 2.5% of every latency in the bin."""
    return _LATENCY_STEP**bin
