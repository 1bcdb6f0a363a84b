"""A sentence-transformers model, loaded: on ONNX Runtime if it is a plain BERT, and otherwise in torch."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from proctor import forks
from proctor.models.hardware import has_cuda
from proctor.models.loader import Source, inference, load
from proctor.models.onnx import bert
from proctor.models.onnx.cache import converted
from proctor.models.onnx.checkpoint import Checkpoint
from proctor.models.onnx.session import Session
from proctor.models.vectors import Vectors, normalised

_E5 = re.compile(r"\be5-(small|base|large)(?!.*instruct)", re.IGNORECASE)
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}


class SentenceModel(Protocol):
    dimensions: int
    query_prefix: str
    passage_prefix: str

    def encode(self, texts: list[str], prefix: str) -> Vectors: ...


def load_sentence_model(name: str) -> SentenceModel:
    checkpoint = None if has_cuda() else bert.find_bert(name)
    if checkpoint and (pooling := _plain_pooling(checkpoint)):
        return _OnOnnx(checkpoint, pooling)
    return load(name, _OnTorch)


class _OnOnnx:
    """In float32, so that its vectors are those that torch gives and a store may hold both."""

    def __init__(self, checkpoint: Checkpoint, pooling: str) -> None:
        write = partial(bert.write_body, checkpoint.config, first_only=pooling == "cls")
        self._session = Session(converted(checkpoint, pooling, write, bits=32))
        stated_limit = checkpoint.settings("sentence_bert_config.json").get("max_seq_length")
        self._tokenizer, self._pooling = checkpoint.tokenizer(stated_limit or bert.most_tokens(checkpoint)), pooling
        self.dimensions: int = checkpoint.config["hidden_size"]
        prompts = checkpoint.settings("config_sentence_transformers.json").get("prompts") or {}
        self.query_prefix, self.passage_prefix = _prefixes(checkpoint.name, prompts)

    def encode(self, texts: list[str], prefix: str) -> Vectors:
        inputs = bert.inputs_of([self._tokenizer.encode(prefix + text) for text in texts])
        [tokens] = self._session.run(**inputs)
        return normalised(
            tokens[:, 0] if self._pooling == "cls" else tokens.sum(1, where=inputs["mask"][..., None] > 0)
        )


class _OnTorch:
    def __init__(self, source: Source) -> None:
        from sentence_transformers import SentenceTransformer

        self._device = source.device
        self._model: Any = SentenceTransformer(source.name, device=source.device, local_files_only=source.cached_only)
        self._model.float().eval()
        self._tokenizing = forks.Lock()  # a call sets padding and truncation on the shared tokenizer
        self.dimensions: int = self._model.get_embedding_dimension() or self.encode([""], "").shape[1]
        self.query_prefix, self.passage_prefix = _prefixes(source.name, self._model.prompts)

    def encode(self, texts: list[str], prefix: str) -> Vectors:
        """Skips `SentenceTransformer.encode`, which walks the whole network on each call to move and configure it."""
        import torch
        from sentence_transformers.util import batch_to_device

        with self._tokenizing:
            features = self._model.preprocess(texts, prompt=prefix or None)
        with inference(self._device):
            vectors = self._model(batch_to_device(features, torch.device(self._device)))["sentence_embedding"]
            return normalised(vectors.cpu().numpy())


def _plain_pooling(checkpoint: Checkpoint) -> str | None:
    """How it pools its tokens' vectors, if that is all that it does."""
    modules = checkpoint.settings("modules.json")
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    if kinds not in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"]):
        return None
    pooling = checkpoint.settings(f"{modules[1]['path']}/config.json")
    if checkpoint.settings("sentence_bert_config.json").get("do_lower_case") or not pooling.get("include_prompt", True):
        return None
    modes = [_POOLINGS.get(key, value) for key, value in pooling.items() if key.startswith("pooling_mode") and value]
    return modes[0] if modes in (["mean"], ["cls"]) else None


def _prefixes(name: str, prompts: Mapping[str, str | None]) -> tuple[str, str]:
    if _E5.search(Path(name).name):  # these were trained with prefixes that their configuration does not record
        return "query: ", "passage: "
    return prompts.get("query") or "", prompts.get("document") or prompts.get("passage") or ""
