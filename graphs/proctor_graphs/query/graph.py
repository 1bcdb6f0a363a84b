"""The query graph. `recall` and `ask` take the same path until the evidence has been judged."""

from typing import Literal

from langgraph.graph import END, START, StateGraph

from proctor_graphs.parts import Graph, Parts
from proctor_graphs.query.escalation import Escalation
from proctor_graphs.query.gate import Gate
from proctor_graphs.query.reader import Reading
from proctor_graphs.query.results import Results
from proctor_graphs.query.retrieval import Retrieval
from proctor_graphs.query.state import QueryState


def build_query_graph(parts: Parts) -> Graph:
    retrieval, gate, reading, graph = Retrieval(parts), Gate(parts), Reading(parts), StateGraph(QueryState)
    graph.add_sequence([retrieval.understand, retrieval.retrieve, retrieval.rank])
    graph.add_sequence([gate.judge_evidence, gate.pack, gate.decide])
    graph.add_sequence([reading.draft, reading.judge_answer])
    graph.add_node(Escalation(parts).look)
    graph.add_sequence([reading.answer, Results(parts).record])
    graph.add_edge(START, "understand")
    graph.add_conditional_edges("rank", _after_retrieval)
    graph.add_conditional_edges("decide", _after_evidence)
    graph.add_conditional_edges("judge_answer", _after_draft)
    graph.add_conditional_edges("look", _after_looking)
    graph.add_edge("record", END)
    return graph.compile(checkpointer=False, name="proctor_query")


def _after_retrieval(state: QueryState) -> Literal["judge_evidence", "pack"]:
    return "judge_evidence" if state["ranked"] else "pack"


def _after_evidence(state: QueryState) -> Literal["look", "draft", "record"]:
    """Evidence that already shows text cannot serve skips the draft, and pays once."""
    if state["wants_pixels"]:
        return "look"
    return "draft" if state["request"].answering and state["packed"].quotes else "record"


def _after_draft(state: QueryState) -> Literal["look", "record"]:
    return "look" if state["wants_pixels"] else "record"


def _after_looking(state: QueryState) -> Literal["answer", "record"]:
    """With nothing new to show, the reader is not asked a second time."""
    has_news = bool(state.get("images")) or ("reply" not in state and bool(state["packed"].text))
    return "answer" if state["request"].answering and has_news else "record"
