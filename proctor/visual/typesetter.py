"""Text as pixels, by VizoMem's page protocol. Notes, canvases and training all draw with this."""

import io
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

from proctor import forks

_DEJAVU_SANS = Path(__file__).with_name("fonts") / "DejaVuSans.ttf"  # as wide as the paper's Verdana, and free
_RIGHT_TO_LEFT = ("R", "AL", "AN")
_LABEL = "\ue000"  # opens each word of a label. It is for private use, so `can_draw` refuses any text that holds it
_LABEL_GROUND = 205  # a light grey


@dataclass(frozen=True)
class PageStyle:
    """In points. The paper's lines, on a page with thinner margins and 74 lines for its 82.

    That keeps it under 1,024 pixels high and 784 wide, where providers begin another row of tiles or patches.
    """

    dpi: int = 96
    width: int = 587
    height: int = 752
    margin: int = 6
    font_size: int = 9
    line_height: int = 10

    def pixels(self, points: float) -> float:
        return points * self.dpi / 72

    @property
    def size(self) -> tuple[int, int]:
        return round(self.pixels(self.width)), round(self.pixels(self.height))

    @property
    def lines(self) -> int:
        return (self.height - 2 * self.margin) // self.line_height


def label(text: str) -> str:
    """Proctor's own words on a page, such as a speaker. They are drawn on grey, which no stored text can imitate."""
    return " ".join(_LABEL + word for word in text.split())


def plain(line: str) -> str:
    """A line as it reads, without what marks its labels."""
    return line.replace(_LABEL, "")


class Typesetter:
    """`fallback` supplies a font for what DejaVu Sans lacks, such as Chinese. It is called only for such text."""

    def __init__(self, style: PageStyle | None = None, fallback: Callable[[], bytes] | None = None) -> None:
        self.style, self._fallback = style or PageStyle(), fallback
        self._main = _face(_main_font(), self.style.pixels(self.style.font_size))
        self._width = lru_cache(maxsize=16_384)(self._measure)

    def can_draw(self, text: str) -> bool:
        """False for a character in neither font, and for scripts whose letters join, stack or run right to left."""
        return all(map(self._can_draw, set(_flat(text))))

    def wrap(self, text: str, after: str = "") -> list[str]:
        """The text as lines of the page's width, with white space collapsed. `after` is a line to carry on from."""
        room, space = self.style.pixels(self.style.width - 2 * self.style.margin), self._width(" ")
        lines, used = [after], self._line_width(after)
        for word in _flat(text).split():
            gap = " " if lines[-1] else ""
            for piece in (
                word if self._width(word) > room / 4 and not plain(word).isascii() else self._whole(word, room)
            ):
                width = self._width(piece)
                if used + space * len(gap) + width > room:
                    lines.append("")
                    used, gap = 0.0, ""
                lines[-1] += gap + piece
                used, gap = used + space * len(gap) + width, ""
        return lines

    def size_of(self, lines: Sequence[str]) -> tuple[int, int]:
        margin, pitch = self.style.pixels(self.style.margin), self.style.pixels(self.style.line_height)
        width = min(self.style.size[0], round(2 * margin + max(map(self._line_width, lines), default=0)))
        return width, round(2 * margin + pitch * len(lines))

    def draw(self, lines: Sequence[str]) -> Image.Image:
        """Black on white, cropped to the lines."""
        margin, pitch = self.style.pixels(self.style.margin), self.style.pixels(self.style.line_height)
        page, space = Image.new("L", self.size_of(lines), "white"), self._width(" ")
        for number, line in enumerate(lines):
            left, top = margin, margin + pitch * number
            baseline = round(top + self.style.pixels(self.style.font_size) * 0.85)
            for word in line.split(" "):
                if word.startswith(_LABEL):
                    start, end = round(left - space / 2), round(left + self._width(word) + space / 2)
                    page.paste(_LABEL_GROUND, (start, round(top), end, round(top + pitch)))
                for face, run in self._runs(word):
                    ink, (across, down), width = face.render(run)
                    page.paste(0, (round(left) + across, baseline + down), ink)
                    left += width
                left += space
        return page

    def _line_width(self, line: str) -> float:
        return sum(map(self._width, line.split(" "))) + line.count(" ") * self._width(" ")

    def _whole(self, word: str, room: float) -> Sequence[str]:
        return [word] if self._width(word) <= room else word

    @forks.cached_property
    def _spare(self) -> "_Face":
        return _face(self._fallback(), self.style.pixels(self.style.font_size)) if self._fallback else self._main

    def _can_draw(self, character: str) -> bool:
        if unicodedata.category(character)[0] in "MC" or unicodedata.bidirectional(character) in _RIGHT_TO_LEFT:
            return False
        return ord(character) in self._face_for(character).characters

    def _face_for(self, character: str) -> "_Face":
        return self._main if ord(character) in self._main.characters else self._spare

    def _runs(self, text: str) -> list[tuple["_Face", str]]:
        if (text := plain(text)).isascii():
            return [(self._main, text)]
        return [(face, "".join(run)) for face, run in groupby(text, self._face_for)]

    def _measure(self, text: str) -> float:
        return sum(face.measure(run) for face, run in self._runs(text))


class _Face:
    def __init__(self, data: bytes, size: float) -> None:
        # The basic layout needs no system library, so every machine draws the same bytes.
        self.font = ImageFont.truetype(io.BytesIO(data), size, layout_engine=ImageFont.Layout.BASIC)
        self.characters = frozenset(TTFont(io.BytesIO(data), lazy=True).getBestCmap())
        self.lock = forks.Lock()  # FreeType keeps its current glyph on the face
        self.render = lru_cache(maxsize=8_192)(self._render)  # FreeType is slow, and words repeat

    def measure(self, text: str) -> float:
        with self.lock:
            return self.font.getlength(text)

    def _render(self, text: str) -> tuple[Image.Image, tuple[int, int], float]:
        """The text as a mask, where that lies from the start of its baseline, and its width."""
        with self.lock:
            left, top, right, bottom = map(int, self.font.getbbox(text, anchor="ls"))
            ink = Image.new("L", (right - left, bottom - top))
            ImageDraw.Draw(ink).text((-left, -top), text, fill=255, font=self.font, anchor="ls")
            return ink, (left, top), self.font.getlength(text)


_face = lru_cache(maxsize=8)(_Face)


@cache
def _main_font() -> bytes:
    return _DEJAVU_SANS.read_bytes()


def _flat(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
