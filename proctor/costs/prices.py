"""Turns tokens and replies into dollars, offline. A price that is not known is None, never zero."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any, Generic, TypeVar

from langchain_core.messages import AIMessage

from proctor.costs.images import ImageRule, image_rule
from proctor.costs.names import LOCALHOST, PROVIDERS, SPLIT_SUFFIX, is_proprietary, is_self_hosted, split_name, undated
from proctor.costs.usage import Call, Usage, picos
from proctor.errors import InputError

logger = logging.getLogger(__name__)

Amount = Decimal | str | float | int
T = TypeVar("T")
_BEDROCK_ID = re.compile(r"^arn:aws|\b(anthropic|amazon|meta|cohere|mistral)\.[a-z]")


@dataclass(frozen=True, init=False)
class Price:
    """A model's rates in dollars per million tokens. Cache reads and writes cost the input rate unless given."""

    input: Decimal
    output: Decimal
    cached: Decimal | None
    cache_write: Decimal | None

    def __init__(
        self, input: Amount, output: Amount = 0, cached: Amount | None = None, cache_write: Amount | None = None
    ) -> None:
        object.__setattr__(self, "input", _rate("input", input))
        object.__setattr__(self, "output", _rate("output", output))
        object.__setattr__(self, "cached", None if cached is None else _rate("cached", cached))
        object.__setattr__(self, "cache_write", None if cache_write is None else _rate("cache_write", cache_write))


class PriceList:
    """Prices and image rules: the built-in ones, and the caller's own, which come first.

    One given for "gpt-4o" also serves "openai:gpt-4o" and its dated snapshots, and the other way round.
    """

    def __init__(
        self, overrides: Mapping[str, Price] | None = None, image_rules: Mapping[str, ImageRule | str] | None = None
    ) -> None:
        for name, price in (overrides or {}).items():
            if not isinstance(price, Price):
                raise InputError(f"The price of {name!r} must be a Price, such as Price(input=2.5, output=10).")
        self._prices = _ByModel(overrides or {})
        self._rules = _ByModel({name: _rule(name, rule) for name, rule in (image_rules or {}).items()})
        self._warned: set[str] = set()

    def own(self, model: str) -> Price | None:
        return self._prices.get(model)

    def listed(self, model: str) -> tuple[str, str] | None:
        """The provider and model under which genai-prices knows this one."""
        return _listing(*split_name(model))

    def image_rule(self, model: str) -> ImageRule:
        return self._rules.get(model) or image_rule(model)

    def page_rule(self, model: str) -> ImageRule | None:
        """The model's image rule, if text may be sent to it drawn on pages: as notes, or on canvases."""
        rule = self.image_rule(model)
        if not rule.known and model not in self._warned:
            self._warned.add(model)
            logger.warning(
                "What an image costs %s is not known, so it is sent no notes or canvases. To switch them on, give its "
                "rule or name a model that shares it: image_rules={%r: ImageTokens(per_patch=1.2, patch=32)}.",
                model,
                model,
            )
        return rule if rule.known and rule.reads_dense_text else None

    def usd(
        self,
        model: str,
        *,
        input_tokens: int,
        output_tokens: int = 0,
        cached_tokens: int = 0,
        cache_write_tokens: int = 0,
        cache_write_1h_tokens: int = 0,
        tier: Mapping[str, str] | None = None,
    ) -> Decimal | None:
        """Price one call. The three cache counts are separate parts of `input_tokens`.

        `tier` is how it was served, such as {"service_tier": "flex"}. A `Price` of your own holds for every tier.
        """
        written = cache_write_tokens + cache_write_1h_tokens
        fresh = input_tokens - cached_tokens - written
        if min(fresh, output_tokens, cached_tokens, cache_write_tokens, cache_write_1h_tokens) < 0:
            raise InputError("Token counts cannot be negative, and the cache counts cannot exceed input_tokens.")
        if price := self.own(model):
            parts = (fresh, price.input), (output_tokens, price.output), (cached_tokens, price.cached)
            charges = (
                n * (price.input if rate is None else rate) for n, rate in (*parts, (written, price.cache_write))
            )
            return Decimal(sum(charges)) / 1_000_000
        if is_self_hosted(model):
            return Decimal(0)
        if (listing := self.listed(model)) is None:
            return None
        import genai_prices

        counts = {"input": input_tokens, "output": output_tokens, "cache_read": cached_tokens, "cache_write": written}
        counts["cache_write_1h"] = cache_write_1h_tokens
        usage = genai_prices.Usage(**{f"{unit}_tokens": tokens for unit, tokens in counts.items() if tokens})
        return genai_prices.calc_price(usage, listing[1], provider_id=listing[0], price_context=tier).total_price

    def token_picos(self, model: str) -> int | None:
        """What one more token of input costs, in picodollars."""
        usd = self.usd(model, input_tokens=1)
        return None if usd is None else picos(usd)

    def estimate(self, model: str, *, text_tokens: int, image_tokens: int = 0, output_tokens: int = 0) -> Usage:
        """Price tokens that Proctor counted itself."""
        usd = self.usd(model, input_tokens=text_tokens + image_tokens, output_tokens=output_tokens)
        return Usage(text_tokens, image_tokens, output_tokens=output_tokens, usd=usd, estimated=True)

    def reported(self, model: str, usage_metadata: Mapping[str, Any], *, image_tokens: int = 0) -> Usage:
        """Price a `usage_report`. It has no count for images, so the caller estimates their share."""
        if usage_metadata.get("total_cost") == 0:  # LangChain's mark on a reply from its own cache: nothing was sent
            return Usage()
        details = usage_metadata.get("input_token_details") or {}

        def count(suffix: str) -> int:  # OpenAI's keys carry the service tier, as in "priority_cache_read"
            return sum(tokens or 0 for key, tokens in details.items() if key.endswith(suffix))

        cached, written_1h = count("cache_read"), count("ephemeral_1h_input_tokens")
        # Anthropic gives the writes as one total, by lifetime, or both.
        written = max(count("cache_creation") - written_1h, count("ephemeral_5m_input_tokens"))
        input_tokens = usage_metadata.get("input_tokens") or 0
        output_tokens = usage_metadata.get("output_tokens") or 0
        if input_tokens < cached + written + written_1h:  # an integration that leaves the cache out of its total
            input_tokens += cached + written + written_1h
        usd = self.usd(
            model,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cached_tokens=cached,
            cache_write_tokens=written,
            cache_write_1h_tokens=written_1h,
            tier=usage_metadata.get("tier"),
        )
        image_tokens = min(image_tokens, input_tokens)
        return Usage(input_tokens - image_tokens, image_tokens, cached, output_tokens, usd)


@lru_cache(maxsize=256)
def _listing(provider: str | None, model: str) -> tuple[str, str] | None:
    """The provider and model under which genai-prices knows this one. Cached, because a miss scans the whole list."""
    import genai_prices  # takes most of a second

    candidates = [(provider, model), (provider, undated(model))]
    if provider is None:
        if _BEDROCK_ID.search(model):
            candidates.insert(0, ("aws", model))
        elif "/" in model:  # LiteLLM's "openai/gpt-4o"
            vendor, _, rest = model.partition("/")
            candidates.append((vendor, rest))
        elif model.startswith("text-embedding-"):  # a name that genai-prices does not tie to a provider
            candidates += [("openai", model), ("google", model)]
    for provider_id, name in candidates:
        try:
            return genai_prices.calc_price(genai_prices.Usage(), name, provider_id=provider_id).provider.id, name
        except LookupError:
            continue
    return None


def _rate(field: str, amount: Amount) -> Decimal:
    problem = f"Price.{field} must be dollars per million tokens, zero or more; got {amount!r}."
    try:
        rate = Decimal(str(amount))  # through str, so that 0.1 is a tenth exactly
    except InvalidOperation:
        raise InputError(problem) from None
    if not rate.is_finite() or rate < 0:
        raise InputError(problem)
    return rate


def _rule(model: str, given: ImageRule | str) -> ImageRule:
    rule = image_rule(given) if isinstance(given, str) else given
    if not isinstance(rule, ImageRule) or not rule.known:
        raise InputError(
            f"The image rule of {model!r} must be an ImageTokens, such as ImageTokens(per_patch=1.2, patch=32), or the "
            f'name of a model whose rule is known, such as "gpt-5.6"; got {given!r}.'
        )
    return rule


class _ByModel(Generic[T]):
    def __init__(self, given: Mapping[str, T]) -> None:
        self._values: dict[tuple[str | None, str], T] = {}
        for name, value in given.items():
            provider, model = split_name(name)
            self._values[provider, model] = value
            self._values.setdefault((provider or "*", model), value)
            self._values.setdefault((None, model), value)
            self._values.setdefault(("*", name), value)  # the colon of "gemma3:4b" follows no provider
            if provider == "openai":  # which is what a local server's client calls itself
                self._values.setdefault((LOCALHOST, model), value)

    def get(self, name: str) -> T | None:
        provider, model = split_name(name)
        spellings = ((whose, spelt) for spelt in (model, undated(model)) for whose in (provider, "*"))
        return next((self._values[key] for key in spellings if key in self._values), None)


def usage_report(reply: AIMessage) -> dict[str, Any] | None:
    """Its `usage_metadata`, and the tier that served it. None from a server that does not count, and reports zeros."""
    report: dict[str, Any] = dict(reply.usage_metadata or {})
    if not report.get("input_tokens") and report.get("total_cost") != 0:  # which marks LangChain's own cache
        return None
    said = {**(reply.response_metadata.get("usage") or {}), **reply.response_metadata}  # Anthropic's is in "usage"
    # A stream's metadata may lack OpenAI's tier, but its usage has a count by that name.
    for name in {"priority", "flex"}.intersection(report.get("input_token_details") or ()):
        said["service_tier"] = name
    return report | {"tier": {name: said[name] for name in ("service_tier", "speed") if said.get(name)}}


def replying_model(prices: PriceList, asked: str, metadata: Mapping[str, Any]) -> str:
    """The name to bill a reply under, from its `response_metadata`. A fallback or a router may have answered."""
    named = next((metadata[key] for key in ("model_name", "model", "model_id") if metadata.get(key)), None)
    if not isinstance(named, str) or named == asked.removesuffix(SPLIT_SUFFIX):
        named = split_name(asked)[1]
    named, (provider, model) = named.removeprefix("models/"), split_name(asked)
    spoken = metadata.get("model_provider") if metadata.get("model_provider") in PROVIDERS else None
    replied = f"{spoken}:{named}" if spoken else named
    if not _same_provider(prices, asked, spoken):
        return replied
    if model.removesuffix(SPLIT_SUFFIX) in (named.removesuffix(SPLIT_SUFFIX), undated(named)):
        return asked
    is_elsewhere = is_proprietary(named) if is_self_hosted(asked) else not spoken  # behind a proxy, or a router
    if provider is not None and not is_elsewhere:
        replied = f"{asked.partition(':')[0]}:{named}"
    # The user's own price for an Azure deployment, or for a name that the server spells its own way, still holds.
    is_alias = prices.listed(asked) is None and (provider == "azure" or prices.listed(replied) is None)
    return asked if prices.own(asked) and not prices.own(replied) and is_alias else replied


def callers_call(
    prices: PriceList, model: str, report: Mapping[str, Any], *, memory_text_tokens: int, memory_image_tokens: int
) -> Call:
    """A call that the caller made with memory in its request. Memory bears its share of the input, at the mean rate."""
    usage = prices.reported(model, report, image_tokens=memory_image_tokens)
    memory = min(memory_text_tokens, usage.text_tokens) + usage.image_tokens
    input_usd = prices.reported(model, {**report, "output_tokens": 0}).usd
    call = Call("answer", model, usage, rest_tokens=usage.tokens - memory)
    if usage.usd is None or input_usd is None:
        return call
    return replace(call, rest_usd=usage.usd - input_usd * memory / max(usage.input_tokens, 1))


def _same_provider(prices: PriceList, asked: str, spoken: str | None) -> bool:
    """A reply names the maker of the client that fetched it, and OpenAI's client also serves others."""
    provider = split_name(asked)[0] or (prices.listed(asked) or [None])[0]
    if spoken is None or provider in (None, PROVIDERS[spoken]):
        return True
    return spoken == "openai" and provider in ("azure", LOCALHOST)
