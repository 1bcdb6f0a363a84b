"""Reading a user's entries. One that replaces another joins its lineage, and is valid until the next one begins."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, Select, exists, select, true, union

from proctor.storage import schema
from proctor.storage.database import Database
from proctor.storage.records import VAULT, timestamp

_entries, _passages, _links, _turns = schema.memory_entries.c, schema.passages.c, schema.derivations.c, schema.turns.c
UNORGANISED = ~exists().where(schema.organised_turns.c.turn == _turns.key)


@dataclass(frozen=True)
class Source:
    key: int
    id: str
    session: int
    timestamp: float


@dataclass(frozen=True)
class FiledEntry:
    key: int  # of its passage
    lineage: str
    store: str
    text: str
    at: datetime  # when it was told
    since: datetime
    until: datetime | None
    sources: tuple[Source, ...]

    @property
    def turns(self) -> frozenset[int]:
        return frozenset(source.key for source in self.sources)

    @property
    def validity(self) -> str:
        if self.until and timestamp(self.until) <= timestamp(self.since):
            return f"told on {self.at.date()} and replaced before it held"
        if self.until:
            return f"valid from {self.since.date()} until {self.until.date()}"
        if self.store == "episodic":
            return f"told on {self.at.date()}"
        return f"valid {'from' if self.since.date() > self.at.date() else 'since'} {self.since.date()}"

    @property
    def dated_text(self) -> str:
        return f"{self.text} ({self.validity})"


class Entries:
    """Lists of entries come in the order told."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def of_user(self, owner: int) -> list[FiledEntry]:
        return self._select(owner, true())

    def with_lineages(self, owner: int, keys: Collection[int]) -> list[FiledEntry]:
        """These entries, and all that came before or after them."""
        lineages = select(_entries.lineage).where(_entries.passage.in_(keys)).correlate(None)
        return self._select(owner, _entries.lineage.in_(lineages))

    def hidden_passages(self, owner: int) -> frozenset[int]:
        """The keys of the passages that a dashboard or a log must not show.

        They are the vault's entries, their source turns, and whatever else was made from those. A turn that the
        manager is about to read may prove to be such a source, so it counts as one.
        """
        unsorted = select(_turns.key).where(_turns.owner == owner, awaits_manager())
        turns = union(vault_turns(owner), unsorted)
        own = select(_passages.key).where(_passages.turn.in_(turns))
        return frozenset(self._database.scalars(union(own, select(_links.passage).where(_links.turn.in_(turns)))))

    def _select(self, owner: int, which: ColumnElement[bool]) -> list[FiledEntry]:
        own = _entries.passage, _entries.lineage, _entries.store, _entries.since, _passages.text, _passages.at
        query = (
            select(*own, _turns.key, _turns.id, _turns.session, _turns.timestamp)
            .join(schema.passages, _passages.key == _entries.passage)
            .join(schema.derivations, _links.passage == _entries.passage)
            .join(schema.turns, _turns.key == _links.turn)
            .where(_entries.owner == owner, which)
            .order_by(_entries.first_turn, _entries.passage, _turns.timestamp, _turns.key)
        )
        by_entry = defaultdict(list)
        for row in self._database.rows(query):
            by_entry[row.passage].append(row)
        entries: list[FiledEntry] = []
        next_told, next_begins = dict[str, datetime](), dict[str, datetime]()  # by lineage
        for rows in sorted(by_entry.values(), key=lambda rows: timestamp(datetime.fromisoformat(rows[0].at)))[::-1]:
            key, lineage, store, begins, text, told = rows[0][:6]
            at, until = datetime.fromisoformat(told), next_begins.get(lineage)
            since = _moment(begins, at)
            if until and begins > timestamp(next_told[lineage]):  # called off or put off before its day
                until = since
            next_told[lineage] = at
            sources = tuple(Source(row.key, row.id, row.session, row.timestamp) for row in rows)
            entries.append(FiledEntry(key, lineage, store, text, at, since, until, sources))
            if until is None or begins < timestamp(until):  # what never held ends nothing
                next_begins[lineage] = since
        return entries[::-1]


def vault_turns(owner: int) -> Select[int]:
    entries, links = schema.memory_entries.alias(), schema.derivations.alias()
    sources = select(links.c.turn).join(entries, entries.c.passage == links.c.passage)
    return sources.where(entries.c.owner == owner, entries.c.store == VAULT)


def awaits_manager() -> ColumnElement[bool]:
    """Whether a turn is unfiled, and its user has a job for the manager, waiting or set aside."""
    return exists().where(schema.jobs.c.kind == "organise", schema.jobs.c.subject == _turns.owner) & UNORGANISED


def _moment(seconds: float, like: datetime) -> datetime:
    """In the zone of `like`, or with none if it has none."""
    if seconds == timestamp(like):
        return like
    moment = (datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)).astimezone(like.tzinfo)
    return moment if like.tzinfo else moment.replace(tzinfo=None)
