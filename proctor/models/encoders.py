"""Encoders that put pictures and questions in one space, as one unit vector for each part."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Protocol, runtime_checkable

from PIL import Image

from proctor.errors import InputError
from proctor.models.colglyph.adapter import SHAPE_FILE
from proctor.models.colglyph.encoder import ColGlyphEncoder
from proctor.models.hub import as_model_error
from proctor.models.siglip import SIGLIP, SiglipEncoder
from proctor.models.torch_backend import TorchRetriever, load
from proctor.models.vectors import Vectors


@runtime_checkable
class VisualEncoder(Protocol):
    @property
    def name(self) -> str:
        """Identifies the vector space."""

    @property
    def side(self) -> int:
        """The longest side worth loading a picture at."""

    def encode_images(self, images: Sequence[Image.Image]) -> list[Vectors]: ...

    def encode_query(self, text: str) -> Vectors: ...


@runtime_checkable
class ReadsText(Protocol):
    """An encoder that can also take a note's own text, which gives the note an Align score."""

    def encode_text(self, text: str) -> Vectors: ...


class ColPali:
    """A published late-interaction checkpoint, such as ColPali or ColQwen2."""

    side = 1_123

    def __init__(self, model: str) -> None:
        self.name = model

    def encode_images(self, images: Sequence[Image.Image]) -> list[Vectors]:
        with as_model_error(f"The page encoder {self.name}"):
            return [load(self.name, TorchRetriever).encode(image.convert("RGB")) for image in images]

    def encode_query(self, text: str) -> Vectors:
        with as_model_error(f"The page encoder {self.name}"):
            return load(self.name, TorchRetriever).encode(text)


@dataclass(frozen=True)
class Encoders:
    photo: VisualEncoder  # also for charts
    page: VisualEncoder
    note: VisualEncoder

    def of(self, kind: str) -> VisualEncoder:
        return self.note if kind == "note" else self.page if kind == "page" else self.photo


def resolve_encoders(
    chosen: Mapping[str, VisualEncoder | str | os.PathLike[str]] | None, default: str = SIGLIP
) -> Encoders:
    """`default` is for photos and pages. Loads no model."""
    uses = [field.name for field in fields(Encoders)]
    if not isinstance(chosen, Mapping | None) or any(use not in uses for use in chosen or {}):
        raise InputError(f'encoders must map {", ".join(uses)} to models, such as {{"page": "colglyph"}}.')
    names = {"photo": default, "page": default, "note": "colglyph", **(chosen or {})}
    return Encoders(**{use: _encoder(name, use) for use, name in names.items()})


def _encoder(spec: object, use: str) -> VisualEncoder:
    if isinstance(spec, VisualEncoder):
        return spec
    if not isinstance(spec, str | os.PathLike) or not (name := os.fspath(spec)).strip():
        raise InputError(
            f'The {use} encoder must be "colglyph", a hub name, a folder or a VisualEncoder; got {spec!r}.'
        )
    if name == "colglyph":
        return ColGlyphEncoder()
    if (Path(name).expanduser() / SHAPE_FILE).exists():
        return ColGlyphEncoder(Path(name).expanduser().absolute())
    if "siglip" in Path(name).name.lower():
        return SiglipEncoder(name)
    return ColPali(name)
