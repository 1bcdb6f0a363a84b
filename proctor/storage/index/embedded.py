"""The embedded index: exact search over arrays in memory. It has no files to scrub, to lock or to find damaged."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from proctor import forks
from proctor.models.vectors import max_sim
from proctor.storage.database import batches
from proctor.storage.index.protocol import FieldValue, Point, Sparse, Writers
from proctor.storage.records import Vector
from proctor.storage.scope import AnyOf, Condition, Scope

Rows = NDArray[Any]
Mask = NDArray[np.bool_]

_MATRICES_AT_ONCE = 128
_GROWTH = 4  # each segment is this many times the size of the next, so there are few, and a write copies little
_LEAST_ALIVE = 0.75


@dataclass(frozen=True)
class Postings:
    """Which rows have which value, in the order of the values. It serves for words and for every field."""

    values: NDArray[np.float64]
    rows: NDArray[np.int32]
    weights: Vector

    @classmethod
    def sorting(cls, values: NDArray[Any], rows: Rows, weights: NDArray[Any]) -> Self:
        order = np.argsort(values, kind="stable")
        return cls(values[order], rows[order].astype(np.int32), weights[order])

    @classmethod
    def of_words(cls, texts: Sequence[Sparse]) -> Self:
        rows = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
        terms = np.fromiter(chain.from_iterable(texts), np.float64, len(rows))
        weights = np.fromiter(chain.from_iterable(text.values() for text in texts), np.float32, len(rows))
        return cls.sorting(terms, rows, weights)

    @classmethod
    def of_field(cls, given: Sequence[FieldValue]) -> Self:
        if set(map(type, given)) <= {int, float}:
            return cls.sorting(np.array(given, np.float64), np.arange(len(given)), np.ones(len(given), np.float32))
        lists = [value if isinstance(value, list) else (value,) for value in given]
        rows = np.repeat(np.arange(len(lists)), [len(values) for values in lists])
        return cls.sorting(_numbers(chain.from_iterable(lists)), rows, np.ones(len(rows), np.float32))

    @classmethod
    def joining(cls, parts: Sequence[tuple["Postings", Rows]]) -> Self:
        """Each part comes with the new number of each of its rows, or -1 for one that is dropped."""
        rows = np.concatenate([numbers[part.rows] for part, numbers in parts])
        values = np.concatenate([part.values for part, _ in parts])
        weights = np.concatenate([part.weights for part, _ in parts])
        kept = rows >= 0
        return cls.sorting(values[kept], rows[kept], weights[kept])

    def spans(self, lows: NDArray[Any], highs: NDArray[Any]) -> list[slice]:
        starts, ends = self.values.searchsorted(lows, "left"), self.values.searchsorted(highs, "right")
        return list(map(slice, starts.tolist(), ends.tolist()))

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.rows.nbytes + self.weights.nbytes


@dataclass(frozen=True)
class Segment:
    keys: NDArray[np.int64]
    alive: Mask
    dense: Vector
    words: Postings
    fields: dict[str, Postings]
    matrices: dict[int, Vector]  # by key

    @classmethod
    def of(cls, points: Sequence[Point]) -> Self:
        names = {name for point in points for name in point.fields}
        return cls(
            keys=np.array([point.key for point in points], np.int64),
            alive=np.ones(len(points), np.bool_),
            dense=np.array([point.dense for point in points], np.float32),
            words=Postings.of_words([point.sparse for point in points]),
            fields={name: Postings.of_field([point.fields.get(name, []) for point in points]) for name in names},
            matrices={point.key: point.visual for point in points if point.visual is not None},
        )

    @classmethod
    def joining(cls, parts: Sequence["Segment"]) -> Self:
        """One segment with the living rows of these."""
        alive = np.concatenate([part.alive for part in parts])
        numbers = np.split(np.where(alive, alive.cumsum() - 1, -1), np.cumsum([len(part.keys) for part in parts]))[:-1]
        numbered = list(zip(parts, numbers, strict=True))
        return cls(
            keys=np.concatenate([part.keys for part in parts])[alive],
            alive=alive[alive],
            dense=np.concatenate([part.dense if part.alive.all() else part.dense[part.alive] for part in parts]),
            words=Postings.joining([(part.words, rows) for part, rows in numbered]),
            fields={
                name: Postings.joining([(part.fields[name], rows) for part, rows in numbered if name in part.fields])
                for name in {name for part in parts for name in part.fields}
            },
            matrices={key: matrix for part in parts for key, matrix in part.matrices.items()},
        )

    def without(self, keys: NDArray[np.int64]) -> Self:
        if not (hit := np.isin(self.keys, keys)).any():
            return self
        gone = set(self.keys[hit].tolist())
        matrices = {key: matrix for key, matrix in self.matrices.items() if key not in gone}
        return replace(self, alive=self.alive & ~hit, matrices=matrices)

    def admitted(self, conditions: Iterable[Condition]) -> Mask:
        mask = self.alive
        for condition in conditions:
            if isinstance(condition, AnyOf):
                lows = highs = _numbers(condition.values)
            else:
                lows = np.array([-np.inf if condition.low is None else condition.low])
                highs = np.array([np.inf if condition.high is None else condition.high])
            meets = np.zeros_like(mask)
            if field := self.fields.get(condition.field):
                for span in field.spans(lows, highs):
                    meets[field.rows[span]] = True
            mask = mask & meets
        return mask

    def by_dense(self, query: Vector, mask: Mask) -> tuple[Rows, Vector]:
        rows = np.flatnonzero(mask)
        is_few = len(rows) < len(mask) / 4  # then copying them out costs less than scoring all
        return rows, self.dense[rows] @ query if is_few else (self.dense @ query)[rows]

    def by_words(self, query: Sparse, mask: Mask) -> tuple[Rows, Vector]:
        scores, terms = np.zeros(len(mask), np.float32), _numbers(query)
        for span, weight in zip(self.words.spans(terms, terms), query.values(), strict=True):
            if span.stop > span.start:
                scores[self.words.rows[span]] += weight * self.words.weights[span]
        rows = np.flatnonzero(mask & (scores != 0))
        return rows, scores[rows]

    def by_visual(self, query: Vector, mask: Mask) -> tuple[Rows, Vector]:
        fitting = [key for key, matrix in self.matrices.items() if matrix.shape[1] == query.shape[1]]
        rows = np.flatnonzero(mask & np.isin(self.keys, fitting))
        matrices = [self.matrices[key] for key in self.keys[rows].tolist()]
        scores = [max_sim(query, some) for some in batches(matrices, _MATRICES_AT_ONCE)]
        return rows, np.concatenate([np.empty(0, np.float32), *scores])

    @property
    def nbytes(self) -> int:
        postings = sum(field.nbytes for field in (self.words, *self.fields.values()))
        return self.keys.nbytes + postings + sum(vectors.nbytes for vectors in (self.dense, *self.matrices.values()))


def _numbers(values: Iterable[int | float | str]) -> NDArray[np.float64]:
    """A keyword becomes as much of its hash as a float holds exactly. Segments never leave the process."""
    return np.array([hash(value) >> 11 if type(value) is str else value for value in values], np.float64)


class ArrayIndex:
    writers: Writers = "process"

    def __init__(self) -> None:
        self._segments: tuple[Segment, ...] = ()
        self._versions: dict[int, int] = {}
        self._writing = forks.Lock()
        self.nbytes = 0

    def version(self, owner: int) -> int:
        return self._versions.get(owner, 0)

    def set_version(self, owner: int, version: int) -> None:
        self._versions[owner] = version

    def upsert(self, points: Sequence[Point]) -> None:
        if points:
            new = Segment.of(points)
            with self._writing:
                self._keep([*(segment.without(new.keys) for segment in self._segments), new])

    def delete(self, keys: Sequence[int]) -> None:
        with self._writing:
            self._keep([segment.without(np.array(keys, np.int64)) for segment in self._segments])

    def search_dense(self, query: Vector, scope: Scope, limit: int) -> list[int]:
        query = np.asarray(query, np.float32)  # or every vector would be widened first
        return self._search(lambda segment, mask: segment.by_dense(query, mask), scope, limit)

    def search_sparse(self, query: Sparse, scope: Scope, limit: int) -> list[int]:
        return self._search(lambda segment, mask: segment.by_words(query, mask), scope, limit)

    def search_visual(self, query: Vector, scope: Scope, limit: int) -> list[int]:
        return self._search(lambda segment, mask: segment.by_visual(query, mask), scope, limit)

    def count(self, owner: int) -> int:
        return sum(int(segment.admitted(Scope(owner).conditions()).sum()) for segment in self._segments)

    def clear(self) -> None:
        with self._writing:
            self._versions = {}
            self._keep([])

    def close(self) -> None:
        """Nothing is held but memory, which a search under way may still need."""

    def _keep(self, segments: Sequence[Segment]) -> None:
        kept: list[Segment] = []
        for segment in (segment for segment in segments if segment.alive.any()):
            run = [segment]
            while kept and len(kept[-1].keys) <= _GROWTH * sum(len(part.keys) for part in run):
                run.insert(0, kept.pop())
            kept.append(Segment.joining(run) if len(run) > 1 or segment.alive.mean() < _LEAST_ALIVE else segment)
        self._segments, self.nbytes = tuple(kept), sum(segment.nbytes for segment in kept)

    def _search(self, score: Callable[[Segment, Mask], tuple[Rows, Vector]], scope: Scope, limit: int) -> list[int]:
        """Of equal scores the newest passage comes first, so that the order does not depend on how it was loaded."""
        conditions = list(scope.conditions())
        found = [(segment.keys, *score(segment, segment.admitted(conditions))) for segment in self._segments]
        if not found:
            return []
        keys = np.concatenate([keys[rows] for keys, rows, _ in found])
        scores = np.concatenate([scores for _, _, scores in found])
        if len(keys) > limit > 0:
            best = scores >= np.partition(scores, -limit)[-limit]
            keys, scores = keys[best], scores[best]
        ranked: list[int] = keys[np.lexsort((-keys, -scores))[:limit]].tolist()
        return ranked
