"""Connections and transactions, with the database's failures put in plain words."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Executable, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from proctor.errors import StoreError

T = TypeVar("T")

_BUSY_SECONDS = 60
_CURES = {
    "full": "Free some disk space and try again; nothing was half-written.",
    "disk i/o": "Check that the disk has space and can be written, then try again.",
    "locked": f"Another process held it for {_BUSY_SECONDS} seconds. Try again.",
    "readonly": "Give this process write access to the folder.",
    "unable to open": "Check that the folder exists and that this process may write to it.",
    "not a database": "Choose another folder, or restore this one from a backup.",
    "malformed": "Restore the folder from a backup.",
}


class Database:
    def __init__(self, url: str | URL) -> None:
        try:
            self.url = make_url(url)
        except ArgumentError as error:
            raise StoreError("The catalog's URL cannot be read. Write it as postgresql://user@host/name.") from error
        self.embedded = self.url.get_backend_name() == "sqlite"
        self._closed = False
        self._this_thread = threading.local()
        # SQLite makes waiting writers poll; a lock of our own lets this process's threads queue instead.
        self._writer: AbstractContextManager[Any] = threading.Lock() if self.embedded else nullcontext()
        if self.embedded:
            self._engine = create_engine(
                self.url,
                connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
                max_overflow=-1,
                hide_parameters=True,
            )
            event.listen(self._engine, "connect", _configure_sqlite)
        else:
            self._engine = create_engine(self.url, pool_pre_ping=True, hide_parameters=True)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        if self._closed:
            raise StoreError("This memory is closed. Open it again with Memory(...).")
        try:
            with self._engine.connect() as connection:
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
        with self._writer, self.read() as connection:
            if self.embedded:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            self._this_thread.transaction = connection
            try:
                yield connection
            finally:
                self._this_thread.transaction = None
            connection.commit()

    def close(self) -> None:
        self._closed = True
        self._engine.dispose()

    def _explain(self, error: DBAPIError | PoolTimeout) -> StoreError:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        fallback = "Check that it is running and can be reached, then try again."
        cure = next((cure for sign, cure in _CURES.items() if sign in cause.lower()), fallback)
        place = self.url.database if self.embedded else self.url.set(query={}).render_as_string(hide_password=True)
        return StoreError(f"The catalog at {place} failed: {cause}. {cure}")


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


def _configure_sqlite(connection: Any, _: Any) -> None:
    for pragma in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
