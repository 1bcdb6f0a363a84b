"""Vectors for pictures, and for the text that searches them, in one space."""

import string
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from PIL.Image import Image

from proctor.models.hardware import has_gpu
from proctor.models.hub import Checkpoint, as_model_error, find_checkpoint, once
from proctor.models.onnx import vit
from proctor.models.onnx.runtime import converted
from proctor.models.torch_backend import TorchSiglip, load
from proctor.models.vectors import Vectors, normalised

SIGLIP = "google/siglip2-base-patch16-224"

_BATCH_SIZE = 8
_DROPPED = {"SiglipTokenizer": str.maketrans("", "", string.punctuation), "GemmaTokenizer": {}}  # SigLIP 1, 2


class SiglipEncoder:
    """A SigLIP model, by hub name or folder. Its cosines are small: 0.1 is a good match.

    On a CPU each tower loads when it is first needed, so a process that only asks questions holds one of them.
    """

    side = 448

    def __init__(self, model: str = SIGLIP) -> None:
        self.name = model

    def encode_images(self, images: Sequence[Image]) -> list[Vectors]:
        """One vector for each whole picture. Older stores may hold those of four tiles after it."""
        tower, starts = once(self.name, _load_picture_tower), range(0, len(images), _BATCH_SIZE)
        with as_model_error(f"The picture embedder {self.name}"):
            batches = [tower.embed_images(images[start : start + _BATCH_SIZE]) for start in starts]
        return [vector[np.newaxis] for batch in batches for vector in batch]

    def encode_query(self, text: str) -> Vectors:
        """One vector, for the first 64 tokens."""
        with as_model_error(f"The picture embedder {self.name}"):
            return once(self.name, _load_text_tower).embed_text(text).reshape(1, -1)


class _PictureTower:
    def __init__(self, checkpoint: Checkpoint) -> None:
        tower = vit.Tower.of(checkpoint.config["vision_config"])
        self._session = converted(checkpoint, "pictures", partial(vit.write_siglip_pictures, tower), bits=7)
        self._side, self._preprocessor = tower.image_size, checkpoint.settings("preprocessor_config.json")

    def embed_images(self, images: Sequence[Image]) -> Vectors:
        pixels = (vit.pixels_of(image, self._side, self._preprocessor) for image in images)
        return normalised([self._session.run(pixels=one)[0].reshape(-1) for one in pixels])


class _TextTower:
    def __init__(self, checkpoint: Checkpoint) -> None:
        tower, settings = vit.Tower.of(checkpoint.config["text_config"]), checkpoint.settings("tokenizer_config.json")
        self._session = converted(checkpoint, "texts", partial(vit.write_siglip_texts, tower), bits=7)
        self._length, self._dropped = tower.max_position_embeddings, _DROPPED[settings["tokenizer_class"]]
        self._tokenize: Callable[[str], list[int]]
        token_id: Callable[[str], Any]
        if checkpoint.has("tokenizer.model"):  # SigLIP 2's vocabulary loads 25 times as fast from this file
            from sentencepiece import SentencePieceProcessor

            pieces = SentencePieceProcessor(model_file=str(checkpoint.folder / "tokenizer.model"))
            self._tokenize, token_id = pieces.encode, pieces.piece_to_id
        else:
            whole = checkpoint.tokenizer()
            self._tokenize, token_id = lambda text: whole.encode(text, add_special_tokens=False).ids, whole.token_to_id
        self._end, self._padding = token_id(settings["eos_token"]), token_id(settings["pad_token"])

    def embed_text(self, text: str) -> Vectors:
        tokens = [*self._tokenize(text.lower().translate(self._dropped))[: self._length - 1], self._end]
        # SigLIP was trained on padded text and pools the last position, so without the padding it gives noise.
        tokens += [self._padding] * (self._length - len(tokens))
        return normalised(self._session.run(tokens=np.array([tokens], np.int32))[0])


def _load_picture_tower(name: str) -> _PictureTower | TorchSiglip:
    return _PictureTower(checkpoint) if (checkpoint := _for_onnx(name)) else load(name, TorchSiglip)


def _load_text_tower(name: str) -> _TextTower | TorchSiglip:
    return _TextTower(checkpoint) if (checkpoint := _for_onnx(name)) else load(name, TorchSiglip)


def _for_onnx(name: str) -> Checkpoint | None:
    checkpoint = None if has_gpu() else find_checkpoint(name, "siglip")
    if checkpoint is None or checkpoint.settings("tokenizer_config.json").get("tokenizer_class") not in _DROPPED:
        return None
    towers = (vit.Tower.of(checkpoint.config[tower]) for tower in ("text_config", "vision_config"))
    return checkpoint if all(tower.is_plain for tower in towers) else None
