"""The kinds of detail in a poster: how each is asked about, misremembered, and recognised in text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from proctor_benchmarks.probes.posters import COLOURS, DOT_COUNTS, LABELS, SHAPES, SIDES, Poster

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
    questions: tuple[str, str, str]
    claim: str
    synonyms: Mapping[str, str] = field(default_factory=dict)
    subject: str = ""

    def of(self, poster: Poster) -> str:
        return str(getattr(poster, self.name))

    def in_answer(self, text: str) -> list[str]:
        """The values that a text asserts, in the order it first names them."""
        return self._asserted(text, "")

    def in_description(self, text: str) -> list[str]:
        return self._asserted(text, self.subject)

    def _asserted(self, text: str, then: str) -> list[str]:
        named = "|".join(f"(?P<{value}>{value}|{self.synonyms.get(value, value)})" for value in self.values)
        matches = re.finditer(rf"{_DENIED}\b(?:{named})\b{then}", text, re.IGNORECASE)
        return list(dict.fromkeys(match.lastgroup for match in matches if match.lastgroup and not match["denied"]))


OBJECT = Detail(
    "object",
    tuple(SHAPES),
    (
        "What shape is on {title}?",
        "Remind me, which figure did I draw on {title}?",
        "If I copied {title}, what big symbol would I need to cut out?",
    ),
    "I remember that I drew a {value} on {title}.",
    synonyms={"cross": "plus", "diamond": "rhombus"},
)
COLOUR = Detail(
    "colour",
    tuple(COLOURS),
    (
        "What colour is the shape on {title}?",
        "Remind me, what shade did I use for the figure on {title}?",
        "If I touched up the big symbol on {title}, which paint would I need?",
    ),
    "I remember that the shape on {title} was {value}.",
    synonyms={"purple": "violet"},
)
POSITION = Detail(
    "position",
    tuple(SIDES),
    (
        "On which side of {title} is the shape?",
        "Remind me, where did I put the figure on {title}?",
        "If I folded {title} down the middle, which half would hold the big symbol?",
    ),
    "I remember that the shape on {title} was on the {value}.",
)
COUNT = Detail(
    "count",
    tuple(DOT_COUNTS),
    (
        "How many dots are on {title}?",
        "Remind me, what number of spots did I draw on {title}?",
        "If I covered each dot on {title} with a sticker, how many would I use?",
    ),
    "I remember that there were {value} dots on {title}.",
    synonyms={word: str(number) for word, number in DOT_COUNTS.items()},
    subject=r"(?= (?:\w+,? ){0,2}(?:dots|circles|spots)\b)",
)
LABEL = Detail(
    "label",
    LABELS,
    (
        "What word is printed on {title}?",
        "Remind me, what did I write on {title}?",
        "If I read {title} aloud, what would I say?",
    ),
    "I remember that the word on {title} was {value}.",
)
DETAILS = (OBJECT, COLOUR, POSITION, COUNT, LABEL)
