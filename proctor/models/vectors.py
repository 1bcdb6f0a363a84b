"""The form in which every embedding model hands over its vectors."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vectors = NDArray[np.float32]


def normalised(vectors: ArrayLike) -> Vectors:
    """Scale a vector, or each row of a matrix, to length one. A zero vector stays zero."""
    array = np.asarray(vectors, dtype=np.float32)
    lengths = np.linalg.norm(array, axis=-1, keepdims=True)
    unit: Vectors = np.divide(array, lengths, out=np.zeros_like(array), where=lengths > 0)
    return unit
