"""Slow work, queued in the catalog so that it survives a restart. Jobs are leased: a dead worker's are taken over."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, bindparam, case, delete, exists, func, select, true, update

from proctor.storage import schema
from proctor.storage.change import Change
from proctor.storage.database import Database, prepared_upsert

LEASE_SECONDS = 20.0
MOST_ATTEMPTS = 4

_jobs = schema.jobs.c
_FREE = {"worker": None, "leased_until": 0.0}
_ASKED_AGAIN = {
    "requests": _jobs.requests + 1,
    "failed": False,
    "error": None,  # a provider's message may quote a turn that is being forgotten
    "attempts": case((_jobs.failed, 0), else_=_jobs.attempts),
}
_OUTDATED_ERROR = "It failed on turns that have changed since, so its message was not kept. Retry it."
_ENQUEUE = prepared_upsert(schema.jobs, ["kind", "subject"], lambda _: _ASKED_AGAIN)
_SESSION = func.coalesce(_jobs.session, 0).label("session")
_JOB = (*_jobs["key", "kind", "owner", "picture", "requests", "attempts", "asked_at"], _SESSION)
_UNREAD = (
    select(_jobs.failed, func.count())
    .where(_jobs.owner == bindparam("owner"), (_jobs.kind == "read") | (_jobs.kind == "caption"))
    .group_by(_jobs.failed)
)


@dataclass(frozen=True)
class JobKind:
    priority: int  # lower runs first: what is quick, then whatever adds searchable words
    batch: int = 1
    delay: float = 0.0  # lets a burst of turns share one run
    per_user: bool = False  # one job serves all of a user's sessions


KINDS = {
    "encode": JobKind(priority=0, batch=4),
    "read": JobKind(priority=1),
    "caption": JobKind(priority=2),
    "summarise": JobKind(priority=3, delay=5.0),
    "organise": JobKind(priority=3, delay=5.0, per_user=True),
    "pack_notes": JobKind(priority=6, delay=5.0, per_user=True),
    "encode_note": JobKind(priority=7),
}


@dataclass(frozen=True)
class Job:
    key: int
    kind: str
    owner: int
    session: int
    picture: int | None
    requests: int
    attempts: int
    asked_at: float
    claimed_at: float


@dataclass(frozen=True)
class JobStatus:
    """Indexing work that has not finished."""

    kind: str
    user: str
    name: str  # the file or the session
    page: int | None
    failed: bool
    error: str | None

    def __str__(self) -> str:
        page = f" page {self.page}" if self.page else ""
        return f"{self.kind} {self.name}{page}: {self.error or 'waiting'}"


def enqueue(
    change: Change,
    kinds: Sequence[str],
    session: int | None = None,
    picture: int | None = None,
    asked_at: float | None = None,
) -> None:
    now, statement = time.time(), _ENQUEUE[change.connection.dialect.name]
    for kind in kinds:
        scope = None if KINDS[kind].per_user else session
        row = {"owner": change.owner, "session": scope, "picture": picture, "kind": kind}
        row |= {"subject": picture or scope or change.owner, "priority": KINDS[kind].priority}
        change.connection.execute(statement, {**row, "asked_at": asked_at or now, "due": now + KINDS[kind].delay})


class Queue:
    def __init__(self, database: Database, *, has_manager: bool = False) -> None:
        """Without a manager, its jobs are neither claimed nor waited for."""
        self._database = database
        self._doable = ~_jobs.failed if has_manager else ~_jobs.failed & (_jobs.kind != "organise")
        self._last_served = 0

    def claim(self, worker: str, *, hurry: bool = False) -> list[Job]:
        """Lease the next user's most urgent jobs, all of one kind. Users take turns, in the order of their keys.

        `hurry` skips the delay of jobs that have not yet run.
        """
        now = time.time()
        due = (_jobs.due <= now) | (_jobs.attempts == 0) if hurry else _jobs.due <= now
        ready = select(schema.jobs).where(self._doable, _jobs.leased_until < now, due)
        ready = ready.order_by(_jobs.owner, _jobs.priority, _jobs.key)
        if not self._database.rows(ready.limit(1)):  # an idle worker takes no write lock
            return []
        with self._database.write() as connection:
            free = ready.limit(8).with_for_update(skip_locked=True)
            rows = connection.execute(free.where(_jobs.owner > self._last_served)).all()
            if not (rows := rows or connection.execute(free).all()):
                return []
            first, self._last_served = rows[0], rows[0].owner
            alike = [row for row in rows if (row.kind, row.owner, row.attempts) == (first.kind, first.owner, 0)]
            rows = alike[: KINDS[first.kind].batch] or [first]  # a retry runs alone, so one bad file fails alone
            lease = {"worker": worker, "leased_until": now + LEASE_SECONDS, "attempts": _jobs.attempts + 1}
            taking = update(schema.jobs).where(_jobs.key.in_([row.key for row in rows])).values(lease)
            leased = sorted(connection.execute(taking.returning(*_JOB)), key=lambda row: row.key)
        return [Job(**row._asdict(), claimed_at=now) for row in leased]

    def renew(self, worker: str) -> None:
        self._update(_jobs.worker == worker, leased_until=time.time() + LEASE_SECONDS)

    def release(self, worker: str) -> None:
        """Hand back a stopping worker's jobs, at no cost to their attempts."""
        self._update(_jobs.worker == worker, **_FREE, attempts=_jobs.attempts - 1)

    def finish(self, done: Sequence[Job]) -> None:
        with self._database.write() as connection:
            for job in done:
                connection.execute(delete(schema.jobs).where(_jobs.key == job.key, _jobs.requests == job.requests))
                # One that was asked for again as it ran stays, dated so that a flush begun meanwhile waits for it.
                anew = {**_FREE, "attempts": 0, "asked_at": job.claimed_at, "due": time.time() + KINDS[job.kind].delay}
                connection.execute(update(schema.jobs).where(_jobs.key == job.key).values(anew))

    def fail(self, job: Job, error: str) -> bool:
        """Note a failure. Returns whether the job is now set aside."""
        failed = job.attempts >= MOST_ATTEMPTS
        due = time.time() + 0.25 * 3 ** (job.attempts - 1)
        storable = error.replace("\0", "?").encode(errors="replace").decode()
        kept = case((_jobs.requests == job.requests, storable), else_=_OUTDATED_ERROR)
        self._update(_jobs.key == job.key, **_FREE, error=kept, failed=failed, due=due)
        return failed

    def retry_failed(self) -> None:
        self._update(_jobs.failed, failed=False, attempts=0, asked_at=time.time())

    def waiting(self, asked_before: float | None = None) -> int:
        in_time = true() if asked_before is None else _jobs.asked_at <= asked_before
        return int(self._database.scalar(select(func.count()).select_from(schema.jobs).where(self._doable, in_time)))

    def any_waiting(self, asked_before: float) -> bool:
        """Unlike a count, this takes no longer when the queue is long."""
        return bool(self._database.scalar(select(exists().where(self._doable, _jobs.asked_at <= asked_before))))

    def left_to_others(self) -> int:
        """How many jobs wait for a manager that this process lacks."""
        others = select(func.count()).select_from(schema.jobs).where(~_jobs.failed, ~self._doable)
        return int(self._database.scalar(others))

    def unfinished(self, user: str | None = None, *, failed_only: bool = False) -> list[JobStatus]:
        owners = schema.owners.c
        name = func.coalesce(schema.files.c.name, schema.sessions.c.name, "all sessions")
        query = (
            select(_jobs.kind, owners.name, name, schema.pictures.c.page, _jobs.failed, _jobs.error)
            .join(schema.owners, owners.key == _jobs.owner)
            .outerjoin(schema.sessions, schema.sessions.c.key == _jobs.session)
            .outerjoin(schema.pictures, schema.pictures.c.key == _jobs.picture)
            .outerjoin(schema.files, schema.files.c.key == schema.pictures.c.file)
            .where(true() if user is None else owners.name == user, _jobs.failed if failed_only else true())
            .order_by(_jobs.failed.desc(), _jobs.key)
        )
        return [JobStatus(*row) for row in self._database.rows(query)]

    def unread_pictures(self, owner: int) -> tuple[int, int]:
        """How many of a user's pictures and pages still wait for their text, and how many failed to get it."""
        counts = {bool(failed): count for failed, count in self._database.rows(_UNREAD, owner=owner)}
        return counts.get(False, 0), counts.get(True, 0)

    def _update(self, which: ColumnElement[bool], **values: object) -> None:
        with self._database.write() as connection:
            connection.execute(update(schema.jobs).where(which).values(values))
