"""What a thread's input costs when memory changes its history, and when it would only add to it."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, wrap_model_call
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

import proctor
from proctor.costs.names import DEFAULT_PRICE_AS
from proctor.costs.prices import PriceList
from proctor_benchmarks.history.methods import Messages, Methods, extract
from proctor_benchmarks.history.threads import planted_thread
from proctor_integrations.agents.messages import RECALL, SOURCE

_PREAMBLE = 1_500  # tokens of system prompt and tools, which is past every provider's least cached length
_TURNS_PER_QUESTION, _REMEMBERED_TURNS = 3, 60

Marks = Callable[[Messages], Sequence[int]]  # the lengths of a request's starts that the provider caches


@dataclass(frozen=True)
class Cost:
    history: str
    tokens: int
    cached_tokens: int
    usd: Decimal | None
    usd_uncached: Decimal | None


class _Model(GenericFakeChatModel):
    model_name: str = DEFAULT_PRICE_AS


def requests_of(memory: proctor.Memory, turns: int) -> list[Messages]:
    """Each call of a generated thread, as the middleware sends it. Every third turn asks about an earlier thread."""
    past, sent, rng = planted_thread(0, _REMEMBERED_TURNS), list[Messages](), random.Random(0)
    memory.add_history(past.messages[:-1], user="ana", session="past")
    facts, script = rng.sample(past.facts, len(past.facts)), planted_thread(1, turns).messages[:-1]

    @wrap_model_call
    def record(request: ModelRequest[Any], handler: object) -> AIMessage:
        sent.append(list(request.messages))
        return AIMessage("")

    middleware: list[Any] = [proctor.MemoryMiddleware(memory), record]
    agent = create_agent(_Model(messages=iter(())), middleware=middleware)
    thread: Messages = []
    for place, message in enumerate(script):
        is_question = message.type == "human" and rng.randrange(_TURNS_PER_QUESTION) == 0 and facts
        thread.append(HumanMessage(f"How much does {facts.pop().depot} hold?") if is_question else message)
        thread[-1].id = str(place)
        if message.type != "ai":
            state: Any = {"messages": list(thread)}
            agent.invoke(state, {"configurable": {"user_id": "ana", "thread_id": "now"}})
        elif not getattr(message, "tool_calls", None):
            memory.flush()
    return sent


def turns_with_a_recall(requests: list[Messages]) -> int:
    return sum(request[-1].type == "human" and _recall_at(request) < len(request) for request in requests)


def compare(requests: list[Messages], model: str) -> list[Cost]:
    if "claude" not in model:
        return [
            _cost("append-only", _appended(requests), model, _anywhere),
            _cost("changed", requests, model, _anywhere),
        ]
    return [
        _cost("append-only", _appended(requests), model, _at_the_end),
        _cost("changed", requests, model, lambda request: [_recall_at(request), len(request)]),
        _cost("changed, with no mark before the recall", requests, model, _at_the_end),
    ]


def _anywhere(request: Messages) -> range:
    return range(len(request) + 1)


def _at_the_end(request: Messages) -> list[int]:
    return [len(request)]


def _recall_at(request: Messages) -> int:
    return next((at for at, one in enumerate(request) if one.additional_kwargs.get(SOURCE) == RECALL), len(request))


def _appended(requests: list[Messages]) -> Iterator[Messages]:
    """The same calls if every recall and picture stayed where it was first sent."""
    kept: Messages = []
    for request in requests:
        seen, is_new_turn = {one.id for one in kept}, request[-1].type == "human"
        recall = _recall_at(request)
        kept = kept + [one for at, one in enumerate(request) if (is_new_turn if at == recall else one.id not in seen)]
        yield kept


def _cost(history: str, requests: Any, model: str, marks: Marks) -> Cost:
    prices, count = PriceList(), Methods(0, model, extract).tokens
    cache, sizes, calls = {0}, dict[int, int](), list[tuple[int, int]]()

    def size(message: BaseMessage, key: int) -> int:
        return sizes[key] if key in sizes else sizes.setdefault(key, count([message]))

    for request in requests:
        keys = [hash(str((message.content, getattr(message, "tool_calls", ())))) for message in request]
        starts = [0, *accumulate(keys, lambda before, key: hash((before, key)))]
        tokens = list(accumulate(map(size, request, keys), initial=_PREAMBLE))
        calls.append((tokens[-1], max(length for start, length in zip(starts, tokens, strict=True) if start in cache)))
        cache |= {starts[length] for length in marks(request)}
    writes = marks is not _anywhere  # a provider that caches on request charges for writing
    warm = [
        prices.usd(model, input_tokens=sent, cached_tokens=cached, cache_write_tokens=(sent - cached) * writes)
        for sent, cached in calls
    ]
    cold = [prices.usd(model, input_tokens=sent) for sent, _ in calls]
    return Cost(history, sum(sent for sent, _ in calls), sum(cached for _, cached in calls), _total(warm), _total(cold))


def _total(amounts: Sequence[Decimal | None]) -> Decimal | None:
    return None if None in amounts else sum(filter(None, amounts), Decimal(0))
