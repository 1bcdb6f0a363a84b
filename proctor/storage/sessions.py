"""Sessions as wholes: what they hold, and the summary that stands for each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, insert, select, true

from proctor.storage import schema
from proctor.storage.change import Change, Place
from proctor.storage.database import Database
from proctor.storage.records import NewPassage, StoredFile, StoredTurn, timestamp

_sessions, _turns, _files, _passages = schema.sessions.c, schema.turns.c, schema.files.c, schema.passages.c


@dataclass(frozen=True)
class SessionTurn:
    key: int
    id: str
    at: datetime
    messages: list[dict[str, str]]
    file_names: list[str]


class Sessions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def sample(self, session: int, most: int) -> list[SessionTurn]:
        """A session's turns in order; of a long one, an even spread that ends at the latest."""
        with self._database.read() as connection:
            positions = sorted(connection.scalars(select(_turns.position).where(_turns.session == session)))
            spread = positions[:: -max(1, math.ceil(len(positions) / most))]
            query = select(_turns.key, _turns.id, _turns.at, _turns.messages).where(_turns.session == session)
            rows = connection.execute(query.where(_turns.position.in_(spread)).order_by(_turns.position)).all()
            turns = {
                row.key: SessionTurn(row.key, row.id, datetime.fromisoformat(row.at), row.messages, []) for row in rows
            }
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

    def holds(self, user: str, turn_id: str) -> bool:
        query = select(_turns.key).join(schema.owners).where(schema.owners.c.name == user, _turns.id == turn_id)
        with self._database.read() as connection:
            return connection.scalar(query) is not None

    def listing(self, user: str, session: str | None = None) -> list[StoredTurn]:
        chosen = (schema.owners.c.name == user) & (
            true() if session is None else (_sessions.name == session) & _sessions.named
        )
        turns = (
            select(_turns.key, _turns.id, _turns.at, _turns.messages, _sessions.name, _sessions.named)
            .join(schema.owners, schema.owners.c.key == _turns.owner)
            .join(schema.sessions, _sessions.key == _turns.session)
            .where(chosen)
        )
        pages = select(func.count(schema.pictures.c.page)).where(schema.pictures.c.file == _files.key)
        opening = select(_passages.text).where(_passages.file == _files.key, _passages.ordinal == 0)
        opening = opening.select_from(schema.passages.outerjoin(schema.pictures)).order_by(schema.pictures.c.page)
        described = pages.scalar_subquery(), opening.limit(1).correlate(schema.files).scalar_subquery()
        files = select(_files.turn, _files.name, _files.mime, _files.caption, *described)
        by_turn: dict[int, list[StoredFile]] = {}
        with self._database.read() as connection:
            owned = files.where(_files.turn.in_(turns.with_only_columns(_turns.key))).order_by(_files.key)
            for turn, name, mime, caption, page_count, description in connection.execute(owned):
                by_turn.setdefault(turn, []).append(StoredFile(name, mime, caption, page_count, description or ""))
            return [
                StoredTurn(
                    id=row.id,
                    session=row.name if row.named else None,
                    at=datetime.fromisoformat(row.at),
                    text="\n".join(f"{message['speaker']}: {message['text']}" for message in row.messages),
                    files=tuple(by_turn.get(row.key, ())),
                )
                for row in connection.execute(turns.order_by(_turns.timestamp, _turns.session, _turns.position))
            ]
