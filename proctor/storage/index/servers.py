"""From the `index=` argument to its back end, and what the indexes on servers have in common."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module

from proctor.errors import StoreError
from proctor.storage.index.protocol import Index, IndexFactory, Point
from proctor.storage.services import INDEX_SERVERS, Address, from_extra

IndexChoice = str | Index | IndexFactory
"""A server's URL, an index, or what makes one from a `Layout`."""
TIMEOUT_SECONDS = 60
_NUMBERS_PER_REQUEST = 500_000  # about 10 MB as JSON; Qdrant takes 32 MB and Milvus 64


def index_factory(choice: IndexChoice) -> IndexFactory:
    if isinstance(choice, Index) and not isinstance(choice, type):
        return lambda _: choice
    return choice if callable(choice) else _on_server(Address.of("index", choice))


def _on_server(address: Address) -> IndexFactory:
    """Imports the client now, so that a missing one is reported on opening and not at the first search."""
    kind = address.scheme.partition("+")[0]
    module, _, name = INDEX_SERVERS[kind].partition(":")
    with from_extra(kind, f"An index on {kind.title()}"):
        backend: Callable[..., Index] = getattr(import_module(module), name)
    return partial(backend, address)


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
