"""Turns tokens into dollars, offline. A price that is not known is None, never zero."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any

from proctor.costs.names import LOCAL_PREFIX, split_name
from proctor.costs.usage import Usage
from proctor.errors import InputError

Amount = Decimal | str | float | int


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

    def _charge(self, *, fresh: int, output: int, cached: int, written: int) -> Decimal:
        return (
            fresh * self.input
            + output * self.output
            + cached * (self.input if self.cached is None else self.cached)
            + written * (self.input if self.cache_write is None else self.cache_write)
        ) / 1_000_000


class PriceList:
    """The list prices bundled with genai-prices, and the caller's own, which come first.

    An override for "gpt-4o" also serves "openai:gpt-4o", and the other way round.
    """

    def __init__(self, overrides: Mapping[str, Price] | None = None) -> None:
        self._overrides: dict[tuple[str | None, str], Price] = {}
        for name, price in (overrides or {}).items():
            if not isinstance(price, Price):
                raise InputError(f"The price of {name!r} must be a Price, such as Price(input=2.5, output=10).")
            provider, model = split_name(name)
            self._overrides[provider, model] = price
            self._overrides.setdefault((provider or "*", model), price)
            self._overrides.setdefault((None, model), price)

    def usd(
        self,
        model: str,
        *,
        input_tokens: int,
        output_tokens: int = 0,
        cached_tokens: int = 0,
        cache_write_tokens: int = 0,
        cache_write_1h_tokens: int = 0,
    ) -> Decimal | None:
        """Price one call. The three cache counts are separate parts of `input_tokens`."""
        written = cache_write_tokens + cache_write_1h_tokens
        fresh = input_tokens - cached_tokens - written
        if min(fresh, output_tokens, cached_tokens, cache_write_tokens, cache_write_1h_tokens) < 0:
            raise InputError("Token counts cannot be negative, and the cache counts cannot exceed input_tokens.")
        provider, name = split_name(model)
        if price := self._overrides.get((provider, name)) or self._overrides.get(("*", name)):
            return price._charge(fresh=fresh, output=output_tokens, cached=cached_tokens, written=written)
        if model.startswith(LOCAL_PREFIX):
            return Decimal(0)
        if (listing := _find_listing(provider, name)) is None:
            return None
        return _list_price(
            *listing,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cached_tokens,
            cache_write_tokens=written,
            cache_write_1h_tokens=cache_write_1h_tokens,
        )

    def estimate(self, model: str, *, text_tokens: int, image_tokens: int = 0, output_tokens: int = 0) -> Usage:
        """Price tokens that Proctor counted itself."""
        usd = self.usd(model, input_tokens=text_tokens + image_tokens, output_tokens=output_tokens)
        return Usage(text_tokens, image_tokens, output_tokens=output_tokens, usd=usd, estimated=True)

    def reported(self, model: str, usage_metadata: Mapping[str, Any], *, image_tokens: int = 0) -> Usage:
        """Price a LangChain `usage_metadata`. It has no count for images, so the caller estimates their share."""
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
        )
        image_tokens = min(image_tokens, input_tokens)
        return Usage(input_tokens - image_tokens, image_tokens, cached, output_tokens, usd)


def _rate(field: str, amount: Amount) -> Decimal:
    problem = f"Price.{field} must be dollars per million tokens, zero or more; got {amount!r}."
    try:
        rate = Decimal(str(amount))  # through str, so that 0.1 is a tenth exactly
    except InvalidOperation:
        raise InputError(problem) from None
    if not rate.is_finite() or rate < 0:
        raise InputError(problem)
    return rate


@lru_cache(maxsize=256)
def _find_listing(provider: str | None, model: str) -> tuple[str, str] | None:
    """The provider and model under which genai-prices knows this one. Cached, because a miss scans the whole list."""
    import genai_prices  # takes most of a second

    candidates = [(provider, model)]
    if provider is None:
        if "/" in model:  # LiteLLM's "openai/gpt-4o"
            vendor, _, rest = model.partition("/")
            candidates.append((vendor, rest))
        elif "anthropic." in model or "amazon." in model:
            candidates.insert(0, ("aws", model))
        elif model.startswith("text-embedding-"):  # a name that genai-prices does not tie to a provider
            candidates += [("openai", model), ("google", model)]
    for provider_id, name in candidates:
        try:
            return genai_prices.calc_price(genai_prices.Usage(), name, provider_id=provider_id).provider.id, name
        except LookupError:
            continue
    return None


def _list_price(provider: str, model: str, **counts: int) -> Decimal:
    import genai_prices

    usage = genai_prices.Usage(**{unit: tokens for unit, tokens in counts.items() if tokens})
    return genai_prices.calc_price(usage, model, provider_id=provider).total_price
