"""What a thread's input costs when memory changes its history, and when it would only add to it.

A real agent makes the requests, and the providers' caches are simulated. Gemini finds any repeated start of a request,
and writes for free. Claude, and GPT-5.6 and later, keep a request only up to its end and up to its marks, and charge
more for what they write.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate
from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import Field

import proctor
from proctor.costs.prices import PriceList
from proctor_benchmarks.history.methods import Messages, Methods, extract
from proctor_benchmarks.history.threads import planted_thread
from proctor_integrations.agents.messages import RECALL, SOURCE

_PREAMBLE = 1_500  # tokens of system prompt and tools, which is past every provider's least cached length
_TURNS_PER_QUESTION, _REMEMBERED_TURNS = 3, 60
_MARKS, _MOST_MARKS = {"cache_control", "prompt_cache_breakpoint"}, 3  # the request's end takes a fourth
# The middleware marks a thread for Claude only once its replies show that caching is on.
_USAGE: Any = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2, "input_token_details": {"cache_creation": 1}}

Kept = Callable[[Messages], Iterable[int]]  # the lengths of a request's starts that the provider caches


@dataclass(frozen=True)
class Cost:
    history: str
    tokens: int
    cached_tokens: int
    usd: Decimal | None
    usd_uncached: Decimal | None


class _Provider(GenericFakeChatModel):
    """Keeps each request, and gives the next of its replies."""

    name_as: str  # "provider:model"
    requests: list[Messages] = Field(default_factory=list)

    def bind_tools(self, *tools: Any, **options: Any) -> Self:
        return self

    def _get_ls_params(self, *stop: Any, **options: Any) -> Any:
        return dict(zip(("ls_provider", "ls_model_name"), self.name_as.split(":"), strict=True))

    def _generate(self, messages: Messages, *stop: Any, **options: Any) -> Any:
        self.requests.append([message for message in messages if message.type != "system"])
        return super()._generate(messages)


def requests_of(memory: proctor.Memory, model: str, turns: int) -> list[Messages]:
    """Each call of a generated thread, as the middleware sends it. Every third turn asks about an earlier thread."""
    past, rng = planted_thread(0, _REMEMBERED_TURNS), random.Random(0)
    memory.add_history(past.messages[:-1], user=model, session="past")
    facts, script = rng.sample(past.facts, len(past.facts)), planted_thread(1, turns).messages[:-1]
    replies = (one.model_copy(update={"usage_metadata": _USAGE}) for one in script if isinstance(one, AIMessage))
    results = (message.text for message in script if message.type == "tool")

    @tool
    def search(query: str) -> str:
        """Search the company's records."""
        return next(results)

    provider = _Provider(name_as=model, messages=replies)
    middleware: list[Any] = [proctor.MemoryMiddleware(memory)]
    agent = create_agent(provider, [search], middleware=middleware, checkpointer=InMemorySaver())
    for said in (message for message in script if message.type == "human"):
        is_question = rng.randrange(_TURNS_PER_QUESTION) == 0 and facts
        state: Any = {"messages": [HumanMessage(f"How much does {facts.pop().depot} hold?") if is_question else said]}
        agent.invoke(state, {"configurable": {"user_id": model, "thread_id": "now"}})
    return provider.requests


def turns_with_a_recall(requests: list[Messages]) -> int:
    return sum(request[-1].type == "human" and any(map(_is_recall, request)) for request in requests)


def compare(requests: list[Messages], model: str) -> list[Cost]:
    appended = list(_appended(requests))
    if "gemini" in model:
        return [_cost("append-only", appended, model, _anywhere), _cost("changed", requests, model, _anywhere)]
    return [
        _cost("append-only", appended, model, _at_the_end),
        _cost("changed", requests, model, _at_the_marks),
        _cost("changed, without Proctor's marks", requests, model, _at_the_end),
    ]


def _anywhere(request: Messages) -> range:
    return range(len(request) + 1)


def _at_the_end(request: Messages) -> list[int]:
    return [len(request)]


def _at_the_marks(request: Messages) -> list[int]:
    marked = [
        length
        for length, message in enumerate(request, 1)
        if any(isinstance(block, dict) and _MARKS & block.keys() for block in message.content)
    ]
    return [*marked[-_MOST_MARKS:], len(request)]


def _is_recall(message: BaseMessage) -> bool:
    return message.additional_kwargs.get(SOURCE) == RECALL


def _appended(requests: list[Messages]) -> Iterator[Messages]:
    """The same calls if every recall and picture stayed where it was first sent."""
    kept: Messages = []
    for request in requests:
        seen, is_new_turn = {one.id for one in kept}, request[-1].type == "human"
        kept = kept + [one for one in request if (is_new_turn if _is_recall(one) else one.id not in seen)]
        yield kept


def _identity(message: BaseMessage) -> int:
    """A mark is no part of what is cached."""
    files = [block for block in message.content if isinstance(block, dict) and block["type"] != "text"]
    return hash(str((message.type, message.text, files, getattr(message, "tool_calls", ()))))


def _cost(history: str, requests: list[Messages], model: str, kept: Kept) -> Cost:
    prices, count = PriceList(), Methods(0, model, extract).tokens
    cache, sizes, calls = set[int](), dict[int, int](), list[tuple[int, int]]()
    for request in requests:
        keys = list(map(_identity, request))
        sizes |= {key: count([message]) for key, message in zip(keys, request, strict=True) if key not in sizes}
        starts = [0, *accumulate(keys, lambda before, key: hash((before, key)))]
        tokens = list(accumulate((sizes[key] for key in keys), initial=_PREAMBLE))
        found = (length for start, length in zip(starts, tokens, strict=True) if start in cache)
        calls.append((tokens[-1], max(found, default=0)))
        cache |= {starts[length] for length in kept(request)}
    warm = [
        prices.usd(model, input_tokens=sent, cached_tokens=cached, cache_write_tokens=sent - cached)
        for sent, cached in calls
    ]
    cold = [prices.usd(model, input_tokens=sent) for sent, _ in calls]
    return Cost(history, sum(sent for sent, _ in calls), sum(cached for _, cached in calls), _total(warm), _total(cold))


def _total(amounts: Sequence[Decimal | None]) -> Decimal | None:
    return None if None in amounts else sum(filter(None, amounts), Decimal(0))
