"""Beside other middleware, each turn is stored once, and the ledger equals the bill."""

import random
from contextlib import suppress

import pytest
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
)
from langchain_core.messages import AIMessage
from langchain_core.tools import create_retriever_tool, tool
from langgraph.checkpoint.memory import InMemorySaver

from proctor import CanvasMiddleware, MemoryMiddleware, MemoryRetriever, memory_tools
from proctor.costs.prices import PriceList
from tests.agents.helpers import calling, say, shows, tools_of, weather
from tests.fakes import RateLimitError, ScriptedChat, colour_of
from tests.samples import photo

DOG = "What is my dog called?"


def summarising():
    return SummarizationMiddleware(ScriptedChat("They chatted."), trigger=("messages", 5), keep=("messages", 2))


@pytest.mark.parametrize("order", [1, -1])
def test_a_turn_outlasts_the_summary_that_replaces_its_question(memory, balls, order):
    first = calling(("weather", {})).model_copy(update={"content": "Let me check."})
    model = ScriptedChat(first, *(calling(("weather", {})) for _ in range(5)), "Biscuit.")
    middleware = [MemoryMiddleware(memory), summarising()][::order]
    state = say(create_agent(model, [weather], middleware=middleware), shows(DOG, photo("green")))
    assert DOG not in [message.text for message in state] and all("Biscuit" in prompt for prompt in model.prompts)
    [turn] = memory.turns(user="ana", session="t1")
    assert turn.text == f"User: {DOG}\nAssistant: Let me check.\nAssistant: Biscuit." and len(turn.files) == 1
    assert (memory.costs().queries, memory.costs().by_step["answer"].tokens) == (1, 7 * 110)


def test_what_other_middleware_redacts_is_stored_redacted(agent_of, memory):
    say(agent_of(ScriptedChat(), around=[PIIMiddleware("email")]), "Write to ana@example.com.")
    assert "example.com" not in memory.turns(user="ana")[0].text


@pytest.mark.slow
def test_deep_agents_keeps_its_own_memory_beside_this_one(memory, balls, tmp_path):
    (tmp_path / "AGENTS.md").write_text("Always rhyme.")
    model = ScriptedChat(calling(("look", {"what": "blue.png"}), ("ls", {"path": "/"})), "Biscuit.")
    backend = FilesystemBackend(root_dir=tmp_path, virtual_mode=True)
    agent = create_deep_agent(model, middleware=[MemoryMiddleware(memory)], memory=["/AGENTS.md"], backend=backend)
    say(agent, DOG)
    assert "Always rhyme." in model.prompts[0] and "Biscuit" in model.prompts[0]
    assert [colour_of(image) for image in model.images[1]] == ["blue"]
    assert (len(memory.turns(user="ana", session="t1")), memory.costs().by_step["answer"].tokens) == (1, 220)


def test_under_deep_agents_the_same_bare_string_twice_is_two_turns(memory):
    agent = create_deep_agent(
        ScriptedChat("One.", "Two."), middleware=[MemoryMiddleware(memory)], checkpointer=InMemorySaver()
    )
    for _ in range(2):
        say(agent, "Yes.")
    assert [turn.text for turn in memory.turns(user="ana")] == [
        "User: Yes.\nAssistant: One.",
        "User: Yes.\nAssistant: Two.",
    ]


def test_a_developers_own_look_leaves_room_for_memorys(agent_of, balls, caplog):
    @tool
    def look(what: str) -> str:
        """Look a word up."""
        return "A noun."

    model = ScriptedChat(calling(("look", {"what": "ball"}), ("look_in_memory", {"what": "blue.png"})), "OK.")
    say(agent_of(model, [look]), "Hello.")
    assert tools_of(model) == {"search_memory", "look", "look_in_memory"}
    assert "A noun." in model.prompts[1] and [colour_of(image) for image in model.images[1]] == ["blue"]
    assert caplog.text.count("offered as look_in_memory") == 1


def test_memorys_share_of_a_request_is_shown_apart(agent_of, memory, balls):
    usage = {"input_tokens": 5_000, "output_tokens": 10, "total_tokens": 5_010}
    say(agent_of(ScriptedChat(usage=usage)), DOG)
    costs = memory.costs()
    assert costs.by_step["answer"].tokens == 5_010 and 10 < costs.memory_tokens < 400


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_the_ledger_equals_the_sum_of_what_was_reported(memory, balls, seed):
    rng, prices = random.Random(seed), PriceList()
    bill = [(memory.costs().tokens, memory.costs().usd)]  # the photos' captions
    asks = [("weather", {}), ("look", {"what": "red.png"}), ("look", {"what": "a zebra"}), ("notes", {"query": "dog"})]
    asks += [("search_memory", {"query": "my dog"}), ("remember", {"text": "Vegan."})]

    def model_named(name):
        def reply(_):
            if rng.random() < 0.2:
                return RateLimitError()
            message = calling(*rng.sample(asks, rng.randint(1, 3))) if rng.random() < 0.55 else AIMessage("OK.")
            sent, cached, said = rng.randint(600, 9_000), rng.choice([0, 512]), rng.randint(1, 300)
            message.usage_metadata = {"input_tokens": sent, "output_tokens": said, "total_tokens": sent + said}
            message.usage_metadata["input_token_details"] = {"cache_read": cached}
            bill.append((sent + said, prices.usd(name, input_tokens=sent, output_tokens=said, cached_tokens=cached)))
            return message

        return ScriptedChat(reply, model_name=name)

    others = [
        summarising(),
        ModelFallbackMiddleware(model_named("gemini-3.5-flash")),
        ModelRetryMiddleware(max_retries=1, initial_delay=0, on_failure=rng.choice(["error", "continue"])),
        CanvasMiddleware(9_000, memory=memory),
    ]
    middleware = [MemoryMiddleware(memory), *rng.sample(others, rng.randint(0, 4))]
    rng.shuffle(middleware)
    tools = [weather, create_retriever_tool(MemoryRetriever(memory=memory, user="ana"), "notes", "Notes.")]
    agent = create_agent(
        model_named("gpt-5.6-terra"),
        [*tools, *memory_tools(memory)],
        middleware=middleware,
        checkpointer=InMemorySaver(),
    )
    for number in range(4):
        with suppress(RateLimitError):
            say(agent, f"{DOG} Turn {number}.", thread=rng.choice(["t1", "t2"]))

    costs, stored = memory.costs(), "\n".join(turn.text for turn in memory.turns(user="ana"))
    assert (costs.tokens, costs.usd) == (sum(tokens for tokens, _ in bill), sum(usd for _, usd in bill))
    assert [stored.count(f"Turn {number}.") for number in range(4)] == [1] * 4
