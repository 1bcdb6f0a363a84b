"""Models that read a question beside a passage, and say whether the one answers the other."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from proctor.errors import InputError
from proctor.models.hardware import embeds_text_on_gpu
from proctor.models.hub import as_model_error, find_checkpoint, once
from proctor.models.onnx import bert
from proctor.models.torch_backend import TorchCrossEncoder, load

DEFAULT_CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"


@runtime_checkable
class Reranker(Protocol):
    def scores(self, question: str, passages: Sequence[str]) -> Sequence[float]:
        """One for each passage, as log-odds: above 0 if it probably answers, and near -10 if it is unrelated."""


class CrossEncoder:
    """A cross-encoder with one output, by hub name or folder. It is loaded on first use."""

    def __init__(self, model: str = DEFAULT_CROSS_ENCODER) -> None:
        self.name = model

    def scores(self, question: str, passages: Sequence[str]) -> Sequence[float]:
        """A raw logit for each passage. Each pair is read alone, so its score depends on no other."""
        if not passages:
            return []
        model = once(self.name, _load)
        with as_model_error(f"The reranker {self.name}"):
            return model.scores(question, passages)


def _load(name: str) -> bert.BertCrossEncoder | TorchCrossEncoder:
    checkpoint = None if embeds_text_on_gpu() else find_checkpoint(name, *bert.TYPES)
    if checkpoint and bert.is_plain(checkpoint, classifier=True) and len(checkpoint.config.get("id2label", ())) == 1:
        return bert.BertCrossEncoder(checkpoint)
    return load(name, TorchCrossEncoder)


def resolve_reranker(spec: Reranker | str | bool | None) -> Reranker | None:
    """The default for True or None, a cross-encoder for a hub name or folder, and none for False. Loads no model."""
    if spec is None or isinstance(spec, bool):
        return None if spec is False else CrossEncoder()
    if isinstance(spec, str) and spec.strip():
        return CrossEncoder(spec)
    if not isinstance(spec, Reranker):
        raise InputError(f"reranker must be False, a hub name, or an object with a scores method; got {spec!r}.")
    return spec
