"""A PDF's table rows, as they are sent: with their column names, on whichever page they are."""

import pymupdf
import pytest

from proctor import File, Policy
from proctor.ingest.pdf.tables import table_of

HEADER = ("Part", "Supplier", "Stock", "Price")
PER_PAGE = 12


def parts(count):
    return [(f"Valve{number}", f"Maker{number}", str(100 + number), f"{number}.50") for number in range(count)]


def ledger(*tables, ruled=True, small_print=1):
    """Each table starts a page, and runs on over as many as it needs, under a running head."""
    with pymupdf.open() as document:
        for rows in tables:
            for start in range(0, len(rows), PER_PAGE):
                page = document.new_page(width=600, height=400)
                for line in range(small_print):
                    page.insert_text((60, 20 + 11 * line), "Northern depot", fontsize=8)
                    page.insert_text((60, 352 + 11 * line), "Prices are before tax.", fontsize=8)
                page.insert_text((300, 385), str(page.number + 1), fontsize=8)
                for row, cells in enumerate(rows[start : start + PER_PAGE]):
                    for column, cell in enumerate(cells):
                        x, y = 60 + 120 * column, 70 + 22 * row
                        page.insert_text((x + 6, y + 15), cell, fontname="helv" if start + row else "hebo")
                        if ruled:
                            page.draw_rect((x, y, x + 120, y + 22))
        return document.tobytes()


def passages_with(word, memory, data):
    memory.add(files=[File(data, name="stock.pdf")], user="ana")
    assert memory.flush() == []
    found = memory.recall(f"What is known of {word}?", user="ana", policy=Policy(mode="never"))
    return [evidence.text for evidence in found.evidence if word in evidence.text]


@pytest.mark.parametrize(("count", "ruled", "small_print"), [(30, True, 3), (24, False, 1)])
def test_a_row_comes_once_and_with_the_header_of_an_earlier_page(memory, count, ruled, small_print):
    *_, last = rows = parts(count)  # the 24th is alone on its page
    [passage] = passages_with(last[0], memory, ledger([HEADER, *rows], ruled=ruled, small_print=small_print))
    assert "Part | Supplier | Stock | Price" in passage and " | ".join(last) in passage


def test_rows_of_words_are_not_taken_for_a_header(memory):
    staff = [("Name", "Town", "Trade"), *((f"Ana{n}", f"Porto{n}", f"Welder{n}") for n in range(16))]
    [passage] = passages_with("Ana14", memory, ledger(staff))
    assert "Name | Town | Trade\nAna11 | Porto11 | Welder11" in passage


def test_the_next_table_keeps_its_own_header(memory):
    shifts = [("Name", "Town", "Hours", "Rate"), *((f"Ana{n}", "Porto", "38", "21.00") for n in range(5))]
    [passage] = passages_with("Ana3", memory, ledger([HEADER, *parts(11)], shifts))
    assert "Name | Town | Hours | Rate" in passage and "Supplier" not in passage


@pytest.mark.parametrize(
    ("cells", "columns"),
    [
        ([["Name", "Ana"], ["City", "Porto"]], []),
        ([["Tea", "3", "4"], ["Coffee", "5", "6"]], []),
        ([["", "2023", None], [None, "Q1", "Q2"], ["Sales", "1", "2"]], ["", "2023 Q1", "2023 Q2"]),
        ([["", None], ["", ""]], []),
    ],
)
def test_only_real_headers_name_columns(cells, columns):
    assert table_of(cells).columns == columns
