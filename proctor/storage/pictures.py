"""Pictures and pages, whose text and vectors fill in after `add` returns, and what an earlier copy already has."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import compress
from typing import Any

from sqlalchemy import ColumnElement, Connection, exists, func, insert, select, update

from proctor.storage import queue, schema
from proctor.storage.change import Change, Place
from proctor.storage.database import Database, upsert
from proctor.storage.records import (
    Kind,
    NewFile,
    NewPassage,
    StoredPicture,
    Vector,
    pack_matrix,
    searchable,
    unpack_matrix,
    unpack_vector,
)

_pictures, _files, _turns, _passages = schema.pictures.c, schema.files.c, schema.turns.c, schema.passages.c
_jobs = schema.jobs.c
_HAS_PIXELS = _pictures.width > 0  # a slide or a sheet has none
READING_JOBS = ("read", "caption")


@dataclass(frozen=True)
class HeldFile:
    key: int
    name: str
    digest: str
    mime: str
    first_picture: int | None
    pages: int


class Pictures:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, owner: int, keys: Collection[int]) -> dict[int, StoredPicture]:
        own = [_pictures[name] for name in ("key", "kind", "page", "width", "height", "surrogate", "encoder", "align")]
        query = (
            select(*own, _files.name, _files.digest, _files.caption, _passages.session, _turns.id, _passages.at)
            .join(schema.passages, (_passages.picture == _pictures.key) & (_passages.ordinal == 0))
            .outerjoin(schema.files, _files.key == _pictures.file)
            .outerjoin(schema.turns, _turns.key == _files.turn)
            .where(_pictures.owner + 0 == owner, _pictures.key.in_(keys))
        )
        return {row.key: _stored(owner, row) for row in self._database.rows(query)}

    def kinds(self, owner: int) -> list[Kind]:
        """Which of photos, charts and pages the owner has."""
        kinds: tuple[Kind, ...] = ("image", "chart", "page")
        theirs = exists().where(_pictures.owner == owner, _HAS_PIXELS)
        query = select(*(theirs.where(_pictures.kind == kind) for kind in kinds))
        return list(compress(kinds, self._database.rows(query)[0]))

    def with_digest(self, owner: int, digest: str) -> list[int]:
        query = select(_pictures.key).join(schema.files).where(_files.owner + 0 == owner, _files.digest == digest)
        return self._database.scalars(query.where(_HAS_PIXELS))

    def file_with_digest(self, owner: int, digest: str) -> HeldFile | None:
        """The owner's first copy of a file."""
        held = _files.key, _files.name, _files.digest, _files.mime
        query = (
            select(*held, func.min(_pictures.key), func.count(_pictures.page))
            .select_from(schema.files.outerjoin(schema.pictures))
            .where(_files.owner + 0 == owner, _files.digest == digest)
        )
        rows = self._database.rows(query.group_by(*held).order_by(_files.key).limit(1))
        return HeldFile(*rows[0]) if rows else None

    def vectors(self, keys: Collection[int], encoder: str) -> dict[int, tuple[Vector, float]]:
        """Each picture's vectors and its Align score, if this encoder has made them."""
        query = select(_pictures.key, _pictures.vectors, _pictures.align).where(_pictures.key.in_(keys))
        rows = self._database.rows(query.where(_pictures.encoder == encoder))
        return {key: (unpack_matrix(data), align) for key, data, align in rows}

    def encode_again(self, kind: Kind, encoder: str) -> None:
        """Queue the pictures of this kind whose vectors another encoder made, and the notes that have none."""
        stale = _pictures.encoder.is_distinct_from(encoder) if kind == "note" else _pictures.encoder != encoder
        self._queue_encoding((_pictures.kind == kind) & stale)

    def replace_vectors_of(self, encoder: str) -> None:
        """Queue the pictures that this encoder has encoded."""
        self._queue_encoding(_pictures.encoder == encoder)

    def _queue_encoding(self, which: ColumnElement[bool]) -> None:
        stale = select(_pictures.owner, _pictures.key, _pictures.kind).where(which)
        for owner, key, kind in self._database.rows(stale):
            with self._database.write() as connection:
                change = Change(connection, owner)
                if connection.scalar(select(exists().where(_pictures.key == key))):
                    queue.enqueue(change, ["encode_note" if kind == "note" else "encode"], picture=key)

    def describe(
        self,
        job: queue.Job,
        kind: Kind,
        fidelity: float,
        surrogate: dict[str, Any],
        passages: Sequence[NewPassage],
        then: Sequence[str] = (),
    ) -> None:
        """Swap in a fuller surrogate and queue what follows. Does nothing if the picture was forgotten meanwhile."""
        with self._database.write() as connection:
            change = Change(connection, job.owner)
            whereabouts = select(_passages.turn, _passages.file, _passages.at).where(_passages.picture == job.picture)
            old = connection.execute(whereabouts.limit(1)).first()
            if old is None:
                return
            fuller = update(schema.pictures).values(kind=kind, fidelity=fidelity, surrogate=surrogate)
            connection.execute(fuller.where(_pictures.key == job.picture))
            before = select(_passages.picture, _passages.key, _passages.text).where(_passages.picture == job.picture)
            connection.execute(insert(schema.superseded_passages).from_select(["picture", "passage", "text"], before))
            change.remove_passages(_passages.picture == job.picture)
            place = Place(job.session, datetime.fromisoformat(old.at), old.turn, old.file, job.picture)
            change.add_passages(passages, place)
            queue.enqueue(change, then, job.session, job.picture, job.asked_at)

    def set_vectors(self, picture: StoredPicture, encoder: str, vectors: Vector, align: float = 1.0) -> None:
        with self._database.write() as connection:
            change = Change(connection, picture.owner)
            encoded = update(schema.pictures).values(encoder=encoder, vectors=pack_matrix(vectors), align=align)
            connection.execute(encoded.where(_pictures.key == picture.key))
            # In the index they ride on the picture's first passage, so that one has to be sent again.
            lead = update(schema.passages).where(_passages.picture == picture.key, _passages.ordinal == 0)
            connection.execute(lead.values(version=change.version))


class OutputCache:
    """What models made of a file, by its content. An entry lives as long as the file's blob."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, digest: str, task: str) -> bytes | None:
        outputs = schema.model_outputs.c
        value: bytes | None = self._database.scalar(select(outputs.value).filter_by(digest=digest, task=task))
        return value

    def put(self, digest: str, task: str, value: bytes) -> None:
        blob = select(schema.blobs.c.digest).where(schema.blobs.c.digest == digest).with_for_update(read=True)
        with self._database.write() as connection:
            if connection.scalar(blob):  # else it was forgotten while the model ran
                statement = upsert(connection, schema.model_outputs).on_conflict_do_nothing()
                connection.execute(statement, {"digest": digest, "task": task, "value": value})


def _stored(owner: int, row: Any) -> StoredPicture:
    return StoredPicture(
        key=row.key,
        owner=owner,
        session=row.session,
        turn_id=row.id,
        at=datetime.fromisoformat(row.at),
        kind=row.kind,
        name=row.name or f"note {row.key}",
        digest=row.digest or f"note {row.key}",
        caption=row.caption,
        page=row.page,
        size=(row.width, row.height),
        surrogate=row.surrogate,
        encoder=row.encoder,
        align=row.align,
    )


def vectors_for_file(database: Database, owner: int, file: NewFile) -> dict[str, Vector]:
    """By their text: those of the same file, or else of the last version that had its name."""
    namesake = select(func.max(_files.key)).where(_files.owner == owner, _files.name == file.name)
    with database.read() as connection:
        earlier = _first_copy(connection, owner, file.digest) or connection.scalar(namesake)
        return _vectors(connection, _passages.file == earlier) if earlier else {}


def vectors_for_picture(database: Database, picture: StoredPicture) -> dict[str, Vector]:
    """By their text: those that it has now, and those of the same page in the first copy of its file."""
    with database.read() as connection:
        first = _first_copy(connection, picture.owner, picture.digest)
        twins = connection.scalars(select(_pictures.key).where(_pictures.file == first, _pictures.page == picture.page))
        return _vectors(connection, _passages.picture.in_([picture.key, *twins]))


def finished_readings(database: Database, owner: int, digest: str) -> dict[int | None, dict[str, Any]]:
    """By page, the surrogates of the first copy's pictures that wait for no more reading."""
    waits = exists().where(_jobs.picture == _pictures.key, _jobs.kind.in_(READING_JOBS))
    with database.read() as connection:
        if (first := _first_copy(connection, owner, digest)) is None:
            return {}
        query = select(_pictures.page, _pictures.surrogate).where(_pictures.file == first, ~waits)
        return {row.page: row.surrogate for row in connection.execute(query)}


def was_seen_by(database: Database, digest: str, model: str) -> bool:
    """The name of a cached output begins with the model that made it."""
    outputs = schema.model_outputs.c
    theirs = exists().where(outputs.digest == digest, outputs.task.startswith(f"{model} ", autoescape=True))
    return bool(database.scalar(select(theirs)))


def _first_copy(connection: Connection, owner: int, digest: str) -> int | None:
    first = select(func.min(_files.key)).where(_files.digest == digest, _files.owner + 0 == owner)
    key: int | None = connection.scalar(first)
    return key


def _vectors(connection: Connection, which: ColumnElement[bool]) -> dict[str, Vector]:
    rows = connection.execute(select(_passages.context, _passages.text, _passages.vector).where(which))
    return {searchable(context, text): unpack_vector(vector) for context, text, vector in rows}
