"""The dates that a text mentions. They only help to find and rank it, so ambiguous words get every reading."""

import re
import tomllib
from contextlib import suppress
from datetime import date
from functools import cache
from pathlib import Path

from proctor.text.dates import cjk, english
from proctor.text.dates.periods import Period
from proctor.text.terms import languages_of

__all__ = ["Period", "days_spanned", "find_dates"]

_RULES = (*english.RULES, *cjk.RULES)
_CUES = frozenset(rule.cue for rule in _RULES)
_IN_ENGLISH = {  # the columns of words.toml
    "days": "day before yesterday|yesterday|today|tomorrow|day after tomorrow",
    "weekdays": "Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday",
    "months": "January|February|March|April|May|June|July|August|September|October|November|December",
    "units": "day|week|weekend|month|year",
    "steps": "last|this|next",
    "counts": "1|2|3",
    "links": "ago|in|of",
}
_STEP_AFTER = re.compile(r"\b([a-z]*day|week|weekend|month|year) (last|next)\b", re.IGNORECASE)
_AGO_BEFORE = re.compile(r"\bago (\d+ \w+)")


def find_dates(text: str, today: date) -> list[Period]:
    """In the order of the text, as they were meant on that day."""
    for language in languages_of(text):
        text = _translated(text, language)
    lowered = text.lower()
    cues = {cue for cue in _CUES if cue.search(lowered)}
    found = [(match, rule) for rule in _RULES if rule.cue in cues for match in rule.pattern.finditer(text)]
    periods, taken = list[Period](), 0
    for match, rule in sorted(found, key=lambda candidate: (candidate[0].start(), -candidate[0].end())):
        if match.start() >= taken:
            taken = match.end()
            with suppress(ValueError, OverflowError):  # shaped like a date, but the calendar has no such day
                periods += rule.resolve(match, today)
    return list(dict.fromkeys(periods))


def days_spanned(text: str, today: date) -> tuple[int, int] | None:
    """The first and the last that it mentions, as the ordinals that an index filters on."""
    if not (periods := find_dates(text, today)):
        return None
    return min(periods).start.toordinal(), max(period.end for period in periods).toordinal()


def _translated(text: str, language: str) -> str:
    """Word for word, and then in English order, so that the English rules serve."""
    if language not in _vocabularies():
        return text
    pattern, words = _vocabularies()[language]
    text = pattern.sub(lambda found: words.get(found[0].lower(), found[0]), text)
    return _AGO_BEFORE.sub(r"\1 ago", _STEP_AFTER.sub(r"\2 \1", text))


@cache
def _vocabularies() -> dict[str, tuple[re.Pattern[str], dict[str, str]]]:
    found = {}
    for language, rows in tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8")).items():
        words = {
            form.strip(): in_english
            for row, cells in rows.items()
            for cell, in_english in zip(cells.split("|"), _IN_ENGLISH[row].split("|"), strict=False)
            for form in cell.split(",")
        }
        longest_first = "|".join(sorted(words, key=len, reverse=True))
        found[language] = re.compile(rf"\b(?:{longest_first})\b", re.IGNORECASE), words
    return found
