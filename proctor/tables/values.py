"""Numbers and dates as people save them, turned into values that SQL computes with.

A column is read by one convention, which its own cells must settle, or else the table's other columns, or the caller.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Literal

from dateutil import parser

from proctor.errors import InputError

Value = int | float | str | None
Readings = dict[str, Value]
"""What a cell stands for, under each convention that allows it."""

_BLANK = re.compile(r"[-–—?.]*|n[/.]?a\.?|nan|null|none|#n/a", re.IGNORECASE)
_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|KRW|SGD|HKD|TRY|RUB"
_CURRENCY = rf"[A-Z]{{0,2}}[$€£¥₹₩₽₺₪₫฿]|{_CODES}|kr\.?|zł|Kč|Rs\.?|円|元"
_FULL_WIDTH = re.compile("[\uff01-\uff5e\uffe0-\uffe6]+")
_MINUS = "[-−–]"
_NUMBER = re.compile(
    rf"(?P<sign>[+(]|{_MINUS})?\s?(?P<before>{_CURRENCY})?\s?(?P<inner>\(|{_MINUS})?"
    r"(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?)(?P<exponent>[eE][-+]\d{1,3})?(?:[.,]-|\.)?\)?"
    rf"\s?(?P<after>%|°[CF]?|{_CURRENCY}|(?<=\s)(?:[kmc]?[glm]|km/h|m[²³]|lbs?|oz|mi|ft|m?s|min|h|k?Wh?|[kMGT]B))?"
    rf"(?P<last>\)|{_MINUS})?"
)
# Groups of two before the last three are Indian: 12,34,567.
_DIGITS = {
    mark: re.compile(rf"(0|[1-9]\d*|[1-9]\d{{0,2}}({group})(?:\d{{2,3}}\2)*\d{{3}})?(?:[{mark}](\d+))?")
    for mark, group in ((".", r"[,'’\s]"), (",", r"[.'’\s]"))
}
_LONGEST_SECTION = 2_000  # rows under one subtotal
_MOST_DIGITS = 18  # a longer whole number is a code, and would not fit SQLite's integers
_CLOCK = r"(?:,?[\sT](?P<clock>\d\d?:\d\d\S*(?:\s?[AaPp][Mm]|\s?[-+]\d\d:?\d\d|\sUTC)?))?"
_NUMERIC_DATE = re.compile(rf"(\d{{4}}|\d\d?)([-/.年])\s?(\d\d?)(?:\2|月)\s?(\d{{4}}|\d\d?)日?{_CLOCK}")
_WORDED_DATE = re.compile(
    r"(?:[A-Za-z]{3,9},?\s)?(?:\d\d?(?:st|nd|rd|th|\.)?[-/\s][A-Za-z]{3,9}\.?|[A-Za-z]{3,9}\.?\s\d\d?(?:st|nd|rd|th)?)"
    rf",?[-/\s](?:\d{{4}}|\d\d){_CLOCK}"
)
_TOTAL = re.compile(
    r"\b(?:(?:sub)?tota|sum\b|summ[ae]|gesamt|somme|итого|всего|razem|toplam)|[合总總小][計计]|합계", re.I
)


@dataclass(frozen=True)
class Column:
    """`notes` say how it was read, wherever that could surprise. `strays` is whether any cell did not fit its kind."""

    kind: Literal["number", "date", "text"]
    values: Sequence[Value]
    notes: Sequence[str] = ()
    strays: bool = False


@dataclass(frozen=True)
class Conventions:
    """What the caller said."""

    decimal: str | None = None
    date_order: str | None = None


@dataclass(frozen=True, eq=False)
class _Kind:
    name: Literal["number", "date"]
    read: Callable[[str], Readings]
    option: str
    conventions: Mapping[str, str]


class ColumnReader:
    """Types a table's columns on request. `usual` is the decimal mark that its file suggests, and counts last."""

    def __init__(self, names: Sequence[str], rows: Sequence[Sequence[str]], given: Conventions, usual: str | None):
        self._names, self._rows, self._given, self._usual = names, rows, given, usual
        self._readings = cache(self._readings_of)

    def column(self, place: int) -> Column:
        name, cells = self._names[place], [row[place] for row in self._rows]
        kind, texts = _NUMBERS if self._readings(place, _NUMBERS) else _DATES, [cell or None for cell in cells]
        if not (readings := self._readings(place, kind)):
            return Column("text", texts)
        notes = []
        if kind is _NUMBERS and (units := sorted({_unit(cell) for cell, read in readings.items() if read} - {""})):
            if len(units) > 1:
                return Column("text", texts, [f"{name} mixes {', '.join(units)}, so is text."])
            notes += [f"{name} is in {units[0]}."]
        convention = self._convention(name, kind, readings, notes)
        values = [readings[cell].get(convention) if cell in readings else None for cell in cells]
        if strays := [cell for cell in cells if cell in readings and convention not in readings[cell]]:
            notes.append(
                f"{len(strays):,} of the cells of {name}, such as {strays[0][:40]!r}, hold no {kind.name} and count as "
                f'empty. The column "{name} (text)" has them as written.'
            )
        return Column(kind.name, values, notes, bool(strays))

    def _readings_of(self, place: int, kind: _Kind) -> dict[str, Readings]:
        """Of each distinct cell that is not blank. None at all, unless half of the cells are of this kind."""
        cells = [row[place] for row in self._rows]
        readings = {cell: kind.read(_narrowed(cell)) for cell in dict.fromkeys(cells) if not _BLANK.fullmatch(cell)}
        fits = [bool(readings[cell]) for cell in cells if cell in readings]
        is_code = kind is _NUMBERS and any(_is_code(cell) for cell, found in readings.items() if not found)
        return readings if fits and 2 * sum(fits) >= len(fits) and not is_code else {}

    def _convention(self, name: str, kind: _Kind, readings: Mapping[str, Readings], notes: list[str]) -> str:
        given = self._given.decimal if kind is _NUMBERS else self._given.date_order
        settling = _settling(readings)
        doubtful = next((cell for cell, read in readings.items() if len(set(read.values())) > 1), None)
        if len(settling) == 1 or not (settling or doubtful):
            return next(iter(settling or kind.conventions))
        if given:
            return given
        cure = " or ".join(f"{kind.option}={key!r} for {means}" for key, means in kind.conventions.items())
        if settling:
            first, second = settling.values()
            raise InputError(f"{name} writes {kind.name}s in two ways, as in {first!r} and {second!r}. Give {cure}.")
        others = {key for place in range(len(self._names)) for key in _settling(self._readings(place, kind))}
        if not others and kind is _NUMBERS and self._usual:
            others = {self._usual}
        meanings = readings[doubtful or ""]
        if len(others) != 1:
            raise InputError(
                f"{doubtful!r} in {name} could be {' or '.join(map(str, meanings.values()))}, and nothing in the table "
                f"settles which. Give {cure}, or leave the column out of the query."
            )
        [convention] = others
        notes.append(f"{doubtful!r} in {name} was read as {meanings[convention]}, going by the rest of the file.")
        return convention


def total_rows(rows: Sequence[Sequence[str]]) -> list[int]:
    """The rows that sum up others: labelled as totals, or last and unlabelled, and with a cell that adds up."""
    totals: list[int] = []
    for at, row in enumerate(rows):
        is_last = at == len(rows) - 1
        if at and (is_labelled_total(row) or (is_last and at > 1 and not row[0] and all(r[0] for r in rows[:at]))):
            section, whole = range(totals[-1] + 1 if totals else 0, at), sorted(set(range(at)) - set(totals))
            if any(_adds_up(row, [rows[place] for place in part]) for part in (section, whole)[: 1 + is_last]):
                totals.append(at)
            elif at - section.start > _LONGEST_SECTION and not is_last:
                break  # the word is part of the data, and trying each such row would take quadratic time
    return totals


def is_labelled_total(row: Sequence[str]) -> bool:
    return bool(_TOTAL.search(next((cell for cell in row if cell), "")))


def _adds_up(total: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    for place, cell in enumerate(total):
        for mark, claimed in read_number(cell).items():
            parts = [part for row in rows if isinstance(part := read_number(row[place]).get(mark), int | float)]
            rounding = 0.005 * len(parts) * any(isinstance(part, float) for part in parts)
            if parts and isinstance(claimed, int | float) and claimed and abs(math.fsum(parts) - claimed) <= rounding:
                return True
    return False


def read_number(cell: str) -> Readings:
    """By decimal mark."""
    if not (found := _NUMBER.fullmatch(cell)) or cell.count("(") != cell.count(")") or _is_code(cell):
        return {}
    is_negative = any(found[part] not in (None, "+") for part in ("sign", "inner", "last"))
    readings: Readings = {}
    for mark, pattern in _DIGITS.items():
        if digits := pattern.fullmatch(found["digits"]):
            whole, fraction = "-" * is_negative + re.sub(r"\D", "", digits[1] or "0"), digits[3]
            is_whole = not (fraction or found["exponent"])
            readings[mark] = int(whole) if is_whole else float(f"{whole}.{fraction or 0}{found['exponent'] or ''}")
    return readings


def read_date(cell: str) -> Readings:
    """In ISO 8601, by the order of day and month."""
    readings: Readings = {}
    if found := _NUMERIC_DATE.fullmatch(cell):
        first, separator, second, third, clock = found.groups()
        if len(first) == 4:
            orders = dict.fromkeys(("dmy", "mdy"), (first, second, third))
        elif len(third) == 1 or (separator == "." and len(first + second + third) < 6):  # a version, such as 1.2.10
            orders = {}
        else:
            orders = {"dmy": (third, second, first), "mdy": (third, first, second)}
        for order, (year, month, day) in orders.items():
            with suppress(ValueError, OverflowError):
                full_year = int(year) if len(year) == 4 else datetime.strptime(year, "%y").year
                readings[order] = _iso(datetime(full_year, int(month), int(day)), clock)
        if separator == "." and "dmy" in readings:  # nobody puts the month first between points
            readings["mdy"] = readings["dmy"]
    elif found := _WORDED_DATE.fullmatch(cell):
        with suppress(ValueError, OverflowError):
            day = parser.parse(cell[: found.start("clock")] if found["clock"] else cell, dayfirst=True)
            readings = dict.fromkeys(("dmy", "mdy"), _iso(day, found["clock"]))
    return readings


def _iso(day: datetime, clock: str | None) -> str:
    """A time stays that of its own zone, so that a row counts under the day that it shows."""
    moment = parser.parse(clock, default=day, ignoretz=True) if clock else day
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def _settling(readings: Mapping[str, Readings]) -> dict[str, str]:
    """The conventions that some cell can be read by alone, each with such a cell."""
    return {next(iter(read)): cell for cell, read in readings.items() if len(read) == 1}


def _narrowed(cell: str) -> str:
    """With ordinary digits in place of the full-width ones that East Asian keyboards type."""
    return _FULL_WIDTH.sub(lambda found: unicodedata.normalize("NFKC", found[0]), cell)


def _is_code(cell: str) -> bool:
    """A postcode or an account number, whose digits would not survive as a number."""
    return cell.isdecimal() and (len(cell) > _MOST_DIGITS or (len(cell) > 1 and cell[0] == "0"))


def _unit(cell: str) -> str:
    found = _NUMBER.fullmatch(cell)
    return (found["before"] or found["after"] or "") if found else ""


_NUMBERS = _Kind("number", read_number, "decimal", {".": "1,234.5", ",": "1.234,5"})
_DATES = _Kind("date", read_date, "date_order", {"dmy": "day first", "mdy": "month first"})
