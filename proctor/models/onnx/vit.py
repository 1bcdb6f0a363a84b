"""SigLIP's transformer: its two towers, and the one that SmolVLM sees with."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

if TYPE_CHECKING:
    from proctor.models.onnx.graph import Graph, Value


@dataclass(frozen=True)
class Tower:
    """A published configuration leaves out what is usual."""

    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    layer_norm_eps: float = 1e-6
    hidden_act: str = "gelu_pytorch_tanh"
    image_size: int = 224
    patch_size: int = 16
    max_position_embeddings: int = 64

    @classmethod
    def of(cls, config: Any) -> "Tower":
        return cls(**{field.name: config[field.name] for field in fields(cls) if field.name in config})

    @property
    def is_plain(self) -> bool:
        return self.hidden_act == Tower.hidden_act


def pixels_of(image: Image.Image, side: int, preprocessor: Any) -> NDArray[np.float32]:
    """A batch of one square picture, prepared as `preprocessor_config.json` says."""
    square = np.asarray(image.convert("RGB").resize((side, side), preprocessor["resample"]))
    scaled = (square * preprocessor["rescale_factor"] - preprocessor["image_mean"]) / preprocessor["image_std"]
    return np.ascontiguousarray(scaled.transpose(2, 0, 1)[np.newaxis], dtype=np.float32)


def write_siglip_pictures(tower: Tower, graph: "Graph") -> None:
    """One vector for the picture: a learnt probe attends to its patches."""
    patches, head = _patches(graph, tower, "vision_model"), "vision_model.head"
    matrix, bias = (graph.weights[f"{head}.attention.in_proj_{part}"] for part in ("weight", "bias"))
    width = tower.hidden_size
    query = graph.weights[f"{head}.probe"] @ matrix[:width].T + bias[:width]
    key, value = graph.ops(2, "Split", graph.product(patches, matrix[width:], bias[width:]), axis=-1, num_outputs=2)
    seen = graph.op("MultiHeadAttention", query, key, value, num_heads=tower.num_attention_heads)
    x = graph.linear(seen, f"{head}.attention.out_proj", exact=True)
    graph.output(_with_mlp(graph, x, graph.layer_norm(x, f"{head}.layernorm", tower.layer_norm_eps), head))


def write_siglip_texts(tower: Tower, graph: "Graph") -> None:
    """One vector for a text that is padded to the full length: that of its last position."""
    tokens = graph.input("tokens", np.int32, 1, tower.max_position_embeddings)
    x = graph.lookup("text_model.embeddings.token_embedding", tokens)
    x = graph.op("Add", x, graph.weights["text_model.embeddings.position_embedding.weight"])
    x = _layers(graph, tower, "text_model", x, last_only=True)
    x = graph.layer_norm(x, "text_model.final_layer_norm", tower.layer_norm_eps)
    graph.output(graph.linear(x, "text_model.head", exact=True))


def write_smolvlm_vision(config: Any, graph: "Graph") -> None:
    """The picture as input vectors of the language tower: each is made of a square of neighbouring patches."""
    tower, square = Tower.of(config["vision_config"]), config["scale_factor"]
    across = tower.image_size // tower.patch_size // square
    x = _patches(graph, tower, "model.vision_model")
    x = graph.op("Reshape", x, np.array([across, square, across, -1]))
    x = graph.op("Reshape", graph.op("Transpose", x, perm=[0, 2, 1, 3]), np.array([1, across**2, -1]))
    graph.output(graph.linear(x, "model.connector.modality_projection.proj"))


def _patches(graph: "Graph", tower: Tower, prefix: str) -> "Value":
    pixels = graph.input("pixels", np.float32, 1, 3, tower.image_size, tower.image_size)
    kernel, bias = (graph.weights[f"{prefix}.embeddings.patch_embedding.{part}"] for part in ("weight", "bias"))
    x = graph.op("Conv", pixels, kernel, bias, strides=[tower.patch_size] * 2)
    x = graph.op("Transpose", graph.op("Reshape", x, np.array([1, tower.hidden_size, -1])), perm=[0, 2, 1])
    x = graph.op("Add", x, graph.weights[f"{prefix}.embeddings.position_embedding.weight"])
    x = _layers(graph, tower, prefix, x, last_only=False)
    return graph.layer_norm(x, f"{prefix}.post_layernorm", tower.layer_norm_eps)


def _layers(graph: "Graph", tower: Tower, prefix: str, x: "Value", *, last_only: bool) -> "Value":
    for number in range(tower.num_hidden_layers):
        layer = f"{prefix}.encoder.layers.{number}"
        normed = graph.layer_norm(x, f"{layer}.layer_norm1", tower.layer_norm_eps)
        projected = graph.linear(normed, *(f"{layer}.self_attn.{role}_proj" for role in "qkv"))
        query, key, value = graph.ops(3, "Split", projected, axis=-1, num_outputs=3)
        if last_only and number == tower.num_hidden_layers - 1:
            x, query = graph.position(x, -1), graph.position(query, -1)
        seen = graph.op("MultiHeadAttention", query, key, value, num_heads=tower.num_attention_heads)
        x = graph.op("Add", x, graph.linear(seen, f"{layer}.self_attn.out_proj"))
        x = _with_mlp(graph, x, graph.layer_norm(x, f"{layer}.layer_norm2", tower.layer_norm_eps), layer)
    return x


def _with_mlp(graph: "Graph", x: "Value", normed: "Value", layer: str) -> "Value":
    wide = graph.op("FastGelu", graph.linear(normed, f"{layer}.mlp.fc1"))
    return graph.op("Add", x, graph.linear(wide, f"{layer}.mlp.fc2"))
