"""Sums over a part of the ledger, done in SQL, and what other policies would have cost."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from itertools import accumulate
from typing import Any, Literal

from sqlalchemy import BigInteger, ColumnElement, Connection, Select, cast, exists, func, select, union_all

from proctor.costs.prices import PriceList
from proctor.costs.usage import dollars
from proctor.ledger import posting
from proctor.ledger.records import MANAGER_STEPS, NOTHING_RELEVANT, RUNGS
from proctor.ledger.rollups import ALL, CALL, CHOICE, DAY, KIND, LATENCY, TAG, USER, Facet, day_of, latency_of
from proctor.storage.database import Database, snapshot
from proctor.storage.ledger_schema import MEASURES, TOKEN_COUNTS, entries, entry_tags, rollups
from proctor.storage.records import timestamp

Measures = Mapping[str, int]
THRESHOLDS = range(101)  # in hundredths
_PICTURE = 1024, 768  # stands for all, when one model's image tokens are turned into another's
_FEW = 1_000  # tokens; too few to reach a provider's rate for long prompts
PERCENTILES = (50, 95, 99)


@dataclass(frozen=True)
class Selection:
    user: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    tags: Mapping[str, str] = field(default_factory=dict)

    def conditions(self, *, by_tag_index: bool = False) -> list[ColumnElement[bool]]:
        """`by_tag_index` starts from the tags' entries, for when nothing else narrows the search."""
        chosen = [entries.c.user == self.user] if self.user is not None else []
        chosen += [entries.c.time >= timestamp(self.since)] if self.since else []
        chosen += [entries.c.time <= timestamp(self.until)] if self.until else []
        for name, value in self.tags.items():
            tags = entry_tags.alias().c
            if by_tag_index:
                chosen.append(entries.c.key.in_(select(tags.entry).where(tags.name == name, tags.value == value)))
            else:
                chosen.append(exists().where(tags.entry == entries.c.key, tags.name == name, tags.value == value))
        return chosen


class Sums:
    def __init__(self, connection: Connection, selection: Selection) -> None:
        self.connection, self.selection = connection, selection
        self._read: dict[tuple[Facet, int | None], Mapping[str, Measures]] = {}

    def by_label(self, facet: Facet, most: int | None = None) -> Mapping[str, Measures]:
        """Those with the most tokens first."""
        if (facet, most) not in self._read:
            facts = union_all(*self._facts(facet)).subquery()
            tokens = func.sum(facts.c.text_tokens + facts.c.image_tokens + facts.c.output_tokens)
            query = _summed(facts, facts.c.label).order_by(tokens.desc(), facts.c.label).limit(most)
            self._read[facet, most] = {row.label: _measures(row) for row in self.connection.execute(query)}
        return self._read[facet, most]

    def over_time(self, facet: Facet, step: int) -> list[tuple[int, str, Measures]]:
        """The start of each period of `step` seconds, with a label and its sums. Under a day, entries are read."""
        if step % DAY:
            period = (cast(entries.c.time, BigInteger) // step).label("period")
            facts = facet.facts(*self._all_entries()).add_columns(period).subquery()
        else:
            days = union_all(*self._facts(facet)).subquery()
            facts = select(days, (days.c.day // (step // DAY)).label("period")).subquery()
        rows = self.connection.execute(_summed(facts, facts.c.period, facts.c.label))
        return [(row.period * step, row.label, _measures(row)) for row in rows]

    def span(self) -> tuple[float, float]:
        """The times of the first and last entries. There must be one."""
        ends = select(func.min(entries.c.time), func.max(entries.c.time)).where(*self._all_entries())
        first, last = self.connection.execute(ends).one()
        return first, last

    def _all_entries(self) -> list[ColumnElement[bool]]:
        return self.selection.conditions(by_tag_index=self.selection.user is None)

    def _facts(self, facet: Facet) -> list[Select[Any]]:
        """Whole days come from the rollups, and the hours before and after them from the entries."""
        since, until, user = self.selection.since, self.selection.until, self.selection.user
        scopes = [*self.selection.tags.items(), *([("", user)] if user is not None else [])]
        first = math.ceil(timestamp(since) / DAY) if since else None
        end = day_of(timestamp(until) + 2e-6) if until else None  # a day's last microsecond completes it
        if len(scopes) > 1 or (first is not None and end is not None and first >= end):
            return [_direct(facet, *self._all_entries())]
        name, value = scopes[0] if scopes else ("", "")
        whole = select(rollups.c.day, rollups.c.label, *(rollups.c[measure] for measure in MEASURES))
        whole = whole.where(rollups.c.name == name, rollups.c.value == value, rollups.c.facet == facet.name)
        edges = []
        if first is not None:
            whole = whole.where(rollups.c.day >= first)
            edges.append(entries.c.time < first * DAY)
        if end is not None:
            whole = whole.where(rollups.c.day < end)
            edges.append(entries.c.time >= end * DAY)
        return [whole, *(_direct(facet, edge, *self.selection.conditions()) for edge in edges)]


@contextmanager
def summing(database: Database, selection: Selection) -> Iterator[Sums]:
    """All that is read in the block is of one moment, so that the parts add up while others write."""
    posting.post_or_warn(database)
    with snapshot(database) as connection:
        yield Sums(connection, selection)


def _direct(facet: Facet, *conditions: ColumnElement[bool]) -> Select[Any]:
    facts = facet.facts(*conditions)
    return facts.with_only_columns(*(facts.selected_columns[name] for name in ("day", "label", *MEASURES)))


def _summed(facts: Any, *groups: ColumnElement[Any]) -> Select[Any]:
    sums = (func.sum(facts.c[name]) for name in MEASURES)
    return select(*groups, *sums).group_by(*groups).having(func.sum(facts.c.rows) > 0)


def _measures(row: Sequence[Any]) -> Measures:
    return dict(zip(MEASURES, map(int, row[-len(MEASURES) :]), strict=True))


@dataclass(frozen=True)
class Totals:
    """The sums over some of the ledger's entries.

    Attributes:
        count: How many entries or, by model and by step, how many calls.
        tokens: `text_tokens`, `image_tokens` and `output_tokens` together.
        cached_tokens: The part of the input that came from a provider's cache.
        usd: None if any price is unknown.
        known_usd: The part that could be priced.
        estimated: Whether Proctor counted any of the tokens itself.
    """

    count: int
    tokens: int
    text_tokens: int
    image_tokens: int
    cached_tokens: int
    output_tokens: int
    usd: Decimal | None
    known_usd: Decimal
    estimated: bool


def total(parts: Iterable[Measures]) -> Totals:
    parts = list(parts)
    rows, priced, estimated, picos, text, image, cached, output = (
        sum(part[name] for part in parts) for name in ("rows", "priced", "estimated", "picos", *TOKEN_COUNTS)
    )
    known = dollars(picos)
    usd = known if priced == rows else None
    return Totals(rows, text + image + output, text, image, cached, output, usd, known, estimated > 0)


@dataclass(frozen=True)
class Saving:
    tokens: int  # negative where the alternative is the cheaper
    share: float | None  # of the alternative's tokens
    usd: Decimal | None


@dataclass(frozen=True)
class _Alike:
    """Questions that any threshold treats alike, and that cost the same by the token."""

    escalated: bool
    percent: int | None  # their confidence; None if the threshold had no say
    token_picos: int | None
    model: str
    sums: Measures


class Alternatives:
    def __init__(self, sums: Sums) -> None:
        self._groups = [_alike(label, measures) for label, measures in sums.by_label(CHOICE).items()]
        self.spent = total(group.sums for group in self._groups)
        self.movable = sum(group.sums["rows"] for group in self._groups if group.percent is not None)

    def escalations(self) -> list[int]:
        """How many questions escalate at each of THRESHOLDS."""
        now = sum(group.sums["rows"] for group in self._groups if group.escalated)
        return [now + int(change) for change in self._changes(lambda group: group.sums["rows"])]

    def spend(self) -> list[float] | None:
        """Dollars at each of THRESHOLDS, at the logged prices. None if one of those is unknown."""
        if self.spent.usd is None or any(g.token_picos is None and g.percent is not None for g in self._groups):
            return None
        changes = self._changes(lambda group: group.sums["picture_tokens"] * (group.token_picos or 0))
        return [float(self.spent.usd + dollars(int(change))) for change in changes]

    def spend_as(self, model: str, prices: PriceList) -> list[float] | None:
        """The same, had this model read everything. None if its price is unknown."""
        priced = [
            prices.usd(model, input_tokens=_FEW),
            prices.usd(model, input_tokens=_FEW, cached_tokens=_FEW),
            prices.usd(model, input_tokens=0, output_tokens=_FEW),
        ]
        if None in priced:
            return None
        fresh, cached, output = (float(usd or 0) / _FEW for usd in priced)
        by_model = defaultdict(list)
        for group in self._groups:
            by_model[group.model].append(group.sums)
        now, per_image_token = 0.0, {}
        for logged, parts in by_model.items():
            used, (text_ratio, image_ratio) = total(parts), _token_ratios(prices, logged, model)
            from_cache = used.cached_tokens / max(used.text_tokens + used.image_tokens, 1)
            sent = used.text_tokens * text_ratio + used.image_tokens * image_ratio
            now += sent * (from_cache * cached + (1 - from_cache) * fresh) + used.output_tokens * text_ratio * output
            per_image_token[logged] = image_ratio * fresh
        changes = self._changes(lambda group: group.sums["picture_tokens"] * per_image_token[group.model])
        return [max(now + change, 0.0) for change in changes]

    def _changes(self, weigh: Callable[[_Alike], float]) -> Iterable[float]:
        """At each threshold, the weight of what would escalate, less the weight of what did."""
        steps: list[float] = [0] * (len(THRESHOLDS) + 1)
        for group in self._groups:
            if group.percent is not None:
                steps[0] -= weigh(group) * group.escalated
                steps[min(max(group.percent, 0), THRESHOLDS[-1]) + 1] += weigh(group)
        return accumulate(steps[:-1])

    def saving(self, against: Literal["all_attached", "full_history", "filled"]) -> Saving:
        """Against attaching every quoted picture, sending all of a history, or filling the budget of every message."""
        measure = f"more_if_{against}"
        more = [(group.sums[measure], group.token_picos) for group in self._groups if group.sums[measure]]
        tokens, known = sum(count for count, _ in more), all(rate is not None for _, rate in more)
        usd = dollars(sum(count * (rate or 0) for count, rate in more)) if known else None
        otherwise = self.spent.tokens + tokens
        return Saving(tokens, tokens / otherwise if otherwise > 0 else None, usd)


def _alike(label: str, sums: Measures) -> _Alike:
    tier, percent, rate, model = label.split(" ", 3)
    return _Alike(tier == "visual", int(percent) if percent else None, int(rate) if rate else None, model, sums)


def _token_ratios(prices: PriceList, logged: str, other: str) -> tuple[float, float]:
    old, new = prices.image_rule(logged), prices.image_rule(other)
    old_picture, new_picture = (rule.tokens(*rule.fit(*_PICTURE, max(_PICTURE))) for rule in (old, new))
    return new.text_factor / old.text_factor, new_picture / old_picture


@dataclass(frozen=True)
class Costs(Totals):
    """What `Memory.costs` returns: the fields of `Totals`, and `Totals` for each name in each breakdown.

    Attributes:
        queries: How many of the entries are questions.
        escalation_rate: The share of the questions that were sent a picture.
        by_rung: The questions, by the last rung that each reached, from "pins" to "look".
        by_tier: The questions, as "text" or "visual".
        by_step: The calls, by their purpose, such as "caption" or "answer".
        memory_tokens: With `memory_usd`, all but the rest of your own requests: prompts, history and replies.
        manager_tokens: With `manager_usd`, the manager's calls.
        nothing_sent_rate: The share of the questions that got at most the profile.
        nothing_sent_saved_tokens: With `nothing_sent_saved_usd`, about what filling their budgets would have added.
    """

    queries: int
    escalation_rate: float
    by_operation: dict[str, Totals]
    by_rung: dict[str, Totals]
    by_tier: dict[str, Totals]
    by_reason: dict[str, Totals]
    by_modality: dict[str, Totals]
    by_model: dict[str, Totals]
    by_step: dict[str, Totals]
    by_user: dict[str, Totals]
    by_tag: dict[str, Totals]
    memory_tokens: int
    memory_usd: Decimal | None
    manager_tokens: int
    manager_usd: Decimal | None
    nothing_sent_rate: float
    nothing_sent_saved_tokens: int
    nothing_sent_saved_usd: Decimal | None


def has_entries(database: Database, selection: Selection) -> bool:
    with summing(database, selection) as sums:
        return bool(sums.by_label(ALL))


def read_costs(database: Database, selection: Selection) -> Costs:
    with summing(database, selection) as sums:
        return costs_of(sums)


def costs_of(sums: Sums, most: int | None = None) -> Costs:
    """`most` keeps only the largest users and tags; 0 leaves them out."""
    kinds, calls = sums.by_label(KIND), sums.by_label(CALL)
    by_operation, by_tier, by_modality, by_reason, by_rung = _by_each_word(kinds, 5)
    by_step, by_model = _by_each_word(calls, 2)
    by_user, by_tag = (
        {label: total([measures]) for label, measures in sums.by_label(facet, most).items()} for facet in (USER, TAG)
    )
    queries = sum(totals.count for totals in by_tier.values())
    spent, saving = total(kinds.values()), Alternatives(sums).saving("filled")
    rest_tokens, rest_picos = (sum(call[name] for call in calls.values()) for name in ("rest_tokens", "rest_picos"))
    manager = total(measures for label, measures in calls.items() if label.split(" ")[0] in MANAGER_STEPS)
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
        manager_tokens=manager.tokens,
        manager_usd=manager.usd,
        nothing_sent_rate=by_reason[NOTHING_RELEVANT].count / queries if NOTHING_RELEVANT in by_reason else 0.0,
        nothing_sent_saved_tokens=saving.tokens,
        nothing_sent_saved_usd=saving.usd,
    )


def latency_percentiles(sums: Sums) -> dict[int, float]:
    """Of the questions, in milliseconds."""
    counts = sorted((int(label), measures["rows"]) for label, measures in sums.by_label(LATENCY).items())
    questions, passed, found = sum(count for _, count in counts), 0, dict[int, float]()
    for latency_bin, count in counts:
        passed += count
        for percentile in PERCENTILES:
            if passed * 100 >= percentile * questions:
                found.setdefault(percentile, latency_of(latency_bin))
    return found


def _by_each_word(groups: Mapping[str, Measures], words: int) -> list[dict[str, Totals]]:
    """One breakdown for each word of the labels. An entry with no such word, as an add has no tier, is left out."""
    breakdowns: list[dict[str, list[Measures]]] = [defaultdict(list) for _ in range(words)]
    for label, measures in groups.items():
        for breakdown, word in zip(breakdowns, label.split(" ", words - 1), strict=True):
            if word:
                breakdown[word].append(measures)
    return [{word: total(parts) for word, parts in breakdown.items()} for breakdown in breakdowns]
