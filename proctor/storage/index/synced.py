"""Keeps an index level with the catalog, one user at a time."""

import logging
import os
import re
import shutil
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from sqlalchemy import Connection, and_, bindparam, select, union
from sqlalchemy.exc import DBAPIError

from proctor import forks
from proctor.errors import InputError, StoreError
from proctor.storage import schema
from proctor.storage.database import Database, batches
from proctor.storage.format import read_setting
from proctor.storage.index.embedded import ArrayIndex
from proctor.storage.index.protocol import FieldValue, Index, Point, Sparse
from proctor.storage.passages import Passages
from proctor.storage.provenance import TURN_ORIGIN, of_derived, origin_of
from proctor.storage.records import Origin, Owner, Vector, unpack_matrix, unpack_terms, unpack_vector
from proctor.storage.schema import VISIBLE
from proctor.storage.scope import Scope
from proctor.storage.turns.rows import shown_since
from proctor.text.bm25 import saturate

logger = logging.getLogger(__name__)

_passages, _pictures, _turns = schema.passages.c, schema.pictures.c, schema.turns.c
MEGABYTES_VARIABLE = "PROCTOR_INDEX_MEGABYTES"
_MEGABYTES = 512
_OVERHEAD = 16_000  # bytes that a user's arrays take when they are nearly empty
T = TypeVar("T")
_BATCH = 1_000

_ROWS = (
    select(_passages.key, _passages.turn, _passages.terms, _passages.vector, _pictures.vectors, _pictures.encoder)
    .add_columns(_passages.session, _passages.file, _passages.tags, _passages.at)
    .add_columns(_passages.first_day, _passages.last_day, *TURN_ORIGIN)
    .select_from(schema.passages)
    .outerjoin(schema.pictures, and_(_pictures.key == _passages.picture, _passages.ordinal == 0))
    .outerjoin(schema.turns, _turns.key == _passages.turn)
    .where(_passages.key.in_(bindparam("keys", expanding=True)))
)


class IndexPerUser:
    """Keeps those who searched last, within a bound. A search has its own reference, so none is emptied under it."""

    def __init__(self) -> None:
        self._most_bytes = _megabytes() * 10**6
        self._held: OrderedDict[int, ArrayIndex] = OrderedDict()
        self._lock = forks.Lock()

    def of(self, owner: int) -> Index:
        with self._lock:
            if owner not in self._held:
                self._held[owner] = ArrayIndex()
            self._held.move_to_end(owner)
            return self._held[owner]

    def holds(self, owner: int) -> bool:
        return owner in self._held

    def trim(self) -> None:
        """The latest user stays, however large."""
        with self._lock:
            excess = sum(index.nbytes + _OVERHEAD for index in self._held.values()) - self._most_bytes
            while excess > 0 and len(self._held) > 1:
                excess -= self._held.popitem(last=False)[1].nbytes + _OVERHEAD

    def close(self) -> None:
        with self._lock:
            self._held.clear()


class OneIndex:
    """Opens it on first use, and again after a fault or a fork. One that the caller made is theirs to close."""

    def __init__(self, open_index: Callable[[], Index], *, is_ours: bool) -> None:
        self._open_index, self._is_ours = open_index, is_ours
        self._index: Index | None = None
        self._lock = forks.Lock()
        forks.before_fork(self, OneIndex.close)

    def of(self, owner: int | None) -> Index:
        with self._lock:
            if self._index is None:
                self._index = self._open_index()
            return self._index

    def discard(self, index: Index) -> None:
        with self._lock:
            if self._index is index:
                self.close()

    def close(self) -> None:
        with self._lock:
            index, self._index = self._index, None
            if index is not None and self._is_ours:
                index.close()


def remove_index_files(folder: Path) -> None:
    """Format 1 kept an index in numbered folders, each beside a lock. They may hold vectors of what was forgotten."""
    for lock in folder.glob("*.lock"):
        if re.fullmatch(r"\d+", lock.stem):
            shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
            if not lock.with_suffix("").exists():
                lock.unlink(missing_ok=True)
    with suppress(OSError):  # it is not there, or holds something of the user's
        folder.rmdir()


def _megabytes() -> int:
    given = os.environ.get(MEGABYTES_VARIABLE, "").strip() or str(_MEGABYTES)
    if not given.isdecimal():
        raise InputError(f"{MEGABYTES_VARIABLE} is {given!r}. Set it to a whole number, such as {_MEGABYTES}.")
    return int(given)


class SyncedIndex:
    """Every search first applies the writes that the index has not seen, whichever process made them."""

    def __init__(self, database: Database, holder: IndexPerUser | OneIndex) -> None:
        self._database, self._holder = database, holder
        self._embedder = self._stored_embedder()  # the one whose vectors the open index holds
        self._writers: WeakValueDictionary[int | None, forks.Lock] = WeakValueDictionary()
        self._finding_writer = forks.Lock()

    def search_text(self, owner: Owner, dense: Vector, sparse: Sparse, scope: Scope, limit: int) -> list[int]:
        """The best keys by meaning, then the best by words."""

        def search(index: Index) -> list[int]:
            by_words = index.search_sparse(salted(sparse, owner.key), scope, limit) if sparse else []
            return list(dict.fromkeys(index.search_dense(dense, scope, limit) + by_words))

        return self._when_level(owner, search)

    def search_visual(self, owner: Owner, query: Vector, scope: Scope, limit: int) -> list[int]:
        return self._when_level(owner, lambda index: index.search_visual(query, scope, limit))

    def catch_up(self, owner: Owner) -> None:
        """Apply what is new, also to drop what was forgotten. A user who is not in memory is not loaded for that."""
        if isinstance(self._holder, OneIndex) or self._holder.holds(owner.key):
            self._when_level(owner, lambda _: None)

    def count(self, owner: Owner) -> int:
        return self._when_level(owner, lambda index: index.count(owner.key))

    def clear(self) -> None:
        if isinstance(self._holder, IndexPerUser):
            self._holder.close()
            return
        with forks.held_off(), self._writing(index := self._holder.of(None), None):
            index.clear()

    def matrices(self, keys: Sequence[int]) -> dict[int, Vector]:
        """The visual vectors of these passages' pictures, for an index that cannot hold them."""
        query = select(_passages.key, _pictures.vectors).join(schema.pictures).where(_passages.key.in_(keys))
        return {key: unpack_matrix(data) for key, data in self._database.rows(query) if data is not None}

    def close(self) -> None:
        """The next search opens it again."""
        self._holder.close()

    def _stored_embedder(self) -> object:
        with self._database.read() as connection:
            return (read_setting(connection, "embedder") or {}).get("id")

    def _when_level(self, owner: Owner, action: Callable[[Index], T]) -> T:
        with forks.held_off():
            index = self._holder.of(owner.key)
            try:
                return action(self._level(index, owner))
            except StoreError as error:
                if not isinstance(self._holder, OneIndex):
                    raise
                logger.warning("%s Trying once more.", error)
                self._holder.discard(index)  # opening it anew restores a collection that was deleted
                return action(self._level(self._holder.of(owner.key), owner))

    def _level(self, index: Index, owner: Owner) -> Index:
        seen = index.version(owner.key)
        if seen > owner.version and seen > Passages(self._database).version(owner.key):
            self.clear()  # it is ahead of the catalog, which must have been restored from a backup
            index, seen = self._holder.of(owner.key), 0
        if seen < owner.version:
            before, self._embedder = self._embedder, self._stored_embedder()
            if before not in (None, self._embedder):
                self.close()  # the store has been re-embedded, so the new vectors need a new index
                index = self._holder.of(owner.key)
            with self._writing(index, owner.key) as connection:
                _catch_up(connection, index, owner)
            if isinstance(self._holder, IndexPerUser):
                self._holder.trim()
        return index

    @contextmanager
    def _writing(self, index: Index, owner: int | None) -> Iterator[Connection]:
        """Writers take turns and read the catalog in their turn, so none writes what is older than the index."""
        if index.writers == "process":
            with self._finding_writer:
                turn = self._writers.setdefault(owner, forks.Lock())
            with turn, self._database.read() as connection:
                yield connection
        else:
            with self._database.holding_index(owner if index.writers == "one per user" else None) as connection:
                yield connection


def _catch_up(connection: Connection, index: Index, owner: Owner) -> None:
    seen, removals = index.version(owner.key), schema.removals.c
    if seen >= owner.version:  # the writer before this one did it
        return
    try:
        for points in points_since(connection, owner, seen):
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


def points_since(connection: Connection, owner: Owner, seen: int) -> Iterator[list[Point]]:
    """A user's first recall in a process waits for this, so rows are read by position, and weighed all at once."""
    newer = select(_passages.key).where(_passages.owner == owner.key, _passages.version > seen, VISIBLE)
    revealed = select(_passages.key).where(shown_since(owner.key, seen))
    for keys in batches(connection.scalars(union(newer, revealed)).all(), _BATCH):
        if rows := connection.execute(_ROWS, {"keys": keys}).all():
            derived = of_derived(connection, [row[0] for row in rows if not row[1]])
            weights = _weights([row[2] for row in rows], owner.key)
            yield [_point(row, owner.key, sparse, derived) for row, sparse in zip(rows, weights, strict=True)]


def salted(weights: Sparse, owner: int) -> Sparse:
    """Give each user posting lists of their own, so that a search does not slow down as others write."""
    return {term ^ _salt(owner): weight for term, weight in weights.items()}


def _salt(owner: int) -> int:
    return owner * 2_654_435_761 % 2**31


def _weights(packed: Sequence[bytes], owner: int) -> list[Sparse]:
    """Each passage's salted terms, with its half of their BM25 scores."""
    terms, counts = unpack_terms(b"".join(packed)).T
    sizes = [len(data) // (2 * counts.itemsize) for data in packed]
    rows = np.repeat(np.arange(len(packed)), sizes)
    weights = saturate(counts, np.bincount(rows, counts)[rows])
    pairs = zip((terms ^ _salt(owner)).tolist(), weights.tolist(), strict=True)
    return [dict(islice(pairs, size)) for size in sizes]


def _point(row: Sequence[Any], owner: int, sparse: Sparse, derived: Mapping[int, Origin]) -> Point:
    key, turn, _, vector, matrix, encoder, session, file, tags, at, first_day, last_day, *of_turn = row
    at = datetime.fromisoformat(at)
    origin = origin_of(*of_turn) if turn else derived.get(key) or Origin.of_moment(session, at)
    fields: dict[str, FieldValue] = {
        "owner": owner,
        "session": session,
        "file": file or 0,
        "tags": tags.split(),
        "encoder": encoder or "",
        "labels": sorted(origin.labels),
        "time": origin.times[0],
        "last_time": origin.times[1],
        "first_said": origin.days[0],
        "last_said": origin.days[1],
        "first_day": min(first_day, at.toordinal()),
        "last_day": max(last_day, at.toordinal()),
    }
    return Point(key, fields, unpack_vector(vector), sparse, unpack_matrix(matrix) if matrix else None)
