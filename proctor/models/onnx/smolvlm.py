"""SmolVLM: a vision encoder and a Llama. It writes captions and answers, and is ColGlyph's backbone."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from proctor.models.hub import Checkpoint, find_checkpoint
from proctor.models.onnx import vit
from proctor.models.onnx.runtime import converted
from proctor.models.vectors import Vectors

if TYPE_CHECKING:
    from proctor.models.onnx.graph import Array, Graph, Value

Delta = Callable[[str], "Array | float"]
"""What an adapter adds to the matrix of this name."""

_PREFIX = "model.text_model"
_PLAIN = {"model_type": "llama", "hidden_act": "silu", "rope_scaling": None, "attention_bias": False, "mlp_bias": False}
_NEEDED = {"rope_theta", "head_dim", "num_attention_heads", "num_key_value_heads", "num_hidden_layers", "hidden_size"}
_TOKENS_AT_ONCE = 256  # attention's memory grows with this, times the length of the prompt
_IMAGE, _EDGE, _WHOLE = "<image>", "<fake_token_around_image>", "<global-img>"


def find_smolvlm(name: str) -> Checkpoint | None:
    """None unless both of its towers are of the plain kind that is written here."""
    if (checkpoint := find_checkpoint(name, "idefics3")) is None:
        return None
    language = checkpoint.config["text_config"]
    is_plain = language.keys() >= _NEEDED and all(language.get(key, usual) == usual for key, usual in _PLAIN.items())
    is_plain = is_plain and vit.Tower.of(checkpoint.config["vision_config"]).is_plain
    return checkpoint if is_plain and "lm_head.weight" in checkpoint.weights() else None


class VisionEncoder:
    """Turns a picture, stretched to a square, into vectors that the language tower reads in place of words."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.config
        tower = vit.Tower.of(config["vision_config"])
        self.side = tower.image_size
        self.tokens: int = (self.side // tower.patch_size // config["scale_factor"]) ** 2
        self.preprocessor = checkpoint.settings("preprocessor_config.json")
        write = partial(vit.write_smolvlm_vision, config)
        self._session = converted(checkpoint, "vision", write, bits=7)

    def encode(self, image: Image.Image) -> Vectors:
        [features] = self._session.run(pixels=vit.pixels_of(image, self.side, self.preprocessor))
        return features.reshape(self.tokens, -1)


class SmolVlm:
    """It shows the model each picture whole, and never as tiles."""

    sees = True

    def __init__(self, checkpoint: Checkpoint) -> None:
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        self._config, self._tokenizer = checkpoint.config, checkpoint.tokenizer()
        self._vision = VisionEncoder(checkpoint)
        write = partial(write_decoder, self._config)  # one wrong word changes all the rest, hence the eighth bit
        self._decoder = converted(checkpoint, "decoder", write, bits=8)
        templates = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self._template = templates.from_string(chat_template(checkpoint))
        ends = checkpoint.settings("generation_config.json")["eos_token_id"]
        self.end_tokens = {*(ends if isinstance(ends, list) else [ends])}
        self.context: int = self._config["text_config"]["max_position_embeddings"]
        self.added_tokens: list[str] = [token.content for token in self._tokenizer.get_added_tokens_decoder().values()]

    def prepare(self, conversation: list[Any], images: list[Image.Image], *, split_images: bool) -> Mapping[str, Any]:
        prompt = self._template.render(messages=conversation, add_generation_prompt=True)
        prompt = prompt.replace(_IMAGE, _EDGE + _WHOLE + _IMAGE * self._vision.tokens + _EDGE)
        tokens = self._tokenizer.encode(prompt, add_special_tokens=False).ids
        return {"input_ids": np.array([tokens]), "images": images}

    def continuation(self, inputs: Mapping[str, Any]) -> Iterator[int]:
        """The likeliest next token, again and again. Work is done only as tokens are asked for."""
        tokens, past = inputs["input_ids"], empty_kv_cache(self._config)
        features = np.zeros((*tokens.shape, self._config["text_config"]["hidden_size"]), np.float32)
        if images := inputs["images"]:
            is_image = tokens == self._config["image_token_id"]
            features[is_image] = np.concatenate([self._encode_image(image) for image in images])
        while True:
            for start in range(0, tokens.shape[1], _TOKENS_AT_ONCE):
                part = slice(start, start + _TOKENS_AT_ONCE)
                logits, *past = self._decoder.run(
                    **inputs_of(tokens[:, part], features[:, part], before=past[0].shape[2]),
                    **{f"past{number}": kept for number, kept in enumerate(past)},
                )
            tokens, features = logits.argmax(axis=-1), np.zeros_like(features[:, :1])
            yield int(tokens.item())

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def _encode_image(self, image: Image.Image) -> Vectors:
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        # The model was trained on pictures that had been through this step, and notices its absence.
        scale = self._vision.preprocessor["size"]["longest_edge"] / max(image.size)
        width, height = (max(1, int(side * scale)) for side in image.size)
        size = width + width % 2, height + height % 2
        return self._vision.encode(image.convert("RGB").resize(size, self._vision.preprocessor["resample"]))


def chat_template(checkpoint: Checkpoint) -> str:
    return str(checkpoint.settings("chat_template.json").get("chat_template", ""))


def inputs_of(tokens: NDArray[Any], features: NDArray[np.float32], before: int = 0) -> dict[str, NDArray[Any]]:
    """`features` has a vector for each token, which is read where the token stands for part of a picture."""
    total = before + tokens.shape[1]
    last = np.full(len(tokens), total - 1, np.int32)
    return {"tokens": tokens.astype(np.int32), "features": features, "last": last, "total": np.array(total, np.int32)}


def empty_kv_cache(config: Any) -> list[NDArray[np.float32]]:
    """A decoder's inputs `past0`, `past1` and so on, before its first token: keys and values for each layer."""
    language = config["text_config"]
    empty = np.zeros((1, language["num_key_value_heads"], 0, language["head_dim"]), np.float32)
    return [empty] * 2 * int(language["num_hidden_layers"])


def write_decoder(config: Any, graph: "Graph") -> None:
    """The logits of the next token, and then the past to give to the next run."""
    past = [
        graph.input(f"past{number}", np.float32, 1, empty.shape[1], "before", empty.shape[3])
        for number, empty in enumerate(empty_kv_cache(config))
    ]
    x, present = _layers(graph, config, None, lambda _: 0.0, past)
    graph.output(graph.linear(graph.position(x, -1), "lm_head"), *present)


def write_reader(config: Any, depth: int | None, delta: Delta, projection: tuple[Any, Any], graph: "Graph") -> None:
    """A vector for each token, from the first `depth` layers with an adapter merged in."""
    x, _ = _layers(graph, config, depth, delta, [])
    graph.output(graph.product(x, *projection, exact=True))


def _layers(
    graph: "Graph", config: Any, depth: int | None, delta: Delta, past: list["Value"]
) -> tuple["Value", list["Value"]]:
    language = config["text_config"]
    tokens = graph.input("tokens", np.int32, "texts", "length")
    features = graph.input("features", np.float32, "texts", "length", language["hidden_size"])
    lengths = graph.input("last", np.int32, "texts"), graph.input("total", np.int32)
    speeds = language["rope_theta"] ** -(np.arange(0, language["head_dim"], 2) / language["head_dim"])
    angles = np.outer(np.arange(language["max_position_embeddings"]), speeds)
    rotary = [graph.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]
    heads = {"num_heads": language["num_attention_heads"], "kv_num_heads": language["num_key_value_heads"]}

    def linear(x: "Value", *names: str) -> "Value":
        matrices = [graph.weights[f"{_PREFIX}.{name}.weight"] + delta(name) for name in names]
        return graph.product(x, np.concatenate(matrices))

    def normed(x: "Value", name: str) -> "Value":
        scale = graph.weights[f"{_PREFIX}.{name}.weight"]
        return graph.op("SimplifiedLayerNormalization", x, scale, epsilon=language["rms_norm_eps"])

    is_picture = graph.op("Equal", tokens, np.array(config["image_token_id"], np.int32))
    words = graph.lookup(f"{_PREFIX}.embed_tokens", tokens)
    x = graph.op("Where", graph.op("Unsqueeze", is_picture, np.array([-1])), features, words)
    present: list[Value] = []
    for number in range(language["num_hidden_layers"])[:depth]:
        layer = f"layers.{number}"
        packed = linear(normed(x, f"{layer}.input_layernorm"), *(f"{layer}.self_attn.{role}_proj" for role in "qkv"))
        earlier = past[2 * number : 2 * number + 2] or ["", ""]
        attended, *so_far = graph.ops(
            3, "GroupQueryAttention", packed, None, None, *earlier, *lengths, *rotary, do_rotary=1, **heads
        )
        present += so_far
        x = graph.op("Add", x, linear(attended, f"{layer}.self_attn.o_proj"))
        wide = linear(normed(x, f"{layer}.post_attention_layernorm"), f"{layer}.mlp.gate_proj", f"{layer}.mlp.up_proj")
        gate, up = graph.ops(2, "Split", wide, axis=-1, num_outputs=2)
        gated = graph.op("Mul", graph.op("QuickGelu", gate, alpha=1.0), up)  # with this alpha it is SiLU
        x = graph.op("Add", x, linear(gated, f"{layer}.mlp.down_proj"))
    return normed(x, "norm"), present
