"""The files, pages and days that a question names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from proctor.retrieval.intents import Intent
from proctor.retrieval.question import Question
from proctor.storage.passages import NamedFile, Passages
from proctor.text.dates import Period, find_dates
from proctor.text.names import possible_names

_AHEAD = timedelta(days=45)  # what "coming up" covers
_MOST_PERIODS, _MOST_PAGES = 3, 12
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_CARDINALS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_PAGE_WORDS = {
    **{word: number for names in (_ORDINALS, _CARDINALS) for number, word in enumerate(names, 1)},
    **{"cover": 1, "title": 1, "front": 1, "last": -1, "final": -1},
}
_CODE_NAME = re.compile(r"[A-Za-z]{2,}[_-]?\d{2,}[\d_-]*\.\w+$")
_NUMBER = r"\d{1,5}(?!\d)"
_PAGE_LIST = re.compile(
    rf"\b(?:pages?|slides?|pp?\.|p[aá]gina|seite|страниц\w)\s*#?({_NUMBER}(?:\s*(?:,|and|&|-|–|to)\s*{_NUMBER})*)"
    rf"|({_NUMBER})(?:(?:st|nd|rd|th) (?:page|slide)\b|\s*[页頁]|ページ)",
    re.IGNORECASE,
)
_PAGE_RANGE = re.compile(r"(\d+)(?:\s*(?:-|–|to)\s*(\d+))?")
_PAGE_BY_WORD = re.compile(
    rf"\b({'|'.join([*_ORDINALS, 'cover', 'title', 'front', 'last', 'final'])}) (?:page|slide)\b"
    rf"|\b(?:page|slide) ({'|'.join(_CARDINALS)})\b|\bon the (cover)\b",
    re.IGNORECASE | re.ASCII,  # or a dotless "ı" would match "i", and the word be missing from the table
)
_FILE_KINDS = {  # people call a file by its kind far more often than by its name
    r"spreadsheets?|(?:excel )?sheets?|workbook|excel|xlsx?": (".xlsx", ".xlsm", ".xls", ".ods", ".csv", ".tsv"),
    r"csv|tsv": (".csv", ".tsv"),
    r"e-?mail|mail": (".eml", ".msg", ".mbox"),
    r"slide ?deck|slides|deck|presentation|power ?point|pptx?": (".pptx", ".ppt", ".odp", ".pdf"),
    r"word doc(?:ument)?|word file|docx": (".docx", ".doc", ".odt", ".rtf"),
    r"pdf": (".pdf",),
    r"web ?page|html": (".html", ".htm", ".mht"),
    r"json": (".json", ".jsonl", ".ndjson"),
    r"e-?book|epub": (".epub", ".pdf"),
}
_CALLED = {  # "write an email" means no file
    re.compile(rf"\b(?:the|that|this|those|these)\s+(?:\w+\s+)?(?:{words})\b", re.IGNORECASE): suffixes
    for words, suffixes in _FILE_KINDS.items()
}


@dataclass(frozen=True)
class Mentions:
    files: tuple[NamedFile, ...] = ()
    pages: tuple[int, ...] = ()  # -1 is the last
    periods: tuple[Period, ...] = ()
    suffixes: tuple[str, ...] = ()  # of the kind of file that it speaks of


def find_mentions(question: Question, intent: Intent, owners: Sequence[int], passages: Passages) -> Mentions:
    text, today = question.search_text, question.at.date()
    periods = find_dates(text, today)[:_MOST_PERIODS]
    if not periods and intent.upcoming > 0.5:
        periods = [Period(today, today + _AHEAD)]
    names = possible_names(text)
    files = tuple(file for owner in owners for file in passages.named_files(owner, names))
    # "IMG_2041" can only mean the file, even without its extension. "Q3" or "my lease" need not.
    files = tuple(replace(file, exact=True) if _CODE_NAME.match(file.name) else file for file in files)
    suffixes = next((suffixes for called, suffixes in _CALLED.items() if called.search(text)), ())
    return Mentions(files, page_numbers(text), tuple(periods), suffixes)


def page_numbers(text: str) -> tuple[int, ...]:
    numbers = [_PAGE_WORDS["".join(groups).lower()] for groups in _PAGE_BY_WORD.findall(text)]
    for groups in _PAGE_LIST.findall(text):
        for first, last in _PAGE_RANGE.findall("".join(groups)):
            numbers += range(int(first), max(int(first), int(last or first)) + 1)[:_MOST_PAGES]
    return tuple(dict.fromkeys(numbers))[:_MOST_PAGES]
