"""How well passages match a query, by meaning and by words."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proctor.storage.records import Passage, Vector
from proctor.text.bm25 import saturate

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Query:
    vector: Vector
    terms: dict[int, float]  # each one's inverse document frequency in the memories that are searched

    def coverage(self, passages: Sequence[Passage]) -> float:
        """The share of its words, weighted by rarity, that these passages hold between them."""
        held = {term for passage in passages for term in passage.terms[:, 0].tolist()}
        return sum(weight for term, weight in self.terms.items() if term in held) / (sum(self.terms.values()) or 1.0)


class Matcher:
    """Scores some passages against a query. Meaning is in standard deviations, as embedders differ in range."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self.vectors = np.array([passage.vector for passage in passages])
        self._terms, self._counts = np.concatenate([passage.terms for passage in passages]).T
        self._rows = np.repeat(np.arange(len(passages)), [len(passage.terms) for passage in passages])
        self._are_replies = np.array(["assistant" in passage.tags for passage in passages])
        self.lengths = np.bincount(self._rows, self._counts, minlength=len(passages))

    def by_meaning(self, query: Query) -> Scores:
        return standardised((self.vectors @ query.vector).astype(np.float64))

    def by_words(self, query: Query) -> Scores:
        """BM25."""
        rarities = np.fromiter(query.terms.values(), dtype=np.float64)
        return np.asarray(saturate(self.counts(query.terms), self.lengths[:, np.newaxis]) @ rarities)

    def by_both(self, query: Query) -> Scores:
        return (self.by_meaning(query) + standardised(self.by_words(query))) / 2

    def roughly(self, query: Query) -> Scores:
        """Plain search, which picks the hits whose surroundings and sequels are looked for."""
        return np.asarray(0.6 * self.by_meaning(query) + 0.25 * standardised(self.by_words(query)) - self._are_replies)

    def counts(self, terms: Collection[int]) -> Scores:
        """How often each term (a column) occurs in each passage (a row)."""
        counts = np.zeros((len(self.vectors), len(terms)))
        if terms:
            wanted = np.fromiter(terms, dtype=np.int64)
            order = np.argsort(wanted)
            columns = order[np.searchsorted(wanted, self._terms, sorter=order).clip(max=len(wanted) - 1)]
            found = wanted[columns] == self._terms
            counts[self._rows[found], columns[found]] = self._counts[found]
        return counts


def standardised(scores: Scores) -> Scores:
    return np.asarray((scores - scores.mean()) / max(float(scores.std()), 1e-6))


def unit_of(passage: Passage) -> Hashable:
    """What a passage is a piece of: a picture or page, a turn's dialogue, or a stretch of a text file."""
    if passage.picture is not None:
        return "picture", passage.picture
    if passage.kind == "dialogue":
        return "turn", passage.turn, passage.ordinal // 12
    return ("file", passage.file, passage.ordinal // 4) if passage.file else ("alone", passage.key)
