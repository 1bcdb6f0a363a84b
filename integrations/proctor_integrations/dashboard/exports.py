"""The ledger for other programs: as CSV, and as Prometheus metrics. An unknown cost is the word "unknown"."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from decimal import Decimal

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from proctor.costs.usage import dollars
from proctor.ledger.questions import Question
from proctor.ledger.report import Costs, Selection, Totals, latency_percentiles, summing
from proctor.ledger.rollups import CALL, KIND
from proctor.storage.ledger_schema import TOKEN_COUNTS
from proctor.storage.store import Store

_BOM = "\ufeff"  # without it, Excel does not read the file as UTF-8
_FIGURES = [field.name for field in fields(Totals)]
_OF_THE_TOTAL = [field.name for field in fields(Costs) if field.name not in _FIGURES and "by_" not in field.name]
_OF_A_QUESTION = ["operation", "model", "rung", "escalated", "reason", "confidence", "threshold", "latency_ms"]
_OF_ITS_USAGE = ["tokens", "text_tokens", "image_tokens", "cached_tokens", "output_tokens", "usd", "estimated"]
# Where a cell could begin with one of these, a spreadsheet runs it. Some locales split cells at semicolons.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@＝＋－＠])")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def as_csv(costs: Costs) -> str:
    """One row for the total, which alone has the rates, and one for each group of each breakdown."""
    rows: list[list[object]] = [["breakdown", "name", *_FIGURES, *_OF_THE_TOTAL]]
    rows.append(["total", "", *_cells(costs, _FIGURES + _OF_THE_TOTAL)])
    for name, groups in vars(costs).items():
        if name.startswith("by_"):
            for group, totals in groups.items():
                rows.append([name.removeprefix("by_"), group, *_cells(totals, _FIGURES), *[""] * len(_OF_THE_TOTAL)])
    return _BOM + "".join(map(_line, rows))


def question_lines(questions: Iterable[Question]) -> Iterator[str]:
    """The header, and then a row for each question."""
    yield _BOM + _line(["id", "time", "user", "question", *_OF_A_QUESTION, *_OF_ITS_USAGE])
    for it in questions:
        # A spreadsheet rounds a number of 16 digits. With underscores it is text there, and `int` still reads it.
        asked = [f"{it.id:_}", it.at.isoformat(timespec="seconds"), it.user or "", it.text or ""]
        yield _line([*asked, *_cells(it, _OF_A_QUESTION), *_cells(it.usage, _OF_ITS_USAGE)])


def _cells(source: object, names: list[str]) -> list[object]:
    values = (getattr(source, name) for name in names)
    return ["unknown" if value is None else f"{value:f}" if isinstance(value, Decimal) else value for value in values]


def _line(cells: list[object]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()


def _as_text(cell: str) -> str:
    return _FORMULA.sub(r"\1'", _CONTROL.sub(lambda match: ascii(match[0])[1:-1], cell))


def metrics_text(store: Store) -> bytes:
    return generate_latest(_LedgerCollector(store))


class _LedgerCollector(Collector):
    """Gauges and not counters: a total falls when reported usage replaces a higher estimate."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        with summing(self._store.database, Selection()) as sums:
            kinds, calls = sums.by_label(KIND), sums.by_label(CALL)
            percentiles = latency_percentiles(sums)
        asked = _gauge("questions", "Questions in the ledger.", "operation", "tier", "modality", "reason", "rung")
        for label, amounts in kinds.items():
            if label.split(" ")[1]:
                asked.add_metric(label.split(" "), amounts["rows"])
        tokens = _gauge("tokens", "Tokens used. The cached ones are part of text and image.", "step", "model", "kind")
        spent = _gauge("known_cost_usd", "Dollars spent on the calls whose price is known.", "step", "model")
        unpriced = _gauge("unpriced_calls", "Calls whose price is unknown.", "step", "model")
        estimated = _gauge("estimated_calls", "Calls whose tokens Proctor counted itself.", "step", "model")
        for label, amounts in calls.items():
            call = label.split(" ", 1)
            for name in TOKEN_COUNTS:
                tokens.add_metric([*call, name.removesuffix("_tokens")], amounts[name])
            if amounts["priced"]:
                spent.add_metric(call, float(dollars(amounts["picos"])))
            unpriced.add_metric(call, amounts["rows"] - amounts["priced"])
            estimated.add_metric(call, amounts["estimated"])
        latency = _gauge("question_latency_seconds", "Over the whole ledger, to within 2.5%.", "percentile")
        for percentile, milliseconds in percentiles.items():
            latency.add_metric([str(percentile)], milliseconds / 1000)
        jobs, unfinished = _gauge("index_jobs", "Unfinished indexing.", "state"), self._store.queue.unfinished()
        for state, failed in (("waiting", False), ("failed", True)):
            jobs.add_metric([state], sum(job.failed == failed for job in unfinished))
        yield from (asked, tokens, spent, unpriced, estimated, latency, jobs)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"proctor_{name}", meaning, labels=labels)
