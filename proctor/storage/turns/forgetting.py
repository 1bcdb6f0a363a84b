"""Forgetting, in short transactions, so that other writers go on. If it is cut short, the same call finishes it."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, delete, exists, func, select, update

from proctor.costs.tokens import count_tokens
from proctor.errors import InputError
from proctor.storage import queue, schema
from proctor.storage.blobs import doubt_blobs_of
from proctor.storage.change import Change
from proctor.storage.database import Database, batches, filling
from proctor.storage.derived.filing import remove_entries_of
from proctor.storage.derived.notes import remove_notes_of
from proctor.storage.echoes import copies_of, erase_sentences
from proctor.storage.format import note_forgotten_bytes
from proctor.storage.records import Forgotten, Owner, unpack_terms
from proctor.storage.turns.files import names_meant_by
from proctor.storage.turns.rows import LARGE_TOKENS, abandon_hidden, delete_if_empty, hide
from proctor.text.names import file_handle
from proctor.text.terms import count_terms

_turns, _files, _passages, _sessions = schema.turns.c, schema.files.c, schema.passages.c, schema.sessions.c
_terms = schema.terms.c
_TURNS_AT_ONCE, _FILES_AT_ONCE = 250, 10
_RARE = 5  # a word is rare if at most this many of the user's other passages have it
_CHANGED = ""  # in place of a fingerprint, so that adding the turn again is not taken for a repeat


class Forgetting:
    """One call of `forget`. Blobs, and the rows of large turns, wait for `Turns.sweep_blobs`."""

    def __init__(self, database: Database, session_jobs: Sequence[str], owner: Owner) -> None:
        self._database, self._session_jobs, self._owner = database, session_jobs, owner.key
        self._going, self._words = set[int](), set[int]()
        self._edited: dict[tuple[str, str], None] = {}
        self._held_lock_for = 0.0

    def run(
        self, *, turn_id: str | Collection[str] | None = None, session: str | None = None, file: str | None = None
    ) -> Forgotten:
        """Remove turns, a session or, given nothing, the user; with `file`, only the files of that name among them."""
        with self._step(self._owner) as change:
            abandon_hidden(change)
        chosen = _chosen(self._owner, turn_id, session)
        count = self._turns(chosen) if file is None else self._files(chosen, file)
        if turn_id is None and session is None and file is None:
            return Forgotten(count + self._user(), list(self._edited))
        return Forgotten(count, list(self._edited), self._may_repeat())

    def _turns(self, chosen: Sequence[Select[int]]) -> int:
        sizes = [row for query in chosen for row in self._database.rows(query.add_columns(_turns.tokens))]
        self._going, count = {key for key, _ in sizes}, 0
        least = LARGE_TOKENS // _TURNS_AT_ONCE  # even the shortest turn takes some time
        for step in filling(sizes, lambda turn: max(turn.tokens, least), LARGE_TOKENS):
            keys = [key for key, _ in step]
            self._before_removing(_passages.turn.in_(keys))
            with self._step(self._owner) as change:
                count += Removal(change, self._session_jobs).of_turns(keys)
        return count

    def _files(self, chosen: Sequence[Select[int]], name: str) -> int:
        """What was embedded in it, and is named "mail.eml/invoice.pdf", goes too but is not counted."""
        is_inside = func.substr(_files.name, 1, len(name) + 1) == f"{name}/"
        is_alike = is_inside | (_files.name == name) | (_files.handle == file_handle(name))
        query = select(_files.turn, _files.key, _files.name).where(_files.owner == self._owner, is_alike)
        alike = [row for turns in chosen for row in self._database.rows(query.where(_files.turn.in_(turns)))]
        if (meant := names_meant_by(name, [file.name for file in alike])) and meant != [name]:
            near = " or ".join(map(repr, meant))
            raise InputError(f"No file is named exactly {name!r}, so nothing was forgotten. Did you mean {near}?")
        by_turn = defaultdict(list)
        for file in alike:
            if file.name == name or file.name.startswith(f"{name}/"):
                by_turn[file.turn].append(file.key)
        for turns in batches(list(by_turn), _FILES_AT_ONCE):
            self._before_removing(_passages.file.in_([key for turn in turns for key in by_turn[turn]]))
            with self._step(self._owner) as change:
                for turn in turns:
                    Removal(change, self._session_jobs).of_files(turn, by_turn[turn])
        return sum(file.name == name for file in alike)

    def _user(self) -> int:
        """Last, since a nameless user cannot be forgotten again. Returns how many turns had come in meanwhile."""
        with self._step(self._owner) as change:
            connection, removal = change.connection, Removal(change, self._session_jobs)
            abandon_hidden(change)
            late = connection.scalars(select(_turns.key).where(_turns.owner == self._owner)).all()
            count = sum(map(removal.of_turns, batches(late)))
            change.remove_passages((_passages.owner == self._owner) & _passages.turn.is_(None), withdrawn=True)
            in_use = select(schema.large_turns.c.session).where(schema.large_turns.c.owner == self._owner)
            unused = _sessions.owner == self._owner, _sessions.key.not_in(in_use)
            connection.execute(delete(schema.sessions).where(*unused))
            connection.execute(update(schema.owners).where(schema.owners.c.key == self._owner).values(name=None))
            note_forgotten_bytes(connection)
        return count

    def _before_removing(self, going: ColumnElement[bool]) -> None:
        """Erase the copies of these passages from replies, also those of other users, and note their words."""
        with self._database.read() as connection:
            copies = copies_of(connection, going)
            self._words |= _words_of(connection, going)
        by_owner = defaultdict(list)
        for (owner, turn), spans in copies.items():
            if turn not in self._going:
                by_owner[owner].append((turn, spans))
        for owner, turns in by_owner.items():
            for some in batches(turns, _TURNS_AT_ONCE):
                with self._step(owner) as change:
                    cut = [turn for turn, spans in some if erase_sentences(change, turn, spans)]
                    ids = change.connection.scalars(select(_turns.id).where(_turns.key.in_(cut)).order_by(_turns.key))
                    self._edited |= dict.fromkeys((change.user, id) for id in ids)
                    Removal(change, self._session_jobs).after_editing(cut)

    def _may_repeat(self) -> list[str]:
        """The ids of the user's turns that hold rare words of what went, those with the most first."""
        is_rare = (_terms.owner == self._owner) & (_terms.passages <= _RARE)
        shared = defaultdict[str, set[int]](set)
        with self._database.read() as connection:
            queries = (select(_terms.term).where(is_rare, _terms.term.in_(some)) for some in batches([*self._words]))
            rare = {term for query in queries for term in connection.scalars(query)}
            theirs = select(_turns.id, _passages.terms).join_from(schema.turns, schema.passages)
            theirs = theirs.where(_turns.owner == self._owner).execution_options(yield_per=1_000)
            for id, terms in connection.execute(theirs) if rare else ():
                if held := rare.intersection(unpack_terms(terms)[:, 0].tolist()):
                    shared[id] |= held
        return [id for id, _ in Counter({id: len(held) for id, held in shared.items()}).most_common()]

    @contextmanager
    def _step(self, owner: int) -> Iterator[Change]:
        """It first stands back for as long as the last step held the lock, since other processes can only poll."""
        time.sleep(self._held_lock_for)
        with self._database.write() as connection:
            started = time.perf_counter()
            yield Change(connection, owner)
        self._held_lock_for = time.perf_counter() - started


def _chosen(owner: int, turn_id: str | Collection[str] | None, session: str | None) -> list[Select[int]]:
    """Queries that together give the turns' keys."""
    query = select(_turns.key).where(_turns.owner == owner)
    if session is not None:
        query = query.join(schema.sessions).where(_sessions.name == session, _sessions.named)
    if turn_id is None:
        return [query]
    ids = [turn_id] if isinstance(turn_id, str) else list(set(turn_id))
    return [query.where(_turns.id.in_(some)) for some in batches(ids)]


def _words_of(connection: Connection, going: ColumnElement[bool]) -> set[int]:
    """A passage begins with its speaker, who is no part of what was said."""
    rows = connection.execute(select(_passages.speaker, _passages.terms).where(going)).all()
    speakers = count_terms(" ".join({row.speaker for row in rows if row.speaker}))
    held = np.concatenate([speakers, *(unpack_terms(row.terms) for row in rows)])
    return set(np.setdiff1d(held[:, 0], speakers[:, 0]).tolist())


class Removal:
    """Blobs, and the rows of a large turn, wait for `Turns.sweep_blobs`."""

    def __init__(self, change: Change, session_jobs: Sequence[str]) -> None:
        self._change, self._connection, self._session_jobs = change, change.connection, session_jobs

    def of_turns(self, keys: Sequence[int], keep_session: int | None = None) -> int:
        """Returns how many of them were there."""
        change, connection = self._change, self._connection
        self._of_derived(keys)
        theirs = _turns.key.in_(keys) & (_turns.owner + 0 == change.owner)  # a large one may be hidden already
        rows = connection.execute(select(_turns.key, _turns.session, _turns.tokens).where(theirs)).all()
        small = [row.key for row in rows if row.tokens < LARGE_TOKENS]
        for row in rows:
            if row.tokens >= LARGE_TOKENS:
                hide(change, row.key, row.session)
        change.remove_passages(_passages.turn.in_(small), withdrawn=True)
        doubt_blobs_of(connection, _files.turn.in_(small))
        connection.execute(delete(schema.turns).where(_turns.key.in_(small)))
        change.add_history(-sum(row.tokens for row in rows))
        self._revisit({row.session for row in rows} - {keep_session})
        return len(rows)

    def of_files(self, turn: int, keys: Sequence[int]) -> None:
        """Some of one turn's files. A turn that has nothing else goes too."""
        change, connection = self._change, self._connection
        query = select(_turns.session, _turns.tokens, _turns.messages).filter_by(key=turn, owner=change.owner)
        if (row := connection.execute(query).first()) is None:
            return
        if not (row.messages or connection.scalar(select(func.count()).where(_files.turn == turn)) != len(keys)):
            self.of_turns([turn])
            return
        self._of_derived([turn])  # a summary or an entry may name the file, or quote its caption
        change.remove_passages(_passages.file.in_(keys), withdrawn=True)
        doubt_blobs_of(connection, _files.key.in_(keys))
        connection.execute(delete(schema.files).where(_files.key.in_(keys)))
        tokens = sum(map(count_tokens, connection.scalars(select(_passages.text).where(_passages.turn == turn))))
        connection.execute(update(schema.turns).where(_turns.key == turn).values(tokens=tokens, fingerprint=_CHANGED))
        connection.execute(delete(schema.organised_turns).where(schema.organised_turns.c.turn == turn))
        change.add_history(tokens - row.tokens)
        self._revisit([row.session])

    def after_editing(self, turns: Sequence[int]) -> None:
        """Of turns whose replies were cut. One that has nothing left goes."""
        connection, organised = self._connection, schema.organised_turns
        self._of_derived(turns)
        connection.execute(delete(organised).where(organised.c.turn.in_(turns)))
        self._revisit(set(connection.scalars(select(_turns.session).where(_turns.key.in_(turns)))))
        is_silent = ~exists().where(_passages.turn == _turns.key) & ~exists().where(_files.turn == _turns.key)
        self.of_turns(connection.scalars(select(_turns.key).where(_turns.key.in_(turns), is_silent)).all())

    def _of_derived(self, turns: Sequence[int]) -> None:
        remove_notes_of(self._change, turns)
        remove_entries_of(self._change, turns)
        derived = select(schema.derivations.c.passage).where(schema.derivations.c.turn.in_(turns))
        self._change.remove_passages(_passages.key.in_(derived), withdrawn=True)
        note_forgotten_bytes(self._connection)

    def _revisit(self, sessions: Iterable[int]) -> None:
        for session in sessions:
            if self._connection.scalar(select(exists().where(_turns.session == session))):
                queue.enqueue(self._change, self._session_jobs, session)
            else:
                delete_if_empty(self._change, session)
