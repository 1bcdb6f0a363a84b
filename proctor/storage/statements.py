"""The passages that say what is true of a user: pins, standing facts, and changes."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar, cast

from cachetools import LRUCache
from sqlalchemy import ColumnElement, bindparam, func, insert, select, text, update

from proctor import forks
from proctor.storage import schema
from proctor.storage.change import Change, Place
from proctor.storage.database import Database
from proctor.storage.format import note_forgotten_bytes
from proctor.storage.passages import Passages
from proctor.storage.records import NewPassage, Passage
from proctor.storage.schema import VISIBLE
from proctor.storage.statement_schema import IS_STATEMENT, PINNED, PROFILE, STATEMENT

MOST_STATEMENTS = 2_000  # the latest, besides pins

_passages, _sessions = schema.passages.c, schema.sessions.c
_THEIRS = (_passages.owner == bindparam("owner"), text(IS_STATEMENT), VISIBLE)
_STATE = select(func.count(), func.max(_passages.version)).where(*_THEIRS)
_LATEST = select(_passages.key, _passages.version).where(*_THEIRS)
_LATEST = _LATEST.order_by(_passages.tags.contains(PINNED).desc(), _passages.key.desc()).limit(MOST_STATEMENTS)
_PINS_SESSION = {"name": "pins", "named": False}  # every other unnamed session is called by its day
_DISMISSED = "dismissed:"
_PASSAGES_HELD = 20_000

T = TypeVar("T")


@dataclass
class _Held:
    version: int  # the owner's, when it was last seen to hold
    state: tuple[object, ...]
    passages: dict[tuple[int, int], Passage]  # by key and version
    built: object


def fact_id(fact: str) -> str:
    """Made from its words, so that it survives an export, and the same fact said twice has one."""
    letters = "".join(filter(str.isalnum, fact.casefold())) or fact
    return hashlib.blake2b(letters.encode(), digest_size=6).hexdigest()


def is_dismissed(passage: Passage, id: str) -> bool:
    return _DISMISSED + id in passage.tags


class Statements:
    def __init__(self, database: Database) -> None:
        self._database, self._passages = database, Passages(database)
        self._held: LRUCache[int, _Held] = LRUCache(_PASSAGES_HELD, getsizeof=lambda held: len(held.passages) + 1)
        self._lock = forks.Lock()

    def derived(self, owner: int, build: Callable[[Sequence[Passage]], T]) -> T:
        """What `build` makes of the user's statements, oldest first. It is kept until they change."""
        with self._lock:
            held = self._held.get(owner)
        version = self._passages.version(owner)  # first, so that a write meanwhile is looked into next time
        if held and held.version == version:
            return cast(T, held.built)
        with self._database.read() as connection:
            state = tuple(connection.execute(_STATE, {"owner": owner}).one())
            if held and held.state == state:
                held.version = version
                return cast(T, held.built)
            rows = sorted((row.key, row.version) for row in connection.execute(_LATEST, {"owner": owner}))
        known = held.passages if held else {}
        read = {new.key: new for new in self._passages.by_key(owner, [row[0] for row in rows if row not in known])}
        passages = {row: passage for row in rows if (passage := known.get(row) or read.get(row[0]))}
        built = build(list(passages.values()))
        with self._lock:
            self._held[owner] = _Held(version, state, passages, built)
        return built

    def pin(self, user: str, pin: NewPassage, at: datetime) -> None:
        """In place of a pin with the same id."""
        pin.tags = (PROFILE, PINNED, STATEMENT)
        with self._database.write() as connection:
            change = Change.for_user(connection, user)
            self._remove_pin(change, fact_id(pin.text))
            row = {"owner": change.owner, **_PINS_SESSION}
            session = connection.scalar(select(_sessions.key).filter_by(**row))
            session = session or connection.execute(insert(schema.sessions).returning(_sessions.key), row).scalar_one()
            change.add_passages([pin], Place(session, at))

    def unpin(self, owner: int, id: str, detected: Iterable[tuple[int, str]]) -> bool:
        """Remove the pin with this id, and keep these facts, each a passage's key and an id, out of the profile."""
        with self._database.write() as connection:
            change, dismissed = Change(connection, owner), 0
            for key, fact in detected:
                tag = _DISMISSED + fact
                chosen = update(schema.passages).filter_by(owner=owner, key=key).where(~_passages.tags.contains(tag))
                marked = chosen.values(tags=_passages.tags + f" {tag}", version=change.version)
                dismissed += connection.execute(marked).rowcount
            return self._remove_pin(change, id) or dismissed > 0

    def _remove_pin(self, change: Change, id: str) -> bool:
        pins = change.connection.execute(select(_passages.key, _passages.text).where(_pins_of(change.owner)))
        keys = [key for key, pinned in pins if fact_id(pinned) == id]
        if keys:
            change.remove_passages(_passages.key.in_(keys))
            note_forgotten_bytes(change.connection)
        return bool(keys)


def remove_pins(change: Change) -> None:
    change.remove_passages(_pins_of(change.owner))
    change.connection.execute(schema.sessions.delete().filter_by(owner=change.owner, **_PINS_SESSION))
    note_forgotten_bytes(change.connection)


def _pins_of(owner: int) -> ColumnElement[bool]:
    return _passages.session.in_(select(_sessions.key).filter_by(owner=owner, **_PINS_SESSION))
