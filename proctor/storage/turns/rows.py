"""The rows of a new turn. A large one is written, and removed, in many short transactions, and is hidden meanwhile.

A hidden turn, with its files and pictures, belongs to a nameless owner of its own, so no query for its user finds it.
Its passages are too many to change hands at once. They are the user's all along, and are kept out of the index.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, exists, insert, literal, select, update

from proctor.storage import queue, schema
from proctor.storage.blobs import Blobs, doubt_blobs_of, mark_blobs
from proctor.storage.change import Change, Place
from proctor.storage.database import Database, filling, prepared_upsert
from proctor.storage.format import note_forgotten_bytes
from proctor.storage.records import NewFile, NewPassage, NewPicture, NewTurn, timestamp
from proctor.text.names import file_handle

_large, _turns, _files, _passages = schema.large_turns.c, schema.turns.c, schema.files.c, schema.passages.c
PASSAGES_AT_ONCE = 200

_LENGTHEN_SESSION = prepared_upsert(
    schema.sessions, ["owner", "name", "named"], lambda _: {"length": schema.sessions.c.length + 1}, ["key", "length"]
)
_INSERTS = {table: insert(table).returning(table.c.key) for table in (schema.turns, schema.files, schema.pictures)}
LARGE_TOKENS = 30_000
PATIENCE_SECONDS = 120.0  # a writer that has been silent for this long is taken to have died
_ABANDONED = 0.0

_IS_HIDDEN = _large.version.is_(None)


@dataclass(frozen=True)
class Piece:
    """A run of the passages that one message list, file or picture has."""

    file: NewFile | None
    picture: NewPicture | None
    passages: Sequence[NewPassage]
    first_ordinal: int


class TurnRows:
    def __init__(self, turn: NewTurn, blobs: Blobs) -> None:
        self.turn, self._blobs = turn, blobs
        self.key = self.session = self.position = self._holder = 0
        self._file_key = self._picture_key = 0
        self._file: NewFile | None = None
        self._picture_jobs: list[tuple[int, list[str]]] = []

    def take_place(self, change: Change) -> None:
        """At the end of its session. Turns that name no session share one for each day."""
        turn, connection = self.turn, change.connection
        name = turn.at.date().isoformat() if turn.session is None else turn.session
        row = {"owner": change.owner, "name": name, "named": turn.session is not None, "length": 1}
        self.session, self.position = connection.execute(_LENGTHEN_SESSION[connection.dialect.name], row).one()

    def begin(self, connection: Connection, holder: int, session: int) -> None:
        """Write the turn's own row. It belongs to `holder`, as will its files and pictures, but not its passages."""
        turn, self._holder = self.turn, holder
        self.key = self._insert(
            connection,
            schema.turns,
            session=session,
            id=turn.id,
            position=self.position,
            at=turn.at.isoformat(),
            timestamp=timestamp(turn.at),
            fingerprint=turn.fingerprint,
            messages=turn.messages,
            metadata=turn.metadata,
            tokens=turn.tokens,
            given=list(turn.given) or None,
        )

    def pieces(self) -> Iterator[Piece]:
        yield from _cut(None, None, self.turn.passages)
        for file in self.turn.files:
            yield from _cut(file, None, file.passages)
            for picture in file.pictures:
                yield from _cut(file, picture, picture.passages)

    def write(self, change: Change, pieces: Sequence[Piece]) -> None:
        """The next of `pieces()`, in their order."""
        connection = change.connection
        mark_blobs(connection, [piece.file.digest for piece in pieces if piece.file], doubtful=False)
        for piece in pieces:
            place = Place(self.session, self.turn.at, self.key)
            if piece.file:
                if piece.file is not self._file:
                    self._file, self._file_key = piece.file, self._insert_file(connection, piece.file)
                place = replace(place, file=self._file_key)
            if piece.picture:
                if piece.first_ordinal == 0:
                    self._picture_key = self._insert_picture(connection, piece.picture)
                    self._picture_jobs.append((self._picture_key, piece.picture.jobs))
                place = replace(place, picture=self._picture_key)
            change.add_passages(piece.passages, place, piece.first_ordinal)

    def queue_pictures(self, change: Change) -> None:
        for picture, kinds in self._picture_jobs:
            queue.enqueue(change, kinds, self.session, picture)

    def _insert_file(self, connection: Connection, file: NewFile) -> int:
        if not self._blobs.has(file.digest):  # a sweep took the copy that was written ahead
            self._blobs.put(file.digest, file.data)
        return self._insert(
            connection,
            schema.files,
            turn=self.key,
            name=file.name,
            handle=file_handle(file.name),
            digest=file.digest,
            mime=file.mime,
            caption=file.caption,
        )

    def _insert_picture(self, connection: Connection, picture: NewPicture) -> int:
        return self._insert(
            connection,
            schema.pictures,
            file=self._file_key,
            kind=picture.kind,
            page=picture.page,
            label=picture.label,
            width=picture.size[0],
            height=picture.size[1],
            fidelity=picture.fidelity,
            surrogate=picture.surrogate,
        )

    def _insert(self, connection: Connection, table: Table, **values: Any) -> int:
        return int(connection.execute(_INSERTS[table], {"owner": self._holder, **values}).scalar_one())


def _cut(file: NewFile | None, picture: NewPicture | None, passages: Sequence[NewPassage]) -> Iterator[Piece]:
    """At least one piece, so that a file with no passages of its own still gets its row."""
    for start in range(0, len(passages) or 1, PASSAGES_AT_ONCE):
        yield Piece(file, picture, passages[start : start + PASSAGES_AT_ONCE], start)


def shown_since(owner: int, version: int) -> ColumnElement[bool]:
    """The passages of large turns that became whole after this version of the owner's memory."""
    return _passages.turn.in_(select(_large.turn).where(_large.owner == owner, _large.version > version))


def write_hidden(database: Database, rows: TurnRows) -> int | None:
    """Write all of a turn's rows. Returns its owner, or None if the turn was abandoned meanwhile."""
    with database.write() as connection:
        change = Change.for_user(connection, rows.turn.user)
        rows.take_place(change)
        rows.begin(connection, *_hiding_place(connection))
        row = {"turn": rows.key, "owner": change.owner, "session": rows.session, "touched": time.time()}
        connection.execute(insert(schema.large_turns), row)
    for pieces in filling(rows.pieces(), lambda piece: 1 + len(piece.passages), PASSAGES_AT_ONCE):
        with _short_write(database, change.owner) as step:
            if not still_writing(step, rows.key):
                return None
            rows.write(step, pieces)
    return change.owner


def still_writing(change: Change, turn: int) -> bool:
    alive = update(schema.large_turns).where(_large.turn == turn, _large.touched > _ABANDONED)
    return change.connection.execute(alive.values(touched=time.time())).rowcount == 1


def reveal(change: Change, rows: TurnRows) -> None:
    connection = change.connection
    holder = connection.scalar(select(_turns.owner).where(_turns.key == rows.key))
    _hand_over(connection, rows.key, change.owner, rows.session)
    connection.execute(update(schema.turns).where(_turns.key == rows.key).values(position=rows.position))
    connection.execute(update(schema.large_turns).where(_large.turn == rows.key).values(version=change.version))
    connection.execute(delete(schema.owners).where(schema.owners.c.key == holder))


def hide(change: Change, turn: int, session: int) -> None:
    """Take a turn out of its user's memory at once. `delete_abandoned` deletes its rows."""
    connection = change.connection
    gone = select(literal(change.owner), literal(change.version), _passages.key).where(_passages.turn == turn)
    connection.execute(insert(schema.removals).from_select(["owner", "version", "passage"], gone))
    pictures = select(schema.pictures.c.key).join(schema.files).where(_files.turn == turn)
    connection.execute(delete(schema.jobs).where(schema.jobs.c.picture.in_(pictures)))
    _hand_over(connection, turn, *_hiding_place(connection))
    connection.execute(delete(schema.large_turns).where(_large.turn == turn))
    row = {"turn": turn, "owner": change.owner, "session": session, "touched": _ABANDONED}
    connection.execute(insert(schema.large_turns), row)


def abandon_hidden(change: Change) -> None:
    """What a killed writer left may hold what the user wants forgotten. A writer that is alive starts again."""
    theirs = update(schema.large_turns).where(_large.owner == change.owner, _IS_HIDDEN)
    change.connection.execute(theirs.values(touched=_ABANDONED))


def delete_abandoned(database: Database) -> None:
    abandoned = _IS_HIDDEN & (_large.touched < time.time() - PATIENCE_SECONDS)
    found = database.rows(select(_large.turn, _large.owner, _large.session).where(abandoned))
    for turn, owner, session in found:
        claim = update(schema.large_turns).where(_large.turn == turn, abandoned).values(touched=_ABANDONED)
        while True:
            with _short_write(database, owner) as change:
                if not change.connection.execute(claim).rowcount:  # it is all gone, or its writer has woken up
                    break
                _delete_some(change, turn, session)


def delete_if_empty(change: Change, session: int) -> None:
    """A session goes with its last turn, hidden ones included."""
    in_use = exists().where(_turns.session == session) | exists().where(_large.session == session)
    if not change.connection.scalar(select(in_use)):
        change.remove_passages(_passages.session == session)
        change.connection.execute(delete(schema.sessions).where(schema.sessions.c.key == session))


def _delete_some(change: Change, turn: int, session: int) -> None:
    connection = change.connection
    note_forgotten_bytes(connection)
    if keys := connection.scalars(select(_passages.key).where(_passages.turn == turn).limit(PASSAGES_AT_ONCE)).all():
        change.remove_passages(_passages.key.in_(keys), withdrawn=True)
        return
    doubt_blobs_of(connection, _files.turn == turn)
    holder = connection.scalar(select(_turns.owner).where(_turns.key == turn))
    connection.execute(delete(schema.owners).where(schema.owners.c.key == holder))
    delete_if_empty(change, session)


def _hiding_place(connection: Connection) -> tuple[int, int]:
    """A new nameless owner, and a session of theirs."""
    holder: int = connection.execute(insert(schema.owners).returning(schema.owners.c.key)).scalar_one()
    session = insert(schema.sessions).values(owner=holder, name="", named=False)
    return holder, connection.execute(session.returning(schema.sessions.c.key)).scalar_one()


def _hand_over(connection: Connection, turn: int, owner: int, session: int) -> None:
    files = select(_files.key).where(_files.turn == turn)
    connection.execute(update(schema.turns).where(_turns.key == turn).values(owner=owner, session=session))
    connection.execute(update(schema.files).where(_files.turn == turn).values(owner=owner))
    connection.execute(update(schema.pictures).where(schema.pictures.c.file.in_(files)).values(owner=owner))


@contextmanager
def _short_write(database: Database, owner: int) -> Iterator[Change]:
    """Afterwards it stands back for as long as it held the lock, since other processes can only poll for it."""
    with database.write() as connection:
        started = time.perf_counter()
        yield Change(connection, owner)
    time.sleep(time.perf_counter() - started)
