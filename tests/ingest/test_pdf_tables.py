"""A PDF's table rows, as they are sent: with their column names, on whichever page they are."""

import pymupdf
import pytest

from proctor import Limits
from proctor.ingest.pdf.tables import table_of
from tests.ingest.readings import PDFS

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


def tables_in(data):
    """Those of each page in turn, as the queue reads them."""
    carried, tables = [], []
    for page in PDFS.read(data, name="stock.pdf", password=None, limits=Limits()).pages:
        found = PDFS.tables(data, page.number, name="stock.pdf", carried=carried if page.table_start else [])
        carried, tables = found.carried, tables + found.tables
    return [(tuple(table.columns), tuple(row)) for table in tables for row in table.rows]


@pytest.mark.slow
@pytest.mark.parametrize(("count", "ruled", "small_print"), [(20, True, 3), (12, False, 1)])
def test_a_row_comes_once_and_with_the_header_of_an_earlier_page(count, ruled, small_print):
    rows = parts(count)  # the 12th is alone on its page
    assert tables_in(ledger([HEADER, *rows], ruled=ruled, small_print=small_print)) == [(HEADER, row) for row in rows]


@pytest.mark.slow
def test_rows_of_words_are_not_taken_for_a_header():
    header, rows = ("Name", "Town", "Trade"), [(f"Ana{n}", f"Porto{n}", f"Welder{n}") for n in range(16)]
    assert tables_in(ledger([header, *rows])) == [(header, row) for row in rows]


@pytest.mark.slow
def test_the_next_table_keeps_its_own_header():
    header, rows = ("Name", "Town", "Hours", "Rate"), [(f"Ana{n}", "Porto", "38", "21.00") for n in range(5)]
    assert tables_in(ledger([HEADER, *parts(11)], [header, *rows]))[11:] == [(header, row) for row in rows]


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
