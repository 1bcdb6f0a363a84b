"""The PDF reader, on files that the tests make."""

import io
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pymupdf
import pytest
from PIL import Image

from proctor.errors import InputError
from proctor.ingest.limits import Limits
from proctor.ingest.pdf import Document, PdfReader, Stored
from proctor.ingest.pdf.characters import clean, is_garbled

pytestmark = pytest.mark.slow

Draw = Callable[[pymupdf.Page], object]
LIMITS = Limits()
RED = (1, 0, 0)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@pytest.fixture(scope="module")
def reader() -> Iterator[PdfReader]:
    reader = PdfReader()
    yield reader
    reader.close()


def pdf(*pages: Draw, **options: object) -> bytes:
    with pymupdf.open() as document:
        for draw in pages:
            draw(document.new_page(width=600, height=800))
        return document.tobytes(**options)


def read(reader: PdfReader, data: bytes, password: str | None = None, limits: Limits = LIMITS) -> Document:
    return reader.read(data, name="report.pdf", password=password, limits=limits)


def saying(text: str) -> Draw:
    return lambda page: page.insert_text((72, 200), text)


def picture(page: pymupdf.Page, box: tuple[int, int, int, int]) -> None:
    png = io.BytesIO()
    Image.new("RGB", (64, 64), "red").save(png, "PNG")
    page.insert_image(box, stream=png.getvalue(), keep_proportion=False)


def table(page: pymupdf.Page, ruled: bool = True) -> None:
    rows = [("Item", "2022", "2023"), ("Revenue", "10", "12"), ("Costs", "7", "8"), ("Profit", "3", "4")]
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            x, y = 100 + 120 * column, 200 + 22 * row
            page.insert_text((x + 6, y + 15), cell, fontname="helv" if row else "hebo")
            if ruled:
                page.draw_rect((x, y, x + 120, y + 22), fill=(0.9, 0.9, 0.9))


def child_pid(reader: PdfReader) -> int:
    return reader._idle[-1]._process.pid


def test_text_scanned_and_blank_pages_are_told_apart(reader: PdfReader) -> None:
    def stamped_scan(page: pymupdf.Page) -> None:
        picture(page, (0, 0, 600, 800))
        page.insert_text((400, 790), "Scanned with a phone")

    data = pdf(saying("Minutes of the meeting"), stamped_scan, lambda page: None)
    document = read(reader, data)
    assert [page.scanned for page in document.pages] == [False, True, False]
    assert (document.pages[0].number, document.pages[0].text) == (1, "Minutes of the meeting")
    assert (document.data, document.warnings) == (data, [])


def test_text_without_a_character_map_is_garbled() -> None:
    assert is_garbled("\ufffd\ufffd\x03\ue001 a" * 10)
    assert not is_garbled("Name " + "_" * 200)


@pytest.mark.parametrize("drawing_order", [(0, 1, 2, 3), (2, 3, 0, 1), (0, 2, 1, 3)])
def test_columns_are_read_in_turn_however_they_are_drawn(reader: PdfReader, drawing_order: tuple[int, ...]) -> None:
    lines = [
        ((50, 150), "The left column starts up here and it"),
        ((50, 164), "carries on to a second line of text."),
        ((320, 150), "The right column comes after that and"),
        ((320, 164), "also runs over two lines of its own."),
    ]

    def draw(page: pymupdf.Page) -> None:
        for index in drawing_order:
            page.insert_text(*lines[index])
        page.insert_text((150, 100), "A title over both of the columns", fontsize=20)

    [page] = read(reader, pdf(draw)).pages
    assert page.text.splitlines() == [
        "A title over both of the columns",
        "The left column starts up here and it carries on to a second line of text.",
        "The right column comes after that and also runs over two lines of its own.",
    ]
    assert page.heading == "A title over both of the columns"


def test_ligatures_hyphens_and_leaders_are_normalised(reader: PdfReader) -> None:
    def draw(page: pymupdf.Page) -> None:
        page.insert_font("serif", fontbuffer=pymupdf.Font("tiro").buffer)
        page.insert_text((72, 100), "The \ufb01nal \ufb02ight was inter-\nnational.", fontname="serif")
        page.insert_text((72, 200), "A well-known road, and a well-\nknown inn.")
        page.insert_text((72, 300), "Index . . . . . . . . . . 9")

    assert read(reader, pdf(draw)).pages[0].text.splitlines() == [
        "The final flight was international.",
        "A well-known road, and a well-known inn.",
        "Index … 9",
    ]


def test_cleaning_keeps_meaning_and_drops_what_cannot_be_stored() -> None:
    assert clean("10² \x00m\ud800 \ufeb3\ufefc\ufee1") == "10² m سلام"


def test_right_to_left_text_is_in_logical_order(reader: PdfReader) -> None:
    sentence = "دفع محمد 120 دينار في عمان"

    def draw(page: pymupdf.Page) -> None:
        page.insert_font("arabic", fontbuffer=pymupdf.Font(script=pymupdf.mupdf.UCDN_SCRIPT_ARABIC).buffer)
        as_seen = " ".join(word if word.isdigit() else word[::-1] for word in reversed(sentence.split()))
        page.insert_text((72, 200), as_seen, fontname="arabic")

    assert read(reader, pdf(draw)).pages[0].text == sentence


def test_form_values_and_comments_are_appended(reader: PdfReader) -> None:
    def draw(page: pymupdf.Page) -> None:
        for top, name, value in [(100, "Applicant", "Ana Silva"), (150, "Phone", "")]:
            widget = pymupdf.Widget()
            widget.field_type, widget.field_name, widget.field_value = pymupdf.PDF_WIDGET_TYPE_TEXT, name, value
            widget.rect = pymupdf.Rect(72, top, 300, top + 20)
            page.add_widget(widget)
        page.add_text_annot((400, 400), "Check the date")

    data = pdf(draw)
    assert read(reader, data).pages[0].text.splitlines()[-2:] == ["Applicant: Ana Silva", "Comment: Check the date"]
    field = reader.render(data, 1, name="form.pdf", long_side=400, clip=(0.1, 0.12, 0.5, 0.15))
    assert field.convert("L").getextrema()[0] < 100


def test_printed_page_numbers_become_labels(reader: PdfReader) -> None:
    numbered = [lambda page, n=n: page.insert_text((280, 770), f"Page {n} of 90") for n in (41, 42, 43)]
    pages = read(reader, pdf(saying("Cover 2024"), *numbered)).pages
    assert [page.label for page in pages] == [None, "41", "42", "43"]


@pytest.mark.parametrize(("ruled", "rotation"), [(True, 0), (False, 0), (True, 90)])
def test_table_values_keep_their_labels(reader: PdfReader, ruled: bool, rotation: int) -> None:
    def draw(page: pymupdf.Page) -> None:
        with pymupdf.open(stream=pdf(lambda source: table(source, ruled))) as source:
            page.show_pdf_page(page.rect, source, rotate=rotation)
        page.set_rotation(rotation)

    data = pdf(draw, saying("No table here."))
    assert [(page.has_table, page.figures) for page in read(reader, data).pages] == [(True, ()), (False, ())]
    [rows] = [table.text for table in reader.tables(data, 1, name="report.pdf").tables]
    assert rows.splitlines()[:2] == ["Item | 2022 | 2023", "Revenue | 10 | 12"]


def test_pictures_and_charts_are_figures_but_logos_and_rules_are_not(reader: PdfReader) -> None:
    def letterhead(page: pymupdf.Page) -> None:
        picture(page, (480, 10, 580, 90))
        page.draw_line((50, 100), (550, 100))

    def photo(page: pymupdf.Page) -> None:
        letterhead(page)
        picture(page, (60, 400, 300, 600))

    def chart(page: pymupdf.Page) -> None:
        letterhead(page)
        for x, top in [(120, 500), (180, 400), (240, 450), (300, 540)]:
            page.draw_rect((x, top, x + 30, 600), fill=RED)

    pages = read(reader, pdf(letterhead, photo, chart)).pages
    assert [page.figures for page in pages] == [(), ((0.1, 0.5, 0.5, 0.75),), ((0.2, 0.5, 0.55, 0.75),)]


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_figure_boxes_match_the_rendered_page(reader: PdfReader, rotation: int) -> None:
    def draw(page: pymupdf.Page) -> None:
        picture(page, (60, 400, 300, 600))
        page.insert_text((72, 100), "First line.\n\nSecond line.")
        page.set_cropbox((30, 40, 570, 760))
        page.set_rotation(rotation)

    data = pdf(draw)
    [page] = read(reader, data).pages
    sideways = rotation in (90, 270)
    assert (page.text, page.size) == ("First line.\nSecond line.", (720, 540) if sideways else (540, 720))
    assert reader.render(data, 1, name="a.pdf", long_side=400).size == ((400, 300) if sideways else (300, 400))
    figure = reader.render(data, 1, name="a.pdf", long_side=100, clip=page.figures[0])
    assert (figure.mode, max(figure.size)) == ("RGB", 100)
    assert figure.getpixel((2, 2)) == figure.getpixel((figure.width - 3, figure.height - 3)) == (255, 0, 0)


def test_a_password_yields_a_copy_that_needs_none(reader: PdfReader) -> None:
    locked = pdf(saying("Secret plan"), encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="open", owner_pw="owner")
    copy = read(reader, locked, "open").data
    assert read(reader, copy).pages[0].text == "Secret plan"
    assert read(reader, locked, "open").data == copy
    with pytest.raises(InputError, match=r"report\.pdf is password-protected\. Give"):
        read(reader, locked)
    with pytest.raises(InputError, match="password given is wrong"):
        read(reader, locked, "shut")


@pytest.mark.parametrize("share", [0.1, 0.5, 0.99])
def test_a_truncated_file_is_refused(reader: PdfReader, share: float) -> None:
    data = pdf(saying("One"), saying("Two"))
    with pytest.raises(InputError, match=r"report\.pdf is truncated"):
        read(reader, data[: int(len(data) * share)])


def test_a_sloppy_but_complete_file_is_read(reader: PdfReader) -> None:
    body, _, _ = pdf(saying("Still here")).rpartition(b"startxref")
    assert read(reader, body + b"startxref\n7\n%%EOF\n" + bytes(5000)).pages[0].text == "Still here"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"Dear Ana,", "is not a PDF"),
        (b"%PDF-1.7\nnonsense\n%%EOF", "may be damaged"),
        (b"%PDF-1.7\n%%EOF\n7 0 obj\n<< /Type", "is truncated"),
        (
            b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[]/Count 0>>endobj\n"
            b"trailer<</Root 1 0 R>>\n%%EOF",
            "has no pages",
        ),
    ],
)
def test_unreadable_files_are_refused_by_name(reader: PdfReader, data: bytes, cause: str) -> None:
    with pytest.raises(InputError, match=rf"report\.pdf .*{cause}"):
        read(reader, data)


def test_what_could_not_be_read_is_reported(reader: PdfReader) -> None:
    with pymupdf.open(stream=pdf(saying("Fine"), saying("Lost"))) as document:
        document.embfile_add("notes.txt", b"More")
        document.update_stream(document[1].get_contents()[0], b"not deflated", compress=False)
        document.xref_set_key(document[1].get_contents()[0], "Filter", "/FlateDecode")
        damage, attachment = read(reader, document.tobytes()).warnings
    assert "damaged on page 2" in damage
    assert "1 attached file" in attachment


def test_page_limits(reader: PdfReader) -> None:
    data = pdf(*[saying("Page")] * 3)
    with pytest.raises(InputError, match="3 pages, over the limit of 2"):
        read(reader, data, limits=Limits(max_pages=2))
    with pytest.raises(InputError, match="has no page 0"):
        reader.render(data, 0, name="report.pdf", long_side=100)


def test_a_killed_child_is_replaced(reader: PdfReader) -> None:
    data = pdf(saying("Again"))
    read(reader, data)
    psutil.Process(child_pid(reader)).kill()
    assert read(reader, data).pages[0].text == "Again"


@posix_only
def test_a_hung_child_is_killed_and_replaced() -> None:
    reader, data = PdfReader(timeout=2), pdf(saying("Again"))
    read(reader, data)
    hung = child_pid(reader)
    os.kill(hung, signal.SIGSTOP)
    with pytest.raises(InputError, match=r"report\.pdf held up the PDF parser for over 2 seconds"):
        read(reader, data)
    assert not psutil.pid_exists(hung)
    assert read(reader, data).pages[0].text == "Again"
    reader.close()


def test_a_noisy_child_that_keeps_crashing_costs_only_an_error(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "sitecustomize.py").write_text(
        "import os, pymupdf\n"
        "print('noise', end='', flush=True)\n"
        "pymupdf.Page.get_label = lambda page: print('noise', flush=True) or ''\n"
        "pymupdf.Page.get_pixmap = lambda *_, **__: os._exit(11)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    reader, data = PdfReader(), pdf(saying("Again"))
    with pytest.raises(InputError, match=r"report\.pdf crashed the PDF parser on page 1"):
        reader.render(data, 1, name="report.pdf", long_side=100)
    assert read(reader, data).pages[0].text == "Again"
    reader.close()


def test_the_child_ignores_the_working_directory_and_ends_with_its_parent(tmp_path: Path) -> None:
    (tmp_path / "pymupdf.py").write_text("raise SystemExit('shadowed')")
    (tmp_path / "a.pdf").write_bytes(pdf(saying("Hello")))
    script = (
        "import os; from proctor.ingest.pdf import PdfReader; reader = PdfReader();"
        "reader.render(open('a.pdf', 'rb').read(), 1, name='a.pdf', long_side=9);"
        "print(reader._idle[-1]._process.pid, flush=True); os._exit(0)"
    )
    pid = int(subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True).stdout)
    deadline = time.monotonic() + 10
    with pytest.raises(psutil.NoSuchProcess):
        while time.monotonic() < deadline:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                raise psutil.ZombieProcess(pid)
            time.sleep(0.05)


def test_threads_each_get_their_own_document(reader: PdfReader) -> None:
    texts = [f"Document {number}" for number in range(24)]
    files = [pdf(saying(text)) for text in texts]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda data: read(reader, data).pages[0].text, files)) == texts


def test_a_stored_file_is_loaded_once_for_all_its_pages(reader: PdfReader) -> None:
    data, loads = pdf(*[saying("Page")] * 4), []
    scan = Stored("scan", lambda: loads.append(1) or data)
    for number in range(1, 5):
        reader.render(scan, number, name="scan.pdf", long_side=50)
        reader.render(pdf(saying("Other")) if number == 2 else scan, 1, name="other.pdf", long_side=50)
    assert loads == [1]


def test_a_page_is_rendered_while_another_call_is_held_up(reader: PdfReader) -> None:
    data, started, released = pdf(saying("Page")), threading.Event(), threading.Event()
    slow = Stored("slow", lambda: (started.set(), released.wait(60), data)[-1])
    with ThreadPoolExecutor(1) as pool:
        held_up = pool.submit(reader.render, slow, 1, name="slow.pdf", long_side=40)
        started.wait(60)
        assert reader.render(data, 1, name="quick.pdf", long_side=40).size == (30, 40)
        assert not held_up.done()
        released.set()


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_gets_a_parser_of_its_own(reader: PdfReader) -> None:
    data = pdf(saying("Again"))
    read(reader, data)
    parents = child_pid(reader)
    if (fork := os.fork()) == 0:
        is_read = read(reader, data).pages[0].text == "Again" and child_pid(reader) != parents
        reader.close()
        os._exit(0 if is_read else 1)
    assert os.waitpid(fork, 0)[1] == 0
    assert (read(reader, data).pages[0].text, child_pid(reader)) == ("Again", parents)
