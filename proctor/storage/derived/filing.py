"""The manager's work: which turns wait for it, its entries and digests, and undoing those when a turn is forgotten."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Select, bindparam, delete, exists, func, insert, select, update

from proctor.errors import StoreError
from proctor.storage import queue, schema
from proctor.storage.change import Change, Place
from proctor.storage.database import Database, batches
from proctor.storage.derived.entries import UNORGANISED, vault_turns
from proctor.storage.derived.notes import remove_notes, remove_notes_of
from proctor.storage.derived.sessions import SESSION_TURNS, SessionTurn
from proctor.storage.passages import Passages
from proctor.storage.records import NewPassage, Passage, Vector, timestamp, unpack_vector

_entries, _passages, _links, _turns = schema.memory_entries.c, schema.passages.c, schema.derivations.c, schema.turns.c
_lines, _organised = schema.digest_lines.c, schema.organised_turns.c


SECTIONS = ("wishes", "health", "people", "home", "work", "coming", "open", "other")
"""In the order that they are read in. A digest that is over its limit loses lines from the last."""

_SHOWN = select(_lines.passage, _lines.section).where(_lines.owner == bindparam("owner"), ~_lines.struck)


@dataclass(frozen=True)
class NewEntry:
    passage: NewPassage
    turns: frozenset[int]
    at: datetime  # when it was told
    store: str
    lineage: str
    since: datetime  # when it begins to hold


@dataclass(frozen=True)
class NewLine:
    """Of the digest."""

    passage: NewPassage
    turns: frozenset[int]
    at: datetime
    section: str


@dataclass
class Edits:
    entries: list[NewEntry] = field(default_factory=list)
    lines: list[NewLine] = field(default_factory=list)
    removed: set[int] = field(default_factory=set)  # the keys of merged entries, and of lines rewritten or dropped

    @property
    def written(self) -> list[NewEntry | NewLine]:
        return [*self.entries, *self.lines]


class Filing:
    def __init__(self, database: Database, session_jobs: Sequence[str]) -> None:
        self._database = database
        self._then = [kind for kind in session_jobs if kind == "pack_notes"]

    def queue_user(self, owner: int) -> None:
        with self._database.write() as connection:
            queue.enqueue(Change(connection, owner), ["organise"])

    def queue_backlog(self, least_tokens: int = 0) -> None:
        """Queue each user who has that much waiting, unless their job was set aside."""
        jobs = schema.jobs.c
        set_aside = exists().where(jobs.kind == "organise", jobs.subject == _turns.owner, jobs.failed)
        backlog = select(_turns.owner).join(schema.owners).where(schema.owners.c.name.is_not(None))
        backlog = backlog.where(UNORGANISED, ~set_aside).group_by(_turns.owner).order_by(_turns.owner)
        for owner in self._database.scalars(backlog.having(func.sum(_turns.tokens) >= least_tokens)):
            self.queue_user(owner)

    def waiting(self, owner: int) -> list[int]:
        """The keys of the turns that the manager has not yet filed, in the order said."""
        query = select(_turns.key).where(_turns.owner == owner, UNORGANISED).order_by(_turns.timestamp, _turns.key)
        return self._database.scalars(query)

    def filed_before(self, owner: int, turn: SessionTurn, most: int) -> list[int]:
        """The keys of the last filed turns that were said before this one."""
        query = select(_turns.key).where(_turns.owner == owner, ~UNORGANISED, _turns.timestamp <= timestamp(turn.at))
        return self._database.scalars(query.order_by(_turns.timestamp.desc(), _turns.key.desc()).limit(most))

    def turns(self, keys: Collection[int]) -> list[SessionTurn]:
        with self._database.read() as connection:
            return _read_turns(connection, keys)

    def entry_vectors(self, owner: int) -> dict[int, Vector]:
        return self._vectors(_passages.key, _passages.key.in_(select(_entries.passage).where(_entries.owner == owner)))

    def turn_vectors(self, turns: Collection[int]) -> dict[int, Vector]:
        """Of each turn's first passage."""
        return self._vectors(_passages.turn, _passages.turn.in_(turns))

    def commit(self, job: queue.Job, turns: Sequence[SessionTurn], shown: Collection[int], edits: Edits) -> bool:
        """File what was made of these turns, all or nothing. Returns whether any of them fed the vault.

        `shown` are the keys of the entries and lines that the manager read.
        """
        with self._database.write() as connection:
            change, keys = Change(connection, job.owner), [turn.key for turn in turns]
            _check_unchanged(connection, turns, shown, edits)
            queue.enqueue(change, self._then, asked_at=job.asked_at)  # first, so that a flush under way waits for it
            _remove(change, edits.removed, withdrawn=False)
            for new in edits.written:
                _write(change, new)
            connection.execute(insert(schema.organised_turns), [{"turn": key} for key in keys])
            touched = {*keys, *(turn for entry in edits.entries for turn in entry.turns)}
            of_vault = select(_turns.key).where(_turns.key.in_(touched), _turns.key.in_(vault_turns(job.owner)))
            if secret := connection.scalars(of_vault).all():
                remove_notes_of(change, secret)
                connection.execute(update(schema.turns).where(_turns.key.in_(secret)).values(noted=True))
        return not set(secret).isdisjoint(keys)

    def _vectors(self, name: ColumnElement[int], which: ColumnElement[bool]) -> dict[int, Vector]:
        query = select(name, _passages.vector).where(which).order_by(_passages.key.desc())
        return {key: unpack_vector(vector) for key, vector in self._database.rows(query)}


def remove_entries_of(change: Change, turns: Sequence[int]) -> None:
    """Remove the entries and digest lines that drew on any of these turns. Their other sources go back to be filed."""
    connection = change.connection
    is_filed = exists().where(_entries.passage == _links.passage) | _is_line(_links.passage, ~_lines.struck)
    drawn = select(_links.passage).where(_links.turn.in_(turns), is_filed).distinct()
    for keys in batches(connection.scalars(drawn).all()):
        sources = select(_links.turn).where(_links.passage.in_(keys))
        if connection.execute(sources.where(_links.turn.not_in(turns)).limit(1)).first():
            queue.enqueue(change, ["organise"])
        connection.execute(delete(schema.organised_turns).where(_organised.turn.in_(sources)))
        _remove(change, keys, withdrawn=True)


def _read_turns(connection: Connection, keys: Collection[int]) -> list[SessionTurn]:
    """Those that are still there, in the order said."""
    turns, files = dict[int, SessionTurn](), schema.files.c
    for some in batches(list(keys)):
        rows = connection.execute(SESSION_TURNS.where(_turns.key.in_(some)))
        turns |= {row.key: SessionTurn.of(*row) for row in rows}
        shared = select(files.turn, files.name, files.caption).where(files.turn.in_(some)).order_by(files.key)
        for turn, name, caption in connection.execute(shared):
            if turn in turns:
                turns[turn].file_names.append(f"{name} ({caption})" if caption else name)
    return sorted(turns.values(), key=lambda turn: (timestamp(turn.at), turn.key))


def _check_unchanged(
    connection: Connection, turns: Sequence[SessionTurn], shown: Collection[int], edits: Edits
) -> None:
    def finds_all(query: Select[int], keys: Collection[int]) -> bool:
        return len(connection.scalars(query.where(query.selected_columns[0].in_(keys))).all()) == len(keys)

    keys, sources = [turn.key for turn in turns], {turn for new in edits.written for turn in new.turns}
    if not (
        _read_turns(connection, keys) == list(turns)
        and finds_all(select(_turns.key).where(UNORGANISED), keys)
        and finds_all(select(_turns.key), sources)
        and finds_all(select(_passages.key).where(~_is_line(_passages.key, _lines.struck)), shown)
    ):
        raise StoreError("The memory changed while the manager was reading it, so nothing was filed. Try again.")


def _is_line(passage: ColumnElement[int], which: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(_lines.passage == passage, which)


def _write(change: Change, new: NewEntry | NewLine) -> None:
    connection = change.connection
    latest = select(_turns.key, _turns.session).where(_turns.key.in_(new.turns)).order_by(_turns.key.desc())
    source = connection.execute(latest.limit(1)).one()
    [key] = change.add_passages([new.passage], Place(source.session, new.at))
    connection.execute(insert(schema.derivations), [{"passage": key, "turn": turn} for turn in sorted(new.turns)])
    row = {"passage": key, "owner": change.owner}
    if isinstance(new, NewLine):
        connection.execute(insert(schema.digest_lines), {**row, "section": new.section})
    else:
        place = {"lineage": new.lineage, "since": timestamp(new.since), "first_turn": source.key}
        connection.execute(insert(schema.memory_entries), {**row, **place, "store": new.store})


def _remove(change: Change, keys: Collection[int], *, withdrawn: bool) -> None:
    # A store that began in format 1 may hold notes on which entries were drawn.
    lineages = select(_entries.lineage).where(_entries.passage.in_(keys)).correlate(None)
    remove_notes(change, _passages.picture.in_(select(_entries.note).where(_entries.lineage.in_(lineages))))
    change.remove_passages(_passages.key.in_(keys), withdrawn=withdrawn)


@dataclass(frozen=True)
class DigestLine:
    passage: Passage
    section: str
    turns: dict[int, str]  # the ids of its sources by their keys, oldest first
    struck: bool


class Digests:
    """The manager's short account of what holds now for a user. Each line is a passage that cites its turns."""

    def __init__(self, database: Database) -> None:
        self._database, self._passages = database, Passages(database)

    def lines(self, owner: int) -> list[Passage]:
        """By section, and then oldest first. Each is dated as its latest source is."""
        sections = {row.passage: row.section for row in self._database.rows(_SHOWN, owner=owner)}
        found = self._passages.by_key(owner, list(sections))
        return sorted(found, key=lambda line: _place(sections[line.key], line))

    def with_sources(self, owner: int) -> list[DigestLine]:
        """In the same order, and with the lines that were struck."""
        query = (
            select(_lines.passage, _lines.section, _lines.struck, _turns.key, _turns.id)
            .join(schema.derivations, _links.passage == _lines.passage)
            .join(schema.turns, _turns.key == _links.turn)
            .where(_lines.owner == owner)
            .order_by(_turns.timestamp, _turns.key)
        )
        rows = self._database.rows(query)
        passages = {found.key: found for found in self._passages.by_key(owner, list({row.passage for row in rows}))}
        lines: dict[int, DigestLine] = {}
        for key, section, struck, turn, turn_id in rows:
            if key in passages:
                lines.setdefault(key, DigestLine(passages[key], section, {}, struck)).turns[turn] = turn_id
        return sorted(lines.values(), key=lambda line: _place(line.section, line.passage))

    def strike(self, owner: int, keys: Collection[int]) -> bool:
        """Take lines out of the digest. They stay on file, so that the manager can be told not to write them again."""
        chosen = update(schema.digest_lines).where(_lines.owner == owner, _lines.passage.in_(keys), ~_lines.struck)
        with self._database.write() as connection:
            Change(connection, owner)  # waits for a rewrite that is being committed
            return connection.execute(chosen.values(struck=True)).rowcount > 0


def _place(section: str, line: Passage) -> tuple[int, int, int]:
    return SECTIONS.index(section), line.at.toordinal(), line.key
