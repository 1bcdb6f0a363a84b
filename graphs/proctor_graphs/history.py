"""Importing whole chats, many exchanges at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from langchain_core.messages import BaseMessage

from proctor.costs.usage import Usage
from proctor.errors import InputError
from proctor.ingest.exchanges import Exchange, exchanges_of
from proctor.ingest.histories import History, open_history
from proctor.ingest.messages import to_messages
from proctor.storage.records import timestamp
from proctor.storage.turns.files import HeldTurn, held_turns
from proctor_graphs import arguments
from proctor_graphs.engine import Engine
from proctor_graphs.indexing.submissions import AddRequest, parse_request
from proctor_graphs.indexing.worker import Progress
from proctor_graphs.parts import run_apart

_EXCHANGES_AT_ONCE = 64  # in one transaction, which is short enough for other writers to wait for
_WITH_FILES_AT_ONCE = 8  # a batch's files are all in memory together


@dataclass(frozen=True)
class AddedHistory:
    """What `Memory.add_history` gives.

    Attributes:
        ids: Those of the turns, in order.
        new: How many of them were not stored before, or have changed.
        usage: What embedding them cost.
        warnings: Whatever was left out.
    """

    ids: list[str]
    new: int
    usage: Usage
    warnings: list[str]


_Item = tuple[Exchange, AddRequest]


def import_history(engine: Engine, common: AddRequest, progress: Progress | None) -> AddedHistory:
    """`common` has the history in place of messages, and what its turns have in common."""
    with open_history(common.messages, engine.parts.settings.limits) as history:
        items = list(_items(history, common))
        if not items:
            raise InputError("There is nothing to add. Pass the chat's messages; system prompts do not count.")
        importer, left = _Importer(engine, history), len(items)
        for batch in _batches(items):
            if progress:
                progress(left)
            importer.add(batch)
            left -= len(batch)
    if progress:
        progress(0)
    if missing := history.missing:
        importer.warnings.append(
            f"The export names {len(missing):,} picture(s) or file(s) that it does not hold, such as "
            f"{min(missing.values())!r}. If they are in its ZIP archive or folder, pass the path of that."
        )
    return AddedHistory(importer.ids, importer.new, importer.usage, list(dict.fromkeys(importer.warnings)))


class _Importer:
    def __init__(self, engine: Engine, history: History) -> None:
        self._engine, self._history = engine, history
        self.ids, self.new, self.usage, self.warnings = list[str](), 0, Usage(), list[str]()

    def add(self, batch: Sequence[_Item]) -> None:
        """Nobody can mend a file inside an export, so there a bad one costs only the files of its exchange."""
        try:
            self._store([(self._history.with_files(exchange), request) for exchange, request in batch])
        except InputError as error:
            if not self._history.is_export:
                raise
            if len(batch) > 1:
                for item in batch:
                    self.add([item])
            else:
                [(exchange, request)] = batch
                self._store([(replace(exchange, messages=list(map(_text_alone, exchange.messages))), request)])
                self.warnings.append(f"An exchange was stored without its files. {error.__cause__ or error}")

    def _store(self, batch: Sequence[_Item]) -> None:
        store, user = self._engine.store, batch[0][1].user
        ids = [turn_id for exchange, _ in batch for each in (exchange, *exchange.questions) for turn_id in each.ids]
        held = held_turns(store.database, user, ids)
        placed = [self._placed(exchange, request, held) for exchange, request in batch]
        requests = [request for request, is_outgrown in placed if not is_outgrown]
        state = run_apart(self._engine.indexing_graph, {"requests": requests}) if requests else {}
        empty = {request.id for request in requests} - {sent.request.id for sent in state.get("submissions", ())}
        self.ids += [request.id for request, _ in placed if request.id not in empty]
        self.new += len(state.get("turns", ()))
        if requests:
            self.usage, self.warnings = self.usage + state["added"].usage, self.warnings + state["added"].warnings
        # An earlier import may have ended with questions, which are now stored together with their answer.
        answered = {
            turn_id
            for exchange, request in batch
            for question in exchange.questions
            for turn_id in question.ids
            if turn_id in held and all(self._overlap(question, request, held[turn_id]))
        }
        if superseded := answered and answered - set(self.ids):
            store.forget(user, turn_id=list(superseded))

    def _placed(self, exchange: Exchange, request: AddRequest, held: Mapping[str, HeldTurn]) -> tuple[AddRequest, bool]:
        """The request under an id that no other exchange has, and whether a fuller version of it is stored there."""
        request = replace(request, messages=exchange.messages)
        for turn_id in filter(held.__contains__, exchange.ids):
            extends, is_within = self._overlap(exchange, request, held[turn_id])
            if extends or is_within or turn_id == exchange.own_id:
                return replace(request, id=turn_id), is_within and not extends
        return replace(request, id=next(turn_id for turn_id in exchange.ids if turn_id not in held)), False

    def _overlap(self, exchange: Exchange, request: AddRequest, stored: HeldTurn) -> tuple[bool, bool]:
        """Whether the exchange holds all that the stored turn does, and whether the turn holds all of the exchange."""
        at = arguments.in_zone(exchange.at, request.zone) or request.at
        if at and not _is_same_time(at, stored.at):
            return False, False
        sent = parse_request(replace(request, messages=exchange.messages), self._engine.parts.settings)
        texts, digests = [said.text for said in sent.utterances], {file.digest for file in sent.attachments}
        extends = texts[: len(stored.texts)] == stored.texts and stored.digests <= digests
        return extends, stored.texts[: len(texts)] == texts and digests <= stored.digests


def _items(history: History, common: AddRequest) -> Iterator[_Item]:
    """Each chat of an export is a session. An exchange with no time of its own has that of the one before it."""
    for chat in history.chats:
        session = "/".join(filter(None, [common.session, chat.id])) or None
        exchanges = exchanges_of(to_messages(chat.messages), session, common.at)
        at = common.at or arguments.in_zone(next((each.at for each in exchanges if each.at), None), common.zone)
        for exchange in exchanges:
            at = arguments.in_zone(exchange.at, common.zone) or at
            yield exchange, replace(common, session=session, at=at, place_in_chat=exchange.number)


def _batches(items: Sequence[_Item]) -> Iterator[list[_Item]]:
    batch, with_files = list[_Item](), 0
    for exchange, request in items:
        if len(batch) == _EXCHANGES_AT_ONCE or with_files == _WITH_FILES_AT_ONCE:
            yield batch
            batch, with_files = [], 0
        batch.append((exchange, request))
        with_files += any(_text_alone(message) is not message for message in exchange.messages)
    yield batch


def _text_alone(message: BaseMessage) -> BaseMessage:
    if isinstance(message.content, str):
        return message
    kept = [block for block in message.content if not isinstance(block, dict) or block.get("type") == "text"]
    return message if len(kept) == len(message.content) else message.model_copy(update={"content": kept})


def _is_same_time(first: datetime, second: datetime) -> bool:
    """By the clock too, so that naming another time zone corrects a chat and does not double it."""
    return timestamp(first) == timestamp(second) or first.replace(tzinfo=None) == second.replace(tzinfo=None)
