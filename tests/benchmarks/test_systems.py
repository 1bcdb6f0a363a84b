from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import datetime
from importlib.util import find_spec

import pytest

from proctor.costs.tokens import count_tokens
from proctor.errors import InputError
from proctor.routing.calibration import WARM_UP
from proctor.routing.policy import Policy
from proctor_benchmarks.cases import Message, Query, Turn
from proctor_benchmarks.metrics.answers import REFUSAL
from proctor_benchmarks.suites import SUITES
from proctor_benchmarks.systems import find_system
from tests.fakes import ScriptedChat

DOG, TOY = Query("What is my dog called?"), Query("What colour is the toy in the photo of the yard?")
MEM0 = pytest.param("mem0", marks=pytest.mark.skipif(not find_spec("mem0"), reason="mem0ai is optional"))
BASELINES = ("plain-search", "dense-rag", "bm25", "full-context", "langgraph-store", "m3proctor")


@pytest.fixture
def filled(setup, data):
    """Builds a system that holds the tiny M3Exam."""
    [case] = SUITES["m3exam"].load(data)
    with ExitStack() as stack:

        def build(name, **changes):
            system = stack.enter_context(closing(find_system(name)(replace(setup, **changes))))
            system.remember("ana", case.turns)
            return system

        yield build


@pytest.mark.parametrize("name", ["proctor", *BASELINES, MEM0])
def test_a_system_finds_the_turn_within_the_budget_and_keeps_users_apart(filled, name):
    system = filled(name)
    system.remember("ben", [Turn("own", (Message("user", "My dog is called Pepper, remember that."),))])
    context = system.recall("ana", DOG, 150)
    assert "D1:1" in {quote.turn for quote in context.quotes} and "Biscuit" in context.text
    assert all(quote.text in context.text for quote in context.quotes) and "Pepper" not in context.text
    assert (count_tokens(context.text) <= 150) == (name != "full-context")
    assert not system.recall("nobody", DOG, 150).quotes


@pytest.mark.parametrize("name", ["bm25", "plain-search"])
def test_a_baseline_counts_its_separators_against_the_budget(filled, name):
    system, everything = filled(name), Query("What is each called?")
    assert all(count_tokens(system.recall("ana", everything, budget).text) <= budget for budget in range(1, 200))


@pytest.mark.slow
def test_who_attaches_images(filled):
    systems = {name: filled(name) for name in ("proctor", "proctor-never", "proctor-always", "dense-rag", "bm25")}
    attaching = [{name for name, it in systems.items() if it.recall("ana", asked, 999).images} for asked in (DOG, TOY)]
    assert attaching == [{"proctor-always", "dense-rag"}, {"proctor", "proctor-always", "dense-rag"}]


@pytest.mark.slow
def test_slow_work_is_done_once_between_the_systems(filled, embedder, vision):
    def work():
        return len(vision.calls), sum("Marigold" in it for it in embedder.texts)

    assert not filled("proctor").reused and not filled("dense-rag").reused
    first = work()
    assert all(filled(name).reused for name in ("proctor-never", "proctor-no-notes", "langgraph-store", "dense-rag"))
    assert work() == first and all(first)


def test_plain_search_quotes_under_dates_in_the_order_said_and_brings_the_later_word(setup):
    said = ["We buy flour from Dunmore mill.", *(f"Rain, day {n}." for n in range(20)), "Dropped Dunmore mill."]
    noted = Message("assistant", "Flour, noted.")
    turns = [
        Turn(str(day), (Message("user", text), noted), (), str(day), datetime(2025, 3, day))
        for day, text in enumerate(said, 1)
    ]
    with closing(find_system("plain-search")(setup)) as system:
        system.remember("ana", turns[::-1])
        context = system.recall("ana", Query("Who do we buy flour from?"), 70)
    assert context.text.startswith("2025-03-01 Sat\nuser: We buy flour from Dunmore mill.")
    assert context.text.endswith("2025-03-22 Sat\nuser: Dropped Dunmore mill.")


@pytest.mark.slow
def test_a_calibration_run_does_not_learn_from_other_runs(filled):
    for name in ("proctor", "proctor-calibrating"):
        earlier = filled(name)
        for _ in range(WARM_UP):
            assert earlier.recall("ana", TOY, 999).escalated
    policy = Policy(target_escalation_rate=0.01)
    assert filled("proctor-calibrating", policy=policy).recall("ana", TOY, 999).escalated


def test_the_published_recipe_pays_twice_for_an_evasive_draft(filled):
    reader = ScriptedChat("Biscuit.", REFUSAL, "Red.")
    system = filled("m3proctor", reader=reader)
    direct, escalated = system.ask("ana", DOG, 999), system.ask("ana", TOY, 999)
    assert [bool(images) for images in reader.images] == [False, False, True]
    assert (escalated.text, escalated.usage.tokens) == ("Red.", 2 * direct.usage.tokens)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("nope", "Choose from proctor"), ("absent_module:build", "could not be imported"), ("math:pi", "not callable")],
)
def test_an_unknown_system_is_explained(name, complaint):
    with pytest.raises(InputError, match=complaint):
        find_system(name)


def test_dvr_sends_the_history_as_notes_and_no_text(filled):
    context = filled("dvr").recall("ana", DOG, 999)
    assert context.text == "" and "D1:1" in context.images[0].turns
