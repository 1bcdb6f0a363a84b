"""`Memory`: the one object that a program holds."""

import asyncio
import functools
import logging
import os
import secrets
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import ExitStack
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from proctor.costs.ledger import Ledger
from proctor.costs.prices import Price, PriceList
from proctor.costs.report import Costs, Selection, read_costs
from proctor.costs.usage import Call, Usage
from proctor.errors import InputError
from proctor.ingest.describing import Describer
from proctor.ingest.files import File
from proctor.ingest.limits import Limits
from proctor.ingest.pdf import PdfReader
from proctor.models.chat import ChatClient
from proctor.models.embedders import resolve_embedder
from proctor.models.ocr import RapidOcr
from proctor.results import Added, Answer, Recall
from proctor.routing.bias import CueDetector, ModelDetector
from proctor.routing.policy import Policy
from proctor.storage.bound_embedder import BoundEmbedder
from proctor.storage.queue import JobStatus
from proctor.storage.records import PICTURE_KINDS, StoredTurn
from proctor.storage.services import configured
from proctor.storage.store import Store
from proctor.visual.encoders import resolve_encoders
from proctor.visual.notes import pays
from proctor.visual.pixels import Pixels
from proctor_graphs import arguments
from proctor_graphs.arguments import Moment
from proctor_graphs.enrichment import Enrichment
from proctor_graphs.indexing import AddRequest, build_indexing_graph
from proctor_graphs.organising import with_room_to_reply
from proctor_graphs.parts import Parts, run_apart
from proctor_graphs.query import Querying
from proctor_graphs.query_options import QueryOptions, build_request
from proctor_graphs.worker import Progress, Worker

logger = logging.getLogger(__name__)

P = ParamSpec("P")
R = TypeVar("R")
ChatModel = BaseChatModel | str

LOCAL_VISION_MODEL = "local:HuggingFaceTB/SmolVLM-500M-Instruct"
DEFAULT_PRICE_AS = "gpt-4.1"


def _in_thread(
    method: Callable[Concatenate["Memory", P], R],
) -> Callable[Concatenate["Memory", P], Coroutine[Any, Any, R]]:
    """A method's async twin, which keeps the event loop free."""

    @functools.wraps(method)
    async def twin(self: "Memory", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.to_thread(method, self, *args, **kwargs)

    return twin


class Memory:
    """Remembers conversations, photos, charts and PDFs for many users. Safe to share between threads.

    Args:
        path: The folder that holds it. Several processes may open the same one.
        catalog: A PostgreSQL URL, to share the memory between hosts. The default is PROCTOR_CATALOG_URL.
        blobs: An S3 or file URL for the original files. The default is PROCTOR_BLOBS_URL.
        index: A Qdrant or Milvus URL. The default is PROCTOR_INDEX_URL. A part with no URL, or "", stays in `path`.
        reader: Answers `ask`. The default is a small local model, and a weak one.
        embedder: LangChain `Embeddings`, "provider:model", or a sentence-transformers name or folder.
        vision: Writes captions and transcribes charts. The default is a local captioner with OCR.
        summarizer: Writes session summaries. Without one they are extractive.
        manager: Switches on hierarchical memory: it files all that was and will be said as entries in six stores.
        classifier: Judges which modality a question is about. Without one, its words decide.
        encoders: What finds a "photo", "page" or "note" by its pixels: "colglyph", a hub name or a folder.
        notes: Draw old conversation on pages for questions that need more history than the budget holds. They are
            made only if they cost `price_as` less than the text.
        policy: When to pay for pixels.
        price_as: The model that `recall` sizes and prices its result for. The default is `reader`, else gpt-4.1.
        prices: Prices by model name, over the built-in ones.
        limits: The largest files accepted.
        fetch: Read the URLs and paths that messages point to. Only for messages that you trust.
        log_questions: Keep the text of questions in the ledger, for the dashboard.
        background: Do slow indexing in a thread. Otherwise it waits for `flush` or for a worker.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] = "./memory",
        *,
        catalog: str | None = None,
        blobs: str | None = None,
        index: str | None = None,
        reader: ChatModel | None = None,
        embedder: Embeddings | str | None = None,
        vision: ChatModel | None = None,
        summarizer: ChatModel | None = None,
        manager: ChatModel | None = None,
        classifier: ChatModel | None = None,
        encoders: Mapping[str, str | os.PathLike[str]] | None = None,
        notes: bool = True,
        policy: Policy | None = None,
        price_as: str | None = None,
        prices: Mapping[str, Price] | None = None,
        limits: Limits | None = None,
        fetch: bool = False,
        log_questions: bool = True,
        background: bool = True,
    ) -> None:
        price_list, pdfs, text_model = PriceList(prices), PdfReader(), resolve_embedder(embedder)
        reading = ChatClient(reader or LOCAL_VISION_MODEL, price_list)
        seeing = ChatClient(vision or LOCAL_VISION_MODEL, price_list)
        summarizing = ChatClient(summarizer, price_list) if summarizer else None
        managing = with_room_to_reply(ChatClient(manager, price_list)) if manager else None
        detector = ModelDetector(ChatClient(classifier, price_list)) if classifier else CueDetector()
        policy, limits = arguments.policy(policy) or Policy(), arguments.limits(limits)
        chosen_price_as = arguments.optional_name("price_as", price_as)
        price_as = chosen_price_as or (reading.name if reader else DEFAULT_PRICE_AS)
        visual_encoders, notes_pay = resolve_encoders(encoders), notes and (pays(price_as) or pays(reading.name))
        session_jobs = ["summarise", *["organise"] * bool(manager), *["pack_notes"] * notes_pay]
        store = Store(arguments.folder(path), session_jobs, **configured(catalog=catalog, blobs=blobs, index=index))
        with ExitStack() as on_failure:
            on_failure.callback(store.close)
            bound_embedder = BoundEmbedder(text_model, store, price_list)
            if vision:
                store.change_setting("vision", seeing.name)
            if manager:
                store.filing.queue_backlog()
            on_failure.pop_all()
        pixels = Pixels(store.blobs, pdfs)
        self._parts = Parts(
            store=store,
            ledger=Ledger(store.database, log_questions=log_questions),
            prices=price_list,
            policy=policy,
            price_as=price_as,
            price_as_was_chosen=chosen_price_as is not None,
            limits=limits,
            fetch=fetch,
            embedder=bound_embedder,
            reader=reading,
            summarizer=summarizing,
            manager=managing,
            detector=detector,
            describer=Describer(pixels, store.outputs, RapidOcr(), seeing),
            encoders=visual_encoders,
            notes=notes,
            pdfs=pdfs,
            pixels=pixels,
        )
        self._indexing = build_indexing_graph(self._parts)
        self._querying = Querying(self._parts)
        self._worker = Worker(store.queue, Enrichment(self._parts, None if vision else seeing.name))
        self._background, self._closed = background, False
        if background and store.queue.waiting():
            self._worker.wake()

    def add(
        self,
        messages: Any = None,
        files: Iterable[File | str | os.PathLike[str] | bytes] = (),
        *,
        user: str,
        session: str | None = None,
        at: Moment | None = None,
        id: str | None = None,
        tags: Mapping[str, object] | None = None,
    ) -> Added:
        """Remember one turn. It is on disk, and its text searchable, when this returns; pictures are read later.

        The same `id` again changes nothing if the content is the same, and replaces the turn if it differs.
        `at` is when it was said (now, by default). `tags` label its cost in the ledger.
        """
        request = AddRequest(
            messages,
            arguments.files(files),
            user=arguments.name("user", user),
            session=arguments.optional_name("session", session),
            at=arguments.moment("at", at),
            id=arguments.optional_name("id", id) or secrets.token_hex(6),
            tags=arguments.tags(tags),
        )
        added: Added = run_apart(self._indexing, {"request": request})["added"]
        self._wake()
        return added

    def recall(self, question: Any, *, user: str, **options: Unpack[QueryOptions]) -> Recall:
        """Gather what a model needs to answer: text, and pictures only if text falls short. Calls no reader.

        `question` is a string, or messages whose last user message is the question and may carry images.
        """
        return self._querying(build_request(self._parts, question, user, options))["recall"]

    def ask(self, question: Any, *, user: str, **options: Unpack[QueryOptions]) -> Answer:
        """Have the reader answer from text, and again with pictures if that answer falls short."""
        return self._querying(build_request(self._parts, question, user, options, answering=True))["answer"]

    def report_usage(self, found: Recall, reply: AIMessage) -> Usage:
        """Replace a recall's estimate in the ledger with what your model reported for reading it."""
        if not isinstance(reply, AIMessage) or not reply.usage_metadata:
            raise InputError("The reply has no usage_metadata, so the estimate stands. Ask the model to report usage.")
        model = reply.response_metadata.get("model_name") or self._parts.price_as
        usage = self._parts.prices.reported(model, reply.usage_metadata, image_tokens=found.usage.image_tokens)
        return self._parts.ledger.settle(found.id, Call("answer", model, usage))

    def costs(
        self,
        user: str | None = None,
        *,
        since: Moment | None = None,
        until: Moment | None = None,
        tags: Mapping[str, object] | None = None,
    ) -> Costs:
        """What was spent, on everyone unless a user is given."""
        start, end = arguments.period(since, until)
        selection = Selection(arguments.optional_name("user", user), start, end, arguments.tags(tags))
        return read_costs(self._parts.store.database, selection)

    def turns(self, *, user: str, session: str | None = None) -> list[StoredTurn]:
        """What is stored for a user, oldest first."""
        sessions = self._parts.store.sessions
        return sessions.listing(arguments.name("user", user), arguments.optional_name("session", session))

    def forget(self, *, user: str, id: str | None = None, session: str | None = None, everything: bool = False) -> int:
        """Remove a turn, a session or a user, with all that was made from them. Returns how many turns went."""
        user = arguments.name("user", user)
        if not isinstance(everything, bool) or (id is not None) + (session is not None) + everything != 1:
            raise InputError("Say what to forget with exactly one of id=, session= and everything=True.")
        turn_id, session = arguments.optional_name("id", id), arguments.optional_name("session", session)
        count = self._parts.store.forget(user, turn_id=turn_id, session=session)
        self._parts.ledger.forget(user, identity=everything)
        self._wake()
        return count

    def flush(self, *, retry: bool = False, progress: Progress | None = None) -> list[JobStatus]:
        """Wait for the indexing queued so far. Returns the jobs that kept failing.

        `retry` tries those again, and encodes the notes that have no vectors and whatever another encoder encoded.
        """
        if retry:
            for kind in PICTURE_KINDS:
                self._parts.store.pictures.encode_again(kind, self._parts.encoders.of(kind).name)
            self._parts.store.queue.retry_failed()
        self._worker.drain(progress)
        if left := self._parts.store.queue.left_to_others():
            logger.warning(
                "%d session(s) wait to be organised. Name a model for that with manager= or --manager.", left
            )
        return self._parts.store.queue.unfinished(failed_only=True)

    def close(self, *, wait: bool = True) -> None:
        """Release the store, after `flush` unless `wait` is false. Unfinished indexing resumes on the next open."""
        if self._closed:
            return
        self._closed = True
        with ExitStack() as closing:
            for step in (self._parts.store.close, self._parts.pdfs.close, self._worker.stop):
                closing.callback(step)
            if wait:
                self.flush()

    aadd = _in_thread(add)
    arecall = _in_thread(recall)
    aask = _in_thread(ask)
    areport_usage = _in_thread(report_usage)
    acosts = _in_thread(costs)
    aturns = _in_thread(turns)
    aforget = _in_thread(forget)
    aflush = _in_thread(flush)
    aclose = _in_thread(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.close(wait=error_type is None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        await self.aclose(wait=error_type is None)

    def _wake(self) -> None:
        if self._background:
            self._worker.wake()


def parts_of(memory: Memory) -> Parts:
    """For Proctor's own integrations and benchmarks; not a public interface."""
    return memory._parts


def worker_of(memory: Memory) -> Worker:
    """As `parts_of`."""
    return memory._worker
