"""Pictures whose contents are known: one coloured shape on one side, a row of black dots, and a printed word."""

import math
from dataclasses import dataclass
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
