"""The network: a frozen vision tower, a language tower with LoRA on its attention, and one projection."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, inject_adapter_in_model
from PIL import Image
from safetensors.torch import load_file, save_file

from proctor.errors import ModelError
from proctor.models.colglyph.adapter import LORA_SCALE, WEIGHTS_FILE, Shape
from proctor.models.torch_backend import Source

_ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]
_USUAL_SIDE = 448


class Pixels(NamedTuple):
    tiles: int
    inputs: dict[str, torch.Tensor]


class Preparer:
    """Turns tiles into the vision tower's input. It is apart from the network, so that other processes can run it."""

    def __init__(self, image_processor: Any, vision_config: Any, dtype: torch.dtype) -> None:
        side = getattr(vision_config, "image_size", None)
        self._side = side if isinstance(side, int) else _USUAL_SIDE
        self._process, self._dtype = image_processor, dtype
        splits = hasattr(image_processor, "do_image_splitting")
        self._unsplit = {"do_image_splitting": False, "do_resize": False} if splits else {}

    def __call__(self, tiles: Sequence[Image.Image]) -> Pixels:
        squares = [tile.resize((self._side, self._side), Image.Resampling.BICUBIC).convert("RGB") for tile in tiles]
        inputs = self._process(images=squares, return_tensors="pt", **self._unsplit).to(dtype=self._dtype)
        return Pixels(len(tiles), {name: inputs[name] for name in ("pixel_values", "image_grid_thw") if name in inputs})


class Network(torch.nn.Module):
    """`source` is that of the shape's backbone. The adapter starts untrained."""

    def __init__(self, source: Source, shape: Shape) -> None:
        super().__init__()
        self.shape, self.device, self._dtype = shape, torch.device(source.device), source.dtype
        unfit = ModelError(f"{shape.backbone} is not a vision-language model. Use one such as {Shape.backbone}.")
        if not hasattr(source.read("AutoConfig"), "vision_config"):  # known before any weights are fetched
            raise unfit
        self._processor: Any = source.read("AutoProcessor")
        self.backbone: Any = source.read("AutoModel", dtype=source.dtype).requires_grad_(False)
        if not hasattr(self.backbone, "get_image_features") or not hasattr(self.backbone.get_decoder(), "layers"):
            raise unfit
        language = self.backbone.get_decoder()
        language.layers = language.layers[: shape.layers]
        lora = LoraConfig(r=shape.rank, lora_alpha=LORA_SCALE * shape.rank, target_modules=_ATTENTION)
        inject_adapter_in_model(lora, language)
        self.projection = torch.nn.Linear(language.config.hidden_size, shape.dimensions)
        for weight in self.trainable().values():
            weight.data = weight.data.float()
        self.to(self.device).eval()
        self.prepare = Preparer(self._processor.image_processor, self.backbone.config.vision_config, source.dtype)

    def trainable(self) -> dict[str, torch.nn.Parameter]:
        """By names that do not depend on how transformers nests the towers."""
        named = [*self.backbone.get_decoder().named_parameters(), *self.projection.named_parameters("projection")]
        return {name: weight for name, weight in named if weight.requires_grad}

    def save_adapter(self, folder: Path) -> None:
        self.shape.write(folder)
        halved = {name: weight.detach().half().cpu() for name, weight in self.trainable().items()}
        save_file(halved, folder / WEIGHTS_FILE)

    def load_adapter(self, folder: Path) -> None:
        self.set_weights(load_file(folder / WEIGHTS_FILE))

    def set_weights(self, weights: dict[str, torch.Tensor]) -> None:
        own = self.trainable()
        if {name: weight.shape for name, weight in own.items()} != {name: w.shape for name, w in weights.items()}:
            raise ModelError(f"The adapter's weights do not fit {self.shape.backbone}. Train it again on that model.")
        for name, weight in own.items():
            weight.data.copy_(weights[name])

    @torch.no_grad()
    def encode_pixels(self, pixels: Pixels) -> torch.Tensor:
        """The frozen half, which takes nearly all the time: (tiles, tokens, hidden)."""
        inputs = {name: tensor.to(self.device) for name, tensor in pixels.inputs.items()}
        features = self.backbone.get_image_features(**inputs, return_dict=True).pooler_output
        rows = torch.cat([part.reshape(-1, part.shape[-1]) for part in features])
        return rows.reshape(pixels.tiles, -1, rows.shape[-1])

    def read_features(self, features: torch.Tensor) -> torch.Tensor:
        """One unit vector for each token of each tile."""
        return self._project(inputs_embeds=features.to(self.device, self._dtype))

    def read_texts(self, texts: Sequence[str], most_tokens: int) -> torch.Tensor:
        """One unit vector for each token of each text, padded with zero vectors, which add nothing to a MaxSim."""
        batch = self._processor.tokenizer(
            [f" {text}" for text in texts],  # so that a first word has the token that it has in mid-sentence
            add_special_tokens=False,
            split_special_tokens=True,
            padding=True,
            padding_side="right",  # attention is causal, so padding there needs no mask
            truncation=True,
            max_length=most_tokens,
            return_tensors="pt",
        ).to(self.device)
        vectors: torch.Tensor = self._project(input_ids=batch.input_ids) * batch.attention_mask.unsqueeze(-1)
        return vectors

    def _project(self, **inputs: torch.Tensor) -> torch.Tensor:
        with torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32):
            hidden = self.backbone.get_decoder()(**inputs, use_cache=False).last_hidden_state
        return torch.nn.functional.normalize(self.projection(hidden.float()), dim=-1)
