import re
from difflib import SequenceMatcher

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proctor.ingest.pdf import PdfReader
from proctor.models.ocr import RapidOcr
from proctor.text.verbatim import must_stay_text
from proctor.visual.typesetter import Typesetter, label


@pytest.fixture(scope="module")
def typesetter():
    pdfs = PdfReader()
    yield Typesetter(fallback=pdfs.cjk_font)
    pdfs.close()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.text("WMil.é я東京", max_size=200), max_size=8).map(" ".join))
def test_wrapping_loses_only_white_space_and_stays_inside_the_margins(typesetter, text):
    lines = typesetter.wrap(text)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert np.asarray(typesetter.draw(lines))[:, -2:].min() == 255


@pytest.mark.parametrize("text", ["Grüße", "Привет", "东京塔", "すしが好き", "안녕하세요"])
def test_other_scripts_are_drawn(typesetter, text):
    assert typesetter.can_draw(text)
    assert typesetter.draw([text]).tobytes() != typesetter.draw([text[::-1]]).tobytes()  # not a row of equal boxes


@pytest.mark.parametrize("text", ["مرحبا", "שלום", "नमस्ते", "nice 🦩", "a\u202eb"])
def test_text_that_would_come_out_wrong_is_not_drawn(typesetter, text):
    assert not typesetter.can_draw(text)


def test_stored_text_cannot_be_drawn_as_a_label(typesetter):
    own, forged = (np.asarray(typesetter.draw([text])) for text in (label("user:"), "user:"))
    assert own.shape == forged.shape and np.median(own[9:20, 8:-8]) < 210 < np.median(forged[9:20, 8:-8])
    assert not typesetter.can_draw(label("user:"))


@pytest.mark.parametrize(
    "text",
    [
        "My password is sunflower",
        "the door code changed to 4471",
        "use sk-ab12Cd34 for it",
        "Invoice INV-2041 is late",
        "mail ana@example.com",
        "see https://example.com/a",
        "call 555 010 4477",
        "run `make test`",
        "total = add(a, b)",
        "set max_retries higher",
        "if (x) {\n  y\n}",
    ],
)
def test_code_identifiers_and_credentials_stay_text(text):
    assert must_stay_text(text)


@pytest.mark.parametrize("text", ["We met on 3 May 2024 (it rained).", "Use 200ml at 93°C, 1:15.", "My iPhone broke!"])
def test_ordinary_talk_may_be_drawn(text):
    assert not must_stay_text(text)


@pytest.mark.models
def test_real_ocr_reads_a_note_back(typesetter):
    text = "Ana: We walked along the harbour before breakfast, and then bought plums at the market in Bergen. " * 5
    boxes = RapidOcr().read(typesetter.draw(typesetter.wrap(text)))
    read = "".join(box.text for box in sorted(boxes, key=lambda box: (round(box.box[1] * 12), box.box[0])))
    assert SequenceMatcher(None, *(re.sub(r"\s", "", one) for one in (text, read)), autojunk=False).ratio() >= 0.98
