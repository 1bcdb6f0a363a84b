"""The report's plots. They use no pyplot, and so no display and no global state."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from proctor_benchmarks.metrics.intervals import Estimate
from proctor_benchmarks.report.tables import EVIDENCE
from proctor_benchmarks.results import ArmResult, Results

_QUALITIES = (*EVIDENCE, "exact match", "accuracy", "F1", "judge")
_MARKERS = "osD^vP*Xh"
_PANEL_INCHES = (5.2, 3.6)


def draw_plots(results: Results, folder: Path) -> dict[str, str]:
    """Returns the file name of each plot that there was something to draw in."""
    names = [name for name in _QUALITIES if name in results.arms[0].figures]
    drawn = {}
    for plot, draw, arms in (("curve", _curve, results.arms), ("ablations", _ablations, results.of("ablation"))):
        file = folder / f"{plot}.png"
        file.unlink(missing_ok=True)
        if names and arms:
            draw(results, names).savefig(file, dpi=110)
            drawn[plot] = file.name
    return drawn


def _curve(results: Results, names: Sequence[str]) -> Figure:
    cost = "reader tokens" if results.settings["reader"] else "tokens"
    figure, panels = _panels(len(names), shared_y=False)
    for axes, name in zip(panels, names, strict=True):
        for number, system in enumerate(results.of("system")):
            points = [result for result in results.of("system", "budget") if result.arm.system == system.arm.system]
            style = f"C{number % 10}{_MARKERS[number % len(_MARKERS)]}-"
            _line(axes, points, cost, name, style, system.arm.label)
        if thresholds := results.of("threshold"):
            _line(axes, thresholds, cost, name, "C0x:", "proctor, by threshold")
        axes.set(xscale="log", xlabel=f"{cost} a question, images included", ylabel=name)
        least, most = axes.get_xlim()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if most > 4 * least else range(1, 10)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    return figure


def _line(axes: Axes, points: Sequence[ArmResult], cost: str, name: str, style: str, label: str) -> None:
    pairs = [(point.figures[cost].value, point.figures[name]) for point in points]
    costs, qualities = zip(*sorted(pairs, key=lambda pair: pair[0]), strict=True)
    (line,) = axes.plot(costs, [quality.value for quality in qualities], style, label=label, markersize=5)
    lows, highs = [quality.low for quality in qualities], [quality.high for quality in qualities]
    axes.vlines(costs, lows, highs, color=line.get_color(), alpha=0.3)


def _ablations(results: Results, names: Sequence[str]) -> Figure:
    ablations, names = results.of("ablation")[::-1], [*names, "tokens"]
    figure, panels = _panels(len(names), shared_y=True)
    for axes, name in zip(panels, names, strict=True):
        changes: list[Estimate] = [result.change[name] for result in ablations]
        labels = [result.arm.label for result in ablations]
        axes.axvline(0, color="black", linewidth=0.8)
        axes.hlines(labels, [change.low for change in changes], [change.high for change in changes], alpha=0.5)
        axes.plot([change.value for change in changes], labels, "o")
        axes.set_xlabel(f"change in {name}")
    return figure


def _panels(count: int, *, shared_y: bool) -> tuple[Figure, list[Axes]]:
    rows, (width, height) = (count + 1) // 2, _PANEL_INCHES
    figure = Figure(figsize=(2 * width, rows * height + 0.6), layout="constrained")
    panels = list(figure.subplots(rows, min(count, 2), sharey=shared_y, squeeze=False).flat)
    for axes in panels:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]
