"""Totals and breakdowns of the ledger."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from proctor.costs.money import dollars
from proctor.ledger import facets
from proctor.ledger.alternatives import Alternatives
from proctor.ledger.records import NOTHING_RELEVANT, RUNGS
from proctor.ledger.sums import Measures, Selection, Sums, summing
from proctor.ledger.totals import Totals, total
from proctor.storage.database import Database

__all__ = ["Costs", "Selection", "Totals", "costs_of", "latency_percentiles", "read_costs"]

PERCENTILES = (50, 95, 99)


@dataclass(frozen=True)
class Costs(Totals):
    queries: int
    escalation_rate: float
    by_operation: dict[str, Totals]
    by_rung: dict[str, Totals]  # the questions, by the highest rung of the cascade that each reached
    by_tier: dict[str, Totals]
    by_reason: dict[str, Totals]
    by_modality: dict[str, Totals]
    by_model: dict[str, Totals]
    by_step: dict[str, Totals]
    by_user: dict[str, Totals]
    by_tag: dict[str, Totals]
    memory_tokens: int  # of `tokens`, all but the rest of your own requests: their prompts, history and replies
    memory_usd: Decimal | None
    nothing_sent_rate: float  # the share of the questions for which nothing was relevant
    nothing_sent_saved_tokens: int  # an estimate, against filling their budgets
    nothing_sent_saved_usd: Decimal | None


def read_costs(database: Database, selection: Selection) -> Costs:
    with summing(database, selection) as sums:
        return costs_of(sums)


def costs_of(sums: Sums, most: int | None = None) -> Costs:
    """`most` keeps only the largest users and tags; 0 leaves them out."""
    kinds, calls = sums.by_label(facets.KIND), sums.by_label(facets.CALL)
    by_operation, by_tier, by_modality, by_reason, by_rung = _by_each_word(kinds, 5)
    by_step, by_model = _by_each_word(calls, 2)
    by_user, by_tag = (
        {label: total([measures]) for label, measures in sums.by_label(facet, most).items()}
        for facet in (facets.USER, facets.TAG)
    )
    queries = sum(totals.count for totals in by_tier.values())
    spent, saving = total(kinds.values()), Alternatives(sums).against_filling()
    rest_tokens, rest_picos = (sum(call[name] for call in calls.values()) for name in ("rest_tokens", "rest_picos"))
    return Costs(
        **vars(spent),
        queries=queries,
        escalation_rate=by_tier["visual"].count / queries if "visual" in by_tier else 0.0,
        by_operation=by_operation,
        by_rung={rung: by_rung[rung] for rung in RUNGS if rung in by_rung},
        by_tier=by_tier,
        by_reason=by_reason,
        by_modality=by_modality,
        by_model=by_model,
        by_step=by_step,
        by_user=by_user,
        by_tag=by_tag,
        memory_tokens=spent.tokens - rest_tokens,
        memory_usd=None if spent.usd is None else spent.usd - dollars(rest_picos),
        nothing_sent_rate=by_reason[NOTHING_RELEVANT].count / queries if NOTHING_RELEVANT in by_reason else 0.0,
        nothing_sent_saved_tokens=saving.tokens,
        nothing_sent_saved_usd=saving.usd,
    )


def latency_percentiles(sums: Sums) -> dict[int, float]:
    """Of the questions, in milliseconds."""
    counts = sorted((int(label), measures["rows"]) for label, measures in sums.by_label(facets.LATENCY).items())
    questions, passed, found = sum(count for _, count in counts), 0, dict[int, float]()
    for latency_bin, count in counts:
        passed += count
        for percentile in PERCENTILES:
            if passed * 100 >= percentile * questions:
                found.setdefault(percentile, facets.latency_of(latency_bin))
    return found


def _by_each_word(groups: Mapping[str, Measures], words: int) -> list[dict[str, Totals]]:
    """One breakdown for each word of the labels. An entry with no such word, as an add has no tier, is left out."""
    breakdowns: list[dict[str, list[Measures]]] = [defaultdict(list) for _ in range(words)]
    for label, measures in groups.items():
        for breakdown, word in zip(breakdowns, label.split(" ", words - 1), strict=True):
            if word:
                breakdown[word].append(measures)
    return [{word: total(parts) for word, parts in breakdown.items()} for breakdown in breakdowns]
