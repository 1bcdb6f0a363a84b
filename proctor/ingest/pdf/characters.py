"""Turns the characters that a PDF draws into those that a person would type, and notices fonts that name wrong ones."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from statistics import fmean

from proctor.ingest.pdf.content import Line, Span
from proctor.models.geometry import Box, height, union, width
from proctor.text.decoding import struck

# Ligatures, Arabic letter shapes, CJK radicals and mathematical letters. NFKC on everything would turn 10² into 102.
_PRESENTATION_FORMS = re.compile("[\u0132\u0133\u2e80-\u2fdf\ufb00-\ufdff\ufe70-\ufefc\U0001d400-\U0001d7ff]+")
_UNREADABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\uf8ff\ufffd-\uffff]")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]|\u00ad(?!\\s*$)")
_SYMBOL_FONT_BULLET = re.compile("^\\s*[\uf000-\uf0ff](?=\\s|$)")
_LEADER = re.compile(r"(?:[.·…_] ?){4,}")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LEFT_TO_RIGHT_RUN = re.compile(r"9*a(?:[a9 .]*[a9])?|9(?:\.?9)*")  # Over the symbols of `_direction`.

# Per thousand, roughly, over the languages that use Latin letters. Each of them scores above zero against these.
_LETTERS = "eainotrslducmhpkgvbyzfwjqx"
_SHARES = (120, 95, 80, 75, 70, 70, 65, 65, 45, 40, 40, 30, 30, 25, 23, 20, 18, 15, 14, 14, 12, 12, 12, 8, 3, 2)
_ODDS = {letter: math.log(share * len(_LETTERS) / 1000) for letter, share in zip(_LETTERS, _SHARES, strict=True)}
_ACCENTED_ODDS = -0.5
_LATIN = re.compile("[a-z\u00df-\u00f6\u00f8-\u00ff]")
_SCRAMBLED, _NATURAL = -0.12, 0.15
_SAMPLE, _LEAST_SAMPLE = 150, 30  # letters


def clean(text: str) -> str:
    """The text on one line, in ordinary characters. A soft hyphen survives only at the end."""
    text = _PRESENTATION_FORMS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    text = _UNREADABLE.sub("", _SYMBOL_FONT_BULLET.sub("•", text))
    text = _LEADER.sub(" … ", _INVISIBLE.sub("", text))
    return " ".join(unicodedata.normalize("NFC", text).split())


def is_garbled(text: str) -> bool:
    """Whether the text comes from fonts that do not say which letters their glyphs are."""
    visible = "".join(_LEADER.sub("", text).split())
    if len(visible) < 10:
        return False
    mostly_symbols = len(visible) > 100 and sum(map(str.isalnum, visible)) < 0.3 * len(visible)
    return mostly_symbols or len(_UNREADABLE.findall(visible)) > 0.3 * len(visible)


def is_right_to_left(text: str) -> bool:
    letters = len(_RIGHT_TO_LEFT.findall(text))
    return letters > 0 and 2 * letters > sum(map(str.isalpha, text))


def line_of(spans: Sequence[Span], box: Box, quarter_turns: int) -> Line:
    """The spans as one line, in the style that most of it has."""
    if is_right_to_left("".join(span.text for span in spans)):
        spans = _from_the_right(spans)
    text = ""
    for span in _with_struck_runs(spans):
        # Unmarked, a footnote or an exponent would change the number before it.
        raised_digit = span.superscript and span.text[:1].isdigit() and text[-1:].isdigit()
        text += f"^{span.text}" if raised_digit else span.text
    longest = max(spans, key=lambda span: len(span.text.strip()))
    bold = all(span.bold for span in spans if span.text.strip())
    return Line(text, box, longest.size, bold, quarter_turns)


def _with_struck_runs(spans: Sequence[Span]) -> Iterator[Span]:
    for is_struck, group in groupby(spans, lambda span: span.struck):
        run = list(group)
        yield from [replace(run[0], text=struck("".join(span.text for span in run)))] if is_struck else run


def struck_words(words: Sequence[Box], rules: Sequence[Box]) -> list[Box]:
    """Stretches that a line strikes out. It begins and ends by the words that it crosses, unlike a chart's grid."""
    found = []
    for left, top, right, bottom in rules:
        level = (top + bottom) / 2
        crossed = [
            word
            for word in words
            if word[0] < right and left < word[2] and 0.35 < (level - word[1]) / max(height(word), 1) < 0.7
        ]
        if crossed:
            box = union(crossed)
            if max(box[0] - left, right - box[2]) < max(height(box), 0.3 * width(box)):
                found.append((left, box[1], right, box[3]))
    return found


def _from_the_right(glyphs: Sequence[Span]) -> list[Span]:
    """Logical order for Arabic or Hebrew: numbers and Latin words within it still run from the left."""
    as_seen = sorted(glyphs, key=lambda glyph: glyph.position)
    for run in _LEFT_TO_RIGHT_RUN.finditer("".join(_direction(glyph.text[:1]) for glyph in as_seen)):
        as_seen[run.start() : run.end()] = reversed(as_seen[run.start() : run.end()])
    return as_seen[::-1]


def _direction(character: str) -> str:
    """A symbol for its class: right-to-left letter, other letter, digit, space or punctuation."""
    if _RIGHT_TO_LEFT.match(character):
        return "<"
    if character.isalnum():
        return "a" if character.isalpha() else "9"
    return " " if character.isspace() else "."


def may_be_scrambled(text: str) -> bool:
    """Whether a good part of the text has the letters of no language. Codes do too, so only OCR can settle it."""
    letters = _LATIN.findall(text.lower())
    if len(letters) < max(_LEAST_SAMPLE, 0.5 * sum(map(str.isalpha, text))):
        return False
    count = max(1, len(letters) // _SAMPLE)
    samples = [letters[at * len(letters) // count : (at + 1) * len(letters) // count] for at in range(count)]
    return sum(_odds(sample) < _SCRAMBLED for sample in samples) > 0.25 * count


def confirmed(text: str, seen: str) -> str:
    """The paragraphs of a doubted text that OCR has `seen` on the page, or that read like a language."""
    known = _triples(seen)

    def is_sound(paragraph: str) -> bool:
        letters, triples = _LATIN.findall(paragraph.lower()), _triples(paragraph)
        is_natural = len(letters) >= _LEAST_SAMPLE and _odds(letters) > _NATURAL
        return is_natural or len(triples & known) > 0.6 * len(triples)

    return "\n".join(filter(is_sound, text.splitlines()))


def _odds(letters: Iterable[str]) -> float:
    """How much likelier each letter is in a language than by chance, as a mean of logarithms."""
    return fmean(_ODDS.get(letter, _ACCENTED_ODDS) for letter in letters)


def _triples(text: str) -> set[str]:
    packed = "".join(text.lower().split())
    return {packed[at : at + 3] for at in range(len(packed) - 2)}
