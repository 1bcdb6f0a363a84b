"""`Memory`: the one object that a program holds."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import tzinfo
from typing import Any, Literal, Self, Unpack

from langchain_core.messages import AIMessage

from proctor.costs.usage import Usage
from proctor.ingest.files import File
from proctor.ledger.report import Costs, Selection, read_costs
from proctor.results import Added, Answer, Recall
from proctor.storage.queue import JobStatus
from proctor.storage.records import PICTURE_KINDS, Forgotten, Metadata, StoredFile, StoredTurn
from proctor.storage.turns.listings import list_files, list_turns
from proctor.tables import TableResult
from proctor.tables.values import Conventions
from proctor.text.page_ranges import Pages
from proctor_graphs import arguments, profiles
from proctor_graphs.arguments import ListingOptions, Moment, in_thread, with_arguments_of
from proctor_graphs.assembly import assemble
from proctor_graphs.engine import Engine
from proctor_graphs.files import FileContent, query_table, read_file
from proctor_graphs.history import AddedHistory, import_history
from proctor_graphs.indexing.submissions import build_add_request, passages_of
from proctor_graphs.indexing.worker import Progress
from proctor_graphs.profiles import Fact
from proctor_graphs.query.options import QueryOptions
from proctor_graphs.warm_up import warm_up

logger = logging.getLogger(__name__)


class Memory:
    """Remembers conversations, photos, charts and PDFs for many users. Safe to share between threads.

    Args:
        path: The folder that holds it. Several processes may open the same one.
        catalog: A PostgreSQL URL, to share the memory between hosts. The default is PROCTOR_CATALOG_URL.
        blobs: An S3 or file URL for the original files. The default is PROCTOR_BLOBS_URL.
        index: A Qdrant or Milvus URL, or your own `Index`. The default is PROCTOR_INDEX_URL. A part with no URL, or
            "", stays in `path`.
        reader: Answers `ask`. The default is a small local model, and a weak one.
        embedder: LangChain `Embeddings`, "provider:model", or a sentence-transformers name or folder.
        vision: Writes captions and transcribes charts. The default is a local captioner with OCR.
        summarizer: Writes a summary of each session, for questions that range widely. Without one there are none.
        manager: A chat model that keeps a digest of each user, and files all that was and will be said as entries.
        digest_tokens: The most that a digest may hold: 1,000 at first, and 0 for no digest. The store keeps it.
        worth_keeping: Tells the manager, in your words, what to keep and what to leave out. The store keeps it.
        classifier: Judges whether a question is about a photo, a chart or a document, beside the built-in classifier.
        reranker: Tells the judge whether a text answers a question that may need a picture: a cross-encoder's hub
            name or folder, your own, or False for none.
        judge: Decides whether anything is relevant, and whether the text is enough.
        ocr: Finds the text in pictures. The default is RapidOCR.
        encoders: What finds a "photo", "page" or "note" by its pixels: "colglyph", a hub name, a folder or your own.
        file_readers: Your own readers, which are offered each file before the built-in ones.
        notes: When a question asks for a list or a count and the budget overflows, draw more of the conversation on a
            page, if that costs the reader less than the text.
        colglyph: Encode old conversation as pages with ColGlyph, which helps to choose what goes on a note. By default
            it is on where there is a GPU, or if `encoders` has one for "note".
        policy: When to pay for pixels.
        price_as: The model that `recall` sizes and prices its result for. The default is `reader`, if one is given.
        prices: Prices by model name, over the built-in ones.
        image_rules: What an image costs, by model name: an `ImageTokens`, or the name of a model with the same rule.
        limits: The largest files accepted.
        fetch: Read the URLs and paths that messages point to. Only for messages that you trust.
        log_questions: Keep the text of questions in the ledger, for the dashboard.
        threads: For each local model in this process. The default is PROCTOR_THREADS, else the cores, up to 8.
        device: Where this process runs its local models: "cpu", "cuda", "cuda:N" or "mps". The default is
            PROCTOR_DEVICE, else a GPU if there is one and the `torch` extra is installed.
        background: Do slow indexing in a thread. Otherwise it waits for `flush` or for a worker.
    """

    engine: Engine
    _closed: bool

    @with_arguments_of(assemble)
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        parts = assemble(*args, **kwargs)
        self._start(Engine(parts), parts.background)

    @classmethod
    def from_engine(cls, engine: Engine, *, background: bool = True) -> Self:
        """A memory on parts that are already put together. Closing it closes their store."""
        memory = cls.__new__(cls)
        memory._start(engine, background)
        return memory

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
        metadata: Metadata | None = None,
        timezone: str | tzinfo | None = None,
        recalled: Recall | Answer | Sequence[Recall | Answer] | None = None,
    ) -> Added:
        """Remember one turn. It is on disk, and its text searchable, when this returns; pictures are read later.

        The same `id` again changes nothing if the content is the same, and replaces the turn if it differs.
        `at` is when it was said (now, by default), and `timezone` is the user's (this machine's, by default).
        `metadata` is yours to filter on with `where`, while `tags` label the turn's cost in the ledger.
        `recalled` is what the turn's reply was given. What the reply took from there is no longer recalled once its
        source is replaced, forgotten or not shared.
        """
        given = passages_of(recalled)
        request = build_add_request(messages, files, user, session, at, id, tags, metadata, timezone, given)
        added = self.engine.add(request)
        self._wake()
        return added

    def add_history(
        self,
        messages: Any,
        *,
        user: str,
        session: str | None = None,
        at: Moment | None = None,
        tags: Mapping[str, object] | None = None,
        metadata: Metadata | None = None,
        timezone: str | tzinfo | None = None,
        progress: Progress | None = None,
    ) -> AddedHistory:
        """Remember a whole chat, one turn for each exchange, without its system prompts. It is safe to repeat.

        It also takes the export of ChatGPT or Claude: the path or bytes of its ZIP archive, its folder, or its JSON.
        Each conversation in that becomes a session.

        A message may give its time as `at`, `timestamp` or `created_at`; the argument `at` is for a chat that gives
        none. `progress` is called with the number of exchanges that are left.
        """
        chat = build_add_request(messages, (), user, session, at, None, tags, metadata, timezone)
        try:
            return import_history(self.engine, chat, progress)
        finally:
            self._wake()

    def recall(self, question: Any, *, user: str, **options: Unpack[QueryOptions]) -> Recall:
        """Gather what a model needs to answer: text, and pictures only if text falls short. Calls no reader.

        `question` is a string, or messages whose last user message is the question and may carry images.
        """
        return self.engine.run(self.engine.request(question, user, options)).recall

    def ask(self, question: Any, *, user: str, **options: Unpack[QueryOptions]) -> Answer:
        """Have the reader answer from text, and again with pictures if that answer falls short."""
        answer = self.engine.run(self.engine.request(question, user, options, answering=True)).answer
        assert answer is not None
        return answer

    def report_usage(self, found: Recall, reply: AIMessage) -> Usage:
        """Replace a recall's estimate in the ledger with what your model reported for reading it."""
        return self.engine.billing.settle_recall(found, reply)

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
        return read_costs(self.engine.store.database, selection)

    def turns(self, *, user: str, session: str | None = None, **options: Unpack[ListingOptions]) -> list[StoredTurn]:
        """What is stored for a user, oldest first. `limit` and `offset` give a page, and `matching` finds a phrase."""
        return list_turns(self.engine.store.database, arguments.listing(user, session, options))

    def files(self, *, user: str, session: str | None = None, **options: Unpack[ListingOptions]) -> list[StoredFile]:
        """A user's files, oldest first, once for each time that one was sent. It takes the options of `turns`."""
        return list_files(self.engine.store.database, arguments.listing(user, session, options))

    def read(
        self,
        name: str,
        *,
        user: str,
        pages: Pages | None = None,
        budget: int | None = None,
        start: int = 0,
        id: str | None = None,
        where: Metadata | None = None,
        shared: str | Iterable[str] | None = None,
    ) -> FileContent:
        """The text and bytes of the newest file of this name, or of the one in the turn `id`. Calls no model.

        `pages` is a number, several, or a string such as "2-4, 9". If `budget` tokens cannot hold the text, it is cut,
        and `start=` the result's `next_start` reads on.
        """
        user = arguments.name("user", user)
        users, budget = (user, *arguments.shared(shared, user)), None if budget is None else arguments.budget(budget)
        name, where, id = arguments.name("name", name), arguments.where(where), arguments.optional_name("id", id)
        return read_file(self.engine.parts, name, users, pages, budget, start, where=where, turn_id=id)

    def query(
        self,
        table: str,
        sql: str,
        *,
        user: str,
        limit: int = 100,
        budget: int | None = None,
        decimal: Literal[".", ","] | None = None,
        date_order: Literal["dmy", "mdy"] | None = None,
        id: str | None = None,
        where: Metadata | None = None,
        shared: str | Iterable[str] | None = None,
    ) -> TableResult:
        """Run a read-only SQL query over all the rows of one stored table. Calls no model.

        Args:
            table: Its name as recall gives it: "sales.csv", "budget.xlsx#2", or "message:" and a turn's id.
            sql: One SELECT in SQLite's dialect, in which the table is called `t`.
            user: Whose memory holds it.
            limit: The most rows to return, up to 10,000.
            budget: The most tokens for the result's `text`. Rows are left out to fit.
            decimal: The decimal mark, for a table that leaves open what 1.234 means.
            date_order: The order of day and month, for a table that leaves open what 01/02/2024 means.
            id: The turn that holds the file. The default is the newest file of that name.
            where: Only turns with this metadata.
            shared: Other memories to look in, after the user's own.
        """
        user = arguments.name("user", user)
        users, budget = (user, *arguments.shared(shared, user)), None if budget is None else arguments.budget(budget)
        table, where, id = arguments.name("table", table), arguments.where(where), arguments.optional_name("id", id)
        given = Conventions(decimal, date_order)
        return query_table(self.engine.parts, table, sql, users, given, limit, budget, where=where, turn_id=id)

    def pin(self, text: str, *, user: str) -> Fact:
        """Send this with every recall for the user, whatever its filters. The same text again is the same pin."""
        return profiles.pin(self.engine.parts, text, arguments.name("user", user))

    def unpin(self, id: str, *, user: str) -> bool:
        """Take a pin, message or line of the digest out of the profile; turns stay. Returns whether there was one."""
        return profiles.unpin(self.engine.parts, arguments.name("id", id), arguments.name("user", user))

    def profile(self, *, user: str) -> list[Fact]:
        """The user's pins, the lines of the manager's digest, and then their own messages that seem lasting."""
        return profiles.profile(self.engine.parts, arguments.name("user", user))

    def forget(
        self,
        *,
        user: str,
        id: str | Iterable[str] | None = None,
        session: str | None = None,
        file: str | None = None,
        everything: bool = False,
    ) -> Forgotten:
        """Remove turns, a session or a user, with all that was made from them. Returns how many turns went.

        `file` removes every file of that name, or with `id` that turn's, and returns how many. Their turns stay.
        A reply that was given what goes loses the sentences that copied it. No other turn is edited.
        """
        user = arguments.name("user", user)
        which = arguments.removal(id=id, session=session, file=file, everything=everything)
        count = self.engine.store.forget(user, **which)
        self.engine.ledger.forget(user, identity=everything)
        self._wake()
        return count

    def warm_up(self) -> None:
        """Load now, and download if need be, the local models that the first question would wait for."""
        warm_up(self.engine)

    def flush(self, *, retry: bool = False, progress: Progress | None = None) -> list[JobStatus]:
        """Wait for the indexing queued so far. Returns the jobs that kept failing.

        A manager files all the turns that wait, even a few, which costs a call for each such user.
        `retry` tries those again, and encodes the notes that have no vectors and whatever another encoder encoded.
        """
        if retry:
            for kind in PICTURE_KINDS if self.engine.settings.colglyph else ("image", "chart", "page"):
                self.engine.store.pictures.encode_again(kind, self.engine.encoders.of(kind).name)
            self.engine.store.queue.retry_failed()
        if self.engine.parts.manager:
            self.engine.store.filing.queue_backlog()
        self.engine.worker.drain(progress)
        if left := self.engine.store.queue.left_to_others():
            logger.warning(
                "The turns of %d user(s) wait to be filed. Name a model for that with manager= or --manager.", left
            )
        return self.engine.store.queue.unfinished(failed_only=True)

    def close(self, *, wait: bool = True) -> None:
        """Release the store, after `flush` unless `wait` is false. Unfinished indexing resumes on the next open."""
        if self._closed:
            return
        engine, self._closed = self.engine, True
        with ExitStack() as closing:
            for step in (engine.store.close, engine.ledger.close, engine.pdfs.close, engine.worker.stop):
                closing.callback(step)
            if wait:
                self.flush()

    aadd = in_thread(add)
    aadd_history = in_thread(add_history)
    arecall = in_thread(recall)
    aask = in_thread(ask)
    areport_usage = in_thread(report_usage)
    acosts = in_thread(costs)
    aturns = in_thread(turns)
    apin = in_thread(pin)
    aunpin = in_thread(unpin)
    aprofile = in_thread(profile)
    afiles = in_thread(files)
    aread = in_thread(read)
    aquery = in_thread(query)
    aforget = in_thread(forget)
    awarm_up = in_thread(warm_up)
    aflush = in_thread(flush)
    aclose = in_thread(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.close(wait=error_type is None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        await self.aclose(wait=error_type is None)

    def _start(self, engine: Engine, background: bool) -> None:
        self.engine, self._background, self._closed = engine, background, False
        if engine.store.queue.waiting():
            self._wake()

    def _wake(self) -> None:
        if self._background:
            self.engine.worker.wake()
