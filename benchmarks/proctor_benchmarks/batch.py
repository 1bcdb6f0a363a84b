"""Models that reply later: their prompts go to files in the format of OpenAI's Batch API, and its output comes back."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import AliasPath, BaseModel, Field, ValidationError

from proctor.errors import InputError, ModelError
from proctor_benchmarks.cache import Cache, digest
from proctor_benchmarks.datasets.document import read_text

logger = logging.getLogger(__name__)

PREFIX = "batch:"

_MOST_REQUESTS, _MOST_BYTES = 50_000, 200_000_000  # OpenAI's limits on one file
_MOST_NAMED = 10
_UNANSWERED = b""


class Awaited(BaseException):
    """The prompt is now among the requests. Like a cancellation, this is no failure, so nothing retries or logs it."""


class _Reply(BaseModel):
    """What is used of a chat completion."""

    text: str = Field(validation_alias=AliasPath("choices", 0, "message", "content"), pattern=r"\S")
    finish_reason: str | None = Field(None, validation_alias=AliasPath("choices", 0, "finish_reason"))
    sent: int | None = Field(None, validation_alias=AliasPath("usage", "prompt_tokens"))
    written: int = Field(0, validation_alias=AliasPath("usage", "completion_tokens"))


class Batch:
    """A request's id is its role and a digest of its body, so equal prompts are asked once, and none names a system."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._roles_answered: set[str] = set()
        self._bodies: dict[str, dict[str, Any]] = {}
        self.awaited: set[str] = set()
        self.served: list[str] = []

    def model(self, spec: BaseChatModel | str | None, role: str) -> BaseChatModel | str | None:
        """`spec` itself, unless it is "batch:MODEL"."""
        if not isinstance(spec, str) or not spec.startswith(PREFIX):
            return spec
        if not (name := spec.removeprefix(PREFIX).strip()):
            raise InputError(f"--{role} {spec} names no model. Write it as {PREFIX}gpt-5.6-terra.")
        return BatchChat(model_name=name, role=role, exchange=self)

    def read_replies(self, file: Path) -> None:
        """Keep each good line of an output file, in place of any earlier reply, and warn of each other line."""
        replies: dict[str, bytes] = {}
        faults = []
        for number, line in enumerate(read_text(file).split("\n"), 1):
            try:
                if line.strip():
                    replies.update([self._reply_in(line)])
            except ValueError as error:
                faults.append(f"{file}, line {number}: {error}.")
        _warn(faults)
        if not replies:
            raise InputError(f"{file} holds no usable reply. Give the batch's output, as JSON Lines.")
        self._cache.update(replies)
        self._roles_answered.update(map(_role, replies))

    def reply(self, role: str, body: dict[str, Any]) -> AIMessage:
        self._bodies[id := f"{role}-{digest(body)}"] = body
        if not (kept := self._cache.get(id)):
            self.awaited.add(id)
            raise Awaited
        self.served.append(id)
        given = _Reply.model_validate_json(kept)
        reply, sent, written = AIMessage(given.text), given.sent, given.written
        if sent is not None:
            reply.usage_metadata = {"input_tokens": sent, "output_tokens": written, "total_tokens": sent + written}
        return reply

    def reject(self, id: str, fault: str) -> None:
        """Ask again for a reply that came, but could not be used."""
        if id not in self.awaited:
            logger.warning("The reply to %s is malformed, and is asked for again. %s", id, fault)
            self.awaited.add(id)

    @contextmanager
    def filing(self) -> Iterator[None]:
        """Around the indexing of one history, which stops quietly where a manager's reply is awaited."""
        awaited, start = set(self.awaited), len(self.served)
        try:
            yield
        except (Awaited, ModelError) as error:
            # A job that fails is tried again, so a reply that it could not use has been read twice.
            if unusable := [id for id, count in Counter(self.served[start:]).items() if count > 1]:
                self.awaited = awaited  # what it went on to ask lacks that reply's entries
                self.reject(unusable[0], str(error) or "The manager could not file it.")
            elif isinstance(error, ModelError):
                raise

    def write_requests(self, folder: Path) -> dict[Path, int]:
        """Replace the last round's files. Returns how many requests each holds; a file is for one model."""
        missing = [id for id in sorted(self.awaited) if self._cache.get(id) == _UNANSWERED]
        _warn([f"The reply to {id} is missing." for id in missing if _role(id) in self._roles_answered])
        self._cache.update(dict.fromkeys(self.awaited, _UNANSWERED))
        folder.mkdir(parents=True, exist_ok=True)
        for stale in folder.glob("requests-*.jsonl"):
            stale.unlink()
        written = {}
        for role in sorted({*map(_role, self.awaited)}):
            for number, lines in enumerate(self._files(role), 1):
                file = folder / f"requests-{role}-{number}.jsonl"
                file.write_text("".join(lines), encoding="ascii")
                written[file] = len(lines)
        return written

    def _files(self, role: str) -> Iterator[list[str]]:
        lines: list[str] = []
        size = 0
        for id in sorted(id for id in self.awaited if _role(id) == role):
            request = {"custom_id": id, "method": "POST", "url": "/v1/chat/completions", "body": self._bodies[id]}
            line = json.dumps(request) + "\n"
            if lines and (len(lines) == _MOST_REQUESTS or size + len(line) > _MOST_BYTES):
                yield lines
                lines, size = [], 0
            lines.append(line)
            size += len(line)
        yield lines

    def _reply_in(self, line: str) -> tuple[str, bytes]:
        try:
            result = json.loads(line)
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not JSON ({error.msg})") from error
        match result:
            case {"custom_id": str(id)} if self._cache.get(id) is None:
                raise ValueError(f"no run with this --out asked for {id}")
            case {"custom_id": str(id), "error": {"message": message}} | {
                "custom_id": str(id),
                "response": {"body": {"error": {"message": message}}},
            }:
                raise ValueError(f"the request {id} failed: {message}")
            case {"custom_id": str(id), "response": {"body": body}}:
                return id, _checked(id, json.dumps(body).encode())
        raise ValueError("it lacks custom_id or response.body")


class BatchChat(BaseChatModel):
    model_name: str
    role: str
    exchange: Batch

    @property
    def _llm_type(self) -> str:
        return "batch"

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        body = {"model": self.model_name, "messages": convert_to_openai_messages(messages)}
        return ChatResult(generations=[ChatGeneration(message=self.exchange.reply(self.role, body))])


def _checked(id: str, body: bytes) -> bytes:
    try:
        reply = _Reply.model_validate_json(body)
    except ValidationError as error:
        place = ".".join(map(str, ("body", *error.errors()[0]["loc"])))
        raise ValueError(f"the reply to {id} has nothing usable at {place}") from error
    if reply.finish_reason == "length":
        raise ValueError(f"the reply to {id} was cut short")
    return body


def _role(id: str) -> str:
    return id.partition("-")[0]


def _warn(faults: Sequence[str]) -> None:
    for fault in faults[:_MOST_NAMED]:
        logger.warning("%s", fault)
    if rest := faults[_MOST_NAMED:]:
        logger.warning("There are %d more like these. The new requests files list all that is still wanted.", len(rest))
