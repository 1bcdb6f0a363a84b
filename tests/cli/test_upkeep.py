"""`proctor show`, `forget` and `reindex`."""

import shutil

import pytest


@pytest.mark.parametrize(
    ("what", "left"), [(("--id", "a"), ["b", "c"]), (("--session", "one"), ["c"]), (("--everything",), [])]
)
def test_forget(proctor, what, left):
    for turn, session in {"a": "one", "b": "one", "c": "two"}.items():
        proctor("add", "--text", "Hello", "--id", turn, "--session", session, "--no-wait")
    assert proctor("forget", *what, "--json").json == {"forgotten": 3 - len(left)}
    assert [turn["id"] for turn in proctor("show", "--json").json] == left


def test_forget_says_when_nothing_matched(proctor):
    proctor("add", "--text", "Hello")
    assert "Nothing stored for ana matched" in proctor("forget", "--id", "typo").err


def test_reindex_rebuilds_a_lost_index_without_a_model(proctor, folder, embedder):
    proctor("add", "--text", "My dog is called Biscuit.", "--no-wait")
    shutil.rmtree(folder / "index", ignore_errors=True)
    embedder.texts.clear()
    assert proctor("reindex", "--json").json == {"passages": 1}
    assert embedder.texts == []


def test_a_memory_opens_with_its_own_embedder_until_it_is_reindexed(proctor):
    proctor("add", "--text", "My dog is called Biscuit.", "--embedder", "org/first")
    assert "Biscuit" in proctor("recall", "dog").out
    assert "proctor reindex" in proctor("recall", "dog", "--embedder", "org/second").err
    assert proctor("reindex", "--embedder", "org/second").code == 0
    assert "Biscuit" in proctor("recall", "dog", "--embedder", "org/second").out


def test_a_memory_with_a_programs_own_embedder_can_be_inspected_and_forgotten(proctor, open_memory):
    with open_memory() as memory:
        memory.add("My dog is called Biscuit.", user="ana")
    assert "Biscuit" in proctor("show").out
    assert proctor("costs").code == 0
    assert "--embedder" in proctor("recall", "dog").err
    assert proctor("forget", "--everything").out == "Forgot 1 turn.\n"
