"""Text vectors, from a local sentence-transformers model or from any LangChain `Embeddings`."""

import logging
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from langchain_core.embeddings import Embeddings

from proctor import forks
from proctor.costs.names import served_at
from proctor.errors import InputError, ModelError
from proctor.models.hardware import embeds_text_on_gpu
from proctor.models.hub import Checkpoint, as_model_error, find_checkpoint, local_name, once
from proctor.models.onnx import bert
from proctor.models.retries import with_retries
from proctor.models.torch_backend import TorchEmbedder, load
from proctor.models.vectors import Vectors, normalised

logger = logging.getLogger(__name__)

DEFAULT_EMBEDDER = "ibm-granite/granite-embedding-107m-multilingual"

_TEXTS_AT_ONCE = 256
_COHERE_CHARACTERS = 2_048  # Bedrock refuses more, before version 4
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}


class _Facts(NamedTuple):
    """What a model's own files do not say."""

    prefixes: tuple[str, str] | None = None  # of a query and of a passage
    bits: Literal[7, 32] = 32  # quantised only where that was measured to do no harm


_E5 = _Facts(prefixes=("query: ", "passage: "))
_E5_NAMES = re.compile(r"\be5-(small|base|large)(?!.*instruct)", re.IGNORECASE)
_BY_FINGERPRINT = {
    "3cd7ddbc708a": _E5,  # e5-small-v2
    "137921c07ade": _Facts(bits=7),  # granite-embedding-107m-multilingual
}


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
        model, _, prefix = once(self.name, _load)
        vectors = np.empty((len(texts), model.dimensions), dtype=np.float32)
        with as_model_error(f"The embedder {self.name}"):
            for start in range(0, len(texts), _TEXTS_AT_ONCE):
                some = slice(start, start + _TEXTS_AT_ONCE)
                vectors[some] = model.encode(texts[some], prefix, is_query=False)
        return vectors

    def embed_query(self, text: str) -> Vectors:
        model, prefix, _ = once(self.name, _load)
        with as_model_error(f"The embedder {self.name}"):
            return model.encode([text], prefix, is_query=True).reshape(-1)


def _load(name: str) -> tuple[bert.BertEmbedder | TorchEmbedder, str, str]:
    """The model, and the prefixes of a query and of a passage."""
    checkpoint = find_checkpoint(name, *bert.TYPES, needs=["modules.json"])
    fingerprint = bert.fingerprint(checkpoint) if checkpoint else ""
    facts = _BY_FINGERPRINT.get(fingerprint, _E5 if _E5_NAMES.search(Path(name).name) else _Facts())
    model: bert.BertEmbedder | TorchEmbedder
    pooling = _plain_pooling(checkpoint) if checkpoint else None
    if checkpoint and pooling and bert.is_plain(checkpoint) and not embeds_text_on_gpu():
        model = bert.BertEmbedder(checkpoint, pooling, facts.bits)
    else:
        model = load(name, TorchEmbedder)
    stated = model.prompts.get("query") or "", model.prompts.get("document") or model.prompts.get("passage") or ""
    return model, *(facts.prefixes or stated)


def _plain_pooling(checkpoint: Checkpoint) -> str | None:
    """How it pools its tokens' vectors, if that is all that it does."""
    if not (modules := checkpoint.settings("modules.json")):
        logger.warning(
            "%s has no modules.json to say how it pools its tokens, so their mean is taken. If it was published with "
            "one, copy that and the folder 1_Pooling beside its weights.",
            checkpoint.name,
        )
        return "mean"
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    if kinds not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
        return None
    pooling = checkpoint.settings(f"{modules[1]['path']}/config.json")
    if checkpoint.settings("sentence_bert_config.json").get("do_lower_case") or not pooling.get("include_prompt", True):
        return None
    modes = [_POOLINGS.get(key, value) for key, value in pooling.items() if key.startswith("pooling_mode") and value]
    return modes[0] if modes in (["mean"], ["cls"]) else None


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


def billed_name(embeddings: Embeddings) -> str | None:
    """Unlike chat models, they share no way to tell it. None for a model that runs in this process."""
    package = type(embeddings).__module__.partition(".")[0]
    model = getattr(embeddings, "model", None)
    if package == "langchain_aws":
        return f"bedrock:{getattr(embeddings, 'model_id', type(embeddings).__name__)}"
    if not isinstance(model, str):
        return None
    if hasattr(embeddings, "azure_endpoint"):
        # Left out, `model` is OpenAI's oldest, whatever the deployment runs.
        is_given = "model" in getattr(embeddings, "model_fields_set", ())
        return f"azure:{model if is_given else getattr(embeddings, 'deployment', None) or model}"
    if package == "langchain_ollama":
        return f"ollama:{model}"
    return served_at(model, getattr(embeddings, "openai_api_base", None))


def _first_attribute(owner: object, kind: type, *names: str) -> Any:
    return next((value for name in names if isinstance(value := getattr(owner, name, None), kind)), None)
