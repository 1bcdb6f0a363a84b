"""A large turn is written in many transactions, and is seen whole or not at all."""

import time
from contextlib import closing, contextmanager
from itertools import pairwise

import pytest
from sqlalchemy import Engine, event, func, select, update

from proctor import File
from proctor.maintenance.archive import Archive, export_archive
from proctor.maintenance.check import check
from proctor.maintenance.imports import import_archive
from proctor.storage import schema
from proctor.storage.turns.rows import PASSAGES_AT_ONCE, PATIENCE_SECONDS
from tests.disk import blobs
from tests.samples import photo

PASSAGES = 500
QUESTION = "Which nut is stored in the silo?"


class Killed(BaseException):
    pass


def add_large(memory, nut):
    text = "\n".join(f"Silo {number} stores {nut}. " + "It is dry. " * 33 for number in range(PASSAGES))
    files = [File(photo(), name="silo.png"), File(text.encode(), name="silos.txt")]
    memory.add("The register.", files, user="ana", session="s", id="t")


@contextmanager
def between_transactions(act):
    """Calls `act` with a count whenever this thread has committed, and has let go of the catalog."""
    state = {"committed": False, "acting": False, "count": 0}

    def committed(connection):
        state["committed"] = True

    def connected(connection):
        if state["committed"] and not state["acting"]:
            state.update(acting=True, count=state["count"] + 1)
            try:
                act(state["count"])
            finally:
                state.update(acting=False, committed=False)

    listeners = [("commit", committed), ("engine_connect", connected)]
    for name, listener in listeners:
        event.listen(Engine, name, listener)
    try:
        yield
    finally:
        for name, listener in listeners:
            event.remove(Engine, name, listener)


def count(memory, table):
    with memory.engine.store.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def seen(memory):
    """Which version of the turn each way of looking finds."""
    listed = {nut for nut in ("walnut", "pecan") for _ in memory.files(user="ana", matching=nut)}
    store = memory.engine.store
    owner = store.passages.owner("ana")
    return listed, len(memory.files(user="ana")), store.index.count(owner) if owner else 0


def test_a_reader_sees_the_old_turn_whole_and_then_the_new_one_whole(open_memory):
    writer, reader = open_memory(), open_memory()
    add_large(writer, "walnut")
    views, rows = [seen(reader)], [count(reader, schema.passages)]

    def look(_):
        views.append(seen(reader))
        rows.append(count(reader, schema.passages))

    with between_transactions(look):
        add_large(writer, "pecan")
    old, new = ({"walnut"}, 2, PASSAGES + 2), ({"pecan"}, 2, PASSAGES + 2)
    assert views == [old] * views.count(old) + [new] * views.count(new)
    assert max(abs(after - before) for before, after in pairwise(rows)) <= 2 * PASSAGES_AT_ONCE
    assert (rows[-1], "pecan" in reader.recall(QUESTION, user="ana").text) == (PASSAGES + 2, True)
    assert (count(reader, schema.owners), check(reader.engine.store)) == (1, [])
    assert writer.flush() == []


@pytest.fixture
def killed(open_memory):
    """A memory whose writer died half-way through a large turn."""
    memory = open_memory()
    memory.add("The silo is green.", user="ana", id="small")

    def die(_):
        if count(other, schema.passages) > PASSAGES_AT_ONCE:
            raise Killed

    other = open_memory()
    with pytest.raises(Killed), between_transactions(die):
        add_large(memory, "walnut")
    return other


def test_what_a_killed_writer_left_is_hidden_and_then_deleted(killed, open_memory, folder, tmp_path):
    store = killed.engine.store
    assert (seen(killed), check(store)) == ((set(), 0, 1), [])
    assert "walnut" not in killed.recall("What is in silos.txt?", user="ana").text
    export_archive(store, tmp_path / "all.zip")
    elsewhere = open_memory(tmp_path / "elsewhere")
    with closing(Archive(tmp_path / "all.zip")) as archive:
        import_archive(elsewhere.engine.store, archive)
    assert elsewhere.turns(user="ana") == killed.turns(user="ana")

    with store.database.write() as connection:
        connection.execute(update(schema.large_turns).values(touched=time.time() - PATIENCE_SECONDS - 1))
    store.turns.sweep_blobs()
    assert [count(killed, table) for table in (schema.passages, schema.sessions, schema.owners)] == [1, 1, 1]
    assert (blobs(folder), check(store)) == ([], [])


def test_forgetting_reaches_what_a_killed_writer_left(killed, folder):
    killed.forget(user="ana", id="t")
    killed.close()
    assert not any(b"walnut" in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_writer_starts_again_if_its_user_forgets_meanwhile(open_memory):
    writer, other, forgotten = open_memory(), open_memory(), []

    def forget_once(_):
        if not forgotten and count(other, schema.passages) > PASSAGES_AT_ONCE:
            forgotten.append(other.forget(user="ana", everything=True))

    with between_transactions(forget_once):
        add_large(writer, "pecan")
    assert (forgotten, seen(other), check(other.engine.store)) == ([0], ({"pecan"}, 2, PASSAGES + 2), [])


def test_a_forgotten_large_turn_leaves_no_row(memory, folder):
    add_large(memory, "walnut")
    assert memory.forget(user="ana", session="s") == 1
    tables = schema.passages, schema.turns, schema.sessions, schema.pictures, schema.terms, schema.large_turns
    assert ([count(memory, table) for table in tables], blobs(folder)) == ([0] * len(tables), [])
