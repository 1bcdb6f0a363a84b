"""Hybrid search: the index proposes passages, and the catalog supplies each with its surroundings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from proctor.retrieval.intents import Intent
from proctor.retrieval.matching import Matcher, Query
from proctor.retrieval.mentions import Mentions
from proctor.retrieval.question import Question
from proctor.storage.records import DIGEST, ENTRY, PROFILE, Owner, Passage, Vector, timestamp
from proctor.storage.scope import Scope
from proctor.storage.store import Store
from proctor.text.bm25 import rarity
from proctor.text.terms import query_terms

_FOCUSED_HITS = 24  # for each file, period or kind of picture that is asked about
_SEEDS, _REACH = 20, 2  # the best hits bring this many turns on each side
_LEADS, _LATER_HITS = 2, 6  # the very best are searched with in turn
_LATEST_TURNS = 20
_THREAD = 0.5  # what a word of a follow-up's thread counts, against one of its own
_MAYBE = 0.2


@dataclass(frozen=True)
class Source:
    """One memory that a question may read, and the part of it that the filters leave."""

    owner: Owner
    scope: Scope


@dataclass
class Pool:
    """The candidates for one question."""

    passages: list[Passage] = field(default_factory=list)
    named_pages: list[int] = field(default_factory=list)  # the keys of those that the question gives by number
    latest: list[int] = field(default_factory=list)  # turns, the last first, if the question asks for those


class Search:
    def __init__(self, store: Store, sources: Sequence[Source], hits: int = 60) -> None:
        """It takes so many `hits` by meaning, and as many by words."""
        self._store, self._sources, self._hits = store, sources, hits
        self._passages = sum(source.owner.passages for source in sources)

    def query(self, question: Question, vector: Vector) -> Query:
        shares = dict.fromkeys(query_terms(question.search_text, self._frequencies), 1.0)
        if question.thread:
            shares = (
                dict.fromkeys(query_terms(" ".join(reversed(question.thread)), self._frequencies), _THREAD) | shares
            )
        return Query(vector, {term: shares[term] * weight for term, weight in self._rarities(list(shares)).items()})

    def pool(self, query: Query, intent: Intent, mentions: Mentions, at: float, known: Sequence[Passage]) -> Pool:
        """`known` are candidates that were found in another way. `at` is when the question is asked."""
        pool = Pool(passages=list(known))
        for source in self._sources:
            self._search(pool, source, query, intent, mentions, at)
        # A summary repeats its turns in fewer words, so only a question that ranges widely has a use for one.
        takes_summaries = intent.recent + intent.gather > _MAYBE
        found = {passage.key: passage for passage in pool.passages if takes_summaries or not _is_summary(passage)}
        return replace(pool, passages=[found[key] for key in sorted(found)])

    def rest_of_turns(self, passages: Sequence[Passage], known: set[int]) -> list[Passage]:
        """What else was said and shown in their turns, unless its key is `known`."""
        return [one for source in self._sources for one in self._around(source, passages, 0, known)]

    def _search(self, pool: Pool, source: Source, query: Query, intent: Intent, mentions: Mentions, at: float) -> None:
        owner, scope, passages = source.owner, source.scope, self._store.passages
        keys = self._find(source, query, scope, self._hits)
        for focus in _focuses(scope, intent, mentions):
            keys += self._find(source, query, focus, _FOCUSED_HITS)
        if not (hits := self._read(source, keys)):
            return
        if not scope.tags and 3 * sum("user" not in hit.tags for hit in hits) > len(hits):
            # Replies and files are longer than the user's own words, and crowd them out.
            own = self._find(source, query, replace(scope, tags=("user",)), self._hits // 2)
            hits += self._read(source, list(set(own) - set(keys)))
        best = [hits[place] for place in np.argsort(-Matcher(hits).roughly(query), kind="stable")[:_SEEDS]]
        more = []
        for lead, like_it in self._leads(best[:_LEADS]):
            if lead.kind == "dialogue" and not scope.tags:  # a change is seldom told in the words of the question
                later = replace(scope, since=max(timestamp(lead.at), scope.since or -np.inf), tags=("user",))
                more += self._find(source, like_it, later, _LATER_HITS)
        pages = self._named_pages(owner, mentions, best)
        found = [*hits, *self._read(source, list(set(more) - {hit.key for hit in hits}))]
        found += self._around(source, best, _REACH, {passage.key for passage in found})
        found += filter(scope.admits, passages.of_pictures(owner.key, pages))
        if intent.recent > _MAYBE and not mentions.periods and source is self._sources[0]:
            pool.latest = passages.latest_turns(scope, at, _LATEST_TURNS)
            found += filter(scope.admits, passages.said_in(owner.key, pool.latest))
        pool.passages += found
        pool.named_pages += pages

    def _find(self, source: Source, query: Query, scope: Scope, limit: int) -> list[int]:
        return self._store.index.search_text(source.owner, query.vector, query.terms, scope, limit)

    def _read(self, source: Source, keys: list[int]) -> list[Passage]:
        found = self._store.passages.by_key(source.owner.key, list(set(keys)))
        return [one for one in found if _is_searched(one) and source.scope.admits(one)]

    def _around(self, source: Source, seeds: Sequence[Passage], reach: int, known: set[int]) -> list[Passage]:
        own = [seed for seed in seeds if seed.owner == source.owner.key]
        return list(filter(source.scope.admits, self._store.passages.around(source.owner.key, own, reach, known)))

    def _leads(self, best: Sequence[Passage]) -> Iterator[tuple[Passage, Query]]:
        rarities = self._rarities(list({term for lead in best for term in lead.terms[:, 0].tolist()}))
        for lead in best:
            yield lead, Query(lead.vector, {term: rarities[term] for term in lead.terms[:, 0].tolist()})

    def _named_pages(self, owner: Owner, mentions: Mentions, best: list[Passage]) -> list[int]:
        """Pages of the files that are named, or else of the document that matches best and has such a page."""
        if not mentions.pages:
            return []
        named = [file.key for file in mentions.files]
        matching = dict.fromkeys(passage.file for passage in best if passage.page and passage.file)
        for files in [named] if named else [[file] for file in matching]:
            if pages := self._store.passages.numbered_pages(owner.key, files, mentions.pages):
                return pages
        return []

    def _rarities(self, terms: list[int]) -> dict[int, float]:
        frequencies = self._frequencies(terms)
        return {term: rarity(frequencies[term], self._passages) for term in terms}

    def _frequencies(self, terms: list[int]) -> Counter[int]:
        """Over all the sources, so that one ranking serves them."""
        counts = (Counter(self._store.passages.frequencies(source.owner.key, terms)) for source in self._sources)
        return sum(counts, Counter())


def _focuses(scope: Scope, intent: Intent, mentions: Mentions) -> Iterator[Scope]:
    """Narrower searches, so that what the question points at is not crowded out."""
    for period in mentions.periods:
        first, last = period.start.toordinal(), period.end.toordinal()
        yield replace(scope, days=(first, last))
        yield replace(
            scope, since_day=max(first, scope.since_day or first), until_day=min(last, scope.until_day or last)
        )
    if mentions.files:
        yield replace(scope, files=tuple(file.key for file in mentions.files))
    if intent.visual + intent.which_picture + intent.reading > _MAYBE and not scope.tags:
        yield replace(scope, tags=("image", "chart", "figure"))


def _is_searched(passage: Passage) -> bool:
    return passage.kind != "note" and passage.tags.isdisjoint((PROFILE, DIGEST))


def _is_summary(passage: Passage) -> bool:
    return passage.kind == "summary" and ENTRY not in passage.tags
