"""The three layers, as seeded streams of turns and probes, in the order that a system meets them."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from proctor_benchmarks.cases import Message, SharedFile, Turn
from proctor_benchmarks.probes.posters import COLOUR, DETAILS, WORDINGS, Detail, Poster

_PLACES = """kitchen garage library gym bakery studio attic cellar office nursery cafe workshop hallway balcony pantry
    theatre clinic market chapel museum station harvest festival concert picnic wedding marathon auction reunion
    tournament lecture carnival regatta banquet parade rehearsal seminar raffle barbecue exhibition""".split()  # noqa: SIM905
# Each shares words with the probes, and says nothing of what any poster shows.
_DISTRACTIONS = (
    "I might buy a {colour} frame for the {place} poster.",
    "The {place} poster should go up on the {position} side of the door.",
    "I saw a {colour} {object} on a shop sign on my way to the {place}.",
    "We need {count} more copies of the {place} poster by Friday.",
    "My sister's scarf has {colour} dots, and she wore it to the {place}.",
    "The shop that printed the {place} poster is on {label} street.",
    "Someone at the {place} asked what colour and shape my next poster will be.",
    "I baked {count} biscuits in the shape of a {object} for the {place}.",
)


@dataclass(frozen=True)
class Sizes:
    posters: int
    twins: int  # pairs that differ in one detail
    unseen: int  # posters that are asked about and never shared
    gaps: tuple[int, ...]  # the turns of distraction after which persistence is probed


QUICK = Sizes(posters=6, twins=3, unseen=4, gaps=(0, 20, 100))
FULL = Sizes(posters=20, twins=10, unseen=10, gaps=(0, 10, 30, 100, 300, 1_000))


@dataclass(frozen=True)
class Twins:
    first: Poster
    second: Poster
    differ_in: Detail


@dataclass(frozen=True)
class Cast:
    posters: list[Poster]
    twins: list[Twins]
    unseen: list[Poster]
    places: list[str]  # of the posters that are shared


def choose_cast(sizes: Sizes, rng: random.Random) -> Cast:
    places = rng.sample(_PLACES, sizes.posters + sizes.twins + sizes.unseen)
    decks = {detail.name: _deck(detail.values, rng) for detail in DETAILS}
    names = (f"IMG_{number}" for number in itertools.count(1001))
    posters = [
        Poster(next(names), f"the {place} poster", **{name: next(deck) for name, deck in decks.items()})
        for place in places
    ]
    shared, twins = sizes.posters + sizes.twins, []
    for poster, detail in zip(posters[sizes.posters : shared], itertools.cycle([COLOUR, *DETAILS[2:]])):
        first = replace(poster, title=f"the first draft of {poster.title}")
        change = {detail.name: another_value(detail, poster, rng)}
        second = replace(poster, turn=next(names), title=f"the second draft of {poster.title}", **change)
        twins.append(Twins(first, second, detail))
    return Cast(posters[: sizes.posters], twins, posters[shared:], places[:shared])


def another_value(detail: Detail, poster: Poster, rng: random.Random) -> str:
    return rng.choice([value for value in detail.values if value != detail.of(poster)])


def distraction(cast: Cast, rng: random.Random) -> str:
    values = {detail.name: rng.choice(detail.values) for detail in DETAILS}
    return rng.choice(_DISTRACTIONS).format(place=rng.choice(cast.places), **values)


def _deck(values: Sequence[str], rng: random.Random) -> Iterator[str]:
    """Deals every value before it repeats one, so that no guess does better than chance."""
    while True:
        yield from rng.sample(values, len(values))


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
