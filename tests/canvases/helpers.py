"""Threads, and a count of tokens that shares nothing with the middleware's but the tokenizer and the image rules."""

import json
import random

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage

from proctor import CanvasMiddleware
from proctor.costs.images import image_rule
from proctor.costs.tokens import count_tokens
from tests.agents.helpers import as_user
from tests.fakes import ScriptedChat, images_in

WORDS = ["harbour", "winter", "the", "ramp", "a", "driver", "asked", "about", "fuel", "and", "storm", "was", "late"]


def prose(words, seed=0):
    rng = random.Random(seed)
    return " ".join(rng.choice(WORDS) + "." * (place % 11 == 10) for place in range(words))


def chat(turns, words=150, start=0):
    pairs = [(prose(words // 3, seed), prose(words, -seed)) for seed in range(start, start + turns)]
    return [message for said, reply in pairs for message in (HumanMessage(said), AIMessage(reply))]


def sent_by(middleware, messages, model=None, user="ana", **options):
    """What the model is sent in a real agent. `middleware` may be just a budget."""
    model = model or ScriptedChat()
    middleware = [CanvasMiddleware(middleware)] if isinstance(middleware, int) else middleware
    create_agent(model, middleware=middleware, **options).invoke({"messages": messages}, as_user(user))
    return model.calls[-1]


def tokens_of(messages, model="gpt-4.1", tools=()):
    rule = image_rule(model)
    calls = [
        call["name"] + json.dumps(call["args"], ensure_ascii=False)
        for one in messages
        for call in getattr(one, "tool_calls", ())
    ]
    texts = [*(message.text for message in messages), *calls, *map(json.dumps, tools)]
    pixels = sum(rule.tokens(*image.size) for image in images_in(messages))
    return sum(map(count_tokens, texts)) * rule.text_factor + pixels + 3 * len(messages)


def text_in(messages):
    return "\n".join(message.text for message in messages)


def canvases_in(messages):
    folded = [one for one in messages if one.additional_kwargs.get("lc_source") == "proctor_canvases"]
    return [block["base64"] for one in folded for block in one.content_blocks if block["type"] == "image"]


def assert_valid(messages):
    spoken = [message for message in messages if message.type != "system"]
    assert spoken[0].type == "human"
    waiting = set()
    for message in messages:
        if message.type == "tool":
            waiting.remove(message.tool_call_id)
        else:
            assert not waiting
            waiting = {call["id"] for call in getattr(message, "tool_calls", ())}
    assert not waiting
