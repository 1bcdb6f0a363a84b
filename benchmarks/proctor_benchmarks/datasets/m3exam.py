"""M3Exam: a folder for each persona, with sessions.json, question.json, images/ and pdfs/."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Literal

from proctor_benchmarks.cases import Case, Message, Query, Question, SharedFile, Turn
from proctor_benchmarks.datasets.document import Node, distinct, known_turns, locate, read_json

_FORMS = {"fm": "file", "fj": "letter"}
_NOT_QUOTABLE = ("fj", "fm", "ii")


def load(data: Path) -> list[Case]:
    found = locate(data, "sessions.json", "*/sessions.json", "*/*/sessions.json")
    return [_persona(file.parent) for file in found]


def _persona(folder: Path) -> Case:
    sessions = read_json(folder / "sessions.json")
    rounds = [(session, item) for session in sessions for item in session["dialogues"]]
    turns = distinct((_turn(session, item, folder) for session, item in rounds), sessions)
    with_pictures = {item["round"].text() for _, item in rounds if item.get("img_file", []).value}
    items = enumerate(read_json(folder / "question.json"))
    questions = tuple(_question(number, item, turns, with_pictures) for number, item in items)
    return Case(folder.resolve().name, turns, questions)


def _turn(session: Node, item: Node, folder: Path) -> Turn:
    return Turn(
        id=item["round"].filled_text(),
        messages=(Message("user", item["user"].text()), Message("assistant", item["assistant"].text())),
        files=tuple(_files(item, folder)),
        session=session["session_id"].filled_text(),
        at=session["date"].moment(),
    )


def _files(item: Node, folder: Path) -> Iterator[SharedFile]:
    images, described = item.get("img_file", []).one_or_many(), item.get("img_description", [])
    # One description for the whole turn, or one for each image.
    captions = described.texts() if isinstance(described.value, list) else [described.text()] * len(images)
    named = [(name, "images", caption) for name, caption in zip_longest(images, captions[: len(images)])]
    named += [(name, "pdfs", None) for name in item.get("pdf_file", []).one_or_many()]
    for name, subfolder, caption in named:
        path = folder / subfolder / name.filled_text()
        if path.is_file():
            yield SharedFile(path, caption or None)
        else:
            name.warn(f"{subfolder}/{name.value} is absent, so it is left out")


def _question(number: int, item: Node, turns: tuple[Turn, ...], with_pictures: set[str]) -> Question:
    kind, accepted, facts = item["type"].text(), tuple(item["answer"].texts()), item["supporting_facts"]
    evidence = known_turns(",".join(facts.texts()).split(","), turns, facts)
    needs: Literal["text", "picture"] | None = None if kind in ("fm", "mr") else "text"
    if kind == "mr" and with_pictures.intersection(evidence):
        needs = "picture"
    return Question(
        id=str(number),
        query=Query(item["question"].filled_text()),
        answer=item["label"].text(),
        type=kind,
        accepted=accepted,
        turns=evidence,
        pictures=accepted if kind == "fm" else (),
        needs=needs,
        quotable=kind not in _NOT_QUOTABLE,
        form=_FORMS.get(kind, "open"),
    )
