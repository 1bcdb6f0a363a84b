"""Which formula prices an image for which model, at the provider's default level of detail.

A model whose own rule is not published has that of the newest in its family. Providers change these rules,
so what follows from them is an estimate; reported usage always takes its place.
"""

import re

from proctor.costs.image_formulas import (
    ClaudePatches,
    Flat,
    GeminiCrops,
    ImageRule,
    OpenAIPatches,
    OpenAITiles,
    RoundedPatches,
    SmolVLMTiles,
)

__all__ = ["GENERIC_RULE", "IMAGE_RULES", "ImageRule", "image_rule"]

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
