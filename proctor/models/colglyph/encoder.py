"""A trained ColGlyph adapter as a visual encoder: on ONNX Runtime where its backbone allows, or else in torch."""

import textwrap
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from proctor import forks
from proctor.errors import ModelError
from proctor.models.colglyph.adapter import LORA_SCALE, SHIPPED, WEIGHTS_FILE, Shape, fingerprint
from proctor.models.hardware import has_gpu
from proctor.models.hub import Checkpoint, Weights, as_model_error, once
from proctor.models.onnx import smolvlm
from proctor.models.onnx.runtime import converted
from proctor.models.torch_backend import Source, load
from proctor.models.vectors import Vectors, normalised

if TYPE_CHECKING:
    from proctor.models.onnx.graph import Array, Graph

_MOST_TOKENS = 64  # of a text
_PIECE_CHARACTERS = 80  # a note's text is read in pieces as long as the questions that the adapter was trained on
_TEXTS_AT_ONCE, _TILES_AT_ONCE = 16, 4

_PAGE_WIDTH = 784
_BAND = 96
_FOLDS = (0, 248, 496)  # they overlap by a short word, so that few words are cut in both pieces
_SIDE = _BAND * len(_FOLDS)
_SLACK = 13  # a line's height: somewhere in it is the place to cut
_INK = 200
_MOST_TILES = 24


class ColGlyphEncoder:
    """`in_torch` runs it as it was trained, where it would otherwise run on ONNX Runtime, in int8."""

    side = 1_123

    def __init__(self, folder: Path = SHIPPED, *, in_torch: bool = False) -> None:
        self._folder, self._in_torch = folder, in_torch

    @forks.cached_property
    def name(self) -> str:
        return f"colglyph-{fingerprint(self._folder)}"

    @as_model_error("ColGlyph")
    def encode_images(self, images: Sequence[Image.Image]) -> list[Vectors]:
        return [self._encode_tiles(fold_into_tiles(image)) for image in images]

    @as_model_error("ColGlyph")
    def encode_query(self, text: str) -> Vectors:
        return self._model().read_texts([text])

    @as_model_error("ColGlyph")
    def encode_text(self, text: str) -> Vectors:
        """A note's own text, for its Align score."""
        return self._model().read_texts(textwrap.wrap(text, _PIECE_CHARACTERS) or [text])

    def _encode_tiles(self, tiles: list[Image.Image]) -> Vectors:
        model, starts = self._model(), range(0, len(tiles), _TILES_AT_ONCE)
        return np.concatenate([model.read_tiles(tiles[start : start + _TILES_AT_ONCE]) for start in starts])

    def _model(self) -> "_OnOnnx | _OnTorch":
        return once(Shape.read(self._folder).backbone, _load, self._folder, self.name, self._in_torch)


def fold_into_tiles(image: Image.Image) -> list[Image.Image]:
    """A page as at least one square tile for the vision encoder, in shades of grey. A narrow one is not enlarged.

    A grid would give each tile a third of twenty unrelated lines. So the page is cut between lines into bands, and each
    band is folded in three and stacked: a tile holds seven whole lines in a row, about 850 characters.
    """
    page = image.convert("L")
    page.thumbnail((_PAGE_WIDTH, _BAND * _MOST_TILES), Image.Resampling.LANCZOS)
    tiles = []
    for top, bottom in list(_bands(np.asarray(page))) or [(0, 1)]:
        band = Image.new("L", (_PAGE_WIDTH, _BAND), "white")
        band.paste(page.crop((0, top, page.width, bottom)))
        tile = Image.new("L", (_SIDE, _SIDE))
        for place, left in enumerate(_FOLDS):
            tile.paste(band.crop((left, 0, left + _SIDE, _BAND)), (0, place * _BAND))
        tiles.append(tile)
    return tiles


def _bands(pixels: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each ends where the fewest strokes cross, since tightly set lines have no blank row between them."""
    ink = pixels < _INK
    inked = np.asarray(ink.any(axis=1))
    strokes = np.append((ink[:-1] & ink[1:]).sum(axis=1), np.zeros(_BAND))
    top = 0
    while inked[top:].any():
        top += int(np.argmax(inked[top:]))
        bottom = top + _BAND - int(np.argmin(strokes[top + _BAND - _SLACK : top + _BAND][::-1]))
        yield top, min(bottom, len(ink))
        top = bottom


def _load(backbone: str, folder: Path, name: str, in_torch: bool) -> "_OnOnnx | _OnTorch":
    """`name` tells a folder from itself after more training."""
    if not (in_torch or has_gpu()) and (checkpoint := smolvlm.find_smolvlm(backbone)):
        return _OnOnnx(checkpoint, folder, name)
    return load(backbone, partial(_OnTorch, folder))


class _OnOnnx:
    def __init__(self, checkpoint: Checkpoint, folder: Path, name: str) -> None:
        self._checkpoint, self._config = checkpoint, checkpoint.config
        self._session = converted(checkpoint, name, partial(_write, checkpoint, folder), bits=7)
        self._tokenizer = checkpoint.tokenizer(_MOST_TOKENS)
        self._tokenizer.encode_special_tokens = True

    def read_tiles(self, tiles: Sequence[Image.Image]) -> Vectors:
        vision = once(self._checkpoint.name, self._load_vision)  # a process that only asks questions never needs it
        squares = (tile.resize((vision.side, vision.side), Image.Resampling.BICUBIC) for tile in tiles)
        features = np.stack([vision.encode(square) for square in squares])
        return np.concatenate(list(self._read(np.full(features.shape[:2], self._config["image_token_id"]), features)))

    def read_texts(self, texts: Sequence[str]) -> Vectors:
        # The space gives a first word the token that it has in mid-sentence.
        tokens = [self._tokenizer.encode(f" {text}", add_special_tokens=False).ids for text in texts]
        by_length = sorted(range(len(tokens)), key=lambda row: len(tokens[row]))
        vectors: dict[int, Vectors] = {}
        for start in range(0, len(tokens), _TEXTS_AT_ONCE):
            rows = by_length[start : start + _TEXTS_AT_ONCE]
            # Attention is causal, so padding on the right needs no mask.
            padded = np.array([np.pad(tokens[row], (0, len(tokens[rows[-1]]) - len(tokens[row]))) for row in rows])
            no_features = np.zeros((*padded.shape, self._config["text_config"]["hidden_size"]), np.float32)
            vectors.update(zip(rows, self._read(padded, no_features), strict=True))
        return np.concatenate([vectors[row][: len(own)] for row, own in enumerate(tokens)])

    def _load_vision(self, _: str) -> smolvlm.VisionEncoder:
        return smolvlm.VisionEncoder(self._checkpoint)

    def _read(self, tokens: "Array", features: Vectors) -> Vectors:
        return normalised(self._session.run(**smolvlm.inputs_of(tokens, features))[0])


class _OnTorch:
    def __init__(self, folder: Path, source: Source) -> None:
        from proctor.models.colglyph.network import Network

        self._source, self._network = source, Network(source, Shape.read(folder))
        self._network.load_adapter(folder)

    def read_tiles(self, tiles: Sequence[Image.Image]) -> Vectors:
        with self._source.inference():
            read = self._network.read_features(self._network.encode_pixels(self._network.prepare(tiles)))
            return np.asarray(read.flatten(end_dim=-2).cpu())

    def read_texts(self, texts: Sequence[str]) -> Vectors:
        with self._source.inference():
            rows = np.asarray(self._network.read_texts(texts, _MOST_TOKENS).flatten(end_dim=-2).cpu())
        return np.asarray(rows[rows.any(axis=1)])


def _write(checkpoint: Checkpoint, folder: Path, graph: "Graph") -> None:
    adapter = Weights(folder / WEIGHTS_FILE)
    unfit = ModelError(f"The adapter's weights do not fit {checkpoint.name}. Train it again on that model.")

    def delta(name: str) -> "Array | float":
        if ".self_attn." not in name:
            return 0.0
        if f"{name}.lora_A.default.weight" not in adapter:
            raise unfit
        return LORA_SCALE * adapter[f"{name}.lora_B.default.weight"] @ adapter[f"{name}.lora_A.default.weight"]

    projection = adapter["projection.weight"], adapter["projection.bias"]
    if projection[0].shape[1] != checkpoint.config["text_config"]["hidden_size"]:
        raise unfit
    smolvlm.write_reader(checkpoint.config, Shape.read(folder).layers, delta, projection, graph)
