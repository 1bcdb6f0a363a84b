import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from proctor import MemoryState, ProctorError, memory_tools, recall_graph, recall_node, remember_node, with_memory
from tests.agents.helpers import as_user, calling, checkpointed, say, shows
from tests.fakes import ScriptedChat, colour_of
from tests.samples import photo

COLOUR = "What colour is the ball in blue.png?"


def build(memory, model, recall, saver=None, schema=MemoryState):
    graph = StateGraph(schema)
    graph.add_node("recall", recall(memory, model=model))
    graph.add_node("answer", lambda state: {"messages": [model.invoke(with_memory(memory, state))]})
    graph.add_node("tools", ToolNode(memory_tools(memory)))
    graph.add_node("remember", remember_node(memory))
    graph.add_edge(START, "recall").add_edge("recall", "answer").add_edge("tools", "answer")
    graph.add_conditional_edges("answer", tools_condition, {"tools": "tools", "__end__": "remember"})
    return graph.compile(checkpointer=saver)


@pytest.mark.parametrize("recall", [recall_node, recall_graph])
def test_a_hand_built_graph_recalls_looks_and_remembers_by_reference(memory, saver, balls, recall):
    model = ScriptedChat(calling(("look", {"what": "red.png"})), "Blue.")
    say(build(memory, model, recall, saver), COLOUR)
    assert [[colour_of(image) for image in call] for call in model.images] == [["blue"], ["blue", "red"]]
    assert not any(sign in checkpointed(saver) for sign in (b"gravel", b"/9j/", b"JFIF"))
    assert memory.turns(user="ana", session="t1")[0].text == f"User: {COLOUR}\nAssistant: Blue."
    assert (memory.costs().queries, memory.costs().by_step["answer"].tokens) == (1, 220)


async def test_the_subgraph_streams_the_steps_of_the_query(memory, balls):
    graph = build(memory, ScriptedChat(), recall_graph, InMemorySaver())
    stream = graph.astream({"messages": [COLOUR]}, as_user(), stream_mode="updates", subgraphs=True)
    assert {"retrieve", "look", "answer", "remember"} <= {node async for _, update in stream for node in update}


def test_a_recall_does_not_change_when_its_picture_is_read(memory):
    memory.add(files=[photo()], user="ana")
    sent = []
    graph = StateGraph(MemoryState).add_sequence(
        [
            ("recall", recall_node(memory)),
            ("before", lambda state: sent.append(with_memory(memory, state))),
            ("flush", lambda _: memory.flush() or None),
            ("after", lambda state: sent.append(with_memory(memory, state))),
        ]
    )
    say(graph.add_edge(START, "recall").compile(), "Which photo did I send?")
    assert sent[0] == sent[1] and ".png" in sent[0][0].text


def test_a_state_with_no_place_for_the_recall_is_explained(memory):
    with pytest.raises(ProctorError, match="MemoryState"):
        say(build(memory, ScriptedChat(), recall_node, schema=MessagesState), "Hello.")


def test_a_hand_built_graph_keeps_uploads_out_of_its_recall_and_forgets_an_edited_turn(memory, saver):
    graph = build(memory, model := ScriptedChat(), recall_node, saver)
    say(graph, "Hello.")
    before = {"configurable": graph.get_state(as_user()).config["configurable"] | {"user_id": "ana"}}
    say(graph, shows("My dog is called Rex.", photo()))
    assert all(len(str(state.values.get("recalled"))) < 2_000 for state in graph.get_state_history(as_user()))
    graph.invoke({"messages": ["My dog is called Biscuit."]}, before)
    assert "Rex" not in model.prompts[-1] and len(memory.turns(user="ana")) == 2
