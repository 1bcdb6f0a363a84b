"""Dates in Chinese and Japanese."""

import re
from datetime import date, timedelta

from proctor.text.dates import periods
from proctor.text.dates.periods import Period, rule

_WORDS_BY_OFFSET = {
    ("day", -3): "大前天",
    ("day", -2): "前天 一昨日 おととい",
    ("day", -1): "昨天 昨日 昨晚 昨夜 昨晩 きのう",
    ("day", 0): "今天 今日 今晚 今夜 今晩 今早 今朝",
    ("day", 1): "明天 明日 明晚",
    ("day", 2): "后天 後天 明後日 あさって",
    ("week", -2): "上上周 上上週 先々週",
    ("week", -1): "上周 上週 上星期 上个星期 上個星期 先週",
    ("week", 0): "本周 本週 这周 這週 这星期 这个星期 這個星期 今週",
    ("week", 1): "下周 下週 下星期 下个星期 下個星期 来週",
    ("week", 2): "下下周 下下週 再来週",
    ("weekend", -1): "上周末 上週末 上个周末 先週末",
    ("weekend", 0): "本周末 这周末 這週末 这个周末 今週末",
    ("weekend", 1): "下周末 下週末 下个周末 来週末",
    ("month", -1): "上个月 上個月 先月",
    ("month", 0): "这个月 這個月 本月 今月",
    ("month", 1): "下个月 下個月 来月",
    ("year", -2): "前年 一昨年",
    ("year", -1): "去年 昨年",
    ("year", 0): "今年",
    ("year", 1): "明年 来年",
    ("year", 2): "后年 再来年",
}
_OFFSETS = {word: offset for offset, words in _WORDS_BY_OFFSET.items() for word in words.split()}
_UNITS = {
    **dict.fromkeys(("天", "日"), "day"),
    **dict.fromkeys(("周", "週", "週間", "星期", "个星期", "個星期"), "week"),
    **dict.fromkeys(("个月", "個月", "ヶ月", "か月", "カ月", "ヵ月"), "month"),
    "年": "year",
}
_NUMERALS = {**{numeral: value for value, numeral in enumerate("一二三四五六七八九", 1)}, "两": 2, "兩": 2}
_WEEKDAYS = {**{name: index for index, name in enumerate("一二三四五六日")}, "天": 6}
_JAPANESE_WEEKDAYS = "月火水木金土日"

_CUE = "[\u3040-\u30ff\u4e00-\u9fff]"
_START = "(?<![0-9０-９一二三四五六七八九十百千万])"
_NUMBER = "(?:[0-9０-９]{1,2}|[二三四五六七八九]?十[一二三四五六七八九]?|[一二三四五六七八九两兩])"
_YEAR = f"{_START}(?P<year>[12１２][0-9０-９]{{3}}) ?年"
_MONTH_DAY = f"(?P<month>{_NUMBER}) ?月(?: ?(?P<day>{_NUMBER}) ?[日号號])?"


def _words(unit: str | None = None) -> str:
    """Longest first, so that 上周末 is not read as 上周."""
    return "|".join(sorted((word for word in _OFFSETS if unit in (None, _OFFSETS[word][0])), key=len, reverse=True))


def _number(text: str) -> int:
    if text.isdecimal():
        return int(text)
    tens, ten, ones = text.rpartition("十")
    return (10 * _NUMERALS.get(tens, 1) if ten else 0) + _NUMERALS.get(ones, 0)


def _in_year(match: re.Match[str], year: int) -> list[Period]:
    if not match["month"]:
        return [periods.year(date(year, 1, 1))]
    when = date(year, _number(match["month"]), _number(match["day"] or "1"))
    return [periods.day(when) if match["day"] else periods.month(when)]


def _dated(match: re.Match[str], today: date) -> list[Period]:
    return _in_year(match, int(match["year"]))


def _in_named_year(match: re.Match[str], today: date) -> list[Period]:
    return _in_year(match, today.year + _OFFSETS[match["word"]][1])


def _yearless(match: re.Match[str], today: date) -> list[Period]:
    return periods.without_year(today, _number(match["month"]), _number(match["day"]) if match["day"] else None)


def _named(match: re.Match[str], today: date) -> list[Period]:
    return [periods.shifted(today, *_OFFSETS[match[0]])]


def _weekday(match: re.Match[str], today: date) -> list[Period]:
    index = _WEEKDAYS[match["chinese"]] if match["chinese"] else _JAPANESE_WEEKDAYS.index(match["japanese"])
    return [periods.day(periods.shifted(today, *_OFFSETS[match["word"]]).start + timedelta(index))]


def _counted(match: re.Match[str], today: date) -> list[Period]:
    count = _number(match["count"]) * (-1 if match["direction"] == "前" else 1)
    return [periods.shifted(today, _UNITS[match["unit"]], count)]


_WEEKDAY = f"の?(?P<japanese>[{_JAPANESE_WEEKDAYS}])曜日?|(?P<chinese>[一二三四五六日天])(?![起直共些样本気气天次个])"
_COUNTED = f"{_START}(?P<count>{_NUMBER}) ?(?P<unit>{'|'.join(_UNITS)})[以之]?(?P<direction>[前后後])"

RULES = (
    rule(_CUE, f"{_YEAR}(?: ?{_MONTH_DAY})?", _dated),
    rule(_CUE, _START + _MONTH_DAY, _yearless),
    rule(_CUE, _words(), _named),
    rule(_CUE, f"(?P<word>{_words('year')})[の的]?{_MONTH_DAY}", _in_named_year),
    rule(_CUE, f"(?P<word>{_words('week')})(?:{_WEEKDAY})", _weekday),
    rule(_CUE, _COUNTED, _counted),
)
