"""SQLAlchemy engines for the two kinds of catalog, and the cures for their failures."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event

from proctor.storage.services import from_extra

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
