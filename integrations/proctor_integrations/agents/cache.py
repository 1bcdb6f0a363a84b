"""Bounded caches whose keys are made from a user and from content, so only who holds a thread reaches its entries."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache

from proctor import forks

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """Safe to share between threads. Two that miss at once both do the work, and get equal results."""

    def __init__(self, capacity: int, weight: Callable[[Value], int] = lambda _: 1) -> None:
        self._entries: LRUCache[Hashable, Value] = LRUCache(capacity, weight)
        self._weight, self._lock = weight, forks.Lock()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            return self._entries.get(key)

    def put(self, key: Hashable, value: Value) -> Value:
        with self._lock:
            if self._weight(value) <= self._entries.maxsize:
                self._entries[key] = value
        return value

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self._entries.pop(key, None)

    def made(self, key: Hashable, make: Callable[[], Value]) -> Value:
        found = self.get(key)
        return self.put(key, make()) if found is None else found
