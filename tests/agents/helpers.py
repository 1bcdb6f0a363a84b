"""Real agents, on a real checkpointer, around scripted models."""

import uuid

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool

from proctor import Verdict
from tests.samples import image_block


@tool
def weather() -> str:
    """Today's weather."""
    return "Drizzle."


class Certain:
    """A judge with one verdict on every message."""

    def __init__(self, picture=0.0):
        self.verdict = Verdict(1.0, picture=picture)

    def assess(self, signals):
        return self.verdict


def as_user(user="ana", thread="t1"):
    return {"configurable": {"user_id": user, "thread_id": thread}}


def shows(text, *images):
    return HumanMessage([{"type": "text", "text": text}] * bool(text) + [image_block(image) for image in images])


def say(agent, message, user="ana", thread="t1"):
    return agent.invoke({"messages": [message]}, as_user(user, thread))["messages"]


def calling(*calls):
    """A reply that calls tools, each given as (name, arguments)."""
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": uuid.uuid4().hex} for name, args in calls])


def checkpointed(saver):
    """Every byte that the checkpointer holds."""
    saver.setup()
    rows = saver.conn.execute("SELECT checkpoint, metadata FROM checkpoints UNION ALL SELECT value, x'' FROM writes")
    return b"".join(cell for row in rows for cell in row)


def tools_of(model):
    return {tool["function"]["name"] for tool in model.tools}
