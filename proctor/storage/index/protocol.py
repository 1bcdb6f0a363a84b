"""What every index back end offers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from proctor.storage.records import Vector

Sparse = Mapping[int, float]
FieldValue = int | float | str | list[str] | list[int]
Writers = Literal["process", "one per user", "one"]
"""An index is one process's own, or is shared and takes one writer at a time for each user, or one in all."""


@dataclass(frozen=True)
class Point:
    key: int
    fields: dict[str, FieldValue]
    dense: Vector
    sparse: Sparse
    visual: Vector | None  # a matrix: one row for each tile or token


@dataclass(frozen=True)
class AnyOf:
    field: str
    values: Sequence[int] | Sequence[str]


@dataclass(frozen=True)
class Between:
    field: str
    low: float | None
    high: float | None


Condition = AnyOf | Between


@dataclass(frozen=True)
class Scope:
    """The part of one user's memory that a search may see."""

    owner: int
    session: int | None = None
    since: float | None = None
    until: float | None = None
    tags: tuple[str, ...] = ()
    files: tuple[int, ...] = ()
    days: tuple[int, int] | None = None
    encoder: str | None = None

    def conditions(self) -> Iterator[Condition]:
        """Every back end translates these two shapes, so none can overlook a filter."""
        yield AnyOf("owner", [self.owner])
        if self.session is not None:
            yield AnyOf("session", [self.session])
        if self.since is not None:
            yield Between("time", self.since, None)
        if self.until is not None:
            yield Between("last_time", None, self.until)  # a summary counts only if all of its turns do
        if self.tags:
            yield AnyOf("tags", self.tags)
        if self.files:
            yield AnyOf("file", self.files)
        if self.days:
            yield Between("last_day", self.days[0], None)
            yield Between("first_day", None, self.days[1])
        if self.encoder:
            yield AnyOf("encoder", [self.encoder])


class Index(Protocol):
    """Searches return passage keys, best first, by dot product (MaxSim for `visual`)."""

    writers: Writers

    def version(self, owner: int) -> int:
        """The owner's catalog version that this index has caught up to; 0 if it knows nothing of them."""

    def set_version(self, owner: int, version: int) -> None: ...

    def upsert(self, points: Sequence[Point]) -> None: ...

    def delete(self, keys: Sequence[int]) -> None: ...

    def search_dense(self, query: Vector, scope: Scope, limit: int) -> list[int]: ...

    def search_sparse(self, query: Sparse, scope: Scope, limit: int) -> list[int]: ...

    def search_visual(self, query: Vector, scope: Scope, limit: int) -> list[int]: ...

    def count(self, owner: int) -> int: ...

    def clear(self) -> None:
        """Drop everything, versions included."""

    def close(self) -> None: ...
