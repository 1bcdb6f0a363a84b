"""What a model may do with a user's memory, and how it is told so. The LangChain tools and the MCP server share it."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage

from proctor.costs.tokens import count_tokens
from proctor.errors import InputError
from proctor.ingest.exchanges import short_hash
from proctor.ingest.originals import find_file
from proctor.routing.policy import Policy
from proctor.storage.records import Passage, content_digest
from proctor.storage.turns.files import Files
from proctor.tables.stored import MESSAGE_TABLE
from proctor_graphs.billing import Budgets
from proctor_graphs.engine import Engine
from proctor_graphs.memory import Memory
from proctor_graphs.query.options import DEFAULT_BUDGET, QueryOptions
from proctor_graphs.query.state import InView, Outcome, QueryRequest, RunLog
from proctor_integrations.agents.messages import split_turn
from proctor_integrations.agents.references import (
    NOTHING_FOUND,
    Recalled,
    Reference,
    passages_in,
    quoted,
    refer,
    references_in,
)
from proctor_integrations.agents.runs import Caller
from proctor_integrations.agents.thread_view import thread_in_view
from proctor_integrations.agents.turns import discard_first_attempt, index_later, store

DecimalMark = Literal[".", ","] | None
DateOrder = Literal["dmy", "mdy"] | None

FILE_BUDGET = 8_000
DESCRIPTIONS = {
    "search_memory": (
        "Search what this user said and shared in the past, when you need more than you have been given. "
        "since and until are optional days, as YYYY-MM-DD, between which it was said. Returns dated text."
    ),
    "look": (
        "See a picture or PDF page that this user shared earlier, in full, when its description or a small copy does "
        "not answer the question. Say which one: its file name, with the page if there is one, or what it shows."
    ),
    "remember": "Store a fact about this user for later conversations. Write it so that it stands on its own.",
    "forget": "Delete one remembered turn for good, when the user asks for that. Take its id from search_memory.",
    "read_attachment": (
        'Read a remembered file by its name: all of its text, or pages such as "2-5,9". '
        "If the text is cut short, its last line gives the start from which to read on."
    ),
    "query_table": (
        "Count, add up, filter or sort all the rows of a remembered table, named as memory names it. sql is one SQLite "
        "SELECT, in which the table is called t. Give decimal or date_order only if an error asks for them."
    ),
}
_OVER_BUDGET = "No more may be spent on this question. Answer from what you have."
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
    thread: Sequence[BaseMessage]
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
    return TurnSoFar(recalled, messages, references_in(recalled, turn), place, len(rivals), is_reported)


def search(
    memory: Memory,
    caller: Caller,
    query: str,
    since: str = "",
    until: str = "",
    *,
    with_ids: bool = False,
    budget: int = DEFAULT_BUDGET,
    turn: TurnSoFar | None = None,
) -> tuple[str, Reference]:
    """Within a turn it leaves out what the model already has, unless that is wanted `with_ids`, to be forgotten."""
    engine = memory.engine
    policy = replace(engine.settings.policy, mode="never")
    options = QueryOptions(policy=policy, budget=budget, since=since or None, until=until or None)
    in_view = _text_in_view(engine, caller, turn) if turn and not with_ids else None
    outcome = _run(engine, replace(caller.request(engine, query, options), is_search=True, in_view=in_view), turn)
    _join(engine, caller, turn, "search", outcome.recall.text, outcome.recall.id)
    found = refer(engine, outcome)
    text = outcome.recall.text if passages_in(found) or not turn else ""
    if with_ids:
        own = [item for item in outcome.recall.evidence if item.turn and item.user not in caller.shared]
        if ids := {item.turn: " ".join(item.text.split())[:60] for item in reversed(own)}:
            text += "\n\nTurn ids:" + "".join(f"\n{id}: {opening}" for id, opening in reversed(ids.items()))
    return quoted(text.strip()) if text else NOTHING_FOUND, found


def look(engine: Engine, caller: Caller, what: str, turn: TurnSoFar | None = None) -> Reference | str:
    """The pictures that fit the description best, or why there are none."""
    policy = _policy_left(engine, turn)
    if policy.mode == "never" or policy.max_images == 0:
        return _REFUSALS["policy_never"]
    if turn:
        room = policy.max_images - sum(shown["images"] for shown in turn.shown if not shown["is_reduced"]) - turn.place
        if room < 1:
            return _OVER_THE_LIMIT
        policy = replace(policy, max_images=1 if turn.rivals > 1 else room)
    request = caller.request(engine, what, {"policy": replace(policy, mode="always")})
    in_view = InView(lambda _: False, _files_in_view(engine, caller, turn))
    request = replace(request, in_view=in_view, only_pictures=True, reader_sees=True)
    outcome = _run(engine, request, turn)
    engine.billing.join(outcome.recall.id, turn.recalled["entry"] if turn else None, "look")
    if not outcome.recall.images:
        return _REFUSALS.get(outcome.recall.reason, "No such picture or page is in memory.")
    return refer(engine, outcome)


def read(
    memory: Memory, caller: Caller, name: str, pages: str, start: int, budget: int, turn: TurnSoFar | None = None
) -> tuple[str, str]:
    """The text, and the file's digest."""
    file = memory.read(name, pages=pages or None, budget=budget, start=start, **_granted(caller))
    _join(memory.engine, caller, turn, "read", file.text)
    return quoted(f"All that follows is the text of the file {file.name!r}.\n{file.text}"), content_digest(file.data)


def query(
    memory: Memory,
    caller: Caller,
    table: str,
    sql: str,
    decimal: DecimalMark,
    date_order: DateOrder,
    budget: int = DEFAULT_BUDGET,
    turn: TurnSoFar | None = None,
) -> tuple[str, dict[str, str]]:
    """The rows, and where the table is: in a "file" with some digest, or in a "turn" with some id."""
    result = memory.query(table, sql, budget=budget, decimal=decimal, date_order=date_order, **_granted(caller))
    _join(memory.engine, caller, turn, "table", result.text)
    return quoted(result.text), _source_of(memory.engine, caller, result.table.name)


def remember(memory: Memory, caller: Caller, text: str, turn: TurnSoFar | None = None) -> str:
    _check_writes(caller)
    if not text.strip():
        raise InputError("There is nothing to remember. Give the fact as text.")
    # A resumed run makes the same call again. A fact goes with its turn if an edit discards that.
    turn_id = f"{turn.recalled['turn']}-{short_hash(text)[:6]}" if turn else secrets.token_hex(8)
    given = [key for shown in turn.shown for key, _ in passages_in(shown)] if turn else []
    if (stored := store(memory, caller, turn_id, [AIMessage(text)], given)) is None:
        return "That was not stored: this application does not keep it."
    discard_first_attempt(memory.engine, caller, turn_id)
    index_later(memory.engine)
    return " ".join([f"Remembered, with the id {turn_id}.", *stored.warnings])


def forget(memory: Memory, caller: Caller, turn_id: str) -> str:
    _check_writes(caller)
    if not memory.forget(user=caller.user, id=turn_id):
        raise InputError("No remembered turn has that id. Take one from the results of search_memory.")
    return "Forgotten."


def _check_writes(caller: Caller) -> None:
    if not caller.writes:
        raise InputError("Memory is read-only in this conversation, so nothing was changed.")


def _source_of(engine: Engine, caller: Caller, table: str) -> dict[str, str]:
    unnumbered = re.sub(r"#\d+$", "", table)
    if table.startswith(MESSAGE_TABLE):
        return {"turn": unnumbered.removeprefix(MESSAGE_TABLE)}
    files = Files(engine.store.database, caller.where)
    owners = [owner.key for owner in map(engine.store.passages.owner, caller.users) if owner]
    is_a_name = any(file.name == table for owner in owners for file in files.named_like(owner, table))
    return {"file": find_file(files, owners, table if is_a_name else unnumbered).digest}


def _granted(caller: Caller) -> dict[str, Any]:
    return {"user": caller.user, "shared": caller.shared, "where": caller.where}


def _run(engine: Engine, request: QueryRequest, turn: TurnSoFar | None) -> Outcome:
    if turn:
        reader = turn.recalled["reader"]
        request = replace(request, reader=reader["name"], reader_sees=reader["sees"])
        request = replace(request, with_profile=False, with_digest=False, books_reading=not turn.is_reported)
    return engine.run(request)


def _join(
    engine: Engine, caller: Caller, turn: TurnSoFar | None, rung: str, text: str, entry: int | None = None
) -> None:
    """Count a tool's text as a rung of the turn's question. Raises InputError if the policy cannot afford it."""
    question = turn.recalled["entry"] if turn else entry
    is_refused = turn is not None and bool(text) and not _can_afford(engine, caller, turn, text)
    if question is not None:
        engine.billing.join(entry or question, question, "text" if is_refused else rung)
    if is_refused:
        raise InputError(_OVER_BUDGET)


def _can_afford(engine: Engine, caller: Caller, turn: TurnSoFar, text: str) -> bool:
    reader, budgets, log = turn.recalled["reader"]["name"], Budgets(engine.parts), RunLog()
    tokens = round(count_tokens(text) * engine.prices.image_rule(reader).text_factor)
    request = caller.request(engine, "more", {"policy": _policy_left(engine, turn)})
    try:
        return budgets.refusal(request, log, engine.prices.estimate(reader, text_tokens=tokens)) is None
    finally:
        budgets.release(log)


def _policy_left(engine: Engine, turn: TurnSoFar | None) -> Policy:
    """With this call's share of what the question may still cost."""
    policy = engine.settings.policy
    if turn is None or policy.max_usd_per_question is None or (entry := turn.recalled["entry"]) is None:
        return policy
    spent = engine.ledger.spent(entry).usd
    left = Decimal(0) if spent is None else max(Decimal(0), Decimal(policy.max_usd_per_question) - spent)
    return replace(policy, max_usd_per_question=left / max(turn.rivals, 1))


def _text_in_view(engine: Engine, caller: Caller, turn: TurnSoFar) -> InView:
    thread = thread_in_view(engine, caller, turn.thread, turn.recalled)
    keys = {key for shown in turn.shown for key, _ in passages_in(shown)}

    def has_text(passage: Passage) -> bool:
        return passage.key in keys or thread.has_text(passage)

    return InView(has_text, thread.digests)


def _files_in_view(engine: Engine, caller: Caller, turn: TurnSoFar | None) -> frozenset[str]:
    """One page, a crop or a thumbnail does not show its whole file."""
    if turn is None:
        return frozenset()
    keys = [key for shown in turn.shown for key in shown["full_pictures"]]
    owners = filter(None, map(engine.store.passages.owner, caller.users))
    pictures = [picture for owner in owners for picture in engine.store.pictures.get(owner.key, keys).values()]
    return frozenset([*turn.recalled["whole_files"], *(one.digest for one in pictures if one.page is None)])
