"""Importing, listing, large turns and forgetting a file, on every back end."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from proctor import File, InputError
from proctor.maintenance.check import check
from tests.storage.test_large_turns import QUESTION, add_large

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")


def test_a_chat_is_imported_listed_and_corrected(open_host):
    writer, reader = open_host(), open_host()
    chat = [
        ("user", "The gate code is walnut."),
        ("assistant", "Noted."),
        ("user", "I like tea."),
        ("assistant", "Good."),
    ]
    for _ in range(2):
        writer.add_history(chat, user="ana", session="s", metadata={"site": "north"})
    writer.add("My lease.", [File(b"The rent is 900.", name="lease.txt")], user="ana", session="s", id="lease")
    assert writer.flush() == []
    assert "tea" in reader.turns(user="ana", where={"site": "north"}, limit=1, newest_first=True)[0].text
    assert [file.turn for file in reader.files(user="ana", matching="rent")] == ["lease"]
    assert writer.forget(user="ana", id=[turn.id for turn in reader.turns(user="ana", matching="gate code")]) == 1
    assert writer.forget(user="ana", file="lease.txt") == 1
    text = reader.recall("The gate code, the rent and my lease", user="ana").text
    assert [word in text for word in ("walnut", "900", "My lease")] == [False, False, True]
    assert check(writer.engine.store) == []


def test_a_large_turn_is_replaced_and_forgotten(open_host):
    writer, reader = open_host(), open_host()
    for nut, other in [("walnut", "pecan"), ("pecan", "walnut")]:
        add_large(writer, nut)
        text = reader.recall(QUESTION, user="ana").text
        assert (nut in text, other in text) == (True, False)
    assert writer.forget(user="ana", id="t") == 1
    assert (reader.recall(QUESTION, user="ana").evidence, check(writer.engine.store)) == ([], [])


def test_a_long_tag_is_stored_or_refused_before_anything_is_written(open_host):
    def chinese(length):
        return "".join(chr(random.Random(f"{length} {place}").randrange(0x4E00, 0x9FFF)) for place in range(length))

    memory, longest = open_host(), {chinese(26): chinese(400)}
    memory.add("Hello.", user=chinese(426), tags=longest)
    assert memory.costs(tags=longest).count == 1
    too_long = {"topic": chinese(512)}
    if memory.engine.store.database.embedded:
        memory.add("Hello.", user="ana", tags=too_long)
        assert memory.costs(tags=too_long).count == 1
        return
    for call in (memory.add, memory.recall):
        with pytest.raises(InputError, match="tag topic takes 1,541 bytes"):
            call("Hello.", user="ana", tags=too_long)
    assert memory.turns(user="ana") == []


@pytest.mark.services
@pytest.mark.parametrize("option", ["", "?prepare_threshold=None"])
def test_a_catalog_works_behind_pgbouncer(pgbouncer, open_memory, tmp_path, option):
    memory = open_memory(catalog=pgbouncer + option, blobs=tmp_path.as_uri())

    def converse(user):
        for number in range(10):
            memory.add(said := f"Parcel {number} has {number} stamps.", user=user, id=str(number))
            assert said in memory.recall(said, user=user).text
        return memory.forget(user=user, id=["0", "1"])

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(converse, ["ana", "ben", "cai"])) == [2, 2, 2]
    assert (memory.flush(), check(memory.engine.store)) == ([], [])


def test_a_reply_follows_its_source(open_host):
    writer, reader, asked = open_host(), open_host(), "What is my gate code?"
    writer.add("My gate code is 4821.", user="firm", id="code")
    found = reader.recall(asked, user="ana", shared="firm")
    reader.add([("user", asked), ("assistant", "It is 4821. Mind the step.")], user="ana", id="reply", recalled=found)
    assert "4821" not in reader.recall("Which code did you tell me?", user="ana").text
    assert writer.forget(user="firm", id="code").edited == [("ana", "reply")]
    assert reader.turns(user="ana")[0].text == f"User: {asked}\nAssistant: Mind the step."
    assert check(writer.engine.store) == []
