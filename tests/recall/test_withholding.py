"""A credential that was not asked for stays out, by every way in."""

from proctor import File, Policy
from tests.fakes import ScriptedChat
from tests.samples import photo

SECRET = "The router admin password is Zx9!kq77Tr."


def test_a_stored_mail_does_not_bring_one_to_a_pasted_mail(memory):
    memory.add("Yoga is on Tuesdays.", [File(f"Subject: Router\n\n{SECRET}\n".encode(), name="note.eml")], user="ana")
    memory.flush()
    assert "Zx9" not in memory.recall("Make this email more polite: hi Bob, lunch is off", user="ana").text
    assert "Zx9" in memory.recall("What does note.eml say?", user="ana").text


def test_escalation_does_not_bring_one_back(open_memory):
    memory = open_memory(vision=ScriptedChat(f"A red sticky note. {SECRET}"))
    memory.add("fyi", [photo("red")], user="ana")
    memory.add("My dog Rex wears a collar.", user="ana")
    memory.flush()
    found = memory.recall("What colour is my dog's collar in the photo?", user="ana", policy=Policy(mode="always"))
    assert ("Zx9" in found.text, found.images) == (False, [])


def test_the_gap_that_one_leaves_is_marked(memory):
    walk = "We walked along the river and looked at herons for a long while. " * 8
    memory.add(f"{walk}\n\nThe wifi password is Zx9!kq77Tr. " + "And so to bed, tired out. " * 6, user="ana")
    text = memory.recall("When was my walk with Maria and Tom near Lisbon?", user="ana").text
    assert "herons" in text and "[...]" in text and "Zx9" not in text


def test_a_memory_that_holds_only_one_is_not_called_empty(memory):
    memory.add(SECRET, user="ana")
    found = memory.recall("When is yoga?", user="ana")
    assert (found.text, found.reason) == ("", "nothing_relevant")
