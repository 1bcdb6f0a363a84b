"""Late interaction: each query vector takes its best match among a picture's vectors."""

from collections.abc import Sequence

import numpy as np

from proctor.storage.records import Vector


def max_sim(query: Vector, documents: Sequence[Vector]) -> Vector:
    """Σᵢ maxⱼ queryᵢ · documentⱼ for every document, in one matrix product."""
    if not documents:
        return np.empty(0, dtype=np.float32)
    starts = np.cumsum([0, *(len(document) for document in documents[:-1])])
    scores: Vector = np.maximum.reduceat(query @ np.concatenate(documents).T, starts, axis=1).sum(axis=0)
    return scores
