"""Stored files, found by name or walked in order, and the text that was indexed for them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, exists, func, select

from proctor.storage import schema
from proctor.storage.database import Database, batches
from proctor.storage.provenance import TURN_ORIGIN, origin_of
from proctor.storage.records import Metadata
from proctor.storage.scope import Scope, wanted_labels
from proctor.text.names import file_handle, own_name

_files, _turns, _pictures, _passages = schema.files.c, schema.turns.c, schema.pictures.c, schema.passages.c
_owners = schema.owners.c
_HAS_PIXELS = exists().where(_pictures.file == _files.key, _pictures.width > 0)
_ROWS = (
    select(_files.key, _files.owner, _files.turn, _files.name, _files.digest, _files.mime, _files.caption, _HAS_PIXELS)
    .add_columns(*TURN_ORIGIN)
    .join_from(schema.files, schema.turns)
    .order_by(_turns.timestamp.desc(), _files.key.desc())
)


@dataclass(frozen=True)
class FileRow:
    key: int
    owner: int
    turn: int
    name: str
    digest: str
    mime: str
    caption: str | None
    has_pixels: bool


class Files:
    """Every list is newest first, and holds only the files of turns that match `where` and `turn_id`."""

    def __init__(self, database: Database, where: Metadata | None = None, turn_id: str | None = None) -> None:
        self._database, self._labels = database, wanted_labels(where or {})
        self._rows = _ROWS if turn_id is None else _ROWS.where(_turns.id == turn_id)

    def named_like(self, owner: int, name: str) -> list[FileRow]:
        """Those whose names have the same words, whatever their extensions or the files that they lie in."""
        return self._select(_files.owner == owner, _files.handle == file_handle(name))

    def added(self, owner: int, most: int | None = None) -> list[FileRow]:
        """Those that were added themselves, and not found inside another."""
        return self._select(_files.owner == owner, ~_files.name.contains("/"), most=most)

    def inside(self, file: FileRow) -> list[FileRow]:
        return self._select(is_inside(file))

    def by_key(self, key: int) -> FileRow | None:
        return next(iter(self._select(_files.key == key)), None)

    def messages(self, owner: int, turn_id: str) -> list[str]:
        """The text of each message of a turn."""
        query = select(_turns.messages, *TURN_ORIGIN).where(_turns.owner == owner, _turns.id == turn_id)
        with self._database.read() as connection:
            messages, *origin = connection.execute(query).first() or [[]]
        is_wanted = bool(origin) and Scope(owner, labels=self._labels).covers(origin_of(*origin))
        return [message["text"] for message in messages] if is_wanted else []

    def pages_with_tables(self, file: FileRow) -> dict[int, dict[str, Any]]:
        """Their surrogates, by number."""
        tabled = select(_passages.picture).where(_passages.file == file.key, _passages.tags.contains("table"))
        query = select(_pictures.page, _pictures.surrogate).where(_pictures.key.in_(tabled)).order_by(_pictures.page)
        return {row.page: row.surrogate for row in self._database.rows(query)}

    def page_texts(self, file: FileRow) -> list[str]:
        """What is indexed for each page. A file that has no pages counts as one."""
        query = select(_pictures.page, _passages.text).select_from(schema.passages.outerjoin(schema.pictures))
        query = query.where(_passages.file == file.key).order_by(_pictures.page, _passages.picture, _passages.ordinal)
        pages = defaultdict(list)
        for page, text in self._database.rows(query):
            pages[page].append(text)
        return ["\n".join(texts) for texts in pages.values()] or [""]

    def is_being_read(self, file: FileRow, jobs: Sequence[str] = ("read", "caption")) -> bool:
        """Whether OCR or a caption for it, or for a file inside it, is still to come."""
        theirs = select(_pictures.key).join(schema.files).where((_files.key == file.key) | is_inside(file))
        waits = exists().where(schema.jobs.c.picture.in_(theirs), schema.jobs.c.kind.in_(jobs))
        return bool(self._database.scalar(select(waits)))

    def _select(self, *conditions: ColumnElement[bool], most: int | None = None) -> list[FileRow]:
        with self._database.read() as connection, connection.execute(self._rows.where(*conditions)) as rows:
            found = ((FileRow(*row[: -len(TURN_ORIGIN)]), origin_of(*row[-len(TURN_ORIGIN) :])) for row in rows)
            return list(islice((file for file, at in found if Scope(file.owner, labels=self._labels).covers(at)), most))


def is_inside(file: FileRow) -> ColumnElement[bool]:
    return (_files.turn == file.turn) & (func.substr(_files.name, 1, len(file.name) + 1) == f"{file.name}/")


def names_meant_by(name: str, held: Sequence[str]) -> list[str]:
    """The name itself, if it is held. Failing that, those that differ by case, by where they lie, or by extension."""
    spellings = (str, own_name, lambda other: own_name(other).rpartition(".")[0])
    matches = [[other for other in held if other == name]]
    matches += [[other for other in held if spelled(other).casefold() == name.casefold()] for spelled in spellings]
    return list(dict.fromkeys(next(filter(None, matches), [])))


@dataclass(frozen=True)
class HeldTurn:
    """What a turn holds: the text of each message, and the files that were sent themselves."""

    at: datetime
    texts: list[str]
    digests: set[str]


def held_turns(database: Database, user: str, turn_ids: Collection[str]) -> dict[str, HeldTurn]:
    sent = (_files.turn == _turns.key) & ~_files.name.contains("/")
    query = select(_turns.id, _turns.at, _turns.messages, _files.digest).where(_owners.name == user)
    query = query.select_from(schema.turns.join(schema.owners).outerjoin(schema.files, sent))
    held: dict[str, HeldTurn] = {}
    for some in batches(list(turn_ids)):
        for turn_id, at, messages, digest in database.rows(query.where(_turns.id.in_(some))):
            turn = HeldTurn(datetime.fromisoformat(at), [message["text"] for message in messages], set())
            held.setdefault(turn_id, turn).digests.update(filter(None, [digest]))
    return held


def has_documents(database: Database, users: Collection[str]) -> bool:
    """Whether any of these users holds a file that is not an image."""
    theirs = _files.owner.in_(select(_owners.key).where(_owners.name.in_(users)))
    return bool(database.scalar(select(exists().where(theirs, ~_files.mime.startswith("image/")))))
