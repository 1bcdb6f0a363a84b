"""The steps of a remembered turn, which the middleware and the nodes share. All of them block."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, get_args

from langchain_core.messages import AIMessage, BaseMessage

from proctor.costs.tokens import count_tokens
from proctor.errors import InputError, ModelError, StoreError
from proctor.ingest.exchanges import short_hash
from proctor.storage.turns.files import has_documents
from proctor_graphs import arguments
from proctor_graphs.engine import Engine
from proctor_graphs.memory import Memory
from proctor_graphs.query.options import DEFAULT_BUDGET
from proctor_graphs.query.state import Outcome, QueryRequest
from proctor_integrations.agents.actions import FILE_BUDGET
from proctor_integrations.agents.messages import split_turn, turn_starts, whole_turn
from proctor_integrations.agents.providers import Reader, reader_for
from proctor_integrations.agents.references import Recalled, field_of, given_in, recalled_in, refer, references_in
from proctor_integrations.agents.runs import Caller, Callers, RunOptions
from proctor_integrations.agents.thread_view import Composition, compose, request_for
from proctor_integrations.agents.turns import remember_turn, warn

logger = logging.getLogger(__name__)

OnError = Literal["raise", "continue"]


def checked_engine(memory: Memory) -> Engine:
    if not isinstance(memory, Memory):
        raise InputError(f'memory must be a Memory, such as Memory("./memory"); got {memory!r}.')
    return memory.engine


def question_key(caller: Caller | None, turn: Sequence[BaseMessage]) -> str:
    """Changes when the user says something new or edits what they said, and not with a tool step."""
    said = [(message.id, message.text) for message in turn if message.type == "human"]
    return short_hash(caller and (caller.user, caller.thread), said)


def unrecalled(question: str, reader: Reader, before: Recalled | None) -> Recalled:
    """A turn for which nothing has been asked of memory."""
    return Recalled(
        question=question,
        store="",
        entry=None,
        reader=reader,
        found=None,
        shares=False,
        has_documents=False,
        whole_files=[],
        stored=before["stored"] if before else [],
        turn=[],
        warnings=[],
    )


class Steps:
    def __init__(
        self,
        memory: Memory,
        options: RunOptions,
        *,
        budget: int = DEFAULT_BUDGET,
        file_budget: int = FILE_BUDGET,
        on_error: OnError = "raise",
    ) -> None:
        if on_error not in get_args(OnError):
            raise InputError(f'on_error must be "raise" or "continue"; got {on_error!r}.')
        if not isinstance(file_budget, int) or isinstance(file_budget, bool) or file_budget < 1:
            raise InputError(f"file_budget must be a positive number of tokens, such as 8000; got {file_budget!r}.")
        self.engine, self.budget, self.file_budget = checked_engine(memory), arguments.budget(budget), file_budget
        self.memory, self.callers, self._on_error = memory, Callers(options), on_error
        self.store = short_hash(self.engine.store.folder)

    def recall(
        self,
        caller: Caller | None,
        messages: Sequence[BaseMessage],
        blank: Recalled,
        shown: Sequence[BaseMessage] | None = None,
    ) -> Recalled:
        """`shown` is the part of the thread that the model will see as it is, if that is not all of it."""
        if caller and turn_starts(messages):
            with self.guarded("Nothing could be recalled"):
                return self.filled(blank, self.engine.run(self.request(caller, messages, blank, shown)))
        return blank

    def request(
        self,
        caller: Caller,
        messages: Sequence[BaseMessage],
        blank: Recalled,
        shown: Sequence[BaseMessage] | None = None,
    ) -> QueryRequest:
        return request_for(self.engine, caller, messages, shown or messages, blank, self.budget, self.file_budget)

    def filled(self, blank: Recalled, outcome: Outcome) -> Recalled:
        request = outcome.request
        warn(outcome.recall.warnings)
        return blank | {
            "store": self.store,
            "entry": outcome.recall.id,
            "found": refer(self.engine, outcome),
            "shares": bool(request.shared),
            "has_documents": has_documents(self.engine.store.database, [request.user, *request.shared]),
            "whole_files": sorted(request.in_view.digests) if request.in_view else [],
        }

    def compose(
        self, caller: Caller | None, messages: Sequence[BaseMessage], recalled: Recalled, reader: Reader
    ) -> Composition:
        with self.guarded("Memory could not be read"):
            return compose(self.engine, caller, messages, recalled, reader)
        return compose(self.engine, None, messages, recalled, reader)

    def settle(
        self, caller: Caller, recalled: Recalled, before: Sequence[BaseMessage], reply: BaseMessage, asked: str
    ) -> None:
        """Enter the usage that came with a reply in the ledger, under its question."""
        if not isinstance(reply, AIMessage):
            return
        turn = split_turn(before)[1]
        given = references_in(recalled, turn)
        text = sum(one["text_tokens"] for one in given)
        text += sum(count_tokens(message.text) for message in turn if given_in(message, "file"))
        text = round(text * self.engine.prices.image_rule(recalled["reader"]["name"]).text_factor)
        call = self.engine.billing.reported(reply, asked, text, sum(one["image_tokens"] for one in given))
        if call:
            with self.guarded("The model's usage could not be recorded"):
                self.engine.billing.settle(recalled["entry"], caller.user, call)

    def withdraw(self, recalled: Recalled) -> None:
        if recalled["entry"] is not None:
            with self.guarded("The failed call could not be recorded"):
                self.engine.billing.withdraw(recalled["entry"], recalled["reader"]["asked"])

    def remember(self, caller: Caller, turn: Sequence[BaseMessage], recalled: Recalled) -> Recalled:
        with self.guarded("The turn could not be remembered"):
            if stored := remember_turn(self.memory, caller, turn):
                recalled = noting(recalled, stored.warnings)
                recalled["stored"] = sorted({*recalled["stored"], *stored.digests})
        return recalled

    def close(self, caller: Caller | None, messages: Sequence[BaseMessage], state: object) -> dict[str, Any]:
        """Store the finished turn. Returns the state's update."""
        recalled = recalled_in(state) or unrecalled("", reader_for(self.engine, None), None)
        if caller:
            recalled = self.remember(caller, whole_turn(messages, recalled["turn"]), recalled)
        is_news = recalled["warnings"] or field_of(state, "memory_warnings")
        return {"recalled": recalled | {"turn": []}} | ({"memory_warnings": recalled["warnings"]} if is_news else {})

    @contextmanager
    def guarded(self, consequence: str) -> Iterator[None]:
        """A failure of the store, or of memory's own models, is logged, and then raised or passed over."""
        try:
            yield
        except (StoreError, ModelError) as error:
            logger.error("%s. %s", consequence, error)
            if self._on_error == "raise":
                raise


def noting(recalled: Recalled, warnings: Sequence[str]) -> Recalled:
    """Each of a turn's warnings is logged once, and reaches the run's result."""
    new = [warning for warning in dict.fromkeys(warnings) if warning not in recalled["warnings"]]
    warn(new)
    return recalled | {"warnings": [*recalled["warnings"], *new]}
