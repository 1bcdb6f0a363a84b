"""A run as tables, and as files: results.json, report.md and its plot."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from matplotlib.figure import Figure

from proctor.routing.calibration import WARM_UP
from proctor_benchmarks.results import ArmResult, Estimate, Estimates, Results
from proctor_integrations.cli import output
from proctor_integrations.evaluation.grading import VERDICTS

_EVIDENCE = ("all evidence", "evidence recall", "answer quoted", "visual served", "image found", "answer cover")
_ESCALATION = ("recall with notes", "escalation rate", "escalation on text questions")
_OVERLAP = ("judge", "accuracy", "exact match", "F1", "BLEU-1")
_HEADLINES = ("right", "accuracy", "F1", "exact match", *_EVIDENCE, "escalation rate")
_DECIMALS = {"tokens": 0, "reader tokens": 0, "latency ms": 1, "reader USD": 5}
_MARKUP = re.compile(r"[\\|<`*&]|(?<=\])\(")
_PLOT = "accuracy.png"


@dataclass(frozen=True)
class Table:
    title: str
    remark: str
    headings: list[str]
    rows: list[list[str]]


def main_tables(results: Results, *, intervals: bool = True) -> list[Table]:
    """Only those that have something to show."""
    runs = {result.arm.label: result.figures for result in results.arms}
    answered = {label: figures for label, figures in runs.items() if "reader tokens" in figures}
    graded = {label: figures for label, figures in runs.items() if "right" in figures}
    grading = f"Read by {results.settings['reader']}, and graded by {results.settings['judge']}."
    sending = "What each system hands to a reader. This is not answer accuracy."
    reading = "By the suite's own rules. The reader's tokens and dollars are for one question, at list prices."
    tables = [
        _table("Answers", grading, graded, (*VERDICTS, "tokens")),
        _table("Evidence", sending, runs, (*_EVIDENCE, *_ESCALATION, "tokens"), intervals=intervals),
        _table("Scores", reading, answered, (*_OVERLAP, "reader tokens", "reader USD"), intervals=intervals),
        _calibration(results.of("calibration")),
    ]
    return [table for table in tables if table.rows]


def print_report(results: Results, report: Path) -> None:
    output.line(f"{results.title}, {output.counted(results.questions, 'question')}\n")
    for table in main_tables(results, intervals=False):
        output.table(table.headings, table.rows, numeric=len(table.headings) - 1)
        output.line()
    output.line(f"Intervals, breakdowns and the plot: {report}")


def as_json(results: Results) -> str:
    return json.dumps(asdict(results), indent=1, default=str)


def write_report(results: Results, folder: Path) -> Path:
    """Returns the path of report.md."""
    systems = results.of("system")
    headlines = [name for name in _HEADLINES if name in systems[0].figures]
    compared = [name for name in (headlines[0], "wrong", "all evidence", "visual served") if name in systems[0].figures]
    compared = list(dict.fromkeys(compared))
    differences = {result.arm.label: result.difference for result in results.arms}
    confidence = "The chance that a question which text serves gets more confidence than another; 0.5 is chance."
    figures = {result.arm.label: result.figures for result in systems}
    tables = [
        *main_tables(results),
        _table("Less Proctor's figures", "Paired by question.", differences, (*compared, "tokens"), signed=True),
        *(_by_type(systems, name) for name in (*compared, "escalation rate")),
        _table("Confidence", confidence, figures, ("AUROC by label", "AUROC by evidence")),
        _indexing(systems),
        Table("Settings", "", ["setting", "value"], [[*map(str, item)] for item in results.settings.items()]),
    ]
    opening = (
        f"# {results.title}\n\n{results.questions:,} questions. Tokens are those of the memory that is sent, pictures "
        f"included. Brackets hold 95% intervals.\n\n![{headlines[0]} against tokens]({_PLOT})"
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(as_json(results), encoding="utf-8")
    _plot(results, headlines[0]).savefig(folder / _PLOT, dpi=130)
    text = "\n\n".join([opening, *(_markdown(table) for table in tables if table.rows)]) + "\n"
    (folder / "report.md").write_text(text, encoding="utf-8", errors="replace")
    return folder / "report.md"


def _table(
    title: str,
    remark: str,
    runs: Mapping[str, Estimates],
    names: Sequence[str],
    *,
    intervals: bool = True,
    signed: bool = False,
) -> Table:
    """A column for each of `names` that some run has, and a row for each run that has one of them."""
    names = [name for name in names if any(name in figures for figures in runs.values())]
    rows = [
        [label, *(_cell(name, figures.get(name), intervals=intervals, signed=signed) for name in names)]
        for label, figures in runs.items()
        if any(name in figures for name in names)
    ]
    return Table(title, remark, [title, *names], rows)


def _by_type(systems: Sequence[ArmResult], name: str) -> Table:
    rows = [
        [f"{kind} ({figures[name].n})", *(_cell(name, result.by_type[kind].get(name)) for result in systems)]
        for kind, figures in systems[0].by_type.items()
        if name in figures
    ]
    headings = ["type (questions)", *(result.arm.label for result in systems)]
    return Table(f"{name[0].upper()}{name[1:]} by type", "", headings, rows)


def _calibration(results: Sequence[ArmResult]) -> Table:
    rows = []
    for result in results:
        target, settled = result.arm.policy.target_escalation_rate or 0.0, result.figures.get("after warm-up")
        met = "too few questions" if settled is None else "yes" if settled.low <= target <= settled.high else "NO"
        rows.append([f"{target:g}", _cell("", settled), met])
    remark = f"A target is met if it lies within the interval of the rate after the first {WARM_UP} questions."
    return Table("Target escalation rate", remark, ["Target rate", "after warm-up", "met"], rows)


def _indexing(systems: Sequence[ArmResult]) -> Table:
    rows = [
        [
            result.arm.label,
            f"{result.arm.budget:,}",
            "–" if result.index_seconds is None else f"{result.index_seconds:,.1f}",
            "–" if result.manager_ratio is None else f"{result.manager_ratio:.2f}",
            _cell("latency ms", result.figures["latency ms"]),
        ]
        for result in systems
    ]
    headings = ["system", "budget", "index seconds", "manager's tokens for each of history", "median latency, ms"]
    return Table("Budget and time", "Indexing is not timed where earlier work was reused.", headings, rows)


def _cell(name: str, estimate: Estimate | None, *, intervals: bool = True, signed: bool = False) -> str:
    if estimate is None:
        return "–"
    style = f"{'+' if signed else ''}z,.{_DECIMALS.get(name, 3)}f"
    interval = f" [{estimate.low:{style}}, {estimate.high:{style}}]" if intervals else ""
    return f"{estimate.value:{style}}{interval}"


def _markdown(table: Table) -> str:
    grid = "\n".join(map(_row, [table.headings, ["---"] * len(table.headings), *table.rows]))
    return "\n\n".join(filter(None, [f"## {table.title}", table.remark, grid]))


def _row(cells: Iterable[str]) -> str:
    """Cells hold paths and a data set's own type names, which must stay text."""
    return "| " + " | ".join(_MARKUP.sub(r"\\\g<0>", " ".join(cell.split())) for cell in cells) + " |"


def _plot(results: Results, name: str) -> Figure:
    """It uses no pyplot, and so no display and no global state."""
    lines = {
        system.arm.label: [one for one in results.of("system", "budget") if one.arm.system == system.arm.system]
        for system in results.of("system")
    }
    if thresholds := results.of("threshold"):
        lines["proctor, by threshold"] = thresholds
    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    for number, (label, points) in enumerate(lines.items()):
        ordered = sorted((point.figures for point in points), key=lambda figures: figures["tokens"].value)
        tokens, shares = [figures["tokens"].value for figures in ordered], [figures[name] for figures in ordered]
        colour, marker = f"C{number % 10}", "osD^vP*X"[number % 8]
        axes.plot(tokens, [share.value for share in shares], marker=marker, color=colour, label=label)
        axes.vlines(tokens, [share.low for share in shares], [share.high for share in shares], colour, alpha=0.4)
    axes.set(xlabel="Tokens of memory for a question, pictures included", ylabel=name.capitalize())
    axes.set(title=f"{results.title}, {results.questions:,} questions", xlim=(0, 1.05 * axes.get_xlim()[1]))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure
