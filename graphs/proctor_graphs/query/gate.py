"""The query graph's nodes that choose a rung of the cascade: pins, the profile, a budget of text, or pixels too."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import filterfalse

from proctor.errors import ModelError
from proctor.ledger.records import NOTHING_RELEVANT
from proctor.retrieval.exchanges import Exchanges
from proctor.retrieval.packing import Packer, tokens_of
from proctor.retrieval.pictures import is_photo
from proctor.retrieval.profile import Profile
from proctor.retrieval.ranking import Ranked
from proctor.retrieval.withholding import is_secret
from proctor.routing.calibration import falls_short
from proctor.routing.judge import RELEVANT, Verdict
from proctor.routing.signals import best_pair, picture_signals, read_signals
from proctor.storage.provenance import read_provenance
from proctor.storage.records import DISMISSED, Passage
from proctor.visual.notes import pays
from proctor.visual.overflow import drawable
from proctor.visual.search import VisualSearch
from proctor.visual.typesetter import PageStyle
from proctor_graphs.parts import Parts
from proctor_graphs.query.state import QueryRequest, QueryState

NOTHING_TO_ATTACH, LONG_HISTORY = "nothing_to_attach", "long_history"

_SURELY_SMALL_TALK, _PERHAPS = 0.8, 0.15
_WORTH_A_LOOK = 0.05  # the chance of needing a picture above which the slower models are asked
_SLIGHT = 0.25  # a smaller chance does not explain why the text is doubtful
_FOR_ANYONE, _FOR_WISHES, _ONE_WISH = 170, 120, 40  # tokens
_FOR_A_REQUEST = 0.54  # of the budget
_BESIDE_PRINT = 0.5  # the share of the budget that is used when a chart or a receipt leads
_AROUND_PRINT = 250  # tokens, at least, beside its own text
_BY_KIND = {"image": "visual_detail", "chart": "chart_values", "page": "page_figure"}


class Gate:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._judge = parts, parts.settings.judge
        self._search = VisualSearch(parts.store, parts.encoders, parts.settings.weights["pictures"])

    def judge_evidence(self, state: QueryState) -> QueryState:
        """The reranker and the picture encoder run only if a picture may be needed."""
        request, question, query, ranked = state["request"], state["question"], state["query"], state["ranked"]
        sighting, asker = self._search.by_text(ranked), state["owner"].key if "owner" in state else 0
        classifier, meaning = self._parts.classifier, state["meaning"]
        signals = read_signals(query, meaning, state["intent"], ranked, sighting.pictures, classifier, asker)
        verdict = self._judge.assess(signals)
        may_look = sighting.pictures and not (question.images or obstacle_to_pixels(request))
        if may_look and verdict.picture > _WORTH_A_LOOK:
            sighting = self._search.by_words(question, ranked, state["sources"])
            picture, likeness = sighting.pictures[0], sighting.cosines.get(sighting.pictures[0].passage.picture or 0)
            signals = replace(signals, picture=picture_signals(picture, query, ranked), likeness=likeness)
            signals = replace(signals, reranked=self._reranked(state))
            verdict = self._judge.assess(signals)
        return {"sighting": sighting, "signals": signals, "verdict": _as_told(state, verdict)}

    def pack(self, state: QueryState) -> QueryState:
        request, rung = state["request"], _rung(state)
        packer = self._packer(state, rung)
        packed = packer.pack()
        if rung == "text" and packer.ranked and len(packed.quotes) <= len(packer.profile):
            state["log"].warnings.append(f"No passage fits a budget of {request.budget} tokens. Raise the budget.")
        return {"rung": rung, "packer": packer, "packed": packed}

    def decide(self, state: QueryState) -> QueryState:
        if "verdict" not in state:
            reason = NOTHING_RELEVANT if state.get("withheld") else "nothing_remembered"
            return {"confidence": 0.0, "reason": reason, "wants_pixels": False}
        request, policy = state["request"], state["request"].policy
        sent = {one.key for quote in state["packed"].quotes for one in (quote.passage, *quote.repeats)}
        share = sum(item.score for item in state["ranked"] if item.passage.key in sent or _sees(request, item.passage))
        signals = replace(state["signals"], sent=min(share, 1.0))
        verdict = _as_told(state, self._judge.assess(signals))
        judged: QueryState = {"signals": signals, "verdict": verdict, "confidence": verdict.confidence}
        if state["rung"] != "text":
            return judged | {"reason": NOTHING_RELEVANT, "wants_pixels": False}
        doubt = self._doubt(state, verdict)
        wants_pixels, threshold = falls_short(verdict.confidence, policy, self._parts.store.database)
        if wants_pixels and doubt:
            reason = doubt
        elif policy.mode == "always":
            wants_pixels, reason = True, "policy_always"
        elif wants_pixels:
            wants_pixels, reason = False, NOTHING_TO_ATTACH
        else:
            reason = "escalation_target" if verdict.confidence < policy.threshold else "text_sufficient"
        if wants_pixels and (obstacle := obstacle_to_pixels(request)):
            wants_pixels, reason = False, obstacle
        return judged | {"threshold": threshold, "doubt": doubt, "reason": reason, "wants_pixels": wants_pixels}

    def _reranked(self, state: QueryState) -> float | None:
        if (reranker := self._parts.settings.reranker) is None:
            return None
        try:
            return best_pair(state["question"].with_thread, state["ranked"], reranker)
        except ModelError as error:
            state["log"].warnings.append(f"The question was judged without the reranker. {error}")
            return None

    def _packer(self, state: QueryState, rung: str) -> Packer:
        request, whole, ranked = state["request"], state.get("whole_file", []), state["ranked"]
        budget = max(request.budget, request.file_budget) if whole else request.budget
        budget = int(budget / self._parts.prices.image_rule(request.reader).text_factor)  # in the tokens that we count
        profile, wishes = self._profile(state, rung)
        if rung == "pins" or request.only_pictures:
            ranked = []
        elif rung == "profile":
            best = ranked[0] if state["verdict"].relevant > _PERHAPS else None  # it may have been answered before
            ranked = [
                item for item in ranked if DISMISSED not in item.passage.tags and (item is best or _is_own_word(item))
            ]
            may_matter = min(1.0, 2 * max(state["intent"].personal, 2 * state["verdict"].relevant ** 2))
            allowance = _FOR_ANYONE + max(_FOR_A_REQUEST * budget - _FOR_ANYONE, 0) * may_matter
            budget = min(budget, round(allowance) + sum(tokens_of(passage.text) + 2 for passage in profile))
        elif _print_leads(state) and not request.policy.fill_budget:
            own = (item.passage for item in ranked if item.passage.picture == ranked[0].passage.picture)
            budget = min(
                budget, max(round(_BESIDE_PRINT * budget), _AROUND_PRINT + sum(tokens_of(one.text) for one in own))
            )
        weight = state["verdict"].relevant if "verdict" in state else 1.0
        ranked, first = ([one for one in some if not _sees(request, one.passage)] for some in (ranked, wishes + whole))
        around = [one for one in state.get("surroundings", []) if not _sees(request, one)]
        quotable = [*profile, *around, *(item.passage for item in first)]
        shared = [source.owner.key for source in state["sources"] if source.owner.name != request.user]
        provenance = read_provenance(self._parts.store.database, quotable, shared)
        return Packer(
            today=request.question.at.date(),
            budget=budget,
            ranked=ranked,
            profile=profile,
            first=first,
            provenance=replace(provenance, tables=self._parts.tables.describe(item.passage for item in first + ranked)),
            companions=state.get("companions", {}),
            exchanges=Exchanges(around),
            withheld=state.get("withheld", []),
            weight=weight,
            says_if_more=rung == "text",
        )

    def _profile(self, state: QueryState, rung: str) -> tuple[list[Passage], list[Ranked]]:
        """The asker's pins and digest, and as many of their wishes as the allowance holds."""
        request, profile = state["request"], state.get("profile", Profile())
        if request.only_pictures or not request.with_profile:
            return [], []
        scope = next((source.scope for source in state["sources"] if source.owner.name == request.user), None)
        if scope is None or rung == "pins":
            return list(profile.pins), []
        digest = _within(request.budget // 2, filter(scope.admits, profile.digest if request.with_digest else ()))
        room = min(_FOR_WISHES, request.budget // (16 if rung == "text" else 4))
        wishes = _within(max(room, min(_ONE_WISH, request.budget // 4)), filterfalse(is_secret, profile.wishes(scope)))
        return [*profile.pins, *digest], [Ranked(wish, 0.0) for wish in wishes]

    def _doubt(self, state: QueryState, verdict: Verdict) -> str | None:
        """What pixels would be sent for, whether or not they are. None if none would help."""
        request, intent, picture = state["request"], state["intent"], state["signals"].picture
        if state["question"].images:
            return "question_image"
        if verdict.picture < _SLIGHT and not request.only_pictures:
            if intent.gather > 0.5 and self._takes_notes(request) and any(map(drawable, state["packed"].left_out)):
                return LONG_HISTORY
            return "weak_evidence" if picture and verdict.confidence >= 0.5 else None
        return "unclear_picture" if intent.which_picture > 0.5 or not picture else _BY_KIND[picture.kind]

    def _takes_notes(self, request: QueryRequest) -> bool:
        fits = request.policy.max_image_side >= max(PageStyle().size)
        return self._parts.settings.notes and fits and pays(self._parts.prices.page_rule(request.reader))


def obstacle_to_pixels(request: QueryRequest) -> str | None:
    if request.policy.mode == "never" or request.policy.max_images == 0:
        return "policy_never"
    return None if request.reader_sees else "reader_has_no_vision"


def _as_told(state: QueryState, verdict: Verdict) -> Verdict:
    """What the caller or the message says outright is not left to the judge."""
    if state["question"].images:
        return Verdict(1.0, picture=1.0)
    if state["whole_file"]:
        return Verdict(1.0, complete=verdict.complete)
    is_named = state["ranked"][0].named or any(file.exact for file in state["mentions"].files)
    return replace(verdict, relevant=1.0) if is_named or state["request"].is_search else verdict


def _rung(state: QueryState) -> str:
    if "verdict" not in state:
        return "pins"
    if state["verdict"].relevant >= RELEVANT or state["request"].wants_anything:
        return "text"
    return "pins" if state["intent"].small_talk > _SURELY_SMALL_TALK else "profile"


def _within(room: int, passages: Iterable[Passage]) -> list[Passage]:
    taken = []
    for passage in passages:
        if (tokens := tokens_of(passage.text)) <= room:
            taken.append(passage)
            room -= tokens
    return taken


def _sees(request: QueryRequest, passage: Passage) -> bool:
    return request.in_view is not None and request.in_view.has_text(passage)


def _is_own_word(item: Ranked) -> bool:
    """What may bear on a message that asks nothing of memory: not an old reply, or the text of a picture."""
    return item.passage.tags.isdisjoint(("assistant", "tool", "image", "chart"))


def _print_leads(state: QueryState) -> bool:
    """Whether one chart or receipt is all but sure to be what is asked about."""
    best = state["ranked"][0].passage
    own = sum(item.score for item in state["ranked"] if item.passage.picture == best.picture)
    return best.kind in ("image", "chart") and not is_photo(best) and own > 0.5 and state["intent"].gather < 0.5
