import io
from datetime import UTC, datetime

import pytest
from langchain_core.messages import HumanMessage
from PIL import Image

from proctor import File, Limits, ProctorError
from tests.disk import blobs
from tests.fakes import ScriptedChat, WordEmbeddings
from tests.samples import bar_chart, image_block, pdf, photo


def test_text_is_searchable_when_add_returns_and_no_picture_model_has_run(memory, vision, ocr, encoder):
    files = [File(photo(), name="toy.png", caption="A squeaky toy"), File(pdf("Rent is 900 euros."), name="lease.pdf")]
    added = memory.add([("user", "My dog is Biscuit."), ("assistant", "Noted.")], files, user="ana", id="t1")
    assert (added.id, added.warnings, added.usage.usd) == ("t1", [], 0)
    assert (vision.calls, ocr.images, encoder.images) == ([], [], [])
    for question, kind in [("dog Biscuit", "dialogue"), ("squeaky toy", "image"), ("rent euros", "page")]:
        assert memory.recall(question, user="ana").evidence[0].kind == kind


def test_turns_lists_what_is_stored_oldest_first(memory):
    memory.add("Later.", user="ana", id="b", at="2024-02-01")
    memory.add(
        HumanMessage("Hi.", name="Ana"), File(pdf("One", "Two"), name="a.pdf"), user="ana", session="s", at="2024-01-01"
    )
    first, second = memory.turns(user="ana")
    assert (first.session, first.at, first.text) == ("s", datetime(2024, 1, 1), "Ana: Hi.")
    assert [(file.name, file.mime, file.pages) for file in first.files] == [("a.pdf", "application/pdf", 2)]
    assert (second.id, second.session) == ("b", None)
    assert memory.turns(user="ana", session="s") == [first]


def test_adding_the_same_turn_again_changes_nothing(memory, embedder, vision):
    memory.add("Look.", [photo()], user="ana", id="t1")
    memory.flush()
    before, embedded = memory.turns(user="ana"), len(embedder.texts)
    memory.add("Look.", [photo()], user="ana", id="t1")
    memory.flush()
    assert (memory.turns(user="ana"), len(embedder.texts), len(vision.calls)) == (before, embedded, 1)


def test_other_content_under_the_same_id_replaces_the_turn_with_its_files_and_summary(memory, folder):
    memory.add("The code is walnut.", [photo("red")], user="ana", session="s", id="t1")
    memory.flush()
    memory.add("The code is pecan.", [photo("blue")], user="ana", session="s", id="t1")
    text = memory.recall("What is the code?", user="ana").text
    assert "pecan" in text
    assert "walnut" not in text
    assert [path.read_bytes() for path in blobs(folder)] == [photo("blue")]


def test_a_replaced_turn_keeps_its_place(memory):
    for id, text in [("a", "One."), ("b", "Two."), ("a", "Uno.")]:
        memory.add(text, user="ana", session="s", id=id, at="2024-01-01")
    assert [turn.text for turn in memory.turns(user="ana")] == ["User: Uno.", "User: Two."]


def test_turns_without_an_id_are_all_kept(memory):
    ids = [memory.add("Yes.", user="ana").id for _ in range(2)]
    assert [turn.id for turn in memory.turns(user="ana")] == ids


def test_a_time_keeps_its_zone(memory):
    memory.add("The ferry docked.", user="ana", at="2024-05-24T00:30+02:00")
    assert memory.turns(user="ana")[0].at == datetime(2024, 5, 23, 22, 30, tzinfo=UTC)
    assert "2024-05-24" in memory.recall("When is my ferry?", user="ana").text


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "GIF", "TIFF", "BMP"])
def test_an_image_is_told_by_its_content(memory, format):
    memory.add(files=[File(photo("blue", format=format), name="notes.txt")], user="ana")
    assert memory.flush() == []
    [file] = memory.turns(user="ana")[0].files
    assert (file.mime, file.description) == (f"image/{format.lower()}", "Photo: A blue ball on gravel.")


def test_a_rotated_photo_is_sent_upright(memory):
    exif, turned = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.open(io.BytesIO(photo())).save(turned, "JPEG", exif=exif)
    memory.add(files=[turned], user="ana")
    [image] = memory.recall("What colour is in the photo?", user="ana").images
    assert Image.open(io.BytesIO(image.data)).size == image.size == (360, 480)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_text_file_reads_the_same_in_any_encoding(memory, encoding):
    memory.add(files=[File("The café’s crème brûlée costs €7.".encode(encoding), name="menu.md")], user="ana")
    best = memory.recall("creme brulee", user="ana").evidence[0]
    assert (best.name, best.text) == ("menu.md", "The café’s crème brûlée costs €7.")


def test_an_image_in_both_the_message_and_the_files_is_kept_once_under_its_name(memory):
    memory.add([("user", [image_block(photo())])], [File(photo(), name="toy.png")], user="ana")
    assert [file.name for file in memory.turns(user="ana")[0].files] == ["toy.png"]


def test_a_path_in_a_message_is_read_only_on_request(open_memory, tmp_path):
    (tmp_path / "toy.png").write_bytes(photo())
    message = [("user", [{"type": "image", "url": (tmp_path / "toy.png").as_uri()}])]
    wary = open_memory()
    assert "fetch" in wary.add(message, user="ana").warnings[0]
    assert wary.turns(user="ana") == []
    trusting = open_memory(fetch=True)
    trusting.add(message, user="ana")
    assert [file.mime for file in trusting.turns(user="ana")[0].files] == ["image/png"]


def test_a_chart_keeps_each_value_with_its_label(filled):
    best = filled.recall("What was revenue in the East?", user="ana").evidence[0]
    assert (best.kind, best.name) == ("chart", "revenue.png")
    assert all(line in best.text for line in ("North: 42", "South: 17", "East: 65", "West: 28"))
    assert filled.costs().by_step["caption"].count == 2  # the two photos


def test_a_capable_vision_model_transcribes_charts(open_memory):
    memory = open_memory(vision=ScriptedChat("Revenue, bar chart\nNorth | 2024: 42"))
    memory.add(files=[bar_chart()], user="ana")
    memory.flush()
    assert "North | 2024: 42" in memory.recall("Revenue in the North", user="ana").evidence[0].text


def test_a_protected_pdf_is_read_with_its_password(memory):
    memory.add(files=[File(pdf("The vault is in Basel.", password="sesame"), password="sesame")], user="ana")
    assert memory.recall("Where is the vault?", user="ana").evidence[0].text == "The vault is in Basel."


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: photo()[:5_000], "truncated|damaged"),
        (lambda: pdf("Text")[:300], "truncated"),
        (lambda: b"PK\x03\x04" + bytes(100), "not supported"),
        (lambda: pdf("Text", password="sesame"), "password"),
        (lambda: pdf("1", "2", "3"), "max_pages"),
        (lambda: photo(size=(2_000, 200), format="JPEG"), "max_pixels"),
        (lambda: b"word " * 200_000, "max_bytes"),
    ],
    ids=["empty", "cut image", "cut pdf", "zip", "locked", "pages", "pixels", "bytes"],
)
def test_a_bad_file_is_named_and_nothing_of_its_turn_is_stored(open_memory, folder, make, cause):
    memory = open_memory(limits=Limits(max_pages=2, max_pixels=300_000, max_bytes=900_000))
    memory.add("The original.", user="ana", id="t1")
    with pytest.raises(ProctorError, match=rf"upload\.bin.*({cause})"):
        memory.add("A replacement.", [photo(), File(make(), name="upload.bin")], user="ana", id="t1")
    assert [turn.text for turn in memory.turns(user="ana")] == ["User: The original."]
    assert blobs(folder) == []


def test_a_failing_embedder_stores_nothing(open_memory, folder):
    class Offline(WordEmbeddings):
        def embed_documents(self, texts):
            raise OSError("no route")

    memory = open_memory(embedder=Offline())
    with pytest.raises(ProctorError, match="no route"):
        memory.add("Hello.", [photo()], user="ana")
    assert (memory.turns(user="ana"), blobs(folder)) == ([], [])
