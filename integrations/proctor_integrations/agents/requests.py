"""A request's last steps, which `MemoryMiddleware` and `CanvasMiddleware` share whichever is listed first.

Memory needs the whole thread, and the budget has to count what memory adds, so canvases always come second, and the
provider's form last. Each middleware learns of the other from a managed value, which no checkpoint holds.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from langchain.agents.middleware.types import ModelRequest, ModelResponse
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langgraph.config import get_config
from langgraph.managed.base import ManagedValue

from proctor.costs.tokens import count_tokens
from proctor_integrations.agents.messages import Block, blocks_of, is_text, split_turn, text_of
from proctor_integrations.agents.providers import (
    endpoint_of,
    in_dialect,
    rules_for,
    with_cache_breakpoints,
    with_cache_control,
    without_cache_breakpoints,
)
from proctor_integrations.agents.runs import Caller

Request = ModelRequest[Any]
Response = ModelResponse[Any]
Refit = Callable[[Sequence[BaseMessage], BaseChatModel], list[BaseMessage]]

REMEMBERS, FOLDS_PAST = "proctor_remembers", "proctor_folds_past"  # the managed values
# In one request's copy of the state.
CALLER, _LAST_STEP, _REFIT, _FINISHED = "proctor_caller", "proctor_last_step", "proctor_refit", "proctor_finished"
_DELIVERY = "proctor_delivery"
_ATTACHMENT_TOKENS = 1_500
_STAMP = "proctor_prefix"
_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")


class Delivery(BaseCallbackHandler):
    """Learns whether a request reaches a model. A guardrail further in may stop it, perhaps by asking a model too."""

    run_inline = True

    def __init__(self) -> None:
        self.forms: list[Request] = []  # each that middleware has given the request
        self.has_arrived = False

    @contextmanager
    def watching(self, request: Request) -> Iterator[Request]:
        callbacks: Any = get_config()["callbacks"]
        callbacks.add_handler(self)
        try:
            yield _noting(request, _DELIVERY, self)
        finally:
            callbacks.remove_handler(self)
            self.forms.clear()

    def on_chat_model_start(self, serialized: dict[str, Any], messages: list[list[BaseMessage]], **_: Any) -> None:
        received = [message.text for message in messages[0]]
        sent = ([one.text for one in (form.system_message, *form.messages) if one] for form in self.forms)
        self.has_arrived = self.has_arrived or received in sent


class _Adaptable(ModelRequest[Any]):
    """Middleware further in may pass the request to another model, as a fallback does. It then takes its form."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)
        if isinstance(delivery := self.state.get(_DELIVERY), Delivery):
            delivery.forms.append(self)

    def override(self, **overrides: Any) -> Self:
        request: Any = super().override(**overrides)
        if "model" in overrides and (endpoint := endpoint_of(request.model)) != endpoint_of(self.model):
            refit = request.state.get(_REFIT)
            messages = refit(request.messages, request.model) if refit else request.messages
            if _FINISHED in request.state:
                messages = in_dialect(without_cache_breakpoints(messages), rules_for(endpoint))
            request = request.override(messages=messages)
        adapted: Self = request
        return adapted


def constant(value: int) -> type[ManagedValue[int]]:
    class Constant(ManagedValue[int]):
        @staticmethod
        def get(scratchpad: object) -> int:
            return value

    return Constant


def after_memory(request: Request, step: Callable[[Request], Request]) -> Request:
    """Apply `step` now, or leave it for a `MemoryMiddleware` that has yet to see the request."""
    if REMEMBERS in request.state and CALLER not in request.state:
        return _noting(request, _LAST_STEP, step)
    return _finished(step(request))


def memory_is_done(request: Request, caller: Caller | None, refit: Refit) -> Request:
    """`refit` gives the files of composed messages the form that another model takes."""
    request = _noting(_noting(request, CALLER, caller), _REFIT, refit)
    step: Any = request.state.get(_LAST_STEP)
    if step is None and FOLDS_PAST in request.state:  # the canvases are still to come
        return request
    return _finished(step(request) if step else request)


def shows_whole_thread(request: Request) -> bool:
    """False once the earlier turns may be pixels or left out, and so are worth recalling."""
    trigger: Any = request.state.get(FOLDS_PAST)
    if trigger is None:
        return True
    room = trigger // 2  # the rest is for the system prompt, the tools and the recall
    for message in reversed(request.messages):
        attachments = sum(not is_text(block) for block in blocks_of(message))
        room -= count_tokens(f"{message.text}{getattr(message, 'tool_calls', '')}") + attachments * _ATTACHMENT_TOKENS
        if room < 0:
            return False
    return True


def _finished(request: Request) -> Request:
    endpoint = endpoint_of(request.model)
    rules = rules_for(endpoint)
    messages: Any = with_valid_thinking(in_dialect(request.messages, rules), _preamble(request), endpoint)
    if not rules.implicit_cache and _has_a_spare_mark(request):
        messages = with_cache_control(messages)
    if not rules.any_prefix_cached:
        messages = with_cache_breakpoints(messages, request.system_message)
    return _noting(request.override(messages=messages), _FINISHED, True)


def _has_a_spare_mark(request: Request) -> bool:
    """A request may hold four cache marks. LangChain's caching middleware sets three, and Deep Agents' memory one."""
    messages = [*filter(None, [request.system_message]), *request.messages]
    marks = sum("cache_control" in block for one in messages for block in blocks_of(one) if isinstance(block, dict))
    return marks <= ("cache_control" in request.model_settings) and "memory_contents" not in request.state


def _preamble(request: Request) -> object:
    tools = [tool if isinstance(tool, dict) else [tool.name, tool.description] for tool in request.tools]
    return request.system_message.text if request.system_message else "", tools


def _noting(request: Request, key: str, value: object) -> Request:
    fields: dict[str, Any] = vars(request) | {"state": {**request.state, key: value}}
    return _Adaptable(**fields)


# Current Claude models refuse a thinking block once anything ahead of it has changed, and memory does change it: a
# recall lasts one turn, a picture becomes its description, and things are forgotten. So each reply is stamped with a
# digest of the request that it answered, and its thinking is sent back only while that digest holds. The provider's
# `drop_block` setting needs a beta header, and would still be sent thinking about what was forgotten.
def stamp_replies(sent: Request, response: Response) -> None:
    """The middleware nearest to the model stamps first."""
    for reply in response.result:
        if _is_bound(reply, endpoint_of(sent.model)) and _STAMP not in reply.response_metadata:
            prefix = _Prefix(_preamble(sent))
            for message in sent.messages:
                prefix.add(message)
            reply.response_metadata[_STAMP] = prefix.digest


def with_valid_thinking(
    messages: list[BaseMessage], preamble: object, endpoint: str, *, is_steady: bool = True
) -> list[BaseMessage]:
    """A reply with no stamp keeps its thinking only in the latest turn, and only if that turn `is_steady`."""
    if not any(_is_bound(message, endpoint) for message in messages):
        return messages
    start, prefix, valid = len(split_turn(messages)[0]), _Prefix(preamble), []
    for place, message in enumerate(messages):
        stamped = message.response_metadata.get(_STAMP)
        holds = stamped == prefix.digest if stamped else is_steady and place >= start
        kept = message
        if not holds and _is_bound(message, endpoint):
            kept = message.model_copy(update={"content": [one for one in message.content if not _is_thinking(one)]})
        prefix.add(kept)
        valid.append(kept)
    return valid


class _Prefix:
    def __init__(self, preamble: object) -> None:
        self._hash = hashlib.sha256(_encoded(preamble))

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()[:16]

    def add(self, message: BaseMessage) -> None:
        blocks = [text_of(block) if is_text(block) else {**block, "cache_control": 0} for block in blocks_of(message)]
        calls = [getattr(message, name, None) for name in ("tool_calls", "tool_call_id")]
        self._hash.update(_encoded([message.type, blocks, calls]))


def _encoded(value: Any) -> bytes:
    return json.dumps(value, default=str, sort_keys=True).encode()


def _is_bound(message: BaseMessage, endpoint: str) -> bool:
    if not isinstance(message, AIMessage) or not any(map(_is_thinking, blocks_of(message))):
        return False
    return not rules_for(message.response_metadata.get("model_name") or endpoint).free_thinking


def _is_thinking(block: Block) -> bool:
    """LangChain's standard blocks keep a redacted one under `value`."""
    if is_text(block):
        return False
    return _is_thinking(block["value"]) if block.get("type") == "non_standard" else block.get("type") in _THINKING
