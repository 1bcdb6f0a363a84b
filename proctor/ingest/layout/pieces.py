"""Text with a place on the picture, and the ways in which pieces line up."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

NUMBER = (
    r"[(<>~]?[+\-−–]?[$€£¥₹]?[\-−]?"
    r"(?:\d{1,3}(?:\.\d{3})+(?:,\d+|\.\d{3})|\d+(?:[, ]\d{3}(?!\d))*(?:[.,]\d+)?|\.\d+)"
    r"(?: ?(?:thousand|[mb]illion|trillion|bn|[%$€£×xkKMBm]|°[CF]?))?\)?\**"
)
_NUMBER = re.compile(NUMBER + r"(?: ?\((?:19|20)\d\d\))?")  # the year that a value is from may follow it
_YEAR = re.compile(r"(19|20)\d\d")
_WORD_BREAK = re.compile(r" |(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")  # unspaced scripts run to about two signs a word


@dataclass(frozen=True)
class Piece:
    """Text, its bounds in pixels, and how sure OCR was of it."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    score: float = 1.0
    has_unit: bool = False  # a number followed by the chart's unit

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def word_count(self) -> int:
        return len(_WORD.findall(self.text))

    @property
    def is_number(self) -> bool:
        return self.has_unit or _NUMBER.fullmatch(self.text) is not None

    @property
    def is_year(self) -> bool:
        return _YEAR.fullmatch(self.text) is not None

    @property
    def is_turned(self) -> bool:
        """Whether it runs up or down the picture, as the title of a vertical axis does."""
        return len(self.text) > 3 and self.height > 1.5 * self.width

    def shares_columns(self, other: "Piece") -> bool:
        return min(self.right, other.right) - max(self.left, other.left) > 0.3 * min(self.width, other.width)

    def shares_row(self, other: "Piece") -> bool:
        return abs(self.y - other.y) < 0.5 * min(self.height, other.height)

    def distance(self, other: "Piece") -> float:
        """The gap between their boxes, across or down; negative if they overlap."""
        return max(self.left - other.right, other.left - self.right, self.top - other.bottom, other.top - self.bottom)

    def sits_on(self, lower: "Piece") -> bool:
        """Whether `lower` could be the next line of the same label or paragraph."""
        height = min(self.height, lower.height)
        aligned = min(abs(self.left - lower.left), abs(self.x - lower.x), abs(self.right - lower.right)) < height
        close = self.y + 0.5 * height < lower.y and lower.top - self.bottom < 0.5 * height
        return aligned and close and self.shares_columns(lower)

    def part(self, start: int, end: int) -> "Piece":
        """These of its characters, placed by their share of the letters."""
        pitch = self.width / len(self.text)
        left, right = self.left + pitch * start, self.left + pitch * end
        return replace(self, text=self.text[start:end].strip(), left=left, right=right)

    def words(self) -> list["Piece"]:
        return [self.part(*word.span()) for word in re.finditer(r"\S+", self.text)]

    def cut(self, gaps: Sequence[tuple[float, float]]) -> list["Piece"]:
        """Parted at each of these stretches of its width, between the words that come closest to it."""
        if not gaps:
            return [self]
        (start, end), *later = gaps
        share = (start - self.left) / max(self.width - sum(right - left for left, right in gaps), 1)
        breaks = [match.start() for match in _WORD_BREAK.finditer(self.text)]
        at = min(breaks, key=lambda at: abs(at / len(self.text) - share), default=None)
        if at is None or abs(at - share * len(self.text)) > 3 + 0.1 * at:
            return self.cut(later)
        rest = replace(self, text=self.text[at:].strip(), left=end)
        return [replace(self, text=self.text[:at], right=start), *rest.cut(later)]


def joined(pieces: Sequence[Piece], separator: str = " ") -> Piece:
    return Piece(
        separator.join(piece.text for piece in pieces),
        min(piece.left for piece in pieces),
        min(piece.top for piece in pieces),
        max(piece.right for piece in pieces),
        max(piece.bottom for piece in pieces),
        min(piece.score for piece in pieces),
    )


def level(row: Iterable[Piece]) -> float:
    return fmean(piece.y for piece in row)


def rows_of(pieces: Iterable[Piece]) -> list[list[Piece]]:
    """Pieces that are level with each other, top to bottom and then left to right."""
    rows: list[list[Piece]] = []
    for piece in sorted(pieces, key=lambda piece: piece.y):
        if rows and piece.shares_row(rows[-1][len(rows[-1]) // 2]):
            rows[-1].append(piece)
        else:
            rows.append([piece])
    return [sorted(row, key=lambda piece: piece.left) for row in rows]


def columns_of(pieces: Iterable[Piece]) -> list[list[Piece]]:
    """Groups, left to right, that a clear vertical gap parts."""
    columns: list[list[Piece]] = []
    edge = float("-inf")
    for piece in sorted(pieces, key=lambda piece: piece.left):
        if piece.left >= edge:
            columns.append([])
        columns[-1].append(piece)
        edge = max(edge, piece.right)
    return columns


def unwrapped(pieces: Iterable[Piece], belong: Callable[[Piece, Piece], bool] = lambda *_: True) -> list[Piece]:
    """Join the lines of each wrapped label, top to bottom, where `belong` agrees."""
    stacks: list[list[Piece]] = []
    for piece in sorted(pieces, key=lambda piece: piece.y):
        stack = next((stack for stack in stacks if stack[-1].sits_on(piece) and belong(stack[-1], piece)), None)
        if stack is None:
            stacks.append([piece])
        else:
            stack.append(piece)
    return [joined(stack) for stack in stacks]


def is_part(piece: Piece, whole: Piece) -> bool:
    """Whether `piece` went into `whole`, alone or joined with others."""
    return whole.left <= piece.x <= whole.right and whole.top <= piece.y <= whole.bottom and piece.text in whole.text


def is_spent(piece: Piece, used: Iterable[Piece]) -> bool:
    """Whether all of its letters and digits went into these pieces, whole or in parts."""
    near = [p for p in used if p.left < piece.right and piece.left < p.right and p.top < piece.y < p.bottom]
    return not Counter(filter(str.isalnum, piece.text)) - Counter("".join(p.text for p in near))
