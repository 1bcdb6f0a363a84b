"""How providers resize an image and count its tokens, at their default level of detail.

A model whose own rule is not published has that of the newest in its family. Providers change these rules,
so what follows from them is an estimate; reported usage always takes its place.
"""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from dataclasses import dataclass
from math import ceil, floor, inf, sqrt

from proctor.errors import InputError

Size = tuple[int, int]

_SMALLEST_TRIM = 0.88  # a little resolution is worth giving up for a whole row of tiles
_EPSILON = 1e-6  # keeps 1599.9999999 from rounding down, and 1458.0000001 from rounding up


@dataclass(frozen=True, kw_only=True)
class ImageRule(ABC):
    """What an image costs one family of models, and how large it is worth sending."""

    known: bool = True
    """False when the rule is a guess, because the model's family is not listed."""
    reads_dense_text: bool = True
    """Whether a rendered page of 9 pt text is likely to be legible to the model."""
    text_factor: float = 1.0
    """The model's text tokens for each one that `count_tokens` counts."""
    tile: int | None = None
    """The side of a billed tile, where tiles are large enough for one row to matter."""

    def tokens(self, width: int, height: int) -> int:
        """The input tokens for an image that is sent at this size."""
        _require_positive(width, height)
        return self._count(*self._kept(width, height))

    def fit(self, width: int, height: int, max_side: int) -> Size:
        """The size worth sending: never larger than the original, `max_side`, or what the provider keeps."""
        _require_positive(width, height, max_side)
        size = self._kept(*_within(width, height, max_side))
        if self.tile is None:
            return size
        trims = sorted((side // self.tile * self.tile / side for side in size), reverse=True)
        # The first of equally cheap sizes wins, and that is the largest.
        options = [size, *(_scaled(*size, trim) for trim in trims if trim >= _SMALLEST_TRIM)]
        return min(options, key=lambda option: self.tokens(*option))

    def _kept(self, width: int, height: int) -> Size:
        """The size to which the provider shrinks the image."""
        return width, height

    @abstractmethod
    def _count(self, width: int, height: int) -> int:
        """The tokens for an image that the provider shrinks no further."""


@dataclass(frozen=True, kw_only=True)
class ImageTokens(ImageRule):
    """Your own rule: an image costs `per_image`, plus `per_patch` for each square of `patch` pixels that it touches.

    It is first shrunk to `max_side`. With `reads_dense_text=False`, the model is sent no notes or canvases.
    """

    per_image: int = 0
    per_patch: float = 0
    patch: int = 32
    max_side: int = 65_535

    def __post_init__(self) -> None:
        amounts, sides = (self.per_image, self.per_patch), (self.patch, self.max_side)
        is_valid = all(isinstance(it, int | float) and 0 <= it < inf for it in amounts) and any(amounts)
        if not (is_valid and all(isinstance(side, int) and side > 0 for side in sides)):
            raise InputError(
                "ImageTokens needs a positive per_image or per_patch, and sizes in whole pixels, such as "
                "ImageTokens(per_patch=1.2, patch=32) or ImageTokens(per_image=1120)."
            )

    def _kept(self, width: int, height: int) -> Size:
        return _within(width, height, self.max_side)

    def _count(self, width: int, height: int) -> int:
        return ceil(self.per_image + self.per_patch * _cells(width, height, self.patch) - _EPSILON)


@dataclass(frozen=True, kw_only=True)
class OpenAITiles(ImageRule):
    base: int
    per_tile: int
    tile: int = 512

    def _kept(self, width: int, height: int) -> Size:
        size = _within(width, height, 2048)
        return _scaled(*size, 768 / min(size))

    def _count(self, width: int, height: int) -> int:
        return self.base + self.per_tile * _cells(width, height, self.tile)


@dataclass(frozen=True, kw_only=True)
class OpenAIPatches(ImageRule):
    max_side: int
    max_patches: int
    multiplier: float = 1.2

    def _kept(self, width: int, height: int) -> Size:
        width, height = _within(width, height, self.max_side)
        if _cells(width, height, 32) <= self.max_patches:
            return width, height
        scale = sqrt(32 * 32 * self.max_patches / (width * height))
        whole_patches = (max(floor(side * scale / 32 + _EPSILON), 1) * 32 / side for side in (width, height))
        return _scaled(width, height, min(whole_patches))

    def _count(self, width: int, height: int) -> int:
        return ceil(_cells(width, height, 32) * self.multiplier - _EPSILON)


@dataclass(frozen=True, kw_only=True)
class ClaudePatches(ImageRule):
    max_side: int
    max_tokens: int

    def _kept(self, width: int, height: int) -> Size:
        long, short = max(width, height), min(width, height)

        def with_long_side(side: int) -> Size:
            other = max(round(side / (long / short)), 1)
            return (side, other) if width >= height else (other, side)

        sides = range(1, min(long, self.max_side) + 1)
        fitting = bisect_left(sides, True, key=lambda side: self._count(*with_long_side(side)) > self.max_tokens)
        return with_long_side(fitting)

    def _count(self, width: int, height: int) -> int:
        return _cells(width, height, 28)


@dataclass(frozen=True, kw_only=True)
class GeminiCrops(ImageRule):
    """Gemini 2 as documented. Bills have been seen to be both lower and higher."""

    tile: int = 384

    def _count(self, width: int, height: int) -> int:
        if max(width, height) <= self.tile:
            return 258
        return 258 * _cells(width, height, max(floor(min(width, height) / 1.5), 1))


@dataclass(frozen=True, kw_only=True)
class Flat(ImageRule):
    """One price at any size."""

    per_image: int
    square: int | None = None
    """The side of the square to which the model stretches every image, if it does."""

    def _kept(self, width: int, height: int) -> Size:
        return _scaled(width, height, self.square / min(width, height)) if self.square else (width, height)

    def _count(self, width: int, height: int) -> int:
        return self.per_image


@dataclass(frozen=True, kw_only=True)
class RoundedPatches(ImageRule):
    """Qwen and GLM: each side is rounded to whole patches, and the area is kept within a range."""

    patch: int
    min_tokens: int
    max_tokens: int

    def _kept(self, width: int, height: int) -> Size:
        columns, rows = width / self.patch, height / self.patch
        if round(columns) * round(rows) <= self.max_tokens:
            return width, height
        scale = sqrt(self.max_tokens / (columns * rows))
        return (
            min(width, max(floor(columns * scale + _EPSILON), 1) * self.patch),
            min(height, max(floor(rows * scale + _EPSILON), 1) * self.patch),
        )

    def _count(self, width: int, height: int) -> int:
        columns, rows = width / self.patch, height / self.patch
        if (tokens := round(columns) * round(rows)) >= self.min_tokens:
            return tokens
        scale = sqrt(self.min_tokens / (columns * rows))
        return ceil(columns * scale - _EPSILON) * ceil(rows * scale - _EPSILON)


@dataclass(frozen=True, kw_only=True)
class SmolVLMTiles(ImageRule):
    """The long side is scaled, upwards too, to four tiles of 512 px; a view of the whole follows them."""

    def _kept(self, width: int, height: int) -> Size:
        return _within(width, height, 2048)

    def _count(self, width: int, height: int) -> int:
        rows, columns = (ceil(max(side * 2048 // max(width, height), 1) / 512) for side in (height, width))
        # Each view is 64 tokens. A tile adds two markers, a row a line break, and the whole view three markers.
        return rows * (columns * 66 + 1) + 67


def _cells(width: int, height: int, side: int) -> int:
    return ceil(width / side) * ceil(height / side)


def _within(width: int, height: int, max_side: int) -> Size:
    return _scaled(width, height, max_side / max(width, height))


def _scaled(width: int, height: int, scale: float) -> Size:
    """Shrink by `scale`; never enlarge."""
    scale = min(scale, 1)
    return max(floor(width * scale + _EPSILON), 1), max(floor(height * scale + _EPSILON), 1)


def _require_positive(*sides: int) -> None:
    if min(sides) < 1:
        raise InputError(f"Image sizes must be at least one pixel; got {sides}.")


# The first pattern found in the lower-cased name wins.
IMAGE_RULES: list[tuple[str, ImageRule]] = [
    # https://developers.openai.com/api/docs/guides/images-vision
    (r"gpt-4o-mini", OpenAITiles(base=2833, per_tile=5667)),
    (r"gpt-4\.1-mini", OpenAIPatches(max_side=2048, max_patches=6144, multiplier=1.62)),
    (r"gpt-4\.1-nano", OpenAIPatches(max_side=2048, max_patches=1536, multiplier=2.46)),
    (r"gpt-4o|gpt-4\.1", OpenAITiles(base=85, per_tile=170)),
    (r"gpt-5-mini", OpenAIPatches(max_side=2048, max_patches=1536)),
    (r"gpt-5-nano", OpenAIPatches(max_side=2048, max_patches=1536, multiplier=1.5)),
    (r"gpt-5(\.1)?(?![.\d])", OpenAITiles(base=70, per_tile=140)),
    (r"gpt-5\.[23]\b", OpenAIPatches(max_side=2048, max_patches=6144)),
    (r"gpt-5\.4\b", OpenAIPatches(max_side=2048, max_patches=2500)),
    (r"gpt-5\.5\b", OpenAIPatches(max_side=6000, max_patches=10_000)),
    # GPT-5.6 and later shrink nothing, but refuse an image of more than 30,000 patches.
    (r"gpt-([5-9]|daybreak)", OpenAIPatches(max_side=65_535, max_patches=30_000)),
    (r"(^|[:/])o4-mini", OpenAIPatches(max_side=2048, max_patches=1536, multiplier=1.72)),
    (r"(^|[:/])o[13]\b", OpenAITiles(base=75, per_tile=150)),
    # https://platform.claude.com/docs/en/build-with-claude/vision
    (r"claude-([a-z]+-)?(4[-.][7-9]|[5-9])\b", ClaudePatches(max_side=2576, max_tokens=4784, text_factor=1.3)),
    (r"claude", ClaudePatches(max_side=1568, max_tokens=1568)),
    # https://ai.google.dev/gemini-api/docs/image-understanding
    # The Developer API, unlike Vertex, has served these two names with Gemini 3 since December 2026.
    (r"^(?!.*vertex).*gemini-2\.5-(flash|pro)$", Flat(per_image=1120)),
    # Gemini 2's Developer API has been seen to spend 258 tokens on a whole page, too few to read it by.
    (r"gemini-[12]\b", GeminiCrops(reads_dense_text=False)),
    (r"gemini", Flat(per_image=1120)),
    # Open models, by their image processors in transformers
    (r"qwen-?3(-?vl|[._][5-9])", RoundedPatches(patch=32, min_tokens=64, max_tokens=16_384)),
    (r"qwen-?2([._]5)?-?vl", RoundedPatches(patch=28, min_tokens=4, max_tokens=16_384)),
    (r"kimi-k(2[.-][5-9]|[3-9])", RoundedPatches(patch=28, min_tokens=1, max_tokens=4096)),
    (r"glm-4\.\dv|\bglyph\b", RoundedPatches(patch=28, min_tokens=8, max_tokens=6144)),
    (r"gemma-?3", Flat(per_image=256, reads_dense_text=False)),
    (r"gemma-?[4-9]", Flat(per_image=280, reads_dense_text=False)),
    # LocalChatModel shows SmolVLM one view of an image unless told to split it; servers split by default.
    (r"^local:(?!.*\+split$).*smolvlm", Flat(per_image=67, square=512, reads_dense_text=False)),
    (r"smolvlm", SmolVLMTiles(reads_dense_text=False)),
]

GENERIC_RULE = RoundedPatches(patch=28, min_tokens=4, max_tokens=16_384, known=False, reads_dense_text=False)


def image_rule(model: str) -> ImageRule:
    """The built-in rule for a model, named with or without its provider and date. `PriceList` adds the user's."""
    name = model.lower()
    return next((rule for pattern, rule in IMAGE_RULES if re.search(pattern, name)), GENERIC_RULE)
