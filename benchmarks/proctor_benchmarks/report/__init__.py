"""A run as files: results.json, report.md and its plots."""

import json
from dataclasses import asdict
from pathlib import Path

from proctor_benchmarks.report.markdown import as_markdown
from proctor_benchmarks.report.plots import draw_plots
from proctor_benchmarks.results import Results

__all__ = ["as_json", "write_report"]


def as_json(results: Results) -> str:
    return json.dumps(asdict(results), indent=1, default=str)


def write_report(results: Results, folder: Path) -> Path:
    """Returns the path of report.md."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(as_json(results), encoding="utf-8")
    report = folder / "report.md"
    report.write_text(as_markdown(results, draw_plots(results, folder)), encoding="utf-8", errors="replace")
    return report
