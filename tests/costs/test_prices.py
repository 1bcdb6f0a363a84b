from decimal import Decimal
from typing import Any

import pytest

from proctor.costs.images import ImageTokens
from proctor.costs.names import DEFAULT_PRICE_AS
from proctor.costs.prices import Price, PriceList
from proctor.costs.usage import Usage
from proctor.errors import InputError

MILLION = 1_000_000
LIST = PriceList()


@pytest.mark.parametrize(
    ("model", "usd"),
    [
        ("gpt-4o", "2.5"),
        ("openai:gpt-4o", "2.5"),
        ("openai:gpt-4o-2024-08-06", "2.5"),
        ("openai/gpt-4o", "2.5"),
        ("azure_openai:gpt-4o", "2.5"),
        ("models/gemini-2.5-flash", "0.3"),
        ("google_genai:models/gemini-2.5-flash", "0.3"),
        ("anthropic:claude-haiku-4-5", "1"),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "1.1"),
        ("bedrock_converse:us.anthropic.claude-haiku-4-5-20251001-v1:0", "1.1"),
        ("arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-haiku-4-5-20251001-v1:0", "1.1"),
        ("azure:gpt-4o-2024-08-06-2024-08-06", "2.5"),
        ("text-embedding-3-small", "0.02"),
        ("bedrock:amazon.titan-embed-text-v2:0", "0.02"),
        ("ollama:gemma3:4b", "0"),
        ("localhost:Qwen/Qwen3-VL-8B", "0"),
        ("local:HuggingFaceTB/SmolVLM-500M-Instruct", "0"),
    ],
)
def test_names_in_every_spelling_are_priced(model: str, usd: str) -> None:
    assert LIST.usd(model, input_tokens=MILLION) == Decimal(usd)


@pytest.mark.parametrize("model", ["no-such-model", "openai:no-such-model", "ollama:gpt-oss:120b-cloud", ""])
def test_an_unknown_price_is_unknown_and_not_zero(model: str) -> None:
    assert LIST.estimate(model, text_tokens=7, image_tokens=3) == Usage(7, 3, usd=None, estimated=True)


def test_cached_tokens_are_charged_once_at_their_own_rate() -> None:
    prices = PriceList({"mine": Price(1, 2, cached=0.1)})
    report = {"input_tokens": 100, "output_tokens": 10, "input_token_details": {"cache_read": 90}}
    assert prices.reported("mine", report) == Usage(100, 0, 90, 10, Decimal("39e-6"))


@pytest.mark.parametrize(
    ("details", "usd"),
    [
        ({"cache_read": 6000, "cache_creation": 1000}, "0.00735"),
        ({"priority_cache_read": 6000, "priority_cache_creation": 1000, "priority": 3000}, "0.00735"),
        ({"cache_read": 6000, "cache_creation": 0, "ephemeral_5m_input_tokens": 1000}, "0.00735"),
        ({"cache_read": 6000, "cache_creation": 1000, "ephemeral_5m_input_tokens": 1000}, "0.00735"),
        ({"cache_read": 6000, "cache_creation": None, "ephemeral_1h_input_tokens": 1000}, "0.0081"),
        ({"cache_read": 6000, "cache_creation": 1000, "ephemeral_1h_input_tokens": 1000}, "0.0081"),
    ],
)
def test_every_spelling_of_cache_usage_is_read(details: dict[str, Any], usd: str) -> None:
    report = {"input_tokens": 10_000, "output_tokens": 500, "input_token_details": details}
    assert LIST.reported("claude-haiku-4-5", report) == Usage(10_000, 0, 6000, 500, Decimal(usd))


def test_the_share_of_images_cannot_exceed_the_reported_input() -> None:
    usage = LIST.reported("gpt-4o", {"input_tokens": 300, "output_tokens": 5}, image_tokens=765)
    assert (usage.text_tokens, usage.image_tokens, usage.estimated) == (0, 300, False)


def test_an_override_holds_with_or_without_the_provider_but_not_for_another() -> None:
    prices = PriceList({"openai:gpt-4o": Price(7), "gpt-4.1": Price(9), "local:a/b": Price("0.5")})
    names = ["gpt-4o", "openai:gpt-4o", "azure:gpt-4o", "openai:gpt-4.1", "local:a/b"]
    assert [prices.usd(name, input_tokens=MILLION) for name in names] == [7, 7, Decimal("2.5"), 9, Decimal("0.5")]


@pytest.mark.parametrize("rate", [-1, "cheap", float("nan"), float("inf"), None, True])
def test_a_rate_must_be_an_amount(rate: Any) -> None:
    with pytest.raises(InputError, match=r"Price\.input"):
        Price(rate)


def test_cache_counts_beyond_the_input_are_refused() -> None:
    with pytest.raises(InputError):
        LIST.usd("gpt-4o", input_tokens=1, cached_tokens=2)


def test_an_override_serves_dated_snapshots_and_local_servers() -> None:
    prices = PriceList({"gpt-4o": Price(7), "gemma3:4b": Price(1), "openai:house": Price(2)})
    names = ["azure:gpt-4o-2024-08-06", "ollama:gemma3:4b", "ollama:qwen3:4b", "localhost:house"]
    assert [prices.usd(name, input_tokens=MILLION) for name in names] == [7, 1, 0, 2]


def test_the_default_has_a_price_and_a_rule() -> None:
    assert LIST.usd(DEFAULT_PRICE_AS, input_tokens=1) and LIST.page_rule(DEFAULT_PRICE_AS)


def test_a_users_image_rule_comes_first_and_stays_in_their_list() -> None:
    own = {"house": ImageTokens(per_image=10, per_patch=1.5, patch=100, max_side=400), "gpt-6-sol": "gpt-5.6"}
    prices = PriceList(image_rules=own)
    assert prices.page_rule("openai:house").tokens(800, 500) == 10 + 1.5 * 4 * 3
    assert prices.page_rule("openai:gpt-6-sol-2026-09-01").tokens(1024, 1024) == 1229
    assert not LIST.image_rule("house").known


@pytest.mark.parametrize("rule", [lambda: "no-such-model", lambda: 85, ImageTokens, lambda: ImageTokens(per_image=-1)])
def test_an_image_rule_must_be_one(rule: Any) -> None:
    with pytest.raises(InputError, match="ImageTokens"):
        PriceList(image_rules={"house": rule()})


def test_an_unknown_image_rule_is_warned_of_once(caplog: pytest.LogCaptureFixture) -> None:
    prices = PriceList()
    assert [prices.page_rule(model) for model in ("mystery", "mystery", "smolvlm")] == [None] * 3
    [warning] = caplog.messages
    assert "mystery" in warning and "image_rules=" in warning


@pytest.mark.parametrize(
    ("model", "tokens"),
    [("google_genai:gemini-2.5-flash", 1120), ("models/gemini-2.5-pro", 1120), ("google_vertexai:gemini-2.5-pro", 258)],
)
def test_a_gemini_name_is_counted_as_the_model_that_serves_it(model: str, tokens: int) -> None:
    assert LIST.image_rule(model).tokens(300, 300) == tokens
