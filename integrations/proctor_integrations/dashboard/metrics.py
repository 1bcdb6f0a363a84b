"""The ledger's totals for Prometheus. No label holds a user or a tag, which are private and unbounded."""

from collections.abc import Iterator

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from proctor.costs.money import dollars
from proctor.ledger import facets
from proctor.ledger.report import latency_percentiles
from proctor.ledger.sums import Selection, summing
from proctor.storage.ledger_schema import TOKEN_COUNTS
from proctor.storage.store import Store


def metrics_text(store: Store) -> bytes:
    return generate_latest(_LedgerCollector(store))


class _LedgerCollector(Collector):
    """Gauges and not counters: a total falls when reported usage replaces a higher estimate."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        with summing(self._store.database, Selection()) as sums:
            kinds, calls = sums.by_label(facets.KIND), sums.by_label(facets.CALL)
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
