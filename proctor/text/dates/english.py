"""Dates in English: absolute, as "24 May 2023" is, or counted from the day they were spoken, as "last Friday" is."""

import re
from contextlib import suppress
from datetime import date, timedelta
from functools import partial

from dateutil.relativedelta import relativedelta

from proctor.text.dates import periods
from proctor.text.dates.periods import Period, rule

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(_MONTHS.split(), 1)}
_MONTH_NAMES = _MONTHS.replace(" ", "|") + "|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
# Lower-case "may" before these words is the verb.
_MONTH = rf"(?!(?-i:may) (?:be|have|not|well|seem|i|we|you)\b)(?P<month>{_MONTH_NAMES})\b"
_SEASON = r"(?P<season>spring|summer|autumn|fall|winter)"
_DIGIT_CUE = r"[0-9]{4}"
_MONTH_CUE = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"

_UNITS = (
    "grams?|g|kg|mg|ml|lbs?|km|m|miles?|met(?:er|re)s?|feet|ft|k?cal(?:ories)?|steps|words|pages|pieces|times|"
    "people|cases|dollars|euros|pounds|usd|eur|yen|tokens|pixels|px|ms|seconds|minutes|hours|days|weeks|months|years"
)
_NOT_AN_AMOUNT = rf"\b(?![.,:]\d|%| (?:{_UNITS})\b)"
_YEAR = rf"(?P<year>(?:1[6-9]|2[01])\d\d){_NOT_AN_AMOUNT}"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_DAY_MONTH = rf"\b(?<!\d[.,:]){_DAY}(?: of |\.? |-){_MONTH}"
_MONTH_DAY = rf"\b{_MONTH}\.? (?:the )?{_DAY}{_NOT_AN_AMOUNT}"
_THEN_YEAR = rf"\.?(?:, ?| of | |-){_YEAR}"
_WEEK_OF = rf"\b(?P<nth>first|second|third|fourth|1st|2nd|3rd|4th|last|final) week (?:of|in) {_MONTH}"
_WEEK_INDEX = {"first": 0, "1st": 0, "second": 1, "2nd": 1, "third": 2, "3rd": 2, "fourth": 3, "4th": 3}
_DURING = ("in", "for", "during", "since", "until", "throughout", "early", "late", "end of", "start of", "beginning of")

_NAMED_DAYS = {
    "day before yesterday": -2,
    "yesterday": -1,
    "last night": -1,
    "today": 0,
    "tonight": 0,
    "this morning": 0,
    "this afternoon": 0,
    "this evening": 0,
    "tomorrow": 1,
    "tmrw": 1,
    "day after tomorrow": 2,
}
_STEPS = {"last": -1, "this past": -1, "this": 0, "next": 1, "this coming": 1}
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_ONES = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TEENS = ("ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_NUMBERS = {
    **{word: number for number, word in enumerate((*_ONES, *_TEENS), 1)},
    **{word: 10 * number for number, word in enumerate(_TENS, 2)},
}

_STEP_CUE = "last|this|next|past"
# "Our last night" and "the next week" count from some other time than now.
_STANDALONE = "".join(rf"(?<!\b{word} )" for word in ("the", "my", "our", "your", "his", "their", "its"))
_STEP = rf"\b(?=[ltn]){_STANDALONE}(?P<step>{'|'.join(_STEPS)}) "
_WEEKDAY = r"(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|weds|thu(?:rs?)?|fri|(?-i:Wed|Sat|Sun))\b"
_THEN_ITS_DATE = rf",? (?:the )?\d\d?(?:st|nd|rd|th|\.? (?:{_MONTH_NAMES}))|,? (?:{_MONTH_NAMES}) \d"
_ORDINAL_ALONE = r"(?:(?<=the )|(?<=, )|(?<=day ))(?P<day>[12]?[1-9]|[123]0|31)(?:st|nd|rd|th)\b(?! (?!at\b)[a-z])"
_UNIT = r"(?P<unit>day|weekend|week|month|year)s?\b"
_COUNT = (
    rf"(?<!\d[.,])(?<!half )(?P<count>\d{{1,4}}|(?:{'|'.join(_TENS)})(?: |-)(?:{'|'.join(_ONES)})|{'|'.join(_NUMBERS)}"
    r"|(?:a )?couple(?: of)?|(?:a )?few|several|an?)"
)


def _after(*words: str) -> str:
    """A pattern that holds just after any of these words, without making them part of the match."""
    return "(?:" + "|".join(rf"(?<=\b{word} )" for word in words) + ")"


def _month_number(name: str) -> int:
    return _MONTH_NUMBERS[name[:3].lower()]


def _day(match: re.Match[str], today: date) -> list[Period]:
    month = int(match["month"]) if match["month"].isdigit() else _month_number(match["month"])
    if year := match.groupdict().get("year"):
        return [periods.day(date(int(year), month, int(match["day"])))]
    return periods.without_year(today, month, int(match["day"]))


def _month(match: re.Match[str], today: date) -> list[Period]:
    if year := match.groupdict().get("year"):
        return [periods.month(date(int(year), _month_number(match["month"]), 1))]
    return periods.without_year(today, _month_number(match["month"]))


def _year(match: re.Match[str], today: date) -> list[Period]:
    return [periods.year(date(int(match["year"]), 1, 1))]


def _either_order(match: re.Match[str], today: date) -> list[Period]:
    first, second = int(match["first"]), int(match["second"])
    readings = set()
    for month, day in ((first, second), (second, first)):
        with suppress(ValueError):  # 24/05 can be read only one way
            readings.add(periods.day(date(int(match["year"]), month, day)))
    return sorted(readings)


def _week_of_month(match: re.Match[str], today: date) -> list[Period]:
    index = _WEEK_INDEX.get(match["nth"].lower())
    months = _month(match, today)
    starts = [month.end - timedelta(6) if index is None else month.start + timedelta(7 * index) for month in months]
    return [Period(start, start + timedelta(6)) for start in starts]


def _season(match: re.Match[str], today: date) -> list[Period]:
    name, year = match["season"].lower(), int(match["year"])
    return [periods.season(name, start) for start in ((year - 1, year) if name == "winter" else (year,))]


def _words(text: str) -> str:
    return " ".join(text.lower().split())


def _count(match: re.Match[str]) -> tuple[int, int]:
    """The least and the most that the words can mean."""
    words = _words(match["count"] or "a")
    if words.isdigit():
        return int(words), int(words)
    if "couple" in words:
        return 2, 2
    if "few" in words or words == "several":
        return 2, 5
    exact = sum(_NUMBERS.get(word, 1) for word in re.split("[ -]", words))
    return exact, exact


def _named_day(match: re.Match[str], today: date) -> list[Period]:
    return [periods.shifted(today, "day", _NAMED_DAYS[_words(match[0])])]


def _adjacent(match: re.Match[str], today: date) -> list[Period]:
    step, unit = _words(match["step"]), match["unit"].lower()
    is_this_weekend = (step, unit) == ("this coming", "weekend") and today.weekday() < 5
    return [periods.shifted(today, unit, 0 if is_this_weekend else _STEPS[step])]


def _weekday(match: re.Match[str], today: date) -> list[Period]:
    step = _STEPS[_words(match["step"])]
    ahead = _WEEKDAYS.index(match["weekday"][:3].lower()) - today.weekday()
    if not step:  # on a Sunday, "this Tuesday" is the one that is coming
        return [periods.day(today + timedelta(days)) for days in sorted({ahead, ahead % 7})]
    return [periods.day(today + timedelta(ahead + 7 * step if ahead * step <= 0 else ahead))]


def _bare_weekday(match: re.Match[str], today: date) -> list[Period]:
    """The last one, and the next."""
    ahead = (_WEEKDAYS.index(match["weekday"][:3].lower()) - today.weekday()) % 7
    return [periods.day(today + timedelta(days)) for days in ((ahead - 7, ahead) if ahead else (-7, 0, 7))]


def _day_of_month(match: re.Match[str], today: date) -> list[Period]:
    """The last one, and the next."""
    days = [periods.shift(today, "month", step) + relativedelta(day=int(match["day"])) for step in (-1, 0, 1)]
    return [periods.day(day) for day in (days[:2] if days[1] > today else days[1:])]


def _yearly(match: re.Match[str], today: date) -> list[Period]:
    """A month or season: the last to have ended, the next to begin, or this year's."""
    step, name = _STEPS[_words(match["step"])], (match["season"] or "").lower()

    def of_year(year: int) -> Period:
        return periods.season(name, year) if name else periods.month(date(year, _month_number(match["month"]), 1))

    candidates = [of_year(year) for year in range(today.year - 2, today.year + 2)]
    if step < 0:
        return [max(period for period in candidates if period.end < today)]
    if step > 0:
        return [min(period for period in candidates if period.start > today)]
    return [of_year(today.year - 1 if name == "winter" and today.month <= 6 else today.year)]


def _month_of_year(match: re.Match[str], today: date) -> list[Period]:
    first = date(today.year + _STEPS[match["step"].lower()], _month_number(match["month"]), 1)
    return [periods.month(first)]


def _counted(match: re.Match[str], today: date, *, direction: int) -> list[Period]:
    first, last = sorted(periods.shifted(today, match["unit"].lower(), direction * count) for count in _count(match))
    return [Period(first.start, last.end)]


def _up_to_today(match: re.Match[str], today: date) -> list[Period]:
    unit, (_, most) = match["unit"].lower(), _count(match)
    if unit == "weekend" and most == 1:
        return [periods.shifted(today, unit, -1)]
    return [Period(periods.shift(today, unit, -most), today)]


RULES = (
    rule(_DIGIT_CUE, r"\b(?<!\d[-/.])(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?!\d|\.\d)", _day),
    rule(_DIGIT_CUE, rf"\b(?<!\d[-/.])(?P<first>\d\d?)([-/.])(?P<second>\d\d?)\2{_YEAR}", _either_order),
    rule(_DIGIT_CUE, _DAY_MONTH + _THEN_YEAR, _day),
    rule(_DIGIT_CUE, rf"\b{_MONTH}\.? (?:the )?{_DAY}\b{_THEN_YEAR}", _day),
    rule(_DIGIT_CUE, rf"\b{_MONTH}{_THEN_YEAR}", _month),
    rule(_DIGIT_CUE, _WEEK_OF + _THEN_YEAR, _week_of_month),
    rule(_DIGIT_CUE, rf"\b{_SEASON}{_THEN_YEAR}", _season),
    rule(_DIGIT_CUE, rf"\b(?=\d){_after(*_DURING, 'before', 'after', 'year')}{_YEAR}", _year),
    rule(_MONTH_CUE, _DAY_MONTH, _day),
    rule(_MONTH_CUE, _MONTH_DAY, _day),
    rule(_MONTH_CUE, _WEEK_OF, _week_of_month),
    rule(_MONTH_CUE, rf"\b(?=[jfmasond]){_after(*_DURING)}{_MONTH}(?!['’]s)", _month),
    rule("day|tonight|tomorrow|tmrw|last|this", rf"\b(?=[dytl]){_STANDALONE}(?:{'|'.join(_NAMED_DAYS)})\b", _named_day),
    rule("yesterday|tomorrow", r"\bday (?:before yesterday|after tomorrow)\b", _named_day),
    rule(_STEP_CUE, rf"{_STEP}(?P<unit>weekend|week|month|year)\b(?! of\b)", _adjacent),
    rule(_STEP_CUE, rf"{_STEP}{_WEEKDAY}(?! of\b)", _weekday),
    rule("|".join(_WEEKDAYS), rf"\b{_WEEKDAY}(?!{_THEN_ITS_DATE})", _bare_weekday),
    rule(r"\d(?:st|nd|rd|th)", _ORDINAL_ALONE, _day_of_month),
    rule(_STEP_CUE, rf"{_STEP}(?:{_SEASON}\b|(?!(?<=this )(?-i:may|march)){_MONTH})(?!,? \d)", _yearly),
    rule("year", rf"\b{_MONTH} (?:of )?(?P<step>last|this|next) year\b", _month_of_year),
    rule("ago|back", rf"\b{_COUNT} {_UNIT} (?:ago|back(?! to\b))\b", partial(_counted, direction=-1)),
    rule("day|week|month|year", rf"\bin {_COUNT} {_UNIT}(?! ago)", partial(_counted, direction=1)),
    rule("now", rf"\b{_COUNT} {_UNIT} from now\b", partial(_counted, direction=1)),
    rule(_STEP_CUE, rf"\bthe (?:last|past) (?!day\b)(?:{_COUNT} )?{_UNIT}(?! (?:of|in)\b)", _up_to_today),
)
