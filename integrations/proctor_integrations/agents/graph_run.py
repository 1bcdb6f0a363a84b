"""What LangGraph knows of a run and does not tell middleware: when it really ends, and how its thread was forked.

This is the only module that reads LangGraph's own entries in a run's config.
"""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.channels import UntrackedValue
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

logger = logging.getLogger(__name__)

_RUNS = 3  # this one, one that a guardrail may have stopped, and the one that they go on from
_MOST_CHECKPOINTS = 500
_PATIENCE = 2.0  # seconds; checkpoints are written in the background


class RunEnd(UntrackedValue[None]):
    """A channel that holds nothing. LangGraph tells every channel when the last node of a run has finished."""

    callback: Callable[[], object] | None = None

    def finish(self) -> bool:
        callback, self.callback = self.callback, None
        if callback:
            callback()
        return False


def hooks_follow() -> bool:
    """Within an `after_agent` hook, whether another is still to come. They run in the reverse of their order."""
    last = next(name for name in _channels() if name.endswith(".after_agent"))
    return not last.endswith(f":{ensure_config()['metadata']['langgraph_node']}")


def at_run_end(callback: Callable[[Mapping[str, Any]], object] | None) -> None:
    """Have it called with the final state, if the run ends well. The state's schema must hold a `RunEnd`."""
    channels, context = _channels(), copy_context()

    def call(callback: Callable[[Mapping[str, Any]], object]) -> None:
        context.run(callback, {name: channel.get() for name, channel in channels.items() if channel.is_available()})

    end = next(channel for channel in channels.values() if isinstance(channel, RunEnd))
    end.callback = partial(call, callback) if callback else None


def checkpoint_id() -> str | None:
    """Of the checkpoint from which this step runs. A retry or a resumption has the same one."""
    path: dict[str, str] = _configurable().get("checkpoint_map", {})
    return next(reversed(path.values()), None)


@dataclass
class History:
    """The states of a thread in its last few runs."""

    ancestors: list[Mapping[str, Any]] = field(default_factory=list)  # those that led to this step
    abandoned: list[Mapping[str, Any]] = field(default_factory=list)  # those on a branch that a fork has left


def recent_history() -> History:
    """Empty without a checkpointer, and with `durability="exit"`, which saves nothing until the run is over."""
    configurable, history = _configurable(), History()
    saver, wanted = configurable.get("__pregel_checkpointer"), configurable.get("checkpoint_map", {}).get("")
    if not isinstance(saver, BaseCheckpointSaver) or not wanted or configurable.get("__pregel_durability") == "exit":
        return history
    sources: list[str | None] = []  # of the ancestors
    for saved in _checkpoints(saver, configurable["thread_id"], wanted):
        state = saved.checkpoint["channel_values"]
        if saved.checkpoint["id"] != wanted:
            history.abandoned.append(state)
            continue
        if sources[-1:] == ["update"]:  # update_state may have put another message in place of its last
            history.abandoned.append({"messages": state.get("messages")})
        history.ancestors.append(state)
        sources.append(saved.metadata.get("source"))
        if sources.count("input") == _RUNS or saved.parent_config is None:
            return history
        wanted = saved.parent_config["configurable"]["checkpoint_id"]
    return History(history.ancestors)  # the line of descent is broken, so nothing is known to be off it


def last_message(state: Mapping[str, Any]) -> BaseMessage | None:
    messages = state.get("messages")
    return messages[-1] if isinstance(messages, list) and messages and isinstance(messages[-1], BaseMessage) else None


def _checkpoints(saver: BaseCheckpointSaver[Any], thread: object, current: str) -> Iterator[CheckpointTuple]:
    """The thread's, latest first, once the current one is among them."""
    root = {"thread_id": thread, "checkpoint_ns": ""}
    deadline = time.monotonic() + _PATIENCE
    try:
        while not saver.get_tuple(RunnableConfig(configurable=root | {"checkpoint_id": current})):
            if time.monotonic() > deadline:
                logger.warning("The checkpointer is behind the run, so memory cannot tell if the thread was edited.")
                return
            time.sleep(0.01)
        yield from saver.list(RunnableConfig(configurable=root), limit=_MOST_CHECKPOINTS)
    except NotImplementedError:
        logger.warning("The checkpointer has no blocking methods, so memory cannot tell if the thread was edited.")


def _configurable() -> dict[str, Any]:
    return ensure_config().get("configurable", {})


def _channels() -> Mapping[str, Any]:
    """The live channels of this run, reached as LangGraph's own `ToolNode` reaches them."""
    channels: Mapping[str, Any] = _configurable()["__pregel_read"].args[1]
    return channels
