"""The query graph's last node: the ledger entry and the outcome."""

from typing import Any

from proctor.costs.usage import Usage
from proctor.ledger.records import NOTHING_RELEVANT, Decision
from proctor.results import Answer, Recall
from proctor.routing import drafts
from proctor.routing.reasons import LONG_HISTORY, explanation
from proctor.visual.typesetter import PageStyle
from proctor_graphs.billing import Billing
from proctor_graphs.budgets import Budgets
from proctor_graphs.parts import Parts
from proctor_graphs.query.parcels import Parcel, reading_cost
from proctor_graphs.query.state import Outcome, QueryState

_TRACED = 12


class Results:
    def __init__(self, parts: Parts) -> None:
        self._prices, self._budgets, self._billing = parts.prices, Budgets(parts), Billing(parts)

    def record(self, state: QueryState) -> QueryState:
        request, log, images = state["request"], state["log"], state.get("images", [])
        if request.policy.on_budget and not (images or log.alerts):
            self._budgets.exhausted(request, log)  # text is never refused, but its cost still raises the alert
        parcel = state["parcel"]
        estimate = reading_cost(self._prices, request.reader, parcel.packed.tokens, images)
        decision = self._decision(state, parcel, estimate)
        entry, spent = self._billing.book(request, log, state.get("owner"), decision, _trace(state, parcel), estimate)
        self._budgets.release(log)
        recall = Recall(
            id=entry,
            text=parcel.packed.text,
            evidence=parcel.packed.evidence,
            images=images,
            escalated=bool(images),
            reason=decision.reason,
            confidence=decision.confidence,
            usage=estimate if request.answering else spent,
            warnings=[*request.question.warnings, *log.warnings],
            passages=(*(item.passage.key for item in parcel.packed.items), *parcel.recipe["note"]),
        )
        answer = _answer(state, recall, spent) if request.answering else None
        return {"outcome": Outcome(request, recall, answer, state.get("ranked", []), parcel.recipe)}

    def _decision(self, state: QueryState, parcel: Parcel, estimate: Usage) -> Decision:
        request, packed, reason = state["request"], parcel.packed, state.get("reason", "nothing_remembered")
        rule, side = self._prices.image_rule(request.reader), request.policy.max_image_side
        sizes = {item.passage.picture: item.passage.size for item in packed.items if item.passage.size}
        quoted = [rule.tokens(*rule.fit(*size, side)) for size in sizes.values()]
        # What a higher threshold would have attached, whether or not its text was quoted.
        first = next((item.passage.size for item in state["pictures"]), None) if state.get("doubt") else None
        first = PageStyle().size if state.get("doubt") == LONG_HISTORY else first
        history = round(sum(source.owner.history_tokens for source in state.get("sources", [])) * rule.text_factor)
        return Decision(
            tier="visual" if state.get("images") else "text",
            reason=reason,
            modality=packed.evidence[0].kind if parcel.recipe["passages"] else "none",
            confidence=state.get("confidence", 0.0),
            threshold=state.get("threshold", request.policy.threshold),
            image_tokens_if_escalated=estimate.image_tokens or (rule.tokens(*rule.fit(*first, side)) if first else 0),
            image_tokens_if_all_attached=max(sum(quoted), estimate.image_tokens),
            history_tokens=history,
            picture=next((key for key, _ in parcel.recipe["pictures"]), None),
            evidence_tokens=estimate.text_tokens,
            token_picos=self._prices.token_picos(request.reader),
            tokens_if_filled=min(request.budget, history) if reason == NOTHING_RELEVANT else 0,
        )


def _trace(state: QueryState, parcel: Parcel) -> dict[str, Any]:
    looks = sorted(state["sighting"].looks.items(), key=lambda look: -look[1]) if "sighting" in state else []
    return {
        "bias": [flag for flag, is_set in vars(state["bias"]).items() if is_set],
        "retrieved": [(key, round(score, 3)) for key, score in state.get("retrieved", [])[:_TRACED]],
        "reranked": [(item.passage.key, round(item.score, 3)) for item in state.get("ranked", [])[:_TRACED]],
        "packed": [item.passage.key for item in parcel.packed.items],
        "looks": [(key, round(standing, 3)) for key, standing in looks[:_TRACED]],
        "attached": [key for key, _ in parcel.recipe["pictures"]],
        "clips": [clip for _, clip in parcel.recipe["pictures"]],
        "recipe": parcel.recipe,
        "judge": explanation(state["signals"], state["verdict"], state["anchor"]) if "verdict" in state else [],
    }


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
