"""Forgetting, in short transactions, so that other writers go on. If it is cut short, the same call finishes it."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from sqlalchemy import ColumnElement, Connection, Select, delete, func, select, update

from proctor.errors import InputError
from proctor.storage import large_turns, schema
from proctor.storage.change import Change
from proctor.storage.codec import unpack_terms
from proctor.storage.database import Database, batches
from proctor.storage.echoes import copies_of, erase_sentences
from proctor.storage.files import names_meant_by
from proctor.storage.format import note_forgotten_bytes
from proctor.storage.records import Forgotten, Owner
from proctor.storage.removal import Removal
from proctor.text.names import file_handle
from proctor.text.terms import count_terms

_turns, _files, _passages, _sessions = schema.turns.c, schema.files.c, schema.passages.c, schema.sessions.c
_terms = schema.terms.c
_TURNS_AT_ONCE = 250
_RARE = 5  # a word is rare if at most this many of the user's other passages have it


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
            large_turns.abandon_hidden(change)
        chosen = _chosen(self._owner, turn_id, session)
        count = self._turns(chosen) if file is None else self._files(chosen, file)
        if turn_id is None and session is None and file is None:
            return Forgotten(count + self._user(), list(self._edited))
        return Forgotten(count, list(self._edited), self._may_repeat())

    def _turns(self, chosen: Sequence[Select[int]]) -> int:
        with self._database.read() as connection:
            sizes = [row for query in chosen for row in connection.execute(query.add_columns(_turns.tokens))]
        self._going, count = {key for key, _ in sizes}, 0
        for keys in _steps([(key, tokens) for key, tokens in sizes]):
            self._before_removing(_passages.turn.in_(keys))
            with self._step(self._owner) as change:
                count += Removal(change, self._session_jobs).of_turns(keys)
        return count

    def _files(self, chosen: Sequence[Select[int]], name: str) -> int:
        """What was embedded in it, and is named "mail.eml/invoice.pdf", goes too but is not counted."""
        is_inside = func.substr(_files.name, 1, len(name) + 1) == f"{name}/"
        is_alike = is_inside | (_files.name == name) | (_files.handle == file_handle(name))
        query = select(_files.turn, _files.key, _files.name).where(_files.owner == self._owner, is_alike)
        with self._database.read() as connection:
            alike = [row for turns in chosen for row in connection.execute(query.where(_files.turn.in_(turns)))]
        if (meant := names_meant_by(name, [file.name for file in alike])) and meant != [name]:
            near = " or ".join(map(repr, meant))
            raise InputError(f"No file is named exactly {name!r}, so nothing was forgotten. Did you mean {near}?")
        by_turn = defaultdict(list)
        for file in alike:
            if file.name == name or file.name.startswith(f"{name}/"):
                by_turn[file.turn].append(file.key)
        for turn, keys in by_turn.items():
            self._before_removing(_passages.file.in_(keys))
            with self._step(self._owner) as change:
                Removal(change, self._session_jobs).of_files(turn, keys)
        return sum(file.name == name for file in alike)

    def _user(self) -> int:
        """Last, since a nameless user cannot be forgotten again. Returns how many turns had come in meanwhile."""
        with self._step(self._owner) as change:
            connection, removal = change.connection, Removal(change, self._session_jobs)
            large_turns.abandon_hidden(change)
            late = connection.scalars(select(_turns.key).where(_turns.owner == self._owner)).all()
            count = sum(map(removal.of_turns, batches(late)))
            change.remove_passages((_passages.owner == self._owner) & _passages.turn.is_(None), withdrawn=True)
            in_use = select(schema.large_turns.c.session).where(schema.large_turns.c.owner == self._owner)
            connection.execute(
                delete(schema.sessions).where(_sessions.owner == self._owner, _sessions.key.not_in(in_use))
            )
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


def _steps(sizes: Sequence[tuple[int, int]]) -> Iterator[list[int]]:
    step, total = list[int](), 0
    for key, tokens in sizes:
        step.append(key)
        if (total := total + tokens) >= large_turns.LARGE_TOKENS or len(step) == _TURNS_AT_ONCE:
            yield step
            step, total = [], 0
    if step:
        yield step


def _words_of(connection: Connection, going: ColumnElement[bool]) -> set[int]:
    """A passage begins with its speaker, who is no part of what was said."""
    rows = connection.execute(select(_passages.speaker, _passages.terms).where(going)).all()
    speakers = count_terms(" ".join({row.speaker for row in rows if row.speaker}))
    held = np.concatenate([speakers, *(unpack_terms(row.terms) for row in rows)])
    return set(np.setdiff1d(held[:, 0], speakers[:, 0]).tolist())
