"""What people really type. The data folder holds everyday/ and, for the first three parts, m3exam/."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from proctor_benchmarks.cases import Case, Message, Query, Question, SharedFile, Turn
from proctor_benchmarks.datasets.document import START, Node, locate_one, read_json, read_written
from proctor_benchmarks.datasets.public import m3exam

_LEGAL_FORM = re.compile(r"\(.*?\)|SDN\b.*|S/B|\bSB$")  # which nobody types


def idle(data: Path) -> list[Case]:
    messages = (item.filled_text() for item in _part(data, "idle"))
    return _lived_in(data, (Question("", Query(message), "", needs="nothing") for message in messages))


def facts(data: Path) -> list[Case]:
    stated = enumerate(read_written(data, "everyday/facts.json"))
    return _lived_in(data, (later_request(item, f"fact-{day}") for day, item in stated))


def later_request(item: Node, turn: str, at: datetime | None = None) -> Question:
    """A request that depends on what was said in an earlier turn."""
    said = item["said"].filled_text().strip()
    answer = f'The reply must fit what the user once said: "{said}"'
    query = Query(item["later"].filled_text(), at=at)
    return Question(turn, query, answer, turns=(turn,), quote=said[:60], needs="text", quotable=False, form="request")


def photos(data: Path) -> list[Case]:
    return _lived_in(data, map(photo_question, read_written(data, "everyday/photos.json")))


def photo_question(item: Node, at: datetime | None = None) -> Question:
    """A question that needs a photo's pixels, or only sounds as if it did."""
    asked = Question("", Query(item["question"].filled_text(), at=at), item["answer"].text(), item["needs"].text())
    if asked.type == "pixels":
        return replace(asked, needs="picture", pictures=tuple(item["files"].texts()))
    return replace(asked, needs="text", quote=asked.answer)


def charts(data: Path) -> list[Case]:
    def question(chart: Node, item: Node) -> Question:
        text = f"About {chart['topic'].text()}: {item['question'].filled_text()}"
        points = tuple(tuple(point.texts()) for point in item.get("needs", []))
        return Question(
            "", Query(text), item["answer"].text(), pictures=(chart["file"].text(),), points=points, needs="picture"
        )

    items = _part(data, "charts")
    asked = (question(chart, item) for chart in items for item in chart["questions"])
    return [Case("charts", _uploads(items, "charts", "saw this today"), numbered(asked))]


def receipts(data: Path) -> list[Case]:
    def questions(receipt: Node) -> Iterable[Question]:
        shop = " ".join(_LEGAL_FORM.sub(" ", receipt["company"].text()).lower().split())
        total = re.sub(r"^\D*", "", receipt["total"].text())
        for text, value in (
            (f"how much did i pay at {shop}?", total),
            (f"what date is on my {shop} receipt?", receipt["date"].text()),
        ):
            yield Question(
                "", Query(text), value, pictures=(receipt["file"].text(),), points=((value,),), needs="picture"
            )

    items = _part(data, "receipts")
    asked = (question for receipt in items for question in questions(receipt))
    return [Case("receipts", _uploads(items, "receipts", "for my expenses"), numbered(asked))]


def _part(data: Path, name: str) -> Node:
    return read_json(locate_one(data, f"everyday/{name}.json"))


def _lived_in(data: Path, questions: Iterable[Question]) -> list[Case]:
    """A persona's months of conversation, with the standing facts dropped in along the way."""
    persona = m3exam(data / "m3exam")[0]
    first = min(turn.at or START for turn in persona.turns)
    asides = [
        Turn(
            f"fact-{day}",
            (Message("user", fact["said"].text()), Message("assistant", "Got it.")),
            (),
            f"aside-{day}",
            first + timedelta(day),
        )
        for day, fact in enumerate(read_written(data, "everyday/facts.json"))
    ]
    return [Case("everyday", (*persona.turns, *asides), numbered(questions))]


def _uploads(items: Node, folder: str, said: str) -> tuple[Turn, ...]:
    files = (SharedFile(items.file.with_name(folder) / item["file"].filled_text()) for item in items)
    return tuple(
        Turn(str(day), (Message("user", said),), (file,), str(day), START + timedelta(day))
        for day, file in enumerate(files)
    )


def numbered(questions: Iterable[Question]) -> tuple[Question, ...]:
    return tuple(replace(question, id=str(number), quotable=False) for number, question in enumerate(questions))
