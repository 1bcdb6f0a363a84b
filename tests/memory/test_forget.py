from types import SimpleNamespace

import pytest

from proctor import File, ProctorError
from proctor.storage.turns import forgetting
from tests.disk import blobs, files_holding
from tests.fakes import ScriptedChat
from tests.samples import pdf, photo


@pytest.mark.parametrize(
    "what", [{}, {"id": "a", "session": "s"}, {"id": "a", "everything": True}, {"id": ""}, {"id": "a", "everything": 1}]
)
def test_forget_needs_exactly_one_target(memory, what):
    memory.add("Hello.", user="ana", session="s", id="a")
    with pytest.raises(ProctorError):
        memory.forget(user="ana", **what)
    assert len(memory.turns(user="ana")) == 1


@pytest.mark.parametrize(
    ("user", "what", "count"),
    [
        ("ana", {"id": "dog"}, 1),
        ("ana", {"session": "home"}, 2),
        ("ana", {"everything": True}, 8),
        ("ana", {"id": "absent"}, 0),
        ("ben", {"everything": True}, 0),
    ],
)
def test_forget_says_how_many_turns_went(filled, user, what, count):
    assert filled.forget(user=user, **what) == count
    assert len(filled.turns(user="ana")) == 8 - count


def test_a_forgotten_user_leaves_no_bytes_behind_but_the_totals_stay(memory, folder):
    files = [File(pdf("A zebrafish census."), name="zebrafish.pdf"), photo()]
    memory.add("I keep zebrafish.", files, user="quillon", session="zebrafish", id="zebrafish")
    memory.flush()
    memory.recall("Do I keep zebrafish?", user="quillon", tags={"customer": "quillon"})
    spent = memory.costs().tokens
    memory.forget(user="quillon", everything=True)
    assert (memory.costs().tokens, list(memory.costs().by_user)) == (spent, ["(forgotten)"])
    memory.close()
    assert [files_holding(folder, word) for word in ("zebrafish", "quillon", "gravel")] == [[], [], []]


def test_a_forgotten_user_can_start_afresh(memory):
    memory.add("The code is walnut.", user="ana", id="t1")
    memory.recall("code", user="ana")
    memory.forget(user="ana", everything=True)
    memory.add("The code is pecan.", user="ana", id="t1")
    assert [item.text for item in memory.recall("code", user="ana").evidence] == ["User: The code is pecan."]


def test_a_caption_that_arrives_after_forget_is_not_kept(memory, vision, folder):
    vision.replies = [lambda _: memory.forget(user="quillon", everything=True) and "A zebrafish."]
    memory.add(files=[photo()], user="quillon")
    assert memory.flush() == []
    assert memory.costs().by_step["caption"].count == 1
    memory.close()
    assert (files_holding(folder, "zebrafish"), files_holding(folder, "quillon"), blobs(folder)) == ([], [], [])


def test_a_question_under_way_does_not_put_a_forgotten_user_back_in_the_ledger(open_memory, folder):
    memory = open_memory(reader=ScriptedChat(lambda _: memory.forget(user="quillon", everything=True) and "Yes."))
    memory.add("I keep zebrafish.", user="quillon")
    memory.ask("Do I keep zebrafish?", user="quillon", tags={"customer": "quillon"})
    assert memory.costs().by_user["(forgotten)"].tokens == 110
    memory.close()
    assert (files_holding(folder, "zebrafish"), files_holding(folder, "quillon")) == ([], [])


@pytest.mark.parametrize(
    "finish", [lambda memory: memory.forget(user="ana", everything=True), lambda memory: memory.close()]
)
def test_a_forget_that_was_cut_short_is_finished_by_the_next_or_by_close(memory, folder, finish):
    memory.add(files=[photo()], user="ana")
    store = memory.engine.store
    forgetting.Forgetting(store.database, [], store.passages.owner("ana")).run()  # its first step only
    assert len(blobs(folder)) == 1
    finish(memory)
    assert blobs(folder) == []


def test_others_write_between_a_forgets_steps_and_the_same_call_finishes_it(memory, open_memory, monkeypatch):
    other, left = open_memory(), []
    memory.add_history([("user", f"Parcel {number}.") for number in range(6)], user="ana", session="s")

    def between_steps(_):
        other.add("Hello.", user="ben")
        left.append(len(other.turns(user="ana")))
        if left == [6, 6, 4]:
            raise KeyboardInterrupt

    monkeypatch.setattr(forgetting, "_TURNS_AT_ONCE", 2)
    monkeypatch.setattr(forgetting, "time", SimpleNamespace(sleep=between_steps, perf_counter=float))
    with pytest.raises(KeyboardInterrupt):
        memory.forget(user="ana", session="s")
    assert (memory.forget(user="ana", session="s"), left[3:], memory.turns(user="ana")) == (4, [4, 4, 2], [])
