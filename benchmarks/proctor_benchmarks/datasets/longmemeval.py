"""LongMemEval: one file, in which each question has a history of its own."""

from pathlib import Path

from proctor_benchmarks.cases import Case, Message, Query, Question, Turn
from proctor_benchmarks.datasets.document import Node, locate_one, read_json

REQUEST = "single-session-preference"
NOT_QUOTABLE = (REQUEST, "temporal-reasoning", "abstention")


def load(data: Path) -> list[Case]:
    file = locate_one(data, "longmemeval_s*.json", "longmemeval*.json")
    return [_case(item) for item in read_json(file)]


def _case(item: Node) -> Case:
    dates, sessions = list(item["haystack_dates"]), list(item["haystack_sessions"])
    if len(dates) != len(sessions):
        item["haystack_dates"].fail(f"there are {len(dates)} dates for {len(sessions)} sessions")
    dated = sorted(zip((date.moment() for date in dates), sessions, strict=True), key=lambda pair: pair[0])
    turns, evidence = [], []
    # Sessions are numbered anew, because the ids of those that hold the answer contain the word "answer".
    for number, (at, session) in enumerate(dated, 1):
        for place, said in enumerate(session, 1):
            message = Message(said["role"].filled_text(), said["content"].text())
            if message.text.strip():
                turns.append(Turn(f"s{number}_{place}", (message,), session=f"s{number}", at=at))
                evidence += [turns[-1].id] if said.get("has_answer", False).value else []
    name = item["question_id"].filled_text()
    kind = "abstention" if name.endswith("_abs") else item["question_type"].text()
    question = Question(
        id=name,
        query=Query(item["question"].filled_text(), at=item["question_date"].moment()),
        answer=", ".join(item["answer"].texts()),
        type=kind,
        turns=() if kind == "abstention" else tuple(evidence),
        answerable=kind != "abstention",
        quotable=kind not in NOT_QUOTABLE,
        form="request" if kind == REQUEST else "open",
    )
    return Case(name, tuple(turns), (question,))
