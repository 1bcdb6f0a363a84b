"""Stretches of the calendar, and the form of a rule that reads one. Weeks begin on Monday; seasons are northern."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

SEASON_STARTS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_FARTHEST = timedelta(days=305)  # nobody leaves out the year of a day that is further off


class Period(NamedTuple):
    """The days from `start` to `end`, inclusive."""

    start: date
    end: date

    def overlaps(self, other: "Period") -> bool:
        return self.start <= other.end and other.start <= self.end


Resolver = Callable[[re.Match[str], date], list[Period]]


class Rule(NamedTuple):
    """A way of writing dates. `cue` is a quick test on lower-case text that spares most texts the full pattern."""

    cue: re.Pattern[str]
    pattern: re.Pattern[str]
    resolve: Resolver


def rule(cue: str, pattern: str, resolve: Resolver) -> Rule:
    """A space in `pattern` stands for any white space, such as a line break."""
    # ASCII, so that \b also falls between a digit and a Chinese character, and only a-z match without case.
    return Rule(re.compile(cue), re.compile(pattern.replace(" ", r"[\s\xa0]"), re.IGNORECASE | re.ASCII), resolve)


def day(when: date) -> Period:
    return Period(when, when)


def week(when: date) -> Period:
    monday = when - timedelta(when.weekday())
    return Period(monday, monday + timedelta(6))


def weekend(when: date) -> Period:
    saturday = when + timedelta(5 - when.weekday())
    return Period(saturday, saturday + timedelta(1))


def month(when: date) -> Period:
    return Period(when.replace(day=1), when + relativedelta(day=31))


def year(when: date) -> Period:
    return Period(date(when.year, 1, 1), date(when.year, 12, 31))


def season(name: str, starting_in: int) -> Period:
    start = date(starting_in, SEASON_STARTS[name], 1)
    return Period(start, start + relativedelta(months=2, day=31))


_UNITS: dict[str, tuple[Callable[[date], Period], relativedelta]] = {
    "day": (day, relativedelta(days=1)),
    "week": (week, relativedelta(weeks=1)),
    "weekend": (weekend, relativedelta(weeks=1)),
    "month": (month, relativedelta(months=1)),
    "year": (year, relativedelta(years=1)),
}


def shift(today: date, unit: str, count: int) -> date:
    """The date `count` units after today, or before it if negative."""
    return today + _UNITS[unit][1] * count


def shifted(today: date, unit: str, count: int) -> Period:
    """The whole day, week, weekend, month or year that lies `count` of them from today."""
    return _UNITS[unit][0](shift(today, unit, count))


def without_year(today: date, month_number: int, day_number: int | None = None) -> list[Period]:
    """A day or month that may lie behind or ahead: the last time that it came round, and the next."""
    if day_number is None:
        months = [month(date(today.year + step, month_number, 1)) for step in (-1, 0, 1)]
        return [months[1]] if month_number == today.month else months[:2] if month_number > today.month else months[1:]
    found = []
    for step in (-1, 0, 1):
        with suppress(ValueError):  # 29 February
            found.append(date(today.year + step, month_number, day_number))
    return [day(when) for when in found if abs(when - today) <= _FARTHEST]
