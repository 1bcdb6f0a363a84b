import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proctor.errors import InputError
from proctor.text.decoding import clean_text, decode
from proctor.text.passages import split_passages, split_sections

WESTERN = "Zoë’s café costs €5 – “déjà vu”.\nGrüße aus São Paulo\n"
JAPANESE = "昨日は東京で友達と会いました。とても楽しかったです。来週また会う予定です。"
CHINESE = "我们昨天在北京开会，讨论了第三季度的收入和明年的计划。大家都认为这是一个好的开始。"
RUSSIAN = "Вчера мы встретились в Москве и обсудили планы на следующий год.\n"
POLISH = "Szanowni Państwo, spotkanie zarządu odbędzie się w środę w Łodzi. Proszę o potwierdzenie obecności."
WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


def text_of(data, name):
    return decode(data, name).text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", *WIDE])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_common_encodings_read_the_same(encoding: str, line_end: str) -> None:
    assert text_of(WESTERN.replace("\n", line_end).encode(encoding), "a.txt") == WESTERN


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((JAPANESE, encoding) for encoding in ("shift_jis", "euc_jp", "iso2022_jp")),
        (CHINESE, "gbk"),
        *((RUSSIAN, encoding) for encoding in ("cp1251", "koi8-r", "cp866")),
        *((POLISH, encoding) for encoding in ("cp1250", "iso8859-2")),
        ("Příliš žluťoučký kůň úpěl ďábelské ódy.", "cp1250"),
        ("Yarın sabah İstanbul'da toplantımız var, lütfen geç kalmayın.", "cp1254"),
        ("Notes of the meeting.\n" * 20_000 + WESTERN, "cp1252"),
    ],
    ids=lambda value: value[:12],
)
def test_an_older_encoding_is_read_and_named(text: str, encoding: str) -> None:
    decoded = decode(text.encode(encoding), "a.txt")
    assert decoded.text == text
    assert re.fullmatch(r"a\.txt is not Unicode, and was read as \S+\. .*File\(encoding=…\)\.", *decoded.warnings)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", [JAPANESE, RUSSIAN, "BMW sales rose, Zoë.", "ID3 tags", "1+AGE-2 ~{ab~}"])
def test_unicode_needs_no_warning(text: str, encoding: str) -> None:
    decoded = decode(text.encode(encoding), "a.txt")
    assert (decoded.text, decoded.warnings) == (text, ())


@pytest.mark.parametrize(("text", "encoding"), [("naïve", "cp1252"), (CHINESE, "utf-16-le"), ("Grüße", "cp850")])
def test_a_named_encoding_is_used(text: str, encoding: str) -> None:
    decoded = decode(text.encode(encoding), "a.txt", encoding)
    assert (decoded.text, decoded.warnings) == (text, ())


@pytest.mark.parametrize(("encoding", "cause"), [("utf-8", "not valid utf-8"), ("klingon", "no encoding")])
def test_a_wrong_encoding_is_refused(encoding: str, cause: str) -> None:
    with pytest.raises(InputError, match=rf"a\.txt .*{cause}"):
        decode(POLISH.encode("cp1250"), "a.txt", encoding)


def test_a_stray_byte_is_marked_and_does_not_garble_utf8() -> None:
    decoded = decode(WESTERN.encode() + b"caf\xe9", "a.txt")
    assert decoded.text == WESTERN + "caf\ufffd"
    assert "has bytes that are not utf-8" in decoded.warnings[0]


def test_a_stray_nul_does_not_make_text_utf16() -> None:
    assert text_of(b"Meeting notes.\n\0", "a.txt") == "Meeting notes.\n\ufffd"


@pytest.mark.parametrize("size", [256, 4096])
def test_binary_data_is_refused(size: int) -> None:
    for seed in range(10):
        with pytest.raises(InputError, match=r"junk\.bin"):
            text_of(random.Random(seed).randbytes(size), "junk.bin")


def test_clean_text() -> None:
    assert clean_text("e\u0301\r\n\0\ud800 \ud83d\ude00\r") == "é\n\ufffd\ufffd 😀\n"


def test_short_text_stays_whole() -> None:
    text = "A sentence. " * 41
    assert split_passages(text) == [text.strip()]
    assert split_passages(" \n") == []


def test_passages_are_whole_sentences_of_even_length() -> None:
    passages = split_passages(" ".join(f"Dr. Lee paid 3.50 for item {n}." for n in range(41)))
    assert all(passage.startswith("Dr. Lee") and passage.endswith(".") for passage in passages)
    assert sorted(passage.count("Lee") for passage in passages) == [13, 14, 14]


def test_sections_start_at_headings_and_a_title_joins_the_first():
    leave, pay = "## Leave\n" + "Book it early. " * 5 + "\n\n", "## Pay\nSee item\n# 4 of the contract."
    assert split_sections(f"# Handbook\n\n{leave}{pay}") == [f"# Handbook\n\n{leave}", pay]


def test_cjk_sentences() -> None:
    assert all(passage.endswith("。") and len(passage) <= 125 for passage in split_passages(JAPANESE * 20, 100))


def test_table_rows_stay_whole() -> None:
    rows = [f"| Q{n}. Revenue rose. | {n * 1000} | Costs fell. |" for n in range(60)]
    assert [row for passage in split_passages("\n".join(rows)) for row in passage.split("\n")] == rows


def test_an_unbroken_run_is_cut_evenly() -> None:
    assert [len(passage) for passage in split_passages("x" * 810)] == [270, 270, 270]


@settings(derandomize=True, deadline=None)
@given(st.text("ab .!\n\t。字”", max_size=400), st.integers(1, 60))
def test_nothing_is_lost(text: str, size: int) -> None:
    passages = split_passages(text, size)
    assert "".join("".join(passages).split()) == "".join(text.split())
    assert all(0 < len(passage) <= 1.5 * size and passage == passage.strip() for passage in passages)


@pytest.mark.parametrize("unit", ["word ", ".", "。", "x", " ", "A line.\n", ")"])
def test_a_long_run_of_one_thing_is_cut(unit: str) -> None:
    passages = split_passages("a." + unit * (2**18 // len(unit)) + "z")
    assert passages[-1].endswith("z") and max(len(" ".join(passage.split())) for passage in passages) <= 600
