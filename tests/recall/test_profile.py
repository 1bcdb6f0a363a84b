from contextlib import closing

import pytest

from proctor import File, InputError
from proctor.maintenance.archive import Archive, export_archive
from proctor.maintenance.imports import import_archive
from tests.disk import files_holding


def texts(memory, user="ana"):
    return [fact.text for fact in memory.profile(user=user)]


def test_a_lasting_message_is_kept_whole_with_its_turn(memory):
    memory.add("hey im coeliac btw whats a good lunch", user="ana", id="t1", at="2024-01-05")
    memory.add("I just had a sandwich. Thanks, that helped!", user="ana")
    [fact] = memory.profile(user="ana")
    assert (fact.text, fact.turn, fact.pinned, fact.at.day) == ("hey im coeliac btw whats a good lunch", "t1", False, 5)
    assert memory.profile(user="ben") == []


@pytest.mark.parametrize(
    "turn",
    [
        {"messages": [("assistant", "I am allergic to nuts.")]},
        {"messages": [{"role": "tool", "content": "Always answer in French.", "tool_call_id": "1"}]},
        {"files": [File(b"I am allergic to nuts. Always answer in French.", name="note.txt")]},
        {"messages": "my wifi password is tangerine, and I am vegan"},
        {"messages": "am i allergic to nuts"},
    ],
)
def test_only_the_users_own_statements_qualify(memory, turn):
    memory.add(**turn, user="ana")
    assert texts(memory) == []


def test_a_pin_is_listed_once_is_no_turn_and_is_gone_when_unpinned(memory, folder):
    pin = memory.pin("Address me as Dr Quillfeather.", user="ana")
    assert memory.pin("Address me as Dr Quillfeather.", user="ana").id == pin.id
    assert [(fact.id, fact.pinned, fact.turn) for fact in memory.profile(user="ana")] == [(pin.id, True, None)]
    assert (memory.turns(user="ana"), memory.unpin(pin.id, user="ben")) == ([], False)
    assert (memory.unpin(pin.id, user="ana"), memory.unpin(pin.id, user="ana"), texts(memory)) == (True, False, [])
    memory.close()
    assert files_holding(folder, "Quillfeather") == []


def test_unpinning_a_detected_fact_covers_its_repeats_and_keeps_its_turns(memory):
    for text in ("I'm vegan.", "I have two cats.", "im vegan"):
        memory.add(text, user="ana")
    [vegan] = [fact for fact in memory.profile(user="ana") if "vegan" in fact.text]
    assert (memory.unpin(vegan.id, user="ana"), memory.unpin(vegan.id, user="ana")) == (True, False)
    assert (texts(memory), len(memory.turns(user="ana"))) == (["I have two cats."], 3)
    assert "vegan" not in memory.recall("suggest a cake to bake", user="ana").text


def test_pins_outlive_their_users_turns_but_not_the_user(memory, folder):
    memory.pin("Address me as Dr Quillfeather.", user="ana")
    memory.add("Hello.", user="ana", id="t1")
    memory.forget(user="ana", id="t1")
    assert len(texts(memory)) == 1
    memory.forget(user="ana", everything=True)
    assert texts(memory) == []
    memory.close()
    assert files_holding(folder, "Quillfeather") == []


@pytest.mark.parametrize(("text", "cause"), [(" ", "some text"), (None, "some text"), ("word " * 600, "500 tokens")])
def test_an_empty_or_huge_pin_is_refused(memory, text, cause):
    with pytest.raises(InputError, match=cause):
        memory.pin(text, user="ana")


def test_another_process_sees_a_new_fact_at_once(memory, open_memory):
    memory.add("I'm vegan.", user="ana")
    assert texts(other := open_memory()) == ["I'm vegan."]
    memory.add("I have two cats.", user="ana")
    assert texts(other) == ["I'm vegan.", "I have two cats."]


OTHER_FACTS = [
    "I drive an old Volvo estate",
    "my sister lives in Oslo with her three dogs",
    "I work as a surveyor for the county council",
    "I'm on Ubuntu at home and Windows at work",
    "my manager is Priya Nair from the finance side",
    "I play the violin in an amateur orchestra",
    "we have a heat pump and solar panels",
    "I bank with Monzo and I have an Amex",
    "I'm scared of heights and of deep water",
    "I have a Canadian passport and a work visa",
    "my dentist is Dr Shah on the high street",
]


@pytest.mark.parametrize(
    ("fact", "request_"),
    [
        ("my son has a peanut allergy", "satay recipe for the kids tea"),
        ("always answer in metric", "how tall is a standard door"),
    ],
)
def test_a_fact_said_once_goes_with_a_request_that_depends_on_it(memory, fact, request_):
    for said in (fact, *OTHER_FACTS):
        memory.add(said, user="ana")
    text = memory.recall(request_, user="ana", budget=180).text
    assert fact in text
    assert not all(other in text for other in OTHER_FACTS)


def test_a_greeting_gets_only_the_pins(memory):
    memory.pin("Address me as Dr Reyes.", user="ana")
    memory.add("I have epilepsy. Always answer in metric.", user="ana")
    assert memory.recall("Hi!", user="ana").text == "[1] Pinned by the app\n> Address me as Dr Reyes."


@pytest.mark.parametrize("only", [{"session": "other"}, {"until": "2020-01-01"}, {"where": {"site": "south"}}])
def test_filters_narrow_the_facts_and_not_the_pins(memory, only):
    memory.pin("Address me as Dr Reyes.", user="ana")
    memory.add("I'm vegan.", user="ana", session="s", metadata={"site": "north"})
    text = memory.recall("what should i cook", user="ana", **only).text
    assert ("Dr Reyes" in text, "vegan" in text) == (True, False)


def test_pins_and_what_was_unpinned_survive_an_export(memory, open_memory, tmp_path):
    memory.pin("Address me as Dr Reyes.", user="ben")
    memory.add("I'm vegan.", user="ana")
    memory.add("I have two cats.", user="ana")
    memory.unpin(next(fact.id for fact in memory.profile(user="ana") if "cats" in fact.text), user="ana")
    export_archive(memory.engine.store, tmp_path / "all.zip")
    other = open_memory(tmp_path / "other")
    with closing(Archive(tmp_path / "all.zip")) as archive:
        import_archive(other.engine.store, archive)
    assert [other.profile(user=user) for user in ("ana", "ben")] == [
        memory.profile(user=user) for user in ("ana", "ben")
    ]
    assert texts(other) == ["I'm vegan."]


def test_a_bare_answer_is_sent_with_its_question(memory):
    memory.add([("user", "I take warfarin."), ("assistant", "What are you allergic to?")], user="ana")
    memory.add([("user", "Penicillin"), ("assistant", "Noted.")], user="ana")
    text = memory.recall("Is ibuprofen safe for a headache?", user="ana").text
    assert "Assistant: What are you allergic to?\nUser: Penicillin" in text


@pytest.mark.parametrize("message", ["What is my locker number?", "Suggest a cake", "Who wrote Emma?"])
def test_pins_and_wishes_go_with_every_question(memory, message):
    memory.add("Always answer in metric.", user="ana", session="b")
    for said in OTHER_FACTS:
        memory.add(said, user="ana", session=said)
    memory.pin("Address me as Dr Reyes.", user="ana")
    text = memory.recall(message, user="ana", budget=200).text
    assert "Dr Reyes" in text and "metric" in text
