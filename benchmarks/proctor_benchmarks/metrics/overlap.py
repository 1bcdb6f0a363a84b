"""Word overlap between an answer and its reference."""

import math
from collections import Counter
from collections.abc import Sequence

import snowballstemmer

Words = Sequence[str]


def f1(answer: Words, reference: Words) -> float:
    return 2 * _shared(answer, reference) / (len(answer) + len(reference)) if answer and reference else 0.0


def bleu1(answer: Words, reference: Words) -> float:
    """Clipped unigram precision, with the brevity penalty."""
    if not answer:
        return 0.0
    return _shared(answer, reference) / len(answer) * min(1.0, math.exp(1 - len(reference) / len(answer)))


def stemmed(words: Words) -> list[str]:
    return list(snowballstemmer.stemmer("porter").stemWords(words))


def edit_similarity(first: str, second: str) -> float:
    """One less the Levenshtein distance, as a share of the longer string."""
    row = list(range(len(second) + 1))
    for i, left in enumerate(first, 1):
        above, row = row, [i]
        for j, right in enumerate(second, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (left != right)))
    return 1 - row[-1] / max(len(first), len(second), 1)


def _shared(answer: Words, reference: Words) -> int:
    return (Counter(answer) & Counter(reference)).total()
