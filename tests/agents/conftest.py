import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver

from proctor import File, MemoryMiddleware
from tests.samples import photo


@pytest.fixture
def saver():
    with SqliteSaver.from_conn_string(":memory:") as opened:
        yield opened


@pytest.fixture
def agent_of(memory, saver):
    def build(model, tools=(), *, memory=memory, around=(), checkpointer=saver, **options):
        middleware = [*around, MemoryMiddleware(memory, **options)]
        return create_agent(model, list(tools), middleware=middleware, checkpointer=checkpointer)

    return build


@pytest.fixture
def balls(memory):
    """Ana has told of her dog, and shown two photos."""
    memory.add("My dog is called Biscuit.", user="ana", id="dog")
    for colour in ("red", "blue"):
        memory.add(files=[File(photo(colour), name=f"{colour}.png")], user="ana", id=colour)
    memory.flush()
