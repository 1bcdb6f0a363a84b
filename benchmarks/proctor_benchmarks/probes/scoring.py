"""Feeds the streams to a system, and scores its answers or, with no reader, the evidence that it served."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, Self

from proctor.models.chat import ChatClient
from proctor.routing.drafts import is_evasive
from proctor_benchmarks.cases import Query, Turn
from proctor_benchmarks.metrics.answers import as_submitted, read
from proctor_benchmarks.probes.streams import Detail, Event, Layer, Poster, Probe
from proctor_benchmarks.systems.protocol import Answering, Context, System
from proctor_integrations.cli.output import tracked

Verdict = Literal["right", "wrong", "missing"]

ANOTHER_PICTURE, SOMETHING_ELSE = "another picture", "something else"


@dataclass(frozen=True)
class Outcome:
    layer: Layer
    group: str
    gap: int | None
    question: str
    expected: tuple[str, ...]
    given: tuple[str, ...]
    verdict: Verdict
    attached: tuple[str | None, ...]  # the turns of the pictures that were
    answer: str | None


def judge(probe: Probe, context: Context, answer: str | None = None) -> Outcome:
    given = _served(probe, context) if answer is None else _answered(probe, answer)
    verdict: Verdict = "right" if given == probe.expected else "wrong"
    if len(given) < len(probe.expected) and set(given) <= set(probe.expected):
        verdict = "missing"
    attached = tuple(image.turn for image in context.images)
    return Outcome(
        probe.layer, probe.group, probe.gap, probe.question, probe.expected, given, verdict, attached, answer
    )


def _answered(probe: Probe, answer: str) -> tuple[str, ...]:
    """The first value named counts, so that a list of guesses earns nothing."""
    said = as_submitted(answer, refusal="")  # a citation's number is not a count
    if is_evasive(said):
        return ()
    return tuple(probe.detail.asserted_in(said)[: len(probe.posters) or 1]) or (SOMETHING_ELSE,)


def _served(probe: Probe, context: Context) -> tuple[str, ...]:
    """What a faultless reader would take from the context. The wrong picture misleads only when it is alone."""
    values = tuple(value for poster in probe.posters if (value := _evident(poster, probe.detail, context)))
    return (ANOTHER_PICTURE,) if context.images and not values else values


def _evident(poster: Poster, detail: Detail, context: Context) -> str | None:
    if any(image.turn == poster.turn for image in context.images):
        return detail.of(poster)
    # The right word counts only in text about this poster: the distractions use them all.
    about_it = [quote.text for quote in context.quotes if quote.turn == poster.turn and quote.text in context.text]
    return next(iter(detail.asserted_in("\n".join(about_it), detail.subject)), None)


def run_streams(
    system: System, streams: Mapping[str, Sequence[Event]], budget: int, reader: ChatClient | None = None
) -> list[Outcome]:
    """`system` must start empty: it is given each turn only when the probes before that turn are done."""
    outcomes = []
    for user, stream in streams.items():
        untold: list[Turn] = []
        for event in tracked(stream, f"Probes, {user}"):
            if isinstance(event, Turn):
                untold.append(event)
                continue
            if untold:
                system.remember(user, untold)
                now, untold = untold[-1].at, []
            outcomes.append(_put(system, user, event, Query(event.question, at=now), budget, reader))
    return outcomes


def _put(system: System, user: str, probe: Probe, query: Query, budget: int, reader: ChatClient | None) -> Outcome:
    if reader is None:
        return judge(probe, system.recall(user, query, budget))
    if isinstance(system, Answering):
        answered = system.ask(user, query, budget)
        return judge(probe, answered.context, answered.text)
    context = system.recall(user, query, budget)
    return judge(probe, context, read(reader, query, context).text)


Scored = Literal["answers", "evidence served"]


@dataclass(frozen=True)
class Rates:
    """A rate is None where it has nothing to count."""

    probes: int
    accuracy: float  # right, of all; for what was never shared, it is right to give nothing
    precision: float | None  # right, of the probes to which something was given
    recall: float | None  # right, of the probes that have an answer
    hallucination_rate: float  # wrong, of all

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Self:
        verdicts = Counter(outcome.verdict for outcome in outcomes)
        answerable = [outcome for outcome in outcomes if outcome.expected]
        found = sum(outcome.verdict == "right" for outcome in answerable)
        offered = found + verdicts["wrong"]
        return cls(
            probes=len(outcomes),
            accuracy=verdicts["right"] / len(outcomes),
            precision=found / offered if offered else None,
            recall=found / len(answerable) if answerable else None,
            hallucination_rate=verdicts["wrong"] / len(outcomes),
        )


@dataclass(frozen=True)
class Summary:
    system: str
    scored: Scored
    seed: int
    persistence: dict[str, dict[int, float]]  # accuracy, by kind of distraction and its number of turns
    accuracy: dict[str, Rates]  # by kind of detail
    overall: Rates  # of the accuracy layer
    consistency: dict[str, float]  # accuracy, by wording
    agreement: dict[str, dict[str, float]]  # the share of facts for which two wordings gave the same, right or not
    attachment_rate: float  # the share of all probes that were served with a picture
    outcomes: list[Outcome]


def summarise(system: str, scored: Scored, seed: int, outcomes: list[Outcome]) -> Summary:
    wordings = _groups(outcomes, "consistency")
    return Summary(
        system,
        scored,
        seed,
        persistence={group: _by_gap(some) for group, some in _groups(outcomes, "persistence").items()},
        accuracy={group: Rates.of(some) for group, some in _groups(outcomes, "accuracy").items()},
        overall=Rates.of([outcome for outcome in outcomes if outcome.layer == "accuracy"]),
        consistency={wording: Rates.of(some).accuracy for wording, some in wordings.items()},
        agreement={one: {other: _agreement(wordings[one], wordings[other]) for other in wordings} for one in wordings},
        attachment_rate=fmean(bool(outcome.attached) for outcome in outcomes),
        outcomes=outcomes,
    )


def _groups(outcomes: Sequence[Outcome], layer: Layer) -> dict[str, list[Outcome]]:
    groups: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        if outcome.layer == layer:
            groups.setdefault(outcome.group, []).append(outcome)
    return groups


def _by_gap(outcomes: Sequence[Outcome]) -> dict[int, float]:
    gaps = sorted({outcome.gap for outcome in outcomes if outcome.gap is not None})
    return {gap: fmean(outcome.verdict == "right" for outcome in outcomes if outcome.gap == gap) for gap in gaps}


def _agreement(first: Sequence[Outcome], second: Sequence[Outcome]) -> float:
    """Every wording asks about the same facts in the same order."""
    return fmean(one.given == other.given for one, other in zip(first, second, strict=True))
