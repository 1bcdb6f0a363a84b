"""Whose run this is, and where its turns begin."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from langchain_core.messages import BaseMessage
from langchain_core.runnables import ensure_config
from langgraph.runtime import get_runtime

from proctor.errors import InputError
from proctor_graphs import arguments

SOURCE = "lc_source"  # LangChain's mark on a message that middleware wrote in the user's role


@dataclass(frozen=True)
class Caller:
    user: str
    thread: str | None

    def turn_id(self, opening: BaseMessage) -> str:
        """The same for every retry and resumption of a turn, so that it is stored once."""
        return short_hash(self.thread, opening.id or opening.content)


def current_user() -> object:
    """From the run that this code is part of; never from anything that a model wrote. None if it names no user."""
    try:
        context = getattr(get_runtime(), "context", None)
    except (RuntimeError, KeyError):  # a tool that was called outside a graph
        context = None
    user = context.get("user_id") if isinstance(context, Mapping) else getattr(context, "user_id", None)
    return ensure_config().get("configurable", {}).get("user_id") if user is None else user


def current_caller() -> Caller:
    if (user := current_user()) is None:
        raise InputError(
            'Memory needs to know whose run this is. Pass context={"user_id": "ana"} or '
            'config={"configurable": {"user_id": "ana"}} on every call, also when resuming.'
        )
    return caller_of(user, ensure_config().get("configurable", {}).get("thread_id"))


def caller_of(user: object, thread: object) -> Caller:
    return Caller(arguments.name("user_id", user), None if thread is None else arguments.name("thread_id", str(thread)))


def is_from_user(message: BaseMessage) -> bool:
    return message.type == "human" and SOURCE not in message.additional_kwargs


def turn_starts(messages: Sequence[BaseMessage]) -> list[int]:
    """A turn opens with the first of a run of user messages, and lasts until the next such run."""
    spoken = {place for place, message in enumerate(messages) if is_from_user(message)}
    return sorted(place for place in spoken if place - 1 not in spoken)


def split_turn(messages: Sequence[BaseMessage]) -> tuple[list[BaseMessage], list[BaseMessage]]:
    """What came before the latest turn, and that turn. It is empty if the user has not spoken."""
    start = max(turn_starts(messages), default=len(messages))
    return list(messages[:start]), list(messages[start:])


def short_hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]
