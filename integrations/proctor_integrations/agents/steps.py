"""The steps of a remembered turn, which the middleware and the nodes share. All of them block."""

import logging
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, Literal, get_args

from langchain_core.messages import AIMessage, BaseMessage

from proctor.costs.tokens import count_tokens
from proctor.errors import InputError, ModelError, StoreError
from proctor.ingest.exchanges import short_hash
from proctor.storage.turns.files import has_documents
from proctor.tables.stored import MESSAGE_TABLE
from proctor_graphs import arguments
from proctor_graphs.engine import Engine
from proctor_graphs.memory import Memory
from proctor_graphs.query.options import DEFAULT_BUDGET
from proctor_graphs.query.state import Outcome, QueryRequest
from proctor_integrations.agents import recalls
from proctor_integrations.agents.cache import Cache
from proctor_integrations.agents.graph_run import checkpoint_id, last_message, recent_history
from proctor_integrations.agents.messages import UserFiles, blocks_of, inline_bytes, is_from_user, split_turn
from proctor_integrations.agents.providers import Reader
from proctor_integrations.agents.recalls import Composition, Recalled, given_in, recalled_in, references_in
from proctor_integrations.agents.runs import Caller, Callers, SharedOptions
from proctor_integrations.agents.turns import discard, index_later, remember_turn, warn

logger = logging.getLogger(__name__)

OnError = Literal["raise", "continue"]

FILE_BUDGET = 8_000
_MOST_PASSAGES_OF_A_FILE = 2_000  # that a reply is compared with


@dataclass(frozen=True)
class OpenTurn:
    """A running turn's messages, since a summary may take their place in the thread. No checkpoint holds this."""

    messages: list[BaseMessage] = field(default_factory=list)
    replies: frozenset[str | None] = frozenset()  # the ids of the model's latest

    def size(self) -> int:
        files = sum(inline_bytes(block) for message in self.messages for block in blocks_of(message))
        return 1_000 + files + sum(len(message.text) for message in self.messages)


_open_turns: Cache[OpenTurn] = Cache(64 * 2**20, OpenTurn.size)


def checked_engine(memory: Memory) -> Engine:
    if not isinstance(memory, Memory):
        raise InputError(f'memory must be a Memory, such as Memory("./memory"); got {memory!r}.')
    return memory.engine


class Steps:
    def __init__(
        self,
        memory: Memory,
        options: SharedOptions,
        *,
        budget: int = DEFAULT_BUDGET,
        file_budget: int = FILE_BUDGET,
        on_error: OnError = "raise",
    ) -> None:
        if on_error not in get_args(OnError):
            raise InputError(f'on_error must be "raise" or "continue"; got {on_error!r}.')
        self.engine = checked_engine(memory)
        self.budget, self.file_budget = arguments.tokens("budget", budget), arguments.tokens("file_budget", file_budget)
        self.memory, self.callers, self._on_error = memory, Callers(options), on_error
        self.store = short_hash(self.engine.store.folder)

    def current_turn(self, caller: Caller | None, messages: Sequence[BaseMessage], state: object) -> Recalled | None:
        """What the state holds of the thread's latest turn. None if the user has spoken since."""
        recalled, turn = recalled_in(state), split_turn(messages)[1]
        if not recalled or not recalled["question"] or recalled["caller"] != _caller_key(caller):
            return None
        if not (asking := list(filter(is_from_user, turn))):  # a summary has replaced the question
            return recalled
        if recalled["question"] == _question_key(messages):
            return recalled if asking[-1].id or turn[-1] is not asking[-1] else None
        # Middleware may have redacted the question, or trimmed it away and kept an older one.
        replies = self.open_turn(recalled).replies
        return recalled if any(message.id and message.id in replies for message in turn) else None

    def begin(self, caller: Caller | None, messages: Sequence[BaseMessage], state: object, reader: Reader) -> Recalled:
        """A new turn, for which nothing has been asked of memory. Whatever an edit has discarded is forgotten."""
        before, asking = recalled_in(state), list(filter(is_from_user, split_turn(messages)[1]))
        turn_id = ""
        if caller and asking:
            with self.guarded("Nothing could be recalled"):
                asking = self._reconcile(caller, messages, asking, before)
            turn_id = caller.turn_id(asking[0]) or short_hash(caller.thread, checkpoint_id() or secrets.token_hex())
        recalled = Recalled(
            turn=turn_id,
            caller=_caller_key(caller),
            question=_question_key(messages),
            asked=len(asking),
            store="",
            entry=None,
            reader=reader,
            found=None,
            shares=False,
            sees_thread=True,
            has_documents=False,
            has_tables=False,
            whole_files=[],
            stored=before["stored"] if before else [],
            warnings=[],
        )
        self.hold(recalled, OpenTurn(asking))
        return recalled

    def recall(self, caller: Caller | None, messages: Sequence[BaseMessage], blank: Recalled) -> Recalled:
        if caller and any(map(is_from_user, messages)):
            with self.guarded("Nothing could be recalled"):
                return self.filled(blank, self.engine.run(self.request(caller, messages, blank)))
        return blank

    def request(self, caller: Caller, messages: Sequence[BaseMessage], blank: Recalled) -> QueryRequest:
        return recalls.request_for(self.engine, caller, messages, blank, self.budget, self.file_budget)

    def filled(self, blank: Recalled, outcome: Outcome) -> Recalled:
        request = outcome.request
        documents = has_documents(self.engine.store.database, [request.user, *request.shared])
        warn(outcome.recall.warnings)
        return blank | {
            "store": self.store,
            "entry": outcome.recall.id,
            "found": recalls.refer(self.engine, outcome, by_entry=True),
            "shares": bool(request.shared),
            "has_documents": documents,
            "has_tables": documents or MESSAGE_TABLE in outcome.recall.text,
            "whole_files": sorted(request.in_view.digests) if request.in_view else [],
        }

    def compose(
        self, caller: Caller | None, messages: Sequence[BaseMessage], recalled: Recalled, reader: Reader
    ) -> Composition:
        with self.guarded("Memory could not be read"):
            return recalls.compose(self.engine, caller, messages, recalled, reader)
        return recalls.compose(self.engine, None, messages, recalled, reader)

    def settle(
        self, caller: Caller, recalled: Recalled, before: Sequence[BaseMessage], reply: BaseMessage, asked: str
    ) -> None:
        """Enter the usage that came with a reply in the ledger, under its question."""
        if not isinstance(reply, AIMessage):
            return
        engine, turn = self.engine, split_turn(before)[1]
        given = references_in(recalled, turn)
        with self.guarded("The model's usage could not be recorded"):
            texts = [
                recalls.digest_for(engine, caller),
                *(message.text for message in turn if recalls.quotes_source(message)),
            ]
            text = sum(one["text_tokens"] for one in given) + sum(map(count_tokens, texts))
            text = round(text * engine.prices.image_rule(recalled["reader"]["name"]).text_factor)
            if call := engine.billing.reported(reply, asked, text, sum(one["image_tokens"] for one in given)):
                engine.billing.settle(recalled["entry"], caller.user, call)

    def withdraw(self, recalled: Recalled) -> None:
        if recalled["entry"] is not None:
            with self.guarded("The failed call could not be recorded"):
                self.engine.billing.withdraw(recalled["entry"], recalled["reader"]["asked"])

    def open_turn(self, recalled: Recalled) -> OpenTurn:
        return _open_turns.get((self.store, recalled["caller"], recalled["turn"])) or OpenTurn()

    def hold(self, recalled: Recalled, turn: OpenTurn | None) -> None:
        key = self.store, recalled["caller"], recalled["turn"]
        _open_turns.drop(key)
        if turn and recalled["turn"]:
            _open_turns.put(key, turn)

    def whole_turn(self, messages: Sequence[BaseMessage], recalled: Recalled) -> list[BaseMessage]:
        """The latest turn, with the start that a summary has replaced, and without user messages of other runs."""
        turn, held = split_turn(messages)[1], self.open_turn(recalled).messages
        asking = list(filter(is_from_user, held)) or list(filter(is_from_user, turn))[-recalled["asked"] :]
        own, present = set(map(_identity, asking)), set(map(_identity, turn))
        replaced = takewhile(lambda message: _identity(message) not in present, held)
        return [*replaced, *(message for message in turn if not is_from_user(message) or _identity(message) in own)]

    def remember(
        self, caller: Caller, turn: Sequence[BaseMessage], recalled: Recalled, *, is_finished: bool
    ) -> Recalled:
        """Store the turn as far as it has got, in place of what was stored of it before."""
        if not (turn and recalled["turn"]):
            return recalled
        # A run that resumes in another process may lack the turn's start, which is stored and must stay.
        turn_id = recalled["turn"] if is_from_user(turn[0]) else f"{recalled['turn']}-{short_hash(turn[0].id)}"
        with self.guarded("The turn could not be remembered"):
            given = self._given(caller, recalled, turn)
            if stored := remember_turn(self.memory, caller, turn_id, turn, given, is_finished=is_finished):
                recalled = noting(recalled, stored.warnings)
                recalled["stored"] = sorted({*recalled["stored"], *stored.digests})
        if is_finished:
            self.hold(recalled, None)
            index_later(self.engine)
        return recalled

    @contextmanager
    def guarded(self, consequence: str) -> Iterator[None]:
        """A failure of the store, or of memory's own models, is logged, and then raised or passed over."""
        try:
            yield
        except (StoreError, ModelError) as error:
            logger.error("%s. %s", consequence, error)
            if self._on_error == "raise":
                raise

    def _reconcile(
        self, caller: Caller, messages: Sequence[BaseMessage], asking: list[BaseMessage], before: Recalled | None
    ) -> list[BaseMessage]:
        """Forget the turns on a branch that the thread has left. Returns the user messages that came with this run.

        The checkpoints are read only if the thread does not simply go on from the last turn that was stored.
        """
        sessions = self.engine.store.sessions
        present = {*map(caller.turn_id, filter(is_from_user, messages)), before and before["turn"]}
        latest = sessions.latest(caller.user, caller.thread, 1)
        if caller.thread is None or (len(asking) == 1 and all(_root(id) in present for id, _ in latest)):
            return asking
        history = recent_history()
        if left := {id for state in history.abandoned for id in _turns_of(caller, state)} - present:
            stored = sessions.latest(caller.user, caller.thread)
            discard(self.engine, caller, [id for id, _ in stored if _root(id) in left])
        # A run that was blocked, or that failed, leaves its message unanswered just before this one.
        earlier = {message.id for message in map(last_message, history.ancestors) if message}
        start = max((place + 1 for place, one in enumerate(asking[:-1]) if one.id and one.id in earlier), default=0)
        return asking[start:]

    def _given(self, caller: Caller, recalled: Recalled, turn: Sequence[BaseMessage]) -> list[int]:
        """The keys of the passages that the model was sent: in the digest, the recall and its tools' results."""
        keys = recalls.passages_in(self.engine, caller, references_in(recalled, turn))
        if not caller.where and (owner := self.engine.store.passages.owner(caller.user)):
            keys += [line.key for line in self.engine.store.digests.lines(owner.key)]
        for digest in {given_in(message, "file") for message in turn} - {None}:
            for held in filter(None, (UserFiles(self.engine, user).find(digest) for user in caller.users)):
                keys += self.engine.store.passages.keys_of_file(held.key, _MOST_PASSAGES_OF_A_FILE)
        return list(dict.fromkeys(keys))


def noting(recalled: Recalled, warnings: Sequence[str]) -> Recalled:
    """Each of a turn's warnings is logged once, and reaches the run's result."""
    new = [warning for warning in dict.fromkeys(warnings) if warning not in recalled["warnings"]]
    warn(new)
    return recalled | {"warnings": [*recalled["warnings"], *new]}


def _caller_key(caller: Caller | None) -> str:
    return short_hash(caller and (caller.user, caller.thread))


def _question_key(messages: Sequence[BaseMessage]) -> str:
    """Changes when the user says something new or edits what they said. A message with no id is known by its place."""
    asked = [place for place, message in enumerate(messages) if is_from_user(message)][-1:]
    return short_hash([(messages[at].id or (at and messages[at - 1].id), messages[at].text) for at in asked])


def _identity(message: BaseMessage) -> object:
    return message.id or (message.type, message.text)


def _root(turn_id: str) -> str:
    """What is stored apart from a turn, as by the remember tool, has that turn's id and a suffix."""
    return turn_id.partition("-")[0]


def _turns_of(caller: Caller, state: Mapping[str, Any]) -> Iterator[str | None]:
    """The ids of the turn that a checkpoint had answered, and of the one that it was about to."""
    if recalled := recalled_in(state):
        yield recalled["turn"]
    if (message := last_message(state)) and is_from_user(message):
        yield caller.turn_id(message)
