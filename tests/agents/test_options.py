"""Who a run is for, what it may read, and what is kept of it."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from proctor import (
    CanvasMiddleware,
    File,
    InputError,
    MemoryMiddleware,
    MemoryRetriever,
    MemoryState,
    memory_tools,
    recall_graph,
    recall_node,
    remember_node,
    store_uploads,
    with_memory,
)
from tests.agents.helpers import as_user, calling, checkpointed, say, shows, tools_of, weather
from tests.canvases.helpers import chat
from tests.fakes import ScriptedChat, colour_of
from tests.samples import pdf, photo
from tests.test_docs import DOCS, examples
from tests.test_docs import run as run_examples  # noqa: F401 - a fixture

DOG, LEAVE = "What is my dog called?", "How many days of annual leave do staff get?"


@tool
def lookup() -> str:
    """An order's status."""
    return "Order 7 ships on Friday."


def run(agent, text, **configurable):
    return agent.invoke({"messages": [text]}, {"configurable": {"thread_id": "t1", **configurable}})


@pytest.fixture
def _handbook(memory):
    memory.add("Staff get 27 days of annual leave.", user="firm", id="leave")
    files = [File(photo("green"), name="logo.png"), File(pdf("No pets.", "No candles."), name="rules.pdf")]
    memory.add(files=files, user="firm")
    memory.flush()


def test_the_signed_in_user_wins_unless_the_developer_decides(agent_of, memory, balls):
    agent = agent_of(model := ScriptedChat(), checkpointer=None)
    run(agent, DOG, langgraph_auth_user_id="ana")
    assert "Biscuit" in model.prompts[0]
    for named in ({"config": as_user("ana")}, {"config": as_user("bo"), "context": {"user_id": "ana"}}):
        named["config"]["configurable"]["langgraph_auth_user_id"] = "bo"
        with pytest.raises(InputError, match="not the signed-in user"):
            agent.invoke({"messages": [DOG]}, **named)

    def acting(run):
        return run.get("user_id") if run.user == "support" else run.user

    tooled = ScriptedChat(calling(("search_memory", {"query": "my dog"})), "OK.")
    agent = agent_of(tooled, memory_tools(memory), checkpointer=None, user=acting)
    assert "Biscuit" in run(agent, "Hello.", langgraph_auth_user_id="support", user_id="ana")["messages"][-2].text


@pytest.mark.usefixtures("_handbook")
def test_shared_memory_reaches_the_recall_and_the_tools_of_those_granted_it(agent_of, memory):
    calls = ("look", {"what": "logo.png"}), ("read_attachment", {"name": "rules.pdf"}), ("forget", {"turn_id": "leave"})
    for user, is_staff in (("ana", True), ("guest", False)):
        model = ScriptedChat(calling(*calls, ("search_memory", {"query": LEAVE, "shared": ["firm"]})), "OK.")
        tools = memory_tools(memory, allow_forget=True)
        say(agent_of(model, tools, shared=lambda run: ["firm"] * (run.user == "ana")), LEAVE, user, user)
        assert ("27 days" in model.prompts[0], "No candles." in model.prompts[1]) == (is_staff, is_staff)
        assert ("27 days" in model.prompts[1]) == is_staff
        assert [colour_of(image) for image in model.images[1]] == ["green"] * is_staff
    assert len(memory.turns(user="firm")) == 2 and memory.costs("firm").queries == 0
    [best] = MemoryRetriever(memory=memory, user="ana", shared=["firm"], k=1).invoke(LEAVE)
    assert (best.metadata["user"], best.metadata["turn"]) == ("firm", "leave")


@pytest.mark.usefixtures("_handbook")
@pytest.mark.parametrize("ending", ["forgotten", "revoked"])
def test_a_resumed_run_is_not_sent_shared_memory_that_has_gone(agent_of, memory, ending):
    asks = ("search_memory", {"query": LEAVE}), ("read_attachment", {"name": "rules.pdf"})
    model, granted = ScriptedChat(calling(*asks), calling(("weather", {})), "OK."), ["firm"]
    approval = HumanInTheLoopMiddleware({"weather": True})
    agent = agent_of(model, [weather, *memory_tools(memory)], around=[approval], shared=lambda _: granted)
    say(agent, LEAVE)
    assert "27 days" in model.prompts[1] and "No pets." in model.prompts[1]
    memory.forget(user="firm", everything=True) if ending == "forgotten" else granted.clear()
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), as_user())
    say(agent, "Thanks.")
    assert not re.search("27 days|No pets", "".join(model.prompts[2:]))


def test_metadata_is_stored_and_a_filter_binds_the_tools_too(agent_of, memory):
    memory.add("The gate code is 4417.", [File(b"Gate plan.", name="plan.txt")], user="ana", metadata={"site": "south"})
    model = ScriptedChat(
        calling(("search_memory", {"query": "gate code"}), ("read_attachment", {"name": "plan.txt"})), "OK."
    )

    def site(run):
        return {"site": run.get("site")}

    agent = agent_of(model, memory_tools(memory), where=site, metadata=site)
    run(agent, "What is the gate code?", user_id="ana", site="north")
    assert not re.search("4417|Gate plan", "".join(model.prompts))
    assert memory.turns(user="ana")[-1].metadata == {"site": "north"}
    run(agent, "What is the gate code?", user_id="ana", site="south", thread_id="t2")
    assert "4417" in model.prompts[-1]


def test_a_turn_is_dated_in_its_users_time_zone(agent_of, memory):
    run(agent_of(ScriptedChat()), "Hello.", user_id="ana", timezone="Pacific/Kiritimati")
    assert (
        memory.turns(user="ana")[0].at.utcoffset()
        == datetime.now(UTC).astimezone(ZoneInfo("Pacific/Kiritimati")).utcoffset()
    )


@pytest.mark.parametrize(("mode", "asked"), [("read_only", "read_write"), ("read_write", "read_only")])
def test_a_read_only_run_recalls_and_changes_nothing(agent_of, memory, balls, mode, asked):
    model = ScriptedChat(calling(("remember", {"text": "Vegan."}), ("forget", {"turn_id": "dog"})), "OK.")
    agent = agent_of(model, memory_tools(memory, allow_forget=True), mode=mode)
    result = run(agent, shows(DOG, photo("green")), user_id="ana", memory_mode=asked)
    assert "Biscuit" in model.prompts[0] and "read-only" in result["messages"][-2].text
    assert [turn.id for turn in memory.turns(user="ana")] == ["dog", "red", "blue"]
    assert tools_of(model) == {"look", "search_memory"}


def test_a_run_without_memory_needs_no_user_and_leaves_no_trace(agent_of, memory, balls):
    agent = agent_of(model := ScriptedChat(), memory_tools(memory), checkpointer=None)
    run(agent, DOG, memory_mode="off")
    run(agent, DOG, memory_mode="off", user_id="ana")
    assert model.prompts == [DOG, DOG] and model.tools == []
    assert (memory.costs().queries, len(memory.turns(user="ana"))) == (0, 3)


def redact(messages):
    if any("off the record" in message.text for message in messages):
        return None
    for message in messages:
        if isinstance(message.content, str):
            message.content = re.sub(r"\d{16}", "[card]", message.content)
    return messages


def test_a_hook_redacts_or_drops_whatever_would_be_stored(agent_of, memory, folder):
    card = "4111111111111111"
    model = ScriptedChat(calling(("remember", {"text": f"Her card is {card}."})), f"Noted {card}.")
    agent = agent_of(model, memory_tools(memory), before_store=redact)
    assert card in say(agent, f"My card is {card}.")[0].text
    say(agent, store_uploads(memory, shows("This is off the record.", photo()), user="ana", thread="t2"), thread="t2")
    folding = CanvasMiddleware(600, memory=memory, before_store=redact)
    create_agent(ScriptedChat(), middleware=[folding]).invoke(
        {"messages": [card, ("ai", "OK."), *chat(8), "So?"]}, as_user("bo")
    )
    assert [turn.text for turn in memory.turns(user="ana")] == [
        "Assistant: Her card is [card].",
        "User: My card is [card].\nAssistant: Noted [card].",
    ]
    assert memory.turns(user="bo")[0].text == "User: [card]"
    memory.close()
    assert not any(card.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_only_the_text_of_named_tools_is_kept(agent_of, memory):
    model = ScriptedChat(calling(("weather", {}), ("lookup", {})), "OK.")
    say(agent_of(model, [weather, lookup], keep_tools=["lookup"]), "Where is my order?")
    [turn] = memory.turns(user="ana")
    assert "ships on Friday" in turn.text and "Drizzle" not in turn.text


@pytest.mark.usefixtures("_handbook")
@pytest.mark.parametrize("recall", [recall_node, recall_graph])
def test_the_nodes_take_the_same_options(memory, saver, recall):
    model, options = ScriptedChat(), {"shared": ["firm"], "metadata": {"site": "north"}}

    def graph(**given):
        def answer(state):
            return {"messages": [model.invoke(with_memory(memory, state, **given))]}

        steps = [("recall", recall(memory, **options)), answer, ("remember", remember_node(memory, **options))]
        return StateGraph(MemoryState).add_sequence(steps).add_edge(START, "recall").compile(checkpointer=saver)

    say(graph(**options), LEAVE)
    run(graph(**options), LEAVE, memory_mode="off", thread_id="t2")
    assert ["27 days" in prompt for prompt in model.prompts] == [True, False] and b"27 days" not in checkpointed(saver)
    assert [turn.metadata for turn in memory.turns(user="ana")] == [{"site": "north"}]
    with pytest.raises(InputError, match="same shared="):
        say(graph(), LEAVE, thread="t3")


WRONG = [
    {"mode": "readonly"},
    {"user": "ana"},
    {"keep_tools": "lookup"},
    {"timezone": "Mars/Olympus"},
    {"where": "north"},
    {"shared": [3]},
    {"before_store": True},
    {"file_budget": 0},
    {"share": ["firm"]},
    {"on_error": "ignore"},
    {"budget": 0},
    {"memory": "./memory"},
]


def test_a_bad_option_is_named_at_once(memory):
    for wrong in WRONG:
        with pytest.raises(InputError, match=next(iter(wrong))):
            MemoryMiddleware(**{"memory": memory} | wrong)


def test_the_example_in_the_docs(run_examples):  # noqa: F811
    assert "27 days" in run_examples(*examples(DOCS / "runs.md"))
