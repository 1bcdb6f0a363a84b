"""Modality-aware reranking. It reorders the pool only, and reads no raw source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from proctor.ingest.terms import words
from proctor.routing.bias import Bias
from proctor.routing.mentions import Mentions
from proctor.routing.retrieval import Pool
from proctor.routing.scoring import Scores
from proctor.storage.records import Passage

# Relevance is scaled so that the best passage has 1, and so these mean the same with every embedder.
B = dict(
    image=0.3,
    chart=0.3,
    document=0.1,
    figure=0.15,
    summary=-0.15,
    overview=0.3,
    file=0.6,
    loose=0.25,
    page=1.0,
    day=0.3,
    speaker=0.2,
)


@dataclass(frozen=True)
class Ranked:
    passage: Passage
    score: float
    named: bool = False  # the question gives its file or page


def favoured_tags(bias: Bias) -> dict[str, float]:
    boosts: dict[str, float] = {}
    if bias.image:
        boosts |= {"image": B["image"], "chart": B["image"] / 2, "figure": B["figure"]}
    if bias.chart:
        boosts |= {"chart": B["chart"], "figure": B["figure"]}
    if bias.appearance:
        boosts = {"image": B["image"] / 2, "figure": B["figure"] / 2} | boosts
    if bias.document:
        boosts |= {"document": B["document"]}
    if bias.overview:
        boosts |= {"summary": B["overview"]}
    return boosts


def rerank(pool: Pool, relevance: Scores, question: str, bias: Bias, mentions: Mentions) -> list[Ranked]:
    by_tag = {"summary": B["summary"]} | favoured_tags(bias)
    by_file = {file.key: B["file"] if file.exact or _is_code_like(file.name) else B["loose"] for file in mentions.files}
    speakers = _named_speakers(question, pool.passages)
    ranked = []
    for passage, score in zip(pool.passages, scaled(relevance).tolist(), strict=True):
        file_boost = by_file.get(passage.file or 0, 0.0)
        on_named_page = passage.picture in pool.named_pages
        score += sum(by_tag.get(tag, 0.0) for tag in passage.tags) + file_boost + B["page"] * on_named_page
        score += B["day"] * _on_named_day(passage, mentions) + B["speaker"] * (passage.speaker in speakers)
        ranked.append(Ranked(passage, score, on_named_page or (file_boost == B["file"] and passage.page is None)))
    return sorted(ranked, key=lambda item: -item.score)


def scaled(scores: Scores) -> Scores:
    return scores / max(float(np.max(scores, initial=0.0)), 1e-6)


def _is_code_like(name: str) -> bool:
    """ "IMG_2041" can only mean the file; "annual report" may be just words."""
    return any(character.isdigit() for character in name)


def _named_speakers(question: str, passages: Sequence[Passage]) -> set[str | None]:
    asked = set(words(question))
    people = {p.speaker for p in passages if p.speaker and p.speaker.lower() not in p.tags}  # not a bare role
    return {person for person in people if asked & set(words(person))}


def _on_named_day(passage: Passage, mentions: Mentions) -> bool:
    said = passage.at.toordinal()
    return any(
        first <= said <= last or (passage.days[0] <= last and first <= passage.days[1]) for first, last in mentions.days
    )
