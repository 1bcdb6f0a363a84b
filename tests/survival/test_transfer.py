import json
import shutil
import zipfile
from contextlib import closing

import pytest
from sqlalchemy import JSON, func, select

from proctor import ProctorError
from proctor.ledger.budgets import Spending
from proctor.maintenance.archive import CARRIED, Archive, export_archive
from proctor.maintenance.check import check
from proctor.maintenance.imports import import_archive
from proctor.retrieval.recipes import replay
from proctor.storage import ledger_schema, schema
from proctor.storage.records import content_digest
from proctor.storage.store import Store
from tests.disk import blobs
from tests.fakes import WordEmbeddings
from tests.samples import photo
from tests.survival.rich_store import answers, manager


@pytest.fixture(scope="session")
def archives(rich_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archives")
    with closing(Store(shutil.copytree(rich_folder, folder / "store"))) as store:
        export_archive(store, folder / "all.zip")
        export_archive(store, folder / "ana.zip", "ana")
    return folder


def load(store, path, user=None):
    with closing(Archive(path)) as archive:
        return import_archive(store, archive, user)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(path, target, change):
    change(content := members(path))
    with zipfile.ZipFile(target, "w") as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    return target


def first_row(table, part=0, **values):
    def change(content):
        first, *rest = content[name := f"parts/{part}/{table}.jsonl"].splitlines(keepends=True)
        content[name] = b"".join([json.dumps(json.loads(first) | values).encode() + b"\n", *rest])

    return change


def row_counts(store):
    with store.database.read() as connection:
        return {table.name: connection.scalar(select(func.count()).select_from(table)) for table in CARRIED}


def test_every_json_column_says_whether_it_holds_keys():
    as_json = [column for table in CARRIED for column in table.c if isinstance(column.type, JSON)]
    unmarked = {str(column) for column in as_json if "remap" not in column.info and column.info.get("keys", True)}
    assert unmarked <= {"turns.messages", "pictures.surrogate", "ledger_details.trace"}  # imports.Keys knows these


def test_a_whole_store_moves_without_a_model(rich, archives, open_memory, tmp_path, embedder, vision, encoder, ocr):
    source, target = open_memory(), open_memory(tmp_path / "new")
    store = target.engine.store
    assert load(store, archives / "all.zip").users == ["ana", "quillon"]
    assert (vision.calls, encoder.images, ocr.images, len(embedder.texts)) == ([], [], [], 1)  # the source's probe
    assert row_counts(store) == row_counts(source.engine.store) | {"spending": 2}  # not the forgotten user's
    assert all(row_counts(store).values()), "the sample store must fill every table"
    assert check(store) == []
    assert target.costs().usd == source.costs().usd > 0
    assert (target.costs().by_user, target.costs("ana").by_step) == (
        source.costs().by_user,
        source.costs("ana").by_step,
    )
    for user in ("ana", "quillon"):
        spent = [Spending(it.engine.store.database).exhausted(user, 0, None).spent for it in (source, target)]
        assert spent[0] == spent[1] > 0
        assert target.turns(user=user) == source.turns(user=user)
        assert answers(target, user) == answers(source, user)
    assert target.flush() == []
    assert "blue ball" in target.turns(user="ana")[-1].files[0].description


@pytest.mark.services
def test_a_store_moves_to_postgresql_and_s3_and_back(rich, archives, open_memory, postgres, s3, tmp_path):
    source, back = open_memory(), open_memory(tmp_path / "back")
    shared = open_memory(tmp_path / "host", catalog=postgres.new_database(), blobs=s3)
    store = shared.engine.store
    load(store, archives / "all.zip")
    export_archive(store, tmp_path / "again.zip")
    load(back.engine.store, tmp_path / "again.zip")
    assert shared.costs().by_user == back.costs().by_user == source.costs().by_user
    assert answers(shared, "ana") == answers(back, "ana") == answers(source, "ana")
    shared.add("The sequences go on from there.", [photo()], user="ana", session="home")
    assert shared.flush() == []
    store.blobs.put(content_digest(b"stray"), b"stray")
    assert [problem.kind for problem in check(store, repair=True)] == ["orphan_blob"]
    assert check(store) == []


def test_a_user_joins_others_under_new_keys_and_can_be_forgotten(archives, open_memory, folder):
    memory = open_memory(manager=manager())
    memory.add("A walnut.", [photo("red", (96, 72))], user="ben", session="home", id="dog")
    store = memory.engine.store
    load(store, archives / "ana.zip")
    owner = store.passages.owner("ana").key
    with store.database.read() as connection:
        sessions, passages, pictures = (
            set(connection.scalars(select(table.c.key).where(table.c.owner == owner)))
            for table in (schema.sessions, schema.passages, schema.pictures)
        )
        notes = connection.scalars(select(schema.pictures.c.surrogate).where(schema.pictures.c.kind == "note")).all()
        traces = connection.scalars(select(ledger_schema.details.c.trace)).all()
    assert set() < {key for note in notes for key in note["sessions"]} <= sessions
    assert set() < {key for trace in traces for key, _ in trace["recipe"]["passages"]} <= passages
    assert set() < {key for trace in traces for key, _ in trace["reranked"]} <= passages
    assert set() < {key for trace in traces for key, _ in trace["recipe"]["pictures"]} <= pictures
    assert any("called Biscuit" in replay(store, trace["recipe"]).text for trace in traces)
    assert memory.forget(user="ana", everything=True) == 10
    assert (len(memory.turns(user="ben")), len(blobs(folder)), check(store)) == (1, 1, [])


def test_a_users_archive_holds_nothing_of_anyone_else(archives):
    content = members(archives / "ana.zip")
    everything = b"".join(content.values())
    assert b"Biscuit" in everything
    assert not any(word in everything for word in (b"quillon", b"Zephyrine"))
    assert content_digest(photo("green", (96, 72))).encode() not in everything + " ".join(content).encode()
    assert (archives / "ana.zip").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("user", "other", "message"),
    [
        ("quillon", {}, "already has the user quillon"),
        ("ben", {"size": 64}, "embedded with WordEmbeddings:64, but the archive with WordEmbeddings:256"),
        ("ben", {"seed": 1}, "another WordEmbeddings:256"),
    ],
)
def test_an_existing_user_or_another_embedder_is_refused_first(archives, open_memory, user, other, message):
    memory = open_memory(embedder=WordEmbeddings(**other))
    memory.add("Hello.", user=user)
    with pytest.raises(ProctorError, match=message):
        load(memory.engine.store, archives / "all.zip")
    assert memory.turns(user="ana") == []


RED = f"blobs/{content_digest(photo('red', (96, 72)))}"
DAMAGES = {
    "newer": lambda content: content.update({"manifest.json": b'{"proctor_archive": 99}'}),
    "no manifest": lambda content: content.pop("manifest.json"),
    "no blob": lambda content: content.pop(RED),
    "altered blob": lambda content: content.update({RED: b"other"}),
    "rows missing": lambda content: content.update({"parts/0/ledger_tags.jsonl": b""}),
    "path for a digest": first_row("files", digest="../../outside"),
    "dangling key": first_row("derivations", turn=10**6),
    "owner chosen": first_row("sessions", owner=1),
    "short vector": first_row("passages", vector="AAAAAA=="),
    "bad time": first_row("turns", at="soon"),
    "bad surrogate": first_row("pictures", surrogate={"shows": "photo", "lines": 3}),
    "unknown job": first_row("jobs", kind="other"),
    "output for another file": first_row("model_outputs", digest="0" * 64),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_archive_leaves_nothing(archives, open_store, folder, tmp_path, damage):
    store = open_store(folder)
    with pytest.raises(ProctorError, match="Upgrade Proctor" if damage == "newer" else "not an intact Proctor archive"):
        load(store, rewritten(archives / "ana.zip", tmp_path / "bad.zip", DAMAGES[damage]))
    store.turns.sweep_blobs()
    assert (set(row_counts(store).values()), store.setting("embedder"), blobs(folder)) == ({0}, None, [])


def test_an_import_that_stopped_goes_on_with_the_next_user(archives, open_store, folder, tmp_path):
    store = open_store(folder)
    with pytest.raises(ProctorError, match=r"first 1 user\(s\) are in"):
        load(store, rewritten(archives / "all.zip", tmp_path / "bad.zip", first_row("ledger", part=1, day="x")))
    assert [owner.name for owner in store.passages.owners()] == ["ana"]
    assert load(store, archives / "all.zip").users == ["quillon"]
    assert row_counts(store) == row_counts(open_store(archives / "store")) | {"spending": 2}


def test_the_commands(run, rich, tmp_path, monkeypatch):
    monkeypatch.setenv("PROCTOR_USER", "ana")
    assert run("export", "all.zip").out == "Exported 2 users, with 20 turns and 6 files.\n"
    assert "already exists" in run("export", "all.zip").err
    assert "Nothing is stored for nobody" in run("export", "x.zip", "--user", "nobody").err
    assert run("import", "all.zip", "--path", "new", "--user", "ana", "--json").json["users"] == ["ana"]
    (tmp_path / "cut.zip").write_bytes((tmp_path / "all.zip").read_bytes()[:-100])
    assert "cut short" in run("import", "cut.zip", "--path", "never").err
    blobs(rich)[0].unlink()
    assert "proctor check" in run("export", "x.zip").err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["all.zip", "cut.zip", "memory", "new"]
