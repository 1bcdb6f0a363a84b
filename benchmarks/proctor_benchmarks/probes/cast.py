"""Seeded posters, and the talk that surrounds them."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from proctor_benchmarks.probes.details import COLOUR, DETAILS, Detail
from proctor_benchmarks.probes.posters import Poster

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
