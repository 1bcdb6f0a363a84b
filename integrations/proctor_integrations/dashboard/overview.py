"""The figures on the dashboard's first page."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal

from proctor.costs.prices import PriceList
from proctor.ledger.evaluations import Evaluation, latest_evaluation
from proctor.ledger.questions import (
    EscalatingFile,
    Question,
    escalating_file,
    escalating_files,
    latest_threshold,
    list_questions,
)
from proctor.ledger.report import (
    Alternatives,
    Costs,
    Measures,
    Saving,
    Sums,
    Totals,
    costs_of,
    latency_percentiles,
    summing,
    total,
)
from proctor.ledger.rollups import ALL, DAY, KIND
from proctor.storage.queue import JobStatus
from proctor.storage.store import Store
from proctor_integrations.dashboard.filters import Filters

_STEPS = {1: "second", 10: "10 seconds", 60: "minute", 300: "5 minutes", 900: "15 minutes", 3600: "hour"}
_STEPS |= {DAY: "day", 7 * DAY: "7 days", 30 * DAY: "30 days"}
_MOST_POINTS = 100
_MOST_ENTRIES_READ = 20_000  # a step under a day cannot use the rollups
_MODELS = (
    *("gpt-5.6-sol", "gpt-5.6-terra", "gpt-5.6-luna", "gpt-5.4-mini", "gpt-4.1", "gpt-4o"),
    *("claude-opus-5-5", "claude-sonnet-5-5", "claude-haiku-4-5", "gemini-3.8-flash", "gemini-3.5-flash-lite"),
)
LONGEST_LIST = 10


@dataclass(frozen=True)
class Point:
    label: str
    questions: int
    query_usd: float  # both are the part whose price is known
    indexing_usd: float
    text_tokens: float | None  # these two for each question
    image_tokens: float | None
    escalation_rate: float | None


@dataclass(frozen=True)
class Timeline:
    step: str
    points: list[Point]


def read_timeline(sums: Sums) -> Timeline:
    step = _step(sums)
    periods: dict[int, dict[str, list[Measures]]] = defaultdict(lambda: defaultdict(list))
    for start, label, measures in sums.over_time(KIND, step):
        tier = label.split(" ")[1]
        periods[start][tier].append(measures)
    starts = range(min(periods), max(periods) + 1, step) if periods else ()
    return Timeline(_STEPS[step], [_point(start, step, periods[start]) for start in starts])


def _step(sums: Sums) -> int:
    days = {start: measures["rows"] for start, _, measures in sums.over_time(ALL, DAY)}
    first: float
    last: float
    first, last, least = min(days, default=0), max(days, default=0) + DAY, DAY
    if days and last - first <= 4 * DAY and sum(days.values()) <= _MOST_ENTRIES_READ:
        (first, last), least = sums.span(), 1
    return next((step for step in _STEPS if step >= least and (last - first) / step <= _MOST_POINTS), max(_STEPS))


def _point(start: int, step: int, tiers: dict[str, list[Measures]]) -> Point:
    asked, escalated = total(tiers["text"] + tiers["visual"]), total(tiers["visual"])
    form = "%d %b %Y" if step > DAY else "%d %b" if step == DAY else "%d %b %H:%M" if step >= 3600 else "%H:%M"
    label = datetime.fromtimestamp(start, UTC).strftime("%H:%M:%S" if step < 60 else form)
    text, image, rate = (
        amount / asked.count if asked.count else None
        for amount in (asked.text_tokens + asked.output_tokens, asked.image_tokens, escalated.count)
    )
    return Point(label, asked.count, float(asked.known_usd), float(total(tiers[""]).known_usd), text, image, rate)


@dataclass(frozen=True)
class Pricing:
    model: str | None  # None for the prices as logged
    usd: list[float] | None  # at each threshold; None if a price is unknown


@dataclass(frozen=True)
class WhatIf:
    threshold: int  # that of the latest question, in hundredths
    questions: int
    movable: int
    escalations: list[int]
    pricings: list[Pricing]
    chosen: int  # which of those to start with


def read_what_if(sums: Sums, alternatives: Alternatives, price_as: str | None) -> WhatIf:
    models, prices = [*dict.fromkeys([*_MODELS, price_as] if price_as else _MODELS)], PriceList()
    pricings = [Pricing(None, alternatives.spend())]
    pricings += [Pricing(model, alternatives.spend_as(model, prices)) for model in models]
    counts = alternatives.spent.count, alternatives.movable, alternatives.escalations()
    return WhatIf(
        round(latest_threshold(sums) * 100), *counts, pricings, chosen=models.index(price_as) + 1 if price_as else 0
    )


@dataclass(frozen=True)
class Overview:
    costs: Costs
    asked: Totals
    indexing: Totals  # every entry that is not a question
    usd_per_question: Decimal | None
    latency: dict[int, float]  # milliseconds, by percentile
    against_all_attached: Saving
    against_full_history: Saving
    timeline: Timeline
    what_if: WhatIf
    evaluation: Evaluation | None
    files: list[EscalatingFile]
    has_more_files: bool
    file: EscalatingFile | None  # the one that the questions are narrowed to
    jobs: list[JobStatus]
    questions: list[Question]
    has_older: bool


def read_overview(store: Store, filters: Filters, questions: int) -> Overview:
    evaluation = latest_evaluation(store.database)
    with summing(store.database, filters.selection()) as sums:
        alternatives, kinds = Alternatives(sums), sums.by_label(KIND)
        asked, skipped = alternatives.spent, ((filters.page or 1) - 1) * questions
        listed = list_questions(sums, filters.narrowing(), skipped, questions + 1)
        files = escalating_files(store, sums, LONGEST_LIST + 1, by_count=filters.files_by == "count")
        return Overview(
            costs=costs_of(sums, LONGEST_LIST),
            asked=asked,
            indexing=total(measures for label, measures in kinds.items() if not label.split(" ")[1]),
            usd_per_question=asked.usd / asked.count if asked.usd is not None and asked.count else None,
            latency=latency_percentiles(sums),
            against_all_attached=alternatives.saving("all_attached"),
            against_full_history=alternatives.saving("full_history"),
            timeline=read_timeline(sums),
            what_if=read_what_if(sums, alternatives, filters.price_as),
            evaluation=evaluation,
            files=files[:LONGEST_LIST],
            has_more_files=len(files) > LONGEST_LIST,
            file=escalating_file(store, sums, filters.file) if filters.file else None,
            jobs=[_without_secrets(job) for job in store.queue.unfinished(filters.user)],
            questions=listed[:questions],
            has_older=len(listed) > questions,
        )


def _without_secrets(job: JobStatus) -> JobStatus:
    """The manager's error may quote its reply, and that may hold what was meant for the vault."""
    return replace(job, error="`proctor jobs` says why.") if job.kind == "organise" and job.error else job
