"""Opening a memory for the length of one command."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.costs.names import LOCAL_PREFIX
from proctor.errors import InputError, StoreError

if TYPE_CHECKING:
    from proctor.storage.store import Store
    from proctor_graphs.memory import Memory


def holds_memory(path: Path) -> bool:
    from proctor.storage.store import CATALOG_FILE

    return os.path.isfile(path.expanduser() / CATALOG_FILE)  # noqa: PTH113 - Path.is_file raises where access is denied


@contextmanager
def open_store(path: Path) -> Iterator["Store"]:
    """An existing memory's storage, without models or graphs. A mistyped path creates nothing."""
    from proctor.storage.store import Store

    if not holds_memory(path):
        raise StoreError(f"There is no memory at {path}. Point to one with --path, or start one with `proctor add`.")
    with closing(Store(path)) as store:
        yield store


@contextmanager
def open_memory(
    path: Path,
    embedder: str | None = None,
    *,
    create: bool = False,
    embeds: bool = True,
    reader: str | None = None,
    vision: str | None = None,
    manager: str | None = None,
    price_as: str | None = None,
) -> Iterator["Memory"]:
    """A memory that does no queued indexing unless it is flushed.

    A command that `embeds` nothing opens any memory, whichever embedder made it.
    """
    if holds_memory(path) or not create:
        with open_store(path) as store:
            recorded = store.setting("embedder")
        if recorded and embedder is None:
            embedder = _embedder_spec(recorded["name"], embeds)

    from proctor_graphs.memory import Memory

    memory = Memory(
        path, embedder=embedder, reader=reader, vision=vision, manager=manager, price_as=price_as, background=False
    )
    try:
        yield memory
    finally:
        memory.close(wait=False)


def _embedder_spec(recorded: str, embeds: bool) -> str:
    is_langchain_class = recorded.partition(":")[0].isidentifier() and not Path(recorded).is_dir()
    if embeds and is_langchain_class:
        raise InputError(f"This memory was embedded with {recorded}. Name it with --embedder PROVIDER:MODEL.")
    return LOCAL_PREFIX + recorded  # a local model is loaded on first use, and until then is only a name
