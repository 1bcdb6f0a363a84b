"""Keeps an index level with the catalog, one user at a time."""

import logging
import threading
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import Row, and_, func, select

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
        with self._mutex:
            self._opened().clear()

    def close(self) -> None:
        with self._mutex:
            index, self._index = self._index, None
            if index is not None:
                index.close()

    def _opened(self) -> Index:
        if self._index is None:
            self._embedder = self._stored_embedder()
            self._index = self._open_index()
        return self._index

    def _stored_embedder(self) -> object:
        with self._database.read() as connection:
            return read_setting(connection, "embedder")

    def _when_level(self, owner: Owner, action: Callable[[Index], T]) -> T:
        try:
            return action(self._level(owner))
        except StoreError as error:
            logger.warning("%s Trying once more.", error)
            return action(self._level(owner))

    def _level(self, owner: Owner) -> Index:
        with self._mutex:
            if self._opened().version(owner.key) < owner.version and self._embedder != self._stored_embedder():
                self.close()  # another process has re-embedded the store, so the new vectors need a new index
            index = self._opened()
            seen = index.version(owner.key)
            if seen > owner.version and seen > Passages(self._database).version(owner.key):
                index.clear()  # it is ahead of the catalog, which must have been restored from a backup
                seen = 0
            if seen < owner.version:
                for points in self._points(owner, seen):
                    index.upsert(points)
                for keys in batches(self._removed(owner, seen)):
                    index.delete(keys)
                index.set_version(owner.key, owner.version)
            return index

    def _removed(self, owner: Owner, seen: int) -> list[int]:
        removals = schema.removals.c
        with self._database.read() as connection:
            query = select(removals.passage).where(removals.owner == owner.key, removals.version > seen)
            return list(connection.scalars(query))

    def _points(self, owner: Owner, seen: int) -> Iterator[list[Point]]:
        passages, pictures = schema.passages.c, schema.pictures.c
        leads = and_(pictures.key == passages.picture, passages.ordinal == 0)
        rows = select(schema.passages, pictures.vectors, pictures.encoder, _LAST_SOURCE_TIME)
        rows = rows.outerjoin(schema.pictures, leads)
        with self._database.read() as connection:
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
