"""Importing a whole chat, many exchanges at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from proctor.costs.usage import Usage
from proctor.errors import InputError
from proctor.ingest.exchanges import Exchange, exchanges_of
from proctor.ingest.messages import to_messages
from proctor_graphs import arguments
from proctor_graphs.engine import Engine
from proctor_graphs.indexing.submissions import AddRequest
from proctor_graphs.indexing.worker import Progress
from proctor_graphs.parts import run_apart

_EXCHANGES_AT_ONCE = 64  # in one transaction, which is short enough for other writers to wait for
_WITH_FILES_AT_ONCE = 8  # a batch's files are all in memory together


@dataclass(frozen=True)
class AddedHistory:
    ids: list[str]  # of the chat's turns, in order
    new: int  # how many of them were not stored before, or have changed
    usage: Usage
    warnings: list[str]


def import_history(engine: Engine, chat: AddRequest, progress: Progress | None) -> AddedHistory:
    """`chat` has all the messages, and what their turns have in common."""
    exchanges = exchanges_of(to_messages(chat.messages), chat.session)
    if not exchanges:
        raise InputError("There is nothing to add. Pass the chat's messages; system prompts do not count.")
    ids, new, usage, warnings = list[str](), set[str](), Usage(), list[str]()
    left = len(exchanges)
    for requests in _batches(_requests(exchanges, chat)):
        if progress:
            progress(left)
        state = run_apart(engine.indexing_graph, {"requests": requests})
        ids += [sent.request.id for sent in state["submissions"]]
        new.update(turn.id for turn in state.get("turns", ()))
        usage, warnings, left = usage + state["added"].usage, warnings + state["added"].warnings, left - len(requests)
    _forget_superseded(engine, chat.user, exchanges, new)
    if progress:
        progress(0)
    return AddedHistory(ids, len(new), usage, list(dict.fromkeys(warnings)))


def _requests(exchanges: Sequence[Exchange], chat: AddRequest) -> Iterator[AddRequest]:
    """An exchange with no time of its own has that of the one before it."""
    at = chat.at or arguments.in_zone(next((exchange.at for exchange in exchanges if exchange.at), None), chat.zone)
    for exchange in exchanges:
        at = arguments.in_zone(exchange.at, chat.zone) or at
        yield replace(chat, messages=exchange.messages, id=exchange.id, at=at, place_in_chat=exchange.number)


def _batches(requests: Iterator[AddRequest]) -> Iterator[list[AddRequest]]:
    batch, with_files = list[AddRequest](), 0
    for request in requests:
        if len(batch) == _EXCHANGES_AT_ONCE or with_files == _WITH_FILES_AT_ONCE:
            yield batch
            batch, with_files = [], 0
        batch.append(request)
        blocks = (
            block for message in request.messages if isinstance(message.content, list) for block in message.content
        )
        with_files += any(isinstance(block, dict) and block.get("type") != "text" for block in blocks)
    yield batch


def _forget_superseded(engine: Engine, user: str, exchanges: Sequence[Exchange], new: set[str]) -> None:
    """An earlier import may have ended with a question, which is now stored together with its answer."""
    parts = {part for exchange in exchanges if exchange.id in new for part in exchange.supersedes}
    if stored := engine.store.sessions.held(user, parts - {exchange.id for exchange in exchanges}):
        engine.store.forget(user, turn_id=stored)
