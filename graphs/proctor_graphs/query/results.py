"""The query graph's last node: the ledger entry and the outcome."""

from typing import Any

from proctor.costs.usage import Usage
from proctor.ledger.records import NOTHING_RELEVANT, Decision
from proctor.results import Answer, Recall
from proctor.routing import drafts
from proctor.routing.judge import Verdict
from proctor.routing.signals import Signals
from proctor_graphs.billing import Billing, Budgets
from proctor_graphs.parts import Parts
from proctor_graphs.query.escalation import image_tokens_if_escalated, reading_cost
from proctor_graphs.query.state import Outcome, QueryState

_TRACED = 12
_NO_SEARCH = ("pins", "profile")
_PURPOSES = {
    "small_talk": "small talk",
    "general": "a general question or task",
    "request": "a request for advice or help",
    "statement": "a statement",
    "recall": "a question on something said before",
    "advice": "a question on an earlier answer",
    "gather": "a request for a list, count or total",
    "recent": "a request for a recap",
    "upcoming": "a question on what is coming up",
    "visual": "a question on how something looks",
    "which_picture": "a search for a picture",
    "reading": "a question on a document or chart",
    "whole_file": "a request about a whole file",
}


class Results:
    def __init__(self, parts: Parts) -> None:
        self._prices, self._budgets, self._billing = parts.prices, Budgets(parts), Billing(parts)

    def record(self, state: QueryState) -> QueryState:
        request, log, images = state["request"], state["log"], state.get("images", [])
        if request.policy.on_budget and not (images or log.alerts):
            self._budgets.exhausted(request, log)  # text is never refused, but its cost still raises the alert
        packed = state["packed"]
        estimate = reading_cost(self._prices, request.reader, packed.tokens, images)
        decision = self._decision(state, estimate)
        entry, spent = self._billing.book(request, log, state.get("owner"), decision, _trace(state), estimate)
        self._budgets.release(log)
        recall = Recall(
            id=entry,
            text=packed.text,
            evidence=packed.evidence,
            images=images,
            escalated=bool(images),
            reason=decision.reason,
            confidence=decision.confidence,
            usage=estimate if request.answering else spent,
            warnings=[*request.question.warnings, *log.warnings],
            passages=(*(quote.passage.key for quote in packed.quotes), *packed.recipe["note"]),
        )
        answer = _answer(state, recall, spent) if request.answering else None
        return {"outcome": Outcome(request, recall, answer, state["ranked"], packed.recipe)}

    def _decision(self, state: QueryState, estimate: Usage) -> Decision:
        request, packed, reason = state["request"], state["packed"], state["reason"]
        rule, side = self._prices.image_rule(request.reader), request.policy.max_image_side
        sizes = {quote.passage.picture: quote.passage.size for quote in packed.quotes if quote.passage.size}
        if_all_attached = sum(rule.tokens(*rule.fit(*size, side)) for size in sizes.values())
        history = round(sum(source.owner.history_tokens for source in state["sources"]) * rule.text_factor)
        return Decision(
            tier="visual" if state.get("images") else "text",
            reason=reason,
            modality=packed.evidence[0].kind if packed.evidence and state["rung"] not in _NO_SEARCH else "none",
            confidence=state["confidence"],
            threshold=state.get("threshold", request.policy.threshold),
            image_tokens_if_escalated=estimate.image_tokens or image_tokens_if_escalated(state, rule),
            image_tokens_if_all_attached=max(if_all_attached, estimate.image_tokens),
            history_tokens=history,
            picture=next((key for key, _ in packed.recipe["pictures"]), None),
            evidence_tokens=estimate.text_tokens,
            token_picos=self._prices.token_picos(request.reader),
            tokens_if_filled=min(request.budget, history) if reason == NOTHING_RELEVANT else 0,
            rung=state["rung"],
        )


def _trace(state: QueryState) -> dict[str, Any]:
    """It holds keys and figures, and no remembered text."""
    pictures = state["sighting"].pictures if "sighting" in state and state["sighting"].likeness else []
    return {
        "reranked": [(item.passage.key, round(item.score, 3)) for item in state["ranked"][:_TRACED]],
        "looks": [(item.passage.picture, round(item.score, 3)) for item in pictures[:_TRACED]],
        "recipe": state["packed"].recipe,
        "judge": _explanation(state["signals"], state["verdict"]) if "verdict" in state else [],
    }


def _explanation(signals: Signals, verdict: Verdict) -> list[tuple[str, float | str]]:
    purposes = vars(signals.intent)
    return [
        ("The message reads as", _PURPOSES[max(purposes, key=purposes.__getitem__)]),
        ("Chance that it needs memory", round(verdict.relevant, 3)),
        ("Chance that the answer is only in a picture", round(verdict.picture, 3)),
        ("Chance that no needed text was left out", round(verdict.complete, 3)),
    ]


def _answer(state: QueryState, recall: Recall, usage: Usage) -> Answer:
    reply, question = state.get("reply", ""), state["request"].question
    if drafts.is_evasive(reply, recall.evidence):
        return Answer(reply or drafts.NOT_IN_MEMORY, False, [], recall, usage)
    cited = drafts.citations(reply, question, recall.evidence)
    shown = {(image.turn, image.name, image.page) for image in recall.images}
    cited = cited or [item for item in recall.evidence if (item.turn, item.name, item.page) in shown]
    if not cited and drafts.is_invented(reply, question, recall.evidence) and not recall.images:
        recall.warnings.append(f"The reader's reply rested on nothing remembered, and was set aside: {reply!r}")
        return Answer(drafts.NOT_IN_MEMORY, False, [], recall, usage)
    return Answer(reply, True, cited, recall, usage)
