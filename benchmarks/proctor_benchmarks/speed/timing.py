"""Timings that can be compared on a busy machine."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

T = TypeVar("T")

Report = Callable[[int], None]
"""Called with how much work is left."""

Progress = Callable[[str], AbstractContextManager[Report]]
"""Opens the display of one activity. Child processes call it too, so it must be a module's own function."""


@dataclass(frozen=True)
class Timing:
    median_ms: float
    p95_ms: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> Self:
        median, p95 = np.percentile(seconds, [50, 95]) * 1000
        return cls(float(median), float(p95))


def no_progress(activity: str) -> AbstractContextManager[Report]:
    return nullcontext(lambda left: None)


def interleaved(
    actions: Sequence[Callable[[T], object]],
    inputs: Sequence[T],
    report: Report,
    clock: Callable[[], float] = time.perf_counter,
) -> list[Timing]:
    """Time every action on each input before the next, so that a slow spell falls on all of them alike.

    They also take turns to go first, since whichever follows another finds the processor's caches changed.
    """
    seconds: list[list[float]] = [[] for _ in actions]
    for done, item in enumerate(inputs):
        report(len(inputs) - done)
        for step in range(len(actions)):
            place = (done + step) % len(actions)
            started = clock()
            actions[place](item)
            seconds[place].append(clock() - started)
    return [Timing.of(samples) for samples in seconds]
