from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proctor.text.dates import find_dates

TODAY = date(2023, 5, 24)  # a Wednesday

READINGS = {
    "2023-05-23": [
        *("Yesterday", "last night", "last Tues", "我昨天去了", "worüber haben wir gestern geredet?"),
        *("¿qué te dije ayer?", "qu'est-ce que je t'ai dit hier", "что я говорил вчера", "el martes pasado"),
    ],
    "2023-05-22": ["the day before yesterday", "一昨日"],
    "2023-05-25": ["tomorrow", "was hab ich morgen", "on may 25"],
    "2023-05-15..2023-05-21": ["last\nweek", "上周一起吃饭", "la semaine dernière", "letzte woche"],
    "2023-05-27..2023-05-28": ["this weekend"],
    "2023-05-20..2023-05-21": ["this past weekend", "上周末"],
    "2023-06-01..2023-06-30": ["next month"],
    "2022-01-01..2022-12-31": ["last year", "去年", "in 2022."],
    "2022-06-01..2022-08-31": ["last summer", "summer of 2022"],
    "2022-12-01..2023-02-28": ["last winter"],
    "2022-05-01..2022-05-31": ["last May", "in May last year", "in May 2022", "2022年5月"],
    "2023-05-19": ["last Friday", "上周五", "先週の金曜日"],
    "2023-05-17": ["last Wednesday"],
    "2023-05-26": ["this Friday"],
    "2023-05-29": ["next Monday"],
    "2023-05-21": ["3 days ago", "三天前", "hace tres días", "das war vor 3 tagen"],
    "2023-05-03": ["twenty-one days ago"],
    "2023-05-19..2023-05-22": ["a few days ago"],
    "2023-05-14..2023-05-24": ["in the past 10 days"],
    "2023-05-24": ["2023-05-24T10:00", "24 May 2023", "May 24th, 2023", "24/05/2023", "on May 24", "于2023年5月24日"],
    "2024-02-23..2024-02-29": ["the last week of February 2024"],
    "2023-05-01..2023-05-31": ["in May"],
    # A date with no year may lie ahead, and words that are ambiguous get every reading.
    "2023-06-05": ["Dentist on 5 June", "Monday 5 June", "der termin ist am 5. juni", "el 5 de junio", "6月5日"],
    "2022-12-05 2023-12-05": ["5 December"],
    "2022-06-01..2022-06-30 2023-06-01..2023-06-30": ["in june"],
    "2023-05-19 2023-05-26": ["on friday"],
    "2023-05-04 2023-06-04": ["on the 4th at ten"],
    "2024-01-02 2024-02-01": ["01/02/2024"],
}
CASES = [(text, expected) for expected, texts in READINGS.items() for text in texts]


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_readings(text, expected):
    found = [str(start) if start == end else f"{start}..{end}" for start, end in find_dates(text, TODAY)]
    assert " ".join(found) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("May I come?", "We march on.", "2000 grams", "Stir in 2000 grams.", "This may help.", "the 4th floor"),
        *("in April's car", "our last night there", "my last year of college", "version 1.2.3", "1.5 years ago"),
        *("31 February", "31 February 2023", "2023-13-45", "9999 years ago", "in 9999 years", "13月"),
        *("Yoga is on Tuesdays.", "wie lange wohne ich schon hier und mit wem"),
    ],
)
def test_what_is_not_a_date(text):
    assert find_dates(text, TODAY) == []


WORDS = [*(text for text, _ in CASES), "0", "31", "9999", "9999-12-31", "in", "last", "ago", "İ", "laſt", "年", "月"]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(WORDS)), st.sampled_from(["", " ", "\xa0"]), st.dates())
def test_odd_input_never_raises(words, separator, today):
    assert all(start <= end for start, end in find_dates(separator.join(words), today))
