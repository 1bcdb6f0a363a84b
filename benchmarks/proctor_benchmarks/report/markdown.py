"""report.md. A section with nothing to show is left out."""

import re
from collections.abc import Iterable, Mapping

from proctor.routing.calibration import WARM_UP
from proctor_benchmarks.report.tables import (
    ANSWERS,
    ESCALATION,
    EVIDENCE,
    READER_COSTS,
    SEPARATION,
    Table,
    by_label,
    by_type,
    calibration,
    table,
    timings,
)
from proctor_benchmarks.results import Results

_BROKEN_DOWN = ("escalation rate", "evidence recall", "exact match", "accuracy", "F1", "judge")
_MARKUP = re.compile(r"[\\|<`*&]|(?<=\])\(")
_OVERVIEW = (*EVIDENCE, *ANSWERS, "escalation rate", "tokens", "reader tokens")


def as_markdown(results: Results, plots: Mapping[str, str]) -> str:
    """`plots` gives the file name of each plot that was drawn."""
    systems, others = results.of("system"), results.of("budget", "threshold", "calibration")
    figures, changes = by_label(systems), {result.arm.label: result.change for result in results.of("ablation")}
    counts = ", ".join(f"{name} {systems[0].figures[name].n}" for name in EVIDENCE if name in systems[0].figures)
    sections = [
        f"# {results.title}\n\n{results.questions:,} questions, at a budget of {results.settings['budget']:,} text "
        "tokens. Brackets hold 95% bootstrap intervals over questions.",
        _section(
            "Evidence",
            f"What each system hands to a reader, not how well a reader answers from it. Questions scored: {counts}.",
            table("system", figures, (*EVIDENCE, *ESCALATION, "tokens")),
        ),
        _section(
            "Answers",
            f"Read by {results.settings['reader']}. Its tokens and dollars are for each question, drafts included.",
            table("system", figures, (*ANSWERS, *READER_COSTS)),
        ),
        f"## Quality against tokens\n\n![Quality against tokens]({plots['curve']})" if "curve" in plots else "",
        _section("Other budgets, thresholds and target rates", "", table("run", by_label(others), _OVERVIEW)),
        _section(
            "Ablations",
            "The change from Proctor, paired by question."
            + (f"\n\n![Ablations]({plots['ablations']})" if "ablations" in plots else ""),
            table("Proctor", changes, _OVERVIEW, signed=True),
        ),
        _section(
            "Target escalation rate",
            f"Each run starts with an empty ledger. The first {WARM_UP} questions use the fixed threshold. A target "
            "is met if it lies within the interval of the rate after them.",
            calibration(results.of("calibration")),
        ),
        _section(
            "Confidence",
            "How well it separates the questions that text serves from the rest; 0.5 is chance. By label: text "
            "questions against picture questions. By cover: every word of the answer is in the text, or not.",
            table("system", figures, SEPARATION),
        ),
        *(_section(f"{name[0].upper()}{name[1:]} by type", "", by_type(systems, name)) for name in _BROKEN_DOWN),
        _section("Time", "Index time is not measured where a store or cached vectors were reused.", timings(systems)),
        _section("Settings", "", Table(["setting", "value"], [[*map(str, item)] for item in results.settings.items()])),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _section(title: str, remark: str, figures: Table) -> str:
    if not figures.rows:
        return ""
    grid = "\n".join(map(_row, [figures.headings, ["---"] * len(figures.headings), *figures.rows]))
    return "\n\n".join(filter(None, [f"## {title}", remark, grid]))


def _row(cells: Iterable[str]) -> str:
    """Cells hold paths and a data set's own type names, which must stay text."""
    return "| " + " | ".join(_MARKUP.sub(r"\\\g<0>", " ".join(cell.split())) for cell in cells) + " |"
