"""The plain ways to remember. They share their chunks, and differ only in how they rank them."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings
from langgraph.store.memory import InMemoryStore

from proctor.models.vectors import Vectors
from proctor_benchmarks.cases import Query, Turn
from proctor_benchmarks.speed.peers import open_mem0
from proctor_benchmarks.systems.chunks import Attacher, CachedEmbeddings, Chunk, Keywords, as_context, chunks_of, within
from proctor_benchmarks.systems.protocol import Context, Setup

CANDIDATES = 200  # enough to fill a large budget with short turns


class Baseline(ABC):
    def __init__(self, setup: Setup) -> None:
        self._chunks: dict[str, list[Chunk]] = {}

    def remember(self, user: str, turns: Sequence[Turn]) -> None:
        chunks = self._chunks.setdefault(user, [])
        chunks += chunks_of(turns)
        if chunks:
            self._index(user, [chunk.text for chunk in chunks])

    def recall(self, user: str, query: Query, budget: int) -> Context:
        chunks = self._chunks.get(user)
        return self._context(within(budget, (chunks[at] for at in self._search(user, query.text))) if chunks else [])

    def close(self) -> None:
        self._chunks.clear()

    def _context(self, chunks: list[Chunk]) -> Context:
        return as_context(chunks)

    @abstractmethod
    def _index(self, user: str, texts: list[str]) -> None:
        """`texts` are all of the user's chunks so far."""

    @abstractmethod
    def _search(self, user: str, question: str) -> Iterable[int]:
        """The places of the best chunks, best first."""


class EmbeddingBaseline(Baseline):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._embeddings = CachedEmbeddings(setup.embedder, setup.cache)

    @property
    def reused(self) -> bool:
        return self._embeddings.reused

    def close(self) -> None:
        self._embeddings.close()


class DenseRag(EmbeddingBaseline):
    """Plain multimodal RAG: nearest chunks by cosine, with every picture and page that they came from."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._vectors: dict[str, Vectors] = {}
        self._attacher = Attacher(setup)

    def close(self) -> None:
        super().close()
        self._attacher.close()

    def _index(self, user: str, texts: list[str]) -> None:
        self._vectors[user] = self._embeddings.passages(texts)

    def _search(self, user: str, question: str) -> Iterable[int]:
        return np.argsort(-(self._vectors[user] @ self._embeddings.query(question)), kind="stable")[:CANDIDATES]

    def _context(self, chunks: list[Chunk]) -> Context:
        visuals = dict.fromkeys(visual for chunk in chunks for visual in chunk.visuals)
        return replace(as_context(chunks), images=[*map(self._attacher.attach, visuals)], escalated=bool(visuals))


class LangGraphStore(EmbeddingBaseline):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._stores: dict[str, InMemoryStore] = {}

    def _index(self, user: str, texts: list[str]) -> None:
        store = InMemoryStore(
            index={"embed": self._embeddings, "dims": self._embeddings.dimensions, "fields": ["text"]}
        )
        self._embeddings.passages(texts)  # in batches; each `put` then finds its vector
        for place, text in enumerate(texts):
            store.put(("memories",), str(place), {"text": text})
        self._stores[user] = store

    def _search(self, user: str, question: str) -> Iterable[int]:
        return [int(item.key) for item in self._stores[user].search(("memories",), query=question, limit=CANDIDATES)]


class Mem0(EmbeddingBaseline):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._home, self._open, self._adapter = setup.cache / "mem0", ExitStack(), _OneMethod(self._embeddings)
        self._memories: dict[str, Any] = {}

    def close(self) -> None:
        self._open.close()
        super().close()

    def _index(self, user: str, texts: list[str]) -> None:
        self._memories[user] = self._open.enter_context(
            open_mem0(self._home, self._adapter, self._embeddings.dimensions)
        )
        self._embeddings.passages(texts)  # in batches; each `add` then finds its vector
        self._adapter.indexing = True
        for place, text in enumerate(texts):
            self._memories[user].add(text, user_id="user", metadata={"place": place}, infer=False)
        self._adapter.indexing = False

    def _search(self, user: str, question: str) -> Iterable[int]:
        found = self._memories[user].search(question, top_k=CANDIDATES, filters={"user_id": "user"})
        return [item["metadata"]["place"] for item in found["results"]]


class _OneMethod(Embeddings):
    """mem0 calls `embed_query` for passages too, which would give them the wrong prefix in a model such as e5."""

    def __init__(self, embeddings: CachedEmbeddings) -> None:
        self._embeddings, self.indexing = embeddings, False

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._embeddings.embed_documents(texts)

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0] if self.indexing else self._embeddings.embed_query(text)


class Bm25(Baseline):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._indexes: dict[str, Keywords] = {}

    def _index(self, user: str, texts: list[str]) -> None:
        self._indexes[user] = Keywords(texts)

    def _search(self, user: str, question: str) -> Iterable[int]:
        scores = self._indexes[user].scores(question)
        return [place for place in np.argsort(-scores, kind="stable")[:CANDIDATES] if scores[place] > 0]


class FullContext(Baseline):
    """All the text, in order, whatever the budget."""

    def recall(self, user: str, query: Query, budget: int) -> Context:
        return super().recall(user, query, sys.maxsize)

    def _index(self, user: str, texts: list[str]) -> None:
        pass

    def _search(self, user: str, question: str) -> Iterable[int]:
        return range(len(self._chunks[user]))
