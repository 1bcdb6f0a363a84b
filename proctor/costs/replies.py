"""What a model's reply says about its bill: which model answered, and how much of the request was memory."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage

from proctor.costs.names import LOCALHOST, PROVIDERS, SPLIT_SUFFIX, is_proprietary, is_self_hosted, split_name, undated
from proctor.costs.prices import PriceList
from proctor.costs.usage import Call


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
