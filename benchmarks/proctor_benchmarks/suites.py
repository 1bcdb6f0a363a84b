"""Each suite: how to read it, how it scores an answer, and which of its questions a run asks."""

import random
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from proctor.errors import InputError
from proctor_benchmarks.cases import Case, Question
from proctor_benchmarks.datasets import (
    dialogs,
    everyday,
    public,
    strangers,
)
from proctor_benchmarks.metrics import answers

Split = Literal["tune", "check", "all"]
Asked = tuple[Case, Question]

_THREE_LEVELS, _FIVE_LEVELS = (0, 0.5, 1), (0, 0.25, 0.5, 0.75, 1)


@dataclass(frozen=True)
class Suite:
    title: str
    loader: Callable[[Path], list[Case]]
    folder: str = ""  # where its files are in a data folder that holds several sets
    scorer: answers.Scorer = answers.plain
    scale: tuple[float, ...] = ()  # of its judge's score, where it has more than right and wrong
    refusal: str = answers.REFUSAL

    def load(self, data: Path) -> list[Case]:
        """`data` is the folder that holds all the sets, or this set's own folder or file."""
        cases = self.loader(data / self.folder if (data / self.folder).is_dir() else data)
        if repeated := [user for user, count in Counter(case.user for case in cases).items() if count > 1]:
            raise InputError(f'{data} holds two histories named "{repeated[0]}". Remove or rename one.')
        return cases


SUITES = {
    "m3exam": Suite("M3Exam", public.m3exam, "m3exam", answers.m3exam, _FIVE_LEVELS),
    "locomo": Suite("LoCoMo", public.locomo, "locomo", answers.locomo),
    "documents": Suite(
        "MMLongBench-Doc", public.mmlongbench, "mmlongbench", answers.mmlongbench, refusal="Not answerable"
    ),
    "memeye": Suite("MemEye", dialogs.memeye, "memeye", answers.memeye, _THREE_LEVELS),
    "memgallery": Suite(
        "Mem-Gallery", dialogs.memgallery, "memgallery", answers.memgallery, _THREE_LEVELS, "Not mentioned."
    ),
    "longmemeval": Suite("LongMemEval", public.longmemeval, "longmemeval"),
    "idle": Suite("Idle messages", everyday.idle),
    "facts": Suite("Standing facts", everyday.facts),
    "photos": Suite("Casual questions on photos", everyday.photos),
    "charts": Suite("ChartQA charts", everyday.charts),
    "receipts": Suite("SROIE receipts", everyday.receipts),
    "chats": Suite("REALTALK chats", strangers.chats),
    "albums": Suite("REALTALK albums", strangers.albums),
    "preferences": Suite("PrefEval preferences", strangers.preferences),
    "assistant": Suite("LongMemEval, pooled", strangers.assistant),
    "languages": Suite("XQuAD notes", strangers.languages),
    "diaries": Suite("Diaries", strangers.diaries, "strangers/diaries"),
    "held-out": Suite("Held-out diaries", strangers.held_out),
}


def select(cases: Sequence[Case], *, split: Split, limit: int | None, seed: int, unlabelled: bool) -> list[Asked]:
    """Questions in a seeded order. `limit` keeps each type in proportion, and at least one of each if it can.

    Questions with no labelled evidence say nothing of retrieval, and are kept only if `unlabelled`.
    """
    asked = [
        (case, question)
        for case in cases
        for question in case.questions
        if (unlabelled or question.has_evidence) and split in ("all", split_of(question))
    ]
    # Files list questions by type, which would mislead a system that calibrates on recent ones.
    random.Random(seed).shuffle(asked)
    if limit is None:
        return asked
    by_type: dict[str, list[int]] = {}
    for place, (_, question) in enumerate(asked):
        by_type.setdefault(question.type, []).append(place)
    depth = {place: rank / len(places) for places in by_type.values() for rank, place in enumerate(places)}
    return [asked[place] for place in sorted(sorted(depth, key=depth.__getitem__)[:limit])]


def split_of(question: Question) -> Split:
    return "check" if zlib.crc32(question.query.text.encode(errors="replace")) % 2 else "tune"
