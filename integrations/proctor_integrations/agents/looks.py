"""The cascade's second gate inside an agent: the model asks for a picture, and the policy has the last word."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from langchain_core.messages import AIMessage, BaseMessage

from proctor.routing.policy import Policy
from proctor_graphs.engine import Engine
from proctor_graphs.query.state import InView, Outcome, QueryRequest
from proctor_integrations.agents.boundaries import split_turn
from proctor_integrations.agents.callers import Caller
from proctor_integrations.agents.readers import Reader, reader_for
from proctor_integrations.agents.references import Recalled, Reference, refer, references_in

_OVER_THE_LIMIT = "No more pictures may be shown for this question. Answer from what you have."
_REFUSALS = {
    "policy_never": "Pictures may not be shown here. Answer from the text.",
    "reader_has_no_vision": "You cannot see pictures. Answer from the text.",
    "already_in_view": "That picture is already in front of you.",
    **dict.fromkeys(("cost_cap", "daily_budget", "monthly_budget"), _OVER_THE_LIMIT),
}


@dataclass(frozen=True)
class TurnSoFar:
    """What a tool call adds to. `place` is its rank among the `rivals` calls of the same tool in one reply."""

    recalled: Recalled
    shown: list[Reference]
    place: int
    rivals: int
    is_reported: bool  # the model reports its usage, which then covers what the tool returns


def turn_so_far(recalled: Recalled, messages: Sequence[BaseMessage], call_id: str | None) -> TurnSoFar:
    turn = split_turn(messages)[1]
    reply = next((message for message in reversed(turn) if isinstance(message, AIMessage)), AIMessage(""))
    name = next((call["name"] for call in reply.tool_calls if call["id"] == call_id), None)
    rivals = [call["id"] for call in reply.tool_calls if call["name"] == name]
    is_reported = bool(reply.usage_metadata and reply.usage_metadata["input_tokens"])
    place = rivals.index(call_id) if rivals else 0
    return TurnSoFar(recalled, references_in(recalled, turn), place, len(rivals), is_reported)


def run_within(engine: Engine, request: QueryRequest, turn: TurnSoFar | None) -> Outcome:
    """Run a tool's query, and count it as part of the question that the model is answering."""
    if turn:
        reader = turn.recalled["reader"]
        request = replace(request, reader=reader["name"], reader_sees=reader["sees"], with_profile=False)
    outcome = engine.run(replace(request, books_reading=not (turn and turn.is_reported)))
    engine.billing.join(outcome.recall.id, turn.recalled["entry"] if turn else None)
    return outcome


def look(engine: Engine, caller: Caller, what: str, turn: TurnSoFar | None = None) -> Reference | str:
    """The pictures that fit the description best, or why there are none."""
    if isinstance(policy := _allowance(engine, turn), str):
        return policy
    reader: Reader = turn.recalled["reader"] if turn else reader_for(engine, None)
    request = caller.request(engine, what, {"policy": policy})
    in_view = InView(lambda _: False, _seen(engine, caller, turn))
    outcome = run_within(
        engine, replace(request, in_view=in_view, only_pictures=True, reader_sees=reader["sees"]), turn
    )
    if not outcome.recall.images:
        return _REFUSALS.get(outcome.recall.reason, "No such picture or page is in memory.")
    return refer(engine, outcome)


def _allowance(engine: Engine, turn: TurnSoFar | None) -> Policy | str:
    """What is left of the policy's limits for this question, or the refusal."""
    policy = engine.settings.policy
    if policy.mode == "never" or policy.max_images == 0:
        return _REFUSALS["policy_never"]
    if turn is None:
        return replace(policy, mode="always")
    room = policy.max_images - sum(reference["images"] for reference in turn.shown) - turn.place
    cap, entry = policy.max_usd_per_question, turn.recalled["entry"]
    if cap is not None and entry is not None:
        spent = engine.ledger.spent(entry).usd
        cap = Decimal(0) if spent is None else max(Decimal(0), Decimal(cap) - spent) / max(turn.rivals, 1)
    if room < 1:
        return _OVER_THE_LIMIT
    return replace(policy, mode="always", max_images=1 if turn.rivals > 1 else room, max_usd_per_question=cap)


def _seen(engine: Engine, caller: Caller, turn: TurnSoFar | None) -> frozenset[str]:
    """One page or crop does not show its whole file."""
    if turn is None:
        return frozenset()
    keys = [key for shown in turn.shown for key in shown["uncropped"]]
    owners = filter(None, map(engine.store.passages.owner, caller.users))
    pictures = [picture for owner in owners for picture in engine.store.pictures.get(owner.key, keys).values()]
    return frozenset([*turn.recalled["whole_files"], *(one.digest for one in pictures if one.page is None)])
