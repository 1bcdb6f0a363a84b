"""What a model may do with a user's memory, and how it is told so. The LangChain tools and the MCP server share it."""

from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage

from proctor.errors import InputError
from proctor.ingest.exchanges import short_hash
from proctor.storage.records import content_digest
from proctor_graphs.memory import Memory
from proctor_integrations.agents.callers import Caller
from proctor_integrations.agents.looks import TurnSoFar, run_within
from proctor_integrations.agents.references import Reference, quoted, refer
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
