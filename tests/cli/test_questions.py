"""`proctor recall`, `ask` and `costs`."""

import base64
from decimal import Decimal

import pytest

from tests.fakes import colour_of
from tests.samples import photo

DOG = "What is my dog called?"


@pytest.fixture(autouse=True)
def remembered(proctor, write):
    proctor("add", "--text", "My dog is called Biscuit.", "--id", "dog", "--session", "pets", "--at", "2024-05-01")
    proctor("add", write("ball.png", photo("blue")), "--id", "ball", "--session", "toys", "--at", "2024-06-01")


def test_recall_shows_the_evidence_and_what_it_costs(proctor):
    result = proctor("recall", DOG)
    assert (result.code, result.err) == (0, "")
    for part in ("Biscuit", "tier: text", "reason: text_sufficient", "confidence: ", "tokens: ~", "cost: ~$0.0"):
        assert part in result.out


def test_json_has_the_public_field_names(proctor):
    found = proctor("recall", "Show me the blue ball", "--mode", "always", "--json").json
    assert found.keys() >= {"text", "evidence", "images", "escalated", "reason", "confidence", "usage"}
    assert found["evidence"][0].keys() >= {"turn", "kind", "name", "page", "text", "score"}
    assert colour_of(base64.b64decode(found["images"][0]["data"])) == "blue"
    usage = found["usage"]
    assert usage["tokens"] == usage["text_tokens"] + usage["image_tokens"]
    assert isinstance(usage["usd"], str)
    assert Decimal(usage["usd"]) > 0


@pytest.mark.parametrize(
    ("narrowing", "turn"),
    [
        (("--session", "toys"), "ball"),
        (("--since", "2024-05-02"), "ball"),
        (("--until", "2024-05-01"), "dog"),
        (("--modality", "image"), "ball"),
    ],
)
def test_filters_narrow_the_evidence(proctor, narrowing, turn):
    evidence = proctor("recall", "dog or ball", *narrowing, "--fill-budget", "--json").json["evidence"]
    assert {item["turn"] for item in evidence} - {None} == {turn}


def test_the_budget_holds(proctor):
    assert proctor("recall", DOG, "--budget", 30, "--json").json["usage"]["text_tokens"] <= 30


def test_a_question_may_carry_a_picture_but_no_other_file(proctor, write):
    found = proctor("recall", "Have I shown you this?", "--image", "ball.png", "--json").json
    assert [image["turn"] for image in found["images"]] == ["ball"]
    assert "is not a picture" in proctor("recall", DOG, "--image", write("a.txt", "Apples")).err


def test_warnings_go_to_stderr(proctor, write):
    proctor("add", write("new.png", photo("green")), "--no-wait")
    result = proctor("recall", DOG, "--json")
    assert result.json["warnings"][0] in result.err


def test_ask_answers_with_citations(proctor):
    shown = proctor("ask", DOG, "--reader", "scripted").out
    assert "called Biscuit" in shown
    assert "[1] dialogue (2024-05-01, turn dog)" in shown
    answer = proctor("ask", DOG, "--reader", "scripted", "--json").json
    assert (answer["usage"]["tokens"], answer["recall"]["escalated"]) == (110, False)


def test_costs_mark_estimates_and_select_by_tag(proctor):
    proctor("recall", DOG, "--tag", "feature=a=b"), proctor("recall", DOG)
    shown = proctor("costs").out
    assert "ana: 2 questions, 0% escalated" in shown
    assert "~$0.0" in shown
    assert proctor("costs", "--tag", "feature=a=b", "--json").json["queries"] == 1


def test_an_unknown_price_is_never_shown_as_a_number(proctor):
    assert "cost: unknown" in proctor("recall", DOG, "--price-as", "house-model").out
    assert "No price is known for house-model" in proctor("costs").out
    assert proctor("costs", "--json").json["usd"] is None


def test_save_writes_exactly_what_would_be_sent_in_place_of_an_earlier_recall(proctor, tmp_path):
    folder = tmp_path / "sent"
    found = proctor("recall", "Show me the blue ball", "--mode", "always", "--json", "--save", str(folder)).json
    [image] = folder.glob("recalled-1.*")
    assert image.read_bytes() == base64.b64decode(found["images"][0]["data"])
    assert (folder / "recalled.txt").read_text() == found["text"]
    proctor("recall", DOG, "--save", str(folder))
    assert [file.name for file in folder.iterdir()] == ["recalled.txt"]
