"""Notes as the catalog keeps them: pictures with no file, each made from a run of turns and gone with any of them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from proctor.storage import queue, schema
from proctor.storage.change import Change, Place
from proctor.storage.database import Database, batches
from proctor.storage.derived.entries import awaits_manager
from proctor.storage.echoes import IS_ECHO
from proctor.storage.records import NewPassage, SpokenTurn, spoken_text

_turns, _passages, _pictures, _links = schema.turns.c, schema.passages.c, schema.pictures.c, schema.derivations.c


class Notes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def waiting_tokens(self, owner: int) -> int:
        return int(self._database.scalar(select(func.sum(_turns.tokens)).where(_is_waiting(owner))) or 0)

    def waiting_turns(self, owner: int, most: int) -> list[SpokenTurn]:
        """The first turns that are on no note and have not been ruled out, session by session."""
        order = _turns.session, _turns.position
        turns = select(_turns.key, _turns.id, *order, _turns.at).where(_is_waiting(owner)).order_by(*order).limit(most)
        said = select(_passages.turn, _passages.speaker, _passages.text).where(_passages.kind == "dialogue")
        said = said.where(~IS_ECHO)
        with self._database.read() as connection:
            rows = connection.execute(turns).all()
            said = said.where(_passages.turn.in_([row.key for row in rows])).order_by(_passages.turn, _passages.ordinal)
            by_turn = groupby(connection.execute(said), lambda row: row.turn)
            texts = {turn: spoken_text([(row.speaker, row.text) for row in own]) for turn, own in by_turn}
        return [
            SpokenTurn(key, turn_id, session, position, datetime.fromisoformat(at), texts.get(key, ""))
            for key, turn_id, session, position, at in rows
        ]

    def keep_as_text(self, turns: Sequence[SpokenTurn]) -> None:
        for some in batches([turn.key for turn in turns]):
            with self._database.write() as connection:
                connection.execute(update(schema.turns).where(_turns.key.in_(some)).values(noted=True))

    def add(
        self, job: queue.Job, note: dict[str, Any], size: tuple[int, int], lead: NewPassage, turns: Sequence[SpokenTurn]
    ) -> None:
        """Does nothing if a turn was forgotten, or put on another note, meanwhile."""
        keys = [turn.key for turn in turns]
        free = _turns.key.in_(keys) & ~_turns.noted
        with self._database.write() as connection:
            change = Change(connection, job.owner)
            if connection.scalar(select(func.count()).select_from(schema.turns).where(free)) != len(keys):
                return
            connection.execute(update(schema.turns).where(free).values(noted=True))
            place = Place(turns[0].session, min(turns, key=lambda turn: turn.at.timestamp()).at)
            row = {"owner": job.owner, "kind": "note", "width": size[0], "height": size[1], "fidelity": 1.0}
            inserted = connection.execute(insert(schema.pictures).returning(_pictures.key), row | {"surrogate": note})
            [passage] = change.add_passages([lead], replace(place, picture=(picture := inserted.scalar_one())))
            queue.enqueue(change, ["encode_note"], picture=picture, asked_at=job.asked_at)
            connection.execute(insert(schema.derivations), [{"passage": passage, "turn": key} for key in keys])

    def holding(self, owner: int, turns: Collection[int]) -> dict[int, int]:
        """For each of these turns that is on a note, that note's picture."""
        query = select(_links.turn, _passages.picture).join(schema.passages, _passages.key == _links.passage)
        query = query.where(_links.turn.in_(turns), _passages.tags == "note", _passages.owner + 0 == owner)
        return {row.turn: row.picture for row in self._database.rows(query)}


def remove_notes_of(change: Change, turns: Sequence[int]) -> None:
    """Remove the notes that show any of these turns. Their other turns wait for a new one."""
    remove_notes(change, _passages.key.in_(select(_links.passage).where(_links.turn.in_(turns))))


def remove_notes(change: Change, which: ColumnElement[bool]) -> None:
    notes = select(_passages.key, _passages.picture, _passages.tags).where(which, _passages.kind == "note")
    for passage, picture, tags in change.connection.execute(notes).all():
        if tags == "note":  # one of entries, which format 1 stored, does not show their turns
            sources = select(_links.turn).where(_links.passage == passage)
            change.connection.execute(update(schema.turns).where(_turns.key.in_(sources)).values(noted=False))
        change.remove_passages(_passages.key == passage)
        change.connection.execute(delete(schema.pictures).where(_pictures.key == picture))
        queue.enqueue(change, ["pack_notes"])


def _is_waiting(owner: int) -> ColumnElement[bool]:
    """A turn is not drawn before the manager has said whether it holds a secret."""
    unnoted = _turns.noted == False  # noqa: E712 - spelled so that the index is used
    return (_turns.owner == owner) & unnoted & ~awaits_manager()
