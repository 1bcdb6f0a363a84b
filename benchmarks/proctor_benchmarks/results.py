"""What a run is asked to do, and its outcomes summed up. `Results` is also the shape of results.json."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from proctor.costs.tokens import count_tokens
from proctor.errors import InputError
from proctor.routing.calibration import WARM_UP
from proctor.routing.policy import Policy
from proctor_benchmarks.metrics.evidence import Figures
from proctor_benchmarks.suites import Asked, Split
from proctor_graphs.query.options import DEFAULT_BUDGET

Sample = NDArray[np.float64]

_RESAMPLES = 1_000
_Z = 1.96
_ABLATIONS = {
    "without the reranker": ("proctor-no-reranker", Policy()),
    "without notes": ("proctor-no-notes", Policy()),
    "without zoom": ("proctor", Policy(zoom=False)),
    "filling the budget": ("proctor", Policy(fill_budget=True)),
    "never escalating": ("proctor", Policy(mode="never")),
    "always escalating": ("proctor", Policy(mode="always")),
}
_BUDGET_FACTORS = (0.25, 0.5, 2)
_THRESHOLDS = (0.1, 0.3, 0.7, 0.9)


@dataclass(frozen=True)
class Arm:
    """One system under one setting."""

    label: str
    role: Literal["system", "ablation", "budget", "threshold", "calibration"]
    system: str
    budget: int
    policy: Policy = field(default_factory=Policy)

    @property
    def is_baseline(self) -> bool:
        return not self.system.startswith("proctor")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The options of `proctor bench run`."""

    suite: str
    data: Path
    folder: Path  # for the report, and for a batch's requests
    systems: tuple[str, ...] = ()
    budget: int = DEFAULT_BUDGET
    equal_tokens: bool = False
    split: Split = "all"
    limit: int | None = None
    seed: int = 0
    curve: bool = False
    ablations: bool = False
    target_rates: tuple[float, ...] = ()

    def arms(self, *, has_files: bool, has_manager: bool) -> list[Arm]:
        """Proctor comes first, since the others are compared with it."""
        systems = list(self.systems or ("proctor", "plain-search", "dense-rag"))
        if has_manager and not self.systems:
            systems.insert(1, "proctor-manager")
        if "proctor-manager" in systems and not has_manager:
            raise InputError("The system proctor-manager needs a model. Name one with --manager.")
        if self.ablations or self.equal_tokens or "proctor" in systems:
            systems.insert(0, "proctor")
        arms = [Arm(name, "system", name, self.budget) for name in dict.fromkeys(systems)]
        if self.curve:
            arms += [point for arm in arms if arm.system != "full-context" for point in _curve(arm, has_files)]
        if self.ablations:
            arms += [Arm(label, "ablation", name, self.budget, policy) for label, (name, policy) in _ABLATIONS.items()]
        for rate in self.target_rates:
            policy = Policy(target_escalation_rate=rate)
            arms.append(Arm(f"proctor, target {rate:g}", "calibration", "proctor-calibrating", self.budget, policy))
        return arms


def _curve(arm: Arm, has_files: bool) -> Iterator[Arm]:
    for budget in (max(1, round(arm.budget * factor)) for factor in _BUDGET_FACTORS):
        yield replace(arm, label=f"{arm.label}, budget {budget}", role="budget", budget=budget)
    if arm.system == "proctor" and has_files:
        for threshold in _THRESHOLDS:
            policy = Policy(threshold=threshold)
            yield replace(arm, label=f"proctor, threshold {threshold}", role="threshold", policy=policy)


@dataclass(frozen=True)
class Estimate:
    """With its 95% interval over `n` questions."""

    value: float
    low: float
    high: float
    n: int


Estimates = dict[str, Estimate]


@dataclass(frozen=True)
class Outcome:
    user: str
    question: str
    figures: Figures
    confidence: float | None
    seconds: float
    answer: str | None


@dataclass(frozen=True)
class Indexing:
    """Of one history."""

    seconds: float | None  # None where earlier work was reused
    manager_tokens: int


@dataclass(frozen=True)
class ArmResult:
    arm: Arm
    figures: Estimates
    by_type: dict[str, Estimates]
    difference: Estimates  # its figures less Proctor's, question by question
    index_seconds: float | None
    manager_ratio: float | None  # the tokens of the manager's calls, over those of the histories
    outcomes: list[Outcome]


@dataclass(frozen=True)
class Results:
    title: str
    settings: dict[str, Any]
    questions: int
    arms: list[ArmResult]

    def of(self, *roles: str) -> list[ArmResult]:
        return [result for result in self.arms if result.arm.role in roles]


def sum_up(
    arm: Arm,
    asked: Sequence[Asked],
    outcomes: list[Outcome],
    indexing: Sequence[Indexing | None],
    proctor: ArmResult | None,
    seed: int,
) -> ArmResult:
    figures = _means((outcome.figures for outcome in outcomes), seed) | _separation(asked, outcomes, seed)
    figures["latency ms"] = _bootstrap(partial(np.median, axis=1), [[1_000 * it.seconds for it in outcomes]], seed)
    if arm.role == "calibration" and (settled := outcomes[WARM_UP:]):
        figures["after warm-up"] = mean([outcome.figures["escalation rate"] for outcome in settled], seed)
    types: dict[str, list[Figures]] = defaultdict(list)
    for (_, question), outcome in zip(asked, outcomes, strict=True):
        for name in (question.type, *question.groups):
            types[name].append(outcome.figures)
    pairs = zip(outcomes, proctor.outcomes, strict=True) if proctor and arm.role in ("system", "ablation") else ()
    differences = _columns(_difference(own.figures, other.figures) for own, other in pairs)
    seconds = [one.seconds for one in indexing if one and one.seconds is not None]
    manager_tokens = sum(one.manager_tokens for one in indexing if one)
    return ArmResult(
        arm=arm,
        figures=figures,
        by_type={name: _means(types[name], seed) for name in sorted(types)} if arm.role == "system" else {},
        difference={name: _bootstrapped_mean(values, seed) for name, values in differences.items()},
        index_seconds=sum(seconds) if len(seconds) == len(indexing) else None,
        manager_ratio=manager_tokens / _history_tokens(asked) if manager_tokens else None,
        outcomes=outcomes,
    )


def _columns(rows: Iterable[Figures]) -> dict[str, list[float]]:
    columns: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    return columns


def _means(rows: Iterable[Figures], seed: int) -> Estimates:
    return {
        name: (_bootstrapped_mean if "tokens" in name or "USD" in name else mean)(values, seed)
        for name, values in _columns(rows).items()
    }


def _difference(first: Figures, second: Figures) -> Figures:
    return {name: value - second[name] for name, value in first.items() if name in second}


def _history_tokens(asked: Sequence[Asked]) -> int:
    cases = {case.user: case for case, _ in asked}
    return max(1, sum(count_tokens(turn.text) for case in cases.values() for turn in case.turns))


def _separation(asked: Sequence[Asked], outcomes: Sequence[Outcome], seed: int) -> Estimates:
    """How well confidence tells the questions that text serves from the rest: by their labels, and by the context."""
    groups: dict[tuple[str, bool], list[float]] = defaultdict(list)
    for (_, question), outcome in zip(asked, outcomes, strict=True):
        if outcome.confidence is None:
            continue
        if question.needs:
            groups["AUROC by label", question.needs == "text"].append(outcome.confidence)
        if "all evidence" in outcome.figures:
            groups["AUROC by evidence", outcome.figures["all evidence"] == 1].append(outcome.confidence)
    return {
        name: auroc(groups[name, True], groups[name, False], seed)
        for name in ("AUROC by label", "AUROC by evidence")
        if groups[name, True] and groups[name, False]
    }


def mean(values: Sequence[float], seed: int) -> Estimate:
    """A share gets Wilson's interval, since a bootstrap would take no failures in ten for certainty."""
    if not set(values) <= {0, 1}:
        return _bootstrapped_mean(values, seed)
    n, hits = len(values), sum(values)
    centre = (hits + _Z**2 / 2) / (n + _Z**2)
    half = _Z * math.sqrt(hits * (n - hits) / n + _Z**2 / 4) / (n + _Z**2)
    return Estimate(hits / n, max(0.0, centre - half), min(1.0, centre + half), n)


def _bootstrapped_mean(values: Sequence[float], seed: int) -> Estimate:
    return _bootstrap(lambda draws: draws.mean(axis=1), [values], seed)


def auroc(positive: Sequence[float], negative: Sequence[float], seed: int) -> Estimate:
    """The chance that a positive scores above a negative. A tie counts half."""
    return _bootstrap(lambda *draws: np.array([*map(_auroc, *draws)]), [positive, negative], seed)


def _auroc(positive: Sample, negative: Sample) -> float:
    ordered = np.sort(negative)
    below, up_to = np.searchsorted(ordered, positive, "left"), np.searchsorted(ordered, positive, "right")
    return float(np.mean(below + up_to) / (2 * len(negative)))


def _bootstrap(statistic: Callable[..., Sample], samples: Sequence[Sequence[float]], seed: int) -> Estimate:
    """`statistic` takes each sample as a matrix with a row for each draw, and gives a value for each row."""
    random, arrays = np.random.default_rng(seed), [np.asarray(sample, dtype=np.float64) for sample in samples]
    draws = statistic(*(random.choice(array, (_RESAMPLES, len(array))) for array in arrays))
    [value], (low, high) = statistic(*(array[np.newaxis] for array in arrays)), np.percentile(draws, [2.5, 97.5])
    return Estimate(float(value), float(low), float(high), sum(map(len, arrays)))
