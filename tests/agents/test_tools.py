import pytest
from langchain.agents import create_agent
from langchain_tests.integration_tests import RetrieversIntegrationTests

from proctor import File, MemoryRetriever, Policy, ProctorError, memory_tools
from tests.agents.helpers import as_user, calling, checkpointed, say, tools_of
from tests.fakes import ScriptedChat, colour_of
from tests.samples import pdf


def test_no_tool_takes_a_user_and_forgetting_is_opt_in(memory):
    assert [tool.name for tool in memory_tools(memory)] == [
        "search_memory",
        "look",
        "remember",
        "read_attachment",
        "query_table",
    ]
    tools = memory_tools(memory, allow_forget=True)
    arguments = [list(tool.tool_call_schema.model_json_schema()["properties"]) for tool in tools]
    assert len(arguments) == 6 and not any("user" in name for names in arguments for name in names)
    with pytest.raises(ProctorError, match="user_id"):
        tools[0].invoke({"query": "dog"})


def test_the_tools_work_on_the_runs_user_only(memory, balls):
    search, look, remember, forget, *_ = memory_tools(memory, allow_forget=True)
    assert "Nothing" in search.invoke({"query": "dog", "user": "ana", "user_id": "ana"}, as_user("bo"))
    assert "Nothing" in look.invoke({"what": "red.png"}, as_user("bo"))
    assert "No remembered turn" in forget.invoke({"turn_id": "dog"}, as_user("bo"))
    assert "dog: User: My dog is called Biscuit." in search.invoke({"query": "dog"}, as_user())
    assert "empty" in search.invoke({"query": " "}, as_user())
    for _ in range(2):
        remember.invoke({"text": "Bo is vegan."}, as_user("bo"))
    assert [turn.text for turn in memory.turns(user="bo")] == ["Assistant: Bo is vegan."]


@pytest.mark.parametrize("inline", [False, True])
def test_a_look_without_the_middleware_puts_pixels_in_a_checkpoint_only_by_choice(memory, saver, balls, inline):
    model = ScriptedChat(calling(("look", {"what": "blue.png"})), "Round.")
    state = say(create_agent(model, memory_tools(memory, inline_images=inline), checkpointer=saver), "Hello.")
    assert "A blue ball" in state[-2].text
    assert [colour_of(image) for image in model.images[-1]] == ["blue"] * inline
    assert (b"/9j/" in checkpointed(saver)) == inline


def test_beside_the_middleware_there_is_one_look_and_it_shows_pages(agent_of, memory):
    memory.add(files=[File(pdf("Rent.", "Deposit."), name="lease.pdf")], user="ana")
    model = ScriptedChat(calling(("look", {"what": "page 2 of lease.pdf"})), "Seen.")
    say(agent_of(model, memory_tools(memory)), "Hello.")
    assert [tool["function"]["name"] for tool in model.tools].count("look") == 1
    assert "lease.pdf page 2 (attached image 1)" in model.calls[1][-1].text and len(model.images[1]) == 1
    blind = ScriptedChat(profile={"image_inputs": False})
    say(agent_of(blind, memory_tools(memory)), "Hello.", thread="t2")
    assert tools_of(blind) == {"read_attachment", "query_table", "search_memory", "remember"}


def searching(query, **dates):
    return calling(("search_memory", {"query": query, **dates}))


def test_the_middleware_offers_a_search_between_dates_that_no_checkpoint_holds(agent_of, memory, saver):
    for day, city in (("2025-03-01", "Oslo"), ("2025-06-01", "Bergen"), ("2025-09-01", "Tromsø")):
        memory.add(f"I took the ferry to {city}.", user="ana", at=day)
    model = ScriptedChat(searching("ferry", since="2025-05-01", until="2025-06-01"), searching("x", since="May"), "OK.")
    state = say(agent_of(model), "Hello.")
    assert [city in model.prompts[1] for city in ("Oslo", "Bergen", "Tromsø")] == [False, True, False]
    assert b"Bergen" not in checkpointed(saver) and state[-2].status == "error" and "since" in state[-2].text
    assert (memory.costs().queries, list(memory.costs().by_rung)) == (1, ["search"])


def test_a_search_returns_nothing_that_the_turn_already_has(agent_of, memory):
    memory.add("My dog is called Biscuit.", user="ana")
    memory.add("The vet is in Bergen.", user="ana")
    model = ScriptedChat("OK.", searching("dog Biscuit vet kennel"), searching("dog Biscuit vet kennel"), "OK.")
    agent = agent_of(model)
    say(agent, "The kennel is in Oslo.")
    say(agent, "What is my dog called?")
    assert [model.prompts[-1].count(words) for words in ("called Biscuit", "in Bergen", "in Oslo")] == [1, 1, 1]
    assert "Nothing" in model.calls[-1][-1].text


@pytest.mark.parametrize("limit", ["max_usd_per_question", "max_usd_per_user_day"])
def test_what_a_model_asks_for_obeys_the_limits_on_spending(agent_of, open_memory, limit):
    memory = open_memory(policy=Policy(**{limit: 1e-4}))
    memory.add("The vet is in Bergen.", [File(b"city,vets\nBergen,7\nOslo,9\n", name="vets.csv")], user="ana")
    asks = [("read_attachment", {"name": "vets.csv"}), ("query_table", {"table": "vets.csv", "sql": "SELECT * FROM t"})]
    model = ScriptedChat(calling(("search_memory", {"query": "vet"}), *asks), "OK.")
    say(agent_of(model, memory=memory), "Hello.")
    assert model.prompts[1].count("No more may be spent") == 3 and "Bergen" not in model.prompts[1]


def test_a_table_is_queried_as_a_rung_and_its_rows_last_one_turn(agent_of, memory):
    memory.add(files=[File(b"city,sales\nLeeds,4100\nYork,9\nLeeds,217\n", name="sales.csv")], user="ana")
    sums = [{"table": "sales.csv", "sql": f"SELECT sum({name}) FROM t WHERE city = 'Leeds'"} for name in ("x", "sales")]
    agent = agent_of(model := ScriptedChat(*(calling(("query_table", ask)) for ask in sums), "OK."), keep_tools=True)
    say(agent, "Hello.")
    assert "city" in model.calls[1][-1].text and "4317" in model.prompts[2]
    assert list(memory.costs().by_rung) == ["table"] and memory.turns(user="ana")[-1].text.count("\n") == 1
    say(agent, "Thanks.")
    assert "4317" not in model.prompts[-1]


@pytest.mark.parametrize(
    ("said", "call"),
    [
        ("What is the gate code?", None),
        ("Hello.", ("search_memory", {"query": "gate code"})),
        ("Hello.", ("read_attachment", {"name": "gate.txt"})),
    ],
)
def test_what_a_reply_took_from_memory_goes_with_its_source(agent_of, memory, said, call):
    memory.add(files=[File(b"The gate code is 4417 on the north side.", name="gate.txt")], user="firm", id="gate")
    replies = [calling(call)] if call else []
    say(agent_of(ScriptedChat(*replies, "The gate code is 4417 on the north side."), shared=["firm"]), said)
    assert "4417" in memory.turns(user="ana")[0].text
    memory.forget(user="firm", id="gate")
    assert "4417" not in memory.turns(user="ana")[0].text


def test_asking_to_forget_does_not_store_the_fact_anew(agent_of, memory, balls):
    model = ScriptedChat(calling(("forget", {"turn_id": "dog"})), "I have forgotten Biscuit.")
    say(agent_of(model, memory_tools(memory, allow_forget=True)), "Forget that my dog is called Biscuit.")
    assert [turn.id for turn in memory.turns(user="ana")] == ["red", "blue"]


def test_the_retriever_gives_the_best_first_with_its_source(memory, balls):
    best, *rest = MemoryRetriever(memory=memory, user="ana", k=3).invoke("What is my dog called?")
    assert (best.page_content, best.metadata["turn"], len(rest)) == ("User: My dog is called Biscuit.", "dog", 2)
    assert MemoryRetriever(memory=memory, user="bo").invoke("dog") == []


class TestRetriever(RetrieversIntegrationTests):
    retriever_constructor = MemoryRetriever
    retriever_query_example = "What is my dog called?"

    @pytest.fixture(autouse=True)
    def _filled(self, memory, balls):
        self.memory = memory

    @property
    def retriever_constructor_params(self):
        return {"memory": self.memory, "user": "ana"}


def test_the_tools_may_work_on_another_memory_than_the_middleware(agent_of, open_memory, tmp_path, memory):
    (other := open_memory(tmp_path / "other")).add("The gate code is 4417.", user="ana")
    model = ScriptedChat(calling(("search_memory", {"query": "What is the gate code?"})), "OK.")
    say(agent_of(model, memory_tools(other)[:1]), "Hello.")
    assert "4417" in model.prompts[1] and memory.costs().queries == other.costs().queries == 1
