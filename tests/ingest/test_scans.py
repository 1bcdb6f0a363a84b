"""Scans, screenshots and PDFs that take OCR, through `Memory`."""

import io
import re

import pymupdf
import pytest
from PIL import Image, ImageDraw, ImageFont

from proctor import File, Policy
from proctor.errors import InputError
from proctor.ingest.images import open_image
from proctor.ingest.limits import Limits
from proctor.ingest.pdf.characters import confirmed, may_be_scrambled
from proctor.models.ocr import RapidOcr, TextBox

pytestmark = pytest.mark.slow

LETTER = ["Dear tenant, the boiler is old.", "Halden Heating comes on Friday.", "Leave the key with Marta."]
NEVER, ALWAYS = Policy(mode="never"), Policy(mode="always")


def sheet(lines, size=(460, 200)):
    image = Image.new("RGB", size, "white")
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((20, 20 + 50 * row), line, "black", ImageFont.load_default(22))
    return image


def saved(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def remembered(memory, data, name):
    added = memory.add(files=[File(data, name=name)], user="ana")
    assert (list(added.warnings), memory.flush()) == ([], [])
    return memory


def is_in_order(lines, text):
    return re.search(".*".join(map(re.escape, lines)), text, re.DOTALL) is not None


@pytest.mark.models
def test_every_page_of_a_tiff_is_read_and_can_be_attached(open_memory):
    second = sheet(["The deposit is 900 euros.", "It is due in March."], (400, 300))
    data = saved(sheet(LETTER), "TIFF", save_all=True, append_images=[second])
    memory = remembered(open_memory(ocr=RapidOcr()), data, "fax.tif")
    assert "Halden Heating" in memory.recall("Who repairs the boiler?", user="ana", policy=NEVER).text
    found = memory.recall("How much is the deposit?", user="ana", policy=Policy(mode="always", zoom=False))
    assert (found.evidence[0].page, "900 euros" in found.evidence[0].text) == (2, True)
    assert (found.images[0].page, found.images[0].size) == (2, (400, 300))


def test_a_tiff_is_held_to_the_limits_on_every_page(open_memory):
    data = saved(sheet([]), "TIFF", save_all=True, append_images=[sheet([], (900, 900))])
    with pytest.raises(InputError, match=r"fax\.tif has 2 pages, over the limit of 1"):
        remembered(open_memory(limits=Limits(max_pages=1)), data, "fax.tif")
    with pytest.raises(InputError, match=r"fax\.tif is over the limit of 100,000 pixels"):
        remembered(open_memory(limits=Limits(max_pixels=100_000)), data, "fax.tif")
    with pytest.raises(InputError, match=r"fax\.tif is truncated"):
        remembered(open_memory(), data[:-5000], "fax.tif")


def test_a_fax_gets_square_pixels():
    assert open_image(saved(sheet([]).convert("1"), "TIFF", dpi=(200, 100))).size == (460, 400)


@pytest.mark.models
@pytest.mark.parametrize("degrees", [90, 180, 270, 30])
def test_a_turned_scan_is_read_and_attached_upright(open_memory, degrees):
    turned = sheet(LETTER).rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    memory = remembered(open_memory(ocr=RapidOcr()), saved(turned), "letter.png")
    found = memory.recall("Who has the key?", user="ana", policy=ALWAYS)
    assert is_in_order(LETTER, found.text)
    assert all(abs(box.angle) < 3 for box in RapidOcr().read(open_image(found.images[0].data)))


@pytest.mark.models
def test_a_pdf_page_scanned_upside_down_is_read(open_memory):
    with pymupdf.open() as document:
        page = document.new_page(width=460, height=200)
        page.insert_image(page.rect, stream=saved(sheet(LETTER).rotate(180)))
        memory = remembered(open_memory(ocr=RapidOcr()), document.tobytes(), "letter.pdf")
    assert is_in_order(LETTER, memory.recall("Who has the key?", user="ana", policy=NEVER).text)


class BandOcr:
    """Reads each black band as an order, numbered by the band's length: right only at full size."""

    name = "bands"

    def read(self, image):
        dark = image.convert("L").point(lambda shade: 255 * (shade < 128))
        tops = [y for y in range(1, image.height) if dark.getpixel((30, y)) and not dark.getpixel((30, y - 1))]
        lengths = [dark.crop((0, y, image.width, y + 1)).getbbox()[2] for y in tops]
        return [
            TextBox(f"Order {length} was shipped", (0, y / image.height, 0.8, (y + 16) / image.height), 1.0)
            for y, length in zip(tops, lengths, strict=True)
        ]


def test_a_tall_screenshot_is_read_in_strips_and_the_right_one_is_attached(open_memory):
    image, places = Image.new("RGB", (1440, 10_000), "white"), {700 + n: 395 + 400 * n for n in range(24)}
    for length, y in places.items():  # every fifth lies across the edge of a strip
        ImageDraw.Draw(image).rectangle((0, y, length - 1, y + 15), "black")
    memory = remembered(open_memory(ocr=BandOcr()), saved(image), "orders.png")
    whole = memory.read("orders.png", user="ana").text
    assert re.findall(r"Order (\d+)", whole) == list(map(str, places))
    [strip] = memory.recall("Was order 717 shipped?", user="ana", policy=ALWAYS).images
    assert strip.clip[1] < places[717] / 10_000 < strip.clip[3] < strip.clip[1] + 0.2
    assert strip.size[0] > 700


def shifted(text, by=1):
    return re.sub("[a-zA-Z]", lambda letter: chr(ord(letter[0]) + by), text)


SENTENCES = [
    "The tenant shall pay the rent on the first day of each month, by transfer.",
    "Najemca zobowiązuje się płacić czynsz do dziesiątego dnia każdego miesiąca, przelewem.",
    "Der Mieter zahlt die Miete jeweils zum Ersten des Monats durch Überweisung.",
    "Kiracı kirayı her ayın ilk günü banka havalesi yoluyla ödemekle yükümlüdür.",
    "Vuokralainen maksaa vuokran jokaisen kuukauden ensimmäisenä päivänä.",
    "Người thuê nhà phải trả tiền thuê vào ngày đầu tiên của mỗi tháng bằng chuyển khoản.",
    "Арендатор вносит плату первого числа каждого месяца банковским переводом.",
]


@pytest.mark.parametrize("sentence", SENTENCES)
def test_real_languages_are_not_doubted(sentence):
    assert not may_be_scrambled(sentence)


@pytest.mark.parametrize("by", [-29, -1, 1, 2, 3, 5])
def test_shifted_letters_are_doubted(by):
    assert may_be_scrambled(shifted(" ".join([SENTENCES[0], *LETTER]), by))


def test_codes_that_ocr_sees_too_keep_their_exact_text():
    codes = "XQZ7-KJW0-VVXQ ZZJQ-WXK1-QJXZ\nKWXZ-QQJ9-XZVW JXQK-ZWV4-XXQZ"
    assert may_be_scrambled(codes)
    assert confirmed(codes, codes.replace("0", "O")) == codes


@pytest.mark.models
def test_a_pdf_whose_character_map_shifts_each_letter_is_read_by_ocr(open_memory):
    shift = "".join(f"<{code:02x}> <{code + 1:04x}>\n" for code in (*range(65, 91), *range(97, 123)))
    with pymupdf.open() as document:
        page = document.new_page(width=400, height=200)
        page.insert_text((20, 40), "\n\n".join(LETTER), fontsize=14)
        letters = document.get_new_xref()
        document.update_object(letters, "<<>>")
        ranges = "begincmap 1 begincodespacerange <00> <ff> endcodespacerange"
        document.update_stream(letters, f"{ranges} 52 beginbfchar\n{shift}endbfchar endcmap".encode())
        document.xref_set_key(page.get_fonts()[0][0], "ToUnicode", f"{letters} 0 R")
        data = document.tobytes()
    assert "cpjmfs" in pymupdf.open(stream=data)[0].get_text()
    text = remembered(open_memory(ocr=RapidOcr()), data, "letter.pdf").read("letter.pdf", user="ana").text
    assert is_in_order(LETTER, text) and "cpjmfs" not in text
