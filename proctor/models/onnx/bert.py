"""BERT and XLM-RoBERTa, as an embedder and as a cross-encoder."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.models import Unigram

from proctor.models.hub import Checkpoint
from proctor.models.onnx.runtime import converted, derived
from proctor.models.vectors import Vectors, normalised

if TYPE_CHECKING:
    from proctor.models.onnx.graph import Bits, Graph, Value

Tokens = NDArray[np.int32]
"""Two rows: the tokens' ids, and which text of a pair each belongs to."""

_PLAIN = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False, "auto_map": None}
TYPES = {  # where each type keeps a classifier's body, pooling layer and output layer
    "bert": ("bert.", "bert.pooler.dense", "classifier"),
    "xlm-roberta": ("roberta.", "classifier.dense", "classifier.out_proj"),
}
_BATCH_TOKENS = 512  # more is no quicker, and needs more padding and memory
_SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>"]


def is_plain(checkpoint: Checkpoint, *, classifier: bool = False) -> bool:
    """Whether it is the kind that is written here."""
    config = checkpoint.config
    prefix = TYPES[config["model_type"]][0] if classifier else ""
    has_body = f"{prefix}embeddings.LayerNorm.weight" in checkpoint.weights()
    return has_body and all(config.get(key, usual) == usual for key, usual in _PLAIN.items())


def fingerprint(checkpoint: Checkpoint) -> str:
    """One tensor's hash tells a model, whatever its folder is called. It is kept, as bfloat16 is slow to import."""

    def write(folder: Path) -> None:
        weights, name = checkpoint.weights(), "embeddings.LayerNorm.weight"
        (folder / "hash").write_text(hashlib.sha256(weights[name].tobytes() if name in weights else b"").hexdigest())

    return (derived(checkpoint, "fingerprint", ["hash"], write) / "hash").read_text()[:12]


class BertEmbedder:
    def __init__(self, checkpoint: Checkpoint, pooling: str, bits: "Bits") -> None:
        write = partial(write_body, checkpoint.config, first_only=pooling == "cls")
        self._session, self._pooling = converted(checkpoint, pooling, write, bits=bits), pooling
        stated_limit = checkpoint.settings("sentence_bert_config.json").get("max_seq_length")
        self._tokenizer = BertTokenizer(checkpoint, stated_limit)
        self.dimensions: int = checkpoint.config["hidden_size"]
        self.prompts = checkpoint.settings("config_sentence_transformers.json").get("prompts") or {}

    def encode(self, texts: Sequence[str], prefix: str, *, is_query: bool) -> Vectors:
        tokens = self._tokenizer.encode([((prefix + text).strip(),) for text in texts])
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        for rows in _batches([own.shape[1] for own in tokens]):
            inputs = _padded([tokens[row] for row in rows])
            [hidden] = self._session.run(**inputs)
            is_token = inputs["mask"][..., np.newaxis] > 0
            vectors[rows] = hidden[:, 0] if self._pooling == "cls" else hidden.sum(axis=1, where=is_token)
        return normalised(vectors)


class BertCrossEncoder:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._session = converted(checkpoint, "classifier", partial(write_classifier, checkpoint.config), bits=7)
        self._tokenizer = BertTokenizer(checkpoint)

    def scores(self, question: str, passages: Sequence[str]) -> list[float]:
        pairs = self._tokenizer.encode([(question, passage) for passage in passages])
        return [self._session.run(**_padded([pair]))[0].item() for pair in pairs]


class BertTokenizer:
    """Reads "[SEP]" or "</s>" in a user's text as only text.

    XLM-RoBERTa's 250,000 pieces would take most of a second to load, and 300 MB. So they stay on disk, sorted, and each
    call builds a tokenizer of only those that occur in its texts, which gives the same tokens.
    """

    def __init__(self, checkpoint: Checkpoint, most_tokens: int | None = None) -> None:
        positions = checkpoint.config["max_position_embeddings"] - _first_position(checkpoint.config)
        stated = checkpoint.settings("tokenizer_config.json").get("model_max_length", positions)
        self._most_tokens = int(most_tokens or min(positions, stated))
        files = ("tokenizer.json", "pieces.npy", "entries.npy")
        folder = derived(checkpoint, "tokenizer", files, partial(_split_off_pieces, checkpoint))
        self._tokenizer = Checkpoint(checkpoint.name, folder).tokenizer(self._most_tokens)
        self._tokenizer.encode_special_tokens = True
        self._pieces, self._entries = (np.load(folder / file, mmap_mode="r") for file in files[1:])
        self._lowest_score = float(self._entries.min(initial=0))

    def encode(self, inputs: Sequence[tuple[str] | tuple[str, str]]) -> list[Tokens]:
        """Each input is one text or a pair."""
        tokenizer, ids = self._narrowed(set().union(*inputs)) if len(self._pieces) else (self._tokenizer, None)
        encoded = (tokenizer.encode(*texts) for texts in inputs)
        return [np.array([it.ids if ids is None else ids[it.ids], it.type_ids], np.int32) for it in encoded]

    def _narrowed(self, texts: set[str]) -> tuple[Tokenizer, NDArray[np.int32]]:
        """A tokenizer for these texts alone, and the model's id for each of its own."""
        whole, longest = self._tokenizer, self._pieces.itemsize // 4
        split = (whole.pre_tokenizer.pre_tokenize_str(whole.normalizer.normalize_str(text)) for text in texts)
        words = {word[: self._most_tokens * longest] for own in split for word, _ in own[: self._most_tokens]}
        spans = {
            word[start:end]
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(start + longest, len(word)) + 1)
        }
        wanted = np.array([*spans], self._pieces.dtype)
        places = np.searchsorted(self._pieces, wanted).clip(max=len(self._pieces) - 1)
        places = np.unique(places[self._pieces[places] == wanted])
        entries = self._entries[places]
        # No word holds a space, so these never match. They keep their ids, and the lowest score, which prices <unk>.
        vocabulary = [(f" {token}", self._lowest_score) for token in _SPECIAL_TOKENS]
        vocabulary += zip(self._pieces[places].tolist(), entries[:, 1].tolist(), strict=True)
        tokenizer = Tokenizer(Unigram(vocabulary, _SPECIAL_TOKENS.index("<unk>")))
        for stage in ("normalizer", "pre_tokenizer", "post_processor"):
            setattr(tokenizer, stage, getattr(whole, stage))
        tokenizer.enable_truncation(self._most_tokens)
        return tokenizer, np.concatenate([range(len(_SPECIAL_TOKENS)), entries[:, 0]]).astype(np.int32)


def _split_off_pieces(checkpoint: Checkpoint, folder: Path) -> None:
    """Write XLM-RoBERTa's pieces apart from its tokenizer, in order, with ids and scores. Other kinds stay whole."""
    tokenizer, rows = checkpoint.settings("tokenizer.json"), []
    model, added = tokenizer["model"], [token["content"] for token in tokenizer["added_tokens"]]
    is_usual = added == [*_SPECIAL_TOKENS, "<mask>"] and tokenizer["normalizer"] and not model.get("byte_fallback")
    if model.get("type") == "Unigram" and is_usual:
        rows = sorted((piece, id, score) for id, (piece, score) in enumerate(model["vocab"]) if piece not in added)
        model["vocab"], tokenizer["added_tokens"] = model["vocab"][: len(_SPECIAL_TOKENS)], []
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    np.save(folder / "pieces.npy", np.array([piece for piece, _, _ in rows], str))
    np.save(folder / "entries.npy", np.array([row[1:] for row in rows]))


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Rows of like length, which need little padding."""
    rows, start = sorted(range(len(lengths)), key=lambda row: -lengths[row]), 0
    while start < len(rows):
        size = max(1, _BATCH_TOKENS // lengths[rows[start]])
        yield rows[start : start + size]
        start += size


def _padded(texts: Sequence[Tokens]) -> dict[str, NDArray[np.int32]]:
    tokens, segments, mask = np.zeros((3, len(texts), max(text.shape[1] for text in texts)), np.int32)
    for row, (ids, type_ids) in enumerate(texts):
        tokens[row, : len(ids)], segments[row, : len(ids)], mask[row, : len(ids)] = ids, type_ids, 1
    return {"tokens": tokens, "segments": segments, "mask": mask}


def write_body(config: Any, graph: "Graph", *, first_only: bool) -> None:
    """A vector for each token, or for the first alone."""
    graph.output(_layers(graph, config, "", first_only=first_only))


def write_classifier(config: Any, graph: "Graph") -> None:
    """The logits of each text."""
    body, pooler, head = TYPES[config["model_type"]]
    first = _layers(graph, config, body, first_only=True)
    graph.output(graph.linear(graph.op("Tanh", graph.linear(first, pooler, exact=True)), head, exact=True))


def _first_position(config: Any) -> int:
    return 0 if config["model_type"] == "bert" else int(config["pad_token_id"]) + 1


def _layers(graph: "Graph", config: Any, prefix: str, *, first_only: bool) -> "Value":
    tokens, segments, mask = (graph.input(name, np.int32, "texts", "length") for name in ("tokens", "segments", "mask"))
    epsilon, depth = config["layer_norm_eps"], config["num_hidden_layers"]

    def table(kind: str) -> NDArray[np.float32]:
        return graph.weights[f"{prefix}embeddings.{kind}_embeddings.weight"]

    x = graph.lookup(f"{prefix}embeddings.word_embeddings", tokens)
    x = graph.op("Add", x, graph.op("Gather", table("token_type"), segments))
    learnt = table("position")[_first_position(config) :]
    positions = graph.op("Slice", learnt, np.array([0]), graph.op("Shape", tokens, start=1))
    x = graph.layer_norm(graph.op("Add", x, positions), f"{prefix}embeddings.LayerNorm", epsilon)
    for number in range(depth):
        layer = f"{prefix}encoder.layer.{number}"
        projected = graph.linear(x, *(f"{layer}.attention.self.{role}" for role in ("query", "key", "value")))
        query, key, value = graph.ops(3, "Split", projected, axis=-1, num_outputs=3)
        if first_only and number == depth - 1:
            x, query = graph.position(x, 0), graph.position(query, 0)
        seen = graph.op("MultiHeadAttention", query, key, value, None, mask, num_heads=config["num_attention_heads"])
        x = graph.op("Add", x, graph.linear(seen, f"{layer}.attention.output.dense"))
        x = graph.layer_norm(x, f"{layer}.attention.output.LayerNorm", epsilon)
        wide = graph.op("Gelu", graph.linear(x, f"{layer}.intermediate.dense"))
        x = graph.op("Add", x, graph.linear(wide, f"{layer}.output.dense"))
        x = graph.layer_norm(x, f"{layer}.output.LayerNorm", epsilon)
    return x
