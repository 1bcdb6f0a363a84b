"""Text with a place on the picture, the ways in which pieces line up, and the numbers among them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean

from proctor.ingest.grouping import groups, runs
from proctor.models.geometry import Box

NUMBER = (
    r"[(<>~]?[+\-−–]?[$€£¥₹]?[\-−]?"
    r"(?:\d{1,3}(?:\.\d{3})+(?:,\d+|\.\d{3})|\d+(?:[, ]\d{3}(?!\d))*(?:[.,]\d+)?|\.\d+)"
    r"(?: ?(?:thousand|[mb]illion|trillion|bn|[%$€£×xkKMBm]|°[CF]?))?\)?\**"
)
_NUMBER = re.compile(NUMBER + r"(?: ?\((?:19|20)\d\d\))?")  # the year that a value is from may follow it
_YEAR = re.compile(r"(19|20)\d\d")
_WORD_BREAK = re.compile(r" |(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")  # unspaced scripts run to about two signs a word

_MEASURE = re.compile(rf"{NUMBER} ?([^\W\d_].{{0,24}}?)(?: ?\(\d{{4}}\))?")
_NUMERIC = re.compile(r"[\d\s.,%$€£+\-−–]+")
_NO_START = re.compile(r" ?(?:[.,]|0\d)|(?<=\d)0(?!\.)")
_DIGITS = re.compile(r"[\d.]+%?")
_RANGE = re.compile(r"\d[\-−–]\d")
_LAST_NUMBER = re.compile(rf"(?:(?<=[\s*):,])|(?<=[^\W\d_])(?=[\d.]+%)){NUMBER}$")
_MULTIPLES = {"k": 1e3, "K": 1e3, "thousand": 1e3, "M": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
_MAX_RUN = 120  # characters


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

    def box(self, margin: float = 0) -> Box:
        return self.left - margin, self.top - margin, self.right + margin, self.bottom + margin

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
    rows = runs(sorted(pieces, key=lambda piece: piece.y), lambda row, piece: piece.shares_row(row[len(row) // 2]))
    return [sorted(row, key=lambda piece: piece.left) for row in rows]


def columns_of(pieces: Iterable[Piece]) -> list[list[Piece]]:
    """Groups, left to right, that a clear vertical gap parts."""
    rightwards = sorted(pieces, key=lambda piece: piece.left)
    return runs(rightwards, lambda column, piece: any(piece.left < other.right for other in reversed(column)))


def unwrapped(pieces: Iterable[Piece], belong: Callable[[Piece, Piece], bool] = lambda *_: True) -> list[Piece]:
    """Join the lines of each wrapped label, top to bottom, where `belong` agrees."""
    downwards = sorted(pieces, key=lambda piece: piece.y)
    stacks = groups(downwards, lambda stack, piece: stack[-1].sits_on(piece) and belong(stack[-1], piece))
    return [joined(stack) for stack in stacks]


def is_part(piece: Piece, whole: Piece) -> bool:
    """Whether `piece` went into `whole`, alone or joined with others."""
    return whole.left <= piece.x <= whole.right and whole.top <= piece.y <= whole.bottom and piece.text in whole.text


def is_spent(piece: Piece, used: Iterable[Piece]) -> bool:
    """Whether all of its letters and digits went into these pieces, whole or in parts."""
    near = [p for p in used if p.left < piece.right and piece.left < p.right and p.top < piece.y < p.bottom]
    return not Counter(filter(str.isalnum, piece.text)) - Counter("".join(p.text for p in near))


def amount(number: Piece) -> float:
    digits = re.sub(r"[, ](?=\d{3})", "", number.text).replace(",", ".")
    before, size, word = re.split(r"(\d*\.?\d+)", digits, maxsplit=1)
    multiple = _MULTIPLES.get(word.strip().partition(" ")[0], 1)
    return float(size) * multiple * (-1 if re.search(r"[\-−–]", before) else 1)


def with_units(pieces: Sequence[Piece], ticks: Sequence[Piece]) -> list[Piece]:
    """Where most numbers are followed by the same words, as in `68 million tonnes`, those are their unit."""
    pieces = _with_dollars(pieces)
    endings = [match[1] for piece in pieces if not piece.is_number and (match := _MEASURE.fullmatch(piece.text))]
    plain = sum(piece.is_number and not piece.is_year and piece not in ticks for piece in pieces)
    for unit, count in Counter(ending.replace(" ", "") for ending in endings).most_common(1):
        if count > max(plain, 1):
            measure = re.compile(rf"(?<!\S){NUMBER} ?{' ?'.join(map(re.escape, unit))}(?: ?\(\d{{4}}\))?(?!\S)")
            return [part for piece in pieces for part in _measures(piece, measure)]
    return list(pieces)


def singled(pieces: Sequence[Piece], bounds: tuple[float, float] | None) -> list[Piece]:
    """One piece for each number. `bounds` are the ends of the chart's scale, which tell 27 27.1 from 2727.1."""
    lone = [amount(piece) for piece in pieces if piece.is_number and not piece.is_year and " " not in piece.text]
    if bounds:
        slack = (bounds[1] - bounds[0]) / 2
        bounds = bounds[0] - slack, bounds[1] + slack
    if not bounds or sum(bounds[0] <= size <= bounds[1] for size in lone) < 0.6 * len(lone):
        largest = max(map(abs, lone), default=0)
        bounds = (-10 * largest, 10 * largest) if 0 < largest < 1000 and len(lone) > 3 else (-1e18, 1e18)

    def fits(number: Piece) -> bool:
        return number.is_year or bounds[0] <= amount(number) <= bounds[1]

    return [part for piece in _rejoined(pieces, fits) for part in _separated(piece, fits)]


def name_and_value(piece: Piece) -> tuple[Piece, Piece] | None:
    """The two parts of `Tizen 22%`, or of `22% Tizen`."""
    if piece.is_number or piece.is_turned:
        return None
    first, *rest = piece.words()
    if rest and first.is_number and first.text.endswith("%"):
        return joined(rest), first
    match = _LAST_NUMBER.search(piece.text)
    if match is None or piece.part(*match.span()).is_year or not piece.text[: match.start()].strip(":, "):
        return None
    return piece.part(0, len(piece.text[: match.start()].rstrip(":, "))), piece.part(*match.span())


def _with_dollars(pieces: Sequence[Piece]) -> list[Piece]:
    """A small dollar sign is often read as an S."""
    if not any(piece.is_number and "$" in piece.text for piece in pieces):
        return list(pieces)
    mended = [replace(piece, text=piece.text.replace("S", "$")) for piece in pieces]
    return [new if new.is_number else old for old, new in zip(pieces, mended, strict=True)]


def _measures(piece: Piece, measure: re.Pattern[str]) -> Iterator[Piece]:
    """The piece as numbers with their unit, and the label before them. A sentence stays whole."""
    found = list(measure.finditer(piece.text))
    if not found or found[-1].end() < len(piece.text) or piece.text[: found[0].start()].count(" ") > 5:
        yield piece
        return
    start = 0
    for match in found:
        if piece.text[start : match.start()].strip():
            yield piece.part(start, match.start())
        yield replace(piece.part(*match.span()), has_unit=True)
        start = match.end()


def _rejoined(pieces: Sequence[Piece], fits: Callable[[Piece], bool]) -> Iterator[Piece]:
    """Digits that touch, and make no sense on the chart alone, are one number that a line has crossed."""
    yield from (piece for piece in pieces if not _DIGITS.fullmatch(piece.text))
    for row in rows_of(piece for piece in pieces if _DIGITS.fullmatch(piece.text)):
        run = row[0]
        for piece in row[1:]:
            whole, is_broken = joined([run, piece], ""), not all(p.is_number and fits(p) for p in (run, piece))
            if piece.left - run.right < 0.25 * run.height and is_broken and whole.is_number:
                run = whole
            else:
                yield run
                run = piece
        yield run


def _separated(piece: Piece, fits: Callable[[Piece], bool]) -> Sequence[Piece]:
    """The likeliest way to cut a run of digits: into few numbers that fit the chart, and at its spaces."""
    text = piece.text
    if piece.has_unit or piece.is_turned or len(text) > _MAX_RUN:
        return [piece]
    if not _NUMERIC.fullmatch(text) or _RANGE.search(text):
        words = piece.words()
        are_numbers = all(replace(word, text=word.text.lstrip("'’")).is_number for word in words)
        return words if are_numbers and not piece.is_number else [piece]

    @cache
    def best(start: int) -> tuple[float, tuple[Piece, ...]]:
        if start == len(text):
            return 0, ()
        ways: list[tuple[float, tuple[Piece, ...]]] = [(float("inf"), (piece,))]
        for end in range(start + 1, min(start + 16, len(text)) + 1):
            number = piece.part(start, end)
            if number.is_number and text[end - 1] != " " and not _NO_START.match(text, start):
                within_digits = end < len(text) and text[end] != " " and text[end - 1].isdigit()
                cost, rest = best(end)
                doubtful = replace(number, score=0.9 * number.score) if within_digits else number
                ways.append((cost + 0.1 + 2 * within_digits + 3 * (not fits(number)), (doubtful, *rest)))
        return min(ways, key=lambda way: way[0])

    numbers = best(0)[1]
    crowded = piece.is_number and text.replace(".", "").isdigit() and len(text) < 4  # too short to be two
    return [piece] if crowded else numbers
