"""`proctor demo`."""

import pytest

from proctor_integrations.demo import TEXT_QUESTIONS, VISUAL_QUESTIONS


def test_a_second_run_adds_nothing(proctor, vision, monkeypatch, folder):
    monkeypatch.setenv("PROCTOR_PATH", str(folder))
    show = "show", "--path", "proctor-demo", "--user", "demo", "--json"
    printed = proctor("demo", "--reader", "scripted").out
    assert "Saving: " in printed
    assert printed.endswith("proctor dashboard --path proctor-demo\n")
    stored, captions = proctor(*show).json, len(vision.calls)
    assert proctor("demo", "--reader", "scripted").code == 0
    assert (proctor(*show).json, len(vision.calls)) == (stored, captions)
    assert not folder.exists()


@pytest.mark.models
def test_only_visual_questions_pay_for_pixels(run):
    result = run("demo", "--json")
    assert result.code == 0, result.err
    tour = result.json
    found = {comparison["question"]: comparison["cascade"] for comparison in tour["comparisons"]}
    assert not [question for question in TEXT_QUESTIONS if found[question]["escalated"]]
    attached = [[image["name"] for image in found[question]["images"]] for question in VISUAL_QUESTIONS]
    assert attached == [["boat.png"], ["sales.png"]]
    assert "610" in found["How many loaves were sold in March?"]["text"]
    assert tour["saving"] > 0.2
    assert "1,850" in tour["answer"]["text"]
