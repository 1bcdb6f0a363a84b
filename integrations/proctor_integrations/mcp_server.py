"""One user's memory as an MCP server, with the tools that agents get."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Unpack

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from proctor.errors import InputError, ProctorError
from proctor_graphs.memory import Memory
from proctor_integrations.agents import actions
from proctor_integrations.agents.providers import reader_for
from proctor_integrations.agents.references import expand
from proctor_integrations.agents.runs import Callers, SharedOptions

logger = logging.getLogger(__name__)


def build_server(
    memory: Memory, user: str, *, allow_forget: bool = False, **options: Unpack[SharedOptions]
) -> MCPServer:
    engine, caller = memory.engine, Callers(options).named(user, None)
    if caller is None:
        raise InputError('With mode="off" there is nothing to serve. Use "read_only" or "read_write".')

    def search_memory(query: str, since: str = "", until: str = "") -> str:
        return actions.search(memory, caller, query, since, until, with_ids=allow_forget)[0]

    def look(what: str) -> list[str | Image]:
        if isinstance(found := actions.look(engine, caller, what), str):
            return [found]
        shown = expand(engine, caller.users, found, reader_for(engine, None))
        return [shown.text, *(Image(data=one.data, format=one.mime.removeprefix("image/")) for one in shown.images)]

    def read_attachment(name: str, pages: str = "", start: int = 0) -> str:
        return actions.read(memory, caller, name, pages, start, actions.FILE_BUDGET)[0]

    def query_table(
        table: str, sql: str, decimal: actions.DecimalMark = None, date_order: actions.DateOrder = None
    ) -> str:
        return actions.query(memory, caller, table, sql, decimal, date_order)[0]

    def remember(text: str) -> str:
        return actions.remember(memory, caller, text)

    def forget(turn_id: str) -> str:
        return actions.forget(memory, caller, turn_id)

    server = MCPServer("proctor", version=version("proctor-memory"), log_level="WARNING")
    writers: list[Callable[..., str]] = []
    if caller.writes:
        writers = [remember, forget] if allow_forget else [remember]
    tools: list[Callable[..., object]] = [search_memory, look, *writers, read_attachment, query_table]
    for tool in tools:
        hints = ToolAnnotations(
            read_only_hint=tool not in writers, destructive_hint=tool is forget, open_world_hint=False
        )
        description = actions.DESCRIPTIONS[tool.__name__]
        server.add_tool(_explained()(tool), description=description, annotations=hints, structured_output=False)
    return server


@contextmanager
def _explained() -> Iterator[None]:
    """The SDK hides the text of any error but its own, and Proctor's name the cure."""
    try:
        yield
    except ProctorError as error:
        if not isinstance(error, InputError):
            logger.error("A memory tool failed. %s", error)
        raise ToolError(str(error)) from error
