import numpy as np
import pytest

from proctor.errors import ModelError
from proctor.models.embedders import DEFAULT_EMBEDDER
from proctor.models.rerankers import CrossEncoder
from proctor.models.torch_backend import TorchCrossEncoder, load

pytestmark = pytest.mark.models

QUESTION = "What is my dog called?"
PASSAGES = ["My dog is called Rex.", "The dog next door barks.", "The rent is 1,250 a month.", "", "word " * 900]


@pytest.mark.parametrize("name", ["cross-encoder/ms-marco-MiniLM-L6-v2", "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"])
def test_it_gives_the_logits_that_it_gives_in_torch(name):
    expected = load(name, TorchCrossEncoder).scores(QUESTION, PASSAGES)
    assert expected[0] > 0 > expected[2]
    np.testing.assert_allclose(CrossEncoder(name).scores(QUESTION, PASSAGES), expected, atol=0.3)


def test_a_score_depends_on_no_other_passage():
    reranker = CrossEncoder()
    assert reranker.scores(QUESTION, PASSAGES) == [reranker.scores(QUESTION, [passage])[0] for passage in PASSAGES]


def test_a_model_that_gives_no_score_is_refused():
    assert CrossEncoder(DEFAULT_EMBEDDER).scores(QUESTION, []) == []
    with pytest.raises(ModelError, match="not a cross-encoder"):
        CrossEncoder(DEFAULT_EMBEDDER).scores(QUESTION, PASSAGES)
