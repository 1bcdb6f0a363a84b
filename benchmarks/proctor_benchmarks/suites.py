"""Each public benchmark: how to read it, and how it scores an answer."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from proctor.errors import InputError
from proctor.routing.drafts import NOT_IN_MEMORY
from proctor_benchmarks.cases import Case
from proctor_benchmarks.datasets import (
    everyday,
    locomo,
    longmemeval,
    m3exam,
    memeye,
    memgallery,
    mmlongbench,
    strangers,
)
from proctor_benchmarks.metrics import answers
from proctor_benchmarks.metrics.judge import FIVE_LEVELS, THREE_LEVELS, YES_OR_NO


@dataclass(frozen=True)
class Suite:
    title: str
    loader: Callable[[Path], list[Case]]
    folder: str = ""  # where its files are in a data folder that holds several sets
    scorer: answers.Scorer = answers.plain
    grades: Sequence[float] = YES_OR_NO
    refusal: str = NOT_IN_MEMORY

    def load(self, data: Path) -> list[Case]:
        """`data` is the folder that holds all the sets, or this set's own folder or file."""
        cases = self.loader(data / self.folder if (data / self.folder).is_dir() else data)
        if repeated := [user for user, count in Counter(case.user for case in cases).items() if count > 1]:
            raise InputError(f'{data} holds two histories named "{repeated[0]}". Remove or rename one.')
        return cases


SUITES = {
    "m3exam": Suite("M3Exam", m3exam.load, "m3exam", answers.m3exam, FIVE_LEVELS),
    "locomo": Suite("LoCoMo", locomo.load, "locomo", answers.locomo),
    "documents": Suite(
        "MMLongBench-Doc", mmlongbench.load, "mmlongbench", answers.mmlongbench, refusal="Not answerable"
    ),
    "memeye": Suite("MemEye", memeye.load, "memeye", answers.memeye, THREE_LEVELS),
    "memgallery": Suite(
        "Mem-Gallery", memgallery.load, "memgallery", answers.memgallery, THREE_LEVELS, "Not mentioned."
    ),
    "longmemeval": Suite("LongMemEval", longmemeval.load, "longmemeval"),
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
