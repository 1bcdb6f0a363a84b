"""Which picture or page a question is likeliest to be about: by its text, the talk around it, and its pixels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from proctor.retrieval.ranking import Features, Ranked, Weights, chances
from proctor.storage.records import Passage

_FLOOR = 1e-5  # the score of what the search did not find


def is_photo(passage: Passage) -> bool:
    """As against print, which needs all its pixels."""
    return passage.kind == "image" and passage.fidelity < 0.5


def pictures_among(ranked: Sequence[Ranked]) -> list[Ranked]:
    """The best passage of each."""
    best: dict[int | None, Ranked] = {}
    for item in ranked:
        if item.passage.size:  # a slide or sheet has no pixels
            best.setdefault(item.passage.picture, item)
    return list(best.values())


def talk_around(shown: Passage, ranked: Sequence[Ranked], reach: int) -> list[Ranked]:
    """What was said within so many turns of a photo or chart, best first."""
    if shown.kind == "page" or shown.position is None:
        return []
    near = range(shown.position - reach, shown.position + reach + 1)
    spoken = (item for item in ranked if item.passage.session == shown.session and item.passage.kind == "dialogue")
    return [item for item in spoken if item.passage.position in near]


def picture_features(pictures: Sequence[Ranked], ranked: Sequence[Ranked], likeness: Mapping[int, float]) -> Features:
    """`likeness` has each one's standing by its pixels. One with no vectors yet counts as middling."""
    talk: dict[tuple[int, int], float] = {}
    for item in ranked:
        if item.passage.kind == "dialogue":
            talk.setdefault((item.passage.session, item.passage.position or 0), item.score)

    def with_talk(item: Ranked, reach: int) -> float:
        shown = item.passage
        steps = range(-reach, reach + 1) if shown.kind != "page" else ()
        return max([item.score, *(talk.get((shown.session, (shown.position or 0) + step), 0.0) for step in steps)])

    photos = np.array([is_photo(item.passage) for item in pictures])
    looks = np.array([likeness.get(item.passage.picture or 0, 0.0) for item in pictures])
    return {
        "its text": np.log([item.score + _FLOOR for item in pictures]),
        "its turn": np.log([with_talk(item, 0) + _FLOOR for item in pictures]),
        "the turns around it": np.log([with_talk(item, 2) + _FLOOR for item in pictures]),
        "a photo's pixels": looks * photos,
        "print's pixels": looks * ~photos,
        "a page of plain text": np.array([one.passage.fidelity == 1 for one in pictures], dtype=np.float64),
    }


def rank_pictures(pictures: Sequence[Ranked], features: Features, weights: Weights) -> list[Ranked]:
    scores = chances(features, weights).tolist()
    scored = [replace(item, score=score) for item, score in zip(pictures, scores, strict=True)]
    return sorted(scored, key=lambda item: (not item.named, -item.score))
