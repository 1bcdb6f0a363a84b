"""Asks each question at several settings, books none of it, and finds the cause of each miss."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import PurePath
from statistics import fmean
from typing import Literal

from proctor.errors import InputError
from proctor.ledger.evaluations import Point
from proctor.models.chat import ChatClient
from proctor.results import Answer, Recall
from proctor.routing.policy import Policy
from proctor_graphs.memory import Memory
from proctor_graphs.query.options import QueryOptions
from proctor_integrations.evaluation.grading import (
    JUDGE_INSTRUCTION,
    VERDICTS,
    Passage,
    holds,
    judge_prompt,
    verdict_in,
)
from proctor_integrations.evaluation.questions import Question

logger = logging.getLogger(__name__)

Cause = Literal["not stored", "not found", "cut by the budget", "picture not sent"]

_BUDGET_FACTORS = (0.25, 0.5, 1, 2)
_THRESHOLDS = (0.3, 0.5, 0.7)
_AMPLE_BUDGET = 8_000  # what is not sent even then was not found


@dataclass(frozen=True)
class Miss:
    question: Question
    cause: Cause


@dataclass(frozen=True)
class Graded:
    question: Question
    answer: str
    verdict: str


@dataclass(frozen=True)
class Report:
    questions: int
    points: list[Point]
    current: Point
    cheapest: Point  # of those that serve every question that the current setting serves
    misses: list[Miss]  # at the current setting
    answers: list[Graded]
    verdicts: dict[str, float]  # the share of the answers that got each


class Evaluator:
    """`budget` and `policy` are the current setting, and `options` go with every question."""

    def __init__(self, memory: Memory, budget: int, policy: Policy, options: QueryOptions) -> None:
        self._memory, self._budget, self._policy, self._options = memory, budget, policy, options
        self._stored: dict[str, dict[str, list[Passage]]] = {}
        self._warned: set[str] = set()

    def evaluate(
        self, questions: Sequence[Question], report: Callable[[int], None], answering: bool, judge: ChatClient | None
    ) -> Report:
        for question in questions:
            if not any(self._has_memory(user) for user in self._users(question)):
                raise InputError(f"{question.place}: nothing is stored for {question.user!r}. Check the user's name.")
        has_files = any(self._memory.files(user=user, limit=1) for one in questions for user in self._users(one))
        budgets = sorted({max(1, round(self._budget * factor)) for factor in _BUDGET_FACTORS})
        thresholds = sorted({self._policy.threshold, *(_THRESHOLDS if has_files else ())})
        settings, points = list(product(budgets, thresholds)), {}
        for done, (budget, threshold) in enumerate(settings):
            report(len(settings) - done)
            point, served = self._measure(questions, budget, threshold)
            points[point] = served
        [current] = [point for point in points if point[:2] == (self._budget, self._policy.threshold)]
        as_good = [point for point in points if points[point] >= points[current]]
        cheapest = min(as_good, key=lambda it: (it.usd or 0, it.tokens, it.threshold != current.threshold, -it.budget))
        cheapest = current if cheapest.tokens == current.tokens else cheapest
        misses = [Miss(one, self._cause(one)) for one in questions if one not in points[current]]
        answers = [self._graded(question, judge) for question in questions] if answering else []
        counts = Counter(answer.verdict for answer in answers)
        verdicts = {verdict: counts[verdict] / len(answers) for verdict in VERDICTS if answers}
        return Report(len(questions), list(points), current, cheapest, misses, answers, verdicts)

    def _measure(self, questions: Sequence[Question], budget: int, threshold: float) -> tuple[Point, set[Question]]:
        served, usages = set(), []
        for question in questions:
            found, _ = self._ask(question, budget, replace(self._policy, threshold=threshold))
            usages.append(found.usage)
            if self._serves(question, found):
                served.add(question)
        usd = sum(usages[1:], usages[0]).usd
        tokens, mean_usd = fmean(usage.tokens for usage in usages), None if usd is None else float(usd) / len(usages)
        return Point(budget, threshold, len(served) / len(questions), tokens, mean_usd), served

    def _ask(
        self, question: Question, budget: int, policy: Policy, *, answering: bool = False
    ) -> tuple[Recall, Answer | None]:
        engine = self._memory.engine
        options = self._options | QueryOptions(budget=budget, policy=policy, at=question.at)
        request = engine.request(question.text, question.user, options, answering=answering)
        outcome = engine.run(replace(request, dry_run=True))
        for warning in {*outcome.recall.warnings} - self._warned:
            logger.warning("%s", warning)
            self._warned.add(warning)
        return outcome.recall, outcome.answer

    def _serves(self, question: Question, found: Recall) -> bool:
        if question.picture:
            own = [Passage(item.text) for item in found.evidence if _is_named(item.name, question.picture)]
            is_shown = any(_is_named(image.name, question.picture) for image in found.images)
            return is_shown or holds(own, question.evidence)
        sent = [Passage(item.text, item.at) for item in found.evidence]
        if holds(sent, question.evidence):
            return True
        sent += [Passage(fact.text) for fact in self._memory.profile(user=question.user) if fact.text in found.text]
        for image in found.images:  # a note is a picture of whole turns
            sent += [one for turn in image.turns for one in self._passages(image.user or question.user).get(turn, ())]
        return holds(sent, question.evidence)

    def _cause(self, question: Question) -> Cause:
        users = self._users(question)
        if question.picture:
            files = [file.name for user in users for file in self._memory.files(user=user)]
            if not any(_is_named(name, question.picture) for name in files):
                return "not stored"
            found, _ = self._ask(question, self._budget, replace(self._policy, mode="always"))
            names = [*(item.name for item in found.evidence), *(image.name for image in found.images)]
            if any(_is_named(name, question.picture) for name in names):
                return "picture not sent"
        else:
            stored = [passage for user in users for some in self._passages(user).values() for passage in some]
            if not holds(stored, question.evidence):
                return "not stored"
        found, _ = self._ask(question, max(_AMPLE_BUDGET, 2 * self._budget), self._policy)
        return "cut by the budget" if self._serves(question, found) else "not found"

    def _graded(self, question: Question, judge: ChatClient | None) -> Graded:
        _, answer = self._ask(question, self._budget, self._policy, answering=True)
        assert answer is not None
        if not answer.answered:
            verdict = "declined"
        elif judge:
            prompt = judge_prompt(question.text, question.expected, answer.text, question.at)
            verdict = verdict_in(judge.complete("judge", [prompt], system=JUDGE_INSTRUCTION).text)
        else:
            verdict = "right" if holds([Passage(answer.text)], question.expected) else "wrong"
        return Graded(question, answer.text, verdict)

    def _users(self, question: Question) -> list[str]:
        return [question.user, *(self._options.get("shared") or ())]

    def _has_memory(self, user: str) -> bool:
        return bool(self._memory.turns(user=user, limit=1) or self._memory.profile(user=user))

    def _passages(self, user: str) -> dict[str, list[Passage]]:
        """All the text that is stored for a user, by turn."""
        if user not in self._stored:
            self._stored[user] = {"": [Passage(fact.text) for fact in self._memory.profile(user=user)]}
            for turn in self._memory.turns(user=user):
                files = (self._memory.read(file.name, user=user, id=turn.id).text for file in turn.files)
                texts = [turn.text, *(paragraph for text in files for paragraph in text.split("\n\n"))]
                self._stored[user][turn.id] = [Passage(text, turn.at) for text in texts]
        return self._stored[user]


def _is_named(name: str | None, wanted: str) -> bool:
    """People leave out a file's extension, and type its name in any case."""
    return name is not None and wanted.casefold() in (name.casefold(), PurePath(name).stem.casefold())
