import shutil
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding, Embeddings

from proctor.errors import InputError, ModelError
from proctor.models.embedders import LocalEmbedder, resolve_embedder
from proctor.models.hub import find_checkpoint
from proctor.models.onnx.bert import BertTokenizer
from tests.fakes import RateLimitError

E5, GRANITE = "intfloat/e5-small-v2", "ibm-granite/granite-embedding-107m-multilingual"
TEXTS = [
    *("My dog is called Rex. " * 200, "", "  two  spaces\tand\n\nlines ", "Invoice ９９9-ﬁnal", "x\x00y"),
    *("¿Dónde está mi perro?", "मेरा कुत्ता कहाँ है?", "أين كلبي؟", "私の犬はどこですか。" * 120, "👩‍👩‍👧 𓂀𓂀 Ǆ e\u0301"),
]


class Fixed(Embeddings):
    def __init__(self, vectors: Any) -> None:
        self.vectors = vectors

    def embed_documents(self, texts: list[str]) -> Any:
        return self.vectors

    def embed_query(self, text: str) -> list[float]:
        raise PermissionError("the key was revoked")


def folder_of(name):
    return find_checkpoint(name, needs=["modules.json"]).folder


@pytest.mark.models
@pytest.mark.parametrize(
    ("name", "query", "passage", "least"), [(E5, "query: ", "passage: ", 0.99999), (GRANITE, "", "", 0.998)]
)
def test_it_gives_the_vectors_of_sentence_transformers(name, query, passage, least):
    from sentence_transformers import SentenceTransformer

    reference, embedder = SentenceTransformer(str(folder_of(name))).float(), LocalEmbedder(name)
    vectors = embedder.embed_passages(TEXTS)
    assert vectors.dtype == np.float32
    assert np.vecdot(vectors, reference.encode(TEXTS, prompt=passage, batch_size=1)).min() > least
    with ThreadPoolExecutor(4) as pool:
        asked = list(pool.map(embedder.embed_query, ["my pet"] * 4))
    assert (asked @ reference.encode(f"{query}my pet")).min() > least
    assert embedder.embed_passages([]).shape == (0, 384)


@pytest.mark.models
def test_a_vocabulary_on_disk_gives_the_tokens_of_the_whole_one():
    checkpoint = find_checkpoint(GRANITE)
    whole, narrowed = checkpoint.tokenizer(512), BertTokenizer(checkpoint)
    inputs = [(text,) for text in TEXTS] + [(TEXTS[5], text) for text in TEXTS]
    expected = [whole.encode(*own).ids for own in inputs]
    assert [tokens[0].tolist() for tokens in narrowed.encode(inputs)] == expected
    assert [narrowed.encode([own])[0][0].tolist() for own in inputs] == expected
    assert narrowed.encode([("one</s><s>two",)])[0][0].tolist().count(whole.token_to_id("</s>")) == 1


@pytest.fixture
def copy_of_e5(tmp_path):
    return shutil.copytree(folder_of(E5), tmp_path / "embedder")


@pytest.mark.models
def test_e5_keeps_its_prefixes_in_a_folder_of_any_name(copy_of_e5):
    expected = LocalEmbedder(E5).embed_query("my pet")
    np.testing.assert_allclose(LocalEmbedder(str(copy_of_e5)).embed_query("my pet"), expected, atol=1e-5)


@pytest.mark.models
def test_a_folder_that_does_not_say_how_it_pools_gets_a_warning(copy_of_e5, caplog):
    (copy_of_e5 / "modules.json").unlink()
    assert LocalEmbedder(str(copy_of_e5)).embed_query("my pet").shape == (384,)
    assert "no modules.json" in caplog.text


@pytest.mark.models
def test_a_router_model_runs_in_torch_and_embeds_a_query_as_a_query(tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Router, Transformer

    body = Transformer(str(folder_of(E5)))
    router = Router.for_query_document([body, Pooling(384, "max")], [body, Pooling(384, "cls")])
    reference, embedder = SentenceTransformer(modules=[router]), LocalEmbedder(str(tmp_path))
    reference.save(str(tmp_path), create_model_card=False)
    query, passage = embedder.embed_query("my pet"), embedder.embed_passages(["my pet"])[0]
    np.testing.assert_allclose(query, reference.encode_query("my pet", normalize_embeddings=True), atol=1e-4)
    np.testing.assert_allclose(passage, reference.encode_document("my pet", normalize_embeddings=True), atol=1e-4)
    assert query @ passage < 0.99


@pytest.mark.parametrize("spec", ["acme/small", "local:acme/small", "./models/small", "all-MiniLM-L6-v2"])
def test_hub_names_and_folders_are_local(spec: str) -> None:
    embedder = resolve_embedder(spec)
    assert isinstance(embedder, LocalEmbedder)
    assert (embedder.name, embedder.billed_as) == (spec.removeprefix("local:"), None)


@pytest.mark.slow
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
