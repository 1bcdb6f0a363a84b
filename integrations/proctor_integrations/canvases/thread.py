"""A request's messages, with what each costs its reader and where they may be cut."""

import hashlib
import json
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, takewhile
from math import ceil
from typing import Any

from langchain.agents.middleware.types import ModelRequest
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from proctor.costs.prices import PriceList
from proctor.costs.tokens import count_tokens
from proctor.costs.usage import Usage
from proctor.errors import InputError
from proctor.ingest.blocks import read_block
from proctor.ingest.documents import file_text, page_texts
from proctor.ingest.files import File, load_file
from proctor.ingest.limits import Limits
from proctor.ingest.readers.registry import FileReaders
from proctor.visual.typesetter import PageStyle
from proctor_integrations.agents.cache import Cache
from proctor_integrations.agents.messages import (
    RECALL,
    SOURCE,
    Block,
    blocks_of,
    is_from_user,
    is_picture,
    is_preamble,
    is_result,
    is_text,
    text_of,
    turn_starts,
)

FRAME = 4  # the role and delimiters around each message
_SEAM = 2  # between two blocks
_LARGE_IMAGES = ((2048, 2048), (768, 2048))
_UNOPENED_FILE = 2_000
_LIMITS = Limits()


class TokenCounter:
    def __init__(self, price_as: str, prices: PriceList, readers: FileReaders) -> None:
        self.price_as, self.prices, self.rule, self._readers = price_as, prices, prices.image_rule(price_as), readers

    def text(self, text: str) -> int:
        return ceil(count_tokens(text) * self.rule.text_factor) + _SEAM

    def image(self, size: tuple[int, int]) -> int:
        return self.rule.tokens(*size) + _SEAM

    def message(self, message: BaseMessage) -> int:
        calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
        labels = [*(_json([call["name"], call["args"]]) for call in calls), *filter(None, [message.name])]
        return FRAME + self.blocks(blocks_of(message)) + sum(self.text(label) + FRAME for label in labels)

    def blocks(self, blocks: Sequence[Block]) -> int:
        return sum(map(self._block, blocks))

    def preamble(self, request: ModelRequest[Any]) -> int:
        """The system prompt, the tools and the schema of a structured reply."""
        schemas = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools]
        schemas += _reply_schemas(request.response_format)
        system = self.message(request.system_message) if request.system_message else 0
        return FRAME + system + sum(self.text(_json(schema)) for schema in schemas)

    def pictures(self, messages: Sequence[BaseMessage]) -> int:
        return self.blocks([block for message in messages for block in blocks_of(message) if is_picture(block)])

    def estimate(self, sent: ModelRequest[Any], reply: AIMessage) -> Usage:
        """For a model that reports no usage."""
        images, output = self.pictures(sent.messages), self.message(reply)
        text = self.preamble(sent) + sum(map(self.message, sent.messages)) - images
        return self.prices.estimate(self.price_as, text_tokens=text, image_tokens=images, output_tokens=output)

    def _block(self, block: Block) -> int:
        if is_text(block):
            return self.text(text_of(block))
        if block.get("type") == "tool_result" and isinstance(block.get("content"), list):
            return FRAME + self.blocks(block["content"])
        try:
            content = read_block(block, _LIMITS)
            if content.files:
                return self.text(content.text) + sum(map(self._file, content.files))
        except InputError:  # it is the provider's to refuse
            return _UNOPENED_FILE
        if is_picture(block):  # a URL or a file id: its size is not known
            return max(map(self.image, _LARGE_IMAGES))
        return _UNOPENED_FILE if content.warnings else self.text(_json(block))

    def _file(self, file: File) -> int:
        attachment = load_file(file, _LIMITS)
        if attachment.size is not None:
            return self.image(attachment.size)
        if attachment.media != "pdf":
            return self.text(file_text(attachment, self._readers, _LIMITS))
        pages = page_texts(self._readers.read(attachment, _LIMITS))  # providers send each as text and pixels
        return self.text("\n".join(pages)) + len(pages) * self.image(PageStyle().size)


def _reply_schemas(strategy: Any) -> list[Any]:
    if strategy is None:
        return []
    if specs := getattr(strategy, "schema_specs", None):
        return [spec.json_schema for spec in specs]
    schema = strategy.schema_spec.json_schema if hasattr(strategy, "schema_spec") else strategy.schema
    return [schema if isinstance(schema, dict) else convert_to_openai_tool(schema)]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


class Thread:
    """`pinned` holds the places of the system messages and of the current question, which are always sent.

    `recalled` is what memory put before the question. It changes with each turn, so it is no part of the history.
    """

    def __init__(self, messages: Sequence[BaseMessage], user: object, counter: TokenCounter, costs: Cache[int]) -> None:
        self.messages, self.question = list(messages), _question(messages)
        self.as_given = list(messages)
        self.recalled: list[BaseMessage] = []
        if self.question.start and messages[self.question.start - 1].additional_kwargs.get(SOURCE) == RECALL:
            self.recalled = [self.messages.pop(self.question.start - 1)]
            self.question = _question(self.messages)
        digests = [_digest(user, message) for message in self.messages]
        # Each stands for a message and all before it.
        self.prefixes = list(accumulate(digests, lambda before, digest: hashlib.sha256(before + digest).digest()))
        tokens = [
            costs.made((counter.price_as, digest), partial(counter.message, message))
            for digest, message in zip(digests, self.messages, strict=True)
        ]
        self.pinned = {*self.question, *(place for place, one in enumerate(self.messages) if is_preamble(one))}
        self.pinned_tokens = sum(tokens[place] for place in self.pinned)
        self._before = [0, *accumulate(0 if place in self.pinned else cost for place, cost in enumerate(tokens))]
        # Where each step begins, and the last one ends. A step is a message with the results of its tool calls.
        self.cuts = [*(at for at, one in enumerate(self.messages) if not at or not is_result(one)), len(self.messages)]
        self._tools = {call["id"]: call["name"] for one in self.messages for call in getattr(one, "tool_calls", ())}

    def tokens(self, start: int = 0, stop: int | None = None) -> int:
        """Of the messages in this range that are not pinned."""
        return self._before[-1 if stop is None else stop] - self._before[start]

    def speaker(self, place: int) -> str:
        message = self.messages[place]
        if is_result(message):
            name = message.name or self._tools.get(getattr(message, "tool_call_id", None), "")
            return " ".join(f"tool {name} {'failed' * (getattr(message, 'status', '') == 'error')}".split())
        role = "assistant" if message.type == "ai" else "user" if is_from_user(message) else "context"
        return f"{role} {message.name}" if message.name else role


def _digest(user: object, message: BaseMessage) -> bytes:
    """Of what a model is sent. Ids are left out, since a client that resends its history gives it new ones."""
    sent = [getattr(message, name, None) for name in ("tool_calls", "invalid_tool_calls", "tool_call_id", "status")]
    fields = [user, message.type, message.name, message.content, message.additional_kwargs, *sent]
    return hashlib.sha256(json.dumps(fields, default=str).encode()).digest()


def _question(messages: Sequence[BaseMessage]) -> range:
    """The latest run of user messages."""
    start = max(turn_starts(messages), default=0)
    return range(start, start + len(list(takewhile(is_from_user, messages[start:]))))
