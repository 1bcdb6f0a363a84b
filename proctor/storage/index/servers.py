"""What the indexes on servers have in common."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from proctor.errors import StoreError
from proctor.storage.index.protocol import Index, Point
from proctor.storage.records import Vector
from proctor.storage.services import Address, from_extra

Matrices = Callable[[Sequence[int]], dict[int, Vector]]
"""Reads passages' visual vectors from the catalog."""

TIMEOUT_SECONDS = 60
_NUMBERS_PER_REQUEST = 500_000  # about 10 MB as JSON; Qdrant takes 32 MB and Milvus 64


@dataclass(frozen=True)
class Layout:
    store: str  # begins the name of each of the store's collections
    edition: str  # changes with the embedder and with the fields of a point
    width: int

    @property
    def collection(self) -> str:
        return f"{self.store}_{self.edition}"

    def outdated(self, collections: Sequence[str]) -> list[str]:
        ours = [name for name in collections if name.startswith(f"{self.store}_")]
        return [name for name in ours if not f"{name}_".startswith(f"{self.collection}_")]


def connector(address: Address) -> Callable[[Layout, Matrices], Index]:
    """Imports the client now, so that a missing one is reported on opening and not at the first search."""
    if address.scheme.startswith("qdrant"):
        from proctor.storage.index.qdrant import QdrantIndex

        return lambda layout, _: QdrantIndex(address, layout)
    with from_extra("milvus", "An index on Milvus"):
        from proctor.storage.index.milvus import MilvusIndex
    return partial(MilvusIndex, address)


def endpoint(address: Address) -> str:
    return f"{address.scheme.partition('+')[2]}://{address.host}"


def requests_of(points: Sequence[Point]) -> Iterator[list[Point]]:
    """Runs of points that are small enough to send at once."""
    run: list[Point] = []
    numbers = 0
    for point in points:
        size = point.dense.size + (0 if point.visual is None else point.visual.size)
        if run and numbers + size > _NUMBERS_PER_REQUEST:
            yield run
            run, numbers = [], 0
        run.append(point)
        numbers += size
    if run:
        yield run


@contextmanager
def explained(address: Address) -> Iterator[None]:
    try:
        yield
    except StoreError:
        raise
    except Exception as error:  # noqa: BLE001 - each client has errors of its own, and passes on its transport's
        raise StoreError(
            f"The index at {address} failed: {address.cause_of(error)}. Check that it is running and accepts the "
            "credentials in its URL, then try again. It catches up from the catalog, so nothing is lost."
        ) from None  # the client's error may quote the credentials


def create_once(exists: Callable[[], bool], create: Callable[[], object]) -> None:
    """Losing a race to create something is no failure."""
    if not exists():
        try:
            create()
        except Exception:
            if not exists():
                raise
