"""Proctor as a system under test, and its variants. All share one store, but for the one with a manager."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from proctor.costs.prices import PriceList
from proctor.errors import InputError, ModelError
from proctor.ingest.files import File
from proctor.models.chat import ChatClient
from proctor.results import Recall
from proctor.storage.store import Store
from proctor_benchmarks.cache import digest
from proctor_benchmarks.cases import Message, Query, Turn
from proctor_benchmarks.metrics.answers import own_pictures
from proctor_benchmarks.systems.protocol import Answered, Context, Quote, Setup
from proctor_graphs.assembly import ChatModel
from proctor_graphs.memory import Memory
from proctor_graphs.query.state import Outcome
from proctor_integrations.cli.output import progress

logger = logging.getLogger(__name__)


class ProctorSystem:
    """`settings` vary the engine's, for ablations."""

    books_questions = False

    def __init__(self, setup: Setup, manager: ChatModel | None = None, **settings: Any) -> None:
        self.memory = Memory(
            setup.store,
            embedder=setup.embedder,
            reader=setup.reader,
            vision=setup.vision,
            manager=manager,
            policy=setup.policy,
            background=False,
        )
        self.engine = self.memory.engine.varied(**settings)
        self.engine.store.queue.retry_failed()
        self.reused = False

    def remember(self, user: str, turns: Sequence[Turn]) -> None:
        self.reused = bool(self.memory.turns(user=user, limit=1))
        for turn in turns:
            messages = [_as_dict(message) for message in turn.messages] or None
            files = [File(file.path, name=file.alias, caption=file.caption) for file in turn.files]
            added = self.memory.add(messages, files, user=user, session=turn.session, at=turn.at, id=turn.id)
            for warning in added.warnings:
                logger.warning("%s, turn %s: %s", user, turn.id, warning)
        with progress("Reading pictures and pages") as report:
            failed = [job for job in self.memory.flush(progress=report) if job.user == user]
        for job in failed:
            logger.warning("An indexing job failed, so the figures may be low: %s", job)

    def recall(self, user: str, query: Query, budget: int) -> Context:
        return context_of(self._run(user, query, budget, answering=False).recall)

    def close(self) -> None:
        self.memory.close(wait=False)

    def _run(self, user: str, query: Query, budget: int, *, answering: bool) -> Outcome:
        question: Any = query.text
        if query.images:
            pictures = [picture.block() for picture in own_pictures(query)]
            question = [{"role": "user", "content": [{"type": "text", "text": query.text}, *pictures]}]
        request = self.engine.request(question, user, {"budget": budget, "at": query.at}, answering=answering)
        return self.engine.run(replace(request, dry_run=not self.books_questions))


class Asking(ProctorSystem):
    """`Memory.ask`, with its own prompt, and pictures after a draft that falls short."""

    def ask(self, user: str, query: Query, budget: int) -> Answered:
        answer = self._run(user, query, budget, answering=True).answer
        assert answer is not None
        return Answered(answer.text, context_of(answer.recall), answer.usage)


class Calibrating(ProctorSystem):
    """It sets its threshold by the questions in its ledger, so it works on a copy of the store."""

    books_questions = True

    def __init__(self, setup: Setup) -> None:
        self._scratch = TemporaryDirectory()
        shutil.copytree(setup.store, self._scratch.name, dirs_exist_ok=True)
        super().__init__(replace(setup, store=Path(self._scratch.name)))

    def close(self) -> None:
        with self._scratch:
            super().close()


class Managed:
    """With a manager. Each history has a store of its own, so that one which waits for a batch holds up no other."""

    def __init__(self, setup: Setup) -> None:
        if setup.manager is None:
            raise InputError("The system proctor-manager needs a model. Name one with --manager.")
        self._setup, self._manager = setup, ChatClient(setup.manager, PriceList()).name
        self._folder = setup.cache / "managed" / digest(store_identity(setup.store), self._manager)
        self._open: dict[str, ProctorSystem] = {}
        self.reused = False

    def remember(self, user: str, turns: Sequence[Turn]) -> None:
        system = self._of(user)
        system.remember(user, turns)
        self.reused = system.reused
        if failed := system.engine.store.queue.unfinished(failed_only=True):
            raise ModelError(f"The history of {user} is not wholly filed: {failed[0]}")

    def recall(self, user: str, query: Query, budget: int) -> Context:
        return self._of(user).recall(user, query, budget)

    def manager_tokens(self, user: str) -> int:
        spent = self._of(user).memory.costs().by_model.get(self._manager)
        return spent.tokens if spent else 0

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def _of(self, user: str) -> ProctorSystem:
        if user not in self._open:
            self.close()
            own = replace(self._setup, store=self._folder / digest(user))
            self._open[user] = ProctorSystem(own, manager=own.manager)
        return self._open[user]


def _escalating(mode: Literal["never", "always"], setup: Setup) -> ProctorSystem:
    return ProctorSystem(replace(setup, policy=replace(setup.policy, mode=mode)))


never_escalating, always_escalating = partial(_escalating, "never"), partial(_escalating, "always")
without_reranker, without_notes = partial(ProctorSystem, reranker=None), partial(ProctorSystem, notes=False)


def store_identity(folder: Path) -> str:
    """A store that is deleted and built again has another."""
    with closing(Store(folder)) as store:
        return str(store.setting("store"))


def _as_dict(message: Message) -> dict[str, str]:
    return {"role": message.role, "content": message.text} | ({"name": message.speaker} if message.speaker else {})


def context_of(found: Recall) -> Context:
    quotes = [Quote(item.text, item.turn, item.kind, item.name, item.page) for item in found.evidence]
    return Context(found.text, quotes, found.images, found.escalated, found.confidence)
