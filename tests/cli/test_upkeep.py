"""`proctor show`, `forget` and `reindex`."""

import shutil

import pytest

from proctor.models.embedders import DEFAULT_EMBEDDER


@pytest.mark.parametrize(
    ("what", "left"),
    [
        (("--id", "a"), ["b", "c"]),
        (("--id", "a", "--id", "c"), ["b"]),
        (("--session", "one"), ["c"]),
        (("--everything",), []),
    ],
)
def test_forget(proctor, what, left):
    for turn, session in {"a": "one", "b": "one", "c": "two"}.items():
        proctor("add", "--text", "Hello", "--id", turn, "--session", session, "--no-wait")
    assert proctor("forget", *what, "--json").json["forgotten"] == 3 - len(left)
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


def test_warm_up_runs_the_embedder_and_logs_no_question(proctor, embedder):
    assert proctor("warm-up").out == "The models are ready.\n"
    assert embedder.texts and proctor("costs", "--json").json["queries"] == 0


@pytest.mark.models
def test_a_memory_opens_with_its_own_embedder_until_it_is_reindexed(run):
    other, ask = "intfloat/e5-small-v2", ("recall", "What is my dog called?", "--user", "ana")
    run("add", "--text", "My dog is called Biscuit.", "--user", "ana", "--embedder", other, "--no-wait")
    assert "Biscuit" in run(*ask).out
    assert "proctor reindex" in run(*ask, "--embedder", DEFAULT_EMBEDDER).err
    assert f"to {DEFAULT_EMBEDDER}." in run("reindex").err
    assert "Biscuit" in run(*ask, "--embedder", DEFAULT_EMBEDDER).out


def test_a_memory_with_a_programs_own_embedder_can_be_inspected_and_forgotten(run, open_memory):
    with open_memory() as memory:
        memory.add("My dog is called Biscuit.", user="ana")
    assert "Biscuit" in run("show", "--user", "ana").out
    assert [run(name, "--user", "ana").code for name in ("costs", "profile", "files")] == [0, 0, 0]
    assert "--embedder" in run("recall", "dog", "--user", "ana").err
    assert run("forget", "--everything", "--user", "ana").out == "Forgot 1 turn.\n"
