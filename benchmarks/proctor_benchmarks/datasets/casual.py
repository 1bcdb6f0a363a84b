"""Small model-written memories, for fitting: the public sets have only large ones."""

import tomllib
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path

from PIL import Image

from proctor_benchmarks.cases import Case, Message, Query, Question, SharedFile, Turn
from proctor_benchmarks.datasets.document import WRITTEN

USER = "casual"
_START = datetime(2025, 3, 3, 9)


def load(folder: Path) -> list[Case]:
    """Their files are written to `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    young = _young(folder)
    return [young, *_first_days(young), *_handbooks(folder)]


def _young(folder: Path) -> Case:
    """Its photos are blank, so only their captions can be judged."""
    written = tomllib.loads((WRITTEN / "casual.toml").read_text(encoding="utf-8"))
    turns = []
    for place, (name, said, reply, *captions) in enumerate(written["turns"]):
        files = tuple(SharedFile(folder / f"IMG_{4100 + place}.png", caption) for caption in captions)
        for file in files:
            Image.new("L", (400, 300), 200 + place).save(file.path)
        messages, day = (Message("user", said), Message("assistant", reply)), place // 2
        turns.append(Turn(name, messages, files, f"day {day}", _START + timedelta(days=day, hours=place % 2)))
    asked = [Question(text, Query(text), "", turns=(turn,), needs="text") for text, turn in written["text"]]
    asked += [Question(text, Query(text), "", turns=(turn,), needs="picture") for text, turn in written["picture"]]
    asked += [Question(text, Query(text), "", needs="nothing") for text in written["nothing"]]
    return Case(USER, tuple(turns), tuple(asked))


def _first_days(case: Case) -> list[Case]:
    """Each session as a memory of its own, as a new user has, with its questions and a few that need none."""
    idle = [question for question in case.questions if question.needs == "nothing"]
    cases = []
    for place, (session, own) in enumerate(groupby(case.turns, lambda turn: turn.session)):
        turns = tuple(own)
        asked = [question for question in case.questions if set(question.turns) & {turn.id for turn in turns}]
        cases.append(Case(f"{USER}, {session}", turns, (*asked, *idle[place % 5 :: 5])))
    return cases


def _handbooks(folder: Path) -> Iterator[Case]:
    """What people ask of a handbook sounds like a general question, and seldom has its words."""
    for name, book in tomllib.loads((WRITTEN / "handbooks.toml").read_text(encoding="utf-8")).items():
        (path := folder / f"{name}.md").write_text(book["text"], encoding="utf-8")
        asked = [Question(text, Query(text), answer, quote=answer, needs="text") for text, answer in book["asked"]]
        asked += [Question(text, Query(text), "", needs="nothing") for text in book["nothing"]]
        yield Case(f"{name} handbook", (Turn(name, files=(SharedFile(path),), at=_START),), tuple(asked))
