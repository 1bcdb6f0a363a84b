"""A store under load: many writers at once, one very large upload, and input of ten times the usual size."""

import resource
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, cycle, islice, product
from pathlib import Path
from typing import Any

from proctor.errors import ProctorError
from proctor.ingest.files import File
from proctor.maintenance.check import check
from proctor.routing.policy import Policy
from proctor_benchmarks.faults.stand_ins import fail_on, open_instant, small_image, warm_pool
from proctor_benchmarks.speed.rig import USER, Figure, dialogue, history, peak_memory, questions, text_pdf
from proctor_graphs.memory import Memory
from proctor_integrations.cli.output import progress

_PROCESSES, _THREADS, _FORGET_EVERY = 4, 8, 3
_UPLOADS = {"PDF pages": 1_000, "message bytes": 15_000_000}
_TENFOLD = {"PDF pages": 1_000, "message bytes": 1_000_000, "images": 5_000}
_UPLOADER, _IMAGES_IN_A_SESSION = "ana", 50
_USUAL_RECALLS, _PAUSE = 30, 0.02


def crowd(folder: Path, rounds: int) -> Iterator[Figure]:
    """Processes race to create a store. Thread n of each writes for the same user, in the same session."""
    started = time.perf_counter()
    with progress("Crowding"), warm_pool(_PROCESSES) as pool:
        faults = [*chain.from_iterable(pool.map(partial(_run_process, folder, rounds), range(_PROCESSES)))]
    seconds, kept = time.perf_counter() - started, [round for round in range(rounds) if round % _FORGET_EVERY]
    with open_instant(folder) as memory:
        faults += map(str, memory.flush())
        for thread in range(_THREADS):
            expected = sorted(f"p{process}t{thread}r{round}z" for process in range(_PROCESSES) for round in kept)
            if (found := sorted(turn.id for turn in memory.turns(user=f"user-{thread}"))) != expected:
                faults.append(f"user-{thread} has {found}, not {expected}")
        fail_on([*faults, *(problem.detail for problem in check(memory.engine.store))])
    calls = _PROCESSES * _THREADS * 2 * (2 * rounds - len(kept))
    yield Figure(f"{calls:,} calls by {_PROCESSES} processes of {_THREADS} threads, with no fault", seconds, "s")


def _run_process(folder: Path, rounds: int, process: int) -> list[str]:
    with open_instant(folder, background=True) as memory, ThreadPoolExecutor(_THREADS) as pool:
        reported = pool.map(lambda thread: list(_run_thread(memory, rounds, process, thread)), range(_THREADS))
        return [*chain.from_iterable(reported)]


def _run_thread(memory: Memory, rounds: int, process: int, thread: int) -> Iterator[str]:
    user = f"user-{thread}"

    def is_recalled(id: str) -> bool:
        return any(item.turn == id for item in memory.recall(id, user=user).evidence)

    for round in range(rounds):
        id = f"p{process}t{thread}r{round}z"
        try:
            memory.add(f"The parcel is {id}.", [small_image(round)] * (round % 2), user=user, session="all", id=id)
            if not is_recalled(id):
                yield f"{id} was not recalled by its own writer"
            if round % _FORGET_EVERY == 0 and (memory.forget(user=user, id=id) != 1 or is_recalled(id)):
                yield f"{id} was not forgotten"
        except ProctorError as error:
            yield f"{id}: {error}"


def uploads(folder: Path, scale: float, turns: int = 200) -> Iterator[Figure]:
    """How long the recalls of a user with `turns` take, while another user adds something very large."""
    for (kind, full_size), by in product(_UPLOADS.items(), ("thread", "process")):
        size = max(1, round(full_size * scale))
        with progress(name := f"slowest recall while a {by} adds {size:,} {kind}"):
            usual, slowest = _recall_meanwhile(folder / f"{kind} by a {by}", kind, size, by, turns)
        yield Figure(name, 1000 * slowest, "ms").beside(Figure("a usual recall", 1000 * usual))


def _recall_meanwhile(folder: Path, kind: str, size: int, by: str, turns: int) -> tuple[float, float]:
    asked = cycle(questions(turns, _USUAL_RECALLS, seed=0))
    uploader: Executor = ThreadPoolExecutor(1) if by == "thread" else warm_pool(1)

    def timed_recall() -> float:
        time.sleep(_PAUSE)
        started = time.perf_counter()
        memory.recall(next(asked).text, user=USER)
        return time.perf_counter() - started

    with open_instant(folder) as memory, uploader:
        for turn in history(1, turns, seed=0):
            memory.add(turn.text, user=USER, session=turn.session, at=turn.at)
        memory.flush()
        usual = statistics.median(timed_recall() for _ in range(_USUAL_RECALLS))
        if by == "thread":
            upload: Future[Any] = uploader.submit(_upload, memory, _made(kind, size))
        else:
            upload = uploader.submit(_upload_apart, folder, kind, size)
        times = [timed_recall()]
        while not upload.done():
            times.append(timed_recall())
        upload.result()
    return usual, max(times)


def growth(folder: Path, scale: float) -> Iterator[Figure]:
    """Each input against a tenth of it, each in a new store and a new process."""
    for kind, full_size in _TENFOLD.items():
        runs: list[tuple[Figure, Figure]] = []
        for size in (max(1, round(full_size * scale)), max(1, round(full_size * scale / 10))):
            with progress(f"Adding {size:,} {kind}"), warm_pool(1) as pool:
                runs.append(pool.submit(_upload_apart, folder / f"{kind} {len(runs)}", kind, size).result())
        yield from map(Figure.beside, *runs)


def _upload_apart(folder: Path, kind: str, size: int) -> tuple[Figure, Figure]:
    turns, name, started = _made(kind, size), f"{size:,} {kind}", time.perf_counter()
    with open_instant(folder) as memory:
        _upload(memory, turns)
    own, parsers = peak_memory(name), peak_memory(name, resource.RUSAGE_CHILDREN)
    return Figure(name, time.perf_counter() - started, "s"), replace(own, value=own.value + parsers.value)


def _upload(memory: Memory, turns: list[tuple[str | None, list[File]]]) -> None:
    """From `add`, through indexing, to its owner's first recall."""
    for number, (text, files) in enumerate(turns):
        memory.add(text, files, user=_UPLOADER, session=f"upload {number // _IMAGES_IN_A_SESSION}")
    filling = Policy(fill_budget=True)  # what is checked is the index, not whether generated input seems relevant
    if memory.flush() or not memory.recall("What was said, and shown?", user=_UPLOADER, policy=filling).evidence:
        raise ProctorError("An upload was added, but was not all indexed and found.")


def _made(kind: str, size: int) -> list[tuple[str | None, list[File]]]:
    if kind == "PDF pages":
        return [(None, [File(text_pdf(size), name="long.pdf")])]
    if kind == "images":
        return [(None, [File(small_image(number), name=f"{number}.png")]) for number in range(size)]
    talk = islice(dialogue(_UPLOADER, seed=0), size // 50 + 1)
    return [("\n".join(turn.text for turn in talk)[:size], [])]
