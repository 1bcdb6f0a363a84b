"""Proctor as a system under test."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from proctor.ingest.files import File
from proctor.results import Recall
from proctor_benchmarks.cases import Message, Query, Turn
from proctor_benchmarks.systems.protocol import Answered, Context, Quote, Setup
from proctor_benchmarks.systems.reader import own_pictures
from proctor_graphs.assembly import ChatModel
from proctor_graphs.memory import Memory
from proctor_graphs.query.state import Outcome

logger = logging.getLogger(__name__)


class ProctorSystem:
    """`settings` vary the engine's, for ablations."""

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
        self.reused = False
        self._progress = setup.progress

    def remember(self, user: str, turns: Sequence[Turn]) -> None:
        self.reused = self.engine.store.passages.owner(user) is not None
        for turn in turns:
            messages = [_as_dict(message) for message in turn.messages] or None
            files = [File(file.path, name=file.alias, caption=file.caption) for file in turn.files]
            added = self.memory.add(messages, files, user=user, session=turn.session, at=turn.at, id=turn.id)
            for warning in added.warnings:
                logger.warning("%s, turn %s: %s", user, turn.id, warning)
        with self._progress("Reading pictures and pages") as report:
            failed = self.memory.flush(progress=report)
        for job in failed:
            logger.warning("An indexing job failed, so the figures may be low: %s", job)

    def recall(self, user: str, query: Query, budget: int) -> Context:
        return _context(self._run(user, query, budget, answering=False).recall)

    def ask(self, user: str, query: Query, budget: int) -> Answered:
        answer = self._run(user, query, budget, answering=True).answer
        assert answer is not None
        return Answered(answer.text, _context(answer.recall), answer.usage)

    def close(self) -> None:
        self.memory.close(wait=False)

    def _run(self, user: str, query: Query, budget: int, *, answering: bool) -> Outcome:
        question: Any = query.text
        if query.images:
            pictures = [picture.block() for picture in own_pictures(query)]
            question = [{"role": "user", "content": [{"type": "text", "text": query.text}, *pictures]}]
        return self.engine.run(
            self.engine.request(question, user, {"budget": budget, "at": query.at}, answering=answering)
        )


def never_escalating(setup: Setup) -> ProctorSystem:
    return ProctorSystem(replace(setup, policy=replace(setup.policy, mode="never")))


def always_escalating(setup: Setup) -> ProctorSystem:
    return ProctorSystem(replace(setup, policy=replace(setup.policy, mode="always")))


def _as_dict(message: Message) -> dict[str, str]:
    return {"role": message.role, "content": message.text} | ({"name": message.speaker} if message.speaker else {})


def _context(found: Recall) -> Context:
    quotes = [Quote(item.text, item.turn, item.kind, item.name, item.page) for item in found.evidence]
    return Context(found.text, quotes, found.images, found.escalated, found.confidence)
