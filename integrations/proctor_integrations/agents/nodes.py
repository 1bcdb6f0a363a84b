"""Memory for a hand-built `StateGraph`. Under `ainvoke`, LangGraph runs these nodes in threads."""

from typing import Any, NotRequired, Protocol, TypedDict, Unpack

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langgraph.graph import END, START, MessagesState, StateGraph

from proctor.errors import InputError
from proctor.ingest.messages import to_messages
from proctor_graphs.memory import Memory
from proctor_graphs.parts import Graph
from proctor_graphs.query.options import DEFAULT_BUDGET
from proctor_graphs.query.state import QueryState, RunLog
from proctor_integrations.agents.messages import split_turn
from proctor_integrations.agents.providers import in_dialect, reader_for, rules_for, with_cache_breakpoints
from proctor_integrations.agents.recalls import Recalled, field_of, recalled_in
from proctor_integrations.agents.requests import with_valid_thinking
from proctor_integrations.agents.runs import RunOptions
from proctor_integrations.agents.steps import FILE_BUDGET, OnError, Steps


class MemoryState(MessagesState):
    """The messages, a reference to what was recalled for the latest of them, and what went wrong with its files."""

    recalled: NotRequired[Recalled | None]
    memory_warnings: NotRequired[list[str]]


class Node(Protocol):
    def __call__(self, state: Any) -> dict[str, Any]: ...


class _Found(TypedDict):
    recalled: NotRequired[Any]


class _Question(_Found):
    messages: list[Any]


class _Searching(QueryState, _Question):
    pass


def recall_node(
    memory: Memory,
    *,
    model: BaseChatModel | None = None,
    budget: int = DEFAULT_BUDGET,
    file_budget: int = FILE_BUDGET,
    on_error: OnError = "raise",
    **options: Unpack[RunOptions],
) -> Node:
    """Sets `recalled`, once for each user message. `model` is the one that will read it."""
    steps = Steps(memory, options, budget=budget, file_budget=file_budget, on_error=on_error)
    reader = reader_for(steps.engine, model)

    def recall(state: Any) -> dict[str, Any]:
        caller, messages = steps.callers.current(), _messages(state)
        if steps.current_turn(caller, messages, state):
            return {}
        return {"recalled": steps.recall(caller, messages, steps.begin(caller, messages, state, reader))}

    return recall


def recall_graph(
    memory: Memory,
    *,
    model: BaseChatModel | None = None,
    budget: int = DEFAULT_BUDGET,
    file_budget: int = FILE_BUDGET,
    **options: Unpack[RunOptions],
) -> Graph:
    """`recall_node` as a subgraph, whose steps show in traces, drawings and streams. They are never checkpointed."""
    steps = Steps(memory, options, budget=budget, file_budget=file_budget)
    reader = reader_for(steps.engine, model)

    def read_thread(state: _Searching) -> dict[str, Any]:
        blank = steps.begin(caller := steps.callers.current(), _messages(state), state, reader)
        asked = {"request": steps.request(caller, _messages(state), blank), "log": RunLog()} if caller else {}
        return {"recalled": blank, **asked}

    def refer(state: _Searching) -> dict[str, Any]:
        return {"recalled": steps.filled(state["recalled"], state["outcome"])}

    graph = StateGraph(_Searching, input_schema=_Question, output_schema=_Found)
    graph.add_node(read_thread).add_node("query", steps.engine.query_graph).add_node(refer)
    graph.add_conditional_edges("read_thread", lambda state: "query" if "request" in state else END, ["query", END])
    graph.add_edge(START, "read_thread").add_edge("query", "refer")
    return graph.compile(checkpointer=False, name="proctor_recall")


def with_memory(
    memory: Memory, state: Any, *, on_error: OnError = "raise", **options: Unpack[RunOptions]
) -> list[BaseMessage]:
    """The messages to send to the model: the thread, with what was recalled. Do not put them back in the state."""
    if not (recalled := recalled_in(state)):
        raise InputError("The state has no recall. Derive it from MemoryState, and run recall_node before this node.")
    if recalled["shares"] and "shared" not in options:  # a client can write to the state, so it grants nothing
        raise InputError("The recall read shared memory. Pass with_memory the same shared= as recall_node.")
    steps, reader = Steps(memory, options, on_error=on_error), recalled["reader"]
    composed = steps.compose(steps.callers.current(), _messages(state), recalled, reader)
    rules = rules_for(reader["endpoint"])
    messages = in_dialect(composed.messages, rules)
    if not rules.any_prefix_cached:
        messages = with_cache_breakpoints(messages)
    return with_valid_thinking(messages, None, reader["endpoint"], is_steady=composed.is_steady)


def remember_node(memory: Memory, *, on_error: OnError = "raise", **options: Unpack[RunOptions]) -> Node:
    """Stores the latest turn, and joins the usage of its replies to its recall. It belongs last in the graph."""
    steps = Steps(memory, options, on_error=on_error)

    def remember(state: Any) -> dict[str, Any]:
        if (caller := steps.callers.current()) is None:
            return {"memory_warnings": []} if field_of(state, "memory_warnings") else {}
        messages = _messages(state)
        if recalled := steps.current_turn(caller, messages, state):
            turn = split_turn(messages)[1]
            for place, reply in enumerate(turn):
                steps.settle(caller, recalled, turn[:place], reply, recalled["reader"]["asked"])
        recalled = recalled or steps.begin(caller, messages, state, reader_for(steps.engine, None))
        recalled = steps.remember(caller, steps.whole_turn(messages, recalled), recalled, is_finished=True)
        update: dict[str, Any] = {"recalled": recalled | {"question": "", "entry": None}}  # no usage counts twice
        if recalled["warnings"] or field_of(state, "memory_warnings"):
            update["memory_warnings"] = recalled["warnings"]
        return update

    return remember


def _messages(state: Any) -> list[BaseMessage]:
    if (messages := field_of(state, "messages")) is None:
        raise InputError("The graph's state has no messages. Derive it from MemoryState.")
    return to_messages(messages)
