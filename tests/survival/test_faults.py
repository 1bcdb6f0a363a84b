"""A clear error or a stated fallback, then recovery. Faults of the index, blobs and parser are tested beside them."""

import os
import resource
import struct
import sys
import zlib
from contextlib import contextmanager

import psutil
import pytest

from proctor import File, ProctorError
from proctor.maintenance.archive import export_archive
from proctor.maintenance.check import check
from proctor_benchmarks.faults.stand_ins import open_instant, warm_context
from proctor_benchmarks.speed.rig import text_pdf
from tests.disk import files_holding
from tests.fakes import RateLimitError, ScriptedChat
from tests.jobs import leave_one_attempt
from tests.samples import photo
from tests.survival.rich_store import manager

pytestmark = pytest.mark.slow


@contextmanager
def limited(kind, most):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (most, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def apart(body, *arguments):
    """A limit holds for a whole process, and pytest needs its own disk and memory."""
    child = warm_context().Process(target=body, args=arguments)
    child.start()
    child.join()
    assert child.exitcode == 0


def on_a_full_disk(folder):
    with open_instant(folder) as memory:
        memory.add("The code is walnut.", user="ana", id="before")
        store = memory.engine.store
        calls = [
            lambda: memory.add("The code is pecan.", user="ana", id="during"),
            lambda: memory.add(files=[photo()], user="ana", id="during"),
            lambda: memory.forget(user="ana", id="before"),
            memory.flush,
            lambda: export_archive(store, folder / "backup.zip"),
        ]
        errors = []
        with limited(resource.RLIMIT_FSIZE, 1_000):
            for call in calls:
                with pytest.raises(ProctorError) as failure:
                    call()
                errors.append(str(failure.value))
        with limited(resource.RLIMIT_FSIZE, 0):
            found = memory.recall("code", user="ana")
        assert "walnut" in found.text and "ledger" in " ".join(found.warnings)
        assert all("space" in error for error in errors), errors
        with limited(resource.RLIMIT_FSIZE, 4_000_000), pytest.raises(ProctorError, match=r"files at .* space"):
            memory.add(files=[photo() + bytes(5_000_000)], user="ana", id="during")  # room for the catalog only
        memory.add("The code is almond.", [photo()], user="ana", id="after")
        assert memory.flush() == []
        assert [turn.id for turn in memory.turns(user="ana")] == ["before", "after"]
        assert "walnut" in memory.recall("code", user="ana").text
        assert check(store) == []


def test_a_full_disk_is_explained_and_loses_nothing(folder):
    apart(on_a_full_disk, folder)


def past_the_limits(folder):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 100_000, 100_000, 8, 2, 0, 0, 0))
    bomb = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(10**6))) + chunk(b"IEND")
    with open_instant(folder) as memory:
        memory.add("Hello.", [photo()], user="ana", id="before")
        (folder / "huge.pdf").touch()
        os.truncate(folder / "huge.pdf", 8 * 2**30)
        inputs = [
            ("max_bytes", {"files": [folder / "huge.pdf"]}),
            ("max_pixels", {"files": [File(bomb, name="bomb.png")]}),
            ("max_pages", {"files": [File(text_pdf(5_001, lines_on_a_page=0), name="long.pdf")]}),
            ("max_text_bytes", {"messages": "word " * 4_000_000}),
        ]
        with limited(resource.RLIMIT_AS, psutil.Process().memory_info().vms + 256 * 2**20):
            for limit, arguments in inputs:
                with pytest.raises(ProctorError, match=limit):
                    memory.add(**arguments, user="ana")
        assert [turn.id for turn in memory.turns(user="ana")] == ["before"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_input_past_the_limits_is_refused_under_a_memory_cap(folder):
    apart(past_the_limits, folder)


def test_a_model_that_is_away_is_named_and_its_work_is_made_up(open_memory, vision):
    fault = RateLimitError("429")
    memory = open_memory(reader=(reader := ScriptedChat(fault)))
    memory.add("The code is walnut.", [photo()], user="ana")
    working, vision.replies = vision.replies, [fault]
    while "caption" not in [job.kind for job in memory.engine.store.queue.unfinished()]:
        memory.engine.worker.step()
    leave_one_attempt(memory)
    [job] = memory.flush()
    assert job.kind == "caption" and str(fault) in job.error
    assert memory.recall("code", user="ana").warnings
    with pytest.raises(ProctorError, match=f"try again later.*{fault}"):
        memory.ask("What is the code?", user="ana")
    vision.replies, reader.replies = working, ["The code is walnut."]
    assert memory.flush(retry=True) == []
    assert "red ball" in memory.turns(user="ana")[0].files[0].description
    assert memory.ask("What is the code?", user="ana").answered


def test_a_forgotten_user_is_in_no_file_whatever_was_made_of_their_words(rich, open_memory):
    assert files_holding(rich, "Zephyrine")
    with open_memory(manager=manager()) as memory, open_memory() as other:
        other.recall("Is my dog Zephyrine?", user="quillon")
        memory.forget(user="quillon", everything=True)
    assert [files_holding(rich, text) for text in ("Zephyrine", "zephyrin", "quillon", "green ball")] == [[]] * 4
    assert files_holding(rich, "Biscuit")


def test_forgotten_turns_leave_the_notes_entries_and_questions_that_quoted_them(rich, open_memory):
    with open_memory(manager=manager()) as memory:
        memory.forget(user="ana", id="dog")
        for user in ("ana", "quillon"):
            memory.forget(user=user, id="glacier")
        assert len(memory.turns(user="ana")) == 8
    assert [files_holding(rich, text) for text in ("called Biscuit", "dog is Biscuit", "glacier")] == [[]] * 3


@pytest.mark.parametrize("while_it_runs", [False, True])
def test_a_failed_jobs_error_does_not_keep_forgotten_words(open_memory, folder, while_it_runs):
    def refuse(messages):
        if while_it_runs:
            memory.forget(user="ana", id="zebrafish")
        return ValueError(f"Refused: {messages[-1].text}")

    memory = open_memory(summarizer=ScriptedChat(refuse))
    for id in ("zebrafish", "newts"):
        memory.add(f"I keep {id}.", user="ana", session="pets", id=id)
    leave_one_attempt(memory)
    assert ("changed since" if while_it_runs else "zebrafish") in memory.flush()[0].error
    memory.forget(user="ana", id="zebrafish")
    memory.close(wait=False)
    assert files_holding(folder, "zebrafish") == []
