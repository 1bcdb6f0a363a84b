"""Words as BM25 sees them: folded, stemmed, hashed, and cut into pairs where a script has no spaces.

Stores keep the hashes, so a change to what this module yields needs a migration that hashes them again.
"""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

import numpy as np
import regex
from numpy.typing import NDArray

from proctor.text.languages import LANGUAGES, language_of_script, likely_languages, stem
from proctor.text.stop_words import STOP_WORDS, is_name

TermCounts = NDArray[np.int32]
"""One row for each distinct term: its id, and how often it occurs."""

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTERS = rf"[[\p{{L}}\p{{M}}]--{_UNSPACED}]+"
_NUMBER = r"\d+(?:[.,]\d+)*"
_TOKEN = regex.compile(rf"(?V1)({_UNSPACED}+)|({_NUMBER}|{_LETTERS})|[^\w ]")
_CONTRACTION = re.compile(r"\b[a-z]{2,6}n['’]t\b|(?<=\w)['’](?:s|d|m|ll|re|ve)\b", re.IGNORECASE)
_PIECE = regex.compile(rf"(?V1){_NUMBER}|{_LETTERS}")
_JOINED = regex.compile(rf"(?V1)(?>{_NUMBER}|{_LETTERS})(?:[-‐‑–_/]?(?>{_NUMBER}|{_LETTERS}))*")
_DIGIT = re.compile(r"\d")
_IDEOGRAPH = regex.compile(r"\p{Han}")
_ACCENT = re.compile("[\u0300-\u036f]")
_THOUSANDS = re.compile(r",(?=\d{3}\b)")
_LONGEST = 64
_MOST_WORDS_IN_EVERY_LANGUAGE = 24
_MOST_WORDS_OF_NO_LANGUAGE = 8


def words(text: str) -> Iterator[str]:
    """The searchable words of a text, in order, with one stem for each."""
    return map(_stem, _read(text)[0])


def identifiers(text: str) -> list[str]:
    """Codes such as RK-12-7 or a1b2, each whole, and spelled one way whatever joined its pieces."""
    if not _DIGIT.search(text):
        return []
    runs = _JOINED.findall(unicodedata.normalize("NFKC", text).casefold())
    joined = (_PIECE.findall(run) for run in runs if _DIGIT.search(run))
    return ["-".join(pieces) for pieces in joined if len(pieces) > 1 and not _is_quantity(pieces)]


def term_id(word: str) -> int:
    """A 31-bit hash, which fits every database's integer and keeps words out of the index."""
    return zlib.crc32(word.encode()) >> 1


def count_terms(text: str) -> TermCounts:
    """What a passage is found by. A guess at its language only adds stems, so a wrong guess hides nothing."""
    found, english = _read(text)
    inflected = [_stem_in(word, language) for language in likely_languages(found, english) for word in _spelled(found)]
    counts = Counter(map(term_id, [*map(_stem, found), *inflected, *identifiers(text)]))
    return np.array(sorted(counts.items()), dtype=np.int32).reshape(-1, 2)


def query_terms(text: str, frequencies: Callable[[list[int]], Mapping[int, int]]) -> list[int]:
    """One term for each word. A question may be too short to show its language, so the memory's own terms decide."""
    found, english = _read(text)
    languages = likely_languages(found, english)
    if english < 2 and len(found) <= _MOST_WORDS_IN_EVERY_LANGUAGE:
        languages = list(LANGUAGES)
    stems = [
        [term_id(_stem(word)), *(term_id(_stem_in(word, language)) for language in languages if word.isalpha())]
        for word in dict.fromkeys(found)
    ]
    known = frequencies([term for choices in stems for term in choices]) if languages else {}
    chosen = [max(choices, key=lambda term: known.get(term, 0)) for choices in stems]
    return list(dict.fromkeys([*chosen, *map(term_id, identifiers(text))]))


def is_english(text: str) -> bool:
    found, english = _read(text)
    return (english > 0 or text.isascii()) and not likely_languages(found, english + 1)


def languages_of(text: str) -> list[str]:
    """Those other than English that it may be in. The likeliest first, and all if it is too short to tell."""
    found, english = _read(text)
    if scripts := {language_of_script(word) for word in found if not word.isascii()} - {"english"}:
        return sorted(scripts)
    is_unclear = english < 2 and len(found) <= _MOST_WORDS_OF_NO_LANGUAGE
    return list(dict.fromkeys([*likely_languages(found, english), *(LANGUAGES if is_unclear else ())]))


def _read(text: str) -> tuple[list[str], int]:
    """The folded words that are worth searching by, and how many English stop words stood among them."""
    tokens = _TOKEN.findall(_CONTRACTION.sub("", unicodedata.normalize("NFKC", text)))
    written = ["", *(word for _, word in tokens), ""]
    found, english = list[str](), 0
    for place, (unspaced, word) in enumerate(tokens):
        folded = word.casefold()
        if unspaced:
            found += [unspaced[start : start + 2] for start in range(len(unspaced) - 1)] + _IDEOGRAPH.findall(unspaced)
        elif folded in STOP_WORDS and not is_name(word, written[place], written[place + 2]):
            english += 1
        elif word:
            found.append(folded[:_LONGEST])
    return found, english


def _is_quantity(pieces: list[str]) -> bool:
    """ "200ml" and "10-year-old" are as often written with spaces."""
    return pieces[0][0].isdigit() and all(piece.isalpha() and len(piece) > 1 for piece in pieces[1:])


def _spelled(found: list[str]) -> list[str]:
    return [word for word in found if word.isalpha()]


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    if word[0].isdigit():
        return _THOUSANDS.sub("", word)
    language = language_of_script(word)
    return stem(_plain(word), language) if language == "english" else _plain(stem(word, language))


def _stem_in(word: str, language: str) -> str:
    return f"{language}:{_plain(stem(word, language))}"


def _plain(word: str) -> str:
    return _ACCENT.sub("", unicodedata.normalize("NFD", word))
