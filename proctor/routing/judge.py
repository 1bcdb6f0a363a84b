"""The cascade's first gate: is anything relevant, and is its text enough? The default judge is five regressions."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from proctor.errors import InputError
from proctor.retrieval.intents import WEIGHTS
from proctor.routing.signals import PictureSignals, Signals

Features = dict[str, float]

OFFSET = "offset"
RELEVANT = 0.5


@dataclass(frozen=True)
class Verdict:
    """Three chances, each from 0 to 1."""

    relevant: float  # that the message needs more of memory than the profile
    picture: float = 0.0  # that the answer is in a picture's pixels, and not in any text
    complete: float = 1.0  # that, where text can serve, the text that fits is enough

    def __post_init__(self) -> None:
        for name, chance in vars(self).items():
            if not 0 <= chance <= 1:
                raise InputError(f"A verdict's {name} is {chance!r}. It must be a chance from 0 to 1.")

    @property
    def confidence(self) -> float:
        """The chance that the text is enough."""
        return round((1 - self.picture) * self.complete, 4)


@runtime_checkable
class Judge(Protocol):
    def assess(self, signals: Signals) -> Verdict:
        """Called with the cheap signals first, and again each time a model has added one."""


class LinearJudge:
    """One logistic regression for each of the `ESTIMATES`."""

    def __init__(self, weights: Path = WEIGHTS / "judge.json") -> None:
        self._weights: dict[str, dict[str, float]] = json.loads(weights.read_text(encoding="utf-8"))

    def assess(self, signals: Signals) -> Verdict:
        relevant = self._chance("relevant", signals)
        picture = self._chance(picture_estimate(signals.picture), signals) if signals.picture else 0.0
        return Verdict(relevant, relevant * picture, 1.0 if signals.sent is None else self._chance("complete", signals))

    def _chance(self, estimate: str, signals: Signals) -> float:
        return logistic(ESTIMATES[estimate](signals), self._weights[estimate])


def logistic(features: Mapping[str, float], weights: Mapping[str, float]) -> float:
    return 1 / (1 + math.exp(-weights[OFFSET] - sum(weights[name] * value for name, value in features.items())))


def picture_estimate(picture: PictureSignals) -> str:
    if picture.kind == "page":
        return "page"
    return "photo" if picture.kind == "image" and picture.fidelity < 0.5 else "print"


def _relevant(signals: Signals) -> Features:
    """Does the message need more of memory than the profile?"""
    intent = signals.intent
    return {
        "asks about the past": _odds(intent.about_memory),
        "is a request or a statement": intent.personal,
        "is small talk": intent.small_talk,
        "is like a passage": _alike(signals) * (1 - intent.personal / 2),
        "a document or shared memory is nearest": signals.is_reference,
    }


def _photo(signals: Signals) -> Features:
    """Is the answer in the likeliest photo, and in no text?"""
    assert signals.picture is not None
    return {
        "asks how something looks": _odds(signals.intent.visual),
        "asks only which picture": _odds(signals.intent.which_picture),
        "the photo's standing": _log(signals.picture.standing),
        "it is clear which photo": signals.picture.certainty * signals.picture.standing**0.5,
        "a photo is the best match": signals.picture.leads,
        "a text has the words": signals.text_coverage,
        "a text is like it": _alike(signals),
        "a text answers": _answers(signals),
        "a text surely answers": max(_answers(signals), 0.0),
    }


def _print(signals: Signals) -> Features:
    """The same for a chart, a page or a picture of text."""
    assert signals.picture is not None
    return {
        "untold by its text": 1 - signals.picture.fidelity,
        "is a chart": signals.picture.kind == "chart",
        "asks how something looks": _odds(signals.intent.visual),
        "asks only which picture": _odds(signals.intent.which_picture),
        "its standing": _log(signals.picture.standing),
        "it is clear which one": signals.picture.certainty * signals.picture.standing**0.5,
        "it has the words": signals.picture.coverage,
        "a text answers": _answers(signals),
    }


def _complete(signals: Signals) -> Features:
    """Where text can serve, is all that is needed in the text that was sent?"""
    intent = signals.intent
    return {
        "share that was sent": _odds(signals.sent or 0.0),
        "gathers": _odds(intent.gather),
        "needs no memory": intent.small_talk + intent.general,
        "has a passage's words": signals.coverage,
    }


ESTIMATES: dict[str, Callable[[Signals], Features]] = {
    "relevant": _relevant,
    "photo": _photo,
    "print": _print,
    "page": _print,
    "complete": _complete,
}


def _alike(signals: Signals) -> float:
    return 0.0 if signals.similarity is None else 10 * (signals.similarity - 0.7)


def _answers(signals: Signals) -> float:
    return 0.0 if signals.reranked is None else min(max(signals.reranked, -10.0), 10.0) / 4


def _odds(chance: float) -> float:
    chance = min(max(chance, 0.002), 0.998)
    return math.log(chance / (1 - chance)) / 4


def _log(share: float) -> float:
    return math.log(max(share, 0.002)) / 2


def resolve_judge(judge: object) -> Judge:
    if not isinstance(judge, Judge | None):
        raise InputError(f"judge must be an object with an assess method; got {judge!r}.")
    return judge or LinearJudge()
