"""Turns LangChain messages into who said what, the files they showed, and passages."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    FunctionMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)

from proctor.errors import InputError
from proctor.ingest.blocks import read_blocks
from proctor.ingest.files import File
from proctor.ingest.limits import Limits
from proctor.storage.records import NewPassage
from proctor.text.dates import days_spanned
from proctor.text.decoding import clean_text
from proctor.text.tables import split_message

_ROLE_OF_CLASS = {AIMessage: "assistant", SystemMessage: "system", ToolMessage: "tool", FunctionMessage: "tool"}
_ROLES = ("user", "assistant", "system", "tool")
_ROLE_ALIASES = {"human": "user", "ai": "assistant", "developer": "system", "function": "tool"}
# A tag in quotes, or one that closes a tag further on in the reply, is one that the reply talks about.
_THOUGHT = re.compile(r"\A\s*<(think|thinking)>.*?(?:(?<!`)</\1>|\Z)", re.DOTALL)
_UNOPENED_THOUGHT = re.compile(r"(?:(?!<think>).)*?(?<!`)</think>(?![`\"'])", re.DOTALL)


@dataclass(frozen=True)
class Utterance:
    """The text of one message. `role` is user, assistant, tool or system."""

    role: str
    name: str | None
    text: str


@dataclass(frozen=True)
class Parsed:
    """The messages that had text, each distinct file, and a warning for whatever was left out."""

    utterances: list[Utterance]
    files: list[File]
    warnings: list[str]


def parse_messages(messages: object, limits: Limits, *, fetch: bool = False) -> Parsed:
    """Read what `convert_to_messages` takes, or a single message, or None."""
    utterances: list[Utterance] = []
    files: list[File] = []
    warnings: list[str] = []
    for message in to_messages(messages):
        if isinstance(message, RemoveMessage):
            warnings.append("A RemoveMessage was ignored. Use forget to remove a turn from memory.")
            continue
        content = read_blocks(message.content, limits, fetch=fetch)
        role, name = speaker_in(message)
        if text := _without_thoughts(content.text) if role == "assistant" else content.text:
            utterances.append(Utterance(role, clean_text(name) if name else None, text))
        files += content.files
        warnings += content.warnings
    return Parsed(utterances, _distinct(files), list(dict.fromkeys(warnings)))


def _without_thoughts(reply: str) -> str:
    """Open models think aloud in their text. The opening tag is often in the prompt, and a cut-off reply has no end."""
    thought = _THOUGHT.match(reply) or _UNOPENED_THOUGHT.match(reply)
    return reply[thought.end() :].strip() if thought else reply


def to_messages(messages: Any) -> list[BaseMessage]:
    if messages is None:
        return []
    is_pair = isinstance(messages, tuple) and len(messages) == 2 and isinstance(messages[0], str)
    if is_pair or isinstance(messages, str | BaseMessage | Mapping):
        messages = [messages]
    try:
        return convert_to_messages(messages)
    except (ValueError, TypeError, KeyError, NotImplementedError) as error:
        cause = str(error).partition("\n")[0][:200]  # LangChain quotes the whole message, base64 and all
        raise InputError(
            f"The messages cannot be read ({type(error).__name__}: {cause}). Pass strings, (role, content) pairs, "
            "dicts with a role and content, or LangChain messages."
        ) from None


def speaker_in(message: BaseMessage) -> tuple[str, str | None]:
    if isinstance(message, ChatMessage):
        if (role := _ROLE_ALIASES.get(message.role.lower(), message.role.lower())) in _ROLES:
            return role, message.name
        return "user", message.name or message.role  # a free-form role is a person's name
    return next((role for kind, role in _ROLE_OF_CLASS.items() if isinstance(message, kind)), "user"), message.name


def _distinct(files: Iterable[File]) -> list[File]:
    """One file for each content, under the first name and caption that any copy had."""
    by_content: dict[object, File] = {}
    for file in files:
        first = by_content.get(file.source, file)
        by_content[file.source] = replace(first, name=first.name or file.name, caption=first.caption or file.caption)
    return list(by_content.values())


def speaker_of(utterance: Utterance) -> str:
    return " ".join((utterance.name or "").split())[:80] or utterance.role.capitalize()


def dialogue_passages(utterances: Sequence[Utterance], at: datetime) -> list[NewPassage]:
    passages = []
    for utterance in utterances:
        speaker, tags = speaker_of(utterance), ("dialogue", utterance.role)
        for text in split_message(utterance.text):
            days = days_spanned(text, at.date())
            passages.append(NewPassage("dialogue", f"{speaker}: {text}", tags, speaker=speaker, days=days))
    return passages
