"""Cuts text into passages of about equal length, at the most natural breaks."""

import re
from collections.abc import Iterator

_Span = tuple[int, int]

_SLACK = 1.25
_LEAST_SECTION = 60  # characters
_BEFORE_HEADING = re.compile(r"(?<=\n)(?=#{1,6} )")
_FENCE = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)
_ABBREVIATION = r"(?<!\b[A-Za-z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs|No)\.)(?<!\b(?:Mrs|Fig)\.)(?<!\bProf\.)"
# From best to worst. A piece is cut at the next kind of break only while it is still too long.
_BREAKS = (
    re.compile(r"\n"),
    re.compile(rf"[.!?…؟।]{_ABBREVIATION}[\"'”’)\]]*(?=\s)|[。！？｡]+[」』”’）]*"),
    re.compile(r"\s+|[，、；]"),
)


def split_passages(text: str, size: int = 400) -> list[str]:
    """Whole lines and sentences, packed to about `size` characters. Only white space between passages is lost."""
    if size < 1:
        raise ValueError(f"size must be at least 1, not {size}")
    pieces = list(_pieces(text, 0, len(text), size, level=0))
    return [text[start:end] for start, end in _pack(pieces, size)]


def split_sections(markdown: str) -> list[str]:
    """Cut before headings, since a passage on three subjects matches none well. A scrap joins what follows it."""
    sections: list[str] = []
    is_in_code = False  # where # begins a comment
    for section in _BEFORE_HEADING.split(markdown):
        if sections and (is_in_code or len(sections[-1]) < _LEAST_SECTION):
            sections[-1] += section
        else:
            sections.append(section)
        is_in_code ^= len(_FENCE.findall(section)) % 2 == 1
    return sections


def _pieces(text: str, start: int, end: int, size: int, level: int) -> Iterator[_Span]:
    """The spans that must stay whole, without the white space around them."""
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    end -= len(piece) - len(piece.rstrip())
    if start >= end:
        return
    if end - start <= size * _SLACK:
        yield start, end
    elif level < len(_BREAKS):
        for cut in [*(match.end() for match in _BREAKS[level].finditer(text, start, end)), end]:
            yield from _pieces(text, start, cut, size, level + 1)
            start = cut
    else:
        length = end - start
        parts = -(-length // size)
        for part in range(parts):
            yield start + length * part // parts, start + length * (part + 1) // parts


def _pack(pieces: list[_Span], size: int) -> list[_Span]:
    """Join neighbours, aiming each passage at an equal share of what is left."""
    passages = pieces[:1]
    for piece_start, piece_end in pieces[1:]:
        start, end = passages[-1]
        remaining = pieces[-1][1] - start
        target = remaining if remaining <= size * _SLACK else remaining / max(2, round(remaining / size))
        length, extended = end - start, piece_end - start
        if extended <= size * _SLACK and extended - target <= target - length:
            passages[-1] = (start, piece_end)
        else:
            passages.append((piece_start, piece_end))
    if len(passages) > 1 and passages[-1][1] - passages[-2][1] < size / 4:  # a scrap says nothing on its own
        passages[-2:] = [(passages[-2][0], passages[-1][1])]
    return passages
