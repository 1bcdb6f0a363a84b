from collections import Counter
from dataclasses import replace

import pytest

from proctor import File, Policy
from proctor.errors import InputError, ModelError
from proctor.models.embedders import LocalEmbedder
from proctor.retrieval.intents import ENCODER, Classifier, Intent
from proctor.routing.judge import LinearJudge
from proctor.routing.signals import PictureSignals, Signals
from tests.fakes import FixedJudge, WordReranker
from tests.samples import photo

BEHIND = "What is behind the ball in the photo?"


@pytest.mark.parametrize(
    ("purpose", "messages"),
    [
        ("small_talk", ["thank you, goodbye", "vielen Dank, bis morgen"]),
        ("general", ["what's the square root of 81", "¿quién escribió el Quijote?"]),
        ("visual", ["what colour was her coat", "de quelle couleur était son manteau ?"]),
        ("recall", ["where did i put my passport", "Где я оставил паспорт?"]),
        ("gather", ["list all the cities i have been to", "列出我去过的所有城市"]),
        ("request", ["suggest a restaurant for tonight", "今夜のレストランをおすすめして"]),
    ],
)
def test_a_purpose_is_read_from_the_wording_in_any_language(purpose, messages):
    classifier = Classifier(LocalEmbedder(ENCODER))
    for message in messages:
        chances = vars(classifier.intent(classifier.encode(message), message))
        assert max(chances, key=chances.get) == purpose, message


def test_each_estimate_moves_the_way_that_its_evidence_points():
    shown = PictureSignals("image", fidelity=0.3, named=False, standing=1.0, certainty=0.8, coverage=0.5)
    asked = Signals(Intent(visual=0.4, recall=0.3, general=0.3), 0.72, 0.5, 0.5, False, shown, reranked=-3.0, sent=0.9)
    assess, chart = LinearJudge().assess, replace(shown, kind="chart")
    verdict = assess(asked)
    assert assess(replace(asked, similarity=0.6)).relevant < verdict.relevant
    assert assess(replace(asked, reranked=8.0, text_coverage=1.0)).picture < verdict.picture
    assert assess(replace(asked, picture=replace(shown, standing=0.01))).picture < verdict.picture
    assert (
        assess(replace(asked, picture=replace(chart, fidelity=0.95))).picture
        < assess(replace(asked, picture=chart)).picture
    )
    assert assess(replace(asked, sent=0.4)).confidence < verdict.confidence


def test_a_judge_of_ones_own_decides_and_is_held_to_chances(open_memory):
    memory = open_memory(judge=(judge := FixedJudge(0.0)))
    memory.add("The shed is behind the house.", user="ana")
    assert memory.recall("Where is the old shed?", user="ana").reason == "nothing_relevant"
    judge.relevant = 7
    with pytest.raises(InputError, match="relevant is 7"):
        memory.recall("Where is the old shed?", user="ana")


@pytest.mark.parametrize("keyword", ["ferry", "walnut", "HX-4419", "Fähre"])
def test_a_keyword_is_a_search(memory, keyword):
    memory.add("The ferry (Fähre) has the reference HX-4419, and the cabin smells of walnut.", user="ana")
    assert "cabin" in memory.recall(keyword, user="ana").text


def with_ball(memory, size=(96, 72)):
    memory.add(files=[File(photo("red", size), caption="My new ball")], user="ana")
    memory.flush()
    return memory


def test_the_reranker_reads_only_where_a_picture_may_be_needed(open_memory):
    memory = open_memory(reranker=(reranker := WordReranker()))
    memory.add("The shed is behind the house.", user="ana")
    memory.recall("Where is the old garden shed?", user="ana")
    with_ball(memory).recall("thank you so much", user="ana")
    assert reranker.passages == []
    memory.recall(BEHIND, user="ana")
    assert any("My new ball" in text for text in reranker.passages)


class Broken:
    def scores(self, question, passages):
        raise ModelError("It is down.")


class Miscounting:
    def scores(self, question, passages):
        return [0.0] * (len(passages) + 1)


@pytest.mark.parametrize(("reranker", "cause"), [(Broken(), "It is down."), (Miscounting(), "one finite number")])
def test_a_reranker_that_fails_is_done_without_and_the_caller_is_told(open_memory, reranker, cause):
    found = with_ball(open_memory(reranker=reranker)).recall(BEHIND, user="ana")
    [warning] = found.warnings
    assert found.images and warning.startswith("The question was judged without the reranker.") and cause in warning


def test_a_target_rate_holds_when_every_question_is_the_same_and_the_reason_is_true(open_memory):
    memory = with_ball(open_memory(policy=Policy(target_escalation_rate=0.3)))
    reasons = [memory.recall(BEHIND, user="ana").reason for _ in range(60)]
    assert Counter(reasons[20:]) == {"visual_detail": 12, "escalation_target": 28}


@pytest.mark.parametrize(
    ("chance", "reader", "side"),
    [(0.6, "gpt-5.6-terra", 384), (0.95, "gpt-5.6-terra", 768), (0.6, "gemini-3-pro", 768)],
)
def test_a_photo_is_small_in_doubt_unless_that_saves_the_reader_nothing(open_memory, chance, reader, side):
    memory = with_ball(open_memory(judge=FixedJudge(picture=chance), price_as=reader), (1600, 1200))
    assert [max(image.size) for image in memory.recall(BEHIND, user="ana").images] == [side]


def test_where_the_photo_is_uncertain_the_likeliest_few_go_small_and_named(memory):
    for colour in ("red", "blue"):
        memory.add(
            files=[File(photo(colour, (1600, 1200)), name=f"IMG_{len(colour)}.png", caption="A ball")], user="ana"
        )
    memory.flush()
    found = memory.recall(BEHIND, user="ana")
    assert [max(image.size) for image in found.images] == [384, 384]
    assert all(f"{image.name} (attached image {number})" in found.text for number, image in enumerate(found.images, 1))


def test_a_judge_may_doubt_the_text_where_there_is_no_picture(open_memory):
    memory = open_memory(judge=FixedJudge(picture=0.1))
    memory.add("Yoga is on Tuesdays.", user="ana")
    assert "Tuesdays" in memory.recall("When is yoga?", user="ana").text
