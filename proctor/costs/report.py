"""Reading the ledger. All sums are done in SQL."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, case, func, select

from proctor.costs.money import dollars
from proctor.storage.database import Database
from proctor.storage.ledger_schema import calls, entries, entry_tags
from proctor.storage.records import timestamp

_COUNTS = ("text_tokens", "image_tokens", "cached_tokens", "output_tokens")


@dataclass(frozen=True)
class Totals:
    count: int
    tokens: int
    text_tokens: int
    image_tokens: int
    cached_tokens: int
    output_tokens: int
    usd: Decimal | None  # None if any price is unknown
    known_usd: Decimal  # the part that could be priced
    estimated: bool


@dataclass(frozen=True)
class Costs(Totals):
    queries: int
    escalation_rate: float
    by_operation: dict[str, Totals]
    by_tier: dict[str, Totals]
    by_reason: dict[str, Totals]
    by_modality: dict[str, Totals]
    by_model: dict[str, Totals]
    by_step: dict[str, Totals]
    by_user: dict[str, Totals]
    by_tag: dict[str, Totals]


@dataclass(frozen=True)
class Selection:
    user: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    tags: Mapping[str, str] = field(default_factory=dict)

    def conditions(self) -> list[ColumnElement[bool]]:
        tagged = [
            entries.c.key.in_(select(entry_tags.c.entry).where(entry_tags.c.name == name, entry_tags.c.value == value))
            for name, value in self.tags.items()
        ]
        return [
            *([entries.c.user == self.user] if self.user is not None else []),
            *([entries.c.time >= timestamp(self.since)] if self.since else []),
            *([entries.c.time <= timestamp(self.until)] if self.until else []),
            *tagged,
        ]


def read_costs(database: Database, selection: Selection) -> Costs:
    chosen = _sums(entries).where(*selection.conditions())
    questions = chosen.where(entries.c.is_query)
    of_calls = _sums(calls).join(entries).where(*selection.conditions())
    with database.read() as connection:
        by_tier = _grouped(connection, questions, entries.c.tier)
        queries = sum(totals.count for totals in by_tier.values())
        return Costs(
            **vars(_totals(connection.execute(chosen).one())),
            queries=queries,
            escalation_rate=by_tier["visual"].count / queries if "visual" in by_tier else 0.0,
            by_operation=_grouped(connection, chosen, entries.c.operation),
            by_tier=by_tier,
            by_reason=_grouped(connection, questions, entries.c.reason),
            by_modality=_grouped(connection, questions, entries.c.modality),
            by_model=_grouped(connection, of_calls, calls.c.model),
            by_step=_grouped(connection, of_calls, calls.c.step),
            by_user=_grouped(connection, chosen, func.coalesce(entries.c.user, "(forgotten)")),
            by_tag=_grouped(connection, chosen.join(entry_tags), entry_tags.c.name + "=" + entry_tags.c.value),
        )


def _sums(table: Table) -> Select[Any]:
    return select(
        func.count().label("rows"),
        func.count(table.c.picos).label("priced"),
        func.max(case((table.c.estimated, 1), else_=0)).label("estimated"),
        *(func.coalesce(func.sum(table.c[name]), 0).label(name) for name in (*_COUNTS, "picos")),
    ).select_from(table)


def _grouped(connection: Connection, sums: Select[Any], column: ColumnElement[Any]) -> dict[str, Totals]:
    group = column.label("grouping")
    return {row.grouping: _totals(row) for row in connection.execute(sums.add_columns(group).group_by(group))}


def _totals(row: Any) -> Totals:
    text, image, cached, output = (int(getattr(row, name)) for name in _COUNTS)
    known = dollars(int(row.picos))
    usd = known if row.priced == row.rows else None
    return Totals(row.rows, text + image + output, text, image, cached, output, usd, known, bool(row.estimated))
