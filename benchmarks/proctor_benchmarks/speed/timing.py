"""Timings that can be compared on a busy machine, and the figures that every measure gives."""

import resource
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from typing import TypeVar

import numpy as np

from proctor_benchmarks.progress import Report

T = TypeVar("T")


@dataclass(frozen=True)
class Figure:
    name: str
    value: float  # of a timing, the median
    unit: str = ""
    p95: float | None = None
    against: str | None = None
    reference: float | None = None
    ratio: float | None = None

    def beside(self, other: "Figure") -> "Figure":
        return replace(self, against=other.name, reference=other.value, ratio=self.value / other.value)


def timing(name: str, seconds: Sequence[float]) -> Figure:
    median, p95 = np.percentile(seconds, [50, 95]) * 1000
    return Figure(name, float(median), "ms", float(p95))


def interleaved(
    actions: Mapping[str, Callable[[T], object]],
    inputs: Sequence[T],
    report: Report = lambda left: None,
    clock: Callable[[], float] = time.perf_counter,
) -> list[Figure]:
    """Time every action on each input before the next, so that a slow spell falls on all of them alike.

    The first input is not timed, since it loads models and modules. The actions take turns to go first, since whichever
    follows another finds the processor's caches changed.
    """
    names = list(actions)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for done, item in enumerate(inputs):
        report(len(inputs) - done)
        for name in names[done % len(names) :] + names[: done % len(names)]:
            started = clock()
            actions[name](item)
            seconds[name].append(clock() - started)
    return [timing(name, samples[1:]) for name, samples in seconds.items()]


def own_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(max_workers=1, mp_context=get_context("spawn"))


def peak_memory(name: str, who: int = resource.RUSAGE_SELF) -> Figure:
    unit = 1 if sys.platform == "darwin" else 1024
    return Figure(f"peak memory, {name}", resource.getrusage(who).ru_maxrss * unit / 1e6, "MB")
