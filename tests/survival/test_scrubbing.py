"""What is forgotten leaves the files, and its space is given back, whether or not the memory is closed."""

import subprocess
import sys
import time

import pytest
from sqlalchemy import select

from proctor import File
from proctor.storage import schema
from proctor.storage.database import snapshot
from tests.disk import files_holding

pytestmark = pytest.mark.slow

SECRET = "My pin is zebrafish."


def vectors_of(memory):
    with memory.engine.store.database.read() as connection:
        return connection.scalars(select(schema.passages.c.vector).where(schema.passages.c.text.contains(SECRET))).all()


def wait_until_gone(folder):
    deadline = time.monotonic() + 120
    while files_holding(folder, "zebrafish"):
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_text_and_vectors_leave_a_memory_that_stays_open_in_two_places(memory, open_memory, folder):
    memory.add(SECRET, user="ana", id="pin")
    memory.add("Hello.", user="ana")
    other = open_memory()
    assert "zebrafish" in other.recall("Is my pin zebrafish?", user="ana").text
    [vector] = vectors_of(memory)
    assert files_holding(folder, vector)
    memory.forget(user="ana", id="pin")
    wait_until_gone(folder)
    assert files_holding(folder, vector) == []


def test_a_long_read_puts_the_scrub_off_until_the_next_open(memory, open_memory, folder, caplog):
    memory.add(SECRET, user="ana", id="pin")
    with snapshot(open_memory().engine.store.database) as reading:
        reading.execute(select(schema.turns)).all()
        memory.forget(user="ana", id="pin")
        memory.close()
    assert files_holding(folder, "zebrafish") and "until it is next opened" in caplog.text
    open_memory()
    wait_until_gone(folder)


def test_an_exit_without_close_scrubs_too(open_memory, folder):
    with open_memory() as memory:
        memory.add(SECRET, user="ana", id="pin")
    still_open = open_memory()  # or SQLite's last close would empty the log by itself
    still_open.add(SECRET, user="ana", id="again")
    program = "import sys, pathlib, proctor.storage.store as s; s.Store(pathlib.Path(sys.argv[1])).forget('ana')"
    subprocess.run([sys.executable, "-c", program, folder], check=True)
    assert files_holding(folder, "zebrafish") == []


def test_space_is_given_back_after_replacing_and_forgetting(open_memory, folder):
    def size_after(versions=(), **forgotten):
        with open_memory(notes=False) as memory:
            for version in versions:
                text = "\n".join(f"Clause {n} of version {version} binds both parties." for n in range(1_100))
                memory.add(files=[File(text.encode(), name="terms.txt")], user="ana", id="terms")
            if forgotten:
                memory.forget(**forgotten)
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())

    empty, once = size_after(), size_after([0])
    assert size_after(range(1, 11)) - empty < 1.5 * (once - empty)
    assert size_after(user="ana", id="terms") - empty < 0.5 * (once - empty)
