"""Each fitter runs on a small input."""

import json
import shutil
from contextlib import closing

import numpy as np
import pytest

from proctor.models.embedders import LocalEmbedder
from proctor.retrieval.intents import ENCODER, WEIGHTS, Classifier
from proctor.retrieval.ranking import shipped_weights
from proctor_benchmarks.datasets import casual
from proctor_benchmarks.fitting.intents import WRITTEN, fit_intents
from proctor_benchmarks.fitting.regression import Choice, fit_softmax
from proctor_benchmarks.fitting.weights import fit_weights
from proctor_benchmarks.systems.proctor import ProctorSystem


def test_the_softmax_fit_finds_the_weights_that_made_its_examples():
    chance, choices = np.random.default_rng(0), []
    for _ in range(600):
        features = {name: chance.normal(size=8) for name in ("helps", "hurts", "noise")}
        odds = np.exp(2 * features["helps"] - features["hurts"])
        choices.append(Choice("made up", features, [[chance.choice(8, p=odds / odds.sum())]]))
    assert fit_softmax(choices, list(features)) == pytest.approx({"helps": 2, "hurts": -1, "noise": 0}, abs=0.2)


@pytest.mark.models
def test_the_classifier_learns_from_a_few_messages(tmp_path):
    (written := tmp_path / "written").mkdir()
    for name in ("small_talk", "visual", "wish"):
        lines = (WRITTEN / f"{name}.txt").read_text(encoding="utf-8").splitlines()
        (written / f"{name}.txt").write_text("\n".join(lines[:40]), encoding="utf-8")
    assert fit_intents(None, tmp_path / "intents.npz", written)["written"] > 0.7
    classifier = Classifier(LocalEmbedder(ENCODER), tmp_path / "intents.npz")
    assert classifier.intent(classifier.encode(asked := "what colour was the hat"), asked).visual > 0.5


@pytest.mark.slow
def test_the_ranking_and_the_judge_are_fitted_with_the_names_that_ship(setup, tmp_path):
    cases = casual.load(tmp_path / "files")
    suites = {"first days": cases[10:13], "handbook": cases[-1:]}
    shutil.copy(WEIGHTS / "judge.json", tmp_path)
    with closing(ProctorSystem(setup)) as system:
        for case in (case for some in suites.values() for case in some):
            system.remember(case.user, case.turns)
        fitted = fit_weights(system.engine, suites, tmp_path, ablate=True)
    ranking, judge = (json.loads((tmp_path / name).read_text()) for name in ("ranking.json", "judge.json"))
    assert ranking["passages"].keys() == shipped_weights()["passages"].keys() == fitted.ablations.keys() - {"all"}
    assert ranking["passages"] != shipped_weights()["passages"] and judge["relevant"]["asks about the past"] > 0
    assert fitted.reliability and "relevant" in fitted.left_out["handbook"]
