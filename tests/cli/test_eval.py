import io
import json
from datetime import datetime

import openpyxl
import pytest

from proctor import File
from proctor.errors import InputError
from proctor.ledger.evaluations import latest_evaluation
from proctor_integrations.evaluation import scoring
from proctor_integrations.evaluation.grading import Passage, holds
from proctor_integrations.evaluation.questions import read_questions
from tests import samples

HEADER = "user,question,expected"
DOG, CAT = "ana,What is my dog called?,Biscuit", "ana,What is my cat called?,Mittens"
ROWS = [["ana", "Which café do I like, and why?", "Zoë's"], ["ana", "The rent?", "1250"], ["ben", "My dog?", "Rex"]]


@pytest.fixture
def filled(memory):
    memory.add("My dog is called Biscuit.", user="ana")
    memory.add("Look at my toy in the yard.", [File(samples.photo("red"), name="toy.png")], user="ana")
    memory.add("My cat is called Mittens.", user="ben")
    memory.flush()
    return memory


def causes(run):
    return {miss["question"]["text"]: miss["cause"] for miss in run.json["misses"]}


def test_it_reports_a_curve_and_changes_nothing_else(proctor, filled, write):
    before = filled.costs(), filled.turns(user="ana")
    report = proctor("eval", write("q.csv", f"{HEADER}\n{DOG}\n{CAT}"), "--budget", 1_000, "--json").json
    assert {point["budget"] for point in report["points"]} == {250, 500, 1_000, 2_000}
    assert {point["threshold"] for point in report["points"]} == {0.3, 0.5, 0.7}
    assert report["current"]["served"] == report["cheapest"]["served"] == 0.5
    assert report["cheapest"]["tokens"] == min(point["tokens"] for point in report["points"])
    saved = latest_evaluation(filled.engine.store.database)
    assert (saved.questions, [point._asdict() for point in saved.points]) == (2, report["points"])
    assert (filled.costs(), filled.turns(user="ana")) == before


@pytest.mark.slow
def test_each_miss_has_its_cause(proctor, filled, write, monkeypatch):
    for day in range(1, 21):
        filled.add(f"On the trip we stopped at the harbour of Port{'x' * day}, and ate there.", user="ana")
    ports = ", ".join(f"Port{'x' * day}" for day in range(1, 21))
    trip, colour = "At which harbours did we stop on the trip?", "What colour is the toy in the photo of the yard?"
    rows = [f"{HEADER},picture", CAT, f'ana,{trip},"{ports}"', f"ana,{colour},crimson,TOY", "ana,The van?,blue,van.png"]
    asking = ("eval", write("q.csv", "\n".join(rows)), "--budget", 200, "--threshold", 0, "--json")
    assert causes(proctor(*asking)) == {
        "What is my cat called?": "not stored",  # but by another user
        trip: "cut by the budget",
        colour: "picture not sent",
        "The van?": "not stored",
    }
    monkeypatch.setattr(scoring, "_AMPLE_BUDGET", 1)
    assert causes(proctor(*asking[:2], "--budget", 60, "--threshold", 0, "--json"))[trip] == "not found"
    assert colour not in causes(proctor(*asking[:2], "--threshold", 1, "--json"))


@pytest.mark.slow
def test_a_floor_fails_the_run_and_a_reader_is_scored(proctor, filled, write):
    file = write("q.csv", f"{HEADER}\n{DOG}\n{CAT}")
    assert proctor("eval", file, "--floor", 0.5).code == 0
    failed = proctor("eval", file, "--floor", 0.6)
    assert failed.code == 1 and "1 of 2 questions" in failed.out and "below the floor of 60.0%" in failed.err
    shared = proctor("eval", file, "--shared", "ben", "--reader", "scripted", "--floor", 0.6, "--json")
    assert (shared.code, shared.json["current"]["served"], shared.json["verdicts"]["right"]) == (1, 1, 0.5)
    assert filled.costs().queries == 0


def test_a_mistyped_user_is_refused(proctor, filled, write):
    run = proctor("eval", write("q.csv", f"{HEADER}\n{DOG}\nAna,Why?,So"))
    assert run.code == 1 and "q.csv, line 3: nothing is stored for 'Ana'" in run.err


def delimited(mark, header=("user", "question", "expected")):
    return "".join(mark.join(f'"{cell}"' if "," in cell else cell for cell in row) + "\r\n" for row in [header, *ROWS])


def workbook():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (["Our questions"], [], ["User", "Question", "Answer"], ROWS[0], ["ana", "The rent?", 1250], ROWS[2]):
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        delimited(",").encode("utf-8-sig"),
        f"sep=;\r\n{delimited(';')};;\r\n".encode("cp1252"),
        delimited("\t", (" User_ID", "QUESTION ", "Expected answer")).encode("utf-16"),
        f"Table 1\r\n{delimited(', ')}".replace("\r\n", "\r\r").encode(),
        "\n".join(json.dumps(dict(zip(("user", "question", "answer"), row, strict=True))) for row in ROWS).encode(),
        workbook(),
    ],
    ids=["excel", "european", "unicode text", "typed", "json lines", "workbook"],
)
def test_a_file_reads_the_same_however_it_was_saved(write, content):
    assert [[it.user, it.text, it.expected] for it in read_questions(write("questions", content), None)] == ROWS


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (DOG, "no row that names the columns"),
        (HEADER, "holds no questions"),
        (f"{HEADER}\n{DOG}\nana,Who came?,Bo, Cy", "line 3 has more cells than the header"),
        (f'{HEADER}\nana,"Who came?,Bo\n{DOG}', "line 2 has a stray quotation mark"),
        (f'{HEADER}\nana,"Two\nlines",Bo\nana,Who came?', "line 4 has nothing in the column expected"),
        (f"{HEADER}\n,Who came?,Bo", "line 2 names no user"),
        (f"{HEADER},answer\n{DOG},x", "two columns that both mean expected"),
        (f"{HEADER}\nana,Am I vegan?,Yes.", "in a column evidence"),
        (f"{HEADER},at\n{DOG},3/2/26", "as 2026-03-02"),
        ('[{"user": "ana"}]', "line 1 is not a JSON object"),
    ],
)
def test_a_file_that_is_unclear_is_refused_at_its_line(write, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read_questions(write("q.csv", content), "ana")


@pytest.mark.parametrize(
    ("expected", "is_held"),
    [
        ("cafe zoe", True),
        ("1250", True),
        ("$9.5", True),
        ("125", False),
        ("03-Mar", True),
        ("3/3/2025", True),
        ("2025-06-12", True),  # the day on which it was said
        ("12", False),
        ("4 March", False),
        ("Bo, Cy and Zoë", True),
        ("Bo, Cy and Di", False),
        ("Bo Zoë", False),
        ("Rex | beagles", True),
        ("東京", True),
    ],
)
def test_an_answer_is_matched_as_people_write_it(expected, is_held):
    said = ["Zoë's Café costs 1,250 and 9.50 from March 3rd.", "Bo and Cy have a beagle.", "来月東京に行きます"]
    assert holds([Passage(text, datetime(2025, 6, 12)) for text in said], expected) == is_held
