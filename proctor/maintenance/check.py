"""Finding and repairing disagreement between the catalog, the blobs and the index. Runs no model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from sqlalchemy import Connection, exists, func, select

from proctor.ledger.posting import post_or_warn
from proctor.ledger.rollups import ALL, rebuild_rollups
from proctor.maintenance.reindex import rebuild_index
from proctor.storage import schema
from proctor.storage.blobs import doubt_blobs
from proctor.storage.change import Change, passage_count, recount, wrong_counters
from proctor.storage.database import snapshot
from proctor.storage.ledger_schema import entries, rollups
from proctor.storage.records import Owner, unpack_vector
from proctor.storage.scope import Scope
from proctor.storage.store import Store

Spares = Callable[[str], bytes | None]
"""Gives an intact copy of the file with this digest, if it has one."""

_owners, _turns, _files, _blobs = schema.owners.c, schema.turns.c, schema.files.c, schema.blobs.c
_passages = schema.passages.c
_SAMPLED_HITS = 1_000


@dataclass(frozen=True)
class Problem:
    kind: str  # missing_blob, corrupt_blob, orphan_blob, unlisted_blob, counter, ledger or index
    user: str | None
    detail: str
    repaired: bool


def check(store: Store, *, repair: bool = False, spares: Spares | None = None) -> list[Problem]:
    """Safe beside other processes. A repair removes nothing that a turn refers to."""
    post_or_warn(store.database)
    return [
        *_lost_blobs(store, spares if repair else None),
        *_unlisted_blobs(store, repair),
        *_orphan_blobs(store, repair),
        *_counters(store, repair),
        *_ledger(store, repair),
        *_index(store, repair),
    ]


def _lost_blobs(store: Store, spares: Spares | None) -> Iterator[Problem]:
    held = select(_files.name, _turns.id, _owners.name.label("user")).join_from(schema.files, schema.turns)
    held = held.join(schema.owners, _owners.key == _files.owner).order_by(_files.key)
    digests = store.database.scalars(select(_files.digest).distinct())
    lost = [digest for digest in digests if not store.blobs.is_intact(digest)]
    for digest in lost:
        kind, state = ("corrupt_blob", "damaged") if store.blobs.has(digest) else ("missing_blob", "missing")
        with store.database.write() as connection:  # the lock keeps a sweep from passing between the two steps
            connection.execute(select(_blobs.digest).where(_blobs.digest == digest).with_for_update())
            files = connection.execute(held.where(_files.digest == digest)).all()  # none, if forgotten meanwhile
            if (spare := spares(digest) if spares and files else None) is not None:
                store.blobs.put(digest, spare)
        for file in files:
            yield Problem(kind, file.user, f"{file.name}, of turn {file.id}, is {state}", spare is not None)


def _unlisted_blobs(store: Store, repair: bool) -> Iterator[Problem]:
    unlisted = select(_files.digest).where(~exists().where(_blobs.digest == _files.digest)).distinct()
    for digest in store.database.scalars(unlisted):
        if repair:
            doubt_blobs(store.database, [digest])
        yield Problem("unlisted_blob", None, f"blob {digest} is in use, but not in the catalog's list", repair)


def _orphan_blobs(store: Store, repair: bool) -> Iterator[Problem]:
    """A doubtful blob is none: it belongs to a write under way, or to one cut short, and a sweep deals with it."""
    present = store.blobs.digests()  # first, since a blob is listed in the catalog before it is written
    with snapshot(store.database) as connection:
        settled = set(connection.scalars(select(_blobs.digest).where(~_blobs.doubtful)))
        strays = present - set(connection.scalars(select(_blobs.digest)))
        used = set(connection.scalars(select(_files.digest).distinct()))
    digests = sorted((settled - used).union(filter(store.blobs.has, strays - used)))
    if repair:
        doubt_blobs(store.database, digests)
        store.turns.sweep_blobs()  # which spares any that has come into use
    for digest in digests:
        yield Problem("orphan_blob", None, f"blob {digest} belongs to no turn", repair)


def _counters(store: Store, repair: bool) -> Iterator[Problem]:
    for owner in store.passages.owners():
        with snapshot(store.database) as connection:
            wrong = wrong_counters(connection, owner.key)
        if wrong and repair:
            with store.database.write() as connection:
                recount(Change(connection, owner.key))
        for name in wrong:
            yield Problem("counter", owner.name, f"miscounted: the {name}", repair)


def _ledger(store: Store, repair: bool) -> Iterator[Problem]:
    with snapshot(store.database) as connection:
        agrees = _rolled_up(connection) == _summed(connection)
    if not agrees:
        if repair:
            with store.database.write() as connection:
                rebuild_rollups(connection)
        yield Problem("ledger", None, "the daily totals differ from the ledger's entries", repair)


def _rolled_up(connection: Connection) -> set[tuple[str, int, int, int]]:
    sums = select(rollups.c.value, rollups.c.day, rollups.c.rows, rollups.c.picos)
    sums = sums.where(rollups.c.name == "", rollups.c.facet == ALL.name, rollups.c.rows != 0)
    return {(user, day, rows, picos) for user, day, rows, picos in connection.execute(sums)}


def _summed(connection: Connection) -> set[tuple[str, int, int, int]]:
    """Each day's entries and their cost, for each user and, under an empty name, for everyone."""
    sums = select(entries.c.day, entries.c.user, func.count(), func.coalesce(func.sum(entries.c.picos), 0))
    rows = connection.execute(sums.group_by(entries.c.day, entries.c.user).order_by(entries.c.day)).all()
    totals = {(user, day, count, int(picos)) for day, user, count, picos in rows if user is not None}
    for day, group in groupby(rows, lambda row: row.day):
        counts, costs = zip(*(row[2:] for row in group), strict=True)
        totals.add(("", day, sum(counts), int(sum(costs))))
    return totals


def _index(store: Store, repair: bool) -> list[Problem]:
    if store.setting("embedder") is None:
        return []
    keys = store.database.scalars(select(_owners.key))  # forgotten users too: nothing of theirs may be left
    problems = [problem for key in keys if (problem := _index_problem(store, key))]
    if problems and repair:
        rebuild_index(store)
    return [replace(problem, repaired=repair) for problem in problems]


def _index_problem(store: Store, key: int) -> Problem | None:
    theirs = _passages.owner == key
    for _ in range(3):
        with snapshot(store.database) as connection:
            if (row := connection.execute(select(schema.owners).where(_owners.key == key)).first()) is None:
                return None  # it held a large turn, which has since become whole
            owner = Owner(*row)
            indexed, stored, strays = store.index.count(owner), passage_count(connection, key), 0
            if (vector := connection.scalar(select(_passages.vector).where(theirs).limit(1))) is not None:
                hits = store.index.search_text(owner, unpack_vector(vector), {}, Scope(key), _SAMPLED_HITS)
                known = connection.scalars(select(_passages.key).where(theirs, _passages.key.in_(hits))).all()
                strays = len(hits) - len(known)
        if indexed == stored and not strays:
            return None
        if store.passages.version(key) == owner.version:  # else a write came between, and explains the difference
            detail = f"the catalog has {stored:,} passages, and the index {indexed:,}, of which {strays:,} are unknown"
            return Problem("index", owner.name, detail, repaired=False)
    return Problem("index", owner.name, "it could not be compared, because the user kept writing", repaired=False)
