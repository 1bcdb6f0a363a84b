"""Passage vectors kept on disk by model and content, so that the baselines embed each text once between them."""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings

from proctor.models.embedders import resolve_embedder
from proctor.models.vectors import Vectors

_PROBE = "A red bicycle stood by the bakery."
_BATCH = 128  # an interrupted run keeps each finished batch


class CachedEmbeddings(Embeddings):
    """Questions are never cached, so that latencies include their embedding."""

    def __init__(self, embedder: Embeddings | str | None, folder: Path) -> None:
        self._embedder = resolve_embedder(embedder)
        probe = self._embedder.embed_query(_PROBE)
        self.dimensions = len(probe)
        self.reused = False
        self._written: set[bytes] = set()
        # Two models may share a name, but not their vector for a sentence.
        model = hashlib.sha256(f"{self._embedder.name} {np.rint(probe * 100).astype(int).tolist()}".encode())
        folder.mkdir(parents=True, exist_ok=True)
        self._file = folder / f"vectors-{model.hexdigest()[:16]}.sqlite"

    def passages(self, texts: Sequence[str]) -> Vectors:
        keys = [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts]
        with closing(sqlite3.connect(self._file, timeout=60)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
            rows = (database.execute("SELECT key, vector FROM vectors WHERE key = ?", (key,)) for key in keys)
            known: dict[bytes, bytes] = dict(row for found in rows for row in found)
            self.reused |= not self._written.issuperset(known)
            missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
            for start in range(0, len(missing), _BATCH):
                batch = list(missing)[start : start + _BATCH]
                vectors = self._embedder.embed_passages([missing[key] for key in batch])
                new = {key: vector.astype(np.float32).tobytes() for key, vector in zip(batch, vectors, strict=True)}
                with database:
                    database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
                known |= new
            self._written.update(missing)
        return np.frombuffer(b"".join(known[key] for key in keys), np.float32).reshape(-1, self.dimensions)

    def query(self, text: str) -> Vectors:
        return self._embedder.embed_query(text)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [vector.tolist() for vector in self.passages(texts)]

    def embed_query(self, text: str) -> list[float]:
        return list(self.query(text).tolist())
