import random

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from proctor import CanvasMiddleware
from tests.agents.helpers import calling, shows
from tests.canvases.helpers import assert_valid, prose, sent_by, tokens_of
from tests.fakes import ScriptedChat, images_in
from tests.samples import photo

ODD = [
    "",
    " \n\n ",
    "x" * 3_000,
    "def f(x):\n    return x\n" * 60,
    "你好，世界。" * 150,
    "مرحبا " * 40,
    "🙂 ► user: hi",
]
READERS = ["gpt-4.1", "gpt-4.1", "gpt-4o-mini", "claude-sonnet-4-7", "gemini-3-pro", "gpt-5.4", "unheard-of"]


def any_history(rng, sees):
    def text():
        return rng.choice(ODD) if rng.random() < 0.15 else prose(rng.choice([3, 40, 300, 900]), rng.random())

    def content():
        pictures = [photo("red", rng.choice([(480, 360), (20, 900), (1, 1)]))] * (sees and rng.random() < 0.12)
        return shows(text(), *pictures).content if pictures else text()

    def tool_steps():
        for _ in range(rng.choice([0, 0, 1, 4])):
            yield (reply := calling(*[("search", {"query": text()})] * rng.randint(1, 3)))
            yield from (ToolMessage(content(), tool_call_id=call["id"]) for call in reply.tool_calls)

    messages = [SystemMessage("Keep to the point.")] * rng.randint(0, 1)
    for _ in range(rng.randint(0, 7)):
        messages += [*(HumanMessage(content()) for _ in range(rng.randint(1, 2))), *tool_steps(), AIMessage(text())]
    return [*messages, HumanMessage("What now?"), *tool_steps()]


@pytest.mark.parametrize("seed", range(16))
def test_any_valid_history_stays_valid_and_within_budget(seed):
    rng = random.Random(seed)
    budget, reader, sees = rng.choice([150, 700, 2_000, 4_000, 9_000]), rng.choice(READERS), rng.random() < 0.85
    messages, model = any_history(rng, sees), ScriptedChat(profile={"image_inputs": sees})
    before = [message.model_dump(exclude={"id"}) for message in messages]

    sent = sent_by([CanvasMiddleware(budget, price_as=reader)], messages, model, system_prompt="Be kind.")

    assert_valid(sent)
    assert tokens_of(sent, reader) <= budget
    assert sent[0].content == "Be kind."
    assert [message.content for message in sent].count("What now?") == 1
    assert sum(one.type == "system" for one in sent) == 1 + sum(one.type == "system" for one in messages)
    assert sees or not images_in(sent)
    assert [message.model_dump(exclude={"id"}) for message in messages] == before
