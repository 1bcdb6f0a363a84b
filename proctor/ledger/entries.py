"""Writing the ledger: one entry for each add, recall, ask and piece of background indexing."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

from sqlalchemy import Connection, Row, delete, insert, select, update

from proctor.costs.usage import Call, Usage
from proctor.errors import InputError, StoreError
from proctor.ledger import posting
from proctor.ledger.records import (
    READ_STEP,
    RUNGS,
    Decision,
    LedgerEntry,
    call_row,
    has_id,
    known_picos,
    usage_columns,
    usage_of,
)
from proctor.ledger.rollups import add_spending, anonymising, drop_past_months, revising
from proctor.storage.database import Database
from proctor.storage.format import note_forgotten_bytes
from proctor.storage.ledger_schema import calls, details, entries, entry_tags
from proctor.text.credentials import masked

__all__ = ["MISSED", "MISSED_WARNING", "READ_STEP", "Decision", "Ledger", "LedgerEntry", "Listener"]

logger = logging.getLogger(__name__)

MISSED = 0  # the id of a question that could not be entered
MISSED_WARNING = "The ledger missed this question, so costs and budgets leave it out. Check that the disk is not full."
_LONGEST_QUESTION = 20_000  # characters
_POSTED_AFTER = 0.5  # seconds; the questions of that time share a transaction


class Listener(Protocol):
    """Told of each change to the ledger's totals, once it is written."""

    def recorded(self, key: int, entry: LedgerEntry) -> None: ...

    def settled(self, key: int, reported: Call, replaced: Usage) -> None: ...


class Ledger:
    def __init__(self, database: Database, *, log_questions: bool = True) -> None:
        self._database, self._log_questions = database, log_questions
        self._poster: threading.Thread | None = None
        self._closed = False
        self.listener: Listener | None = None

    def record(self, entry: LedgerEntry) -> int:
        """Returns the entry's id. A question waits for no other writer, and does not fail for want of an entry."""
        entry = replace(entry, question=_logged(entry.question) if entry.question and self._log_questions else None)
        try:
            id = self._deposit(entry) if entry.decision and self._database.embedded else self._write(entry)
        except StoreError as error:
            if entry.decision is None:
                raise
            logger.warning("The ledger missed a question. %s", error)
            return MISSED
        self._tell(lambda listener: listener.recorded(id, entry))
        return id

    def settle(self, id: int, reported: Call) -> Usage:
        """Put a reader's reported usage in place of the estimate. Further reports, from tool steps, add to it."""
        if id == MISSED:
            return reported.usage
        posting.post(self._database)
        with self._database.write() as connection:
            entry = _locked(connection, id)
            is_estimate = (calls.c.entry == entry.key) & (calls.c.step == READ_STEP)
            estimates = connection.execute(select(calls).where(is_estimate)).all()
            more = known_picos([reported]) - sum(estimate.picos or 0 for estimate in estimates)
            if entry.user is not None and more:
                add_spending(connection, entry.user, entry.time, more)
            with revising(connection, entry.key):
                connection.execute(delete(calls).where(is_estimate))
                connection.execute(insert(calls), call_row(entry.key, reported))
                usage = _spent(connection, entry.key)
                settled = update(entries).where(entries.c.key == entry.key)
                connection.execute(settled.values(model=reported.model, **usage_columns(usage)))
        self._tell(lambda listener: listener.settled(id, reported, sum(map(usage_of, estimates), Usage())))
        return usage

    def join(self, query: int, question: int, rung: str) -> None:
        """Count a query that the reader asked for as part of its question, which climbs to that rung."""
        if query == MISSED:
            return
        posting.post(self._database)
        with self._database.write() as connection:
            asked, found = (_locked(connection, id or query) for id in (question, query))
            with revising(connection, found.key, asked.key):
                _join(connection, found, asked, rung)

    def spent(self, id: int) -> Usage:
        posting.post_or_warn(self._database)
        with self._database.read() as connection:
            return _spent(connection, connection.scalar(select(entries.c.key).where(has_id(id))))

    def forget(self, user: str, *, identity: bool) -> None:
        """Erase a user's questions, any of which may quote what is being forgotten. The totals stay."""
        theirs = select(entries.c.key).where(entries.c.user == user)
        posting.post(self._database)
        with self._database.write() as connection:
            asked = details.c.entry.in_(theirs) & details.c.question.is_not(None)
            connection.execute(update(details).where(asked).values(question=None))
            drop_past_months(connection)
            if identity:
                with anonymising(connection, user):
                    naming_them = entry_tags.c.entry.in_(theirs) & (entry_tags.c.value == user)
                    connection.execute(delete(entry_tags).where(naming_them))
                    connection.execute(update(entries).where(entries.c.user == user).values(user=None))
            note_forgotten_bytes(connection)

    def close(self) -> None:
        self._closed = True
        posting.post_or_warn(self._database)

    def _write(self, entry: LedgerEntry) -> int:
        with self._database.write() as connection:
            return posting.write_entries(connection, [entry])[0]

    def _deposit(self, entry: LedgerEntry) -> int:
        receipt, poster = posting.deposit(self._database, entry), self._poster
        if poster is None or not poster.is_alive():  # as a parent's is not, after a fork
            self._poster = poster = threading.Thread(target=self._keep_posting, name="proctor-ledger", daemon=True)
            poster.start()
        return receipt

    def _keep_posting(self) -> None:
        """Until a round finds nothing. What is left when the process ends waits for the next reader."""
        time.sleep(_POSTED_AFTER)
        while not self._closed and posting.post_or_warn(self._database):
            time.sleep(_POSTED_AFTER)

    def _tell(self, news: Callable[[Listener], None]) -> None:
        try:
            if self.listener is not None:
                news(self.listener)
        except Exception:  # broken telemetry must not cost the user their answer
            logger.exception("The ledger's listener failed.")


def _logged(question: str) -> str:
    question = masked(question)  # before a cut could part a password from the words that name it
    if len(question) <= _LONGEST_QUESTION:
        return question
    half, cut = _LONGEST_QUESTION // 2, len(question) - _LONGEST_QUESTION
    return f"{question[:half]}\n[{cut:,} characters were not logged]\n{question[-half:]}"


def _locked(connection: Connection, id: int) -> Row[Any]:
    if (entry := connection.execute(select(entries).where(has_id(id)).with_for_update()).first()) is None:
        raise InputError(f"The ledger has no entry {id}. Pass a result that this memory's recall returned.")
    return entry


def _join(connection: Connection, query: Row[Any], question: Row[Any], rung: str) -> None:
    joined = update(entries).where(entries.c.key == question.key)
    connection.execute(joined.values(rung=max(question.rung, rung, key=RUNGS.index)))
    if query.key != question.key:
        if rung == "search" or query.picture is not None:  # otherwise the model got only a refusal
            _join_traces(connection, query.key, question.key, rung)
            connection.execute(joined.values(evidence_tokens=question.evidence_tokens + query.evidence_tokens))
        connection.execute(update(calls).where(calls.c.entry == query.key).values(entry=question.key))
        connection.execute(delete(entries).where(entries.c.key == query.key))
        connection.execute(joined.values(usage_columns(_spent(connection, question.key))))
    if query.picture is not None:
        shown = {name: getattr(query, name) for name in ("picture", "file", "image_tokens_if_escalated")}
        connection.execute(joined.where(entries.c.picture.is_(None)).values(shown))
        connection.execute(joined.values(tier=query.tier, reason="model_request"))


def _join_traces(connection: Connection, query: int, question: int, rung: str) -> None:
    traced = select(details.c.entry, details.c.trace).where(details.c.entry.in_([query, question]))
    traces = {row.entry: row.trace for row in connection.execute(traced)}
    if question in traces and "recipe" in traces.get(query, {}):
        trace = traces[question] | {"later": [*traces[question].get("later", []), (rung, traces[query]["recipe"])]}
        connection.execute(update(details).where(details.c.entry == question).values(trace=trace))


def _spent(connection: Connection, key: int | None) -> Usage:
    return sum(map(usage_of, connection.execute(select(calls).where(calls.c.entry == key))), Usage())
