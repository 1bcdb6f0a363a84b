"""Running labelled questions through the query graph, and keeping what each step saw."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from proctor.routing.judge import Verdict
from proctor.routing.signals import Signals
from proctor.storage.records import Passage
from proctor.text.terms import words
from proctor_benchmarks.cases import Case, Question
from proctor_benchmarks.metrics.evidence import score_context
from proctor_benchmarks.systems.proctor import context_of
from proctor_graphs.engine import Engine
from proctor_graphs.query.state import QueryState, RunLog

Suites = Mapping[str, Sequence[Case]]
BUDGET = 1_000


@dataclass(frozen=True)
class Trial:
    suite: str
    question: Question
    state: QueryState
    figures: dict[str, float]

    @property
    def needs_memory(self) -> bool | None:
        """More than the profile. None for a request, which may or may not."""
        return None if self.question.form == "request" else self.question.needs != "nothing"

    @property
    def needs_pixels(self) -> bool | None:
        """None if the labels do not say. A figure needs them even if its words stand somewhere on the page."""
        question = self.question
        if question.needs is None and not question.pictures:
            return None
        return question.needs == "picture" and (bool(question.pages) or not self.figures.get("visual served"))

    @property
    def is_served(self) -> bool | None:
        """Whether all that is needed was sent. None if the labels do not say."""
        names = ("visual served", "answer quoted", "all evidence")
        found = next((self.figures[name] for name in names if name in self.figures), None)
        return self.question.needs == "nothing" or (None if found is None else found == 1)

    def evidence_in(self, passages: Sequence[Passage]) -> list[list[int]]:
        """For each turn, page or picture that is needed, the places of its passages. It may have none."""
        question, rows = self.question, list(enumerate(passages))
        if question.pictures:
            turns = {one.turn for one in passages if one.name in question.pictures}
            is_photo = question.needs == "picture" and not question.points  # its talk leads to it too
            said = [row for row, one in rows if one.turn in turns and one.kind == "dialogue" and is_photo]
            return [[row for row, one in rows if one.name in question.pictures] + said]
        if question.pages:
            return [[row for row, one in rows if one.page == page] for page in question.pages]
        if question.quote and len(question.turns) <= 1:
            return [[row for row, one in rows if question.quote.lower()[:60] in one.text.lower()]]
        sources = dict(zip(question.turns, question.sources, strict=False))
        of_turns = [
            [row for row, one in rows if one.turn_id == turn and one.words in sources.get(turn, one.words)]
            for turn in question.turns
        ]
        return [_answering(own, passages, question) for own in of_turns]


def _answering(rows: list[int], passages: Sequence[Passage], question: Question) -> list[int]:
    """Of a turn's passages, those with most of the answer: a question alone is no evidence for its reply."""
    wanted = set(words(question.answer)) - set(words(question.query.text)) if question.quotable else set()
    held = {row: len(wanted.intersection(words(passages[row].text))) for row in rows}
    return [row for row in rows if held[row] >= 0.75 * max(held.values())]


class Curious:
    """A judge that has every model run, and attaches nothing."""

    def assess(self, signals: Signals) -> Verdict:
        return Verdict(1.0, picture=0.1 if signals.picture else 0.0)


def run_trials(engine: Engine, suites: Suites, budget: int = BUDGET) -> Iterator[Trial]:
    for suite, cases in suites.items():
        for case in cases:
            turns = {turn.id: turn for turn in case.turns}
            for question in (one for one in case.questions if one.has_evidence and not one.query.images):
                request = engine.request(question.query.text, case.user, {"budget": budget, "at": question.query.at})
                state = engine.query_graph.invoke({"request": replace(request, dry_run=True), "log": RunLog()})
                yield Trial(suite, question, state, score_context(question, turns, context_of(state["outcome"].recall)))
