"""LoCoMo: one file of conversations between two people. Its photos are only captions; nothing is fetched."""

import re
from collections.abc import Iterator
from pathlib import Path

from proctor_benchmarks.cases import Case, Message, Query, Question, Turn
from proctor_benchmarks.datasets.document import Node, distinct, known_turns, locate_one, read_json

TYPES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
_UNANSWERABLE = 5
_QUOTABLE = (1, 4)  # the other answers are dates and inferences
_FORMS = {1: "parts", 3: "first part"}
_SESSION = re.compile(r"session_\d+")
TURN_ID = re.compile(r"D\d+:\d+")


def load(data: Path) -> list[Case]:
    file = locate_one(data, "locomo*.json", "*/locomo*.json")
    return [_case(sample) for sample in read_json(file)]


def _case(sample: Node) -> Case:
    turns = distinct(_turns(sample["conversation"]), sample["conversation"])
    questions = tuple(
        _question(number, item, turns)
        for number, item in enumerate(sample["qa"])
        if item["category"].whole_number() != _UNANSWERABLE
    )
    return Case(sample["sample_id"].filled_text(), turns, questions)


def _turns(conversation: Node) -> Iterator[Turn]:
    for session in filter(_SESSION.fullmatch, conversation.keys()):
        at = conversation[f"{session}_date_time"].moment()
        for item in conversation[session]:
            caption = item.get("blip_caption", "").text()
            text = item["text"].text() + (f" [photo: {caption}]" if caption else "")
            message = Message("user", text, item["speaker"].text())
            yield Turn(item["dia_id"].filled_text(), (message,), session=session, at=at)


def _question(number: int, item: Node, turns: tuple[Turn, ...]) -> Question:
    category, evidence = item["category"].whole_number(), item["evidence"]
    if category not in TYPES:
        item["category"].fail(f"expected a category from 1 to 5, found {category}")
    return Question(
        id=str(number),
        query=Query(item["question"].filled_text()),
        answer=item["answer"].text(),
        type=TYPES[category],
        turns=known_turns(TURN_ID.findall(" ".join(evidence.texts())), turns, evidence),
        quotable=category in _QUOTABLE,
        form=_FORMS.get(category, "open"),
    )
