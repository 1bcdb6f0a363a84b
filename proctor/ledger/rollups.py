"""Daily sums for everyone, for each user and for each tag, kept in the ledger's own transactions.

A facet is one way of summing. Rollups and direct reads share the facets, and so cannot disagree.
"""

import hashlib
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    FromClause,
    Integer,
    Select,
    Table,
    Text,
    bindparam,
    case,
    cast,
    delete,
    func,
    literal_column,
    select,
    true,
    union_all,
)
from sqlalchemy.dialects import postgresql, sqlite

from proctor.ledger.records import NOTHING_RELEVANT
from proctor.storage.database import batches, prepared_upsert
from proctor.storage.format import read_setting
from proctor.storage.ledger_schema import MEASURES, TOKEN_COUNTS, calls, entries, entry_tags, rollups, spending

DAY = 86_400
FORGOTTEN = "(forgotten)"
_LATENCY_STEP = 1.05

_entry = entries.c
_AT_ONCE = 1_000  # entries; a statement names them once for each facet and scope
_ADD = prepared_upsert(spending, ["spender", "day"], lambda new: {"picos": spending.c.picos + new.picos})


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


def _adding(dialect: str, which: ColumnElement[bool], facets: Sequence[Facet] = FACETS) -> Executable:
    """The statement that adds the chosen entries to their sums, times the parameter `sign`."""
    facts = union_all(*(facet.facts(which) for facet in facets)).subquery()
    scopes = union_all(
        select(entries.c.key, word("").label("name"), word("").label("value")).where(which),
        select(entries.c.key, word(""), entries.c.user).where(which, entries.c.user.is_not(None)),
        select(entries.c.key, entry_tags.c.name, entry_tags.c.value).join(entry_tags).where(which),
    ).subquery()
    place = scopes.c.name, scopes.c.value, facts.c.facet, facts.c.day, facts.c.label
    sign = bindparam("sign", type_=Integer)
    sums = select(*place, *(func.sum(facts.c[name]) * sign for name in MEASURES))
    # In order, so that PostgreSQL's writers all lock the day's grand total first, and cannot deadlock.
    sums = sums.join_from(facts, scopes, scopes.c.key == facts.c.entry).where(true()).group_by(*place).order_by(*place)
    insert = sqlite.insert(rollups) if dialect == "sqlite" else postgresql.insert(rollups)
    return insert.from_select(list(rollups.c), sums).on_conflict_do_update(
        index_elements=list(rollups.primary_key),
        set_={name: rollups.c[name] + insert.excluded[name] for name in MEASURES},
    )


@cache
def _adding_a_range(dialect: str) -> Executable:
    return _adding(dialect, entries.c.key.between(bindparam("first"), bindparam("last")))


def add_entries(connection: Connection, first: int, last: int, sign: int = 1) -> None:
    connection.execute(_adding_a_range(connection.dialect.name), {"first": first, "last": last, "sign": sign})


def add_entry(connection: Connection, key: int, sign: int = 1) -> None:
    add_entries(connection, key, key, sign)


@contextmanager
def revising(connection: Connection, *keys: int) -> Iterator[None]:
    """Take entries out of the sums, and put back whatever the block leaves of them."""
    connection.execute(select(entries.c.key).where(entries.c.key.in_(keys)).order_by(entries.c.key).with_for_update())
    for key in sorted(set(keys)):
        add_entry(connection, key, -1)
    yield
    for key in sorted(set(keys)):
        add_entry(connection, key)


@contextmanager
def anonymising(connection: Connection, user: str) -> Iterator[None]:
    """As `revising`, for a block that takes a user's name off their entries and tags. Their own sums go."""
    theirs = select(entries.c.key).where(entries.c.user == user).order_by(entries.c.key).with_for_update()
    keys = connection.scalars(theirs).all()
    naming_them = select(entry_tags).join(entries).where(entries.c.user == user, entry_tags.c.value == user)
    changed = FACETS if connection.execute(naming_them.limit(1)).first() else (USER, TAG)
    adding = _adding(connection.dialect.name, entries.c.key.in_(bindparam("keys", expanding=True)), changed)
    for some in batches(keys, _AT_ONCE):
        connection.execute(adding, {"keys": some, "sign": -1})
    yield
    for some in batches(keys, _AT_ONCE):
        connection.execute(adding, {"keys": some, "sign": 1})
    connection.execute(
        delete(rollups).where((rollups.c.rows == 0) | ((rollups.c.name == "") & (rollups.c.value == user)))
    )


def rebuild_rollups(connection: Connection) -> None:
    """For whoever writes to the ledger's tables other than through `Ledger`."""
    connection.execute(delete(rollups))
    for some in batches(connection.scalars(select(entries.c.key).order_by(entries.c.key)).all(), _AT_ONCE):
        add_entries(connection, some[0], some[-1])


def add_spending(connection: Connection, user: str, when: float, amount: int) -> None:
    row = {"spender": spender_of(connection, user), "day": utc_date(when).toordinal(), "picos": amount}
    connection.execute(_ADD[connection.dialect.name], row)


def drop_past_months(connection: Connection) -> None:
    connection.execute(delete(spending).where(spending.c.day < utc_date(time.time()).replace(day=1).toordinal()))


def spender_of(connection: Connection, user: str) -> str:
    return hashlib.sha256(f"{read_setting(connection, 'store')} {user}".encode()).hexdigest()[:32]


def utc_date(when: float) -> date:
    return datetime.fromtimestamp(when, UTC).date()
