from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding, Embeddings

from proctor.errors import InputError, ModelError
from proctor.models.embedders import LocalEmbedder, resolve_embedder
from tests.fakes import RateLimitError

E5 = "intfloat/e5-small-v2"


class Fixed(Embeddings):
    def __init__(self, vectors: Any) -> None:
        self.vectors = vectors

    def embed_documents(self, texts: list[str]) -> Any:
        return self.vectors

    def embed_query(self, text: str) -> list[float]:
        raise PermissionError("the key was revoked")


@pytest.mark.models
def test_e5_matches_sentence_transformers_given_the_prefixes() -> None:
    from sentence_transformers import SentenceTransformer

    texts = ["My dog is called Rex. " * 200, "", *(f"Invoice {'9' * digits}" for digits in range(18, 0, -1))]
    reference, embedder = SentenceTransformer(E5), resolve_embedder(E5)
    vectors = embedder.embed_passages(texts)
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, reference.encode([f"passage: {text}" for text in texts]), atol=1e-4)
    with ThreadPoolExecutor(4) as pool:
        for vector in pool.map(embedder.embed_query, ["my pet"] * 4):
            np.testing.assert_allclose(vector, reference.encode("query: my pet"), atol=1e-4)
    assert embedder.embed_passages([]).shape == (0, 384)


@pytest.mark.models
def test_a_model_that_pools_otherwise_runs_in_torch_and_agrees(tmp_path: Path) -> None:
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(E5).save(str(tmp_path))
    (tmp_path / "1_Pooling/config.json").write_text('{"embedding_dimension": 384, "pooling_mode": "max"}')
    expected = SentenceTransformer(str(tmp_path)).encode("my pet")
    np.testing.assert_allclose(resolve_embedder(str(tmp_path)).embed_query("my pet"), expected, atol=1e-4)


@pytest.mark.parametrize("spec", ["acme/small", "local:acme/small", "./models/small", "all-MiniLM-L6-v2"])
def test_hub_names_and_folders_are_local(spec: str) -> None:
    embedder = resolve_embedder(spec)
    assert isinstance(embedder, LocalEmbedder)
    assert (embedder.name, embedder.billed_as) == (spec.removeprefix("local:"), None)


def test_langchain_embeddings_are_named_by_what_sets_their_vectors_apart(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    paid, fake = resolve_embedder("openai:text-embedding-3-small"), resolve_embedder(DeterministicFakeEmbedding(size=8))
    assert (paid.name, paid.billed_as) == ("OpenAIEmbeddings:text-embedding-3-small", "text-embedding-3-small")
    assert (fake.name, fake.billed_as) == ("DeterministicFakeEmbedding:8", None)
    assert fake.embed_query("Hi").shape == (8,)


class Hosted(Embeddings):
    """Counts a text's a's and b's. It turns its first call away."""

    def __init__(self, model_id: str) -> None:
        self.model_id, self.sent = model_id, list[str]()
        self._refusals = [RateLimitError()]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        if self._refusals:
            raise self._refusals.pop()
        self.sent += texts
        return [[text.count("a"), text.count("b")] for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


def test_a_hosted_embedder_is_retried_and_a_text_too_long_for_it_counts_whole() -> None:
    cohere, text = Hosted("cohere.embed-english-v3"), "a" * 2_048 + "b" * 1_536
    embedder = resolve_embedder(cohere)
    np.testing.assert_allclose(embedder.embed_query(text), [0.8, 0.6])
    np.testing.assert_allclose(embedder.embed_passages(["b", text, "", "a"]), [[0, 1], [0.8, 0.6], [0, 0], [1, 0]])
    assert max(map(len, cohere.sent)) == 2_048


def test_an_embedder_with_no_known_limit_gets_each_text_whole() -> None:
    titan = Hosted("amazon.titan-embed-text-v2:0")
    resolve_embedder(titan).embed_passages(["a" * 4_000])
    assert titan.sent == ["a" * 4_000]


def test_vectors_are_normalised_and_zero_stays_zero() -> None:
    vectors = resolve_embedder(Fixed([[3, 4], [0, 0]])).embed_passages(["a", "b"])
    np.testing.assert_allclose(vectors, [[0.6, 0.8], [0, 0]])


@pytest.mark.parametrize("vectors", [[[1, 2]], [[1, 2], [3]], [[1, 2], [float("nan"), 0]], [[], []], None])
def test_malformed_vectors_are_a_model_error(vectors: Any) -> None:
    with pytest.raises(ModelError, match="Fixed"):
        resolve_embedder(Fixed(vectors)).embed_passages(["a", "b"])


def test_failures_name_the_cause() -> None:
    with pytest.raises(ModelError, match="the key was revoked"):
        resolve_embedder(Fixed([])).embed_query("a")
    with pytest.raises(ModelError, match="nobody:small"):
        resolve_embedder("nobody:small")
    with pytest.raises(InputError):
        resolve_embedder("")
