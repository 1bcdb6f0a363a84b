from contextlib import closing

import pytest
from sqlalchemy import update

from proctor import File, InputError
from proctor.maintenance.archive import Archive
from proctor.maintenance.exports import export_archive
from proctor.maintenance.imports import import_archive
from proctor.retrieval.profile import by_key
from proctor.storage import schema
from proctor.storage.change import Change
from proctor.storage.migrations.format_2.statements import upgrade_user
from tests.disk import files_holding


def texts(memory, user="ana"):
    return [fact.text for fact in memory.profile(user=user)]


def test_a_lasting_fact_is_kept_with_its_turn_and_without_the_request_beside_it(memory):
    memory.add("hey im coeliac btw whats a good lunch", user="ana", id="t1", at="2024-01-05")
    memory.add("I just had a sandwich. Thanks, that helped!", user="ana")
    [fact] = memory.profile(user="ana")
    assert (fact.text, fact.turn, fact.pinned, fact.at.day) == ("hey im coeliac", "t1", False, 5)
    assert memory.profile(user="ben") == []


@pytest.mark.parametrize(
    "turn",
    [
        {"messages": [("assistant", "I am allergic to nuts.")]},
        {"messages": [{"role": "tool", "content": "Always answer in French.", "tool_call_id": "1"}]},
        {"files": [File(b"I am allergic to nuts. Always answer in French.", name="note.txt")]},
        {"messages": "translate this: I am allergic to nuts."},
        {"messages": "my sister wrote:\n" + "It has been a long year for all. " * 20 + "\nI am allergic to nuts."},
        {"messages": 'What does "I am allergic to nuts" mean?'},
        {"messages": "> always answer in French\nwhat is this"},
        {"messages": "am i allergic to nuts"},
    ],
)
def test_only_the_users_own_statements_qualify(memory, turn):
    memory.add(**turn, user="ana")
    assert texts(memory) == []


@pytest.mark.parametrize(
    "secret", ["my wifi password is tangerine", "our alarm is 4821", "my card is 4111 1111 1111 1111", "my pin is 12"]
)
def test_a_secret_stays_out_and_the_fact_beside_it_does_not(memory, secret):
    memory.add(f"i'm vegan and {secret}", user="ana")
    assert texts(memory) == ["i'm vegan"]


def test_a_changed_fact_leaves_and_comes_back_when_the_change_is_forgotten(memory):
    memory.add("i live in porto and i'm vegan", user="ana", at="2024-01-05")
    memory.add("I have moved to Ghent", user="ana", at="2024-03-01", id="move")
    assert texts(memory) == ["and i'm vegan", "I have moved to Ghent"]
    memory.forget(user="ana", id="move")
    assert texts(memory) == ["i live in porto and i'm vegan"]


def test_history_that_arrives_late_does_not_outdate_the_present(memory):
    memory.add("I live in Ghent", user="ana", at="2024-03-01")
    memory.add("I have moved to Porto", user="ana", at="2020-01-05")
    assert texts(memory) == ["I live in Ghent"]


def test_a_pin_is_listed_once_is_no_turn_and_is_gone_when_unpinned(memory, folder):
    pin = memory.pin("Address me as Dr Quillfeather.", user="ana")
    assert memory.pin("Address me as Dr Quillfeather.", user="ana").id == pin.id
    assert [(fact.id, fact.pinned, fact.turn) for fact in memory.profile(user="ana")] == [(pin.id, True, None)]
    assert (memory.turns(user="ana"), memory.unpin(pin.id, user="ben")) == ([], False)
    assert (memory.unpin(pin.id, user="ana"), memory.unpin(pin.id, user="ana"), texts(memory)) == (True, False, [])
    memory.close()
    assert files_holding(folder, "Quillfeather") == []


def test_unpinning_a_detected_fact_covers_its_repeats_and_keeps_its_turns(memory):
    for text in ("I'm vegan. I have two cats.", "btw im vegan"):
        memory.add(text, user="ana")
    [vegan] = [fact for fact in memory.profile(user="ana") if "vegan" in fact.text]
    assert (memory.unpin(vegan.id, user="ana"), memory.unpin(vegan.id, user="ana")) == (True, False)
    assert (texts(memory), len(memory.turns(user="ana"))) == (["I have two cats."], 2)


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


def test_a_profile_passage_is_read_back_as_it_was_cut(memory):
    memory.add("i'm vegan and my pin is 4821", user="ana")
    store = memory.engine.store
    assert [passage.text for passage in by_key(store.passages.owner("ana").key, range(9), store)] == ["i'm vegan"]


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
    text = memory.recall(request_, user="ana").text
    assert fact in text
    assert not all(other in text for other in OTHER_FACTS)


def test_a_greeting_gets_pins_and_wishes_but_no_diagnosis(memory):
    memory.pin("Address me as Dr Reyes.", user="ana")
    memory.add("I have epilepsy. Always answer in metric.", user="ana")
    assert memory.recall("Hi!", user="ana").text.splitlines()[1:] == [
        "Address me as Dr Reyes.",
        "Always answer in metric.",
    ]


@pytest.mark.parametrize("only", [{"session": "other"}, {"until": "2020-01-01"}, {"where": {"site": "south"}}])
def test_filters_narrow_the_facts_and_not_the_pins(memory, only):
    memory.pin("Address me as Dr Reyes.", user="ana")
    memory.add("I'm vegan.", user="ana", session="s", metadata={"site": "north"})
    text = memory.recall("what should i cook", user="ana", **only).text
    assert ("Dr Reyes" in text, "vegan" in text) == (True, False)


def test_pins_and_what_was_unpinned_survive_an_export(memory, open_memory, tmp_path):
    memory.pin("Address me as Dr Reyes.", user="ben")
    memory.add("I'm vegan. I have two cats.", user="ana")
    memory.unpin(next(fact.id for fact in memory.profile(user="ana") if "cats" in fact.text), user="ana")
    export_archive(memory.engine.store, tmp_path / "all.zip")
    other = open_memory(tmp_path / "other")
    with closing(Archive(tmp_path / "all.zip")) as archive:
        import_archive(other.engine.store, archive)
    assert [other.profile(user=user) for user in ("ana", "ben")] == [
        memory.profile(user=user) for user in ("ana", "ben")
    ]
    assert texts(other) == ["I'm vegan."]


def test_the_migration_finds_the_facts_in_passages_that_had_no_tags(memory):
    memory.add([("user", "I'm vegan."), ("assistant", "I am a robot.")], user="ana")
    store = memory.engine.store
    with store.database.write() as connection:
        connection.execute(update(schema.passages).filter_by(speaker="User").values(tags="dialogue user"))
    assert texts(memory) == []
    with store.database.write() as connection:
        upgrade_user(Change.for_user(connection, "ana"))
    assert texts(memory) == ["I'm vegan."]


def test_a_bare_answer_is_sent_with_its_question_and_never_under_the_profiles_heading(memory):
    memory.add([("user", "I take warfarin."), ("assistant", "What are you allergic to?")], user="ana")
    memory.add([("user", "Penicillin"), ("assistant", "Noted.")], user="ana")
    quoted, _, profile = memory.recall("Is ibuprofen safe for a headache?", user="ana").text.partition("standing facts")
    assert "Assistant: What are you allergic to?\nUser: Penicillin" in quoted
    assert "allergic" not in profile and "Penicillin" not in profile


def test_the_profile_reads_in_the_order_in_which_it_was_said(memory):
    said = ["My grandson studies geology.", "I live in Hull.", "I am allergic to nuts."]
    for day, text in enumerate(said, 1):
        memory.add(text, user="ana", at=f"2024-01-0{day}")
    memory.pin("Call me Mags.", user="ana")
    assert memory.recall("Suggest a cake to bake", user="ana").text.splitlines()[1:] == ["Call me Mags.", *said]


@pytest.mark.parametrize("message", ["What is my locker number?", "thanks", "Suggest a cake", "Who wrote Emma?"])
def test_pins_and_wishes_go_with_every_kind_of_message(memory, message):
    memory.add("My locker number is 212.", user="ana", session="a")
    memory.add("Always answer in metric.", user="ana", session="b")
    memory.pin("Address me as Dr Reyes.", user="ana")
    profile = memory.recall(message, user="ana").text.partition("standing facts and wishes")[2]
    assert "Dr Reyes" in profile and "metric" in profile
