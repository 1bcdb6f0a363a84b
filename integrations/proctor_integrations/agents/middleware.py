"""`MemoryMiddleware`: memory for `create_agent`, in one line."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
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
from langchain_core.messages import AIMessage, BaseMessage
from langgraph.runtime import Runtime
from langgraph.types import Command
from pydantic_core import to_json

from proctor import forks
from proctor.errors import ModelError, StoreError
from proctor.ingest.messages import to_messages
from proctor_graphs.memory import Memory
from proctor_graphs.query.options import DEFAULT_BUDGET
from proctor_integrations.agents.graph_run import RunEnd, at_run_end, hooks_follow
from proctor_integrations.agents.messages import (
    FROM_TOOL,
    SOURCE,
    blocks_of,
    is_from_model,
    is_from_tool,
    is_from_user,
    split_turn,
    upload_in,
)
from proctor_integrations.agents.providers import Reader, reader_for
from proctor_integrations.agents.recalls import Recalled, given_in, refitted
from proctor_integrations.agents.requests import (
    Delivery,
    Request,
    Response,
    constant,
    memory_is_done,
    shows_whole_thread,
    stamp_replies,
)
from proctor_integrations.agents.runs import Caller, RunOptions
from proctor_integrations.agents.steps import FILE_BUDGET, OnError, OpenTurn, Steps, noting
from proctor_integrations.agents.tools import Toolbox
from proctor_integrations.agents.turns import discard, discard_first_attempt, index_later


class RememberingState(AgentState[Any]):
    recalled: NotRequired[Annotated[Recalled, PrivateStateAttr]]
    memory_warnings: NotRequired[Annotated[list[str], OmitFromInput]]
    proctor_remembers: NotRequired[Annotated[int, PrivateStateAttr, constant(True)]]
    proctor_run_end: NotRequired[Annotated[None, PrivateStateAttr, RunEnd]]


@dataclass(frozen=True)
class _Call:
    request: Request  # with what was recalled
    caller: Caller | None
    turn: list[BaseMessage]
    saved: Recalled | None  # what the state holds of the turn; None at its first call
    recalled: Recalled
    reader: Reader
    delivery: Delivery = field(default_factory=Delivery)


class MemoryMiddleware(AgentMiddleware[RememberingState, Any, Any]):
    """Recalls once for each user message, before the model is called, and remembers the turn however it ends.

    The user is the one who signed in to LangGraph Server, or else `user_id` in the run's context or in
    `config["configurable"]`. What went wrong with a turn's files is in the result's `memory_warnings`.
    The model also gets the tools search_memory, look, read_attachment and query_table, where they can serve.

    Args:
        memory: Where to remember. Its policy decides when pictures are sent.
        budget: The most remembered text for one turn, in tokens, and for each search or query of a table.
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
        self._unanswered: TTLCache[tuple[str, str, str], Recalled] = TTLCache(maxsize=1_024, ttl=600)
        self._lock = forks.Lock()

    @property
    def name(self) -> str:
        """Deep Agents has a MemoryMiddleware of its own, and replaces middleware by name."""
        return f"Proctor{type(self).__name__}"

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> ExtendedModelResponse[Any]:
        call = self._prepare(request)
        try:
            with call.delivery.watching(self._outgoing(call)) as sent:
                response = handler(sent)
        except BaseException:
            self._rescue(call)
            raise
        return self._finish(call, sent, response)

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> ExtendedModelResponse[Any]:
        call = await asyncio.to_thread(self._prepare, request)
        try:
            with call.delivery.watching(await asyncio.to_thread(self._outgoing, call)) as sent:
                response = await handler(sent)
        except BaseException:  # a stream that is closed cancels the call
            await asyncio.shield(asyncio.to_thread(self._rescue, call))
            raise
        return await asyncio.to_thread(self._finish, call, sent, response)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        with self._steps.callers.lent():
            return _as_a_tools(handler(self._toolbox.routed(request)), request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        with self._steps.callers.lent():
            return _as_a_tools(await handler(self._toolbox.routed(request)), request)

    def after_agent(self, state: RememberingState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        steps, caller = self._steps, self._steps.callers.current()
        recalled = before = steps.current_turn(caller, state["messages"], state)
        if caller and hooks_follow():  # a guardrail among them may yet rewrite the reply, or raise
            at_run_end(partial(self._close, caller))
            if recalled:
                recalled = steps.remember(caller, steps.open_turn(recalled).messages, recalled, is_finished=False)
        elif caller:
            recalled = self._close(caller, state)
        update: dict[str, Any] = {"recalled": recalled} if recalled != before else {}
        if (warnings := recalled["warnings"] if recalled else []) or state.get("memory_warnings"):
            update["memory_warnings"] = warnings
        return update or None

    async def aafter_agent(self, state: RememberingState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _prepare(self, request: Request) -> _Call:
        steps, thread = self._steps, request.state["messages"]  # middleware further out may have changed the request's
        caller, reader = steps.callers.current(), reader_for(steps.engine, request.model)
        at_run_end(None)  # an after_agent hook may have sent the run back to the model
        recalled = saved = steps.current_turn(caller, thread, request.state)
        if recalled is None:
            blank = steps.begin(caller, thread, request.state, reader) | {"sees_thread": shows_whole_thread(request)}
            with self._lock:
                recalled = self._unanswered.get(_retry_key(blank))
            recalled = recalled or steps.recall(caller, request.messages, blank)
            with self._lock:
                self._unanswered[_retry_key(blank)] = recalled
        composed = steps.compose(caller, request.messages, recalled, reader)
        messages: Any = composed.messages
        request = request.override(messages=messages, tools=self._toolbox.offered(request, caller, recalled, reader))
        turn = steps.whole_turn(thread, recalled)
        return _Call(request, caller, turn, saved, noting(recalled, composed.warnings), reader)

    def _outgoing(self, call: _Call) -> Request:
        return memory_is_done(call.request, call.caller, partial(refitted, self._steps.engine))

    def _rescue(self, call: _Call) -> None:
        """The run may end here. If no model got the request, a guardrail stopped it, and nothing more is stored."""
        if call.caller:
            with suppress(StoreError, ModelError):  # it is logged, and must not hide the model's own failure
                if call.delivery.has_arrived:
                    self._keep(call, call.caller)
                    index_later(self._steps.engine)
                self._steps.withdraw(call.recalled)

    def _finish(self, call: _Call, sent: Request, response: Response) -> ExtendedModelResponse[Any]:
        steps, recalled, caller = self._steps, call.recalled, call.caller
        with self._lock:
            self._unanswered.pop(_retry_key(recalled), None)
        stamp_replies(sent, response)
        is_answered = any(map(is_from_model, response.result))
        if caller:
            for reply in response.result:
                steps.settle(caller, recalled, call.request.messages, reply, call.reader["asked"])
            if not is_answered:
                steps.withdraw(recalled)
        if not (is_answered or call.delivery.has_arrived):  # a guardrail answered in the model's stead
            return ExtendedModelResponse(response)
        steps.hold(recalled, OpenTurn(call.turn, frozenset(reply.id for reply in response.result)))
        was_summarised = call.turn[:1] and call.turn[0].id not in {one.id for one in call.request.state["messages"]}
        if caller and (call.saved is None or was_summarised):
            recalled = self._keep(call, caller)
            if any(getattr(reply, "tool_calls", None) for reply in response.result):
                index_later(steps.engine)  # otherwise the finished turn is about to take this one's place
        update: Command[Any] | None = Command(update={"recalled": recalled}) if recalled != call.saved else None
        return ExtendedModelResponse(response, update)

    def _keep(self, call: _Call, caller: Caller) -> Recalled:
        """Store what the model was sent of the turn, since no hook is called if the run fails or is abandoned."""
        recalled = self._steps.remember(caller, call.turn, call.recalled, is_finished=False)
        if call.saved is None:
            with self._steps.guarded("An earlier attempt at the turn could not be removed"):
                discard_first_attempt(self._steps.engine, caller, recalled["turn"])
        return recalled

    def _close(self, caller: Caller, state: Mapping[str, Any]) -> Recalled | None:
        """Store the finished turn, as the guardrails have left it."""
        steps, messages = self._steps, state["messages"]
        recalled, latest = steps.current_turn(caller, messages, state), split_turn(messages)[1]
        if recalled is None and any(map(is_from_model, latest)):  # from a cache, or before this was in the agent
            recalled = steps.begin(caller, messages, state, reader_for(steps.engine, None))
        if recalled is None:  # the input was blocked, so what store_uploads took of it goes too
            uploads = (one for one in latest if is_from_user(one) and any(map(upload_in, blocks_of(one))))
            with steps.guarded("A blocked upload could not be removed"):
                discard(steps.engine, caller, list(filter(None, map(caller.turn_id, uploads))))
            return None
        turn = _with_answer(steps.whole_turn(messages, recalled), steps.open_turn(recalled), state)
        return steps.remember(caller, turn, recalled, is_finished=True)


def _retry_key(recalled: Recalled) -> tuple[str, str, str]:
    return recalled["caller"], recalled["turn"], recalled["question"]


def _with_answer(turn: list[BaseMessage], sent: OpenTurn, state: Mapping[str, Any]) -> list[BaseMessage]:
    """With a structured answer as the last reply, and without tools' results that a guardrail kept from the model."""
    if turn and turn[-1].type == "tool" and (answer := state.get("structured_response")) is not None:
        return [*turn, AIMessage(to_json(answer, fallback=str).decode())]
    if turn and turn[-1].type == "ai" and not is_from_model(turn[-1]):
        passed = {message.id for message in sent.messages}
        blocked = list(takewhile(lambda one: is_from_tool(one) and one.id not in passed, reversed(turn[:-1])))
        return [message for message in turn if message not in blocked or given_in(message, "forgot")]
    return turn


def _as_a_tools(result: Any, request: ToolCallRequest) -> Any:
    """A tool may put a message in the user's role in the state. It is marked, so that it is never taken for theirs."""
    if not (isinstance(result, Command) and isinstance(result.update, dict) and result.update.get("messages")):
        return result
    theirs = {message.id for message in request.state["messages"] if message.id}

    def marked(message: BaseMessage) -> BaseMessage:
        if not is_from_user(message) or message.id in theirs:
            return message
        return message.model_copy(update={"additional_kwargs": {**message.additional_kwargs, SOURCE: FROM_TOOL}})

    messages = list(map(marked, to_messages(result.update["messages"])))
    return replace(result, update=result.update | {"messages": messages})
