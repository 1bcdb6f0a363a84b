"""What a model may do with a user's memory, and how it is told so. The LangChain tools and the MCP server share it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from proctor.errors import InputError
from proctor.ingest.exchanges import short_hash
from proctor.routing.policy import Policy
from proctor.storage.records import content_digest
from proctor_graphs.engine import Engine
from proctor_graphs.memory import Memory
from proctor_graphs.query.state import InView, Outcome, QueryRequest
from proctor_integrations.agents.messages import split_turn
from proctor_integrations.agents.providers import Reader, reader_for
from proctor_integrations.agents.references import Recalled, Reference, quoted, refer, references_in
from proctor_integrations.agents.runs import Caller
from proctor_integrations.agents.turns import store

FILE_BUDGET = 8_000
NOTHING_FOUND = "Nothing relevant is remembered."
DESCRIPTIONS = {
    "search_memory": "Search what this user said and shared in the past. Returns dated text, and no pictures.",
    "look": (
        "See a picture or PDF page that this user shared earlier, when its description does not answer the question. "
        "Say which one: its file name, with the page if there is one, or what it shows."
    ),
    "remember": "Store a fact about this user for later conversations. Write it so that it stands on its own.",
    "forget": "Delete one remembered turn for good, when the user asks for that. Take its id from search_memory.",
    "read_attachment": (
        'Read a remembered file by its name: all of its text, or pages such as "2-5,9". '
        "If the text is cut short, its last line gives the start from which to read on."
    ),
}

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


def search(
    memory: Memory, caller: Caller, query: str, *, with_ids: bool, turn: TurnSoFar | None = None
) -> tuple[str, Reference]:
    engine = memory.engine
    request = caller.request(engine, query, {"policy": replace(engine.settings.policy, mode="never")})
    outcome = run_within(engine, replace(request, is_search=True), turn)
    found = outcome.recall
    own = [item for item in reversed(found.evidence) if item.turn and item.user not in caller.shared]
    openings = {item.turn: " ".join(item.text.split())[:60] for item in own}
    ids = "".join(f"\n{turn_id}: {opening}" for turn_id, opening in reversed(openings.items()))
    text = f"{found.text}\n\nTurn ids:{ids}" if with_ids and ids else found.text
    return quoted(text) if text else NOTHING_FOUND, refer(engine, outcome)


def read(memory: Memory, caller: Caller, name: str, pages: str, start: int, budget: int) -> tuple[str, str]:
    """The text, and the file's digest."""
    granted: Any = {"user": caller.user, "shared": caller.shared, "where": caller.where}
    file = memory.read(name, pages=pages or None, budget=budget, start=start, **granted)
    return quoted(f"[{file.name}]\n{file.text}"), content_digest(file.data)


def remember(memory: Memory, caller: Caller, text: str) -> str:
    _check_writes(caller)
    if not text.strip():
        raise InputError("There is nothing to remember. Give the fact as text.")
    turn_id = short_hash(caller.thread, text)  # a repeated call stores nothing new
    if (stored := store(memory, caller, turn_id, [AIMessage(text)])) is None:
        return "That was not stored: this application does not keep it."
    return " ".join([f"Remembered, with the id {turn_id}.", *stored.warnings])


def forget(memory: Memory, caller: Caller, turn_id: str) -> str:
    _check_writes(caller)
    if not memory.forget(user=caller.user, id=turn_id):
        raise InputError("No remembered turn has that id. Take one from the results of search_memory.")
    return "Forgotten."


def _check_writes(caller: Caller) -> None:
    if not caller.writes:
        raise InputError("Memory is read-only in this conversation, so nothing was changed.")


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
