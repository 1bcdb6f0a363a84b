import re
from dataclasses import replace
from importlib import import_module
from itertools import product

import pytest

from proctor.costs.images import GENERIC_RULE, IMAGE_RULES, ImageRule, OpenAIPatches, image_rule
from proctor.costs.prices import PriceList
from proctor.errors import InputError

PAGE, PAGE_AT_72_DPI = (794, 1123), (595, 842)
SMOLVLM = "HuggingFaceTB/SmolVLM-500M-Instruct"


@pytest.mark.parametrize(
    ("model", "size", "tokens"),
    [
        ("gpt-4o", (1024, 1024), 765),
        ("gpt-4o", (2048, 4096), 1105),
        ("gpt-5.4", (2048, 2048), 3000),
        ("google_vertexai:gemini-2.5-flash", (384, 384), 258),
        ("google_vertexai:gemini-2.5-flash", (960, 540), 1548),
        ("gemini-3.5-flash", (64, 64), 1120),
        ("Qwen/Qwen2.5-VL-7B-Instruct", (10, 10), 4),
        ("Qwen/Qwen2.5-VL-7B-Instruct", (8000, 8000), 16_384),
        (SMOLVLM, (100, 100), 1127),
    ],
)
def test_published_examples(model: str, size: tuple[int, int], tokens: int) -> None:
    assert image_rule(model).tokens(*size) == tokens


def test_openai_examples_at_high_detail() -> None:
    original = image_rule("gpt-6-astra")
    assert isinstance(original, OpenAIPatches)
    high = replace(original, max_patches=2500)
    assert [high.tokens(*size) for size in [(1024, 1024), (2048, 2048), (4096, 512)]] == [1229, 3000, 2458]
    assert high.fit(2048, 2048, 4096) == (1600, 1600)


@pytest.mark.parametrize(
    ("model", "tokens"),
    [("claude-haiku-4-5", [64, 1296, 1521, 1560, 1564, 1560]), ("claude-opus-4-7", [64, 1296, 1521, 2691, 3888, 4784])],
)
def test_anthropic_examples(model: str, tokens: list[int]) -> None:
    sizes = [(200, 200), (1000, 1000), (1092, 1092), (1920, 1080), (2000, 1500), (3840, 2160)]
    assert [image_rule(model).tokens(*size) for size in sizes] == tokens


@pytest.mark.parametrize(
    ("model", "page", "small_page"),
    [
        ("openai:gpt-4o-2024-08-06", 1105, 765),
        ("gpt-4.1-2025-04-14", 1105, 765),
        ("gpt-4o-mini", 36_835, 25_501),
        ("gpt-4.1-mini", 1458, 832),
        ("gpt-5-2025-08-07", 910, 630),
        ("gpt-5.1", 910, 630),
        ("gpt-5.2", 1080, 616),
        ("gpt-5.4-mini", 1080, 616),
        ("gpt-5.5", 1080, 616),
        ("gpt-5.6-luna", 1080, 616),
        ("gpt-6-astra", 1080, 616),
        ("gpt-6.1-sol", 1080, 616),
        ("gpt-7", 1080, 616),
        ("gemini-4-neon", 1120, 1120),
        ("gemini-flash-latest", 1120, 1120),
        ("openai:o3", 975, 675),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", 1189, 682),
        ("claude-sonnet-5-5", 1189, 682),
        ("models/gemini-2.0-flash", 1548, 1548),
        ("google_genai:gemini-3-pro-preview", 1120, 1120),
        ("ollama:qwen2.5vl:7b", 1120, 630),
        ("zai-org/GLM-4.1V-9B-Thinking", 1120, 630),
        ("zai-org/Glyph", 1120, 630),
        ("Qwen/Qwen3-VL-8B-Instruct", 875, 494),
        (f"openai:{SMOLVLM}", 863, 863),
        (f"local:{SMOLVLM}+split", 863, 863),
        (f"local:{SMOLVLM}", 67, 67),
    ],
)
def test_the_cost_of_a_page(model: str, page: int, small_page: int) -> None:
    rule = image_rule(model)
    assert (rule.tokens(*PAGE), rule.tokens(*PAGE_AT_72_DPI), rule.known) == (page, small_page, True)


def test_only_claude_from_4_7_has_the_costlier_tokenizer() -> None:
    newer = ["claude-opus-4-7", "anthropic/claude-opus-4.8", "claude-sonnet-5", "claude-fable-5-1"]
    older = ["claude-3-7-sonnet-20250219", "claude-sonnet-4-20250514", "claude-opus-4-6", "gpt-4o"]
    assert {image_rule(name).text_factor for name in newer} == {1.3}
    assert {image_rule(name).text_factor for name in older} == {1}


@pytest.mark.parametrize(("client", "family"), [("openai", "gpt-|o\\d"), ("anthropic", ""), ("google_genai", "gemini")])
def test_every_current_vision_model_may_be_sent_notes(client: str, family: str) -> None:
    profiles = import_module(f"langchain_{client}.data._profiles")._PROFILES
    current = [name for name, it in profiles.items() if it.get("image_inputs") and it.get("status") != "deprecated"]
    named = [name for name in current if re.match(family, name)]
    assert named and [name for name in named if not image_rule(name).known] == []
    assert all(PriceList().page_rule(name) for name in named if not name.startswith("gemini-2"))


def test_guesses_and_weak_readers_are_marked() -> None:
    assert not image_rule("mystery").known
    assert not image_rule(f"local:{SMOLVLM}").reads_dense_text
    assert image_rule("gpt-4.1").reads_dense_text


@pytest.mark.parametrize(
    ("model", "size", "fitted"),
    [
        ("gpt-4o", PAGE, (724, 1024)),  # six tiles become four
        ("gpt-4o", (560, 300), (512, 274)),
        ("gpt-4o", (700, 300), (700, 300)),  # a tile is not worth a quarter of the width
        ("gpt-4o", (4000, 3000), (1024, 768)),
        ("claude-haiku-4-5", (1920, 1080), (1456, 819)),
        ("gpt-5.4", (1030, 700), (1030, 700)),
        (f"local:{SMOLVLM}", (4000, 3000), (682, 512)),
    ],
)
def test_fit(model: str, size: tuple[int, int], fitted: tuple[int, int]) -> None:
    assert image_rule(model).fit(*size, 2048) == fitted


@pytest.mark.parametrize("rule", [GENERIC_RULE, *(rule for _, rule in IMAGE_RULES)])
def test_fit_never_enlarges_or_vanishes(rule: ImageRule) -> None:
    sides = [1, 27, 513, 1123, 4000, 70_000]
    for width, height, max_side in product(sides, sides, [100, 1568, 100_000]):
        new_width, new_height = rule.fit(width, height, max_side)
        assert 1 <= new_width <= min(width, max_side)
        assert 1 <= new_height <= min(height, max_side)
        assert rule.tokens(new_width, new_height) > 0


def test_an_empty_size_is_refused() -> None:
    with pytest.raises(InputError):
        image_rule("gpt-4o").tokens(0, 10)
