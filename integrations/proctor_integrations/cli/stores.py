"""Opening a memory for the length of one command."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proctor.costs.names import LOCAL_PREFIX
from proctor.errors import InputError, StoreError
from proctor.storage.services import VARIABLES, Address, configured
from proctor_integrations.cli import options

if TYPE_CHECKING:
    from proctor.storage.store import Store
    from proctor_graphs.memory import Memory

Builder = Callable[..., "Memory"]
chosen_builder: ContextVar[Builder | None] = ContextVar("builder", default=None)


@dataclass(kw_only=True)
class Target:
    """The options of a command that works on one user's memory."""

    path: options.MemoryPath = options.DEFAULT_PATH
    user: options.User = ""
    as_json: options.Json = False


@dataclass(kw_only=True)
class Models:
    """The options of a command that loads models. Each is the argument of `Memory` that has its name."""

    embedder: options.Embedder = None
    threads: options.Threads = None
    device: options.Device = None

    def open(self, path: Path, **more: Any) -> AbstractContextManager["Memory"]:
        given = vars(self) | more
        if given.pop("no_reranker", False):
            given["reranker"] = False
        return open_memory(path, **given)


@dataclass(kw_only=True)
class IndexingModels(Models):
    vision: options.Vision = None
    manager: options.Manager = None


@dataclass(kw_only=True)
class SearchModels(Models):
    no_reranker: options.NoReranker = False


def holds_memory(folder: Path) -> bool:
    """The PROCTOR_*_URL variables may have moved its parts to servers."""
    from proctor.storage.database import Database
    from proctor.storage.format import holds_store
    from proctor.storage.store import CATALOG_FILE

    if re.match(r"postgres[\w+]*:/", folder.as_posix()):  # what is left of a URL that was read as a path
        raise InputError(f"--path must name a folder. Put a catalog's URL in {VARIABLES['catalog']}.")
    if (catalog := configured()["catalog"]) is None:
        return os.path.isfile(folder.expanduser() / CATALOG_FILE)  # noqa: PTH113 - Path.is_file raises if access is denied
    with closing(Database(catalog)) as database:
        return holds_store(database)


@contextmanager
def open_store(folder: Path, *, create: bool = False) -> Iterator["Store"]:
    """A memory's storage, without models or graphs. Unless asked to `create`, a mistyped location creates nothing."""
    from proctor.storage.store import Store

    urls = configured()
    if not holds_memory(folder) and not create:
        place = Address.of("catalog", urls["catalog"]) if urls["catalog"] else folder
        pointer = VARIABLES["catalog"] if urls["catalog"] else "--path"
        raise StoreError(
            f"There is no memory at {place}. Point to one with {pointer}, or start one with `proctor add`."
        )
    with closing(Store(folder, catalog=urls["catalog"], blobs=urls["blobs"], index=urls["index"])) as store:
        yield store


@contextmanager
def without_services() -> Iterator[None]:
    """For commands that fill a memory with samples, which must not land on the servers that hold real users'."""
    hidden = {name: os.environ.pop(name) for name in VARIABLES.values() if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


@contextmanager
def open_memory(
    path: Path, embedder: str | None = None, *, create: bool = False, embeds: bool = True, **arguments: Any
) -> Iterator["Memory"]:
    """A memory that does no queued indexing unless it is flushed. `arguments` are `Memory`'s.

    A command that `embeds` nothing opens any memory, whichever embedder made it.
    """
    if holds_memory(path) or not create:
        from proctor.storage.embedder import is_local

        with open_store(path) as store:
            recorded = store.setting("embedder")
        if recorded and embedder is None and not is_local(name := recorded["name"]):  # a memory finds a local one
            if embeds:
                raise InputError(f"This memory was embedded with {name}. Name it with --embedder PROVIDER:MODEL.")
            embedder = LOCAL_PREFIX + name  # a local model is loaded on first use, and until then is only a name

    from proctor_graphs.memory import Memory

    memory = (chosen_builder.get() or Memory)(path, embedder=embedder, background=False, **arguments)
    try:
        yield memory
    finally:
        memory.close(wait=False)
