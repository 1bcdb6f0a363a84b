"""A question's page shows what was sent then, whatever memory has become since."""

import base64
import html
import json
import re
from importlib.resources import files

import pytest

from proctor import File, Policy, Verdict
from tests.hierarchy.helpers import Scripted
from tests.samples import photo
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
def test_a_note_is_the_page_that_was_sent_until_part_of_it_is_forgotten(client, memory, judge):
    judge.verdict = Verdict(1.0, complete=0.1)
    hike(memory, 40)
    memory.flush()
    found = memory.recall(BROAD, user="ana", budget=500)
    [note] = found.images
    assert images_sent(client, found) == [note.data]
    memory.forget(user="ana", id=note.turns[0])
    assert images_sent(client, found) not in ([], [note.data])
    assert "less 1 of its messages" in client.get(f"/questions/{found.id}").text


@pytest.mark.slow
def test_every_question_of_a_diary_reads_as_it_was_sent_after_corrections_captions_and_indexing(open_memory, client):
    diary = json.loads((files("proctor_benchmarks.datasets") / "written/diaries/cafe.json").read_text(encoding="utf-8"))
    memory = open_memory()

    def tell(turns):
        for number, turn in turns:
            said = [("user", turn["user"]), ("assistant", turn["assistant"])]
            memory.add(said, user="ana", session=turn["at"][:10], at=turn["at"], id=str(number))

    turns = list(enumerate(diary["turns"]))
    tell(turns[:40])
    memory.pin("I bake at night.", user="ana")
    memory.add("The new oven.", [File(photo("red"), name="oven.png")], user="ana")  # with no caption yet
    questions = [*(it["question"] for it in diary["questions"]), "Hi!", "What is in oven.png?"]
    asked = [memory.recall(question, user="ana", budget=400) for question in questions]
    assert "oven.png" in asked[-1].text

    tell(turns[160:])  # in which prices, people and suppliers change
    memory.pin("I keep bees.", user="ana")
    assert memory.flush() == []
    assert memory.recall(questions[-1], user="ana", budget=400).text != asked[-1].text
    assert [texts_sent(client, found)[0] for found in asked] == [found.text for found in asked]


def test_an_entry_that_has_ended_reads_as_it_did_and_a_rewritten_digest_line_is_marked(open_memory, client, judge):
    ana = Scripted(open_memory, judge=judge)
    lines = "core | User works at Acme. | 1", "digest work | Is at Acme. | 1"
    ana.tell("jan", "2024-01-05", "I work at Acme.", *lines)
    found = ana.memory.recall("Where do I work?", user="ana")
    assert "User works at Acme." in found.text and "Is at Acme." in found.text
    lines = "core | User works at Globex. | 2 | replaces K1", "digest work | Is at Globex. | 2 D1"
    ana.tell("mar", "2024-03-01", "Globex hired me!", *lines)
    assert texts_sent(client, found) == [found.text.replace("Is at Acme.", "[forgotten or replaced]")]


@pytest.mark.parametrize("change", ["forget", "replace"])
def test_only_what_is_gone_is_missing_and_it_is_marked_in_its_place(client, memory, change):
    memory.add("The locker at the gym is number 180.", user="ana", id="gym", at="2024-01-01")
    memory.add("The locker at work is number 7.", user="ana", at="2024-02-01")
    found = memory.recall("What number is my locker?", user="ana")
    if change == "forget":
        memory.forget(user="ana", id="gym")
    else:
        memory.add("The locker at the gym is number 181.", user="ana", id="gym", at="2024-01-01")
    expected = found.text.replace("User: The locker at the gym is number 180.", "[forgotten or replaced]")
    assert texts_sent(client, found) == [expected] != [found.text]
