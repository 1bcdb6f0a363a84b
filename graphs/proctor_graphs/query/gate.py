"""The query graph's nodes that decide what is worth sending: nothing, some text, or pixels too."""

from dataclasses import replace

from proctor.ledger.records import NOTHING_RELEVANT
from proctor.retrieval.excerpts import with_excerpts
from proctor.retrieval.exchanges import Exchanges
from proctor.retrieval.facts import facts_of
from proctor.retrieval.pictures import with_its_picture_whole
from proctor.retrieval.profile import standing
from proctor.retrieval.recipes import Enclosures, Remark
from proctor.retrieval.rerank import Ranked
from proctor.retrieval.secrets import without_stray_secrets
from proctor.routing.anchors import DOUBTFUL, LOOKS_UP
from proctor.routing.calibration import falls_short
from proctor.routing.judge import RELEVANT, Verdict
from proctor.routing.reasons import LONG_HISTORY, NOTHING_TO_ATTACH, TEXT_SUFFICIENT, reason_for_picture
from proctor.storage.provenance import Provenance, read_provenance
from proctor.text.terms import identifiers, term_id
from proctor.visual.notes import pays
from proctor.visual.overflow import left_out
from proctor.visual.search import VisualSearch
from proctor.visual.typesetter import PageStyle
from proctor_graphs.parts import Parts
from proctor_graphs.query.parcels import Packer, text_budget
from proctor_graphs.query.state import QueryRequest, QueryState

_WORTH_A_LOOK = 0.1  # the chance of needing a picture above which the message is compared with pixels
_SURE = 0.9  # below this chance of relevance, less and less of the budget is used
_LIKELY = 0.55
_CLEARLY_SHOWN = 0.095  # cosine of a message and a photo that shows what it describes
_LOOKUP_WORDS = 6  # a message this short, whose identifier the best passage has, is answered by that passage
_LONG_QUESTION = 20  # words
_ADVICE = 0.35
_GATHERS = 0.12
_SPARE = 200  # tokens; while there is more room for text than this, no note is needed
_OVERFLOW = 20  # passages


class Gate:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._judge, self._weights = parts, parts.settings.judge, parts.settings.weights
        self._search = VisualSearch(parts.store, parts.encoders, self._weights)

    def judge_evidence(self, state: QueryState) -> QueryState:
        request, signals, found = state["request"], state["signals"], QueryState()
        verdict = self._verdict(state, self._judge.assess(signals))
        in_doubt = signals.picture and signals.picture.kind == "image" and verdict.picture > _WORTH_A_LOOK
        if in_doubt and not (state["question"].images or obstacle_to_pixels(request)):
            found["sighting"] = sighting = self._search.by_words(state["question"], state["pictures"], state["sources"])
            signals = replace(signals, likeness=sighting.likeness)
            if (signals.likeness or 0.0) >= _CLEARLY_SHOWN and signals.purposes.impersonal < 0.5:
                found["anchor"] = "it describes a photo"
            verdict = self._verdict(state | found, self._judge.assess(signals))
        return found | {"signals": signals, "verdict": verdict}

    def pack(self, state: QueryState) -> QueryState:
        """From here on a score is the chance that anything is relevant, times the passage's share of the best rank."""
        packer = self._with_profile(state)
        if "verdict" not in state:
            return {"packer": packer, "parcel": packer()}
        request, relevant, weights = state["request"], state["verdict"].relevant, self._weights
        top = state["ranked"][0].score
        ranked = [
            replace(
                item, score=relevant * (1.0 if item.score >= top else max(0.0, item.score / top) if top > 0 else 0.0)
            )
            for item in state["ranked"]
        ]
        ranked = Exchanges(ranked).with_replies(with_its_picture_whole(ranked), weights.replied_to)
        is_whole, fills = state["is_whole_file"], request.policy.fill_budget
        unseen = [item for item in ranked if not (request.in_view and request.in_view.has_text(item.passage))]
        unseen = unseen if self._is_relevant(state) and not request.only_pictures else []
        unseen = unseen if fills or is_whole else without_stray_secrets(unseen, state["query"])
        floor = 0.0 if fills else relevant * self._least_share(state)
        share = 1.0 if fills else min(1.0, relevant / _SURE) ** 2
        quotable = unseen if is_whole or fills else with_excerpts(unseen, state["query"], floor, weights)
        shared = [source.owner.key for source in state["sources"] if source.owner.name != request.user]
        passages = [item.passage for item in (*ranked[: weights.contenders], *state["pictures"], *packer.profile)]
        provenance = read_provenance(self._parts.store.database, passages, shared)
        packer = replace(packer, ranked=quotable, provenance=provenance, floor=floor, share=share, weights=weights)
        parcel = packer()
        if is_whole and len(parcel.recipe["passages"]) < len(unseen):
            parcel = packer(enclosures=Enclosures([Remark("part", ranked[0].passage)]))
        if unseen and unseen[0].score >= floor and not parcel.recipe["passages"]:
            state["log"].warnings.append(f"No passage fits a budget of {request.budget} tokens. Raise the budget.")
        return {"ranked": ranked, "packer": packer, "parcel": parcel, "unsent": left_out(unseen, parcel.packed.items)}

    def decide(self, state: QueryState) -> QueryState:
        if "verdict" not in state:
            return {"wants_pixels": False}
        request, policy, relevant = state["request"], state["request"].policy, state["verdict"].relevant
        if not self._is_relevant(state):
            return {"confidence": round(1 - relevant, 4), "reason": NOTHING_RELEVANT, "wants_pixels": False}
        overflow = sum(item.score for item in state["unsent"][:_OVERFLOW]) / _OVERFLOW / max(relevant, 1e-6)
        signals = replace(state["signals"], left_out=overflow)
        verdict = self._verdict(state, self._judge.assess(signals))
        confidence, doubt = verdict.confidence, self._doubt(state, verdict)
        wants_pixels, threshold = falls_short(confidence, policy, self._parts.store.database)
        reason = doubt or NOTHING_TO_ATTACH if wants_pixels else TEXT_SUFFICIENT
        if policy.mode == "always" and not (wants_pixels and doubt):
            wants_pixels, reason = True, "policy_always"
        elif not wants_pixels and confidence < policy.threshold:
            reason = "escalation_target"
        wants_pixels = wants_pixels and reason != NOTHING_TO_ATTACH
        if wants_pixels and (obstacle := obstacle_to_pixels(request)):
            wants_pixels, reason = False, obstacle
        judged: QueryState = {"signals": signals, "verdict": verdict, "confidence": confidence, "threshold": threshold}
        return judged | {"doubt": doubt, "reason": reason, "wants_pixels": wants_pixels}

    def _with_profile(self, state: QueryState) -> Packer:
        """A packer that holds the asker's pins, and the standing facts and wishes that bear on the message."""
        request, owner, store = state["request"], state.get("owner"), self._parts.store
        budget = max(request.budget, request.file_budget * state.get("is_whole_file", False))
        packer = Packer(budget=text_budget(budget, self._parts.prices.image_rule(request.reader)))
        if owner is None or request.only_pictures or not request.with_profile:
            return packer
        facts, own = facts_of(owner.key, store), [one for one in state.get("sources", []) if one.owner.key == owner.key]
        profile = [Ranked(pin, 1.0) for pin in facts.pins]
        if own:
            purposes, weights = state["purposes"], self._weights
            has_text = "verdict" in state and state["verdict"].relevant >= _SURE and bool(state["query"].known)
            is_lookup = has_text and purposes.request + purposes.impersonal + purposes.chat < _ADVICE
            allowance = min(weights.profile_in_lookup if is_lookup else weights.profile, packer.budget // 4)
            is_choosy = has_text and purposes.request < 0.5  # an errand may depend on any fact, whatever else it needs
            profile += standing(
                state["question"].search_text,
                state["query"],
                own[0].scope,
                store,
                allowance,
                least=weights.surely_useful * is_choosy,
                only_wishes=is_lookup or purposes.pleasantry >= 0.5,
            )
        profile = [item for item in profile if not (request.in_view and request.in_view.has_text(item.passage))]
        wishes = {fact.passage.key for fact in facts.all if fact.is_wish} if profile else set()
        return replace(packer, profile=profile, wishes=wishes, provenance=Provenance(users={owner.key: owner.name}))

    def _least_share(self, state: QueryState) -> float:
        """Of the best score, that a passage needs to be quoted."""
        weights, best, signals = self._weights, state["ranked"][0], state["signals"]
        least = weights.least_share - weights.per_word * min(signals.words, _LONG_QUESTION)
        least += weights.when_unsure * (1 - state["verdict"].relevant) + weights.when_answered * signals.answered
        least += weights.when_covered * signals.coverage * (signals.reranked is None)
        if self._gathers(state):
            return least * weights.wide_floor
        codes = [term_id(code) for code in identifiers(state["question"].search_text)]
        if codes and signals.words <= _LOOKUP_WORDS and set(codes) <= set(best.passage.terms[:, 0].tolist()):
            return max(least, weights.exact_floor)
        return least * weights.wide_floor if best.passage.kind == "page" and not best.named else least

    def _verdict(self, state: QueryState, verdict: Verdict) -> Verdict:
        if state["question"].images:
            return Verdict(1.0, picture=1.0)
        if state["is_whole_file"]:
            return Verdict(1.0, complete=verdict.complete)
        least = 0.0 if state["anchor"] is None else _LIKELY if state["anchor"] in DOUBTFUL else _SURE
        relevant = max(verdict.relevant, least, _LIKELY * state["request"].is_search)
        if state["anchor"] == LOOKS_UP and verdict.relevant < RELEVANT:
            return Verdict(relevant, complete=verdict.complete)  # a guess is worth a few lines, and no picture
        return replace(verdict, relevant=relevant, picture=verdict.picture * min(1.0, relevant / _SURE))

    def _doubt(self, state: QueryState, verdict: Verdict) -> str | None:
        """What pixels would be sent for, whether or not they are. None if the text is doubtful, and none would help."""
        if state["question"].images:
            return "question_image"
        if 1 - verdict.complete > verdict.picture and not state["request"].only_pictures:
            is_full = state["packer"].budget - state["parcel"].packed.tokens <= _SPARE
            if self._gathers(state) and is_full and state["unsent"] and self._takes_notes(state["request"]):
                return LONG_HISTORY
            if verdict.confidence < 0.5 and verdict.picture < 0.5:
                return None
        return reason_for_picture(state["signals"], verdict)

    def _is_relevant(self, state: QueryState) -> bool:
        return state["verdict"].relevant >= RELEVANT or state["request"].wants_anything

    def _gathers(self, state: QueryState) -> bool:
        bias = state["bias"]
        return (
            bool(bias.overview or bias.broad or state["purposes"].gather >= _GATHERS)
            and state["verdict"].relevant > 0.5
        )

    def _takes_notes(self, request: QueryRequest) -> bool:
        fits = request.policy.max_image_side >= max(PageStyle().size)
        return self._parts.settings.notes and fits and pays(self._parts.prices.page_rule(request.reader))


def obstacle_to_pixels(request: QueryRequest) -> str | None:
    if request.policy.mode == "never" or request.policy.max_images == 0:
        return "policy_never"
    return None if request.reader_sees else "reader_has_no_vision"
