"""Storing and replacing turns."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby

from sqlalchemy import bindparam, select

from proctor.errors import StoreError
from proctor.storage import large_turns, queue, schema
from proctor.storage.blob_marks import doubt_blobs_of, mark_blobs, settle_doubtful_blobs
from proctor.storage.blobs import Blobs
from proctor.storage.change import Change
from proctor.storage.database import Database
from proctor.storage.records import NewFile, NewTurn
from proctor.storage.removal import Removal
from proctor.storage.turn_rows import PASSAGES_AT_ONCE, TurnRows

_owners, _turns, _files = schema.owners.c, schema.turns.c, schema.files.c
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
        large_turns.delete_abandoned(self._database)
        settle_doubtful_blobs(self._database, self._blobs)

    def _stage_blobs(self, files: Sequence[NewFile]) -> None:
        """Write blobs outside any transaction, noted first so that a crash leaves none unaccounted for."""
        if files:
            with self._database.write() as connection:
                mark_blobs(connection, [file.digest for file in files], doubtful=True)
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
            large_turns.delete_abandoned(self._database)
            rows = TurnRows(turn, self._blobs)
            if (owner := large_turns.write_hidden(self._database, rows)) is None:
                continue
            with self._database.write() as connection:
                if large_turns.still_writing(change := Change(connection, owner), rows.key):
                    replaced = self._make_way(change, rows)
                    large_turns.reveal(change, rows)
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
    return turn.tokens >= large_turns.LARGE_TOKENS or len(turn.all_passages()) >= 2 * PASSAGES_AT_ONCE
