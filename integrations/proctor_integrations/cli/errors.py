"""How Proctor's errors and log records reach the terminal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from proctor.errors import ProctorError
from proctor_integrations.cli import output

FAILURE = 1

_LOGGERS = ("proctor", "proctor_graphs", "proctor_benchmarks", "proctor_integrations")


@contextmanager
def reporting() -> Iterator[None]:
    """Turn a ProctorError into one line and an exit code. Anything else is a bug, and keeps its traceback."""
    try:
        with _logging_to_stderr():
            yield
    except ProctorError as error:
        output.error(str(error))
        raise SystemExit(FAILURE) from None


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        show = output.warning if record.levelno >= logging.WARNING else output.note
        show(record.getMessage())


@contextmanager
def _logging_to_stderr() -> Iterator[None]:
    """Down to INFO, which explains a long wait such as a model's first download."""
    handler = _Handler()
    levels = {logger: logger.level for logger in map(logging.getLogger, _LOGGERS)}
    for logger in levels:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.removeHandler(handler)
            logger.setLevel(level)
