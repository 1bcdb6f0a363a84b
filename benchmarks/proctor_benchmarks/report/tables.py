"""Figures arranged as tables, for the report and for the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from proctor_benchmarks.metrics.intervals import Estimate
from proctor_benchmarks.results import ArmResult, Estimates

EVIDENCE = (
    "all evidence",
    "evidence recall",
    "recall with notes",
    "answer cover",
    "answer quoted",
    "image found",
    "visual served",
)
ANSWERS = ("exact match", "accuracy", "F1", "BLEU-1", "judge")
ESCALATION = ("escalation rate", "escalation on text questions")
SEPARATION = ("AUROC by label", "AUROC by cover")
READER_COSTS = ("reader tokens", "reader USD")

_DECIMALS = {"tokens": 0, "reader tokens": 0, "latency ms": 1, "reader USD": 5}


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]


def table(
    title: str, rows: Mapping[str, Estimates], names: Sequence[str], *, intervals: bool = True, signed: bool = False
) -> Table:
    """A column for each of `names` that some row has, and a row for each that has one of them."""
    names = [name for name in names if any(name in row for row in rows.values())]
    cells = [
        [label, *(cell(name, row.get(name), intervals=intervals, signed=signed) for name in names)]
        for label, row in rows.items()
        if any(name in row for name in names)
    ]
    return Table([title, *names], cells)


def by_label(results: Sequence[ArmResult]) -> dict[str, Estimates]:
    return {result.arm.label: result.figures for result in results}


def by_type(results: Sequence[ArmResult], name: str) -> Table:
    """One figure, with a row for each type of question and a column for each system."""
    rows = [
        [f"{kind} ({figures[name].n})", *(cell(name, result.by_type[kind].get(name)) for result in results)]
        for kind, figures in results[0].by_type.items()
        if name in figures
    ]
    return Table(["type (questions)", *(result.arm.label for result in results)], rows)


def calibration(results: Sequence[ArmResult]) -> Table:
    """A target is met if it lies within the interval of the rate after the warm-up."""
    rows = []
    for result in results:
        target, settled = result.arm.policy.target_escalation_rate or 0.0, result.figures.get("after warm-up")
        met = "too few questions" if settled is None else "yes" if settled.low <= target <= settled.high else "NO"
        rows.append([f"{target:g}", cell("", result.figures["escalation rate"]), cell("", settled), met])
    return Table(["target rate", "escalation rate", "after warm-up", "met"], rows)


def timings(results: Sequence[ArmResult]) -> Table:
    rows = [
        [
            result.arm.label,
            "not measured" if result.index_seconds is None else f"{result.index_seconds:,.1f}",
            cell("latency ms", result.figures["latency ms"]),
        ]
        for result in results
    ]
    return Table(["system", "index seconds", "median latency, ms"], rows)


def cell(name: str, estimate: Estimate | None, *, intervals: bool = True, signed: bool = False) -> str:
    if estimate is None:
        return "–"
    style = f"{'+' if signed else ''}z,.{_DECIMALS.get(name, 3)}f"
    interval = f" [{estimate.low:{style}}, {estimate.high:{style}}]" if intervals else ""
    return f"{estimate.value:{style}}{interval}"
