"""Seeded writes to a memory, and a plain dictionary that says what it should then hold."""

import itertools
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from proctor.ingest.files import File
from proctor_benchmarks.faults.stand_ins import small_image
from proctor_graphs.memory import Memory

Phase = Literal["add", "enrichment", "forget"]
PHASES: tuple[Phase, ...] = ("add", "enrichment", "forget")
USERS = ("ana", "ben", "cai")
MARK = re.compile(r"mark\d+x\d+z")
"""Each add says a word of this shape that no other does."""

_IDS, _SESSIONS, _PICTURES = 12, 3, 20  # few, so that turns are replaced and users share files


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
            memory.add(f"The password is {self.mark}.", files, user=self.user, session=self.session, id=self.id)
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
