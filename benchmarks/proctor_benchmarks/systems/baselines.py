"""The plain ways to remember. All but plain search share their chunks, and differ only in how they rank them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
from langchain_core.embeddings import Embeddings
from langgraph.store.memory import InMemoryStore

from proctor.costs.tokens import count_tokens
from proctor.models.vectors import Vectors
from proctor_benchmarks.cases import Query, Turn
from proctor_benchmarks.speed.peers import open_mem0
from proctor_benchmarks.systems.chunks import (
    Attacher,
    CachedEmbeddings,
    Chunk,
    Keywords,
    as_context,
    caption_line,
    chunks_of,
    is_pdf,
    pages_of,
    ranked,
    within,
)
from proctor_benchmarks.systems.protocol import Context, Quote, Setup

Search = Callable[[str], Iterable[int]]
"""From a question to the places of the best chunks, best first."""

_CANDIDATES = 200  # enough to fill a large budget with short turns
_MOST_WORDS = 70
_COSINE, _BM25, _NEIGHBOUR, _SECOND_HOP = 0.85, 0.1, 0.2, 0.3  # weights of z-scores
_ASSISTANT_PENALTY = 1.5
_FIRST_HITS = 3
_PIECE = re.compile(rf"(?:\S{{1,50}}\s*){{1,{_MOST_WORDS}}}")  # a script without spaces is cut by length


class Baseline(ABC):
    def __init__(self, setup: Setup) -> None:
        self._chunks: dict[str, list[Chunk]] = {}
        self._searches: dict[str, Search] = {}
        self._open = ExitStack()

    def remember(self, user: str, turns: Sequence[Turn]) -> None:
        if chunks := [*self._chunks.get(user, []), *chunks_of(turns)]:
            self._chunks[user], self._searches[user] = chunks, self._index([chunk.text for chunk in chunks])

    def recall(self, user: str, query: Query, budget: int) -> Context:
        places = self._searches[user](query.text) if user in self._searches else ()
        return self._context(within(budget, (self._chunks[user][place] for place in places)))

    def close(self) -> None:
        self._open.close()

    def _context(self, chunks: list[Chunk]) -> Context:
        return as_context(chunks)

    @abstractmethod
    def _index(self, texts: list[str]) -> Search:
        """`texts` are all of one user's chunks so far."""


class FullContext(Baseline):
    """All the text, in order, whatever the budget."""

    def recall(self, user: str, query: Query, budget: int) -> Context:
        return as_context(self._chunks.get(user, []))

    def _index(self, texts: list[str]) -> Search:
        return lambda question: range(len(texts))


class Bm25(Baseline):
    def _index(self, texts: list[str]) -> Search:
        keywords = Keywords(texts)

        def search(question: str) -> list[int]:
            scores = keywords.scores(question)
            return [place for place in ranked(scores)[:_CANDIDATES] if scores[place] > 0]

        return search


class EmbeddingBaseline(Baseline):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._setup = setup
        self._embeddings = self._open.enter_context(closing(CachedEmbeddings(setup.embedder, setup.cache)))

    @property
    def reused(self) -> bool:
        return self._embeddings.reused


class DenseRag(EmbeddingBaseline):
    """Plain multimodal RAG: nearest chunks by cosine, with every picture and page that they came from."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._attacher = self._open.enter_context(closing(Attacher(setup)))

    def _index(self, texts: list[str]) -> Search:
        vectors = self._embeddings.passages(texts)
        return lambda question: ranked(vectors @ self._embeddings.query(question))[:_CANDIDATES]

    def _context(self, chunks: list[Chunk]) -> Context:
        visuals = dict.fromkeys(visual for chunk in chunks for visual in chunk.visuals)
        return replace(as_context(chunks), images=[*map(self._attacher.attach, visuals)], escalated=bool(visuals))


class LangGraphStore(EmbeddingBaseline):
    def _index(self, texts: list[str]) -> Search:
        embeddings = self._embeddings
        store = InMemoryStore(index={"embed": embeddings, "dims": embeddings.dimensions, "fields": ["text"]})
        embeddings.passages(texts)  # in batches; each `put` then finds its vector
        for place, text in enumerate(texts):
            store.put(("memories",), str(place), {"text": text})
        return lambda question: [int(it.key) for it in store.search(("memories",), query=question, limit=_CANDIDATES)]


class Mem0(EmbeddingBaseline):
    def _index(self, texts: list[str]) -> Search:
        adapter = _OneMethod(self._embeddings)
        memory = self._open.enter_context(open_mem0(self._setup.cache / "mem0", adapter, self._embeddings.dimensions))
        self._embeddings.passages(texts)  # in batches; each `add` then finds its vector
        for place, text in enumerate(texts):
            memory.add(text, user_id="user", metadata={"place": place}, infer=False)
        adapter.indexing = False

        def search(question: str) -> list[int]:
            found = memory.search(question, top_k=_CANDIDATES, filters={"user_id": "user"})
            return [item["metadata"]["place"] for item in found["results"]]

        return search


class _OneMethod(Embeddings):
    """mem0 calls `embed_query` for passages too, which would give them the wrong prefix in a model such as e5."""

    def __init__(self, embeddings: CachedEmbeddings) -> None:
        self._embeddings, self.indexing = embeddings, True

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._embeddings.embed_documents(texts)

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0] if self.indexing else self._embeddings.embed_query(text)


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
    """The strongest simple baseline that we know. It has no reranker, reads no dates and sends no picture."""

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
        chosen = _fill(budget, passages, ranked(_in_context(own, passages, vectors)))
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
    for hit in ranked(scores)[:_FIRST_HITS]:
        lift = np.maximum(lift, _z(vectors @ vectors[hit]) * (places > hit) * ~by_assistant)
    return np.asarray(scores + _SECOND_HOP * lift, dtype=np.float32)


def _fill(budget: int, passages: Sequence[_Passage], places: Iterable[int]) -> list[int]:
    chosen, headings = [], set()
    for place in places:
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
