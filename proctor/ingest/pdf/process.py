"""Child processes for the parser. Each caller borrows one of its own, and one that takes too long is killed."""

import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import IO, Any, cast

from proctor import forks
from proctor.errors import ProctorError

READY = b"proctor pdf worker is ready\n"

_START_SECONDS = 120
_PACKAGE_PARENT = Path(__file__).parents[3]
_PROGRAM = "import sys; sys.path.append(sys.argv[1]); from proctor.ingest.pdf.engine import serve; serve()"

_MOST_READINGS = _MOST_PAGES = 3  # at once; whole files have their own share, so they never hold up a page


@dataclass(frozen=True)
class Stored:
    """A file by its content hash. It is loaded only for a child that does not have it open."""

    digest: str
    load: Callable[[], bytes]


class Outcome(Enum):
    DONE = auto()
    NOT_OPEN = auto()
    REFUSED = auto()
    FAILED = auto()
    CRASHED = auto()
    TIMED_OUT = auto()


class Child:
    """One child process, for one thread at a time. Once it has crashed or timed out, start another."""

    def __init__(self) -> None:
        try:
            with forks.held_off():  # a fork would keep the child's ends of the pipes open, and hide its exit
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _PROGRAM, str(_PACKAGE_PARENT)],  # -P: import nothing from the cwd
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    env={"ORT_DISABLE_TELEMETRY": "1", **os.environ},  # the layout model runs on ONNX Runtime
                    start_new_session=True,  # Ctrl-C is the parent's to handle.
                )
        except OSError as error:
            raise ProctorError(f"The PDF parser could not start: {error}. Allow Python to start a process.") from error
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._owner = os.getpid()
        self.stop = weakref.finalize(self, _stop, self._process, self._owner)
        self._wait_until_ready()

    @property
    def usable(self) -> bool:
        """False once it has ended, and in a fork, which must not share its parent's pipes."""
        return self._owner == os.getpid() and self._process.poll() is None

    def call(
        self, digest: str | None, method: str, arguments: tuple[object, ...], timeout: float
    ) -> tuple[Outcome, Any]:
        """Runs a method of the child's engine for that file. The value is its result, or what went wrong."""
        with self._deadline(timeout) as expired:
            try:
                pickle.dump((digest, method, arguments, timeout), self._requests)
                self._requests.flush()
                outcome, value = pickle.load(self._replies)
            except (EOFError, OSError, pickle.UnpicklingError):
                self.stop()
                return Outcome.TIMED_OUT if expired.is_set() else Outcome.CRASHED, self._process.returncode
        return outcome, value

    def _wait_until_ready(self) -> None:
        last_words = b"no reply"
        with self._deadline(_START_SECONDS):
            for line in self._replies:
                if line.endswith(READY):
                    return
                last_words = line.strip() or last_words
            cause = last_words.decode(errors="replace")
            raise ProctorError(f"The PDF parser could not start ({cause}). Check that pymupdf is installed.")

    @contextmanager
    def _deadline(self, seconds: float) -> Iterator[threading.Event]:
        """Kills the child when time is up, which ends any read or write that is waiting on it."""
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._process.kill()

        timer = threading.Timer(seconds, expire)
        timer.start()
        try:
            yield expired
        except BaseException:
            self.stop()  # After an interrupt, a late reply would be taken for the answer to the next request.
            raise
        finally:
            timer.cancel()


def _stop(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() != owner:
        return
    process.kill()
    process.wait()
    for pipe in (process.stdin, process.stdout):
        with suppress(OSError):  # Closing flushes what is left of a request, which nobody will read.
            cast(IO[bytes], pipe).close()


@dataclass(eq=False)
class Parser:
    """A child that is started when it is needed, and again once it has ended."""

    child: Child | None = None
    last_digest: str | None = field(default=None, repr=False)

    def call(
        self, file: Stored | None, method: str, arguments: tuple[object, ...], timeout: float
    ) -> tuple[Outcome, Any]:
        if self.child is None or not self.child.usable:
            self.stop()
            self.child = Child()
        self.last_digest = file.digest if file else None
        outcome, value = self.child.call(self.last_digest, method, arguments, timeout)
        if file and outcome is Outcome.NOT_OPEN:
            outcome, value = self.child.call(file.digest, "open", (file.load(),), timeout)
            if outcome is Outcome.DONE:
                return self.child.call(file.digest, method, arguments, timeout)
        return outcome, value

    def stop(self) -> None:
        if self.child:
            self.child.stop()


class Pool:
    def __init__(self) -> None:
        self._lock = forks.Lock()
        self._all: list[Parser] = []
        self._renew()
        forks.in_child(self, Pool._renew)

    @contextmanager
    def parser(self, digest: str | None, *, whole_file: bool = False) -> Iterator[Parser]:
        """One that has the file open if there is one, else the one used last."""
        with self._readings if whole_file else self._pages:
            with self._lock:
                if not self._idle:
                    self._all.append(Parser())
                    self._idle.append(self._all[-1])
                parser = next((each for each in self._idle if each.last_digest == digest), self._idle[-1])
                self._idle.remove(parser)
            try:
                yield parser
            finally:
                with self._lock:
                    self._idle.append(parser)

    def close(self) -> None:
        """Ends the children that are not at work. The others end when they have been idle for a while."""
        with self._lock:
            for parser in self._idle:
                parser.stop()

    def _renew(self) -> None:
        """In a fork, the children and their pipes are the parent's."""
        forks.abandon(self._all)
        self._all = []
        self._idle: list[Parser] = []
        self._readings, self._pages = threading.Semaphore(_MOST_READINGS), threading.Semaphore(_MOST_PAGES)
