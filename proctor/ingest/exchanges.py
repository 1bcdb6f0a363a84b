"""A whole chat, cut into exchanges: what a user said, and all that came in reply."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from itertools import groupby
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from proctor.errors import InputError
from proctor.ingest.messages import speaker_in
from proctor.storage.records import timestamp

TIME_KEYS = ("at", "timestamp", "created_at", "createdAt", "create_time", "time", "date")
_LONGEST_PAUSE = 3_600  # seconds between two messages of a user that one reply answers
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}", re.IGNORECASE)  # a UUID
_EPOCH = re.compile(r"\d{9,}(\.\d*)?")
_MILLISECONDS_FROM = 1e11  # as seconds, this is the year 5138


@dataclass(frozen=True)
class Exchange:
    """`ids` are those that its turn may have, the preferred first. Other chats can claim any of them but `own_id`."""

    ids: tuple[str, ...]
    own_id: str
    number: int  # of its first message in the chat, from 1
    messages: list[BaseMessage]
    at: datetime | None
    questions: Sequence["Exchange"] = ()  # the user's messages, as they would be stored while they were unanswered


class _Line(NamedTuple):
    number: int
    message: BaseMessage
    at: datetime | None
    from_user: bool


def short_hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]


def exchanges_of(messages: Sequence[BaseMessage], session: str | None, at: datetime | None) -> list[Exchange]:
    """Without system prompts. An exchange has the same ids whenever the chat, or a longer one, is cut again."""
    lines = [
        _Line(number, message, time_of(message, number), _is_from_user(message))
        for number, message in enumerate(messages, 1)
        if speaker_in(message)[0] != "system"
    ]
    exchanges, seen = list[Exchange](), Counter[str]()
    for group in _groups(lines):
        identity = _identity(group, session)
        questions = [_exchange([line], _identity([line], session), at) for line in group if line.from_user]
        exchange = _exchange(group, short_hash(identity, seen[identity]) if seen[identity] else identity, at)
        exchanges.append(replace(exchange, questions=questions if len(group) > 1 else ()))
        seen[identity] += 1
    return exchanges


def _exchange(group: list[_Line], identity: str, chat_time: datetime | None) -> Exchange:
    """A message's id names an exchange only if it is random. Most programs count from 1 in each chat."""
    messages, at = [line.message for line in group], next((line.at for line in group if line.at), None)
    opening = next((line.message for line in group if line.from_user), messages[0])
    if _RANDOM_ID.search(opening.id or ""):
        return Exchange((identity,), identity, group[0].number, messages, at)
    own_id = short_hash(identity, [message.content for message in messages], at or chat_time)
    return Exchange((short_hash(identity, opening.content), own_id, identity), own_id, group[0].number, messages, at)


def _groups(lines: list[_Line]) -> Iterator[list[_Line]]:
    """A user's message that nothing answers stands alone. A greeting goes with the message that follows it."""
    runs = [list(run) for _, run in groupby(lines, lambda line: line.from_user)]
    greeting = runs.pop(0) if len(runs) > 1 and not runs[0][0].from_user else []
    for place in range(0, len(runs), 2):
        said, replies = runs[place], runs[place + 1] if place + 1 < len(runs) else []
        group, greeting = [*greeting, said[0]], []
        for line in said[1:]:
            if not replies or _is_long_after(group[-1], line):
                yield group
                group = []
            group.append(line)
        yield group + replies


def _is_long_after(before: _Line, line: _Line) -> bool:
    return bool(before.at and line.at and timestamp(line.at) - timestamp(before.at) > _LONGEST_PAUSE)


def _identity(group: list[_Line], session: str | None) -> str:
    """With a message id it is the one that an agent's memory gives the turn, so the two do not both store it."""
    if opening := next((line.message.id for line in group if line.from_user), None):
        return short_hash(session, opening)
    return short_hash(session, [(speaker_in(line.message), line.message.content, line.at) for line in group])


def _is_from_user(message: BaseMessage) -> bool:
    """Anthropic's format sends a tool's result in the user's role."""
    blocks = [] if isinstance(message.content, str) else message.content
    is_result = any(isinstance(block, dict) and block.get("type") == "tool_result" for block in blocks)
    return speaker_in(message)[0] == "user" and not is_result


def time_of(message: BaseMessage, number: int) -> datetime | None:
    """LangChain puts the keys of a dict that it does not know in `additional_kwargs`."""
    places = message.additional_kwargs, message.additional_kwargs.get("metadata"), message.response_metadata
    given = ((key, place.get(key)) for place in places if isinstance(place, Mapping) for key in TIME_KEYS)
    key, value = next(((key, value) for key, value in given if value not in (None, "")), ("", None))
    if value is None or isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time.min)
    with suppress(ValueError, OverflowError, OSError):
        if _EPOCH.fullmatch(str(value)):
            seconds = float(value) / (1_000 if float(value) >= _MILLISECONDS_FROM else 1)
            return datetime.fromtimestamp(seconds, UTC).astimezone()
        if isinstance(value, str):
            return datetime.fromisoformat(value)
    raise InputError(
        f"Message {number} has {key}={str(value)[:60]!r}, which is no time, so nothing was added. "
        "Give a datetime, an ISO 8601 string such as 2024-05-24T09:30+02:00, or seconds since 1970."
    )
