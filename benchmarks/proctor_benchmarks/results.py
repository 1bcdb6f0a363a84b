"""A run's outcomes, summed up. `Results` is also the shape of results.json."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from proctor.routing.calibration import WARM_UP
from proctor_benchmarks.datasets.selection import Asked
from proctor_benchmarks.journal import Journal, Outcome
from proctor_benchmarks.metrics import intervals
from proctor_benchmarks.metrics.evidence import Figures
from proctor_benchmarks.metrics.intervals import Estimate
from proctor_benchmarks.plan import Arm

Estimates = dict[str, Estimate]


@dataclass(frozen=True)
class ArmResult:
    arm: Arm
    figures: Estimates
    by_type: dict[str, Estimates]
    change: Estimates  # of an ablation: its figures less Proctor's, question by question
    index_seconds: float | None  # None when earlier work was reused
    outcomes: list[Outcome]


@dataclass(frozen=True)
class Results:
    title: str
    settings: dict[str, Any]
    questions: int
    arms: list[ArmResult]

    def of(self, *roles: str) -> list[ArmResult]:
        return [result for result in self.arms if result.arm.role in roles]


def sum_up(arm: Arm, asked: Sequence[Asked], journal: Journal, whole: ArmResult | None, seed: int) -> ArmResult:
    """`whole` is Proctor with nothing taken out."""
    outcomes = [journal.outcomes[case.user, question.id] for case, question in asked]
    figures = _means((outcome.figures for outcome in outcomes), seed) | _separation(asked, outcomes, seed)
    figures["latency ms"] = intervals.median([1_000 * outcome.seconds for outcome in outcomes], seed)
    if arm.role == "calibration" and (settled := outcomes[WARM_UP:]):
        figures["after warm-up"] = intervals.mean([outcome.figures["escalation rate"] for outcome in settled], seed)
    types: dict[str, list[Figures]] = defaultdict(list)
    for (_, question), outcome in zip(asked, outcomes, strict=True):
        for name in (question.type, *question.groups):
            types[name].append(outcome.figures)
    pairs = zip(outcomes, whole.outcomes, strict=True) if whole and arm.role == "ablation" else ()
    users = {case.user for case, _ in asked}
    return ArmResult(
        arm=arm,
        figures=figures,
        by_type={name: _means(types[name], seed) for name in sorted(types)} if arm.role == "system" else {},
        change=_means((_difference(less.figures, full.figures) for less, full in pairs), seed),
        index_seconds=sum(map(journal.index_seconds.__getitem__, users)) if users <= {*journal.index_seconds} else None,
        outcomes=outcomes,
    )


def _means(rows: Iterable[Figures], seed: int) -> Estimates:
    columns: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    return {name: intervals.mean(values, seed) for name, values in columns.items()}


def _difference(first: Figures, second: Figures) -> Figures:
    return {name: value - second[name] for name, value in first.items() if name in second}


def _separation(asked: Sequence[Asked], outcomes: Sequence[Outcome], seed: int) -> Estimates:
    """How well confidence tells the questions that text serves from the rest: by their labels, and by the context."""
    groups: dict[tuple[str, bool], list[float]] = defaultdict(list)
    for (_, question), outcome in zip(asked, outcomes, strict=True):
        if outcome.confidence is None:
            continue
        if question.needs:
            groups["AUROC by label", question.needs == "text"].append(outcome.confidence)
        if "answer cover" in outcome.figures:
            groups["AUROC by cover", outcome.figures["answer cover"] == 1].append(outcome.confidence)
    return {
        name: intervals.auroc(groups[name, True], groups[name, False], seed)
        for name in ("AUROC by label", "AUROC by cover")
        if groups[name, True] and groups[name, False]
    }
