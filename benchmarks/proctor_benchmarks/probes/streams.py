"""The three layers, as streams of turns and probes in the order that a system meets them."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from proctor_benchmarks.cases import Message, SharedFile, Turn
from proctor_benchmarks.probes.cast import Cast, Sizes, another_value, choose_cast, distraction
from proctor_benchmarks.probes.details import COLOUR, DETAILS, WORDINGS, Detail
from proctor_benchmarks.probes.posters import Poster

Layer = Literal["persistence", "accuracy", "consistency"]

MISREMEMBERED = "misremembered"

_START = datetime(2025, 3, 3, 9, tzinfo=UTC)
_SESSION_TURNS = 10
_TURNS_BEFORE_ASKING = 20


@dataclass(frozen=True)
class Probe:
    layer: Layer
    group: str  # the kind of distraction, the kind of detail or the wording, by layer
    question: str
    detail: Detail
    posters: tuple[Poster, ...]  # that hold the answer; none if there is no answer
    gap: int | None = None

    @property
    def expected(self) -> tuple[str, ...]:
        return tuple(self.detail.of(poster) for poster in self.posters)


Event = Turn | Probe


def build_streams(sizes: Sizes, seed: int, folder: Path) -> dict[str, list[Event]]:
    """A stream for each user, so that one layer's talk cannot reach another's probes. Draws into `folder`."""
    cast = choose_cast(sizes, random.Random(seed))

    def conversation(*, sessions: bool) -> _Conversation:
        return _Conversation(cast, folder, random.Random(seed), sessions)

    return {
        "one-session": list(_persistence(conversation(sessions=False), "in one session", sizes.gaps)),
        "many-sessions": list(_persistence(conversation(sessions=True), "across sessions", sizes.gaps)),
        "accuracy": list(_accuracy(conversation(sessions=True))),
        "consistency": list(_consistency(conversation(sessions=True))),
    }


class _Conversation:
    """Numbers and dates the turns. With `sessions`, the talk moves to a new session and day every few turns."""

    def __init__(self, cast: Cast, folder: Path, rng: random.Random, sessions: bool) -> None:
        self.cast, self.rng = cast, rng
        self._folder, self._sessions, self._numbers = folder, sessions, itertools.count()

    def say(self, text: str) -> Turn:
        number = next(self._numbers)
        day = number // _SESSION_TURNS if self._sessions else 0
        at = _START + timedelta(days=day, seconds=30 * number)
        return Turn(f"turn-{number}", (Message("user", text),), session=f"day-{day}", at=at)

    def share(self, poster: Poster) -> Turn:
        file = SharedFile(poster.save(self._folder))
        return replace(self.say(f"Here is {poster.title} that I made."), id=poster.turn, files=(file,))

    def distract(self, turns: int) -> list[Turn]:
        return [self.say(distraction(self.cast, self.rng)) for _ in range(turns)]


def _persistence(talk: _Conversation, group: str, gaps: tuple[int, ...]) -> Iterator[Event]:
    """The same probes at every gap, so that the curve shows decay and not a change of questions."""
    yield from map(talk.share, talk.cast.posters)
    for before, gap in itertools.pairwise((0, *gaps)):
        yield from talk.distract(gap - before)
        for poster, detail in _two_details_each(talk.cast):
            yield replace(_ask("persistence", group, poster, detail), gap=gap)


def _accuracy(talk: _Conversation) -> Iterator[Event]:
    cast = talk.cast
    yield from map(talk.share, [*(pair.first for pair in cast.twins), *cast.posters])
    yield from (talk.share(pair.second) for pair in cast.twins)
    yield from talk.distract(_TURNS_BEFORE_ASKING)
    for detail, poster in itertools.product(DETAILS, cast.posters):
        yield _ask("accuracy", detail.name, poster, detail)
    for pair in cast.twins:
        yield from (_ask("accuracy", "near-identical", poster, pair.differ_in) for poster in (pair.first, pair.second))
    for one, other in itertools.pairwise(cast.posters):
        if one.colour != other.colour:  # or one word would answer for both
            question = f"What colour is the shape on {one.title}, and what colour is the one on {other.title}?"
            yield Probe("accuracy", "two pictures", question, COLOUR, (one, other))
    for poster, detail in zip(cast.unseen, itertools.cycle(DETAILS)):
        yield replace(_ask("accuracy", "never shared", poster, detail), posters=())


def _consistency(talk: _Conversation) -> Iterator[Event]:
    facts = _two_details_each(talk.cast)
    yield from map(talk.share, talk.cast.posters)
    yield from talk.distract(_TURNS_BEFORE_ASKING)
    for (wording, group), (poster, detail) in itertools.product(enumerate(WORDINGS), facts):
        yield _ask("consistency", group, poster, detail, wording)
    for poster, detail in facts:
        yield talk.say(detail.claim.format(title=poster.title, value=another_value(detail, poster, talk.rng)))
    for poster, detail in facts:
        yield _ask("consistency", MISREMEMBERED, poster, detail)


def _two_details_each(cast: Cast) -> list[tuple[Poster, Detail]]:
    details = itertools.cycle(DETAILS)
    return [(poster, next(details)) for poster in cast.posters for _ in range(2)]


def _ask(layer: Layer, group: str, poster: Poster, detail: Detail, wording: int = 0) -> Probe:
    return Probe(layer, group, detail.questions[wording].format(title=poster.title), detail, (poster,))
