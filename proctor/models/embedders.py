"""Text vectors, from a local sentence-transformers model or from any LangChain `Embeddings`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
from langchain_core.embeddings import Embeddings

from proctor import forks
from proctor.errors import InputError, ModelError
from proctor.models.embedding_names import billed_name
from proctor.models.loaded import once
from proctor.models.loader import local_name
from proctor.models.retries import with_retries
from proctor.models.sentence_models import SentenceModel, load_sentence_model
from proctor.models.vectors import Vectors, normalised

DEFAULT_EMBEDDER = "ibm-granite/granite-embedding-107m-multilingual"

_BATCH_SIZE = 16
_BATCH_CHARACTERS = 4_000
_COHERE_CHARACTERS = 2_048  # Bedrock refuses more, before version 4


class Embedder(Protocol):
    """Makes vectors of length one, so that a dot product is a cosine."""

    name: str
    """Identifies the vector space: vectors made under different names cannot be compared."""
    billed_as: str | None
    """The provider's name for the model, when calls cost money."""

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        """One row for each text."""

    def embed_query(self, text: str) -> Vectors:
        """One vector, to compare with those of passages."""


class LocalEmbedder:
    """A sentence-transformers model, by hub name or folder. It reads a text up to its own limit of tokens."""

    def __init__(self, model: str) -> None:
        self.name = model
        self.billed_as: str | None = None

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        model = once(self.name, load_sentence_model)
        vectors = np.empty((len(texts), model.dimensions), dtype=np.float32)
        for rows in _batches(texts):
            vectors[rows] = self._encode(model, [texts[row] for row in rows], model.passage_prefix)
        return vectors

    def embed_query(self, text: str) -> Vectors:
        model = once(self.name, load_sentence_model)
        return self._encode(model, [text], model.query_prefix).reshape(-1)

    def _encode(self, model: SentenceModel, texts: list[str], prefix: str) -> Vectors:
        try:
            return model.encode(texts, prefix)
        except Exception as error:
            raise ModelError(f"The embedder {self.name} failed: {error}") from error


def _batches(texts: Sequence[str]) -> Iterator[list[int]]:
    """Rows of like length, which need little padding. Long texts go in small batches, which need little memory."""
    rows = sorted(range(len(texts)), key=lambda row: -len(texts[row]))
    start = 0
    while start < len(rows):
        size = max(1, min(_BATCH_SIZE, _BATCH_CHARACTERS // (len(texts[rows[start]]) + 1)))
        yield rows[start : start + size]
        start += size


class LangChainEmbedder:
    """Any LangChain `Embeddings`, retried. No texts make no call, and give an array of shape (0, 0)."""

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        model = _first_attribute(embeddings, str, "model", "model_name", "model_id")
        dimensions = _first_attribute(embeddings, int, "dimensions", "output_dimensionality", "size")
        self.name = ":".join(str(part) for part in (type(embeddings).__name__, model, dimensions) if part)
        self.billed_as = billed_name(embeddings)
        maker = f"{_first_attribute(embeddings, str, 'provider')} {model}"
        self._longest = _COHERE_CHARACTERS if "cohere" in maker and "embed-v4" not in maker else sys.maxsize
        forks.keep_connections_apart(self)

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        if not texts:
            return np.empty((0, 0), dtype=np.float32)
        return self._embed(self._embeddings.embed_documents, texts)

    def embed_query(self, text: str) -> Vectors:
        return self._embed(lambda pieces: list(map(self._embeddings.embed_query, pieces)), [text]).reshape(-1)

    def _embed(self, embed: Callable[[list[str]], list[list[float]]], texts: Sequence[str]) -> Vectors:
        """A text that is too long for the model goes in pieces, and gets their mean, weighted by length."""
        cut = [[text[at : at + self._longest] for at in range(0, len(text) or 1, self._longest)] for text in texts]
        pieces = [piece for own in cut for piece in own]
        vectors = self._checked(with_retries(lambda: embed(pieces), f"The embedder {self.name}"), len(pieces))
        lengths = np.array([[len(piece) or 1] for piece in pieces], np.float32)
        return normalised(np.add.reduceat(vectors * lengths, np.cumsum([0, *map(len, cut[:-1])])))

    def _checked(self, returned: object, count: int) -> Vectors:
        with suppress(TypeError, ValueError):
            vectors = np.asarray(returned, dtype=np.float32)
            if vectors.ndim == 2 and len(vectors) == count and vectors.size and np.isfinite(vectors).all():
                return normalised(vectors)
        raise ModelError(f"The embedder {self.name} did not return one vector of finite numbers for each text.")


def resolve_embedder(spec: Embeddings | str | None) -> Embedder:
    """Make an embedder of a LangChain `Embeddings`, "provider:model", a hub name or a folder. Loads no model."""
    if spec is None:
        return LocalEmbedder(DEFAULT_EMBEDDER)
    if isinstance(spec, Embeddings):
        return LangChainEmbedder(spec)
    if not isinstance(spec, str) or not spec.strip():
        raise InputError(f'An embedder is a LangChain Embeddings, "provider:model" or a hub name; got {spec!r}.')
    if (name := local_name(spec)) or ":" not in spec:
        return LocalEmbedder(name or spec)
    try:
        from langchain.embeddings import init_embeddings

        return LangChainEmbedder(init_embeddings(spec))
    except Exception as error:  # LangChain's message names the package or key that is missing
        raise ModelError(f"Could not set up the embedder {spec}: {error}") from error


def _first_attribute(owner: object, kind: type, *names: str) -> Any:
    return next((value for name in names if isinstance(value := getattr(owner, name, None), kind)), None)
