"""The rows of a new turn, which are written in one transaction or over many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, Table, insert

from proctor.storage import queue, schema
from proctor.storage.blob_marks import mark_blobs
from proctor.storage.blobs import Blobs
from proctor.storage.change import Change, Place
from proctor.storage.database import prepared_upsert
from proctor.storage.records import NewFile, NewPassage, NewPicture, NewTurn, timestamp
from proctor.text.names import file_handle

PASSAGES_AT_ONCE = 200

_LENGTHEN_SESSION = prepared_upsert(
    schema.sessions, ["owner", "name", "named"], lambda _: {"length": schema.sessions.c.length + 1}, ["key", "length"]
)
_INSERTS = {table: insert(table).returning(table.c.key) for table in (schema.turns, schema.files, schema.pictures)}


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
