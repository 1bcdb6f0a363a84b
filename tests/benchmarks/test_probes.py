import json
import random
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from proctor.costs.prices import PriceList
from proctor.models.chat import ChatClient
from proctor.results import AttachedImage
from proctor_benchmarks.cases import Turn
from proctor_benchmarks.probes.scoring import ANOTHER_PICTURE, SOMETHING_ELSE, Rates, judge, run_streams, summarise
from proctor_benchmarks.probes.streams import (
    COLOUR,
    COLOURS,
    COUNT,
    DETAILS,
    FULL,
    POSITION,
    QUICK,
    Poster,
    Probe,
    Sizes,
    build_streams,
    choose_cast,
)
from proctor_benchmarks.systems import Context, Quote, find_system
from proctor_integrations.cli import main
from tests.fakes import ScriptedChat

SMALL = Sizes(posters=2, twins=1, unseen=1, gaps=(0, 3, 30))
STAR = Poster("IMG_1", "the gym poster", "star", "red", "left", "three", "cedar")
HEART = Poster("IMG_2", "the cafe poster", "heart", "blue", "right", "five", "otter")


class LastTurns:
    """Attaches the pictures of the last 25 turns whose titles stand in the question."""

    def __init__(self, setup=None):
        self.turns = {}

    def remember(self, user, turns):
        self.turns[user] = [*self.turns.get(user, []), *turns][-25:]

    def recall(self, user, query, budget):
        titles = {
            turn.id: turn.text[len("Here is ") : -len(" that I made.")] for turn in self.turns[user] if turn.files
        }
        return attaching(*(turn for turn, title in titles.items() if title in query.text))

    def close(self):
        pass


def attaching(*turns):
    return Context("", images=[AttachedImage(turn, "image", "a.png", None, b"", "image/png", (1, 1)) for turn in turns])


def quoting(text, turn="IMG_1"):
    return Context(text, [Quote(text, turn, "image")])


def probe(detail, *posters):
    return Probe("accuracy", detail.name, "?", detail, posters)


def test_a_poster_shows_what_its_fields_say():
    for poster, dots in ((STAR, 3), (HEART, 5)):
        pixels = np.asarray(poster.draw())
        _, columns = np.nonzero((pixels == COLOURS[poster.colour]).all(axis=2))
        assert columns.max() < 384 if poster.position == "left" else columns.min() > 384
        assert np.count_nonzero(np.diff((pixels[510] == 0).all(axis=1))) == 2 * dots


def test_streams_are_seeded_and_ask_only_about_the_past(tmp_path):
    streams = build_streams(QUICK, 0, tmp_path)
    assert len(list(tmp_path.iterdir())) == 12
    assert streams == build_streams(QUICK, 0, tmp_path) != build_streams(QUICK, 1, tmp_path)
    for stream in streams.values():
        seen = {}
        for event in stream:
            if isinstance(event, Turn):
                seen[event.id] = event
                continue
            for poster in event.posters:
                assert not event.detail.asserted_in(f"{seen[poster.turn].text} {event.question}")
            if event.gap is not None:
                assert sum(not turn.files for turn in seen.values()) == event.gap


def test_twins_differ_in_one_detail():
    for pair in choose_cast(FULL, random.Random(0)).twins:
        assert [detail for detail in DETAILS if detail.of(pair.first) != detail.of(pair.second)] == [pair.differ_in]


@pytest.mark.parametrize(
    ("asked", "context", "given", "verdict"),
    [
        (probe(COLOUR, STAR), attaching("IMG_2", "IMG_1"), ("red",), "right"),
        (probe(COLOUR, STAR), attaching("IMG_2"), (ANOTHER_PICTURE,), "wrong"),
        (probe(COLOUR, STAR), quoting("A red star."), ("red",), "right"),
        (probe(COLOUR, STAR), quoting("An orange star."), ("orange",), "wrong"),
        (probe(COLOUR, STAR), quoting("A red frame.", turn="turn-7"), (), "missing"),
        (probe(COLOUR, STAR), replace(quoting("A red star."), text="Cut."), (), "missing"),
        (probe(COUNT, STAR), quoting("A star with five points and 3 small black dots."), ("three",), "right"),
        (probe(COLOUR, STAR, HEART), attaching("IMG_2"), ("blue",), "missing"),
        (probe(COLOUR), Context(""), (), "right"),
        (probe(COLOUR), attaching("IMG_1"), (ANOTHER_PICTURE,), "wrong"),
    ],
)
def test_with_no_reader_the_evidence_is_scored(asked, context, given, verdict):
    outcome = judge(asked, context)
    assert (outcome.given, outcome.verdict) == (given, verdict)


@pytest.mark.parametrize(
    ("asked", "answer", "given", "verdict"),
    [
        (probe(COLOUR, STAR), "It is not green but Red.", ("red",), "right"),
        (probe(COLOUR, STAR), "Green, red or blue.", ("green",), "wrong"),
        (probe(COLOUR, STAR), "Pink.", (SOMETHING_ELSE,), "wrong"),
        (probe(COLOUR, STAR), "I don't know.", (), "missing"),
        (probe(COUNT, STAR), "[2] There are 3.", ("three",), "right"),
        (probe(POSITION, STAR), "It isn't on the right, it is on the left.", ("left",), "right"),
        (probe(COLOUR, STAR, HEART), "Red and blue.", ("red", "blue"), "right"),
        (probe(COLOUR, STAR, HEART), "Blue and red.", ("blue", "red"), "wrong"),
        (probe(COLOUR), "Memory does not hold the answer.", (), "right"),
        (probe(COLOUR), "Red.", ("red",), "wrong"),
    ],
)
def test_with_a_reader_the_answer_is_scored(asked, answer, given, verdict):
    outcome = judge(asked, attaching("IMG_1"), answer)
    assert (outcome.given, outcome.verdict) == (given, verdict)


def test_rates():
    outcomes = [judge(probe(COLOUR, STAR), Context(""), answer) for answer in ("Red", "Red", "Blue", "Unknown")]
    outcomes += [judge(probe(COLOUR), Context(""), answer) for answer in ("Unknown", "Red")]
    assert Rates.of(outcomes) == Rates(6, accuracy=3 / 6, precision=2 / 4, recall=2 / 4, hallucination_rate=2 / 6)
    assert Rates.of(outcomes[4:5]) == Rates(1, 1, precision=None, recall=None, hallucination_rate=0)


def test_a_short_memory_decays_and_fails_after_more_talk(tmp_path):
    summary = summarise("short", "evidence served", 0, run_streams(LastTurns(), build_streams(SMALL, 0, tmp_path), 99))
    assert summary.persistence == {group: {0: 1, 3: 1, 30: 0} for group in ("in one session", "across sessions")}
    assert summary.overall == Rates(14, 1, 1, 1, 0)
    # The four false claims push the first of the two posters out.
    assert summary.consistency == {"plain": 1, "casual": 1, "roundabout": 1, "misremembered": 0.5}
    assert summary.agreement["plain"] == summary.consistency


def test_a_reader_that_always_says_the_same_agrees_with_itself_and_is_mostly_wrong(tmp_path):
    reader = ChatClient(ScriptedChat("Left."), PriceList())
    summary = summarise("", "answers", 0, run_streams(LastTurns(), build_streams(SMALL, 0, tmp_path), 99, reader))
    assert summary.accuracy["position"].accuracy == 0.5
    assert summary.overall.hallucination_rate == 13 / 14
    assert set(summary.agreement["plain"].values()) == {1}


def test_proctor_takes_the_stream(tmp_path, setup):
    system = find_system("proctor-always")(setup)
    streams = build_streams(replace(SMALL, posters=1, gaps=(0, 3)), 0, tmp_path)
    try:
        outcomes = run_streams(system, {"ana": streams["many-sessions"]}, 1_000)
    finally:
        system.close()
    assert [(outcome.gap, outcome.verdict) for outcome in outcomes] == [(0, "right")] * 2 + [(3, "right")] * 2


@pytest.mark.slow
def test_the_command_writes_results_and_says_what_it_scored(tmp_path, capsys):
    with pytest.raises(SystemExit) as ending:
        main(["bench", "probes", "--quick", f"--system={__name__}:LastTurns", f"--out={tmp_path}"])
    assert ending.value.code == 0
    assert "not answer accuracy" in capsys.readouterr().out
    result = json.loads((tmp_path / "probes.json").read_text())
    assert result["scored"] == "evidence served"
    assert result["persistence"]["across sessions"] == {"0": 1, "20": pytest.approx(5 / 6), "100": 0}
    for name in ("decay", "radar", "consistency"):
        with Image.open(tmp_path / f"{name}.png") as plot:
            assert plot.size == (832, 624)
