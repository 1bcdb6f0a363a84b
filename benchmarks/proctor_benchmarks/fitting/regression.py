"""The two regressions that the weights come from. Each example has a weight, so that large suites do not rule."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_L2 = 0.3  # the penalty, against examples that weigh one each on average


@dataclass(frozen=True)
class Choice:
    """Candidates, a row each, and for each piece of evidence the rows that would serve."""

    suite: str
    features: Mapping[str, Array]
    right: Sequence[Sequence[int]]


@dataclass(frozen=True)
class Outcome:
    suite: str
    features: Mapping[str, float]
    happened: bool


def fit_softmax(choices: Sequence[Choice], names: Sequence[str]) -> dict[str, float]:
    """Makes each piece of evidence as likely as it can be among its candidates."""
    from scipy.optimize import minimize

    matrices = [np.column_stack([choice.features[name] for name in names]) for choice in choices]
    matrix, starts = np.vstack(matrices), np.cumsum([0, *map(len, matrices)])[:-1]
    choice_of = np.repeat(np.arange(len(choices)), list(map(len, matrices)))
    importance = _importance([choice.suite for choice in choices])
    pieces = [(number, rows) for number, choice in enumerate(choices) for rows in choice.right]
    right = np.concatenate([starts[number] + np.array(rows) for number, rows in pieces])
    piece_of = np.repeat(np.arange(len(pieces)), [len(rows) for _, rows in pieces])
    shares = np.array([importance[number] / len(choices[number].right) for number, _ in pieces])

    def loss(weights: Array) -> tuple[float, Array]:
        logits = matrix @ weights
        odds = np.exp(logits - np.maximum.reduceat(logits, starts)[choice_of]) + 1e-300
        chances = odds / np.bincount(choice_of, odds)[choice_of]
        of_pieces = np.bincount(piece_of, chances[right])
        gradient = (importance[choice_of] * chances) @ matrix
        gradient -= (shares[piece_of] * chances[right] / of_pieces[piece_of]) @ matrix[right]
        return float(-shares @ np.log(of_pieces) + _L2 * weights @ weights / 2), gradient + _L2 * weights

    fitted = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", options={"ftol": 1e-7}).x
    return dict(zip(names, fitted.round(3).tolist(), strict=True))


def fit_logistic(outcomes: Sequence[Outcome], offset: str) -> dict[str, float]:
    from sklearn.linear_model import LogisticRegression

    rows = [list(outcome.features.values()) for outcome in outcomes]
    importance = _importance([outcome.suite for outcome in outcomes])
    model = LogisticRegression(C=1 / _L2, max_iter=1_000).fit(rows, [one.happened for one in outcomes], importance)
    weights = dict(zip(outcomes[0].features, model.coef_[0].round(3).tolist(), strict=True))
    return {offset: round(float(model.intercept_[0]), 3), **weights}


def _importance(suites: Sequence[str]) -> Array:
    """A suite counts as the square root of its size."""
    sizes = Counter(suites)
    weights = np.array([sizes[suite] ** -0.5 for suite in suites])
    return np.asarray(weights / weights.mean())
