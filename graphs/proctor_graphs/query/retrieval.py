"""The query graph's first nodes, which find and rank text. None of them reads image bytes or runs a vision model."""

from dataclasses import replace
from functools import partial

import numpy as np

from proctor.errors import ModelError
from proctor.ingest.documents import requoted
from proctor.retrieval.entries import successors
from proctor.retrieval.intents import Intent
from proctor.retrieval.mentions import find_mentions
from proctor.retrieval.profile import Profile
from proctor.retrieval.ranking import Ranked, features_of, rank
from proctor.retrieval.search import Pool, Search, Source
from proctor.retrieval.whole_files import whole_file
from proctor.retrieval.withholding import stray_credentials
from proctor.storage.echoes import echoes_among, sources_of
from proctor.storage.records import Owner, timestamp
from proctor_graphs.parts import Parts
from proctor_graphs.query.state import InView, QueryRequest, QueryState, RunLog

_LEAST_CONTENDERS, _SHORT_PASSAGE = 60, 25  # so many are kept, or one for every so many tokens of the budget


class Retrieval:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._store, self._classifier = parts, parts.store, parts.classifier

    def understand(self, state: QueryState) -> QueryState:
        """Whose memories may be read, what the message is for, and what it names."""
        request, log, text = state["request"], state["log"], state["request"].question.search_text or "photo"
        owner = self._store.passages.owner(request.user)
        sources = self._sources(request, log, owner)
        vector, calls = self._parts.embedder.query(text) if sources else (None, [])
        found: QueryState = {"sources": sources, "question": request.question}
        if owner:
            found |= {"owner": owner, "profile": self._parts.profiles.of(owner)}
        if vector is None:
            return found | {"intent": Intent(recall=1.0)}
        meaning = self._classifier.encode(text, vector)
        question = self._classifier.with_thread(request.question, meaning)
        intent = self._classifier.intent(meaning, text)
        if question.thread:
            thread_vector, thread_calls = self._parts.embedder.query(" ".join(reversed(question.thread)))
            vector, calls = (vector + thread_vector) / np.float32(2), calls + thread_calls
            meaning = self._classifier.encode(question.with_thread)
        log.calls.extend(calls)
        if self._parts.modality_model:
            try:
                intent = self._parts.modality_model.steer(intent, text, log.calls)
            except ModelError as error:
                log.warnings.append(f"The question's modality was judged by the built-in classifier. {error}")
        query = Search(self._store, sources).query(question, vector)
        mentions = find_mentions(question, intent, [source.owner.key for source in sources], self._store.passages)
        return found | {
            "question": question,
            "meaning": meaning,
            "intent": intent,
            "query": query,
            "mentions": mentions,
        }

    def retrieve(self, state: QueryState) -> QueryState:
        request, sources = state["request"], state["sources"]
        if not sources:
            return {"pool": Pool()}
        is_own = sources[0].owner.name == request.user
        lasting = state["profile"].nearest(state["meaning"], sources[0].scope) if is_own else []
        search = Search(self._store, sources, _contenders(request))
        pool = search.pool(state["query"], state["intent"], state["mentions"], timestamp(request.question.at), lasting)
        if state["question"].thread and request.in_view:
            pool = _beyond_the_thread(pool, request.in_view)
        return {"pool": pool}

    def rank(self, state: QueryState) -> QueryState:
        request, pool, sources = state["request"], state["pool"], state["sources"]
        if not pool.passages:
            return {"ranked": []}
        query, intent, mentions = state["query"], state["intent"], state["mentions"]
        chances = state.get("profile", Profile()).lasting
        lasting = np.array([chances.get(passage.key, 0.0) for passage in pool.passages])
        features = features_of(pool, query, intent, mentions, lasting, self._classifier.telling(pool.passages, lasting))
        ranked = rank(pool, features, self._parts.settings.weights["passages"], mentions)
        budget = max(request.budget, request.file_budget)
        whole = whole_file(query, intent, mentions, ranked, sources[0], self._store, budget)
        ranked = _contending(ranked, intent, _contenders(request))
        passages = [item.passage for item in ranked]
        later = {key: more for one in sources for key, more in successors(passages, one.scope, self._store).items()}
        turns = {passage.turn for passage in passages if passage.kind != "page"}
        around = [passage for passage in pool.passages if passage.turn in turns]
        around += Search(self._store, sources).rest_of_turns(passages, {passage.key for passage in pool.passages})
        guessed = [] if mentions.files or intent.whole_file > 0.5 else whole  # "this email" may be one that is pasted
        around = list({passage.key: passage for passage in (*passages, *around, *guessed)}.values())
        withheld = echoes_among(self._store, around, [source.owner.key for source in sources])
        withheld |= {passage.key for passage in requoted(around)}
        named = {item.passage.key for item in ranked if item.named}
        withheld |= stray_credentials(around, named, query, partial(self._classifier.similarities, state["meaning"]))
        return {
            "features": features,
            "ranked": self._sources_first([item for item in ranked if item.passage.key not in withheld]),
            "surroundings": [passage for passage in around if passage.key not in withheld],
            "withheld": [passage for passage in around if passage.key in withheld],
            "companions": later,
            "whole_file": [
                Ranked(one, ranked[0].score, named=True) for one in whole if not (guessed and one.key in withheld)
            ],
        }

    def _sources_first(self, ranked: list[Ranked]) -> list[Ranked]:
        """A reply that was written from memory matches the question better than its source does, but never leads it."""
        given = sources_of(self._store, (item.passage for item in ranked))
        scores = {item.passage.key: item.score for item in ranked}

        def capped(item: Ranked) -> Ranked:
            sources = given.get(item.passage.turn or 0, set()) & scores.keys()
            return (
                replace(item, score=min(item.score, 0.99 * max(map(scores.__getitem__, sources)))) if sources else item
            )

        return sorted(map(capped, ranked), key=lambda item: (not item.named, -item.score)) if given else ranked

    def _sources(self, request: QueryRequest, log: RunLog, own: Owner | None) -> list[Source]:
        """The asker's memory first. A session is the asker's own, so it does not narrow what is shared."""
        sources = []
        for user in (request.user, *request.shared):
            is_own = user == request.user
            owner = own if is_own else self._store.passages.owner(user)
            filters = request.filters if is_own else replace(request.filters, session=None)
            if owner is None or not owner.passages:
                if not is_own:
                    log.warnings.append(f"The shared memory {user!r} is empty. Check its name.")
            elif (scope := filters.scope(owner, self._store)) is None:
                log.warnings.append(f"This user has no session named {filters.session!r}.")
            else:
                self._warn_of_unread(log, owner.key)
                sources.append(Source(owner, scope))
        return sources

    def _warn_of_unread(self, log: RunLog, owner: int) -> None:
        waiting, failed = self._store.queue.unread_pictures(owner)
        if waiting:
            log.warnings.append(f"{waiting} picture(s) or page(s) are still being read. flush() waits for them.")
        if failed:
            log.warnings.append(f"{failed} picture(s) or page(s) could not be read. `proctor jobs` says why.")


def _contenders(request: QueryRequest) -> int:
    return max(_LEAST_CONTENDERS, request.budget // _SHORT_PASSAGE)


def _contending(ranked: list[Ranked], intent: Intent, most: int) -> list[Ranked]:
    """The best, and further ones that have another use: pictures, and what would go on a note."""
    most *= 2 if intent.gather > 0.5 else 1
    return ranked[:most] + [item for item in ranked[most:] if item.passage.size and item.passage.ordinal == 0][:10]


def _beyond_the_thread(pool: Pool, in_view: InView) -> Pool:
    """A follow-up is searched with its thread's words, which match themselves best. A picture keeps its own."""
    with_pictures = {passage.turn for passage in pool.passages if passage.size}
    kept = [
        passage
        for passage in pool.passages
        if passage.kind != "dialogue" or passage.turn in with_pictures or not in_view.has_text(passage)
    ]
    return replace(pool, passages=kept)
