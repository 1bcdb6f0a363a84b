import json
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from proctor import Memory
from proctor.errors import InputError, ProctorError
from proctor.ingest.files import File
from proctor_benchmarks.speed import models, scale, serving
from proctor_benchmarks.speed.rig import Figure, InstantEmbeddings, history, interleaved, questions
from proctor_integrations.cli import main
from tests import samples
from tests.fakes import ScriptedChat


def rows(folder):
    """Less their versions, which count writes."""
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as catalog:
        catalog.row_factory = sqlite3.Row
        return {
            table: [dict(row, version=None) for row in catalog.execute(f"SELECT * FROM {table}")]
            for table in ("sessions", "turns", "passages")
        }


def test_a_users_dialogue_depends_on_the_seed_and_not_on_the_crowd():
    crowd = list(history(users=3, turns_each=80, seed=0))
    assert [turn.user for turn in crowd[:4]] == ["user-0", "user-1", "user-2", "user-0"]
    assert crowd[::3] == list(history(1, 80, seed=0)) != list(history(1, 80, seed=1))
    assert len({turn.session for turn in crowd[::3]}) > 1


def test_words_follow_zipfs_law():
    words = Counter(word.strip(".") for turn in history(1, 1_000, 0) for word in turn.text.lower().split())
    counts = [count for _, count in words.most_common()]
    assert counts[0] / counts[9] == pytest.approx(10, rel=0.25)
    assert counts.count(1) > len(counts) / 2


def test_a_question_uses_words_of_its_turn():
    said = {turn.id: turn.text.lower() for turn in history(1, 50, 0)}
    [question] = questions(50, 1, 0)
    words = question.text.removeprefix("What did I say about ").rstrip("?").split()
    assert words and all(word in said[question.turn] for word in words)


def test_the_bulk_fill_writes_the_rows_that_add_does(tmp_path):
    turns = list(history(1, 30, 0))
    one_by_one, bulk = (
        Memory(tmp_path / name, embedder=InstantEmbeddings(), background=False) for name in ("add", "bulk")
    )
    for turn in turns:
        scale.add(one_by_one, turn)
    scale.add_in_bulk(bulk, turns)
    one_by_one.close(wait=False)
    bulk.close(wait=False)
    written = rows(tmp_path / "bulk")
    assert written == rows(tmp_path / "add")
    assert len(written["turns"]) == 30


def test_actions_take_turns_and_each_gets_its_own_median():
    calls = []

    def action(name, seconds):
        return lambda item: calls.append((name, seconds * item))

    def clock():
        return sum(seconds for _, seconds in calls)

    quick, slow = interleaved({"quick": action("quick", 1), "slow": action("slow", 20)}, [99, 1, 2, 30], clock=clock)
    assert [name for name, _ in calls[:6]] == ["quick", "slow", "slow", "quick", "quick", "slow"]
    assert Figure.beside(quick, slow) == Figure("quick", 2_000, "ms", pytest.approx(27_200), "slow", 40_000, 0.05)


def test_a_crowd_needs_a_turn_for_each_user(tmp_path):
    with pytest.raises(InputError, match="a turn for each user"):
        list(scale.crowd(tmp_path, turns=5, users=10, samples=1, seed=0))


def test_indexing_that_fails_gives_no_timing(open_memory):
    with pytest.raises(ProctorError, match=r"Indexing failed.*photo\.png"):
        models.index(open_memory(vision=ScriptedChat("")), File(samples.photo(), name="photo.png"))


@pytest.mark.slow
def test_a_thread_and_the_dashboard_are_timed(tmp_path):
    [turns] = serving.thread(tmp_path / "thread", 3)
    assert (turns.name, turns.against) == ("turns 1 to 3", "without memory")
    assert len(list(serving.dashboard(tmp_path / "ledger", 200, 1))) == 7


@pytest.mark.models
def test_the_command_runs_the_measures_that_are_named(capsys):
    sizes = ["--turns=40", "--crowd-turns=60", "--users=3", "--samples=4"]
    with pytest.raises(SystemExit) as ending:
        main(["bench", "speed", "--only=recall", "--only=crowd", *sizes, "--json"])
    figures = {figure["name"]: figure for figure in json.loads(capsys.readouterr().out)}
    assert ending.value.code == 0 and figures["recalls that held the turn asked about"]["value"] == 100
    assert figures["recall over 40 turns"]["against"] == "InMemoryStore.search"
    assert figures["peak memory, 60 turns of 3 users"]["value"] > 20
