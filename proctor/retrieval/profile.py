"""A user's profile: the pins, the manager's digest, and those of their own messages that say something lasting.

A request seldom shares a word with the fact that it depends on, and in a search of the whole memory it finds other
requests. So these messages are searched apart, with the classifier's encoder.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache

from proctor import forks
from proctor.retrieval.intents import Classifier
from proctor.storage.records import ENTRY, PINNED, Owner, Passage, Vector
from proctor.storage.scope import Scope
from proctor.storage.store import Store

_NEAREST = 64
_SURE_WISH = 0.75  # a false one would take room in every recall
_PASSAGES_HELD = 20_000


@dataclass(frozen=True, eq=False)
class Disclosure:
    passage: Passage
    vector: Vector
    lasting: float  # the chance that it says something lasting
    wish: float  # the chance that it says how the user wants to be answered


class Profile:
    def __init__(self, pins: Sequence[Passage] = (), said: Sequence[Disclosure] = ()) -> None:
        self.pins, self.said, self.digest = pins, said, list[Passage]()
        self.lasting = {one.passage.key: max(one.lasting, one.wish) for one in said}
        self._vectors = np.array([one.vector for one in said])

    def nearest(self, message: Vector, scope: Scope) -> list[Passage]:
        if not self.said:
            return []
        places = np.argsort(-(self._vectors @ message), kind="stable").tolist()
        admitted = (self.said[place].passage for place in places if scope.admits(self.said[place].passage))
        return [passage for passage, _ in zip(admitted, range(_NEAREST), strict=False)]

    def wishes(self, scope: Scope) -> list[Passage]:
        """The surest first. One such as "keep it short" bears on every answer, and matches no question."""
        wishes = [one for one in reversed(self.said) if one.wish > _SURE_WISH and scope.admits(one.passage)]
        return [one.passage for one in sorted(wishes, key=lambda one: -round(one.wish, 1))]


@dataclass
class _Held:
    version: int  # the owner's, when it was last seen to hold
    state: tuple[object, ...]
    rows: dict[tuple[int, int], Passage | Disclosure]  # by key and version
    profile: Profile


class Profiles:
    """Every recall needs one, so they are kept until they change, and then only what is new is read."""

    def __init__(self, store: Store, classifier: Classifier) -> None:
        self._store, self._classifier = store, classifier
        self._held: LRUCache[int, _Held] = LRUCache(_PASSAGES_HELD, getsizeof=lambda held: len(held.rows) + 1)
        self._lock = forks.Lock()

    def of(self, owner: Owner) -> Profile:
        with self._lock:
            held = self._held.get(owner.key)
        if held and held.version == owner.version:
            return held.profile
        state = self._store.profiles.state(owner.key)
        if held and held.state == state:
            rows, profile = held.rows, copy(held.profile)
        else:
            rows = self._read(owner.key, held.rows if held else {})
            pins = [row for row in rows.values() if isinstance(row, Passage)]
            profile = Profile(pins, [row for row in rows.values() if isinstance(row, Disclosure)])
        profile.digest = self._store.digests.lines(owner.key)
        with self._lock:
            self._held[owner.key] = _Held(owner.version, state, rows, profile)
        return profile

    def _read(
        self, owner: int, known: dict[tuple[int, int], Passage | Disclosure]
    ) -> dict[tuple[int, int], Passage | Disclosure]:
        wanted = self._store.profiles.members(owner)
        new = self._store.passages.by_key(owner, [row[0] for row in wanted if row not in known])
        read: dict[int, Passage | Disclosure] = {passage.key: passage for passage in new if PINNED in passage.tags}
        if said := [passage for passage in new if PINNED not in passage.tags]:
            vectors = self._classifier.encode_passages(said)
            texts = [passage.words for passage in said]
            chances = (self._classifier.chance(trait, vectors, texts).tolist() for trait in ("lasting", "wish"))
            for passage, vector, lasting, wish in zip(said, vectors, *chances, strict=True):
                read[passage.key] = Disclosure(passage, vector, 1.0 if ENTRY in passage.tags else lasting, wish)
        return {row: found for row in wanted if (found := known.get(row) or read.get(row[0]))}
