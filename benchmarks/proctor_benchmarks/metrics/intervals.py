"""Estimates with 95% intervals over questions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Sample = NDArray[np.float64]

_RESAMPLES = 1_000
_Z = 1.96


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    n: int


def mean(values: Sequence[float], seed: int) -> Estimate:
    """A share gets Wilson's interval, since a bootstrap would take no failures in ten for certainty."""
    if not set(values) <= {0, 1}:
        return bootstrapped_mean(values, seed)
    n, hits = len(values), sum(values)
    centre = (hits + _Z**2 / 2) / (n + _Z**2)
    half = _Z * math.sqrt(hits * (n - hits) / n + _Z**2 / 4) / (n + _Z**2)
    return Estimate(hits / n, max(0.0, centre - half), min(1.0, centre + half), n)


def bootstrapped_mean(values: Sequence[float], seed: int) -> Estimate:
    return _bootstrap(lambda draws: draws.mean(axis=1), [values], seed)


def median(values: Sequence[float], seed: int) -> Estimate:
    return _bootstrap(lambda draws: np.median(draws, axis=1), [values], seed)


def auroc(positive: Sequence[float], negative: Sequence[float], seed: int) -> Estimate:
    """The chance that a positive scores above a negative. A tie counts half."""
    return _bootstrap(lambda *draws: np.array([*map(_auroc, *draws)]), [positive, negative], seed)


def _auroc(positive: Sample, negative: Sample) -> float:
    ordered = np.sort(negative)
    below, up_to = np.searchsorted(ordered, positive, "left"), np.searchsorted(ordered, positive, "right")
    return float(np.mean(below + up_to) / (2 * len(negative)))


def _bootstrap(statistic: Callable[..., Sample], samples: Sequence[Sequence[float]], seed: int) -> Estimate:
    """`statistic` takes each sample as a matrix with a row for each draw, and gives a value for each row."""
    random, arrays = np.random.default_rng(seed), [np.asarray(sample, dtype=np.float64) for sample in samples]
    draws = statistic(*(random.choice(array, (_RESAMPLES, len(array))) for array in arrays))
    [value], (low, high) = statistic(*(array[np.newaxis] for array in arrays)), np.percentile(draws, [2.5, 97.5])
    return Estimate(float(value), float(low), float(high), sum(map(len, arrays)))
