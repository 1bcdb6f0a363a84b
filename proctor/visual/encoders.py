"""Encoders that put pictures and questions in one space, as one unit vector for each part."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from PIL import Image

from proctor.models.siglip import Siglip
from proctor.storage.records import Vector


class VisualEncoder(Protocol):
    name: str
    side: int  # the longest side worth loading a picture at

    def encode_images(self, images: Sequence[Image.Image]) -> list[Vector]: ...

    def encode_query(self, text: str) -> Vector: ...


class SiglipEncoder:
    side = 448

    def __init__(self) -> None:
        self._model = Siglip()
        self.name = self._model.name

    def encode_images(self, images: Sequence[Image.Image]) -> list[Vector]:
        return [row[np.newaxis] for row in self._model.embed_images(images)]

    def encode_query(self, text: str) -> Vector:
        return self._model.embed_text(text)[np.newaxis]
