"""Pictures whose contents are known, and how each kind of detail is asked about, misremembered and recognised."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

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
LABELS = ("cedar", "harbour", "meadow", "falcon", "ember", "willow", "summit", "coral", "juniper", "comet", "otter")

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
