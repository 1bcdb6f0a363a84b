"""SIGKILL at random moments of add, enrichment and forget, with the store examined after each.

Every other victim is a fork, on a memory that its parent opened and used. Half of those parents close it meanwhile.
"""

import itertools
import os
import random
import re
import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, cast

from sqlalchemy import update

from proctor.errors import ProctorError
from proctor.ingest.files import File
from proctor.maintenance.check import check
from proctor.routing.policy import Policy
from proctor.storage import schema
from proctor_benchmarks.faults.stand_ins import CAPTION, fail_on, open_instant, small_image, warm_context
from proctor_benchmarks.speed.rig import Figure
from proctor_graphs.memory import Memory
from proctor_integrations.cli.output import tracked

Phase = Literal["add", "enrichment", "forget"]
PHASES: tuple[Phase, ...] = ("add", "enrichment", "forget")
USERS = ("ana", "ben", "cai")
MARK = re.compile(r"mark\d+x\d+z")
"""Each add says a word of this shape that no other does."""

_IDS, _SESSIONS, _PICTURES = 12, 3, 20  # few, so that turns are replaced and users share files
_PATIENCE = 120.0  # seconds, for one step
_ALL = Policy(fill_budget=True)


@dataclass(frozen=True)
class Held:
    session: str | None
    mark: str
    files: int


Model = dict[tuple[str, str], Held]
"""By user and id."""


@dataclass(frozen=True)
class Step:
    phase: Phase
    user: str = ""
    id: str | None = None
    session: str | None = None
    mark: str = ""
    pictures: tuple[int, ...] = ()

    def run(self, memory: Memory) -> None:
        if self.phase == "add":
            files = [File(small_image(seed), name=f"{seed}.png") for seed in self.pictures]
            memory.add(f"The parcel is {self.mark}.", files, user=self.user, session=self.session, id=self.id)
        elif self.phase == "forget":
            memory.forget(user=self.user, id=self.id, session=self.session, everything=not (self.id or self.session))
        else:
            memory.flush()

    def applied_to(self, model: Model) -> Model:
        if self.phase == "add":
            return {**model, (self.user, str(self.id)): Held(self.session, self.mark, len(self.pictures))}
        if self.phase == "forget":
            return {key: held for key, held in model.items() if not self._forgets(*key, held)}
        return model

    def _forgets(self, user: str, id: str, held: Held) -> bool:
        return user == self.user and self.id in (None, id) and self.session in (None, held.session)


def steps(seed: int, life: int, model: Model) -> Iterator[Step]:
    """Without end: an add, a flush and at times a forget, which names a turn that is there."""
    rng = random.Random(f"{seed} {life}")
    for number in itertools.count():
        id, session = f"turn-{rng.randrange(_IDS)}", f"session-{rng.randrange(_SESSIONS)}"
        pictures = tuple(rng.sample(range(_PICTURES), rng.choice([0, 1, 1, 2])))
        step = Step("add", rng.choice(USERS), id, session, f"mark{life}x{number}z", pictures)
        model = step.applied_to(model)
        yield step
        if rng.random() < 0.6:
            yield Step("enrichment")
        if rng.random() < 0.6:
            (user, id), held = rng.choice(list(model.items()))
            targets = Step("forget", user, id), Step("forget", user, session=held.session), Step("forget", user)
            [step] = rng.choices(targets, weights=[16, 3, 1])
            model = step.applied_to(model)
            yield step


def stored(memory: Memory) -> Model:
    return {
        (user, turn.id): Held(turn.session, " ".join(MARK.findall(turn.text)), len(turn.files))
        for user in USERS
        for turn in memory.turns(user=user)
    }


def kills(folder: Path, count: int, seed: int) -> Iterator[Figure]:
    """A plain dictionary, the model, says what the store should hold after each."""
    rng, seconds, acknowledged = random.Random(seed), dict.fromkeys(PHASES, 0.03), 0
    model: Model = {}
    during: Counter[str] = Counter()
    for life in tracked(range(count), "Killing"):
        done, cut_short = _live_and_die(folder, seed, life, model, rng, seconds)
        for step in done:
            model = step.applied_to(model)
        acknowledged += sum(step.phase != "enrichment" for step in done)
        during[cut_short.phase if cut_short else "no call"] += 1
        memory = open_instant(folder)
        try:
            if (found := stored(memory)) not in (model, cut_short.applied_to(model) if cut_short else model):
                fail_on([f"after kill {life}, these turns are wrong: {found.items() ^ model.items()}"])
            model = found
            fail_on([f"after kill {life}, {fault}" for fault in _examine(memory, model, rng.choice(USERS))])
        finally:
            memory.close(wait=False)
    fail_on(list(_after_recovery(folder, model)))
    yield from (Figure(f"kills during {phase}", times) for phase, times in during.items())
    yield Figure("acknowledged writes, of which none was lost", acknowledged)


def _live_and_die(
    folder: Path, seed: int, life: int, model: Model, rng: random.Random, seconds: dict[Phase, float]
) -> tuple[list[Step], Step | None]:
    """Returns the steps that returned, and the one that did not. `seconds` follows how long each phase takes."""
    context, phase, spared = warm_context(), PHASES[life % len(PHASES)], rng.randrange(3)
    news, childs_end = context.Pipe(duplex=False)
    child = context.Process(target=_work, args=(folder, seed, life, model, childs_end))
    child.start()
    childs_end.close()
    heard: list[Step | float] = []
    with closing(news), suppress(EOFError):
        victim = cast(int, child.pid)
        try:
            victim = _hear(news, life)
            while spared >= 0:
                heard.append(latest := _hear(news, life))
                spared -= isinstance(latest, Step) and latest.phase == phase
            time.sleep(rng.uniform(0, seconds[phase]))
        finally:
            with suppress(ProcessLookupError):
                os.kill(victim, signal.SIGKILL)
            child.join()
        while True:
            heard.append(news.recv())
    if child.exitcode != -signal.SIGKILL or not heard or spared >= 0:
        raise ProctorError(f"After {life} kills, a process failed by itself. Its error is above.")
    begun, took = [it for it in heard if isinstance(it, Step)], [it for it in heard if isinstance(it, float)]
    for step, duration in zip(begun, took, strict=False):
        seconds[step.phase] += (duration - seconds[step.phase]) / 4
    return begun[: len(took)], begun[-1] if len(begun) > len(took) else None


def _hear(news: Connection, life: int) -> Any:
    if not news.poll(_PATIENCE):
        raise ProctorError(f"After {life} kills, the store held up a process for {_PATIENCE:g} seconds.")
    return news.recv()


def _work(folder: Path, seed: int, life: int, model: Model, parent: Connection) -> None:
    memory = open_instant(folder)
    if life % 2:
        memory.recall("What is the parcel?", user=USERS[0])
        if fork := os.fork():
            if life % 4 == 1:
                memory.close(wait=False)
            if os.WIFSIGNALED(status := os.waitpid(fork, 0)[1]):
                os.kill(os.getpid(), os.WTERMSIG(status))
            return
    parent.send(os.getpid())
    for step in steps(seed, life, model):
        parent.send(step)
        started = time.perf_counter()
        step.run(memory)
        parent.send(time.perf_counter() - started)


def _examine(memory: Memory, model: Model, user: str) -> Iterator[str]:
    store = memory.engine.store
    with store.database.write() as connection:  # in place of waiting for the dead worker's lease to run out
        connection.execute(update(schema.jobs).values(leased_until=0))
    yield from (problem.detail for problem in check(store))
    theirs = {held.mark for (owner, _), held in model.items() if owner == user}
    recalled = set(MARK.findall(memory.recall("What is the parcel?", user=user, budget=10_000, policy=_ALL).text))
    if recalled - theirs or (theirs and not recalled):
        yield f"recall gave {sorted(recalled)}, of {sorted(theirs)}"


def _after_recovery(folder: Path, model: Model) -> Iterator[str]:
    with open_instant(folder) as memory:
        yield from map(str, memory.flush(retry=True))
        files = [file for user in USERS for turn in memory.turns(user=user) for file in turn.files]
        yield from (f"{it.name} reads {it.description!r}" for it in files if it.description.count(CAPTION) != 1)
    kept = {held.mark for held in model.values()}
    for path in filter(Path.is_file, folder.rglob("*")):
        if left := set(MARK.findall(path.read_bytes().decode("latin-1"))) - kept:
            yield f"{path.name} still holds the forgotten {sorted(left)}"
