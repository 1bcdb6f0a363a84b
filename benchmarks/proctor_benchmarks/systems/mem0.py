"""mem0 as a system to score."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langchain_core.embeddings import Embeddings

from proctor_benchmarks.mem0_peer import close_mem0, import_mem0, open_mem0
from proctor_benchmarks.systems.baselines import CANDIDATES, EmbeddingBaseline
from proctor_benchmarks.systems.chunks import CachedEmbeddings
from proctor_benchmarks.systems.protocol import Setup


class Mem0(EmbeddingBaseline):
    def __init__(self, setup: Setup) -> None:
        self._mem0 = import_mem0(setup.cache / "mem0")
        super().__init__(setup)
        self._scratch = TemporaryDirectory()
        self._memories: dict[str, Any] = {}
        self._added: dict[str, int] = {}
        self._adapter = _OneMethod(self._embeddings)

    def close(self) -> None:
        for memory in self._memories.values():
            close_mem0(memory)
        self._scratch.cleanup()
        super().close()

    def _index(self, user: str, texts: list[str]) -> None:
        if user not in self._memories:
            folder = Path(self._scratch.name, str(len(self._memories)))
            self._memories[user] = open_mem0(self._mem0, folder, self._adapter, self._embeddings.dimensions)
        self._embeddings.passages(texts)  # in batches; each `add` then finds its vector
        self._adapter.indexing = True
        for place in range(self._added.get(user, 0), len(texts)):
            self._memories[user].add(texts[place], user_id="user", metadata={"place": place}, infer=False)
        self._added[user], self._adapter.indexing = len(texts), False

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
