"""What the judge is told about a message and what memory holds on it. Each means the same for every message."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import compress, islice

import numpy as np

from proctor.errors import ModelError
from proctor.models.rerankers import Reranker
from proctor.retrieval.intents import Classifier, Intent
from proctor.retrieval.matching import Query, unit_of
from proctor.retrieval.pictures import is_photo, talk_around
from proctor.retrieval.ranking import Ranked
from proctor.storage.records import Passage, Vector

_BEST = 6  # passages
_SURE, _ENCODED = 0.9, 2  # where passages must be encoded anew, it is done only in doubt, and for so many
_UNRELATED = 0.5  # a cosine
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
    leads: bool = False  # the best passage of all is a photo's


@dataclass(frozen=True)
class Signals:
    """What is None has not been measured: the judge is asked again if it is."""

    intent: Intent  # the chance of each purpose, such as `small_talk`, `request`, `recall`, `gather` or `visual`
    similarity: float | None  # the best passage's cosine with the message: about 0.85 for a match, under 0.7 for none
    coverage: float  # the share of the message's words, weighted by rarity, that the best turn or page has
    text_coverage: float  # the same for the best single passage that is no photo's
    is_reference: bool  # the best passage is from a document or a shared memory
    picture: PictureSignals | None  # of the likeliest picture, if any was found
    reranked: float | None = None  # the reranker's best log-odds
    likeness: float | None = None  # the cosine of the message with that picture's pixels
    sent: float | None = None  # the share of the passages' scores that fits the budget


def read_signals(
    query: Query,
    meaning: Vector,
    intent: Intent,
    ranked: Sequence[Ranked],
    pictures: Sequence[Ranked],
    classifier: Classifier,
    asker: int,
) -> Signals:
    """`meaning` is the message by the classifier's encoder. A match with earlier small talk counts for nothing."""
    best = [item.passage for item in ranked[:_BEST]]
    similarity, telling = None, best
    if classifier.shares_vectors or intent.about_memory < _SURE:
        compared = best if classifier.shares_vectors else best[:_ENCODED]
        vectors = classifier.encode_passages(compared)
        is_substantial = classifier.small_talk(vectors, [passage.words for passage in compared]) < 0.5
        similarity = float(np.max((vectors @ meaning)[is_substantial], initial=_UNRELATED))
        telling = list(compress(best, is_substantial))
    units: dict[Hashable, list[Passage]] = {unit_of(passage): [] for passage in telling}
    for item in ranked:
        units.get(unit_of(item.passage), []).append(item.passage)
    return Signals(
        intent=intent,
        similarity=similarity,
        coverage=max(map(query.coverage, units.values()), default=0.0),
        text_coverage=max((query.coverage([one]) for one in _texts(ranked, _BEST)), default=0.0),
        is_reference="document" in best[0].tags or best[0].owner != asker,
        picture=picture_signals(pictures[0], query, ranked) if pictures else None,
    )


def picture_signals(picture: Ranked, query: Query, ranked: Sequence[Ranked]) -> PictureSignals:
    own = [item for item in ranked if item.passage.picture == picture.passage.picture]
    own += talk_around(picture.passage, ranked, 1)
    standing = max((item.score for item in own), default=0.0) / max(item.score for item in ranked)
    return PictureSignals(
        kind=picture.passage.kind,
        fidelity=picture.passage.fidelity,
        named=picture.named,
        standing=1.0 if picture.named else standing,
        certainty=1.0 if picture.named else picture.score,
        coverage=query.coverage([item.passage for item in own]),
        leads=ranked[0].passage.kind == "image",
    )


def best_pair(question: str, ranked: Sequence[Ranked], reranker: Reranker) -> float:
    """The reranker's log-odds that one of the best passages answers the question."""
    half = _LONGEST_QUESTION // 2
    asked = question if len(question) <= _LONGEST_QUESTION else f"{question[:half]} {question[-half:]}"
    texts = [one.text[:_LONGEST_PASSAGE] for one in dict.fromkeys([ranked[0].passage, *_texts(ranked, _PAIRS)])]
    scores = np.asarray(reranker.scores(asked, texts), dtype=np.float64)
    if scores.shape != (len(texts),) or not np.isfinite(scores).all():
        raise ModelError("The reranker did not return one finite number for each passage.")
    return float(scores.max())


def _texts(ranked: Sequence[Ranked], most: int) -> list[Passage]:
    """The best that are no photo's: a question that sounds visual lifts captions above the talk that answers it."""
    return list(islice((item.passage for item in ranked if not is_photo(item.passage)), most))
