"""`CanvasMiddleware`: any thread, within a budget."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, NotRequired, Unpack

from langchain.agents.middleware.types import AgentMiddleware, AgentState, PrivateStateAttr
from langchain_core.messages import AIMessage, BaseMessage

from proctor.costs.prices import PriceList
from proctor.costs.usage import Call
from proctor.errors import InputError
from proctor.ingest.exchanges import short_hash
from proctor.ingest.pdf import PdfReader
from proctor.ingest.readers.registry import FileReaders
from proctor.models.chat import accepts_images, model_name
from proctor.visual.canvas import CanvasRenderer
from proctor_graphs import arguments
from proctor_graphs.memory import Memory
from proctor_integrations.agents.cache import Cache
from proctor_integrations.agents.messages import SOURCE, is_system, turn_starts
from proctor_integrations.agents.providers import endpoint_of, rules_for
from proctor_integrations.agents.recalls import artifact_of
from proctor_integrations.agents.requests import (
    CALLER,
    REMEMBERS,
    Request,
    Response,
    after_memory,
    constant,
    stamp_replies,
)
from proctor_integrations.agents.runs import Caller, Callers, RunOptions, cache_owner
from proctor_integrations.agents.steps import checked_engine
from proctor_integrations.agents.turns import index_later, remember_turn, store, warn
from proctor_integrations.canvases.folding import Folded, Folding
from proctor_integrations.canvases.pages import PageEncoder, Paginator
from proctor_integrations.canvases.thread import Thread, TokenCounter

logger = logging.getLogger(__name__)

_SPARE = 1 / 5  # of the room, left for a turn's tool steps
_LEAST_SCALE = 0.5


class CanvasMiddleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """Keeps each request within `max_tokens`, by drawing the old part of the thread. The state is not changed.

    Args:
        max_tokens: The most input for one call, with the system prompt, the tools and the images.
        price_as: The model whose prices for images apply. By default, the agent's own.
        trigger: A request of at most this many tokens is sent as it is. By default, `max_tokens`.
        min_scale: The smallest that an old canvas is drawn, as a share of its full width.
        memory: Takes what no longer fits, and each call's usage. The run then needs a `user_id`.
        image_rules: As for `Memory`, whose own apply when it is given.
        options: See `RunOptions`. They bear on what `memory` takes. Beside `MemoryMiddleware`, its own apply.
    """

    def __init__(
        self,
        max_tokens: int,
        *,
        price_as: str | None = None,
        trigger: int | None = None,
        min_scale: float = 0.65,
        memory: Memory | None = None,
        image_rules: Mapping[str, Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> None:
        self._max_tokens = arguments.tokens("max_tokens", max_tokens)
        self._trigger = max_tokens if trigger is None else arguments.tokens("trigger", trigger)
        if self._trigger > max_tokens:
            raise InputError(f"trigger ({trigger}) is more than max_tokens ({max_tokens}). Lower it, or leave it out.")
        if not isinstance(min_scale, int | float) or not _LEAST_SCALE <= min_scale <= 1:
            raise InputError(f"min_scale must be between {_LEAST_SCALE} and 1, such as 0.8; got {min_scale!r}.")
        self._price_as, self._min_scale = arguments.optional_name("price_as", price_as), min_scale
        self._archive = None if memory is None else Archive(memory)
        self._callers, engine = Callers(options), self._archive.engine if self._archive else None
        pdfs = engine.pdfs if engine else _shared_pdfs()
        self._prices = engine.prices if engine and not image_rules else PriceList(image_rules=image_rules)
        self._readers = engine.parts.file_readers if engine else FileReaders(pdfs)
        renderer = CanvasRenderer(pdfs.cjk_font)
        self._paginator, self._encoder = Paginator(renderer, self._readers), PageEncoder(renderer)
        self._costs: Cache[int] = Cache(200_000)
        self._anchors: Cache[int] = Cache(10_000)  # for each turn, how many messages its request was last folded at
        self._warned: set[str] = set()

        class FoldingState(AgentState[Any]):
            proctor_folds_past: NotRequired[Annotated[int, PrivateStateAttr, constant(self._trigger)]]

        self.state_schema = FoldingState

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        prepared, started = after_memory(request, self._fit), time.perf_counter()
        return self._finish(prepared, handler(prepared), started)

    async def awrap_model_call(self, request: Request, handler: Callable[[Request], Awaitable[Response]]) -> Response:
        prepared, started = await asyncio.to_thread(after_memory, request, self._fit), time.perf_counter()
        return await asyncio.to_thread(self._finish, prepared, await handler(prepared), started)

    def _fit(self, request: Request) -> Request:
        """A turn's later steps are added to its last folding for as long as they fit, so what was sent stays put."""
        counter, messages, owner = self._counter(request), request.messages, cache_owner()
        room, whole = self._max_tokens - counter.preamble(request), Thread(messages, owner, counter, self._costs)
        opening = max(turn_starts(messages), default=0)
        replies = [place for place in range(opening, len(messages)) if messages[place].type == "ai"]
        turn = whole.prefixes[max(whole.question.stop - 1, 0)] if messages else b""
        last = self._anchors.get(turn)
        for anchor in dict.fromkeys([last if last in replies else min(replies, default=len(messages)), len(messages)]):
            thread = whole if anchor == len(messages) else Thread(messages[:anchor], owner, counter, self._costs)
            folded = self._folded(request, thread, room, counter)
            if folded.tokens + whole.tokens(len(thread.messages)) <= room:
                break
        self._anchors.put(turn, anchor)
        self._store(request, thread.messages[: folded.left_out])
        sent: Any = [*folded.messages, *messages[anchor:]]
        return request.override(messages=sent)

    def _folded(self, request: Request, thread: Thread, room: int, counter: TokenCounter) -> Folded:
        tokens = thread.pinned_tokens + thread.tokens() + sum(map(counter.message, thread.recalled))
        if self._max_tokens - room + tokens <= self._trigger:
            return Folded(thread.as_given, tokens)
        images = rules_for(endpoint_of(request.model)).images
        folding = Folding(thread, room, counter, self._paginator, self._encoder, self._min_scale, images)
        folded = folding.fold(sees=accepts_images(request.model), spare=int(room * _SPARE) if request.tools else 0)
        if folded.why_text and folded.why_text not in self._warned:
            self._warned.add(folded.why_text)
            logger.warning("Old messages are sent as text, not on canvases, since %s.", folded.why_text)
        return folded

    def _store(self, request: Request, left_out: Sequence[BaseMessage]) -> None:
        if not self._archive:
            return
        remembers = REMEMBERS in request.state
        caller: Any = request.state.get(CALLER) if remembers else self._callers.current()
        if caller and caller.writes:
            if remembers and not request.state.get("recalled"):
                self._archive.keep_imported(caller, request.state["messages"])
            self._archive.keep(caller, left_out, only_tools=remembers)
            index_later(self._archive.engine)

    def _finish(self, sent: Request, response: Response, started: float) -> Response:
        """Enter the call in the ledger, unless `MemoryMiddleware` does."""
        stamp_replies(sent, response)
        if self._archive and REMEMBERS not in sent.state and (caller := self._callers.current()):
            seconds, counter, billing = time.perf_counter() - started, self._counter(sent), self._archive.engine.billing
            for reply in (reply for reply in response.result if isinstance(reply, AIMessage)):
                image_tokens = counter.pictures(sent.messages)
                call = billing.reported(reply, model_name(sent.model), 0, image_tokens, self._price_as)
                call = call or Call("answer", counter.price_as, counter.estimate(sent, reply))
                billing.settle(None, caller.user, replace(call, seconds=seconds), "canvas")
        return response

    def _counter(self, request: Request) -> TokenCounter:
        return TokenCounter(self._price_as or model_name(request.model), self._prices, self._readers)


@cache
def _shared_pdfs() -> PdfReader:
    """It starts a process only for a PDF, or for the fallback font."""
    return PdfReader()


class Archive:
    def __init__(self, memory: Memory) -> None:
        self.engine, self._memory = checked_engine(memory), memory
        self._seen: Cache[bool] = Cache(100_000)

    def keep(self, caller: Caller, left_out: Sequence[BaseMessage], *, only_tools: bool) -> None:
        """Stores the messages after the last one that was stored, so that one forgotten since does not come back."""
        own = [message for message in left_out if SOURCE not in message.additional_kwargs]
        waiting: list[tuple[str, BaseMessage]] = []
        for place, message in reversed(list(enumerate(own))):
            is_stored = only_tools and (message.type != "tool" or caller.keeps(message.name))
            if is_stored or is_system(message) or artifact_of(message) is not None:
                continue
            turn_id = short_hash(caller.thread, place, getattr(message, "tool_call_id", None) or message.content)
            if self._seen.get((caller.user, turn_id)) or self.engine.store.sessions.holds(caller.user, turn_id):
                self._seen.put((caller.user, turn_id), True)
                break
            waiting.append((turn_id, message))
        for turn_id, message in reversed(waiting):
            kept = message.model_copy(update={"content": message.text}) if only_tools else message
            stored = store(self._memory, caller, turn_id, [kept])
            warn(stored.warnings if stored else [])
            self._seen.put((caller.user, turn_id), True)

    def keep_imported(self, caller: Caller, messages: Sequence[BaseMessage]) -> None:
        """Stores the turns with which a new thread was started. `MemoryMiddleware` stores only those that it runs."""
        passages, starts = self.engine.store.passages, turn_starts(messages)
        if caller.thread is None or len(starts) < 2:
            return
        if (owner := passages.owner(caller.user)) is None or passages.session(owner.key, caller.thread) is None:
            for start, stop in pairwise(starts):
                turn_id = caller.turn_id(messages[start]) or short_hash(caller.thread, start)
                remember_turn(self._memory, caller, turn_id, messages[start:stop])
