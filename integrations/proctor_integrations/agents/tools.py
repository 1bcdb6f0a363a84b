"""Memory as LangChain tools and as a retriever. The user comes from the run; no tool has an argument for it."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Unpack

from langchain.agents.middleware.types import ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from proctor.errors import InputError
from proctor.retrieval.ranking import Ranked
from proctor_graphs.memory import Memory
from proctor_integrations.agents import actions
from proctor_integrations.agents.messages import text_block
from proctor_integrations.agents.providers import Reader, calls_tools, reader_for
from proctor_integrations.agents.references import (
    ARTIFACT,
    BY_REFERENCE,
    NOTHING_FOUND,
    Recalled,
    expand,
    field_of,
    recalled_in,
)
from proctor_integrations.agents.requests import Request
from proctor_integrations.agents.runs import Caller, RunOptions
from proctor_integrations.agents.steps import OnError, Steps

Result = tuple[Any, dict[str, Any]]  # the content, and the artifact
Runtime = ToolRuntime[Any, Any]

_NO_GRAPH: Any = None
_NO_PIXELS = "Pictures cannot be shown in this conversation. This is all that is known of it in words:"

logger = logging.getLogger(__name__)


def memory_tools(
    memory: Memory,
    *,
    allow_forget: bool = False,
    inline_images: bool = False,
    file_budget: int = actions.FILE_BUDGET,
    on_error: OnError = "raise",
    **options: Unpack[RunOptions],
) -> list[BaseTool]:
    """The tools search_memory, look, remember, read_attachment and query_table.

    Args:
        memory: What they work on.
        allow_forget: Add a tool that deletes a turn.
        inline_images: Without `MemoryMiddleware` or `with_memory` to show what `look` found, put the pixels in its
            result, and so in the checkpoints. Otherwise the model then gets the picture's description.
        file_budget: The most text that one call of read_attachment returns, in tokens.
        on_error: When the store fails, "raise", or "continue" and tell the model. It is logged either way.
        options: See `RunOptions`. Beside `MemoryMiddleware`, the tools take its options for any not given here.
    """
    tools = _Tools(Steps(memory, options, file_budget=file_budget, on_error=on_error), allow_forget, inline_images)
    writers = [tools.remember, tools.forget] if allow_forget else [tools.remember]
    return list(map(_tool, [tools.search_memory, tools.look, *writers, tools.read_attachment, tools.query_table]))


@dataclass(frozen=True)
class _Tools:
    """Each method is a tool. Within a turn, its artifact says what it gave, for the turn's later requests."""

    steps: Steps
    allow_forget: bool = False
    inline_images: bool = False
    by_reference: bool = False  # what a search finds stays out of the checkpoints, as a recall does

    def search_memory(self, query: str, since: str = "", until: str = "", runtime: Runtime = _NO_GRAPH) -> Result:
        with self._call(runtime) as (memory, caller, turn):
            text, found = actions.search(
                memory, caller, query, since, until, with_ids=self.allow_forget, budget=self.steps.budget, turn=turn
            )
        if turn is None or text == NOTHING_FOUND:
            return _result(text)
        return _result(BY_REFERENCE if self.by_reference else text, {"passages": found})

    def look(self, what: str, runtime: Runtime = _NO_GRAPH) -> Result:
        with self._call(runtime) as (memory, caller, turn):
            if not (turn or self.inline_images):
                return _result(f"{_NO_PIXELS}\n{actions.search(memory, caller, what)[0]}")
            if isinstance(found := actions.look(memory.engine, caller, what, turn), str):
                return _result(found)
            if turn:
                return _result("It is shown after this result, until the user's next message.", {"pictures": found})
            shown = expand(memory.engine, caller.users, found, reader_for(memory.engine, None))
        return _result([text_block(shown.text), *(image.block() for image in shown.images)])

    def read_attachment(self, name: str, pages: str = "", start: int = 0, runtime: Runtime = _NO_GRAPH) -> Result:
        with self._call(runtime) as (memory, caller, turn):
            text, digest = actions.read(memory, caller, name, pages, start, self.steps.file_budget, turn)
        return _result(text, {"file": digest} if turn else None)

    def query_table(
        self,
        table: str,
        sql: str,
        decimal: actions.DecimalMark = None,
        date_order: actions.DateOrder = None,
        runtime: Runtime = _NO_GRAPH,
    ) -> Result:
        with self._call(runtime) as (memory, caller, turn):
            text, source = actions.query(memory, caller, table, sql, decimal, date_order, self.steps.budget, turn)
        return _result(text, source if turn else None)

    def remember(self, text: str, runtime: Runtime = _NO_GRAPH) -> Result:
        with self._call(runtime) as (memory, caller, turn):
            return _result(actions.remember(memory, caller, text, turn))

    def forget(self, turn_id: str) -> Result:
        with self._call(None) as (memory, caller, _):
            return _result(actions.forget(memory, caller, turn_id), {"forgot": True})

    @contextmanager
    def _call(self, runtime: Runtime | None) -> Iterator[tuple[Memory, Caller, actions.TurnSoFar | None]]:
        """A missing user is the developer's to hear of, and a bad argument the model's."""
        steps, turn = self.steps, None
        if (caller := steps.callers.current(borrows=True)) is None:
            raise ToolException("Memory is switched off in this conversation. Go on without it.")
        # Whatever put a recall in the state also expands references, and reports the model's usage.
        if runtime and (recalled := recalled_in(runtime.state)) and recalled["store"] == steps.store:
            turn = actions.turn_so_far(recalled, field_of(runtime.state, "messages"), runtime.tool_call_id)
        with steps.guarded("A memory tool failed"):
            try:
                yield steps.memory, caller, turn
            except InputError as error:
                raise ToolException(str(error)) from error
            return
        raise ToolException("Memory cannot be reached just now. Go on without it.")


def _result(content: Any, given: dict[str, Any] | None = None) -> Result:
    return content, {ARTIFACT: given or {}}


def role_of(tool: object) -> str | None:
    """Which of Proctor's tools this is, under whatever name. None for any other."""
    role: str | None = (tool.metadata or {}).get(ARTIFACT) if isinstance(tool, BaseTool) else None
    return role


def _tool(function: Callable[..., Result]) -> BaseTool:
    return StructuredTool.from_function(
        function,
        description=actions.DESCRIPTIONS[function.__name__],
        response_format="content_and_artifact",
        handle_tool_error=True,
        metadata={ARTIFACT: function.__name__},
    )


class Toolbox:
    """`create_agent` lets a developer's tool replace one of these by its name. This one then goes by another."""

    def __init__(self, steps: Steps) -> None:
        self._policy = steps.engine.settings.policy
        own = _Tools(steps, by_reference=True)
        self.tools = list(map(_tool, [own.search_memory, own.look, own.read_attachment, own.query_table]))
        self._renamed = {tool.name: tool.model_copy(update={"name": f"{tool.name}_in_memory"}) for tool in self.tools}
        self._announced: set[str] = set()

    def offered(self, request: Request, caller: Caller | None, recalled: Recalled, reader: Reader) -> list[Any]:
        """A tool that cannot serve is left out, since its definition is paid for in every call."""
        may_look = reader["sees"] and self._policy.mode != "never" and self._policy.max_images > 0
        writes = bool(caller and caller.writes)
        serves = {"look": may_look, "remember": writes, "forget": writes}
        serves |= {"read_attachment": recalled["has_documents"], "query_table": recalled["has_tables"]}
        is_on = caller is not None and calls_tools(request.model)
        tools = [*request.tools, *filter(None, map(self._displaced_by, request.tools))]
        return [tool for tool in tools if not (role := role_of(tool)) or (is_on and serves.get(role, True))]

    def routed(self, request: ToolCallRequest) -> ToolCallRequest:
        """The agent does not know a renamed tool, and has to be handed it."""
        tool = next((tool for tool in self._renamed.values() if tool.name == request.tool_call["name"]), None)
        return request.override(tool=tool) if tool and request.tool is None else request

    def _displaced_by(self, tool: object) -> BaseTool | None:
        if not isinstance(tool, BaseTool) or role_of(tool) or not (renamed := self._renamed.get(tool.name)):
            return None
        if tool.name not in self._announced:
            self._announced.add(tool.name)
            logger.warning("The agent has a tool named %s, so memory's is offered as %s.", tool.name, renamed.name)
        return renamed


class MemoryRetriever(BaseRetriever):
    """The `k` best passages, or as many as the search found. Pictures and pages come as their text."""

    memory: Memory
    user: str
    k: int = 4
    shared: Sequence[str] = ()
    where: Mapping[str, Any] | None = None

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, k: int | None = None
    ) -> list[Document]:
        engine, wanted = self.memory.engine, self.k if k is None else k
        if not isinstance(wanted, int) or wanted < 1:
            raise InputError(f"k must be a positive whole number, such as 4; got {wanted!r}.")
        policy = replace(engine.settings.policy, mode="never")
        request = engine.request(query, self.user, {"policy": policy, "shared": self.shared, "where": self.where})
        # Proctor cannot know which model reads the documents, or whether that call is already in the ledger.
        best = engine.run(replace(request, books_reading=False)).ranked[:wanted]
        owners = {
            owner.key: name for name in (self.user, *request.shared) if (owner := engine.store.passages.owner(name))
        }
        return [_document(item, owners.get(item.passage.owner)) for item in best]

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, k: int | None = None
    ) -> list[Document]:
        return await asyncio.to_thread(self._get_relevant_documents, query, run_manager=run_manager.get_sync(), k=k)


def _document(item: Ranked, user: str | None) -> Document:
    passage = item.passage
    source = {"turn": passage.turn_id, "kind": passage.kind, "name": passage.name, "page": passage.page}
    metadata = source | {"user": user, "at": passage.at.isoformat(), "score": round(item.score, 4)}
    return Document(passage.text, id=str(passage.key), metadata=metadata)
