"""What no longer holds: text that is struck out, and the earlier mails of a thread."""

import textwrap

import pymupdf
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from proctor import File
from proctor.ingest.documents import requoted
from tests import office
from tests.ingest.readings import PDFS, Stored
from tests.ingest.test_pdf_tables import HEADER, ledger, parts


def strike(page, words, how):
    box = page.search_for(words)[0]
    middle = (box.y0 + box.y1) / 2 + 1
    if how == "annotation":
        page.add_strikeout_annot(box)
    elif how == "line":
        page.draw_line((box.x0, middle), (box.x1, middle), width=0.7)
    else:
        page.draw_rect((box.x0, middle, box.x1, middle + 0.6), color=None, fill=(0, 0, 0))


@pytest.mark.slow
@pytest.mark.parametrize("how", ["line", "rectangle", "annotation"])
def test_struck_text_in_a_pdf_is_marked_and_underlined_or_ruled_text_is_not(how):
    with pymupdf.open() as document:
        page = document.new_page()
        page.insert_text((60, 100), "The rent is 900 euros 950 euros a month.")
        page.insert_text((200, 200), "On the grid")
        strike(page, "900 euros", how)
        page.add_underline_annot(page.search_for("a month")[0])
        page.draw_line((40, 197), (560, 197))
        stored = Stored(document.tobytes(), "lease.pdf")
    assert stored.text == "The rent is ~~900 euros~~ 950 euros a month.\nOn the grid"


@pytest.mark.slow
def test_a_struck_cell_of_a_table_in_a_pdf_is_marked():
    with pymupdf.open(stream=ledger([HEADER, *parts(5)])) as document:
        strike(document[0], "3.50", "line")
        found = PDFS.tables(document.tobytes(), 1, name="stock.pdf")
    assert [row[3] for row in found.tables[0].rows] == ["0.50", "1.50", "2.50", "~~3.50~~", "4.50"]
    assert "3.50" not in found.text


def test_struck_cells_and_words_in_a_workbook_are_marked():
    book = office.workbook(Prices=[("Item", "Price", "Note"), ("Valve", 48.5, "ask"), ("Pump", 90, "")])
    book["Prices"]["B2"].font = book["Prices"]["C2"].font = Font(strike=True)
    book["Prices"]["C3"] = CellRichText(TextBlock(InlineFont(strike=True, b=True), "May "), "June")
    stored = Stored(office.saved(book), "prices.xlsx")
    assert stored.row("Valve") == {"Item": "Valve", "Price": "~~48.5~~", "Note": "~~ask~~"}
    assert stored.row("Pump") == {"Item": "Pump", "Price": "90", "Note": "~~May~~ June"}


def test_a_struck_cell_in_an_opendocument_sheet_is_marked():
    style = '<style:style style:name="old" style:family="table-cell"><style:text-properties {}/></style:style>'
    rows = [[("Item", ""), ("Price", "")], [("Valve", ""), ("48", 'table:style-name="old"')]]
    cell = '<table:table-cell office:value-type="string" {1}><text:p>{0}</text:p></table:table-cell>'
    body = "".join(f"<table:table-row>{''.join(cell.format(*each) for each in row)}</table:table-row>" for row in rows)
    styles = style.format('style:text-line-through-style="solid"')
    data = office.open_document("spreadsheet", f'<table:table table:name="A">{body}</table:table>', styles)
    assert Stored(data, "prices.ods").row("Valve") == {"Item": "Valve", "Price": "~~48~~"}


@pytest.mark.parametrize(
    "old",
    ["<s>40</s>", "<strike>40</strike>", '<i style="Text-Decoration: red line-through">40</i>', "<b class=was>40</b>"],
)
def test_struck_text_in_html_is_marked(old):
    sheet = "<style>/* sale */ a:hover, ::what( { text-decoration: line-through } @media all { .was "
    page = f"<html>{sheet}{{ text-decoration-line: line-through }} }}</style><p>Now {old} 45</p>"
    stored = Stored(f"{page}<table><tr><th>Item<th>Price<tr><td>Valve<td>{old}</table>", "shop.html")
    assert "Now ~~40~~ 45" in stored.text and stored.row("Valve")["Price"] == "~~40~~"


SAID = [
    "The price is 40 a unit, delivered to the depot in Leeds, and that holds for any order of over a hundred units.",
    "Can you do better?",
    "Make it 35 a unit.",
]


def thread(style):
    """Three mails, each of which quotes the last."""
    mails, body = [], ""
    for day, text in enumerate(SAID, 3):
        when = f"{day - 1} March 2025"
        if style == "html":
            quote = f"<div>On {when}, Zoë wrote:<br></div><blockquote>{body}</blockquote>"
            body = f"<p>{text}</p>{quote if body else ''}"
        elif style == "outlook":
            quote = f"-----Original Message-----\nVon: Zoë <z@example.com>\nGesendet: {when}\nBetreff: Price\n\n{body}"
            body = f"{text}\n\n{quote if body else ''}"
        else:
            lines = (f"> {part}" for line in body.split("\n") for part in wrapped(line))
            body = f"{text}\n\n" + (f"On {when}, Zoë <z@example.com>\nwrote:\n\n" + "\n".join(lines) if body else "")
        mails.append(office.mail("See HTML.", html=body) if style == "html" else office.mail(body))
        mails[-1]["Date"] = f"{day} Mar 2025 09:00 +0000"
    return mails


def wrapped(line):
    return [line] if line.startswith(">") else textwrap.wrap(line, 60) or [""]


def statements(passages):
    """Each statement that they hold, with the day of its mail."""
    texts = [" ".join(passage.text.split()) for passage in passages]
    return [(said, day) for text in texts for day, said in enumerate(SAID, 3) if said in text and f"{day} Mar" in text]


@pytest.mark.parametrize("style", ["plain", "html", "outlook"])
def test_a_thread_gives_each_statement_once_and_in_order_with_its_date(style):
    mails, expected = thread(style), [(said, day) for day, said in enumerate(SAID, 3)]
    last = Stored(mails[-1].as_bytes(), "last.eml").passages
    mailbox = Stored(b"\n".join(mail.as_bytes(unixfrom=True) for mail in mails), "all.mbox")
    apart = [passage for mail in mails for passage in Stored(mail.as_bytes(), "one.eml").passages]
    together = [passage for file in mailbox.files for passage in file.passages]
    repeated = set(map(id, requoted(apart)))
    for passages in (last, together, [passage for passage in apart if id(passage) not in repeated]):
        assert statements(passages) == expected and len(passages) == 3


def test_recall_sends_each_statement_of_a_thread_once(memory):
    for number, mail in enumerate(thread("plain")):
        memory.add(files=[File(mail.as_bytes(), name=f"mail {number}.eml")], user="ana")
    text = " ".join(memory.recall("What is the price a unit in my mail?", user="ana").text.split())
    assert [text.count(price) for price in ("40 a unit", "35 a unit")] == [1, 1]
    assert text.index("40 a unit") < text.index("35 a unit")


def test_answers_between_quoted_lines_stay_by_their_questions():
    body = "On 3 March 2025, Ana wrote:\n> Tea?\nYes.\n> Cake?\nNo."
    assert Stored(office.mail(body).as_bytes(), "a.eml").text.endswith(body)


def test_a_heading_is_a_place_to_cut_though_no_blank_line_precedes_it():
    boiler, code = "# Boiler\n" + "It is serviced in May. " * 4, "```sh\n" + "echo hello\n" * 8 + "# a comment\nls\n```"
    stored = Stored(f"{boiler}\n## Roof\n{code}", "house.md")
    assert [passage.text for passage in stored.passages] == [boiler.strip(), f"## Roof\n{code}"]
