"""Each suite: how to read it, how it scores an answer, and which of its questions a run asks."""

import random
import re
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from proctor.errors import InputError, ModelError
from proctor.models.chat import ChatClient
from proctor_benchmarks.cases import Case, Query, Question
from proctor_benchmarks.datasets import everyday, public
from proctor_benchmarks.metrics import answers
from proctor_benchmarks.metrics.evidence import Figures
from proctor_integrations.evaluation.grading import JUDGE_INSTRUCTION, VERDICTS, judge_prompt, verdict_in

Split = Literal["tune", "check", "all"]
Asked = tuple[Case, Question]

_THREE_LEVELS, _FIVE_LEVELS = (0, 0.5, 1), (0, 0.25, 0.5, 0.75, 1)
_SCALE_INSTRUCTION = " After it, give the answer one of these scores: {}."
_SCORE = re.compile(r"(?<![\d.])(?:0?\.\d+|1\.0+|[01])(?!\.?\d)")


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

    def grade(self, judge: ChatClient, question: Question, query: Query, answer: str, scored: Figures) -> Figures:
        """Right, wrong or declined, and a score if there is a scale. The judge is asked only where it is needed."""
        if answer == self.refusal:
            verdict, score = "declined", float(not question.answerable)
        elif question.form in ("letter", "file"):
            verdict, score = "right" if scored["exact match"] else "wrong", scored["exact match"]
        else:
            scale = ", ".join(map(str, self.scale))
            instruction = JUDGE_INSTRUCTION + (_SCALE_INSTRUCTION.format(scale) if scale else "")
            prompt = judge_prompt(query.text, question.answer, answer, query.at, is_request=question.form == "request")
            reply = judge.complete("judge", [prompt], system=instruction).text
            verdict, score = verdict_in(reply), _score_in(reply, self.scale) if scale else 0.0
        if verdict == "declined" and not question.answerable:
            verdict = "right"
        figures = {name: float(name == verdict) for name in VERDICTS}
        return figures | ({"judge": score} if self.scale and question.form not in ("letter", "file") else {})


def _score_in(reply: str, scale: tuple[float, ...]) -> float:
    if not (found := _SCORE.search(reply)):
        raise ModelError(f"The judge gave no score from 0 to 1: {reply[:80]!r}. Use a stronger model.")
    return float(min(scale, key=lambda level: (abs(level - float(found[0])), -level)))


SUITES = {
    "m3exam": Suite("M3Exam", public.m3exam, "m3exam", answers.m3exam, _FIVE_LEVELS),
    "locomo": Suite("LoCoMo", public.locomo, "locomo", answers.locomo),
    "documents": Suite(
        "MMLongBench-Doc", public.mmlongbench, "mmlongbench", answers.mmlongbench, refusal="Not answerable"
    ),
    "memeye": Suite("MemEye", public.memeye, "memeye", answers.memeye, _THREE_LEVELS),
    "memgallery": Suite(
        "Mem-Gallery", public.memgallery, "memgallery", answers.memgallery, _THREE_LEVELS, "Not mentioned."
    ),
    "longmemeval": Suite("LongMemEval", public.longmemeval, "longmemeval"),
    "idle": Suite("Idle messages", everyday.idle),
    "facts": Suite("Standing facts", everyday.facts),
    "photos": Suite("Casual questions on photos", everyday.photos),
    "charts": Suite("ChartQA charts", everyday.charts),
    "receipts": Suite("SROIE receipts", everyday.receipts),
    "chats": Suite("REALTALK chats", everyday.chats),
    "albums": Suite("REALTALK albums", everyday.albums),
    "preferences": Suite("PrefEval preferences", everyday.preferences),
    "assistant": Suite("LongMemEval, pooled", everyday.assistant),
    "languages": Suite("XQuAD notes", everyday.languages),
    "diaries": Suite("Diaries", everyday.diaries, "strangers/diaries"),
    "held-out": Suite("Held-out diaries", everyday.held_out),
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
