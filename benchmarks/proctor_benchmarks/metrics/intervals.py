"""Estimates with 95% percentile bootstrap intervals over questions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Sample = NDArray[np.float64]

_RESAMPLES = 1_000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    n: int


def mean(values: Sequence[float], seed: int) -> Estimate:
    return _bootstrap(np.mean, [values], seed)


def median(values: Sequence[float], seed: int) -> Estimate:
    return _bootstrap(np.median, [values], seed)


def auroc(positive: Sequence[float], negative: Sequence[float], seed: int) -> Estimate:
    """The chance that a positive scores above a negative. A tie counts half."""
    return _bootstrap(_auroc, [positive, negative], seed)


def _auroc(positive: Sample, negative: Sample) -> float:
    ordered = np.sort(negative)
    below, up_to = np.searchsorted(ordered, positive, "left"), np.searchsorted(ordered, positive, "right")
    return float(np.mean(below + up_to) / (2 * len(negative)))


def _bootstrap(statistic: Callable[..., float], samples: Sequence[Sequence[float]], seed: int) -> Estimate:
    random, arrays = np.random.default_rng(seed), [np.asarray(sample, dtype=np.float64) for sample in samples]
    draws = [statistic(*(random.choice(array, len(array)) for array in arrays)) for _ in range(_RESAMPLES)]
    low, high = np.percentile(draws, [2.5, 97.5])
    return Estimate(float(statistic(*arrays)), float(low), float(high), sum(map(len, arrays)))
