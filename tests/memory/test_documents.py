"""Documents in a memory: recalled, read whole, forgotten and read again."""

import pytest

from proctor import File, InputError, Page, Policy, Reading
from proctor.costs.tokens import count_tokens
from proctor.maintenance.check import check
from proctor_graphs.files import refresh_files
from tests import office
from tests.samples import pdf, photo, scanned_pdf

CLAUSES = "\n\n".join(f"Clause {n}. The tenant shall keep room {n} clean, and  report damage." for n in range(1, 61))
POLISH = "Łódź żąda"


class Recipes:
    def read(self, file, limits):
        if file.is_named(".recipes"):
            return Reading(pages=[Page(text.upper()) for text in file.text.split("---")], mime="text/x-recipes")
        return None


class RawText:
    """Stores any file as the release stored HTML and e-mail."""

    def read(self, file, limits):
        return Reading(file.text, mime="text/plain")


def add(memory, name, data, user="ana", **options):
    return memory.add(files=[File(data.encode() if isinstance(data, str) else data, name=name)], user=user, **options)


def test_a_slide_is_cited_as_a_page_and_only_its_picture_is_ever_attached(memory):
    add(memory, "deck.pptx", office.slides(["Welcome"], ["The launch is in October", photo("blue")]))
    assert memory.flush() == []
    found = memory.recall("When is the launch?", user="ana")
    assert (found.evidence[0].name, found.evidence[0].page) == ("deck.pptx", 2)
    for question in ("What is on slide 2 of deck.pptx?", "Show me the page about the launch in October"):
        found = memory.recall(question, user="ana", policy=Policy(mode="always"))
        assert {image.name for image in found.images} <= {"deck.pptx/slide 2 image1.png"} and not found.warnings
    found = memory.recall("What does the blue ball look like?", user="ana", policy=Policy(mode="always"))
    assert [image.name for image in found.images] == ["deck.pptx/slide 2 image1.png"]


def test_an_attachment_is_found_by_its_own_name_and_goes_with_its_mail(memory):
    add(memory, "bill.eml", office.mail("See attached.", attachments={"invoice.pdf": pdf("Total 84 euros")}).as_bytes())
    assert "Total 84 euros" in memory.recall("What does invoice.pdf say?", user="ana").text
    assert "bill.eml/invoice.pdf" in memory.read("bill.eml", user="ana").text
    assert memory.read("invoice.pdf", user="ana").text == "Total 84 euros"
    memory.forget(user="ana", file="bill.eml")
    with pytest.raises(InputError, match="no file named"):
        memory.read("invoice.pdf", user="ana")


def test_read_gives_the_newest_text_as_it_was_written(memory):
    add(memory, "Lease.txt", CLAUSES, at="2025-02-01")
    add(memory, "Lease.txt", "An older draft.", at="2025-01-01")
    for name in ("Lease.txt", "lease.TXT", "lease"):
        content = memory.read(name, user="ana")
        assert (content.text, content.data, content.next_start) == (CLAUSES, CLAUSES.encode(), None)


@pytest.mark.parametrize("text", [CLAUSES, "字" * 900], ids=["clauses", "unbroken"])
def test_a_budget_cuts_the_text_and_says_how_to_go_on(memory, text):
    add(memory, "lease.txt", text)
    pieces, start = [], 0
    while start is not None:
        content = memory.read("lease.txt", user="ana", budget=200, start=start)
        assert count_tokens(content.text) <= 200
        piece, cut, note = content.text.partition("\n[Cut here")
        pieces.append(piece)
        start = content.next_start
        assert (f"start={start}.]" in note) if cut else start is None
    assert len(pieces) > 3 and "".join(pieces) == text


@pytest.mark.parametrize(("pages", "numbers"), [(2, [2]), ([3, 1], [1, 3]), (range(2, 9), [2, 3]), ("1, 3-", [1, 3])])
def test_some_pages(memory, pages, numbers):
    add(memory, "a.pdf", pdf("Text 1", "Text 2", "Text 3"))
    content = memory.read("a.pdf", user="ana", pages=pages)
    assert (content.text, content.pages) == ("\n\n".join(f"[Page {n}]\nText {n}" for n in numbers), 3)


def test_read_says_when_a_scan_is_still_to_be_read(memory):
    add(memory, "scan.pdf", scanned_pdf("Deposit 900"))
    assert "still being read" in memory.read("scan.pdf", user="ana").warnings[0]
    memory.flush()
    content = memory.read("scan.pdf", user="ana")
    assert "Deposit 900" in content.text and not content.warnings


def test_what_read_refuses(memory):
    add(memory, "lease.pdf", pdf("One", "Two"))
    add(memory, "lease.txt", CLAUSES)
    for name, options, cause in [
        ("rules.pdf", {}, "no file named 'rules.pdf'.*'lease.txt', 'lease.pdf'"),
        ("lease", {}, "Several files match"),
        ("lease.pdf", {"pages": 3}, "has 2 pages, so there is no page 3"),
        *(("lease.pdf", {"pages": pages}, "pages must be") for pages in (0, "two", "2-1", [], True, [1.0])),
        ("lease.txt", {"budget": 5}, "no room"),
        ("lease.txt", {"start": -1}, "start must be"),
    ]:
        with pytest.raises(InputError, match=cause):
            memory.read(name, user="ana", **options)


def test_another_users_file_is_read_only_if_it_is_shared(memory):
    add(memory, "rules.txt", "No pets.", user="firm")
    with pytest.raises(InputError, match="There are no files"):
        memory.read("rules.txt", user="ana")
    assert memory.read("rules.txt", user="ana", shared=["firm"]).text == "No pets."
    add(memory, "rules.txt", "My own rules.")
    assert memory.read("rules.txt", user="ana", shared=["firm"]).text == "My own rules."


def test_a_named_encoding_holds_whenever_the_file_is_read(memory):
    added = memory.add(files=[File(POLISH.encode("cp852"), name="a.txt", encoding="cp852")], user="ana")
    assert refresh_files(memory.engine.parts).warnings == added.warnings == []
    assert memory.read("a.txt", user="ana").text == memory.turns(user="ana")[0].files[0].description == POLISH


def test_what_ones_own_reader_made_outlives_it(open_memory):
    add(open_memory(file_readers=[Recipes()]), "cakes.recipes", "scones---flapjack")
    without = open_memory()
    assert "left as it is" in refresh_files(without.engine.parts).warnings[0]
    assert without.read("cakes.recipes", user="ana", pages=2).text == "[Page 2]\nFLAPJACK"


def test_files_that_were_stored_raw_are_read_again_in_place(open_memory):
    message = office.mail("The boiler is due on Friday.", attachments={"boiler.png": photo("blue")}).as_bytes()
    add(open_memory(file_readers=[RawText()]), "a.eml", message, messages="Keep this.", id="first")
    memory = open_memory()
    for _ in range(2):
        assert (refresh_files(memory.engine.parts).files, memory.flush()) == (1, [])
        [turn] = memory.turns(user="ana")
        assert (turn.id, turn.text) == ("first", "User: Keep this.")
        assert [(file.name, file.mime) for file in turn.files] == [
            ("a.eml", "message/rfc822"),
            ("a.eml/boiler.png", "image/png"),
        ]
        text = memory.recall("When is the boiler due, says a.eml?", user="ana").text
        assert "due on Friday" in text and "base64" not in text
        assert check(memory.engine.store) == []
