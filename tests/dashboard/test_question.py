"""A question's page shows what was sent then, whatever memory has become since."""

import base64
import html
import re

import pytest

from proctor import Policy
from tests.visual.test_notes import BROAD, hike


def texts_sent(client, found):
    card = client.get(f"/questions/{found.id}").text.partition("<h2>What was sent")[2].partition("<h2>Why")[0]
    return [html.unescape(text) for text in re.findall(r"<pre[^>]*>(.*?)</pre>", card, re.DOTALL)]


def images_sent(client, found):
    page = client.get(f"/questions/{found.id}").text
    return [base64.b64decode(data) for data in re.findall(r'<img src="data:image/\w+;base64,([^"]*)', page)]


def test_what_the_agent_asked_for_follows_the_recall(client, memory, asked):
    look = memory.recall("the toy", user="ana", policy=Policy(mode="always"))
    memory.engine.billing.join(look.id, asked["dog"].id, "look")
    assert texts_sent(client, asked["dog"]) == [asked["dog"].text, look.text]
    assert len(images_sent(client, asked["dog"])) == len(asked["dog"].images) + 1


@pytest.mark.slow
def test_a_note_is_the_page_that_was_sent_until_part_of_it_is_forgotten(client, memory):
    hike(memory)
    memory.flush()
    found = memory.recall(BROAD, user="ana", budget=1000)
    [note] = found.images
    assert images_sent(client, found) == [note.data]
    memory.forget(user="ana", id=note.turns[0])
    assert images_sent(client, found) not in ([], [note.data])
    assert "less 1 of its messages" in client.get(f"/questions/{found.id}").text
