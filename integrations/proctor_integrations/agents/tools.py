"""Memory as LangChain tools and as a retriever. The user comes from the run; no tool has an argument for it."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from langchain.agents.middleware.types import ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool, StructuredTool, ToolException, create_schema_from_function

from proctor.errors import InputError
from proctor.retrieval.ranking import Ranked
from proctor_graphs.memory import Memory
from proctor_integrations.agents.actions import Action, Actions, all_actions, description, turn_so_far
from proctor_integrations.agents.providers import Reader, calls_tools
from proctor_integrations.agents.recalls import ARTIFACT, Recalled, content_of, field_of, recalled_in
from proctor_integrations.agents.requests import Request
from proctor_integrations.agents.runs import Caller, RunOptions
from proctor_integrations.agents.steps import FILE_BUDGET, OnError, Steps

_NO_GRAPH: Any = None

logger = logging.getLogger(__name__)


def memory_tools(
    memory: Memory,
    *,
    allow_forget: bool = False,
    inline_images: bool = False,
    file_budget: int = FILE_BUDGET,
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
    steps = Steps(memory, options, file_budget=file_budget, on_error=on_error)
    actions = all_actions(writes=True, allow_forget=allow_forget)
    return [_tool(steps, action, allow_forget=allow_forget, inline_images=inline_images) for action in actions]


def _tool(steps: Steps, action: Action, **settings: bool) -> BaseTool:
    def call(runtime: ToolRuntime[Any, Any] = _NO_GRAPH, **arguments: Any) -> tuple[Any, dict[str, Any]]:
        """A missing user is the developer's to hear of, and a bad argument the model's."""
        if (caller := steps.callers.current(borrows=True)) is None:
            raise ToolException("Memory is switched off in this conversation. Go on without it.")
        turn = None
        # Whatever put a recall in the state also expands references, and reports the model's usage.
        if runtime and (recalled := recalled_in(runtime.state)) and recalled["store"] == steps.store:
            turn = turn_so_far(recalled, field_of(runtime.state, "messages"), runtime.tool_call_id)
        with steps.guarded("A memory tool failed"):
            try:
                result = action(Actions(steps, caller, turn, **settings), **arguments)
            except InputError as error:
                raise ToolException(str(error)) from error
            return content_of(result.text, result.images), {ARTIFACT: result.given}
        raise ToolException("Memory cannot be reached just now. Go on without it.")

    return StructuredTool(
        name=action.__name__,
        description=description(action),
        args_schema=create_schema_from_function(action.__name__, action),
        func=call,
        response_format="content_and_artifact",
        handle_tool_error=True,
        metadata={ARTIFACT: action.__name__},
    )


def _role_of(tool: object) -> str | None:
    """Which of Proctor's tools this is, under whatever name. None for any other."""
    role: str | None = (tool.metadata or {}).get(ARTIFACT) if isinstance(tool, BaseTool) else None
    return role


class Toolbox:
    """`create_agent` lets a developer's tool replace one of these by its name. This one then goes by another."""

    def __init__(self, steps: Steps) -> None:
        self._policy = steps.engine.settings.policy
        self.tools = [_tool(steps, action, by_reference=True) for action in all_actions(writes=False)]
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
        return [tool for tool in tools if not (role := _role_of(tool)) or (is_on and serves.get(role, True))]

    def routed(self, request: ToolCallRequest) -> ToolCallRequest:
        """The agent does not know a renamed tool, and has to be handed it."""
        tool = next((tool for tool in self._renamed.values() if tool.name == request.tool_call["name"]), None)
        return request.override(tool=tool) if tool and request.tool is None else request

    def _displaced_by(self, tool: object) -> BaseTool | None:
        if not isinstance(tool, BaseTool) or _role_of(tool) or not (renamed := self._renamed.get(tool.name)):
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
