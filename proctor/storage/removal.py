"""Removing turns and files, with all that was made from them."""

from collections.abc import Iterable, Sequence

from sqlalchemy import delete, exists, func, select, update

from proctor.costs.tokens import count_tokens
from proctor.storage import large_turns, queue, schema
from proctor.storage.blob_marks import doubt_blobs_of
from proctor.storage.change import Change
from proctor.storage.entry_edits import remove_entries_of
from proctor.storage.format import note_forgotten_bytes
from proctor.storage.notes import remove_notes_of

_turns, _files, _passages = schema.turns.c, schema.files.c, schema.passages.c
_CHANGED = ""  # in place of a fingerprint, so that adding the turn again is not taken for a repeat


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
        small = [row.key for row in rows if row.tokens < large_turns.LARGE_TOKENS]
        for row in rows:
            if row.tokens >= large_turns.LARGE_TOKENS:
                large_turns.hide(change, row.key, row.session)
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
                large_turns.delete_if_empty(self._change, session)
