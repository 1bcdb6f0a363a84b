import asyncio
from itertools import pairwise

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from proctor import CanvasMiddleware, MemoryMiddleware
from tests.agents.helpers import as_user, calling, say
from tests.canvases.helpers import assert_valid, canvases_in, chat, prose, sent_by, text_in, tokens_of
from tests.fakes import ScriptedChat

DOG = [HumanMessage("My dog is called Biscuit."), AIMessage("Noted.")]
ORDERS = {"alone": "c", "memory first": "mc", "canvases first": "cm"}


@tool
def read(page: int) -> str:
    """Read a page."""
    return prose(700, page)


def stack(order, memory, budget, /, **options):
    built = {"c": CanvasMiddleware(budget, **options), "m": MemoryMiddleware(memory, budget=300)}
    return [built[letter] for letter in ORDERS[order]]


def stored(memory, question):
    return [item.text for item in memory.recall(question, user="ana").evidence if item.kind == "dialogue"]


@pytest.mark.parametrize(("order", "is_async"), [("alone", True), ("memory first", False), ("canvases first", True)])
def test_a_long_tool_loop_fits_and_leaves_the_state_alone(order, is_async, memory):
    memory.add("My dog is called Biscuit.", user="ana")
    model = ScriptedChat(*(calling(("read", {"page": page})) for page in range(8)), "Done.")
    agent = create_agent(model, [read], middleware=stack(order, memory, 3_500), checkpointer=InMemorySaver())
    run = (lambda *given: asyncio.run(agent.ainvoke(*given))) if is_async else agent.invoke
    run({"messages": ["What is my dog called?"]}, as_user())

    for sent in model.calls:
        assert_valid(sent)
        assert tokens_of(sent, tools=model.tools) <= 3_500
        assert "What is my dog called?" in [message.content for message in sent]
        assert ("Biscuit" in text_in(sent)) == (order != "alone")
    # It is folded anew only when a step no longer fits, and never twice running.
    changes = [after[: len(before)] != before for before, after in pairwise(model.calls)]
    assert 0 < sum(changes) <= len(changes) // 2
    assert canvases_in(model.calls[-1]) and model.calls[-1][-1].content == prose(700, 7)
    state = agent.get_state(as_user()).values
    assert not any(key.startswith("proctor") for key in state) and len(state["messages"]) == 18
    assert [one.content for one in state["messages"] if one.type == "tool"] == [prose(700, page) for page in range(8)]


@pytest.mark.parametrize("order", ["memory first", "canvases first"])
def test_what_was_left_out_is_recalled_and_nothing_is_stored_twice(order, memory):
    model = ScriptedChat(prose(600))
    agent = create_agent(model, middleware=stack(order, memory, 1_000, memory=memory), checkpointer=InMemorySaver())
    for said in ("My dog is called Biscuit.", "Go on.", "More.", "Again.", "What is my dog called?"):
        say(agent, said)
    recalled = [one for one in model.calls[-1] if one.additional_kwargs.get("lc_source") == "proctor"]
    assert "Left out" in model.calls[-1][0].text and "Biscuit" in text_in(recalled)
    assert sum("Biscuit" in text for text in stored(memory, "dog called Biscuit")) == 1
    assert "canvas" not in memory.costs().by_operation
    assert memory.forget(user="ana", everything=True) == 5


def test_with_both_an_imported_thread_and_dropped_results_are_stored(memory):
    call = calling(("read", {}))
    result = ToolMessage("The ferry leaves at noon.", tool_call_id=call.tool_calls[0]["id"])
    sent_by(
        stack("canvases first", memory, 1_000, memory=memory),
        [DOG[0], call, result, DOG[1], *chat(20), HumanMessage("So?")],
    )
    assert sum("Biscuit" in text for text in stored(memory, "dog called Biscuit")) == 1
    assert sum("ferry" in text for text in stored(memory, "ferry leaves")) == 1


def test_alone_it_stores_what_is_left_out_once_and_keeps_the_ledger(memory):
    def thread():
        return [*(one.model_copy(update={"id": None}) for one in DOG), *chat(8), HumanMessage("So?")]

    for _ in range(2):  # as after a restart
        sent = sent_by([CanvasMiddleware(600, memory=memory)], thread())
    assert "Biscuit" not in text_in(sent) and any("Biscuit" in text for text in stored(memory, "dog called Biscuit"))
    assert not memory.recall("dog called Biscuit", user="ben").evidence
    assert memory.costs().by_operation["canvas"].tokens == 220

    memory.forget(user="ana", id=memory.recall("dog called Biscuit", user="ana").evidence[0].turn)
    sent_by([CanvasMiddleware(600, memory=memory)], thread())
    assert not any("Biscuit" in text for text in stored(memory, "dog called Biscuit"))
    assert memory.forget(user="ana", everything=True) == len(thread()) - (len(sent) - 1) - 1


def test_alone_it_needs_no_user():
    model = ScriptedChat()
    create_agent(model, middleware=[CanvasMiddleware(3_000)]).invoke({"messages": [*chat(20), HumanMessage("So?")]})
    assert canvases_in(model.calls[0])
