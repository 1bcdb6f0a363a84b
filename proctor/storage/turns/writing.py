"""Storing and replacing turns, and swapping in a new reading of a stored file."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from sqlalchemy import Connection, bindparam, delete, select, update

from proctor.costs.tokens import count_tokens
from proctor.errors import StoreError
from proctor.storage import queue, schema
from proctor.storage.blobs import Blobs, doubt_blobs, doubt_blobs_of, settle_doubtful_blobs
from proctor.storage.change import Change
from proctor.storage.database import Database
from proctor.storage.records import NewFile, NewTurn
from proctor.storage.turns.files import FileRow, is_inside
from proctor.storage.turns.forgetting import Removal
from proctor.storage.turns.rows import (
    LARGE_TOKENS,
    PASSAGES_AT_ONCE,
    TurnRows,
    delete_abandoned,
    reveal,
    still_writing,
    write_hidden,
)

_owners, _turns, _files, _passages = schema.owners.c, schema.turns.c, schema.files.c, schema.passages.c
_BY_FINGERPRINT = (
    select(_turns.key, _turns.at)
    .join(schema.owners)
    .where(_owners.name == bindparam("user"), _turns.id == bindparam("id"))
    .where(_turns.fingerprint == bindparam("fingerprint"))
)
_BY_ID = select(_turns.key, _turns.session, _turns.position).where(
    _turns.owner == bindparam("owner"), _turns.id == bindparam("id")
)
_MOST_STARTS = 3


class Turns:
    def __init__(self, database: Database, blobs: Blobs, session_jobs: Sequence[str]) -> None:
        self._database, self._blobs, self._session_jobs = database, blobs, session_jobs

    def unchanged(self, user: str, turn_id: str, fingerprint: str, at: datetime | None) -> bool:
        """Whether this very turn is stored, files included. With no time given, any stored time will do."""
        with self._database.read() as connection:
            row = connection.execute(_BY_FINGERPRINT, {"user": user, "id": turn_id, "fingerprint": fingerprint}).first()
            if row is None or (at is not None and row.at != at.isoformat()):
                return False
            digests = connection.scalars(select(_files.digest).where(_files.turn == row.key)).all()
        return all(map(self._blobs.is_intact, digests))

    def put(self, *turns: NewTurn) -> None:
        """Store one user's turns in order, each in place of any with its id, and each whole or not at all."""
        replaced = False
        for alone, run in groupby(turns, lambda turn: bool(turn.files) or _is_large(turn)):
            for together in [[turn] for turn in run] if alone else [list(run)]:
                self._stage_blobs(together[0].files)
                replaced |= self._put_large(together[0]) if _is_large(together[0]) else self._put_small(together)
        if replaced:
            self.sweep_blobs()

    def sweep_blobs(self) -> None:
        """Delete what removals and killed writers have left: hidden turns, and the blobs that no file refers to."""
        delete_abandoned(self._database)
        settle_doubtful_blobs(self._database, self._blobs)

    def _stage_blobs(self, files: Sequence[NewFile]) -> None:
        """Write blobs outside any transaction."""
        if files:
            doubt_blobs(self._database, [file.digest for file in files])
            for file in files:
                if not self._blobs.is_intact(file.digest):
                    self._blobs.put(file.digest, file.data)

    def _put_small(self, turns: Sequence[NewTurn]) -> bool:
        """In one transaction. Returns whether any turn was replaced."""
        replaced = False
        with self._database.write() as connection:
            change = Change.for_user(connection, turns[0].user)
            for turn in turns:
                rows = TurnRows(turn, self._blobs)
                rows.take_place(change)
                replaced |= self._make_way(change, rows)
                rows.begin(connection, change.owner, rows.session)
                rows.write(change, list(rows.pieces()))
                self._finish(change, rows)
        return replaced

    def _put_large(self, turn: NewTurn) -> bool:
        for _ in range(_MOST_STARTS):
            delete_abandoned(self._database)
            rows = TurnRows(turn, self._blobs)
            if (owner := write_hidden(self._database, rows)) is None:
                continue
            with self._database.write() as connection:
                if still_writing(change := Change(connection, owner), rows.key):
                    replaced = self._make_way(change, rows)
                    reveal(change, rows)
                    self._finish(change, rows)
                    return replaced
        self.sweep_blobs()
        raise StoreError("A large turn was not stored, since its user kept forgetting while it was written. Try again.")

    def _make_way(self, change: Change, rows: TurnRows) -> bool:
        """Remove the turn that has the same id, if there is one. In the same session, the new one takes its place."""
        old = change.connection.execute(_BY_ID, {"owner": change.owner, "id": rows.turn.id}).first()
        if old is None:
            return False
        if old.session == rows.session:
            rows.position = old.position
        new_blobs = [file.digest for file in rows.turn.files]
        doubt_blobs_of(change.connection, _files.turn == old.key, new_blobs)  # together, to lock them in one order
        Removal(change, self._session_jobs).of_turns([old.key], keep_session=rows.session)
        return True

    def _finish(self, change: Change, rows: TurnRows) -> None:
        """In the transaction in which the turn appears."""
        change.add_history(rows.turn.tokens)
        rows.queue_pictures(change)
        queue.enqueue(change, self._session_jobs, rows.session)


def _is_large(turn: NewTurn) -> bool:
    return turn.tokens >= LARGE_TOKENS or len(turn.all_passages()) >= 2 * PASSAGES_AT_ONCE


def swap_reading(database: Database, blobs: Blobs, file: FileRow, new: list[NewFile]) -> None:
    """`new` is the file and then those embedded in it. Does nothing if the file was forgotten meanwhile."""
    doubt_blobs(database, [each.digest for each in new])
    theirs = select(_files.key).where((_files.key == file.key) | is_inside(file))
    with database.write() as connection:
        change = Change(connection, file.owner)
        still_held = (_files.key == file.key) & (_files.owner == file.owner)
        turn = connection.execute(select(_turns.session, _turns.at).join(schema.files).where(still_held)).first()
        if turn is None:
            return
        before = sum(map(count_tokens, connection.scalars(select(_passages.text).where(_passages.file.in_(theirs)))))
        change.remove_passages(_passages.file.in_(theirs))
        doubt_blobs_of(connection, is_inside(file))
        connection.execute(delete(schema.files).where(is_inside(file)))
        connection.execute(delete(schema.pictures).where(schema.pictures.c.file == file.key))
        rows = _InPlace(file, new, turn.session, datetime.fromisoformat(turn.at), blobs)
        rows.write(change, list(rows.pieces()))
        rows.queue_pictures(change)
        more = sum(count_tokens(passage.text) for passage in rows.turn.all_passages()) - before
        connection.execute(update(schema.turns).where(_turns.key == file.turn).values(tokens=_turns.tokens + more))
        change.add_history(more)


class _InPlace(TurnRows):
    """Writes files into a turn that is already there. The first keeps its row, and so its place among versions."""

    def __init__(self, file: FileRow, new: list[NewFile], session: int, at: datetime, blobs: Blobs) -> None:
        turn = NewTurn(
            user="", id="", session=None, at=at, fingerprint="", messages=[], tokens=0, passages=[], files=new
        )
        super().__init__(turn, blobs)
        self.key, self.session, self._holder, self._kept = file.turn, session, file.owner, file.key

    def _insert_file(self, connection: Connection, file: NewFile) -> int:
        if file is not self.turn.files[0]:
            return super()._insert_file(connection, file)
        connection.execute(update(schema.files).where(_files.key == self._kept).values(mime=file.mime))
        return self._kept
