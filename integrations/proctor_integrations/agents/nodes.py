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
from proctor_integrations.agents.actions import FILE_BUDGET
from proctor_integrations.agents.messages import split_turn, whole_turn
from proctor_integrations.agents.providers import Reader, in_dialect, reader_for, rules_for
from proctor_integrations.agents.references import Recalled, field_of, recalled_in
from proctor_integrations.agents.requests import with_valid_thinking
from proctor_integrations.agents.runs import Caller, RunOptions
from proctor_integrations.agents.steps import OnError, Steps, question_key, unrecalled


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
        caller, recalled = steps.callers.current(), recalled_in(state)
        blank = _blank(caller, state, reader)
        if not recalled or recalled["question"] != blank["question"]:
            recalled = steps.recall(caller, _messages(state), blank)
        return {"recalled": recalled}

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
        blank = _blank(caller := steps.callers.current(), state, reader)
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
    messages = in_dialect(composed.messages, rules_for(reader["endpoint"]))
    return with_valid_thinking(messages, None, reader["endpoint"], is_steady=composed.is_steady)


def remember_node(memory: Memory, *, on_error: OnError = "raise", **options: Unpack[RunOptions]) -> Node:
    """Stores the latest turn, and joins the usage of its replies to its recall. It belongs last in the graph."""
    steps = Steps(memory, options, on_error=on_error)

    def remember(state: Any) -> dict[str, Any]:
        caller, messages, recalled = steps.callers.current(), _messages(state), recalled_in(state)
        update = steps.close(caller, messages, state)
        asked = whole_turn(messages, recalled["turn"]) if recalled else []
        if caller and recalled and asked and recalled["question"] == question_key(caller, asked):
            turn = split_turn(messages)[1]
            for place, reply in enumerate(turn):
                steps.settle(caller, recalled, turn[:place], reply, recalled["reader"]["asked"])
            update["recalled"] |= {"question": "", "entry": None}  # so that no usage is counted twice
        return update

    return remember


def _blank(caller: Caller | None, state: Any, reader: Reader) -> Recalled:
    before = recalled_in(state)
    turn = whole_turn(_messages(state), before["turn"] if before else [])
    return unrecalled(question_key(caller, turn), reader, before) | {
        "turn": [one for one in turn if one.type == "human"]
    }


def _messages(state: Any) -> list[BaseMessage]:
    if (messages := field_of(state, "messages")) is None:
        raise InputError("The graph's state has no messages. Derive it from MemoryState.")
    return to_messages(messages)
