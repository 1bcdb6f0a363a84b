"""Connections and transactions, with the database's failures put in plain words."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock
from sqlalchemy import (
    URL,
    BigInteger,
    Connection,
    Engine,
    Executable,
    Row,
    Table,
    create_engine,
    event,
    func,
    literal,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from proctor import forks
from proctor.errors import StoreError
from proctor.storage.services import Address, from_extra

T = TypeVar("T")

FORGETTING = "forgetting"  # in the `info` of a connection whose transaction removes what a user said
_INHERITED = (
    "This process was forked while its parent had the memory's connections open, so nothing was stored. Open the "
    'memory after the fork: give uWSGI --lazy-apps, or start the process with the "spawn" method.'
)
_LOG_PATIENCE = 2.0
_INDEX_LOCK_FILES = 32
_SCHEMA_LOCK = 0x70726F63  # any number that all of Proctor's processes agree on
_INDEX_LOCKS = 0x7072 << 48  # advisory locks are numbered from here, clear of other programs'
BUSY_SECONDS = 60

_CURES = {
    "full": "Free some disk space and try again; nothing was half-written.",
    "disk i/o": "Check that the disk has space and can be written, then try again.",
    "locked": f"Another process held it for {BUSY_SECONDS} seconds. Try again.",
    "readonly": "Give this process write access to the folder.",
    "unable to open": "Check that the folder exists and that this process may write to it.",
    "not a database": "Choose another folder, or restore this one from a backup.",
    "malformed": "Restore the folder from a backup.",
}
_SERVER_CURES = {
    "password": "Check the user and password in its URL.",
    "does not exist": "Create it, or correct the URL.",
    "permission denied": "Let this user create and change tables in the database.",
    "deadlock": "Nothing was half-written. Try again.",
    "no space": "Free some of the server's disk and try again; nothing was half-written.",
}
# Without these, a call to a host that has vanished waits for many minutes.
_SERVER_OPTIONS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000, "client_encoding": "utf8"}


class Database:
    def __init__(self, url: str | URL) -> None:
        """A string is a server's URL."""
        self._address = Address.of("catalog", url) if isinstance(url, str) else None
        self.url = make_url(self._address.text).set(drivername="postgresql+psycopg") if self._address else make_url(url)
        self.embedded = self.url.get_backend_name() == "sqlite"
        self.place = str(self._address or self.url.database)
        self._closed = False
        self._this_thread = threading.local()
        # SQLite makes waiting writers poll; a lock of our own lets this process's threads queue instead.
        self._writer = threading.Lock()
        self._engine = sqlite_engine(self.url) if self.embedded else postgres_engine(self.url)
        self.after_forgetting: Callable[[], None] = lambda: None
        self._connected_in: int | None = None  # the process
        forks.before_fork(self, Database._disconnect)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        if self._closed:
            raise StoreError("This memory is closed. Open it again with Memory(...).")
        if self._connected_in not in (None, process := os.getpid()):
            raise StoreError(_INHERITED)
        # A writer that waited for a second connection could wait for those that its own locks hold up.
        own = None if self.embedded else getattr(self._this_thread, "transaction", None)
        try:
            with forks.held_off(), nullcontext(own) if own is not None else self._engine.connect() as connection:
                self._connected_in = process
                yield connection
        except (DBAPIError, PoolTimeout) as error:
            raise self._explain(error) from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends, or else leaves no trace.

        One that is opened inside another joins it, so that several writes can share one wait for the disk.
        """
        if (outer := getattr(self._this_thread, "transaction", None)) is not None:
            yield outer
            return
        with self._turn() as connection, self._transaction(connection):
            yield connection

    def rows(self, query: Executable, **parameters: Any) -> Sequence[Row[*tuple[Any, ...]]]:
        with self.read() as connection:
            return connection.execute(query, parameters).all()

    def scalars(self, query: Executable, **parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(query, **parameters)]

    def scalar(self, query: Executable, **parameters: Any) -> Any:
        with self.read() as connection:
            return connection.scalar(query, parameters)

    @contextmanager
    def restructuring(self) -> Iterator[Connection]:
        """A transaction for changing tables, which one process has at a time. The others wait as long as it takes."""
        if not self.embedded:
            with self.write() as connection:
                connection.execute(select(func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
                yield connection
            return
        with forks.held_off(), FileLock(f"{self.place}.lock", mode=0o600), self._turn() as connection:
            connection.detach()  # so that no later write gets a connection without foreign keys
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")  # or rebuilding a table would delete its children
            with self._transaction(connection):
                yield connection

    @contextmanager
    def holding_index(self, owner: int | None) -> Iterator[Connection]:
        """The sole right, among all processes, to write one user's part of a shared index, or with None all of it.

        A server's lock goes with the connection, so a holder that has lost it fails at its next read.
        """
        with self.read() as connection:
            if self.embedded:
                with ExitStack() as locks:
                    for number in range(_INDEX_LOCK_FILES) if owner is None else [owner % _INDEX_LOCK_FILES]:
                        locks.enter_context(FileLock(Path(f"{self.place}.index-locks", str(number)), mode=0o600))
                    yield connection
                return
            whole = func.pg_advisory_xact_lock if owner is None else func.pg_advisory_xact_lock_shared
            connection.execute(select(whole(literal(_INDEX_LOCKS, BigInteger))))
            if owner:
                connection.execute(select(func.pg_advisory_xact_lock(literal(_INDEX_LOCKS + owner, BigInteger))))
            yield connection

    def rewrite(self) -> None:
        """Copy an embedded catalog's rows to fresh pages. Reads go on meanwhile, and writes wait."""
        with self._turn() as connection:
            connection.exec_driver_sql("VACUUM")

    def empty_log(self) -> bool:
        """Returns whether it could, which it cannot while a read that began earlier goes on."""
        with self._turn() as connection, waiting_at_most(connection, _LOG_PATIENCE):
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    def close(self) -> None:
        self._closed = True
        self._engine.dispose()

    def _disconnect(self) -> None:
        """A child would share a server's socket, or believe that it holds its parent's locks on SQLite's files."""
        self._engine.dispose()
        self._connected_in = None

    @contextmanager
    def _turn(self) -> Iterator[Connection]:
        """A connection to write on; on SQLite, once this process's other writers have finished."""
        with forks.held_off(), self._writer if self.embedded else nullcontext(), self.read() as connection:
            yield connection

    @contextmanager
    def _transaction(self, connection: Connection) -> Iterator[None]:
        if self.embedded:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        self._this_thread.transaction = connection
        try:
            yield
        finally:
            self._this_thread.transaction = None
            has_forgotten = not connection.invalidated and connection.info.pop(FORGETTING, False)
        connection.commit()
        if has_forgotten:
            self.after_forgetting()

    def _explain(self, error: DBAPIError | PoolTimeout) -> StoreError:
        original = getattr(error, "orig", None) or error
        cause = self._address.cause_of(original) if self._address else str(original).strip().partition("\n")[0]
        return StoreError(f"The catalog at {self.place} failed: {cause}. {cure_for(cause, embedded=self.embedded)}")


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that offers `on_conflict_do_update`, in the connection's dialect."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def prepared_upsert(
    table: Table, unique: Sequence[str], changes: Callable[[Any], Mapping[str, Any]], returning: Sequence[str] = ()
) -> Mapping[str, Executable]:
    """An upsert for each dialect, by name. `changes` is given the columns of the row that could not be inserted.

    Building a statement costs several times more than running it, so the frequent ones are built once.
    """
    statements: dict[str, Executable] = {}
    for dialect, insert in (("sqlite", sqlite.insert(table)), ("postgresql", postgresql.insert(table))):
        statement = insert.on_conflict_do_update(index_elements=unique, set_=changes(insert.excluded))
        statements[dialect] = statement.returning(*(table.c[name] for name in returning)) if returning else statement
    return statements


def batches(items: Sequence[T], size: int = 2_000) -> Iterator[Sequence[T]]:
    """Slices small enough for one statement's parameters."""
    return (items[start : start + size] for start in range(0, len(items), size))


def filling(items: Iterable[T], size: Callable[[T], int], enough: int) -> Iterator[list[T]]:
    """Runs of items, each of which ends as soon as its sizes add up to `enough`."""
    run, total = list[T](), 0
    for item in items:
        run.append(item)
        if (total := total + size(item)) >= enough:
            yield run
            run, total = [], 0
    if run:
        yield run


@contextmanager
def snapshot(database: Database) -> Iterator[Connection]:
    with database.read() as connection:
        if database.embedded:
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection


def cure_for(cause: str, *, embedded: bool) -> str:
    cures = _CURES if embedded else _SERVER_CURES
    fallback = "Check that it is running and can be reached, then try again."
    return next((cure for sign, cure in cures.items() if sign in cause.lower()), fallback)


@contextmanager
def waiting_at_most(connection: Connection, seconds: float) -> Iterator[None]:
    """For another process to let go of an embedded catalog."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {round(seconds * 1000)}")
    try:
        yield
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")


def sqlite_engine(url: URL) -> Engine:
    options = {"timeout": BUSY_SECONDS, "isolation_level": None}
    engine = create_engine(url, connect_args=options, max_overflow=-1, hide_parameters=True)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def postgres_engine(url: URL) -> Engine:
    options: dict[str, Any] = {name: value for name, value in _SERVER_OPTIONS.items() if name not in url.query}
    options["prepare_threshold"] = None  # a pooler such as PgBouncer gives each transaction another session
    with from_extra("postgres", "A catalog on PostgreSQL"):
        return create_engine(
            url.difference_update_query(["prepare_threshold"]),
            connect_args=options,
            pool_pre_ping=True,
            pool_timeout=BUSY_SECONDS,
            hide_parameters=True,
        )


def _configure_sqlite(connection: Any, _: Any) -> None:
    for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
