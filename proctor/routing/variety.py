"""The budget is small, so each next passage should add something: another turn or page, or more of the question."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from proctor.routing.rerank import Ranked
from proctor.routing.scoring import Query, Scores, number_units

_CONTENDERS = 90
_PICKS = 40
_LEADING_PASSAGES = 3  # of a page or file that the question names
_PER_SIBLING = 0.88  # what is left of a score for each passage already taken from the same turn or page
_REPEAT_DISCOUNT = 0.3  # for a passage whose words all stand in one that was taken
_COVERED_DISCOUNT = 0.2  # for one that matches only those words of the question that others have matched


def vary(ranked: Sequence[Ranked], query: Query) -> list[Ranked]:
    """Pick greedily, discounting what the picks so far make redundant. The first stays first."""
    items = ranked[:_CONTENDERS]
    if len(items) < 3:
        return list(ranked)
    passages = [item.passage for item in items]
    scores, named = np.array([max(item.score, 1e-3) for item in items]), np.array([item.named for item in items])
    units, contained = number_units(passages), _containment(items)
    matched = (query.matches(passages) > 0) * query.rarities
    shares = matched / matched.sum(axis=1, keepdims=True).clip(min=1e-6)
    siblings, repeated, unsaid = np.zeros(len(items)), np.zeros(len(items)), np.ones(shares.shape[1])
    order, picks = [0], [items[0]]
    while len(picks) < min(_PICKS, len(items)):
        siblings += units == units[order[-1]]
        repeated = np.maximum(repeated, 2 * contained[:, order[-1]] - 1)  # sharing half one's words is no repetition
        unsaid[matched[order[-1]] > 0] /= 2
        worth = scores * _PER_SIBLING**siblings * (1 - _REPEAT_DISCOUNT * repeated)
        worth *= 1 - _COVERED_DISCOUNT * (shares @ (1 - unsaid))
        standing = worth + worth.max() * (named & (siblings < _LEADING_PASSAGES))
        standing[order] = -np.inf
        order.append(best := int(np.argmax(standing)))
        picks.append(replace(items[best], score=min(float(worth[best]), picks[-1].score)))
    taken = set(order)
    rest = (item for place, item in enumerate(ranked) if place not in taken)
    return picks + [Ranked(item.passage, min(item.score, picks[-1].score), item.named) for item in rest]


def _containment(items: Sequence[Ranked]) -> Scores:
    """The share of each passage's terms (a row) that each other one (a column) has too."""
    terms = [item.passage.terms[:, 0] for item in items]
    distinct, columns = np.unique(np.concatenate(terms), return_inverse=True)
    has = np.zeros((len(items), len(distinct)), dtype=np.float32)
    has[np.repeat(np.arange(len(items)), [len(own) for own in terms]), columns] = 1
    return np.asarray(has @ has.T / has.sum(axis=1, keepdims=True).clip(min=1), dtype=np.float64)
