"""A thread's messages: where its turns begin, and their blocks, which are read and rewritten one at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import LC_ID_PREFIX, BaseMessage

from proctor.errors import InputError
from proctor.ingest.blocks import BlockContent, read_block
from proctor.ingest.files import File
from proctor.storage.pictures import HeldFile
from proctor_graphs.engine import Engine

SOURCE = "lc_source"  # LangChain's mark on a message that middleware wrote in the user's role
RECALL, DIGEST = "proctor", "proctor_digest"  # that mark on what memory adds
FROM_TOOL = "proctor_tool"  # and on what a tool wrote in the user's role

Block = Any  # a string or a dict, in any provider's spelling
Rewrite = Callable[[Block], list[Block] | None]  # None leaves the block as it is

_DOCUMENTS = {"file", "input_file", "document", "text-plain", "media"}
_INLINE = ("base64", "data", "bytes", "file_data")
_UPLOAD = "proctor_upload"


class UserFiles:
    """A digest that someone else holds finds nothing."""

    def __init__(self, engine: Engine, user: str | None) -> None:
        self._store = engine.store
        owner = engine.store.passages.owner(user) if user else None
        self.owner = owner.key if owner else None

    def find(self, digest: str) -> HeldFile | None:
        return None if self.owner is None else self._store.pictures.file_with_digest(self.owner, digest)

    def load(self, digest: str) -> File | None:
        held = self.find(digest)
        return File(self._store.blobs.get(digest, held.name), name=held.name) if held else None


def is_from_user(message: BaseMessage) -> bool:
    return message.type == "human" and SOURCE not in message.additional_kwargs and not is_result(message)


def is_result(message: BaseMessage) -> bool:
    """Anthropic's format sends a tool's result in the user's role."""
    holds_results = any(not is_text(block) and block.get("type") == "tool_result" for block in blocks_of(message))
    return message.type in ("tool", "function") or holds_results


def is_from_tool(message: BaseMessage) -> bool:
    return is_result(message) or message.additional_kwargs.get(SOURCE) == FROM_TOOL


def is_from_model(message: BaseMessage) -> bool:
    """Middleware can write a reply too, as a guardrail does, or a retry that gives up."""
    is_reported = bool(message.response_metadata or getattr(message, "usage_metadata", None))
    return message.type == "ai" and (is_reported or LC_ID_PREFIX in (message.id or ""))


def is_preamble(message: BaseMessage) -> bool:
    """Whether it stands before the conversation, and is always sent."""
    return is_system(message) or message.additional_kwargs.get(SOURCE) == DIGEST


def is_system(message: BaseMessage) -> bool:
    return message.type == "system" or getattr(message, "role", None) in ("system", "developer")


def turn_starts(messages: Sequence[BaseMessage]) -> list[int]:
    """A turn opens with the first of a run of user messages, and lasts until the next such run."""
    spoken = {place for place, message in enumerate(messages) if is_from_user(message)}
    return sorted(place for place in spoken if place - 1 not in spoken)


def split_turn(messages: Sequence[BaseMessage]) -> tuple[list[BaseMessage], list[BaseMessage]]:
    """What came before the latest turn, and that turn. Once a summary has replaced its opening, it is all there is."""
    first = next((place for place, message in enumerate(messages) if not is_system(message)), len(messages))
    start = max(turn_starts(messages), default=first)
    return list(messages[:start]), list(messages[start:])


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def is_text(block: Block) -> bool:
    return isinstance(block, str) or block.get("type") in ("text", "input_text")


def text_of(block: Block) -> str:
    return block if isinstance(block, str) else str(block.get("text", ""))


def is_picture(block: Block) -> bool:
    return not is_text(block) and "image" in f"{block.get('type') or list(block)} {block.get('mime_type')}"


def is_document(block: Block) -> bool:
    if is_text(block) or str(block.get("mime_type")).startswith(("image/", "audio/", "video/")):
        return False
    return block.get("type", next(iter(block), None)) in _DOCUMENTS


def inline_bytes(block: Block) -> int:
    """About how large a file the block holds. Zero if it only says where one is."""
    if not isinstance(block, Mapping):
        return 0
    held = [
        value for key, value in block.items() if key in _INLINE or (isinstance(value, str) and value[:5] == "data:")
    ]
    own = sum(
        len(value) if isinstance(value, bytes) else len(value) * 3 // 4
        for value in held
        if isinstance(value, str | bytes)
    )
    return own + sum(map(inline_bytes, block.values()))


def upload_block(held: HeldFile, stored_at: str) -> Block:
    """Stands in a message for a file that is in memory. Whatever knows nothing of Proctor sees plain text."""
    return text_block(f"[Attachment: {held.name}]") | {"extras": {_UPLOAD: [held.digest, stored_at]}}


def upload_in(block: Block) -> tuple[str, str] | None:
    """The digest of the file that an `upload_block` stands for, and when it was stored."""
    match block:
        case {"extras": Mapping() as extras} if _UPLOAD in extras:
            digest, stored_at = extras[_UPLOAD]
            return str(digest), str(stored_at)
    return None


def blocks_of(message: BaseMessage) -> list[Block]:
    return [message.content] if isinstance(message.content, str) else list(message.content)


def read_message(engine: Engine, message: BaseMessage, user_files: UserFiles, *, fetch: bool = False) -> BlockContent:
    """A message's text and files. What cannot be read is named in the warnings."""
    found = [_read(engine, block, user_files, fetch) for block in blocks_of(message)]
    return BlockContent(
        "\n".join(part.text for part in found if part.text),
        [file for part in found for file in part.files],
        [warning for part in found for warning in part.warnings],
    )


def rewritten(message: BaseMessage, rewrite: Rewrite) -> BaseMessage:
    """A copy with some blocks replaced, or the message itself if none is."""
    blocks = blocks_of(message)
    changed = _rewritten(blocks, rewrite)
    has_strings = not isinstance(message.content, str) and any(isinstance(block, str) for block in blocks)
    return message if changed == blocks and not has_strings else with_blocks(message, changed)


def with_blocks(message: BaseMessage, blocks: list[Block], joiner: str = "\n") -> BaseMessage:
    """A copy with this content. Some text-only servers take no list of blocks, and OpenAI no bare string in one."""
    if all(is_text(block) and (isinstance(block, str) or len(block) == 2) for block in blocks):
        return message.model_copy(update={"content": joiner.join(map(text_of, blocks))})
    return message.model_copy(update={"content": [text_block(one) if isinstance(one, str) else one for one in blocks]})


def _rewritten(blocks: Iterable[Block], rewrite: Rewrite) -> list[Block]:
    changed: list[Block] = []
    for block in blocks:
        match block:
            case {"type": "tool_result", "content": list(inner)}:  # it has to stay paired with its call
                changed.append({**block, "content": _rewritten(inner, rewrite)})
            case _:
                changed += rewrite(block) or [block]
    return changed


def _read(engine: Engine, block: Block, user_files: UserFiles, fetch: bool) -> BlockContent:
    if upload := upload_in(block):
        file = user_files.load(upload[0])
        return BlockContent(files=[file]) if file else BlockContent(warnings=["An upload is no longer in memory."])
    try:
        return read_block(block, engine.settings.limits, fetch=fetch)
    except InputError as error:
        return BlockContent(warnings=[str(error)])
