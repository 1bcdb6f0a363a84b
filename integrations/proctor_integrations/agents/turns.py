"""Storing a turn: what was said and shown, and nothing that came from memory."""

import json
import logging
import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Unpack

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage

from proctor.errors import InputError
from proctor.ingest.blocks import read_block
from proctor.ingest.files import File, load_file
from proctor.ingest.messages import to_messages
from proctor.storage.records import content_digest
from proctor_graphs.engine import Engine
from proctor_graphs.indexing.submissions import build_add_request
from proctor_graphs.memory import Memory
from proctor_integrations.agents.messages import (
    SOURCE,
    Block,
    UserFiles,
    blocks_of,
    is_document,
    is_from_model,
    is_from_tool,
    is_from_user,
    is_picture,
    is_text,
    read_message,
    rewritten,
    text_block,
    upload_block,
    with_blocks,
)
from proctor_integrations.agents.recalls import TOOL_NAMES, artifact_of, given_in
from proctor_integrations.agents.runs import Caller, Callers, SharedOptions

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stored:
    digests: list[str]  # of the files
    warnings: list[str]


def worth_keeping(caller: Caller, turn: Sequence[BaseMessage], *, is_finished: bool) -> Iterator[BaseMessage]:
    """The messages that are stored of a turn. Of most tools' results, only the files are."""
    calls = {call["id"]: call for message in turn for call in getattr(message, "tool_calls", ())}
    last_reply = max((place for place, message in enumerate(turn) if message.type == "ai"), default=len(turn))
    for place, message in enumerate(turn):
        is_reply = message.type == "ai" and bool(message.text) and SOURCE not in message.additional_kwargs
        if is_from_user(message) or (is_reply and not _is_overruled(turn, place)):
            yield message
        elif is_from_tool(message) and not _is_from_memory(message):
            is_answer = is_finished and place > last_reply  # as with return_direct
            if caller.keeps(message.name) or is_answer or _is_a_reviewers(message):
                yield _with_arguments(message, calls.get(getattr(message, "tool_call_id", None)))
            elif files := [block for block in blocks_of(message) if is_picture(block) or is_document(block)]:
                yield with_blocks(message, files)


def _is_overruled(turn: Sequence[BaseMessage], place: int) -> bool:
    """A guardrail that blocks a reply leaves it in the thread, and answers after it in the model's stead."""
    following = turn[place + 1 : place + 2]
    return is_from_model(turn[place]) and any(one.type == "ai" and not is_from_model(one) for one in following)


def _is_from_memory(result: BaseMessage) -> bool:
    """A tool that fails leaves no artifact, so its name has to tell."""
    has_failed = getattr(result, "status", None) == "error"
    return artifact_of(result) is not None or (has_failed and str(result.name).removesuffix("_in_memory") in TOOL_NAMES)


def _is_a_reviewers(result: BaseMessage) -> bool:
    """Whether a person rejected the call, or answered it, through `HumanInTheLoopMiddleware`."""
    return "hitl_interrupt_decision" in str([result.additional_kwargs, result.response_metadata])


def _with_arguments(result: BaseMessage, call: ToolCall | None) -> BaseMessage:
    if not call or not call["args"]:
        return result
    arguments = json.dumps(call["args"], ensure_ascii=False, default=str)
    return with_blocks(result, [f"Called with {arguments}", *blocks_of(result)])


def remember_turn(
    memory: Memory,
    caller: Caller,
    turn_id: str,
    turn: Sequence[BaseMessage],
    given: Sequence[int] = (),
    *,
    is_finished: bool = True,
) -> Stored | None:
    if any(given_in(message, "forgot") for message in turn):
        logger.info("A turn was not remembered, since it had something forgotten and may well repeat it.")
        discard(memory.engine, caller, [turn_id])
        return None
    return store(memory, caller, turn_id, list(worth_keeping(caller, turn, is_finished=is_finished)), given)


def discard(engine: Engine, caller: Caller, turn_ids: Collection[str]) -> None:
    """Take back what a run stored."""
    if caller.writes and (held := engine.store.sessions.held(caller.user, turn_ids)):
        engine.store.forget(caller.user, turn_id=held)


def discard_first_attempt(engine: Engine, caller: Caller, turn_id: str) -> None:
    """A retry may come with a new id. It is known by repeating the turn just before it, which nothing answered."""
    match engine.store.sessions.latest(caller.user, caller.thread, 2):
        case [(latest, content), (earlier, earlier_content)] if latest == turn_id and content == earlier_content:
            discard(engine, caller, [earlier])


def index_later(engine: Engine) -> None:
    if engine.parts.background:
        engine.worker.wake()


def store(
    memory: Memory, caller: Caller, turn_id: str, messages: Sequence[BaseMessage], given: Sequence[int] = ()
) -> Stored | None:
    """The one way from a run into memory. None if the run may not write, or the developer's hook dropped the turn.

    `given` holds the keys of the passages that the model was sent. Call `index_later` next.
    """
    if not caller.writes:
        return None
    engine = memory.engine
    if caller.before_store:
        if not (allowed := caller.before_store([message.model_copy(deep=True) for message in messages])):
            logger.info("A turn was not remembered, since before_store returned nothing.")
            discard(engine, caller, [turn_id])
            return None
        messages = to_messages(list(allowed))
    user_files, warnings = UserFiles(engine, caller.user), list[str]()
    said: list[BaseMessage] = []
    files: dict[object, File] = {}
    for message in messages:
        content = read_message(engine, message, user_files, fetch=engine.settings.fetch and not is_from_tool(message))
        if content.text and is_from_tool(message):  # whatever its role or name, it cannot pass for the user
            said.append(ToolMessage(content.text, name=f"Tool {message.name or ''}".strip(), tool_call_id=""))
        elif content.text:
            said.append(message.model_copy(update={"content": content.text}))
        files |= {file.source: file for file in content.files if file.source not in files}
        warnings += content.warnings

    def add(files: list[File]) -> Stored:
        if said or files:
            place = caller.user, caller.thread, None, turn_id
            request = build_add_request(said, files, *place, None, caller.metadata, caller.timezone, given)
            warnings.extend(engine.add(request).warnings)
        digests = [content_digest(file.source) for file in files if isinstance(file.source, bytes)]
        return Stored(list(filter(UserFiles(engine, caller.user).find, digests)), warnings)

    try:
        return add(list(files.values()))
    except InputError:  # a turn is taken whole or not at all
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
    stored = store(memory, caller, str(caller.turn_id(original)), [original if caller.before_store else files_only])
    index_later(engine)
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
        if not references or not all(references):
            return None
        return [text_block(content.text), *references] if content.text else references

    return rewritten(original, swap)


def _is_plain(block: Block) -> bool:
    return is_text(block) and ";base64," not in str(block)
