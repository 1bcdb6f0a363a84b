"""The logged questions, and the files whose pictures they were sent."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, exists, or_, select

from proctor.costs.usage import Call, Usage
from proctor.ledger import posting
from proctor.ledger.records import ID, call_of, has_id, usage_of
from proctor.ledger.report import Selection, Sums, Totals, total
from proctor.ledger.rollups import FILE
from proctor.storage import schema
from proctor.storage.database import Database, batches
from proctor.storage.ledger_schema import calls, details, entries, entry_tags
from proctor.storage.schema import jobs, owners
from proctor.storage.store import Store

# An agent's every message is a question too, so it may hold a secret that the manager has yet to find.
_UNSORTED = exists().where(owners.c.name == entries.c.user, jobs.c.owner == owners.c.key, jobs.c.kind == "organise")
_QUESTIONS = select(ID, entries, details.c.question, _UNSORTED.label("unsorted")).select_from(
    entries.outerjoin(details)
)
_AT_ONCE = 2_000


@dataclass(frozen=True)
class Question:
    id: int
    at: datetime
    operation: str
    user: str | None
    text: str | None
    why_no_text: str
    model: str
    rung: str
    is_empty: bool  # memory added nothing to the request
    escalated: bool
    reason: str
    confidence: float
    threshold: float
    latency_ms: float
    usage: Usage


@dataclass(frozen=True)
class Narrowing:
    """Chooses among the questions, and leaves the sums as they are."""

    reason: str | None = None
    file: int | None = None  # that of the first picture attached
    words: str | None = None  # all of which the question holds

    def conditions(self) -> list[ColumnElement[bool]]:
        chosen = [entries.c.reason == self.reason] if self.reason else []
        chosen += [entries.c.file == self.file] if self.file else []
        if words := (self.words or "").split():
            asked = details.alias().c
            holds = (or_(*(asked.question.icontains(it, autoescape=True) for it in _cases(word))) for word in words)
            chosen += [exists().where(asked.entry == entries.c.key, *holds), ~_UNSORTED]
        return chosen


@dataclass(frozen=True)
class Logged:
    """All that the ledger holds on one question."""

    question: Question
    tags: dict[str, str]
    calls: list[Call]
    trace: dict[str, Any]


def list_questions(sums: Sums, narrowing: Narrowing, skipped: int, most: int) -> list[Question]:
    keys = _latest_first(select(entries.c.key), sums.selection).where(*narrowing.conditions())
    chosen = sums.connection.scalars(keys.offset(skipped).limit(most)).all()
    rows = sums.connection.execute(_QUESTIONS.where(entries.c.key.in_(chosen)).order_by(entries.c.time.desc()))
    return [_question(row) for row in rows]


def each_question(database: Database, selection: Selection, narrowing: Narrowing) -> Iterator[Question]:
    """Oldest first. No connection is held between batches, so the reader may be slow."""
    posting.post_or_warn(database)
    chosen = _QUESTIONS.where(entries.c.is_query, *selection.conditions(), *narrowing.conditions())
    after = 0
    while True:
        with database.read() as connection:
            rows = connection.execute(chosen.where(entries.c.key > after).order_by(entries.c.key).limit(_AT_ONCE)).all()
        if not rows:
            return
        yield from map(_question, rows)
        after = rows[-1].key


def latest_threshold(sums: Sums) -> float:
    return sums.connection.scalar(_latest_first(select(entries.c.threshold), sums.selection).limit(1)) or 0.0


def read_question(database: Database, id: int) -> Logged | None:
    posting.post_or_warn(database)
    with database.read() as connection:
        asked = _QUESTIONS.add_columns(details.c.trace).where(has_id(id), entries.c.is_query)
        if (row := connection.execute(asked).first()) is None:
            return None
        tags = connection.execute(select(entry_tags).where(entry_tags.c.entry == row.key)).all()
        made = connection.execute(select(calls).where(calls.c.entry == row.key).order_by(calls.c.key)).all()
    return Logged(_question(row), {tag.name: tag.value for tag in tags}, [*map(call_of, made)], row.trace or {})


def _cases(word: str) -> set[str]:
    """SQLite knows the case of ASCII letters only."""
    return {word} if word.isascii() else {word, word.lower(), word.capitalize(), word.upper()}


def _latest_first(query: Select[Any], selection: Selection) -> Select[Any]:
    """Narrow a query on the entries to the selected questions, along an index that is already in order."""
    query = query.where(entries.c.is_query, *selection.conditions())
    if selection.tags and not (selection.user or selection.until):
        (name, value), *_ = selection.tags.items()
        tagged = query.join(entry_tags).where(entry_tags.c.name == name, entry_tags.c.value == value)
        return tagged.order_by(entry_tags.c.entry.desc())
    return query.order_by(entries.c.time.desc())


def _question(row: Any) -> Question:
    withheld = row.unsorted and row.question is not None
    return Question(
        id=row.id,
        at=datetime.fromtimestamp(row.time, UTC),
        operation=row.operation,
        user=row.user,
        text=None if withheld else row.question,
        why_no_text="Hidden until checked for secrets" if withheld else "Text not logged, or forgotten",
        model=row.model,
        rung=row.rung,
        is_empty=row.rung in ("pins", "profile") and not row.evidence_tokens,
        escalated=row.tier == "visual",
        reason=row.reason,
        confidence=row.confidence,
        threshold=row.threshold,
        latency_ms=row.latency_ms,
        usage=usage_of(row),
    )


class Served(NamedTuple):
    tier: str
    reason: str
    confidence: float
    threshold: float
    image_tokens_if_escalated: int


def recent_decisions(database: Database, most: int) -> list[Served]:
    """The latest first, with those that wait in the inbox. It waits for no writer."""
    waiting = posting.waiting(database)
    latest = select(entries.c.receipt, *(entries.c[name] for name in Served._fields)).where(entries.c.is_query)
    with database.read() as connection:
        rows = connection.execute(latest.order_by(entries.c.time.desc()).limit(most)).all()
    posted = {row.receipt for row in rows}
    unposted = [entry.decision for entry in reversed(waiting) if entry.receipt not in posted]
    fresh = [Served(*(getattr(decision, name) for name in Served._fields)) for decision in unposted]
    return [*fresh, *(Served(*row[1:]) for row in rows)][:most]


@dataclass(frozen=True)
class EscalatingFile:
    key: int
    name: str | None  # None if it is in the vault
    user: str
    totals: Totals


def escalating_files(store: Store, sums: Sums, most: int, *, by_count: bool = False) -> list[EscalatingFile]:
    """The dearest first, by the first picture attached to each question. A file that was forgotten is not listed."""
    spent = {int(key): total([amounts]) for key, amounts in sums.by_label(FILE).items()}
    ranked = sorted(spent, key=lambda key: (-spent[key].known_usd, -spent[key].tokens, -key))
    if by_count:
        ranked.sort(key=lambda key: -spent[key].count)
    found: list[EscalatingFile] = []
    for keys in batches(ranked, 2 * most):
        if len(found) < most:
            found += _held(store, sums, {key: spent[key] for key in keys})
    return found[:most]


def escalating_file(store: Store, sums: Sums, key: int) -> EscalatingFile | None:
    amounts = sums.by_label(FILE).get(str(key))
    return next(iter(_held(store, sums, {key: total([amounts])})), None) if amounts else None


def _held(store: Store, sums: Sums, spent: dict[int, Totals]) -> list[EscalatingFile]:
    files, passages = schema.files.c, schema.passages.c
    a_passage = select(passages.key).where(passages.file == files.key).limit(1).scalar_subquery().label("passage")
    named = select(files.key, files.name, files.owner, schema.owners.c.name.label("user"), a_passage)
    held = {row.key: row for row in sums.connection.execute(named.join(schema.owners).where(files.key.in_(spent)))}
    hidden = {key for owner in {row.owner for row in held.values()} for key in store.entries.hidden_passages(owner)}
    rows = (held[key] for key in spent if key in held)
    return [EscalatingFile(it.key, None if it.passage in hidden else it.name, it.user, spent[it.key]) for it in rows]
