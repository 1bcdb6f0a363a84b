"""One user's memory as an MCP server, with the tools that agents get."""

import logging
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from typing import Any, Unpack

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from proctor.errors import InputError, ProctorError
from proctor_graphs.memory import Memory
from proctor_integrations.agents.actions import Action, Actions, all_actions, description
from proctor_integrations.agents.runs import SharedOptions
from proctor_integrations.agents.steps import Steps

logger = logging.getLogger(__name__)


def build_server(
    memory: Memory, user: str, *, allow_forget: bool = False, **options: Unpack[SharedOptions]
) -> MCPServer:
    steps = Steps(memory, options)
    if (caller := steps.callers.named(user, None)) is None:
        raise InputError('With mode="off" there is nothing to serve. Use "read_only" or "read_write".')
    actions = Actions(steps, caller, allow_forget=allow_forget, inline_images=True)
    server = MCPServer("proctor", version=version("proctor-memory"), log_level="WARNING")
    for action in all_actions(writes=caller.writes, allow_forget=allow_forget):
        reads, deletes = action in all_actions(writes=False), action is Actions.forget
        hints = ToolAnnotations(read_only_hint=reads, destructive_hint=deletes, open_world_hint=False)
        tool = _tool(getattr(actions, action.__name__))
        server.add_tool(tool, description=description(action), annotations=hints, structured_output=False)
    return server


def _tool(action: Action) -> Callable[..., list[str | Image]]:
    @wraps(action)
    def call(**arguments: Any) -> list[str | Image]:
        try:
            result = action(**arguments)
        except ProctorError as error:  # the SDK hides the text of any error but its own, and Proctor's name the cure
            if not isinstance(error, InputError):
                logger.error("A memory tool failed. %s", error)
            raise ToolError(str(error)) from error
        return [result.text, *(Image(data=one.data, format=one.mime.removeprefix("image/")) for one in result.images)]

    return call
