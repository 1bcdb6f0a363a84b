"""Taking what was forgotten out of an embedded catalog's files, and giving the space back.

SQLite zeroes deleted rows, but copies of them outlive that in its log and in pages that it has split. Only rewriting
the catalog removes those, and writers wait meanwhile, so it is done the more rarely the larger the catalog is.
"""

import atexit
import logging
import threading
from collections.abc import Callable
from pathlib import Path

from proctor import forks
from proctor.errors import ProctorError
from proctor.storage.database import Database
from proctor.storage.format import HOLDS_FORGOTTEN_BYTES, read_setting, write_setting

logger = logging.getLogger(__name__)

SECONDS = 5.0
SECONDS_PER_MEGABYTE = 1.0


class Scrubber:
    def __init__(self, database: Database, sweep: Callable[[], None]) -> None:
        """`sweep` deletes the rows and files that a killed process has left."""
        self._database, self._sweep, self._catalog = database, sweep, Path(database.place)
        self._rewritten_for: object = None
        self._renew()
        forks.in_child(self, Scrubber._renew)
        database.after_forgetting = self._schedule
        if self._debt():  # of a process that died first
            self._schedule()

    def finish(self) -> None:
        """Scrub now, if that is owed, and not again."""
        with self._scheduling:
            timer, self._finished = self._timer, True
        if timer:
            timer.cancel()
        atexit.unregister(self.finish)
        if not self._attempt():
            logger.warning("Forgotten text may stay in %s until it is next opened.", self._database.place)

    def _renew(self) -> None:
        self._scheduling, self._scrubbing = forks.Lock(), forks.Lock()
        self._timer: threading.Timer | None = None
        self._finished = False
        atexit.unregister(self.finish)

    def _schedule(self) -> None:
        with self._scheduling:
            if self._timer is None and not self._finished:
                megabytes = self._catalog.stat().st_size / 1e6 if self._catalog.exists() else 0
                self._timer = threading.Timer(SECONDS + SECONDS_PER_MEGABYTE * megabytes, self._when_due)
                self._timer.name, self._timer.daemon = "proctor-scrubber", True
                self._timer.start()
                atexit.register(self.finish)

    def _when_due(self) -> None:
        with self._scheduling:
            self._timer = None
            atexit.unregister(self.finish)
        if not self._finished and self._catalog.exists() and not self._attempt():
            self._schedule()

    def _attempt(self) -> bool:
        try:
            with self._scrubbing:
                return self._scrub()
        except ProctorError as error:
            logger.warning("The clean-up after forgetting failed, and will be tried again. %s", error)
            return False

    def _scrub(self) -> bool:
        """Returns False if a long read keeps the log from being emptied."""
        self._sweep()
        if not (debt := self._debt()):
            return True
        if debt != self._rewritten_for:
            self._database.rewrite()
            self._rewritten_for = debt
        if not self._database.empty_log():
            return False
        with self._database.write() as connection:
            if read_setting(connection, HOLDS_FORGOTTEN_BYTES) == debt:  # else more was forgotten meanwhile
                write_setting(connection, HOLDS_FORGOTTEN_BYTES, False)
        return True

    def _debt(self) -> object:
        with self._database.read() as connection:
            return read_setting(connection, HOLDS_FORGOTTEN_BYTES)
