"""What a model may do with a user's memory, and how it is told so. The LangChain tools and the MCP server share it."""

import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage

from proctor.costs.tokens import count_tokens
from proctor.errors import InputError
from proctor.ingest.exchanges import short_hash
from proctor.ingest.originals import find_file
from proctor.models.chat import EncodedImage
from proctor.routing.policy import Policy
from proctor.storage.records import content_digest
from proctor.storage.turns.files import Files
from proctor.tables.stored import MESSAGE_TABLE
from proctor_graphs.billing import Budgets
from proctor_graphs.query.options import QueryOptions
from proctor_graphs.query.state import InView, Outcome, QueryRequest, RunLog
from proctor_integrations.agents import recalls
from proctor_integrations.agents.messages import split_turn
from proctor_integrations.agents.providers import reader_for
from proctor_integrations.agents.recalls import NOTHING_FOUND, Recalled, Reference, quoted
from proctor_integrations.agents.runs import Caller
from proctor_integrations.agents.steps import Steps
from proctor_integrations.agents.turns import discard_first_attempt, index_later, store

_NO_PIXELS = "Pictures cannot be shown in this conversation. This is all that is known of it in words:"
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
    return TurnSoFar(recalled, messages, recalls.references_in(recalled, turn), place, len(rivals), is_reported)


@dataclass(frozen=True)
class Result:
    text: str
    given: dict[str, Any] = field(default_factory=dict)  # what it gave, for the turn's later requests
    images: Sequence[EncodedImage] = ()


@dataclass
class Actions:
    """Each public method is a tool, and its docstring is what the model is told of it."""

    steps: Steps
    caller: Caller
    turn: TurnSoFar | None = None
    allow_forget: bool = False
    inline_images: bool = False
    by_reference: bool = False  # what a search finds stays out of the checkpoints, as a recall does

    def __post_init__(self) -> None:
        self._memory, self._engine = self.steps.memory, self.steps.engine
        self._granted: Any = {"user": self.caller.user, "shared": self.caller.shared, "where": self.caller.where}

    def search_memory(self, query: str, since: str = "", until: str = "") -> Result:
        """Search what this user said and shared in the past, when you need more than you have been given.

        since and until are optional days, as YYYY-MM-DD, between which it was said. Returns dated text.
        """
        text, found = self._search(query, {"since": since or None, "until": until or None}, self.allow_forget)
        if self.turn is None or text == NOTHING_FOUND:
            return Result(text)
        return Result(recalls.BY_REFERENCE if self.by_reference else text, {"passages": found})

    def look(self, what: str) -> Result:
        """See a picture or PDF page that this user shared earlier, in full, when its description or a small copy does
        not answer the question. Say which one: its file name, with the page if there is one, or what it shows.
        """
        engine, turn = self._engine, self.turn
        if not (turn or self.inline_images):
            return Result(f"{_NO_PIXELS}\n{self._search(what, {}, with_ids=False)[0]}")
        policy = self._policy_left()
        if policy.mode == "never" or policy.max_images == 0:
            return Result(_REFUSALS["policy_never"])
        if turn:
            room = policy.max_images - sum(one["images"] for one in turn.shown if not one["is_reduced"]) - turn.place
            if room < 1:
                return Result(_OVER_THE_LIMIT)
            policy = replace(policy, max_images=1 if turn.rivals > 1 else room)
        request = self.caller.request(engine, what, {"policy": replace(policy, mode="always")})
        in_view = InView(lambda _: False, self._files_in_view(turn) if turn else frozenset())
        outcome = self._run(replace(request, in_view=in_view, only_pictures=True, reader_sees=True))
        engine.billing.join(outcome.recall.id, turn.recalled["entry"] if turn else None, "look")
        if not outcome.recall.images:
            return Result(_REFUSALS.get(outcome.recall.reason, "No such picture or page is in memory."))
        found = recalls.refer(engine, outcome)
        if turn:
            return Result("It is shown after this result, until the user's next message.", {"pictures": found})
        shown = recalls.expand(engine, self.caller, found, reader_for(engine, None))
        return Result(shown.text, images=shown.images)

    def read_attachment(self, name: str, pages: str = "", start: int = 0) -> Result:
        """Read a remembered file by its name: all of its text, or pages such as "2-5,9".

        If the text is cut short, its last line gives the start from which to read on.
        """
        file = self._memory.read(name, pages=pages or None, budget=self.steps.file_budget, start=start, **self._granted)
        self._join("read", file.text)
        text = quoted(f"All that follows is the text of the file {file.name!r}.\n{file.text}")
        return Result(text, {"file": content_digest(file.data)} if self.turn else {})

    def query_table(
        self,
        table: str,
        sql: str,
        decimal: Literal[".", ","] | None = None,
        date_order: Literal["dmy", "mdy"] | None = None,
    ) -> Result:
        """Count, add up, filter or sort all the rows of a remembered table, named as memory names it. sql is one SQLite
        SELECT, in which the table is called t. Give decimal or date_order only if an error asks for them.
        """
        budget = self.steps.budget
        found = self._memory.query(table, sql, budget=budget, decimal=decimal, date_order=date_order, **self._granted)
        self._join("table", found.text)
        return Result(quoted(found.text), self._source_of(found.table.name) if self.turn else {})

    def remember(self, text: str) -> Result:
        """Store a fact about this user for later conversations. Write it so that it stands on its own."""
        self._check_writes()
        if not text.strip():
            raise InputError("There is nothing to remember. Give the fact as text.")
        # A resumed run makes the same call again. A fact goes with its turn if an edit discards that.
        turn_id = f"{self.turn.recalled['turn']}-{short_hash(text)[:6]}" if self.turn else secrets.token_hex(8)
        given = recalls.passages_in(self._engine, self.caller, self.turn.shown if self.turn else [])
        if (stored := store(self._memory, self.caller, turn_id, [AIMessage(text)], given)) is None:
            return Result("That was not stored: this application does not keep it.")
        discard_first_attempt(self._engine, self.caller, turn_id)
        index_later(self._engine)
        return Result(" ".join([f"Remembered, with the id {turn_id}.", *stored.warnings]))

    def forget(self, turn_id: str) -> Result:
        """Delete one remembered turn for good, when the user asks for that. Take its id from search_memory."""
        self._check_writes()
        if not self._memory.forget(user=self.caller.user, id=turn_id):
            raise InputError("No remembered turn has that id. Take one from the results of search_memory.")
        return Result("Forgotten.", {"forgot": True})

    def _check_writes(self) -> None:
        if not self.caller.writes:
            raise InputError("Memory is read-only in this conversation, so nothing was changed.")

    def _search(self, query: str, period: QueryOptions, with_ids: bool) -> tuple[str, Reference]:
        """Within a turn it leaves out what the model already has, unless that is wanted `with_ids`, to be forgotten."""
        options = QueryOptions(policy=replace(self._engine.settings.policy, mode="never"), budget=self.steps.budget)
        request = self.caller.request(self._engine, query, options | period)
        in_view = self._text_in_view(self.turn) if self.turn and not with_ids else None
        outcome = self._run(replace(request, is_search=True, in_view=in_view))
        self._join("search", outcome.recall.text, outcome.recall.id)
        text = outcome.recall.text if outcome.recipe["passages"] or not self.turn else ""
        if with_ids:
            own = [item for item in outcome.recall.evidence if item.turn and item.user not in self.caller.shared]
            if ids := {item.turn: " ".join(item.text.split())[:60] for item in reversed(own)}:
                text += "\n\nTurn ids:" + "".join(f"\n{id}: {opening}" for id, opening in reversed(ids.items()))
        return quoted(text.strip()) if text else NOTHING_FOUND, recalls.refer(self._engine, outcome)

    def _run(self, request: QueryRequest) -> Outcome:
        if turn := self.turn:
            reader = turn.recalled["reader"]
            request = replace(request, reader=reader["name"], reader_sees=reader["sees"])
            request = replace(request, with_profile=False, with_digest=False, books_reading=not turn.is_reported)
        return self._engine.run(request)

    def _join(self, rung: str, text: str, entry: int | None = None) -> None:
        """Count a tool's text as a rung of the turn's question. Raises InputError if the policy cannot afford it."""
        question = self.turn.recalled["entry"] if self.turn else entry
        is_refused = self.turn and text and not self._can_afford(self.turn.recalled["reader"]["name"], text)
        if question is not None:
            self._engine.billing.join(entry or question, question, "text" if is_refused else rung)
        if is_refused:
            raise InputError(_OVER_BUDGET)

    def _can_afford(self, reader: str, text: str) -> bool:
        prices, budgets, log = self._engine.prices, Budgets(self._engine.parts), RunLog()
        tokens = round(count_tokens(text) * prices.image_rule(reader).text_factor)
        request = self.caller.request(self._engine, "more", {"policy": self._policy_left()})
        try:
            return budgets.refusal(request, log, prices.estimate(reader, text_tokens=tokens)) is None
        finally:
            budgets.release(log)

    def _policy_left(self) -> Policy:
        """With this call's share of what the question may still cost."""
        policy, turn = self._engine.settings.policy, self.turn
        if turn is None or policy.max_usd_per_question is None or (entry := turn.recalled["entry"]) is None:
            return policy
        spent = self._engine.ledger.spent(entry).usd
        left = Decimal(0) if spent is None else max(Decimal(0), Decimal(policy.max_usd_per_question) - spent)
        return replace(policy, max_usd_per_question=left / max(turn.rivals, 1))

    def _text_in_view(self, turn: TurnSoFar) -> InView:
        thread = recalls.thread_in_view(self._engine, self.caller, turn.thread, turn.recalled)
        keys = set(recalls.passages_in(self._engine, self.caller, turn.shown))
        return InView(lambda passage: passage.key in keys or thread.has_text(passage), thread.digests)

    def _files_in_view(self, turn: TurnSoFar) -> frozenset[str]:
        """One page, a crop or a thumbnail does not show its whole file."""
        recipes = [recalls.recipe_of(self._engine, self.caller, one) for one in turn.shown if not one["is_reduced"]]
        keys = [key for recipe in recipes for key, clip in recipe["pictures"] if not clip]
        pictures = [one for owner in self._owners() for one in self._engine.store.pictures.get(owner, keys).values()]
        return frozenset([*turn.recalled["whole_files"], *(one.digest for one in pictures if one.page is None)])

    def _source_of(self, table: str) -> dict[str, str]:
        """Where a table is: in a "file" with some digest, or in a "turn" with some id."""
        unnumbered = re.sub(r"#\d+$", "", table)
        if table.startswith(MESSAGE_TABLE):
            return {"turn": unnumbered.removeprefix(MESSAGE_TABLE)}
        files, owners = Files(self._engine.store.database, self.caller.where), self._owners()
        is_a_name = any(file.name == table for owner in owners for file in files.named_like(owner, table))
        return {"file": find_file(files, owners, table if is_a_name else unnumbered).digest}

    def _owners(self) -> list[int]:
        return [owner.key for owner in map(self._engine.store.passages.owner, self.caller.users) if owner]


Action = Callable[..., Result]


def all_actions(*, writes: bool, allow_forget: bool = False) -> list[Action]:
    writers: list[Action] = [Actions.remember, Actions.forget] if allow_forget else [Actions.remember]
    offered = writers if writes else []
    return [Actions.search_memory, Actions.look, *offered, Actions.read_attachment, Actions.query_table]


def description(action: Action) -> str:
    return " ".join(str(action.__doc__).split())
