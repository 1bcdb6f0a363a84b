"""Modality-aware reranking. It reorders the pool only, and reads no raw source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from proctor.ingest.terms import words
from proctor.routing.bias import Bias
from proctor.routing.mentions import Mentions
from proctor.routing.retrieval import Pool
from proctor.routing.scoring import Scores
from proctor.storage.records import Passage

# Relevance is scaled so that the best passage has 1, and so these mean the same with every embedder.
_MODALITY = 0.3
_FIGURE = 0.15
_DOCUMENT = 0.1
_SUMMARY = -0.4  # it repeats its turns in fewer words, so it earns its place only when an overview is asked for
_OVERVIEW = 0.55
_FILE = 0.6
_POSSIBLE_FILE = 0.25
_PAGE = 1.0
_DAY = 0.3
_SPEAKER = 0.2
_LATER_IN_SERIES = -0.12  # of several photos sent at once, the first is usually the main one


@dataclass(frozen=True)
class Ranked:
    passage: Passage
    score: float
    named: bool = False  # the question gives its file or page


def favoured_tags(bias: Bias) -> dict[str, float]:
    boosts: dict[str, float] = {}
    if bias.image:
        boosts |= {"image": _MODALITY, "chart": _MODALITY / 2, "figure": _FIGURE}
    if bias.chart:
        boosts |= {"chart": _MODALITY, "figure": _FIGURE}
    if bias.appearance:
        boosts = {"image": _MODALITY / 2, "figure": _FIGURE / 2} | boosts
    if bias.document:
        boosts |= {"document": _DOCUMENT}
    if bias.overview:
        boosts |= {"summary": _OVERVIEW}
    return boosts


def rerank(pool: Pool, relevance: Scores, question: str, bias: Bias, mentions: Mentions) -> list[Ranked]:
    by_tag = {"summary": _SUMMARY} | favoured_tags(bias)
    by_file = {file.key: _FILE if file.exact or _is_code_like(file.name) else _POSSIBLE_FILE for file in mentions.files}
    speakers = _named_speakers(question, pool.passages)
    later_photos = _later_photos(pool.passages)
    ranked = []
    for passage, score in zip(pool.passages, scaled(relevance).tolist(), strict=True):
        file_boost = by_file.get(passage.file or 0, 0.0)
        on_named_page = passage.picture in pool.named_pages
        score += sum(by_tag.get(tag, 0.0) for tag in passage.tags) + file_boost + _PAGE * on_named_page
        score += _DAY * _on_named_day(passage, mentions) + _SPEAKER * (passage.speaker in speakers)
        score += _LATER_IN_SERIES * (passage.picture in later_photos)
        ranked.append(Ranked(passage, score, on_named_page or (file_boost == _FILE and passage.page is None)))
    ranked.sort(key=lambda item: (not item.named, -item.score))
    return ranked if bias.overview else _with_a_source_first(ranked)


def _with_a_source_first(ranked: list[Ranked]) -> list[Ranked]:
    """A summary can outscore the very turn that it repeats, when the pool is too small to scale scores well."""
    first = next((place for place, item in enumerate(ranked) if "summary" not in item.passage.tags), 0)
    return [replace(ranked[first], score=ranked[0].score), *ranked[:first], *ranked[first + 1 :]] if first else ranked


def best_of_each_picture(ranked: Sequence[Ranked]) -> list[Ranked]:
    best: dict[int, Ranked] = {}
    for item in ranked:
        if item.passage.picture is not None:
            best.setdefault(item.passage.picture, item)
    return list(best.values())


def scaled(scores: Scores) -> Scores:
    return scores / max(float(np.max(scores, initial=0.0)), 1e-6)


def _is_code_like(name: str) -> bool:
    """ "IMG_2041" can only mean the file; "annual report" may be just words."""
    return any(character.isdigit() for character in name)


def _later_photos(passages: Sequence[Passage]) -> set[int]:
    photos = sorted({(p.picture or 0, p.turn) for p in passages if p.kind == "image"}, reverse=True)
    return {key for key, _ in photos} - set({turn: key for key, turn in photos}.values())


def _named_speakers(question: str, passages: Sequence[Passage]) -> set[str | None]:
    asked = set(words(question))
    people = {p.speaker for p in passages if p.speaker and p.speaker.lower() not in p.tags}  # not a bare role
    return {person for person in people if asked & set(words(person))}


def _on_named_day(passage: Passage, mentions: Mentions) -> bool:
    if not mentions.days:
        return False
    said = passage.at.toordinal()
    return any(
        first <= said <= last or (passage.days[0] <= last and first <= passage.days[1]) for first, last in mentions.days
    )
