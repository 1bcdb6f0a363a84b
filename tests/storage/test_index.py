import numpy as np
import pytest

from proctor import ProctorError
from proctor.maintenance.reindex import rebuild_index, reembed
from proctor.models.embedders import resolve_embedder
from proctor.storage.index.embedded import ArrayIndex
from proctor.storage.index.protocol import Point
from proctor.storage.scope import Scope
from tests.fakes import WordEmbeddings
from tests.samples import photo

QUESTION = "What is behind the blue ball?"


@pytest.fixture
def before(memory):
    memory.add("Two toys.", [photo("red"), photo("blue")], user="ana")
    memory.flush()
    return memory.recall(QUESTION, user="ana")


def test_the_index_comes_back_without_running_a_model(memory, before, open_memory, embedder, encoder):
    memory.close()
    reopened = open_memory()
    embedder.texts.clear()
    encoder.images.clear()
    after = reopened.recall(QUESTION, user="ana")
    assert (after.text, after.images) == (before.text, before.images)
    assert (embedder.texts, encoder.images) == ([QUESTION], [])


def test_an_outdated_index_catches_up_and_brings_back_nothing_forgotten(memory, open_memory):
    memory.add("The code is walnut.", user="ana", id="old")
    memory.recall("code", user="ana")
    with open_memory() as other:
        other.forget(user="ana", id="old")
        other.add("The code is pecan.", user="ana", id="new")
    found = memory.recall("What is the code, walnut?", user="ana")
    assert (found.evidence[0].turn, "walnut" in found.text) == ("new", False)


def test_a_catalog_restored_from_a_backup_does_not_trust_the_later_index(open_memory, folder):
    index = ArrayIndex()
    with open_memory(index=index) as memory:
        memory.add("The code is walnut.", user="ana", id="kept")
    backup = (folder / "catalog.sqlite").read_bytes()
    with open_memory(index=index) as memory:
        memory.add("The code is pecan.", user="ana", id="kept")
        memory.recall("code", user="ana")
    (folder / "catalog.sqlite").write_bytes(backup)
    assert open_memory(index=index).recall("code", user="ana").evidence[0].text == "User: The code is walnut."


def test_a_factory_is_told_the_width_of_the_vectors(open_memory):
    widths = []
    memory = open_memory(index=lambda layout: widths.append(layout.width) or ArrayIndex())
    memory.add("The code is walnut.", user="ana")
    assert ("walnut" in memory.recall("code", user="ana").text, widths) == (True, [256])


def test_users_who_no_longer_fit_in_memory_are_loaded_again(open_memory, monkeypatch):
    monkeypatch.setenv("PROCTOR_INDEX_MEGABYTES", "0")
    memory = open_memory()
    for user in ("ana", "ben"):
        memory.add(f"The code is {user}s walnut.", user=user)
    for user in ("ana", "ben", "ana"):
        assert f"{user}s walnut" in memory.recall("code", user=user).text
        assert len(memory.engine.store.index._holder._held) == 1
    monkeypatch.setenv("PROCTOR_INDEX_MEGABYTES", "1 GB")
    with pytest.raises(ProctorError, match="whole number"):
        open_memory()


def test_the_index_files_of_format_1_go_and_nothing_else_does(open_memory, folder):
    (folder / "index" / "0" / "segments").mkdir(parents=True)
    for name in ("0.lock", "notes.txt"):
        (folder / "index" / name).touch()
    open_memory()
    assert [path.name for path in (folder / "index").iterdir()] == ["notes.txt"]


def test_rebuilding_counts_every_passage(memory, before):
    assert rebuild_index(memory.engine.store) == 3  # what was said, and two photos
    assert memory.recall(QUESTION, user="ana").text == before.text


def test_reembedding_moves_a_memory_to_another_embedder(memory, before, open_memory):
    still_open = open_memory()
    still_open.add("Hello.", user="ben")
    assert reembed(memory.engine.store, resolve_embedder(WordEmbeddings(size=64))) == 4
    moved = open_memory(embedder=WordEmbeddings(size=64))
    assert moved.recall(QUESTION, user="ana").images == before.images
    with pytest.raises(ProctorError, match="embedded with WordEmbeddings:64"):
        still_open.add("Vectors of the old kind.", user="ana")


def test_a_swap_between_embedding_and_commit_stores_nothing(open_memory):
    class Overtaken(WordEmbeddings):
        def embed_documents(self, texts):
            if "old kind" in texts[0]:
                reembed(memory.engine.store, resolve_embedder(WordEmbeddings(seed=1)))
            return super().embed_documents(texts)

    memory = open_memory(embedder=Overtaken())
    with pytest.raises(ProctorError, match="re-embedded"):
        memory.add("Vectors of the old kind.", user="ben")
    assert memory.turns(user="ben") == []


def test_after_a_swap_elsewhere_a_memory_refuses_to_search_but_still_forgets(memory, before, open_memory):
    memory.add("Hello.", user="ana", id="hello")
    memory.add("Goodbye.", user="ana")
    reembed(open_memory().engine.store, resolve_embedder(WordEmbeddings(size=64)))
    with pytest.raises(ProctorError, match="embedded with WordEmbeddings:64"):
        memory.recall(QUESTION, user="ana")
    assert memory.forget(user="ana", id="hello") == 1


def test_reembedding_is_in_the_ledger(memory, before):
    paid = WordEmbeddings()
    paid.model = "text-embedding-3-small"
    reembed(memory.engine.store, resolve_embedder(paid))
    spent = memory.costs().by_operation["reindex"]
    assert spent.tokens > 0
    assert spent.usd > 0


def test_a_failed_reembedding_leaves_the_old_vectors_in_use(memory, before, open_memory):
    class Flaky(WordEmbeddings):
        def embed_documents(self, texts):
            if self.texts:
                raise OSError("no route")
            return super().embed_documents(texts)

    with pytest.raises(ProctorError, match="no route"):
        reembed(memory.engine.store, resolve_embedder(Flaky(size=64)))
    assert open_memory().recall(QUESTION, user="ana").text == before.text


@pytest.mark.parametrize("seed", range(3))
def test_arrays_rank_as_a_plain_dictionary_does_through_any_writes(seed):
    rng, index, held = np.random.default_rng(seed), ArrayIndex(), {}
    for _ in range(60):
        keys = set(rng.integers(1, 300, rng.choice([1, 3, 80])).tolist())
        if rng.random() < 0.6:
            for key in keys:
                words = {int(term): float(rng.integers(1, 9)) for term in rng.integers(0, 12, 3)}
                fields = {"owner": 1, "tags": rng.choice(["a", "b", "c"], rng.integers(3)).tolist()}
                held[key] = Point(key, fields, rng.integers(-9, 9, 4).astype(np.float32), words, None)
            index.upsert([held[key] for key in keys])
        else:
            held = {key: point for key, point in held.items() if key not in keys}
            index.delete(list(keys))
        tagged, scope = [point for point in held.values() if "a" in point.fields["tags"]], Scope(1, tags=("a",))
        by_meaning = sorted(((point.dense.sum(), point.key) for point in tagged), reverse=True)
        by_words = sorted(((it.sparse.get(1, 0) + 2 * it.sparse.get(5, 0), it.key) for it in tagged), reverse=True)
        assert index.search_dense(np.ones(4), scope, 7) == [key for _, key in by_meaning[:7]]
        assert index.search_sparse({1: 1.0, 5: 2.0}, scope, 7) == [key for score, key in by_words[:7] if score]
        assert index.count(1) == len(held)
