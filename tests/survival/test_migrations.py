"""The machinery of migrations, with steps that do what later formats may, on what the first release stored."""

import multiprocessing
import os
import signal
import time
from contextlib import closing

import pytest
from sqlalchemy import URL, Column, Integer, Text, inspect, text

from proctor.errors import StoreError
from proctor.maintenance.archive import Archive
from proctor.maintenance.check import check
from proctor.maintenance.imports import import_archive
from proctor.storage.database import Database
from proctor.storage.format import FORMAT, stored_format
from proctor.storage.migrations.operations import altered
from proctor.storage.migrations.upgrade import Step, load_step, prepare, step_names
from proctor.storage.store import CATALOG_FILE
from tests.backends.conftest import on_services
from tests.survival.kept import kept_file, restore_on, unpack_store

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")]

CHILDREN = ("turns", "files", "pictures", "passages", "derivations")
fork = multiprocessing.get_context("fork")


@pytest.fixture(params=["sqlite", on_services("postgres")])
def url(request, folder):
    if request.param == "postgres":
        return restore_on(request.getfixturevalue("postgres"), folder)["catalog"]
    unpack_store(folder)
    return URL.create("sqlite", database=str(folder / CATALOG_FILE))


@pytest.fixture
def database(url):
    with closing(Database(url)) as opened:
        yield opened


def migrate(database, **hooks):
    """Today's steps, and then one more."""
    prepare(database, [*step_names(), "next"], lambda name: Step(**hooks) if name == "next" else load_step(name))


def query(database, sql):
    with database.read() as connection:
        return connection.scalars(text(sql)).all()


def state(database):
    with database.read() as connection:
        found = inspect(connection)
        columns = {table: [column["name"] for column in found.get_columns(table)] for table in found.get_table_names()}
        return stored_format(connection), columns, counts(database)


def counts(database):
    return [query(database, f"SELECT count(*) FROM {table}") for table in CHILDREN]


def rebuild_turns(op):
    op.add_column("turns", Column("mood", Text))
    op.execute("UPDATE turns SET mood = 'calm'")
    with altered(op, "turns") as turns:
        turns.alter_column("mood", nullable=False)


def test_a_rebuilt_table_keeps_its_children_its_cascades_and_its_used_keys(database):
    with database.write() as connection:
        highest = connection.scalar(text("DELETE FROM turns WHERE id = 'late' RETURNING key"))
    before = counts(database)
    migrate(database, upgrade_tables=rebuild_turns)
    assert (counts(database), set(query(database, "SELECT mood FROM turns"))) == (before, {"calm"})
    with database.write() as connection:
        names = ", ".join(it["name"] for it in inspect(connection).get_columns("turns") if it["name"] not in "key id")
        copy = f"INSERT INTO turns (id, {names}) SELECT 'new', {names} FROM turns WHERE id = 'dog' RETURNING key"
        assert connection.scalar(text(copy)) > highest
        connection.execute(text("DELETE FROM turns"))
    assert query(database, "SELECT key FROM files") == []


def test_json_is_rewritten_once(database):
    for _ in range(2):
        migrate(database, upgrade_json={"turns.messages": lambda said: [said], "ledger_details.trace": lambda _: []})
    shapes = {shape[:3] for shape in query(database, "SELECT CAST(messages AS text) FROM turns")}
    assert (shapes, set(query(database, "SELECT CAST(trace AS text) FROM ledger_details"))) == ({"[[{", "[[]"}, {"[]"})


def test_a_kill_half_way_leaves_the_old_store_which_then_migrates(database):
    before = state(database)
    hooks = {"upgrade_tables": rebuild_turns, "upgrade_user": lambda _: os.kill(os.getpid(), signal.SIGKILL)}
    child = fork.Process(target=migrate, args=(database,), kwargs=hooks)
    child.start()
    child.join()
    assert (child.exitcode, state(database)) == (-signal.SIGKILL, before)
    migrate(database, upgrade_tables=rebuild_turns)
    assert (state(database)[0], counts(database)) == (FORMAT, before[2])


def test_processes_that_open_it_at_once_migrate_it_once(database):
    together = fork.Barrier(3)

    def count_the_run(op):
        op.create_table("runs", Column("run", Integer))
        op.execute("INSERT INTO runs VALUES (1)")
        time.sleep(0.3)

    def open_it():
        together.wait(120)
        migrate(database, upgrade_tables=count_the_run)

    children = [fork.Process(target=open_it) for _ in range(together.parties)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert ([child.exitcode for child in children], query(database, "SELECT run FROM runs")) == ([0, 0, 0], [1])


def rebuild_carelessly(op):
    with op.batch_alter_table("turns", recreate="always"):
        pass


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("step", "message"),
    [(lambda op: op.execute("DELETE FROM sessions"), "refer to none"), (rebuild_carelessly, "reuse its keys")],
)
def test_a_step_that_would_do_damage_changes_nothing(database, step, message):
    before = state(database)
    with pytest.raises(StoreError, match=message):
        migrate(database, upgrade_tables=step)
    assert state(database) == before


def test_terms_of_another_version_are_hashed_anew_and_a_later_one_is_refused(memory, open_memory):
    memory.add("The code is walnut.", [b"A pecan."], user="ana")
    store = memory.engine.store
    hashed = "SELECT terms FROM passages", "SELECT handle FROM files", "SELECT term FROM terms ORDER BY term"
    before = [query(store.database, sql) for sql in hashed]
    with store.database.write() as connection:
        for sql in ("UPDATE passages SET terms = x''", "UPDATE files SET handle = 0", "DELETE FROM terms"):
            connection.execute(text(sql))
    store.change_setting("terms", -1)
    assert check(open_memory().engine.store) == []
    assert [query(store.database, sql) for sql in hashed] == before
    store.change_setting("terms", 99)
    with pytest.raises(StoreError, match="Upgrade Proctor"):
        open_memory()


def test_an_old_archive_goes_through_the_same_steps(memory):
    def rename(table, row):
        if table == "turns":
            row["id"] = row["id"].upper()

    users, shout = [], {"turns.messages": lambda said: [it | {"text": it["text"].upper()} for it in said]}
    with closing(Archive(kept_file("archive.zip"))) as archive:
        archive.steps.append(
            Step(upgrade_row=rename, upgrade_json=shout, upgrade_user=lambda it: users.append(it.user))
        )
        import_archive(memory.engine.store, archive)
    first = memory.turns(user="ana")[0]
    assert (first.id, "BISCUIT" in first.text, users) == ("DOG", True, ["ana"])
