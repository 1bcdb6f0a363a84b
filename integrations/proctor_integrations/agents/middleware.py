"""`MemoryMiddleware`: memory for `create_agent`, in one line."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NotRequired, Unpack

from cachetools import TTLCache
from langchain.agents.middleware.types import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    OmitFromInput,
    PrivateStateAttr,
    ToolCallRequest,
)
from langchain_core.messages import LC_ID_PREFIX, BaseMessage
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime
from langgraph.types import Command

from proctor import forks
from proctor.errors import ModelError, StoreError
from proctor_graphs.memory import Memory
from proctor_graphs.query.options import DEFAULT_BUDGET
from proctor_integrations.agents.actions import FILE_BUDGET
from proctor_integrations.agents.messages import whole_turn
from proctor_integrations.agents.providers import Reader, reader_for
from proctor_integrations.agents.references import Recalled, recalled_in
from proctor_integrations.agents.requests import (
    Request,
    Response,
    constant,
    memory_is_done,
    stamp_replies,
    surely_shown,
)
from proctor_integrations.agents.runs import Caller, RunOptions
from proctor_integrations.agents.steps import OnError, Steps, noting, question_key, unrecalled
from proctor_integrations.agents.thread_view import refitted
from proctor_integrations.agents.tools import Toolbox
from proctor_integrations.agents.turns import worth_keeping


class RememberingState(AgentState[Any]):
    recalled: NotRequired[Annotated[Recalled, PrivateStateAttr]]
    memory_warnings: NotRequired[Annotated[list[str], OmitFromInput]]
    proctor_remembers: NotRequired[Annotated[int, PrivateStateAttr, constant(True)]]


@dataclass(frozen=True)
class _Call:
    request: Request  # with what was recalled
    caller: Caller | None
    turn: list[BaseMessage]
    recalled: Recalled
    reader: Reader


class MemoryMiddleware(AgentMiddleware[RememberingState, Any, Any]):
    """Recalls once for each user message, before the model is called, and remembers the turn when it ends.

    The user is the one who signed in to LangGraph Server, or else `user_id` in the run's context or in
    `config["configurable"]`. What went wrong with a turn's files is in the result's `memory_warnings`.

    Args:
        memory: Where to remember. Its policy decides when pictures are sent.
        budget: The most remembered text for one turn, in tokens.
        file_budget: The same for a question about a whole file, and for one call of the tool that reads files.
        on_error: When the store fails, "raise", or "continue" without memory. It is logged either way.
        options: Who the user is, what a run may read, and what is kept of it. See `RunOptions`.
    """

    state_schema = RememberingState

    def __init__(
        self,
        memory: Memory,
        *,
        budget: int = DEFAULT_BUDGET,
        file_budget: int = FILE_BUDGET,
        on_error: OnError = "raise",
        **options: Unpack[RunOptions],
    ) -> None:
        self._steps = Steps(memory, options, budget=budget, file_budget=file_budget, on_error=on_error)
        self._toolbox = Toolbox(self._steps)
        self.tools = self._toolbox.tools
        # A recall reaches the state only with the model's reply. Until then, a retry finds it here.
        self._unanswered: TTLCache[str, Recalled] = TTLCache(maxsize=1_024, ttl=600)
        self._lock = forks.Lock()

    @property
    def name(self) -> str:
        """Deep Agents has a MemoryMiddleware of its own, and replaces middleware by name."""
        return f"Proctor{type(self).__name__}"

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> ExtendedModelResponse[Any]:
        call = self._prepare(request)
        try:
            response = handler(sent := self._outgoing(call))
        except Exception as error:
            self._rescue(call, error)
            raise
        return self._finish(call, sent, response)

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> ExtendedModelResponse[Any]:
        call = await asyncio.to_thread(self._prepare, request)
        try:
            response = await handler(sent := await asyncio.to_thread(self._outgoing, call))
        except Exception as error:
            await asyncio.to_thread(self._rescue, call, error)
            raise
        return await asyncio.to_thread(self._finish, call, sent, response)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        with self._steps.callers.lent():
            return handler(self._toolbox.routed(request))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        with self._steps.callers.lent():
            return await handler(self._toolbox.routed(request))

    def after_agent(self, state: RememberingState, runtime: Runtime[Any]) -> dict[str, Any]:
        return self._steps.close(self._steps.callers.current(), state["messages"], state)

    async def aafter_agent(self, state: RememberingState, runtime: Runtime[Any]) -> dict[str, Any]:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _prepare(self, request: Request) -> _Call:
        steps, recalled = self._steps, recalled_in(request.state)
        caller, reader = steps.callers.current(), reader_for(steps.engine, request.model)
        # From the state, since middleware further out may have summarised the request.
        turn = whole_turn(request.state["messages"], recalled["turn"] if recalled else [])
        if not recalled or recalled["question"] != question_key(caller, turn):
            blank = unrecalled(question_key(caller, turn), reader, recalled)
            with self._lock:
                recalled = self._unanswered.get(blank["question"])
            recalled = recalled or steps.recall(caller, request.messages, blank, surely_shown(request))
            with self._lock:
                self._unanswered[blank["question"]] = recalled
        composed = steps.compose(caller, request.messages, recalled, reader)
        messages: Any = composed.messages
        request = request.override(messages=messages, tools=self._toolbox.offered(request, caller, recalled, reader))
        return _Call(request, caller, turn, noting(recalled, composed.warnings), reader)

    def _outgoing(self, call: _Call) -> Request:
        return memory_is_done(call.request, call.caller, partial(refitted, self._steps.engine))

    def _rescue(self, call: _Call, error: Exception) -> None:
        """The run may end here, so what the user sent is stored now. The finished turn would take its place."""
        if call.caller and not isinstance(error, GraphBubbleUp):
            with suppress(StoreError, ModelError):  # it is logged, and must not hide the model's own failure
                self._steps.remember(call.caller, call.turn, call.recalled)
                self._steps.withdraw(call.recalled)

    def _finish(self, call: _Call, sent: Request, response: Response) -> ExtendedModelResponse[Any]:
        with self._lock:
            self._unanswered.pop(call.recalled["question"], None)
        stamp_replies(sent, response)
        recalled = call.recalled
        if call.caller:
            for reply in response.result:
                self._steps.settle(call.caller, recalled, call.request.messages, reply, call.reader["asked"])
            if not any(map(_is_from_a_model, response.result)):
                self._steps.withdraw(recalled)
            recalled = recalled | {"turn": worth_keeping(call.caller, call.turn)}
        return ExtendedModelResponse(response, Command(update={"recalled": recalled}))


def _is_from_a_model(reply: BaseMessage) -> bool:
    """Middleware can write a reply too, as a retry does when it gives up."""
    return bool(reply.response_metadata or getattr(reply, "usage_metadata", None)) or LC_ID_PREFIX in (reply.id or "")
