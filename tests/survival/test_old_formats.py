import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import inspect, select

from proctor import Policy
from proctor.maintenance.archive import Archive
from proctor.maintenance.check import check
from proctor.maintenance.imports import import_archive
from proctor.retrieval.recipes import replay
from proctor.storage import ledger_schema, schema
from proctor.storage.format import FIRST_ENCODER
from tests.backends.conftest import on_services
from tests.fakes import colour_of
from tests.hierarchy.helpers import filed
from tests.survival.kept import kept_file, restore_on, unpack_store


@pytest.fixture(params=[1, 2])
def version(request):
    return request.param


@pytest.fixture(params=["store", "archive", on_services("postgres")])
def kept(request, version, open_memory, open_store, folder):
    if request.param == "postgres":
        return open_memory(**restore_on(request.getfixturevalue("postgres"), folder, version))
    if request.param == "store":
        unpack_store(folder, version)
    else:
        with closing(Archive(kept_file("archive.zip", version))) as archive:
            import_archive(open_store(folder), archive)
    return open_memory()


def layout(memory):
    with memory.engine.store.database.read() as connection:
        found = inspect(connection)
        return {
            table: (
                {(column["name"], str(column["type"]), column["nullable"]) for column in found.get_columns(table)},
                {(index["name"], *index["column_names"]) for index in found.get_indexes(table)},
            )
            for table in found.get_table_names()
        }


def test_it_has_the_tables_of_a_new_store_once_it_is_opened(kept, open_memory, tmp_path, request):
    urls = {}
    if not kept.engine.store.database.embedded:
        urls = {"catalog": request.getfixturevalue("postgres").new_database(), "blobs": tmp_path.as_uri()}
    assert layout(kept) == layout(open_memory(tmp_path / "new", **urls)), "a change to the schema needs a migration"


def test_it_opens_whole(kept, version):
    store = kept.engine.store
    assert check(store) == []
    assert (len(kept.turns(user="ana")), kept.costs("ana").queries) == (9, 4)
    assert filed(kept) == [("User's dog is Biscuit. (valid since 2024-01-10)", ["dog"])]
    dog, pins = kept.turns(user="ana")[0], [fact.text for fact in kept.profile(user="ana") if fact.pinned]
    assert dog.text == "User: My dog is called Biscuit."
    assert (dog.metadata, pins) == (({"pet": True}, ["Address me as Dr Reyes."]) if version > 1 else ({}, []))
    page = kept.recall("Where is the warehouse?", user="ana").evidence[0]
    assert (page.name, page.page, "Gdansk" in page.text) == ("r.pdf", 1, True)
    photo = kept.recall("Show me the photo of the red ball.", user="ana", policy=Policy(mode="always")).images[0]
    assert colour_of(photo.data) == "red"
    with store.database.read() as connection:
        owner, key = connection.execute(select(schema.pictures.c["owner", "key"]).filter_by(kind="note")).first()
    note = store.pictures.get(owner, [key])[key]
    assert kept.engine.pixels.load(note, max(note.size)).size == note.size
    assert kept.flush() == []
    assert "blue ball" in kept.turns(user="ana")[-1].files[0].description
    assert kept.forget(user="ana", everything=True) == 9


def test_a_store_with_the_first_siglips_vectors_keeps_that_encoder(open_store, folder):
    unpack_store(folder, 2)
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as catalog, catalog:
        catalog.execute("UPDATE pictures SET encoder = ? WHERE encoder IS NOT NULL", [FIRST_ENCODER])
    assert open_store(folder).setting("encoder") == FIRST_ENCODER


@pytest.mark.parametrize("version", [2])
def test_what_format_2_guessed_is_gone_and_what_its_user_chose_holds(kept):
    store = kept.engine.store
    assert "User: I saw the dentist yesterday." in [it.text for it in kept.recall("dentist?", user="ben").evidence]
    assert [("peanuts" in fact.text, "vegan" in fact.text) for fact in kept.profile(user="ben")] == [(True, False)]
    with store.database.read() as connection:
        traces = connection.scalars(select(ledger_schema.details.c.trace)).all()
    assert any("called Biscuit" in replay(store, trace["recipe"]).text for trace in traces)
