"""One long thread through each real client package, against a mock that applies its provider's rules."""

import asyncio
from decimal import Decimal
from itertools import cycle, pairwise

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from proctor import CanvasMiddleware, File, MemoryMiddleware, MemoryState, memory_tools, recall_node, with_memory
from proctor.costs.prices import PriceList
from proctor.models.chat import ChatClient
from tests.canvases.helpers import prose
from tests.fakes import colour_of
from tests.providers import clients
from tests.providers.cases import CONFIG, asking, pdf_block
from tests.samples import image_block, pdf, photo

DOG = "What is my dog called?"


@tool
def weather(city: str) -> str:
    """Today's weather."""
    return "Drizzle."


@tool
def camera(city: str) -> list:
    """Take a photo."""
    return [{"type": "text", "text": "Taken."}, image_block(photo("yellow"))]


@pytest.fixture(autouse=True)
def _remembered(memory):
    memory.add("My dog is called Biscuit.", user="ana", id="dog")
    memory.add(files=[File(photo("blue"), name="blue.png")], user="ana")
    memory.flush()


def agent_of(model, *middleware, tools=(weather, camera)):
    return create_agent(model, tools, system_prompt="Be brief.", middleware=middleware, checkpointer=InMemorySaver())


def say(agent, message, how="invoke"):
    given = {"messages": [message]}, CONFIG
    if how == "invoke":
        return agent.invoke(*given)["messages"][-1].text

    async def streamed():
        return [chunk async for chunk in agent.astream(*given, stream_mode="messages")]

    chunks = asyncio.run(streamed()) if how == "astream" else agent.stream(*given, stream_mode="messages")
    return "".join(chunk.text for chunk, _ in chunks if chunk.type not in ("tool", "human"))


@pytest.mark.parametrize(("client", "order"), list(zip(clients.CLIENTS, cycle([1, -1]))))
def test_a_thread_with_everything_in_it(client, order, memory, mock):
    canvases = CanvasMiddleware(6_000, price_as="claude-sonnet-5-5")
    middleware = [MemoryMiddleware(memory), canvases][::order]
    agent = agent_of(clients.CLIENTS[client](mock.url), *middleware)

    mock.script = [
        [("look", {"what": "blue.png"}), ("weather", {"city": "Bergen"})],
        [("camera", {"city": "Oslo"})],
        "Yes.",
    ]
    assert say(agent, DOG, "stream") == "Yes."
    assert "Biscuit" in mock.texts(0) and "Drizzle." in mock.texts(1)
    assert [colour_of(image) for image in mock.images()] == ["blue", "yellow"]
    assert mock.requests[1][: len(mock.requests[0])] == mock.requests[0]
    assert mock.requests[2][: len(mock.requests[1])] == mock.requests[1]

    memory.flush()
    say(
        agent,
        asking("My ball, and my lease.", image_block(photo("green")), pdf_block(pdf("The rent is 900."))),
        "astream",
    )
    assert colour_of(mock.images()[0]) == "green" and (mock.pdfs() or "The rent is 900." in mock.texts())

    memory.flush()
    mock.script = [prose(2_200, seed) for seed in range(3)]
    for said in ("Go on.", "More.", "And more."):
        say(agent, said)
    assert "A green ball" in mock.texts(4) and not mock.pdfs(4)
    mock.script = [[("weather", {"city": "Bergen"})], "Wet."]
    assert say(agent, "Is it wet in Bergen?") == "Wet."
    assert "drawn on pages" in mock.texts() and mock.images()
    assert mock.requests[-1][: len(mock.requests[-2])] == mock.requests[-2]

    answers = memory.costs().by_step
    assert not mock.refusals and "read" not in answers and answers["answer"].tokens == mock.billed
    assert (answers["answer"].usd == 0) if client in ("ollama", "vllm") else (answers["answer"].usd > 0)
    assert len(memory.turns(user="ana", session="t1")) == 6


@pytest.mark.parametrize("client", clients.CLIENTS)
def test_a_search_and_a_query_of_a_table_are_accepted(client, memory, mock):
    memory.add(files=[File(b"city,sales\nLeeds,4100\nLeeds,217\n", name="sales.csv")], user="ana")
    search = ("search_memory", {"query": "my dog", "since": "2020-01-01"})
    mock.script = [[search, ("query_table", {"table": "sales.csv", "sql": "SELECT sum(sales) FROM t"})], "Yes."]
    assert say(agent_of(clients.CLIENTS[client](mock.url), MemoryMiddleware(memory)), "Hello.") == "Yes."
    assert "Biscuit" in mock.texts() and "4317" in mock.texts() and not mock.refusals


@pytest.mark.parametrize("client", ["openai", "responses"])
def test_openai_finds_each_turns_start_at_a_breakpoint_that_the_turn_before_wrote(client, memory, mock):
    agent = agent_of(clients.CLIENTS[client](mock.url), MemoryMiddleware(memory))
    for said in ("Hello.", DOG, "Thanks.", "Goodbye."):
        say(agent, said)

    def marked_starts(body):
        messages = body.get("messages") or body["input"]
        words = [one["content"] if isinstance(one["content"], str) else one["content"][0]["text"] for one in messages]
        return [words[: place + 1] for place, one in enumerate(messages) if "prompt_cache_breakpoint" in str(one)]

    starts = list(map(marked_starts, mock.bodies))
    assert "Biscuit" in mock.texts(1) and "Biscuit" not in str(starts)
    assert all(before[-1] in after for before, after in pairwise(starts[1:]))


def thinking_in(body):
    blocks = [block for message in body["messages"] for block in message["content"] if isinstance(block, dict)]
    return sum(block["type"] == "thinking" for block in blocks)


def test_thinking_is_sent_back_for_as_long_as_it_is_valid(memory, mock):
    @tool
    def wipe() -> str:
        """Forget the dog."""
        return str(memory.forget(user="ana", id="dog"))

    agent = agent_of(clients.anthropic(mock.url), MemoryMiddleware(memory), tools=[weather, wipe])
    mock.script = [[("weather", {"city": "Oslo"})], [("wipe", {})], [("weather", {"city": "Oslo"})]]
    say(agent, DOG, "astream")
    assert [thinking_in(body) for body in mock.bodies] == [0, 1, 0, 1]
    assert ["Biscuit" in mock.texts(call) for call in range(4)] == [True, True, False, False]


def test_a_hand_built_graph_is_accepted_too(memory, mock):
    tools = memory_tools(memory, allow_forget=True)
    model = clients.anthropic(mock.url).bind_tools(tools)
    graph = StateGraph(MemoryState).add_node("recall", recall_node(memory, model=model.bound))
    graph.add_node("answer", lambda state: {"messages": [model.invoke(with_memory(memory, state))]})
    graph.add_node("tools", ToolNode(tools)).add_conditional_edges("answer", tools_condition)
    graph.add_edge(START, "recall").add_edge("recall", "answer").add_edge("tools", "answer")
    agent = graph.compile(checkpointer=InMemorySaver())
    mock.script = [[("look", {"what": "blue.png"})], "Biscuit.", [("forget", {"turn_id": "dog"})]]
    say(agent, DOG)
    say(agent, f"{DOG} Forget it.")
    assert [thinking_in(body) for body in mock.bodies] == [0, 1, 0, 0]


@pytest.mark.parametrize("order", [1, -1])
def test_with_caching_on_the_thread_is_marked_up_to_the_recall(order, memory, mock):
    agent = agent_of(
        clients.anthropic(mock.url), *[MemoryMiddleware(memory), AnthropicPromptCachingMiddleware()][::order]
    )
    say(agent, "Hello.")
    mock.script = [[("weather", {"city": "Oslo"})]]
    say(agent, DOG)
    assert all("cache_control" in body["messages"][1]["content"][-1] for body in mock.bodies[1:])
    assert memory.costs().by_step["answer"].tokens == mock.billed


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("spare", "name"), [("anthropic", "anthropic:claude-sonnet-5-5"), ("ollama", "ollama:gemma4:12b")]
)
def test_a_fallback_is_priced_as_the_model_that_replied(spare, name, order, memory, mock):
    fallback = ModelFallbackMiddleware(clients.CLIENTS[spare](mock.url))
    agent = agent_of(clients.openai(mock.url), *[MemoryMiddleware(memory), fallback][::order])
    mock.script = [500, "Biscuit.", 500]
    say(agent, DOG)
    say(agent, asking("What was my dog's name again?", pdf_block(pdf("Rent."))))
    assert mock.pdfs() if spare == "anthropic" else "Rent." in mock.texts()
    cost = PriceList().usd(name, input_tokens=mock.billed - 14, output_tokens=14)
    assert memory.costs().by_step["answer"].usd == cost and memory.costs().queries == 2


@pytest.mark.parametrize(
    ("client", "replies_as", "name"),
    [
        (clients.azure, "gpt-5.4-2026-03-05", "azure:gpt-5.4"),
        (lambda url: clients.gemini(url, "gemini-2.5-flash"), "gemini-3.5-flash", "gemini-3.5-flash"),
    ],
)
def test_a_deployment_or_an_old_name_is_priced_as_what_serves_it(client, replies_as, name, memory, mock):
    mock.answers_as = replies_as
    say(agent_of(client(mock.url), MemoryMiddleware(memory)), DOG)
    cost = PriceList().usd(name, input_tokens=mock.billed - 7, output_tokens=7)
    assert memory.costs().by_step["answer"].usd == cost > Decimal(0)


def test_a_refused_turn_keeps_its_upload(memory, mock):
    mock.script = [400]
    with pytest.raises(Exception, match="as scripted"):
        say(agent_of(clients.anthropic(mock.url), MemoryMiddleware(memory)), asking("Mine.", pdf_block(pdf("Rent."))))
    [turn] = memory.turns(user="ana", session="t1")
    assert "Mine." in turn.text and [file.name for file in turn.files] == ["q3.pdf"]


def test_proctors_own_calls_outlast_a_failure_of_bedrock(mock):
    mock.script = [503, "Yes."]
    assert ChatClient(clients.bedrock(mock.url), PriceList()).complete("answer", ["Hello."]).text == "Yes."
