import io
import shutil
from decimal import Decimal

import pytest
from PIL import Image

from proctor import File, Policy
from tests.disk import blobs
from tests.fakes import colour_of, images_in
from tests.samples import bar_chart, pdf, photo

TEXTUAL = "Where does my sister live?"
VISUAL = "What is in the background of the beach photo?"
SEVERAL = "What is behind the ball in each of my photos?"


@pytest.mark.parametrize("question", [TEXTUAL, "How many welders were hired?", "What was revenue in the East?"])
def test_the_text_path_reads_no_blob_and_no_pixels(filled, vision, ocr, encoder, folder, question):
    shutil.rmtree(folder / "blobs")
    found = filled.recall(question, user="ana")
    assert (found.escalated, found.reason, found.usage.image_tokens) == (False, "text_sufficient", 0)
    assert found.warnings == []
    assert (vision.calls, ocr.images, encoder.images) == ([], [], [])
    assert question != TEXTUAL or encoder.queries == []


def test_a_visual_question_gets_the_one_right_picture_beside_its_words(filled):
    found = filled.recall(VISUAL, user="ana")
    [image] = found.images
    assert (found.escalated, found.reason) == (True, "visual_detail")
    assert (image.turn, image.kind, image.name, image.page) == ("blue", "image", "IMG_2042.png", None)
    assert "2024-03-02 IMG_2042.png (attached image 1)\n> Photo: Found at the beach" in found.text
    assert found.to_message().text == found.text
    assert [colour_of(sent) for sent in images_in([found.to_message()])] == ["blue"]


def test_a_picture_that_no_words_describe_is_found_by_how_it_looks(memory, vision):
    vision.replies = ["A ball."]
    for colour in ("red", "green", "blue"):
        memory.add(files=[photo(colour)], user="ana", id=colour)
    memory.flush()
    assert memory.recall("What is behind the green ball?", user="ana").images[0].turn == "green"


def test_a_figure_is_sent_as_its_page(memory):
    memory.add(files=[File(pdf("Preface.", ("Revenue is charted below.", bar_chart())), name="q3.pdf")], user="ana")
    memory.flush()
    [image] = memory.recall("What colour are the bars in the revenue figure?", user="ana").images
    assert (image.kind, image.name, image.page) == ("page", "q3.pdf", 2)


def test_a_picture_not_yet_read_can_be_attached(memory):
    memory.add("Here is my new toy.", [photo()], user="ana")
    found = memory.recall("What colour is my new toy?", user="ana")
    assert [colour_of(image.data) for image in found.images] == ["red"]
    assert "still being read" in found.warnings[0]


@pytest.mark.parametrize(
    ("question", "policy", "count", "reason"),
    [
        (VISUAL, Policy(mode="never"), 0, "policy_never"),
        (VISUAL, Policy(max_images=0), 0, "policy_never"),
        (VISUAL, Policy(threshold=0), 0, "text_sufficient"),
        (VISUAL, Policy(max_usd_per_question="0.00001"), 0, "cost_cap"),
        (VISUAL, Policy(max_usd_per_question=1), 1, "visual_detail"),
        (TEXTUAL, Policy(mode="always"), 1, "policy_always"),
        (SEVERAL, Policy(), 2, "visual_detail"),
        (SEVERAL, Policy(max_images=1), 1, "visual_detail"),
    ],
)
def test_the_policy_decides_what_is_attached(filled, question, policy, count, reason):
    found = filled.recall(question, user="ana", policy=policy)
    assert (len(found.images), found.reason) == (count, reason)


def test_a_cost_cap_admits_as_many_pictures_as_it_covers(filled):
    cap = filled.recall(SEVERAL, user="ana").usage.usd - Decimal("0.0002")
    found = filled.recall(SEVERAL, user="ana", policy=Policy(max_usd_per_question=cap))
    assert len(found.images) == 1
    assert found.usage.usd <= cap


def test_a_cost_cap_is_never_passed_by_the_words_that_come_with_a_picture(filled):
    cap = filled.recall(VISUAL, user="ana").usage.usd - Decimal("0.000001")
    assert filled.recall(VISUAL, user="ana", policy=Policy(max_usd_per_question=cap)).usage.usd <= cap


def test_a_cost_cap_with_an_unknown_price_rules_pictures_out(open_filled):
    found = open_filled(price_as="in-house", policy=Policy(max_usd_per_question=1)).recall(VISUAL, user="ana")
    assert (found.images, found.reason) == ([], "cost_cap")
    assert "prices=" in found.warnings[0]


def test_a_picture_is_no_larger_than_the_policy_allows(filled):
    [image] = filled.recall(VISUAL, user="ana", policy=Policy(max_image_side=128)).images
    assert Image.open(io.BytesIO(image.data)).size == image.size == (128, 96)


def test_lost_files_leave_the_text_and_a_warning(filled, folder):
    shutil.rmtree(folder / "blobs")
    found = filled.recall(VISUAL, user="ana")
    assert (found.images, found.evidence[0].turn) == ([], "blue")
    assert "IMG_2042.png is missing or damaged" in found.warnings[0]


def test_adding_a_damaged_file_again_mends_it(memory, folder):
    memory.add(files=[photo()], user="ana", id="t1")
    blobs(folder)[0].write_bytes(b"rot")
    assert "Add the file again" in memory.recall(VISUAL, user="ana").warnings[-1]
    memory.add(files=[photo()], user="ana", id="t1")
    assert [colour_of(image.data) for image in memory.recall(VISUAL, user="ana").images] == ["red"]
