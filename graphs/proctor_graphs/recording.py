"""The query graph's last node: the ledger entry and the result."""

import time
from dataclasses import asdict
from typing import Any

from proctor.costs.images import image_rule
from proctor.costs.ledger import READ_STEP, Decision, Entry
from proctor.costs.money import picos
from proctor.costs.usage import Call, Usage
from proctor.results import Answer, Recall
from proctor.routing import answers
from proctor.routing.confidence import LONG_HISTORY
from proctor.routing.packing import Packed, pack
from proctor.storage.records import Owner
from proctor.visual.typesetting import PageStyle
from proctor_graphs.budgeting import Budgeting
from proctor_graphs.parts import Parts
from proctor_graphs.query_state import QueryRequest, QueryState
from proctor_graphs.visual_tier import reading_cost

_TRACED = 12


class Recording:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._budgeting = parts, Budgeting(parts)

    def record(self, state: QueryState) -> QueryState:
        request, images = state["request"], state.get("images", [])
        if request.policy.on_budget and not (images or request.alerts):
            self._budgeting.exhausted(request)  # text is never refused, but its cost still raises the alert
        packed = state.get("packed") or pack([], 0)
        estimate = reading_cost(self._parts, request.reader, packed.tokens, images)
        if not request.answering:
            request.calls.append(Call(READ_STEP, request.reader, estimate))
        decision = _decision(state, packed, estimate)
        entry = self._entry(request, decision, _trace(state, packed), state.get("owner"))
        recall = Recall(
            id=self._parts.ledger.record(entry),
            text=packed.text,
            evidence=packed.evidence,
            images=images,
            escalated=bool(images),
            reason=decision.reason,
            confidence=decision.confidence,
            usage=estimate if request.answering else entry.usage,
            warnings=[*request.question.warnings, *request.warnings],
        )
        self._budgeting.release(request)
        if not request.answering:
            return {"recall": recall}
        return {"recall": recall, "answer": _answer(state, recall, entry.usage)}

    def record_failure(self, request: QueryRequest, owner: Owner | None) -> None:
        decision = Decision("text", "failed", "dialogue", 0.0, request.policy.threshold, 0, 0, 0, None)
        self._parts.ledger.record(self._entry(request, decision, {}, owner))

    def _entry(self, request: QueryRequest, decision: Decision, trace: dict[str, Any], owner: Owner | None) -> Entry:
        return Entry(
            operation="ask" if request.answering else "recall",
            user=request.user,
            model=request.reader,
            calls=request.calls,
            seconds=time.perf_counter() - request.started,
            tags=request.tags,
            decision=decision,
            question=request.question.search_text,
            trace=trace,
            owner=owner.key if owner else None,
        )


def _decision(state: QueryState, packed: Packed, estimate: Usage) -> Decision:
    request, attached = state["request"], state.get("attached", [])
    rule, side = image_rule(request.reader), request.policy.max_image_side
    sizes = {item.passage.picture: item.passage.size for item in packed.items if item.passage.size}
    quoted = [rule.tokens(*rule.fit(*size, side)) for size in sizes.values()]
    # What a higher threshold would have attached, whether or not its text was quoted.
    first = next((item.passage.size for item in state.get("pictures", [])), None)
    first = PageStyle().size if state.get("doubt") == LONG_HISTORY else first
    return Decision(
        tier="visual" if attached else "text",
        reason=state.get("reason", "nothing_remembered"),
        modality=packed.evidence[0].kind if packed.evidence else "none",
        confidence=state.get("confidence", 0.0),
        threshold=state.get("threshold", request.policy.threshold),
        image_tokens_if_escalated=estimate.image_tokens or (rule.tokens(*rule.fit(*first, side)) if first else 0),
        image_tokens_if_all_attached=max(sum(quoted), estimate.image_tokens),
        history_tokens=round(state["owner"].history_tokens * rule.text_factor) if "owner" in state else 0,
        picture=attached[0] if attached else None,
        evidence_tokens=estimate.text_tokens,
        token_picos=None if estimate.usd is None else picos(estimate.usd / max(estimate.input_tokens, 1)),
    )


def _trace(state: QueryState, packed: Packed) -> dict[str, Any]:
    looks = sorted(state.get("looks", {}).items(), key=lambda look: -look[1])
    return {
        "bias": [flag for flag, is_set in asdict(state["bias"]).items() if is_set],
        "retrieved": [(key, round(score, 3)) for key, score in state.get("retrieved", [])[:_TRACED]],
        "reranked": [(item.passage.key, round(item.score, 3)) for item in state.get("ranked", [])[:_TRACED]],
        "packed": [item.passage.key for item in packed.items],
        "looks": [(key, round(standing, 3)) for key, standing in looks[:_TRACED]],
        "attached": state.get("attached", []),
        "clips": [image.clip for image in state.get("images", [])],
    }


def _answer(state: QueryState, recall: Recall, usage: Usage) -> Answer:
    reply, question = state.get("reply", ""), state["request"].question
    if answers.is_evasive(reply, recall.evidence):
        return Answer(reply or answers.NOT_IN_MEMORY, False, [], recall, usage)
    cited = answers.citations(reply, question, recall.evidence)
    shown = {(image.turn, image.name, image.page) for image in recall.images}
    cited = cited or [item for item in recall.evidence if (item.turn, item.name, item.page) in shown]
    if not cited and not state["query"].coverage([item.passage for item in state["packed"].items]):
        # Neither the question nor the reply shares a word with memory: the reader made it up.
        recall.warnings.append(f"The reader's reply rested on nothing remembered, and was set aside: {reply!r}")
        return Answer(answers.NOT_IN_MEMORY, False, [], recall, usage)
    return Answer(reply, True, cited, recall, usage)
