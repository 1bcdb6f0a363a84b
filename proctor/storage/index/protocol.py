"""What every index back end offers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from proctor.storage.records import Vector
from proctor.storage.scope import Scope

Sparse = Mapping[int, float]
FieldValue = int | float | str | list[str] | list[int]
Writers = Literal["process", "one per user", "one"]
"""An index is one process's own, or is shared and takes one writer at a time for each user, or one in all."""


@dataclass(frozen=True)
class Point:
    """A passage, as an index holds it."""

    key: int
    fields: dict[str, FieldValue]  # what conditions test
    dense: Vector
    sparse: Sparse  # weights by term
    visual: Vector | None  # a matrix: one row for each tile or token


@dataclass(frozen=True)
class Layout:
    """What a store tells the index that it opens."""

    store: str  # begins the name of each of the store's collections
    edition: str  # changes with the embedder and with the fields of a point
    width: int  # of a text vector
    matrices: Callable[[Sequence[int]], dict[int, Vector]]  # reads passages' visual vectors from the catalog

    @property
    def collection(self) -> str:
        return f"{self.store}_{self.edition}"

    def outdated(self, collections: Sequence[str]) -> list[str]:
        """Those of earlier embedders and releases. An index drops them on opening, since `forget` misses them."""
        ours = [name for name in collections if name.startswith(f"{self.store}_")]
        return [name for name in ours if not f"{name}_".startswith(f"{self.collection}_")]


@runtime_checkable
class Index(Protocol):
    """Searches return passage keys, best first, by dot product (MaxSim for `visual`)."""

    writers: Writers  # "process" if no other shares it; else "one per user" or "one" writer at a time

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


IndexFactory = Callable[[Layout], Index]
