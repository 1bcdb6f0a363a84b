"""Chats as people have them saved: a list of messages, or the export of a ChatGPT or Claude account.

Neither vendor publishes its format. Both keep every edit and retry as a branch of a tree, of which the user sees one.
"""

import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

from proctor.errors import InputError
from proctor.ingest.exchanges import Exchange, time_of
from proctor.ingest.limits import Limits, check_size
from proctor.ingest.messages import speaker_in, to_messages

Json = dict[str, Any]
_Member = Path | zipfile.Path  # a file in a folder or an archive

_SAVED = re.compile(r"[^\n]{1,1000}\.(?:jsonl?|zip)", re.IGNORECASE)
_CONVERSATIONS = re.compile(r"conversations(?:-\d+)?\.json")
_FILE_ID = re.compile(r"file[-_][A-Za-z0-9]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EXPORTED_FILE = "exported_file"  # a block that stands for a file of the export until its turn is stored
_NOT_SPACE = re.compile(r"\S")
_FORM = (
    'Give the export of ChatGPT or Claude, or messages such as {"role": "user", "content": "Hi"}: '
    "a JSON list of them, or one on each line."
)
# ChatGPT draws widgets, such as citations, from runs of private-use characters. Only a named thing is part of the text.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*",\\s*"([^"]*)"[^\ue201]*\ue201')
_WIDGET = re.compile("\ue200[^\ue201]*\ue201|[\ue203-\ue206]|【\\d+(?::\\d+)?†[^】]*】")


@dataclass(frozen=True)
class Chat:
    """`id` tells it from the others of an export."""

    messages: Any
    id: str | None = None
    title: str = ""


@dataclass
class History:
    """`open_file` gives the bytes of an export's file by its id, or None if the export lacks it."""

    chats: list[Chat]
    is_export: bool = False
    open_file: Callable[[str], bytes | None] = lambda _: None
    missing: dict[str, str] = field(default_factory=dict)  # the names of the files that it turned out to lack, by id

    def with_files(self, exchange: Exchange) -> Exchange:
        """With the export's files in place of their ids."""
        if not self.is_export:
            return exchange
        messages = [said.model_copy(update={"content": self._blocks(said.content)}) for said in exchange.messages]
        return replace(exchange, messages=messages)

    def _blocks(self, content: Any) -> list[Json]:
        blocks = []
        for block in content:
            if block["type"] != _EXPORTED_FILE:
                blocks.append(block)
            elif data := self.open_file(block["id"]):
                blocks.append({"type": "file", "data": data, "filename": block["name"]})
            else:
                self.missing[block["id"]] = block["name"] or block["id"]
        return blocks


@contextmanager
def open_history(given: Any, limits: Limits) -> Iterator[History]:
    """`given` is messages, a parsed export, or the path or bytes of either."""
    if isinstance(given, History):  # the command line opens it before it makes a memory
        yield given
        return
    if not (isinstance(given, os.PathLike | bytes) or (isinstance(given, str) and _SAVED.fullmatch(given))):
        chats = exported_chats(given)
        yield History(chats or [Chat(given)], is_export=bool(chats))
        return
    name = "The input" if isinstance(given, bytes) else os.fspath(given)
    with ExitStack() as closing:
        with _reading(name):
            documents, beside = _open(given, name, limits, closing)
            parsed = [value for document in documents for value in _parsed(document, name)]

        @cache
        def files() -> dict[str, _Member]:
            return {found[0]: member for member in beside if (found := _FILE_ID.match(member.name))}

        def open_file(file_id: str) -> bytes | None:
            with _reading(name):
                return _read(files()[file_id], limits) if file_id in files() else None

        if chats := exported_chats(parsed):
            yield History(chats, True, open_file)
        elif any(isinstance(value, dict) and "messages" in value for value in parsed):
            raise InputError(f"{name} is not one chat. {_FORM}")
        else:
            yield History([Chat(parsed)])


def exported_chats(parsed: object) -> list[Chat]:
    """The branch that the user kept of each conversation. None at all, if this is no export."""
    conversations = [parsed] if isinstance(parsed, Mapping) else parsed if isinstance(parsed, list) else []
    if not any(_reader_of(conversation) for conversation in conversations[:1]):
        return []
    chats = []
    for number, conversation in enumerate(conversations, 1):
        try:
            messages = list((_reader_of(conversation) or _chatgpt)(dict(conversation)))
            key = conversation.get("uuid") or conversation.get("conversation_id") or conversation.get("id")
            title = conversation.get("title") or conversation.get("name") or ""
            chats.append(Chat(messages, str(key or conversation.get("create_time") or title), str(title)))
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise InputError(
                f"Conversation {number} of the export is in a form that is not known ({error!r}), so nothing was "
                "added. Export it again, or take that conversation out."
            ) from error
    return chats


def transcript(chat: Chat) -> str:
    """An exported chat as a text, with each message after its time and speaker."""
    lines = [f"## {chat.title or 'Chat'}"]
    for number, message in enumerate(to_messages(chat.messages), 1):
        at, speaker = time_of(message, number), speaker_in(message)[0].capitalize()
        text = "\n".join(block.get("text", "") for block in message.content if isinstance(block, dict)).strip()
        if text:
            lines.append(f"{f'[{at:%Y-%m-%d %H:%M}] ' if at else ''}{speaker}: {text}")
    return "\n".join(lines)


def _reader_of(conversation: object) -> Callable[[Json], Iterator[Json]] | None:
    if not isinstance(conversation, Mapping):
        return None
    nodes, messages = conversation.get("mapping"), conversation.get("chat_messages")
    if isinstance(nodes, Mapping) and all(map(_is_node, nodes.values())):
        return _chatgpt if nodes or "current_node" in conversation else None
    return _claude if isinstance(messages, list) and "uuid" in conversation else None


def _is_node(node: object) -> bool:
    return isinstance(node, Mapping) and ("message" in node or "children" in node)


def _chatgpt(conversation: Json) -> Iterator[Json]:
    """Leaves out what the app does not show as the chat: reasoning, calls of tools, and all of theirs but pictures."""
    nodes = conversation["mapping"]
    parents = {key: node.get("parent") for key, node in nodes.items()}
    times = {key: (node.get("message") or {}).get("create_time") for key, node in nodes.items()}
    for key in _branch(parents, conversation.get("current_node"), lambda key: float(times[key] or 0)):
        if not (message := nodes[key].get("message")):
            continue
        role, content, details = message["author"]["role"], message["content"], message.get("metadata") or {}
        is_hidden = details.get("is_visually_hidden_from_conversation") or role == "system"
        if is_hidden or (message.get("recipient") or "all") != "all":
            continue
        texts, files = [], dict[str, str | None]()
        for part in filter(None, content.get("parts") or ()):
            if isinstance(part, str) or "text" in part:  # what was said aloud has a transcript
                texts.append(part if isinstance(part, str) else part["text"] or "")
            elif part.get("content_type") == "image_asset_pointer":
                files[part["asset_pointer"].rpartition("/")[2]] = None
        if role == "tool":
            texts = []
        else:
            files |= {attached["id"]: attached.get("name") for attached in details.get("attachments") or ()}
        text = _WIDGET.sub("", _ENTITY.sub(r"\1", "\n".join(texts)))
        if text.strip() or files:
            yield _message(key, role == "user", times[key] or conversation.get("create_time"), [text], files)


def _claude(conversation: Json) -> Iterator[Json]:
    """Leaves out reasoning and tools, but for the documents that Claude wrote as artifacts."""
    messages = {message["uuid"]: message for message in conversation["chat_messages"]}
    earlier = dict(zip(messages, [None, *messages], strict=False))  # older exports are one list, and name no parents
    parents = {key: message.get("parent_message_uuid") or earlier[key] for key, message in messages.items()}
    for key in _branch(parents, conversation.get("current_leaf_message_uuid"), lambda k: messages[k]["created_at"]):
        message = messages[key]
        texts = [_claude_text(block) for block in message.get("content") or ()] or [message.get("text") or ""]
        pasted = [
            {"type": "text-plain", "text": attached["extracted_content"], "name": attached.get("file_name")}
            for attached in message.get("attachments") or ()
            if (attached.get("extracted_content") or "").strip()
        ]
        files = {
            file.get("file_uuid") or file["file_name"]: file.get("file_name")
            for file in message.get("files") or ()
            if all(file.get("file_name") != block["name"] for block in pasted)
        }
        said = _message(key, message["sender"] in ("human", "user"), message["created_at"], texts, files)
        yield said | {"content": said["content"] + pasted}


def _claude_text(block: Json) -> str:
    if block.get("type") == "tool_use" and block.get("name") == "artifacts":
        return block["input"].get("content") or ""
    return (block.get("text") or "") if block.get("type") in ("text", "voice_note") else ""


def _branch(parents: Mapping[str, str | None], leaf: str | None, time_of: Callable[[str], Any]) -> list[str]:
    """From the root to the leaf that the export names, or else to the newest."""
    if leaf not in parents:
        inner = set(parents.values())
        leaf = max((key for key in reversed(list(parents)) if key not in inner), key=time_of, default=None)
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in path:
        path[leaf], leaf = None, parents[leaf]
    return list(reversed(path))


def _message(key: str, is_user: bool, at: object, texts: list[str], files: Mapping[str, str | None]) -> Json:
    blocks: list[Json] = [{"type": "text", "text": text} for text in texts if text.strip()]
    blocks += [{"type": _EXPORTED_FILE, "id": file_id, "name": name} for file_id, name in files.items()]
    return {"id": key, "role": "user" if is_user else "assistant", "content": blocks, "created_at": at}


def _open(given: Any, name: str, limits: Limits, closing: ExitStack) -> tuple[Iterable[bytes], Iterable[_Member]]:
    """The documents that hold the chats, and the files beside them, which are listed only if they are needed."""
    source = io.BytesIO(given) if isinstance(given, bytes) else Path(given).expanduser()
    members: list[_Member]
    if zipfile.is_zipfile(source):
        archive = closing.enter_context(zipfile.ZipFile(source))
        members = [zipfile.Path(archive, entry.filename) for entry in archive.infolist() if not entry.is_dir()]
    elif not isinstance(source, Path):
        check_size(len(given), name, limits)
        return [given], []
    elif source.is_dir():
        members = list(_within(source))
    else:
        return [_read(source, limits)], _within(source.parent)
    documents = sorted((member for member in members if _CONVERSATIONS.fullmatch(member.name)), key=attrgetter("name"))
    if not documents:
        raise InputError(f"{name} holds no conversations.json. {_FORM}")
    return (_read(document, limits) for document in documents), members


def _within(folder: Path) -> Iterator[Path]:
    """Only as deep as an export goes, since the folder may be someone's home."""
    return (path for pattern in ("*", "*/file*", "*/*/file*") for path in folder.glob(pattern) if path.is_file())


def _read(member: _Member, limits: Limits) -> bytes:
    with member.open("rb") as stream:
        data = stream.read(limits.max_bytes + 1)
    check_size(len(data), member.name, limits)
    return data


def _parsed(data: bytes, name: str) -> list[Any]:
    """The items of a JSON list, or the values that follow each other in JSON Lines."""
    values, place, decoder = [], 0, json.JSONDecoder()
    try:
        text = data.decode(json.detect_encoding(data))
        while start := _NOT_SPACE.search(text, place):
            value, place = decoder.raw_decode(text, start.start())
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not JSON or a whole ZIP archive ({error}). {_FORM}") from error
    if len(values) == 1:
        values = values[0].get("messages", values) if isinstance(values[0], dict) else values[0]
    if not isinstance(values, list):
        raise InputError(f"{name} is not one chat. {_FORM}")
    return values


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}. Check the name.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{name} is a damaged or locked ZIP archive ({error}). Download it again.") from error
