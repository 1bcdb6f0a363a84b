"""Fitting the ranking and the judge. Each is also tried on every suite with that suite left out."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from proctor.retrieval.ranking import Weights, chances
from proctor.routing.judge import ESTIMATES, OFFSET, RELEVANT, LinearJudge, logistic, picture_estimate
from proctor_benchmarks.fitting.regression import Choice, Outcome, fit_logistic, fit_softmax
from proctor_benchmarks.fitting.trials import Curious, Suites, Trial, run_trials
from proctor_graphs.engine import Engine

Table = dict[str, dict[str, float]]  # by row, and then by column

_SENT = 15  # about how many passages a small budget holds
_LEAN_TO_PRINT = 0.5  # log-odds; the labels count a chart as served by text even where its labels were misread
_BINS = (0.0, 0.3, 0.5, 0.7, 0.9, 1.01)


@dataclass(frozen=True)
class Fitted:
    ablations: Table  # by feature and suite: the share of evidence near the top that is lost without it
    left_out: Table  # by suite and estimate: the share of right decisions, by weights fitted on the other suites
    reliability: Table  # by range of confidence: how many questions, and the share that text served


def fit_weights(engine: Engine, suites: Suites, out: Path, ablate: bool = False) -> Fitted:
    """Writes ranking.json and judge.json. Each step is fitted on what the steps before it do with their new weights."""
    weights, curious = dict(engine.settings.weights), engine.varied(judge=Curious())
    choices = list(filter(None, map(passage_choice, run_trials(curious, suites))))
    weights["passages"] = fit_softmax(choices, list(choices[0].features))
    if shown := list(filter(None, map(picture_choice, run_trials(curious.varied(weights=weights), suites)))):
        weights["pictures"] = fit_softmax(shown, list(shown[0].features))
    _write(out / "ranking.json", weights)

    judge = json.loads((out / "judge.json").read_text(encoding="utf-8"))
    outcomes = [pair for trial in run_trials(curious.varied(weights=weights), suites) for pair in judged(trial)]
    judge |= _fit_estimates(outcomes)
    _write(out / "judge.json", judge)
    text_only = replace(engine.settings.policy, threshold=0.0)
    shipped = engine.varied(weights=weights, judge=LinearJudge(out / "judge.json"), policy=text_only)
    trials = [_slim(trial) for trial in run_trials(shipped, suites) if "verdict" in trial.state]
    _write(out / "judge.json", judge | _fit_estimates([pair for trial in trials for pair in completed(trial)]))
    reliability = _reliability(trials, LinearJudge(out / "judge.json"))
    return Fitted(ablations(choices) if ablate else {}, _left_out(outcomes), reliability)


def passage_choice(trial: Trial) -> Choice | None:
    right = list(filter(None, trial.evidence_in(trial.state["pool"].passages)))
    return Choice(trial.suite, trial.state["features"], right) if right else None


def picture_choice(trial: Trial) -> Choice | None:
    if not (trial.question.needs == "picture" or trial.question.pictures) or "sighting" not in trial.state:
        return None
    sighting = trial.state["sighting"]
    right = [row for rows in trial.evidence_in([item.passage for item in sighting.candidates]) for row in rows]
    return Choice(trial.suite, sighting.features, [right]) if right else None


def judged(trial: Trial) -> Iterator[tuple[str, Outcome]]:
    """Examples for the estimates that are made before any text is packed."""
    if (signals := trial.state.get("signals")) is None:
        return
    yield "relevant", Outcome(trial.suite, ESTIMATES["relevant"](signals), bool(trial.needs_memory))
    if signals.picture and trial.needs_memory and trial.needs_pixels is not None:
        estimate = picture_estimate(signals.picture)
        yield estimate, Outcome(trial.suite, ESTIMATES[estimate](signals), trial.needs_pixels)


def completed(trial: Trial) -> Iterator[tuple[str, Outcome]]:
    if trial.is_served is not None and not trial.needs_pixels:
        yield "complete", Outcome(trial.suite, ESTIMATES["complete"](trial.state["signals"]), trial.is_served)


def ablations(choices: Sequence[Choice]) -> Table:
    """The row "all" has each suite's figure by weights that were fitted on the others, and the rest what is lost."""
    names, suites = list(choices[0].features), list(dict.fromkeys(choice.suite for choice in choices))

    def left_out(kept: list[str], suite: str) -> float:
        weights = fit_softmax([choice for choice in choices if choice.suite != suite or len(suites) == 1], kept)
        return fmean(near_the_top(choice, weights) for choice in choices if choice.suite == suite)

    table = {"all": {suite: left_out(names, suite) for suite in suites}}
    for name in names:
        rest = [other for other in names if other != name]
        table[name] = {suite: table["all"][suite] - left_out(rest, suite) for suite in suites}
    return table


def near_the_top(choice: Choice, weights: Weights) -> float:
    best = set(np.argsort(-chances({name: choice.features[name] for name in weights}, weights))[:_SENT].tolist())
    return fmean(not best.isdisjoint(rows) for rows in choice.right)


def _fit_estimates(outcomes: Sequence[tuple[str, Outcome]]) -> Table:
    """An estimate keeps its weights if all its examples turned out alike."""
    by_estimate = {name: [outcome for estimate, outcome in outcomes if estimate == name] for name in ESTIMATES}
    fittable = {name: some for name, some in by_estimate.items() if len({one.happened for one in some}) == 2}
    fitted = {name: fit_logistic(some, OFFSET) for name, some in fittable.items()}
    if "print" in fitted:
        fitted["print"][OFFSET] = round(fitted["print"][OFFSET] + _LEAN_TO_PRINT, 3)
    return fitted


def _left_out(outcomes: Sequence[tuple[str, Outcome]]) -> Table:
    table: Table = {}
    for suite in dict.fromkeys(outcome.suite for _, outcome in outcomes):
        for estimate, weights in _fit_estimates([pair for pair in outcomes if pair[1].suite != suite]).items():
            if own := [outcome for name, outcome in outcomes if (name, outcome.suite) == (estimate, suite)]:
                right = ((logistic(one.features, weights) >= RELEVANT) == one.happened for one in own)
                table.setdefault(suite, {})[estimate] = fmean(right)
    return table


def _reliability(trials: Sequence[Trial], judge: LinearJudge) -> Table:
    labelled = [trial for trial in trials if trial.is_served is not None]
    said = np.array([judge.assess(trial.state["signals"]).confidence for trial in labelled])
    served, bins = np.array([trial.is_served for trial in labelled]), np.digitize(said, _BINS)
    return {
        f"{_BINS[place - 1]} to {min(_BINS[place], 1)}": {
            "questions": int((bins == place).sum()),
            "confidence": float(said[bins == place].mean()),
            "served by text": float(served[bins == place].mean()),
        }
        for place in sorted(set(bins.tolist()))
    }


def _slim(trial: Trial) -> Trial:
    return replace(trial, state={"signals": trial.state["signals"]})


def _write(path: Path, weights: object) -> None:
    path.write_text(json.dumps(weights, indent=2) + "\n", encoding="utf-8")
