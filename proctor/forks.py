"""What lets a forked process go on using the objects that it inherited.

A fork copies one thread, and leaves whatever the others were doing half-done. So work that must not be cut in two runs
inside `held_off`, and a fork waits for it. What cannot be shared is dropped `before_fork`, or renewed `in_child`.

Checking the process id would not do: a child would still believe that it holds SQLite's locks, wait on a model's
threads that it does not have, and read its parent's replies from a provider's open connection.
"""

import concurrent.futures.thread  # noqa: F401 - see the end of this file
import ctypes
import functools
import gc
import logging
import os
import socket
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from filelock import FileLock  # noqa: F401 - see the end of this file

from proctor.errors import ProctorError

logger = logging.getLogger(__name__)

_HTTP_POOLS = ("httpcore", "urllib3", "botocore.awsrequest")  # under httpx, requests and botocore
_SHARED_BY_ALL = (type, ModuleType, FunctionType)  # everything in the process can be reached through these
_DEEPEST = 32
T = TypeVar("T")

PATIENCE_SECONDS = 120.0  # loading a large model is the longest thing that a fork waits for
_UNSAFE = (
    "This process was forked while its parent was {}, so it cannot use Proctor, and nothing was stored. "
    'Fork at another moment, or start the process with the "spawn" method.'
)

_Hooks = WeakKeyDictionary[Any, list[Callable[[Any], object]]]
_before: _Hooks = WeakKeyDictionary()
_in_child: _Hooks = WeakKeyDictionary()


def keep_connections_apart(holder: object) -> None:
    """In a child, the HTTP connections that `holder` leads to will look closed, so their pools open new ones."""
    in_child(holder, _hang_up)


def _hang_up(holder: object) -> None:
    """Only this process's descriptor is replaced, so the parent's connection lives on."""
    for inherited in _pooled_sockets(holder):
        near, far = socket.socketpair()
        with near, far:
            os.dup2(near.fileno(), inherited.fileno(), inheritable=False)


def _pooled_sockets(holder: object) -> Iterator[socket.socket]:
    """Only those that a pool's own objects hold. An event loop further down leads to the host's sockets."""
    level, seen = [(holder, False)], {id(holder)}
    for _ in range(_DEEPEST):
        below = []
        for found, is_pooled in level:
            kind = type(found)
            if issubclass(kind, socket.socket):
                if is_pooled and isinstance(found, socket.socket) and found.fileno() >= 0:
                    yield found
            elif not issubclass(kind, _SHARED_BY_ALL):
                parts = {id(part): part for part in gc.get_referents(found) if id(part) not in seen}
                seen.update(parts)
                module = str(kind.__module__)
                holds_for_pool = module.startswith(_HTTP_POOLS) or (is_pooled and module == "builtins")
                below += [(part, holds_for_pool) for part in parts.values()]
        level = below


class _Gate:
    def __init__(self, refusal: str | None = None) -> None:
        self.refusal = refusal  # set in a process whose fork did cut something in two
        self.changed = threading.Condition()
        self.inside: Counter[int] = Counter()  # how deep each thread is
        self.forker: int | None = None

    def enter(self, thread: int) -> None:
        if self.refusal:
            raise ProctorError(self.refusal)
        with self.changed:
            while self.forker not in (None, thread) and thread not in self.inside:
                self.changed.wait()
            self.inside[thread] += 1

    def leave(self, thread: int) -> None:
        with self.changed:
            self.inside[thread] -= 1
            if not self.inside[thread]:
                del self.inside[thread]
                if self.forker is not None:
                    self.changed.notify_all()

    def close(self, thread: int) -> bool:
        """Returns whether everyone is out."""
        with self.changed:
            self.changed.wait_for(lambda: self.forker is None)
            self.forker = thread
            return thread not in self.inside and self.changed.wait_for(lambda: not self.inside, PATIENCE_SECONDS)

    def open(self) -> None:
        with self.changed:
            self.forker = None
            self.changed.notify_all()


_gate = _Gate()


@contextmanager
def held_off() -> Iterator[None]:
    """Another thread's fork waits until this block ends. Keep calls to the host's code and to providers out of it."""
    gate, thread = _gate, threading.get_ident()
    gate.enter(thread)
    try:
        yield
    finally:
        gate.leave(thread)


class Lock:
    """A re-entrant lock that no fork finds held."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        _gate.enter(threading.get_ident())
        try:
            self._lock.acquire()
        except BaseException:
            _gate.leave(threading.get_ident())
            raise

    def __exit__(self, *_: object) -> None:
        self._lock.release()
        _gate.leave(threading.get_ident())


class cached_property(functools.cached_property[T]):
    """Before Python 3.12, the standard one computes its value under a lock that a fork could find held."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        with held_off():
            return super().__get__(instance, owner)


def before_fork(holder: T, hook: Callable[[T], object]) -> None:
    """For as long as `holder` lives, call `hook(holder)` in the parent, once no thread is inside `held_off`."""
    with held_off():
        _before.setdefault(holder, []).append(hook)


def in_child(holder: T, hook: Callable[[T], object]) -> None:
    """For as long as `holder` lives, call `hook(holder)` in each child, while that still has one thread."""
    with held_off():
        _in_child.setdefault(holder, []).append(hook)


def abandon(inherited: object) -> None:
    """Never free it: its destructor would wait for the parent's threads, or close the parent's connections."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


def _prepare() -> None:
    if _gate.close(threading.get_ident()) and not _gate.refusal:
        _run(_before)
        _end_torch_threads()


def _renew() -> None:
    global _gate
    cut, _gate = _gate, _Gate(_gate.refusal)
    if threading.get_ident() in cut.inside:
        _gate.refusal = _UNSAFE.format("inside a call from Proctor")
    elif cut.inside:
        _gate.refusal = _UNSAFE.format(f"busy with the store or a model for over {PATIENCE_SECONDS:.0f} seconds")
    _run(_in_child)


def _run(hooks: _Hooks) -> None:
    for holder, its_hooks in list(hooks.items()):
        for hook in its_hooks:
            try:
                hook(holder)
            except Exception:  # Python ignores an error here, and the other hooks must still run
                logger.exception("A %s could not be made ready for a fork.", type(holder).__name__)


def _end_torch_threads() -> None:
    """A child would wait for ever on this thread's OpenMP team. Ended now, a new one starts on each side."""
    if native := getattr(sys.modules.get("torch._C"), "__file__", None):
        hard_pause = 2
        getattr(ctypes.CDLL(native), "omp_pause_resource_all", lambda _: None)(hard_pause)


# The last hook to be registered runs first. Ours must wait before those of logging, thread pools and file locks take
# their own locks, which the threads that it waits for may need: hence the imports above.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_prepare, after_in_parent=lambda: _gate.open(), after_in_child=_renew)
