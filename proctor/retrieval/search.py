"""Hybrid retrieval: the index proposes, and the catalog supplies each passage with its surroundings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from proctor.costs.usage import Call
from proctor.retrieval.mentions import Mentions
from proctor.retrieval.question import Question
from proctor.retrieval.scoring import Query, own_scores
from proctor.retrieval.weights import Weights
from proctor.storage.embedder import BoundEmbedder
from proctor.storage.records import Owner, Passage
from proctor.storage.scope import Scope
from proctor.storage.statement_schema import PROFILE
from proctor.storage.store import Store
from proctor.text.bm25 import rarity
from proctor.text.terms import query_terms

REACH = 2


@dataclass(frozen=True)
class Pool:
    passages: list[Passage]
    named_pages: frozenset[int]  # keys of the pages that the question gives by number


@dataclass(frozen=True)
class Source:
    """One memory that a question may read, and the part of it that the filters leave."""

    owner: Owner
    scope: Scope


def build_query(
    question: Question, sources: Sequence[Source], store: Store, embedder: BoundEmbedder, weights: Weights
) -> tuple[Query, list[Call]]:
    """A follow-up borrows from its thread, at a lower weight than its own words."""

    def counted(terms: list[int]) -> Counter[int]:
        """Over all the sources, so that one ranking serves them."""
        return sum((Counter(store.passages.frequencies(source.owner.key, terms)) for source in sources), Counter())

    vector, calls = embedder.query(question.search_text or "photo")
    shares = dict.fromkeys(query_terms(question.search_text, counted), 1.0)
    if question.is_follow_up:
        thread = " ".join(reversed(question.thread))
        thread_vector, thread_calls = embedder.query(thread)
        mixed = (vector + question.leaning * thread_vector) / (1 + question.leaning)
        vector, calls = mixed.astype(np.float32), calls + thread_calls
        shares = dict.fromkeys(query_terms(thread, counted), weights.thread * question.leaning) | shares
    frequencies = counted(list(shares))
    passages = sum(source.owner.passages for source in sources)
    terms = {term: share * rarity(frequencies[term], passages) for term, share in shares.items()}
    return Query(vector, terms, frozenset(frequencies), passages), calls


def retrieve(
    query: Query, mentions: Mentions, tags: tuple[str, ...], sources: Sequence[Source], store: Store, weights: Weights
) -> Pool:
    """`tags` are the modalities that the question leans to; each gets a search of its own, as does what it names."""
    pools = [_search(query, mentions, tags, source, store, weights) for source in sources]
    pages = frozenset(page for pool in pools for page in pool.named_pages)
    return Pool([passage for pool in pools for passage in pool.passages], pages)


def _search(
    query: Query, mentions: Mentions, tags: tuple[str, ...], source: Source, store: Store, weights: Weights
) -> Pool:
    owner, scope = source.owner, source.scope
    known = {term: weight for term, weight in query.terms.items() if term in query.known}
    focuses = [replace(scope, days=days) for days in mentions.days]
    if mentions.files:
        focuses.append(replace(scope, files=tuple(file.key for file in mentions.files)))
    if tags and not scope.tags:
        focuses.append(replace(scope, tags=tags))
    keys = store.index.search_text(owner, query.vector, known, scope, weights.hits)
    for focus in focuses:
        keys += store.index.search_text(owner, query.vector, known, focus, weights.focused_hits)
    hits = [hit for hit in store.passages.by_key(owner.key, list(set(keys))) if hit.kind != "note"]
    seeds = [hits[place] for place in np.argsort(-own_scores(query, hits, weights), kind="stable")[: weights.seeds]]
    pages = _named_pages(mentions, seeds, owner, store)
    more = store.passages.around(owner.key, seeds, REACH, set(keys)) + store.passages.of_pictures(owner.key, pages)
    pool = {passage.key: passage for passage in (*hits, *more) if scope.admits(passage) and PROFILE not in passage.tags}
    kept = [pool[key] for key in sorted(pool) if weights.uses_summaries or pool[key].kind != "summary"]
    return Pool(kept, frozenset(pages))


def _named_pages(mentions: Mentions, seeds: list[Passage], owner: Owner, store: Store) -> list[int]:
    """Pages of the files that are named, or else of the document that matches best and has such a page."""
    if not mentions.pages:
        return []
    named = [file.key for file in mentions.files]
    matching = dict.fromkeys(seed.file for seed in seeds if seed.page and seed.file)
    for files in [named] if named else [[file] for file in matching]:
        if pages := store.passages.numbered_pages(owner.key, files, mentions.pages):
            return pages
    return []
