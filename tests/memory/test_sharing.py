"""One memory, shared by users, threads and coroutines."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage

from proctor import File, Policy, ProctorError
from tests.disk import blobs
from tests.fakes import ScriptedChat
from tests.samples import image_block, photo


@pytest.mark.parametrize(
    "question",
    [
        "Where does Marta live?",
        "What colour is IMG_2041.png?",
        "What is on page 2 of annual_report.pdf?",
        "Summarise our chats",
        [("user", [image_block(photo("red"))])],
    ],
    ids=["words", "file", "page", "summary", "image"],
)
def test_no_kind_of_question_reaches_another_users_memory(filled, question):
    filled.add("I like tea.", [File(photo("green"), name="mine.png")], user="ben", session="home", id="dog")
    filled.flush()
    found = filled.recall(question, user="ben", policy=Policy(mode="always"))
    assert {item.name for item in [*found.evidence, *found.images]} <= {None, "mine.png"}
    assert not any(word in found.text for word in ("Marta", "Biscuit", "IMG_2041", "welders"))


def test_one_users_words_do_not_move_anothers_ranking(filled):
    before = filled.recall("Where does my sister Marta live?", user="ana").evidence
    filled.add([("user", f"Marta {number}") for number in range(50)], user="ben")
    assert filled.recall("Where does my sister Marta live?", user="ana").evidence == before


@pytest.mark.slow
def test_threads_add_recall_and_forget_the_same_file_at_once(open_memory, folder):
    memory = open_memory(background=True)

    def live(user):
        for number in range(4):
            memory.add(f"{user} bought toy {number}.", [photo()], user=user, id=str(number))
            found = memory.recall("What colour is the toy in the photo?", user=user)
            assert [image.turn for image in found.images] == [str(number)]
            assert found.text.count("bought") == found.text.count(f"{user} bought")
            if number < 3:
                assert memory.forget(user=user, id=str(number)) == 1

    users = ["ana", "ben", "cy", "di"]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(live, users))
    assert memory.flush() == []
    assert [turn.id for user in users for turn in memory.turns(user=user)] == ["3"] * 4
    assert (len(blobs(folder)), memory.costs().queries) == (1, 16)


def test_a_closed_memory_says_so(memory):
    memory.close()
    memory.close()
    for use in (
        lambda: memory.add("Hi", user="ana"),
        lambda: memory.recall("Hi", user="ana"),
        memory.costs,
        memory.flush,
    ):
        with pytest.raises(ProctorError, match="closed"):
            use()


async def test_every_method_has_an_async_twin(open_memory):
    reply = AIMessage("", usage_metadata={"input_tokens": 5, "output_tokens": 2, "total_tokens": 7})
    async with open_memory(reader=ScriptedChat("Lisbon.")) as memory:
        await asyncio.gather(*(memory.aadd("Marta lives in Lisbon.", user="ana", id="t1") for _ in range(3)))
        assert await memory.aflush() == []
        assert [turn.id for turn in await memory.aturns(user="ana")] == ["t1"]
        found = await memory.arecall("Where is Marta?", user="ana")
        assert (await memory.areport_usage(found, reply)).tokens == 7
        assert (await memory.aask("Where is Marta?", user="ana")).text == "Lisbon."
        assert (await memory.acosts()).tokens == 117
        assert await memory.aforget(user="ana", id="t1") == 1


async def test_a_slow_reader_leaves_the_event_loop_free(open_memory):
    reading, go_on = threading.Event(), threading.Event()
    memory = open_memory(reader=ScriptedChat(lambda _: reading.set() or (go_on.wait(60) and "Lisbon.")))
    await memory.aadd("Marta lives in Lisbon.", user="ana")
    asking = asyncio.create_task(memory.aask("Where is Marta?", user="ana"))
    assert await asyncio.to_thread(reading.wait, 60)
    assert not asking.done()
    go_on.set()
    assert (await asking).text == "Lisbon."
