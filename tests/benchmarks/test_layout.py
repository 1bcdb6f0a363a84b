"""Made-up downloads, in each set's own format, become a data folder that the suites load."""

import json

import pytest

from proctor.errors import InputError
from proctor_benchmarks.datasets import layout
from proctor_benchmarks.datasets.layout import checksum
from proctor_benchmarks.suites import SUITES
from proctor_integrations.cli import main
from tests import samples
from tests.benchmarks import sets

PERSONAS = b'user 1 personas,user 2 personas,Best Generated Conversation\n"A\nB",C,Hi\n'
SAMPLES = {
    "m3exam": ["ana"],
    "locomo": ["conv-1"],
    "mmlongbench": ["lease.pdf"],
    "longmemeval": [checksum("Where do I live?Porto")],
    "realtalk": ["chat-2"],
    "preferences": [checksum("No crowds.Where to?")],
    "other_conversations": checksum("Hi.Hello."),
    "xquad_notes": checksum("When, in en?"),
    "xquad_unrelated": checksum("Who, in en?"),
    "sroie": ["000.jpg"],
    "idle": f"{checksum('roll a die')} {checksum('Spell it.' + chr(10) + 'cat')}",
}


def xquad(language):
    asked = [
        {"id": word, "question": f"{word}, in {language}?", "answers": [{"text": "May"}]} for word in ("Who", "When")
    ]
    return {"data": [{"paragraphs": [{"context": f"May, in {language}.", "qas": asked}]}]}


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    folder = tmp_path / "downloads"
    sets.m3exam(folder / "M-3-Exam/data")
    sets.locomo(folder / "locomo/data")
    sets.documents(folder / "MMLongBench-Doc/data")
    sets.longmemeval(folder).rename(folder / "longmemeval_oracle.json")
    said = {"clean_text": "Look!", "speaker": "Kim", "date_time": "02.01.2024, 09:00:00", "dia_id": "D1:1"}
    files = {
        "REALTALK/data/Chat_2_Kim_Lee.json": {
            "session_1": [said | {"img_file": ["a.jpg"], "blip_caption": "a ball"}],
            "session_1_date_time": said["date_time"],
            "qa": [{"question": "What?", "answer": "A ball", "evidence": ["D1:1"], "category": 1}],
        },
        "REALTALK/data/raw/images/Chat_2_Kim_Lee/a.jpg": samples.photo(),
        "PrefEval/explicit_preference/travel.json": [{"preference": "No crowds.", "question": "Where to?"}],
        "PrefEval/filtered_inter_turns.json": [
            {"conversation": [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]}
        ],
        **{f"xquad/xquad.{name}.json": xquad(name) for name in ("en", "de", "es", "ru", "zh", "ar", "hi")},
        "ChartQA/test/test_human.json": [{"imgname": "1.png", "query": "East?", "label": "65"}],
        "ChartQA/test/png/1.png": samples.bar_chart(),
        "SROIE/data/key/000.json": {"company": "LANTERN", "date": "25/12/2018", "address": "", "total": "9.00"},
        "SROIE/data/img/000.jpg": samples.photo(),
        "oos-eval/data_full.json": {"train": [["hi", "greeting"]], "oos_train": [], "test": [["roll a die", "roll"]]},
        "self-instruct/seed_tasks.jsonl": b'{"instruction": "Spell it.", "instances": [{"input": "cat"}]}\n',
        "v2_OpenEnded_mscoco_val2014_questions.json": {
            "questions": [{"question_id": 1, "image_id": 7, "question": "?"}]
        },
        "v2_mscoco_val2014_annotations.json": {"annotations": [{"question_id": 1, "multiple_choice_answer": "red"}]},
        "tatqa_dataset_dev.json": [{"table": {"table": [["1"]]}, "paragraphs": [{"text": "Rent."}], "questions": []}],
        "Synthetic-Persona-Chat_valid.csv": PERSONAS,
    }
    for name, content in files.items():
        sets.write(folder / name, content)
    chart = {"file": "1.png", "topic": "revenue", "needs": {checksum("East?"): [["East", "65"]]}}
    for name, content in {"samples": SAMPLES, "chart_labels": [chart], "albums": {"chat-2": []}}.items():
        sets.write(tmp_path / f"written/{name}.json", content)
    monkeypatch.setattr(layout, "WRITTEN", tmp_path / "written")
    return folder


def prepare(downloads, data):
    with pytest.raises(SystemExit) as ending:
        main(["bench", "prepare", str(downloads), "--data", str(data)])
    return ending.value.code


def test_every_set_is_laid_out_and_loads(downloads, tmp_path, capsys):
    data = tmp_path / "data"
    assert prepare(downloads, data) == 0 and capsys.readouterr().out.count("laid out") == 14

    def first(suite):
        return SUITES[suite].load(data)[0]

    answers = {"m3exam": "Biscuit", "locomo": "Biscuit", "documents": "monthly", "assistant": "Porto"}
    answers |= {"chats": "A ball", "languages": "May", "charts": "65", "receipts": "9.00"}
    assert {suite: first(suite).questions[0].answer for suite in answers} == answers
    assert first("assistant").questions[0].sources == ("I have moved, and now I live in Porto.",)
    assert (first("chats").turns[0].text, first("chats").turns[0].at.month) == ("Look! [photo: a ball]", 1)
    assert all(first(suite).turns[0].files[0].path.is_file() for suite in ("albums", "charts", "receipts"))
    assert first("preferences").questions[0].query.text == "Where to?"
    assert [question.query.text for question in first("idle").questions] == ["roll a die", "Spell it.\ncat"]
    assert {file.stem: json.loads(file.read_text()) for file in (data / "training").iterdir()} == {
        "assistant_messages": {"text": "hi", "intent": "greeting"},
        "photo_questions": {"question": "?", "answer": "red", "image": 7},
        "table_questions": {"table": [["1"]], "paragraphs": ["Rent."], "questions": []},
        "persona_chats": {"personas": [["A", "B"], ["C"]], "turns": ["Hi"]},
    }


def test_a_set_that_is_absent_or_incomplete_is_named_and_stops_no_other(downloads, tmp_path, capsys):
    (downloads / "tatqa_dataset_dev.json").unlink()
    (downloads / "ChartQA/test/png/1.png").unlink()
    sets.edit(downloads / "locomo/data/locomo10.json", lambda items: items[0].update(sample_id="conv-9"))
    assert prepare(downloads, tmp_path / "data") == 1
    out, err = capsys.readouterr()
    assert out.count("laid out") == 11 and "there is no tatqa_dataset_dev.json" in out
    assert "hold no png/1.png" in err and "lacks 1 of the 1 items that are wanted, such as conv-1" in err
    with pytest.raises(InputError, match="not a folder"):
        layout.Layout(tmp_path / "absent", tmp_path / "data")
