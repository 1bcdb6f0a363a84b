"""mem0 as a peer, offline: its LLM extraction is off, and so is its telemetry."""

import os
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import GenericFakeChatModel

from proctor.errors import InputError
from proctor_benchmarks.systems.baselines import CANDIDATES, EmbeddingBaseline
from proctor_benchmarks.systems.embeddings import CachedEmbeddings
from proctor_benchmarks.systems.protocol import Setup


class Mem0(EmbeddingBaseline):
    def __init__(self, setup: Setup) -> None:
        self._mem0 = _import_mem0(setup.cache / "mem0")
        super().__init__(setup)
        self._scratch = TemporaryDirectory()
        self._memories: dict[str, Any] = {}
        self._added: dict[str, int] = {}
        self._adapter = _OneMethod(self._embeddings)

    def close(self) -> None:
        for memory in self._memories.values():
            memory.vector_store.client.close()
            memory.close()
        self._scratch.cleanup()

    def _index(self, user: str, texts: list[str]) -> None:
        if user not in self._memories:
            self._memories[user] = self._open(Path(self._scratch.name, str(len(self._memories))))
        self._embeddings.passages(texts)  # in batches; each `add` then finds its vector
        self._adapter.indexing = True
        for place in range(self._added.get(user, 0), len(texts)):
            self._memories[user].add(texts[place], user_id="user", metadata={"place": place}, infer=False)
        self._added[user], self._adapter.indexing = len(texts), False

    def _search(self, user: str, question: str) -> Iterable[int]:
        found = self._memories[user].search(question, top_k=CANDIDATES, filters={"user_id": "user"})
        return [item["metadata"]["place"] for item in found["results"]]

    def _open(self, folder: Path) -> Any:
        vectors = {"path": str(folder), "embedding_model_dims": self._embeddings.dimensions}
        return self._mem0.Memory.from_config(
            {
                "vector_store": {"provider": "qdrant", "config": vectors},
                "embedder": {"provider": "langchain", "config": {"model": self._adapter}},
                # It insists on a model. This one has no replies, so any call to it fails.
                "llm": {"provider": "langchain", "config": {"model": GenericFakeChatModel(messages=iter(()))}},
                "history_db_path": ":memory:",
            }
        )


class _OneMethod(Embeddings):
    """mem0 calls `embed_query` for passages too, which would give them the wrong prefix in a model such as e5."""

    def __init__(self, embeddings: CachedEmbeddings) -> None:
        self._embeddings, self.indexing = embeddings, False

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._embeddings.embed_documents(texts)

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0] if self.indexing else self._embeddings.embed_query(text)


def _import_mem0(home: Path) -> Any:
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(home))  # both are read once, at import
    try:
        mem0 = import_module("mem0")
    except ImportError as error:
        raise InputError(f"The mem0 peer needs the package mem0ai, version 2 ({error}).") from error
    if import_module("mem0.memory.telemetry").MEM0_TELEMETRY:
        raise InputError("mem0 was already imported with its telemetry on. Set MEM0_TELEMETRY=False before that.")
    return mem0
