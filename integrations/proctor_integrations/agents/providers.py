"""What each model takes, and a thread in the form that its provider accepts."""

import logging
import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache
from typing import TypedDict

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from proctor.errors import InputError
from proctor.models.chat import accepts_images, client_and_model, model_name
from proctor_graphs.engine import Engine
from proctor_integrations.agents.messages import (
    RECALL,
    SOURCE,
    Block,
    blocks_of,
    inline_bytes,
    is_document,
    is_picture,
    is_text,
    rewritten,
    text_block,
    text_of,
    turn_starts,
    with_blocks,
)

MB = 1_000_000

_UNKNOWN_WINDOW, _MOST_FILE_TOKENS = 16_000, 50_000

logger = logging.getLogger(__name__)

_BREAKPOINT = "prompt_cache_breakpoint"
_ATTACHED = "[The result's attachments follow.]"
_BRIDGE = "One moment."  # the assistant's place between a tool's result and what is shown in the user's role


@dataclass(frozen=True)
class Rules:
    """In every field the smaller value is the stricter. Sizes are of a file, before base64 adds a third."""

    any_order: bool = True  # of roles. Otherwise user and assistant alternate, and no user message follows a tool's
    files_in_results: bool = True  # a tool's result may hold an image or a PDF
    free_thinking: bool = True  # a thinking block stays valid when what came before it changes
    implicit_cache: bool = True  # a request is cached unasked. Otherwise only up to a cache_control mark
    any_prefix_cached: bool = True  # any repeated start of a request is found there. Otherwise only at a breakpoint
    images: int = 1_500  # in one request, as are the next three
    pdfs: int = 100
    pdf_pages: int = 1_000
    request_bytes: int = 36 * MB
    pdf_bytes: int = 36 * MB
    # The tightest among the large providers, for all: a model sees little more in a larger image.
    image_bytes: int = 3_700_000
    image_side: int = 2_000


IMAGE_FORMATS = ("image/png", "image/jpeg", "image/webp")

_HOSTED = r".*(gpt-[3-9]|\bo\d\b|claude|gemini|nova-)"

# Each pattern is looked for in "client:model", in lower case. Every row that matches applies.
_TABLE: list[tuple[str, Rules]] = [
    # developers.openai.com/api/docs/guides/images-vision. Chat Completions takes files only from the user.
    (r"^(openai|azure)", Rules(files_in_results=False)),
    # developers.openai.com/api/docs/guides/prompt-caching: GPT-5.6 and later.
    (r"^(openai|azure).*:gpt-(5\.([6-9]|\d\d)|[6-9])", Rules(any_prefix_cached=False)),
    # platform.claude.com/docs/en/build-with-claude/vision and pdf-support: 32 MB in a request, and the limits of
    # the models with the smallest window.
    (r"claude", Rules(images=100, pdf_pages=100, request_bytes=22 * MB)),
    (r"^anthropic", Rules(implicit_cache=False)),
    # platform.claude.com/docs/en/build-with-claude/preserved-thinking
    (r"claude-[a-z]+-([5-9]|\d\d)\b", Rules(free_thinking=False)),
    # ai.google.dev/gemini-api/docs/image-understanding: 20 MB in a request.
    (r"gemini", Rules(request_bytes=14 * MB)),
    # Bedrock's Converse counts images and documents for each message, and joins messages of one role.
    (r"bedrock", Rules(images=20, pdfs=5, pdf_pages=100, pdf_bytes=4_500_000, request_bytes=14 * MB)),
    # The chat templates of open models, such as Gemma's and Mistral's.
    (rf"^(?!{_HOSTED})", Rules(any_order=False, files_in_results=False)),
    # Ollama, Proctor's local models, and servers such as vLLM take no file but an image.
    (rf"^(ollama|local|openai:(?!{_HOSTED}))", Rules(pdfs=0)),
]


@lru_cache(maxsize=256)
def rules_for(endpoint: str) -> Rules:
    """`endpoint` is the client package's name for its provider and the model's name, as in "ollama:gemma3"."""
    rows = [Rules(), *(rules for pattern, rules in _TABLE if re.search(pattern, endpoint.lower()))]
    return Rules(*map(min, zip(*map(astuple, rows), strict=True)))


def document_name(name: str, digest: str) -> str:
    """For Bedrock: letters, digits, single spaces, hyphens and brackets, and no two alike in one request."""
    return " ".join([*re.findall(r"[A-Za-z0-9()\[\]-]+", name[:150]), digest[:6]])


class Reader(TypedDict):
    name: str  # the model that memory is sized and priced for
    asked: str  # the model itself, as the ledger names it
    endpoint: str  # the key to its provider's rules
    sees: bool
    reads_pdfs: bool
    file_tokens: int  # the most text that one upload may add to a request


def reader_for(engine: Engine, model: BaseChatModel | None) -> Reader:
    if isinstance(model, str):
        raise InputError(f"model must be the chat model itself, not its name. Pass init_chat_model({model!r}).")
    asked = engine.settings.price_as if model is None else model_name(model)
    sees = model is None or accepts_images(model)
    window = (getattr(model, "profile", None) or {}).get("max_input_tokens") or _UNKNOWN_WINDOW
    return Reader(
        name=engine.billing.sized_as(asked),
        asked=asked,
        endpoint=asked if model is None else endpoint_of(model),
        sees=sees,
        reads_pdfs=sees and _may(model, "pdf_inputs"),
        file_tokens=min(window // 2, _MOST_FILE_TOKENS),
    )


def endpoint_of(model: BaseChatModel) -> str:
    return ":".join(client_and_model(model))


def calls_tools(model: BaseChatModel) -> bool:
    return _may(model, "tool_calling") and getattr(type(model), "bind_tools", None) is not BaseChatModel.bind_tools


def _may(model: BaseChatModel | None, ability: str) -> bool:
    return (getattr(model, "profile", None) or {}).get(ability) is not False


def in_dialect(messages: Sequence[BaseMessage], rules: Rules) -> list[BaseMessage]:
    shaped = _within_limits(list(messages) if rules.files_in_results else _with_files_after_results(messages), rules)
    return shaped if rules.any_order else _alternating(shaped)


def _with_files_after_results(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    moved: list[BaseMessage] = []
    waiting: list[BaseMessage] = []
    for message in messages:
        if message.type != "tool":  # nothing may come between the results of parallel calls
            moved += [*waiting, message]
            waiting = []
        elif files := [block for block in blocks_of(message) if is_picture(block) or is_document(block)]:
            rest = [block for block in blocks_of(message) if block not in files]
            moved.append(with_blocks(message, [*rest, text_block(_ATTACHED)]))
            heading = text_block(f"[From the tool {message.name or 'above'}:]")
            waiting.append(HumanMessage([heading, *files], additional_kwargs={SOURCE: "proctor_results"}))
        else:
            moved.append(message)
    return moved + waiting


def _within_limits(messages: list[BaseMessage], rules: Rules) -> list[BaseMessage]:
    """The latest images stay. Documents were fitted as they were shown, and come first."""
    blocks = [block for message in messages if message.type != "ai" for block in blocks_of(message)]
    room, images, left_out = rules.request_bytes - sum(map(inline_bytes, filter(is_document, blocks))), 0, 0

    def admit(block: Block) -> list[Block] | None:
        nonlocal room, images, left_out
        if not is_picture(block):
            return None
        if images < rules.images and (size := inline_bytes(block)) <= room:
            room, images = room - size, images + 1
            return None
        left_out += 1
        return [text_block("[An image is left out here, since you can be sent no more at once.]")]

    kept = [message if message.type == "ai" else rewritten(message, admit) for message in reversed(messages)]
    if left_out:
        logger.warning("%d image(s) were left out of a request, which its provider would have refused.", left_out)
    return kept[::-1]


def _alternating(messages: list[BaseMessage]) -> list[BaseMessage]:
    joined: list[BaseMessage] = []
    for message in messages:
        before = joined[-1] if joined else None
        if before and before.type == message.type == "human":
            blocks = [block for one in (before, message) for block in blocks_of(one) if block]
            joined[-1] = with_blocks(message, blocks, joiner="\n\n")
        elif before and before.type == "tool" and message.type == "human":
            joined += [AIMessage(_BRIDGE), message]
        else:
            joined.append(message)
    return joined


def with_cache_control(messages: list[BaseMessage]) -> list[BaseMessage]:
    """For Claude: mark the thread up to the recall, which the next turn will not have.

    It is done only once the thread's replies show that caching is on, and for as long as they were cached.
    """
    place = next((at for at, one in enumerate(messages) if one.additional_kwargs.get(SOURCE) == RECALL), 0)
    reports = [one.usage_metadata for one in messages[:place] if isinstance(one, AIMessage) and one.usage_metadata]
    cached = {kind for report in reports for kind, tokens in report.get("input_token_details", {}).items() if tokens}
    if not cached:
        return messages
    mark = {"type": "ephemeral"} | ({"ttl": "1h"} if "ephemeral_1h_input_tokens" in cached else {})
    return _marked(messages, {place - 1}, {"cache_control": mark})


def with_cache_breakpoints(messages: list[BaseMessage], system: BaseMessage | None = None) -> list[BaseMessage]:
    """For OpenAI, which caches a request up to its end and finds a cached start only at a breakpoint.

    The recall is dropped after its turn, so this turn's start is marked to be written, and the last turn's to be read.
    The Responses API takes no mark on a reply, so the message before each start's reply is marked as well.
    """
    own = [block for one in filter(None, [system, *messages]) for block in blocks_of(one) if isinstance(block, dict)]
    if any(_BREAKPOINT in block or _BREAKPOINT in block.get("extras", {}) for block in own):
        return messages  # only the latest three are written, and the developer's must be among them
    replies = [place for place, message in enumerate(messages) if message.type == "ai"]
    places = {replies[-1] - 1} if replies else set[int]()  # where the previous call ended
    for start in turn_starts(messages)[-2:]:
        if earlier := [place for place in replies if place < start]:
            places |= {earlier[-1] - 1, earlier[-1]}
    return _marked(messages, places, {_BREAKPOINT: {"mode": "explicit"}})


def without_cache_breakpoints(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Another provider would refuse them."""

    def unmarked(block: Block) -> list[Block] | None:
        is_marked = isinstance(block, dict) and _BREAKPOINT in block
        return [{key: value for key, value in block.items() if key != _BREAKPOINT}] if is_marked else None

    return [rewritten(message, unmarked) for message in messages]


def _marked(messages: list[BaseMessage], places: set[int], mark: Block) -> list[BaseMessage]:
    """With the mark on the last block of these messages, where that is text."""

    def marked(message: BaseMessage) -> BaseMessage:
        *blocks, last = blocks_of(message) or [""]
        if not is_text(last) or not text_of(last):
            return message
        return with_blocks(message, [*blocks, (text_block(last) if isinstance(last, str) else last) | mark])

    return [marked(message) if place in places else message for place, message in enumerate(messages)]
