"""Works through the queue: in a background thread while there is work, and in the caller's thread on `drain`."""

import atexit
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from proctor import forks
from proctor.errors import ProctorError, StoreError
from proctor.storage.queue import LEASE_SECONDS, MOST_ATTEMPTS, Job, Queue

logger = logging.getLogger(__name__)

Progress = Callable[[int], None]
"""Called with the number of jobs that are left."""

_POLL_SECONDS = 0.5
_PATIENCE_ON_CLOSE = 5.0
_PATIENCE_ON_EXIT = 60.0


class Worker:
    def __init__(self, queue: Queue, run: Callable[[list[Job]], None]) -> None:
        self._queue, self._run = queue, run
        self._renew()
        forks.in_child(self, Worker._renew)

    def _renew(self) -> None:
        """In a fork's child too: the parent's thread and leases stay the parent's."""
        atexit.unregister(self._before_exit)
        self._name = uuid.uuid4().hex
        self._busy = threading.Lock()  # models already use every core, so one batch runs at a time
        self._starting = threading.Lock()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._woken = False
        self._holds_jobs = False

    def wake(self) -> None:
        """See that the background thread is running. It ends when the queue is empty."""
        with self._starting:
            self._woken = True
            if self._thread is None and not self._stopping.is_set():
                self._thread = threading.Thread(target=self._background, name="proctor-worker", daemon=True)
                atexit.register(self._before_exit)
                self._thread.start()

    def drain(self, progress: Progress | None = None) -> None:
        """Return once all that was queued before now has finished, here or elsewhere, or has been set aside."""
        asked_before, until_count = time.time(), 0
        while not self._stopping.is_set() and self._queue.any_waiting(asked_before):
            if progress and (until_count := until_count - 1) < 0:
                progress(left := self._queue.waiting(asked_before))
                until_count = left // 100  # counting a long queue after every job would take quadratic time
            if not self.step(hurry=True):
                time.sleep(0.05)

    def serve(self) -> None:
        """Run jobs in the caller's thread as they fall due, until stopped or interrupted."""
        self._work(is_done=lambda: False)

    def step(self, *, hurry: bool = False) -> bool:
        """Run one batch, unless another thread is running one or none is due. Returns whether it did."""
        if not self._busy.acquire(blocking=False):
            return False
        try:
            if self._holds_jobs:  # the catalog failed under the last batch, and renewing would keep it from everyone
                self._queue.release(self._name)
                self._holds_jobs = False
            if jobs := self._queue.claim(self._name, hurry=hurry):
                self._holds_jobs = True
                with self._leased():
                    self._attempt(jobs)
                self._holds_jobs = False
            return bool(jobs)
        finally:
            self._busy.release()

    def stop(self, patience: float = _PATIENCE_ON_CLOSE) -> None:
        """Take no more jobs. One that is still running after `patience` seconds goes back in the queue."""
        with self._starting:  # a thread that is still being started cannot be joined
            self._stopping.set()
            thread = self._thread
        if thread:
            thread.join(patience)
        if self._holds_jobs:
            self._queue.release(self._name)

    def _attempt(self, jobs: list[Job]) -> None:
        try:
            if jobs[0].attempts > MOST_ATTEMPTS:
                raise ProctorError("Every worker that took this job died before it finished.")
            self._run(jobs)
        except Exception as error:  # whatever one file does to a model, the rest of the queue must go on
            if self._stopping.is_set():  # closing may be the cause, so `stop` hands the jobs back uncounted
                raise
            cause = str(error) if isinstance(error, ProctorError) else f"{type(error).__name__}: {error}"
            for job in jobs:
                if self._queue.fail(job, cause):
                    unexpected = not isinstance(error, ProctorError)
                    logger.error("A %s job was set aside: %s", job.kind, cause, exc_info=unexpected)
        except BaseException:
            self._queue.release(self._name)
            raise
        else:
            self._queue.finish(jobs)

    @contextmanager
    def _leased(self) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(LEASE_SECONDS / 4) and not self._stopping.is_set():
                try:
                    self._queue.renew(self._name)
                except StoreError as error:
                    logger.warning("A job's lease could not be renewed, so it may run twice. %s", error)

        threading.Thread(target=renew, name="proctor-lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _background(self) -> None:
        if not self._work(is_done=lambda: not self._queue.waiting() and self._retire()):
            self._woken = False
            self._retire()

    def _work(self, is_done: Callable[[], bool]) -> bool:
        """Returns whether it ended because it was done, and not because it was stopped."""
        while not self._stopping.is_set():
            try:
                self._woken = False
                if self.step():
                    continue
                if is_done():
                    return True
            except Exception as error:  # noqa: BLE001 - nobody is waiting to be told, and the jobs stay queued
                if not self._stopping.is_set():
                    logger.warning("Background indexing is paused and will resume. %s", error)
                    self._stopping.wait(LEASE_SECONDS / 4)
            self._stopping.wait(_POLL_SECONDS)
        return False

    def _retire(self) -> bool:
        with self._starting:
            if not self._woken:
                self._thread = None
                atexit.unregister(self._before_exit)
            return not self._woken

    def _before_exit(self) -> None:
        """An interpreter that exits while a thread is inside a model can abort."""
        self.stop(_PATIENCE_ON_EXIT)
