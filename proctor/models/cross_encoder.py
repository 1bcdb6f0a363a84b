"""How well a passage answers a question, judged by a model that reads the two together."""

from collections.abc import Sequence
from functools import partial

from proctor import forks
from proctor.errors import ModelError
from proctor.models.hardware import has_cuda
from proctor.models.loaded import once
from proctor.models.loader import Source, inference, load
from proctor.models.onnx import bert
from proctor.models.onnx.cache import converted
from proctor.models.onnx.checkpoint import Checkpoint
from proctor.models.onnx.session import Session

DEFAULT_CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"


class CrossEncoder:
    """A cross-encoder with one output, by hub name or folder. It is loaded on first use."""

    def __init__(self, model: str = DEFAULT_CROSS_ENCODER) -> None:
        self.name = model

    def scores(self, question: str, passages: Sequence[str]) -> Sequence[float]:
        """A raw logit for each passage. Each pair is read alone, so its score depends on no other."""
        if not passages:
            return []
        model = once(self.name, _load)
        try:
            return [model.score(question, passage) for passage in passages]
        except Exception as error:
            raise ModelError(f"The reranker {self.name} failed: {error}") from error


class _OnOnnx:
    def __init__(self, checkpoint: Checkpoint) -> None:
        write = partial(bert.write_classifier, checkpoint.config)
        self._session = Session(converted(checkpoint, "classifier", write, bits=7))
        self._tokenizer = checkpoint.tokenizer(bert.most_tokens(checkpoint))
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is only text

    def score(self, question: str, passage: str) -> float:
        [logits] = self._session.run(**bert.inputs_of([self._tokenizer.encode(question, passage)]))
        return float(logits.item())


class _OnTorch:
    def __init__(self, source: Source) -> None:
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        self._device = source.device
        self._tokenizer = source.read(AutoTokenizer, split_special_tokens=True)
        self._tokenizing = forks.Lock()  # a call sets truncation on the shared tokenizer
        network, loading = source.read(AutoModelForSequenceClassification, output_loading_info=True)
        if loading["missing_keys"] or network.config.num_labels != 1:
            raise ModelError(
                f"{source.name} is not a cross-encoder that gives one score. Name one such as {DEFAULT_CROSS_ENCODER}."
            )
        self._network = network.float().to(source.device).eval()

    def score(self, question: str, passage: str) -> float:
        with self._tokenizing:
            inputs = self._tokenizer([question], [passage], truncation=True, return_tensors="pt")
        with inference(self._device):
            return float(self._network(**inputs.to(self._device)).logits.item())


def _load(name: str) -> _OnOnnx | _OnTorch:
    checkpoint = None if has_cuda() else bert.find_bert(name, classifier=True)
    if checkpoint and len(checkpoint.config.get("id2label", ())) == 1:
        return _OnOnnx(checkpoint)
    return load(name, _OnTorch)
