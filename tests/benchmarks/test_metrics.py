import math
from dataclasses import replace

import pytest

from proctor.costs.prices import PriceList
from proctor.errors import ModelError
from proctor.models.chat import ChatClient
from proctor.results import AttachedImage
from proctor_benchmarks.cases import Message, Query, Question, Turn
from proctor_benchmarks.metrics import answers
from proctor_benchmarks.metrics.evidence import score_context
from proctor_benchmarks.results import auroc, mean
from proctor_benchmarks.suites import SUITES
from proctor_benchmarks.systems import Context, Quote
from tests import samples
from tests.fakes import ScriptedChat

DOG, BOAT = "My dog is called Biscuit Brown.", "The boat is moored in Falmouth."
TURNS = {"dog": Turn("dog", (Message("user", DOG),)), "boat": Turn("boat", (Message("user", BOAT),))}
ASKED = Question("1", Query("What is my dog called?"), "Biscuit Brown", turns=("dog", "boat"))


def quoting(*quotes):
    return Context("\n".join(quote.text for quote in quotes), quotes)


@pytest.mark.parametrize(
    ("context", "recall", "cover"),
    [
        (quoting(Quote(DOG, "dog"), Quote(BOAT, "boat")), 1, 1),
        (quoting(Quote(DOG, "dog")), 0.5, 1),
        (quoting(Quote(DOG, "dog", "summary")), 0, 1),
        (quoting(Quote("Something about a biscuit tin.", "dog")), 0, 0.5),
        (Context("", [Quote(DOG, "dog")]), 0, 0),
    ],
)
def test_a_turn_counts_only_if_it_is_really_quoted(context, recall, cover):
    figures = score_context(ASKED, TURNS, context)
    assert (figures["evidence recall"], figures["answer cover"]) == (recall, cover)


def test_only_the_first_pages_and_pictures_count():
    pages = quoting(*(Quote(DOG, "document", "page", "a.pdf", page) for page in range(1, 7)))
    assert score_context(replace(ASKED, turns=(), pages=(5, 6)), {}, pages)["evidence recall"] == 0.5
    pictures = quoting(*(Quote(DOG, "dog", "image", f"img_{n}.png") for n in range(1, 5)))
    found = [score_context(replace(ASKED, pictures=(f"img_{n}.jpg",)), TURNS, pictures)["image found"] for n in (3, 4)]
    assert found == [1, 0]


@pytest.mark.parametrize(
    ("turn", "size", "served", "tokens"),
    [("dog", (308, 56), 1, 22), ("dog", (56, 56), 0, 4), ("other", (308, 56), 0, 22)],
)
def test_an_image_costs_its_patches_and_serves_if_labelled_and_readable(turn, size, served, tokens):
    image = AttachedImage(turn, "image", "a.png", None, samples.photo(size=size), "image/png", (1, 1))
    figures = score_context(replace(ASKED, needs="picture"), TURNS, Context("", images=[image]))
    assert (figures["visual served"], figures["tokens"], figures["escalation rate"]) == (served, tokens, 1)


@pytest.mark.parametrize(
    ("scorer", "form", "reference", "answer", "name", "score"),
    [
        (answers.m3exam, "open", "The red van", "the RED van!", "exact match", 1),
        (answers.m3exam, "open", "the red van", "red van", "F1", 0.8),
        (answers.m3exam, "open", "the red van", "red van", "BLEU-1", math.exp(-0.5)),
        (answers.m3exam, "file", "img_7.jpg", "img_2.png, img_7.png", "exact match", 1),
        (answers.m3exam, "file", "img_7.jpg", "img_1, img_2, img_3, img_7", "exact match", 0),
        (answers.locomo, "parts", "running, pottery", "runs", "F1", 0.5),
        (answers.locomo, "first part", "No; she is busy", "no", "exact match", 1),
        (answers.mmlongbench, "Int", "1200", "There are 1,200.", "accuracy", 1),
        (answers.mmlongbench, "Float", "0.25", "25%", "accuracy", 1),
        (answers.mmlongbench, "List", "['Lima', 'Oslo']", "Oslo, Lima", "accuracy", 1),
        (answers.mmlongbench, "List", "['Lima', 'Oslo']", "Oslo", "accuracy", 0),
        (answers.mmlongbench, "Str", "harbour", "harbor", "accuracy", 6 / 7),
        (answers.memeye, "letter", "B", "b) blue", "exact match", 1),
        (answers.memeye, "open", "salt and 2.5 g", "Salt, 2.5 g", "exact match", 0),
        (answers.memgallery, "open", "salt and 2.5 g", "Salt, 2.5 g", "exact match", 1),
        (answers.plain, "open", "Porto", "", "F1", 0),
    ],
)
def test_each_benchmark_scores_by_its_own_rules(scorer, form, reference, answer, name, score):
    question = replace(ASKED, answer=reference, accepted=(reference,), form=form, options=("A", "B"))
    assert scorer(question, answer)[name] == pytest.approx(score)


def test_citations_are_dropped_and_a_refusal_is_reworded():
    assert answers.as_submitted("Biscuit [1][2].", "Not answerable") == "Biscuit."
    assert answers.as_submitted(answers.REFUSAL, "Not answerable") == "Not answerable"


def test_the_judge_snaps_to_the_benchmarks_scale_and_must_give_a_grade():
    judge = ChatClient(ScriptedChat("right 0.75", "Wrong: 0.25.", "declined, 0.2", "right"), PriceList())

    def graded(suite):
        figures = SUITES[suite].grade(judge, ASKED, ASKED.query, "Rex", {})
        return {name: value for name, value in figures.items() if value}

    assert graded("m3exam") == {"right": 1, "judge": 0.75}
    assert graded("memeye") == {"wrong": 1, "judge": 0.5}
    assert graded("memeye") == {"declined": 1}
    with pytest.raises(ModelError, match="no score"):
        graded("m3exam")


def test_the_bootstrap_is_seeded_and_agrees_with_the_normal_interval():
    estimate = mean([0, 2] * 200, seed=0)
    assert estimate == mean([0, 2] * 200, seed=0)
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx((0.902, 1, 1.098), abs=0.016)


def test_no_failure_in_ten_is_not_certainty():
    estimate = mean([1] * 10, seed=0)
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx((0.7225, 1, 1), abs=1e-4)


def test_auroc_counts_a_tie_as_half():
    assert auroc([0.9, 0.5], [0.5, 0.1], seed=0).value == 3.5 / 4
