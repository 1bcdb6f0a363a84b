"""BERT and XLM-RoBERTa, as an embedder's body and as a cross-encoder."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding

from proctor.models.onnx.checkpoint import Checkpoint, find_checkpoint

if TYPE_CHECKING:
    from proctor.models.onnx.graph import Graph, Value

_PLAIN = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False, "auto_map": None}
_CLASSIFIERS = {  # where each type keeps a classifier's body, pooling layer and output layer
    "bert": ("bert.", "bert.pooler.dense", "classifier"),
    "xlm-roberta": ("roberta.", "classifier.dense", "classifier.out_proj"),
}


def find_bert(name: str, *, classifier: bool = False) -> Checkpoint | None:
    """None unless it is the plain kind that is written here."""
    checkpoint = find_checkpoint(name, *_CLASSIFIERS)
    if checkpoint is None or any(checkpoint.config.get(key, usual) != usual for key, usual in _PLAIN.items()):
        return None
    prefix = _CLASSIFIERS[checkpoint.config["model_type"]][0] if classifier else ""
    return checkpoint if f"{prefix}embeddings.LayerNorm.weight" in checkpoint.weights() else None


def most_tokens(checkpoint: Checkpoint) -> int:
    positions = checkpoint.config["max_position_embeddings"] - _first_position(checkpoint.config)
    return int(min(positions, checkpoint.settings("tokenizer_config.json").get("model_max_length", positions)))


def inputs_of(texts: Sequence[Encoding]) -> dict[str, NDArray[np.int32]]:
    tokens, segments, mask = np.zeros((3, len(texts), max(map(len, texts))), np.int32)
    for row, text in enumerate(texts):
        tokens[row, : len(text)], segments[row, : len(text)], mask[row, : len(text)] = text.ids, text.type_ids, 1
    return {"tokens": tokens, "segments": segments, "mask": mask}


def write_body(config: Any, graph: "Graph", *, first_only: bool) -> None:
    """A vector for each token, or for the first alone."""
    graph.output(_layers(graph, config, "", first_only=first_only))


def write_classifier(config: Any, graph: "Graph") -> None:
    """The logits of each text."""
    body, pooler, head = _CLASSIFIERS[config["model_type"]]
    first = _layers(graph, config, body, first_only=True)
    graph.output(graph.linear(graph.op("Tanh", graph.linear(first, pooler, exact=True)), head, exact=True))


def _first_position(config: Any) -> int:
    return 0 if config["model_type"] == "bert" else int(config["pad_token_id"]) + 1


def _layers(graph: "Graph", config: Any, prefix: str, *, first_only: bool) -> "Value":
    tokens, segments, mask = (graph.input(name, np.int32, "texts", "length") for name in ("tokens", "segments", "mask"))
    epsilon, depth = config["layer_norm_eps"], config["num_hidden_layers"]

    def table(kind: str) -> NDArray[np.float32]:
        return graph.weights[f"{prefix}embeddings.{kind}_embeddings.weight"]

    x = graph.op("Add", graph.lookup(table("word"), tokens), graph.op("Gather", table("token_type"), segments))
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
