"""Unit vectors, and late interaction: each query vector takes its best match among a picture's vectors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vectors = NDArray[np.float32]

ALPHA = 0.5
_EPSILON = 1e-6


def normalised(vectors: ArrayLike) -> Vectors:
    """Scale a vector, or each row of a matrix, to length one. A zero vector stays zero."""
    array = np.asarray(vectors, dtype=np.float32)
    lengths = np.linalg.norm(array, axis=-1, keepdims=True)
    unit: Vectors = np.divide(array, lengths, out=np.zeros_like(array), where=lengths > 0)
    return unit


def max_sim(query: Vectors, documents: Sequence[Vectors]) -> Vectors:
    """Σᵢ maxⱼ queryᵢ · documentⱼ for every document, in one matrix product."""
    if not documents:
        return np.empty(0, dtype=np.float32)
    starts = np.cumsum([0, *(len(document) for document in documents[:-1])])
    scores: Vectors = np.maximum.reduceat(query @ np.concatenate(documents).T, starts, axis=1).sum(axis=0)
    return scores


def late_interaction(query: Vectors, documents: Sequence[Vectors], aligns: Sequence[float]) -> Vectors:
    """MaxSim × Align^α."""
    return max_sim(query, documents) * np.asarray(aligns, dtype=np.float32) ** ALPHA


def align(text: Vectors, image: Vectors) -> float:
    """How evenly a note's text and its image account for each other, from 0 to 1.

    Each direction is a mean, where the paper has a sum: a page has three text vectors for each visual one, and sums
    would measure that ratio instead.
    """
    similarity = text @ image.T
    forward, backward = (max(0.0, float(similarity.max(axis=axis).mean())) for axis in (1, 0))
    return 2 * min(forward, backward) / (forward + backward + _EPSILON)
