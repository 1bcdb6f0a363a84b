"""An embedder tied to a store, which refuses to mix one model's vectors with another's."""

import shlex
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from proctor.costs.prices import PriceList
from proctor.costs.tokens import count_tokens
from proctor.costs.usage import Call
from proctor.errors import ModelError, StoreError
from proctor.models.embedders import DEFAULT_EMBEDDER, Embedder, LocalEmbedder
from proctor.storage.database import batches
from proctor.storage.records import NewPassage, Vector
from proctor.storage.store import Store

_PROBE = "A red bicycle stood by the bakery on 24 May."
_SAME_MODEL = 0.98  # providers' vectors vary a little from call to call
_BATCH = 256


class BoundEmbedder:
    """Two models may share a name and a size, so the store also keeps one's vector for a fixed sentence."""

    def __init__(self, embedder: Embedder | None, store: Store, prices: PriceList) -> None:
        """With no embedder it uses the store's own local model, and for a new store the default."""
        self._embedder, self._is_chosen = embedder or LocalEmbedder(DEFAULT_EMBEDDER), embedder is not None
        self._store, self._prices = store, prices
        self._identity: dict[str, Any] | None = None
        if (stored := self._stored()) is not None:
            if stored["name"] != self._embedder.name:
                raise self._mismatch(stored)
            if not isinstance(self._embedder, LocalEmbedder):  # a local model loads on first use
                self._verified()

    @property
    def name(self) -> str:
        return self._embedder.name

    def fill(self, passages: Sequence[NewPassage], known: Mapping[str, Vector] | None = None) -> list[Call]:
        """Give each passage its vector. Returns the calls that cost money.

        A text is embedded once, and not at all if it is `known` from this store.
        """
        (embedder, stored), started, vectors = self._verified(), time.perf_counter(), dict(known or {})
        texts = [text for text in dict.fromkeys(passage.searchable for passage in passages) if text not in vectors]
        for some in batches(texts, _BATCH):
            vectors.update(zip(some, of_width(embedder.embed_passages(some), stored), strict=True))
        for passage in passages:
            passage.vector, passage.space = vectors[passage.searchable], stored["id"]
        return bill(embedder, self._prices, texts, started)

    def query(self, text: str) -> tuple[Vector, list[Call]]:
        started, used = time.perf_counter(), self._embedder
        vector = used.embed_query(text)
        calls = bill(used, self._prices, [text], started)
        embedder, stored = self._verified()  # last, to be as near the search as it can
        return (of_width(vector, stored), calls) if embedder is used else self.query(text)

    def _stored(self) -> dict[str, Any] | None:
        stored: dict[str, Any] | None = self._store.setting("embedder")
        if stored and not self._is_chosen and stored["name"] != self._embedder.name and is_local(stored["name"]):
            self._embedder = LocalEmbedder(stored["name"])
        return stored

    def _verified(self) -> tuple[Embedder, dict[str, Any]]:
        """Runs on each use, since another process may have re-embedded the store."""
        stored, embedder, mine = self._stored(), self._embedder, self._identity
        if mine is None or mine["name"] != embedder.name:
            mine = self._identity = identity_of(embedder)
        stored = stored or self._store.settle("embedder", mine)
        if not is_same_model(stored, mine):
            self._identity = None  # in case the probe was at fault
            raise self._mismatch(stored)
        return embedder, stored

    def _mismatch(self, stored: dict[str, Any]) -> StoreError:
        name = self._embedder.name
        other = f"another {name}, which gives different vectors" if name == stored["name"] else name
        return StoreError(
            f"This memory was embedded with {stored['name']}, but was opened with {other}. Open it with the first, "
            f"or re-embed it: proctor reindex --path {shlex.quote(str(self._store.folder))} --embedder NAME"
        )


def is_local(name: str) -> bool:
    """Whether a store's embedder can be loaded by its name. That of a LangChain `Embeddings` begins with its class."""
    return not name.partition(":")[0].isidentifier() or Path(name).is_dir()


def is_same_model(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    if one["name"] != other["name"] or len(one["probe"]) != len(other["probe"]):
        return False
    return bool(one["probe"] == other["probe"] or np.dot(one["probe"], other["probe"]) > _SAME_MODEL)


def of_width(vectors: Vector, identity: Mapping[str, Any]) -> Vector:
    """One vector of another width would break every later search of its user."""
    if vectors.shape[-1] != len(identity["probe"]):
        raise ModelError(
            f"The embedder {identity['name']} returned a vector of {vectors.shape[-1]} numbers, where this memory's "
            f"have {len(identity['probe'])}. Nothing was stored. Check the embedder, then try again."
        )
    return vectors


def bill(embedder: Embedder, prices: PriceList, texts: Sequence[str], started: float) -> list[Call]:
    """The call that embedded these texts, if it cost money."""
    if embedder.billed_as is None or not texts:
        return []
    usage = prices.estimate(embedder.billed_as, text_tokens=sum(map(count_tokens, texts)))
    return [Call("embed", embedder.billed_as, usage, time.perf_counter() - started)]


def identity_of(embedder: Embedder) -> dict[str, Any]:
    return {"id": uuid.uuid4().hex, "name": embedder.name, "probe": embedder.embed_passages([_PROBE])[0].tolist()}
