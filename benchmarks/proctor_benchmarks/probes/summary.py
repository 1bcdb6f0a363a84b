"""The figures of each layer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, Self

from proctor_benchmarks.probes.scoring import Outcome
from proctor_benchmarks.probes.streams import Layer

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
