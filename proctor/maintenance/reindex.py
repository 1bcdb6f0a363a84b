"""Rebuilding the index, and moving a store to another embedder."""

import tempfile
import time
from collections.abc import Callable
from typing import Any, BinaryIO

from sqlalchemy import Connection, bindparam, select, update

from proctor.costs.prices import PriceList
from proctor.costs.usage import Call
from proctor.ledger.entries import Ledger, LedgerEntry
from proctor.models.embedders import DEFAULT_EMBEDDER, Embedder, LocalEmbedder
from proctor.models.siglip import SIGLIP
from proctor.storage import schema
from proctor.storage.database import batches
from proctor.storage.embedder import bill, identity_of, of_width
from proctor.storage.format import FIRST_EMBEDDER, write_setting
from proctor.storage.records import pack_vector, searchable
from proctor.storage.store import Store

Embed = Callable[[list[str]], bytes]

_passages = schema.passages.c
_BATCH = 256


def rebuild_index(store: Store) -> int:
    """Fill the index anew from the catalog. Runs no model. Returns how many passages it holds."""
    if store.setting("embedder") is None:
        return 0
    store.index.clear()
    return sum(store.index.count(owner) for owner in store.passages.owners())


def move_to_defaults(store: Store, progress: Callable[[int], None] | None = None) -> int:
    """Rebuild the index, and leave the default models of an earlier release for today's. Pictures are only queued."""
    if (encoder := store.setting("encoder")) not in (None, SIGLIP):
        store.change_setting("encoder", SIGLIP)
        store.pictures.replace_vectors_of(encoder)
    if (store.setting("embedder") or {}).get("name") == FIRST_EMBEDDER:
        return reembed(store, LocalEmbedder(DEFAULT_EMBEDDER), progress)
    return rebuild_index(store)


def reembed(store: Store, embedder: Embedder, progress: Callable[[int], None] | None = None) -> int:
    """Swap every text vector for this embedder's. What that cost goes in the ledger, even if it fails."""
    started, prices = time.perf_counter(), PriceList(None)
    identity, calls = identity_of(embedder), list[Call]()

    def embed(texts: list[str]) -> bytes:
        began, vectors = time.perf_counter(), embedder.embed_passages(texts)
        calls.extend(bill(embedder, prices, texts, began))
        return pack_vector(of_width(vectors, identity))

    try:
        _swap_vectors(store, identity, embed, progress)
    finally:
        seconds = time.perf_counter() - started
        Ledger(store.database).record(LedgerEntry("reindex", None, embedder.billed_as or "local", calls, seconds))
    store.index.close()  # it reopens under the new embedder's identity and width
    return rebuild_index(store)


def _swap_vectors(store: Store, identity: dict[str, Any], embed: Embed, progress: Callable[[int], None] | None) -> None:
    """The new vectors are staged first, so a failure leaves the old ones in use."""
    width = 4 * len(identity["probe"])
    with tempfile.TemporaryFile(dir=store.folder if store.database.embedded else None) as staged:
        with store.database.read() as connection:
            keys = _stage(connection, embed, staged, set(), progress)
        with store.database.write() as connection:
            if not store.database.embedded:  # every write to a memory begins there, so none can add an old vector
                connection.exec_driver_sql(f"LOCK TABLE {schema.owners.name} IN EXCLUSIVE MODE")
            keys += _stage(connection, embed, staged, set(keys), None)  # whatever was added meanwhile
            staged.seek(0)
            swap = update(schema.passages).where(_passages.key == bindparam("passage")).values(vector=bindparam("new"))
            for some in batches(keys):
                connection.execute(swap, [{"passage": key, "new": staged.read(width)} for key in some])
            write_setting(connection, "embedder", identity)


def _stage(
    connection: Connection, embed: Embed, staged: BinaryIO, done: set[int], progress: Callable[[int], None] | None
) -> list[int]:
    wanted = [key for key in connection.scalars(select(_passages.key)) if key not in done]
    keys, texts = list[int](), select(_passages.key, _passages.context, _passages.text)
    for some in batches(wanted, _BATCH):
        if rows := connection.execute(texts.where(_passages.key.in_(some))).all():
            staged.write(embed([searchable(row.context, row.text) for row in rows]))
            keys += [row.key for row in rows]
            if progress:
                progress(len(wanted) - len(keys))
    return keys
