"""Showing a user what is kept, and removing what they point at."""

import pytest

from proctor import File, InputError
from proctor.maintenance.check import check
from tests.disk import blobs
from tests.samples import pdf, photo

LEASE = pdf("The rent is 900 euros, paid to Quillfeather.")


def ids(turns):
    return "".join(turn.id for turn in turns)


@pytest.fixture
def kept(memory):
    said = ["The door code is 4821.", "I changed the codes of both doors.", "What category is the door?", "So be it."]
    for day, (id, text) in enumerate(zip("abcd", said, strict=True), 1):
        memory.add(text, user="ana", session="s", id=id, at=f"2024-01-0{day}")
    files = [File(LEASE, name="lease.pdf", caption="From Quillfeather"), File(photo(), name="flat.png")]
    memory.add("Here is my flat.", files, user="ana", session="s", id="e", at="2024-01-05")
    memory.add("The door code is 1111.", File(b"Rent is due.", name="lease.pdf"), user="ben", id="x")
    memory.flush()
    return memory


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"limit": 2}, "ab"),
        ({"limit": 2, "offset": 4}, "e"),
        ({"offset": 9}, ""),
        ({"limit": 2, "newest_first": True}, "ed"),
        ({"matching": "door", "offset": 1, "limit": 1}, "b"),
        ({"matching": "DOOR CODE"}, "ab"),
        ({"matching": "cat"}, ""),
        ({"matching": "be it"}, "d"),
        ({"matching": "user"}, ""),
        ({"matching": "quillfeather"}, "e"),
        ({"matching": "lease.pdf"}, "e"),
        ({"matching": "1111"}, ""),
        ({"matching": "%"}, ""),
    ],
)
def test_turns_come_in_pages_and_by_phrase(kept, options, expected):
    assert ids(kept.turns(user="ana", **options)) == expected


def test_files_are_listed_with_their_turn(kept):
    lease, flat = kept.files(user="ana")
    assert (lease.name, lease.turn, lease.at.day, lease.pages, flat.mime) == ("lease.pdf", "e", 5, 1, "image/png")
    assert kept.files(user="ana", matching="rent") == [lease]
    assert kept.files(user="ana", newest_first=True, limit=1) == [flat]
    assert kept.files(user="nobody") == []


def test_each_listed_file_can_be_fetched(memory):
    for site in ("north", "south"):
        memory.add(files=[File(site.encode(), name="plan.txt")], user="ana", metadata={"site": site})
    fetched = [memory.read(file.name, user="ana", id=file.turn).data for file in memory.files(user="ana")]
    assert fetched == [b"north", b"south"]
    assert memory.read("plan.txt", user="ana", where={"site": "north"}).text == "north"


def test_what_a_phrase_matches_can_be_forgotten(kept):
    assert kept.forget(user="ana", id=[turn.id for turn in kept.turns(user="ana", matching="door code")]) == 2
    assert ids(kept.turns(user="ana")) == "cde"


def test_an_empty_list_forgets_nothing(kept):
    assert kept.forget(user="ana", id=[]) == 0
    assert ids(kept.turns(user="ana")) == "abcde"


def test_forgetting_a_file_leaves_the_rest_of_its_turn(kept, folder):
    assert kept.forget(user="ana", file="lease.pdf") == 1
    turn = kept.turns(user="ana")[-1]
    assert (turn.text, [file.name for file in turn.files]) == ("User: Here is my flat.", ["flat.png"])
    for question in ("What is the rent in lease.pdf?", "Summarise our chats"):
        assert not any(word in kept.recall(question, user="ana").text for word in ("900", "lease"))
    assert len(kept.files(user="ben")) == 1
    assert LEASE not in [blob.read_bytes() for blob in blobs(folder)]
    assert check(kept.engine.store) == []
    kept.close()
    assert not any(b"Quillfeather" in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_name_means_every_upload_unless_a_turn_is_given(memory):
    for id in "abc":
        memory.add(files=[File(f"Version {id}.".encode(), name="notes.txt")], user="ana", id=id)
    assert memory.forget(user="ana", file="notes.txt", id="b") == 1
    assert ids(memory.turns(user="ana")) == "ac"
    assert [memory.forget(user="ana", file=name) for name in ("%", "notes.txt", "notes.txt")] == [0, 2, 0]
    assert memory.turns(user="ana") == []


def test_adding_the_turn_again_brings_a_forgotten_file_back(memory):
    memory.add("Look.", [File(LEASE, name="lease.pdf")], user="ana", id="t")
    memory.forget(user="ana", file="lease.pdf")
    memory.add("Look.", [File(LEASE, name="lease.pdf")], user="ana", id="t")
    assert len(memory.files(user="ana")) == 1


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"limit": -1}, "0 or more"),
        ({"offset": "2"}, "0 or more"),
        ({"matching": " "}, "a phrase"),
        ({"page": 2}, "offset"),
    ],
)
def test_a_bad_option_is_explained(memory, options, hint):
    with pytest.raises(InputError, match=hint):
        memory.turns(user="ana", **options)
