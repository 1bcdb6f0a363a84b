"""Vectors for pictures, and for the text that searches them, in one space."""

import string
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from PIL.Image import Image

from proctor import forks
from proctor.errors import ModelError
from proctor.models.hardware import has_gpu
from proctor.models.loaded import once
from proctor.models.loader import Source, inference, load
from proctor.models.onnx import vit
from proctor.models.onnx.cache import converted
from proctor.models.onnx.checkpoint import Checkpoint, find_checkpoint
from proctor.models.onnx.session import Session
from proctor.models.vectors import Vectors, normalised

SIGLIP = "google/siglip-base-patch16-224"

_BATCH_SIZE = 8
_DROPPED = {"SiglipTokenizer": str.maketrans("", "", string.punctuation), "GemmaTokenizer": {}}  # SigLIP 1, 2


class Siglip:
    """A SigLIP model, by hub name or folder. Its cosines are small: 0.1 is a good match.

    On a CPU each tower loads when it is first needed, so a process that only asks questions holds one of them.
    """

    def __init__(self, model: str = SIGLIP) -> None:
        self.name = model

    def embed_images(self, images: Sequence[Image]) -> Vectors:
        """One row of length one for each image."""
        tower = once(self.name, _load_picture_tower)
        vectors = np.empty((len(images), tower.dimensions), dtype=np.float32)
        try:
            for start in range(0, len(images), _BATCH_SIZE):
                vectors[start : start + _BATCH_SIZE] = tower.embed_images(images[start : start + _BATCH_SIZE])
        except Exception as error:
            raise ModelError(f"The picture embedder {self.name} failed: {error}") from error
        return vectors

    def embed_text(self, text: str) -> Vectors:
        """A vector of length one for the first 64 tokens of `text`."""
        tower = once(self.name, _load_text_tower)
        try:
            return tower.embed_text(text).reshape(-1)
        except Exception as error:
            raise ModelError(f"The picture embedder {self.name} failed: {error}") from error


class _PictureTower:
    def __init__(self, checkpoint: Checkpoint) -> None:
        tower = vit.Tower.of(checkpoint.config["vision_config"])
        self._session = Session(converted(checkpoint, "pictures", partial(vit.write_siglip_pictures, tower), bits=7))
        self._side, self._preprocessor = tower.image_size, checkpoint.settings("preprocessor_config.json")
        self.dimensions = tower.hidden_size

    def embed_images(self, images: Sequence[Image]) -> Vectors:
        pixels = (vit.pixels_of(image, self._side, self._preprocessor) for image in images)
        return normalised([self._session.run(pixels=one)[0].reshape(-1) for one in pixels])


class _TextTower:
    def __init__(self, checkpoint: Checkpoint) -> None:
        tower = vit.Tower.of(checkpoint.config["text_config"])
        self._session = Session(converted(checkpoint, "texts", partial(vit.write_siglip_texts, tower), bits=7))
        self._tokenizer = checkpoint.tokenizer(tower.max_position_embeddings)
        # SigLIP was trained on padded text and pools the last position, so without the padding it gives noise.
        settings = checkpoint.settings("tokenizer_config.json")
        padding = self._tokenizer.token_to_id(settings["pad_token"])
        self._tokenizer.enable_padding(length=tower.max_position_embeddings, pad_id=padding)
        self._dropped = _DROPPED[settings["tokenizer_class"]]

    def embed_text(self, text: str) -> Vectors:
        tokens = self._tokenizer.encode(text.lower().translate(self._dropped)).ids
        return normalised(self._session.run(tokens=np.array([tokens], np.int32))[0])


class _TorchTowers:
    def __init__(self, source: Source) -> None:
        from transformers import AutoModel, AutoProcessor

        self._source = source
        self._processor = source.read(AutoProcessor)
        self._preparing = forks.Lock()  # a call sets padding and truncation on the shared tokenizer
        self._network = source.read_network(AutoModel)
        self.dimensions: int = self._network.config.vision_config.hidden_size

    def embed_images(self, images: Sequence[Image]) -> Vectors:
        return self._encode(self._network.get_image_features, images=[image.convert("RGB") for image in images])

    def embed_text(self, text: str) -> Vectors:
        length = self._network.config.text_config.max_position_embeddings
        options = {"padding": "max_length", "truncation": True, "max_length": length}
        return self._encode(self._network.get_text_features, text=[text.lower()], **options)

    def _encode(self, tower: Any, **content: Any) -> Vectors:
        with self._preparing:
            inputs = self._processor(**content, return_tensors="pt")
        with inference(self._source.device):
            pooled = tower(**inputs.to(device=self._source.device, dtype=self._source.dtype)).pooler_output
            return normalised(pooled.float().cpu().numpy())


def _load_picture_tower(name: str) -> _PictureTower | _TorchTowers:
    return _PictureTower(checkpoint) if (checkpoint := _for_onnx(name)) else load(name, _TorchTowers)


def _load_text_tower(name: str) -> _TextTower | _TorchTowers:
    return _TextTower(checkpoint) if (checkpoint := _for_onnx(name)) else load(name, _TorchTowers)


def _for_onnx(name: str) -> Checkpoint | None:
    checkpoint = None if has_gpu() else find_checkpoint(name, "siglip")
    if checkpoint is None or checkpoint.settings("tokenizer_config.json").get("tokenizer_class") not in _DROPPED:
        return None
    towers = (vit.Tower.of(checkpoint.config[tower]) for tower in ("text_config", "vision_config"))
    return checkpoint if all(tower.is_plain for tower in towers) else None
