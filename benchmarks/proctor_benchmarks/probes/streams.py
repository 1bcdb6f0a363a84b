"""Posters whose contents are known, and seeded streams of turns and probes on them, one for each layer."""

import itertools
import math
import random
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from PIL import Image, ImageDraw, ImageFont

from proctor_benchmarks.cases import Message, SharedFile, Turn

Outline = list[tuple[float, float]]

SIZE = (768, 576)
COLOURS = {
    "red": (220, 30, 30),
    "green": (30, 150, 50),
    "blue": (30, 70, 220),
    "yellow": (250, 215, 0),
    "purple": (130, 40, 170),
    "orange": (255, 130, 0),
}
SIDES = {"left": 190, "right": 578}  # the shape's centre
DOT_COUNTS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6}

_TALK = tomllib.loads(Path(__file__).with_name("talk.toml").read_text(encoding="utf-8"))
_SHAPE_RADIUS, _SHAPE_HEIGHT = 130, 290
_DOT_RADIUS, _DOT_SPACING, _DOT_HEIGHT = 17, 70, 510


def _around(count: int) -> list[float]:
    return [2 * math.pi * step / count for step in range(count)]


def _spokes(*lengths: float) -> Outline:
    """Corners at even angles, from the top."""
    return [
        (r * math.sin(angle), -r * math.cos(angle)) for r, angle in zip(lengths, _around(len(lengths)), strict=True)
    ]


def _heart() -> Outline:
    def height(t: float) -> float:
        return 13 * math.cos(t) - 5 * math.cos(2 * t) - 2 * math.cos(3 * t) - math.cos(4 * t)

    return [(math.sin(t) ** 3, -height(t) / 17) for t in _around(120)]


def _cross() -> Outline:
    arm = [complex(-0.3, -1), complex(0.3, -1), complex(0.3, -0.3)]
    corners = [corner * 1j**quarter for quarter in range(4) for corner in arm]
    return [(corner.real, corner.imag) for corner in corners]


SHAPES: dict[str, Outline] = {
    "star": _spokes(*(1, 0.4) * 5),
    "triangle": _spokes(1, 1, 1),
    "diamond": _spokes(1, 0.65, 1, 0.65),
    "square": [(-0.8, -0.8), (0.8, -0.8), (0.8, 0.8), (-0.8, 0.8)],
    "heart": _heart(),
    "cross": _cross(),
}


@dataclass(frozen=True)
class Poster:
    """`title` is what the user calls it. The fields after it are seen in the picture and never said."""

    turn: str
    title: str
    object: str
    colour: str
    position: str
    count: str
    label: str

    def draw(self) -> Image.Image:
        image = Image.new("RGB", SIZE, "white")
        pen, middle = ImageDraw.Draw(image), SIZE[0] / 2
        pen.text((middle, 75), self.label.upper(), fill="black", font=ImageFont.load_default(56), anchor="mm")
        centre = SIDES[self.position]
        corners = [(centre + x * _SHAPE_RADIUS, _SHAPE_HEIGHT + y * _SHAPE_RADIUS) for x, y in SHAPES[self.object]]
        pen.polygon(corners, fill=COLOURS[self.colour])
        dots = DOT_COUNTS[self.count]
        for dot in range(dots):
            pen.circle((middle + (dot - (dots - 1) / 2) * _DOT_SPACING, _DOT_HEIGHT), _DOT_RADIUS, fill="black")
        return image

    def save(self, folder: Path) -> Path:
        """Under a name that gives nothing away."""
        path = folder / f"{self.turn}.png"
        self.draw().save(path, compress_level=1)
        return path


WORDINGS = ("plain", "casual", "roundabout")

_DENIED = r"(?P<denied>(?:\bnot|n't|\bno) (?:(?:an?|on|the) )*)?"


@dataclass(frozen=True)
class Detail:
    """
    Args:
        name: The field of `Poster` that holds it.
        values: All that it can be.
        questions: One for each of `WORDINGS`.
        claim: What a user says who remembers it as `value`.
        synonyms: A pattern for other ways to write a value.
        subject: A pattern that must follow a value in a description, where it could be about something else.
    """

    name: str
    values: tuple[str, ...]
    questions: Sequence[str]
    claim: str
    synonyms: Mapping[str, str] = field(default_factory=dict)
    subject: str = ""

    def of(self, poster: Poster) -> str:
        return str(getattr(poster, self.name))

    def asserted_in(self, text: str, then: str = "") -> list[str]:
        """The values that a text asserts, each followed by the pattern `then`, in the order it first names them."""
        named = "|".join(f"(?P<{value}>{value}|{self.synonyms.get(value, value)})" for value in self.values)
        matches = re.finditer(rf"{_DENIED}\b(?:{named})\b{then}", text, re.IGNORECASE)
        return list(dict.fromkeys(match.lastgroup for match in matches if match.lastgroup and not match["denied"]))


_VALUES = {"object": SHAPES, "colour": COLOURS, "position": SIDES, "count": DOT_COUNTS, "label": _TALK["labels"]}
DETAILS = [Detail(name, tuple(values), **_TALK[name]) for name, values in _VALUES.items()]
OBJECT, COLOUR, POSITION, COUNT, LABEL = DETAILS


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
    places = rng.sample(_TALK["places"], sizes.posters + sizes.twins + sizes.unseen)
    decks = {detail.name: _deck(detail.values, rng) for detail in DETAILS}
    names = (f"IMG_{number}" for number in itertools.count(1001))
    posters = [
        Poster(next(names), f"the {place} poster", **{name: next(deck) for name, deck in decks.items()})
        for place in places
    ]
    shared, twins = sizes.posters + sizes.twins, []
    for poster, detail in zip(posters[sizes.posters : shared], itertools.cycle([COLOUR, POSITION, COUNT, LABEL])):
        first = replace(poster, title=f"the first draft of {poster.title}")
        change = {detail.name: another_value(detail, poster, rng)}
        second = replace(poster, turn=next(names), title=f"the second draft of {poster.title}", **change)
        twins.append(Twins(first, second, detail))
    return Cast(posters[: sizes.posters], twins, posters[shared:], places[:shared])


def another_value(detail: Detail, poster: Poster, rng: random.Random) -> str:
    return rng.choice([value for value in detail.values if value != detail.of(poster)])


def _deck(values: Sequence[str], rng: random.Random) -> Iterator[str]:
    """Deals every value before it repeats one, so that no guess does better than chance."""
    while True:
        yield from rng.sample(values, len(values))


Layer = Literal["persistence", "accuracy", "consistency"]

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
        return [self.say(self._distraction()) for _ in range(turns)]

    def _distraction(self) -> str:
        values = {detail.name: self.rng.choice(detail.values) for detail in DETAILS}
        wording: str = self.rng.choice(_TALK["distractions"])
        return wording.format(place=self.rng.choice(self.cast.places), **values)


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
        yield _ask("consistency", "misremembered", poster, detail)


def _two_details_each(cast: Cast) -> list[tuple[Poster, Detail]]:
    details = itertools.cycle(DETAILS)
    return [(poster, next(details)) for poster in cast.posters for _ in range(2)]


def _ask(layer: Layer, group: str, poster: Poster, detail: Detail, wording: int = 0) -> Probe:
    return Probe(layer, group, detail.questions[wording].format(title=poster.title), detail, (poster,))
