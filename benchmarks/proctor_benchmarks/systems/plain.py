"""Plain search: the strongest simple baseline that we know. It has no reranker, reads no dates and sends no picture."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from proctor.costs.tokens import count_tokens
from proctor.models.vectors import Vectors
from proctor_benchmarks.cases import Query, Turn
from proctor_benchmarks.systems.chunks import CachedEmbeddings, Keywords, caption_line, is_pdf, pages_of
from proctor_benchmarks.systems.protocol import Context, Quote, Setup

_MOST_WORDS = 70
_COSINE, _BM25, _NEIGHBOUR, _SECOND_HOP = 0.85, 0.1, 0.2, 0.3  # weights of z-scores
_ASSISTANT_PENALTY = 1.5
_FIRST_HITS = 3
_PIECE = re.compile(rf"(?:\S{{1,50}}\s*){{1,{_MOST_WORDS}}}")  # a script without spaces is cut by length


@dataclass(frozen=True)
class _Passage:
    quote: Quote
    heading: str
    session: str | None
    by_assistant: bool = False

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.quote.text) + 1


class PlainSearch:
    def __init__(self, setup: Setup) -> None:
        self._embeddings = CachedEmbeddings(setup.embedder, setup.cache)
        self._turns: dict[str, list[Turn]] = {}
        self._indexes: dict[str, tuple[list[_Passage], Vectors, Keywords]] = {}

    @property
    def reused(self) -> bool:
        return self._embeddings.reused

    def remember(self, user: str, turns: Sequence[Turn]) -> None:
        known = self._turns[user] = [*self._turns.get(user, []), *turns]
        ordered = sorted(known, key=lambda turn: turn.at.timestamp() if turn.at else 0)
        if passages := [passage for turn in ordered for passage in _passages(turn)]:
            texts = [passage.quote.text for passage in passages]
            self._indexes[user] = passages, self._embeddings.passages(texts), Keywords(texts)

    def recall(self, user: str, query: Query, budget: int) -> Context:
        if user not in self._indexes:
            return Context("")
        passages, vectors, keywords = self._indexes[user]
        own = _COSINE * _z(vectors @ self._embeddings.query(query.text)) + _BM25 * _z(keywords.scores(query.text))
        chosen = _fill(budget, passages, np.argsort(-_in_context(own, passages, vectors), kind="stable").tolist())
        days = groupby((passages[place] for place in sorted(chosen)), lambda passage: passage.heading)
        text = "".join(heading + "".join(f"{one.quote.text}\n" for one in said) for heading, said in days)
        return Context(text.strip(), [passages[place].quote for place in chosen])

    def close(self) -> None:
        self._embeddings.close()


def _in_context(own: Vectors, passages: Sequence[_Passage], vectors: Vectors) -> Vectors:
    """A passage gains from its neighbours, and from being the user's later word on the subject of a best hit."""
    sessions, by_assistant = np.array([it.session for it in passages]), np.array([it.by_assistant for it in passages])
    scores, share = own - _ASSISTANT_PENALTY * by_assistant, _NEIGHBOUR * (sessions[1:] == sessions[:-1])
    scores[1:] += share * own[:-1]
    scores[:-1] += share * own[1:]
    places, lift = np.arange(len(passages)), np.zeros(len(passages))
    for hit in np.argsort(-scores, kind="stable")[:_FIRST_HITS]:
        lift = np.maximum(lift, _z(vectors @ vectors[hit]) * (places > hit) * ~by_assistant)
    return np.asarray(scores + _SECOND_HOP * lift, dtype=np.float32)


def _fill(budget: int, passages: Sequence[_Passage], ranked: Iterable[int]) -> list[int]:
    chosen, headings = [], set()
    for place in ranked:
        passage = passages[place]
        if passage.tokens > budget:
            continue
        if (cost := passage.tokens + (0 if passage.heading in headings else count_tokens(passage.heading))) <= budget:
            chosen.append(place)
            headings.add(passage.heading)
            budget -= cost
    return chosen


def _passages(turn: Turn) -> Iterator[_Passage]:
    heading = f"{turn.at:%Y-%m-%d %a}\n" if turn.at else ""
    for message in turn.messages:
        for piece in _PIECE.findall(message.text):
            quote = Quote(f"{message.speaker or message.role}: {piece.strip()}", turn.id)
            yield _Passage(quote, heading, turn.session, by_assistant=message.role == "assistant")
    for file in turn.files:
        if not is_pdf(file):
            yield _Passage(Quote(caption_line(file, file.caption), turn.id, "image", file.name), heading, turn.session)
            continue
        for page, text in pages_of(file):
            for piece in _PIECE.findall(text):
                quote = Quote(f"[{file.name} page {page}] {piece.strip()}", turn.id, "page", file.name, page)
                yield _Passage(quote, heading, turn.session)


def _z(scores: Vectors) -> Vectors:
    return np.asarray((scores - scores.mean()) / (scores.std() or 1), dtype=np.float32)
