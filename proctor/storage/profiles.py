"""The passages of a user's profile: pins, and messages that are tagged as lasting."""

import hashlib
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, bindparam, func, insert, select, text, update

from proctor.storage import schema
from proctor.storage.change import Change, Place
from proctor.storage.database import Database
from proctor.storage.format import note_forgotten_bytes
from proctor.storage.records import DISMISSED, LASTING, PINNED, PROFILE, NewPassage
from proctor.storage.schema import VISIBLE

MOST_LASTING = 2_000  # the latest, besides pins

_passages, _sessions = schema.passages.c, schema.sessions.c
_THEIRS = (_passages.owner == bindparam("owner"), text(schema.IS_LASTING), VISIBLE)
_STATE = select(func.count(), func.max(_passages.version)).where(*_THEIRS)
_LATEST = select(_passages.key, _passages.version).where(*_THEIRS)
_LATEST = _LATEST.order_by(_passages.tags.contains(PINNED).desc(), _passages.key.desc()).limit(MOST_LASTING)
_PINS_SESSION = {"name": "pins", "named": False}  # every other unnamed session is called by its day


def fact_id(fact: str) -> str:
    """Made from its words, so that it survives an export, and the same fact said twice has one."""
    letters = "".join(filter(str.isalnum, fact.casefold())) or fact
    return hashlib.blake2b(letters.encode(), digest_size=6).hexdigest()


class ProfileRows:
    def __init__(self, database: Database) -> None:
        self._database = database

    def state(self, owner: int) -> tuple[object, ...]:
        """It differs whenever `members` would."""
        with self._database.read() as connection:
            return tuple(connection.execute(_STATE, {"owner": owner}).one())

    def members(self, owner: int) -> list[tuple[int, int]]:
        """The key and version of each, oldest first."""
        with self._database.read() as connection:
            return sorted((row.key, row.version) for row in connection.execute(_LATEST, {"owner": owner}))

    def pin(self, user: str, pin: NewPassage, at: datetime) -> None:
        """In place of a pin with the same id."""
        pin.tags = (PROFILE, PINNED, LASTING)
        with self._database.write() as connection:
            change = Change.for_user(connection, user)
            _remove_pin(change, fact_id(pin.text))
            row = {"owner": change.owner, **_PINS_SESSION}
            session = connection.scalar(select(_sessions.key).filter_by(**row))
            session = session or connection.execute(insert(schema.sessions).returning(_sessions.key), row).scalar_one()
            change.add_passages([pin], Place(session, at))

    def unpin(self, owner: int, id: str, passages: Collection[int]) -> bool:
        """Remove the pin with this id, and take these passages out of the profile."""
        with self._database.write() as connection:
            change = Change(connection, owner)
            chosen = update(schema.passages).where(_passages.owner == owner, _passages.key.in_(passages))
            dismissed = chosen.values(tags=func.replace(_passages.tags, LASTING, DISMISSED), version=change.version)
            return bool(connection.execute(dismissed).rowcount) | _remove_pin(change, id)


def _remove_pin(change: Change, id: str) -> bool:
    pins = change.connection.execute(select(_passages.key, _passages.text).where(_pins_of(change.owner)))
    keys = [key for key, pinned in pins if fact_id(pinned) == id]
    if keys:
        change.remove_passages(_passages.key.in_(keys), withdrawn=True)
        note_forgotten_bytes(change.connection)
    return bool(keys)


def _pins_of(owner: int) -> ColumnElement[bool]:
    return _passages.session.in_(select(_sessions.key).filter_by(owner=owner, **_PINS_SESSION))
