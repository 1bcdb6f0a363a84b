import base64
import json
from dataclasses import replace

import pytest

from proctor.errors import InputError
from proctor_benchmarks import batch
from proctor_benchmarks.metrics.answers import REFUSAL
from proctor_benchmarks.results import Plan
from proctor_benchmarks.runner import run
from tests.benchmarks import sets
from tests.fakes import colour_of


@pytest.fixture
def plan(tmp_path):
    return Plan(suite="diaries", data=sets.diaries(tmp_path), folder=tmp_path / "out", systems=("bm25", "plain-search"))


@pytest.fixture
def reading(setup):
    return replace(setup, reader="batch:gpt-4.1")


def requests_in(files):
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def prompt(request):
    return request["body"]["messages"][-1]["content"]


def result(request, text, **choice):
    body = {"choices": [{"message": {"role": "assistant", "content": text}, **choice}]}
    body["usage"] = {"prompt_tokens": 90, "completion_tokens": 10}
    return {"id": "batch_req_1", "custom_id": request["custom_id"], "response": {"body": body}, "error": None}


def output(folder, results):
    lines = [line if isinstance(line, str) else json.dumps(line) for line in results]
    return [sets.write(folder / "output.jsonl", "\r\n".join(lines).encode("utf-8-sig"))]


def test_answers_are_read_and_graded_blind_in_two_rounds(plan, reading, embedder, tmp_path):
    files = run(plan, reading, "batch:judge")
    requests, embedded = requests_in(files), len(embedder.texts)
    assert [file.name for file in files] == ["requests-reader-1.jsonl"]
    assert {(it["method"], it["url"], it["body"]["model"]) for it in requests} == {
        ("POST", "/v1/chat/completions", "gpt-4.1")
    }
    assert all("Today is Monday, 2026-03-02." in prompt(it) for it in requests)

    def answer(request):
        asked = prompt(request).splitlines()[-1]
        return "Biscuit" if "dog" in asked else "Rex" if "boat" in asked else REFUSAL

    files = run(plan, reading, "batch:judge", output(tmp_path, [result(it, answer(it)) for it in requests]))
    requests = requests_in(files)
    assert len(requests) == 2 and "bm25" not in json.dumps(requests)
    assert [file.name for file in plan.folder.iterdir()] == ["requests-judge-1.jsonl"]

    grades = [result(it, "Wrong." if "Rex" in prompt(it) else "**right**") for it in requests]
    results = run(plan, reading, "batch:judge", output(tmp_path, grades))
    for arm in results.arms:
        shares = [arm.figures[name].value for name in ("right", "wrong", "declined", "reader tokens")]
        assert shares == pytest.approx([2 / 7, 1 / 7, 4 / 7, 100])  # declining the unanswerable one is right
    assert run(plan, reading, "batch:judge") == results
    assert len(embedder.texts) == embedded and not list(plan.folder.iterdir())


def test_each_missing_or_malformed_reply_is_named_and_asked_for_again(plan, reading, tmp_path, caplog):
    missing, failed, empty, cut, *rest = requests_in(run(plan, reading))
    results = [
        {"custom_id": failed["custom_id"], "response": None, "error": {"message": "The batch expired"}},
        result(empty, None),
        result(cut, "Bisc", finish_reason="length"),
        result({"custom_id": "reader-1"}, "Who asked?"),
        '{"custom_id": "rea',
        *(result(it, "Biscuit") for it in rest),
    ]
    assert requests_in(run(plan, reading, replies=output(tmp_path, results))) == [missing, failed, empty, cut]
    for complaint in (
        f"The reply to {missing['custom_id']} is missing",
        f"line 1: the request {failed['custom_id']} failed: The batch expired",
        f"line 2: the reply to {empty['custom_id']} has nothing usable at body.choices.0.message.content",
        f"line 3: the reply to {cut['custom_id']} was cut short",
        "line 4: no run with this --out asked for reader-1",
        "line 5: it is not JSON",
    ):
        assert complaint in caplog.text
    with pytest.raises(InputError, match="no usable reply"):
        run(plan, reading, replies=output(tmp_path, [missing]))


def test_a_grade_that_is_none_of_the_three_is_named_and_can_be_replaced(plan, reading, tmp_path, caplog):
    plan = replace(plan, limit=1)
    answers = [result(it, "Rex") for it in requests_in(run(plan, reading))]
    [asked] = requests_in(run(plan, reading, "batch:judge", output(tmp_path, answers)))
    assert requests_in(run(plan, reading, "batch:judge", output(tmp_path, [result(asked, "Not right")]))) == [asked]
    assert f"The reply to {asked['custom_id']} is malformed" in caplog.text
    results = run(plan, reading, "batch:judge", output(tmp_path, [result(asked, "wrong")]))
    assert results.arms[0].figures["wrong"].value == 1


@pytest.mark.slow
def test_a_manager_files_every_history_in_the_same_rounds(plan, setup, tmp_path, caplog):
    sets.write(plan.data.with_stem("ben"), plan.data.read_bytes().replace(b"Biscuit", b"Pepper"))
    plan = replace(plan, data=plan.data.parent, systems=("proctor-manager",))
    setup = replace(setup, manager="batch:gpt-4.1")
    good, bad = requests_in(run(plan, setup))
    filed = "core | The user has a dog. | 1\nEND"
    assert not caplog.text

    assert requests_in(run(plan, setup, replies=output(tmp_path, [result(good, filed), result(bad, "Eh?")]))) == [bad]
    assert f"The reply to {bad['custom_id']} is malformed" in caplog.text

    [managed] = run(plan, setup, replies=output(tmp_path, [result(bad, filed)])).arms
    assert managed.figures["all evidence"].value == 1 and managed.manager_ratio > 0


def test_pictures_go_in_the_requests_which_are_split_at_the_limit(plan, reading, tmp_path, monkeypatch):
    monkeypatch.setattr(batch, "_MOST_REQUESTS", 1)
    files = run(replace(plan, suite="memeye", data=sets.memeye(tmp_path / "eye"), systems=("dense-rag",)), reading)
    assert list(files.values()) == [1, 1]  # a question in each order of its options
    head, data = prompt(requests_in(files)[0])[0]["image_url"]["url"].split(",")
    assert head.startswith("data:image/") and colour_of(base64.b64decode(data)) == "red"
