"""Exact answers from stored tables."""

import io
from datetime import date

import openpyxl
import pytest
from sqlalchemy import delete

from proctor import File, InputError, Limits, TableInfo
from proctor.costs.tokens import count_tokens
from proctor.ingest.surrogate import Surrogate
from proctor.storage import schema
from proctor.text.tables import Table, row_texts
from tests.ingest.test_pdf_tables import HEADER, ledger, parts
from tests.office import open_document

CITIES = ("Leeds", "York", "Hull")
CUSTOMERS = "name,city,spend\n" + "".join(f"Person {n},{CITIES[n % 3]},{n}.10\n" for n in range(300))


@pytest.fixture
def ask(memory):
    """The rows that a query gives, of a file with this text."""

    def rows(text, sql, **options):
        memory.add(files=[File(text.encode(), name="data.csv")], user="ana", id="data")
        return memory.query("data.csv", sql, user="ana", **options).rows

    return rows


def column(*cells):
    return "id;v\n" + "".join(f"r{number};{cell}\n" for number, cell in enumerate(cells))


def described(memory):
    store = memory.engine.store
    with store.database.read() as connection:
        keys = [row.key for row in connection.execute(schema.passages.select())]
    passages = store.passages.by_key(store.passages.owner("ana").key, keys)
    tables = memory.engine.parts.tables.describe(passages)
    return {passage.text: tables[passage.key] for passage in passages if passage.key in tables}


async def test_a_count_and_a_sum_cover_every_row(memory):
    memory.add(files=[File(CUSTOMERS.encode(), name="customers.csv")], user="ana")
    result = await memory.aquery("customers", "SELECT count(*) n, sum(spend) FROM t WHERE city = 'leeds'", user="ana")
    assert (result.columns, result.rows, result.text) == (
        ("n", "sum(spend)"),
        [(100, 14860)],
        "n | sum(spend)\n100 | 14860",
    )
    assert result.table == TableInfo("customers.csv", ("name", "city", "spend"), 300)
    assert set(described(memory).values()) == {result.table}
    assert str(result.table) in memory.recall("How many customers are in Leeds?", user="ana").text


@pytest.mark.parametrize(
    ("cells", "total"),
    [
        (["0.1"] * 10, 1),
        (["1,234.50", "2,000", "-3"], 3231.5),
        (["1.234,50", "2.000", "−3"], 3231.5),
        (["1 234,50 €", "2\xa0000 €", "3,- €"], 3237.5),
        (["1'234.50", "2'000"], 3234.5),
        (["$1,200.00", "($200.00)", "-$50", "25-"], 925),
        (["12,34,567", "1,000"], 1235567),
        (["12.5%", "7.5 %"], 20),
        (["1.5E+03", ".5", "", "n/a", "-"], 1500.5),
        (["１２３．５", "1"], 124.5),
        (["2.5 kg", "3 kg"], 5.5),
    ],
)
def test_numbers_as_people_save_them(ask, cells, total):
    assert ask(column(*cells), "SELECT sum(v) FROM t") == [(total,)]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-12-25"],
        ["2024-02-01T00:00:00Z", "2024/12/25"],
        ["01/02/2024", "25/12/2024"],
        ["2/1/24", "12/25/24 12:00 AM"],
        ["01.02.2024", "25.12.2024"],
        ["1 Feb 2024", "December 25th, 2024"],
        ["01-Feb-24", "Wed, 25 Dec 2024"],
        ["2024年2月1日", "2024年12月25日"],
    ],
)
def test_dates_as_people_save_them(ask, cells):
    assert ask(column(*cells), "SELECT min(v), max(v) FROM t") == [("2024-02-01", "2024-12-25")]


@pytest.mark.parametrize(
    ("cells", "why", "option", "least"),
    [
        (["1.234", "2.500"], "'1.234' in v could be 1.234 or 1234.*decimal=','", {"decimal": ","}, 1234),
        (["01/02/2024", "03/04/2024"], "2024-02-01 or 2024-01-02.*date_order", {"date_order": "mdy"}, "2024-01-02"),
        (["1.5", "2,5", "3.5"], "two ways, as in '3.5' and '2,5'", {"decimal": "."}, 1.5),
    ],
)
def test_an_ambiguous_column_stops_only_the_queries_that_read_it(ask, cells, why, option, least):
    assert ask(column(*cells), "SELECT count(*) FROM t") == [(len(cells),)]
    with pytest.raises(InputError, match=why):
        ask(column(*cells), "SELECT min(v) FROM t")
    assert ask(column(*cells), "SELECT min(v) FROM t", **option) == [(least,)]


def test_another_column_settles_the_decimal_mark(ask):
    assert ask("item;units;price\na;1.200;2,50\nb;3.000;1,00\n", "SELECT sum(units * price) FROM t") == [(6000,)]


def test_commas_between_cells_settle_the_decimal_mark(ask):
    csv = "item,kg\na,1.234\nb,2.500\n"
    assert ask(csv, "SELECT sum(kg) FROM t") == [(3.734,)]
    assert ask(csv, "SELECT sum(kg) FROM t", decimal=",") == [(3734,)]


def test_codes_stay_text_and_text_is_never_summed_as_zero(ask):
    assert ask(column("01234", "90210", "10001"), "SELECT min(v) FROM t") == [("01234",)]
    for cells in (["$5", "€7"], ["1.2k", "3M", "40"]):
        with pytest.raises(InputError, match="is text and no number"):
            ask(column(*cells), "SELECT sum(v) FROM t")


def test_a_word_among_numbers_counts_as_empty_and_is_named(ask, memory):
    assert ask(column("10", "TBD", "20"), "SELECT avg(v), max(v) FROM t") == [(15, 20)]
    result = memory.query("data.csv", """SELECT id FROM t WHERE v IS NULL AND "v (text)" = 'TBD'""", user="ana")
    assert result.rows == [("r1",)] and "'TBD'" in result.warnings[0] and result.warnings[0] in result.text


def test_titles_totals_repeated_headers_and_footnotes_are_no_rows(ask):
    text = "Sales,\n,\nshop,units\nTotal Wine,4\nB,6\nSubtotal,10\nshop,units\nC,5\nTotal,15\n,\nSource: tills,\n"
    assert ask(text, "SELECT count(*), sum(units) FROM t") == [(3, 15)]
    assert ask("shop,units\nA,1\nB,2\nC,3\n", "SELECT sum(units) FROM t") == [(6,)]


def test_a_code_fence_is_no_row(ask):
    assert ask(f"```csv\n{column(1, 2)}```\n", "SELECT count(*) FROM t") == [(2,)]


@pytest.mark.parametrize(
    ("text", "sql", "note"),
    [
        (column(45366, 45598), "SELECT count(*) FROM t WHERE v > '2024-06-01'", "If they are dates"),
        ("shop,units\nA,1\nB,2\nTotal,9\n", "SELECT sum(units) FROM t", "not the sum of the others"),
    ],
)
def test_what_may_mean_something_else_is_noted(ask, memory, text, sql, note):
    ask(text, sql)
    assert note in memory.query("data.csv", sql, user="ana").text


def test_a_workbook_computes_with_the_digits_that_its_cells_hide(memory):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for sheet, rows in ((book.active, 3), (book.create_sheet("Later"), 2)):
        sheet.append(["Day", "Amount", "Share"])
        for _ in range(rows):
            sheet.append([date(2024, 2, 1), 2_500_000.4, 0.125])
            for cell, code in zip(sheet[sheet.max_row], ("mm/dd/yy", '0.0,,"M"', "0%"), strict=True):
                cell.number_format = code
    book.save(data)
    memory.add(files=[File(data.getvalue(), name="book.xlsx")], user="ana")
    sql = "SELECT max(day), sum(amount), avg(share) FROM t"
    assert memory.query("book.xlsx#2", sql, user="ana").rows == [("2024-02-01", 5_000_000.8, 12.5)]
    assert [(info.name, info.rows) for info in described(memory).values()] == [("book.xlsx#1", 3), ("book.xlsx#2", 2)]
    with pytest.raises(InputError, match=r"book.xlsx#1 \(3 rows.*book.xlsx#2 \(2 rows.*Later"):
        memory.query("book.xlsx", sql, user="ana")


def test_an_opendocument_sheet_computes_with_its_values_however_they_are_shown(memory):
    cell = "<table:table-cell {}><text:p>{}</text:p></table:table-cell>".format
    day = cell('office:value-type="date" office:date-value="2024-02-01"', "01/02/24")
    amount = cell('office:value-type="currency" office:currency="EUR" office:value="1234.567"', "1.235 €")
    rows = [cell("", "Day") + cell("", "Amount"), day + amount, day + amount]
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    data = open_document("spreadsheet", f'<table:table table:name="A">{table}</table:table>')
    memory.add(files=[File(data, name="a.ods")], user="ana")
    assert memory.query("a.ods", "SELECT max(day), sum(amount) FROM t", user="ana").rows == [("2024-02-01", 2469.134)]


@pytest.mark.slow
def test_a_table_over_several_pages_of_a_pdf_is_one(memory):
    memory.add(files=[File(ledger([HEADER, *parts(30)]), name="stock.pdf")], user="ana")
    with pytest.raises(InputError, match="flush"):
        memory.query("stock.pdf", "SELECT 1", user="ana")
    memory.flush()
    assert memory.query("stock.pdf", "SELECT count(*), sum(price) FROM t", user="ana").rows == [(30, 450)]
    assert set(described(memory).values()) == {TableInfo("stock.pdf", HEADER, 30)}


def test_the_passages_that_an_earlier_release_kept_of_a_pdf_give_its_rows_back():
    table = Table(["", "a|b"], [[f"row {number}", str(number)] for number in range(80)], "Stock")
    pieces = Surrogate("page", tables=[*row_texts(table)]).whole_tables()
    assert [row for piece in pieces for row in piece.rows] == table.rows
    assert {(*piece.columns, piece.title) for piece in pieces} == {("", "a|b", "Stock")}


def test_a_file_that_an_earlier_release_stored_is_described_too(memory):
    memory.add(files=[File(CUSTOMERS.encode(), name="customers.csv")], user="ana")
    with memory.engine.store.database.write() as connection:
        assert connection.execute(delete(schema.model_outputs)).rowcount == 1
    assert {info.rows for info in described(memory).values()} == {300}


@pytest.mark.parametrize("separator", ["\t", ",", ";", " | ", "markdown"])
def test_a_table_in_a_message(memory, separator):
    rows = [("item", "cost"), *((f"thing {number}", str(number)) for number in range(120))]
    lines = [f"| {a} | {b} |" if separator == "markdown" else separator.join((a, b)) for a, b in rows]
    lines[1:1] = ["|---|---|"] if separator == "markdown" else []
    memory.add("Hi, my costs, by item:\n" + "\n".join(lines) + "\n\nThanks, and see you", user="ana", id="m1")
    memory.add("Well, hello,there\nand,also, goodbye", user="ana")
    assert memory.query("message:m1", "SELECT sum(cost) FROM t", user="ana").rows == [(7140,)]
    tables = described(memory)
    assert set(tables.values()) == {TableInfo("message:m1", ("item", "cost"), 120)}
    assert any("thing 60" in text for text in tables) and not any("goodbye" in text for text in tables)


@pytest.mark.parametrize("name", ["customers.csv", "message:m1"])
def test_a_table_is_reached_only_by_its_owner_within_the_filters(memory, name):
    file = File(CUSTOMERS.encode(), name="customers.csv")
    memory.add(CUSTOMERS[:200], [file], user="ana", id="m1", metadata={"team": "a"})
    memory.add("hello", user="bo")
    assert memory.query(name, "SELECT min(city) FROM t", user="bo", shared="ana").rows == [("Hull",)]
    for options in ({"user": "bo"}, {"user": "ana", "where": {"team": "b"}}):
        with pytest.raises(InputError, match="There is no"):
            memory.query(name, "SELECT 1", **options)
    memory.forget(user="ana", id="m1")
    with pytest.raises(InputError, match="There is no"):
        memory.query(name, "SELECT 1", user="ana")


@pytest.mark.parametrize(
    ("sql", "why"),
    [
        ("DELETE FROM t", "Only one SELECT"),
        ("SELECT 1; SELECT 2", "Only one SELECT"),
        ("ATTACH ':memory:' AS other", "Only one SELECT"),
        ("PRAGMA database_list", "Only one SELECT"),
        ("SELECT * FROM sqlite_master", "Only one SELECT"),
        ("SELECT * FROM turns", "no such table.*called t"),
        ("""SELECT count(*) FROM t WHERE "cty" = 'Leeds'""", "no such column: cty.*name, city, spend"),
        ("SELECT zeroblob(1e9)", "too big"),
        ("", "empty"),
    ],
)
def test_a_query_reaches_nothing_but_its_table(ask, sql, why):
    with pytest.raises(InputError, match=why):
        ask(CUSTOMERS[:200], sql)


@pytest.mark.slow
def test_a_query_that_never_ends_is_stopped(open_memory):
    memory = open_memory(limits=Limits(max_query_seconds=1))
    memory.add(files=[File(CUSTOMERS.encode(), name="c.csv")], user="ana")
    with pytest.raises(InputError, match="max_query_seconds"):
        memory.query(
            "c.csv", "WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n", user="ana"
        )


def test_rows_past_the_limit_or_the_budget_are_cut_with_a_mark(memory):
    memory.add(files=[File(CUSTOMERS.encode(), name="c.csv")], user="ana")
    limited, budgeted = (memory.query("c.csv", "SELECT * FROM t", user="ana", budget=most) for most in (None, 100))
    assert (len(limited.rows), limited.rows[1], limited.truncated) == (100, ("Person 1", "York", 1.1), True)
    assert budgeted.truncated and 80 < count_tokens(budgeted.text) <= 100 and "[Cut after" in budgeted.text
