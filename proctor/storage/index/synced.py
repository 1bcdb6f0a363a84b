"""Keeps an index level with the catalog, one user at a time."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import Connection, Row, and_, func, select
from sqlalchemy.exc import DBAPIError

from proctor.errors import StoreError
from proctor.ingest.bm25 import saturate
from proctor.storage import schema
from proctor.storage.codec import unpack_matrix, unpack_terms, unpack_vector
from proctor.storage.database import Database, batches
from proctor.storage.format import read_setting
from proctor.storage.index.protocol import FieldValue, Index, Point, Scope, Sparse
from proctor.storage.passages import Passages
from proctor.storage.records import Owner, Vector, timestamp

logger = logging.getLogger(__name__)
T = TypeVar("T")

_BATCH = 500
_LAST_SOURCE_TIME = (
    select(func.max(schema.turns.c.timestamp))
    .join(schema.derivations, schema.derivations.c.turn == schema.turns.c.key)
    .where(schema.derivations.c.passage == schema.passages.c.key)
    .scalar_subquery()
    .label("last_time")
)


class SyncedIndex:
    """Every search first applies the writes that the index has not seen, whichever process made them."""

    def __init__(self, database: Database, open_index: Callable[[], Index]) -> None:
        self._database, self._open_index = database, open_index
        self._index: Index | None = None
        self._embedder: object = None  # the one whose vectors the open index holds
        self._mutex = threading.RLock()

    def search_text(self, owner: Owner, dense: Vector, sparse: Sparse, scope: Scope, limit: int) -> list[int]:
        """The best keys by meaning, then the best by words."""

        def search(index: Index) -> list[int]:
            by_words = index.search_sparse(_salted(sparse, owner.key), scope, limit) if sparse else []
            return list(dict.fromkeys(index.search_dense(dense, scope, limit) + by_words))

        return self._when_level(owner, search)

    def search_visual(self, owner: Owner, query: Vector, scope: Scope, limit: int) -> list[int]:
        return self._when_level(owner, lambda index: index.search_visual(query, scope, limit))

    def catch_up(self, owner: Owner) -> None:
        self._when_level(owner, lambda _: None)

    def count(self, owner: Owner) -> int:
        return self._when_level(owner, lambda index: index.count(owner.key))

    def clear(self) -> None:
        index = self._opened()
        with self._writing(index, None):
            index.clear()

    def matrices(self, keys: Sequence[int]) -> dict[int, Vector]:
        """The visual vectors of these passages' pictures, for an index that cannot hold them."""
        passages, vectors = schema.passages.c, schema.pictures.c.vectors
        query = select(passages.key, vectors).join(schema.pictures).where(passages.key.in_(keys), vectors.is_not(None))
        with self._database.read() as connection:
            return {key: unpack_matrix(data) for key, data in connection.execute(query)}

    def close(self) -> None:
        with self._mutex:
            index, self._index = self._index, None
            if index is not None:
                index.close()

    def _opened(self) -> Index:
        with self._mutex:
            if self._index is None:
                self._embedder = self._stored_embedder()
                self._index = self._open_index()
            return self._index

    def _stored_embedder(self) -> object:
        with self._database.read() as connection:
            return read_setting(connection, "embedder")

    def _when_level(self, owner: Owner, action: Callable[[Index], T]) -> T:
        index = self._opened()
        try:
            return action(self._level(index, owner))
        except StoreError as error:
            logger.warning("%s Trying once more.", error)
            if index.writers != "process":
                self._discard(index)  # opening it anew restores a collection that was deleted
            return action(self._level(self._opened(), owner))

    def _discard(self, index: Index) -> None:
        with self._mutex:
            if self._index is index:
                self.close()

    def _level(self, index: Index, owner: Owner) -> Index:
        seen = index.version(owner.key)
        if seen > owner.version and seen > Passages(self._database).version(owner.key):
            self.clear()  # it is ahead of the catalog, which must have been restored from a backup
            seen = 0
        if seen < owner.version:
            if self._embedder != self._stored_embedder():
                self._discard(index)  # another process has re-embedded the store, so the new vectors need a new index
                index = self._opened()
            with self._writing(index, owner.key) as connection:
                _catch_up(connection, index, owner)
        return index

    @contextmanager
    def _writing(self, index: Index, owner: int | None) -> Iterator[Connection]:
        """Writers take turns and read the catalog in their turn, so none writes what is older than the index."""
        if index.writers == "process":
            with self._mutex, self._database.read() as connection:
                yield connection
        else:
            with self._database.holding_index(owner if index.writers == "one per user" else None) as connection:
                yield connection


def _catch_up(connection: Connection, index: Index, owner: Owner) -> None:
    seen, removals = index.version(owner.key), schema.removals.c
    if seen >= owner.version:  # the writer before this one did it
        return
    try:
        for points in _points(connection, owner, seen):
            index.upsert(points)
        removed = select(removals.passage).where(removals.owner == owner.key, removals.version > seen)
        gone = connection.scalars(removed).all()
    except DBAPIError:
        # The lock went with the connection, so the last batch may have landed on top of another writer's work.
        index.set_version(owner.key, seen)
        raise
    for keys in batches(gone):
        index.delete(keys)
    index.set_version(owner.key, owner.version)


def _points(connection: Connection, owner: Owner, seen: int) -> Iterator[list[Point]]:
    passages, pictures = schema.passages.c, schema.pictures.c
    leads = and_(pictures.key == passages.picture, passages.ordinal == 0)
    rows = select(schema.passages, pictures.vectors, pictures.encoder, _LAST_SOURCE_TIME)
    rows = rows.outerjoin(schema.pictures, leads)
    newer = select(passages.key).where(passages.owner == owner.key, passages.version > seen)
    for keys in batches(connection.scalars(newer).all(), _BATCH):
        if points := [_point(row) for row in connection.execute(rows.where(passages.key.in_(keys)))]:
            yield points


def _point(row: Row[Any]) -> Point:
    at, terms = datetime.fromisoformat(row.at), unpack_terms(row.terms)
    fields: dict[str, FieldValue] = {
        "owner": row.owner,
        "session": row.session,
        "file": row.file or 0,
        "tags": row.tags.split(),
        "encoder": row.encoder or "",
        "time": timestamp(at),
        "last_time": timestamp(at) if row.last_time is None else row.last_time,
        "first_day": min(row.first_day, at.toordinal()),
        "last_day": max(row.last_day, at.toordinal()),
    }
    weights = saturate(terms[:, 1], terms[:, 1].sum())
    sparse = _salted(dict(zip(terms[:, 0].tolist(), weights.tolist(), strict=True)), row.owner)
    visual = unpack_matrix(row.vectors) if row.vectors else None
    return Point(row.key, fields, unpack_vector(row.vector), sparse, visual)


def _salted(weights: Sparse, owner: int) -> Sparse:
    """Give each user posting lists of their own, so that a search does not slow down as others write."""
    salt = owner * 2_654_435_761 % 2**31
    return {term ^ salt: weight for term, weight in weights.items()}
