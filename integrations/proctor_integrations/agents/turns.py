"""Storing a turn: what was said and shown, and nothing that came from memory."""

import logging
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Unpack

from langchain_core.messages import BaseMessage

from proctor.errors import InputError
from proctor.ingest.blocks import read_block
from proctor.ingest.files import File, load_file
from proctor.ingest.messages import to_messages
from proctor.storage.records import content_digest
from proctor_graphs.engine import Engine
from proctor_graphs.memory import Memory
from proctor_integrations.agents.messages import (
    Block,
    UserFiles,
    blocks_of,
    is_from_user,
    is_text,
    read_message,
    rewritten,
    text_block,
    upload_block,
    with_blocks,
)
from proctor_integrations.agents.references import artifact_of, given_in
from proctor_integrations.agents.runs import Caller, Callers, SharedOptions

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stored:
    digests: list[str] = field(default_factory=list)  # of the files
    warnings: list[str] = field(default_factory=list)


def worth_keeping(caller: Caller, turn: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The messages of a turn that bear on what is stored of it. Of most tools' results, only the files do."""
    kept = []
    for message in turn:
        if message.type != "tool":
            kept += [message] if is_from_user(message) or (message.type == "ai" and message.text) else []
        elif artifact_of(message) is not None:
            kept += [message] if given_in(message, "forgot") else []
        elif message.name in caller.keep_tools:
            kept.append(message)
        elif files := [block for block in blocks_of(message) if not is_text(block) and block.get("type") != "json"]:
            kept.append(with_blocks(message, files))
    return kept


def remember_turn(memory: Memory, caller: Caller, turn: Sequence[BaseMessage]) -> Stored | None:
    if any(given_in(message, "forgot") for message in turn):
        logger.info("A turn was not remembered, since it had something forgotten and may well repeat it.")
        return None
    return store(memory, caller, caller.turn_id(turn[0]), worth_keeping(caller, turn)) if turn else None


def store(memory: Memory, caller: Caller, turn_id: str, messages: Sequence[BaseMessage]) -> Stored | None:
    """The one way from a run into memory. None if the run may not write, or the developer's hook dropped the turn."""
    if not caller.writes:
        return None
    engine = memory.engine
    if caller.before_store:
        if not (allowed := caller.before_store([message.model_copy(deep=True) for message in messages])):
            logger.info("A turn was not remembered, since before_store returned nothing.")
            if engine.store.sessions.holds(caller.user, turn_id):  # its uploads, or what a failed call left
                memory.forget(user=caller.user, id=turn_id)
            return None
        messages = to_messages(list(allowed))
    user_files, warnings = UserFiles(engine, caller.user), list[str]()
    said: list[BaseMessage] = []
    files: dict[object, File] = {}
    for message in messages:
        content = read_message(engine, message, user_files, fetch=engine.settings.fetch and message.type != "tool")
        said += [message.model_copy(update={"content": content.text})] if content.text else []
        files |= {file.source: file for file in content.files if file.source not in files}
        warnings += content.warnings

    def add(files: list[File]) -> Stored:
        if said or files:
            place: Any = {"user": caller.user, "session": caller.thread, "id": turn_id}
            warnings.extend(
                memory.add(said, files, **place, metadata=caller.metadata, timezone=caller.timezone).warnings
            )
        digests = [content_digest(file.source) for file in files if isinstance(file.source, bytes)]
        return Stored(list(filter(UserFiles(engine, caller.user).find, digests)), warnings)

    try:
        return add(list(files.values()))
    except InputError:  # `add` takes a turn whole or not at all
        return add([file for file in files.values() if _is_readable(engine, file, warnings)])


def _is_readable(engine: Engine, file: File, warnings: list[str]) -> bool:
    try:
        engine.parts.file_readers.read(load_file(file, engine.settings.limits), engine.settings.limits)
    except InputError as error:
        warnings.append(str(error))
        return False
    return True


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        logger.warning("%s", warning)


def store_uploads(
    memory: Memory, message: Any, *, user: str, thread: object = None, **options: Unpack[SharedOptions]
) -> BaseMessage:
    """Put a user message in memory, and return it with references in place of its attachments.

    Send the result to the agent, as `user` in `thread`: the model sees the files, and no checkpoint holds them.
    A file that was not stored stays in the message.
    """
    engine, caller, messages = memory.engine, Callers(options).named(user, thread), to_messages(message)
    if len(messages) != 1 or not is_from_user(messages[0]):
        raise InputError('store_uploads takes one user message, such as {"role": "user", "content": [...]}.')
    original = messages[0].model_copy(update={"id": messages[0].id or str(uuid.uuid4())})
    stored_at = datetime.now().astimezone().isoformat()
    if caller is None or not read_message(engine, original, UserFiles(engine, None)).files:
        return rewritten(original, lambda _: None)
    # Its words wait for the finished turn, which takes this one's place. A hook has to see them.
    files_only = rewritten(original, lambda block: [text_block("")] if _is_plain(block) else None)
    stored = store(memory, caller, caller.turn_id(original), [original if caller.before_store else files_only])
    warn(stored.warnings if stored else [])
    user_files = UserFiles(engine, caller.user)

    def reference(file: File) -> Block | None:
        held = user_files.find(content_digest(file.source)) if stored and isinstance(file.source, bytes) else None
        return upload_block(held, stored_at) if held else None

    def swap(block: Block) -> list[Block] | None:
        try:
            content = read_block(block, engine.settings.limits)
        except InputError:
            return None  # the run tells the model and the app
        references = list(map(reference, content.files))
        return [text_block(content.text)] * bool(content.text) + references if references and all(references) else None

    return rewritten(original, swap)


def _is_plain(block: Block) -> bool:
    return is_text(block) and ";base64," not in str(block)
