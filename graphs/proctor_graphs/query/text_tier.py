"""The query graph's nodes that find and rank text. None of them reads image bytes or runs a vision model."""

from dataclasses import replace

from proctor.errors import ModelError
from proctor.retrieval.bias import Bias, CueDetector, UnusableReplyError
from proctor.retrieval.mentions import find_mentions
from proctor.retrieval.neighbours import with_surroundings
from proctor.retrieval.pairs import read_pairs, with_pairs
from proctor.retrieval.pictures import likeliest_pictures
from proctor.retrieval.precedence import with_precedence
from proctor.retrieval.purposes import purposes_of, reads_as_english
from proctor.retrieval.rerank import Ranked, favoured_tags, rerank, scaled
from proctor.retrieval.scoring import relevance
from proctor.retrieval.search import Pool, Source, build_query, retrieve
from proctor.retrieval.variety import vary
from proctor.retrieval.whole_files import whole_file
from proctor.routing.anchors import anchor, reference_anchor
from proctor.routing.signals import read_signals
from proctor.storage.records import Owner
from proctor_graphs.parts import Parts
from proctor_graphs.query.state import InView, QueryRequest, QueryState, RunLog

_SURELY_IDLE = 0.02  # below this chance of relevance, the reranker is not asked
_STANDS_ALONE = 0.8  # small talk, a general question and a request for everything lean on nothing said before
_MAYBE_VISUAL = 0.2


class TextTier:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._store, self._weights = parts, parts.store, parts.settings.weights

    def detect_bias(self, state: QueryState) -> QueryState:
        question, log = state["request"].question, state["log"]
        purposes = purposes_of(question.search_text)
        found: QueryState = {"purposes": purposes, "bias": Bias()}
        stands_alone = purposes.impersonal + purposes.gather > _STANDS_ALONE
        found["question"] = replace(question, thread=()) if stands_alone else question
        if not self._weights.uses_bias:
            return found
        try:
            bias, calls = self._parts.detector.detect(question.search_text)
        except ModelError as error:
            log.warnings.append(f"The question's modality was judged from its words alone. {error}")
            bias, _ = CueDetector().detect(question.search_text)
            calls = [error.call] if isinstance(error, UnusableReplyError) else []
        log.calls.extend(calls)
        return found | {"bias": bias}

    def retrieve(self, state: QueryState) -> QueryState:
        request, log, question, weights = state["request"], state["log"], state["question"], self._weights
        owner = self._store.passages.owner(request.user)
        found: QueryState = {"owner": owner} if owner else {}
        if not (sources := self._sources(request, log, owner)):
            return found
        query, calls = build_query(question, sources, self._store, self._parts.embedder, weights)
        log.calls.extend(calls)
        mentions = find_mentions(question, [source.owner.key for source in sources], self._store.passages)
        tags = tuple(favoured_tags(state["bias"], weights)) or ("image",) * (state["purposes"].visual > _MAYBE_VISUAL)
        pool = retrieve(query, mentions, tags, sources, self._store, weights)
        if question.is_follow_up and request.in_view:
            pool = _beyond_the_thread(pool, request.in_view)
        return found | {"sources": sources, "query": query, "mentions": mentions, "pool": pool}

    def rerank(self, state: QueryState) -> QueryState:
        """Cheap signals come first, and the reranker reads only where they leave doubt."""
        request, question, pool, weights = state["request"], state["question"], state["pool"], self._weights
        query, bias, purposes, mentions = state["query"], state["bias"], state["purposes"], state["mentions"]
        scores = scaled(with_surroundings(relevance(query, pool.passages, weights), pool.passages, bias, weights))
        retrieved = sorted(map(Ranked, pool.passages, scores.tolist()), key=lambda item: -item.score)
        ranked = (
            rerank(pool, scores, question.search_text, bias, mentions, weights) if weights.uses_rerank else retrieved
        )
        budget = max(request.budget, request.file_budget)
        whole = whole_file(question, bias, mentions, ranked, state["sources"][0], self._store, budget)
        reason = "it is about a whole file" if whole else anchor(question, query, bias, purposes, mentions, ranked)
        is_choosy = not (request.wants_anything or request.is_search)
        if is_choosy and not reason:
            best, own = ranked[0].passage, state.get("owner")
            reason = reference_anchor(purposes, best, is_shared=own is None or best.owner != own.key)
        pictures = likeliest_pictures(ranked, weights)
        signals = read_signals(query, purposes, bias, ranked, pictures, {})
        verdict = self._parts.settings.judge.assess(signals)
        is_idle = verdict.relevant < _SURELY_IDLE and is_choosy and not reason
        is_plain = verdict.relevant > 1 - _SURELY_IDLE and max(verdict.picture, purposes.gather) < _SURELY_IDLE
        if not (is_idle or whole or (is_plain and signals.coverage >= weights.plain_coverage)) and (
            pairs := self._pairs(state, ranked, pictures)
        ):
            ranked = with_pairs(ranked, pairs, weights)
            pictures = likeliest_pictures(ranked, weights)
            signals = read_signals(query, purposes, bias, ranked, pictures, pairs)
        return {
            "retrieved": [(item.passage.key, item.score) for item in retrieved],
            "ranked": [Ranked(one, 1.0, named=True) for one in whole] or self._ordered(state, ranked),
            "is_whole_file": bool(whole),
            "pictures": pictures,
            "signals": signals,
            "anchor": reason,
        }

    def _pairs(self, state: QueryState, ranked: list[Ranked], pictures: list[Ranked]) -> dict[int, float]:
        question, reranker = state["question"], self._parts.settings.reranker
        if reranker is None or not all(map(reads_as_english, (question.search_text, ranked[0].passage.text))):
            return {}
        try:
            return read_pairs(question.with_thread, ranked, pictures, reranker, self._weights)
        except ModelError as error:
            state["log"].warnings.append(f"The question was judged without the reranker. {error}")
            return {}

    def _ordered(self, state: QueryState, ranked: list[Ranked]) -> list[Ranked]:
        """What is true now goes first, and each next passage adds something."""
        query, bias, mentions, weights = state["query"], state["bias"], state["mentions"], self._weights
        if not weights.uses_rerank:
            return ranked
        for source in state["sources"]:
            text = state["question"].search_text
            ranked = with_precedence(ranked, text, query, bias, mentions, source.scope, self._store, weights) or ranked
        return vary(ranked, query, weights)

    def _sources(self, request: QueryRequest, log: RunLog, own: Owner | None) -> list[Source]:
        """The asker's memory first. A session is the asker's own, so it does not narrow what is shared."""
        sources = []
        for user in (request.user, *request.shared):
            is_own = user == request.user
            owner = own if is_own else self._store.passages.owner(user)
            filters = request.filters if is_own else replace(request.filters, session=None)
            if owner is None or not owner.passages:
                log.warnings += [f"The shared memory {user!r} is empty. Check its name."] * (not is_own)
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


def _beyond_the_thread(pool: Pool, in_view: InView) -> Pool:
    """A follow-up is searched with its thread's words, which match themselves best. A picture keeps its own."""
    with_pictures = {passage.turn for passage in pool.passages if passage.size}
    kept = [
        passage
        for passage in pool.passages
        if passage.kind != "dialogue" or passage.turn in with_pictures or not in_view.has_text(passage)
    ]
    return replace(pool, passages=kept)
