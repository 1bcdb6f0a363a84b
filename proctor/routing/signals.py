"""What the judge is told about a message and what memory holds on it. Each means the same for every message."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from proctor.errors import ModelError
from proctor.models.rerankers import Reranker
from proctor.retrieval.intents import Intent
from proctor.retrieval.matching import Query, unit_of
from proctor.retrieval.pictures import talk_around
from proctor.retrieval.ranking import Ranked
from proctor.storage.records import Passage

BEST = 8  # passages
_PAIRS = 4
_LONGEST_QUESTION, _LONGEST_PASSAGE = 320, 520  # characters; a pair costs the reranker by its length


@dataclass(frozen=True)
class PictureSignals:
    """Of the photo, chart or page that the message is most likely about."""

    kind: str
    fidelity: float  # how well its text stands in for its pixels
    named: bool
    standing: float  # the score of its text or of the talk around it, as a share of the best passage's
    certainty: float  # the chance that it is the one, if any picture is
    coverage: float  # the share of the message's words that it or the talk around it has


@dataclass(frozen=True)
class Signals:
    """What is None has not been measured: the judge is asked again if it is."""

    intent: Intent
    similarity: float  # the best cosine of a passage with the message: about 0.85 for a match, and under 0.7 for none
    coverage: float  # the share of the message's words, weighted by rarity, that the best turn or page has
    text_coverage: float  # the same for the best single passage that is no picture's
    is_reference: bool  # the best passage is from a document or a shared memory
    picture: PictureSignals | None
    reranked: float | None = None  # the reranker's best log-odds
    likeness: float | None = None  # the cosine of the message with that picture's pixels
    sent: float | None = None  # the share of the passages' scores that fits the budget


def read_signals(
    query: Query, intent: Intent, ranked: Sequence[Ranked], pictures: Sequence[Ranked], similarity: float, asker: int
) -> Signals:
    best = [item.passage for item in ranked[:BEST]]
    units: dict[Hashable, list[Passage]] = {unit_of(passage): [] for passage in best}
    for item in ranked:
        units.get(unit_of(item.passage), []).append(item.passage)
    return Signals(
        intent=intent,
        similarity=similarity,
        coverage=max(map(query.coverage, units.values())),
        text_coverage=max((query.coverage([one]) for one in best if not one.size), default=0.0),
        is_reference="document" in best[0].tags or best[0].owner != asker,
        picture=picture_signals(pictures[0], query, ranked) if pictures else None,
    )


def picture_signals(picture: Ranked, query: Query, ranked: Sequence[Ranked]) -> PictureSignals:
    own = [item for item in ranked if item.passage.picture == picture.passage.picture]
    own += talk_around(picture.passage, ranked, 1)
    return PictureSignals(
        kind=picture.passage.kind,
        fidelity=picture.passage.fidelity,
        named=picture.named,
        standing=max((item.score for item in own), default=0.0) / max(item.score for item in ranked),
        certainty=picture.score,
        coverage=query.coverage([item.passage for item in own]),
    )


def best_pair(question: str, ranked: Sequence[Ranked], reranker: Reranker) -> float:
    """The reranker's log-odds that one of the best passages answers the question."""
    half = _LONGEST_QUESTION // 2
    asked = question if len(question) <= _LONGEST_QUESTION else f"{question[:half]} {question[-half:]}"
    texts = [item.passage.text[:_LONGEST_PASSAGE] for item in ranked[:_PAIRS]]
    scores = np.asarray(reranker.scores(asked, texts), dtype=np.float64)
    if scores.shape != (len(texts),) or not np.isfinite(scores).all():
        raise ModelError("The reranker did not return one finite number for each passage.")
    return float(scores.max())
