"""Sessions as wholes: their turns, and the summary that stands for each."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from sqlalchemy import func, insert, select

from proctor.storage import schema
from proctor.storage.change import Change, Place
from proctor.storage.database import Database, batches
from proctor.storage.echoes import HAS_ECHO
from proctor.storage.records import NewPassage, timestamp

_sessions, _turns, _files, _passages = schema.sessions.c, schema.turns.c, schema.files.c, schema.passages.c
SESSION_TURNS = select(_turns.key, _turns.id, _turns.at, _turns.messages, HAS_ECHO)


@dataclass(frozen=True)
class SessionTurn:
    key: int
    id: str
    at: datetime
    messages: list[dict[str, str]]
    file_names: list[str]

    @classmethod
    def of(cls, key: int, id: str, at: str, messages: list[dict[str, str]], has_echo: bool) -> Self:
        """From a row of `SESSION_TURNS`. A reply that came from memory is left out: it must not outlive its source."""
        said = [message for message in messages if not (has_echo and message["role"] == "assistant")]
        return cls(key, id, datetime.fromisoformat(at), said, [])


class Sessions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def sample(self, session: int, most: int) -> list[SessionTurn]:
        """A session's turns in order; of a long one, an even spread that ends at the latest."""
        with self._database.read() as connection:
            positions = sorted(connection.scalars(select(_turns.position).where(_turns.session == session)))
            spread = positions[:: -max(1, math.ceil(len(positions) / most))]
            query = SESSION_TURNS.where(_turns.session == session)
            rows = connection.execute(query.where(_turns.position.in_(spread)).order_by(_turns.position)).all()
            turns = {row.key: SessionTurn.of(*row) for row in rows}
            for turn, name in connection.execute(select(_files.turn, _files.name).where(_files.turn.in_(turns))):
                turns[turn].file_names.append(name)
        return list(turns.values())

    def set_summary(self, owner: int, session: int, summary: NewPassage | None, sources: Sequence[SessionTurn]) -> None:
        """Does nothing if a source was forgotten meanwhile: that queued a new summary."""
        keys = [turn.key for turn in sources]
        with self._database.write() as connection:
            change = Change(connection, owner)
            remaining = connection.scalar(select(func.count()).select_from(schema.turns).where(_turns.key.in_(keys)))
            if remaining != len(keys):
                return
            is_summary = (_passages.kind == "summary") & (_passages.tags == "summary")  # and not an entry
            change.remove_passages((_passages.session == session) & is_summary)
            if summary is not None:
                began = min((turn.at for turn in sources), key=timestamp)
                [passage] = change.add_passages([summary], Place(session, began))
                connection.execute(insert(schema.derivations), [{"passage": passage, "turn": key} for key in keys])

    def latest(self, user: str, session: str | None, most: int | None = None) -> list[tuple[str, str]]:
        """The ids and fingerprints of a session's turns, latest first. With no session, of the turns that have none."""
        theirs = _sessions.named & (_sessions.name == session) if session else ~_sessions.named
        query = select(_turns.id, _turns.fingerprint).join_from(schema.turns, schema.sessions)
        query = query.join(schema.owners, schema.owners.c.key == _sessions.owner)
        query = query.where(schema.owners.c.name == user, theirs)
        rows = self._database.rows(query.order_by(_turns.session.desc(), _turns.position.desc()).limit(most))
        return [(row.id, row.fingerprint) for row in rows]

    def holds(self, user: str, turn_id: str) -> bool:
        return bool(self.held(user, [turn_id]))

    def held(self, user: str, turn_ids: Collection[str]) -> list[str]:
        """Those of these ids that the user has a turn under."""
        query = select(_turns.id).join(schema.owners).where(schema.owners.c.name == user)
        queries = (query.where(_turns.id.in_(some)) for some in batches(list(turn_ids)))
        return [id for query in queries for id in self._database.scalars(query)]
