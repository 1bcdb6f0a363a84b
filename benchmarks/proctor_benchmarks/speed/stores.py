"""Filling the stores that are timed."""

import itertools
import resource
import sys
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore

from proctor.errors import ProctorError
from proctor_benchmarks.mem0_peer import IN_MEMORY, close_mem0, import_mem0, open_mem0
from proctor_benchmarks.progress import Progress, Report
from proctor_benchmarks.speed.workload import DIMENSIONS, InstantEmbeddings, Turn, history, questions, user_name
from proctor_graphs.indexing.submissions import AddRequest
from proctor_graphs.memory import Memory

_TURNS_PER_TRANSACTION = 1_000


@contextmanager
def open_memory(folder: Path, *, reranked: bool = False) -> Iterator[Memory]:
    """On default settings but for the reranker. Its queue stays unfinished, since notes would load a vision model."""
    memory = Memory(folder, embedder=InstantEmbeddings(), reranker=reranked)
    try:
        yield memory
    finally:
        memory.close(wait=False)


def add(memory: Memory, turn: Turn) -> None:
    memory.add([(turn.role, turn.text)], user=turn.user, session=turn.session, at=turn.at, id=turn.id)


def flush(memory: Memory, report: Report | None = None) -> None:
    if failed := memory.flush(progress=report):
        raise ProctorError(f"Indexing failed, so its timing would mean nothing: {failed[0]}")


def add_in_bulk(memory: Memory, turns: Iterable[Turn]) -> None:
    """Write the rows that `add` would, but in one transaction, and with one ledger entry for each user."""
    engine = memory.engine
    engine.embedder.fill([])  # an embedder's first use is recorded, and must be read back outside the transaction
    requests: dict[str, list[AddRequest]] = {}
    for turn in turns:
        request = AddRequest([(turn.role, turn.text)], [], turn.user, turn.session, turn.at, turn.id, tags={})
        requests.setdefault(turn.user, []).append(request)
    with engine.store.database.write():
        for of_one_user in requests.values():
            engine.add(*of_one_user)


def fill(folder: Path, users: int, turns_each: int, seed: int, progress: Progress) -> None:
    """Store and summarise every user's history, then ask each a question, which brings them into the index."""
    left, [question] = users * turns_each, questions(turns_each, 1, seed)
    with Memory(folder, embedder=InstantEmbeddings(), background=False, notes=False, reranker=False) as memory:
        with progress(f"Storing {left:,} turns") as report:
            for batch in _batches(history(users, turns_each, seed)):
                report(left)
                add_in_bulk(memory, batch)
                left -= len(batch)
        with progress("Summarising sessions") as report:
            flush(memory, report)
        with progress("Indexing users") as report:
            for number in range(users):
                report(users - number)
                memory.recall(question.text, user=user_name(number))


def fill_apart(folder: Path, users: int, turns_each: int, seed: int, progress: Progress) -> float:
    """`fill`, in a process of its own. Returns that process's peak resident memory, in megabytes.

    `progress` is sent to that process, so it must be a module's own function.
    """
    with own_process() as child:
        child.submit(fill, folder, users, turns_each, seed, progress).result()
        return child.submit(peak_megabytes).result()


def own_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(max_workers=1, mp_context=get_context("spawn"))


@contextmanager
def filled_mem0(home: Path, turns: Iterable[Turn]) -> Iterator[Any]:
    """The turns go straight to its vector store, which searches in memory whether or not it has a folder."""
    embeddings = InstantEmbeddings()
    memory = open_mem0(import_mem0(home), IN_MEMORY, embeddings, DIMENSIONS)
    try:
        for batch in _batches(turns):
            memory.vector_store.insert(
                vectors=embeddings.embed_documents([turn.text for turn in batch]),
                payloads=[{"data": turn.text, "user_id": turn.user} for turn in batch],
                ids=[str(uuid.uuid4()) for _ in batch],
            )
        yield memory
    finally:
        close_mem0(memory)


def in_memory_store(turns: Iterable[Turn]) -> InMemoryStore:
    store = InMemoryStore(index={"dims": DIMENSIONS, "embed": InstantEmbeddings(), "fields": ["text"]})
    for batch in _batches(turns):
        store.batch([PutOp((turn.user,), turn.id, {"text": turn.text}) for turn in batch])
    return store


def _batches(turns: Iterable[Turn]) -> Iterator[list[Turn]]:
    remaining = iter(turns)
    while batch := list(itertools.islice(remaining, _TURNS_PER_TRANSACTION)):
        yield batch


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
