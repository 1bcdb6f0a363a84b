"""Reads PDFs through child processes, so that a file which hangs or crashes the parser costs only an error."""

import hashlib
import os
import pickle
import re
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import IO, Any, cast

from PIL import Image

from proctor import forks
from proctor.errors import InputError, ProctorError
from proctor.ingest.limits import Limits, check_pages, check_size
from proctor.ingest.pdf.content import Column, Document, PageTables
from proctor.ingest.pdf.pages import Draft, finish
from proctor.models.geometry import Box, area, intersection

READY = b"proctor pdf worker is ready\n"

_START_SECONDS = 120
_PACKAGE_PARENT = Path(__file__).parents[3]
_PROGRAM = "import sys; sys.path.append(sys.argv[1]); from proctor.ingest.pdf.engine import serve; serve()"

_MOST_READINGS = _MOST_PAGES = 3  # at once; whole files have their own share, so they never hold up a page

_WHOLE_PAGE: Box = (0, 0, 1, 1)
_PDF_SYNTAX = re.compile(rb"\d\s+\d+\s+obj\b|\bxref\b")
_CURE = "Open it in a PDF viewer, save or print it as a new PDF, and add that."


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


_Reply = tuple[Outcome, Any]  # with the result, or what went wrong


class Parser:
    """A child process, for one thread at a time. It is started when it is needed, and again once it has ended."""

    def __init__(self) -> None:
        self.last_digest: str | None = None
        self.stop: Callable[[], object] = lambda: None
        self._owner: int | None = None  # a fork must not share its parent's pipes

    def call(self, file: Stored | None, method: str, arguments: tuple[object, ...], timeout: float) -> _Reply:
        """Runs a method of the child's engine for that file."""
        if self._owner != os.getpid() or self._process.poll() is not None:
            self.stop()
            self._start()
        self.last_digest = file.digest if file else None
        outcome, value = self._send(method, arguments, timeout)
        if file and outcome is Outcome.NOT_OPEN:
            outcome, value = self._send("open", (file.load(),), timeout)
            if outcome is Outcome.DONE:
                return self._send(method, arguments, timeout)
        return outcome, value

    def _start(self) -> None:
        try:
            with forks.held_off():  # a fork would keep the child's ends of the pipes open, and hide its exit
                self._process: subprocess.Popen[bytes] = subprocess.Popen(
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

    def _send(self, method: str, arguments: tuple[object, ...], timeout: float) -> _Reply:
        with self._deadline(timeout) as expired:
            try:
                pickle.dump((self.last_digest, method, arguments, timeout), self._requests)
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


class PdfReader:
    """Safe to share between threads and with forks. `timeout` is in seconds, for each page."""

    def __init__(self, timeout: float = 60) -> None:
        self._timeout, self._lock = timeout, forks.Lock()
        self._all: list[Parser] = []
        self._renew()
        forks.in_child(self, PdfReader._renew)

    def read(self, data: bytes, *, name: str, password: str | None, limits: Limits) -> Document:
        """Describes every page, running no model. Raises InputError for a file that cannot be read."""
        _check_bytes(data, name, limits)
        file = _stored(data)
        with self._parser(file.digest, whole_file=True) as parser:
            if decrypted := self._ask(parser, file, name, "decrypt", password):
                data, file = decrypted, _stored(decrypted)
            page_count, attachments = self._ask(parser, file, name, "survey")
            if not page_count:
                raise InputError(f"{name} has no pages. Export or download it again.")
            check_pages(page_count, name, limits)
            drafts: list[Draft] = [self._ask(parser, file, name, "page", page=at + 1) for at in range(page_count)]
        return Document(finish(drafts), data, _warnings(name, drafts, attachments))

    def tables(self, file: bytes | Stored, number: int, *, name: str, carried: Sequence[Column] = ()) -> PageTables:
        """The page's tables, given the columns `carried` over from the page before. Runs a small layout model."""
        return cast(PageTables, self._of_page(file, number, name, "tables", carried))

    def lines(self, file: bytes | Stored, number: int, *, name: str) -> list[tuple[str, Box]]:
        """The lines of the page's text layer, each with its place."""
        return list(self._of_page(file, number, name, "lines"))

    def cjk_font(self) -> bytes:
        """Droid Sans Fallback, which comes with the parser: Chinese, Japanese and Korean, under the Apache licence."""
        with self._parser(None) as parser:
            return bytes(self._ask(parser, None, "The fallback font", "cjk_font"))

    def render(
        self, file: bytes | Stored, number: int, *, name: str, long_side: int, clip: Box | None = None
    ) -> Image.Image:
        """The upright page, or the `clip` of it, in RGB and `long_side` pixels along its longer side."""
        region = intersection(clip or _WHOLE_PAGE, _WHOLE_PAGE)
        if long_side < 1 or not area(region):
            raise InputError(f"Nothing of {name} to render: give a positive long_side, and a clip within 0 to 1.")
        size, pixels = self._of_page(file, number, name, "render", long_side, region)
        return Image.frombytes("RGB", size, pixels)

    def close(self) -> None:
        """Ends the children that are not at work; the others end once they are idle. A later call starts another."""
        with self._lock:
            for parser in self._idle:
                parser.stop()

    @contextmanager
    def _parser(self, digest: str | None, *, whole_file: bool = False) -> Iterator[Parser]:
        """Borrows one that has the file open if there is one, else the one used last."""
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

    def _renew(self) -> None:
        """In a fork, the children and their pipes are the parent's."""
        forks.abandon(self._all)
        self._all = []
        self._idle: list[Parser] = []
        self._readings, self._pages = threading.Semaphore(_MOST_READINGS), threading.Semaphore(_MOST_PAGES)

    def _of_page(self, file: bytes | Stored, number: int, name: str, method: str, *arguments: object) -> Any:
        file = file if isinstance(file, Stored) else _stored(file)
        with self._parser(file.digest) as parser:
            return self._ask(parser, file, name, method, *arguments, page=number)

    def _ask(
        self, parser: Parser, file: Stored | None, name: str, method: str, *arguments: object, page: int | None = None
    ) -> Any:
        if page is not None:
            arguments = (page, *arguments)
        outcome, value = parser.call(file, method, arguments, self._timeout)
        if outcome is Outcome.CRASHED:  # Something else may have killed it; only a second crash convicts the file.
            outcome, value = parser.call(file, method, arguments, self._timeout)
        where = "" if page is None else f" on page {page}"
        match outcome:
            case Outcome.DONE:
                return value
            case Outcome.REFUSED:
                raise InputError(f"{name} {value}")
            case Outcome.FAILED:
                raise InputError(f"{name} could not be read{where} and may be damaged ({value}). {_CURE}")
            case Outcome.CRASHED:
                raise InputError(f"{name} crashed the PDF parser{where} (exit status {value}). {_CURE}")
            case Outcome.TIMED_OUT:
                raise InputError(f"{name} held up the PDF parser for over {self._timeout:g} seconds{where}. {_CURE}")


def _stored(data: bytes) -> Stored:
    return Stored(hashlib.sha256(data).hexdigest(), lambda: data)


def _check_bytes(data: bytes, name: str, limits: Limits) -> None:
    if not data:
        raise InputError(f"{name} is empty. Export or download it again.")
    check_size(len(data), name, limits)
    if b"%PDF-" not in data:
        raise InputError(f"{name} is not a PDF. Export it as one and add it again.")
    # The parser would quietly make do with what is left. Each saved revision ends in this marker, so objects after
    # the last one are the start of a revision that was cut off; other trailing bytes are harmless padding.
    end = data.rfind(b"%%EOF")
    if end < 0 or _PDF_SYNTAX.search(data, end):
        raise InputError(f"{name} is truncated: the end of the file is missing. Download or copy it again.")


def _warnings(name: str, drafts: list[Draft], attachments: int) -> list[str]:
    warnings = []
    if damaged := [str(draft.page.number) for draft in drafts if draft.damaged]:
        listed = ", ".join(damaged[:10]) + (f" and {len(damaged) - 10} more" if len(damaged) > 10 else "")
        warnings.append(f"{name} is damaged on page {listed}, so some of its content may be missing.")
    if attachments:
        warnings.append(f"{name} has {attachments} attached file(s), which were not read. Add them separately.")
    return warnings
