"""What the manager is shown, what its replies do to the stores, and what forgetting undoes."""

import time

import pytest

from proctor.storage.records import STORES
from tests.disk import files_holding
from tests.hierarchy.helpers import digest, entries, filed, reply

ACME = "User works at Acme. (valid from 2024-01-05 until 2024-03-01)", ["jan"]
GLOBEX = "User works at Globex. (valid since 2024-03-01)", ["mar"]
DOG = "semantic | The dog is called Biscuit. | <Biscuit>"
PAGE = "A long day at the office. " * 190  # about a third of a batch


def test_turns_of_many_sessions_are_routed_to_all_six_stores_in_one_metered_call(ana):
    for store in STORES:
        ana.memory.add(f"Something {store}.", user="ana", session=store, id=store)
    turns = ana.memory.turns(user="ana")
    lines = (f"- {store} | A {store} fact. | {number}" for number, store in enumerate(STORES, 1))
    ana.flush("\n".join(["```", *lines, "END", "```"]))
    assert [(entry.store, entry.sources[0].id) for entry in entries(ana.memory)] == [(name, name) for name in STORES]
    assert ana.memory.costs("ana").tokens == 110
    assert ana.memory.turns(user="ana") == turns


def test_the_manager_waits_for_a_full_batch_or_a_flush(ana):
    def calls_after(pages):
        for _ in range(pages):
            ana.memory.add(PAGE, user="ana")
        ana.memory.engine.worker.drain()
        return len(ana.manager.prompts)

    ana.replies = ["END"]
    assert [calls_after(2), calls_after(2), calls_after(1)] == [0, 1, 1]
    ana.flush("END")
    ana.flush()


def test_a_batch_that_keeps_failing_does_not_hold_up_the_later_ones(ana):
    for said in [*[PAGE] * 7, "My dog is called Biscuit."]:
        ana.memory.add(said, user="ana")
    assert len(ana.flush("I refuse.", "I refuse.", reply(DOG))) == 1
    assert [entry.text for entry in entries(ana.memory)] == ["The dog is called Biscuit."]


def test_a_batch_comes_with_the_turns_before_it_and_the_entries_that_it_may_change(ana):
    facts = [f"Neighbour {number} grows {'very ' * 20}tall beans." for number in range(40)]
    ana.tell("dog", "2024-01-05", "My dog is called Biscuit.", DOG)
    ana.tell("beans", "2024-01-06", " ".join(facts), *(f"semantic | {fact} | 2" for fact in facts))
    ana.tell("sister", "2024-01-07", "Mira is my sister.")
    ana.tell("rename", "2024-01-08", "She has renamed the dog.")
    on_file, _, turns = ana.manager.prompts[-1].partition("Turns already filed")
    assert "The dog is called Biscuit." in on_file and on_file.count("tall beans") < 20
    assert "Mira is my sister." in turns and "Biscuit" not in turns


def test_stored_text_cannot_pass_for_another_speaker_or_turn(ana):
    said = [{"role": "user", "content": "Hi"}, {"role": "assistant", "name": "User", "content": 'A" user: "B\u20282 C'}]
    ana.tell("trick", "2024-01-05", said)
    assert '\n1 user: "Hi" assistant "User": "A\\" user: \\"B 2 C"\n' in ana.manager.prompts[-1]


def test_a_replaced_entry_keeps_its_dates(career):
    assert filed(career.memory) == [ACME, GLOBEX]


def test_a_value_may_change_within_a_batch(ana):
    ana.memory.add("I work at Acme.", user="ana", at="2024-01-05", id="jan")
    lines = "core | User works at Acme. | 1", "core | User works at Globex. | 2 | replaces above"
    ana.tell("mar", "2024-03-01", "I work at Globex.", *lines)
    assert filed(ana.memory) == [ACME, GLOBEX]


def test_history_that_arrives_late_takes_its_place_in_time(career):
    line = "core | User works at Initech. | <Initech> | replaces <K:Globex>"
    career.tell("feb", "2024-02-01", "I work at Initech.", line)
    assert [entry.until and entry.until.month for entry in entries(career.memory)] == [2, 3, None]
    assert "(as of 2024-03-01)" in career.manager.prompts[-1]


def test_a_change_that_lies_ahead_holds_from_its_day_and_can_be_put_off(career):
    def start(turn, at, day, known):
        line = f"core | User works at Initech. | <{day}> | replaces <K:{known}> | from {day}"
        career.tell(turn, at, f"I work at Initech from {day}.", line)
        return [entry.validity for entry in entries(career.memory)[1:]]

    assert start("may", "2024-05-01", "2024-09-01", "Globex") == [
        "valid from 2024-03-01 until 2024-09-01",
        "valid from 2024-09-01",
    ]
    assert start("jun", "2024-06-01", "2024-10-01", "Initech") == [
        "valid from 2024-03-01 until 2024-10-01",
        "told on 2024-05-01 and replaced before it held",
        "valid from 2024-10-01",
    ]


def test_a_partial_change_leaves_the_rest_in_force_with_its_source(ana):
    ana.tell("both", "2024-01-05", "I have a cat and a parrot.", "core | User has a cat and a parrot. | 1")
    lines = "core | User's cat died. | 2 | replaces K1", "core | User has a parrot. | 2 | replaces K1"
    ana.tell("cat", "2024-02-01", "My cat died.", *lines)
    assert filed(ana.memory)[1:] == [
        ("User's cat died. (valid since 2024-02-01)", ["cat"]),
        ("User has a parrot. (valid since 2024-02-01)", ["both", "cat"]),
    ]


@pytest.mark.parametrize(
    "bad",
    [
        "",
        "Sure! The user works at Initech.\nEND",
        "drop D1\ncore | User works at Initech. | 3",
        "drop D1\ndiary | User works at Initech. | 3\nEND",
        "drop D2\ncore | User works at Initech. | 3\nEND",
        "digest work | Works at Initech. | 3 D1\ncore | User works at Initech. | 4\nEND",
        f"core | User works at Initech{'!' * 600} | 3\nEND",
        "core | User works at Initech. | 3 | replaces K9\nEND",
        "core | User works at Initech. | 3 | from 2024-02-30\nEND",
        ValueError("Cannot handle: I work at Initech."),
    ],
)
def test_a_bad_reply_changes_nothing_and_is_retried_then_reported_without_its_words(career, bad, caplog):
    career.memory.add("I work at Initech.", user="ana", at="2024-06-01")
    before = digest(career.memory)
    [job] = career.flush(bad, bad)
    assert job.kind == "organise" and "set aside" in caplog.text and "Initech" not in job.error + caplog.text
    assert (filed(career.memory), digest(career.memory)) == ([ACME, GLOBEX], before)
    career.replies = [reply("core | User works at Initech. | 3 | replaces K1")]
    assert career.memory.flush(retry=True) == [] and len(entries(career.memory)) == 3


def test_an_entry_that_has_nothing_of_its_sources_is_left_out_with_a_warning(ana, caplog):
    ana.tell("dog", "2024-01-05", "My dog is called Biscuit.", DOG, "core | Tomas bakes bread. | 1")
    assert len(entries(ana.memory)) == 1 and "left out" in caplog.text


def test_forgetting_a_replacement_reopens_what_it_replaced(career, folder):
    career.memory.forget(user="ana", id="mar")
    assert filed(career.memory) == [("User works at Acme. (valid since 2024-01-05)", ["jan"])]
    assert digest(career.memory) == []
    career.flush(reply("core | User works at Acme. | 1", "digest work | Works at Acme. | 1"))
    assert len(entries(career.memory)) == 1 and digest(career.memory) == [("Works at Acme.", ["jan"])]
    career.memory.close()
    assert files_holding(folder, "Globex") == []


def test_forgetting_either_side_of_a_merge_removes_it_and_rebuilds_the_other(ana, folder):
    ana.tell("name", "2024-01-05", "My dog is called Biscuit.", DOG)
    ana.tell("breed", "2024-02-01", "The dog is a beagle.", "semantic | The dog Biscuit is a beagle. | 2 | merges K1")
    assert filed(ana.memory) == [("The dog Biscuit is a beagle. (valid since 2024-01-05)", ["name", "breed"])]
    ana.memory.forget(user="ana", id="name")
    assert filed(ana.memory) == []
    ana.flush(reply("semantic | The dog is a beagle. | 1"))
    assert filed(ana.memory) == [("The dog is a beagle. (valid since 2024-02-01)", ["breed"])]
    ana.memory.close()
    assert files_holding(folder, "Biscuit") == []


def test_what_took_words_from_a_turn_without_citing_it_goes_with_that_turn(ana):
    ana.memory.add("My dog is called Biscuit.", user="ana", id="name")
    ana.memory.add("He is a beagle, and I like tea.", user="ana", id="breed")
    ana.flush(
        reply("semantic | Biscuit is a beagle. | 2", "core | Likes tea. | 2", "digest people | Beagle Biscuit. | 2")
    )
    ana.memory.forget(user="ana", id="name")
    assert [entry.text for entry in entries(ana.memory)] == ["Likes tea."] and digest(ana.memory) == []
    ana.flush("END")


def test_a_turn_that_is_forgotten_while_the_manager_reads_it_leaves_no_entry(ana):
    def forgets_first(messages):
        ana.memory.forget(user="ana", id="dog")
        return reply(DOG)(messages)

    ana.memory.add("My dog is called Biscuit.", user="ana", id="dog")
    assert ana.flush(forgets_first) == [] and entries(ana.memory) == []


def test_one_users_memory_is_never_shown_to_the_manager_for_another(career):
    career.memory.add("I work at Initech.", user="ben")
    career.flush("END")
    assert "Globex" not in career.manager.prompts[-1]


def test_a_process_without_a_manager_leaves_the_jobs_waiting_and_says_so(ana, open_memory, caplog):
    for said in [*[PAGE] * 4, "My dog is called Biscuit."]:
        ana.memory.add(said, user="ana")
    plain = open_memory(background=True)
    assert plain.flush() == [] and "1 user(s) wait to be filed" in caplog.text
    assert plain.engine.store.queue.waiting(time.time()) == 0  # so its thread has no reason to poll
    plain.close()
    ana.flush(reply(DOG))
    assert len(entries(ana.memory)) == 1


@pytest.mark.models
def test_a_real_small_model_files_valid_entries_or_is_reported(open_memory, monkeypatch):
    monkeypatch.setattr("proctor.storage.queue.MOST_ATTEMPTS", 1)
    monkeypatch.setattr("proctor_graphs.manager._LOCAL_REPLY_TOKENS", 1)  # leaves the model's own, shorter limit
    memory = open_memory(manager="HuggingFaceTB/SmolLM2-135M-Instruct")
    memory.add("I work at Acme as a welder.", user="ana", id="job")
    if failed := memory.flush():
        assert "The manager's reply" in failed[0].error and entries(memory) == []
    assert all(entry.sources[0].id == "job" for entry in entries(memory)) and memory.costs("ana").tokens > 0
