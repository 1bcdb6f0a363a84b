"""Small runs of `proctor bench faults`."""

import pytest

from proctor.errors import ProctorError
from proctor_benchmarks.faults import kills, load
from proctor_benchmarks.faults.stand_ins import open_instant

pytestmark = pytest.mark.slow


def test_kills_lose_no_acknowledged_write_and_bring_back_nothing(folder):
    *during, acknowledged = kills.kills(folder, 6, seed=0)
    assert sum(figure.value for figure in during) == 6 and acknowledged.value > 0


def test_a_turn_that_should_not_be_there_is_noticed(folder):
    with open_instant(folder) as memory:
        for user in kills.USERS:
            memory.add("Nobody wrote this.", user=user)
    with pytest.raises(ProctorError, match="these turns are wrong"):
        list(kills.kills(folder, 1, seed=0))


def test_recalls_are_timed_during_an_upload(folder, monkeypatch):
    monkeypatch.setattr(load, "_USUAL_RECALLS", 2)
    figures = list(load.uploads(folder, scale=0.001, turns=10))
    assert len(figures) == 4 and all(figure.ratio > 0 for figure in figures)


def test_four_processes_of_eight_threads_share_a_folder(folder):
    [figure] = load.crowd(folder, rounds=2)
    assert figure.name.startswith("192 calls")


def test_growth_is_measured_at_two_sizes(run):
    figures = run("bench", "faults", "--only", "growth", "--scale", "0.002", "--json").json
    sizes = [(it["name"], it["against"]) for it in figures if it["unit"] == "s"]
    assert sizes[1:] == [("2,000 message bytes", "200 message bytes"), ("10 images", "1 images")]
    assert all(it["value"] > 10 for it in figures if it["unit"] == "MB")
