"""Reading the whole catalog as it stood at one moment, while others go on writing."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from proctor.storage.database import Database


@contextmanager
def snapshot(database: Database) -> Iterator[Connection]:
    with database.read() as connection:
        if database.embedded:
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection
