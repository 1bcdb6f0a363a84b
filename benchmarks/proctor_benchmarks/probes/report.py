"""A table and a picture for each layer."""

import itertools
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from proctor_benchmarks.probes.scoring import Summary
from proctor_integrations.cli import output

_BLUE, _ORANGE = "#0072B2", "#D55E00"  # told apart by colour-blind readers too
_WHAT_IS_SCORED = {
    "answers": "These figures score the reader's answers.",
    "evidence served": (
        "No reader: these figures score whether the evidence was served (the right picture attached, or the fact in "
        "the text about it). They are not answer accuracy."
    ),
}


def print_summary(summary: Summary) -> None:
    output.line(_WHAT_IS_SCORED[summary.scored] + "\n")
    gaps = [f"{gap:,} turns" for gap in next(iter(summary.persistence.values()))]
    curves = [[group, *map(_share, by_gap.values())] for group, by_gap in summary.persistence.items()]
    output.table(["Persistence", *gaps], curves, numeric=len(gaps))
    output.line()
    kinds = [
        [kind, str(it.probes), *map(_share, (it.accuracy, it.precision, it.recall, it.hallucination_rate))]
        for kind, it in (summary.accuracy | {"all": summary.overall}).items()
    ]
    output.table(["Detail", "Probes", "Accuracy", "Precision", "Recall", "Hallucination rate"], kinds, numeric=5)
    output.line()
    wordings = [
        [wording, _share(accuracy), _share(summary.agreement[wording]["plain"])]
        for wording, accuracy in summary.consistency.items()
    ]
    output.table(["Wording", "Accuracy", "Agreement with plain"], wordings, numeric=2)
    output.line(f"\nProbes served with a picture: {summary.attachment_rate:.0%}")


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def save_plots(summary: Summary, folder: Path) -> None:
    for name, draw in {"decay": _decay_curve, "radar": _radar, "consistency": _heat_map}.items():
        figure = Figure(figsize=(6.4, 4.8), dpi=130, layout="constrained")
        figure.suptitle(f"{draw(figure, summary)}\n{summary.system}, scored on {summary.scored}", fontsize=11)
        figure.savefig(folder / f"{name}.png")


def _decay_curve(figure: Figure, summary: Summary) -> str:
    axes = figure.subplots()
    styles = itertools.cycle([(_BLUE, "o-"), (_ORANGE, "x--")])
    for (group, by_gap), (colour, style) in zip(summary.persistence.items(), styles, strict=False):
        axes.plot([f"{gap:,}" for gap in by_gap], list(by_gap.values()), style, color=colour, label=group)
    axes.set(xlabel="Turns of related distraction", ylabel="Accuracy", ylim=(-0.03, 1.03))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False)
    return "Persistence"


def _radar(figure: Figure, summary: Summary) -> str:
    axes = figure.add_subplot(polar=True)
    rates = list(summary.accuracy.values())
    angles = np.linspace(0, 2 * np.pi, len(rates) + 1)
    for label, colour, values in (
        ("accuracy", _BLUE, [rate.accuracy for rate in rates]),
        ("hallucination rate", _ORANGE, [rate.hallucination_rate for rate in rates]),
    ):
        axes.plot(angles, [*values, values[0]], "o-", color=colour, label=label, markersize=4, clip_on=False)
        axes.fill(angles, [*values, values[0]], color=colour, alpha=0.15)
    axes.set(theta_offset=np.pi / 2, theta_direction=-1, ylim=(0, 1), yticks=[0.25, 0.5, 0.75, 1], rlabel_position=22)
    axes.set_xticks(angles[:-1], [f"{kind}\n(n = {rate.probes})" for kind, rate in summary.accuracy.items()])
    axes.tick_params(axis="x", pad=22, labelsize=9)
    axes.tick_params(axis="y", labelsize=8)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return "Accuracy by kind of detail"


def _heat_map(figure: Figure, summary: Summary) -> str:
    axes, wordings = figure.subplots(), list(summary.agreement)
    shares = np.array([list(row.values()) for row in summary.agreement.values()])
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="Share of facts that agree")
    axes.set_xticks(range(len(wordings)), wordings, fontsize=9)
    axes.set_yticks(range(len(wordings)), [f"{name}\n{summary.consistency[name]:.0%} right" for name in wordings])
    for (row, column), share in np.ndenumerate(shares):
        axes.text(column, row, f"{share:.2f}", ha="center", va="center", color="white" if share > 0.6 else "black")
    return "Agreement between wordings"
