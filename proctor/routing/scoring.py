"""Relevance: dense and BM25 scores on one scale, shared within a turn or page and lent to neighbouring turns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from proctor.ingest.bm25 import TYPICAL_LENGTH, saturate
from proctor.storage.records import Passage, Vector

Scores = NDArray[np.float64]

W = dict(dense=0.5, unit=0.5, prev=0.3, next=0.2, far=0.5, turn=0.3, sess=0.0, q=0.0, pnb=0.0)


@dataclass(frozen=True)
class Query:
    vector: Vector
    weights: dict[int, float]  # each term's rarity in this user's memory
    known: frozenset[int]  # the terms that occur there at all

    def matches(self, passages: Sequence[Passage]) -> Scores:
        """How often each term (a column) occurs in each passage (a row)."""
        counts = np.zeros((len(passages), len(self.weights)))
        if not self.weights or not passages:
            return counts
        wanted = np.fromiter(self.weights, dtype=np.int64)
        order = np.argsort(wanted)
        terms = np.concatenate([passage.terms for passage in passages])
        rows = np.repeat(np.arange(len(passages)), [len(passage.terms) for passage in passages])
        columns = order[np.searchsorted(wanted, terms[:, 0], sorter=order).clip(max=len(wanted) - 1)]
        found = wanted[columns] == terms[:, 0]
        counts[rows[found], columns[found]] = terms[found, 1]
        return counts

    @property
    def rarities(self) -> Scores:
        return np.fromiter(self.weights.values(), dtype=np.float64)

    def coverage(self, passages: Sequence[Passage]) -> float:
        """The share of the question's words, weighted by rarity, that these passages hold between them."""
        if not self.weights:
            return 1.0
        return float(self.matches(passages).any(axis=0) @ self.rarities / self.rarities.sum())


def unit_of(passage: Passage) -> Hashable:
    """What a passage is a piece of: a picture or page, a turn's dialogue, or a stretch of a text file."""
    if passage.picture is not None:
        return "picture", passage.picture
    if passage.kind == "dialogue":
        return "turn", passage.turn, passage.ordinal // 12
    return ("file", passage.file, passage.ordinal // 4) if passage.file else ("alone", passage.key)


def own_scores(query: Query, passages: Sequence[Passage]) -> Scores:
    if not passages:
        return np.empty(0)
    return _hybrid(query, *_features(query, passages), TYPICAL_LENGTH)


def relevance(query: Query, passages: Sequence[Passage]) -> Scores:
    if not passages:
        return np.empty(0)
    vectors, counts, lengths = _features(query, passages)
    numbers: dict[Hashable, int] = {}
    units = np.array([numbers.setdefault(unit_of(passage), len(numbers)) for passage in passages])
    members = (units == np.arange(len(numbers))[:, np.newaxis]).astype(np.float32)
    unit_vectors, unit_lengths = members @ vectors, members @ lengths
    # Averaging draws a vector toward the centre, nearer to every question; its length is left short to offset that.
    unit_vectors /= (
        members.sum(axis=1, keepdims=True) ** W.get("a", 0.5)
        * np.linalg.norm(unit_vectors, axis=1, keepdims=True) ** (1 - W.get("a", 0.5))
    ).clip(min=1e-9)
    of_units = _hybrid(query, unit_vectors, members @ counts, unit_lengths, max(unit_lengths.mean(), 1.0))
    own = _hybrid(query, vectors, counts, lengths, TYPICAL_LENGTH)
    scores = (1 - W["unit"]) * own + W["unit"] * of_units[units]
    return _with_neighbours(scores, passages)


def _features(query: Query, passages: Sequence[Passage]) -> tuple[Vector, Scores, Scores]:
    lengths = np.array([passage.terms[:, 1].sum() for passage in passages], dtype=np.float64)
    return np.stack([passage.vector for passage in passages]), query.matches(passages), lengths


def _hybrid(query: Query, vectors: Vector, counts: Scores, lengths: Scores, typical_length: float) -> Scores:
    """Each side is scaled to the pool, since embedders differ widely in the range of their cosines."""
    dense = (vectors @ query.vector).astype(np.float64)
    floor = np.quantile(dense, 0.2)
    by_meaning = (dense - floor) / max(dense.max() - floor, 1e-6)
    bm25 = saturate(counts, lengths[:, np.newaxis], typical_length) @ query.rarities
    by_words = bm25 / max(bm25.max(), 1e-6)
    return np.asarray(W["dense"] * by_meaning.clip(min=-0.5) + (1 - W["dense"]) * by_words)


def _with_neighbours(scores: Scores, passages: Sequence[Passage]) -> Scores:
    """An answer often follows the turn that names its subject, and a picture is about what was said with it."""
    spoken: dict[tuple[int, int | None], float] = {}
    sess: dict[int, float] = {}
    for passage, score in zip(passages, scores.tolist(), strict=True):
        if passage.kind == "dialogue":
            spot = passage.session, passage.position
            spoken[spot] = max(score, spoken.get(spot, 0.0))
            sess[passage.session] = max(score, sess.get(passage.session, 0.0))
    lent = np.zeros(len(passages))
    for place, passage in enumerate(passages):
        if passage.position is None:
            continue
        near = [spoken.get((passage.session, passage.position + step), 0.0) for step in (-2, -1, 0, 1, 2)]
        if passage.kind == "dialogue":
            lent[place] = (
                W["prev"] * max(near[1], W["far"] * near[0])
                + W["next"] * max(near[3], W["far"] * near[4])
                + W["sess"] * sess[passage.session]
            )
        else:
            lent[place] = W["turn"] * near[2] + W.get("self", 0.2) * scores[place]
    return scores + lent
