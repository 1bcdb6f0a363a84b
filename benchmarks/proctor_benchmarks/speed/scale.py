"""Recall and add in large stores, with an embedder that takes no time. The timed calls use the public API."""

import itertools
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore

from proctor.errors import InputError, ProctorError
from proctor_benchmarks.speed import peers
from proctor_benchmarks.speed.rig import (
    USER,
    Figure,
    InstantEmbeddings,
    Question,
    Turn,
    dialogue,
    history,
    interleaved,
    peak_memory,
    questions,
)
from proctor_graphs.indexing.submissions import AddRequest
from proctor_graphs.memory import Memory
from proctor_integrations.cli.output import progress

_TURNS_PER_TRANSACTION = 1_000
_SEARCH_LIMIT = 10


def recall(folder: Path, turns: int, samples: int, seed: int) -> Iterator[Figure]:
    """One user's long history, against LangGraph's own store, and against mem0 if it is installed."""
    _fill(folder / "deep", 1, turns, seed)
    yield peak_memory(f"{turns:,} turns")
    asked, embeddings = questions(turns, 1 + samples, seed), InstantEmbeddings()
    store = InMemoryStore(index={"dims": embeddings.size, "embed": embeddings, "fields": ["text"]})
    for batch in _batches(history(1, turns, seed)):
        store.batch([PutOp((USER,), turn.id, {"text": turn.text}) for turn in batch])
    with ExitStack() as opened:
        default, quick = (opened.enter_context(_open(folder / "deep", reranker)) for reranker in (None, False))
        found: list[bool] = []
        searches: dict[str, Callable[[Question], object]] = {
            "InMemoryStore.search": lambda question: store.search((USER,), query=question.text, limit=_SEARCH_LIMIT),
            f"recall over {turns:,} turns": lambda question: found.append(_finds(default, question)),
            "the same with reranker=False": partial(_finds, quick),
        }
        if find_spec("mem0"):
            mem0 = opened.enter_context(peers.open_mem0(folder, embeddings, embeddings.size))
            for batch in _batches(history(1, turns, seed)):  # straight to its vector store, since its `add` is slow
                vectors = embeddings.embed_documents([turn.text for turn in batch])
                payloads = [{"data": turn.text, "user_id": USER} for turn in batch]
                mem0.vector_store.insert(vectors=vectors, payloads=payloads, ids=[str(uuid.uuid4()) for _ in batch])
            searches["mem0's search"] = lambda it: mem0.search(it.text, top_k=_SEARCH_LIMIT, filters={"user_id": USER})
        reference, *timings = interleaved(searches, asked)
        yield from (timing.beside(reference) for timing in timings)
        yield Figure("recalls that held the turn asked about", 100 * sum(found) / len(found), "%")
        yield _add_against_new_store(f"add after {turns:,} turns", quick, folder, samples, seed)


def crowd(folder: Path, turns: int, users: int, samples: int, seed: int) -> Iterator[Figure]:
    """Many users in one store, against one of them alone."""
    if turns < users:
        raise InputError("The crowd needs at least a turn for each user. Raise --crowd-turns, or lower --users.")
    size = f"{turns:,} turns of {users:,} users"
    _fill(folder / "crowd", users, turns // users, seed)
    yield peak_memory(size)
    _fill(folder / "alone", 1, turns // users, seed)
    with _open(folder / "crowd") as crowded, _open(folder / "alone") as alone:
        searches = {f"recall among {size}": partial(_finds, crowded), "that user alone": partial(_finds, alone)}
        yield Figure.beside(*interleaved(searches, questions(turns // users, 1 + samples, seed)))
        yield _add_against_new_store(f"add among {size}", crowded, folder, samples, seed)


def add(memory: Memory, turn: Turn) -> None:
    memory.add([(turn.role, turn.text)], user=turn.user, session=turn.session, at=turn.at, id=turn.id)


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


def flush(memory: Memory) -> None:
    if failed := memory.flush():
        raise ProctorError(f"Indexing failed, so its timing would mean nothing: {failed[0]}")


@contextmanager
def _open(folder: Path, reranker: bool | None = False) -> Iterator[Memory]:
    memory = Memory(folder, embedder=InstantEmbeddings(), reranker=reranker, background=False)
    try:
        yield memory
    finally:
        memory.close(wait=False)


def _fill(folder: Path, users: int, turns_each: int, seed: int) -> None:
    """Store every user's history, then ask each a question, which brings them into the index."""
    total, [question] = users * turns_each, questions(turns_each, 1, seed)
    memory = Memory(folder, embedder=InstantEmbeddings(), background=False, notes=False, reranker=False)
    with memory, progress(f"Storing {total:,} turns") as report:
        for done, batch in enumerate(_batches(history(users, turns_each, seed))):
            report(total - done * _TURNS_PER_TRANSACTION)
            add_in_bulk(memory, batch)
        flush(memory)
        for turn in history(users, 1, seed):
            memory.recall(question.text, user=turn.user)


def _add_against_new_store(name: str, memory: Memory, folder: Path, samples: int, seed: int) -> Figure:
    turns = [replace(turn, id=f"new-{turn.id}") for turn in itertools.islice(dialogue(USER, seed + 1), 1 + samples)]
    with _open(folder / "new") as new:
        return Figure.beside(*interleaved({name: partial(add, memory), "a new store": partial(add, new)}, turns))


def _finds(memory: Memory, question: Question) -> bool:
    return any(item.turn == question.turn for item in memory.recall(question.text, user=USER).evidence)


def _batches(turns: Iterator[Turn]) -> Iterator[list[Turn]]:
    while batch := list(itertools.islice(turns, _TURNS_PER_TRANSACTION)):
        yield batch
