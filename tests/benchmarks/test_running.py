import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

from proctor.errors import InputError, ModelError, StoreError
from proctor.routing.policy import Policy
from proctor_benchmarks.report import main_tables, write_report
from proctor_benchmarks.results import Arm, ArmResult, Estimate, Plan, Results
from proctor_benchmarks.runner import run
from proctor_integrations.cli import main
from tests.benchmarks import sets
from tests.fakes import ScriptedChat


@pytest.fixture
def plan(data, tmp_path):
    return Plan(suite="m3exam", data=data, folder=tmp_path / "out", systems=("bm25",))


def bench(*arguments):
    with pytest.raises(SystemExit) as ending:
        main(["bench", *map(str, arguments)])
    return ending.value.code


@pytest.mark.slow
def test_a_whole_run_and_its_report(plan, setup):
    plan = replace(plan, systems=("dense-rag",), limit=4, curve=True, ablations=True, target_rates=(0.2,))
    results = run(plan, setup)
    proctor, dense = results.of("system")
    assert proctor.figures["evidence recall"].value == 1 and proctor.index_seconds > 0
    assert proctor.figures["AUROC by label"].value > 0.5 and "AUROC by label" not in dense.figures
    [never] = [result for result in results.of("ablation") if result.arm.policy.mode == "never"]
    assert never.difference["escalation rate"].value == -proctor.figures["escalation rate"].value < 0

    report = write_report(results, plan.folder).read_text()
    headings = re.findall(r"^## (.*)", report, re.MULTILINE)
    assert {"Evidence", "Less Proctor's figures", "Target escalation rate", "Escalation rate by type"} < {*headings}
    assert "Answers" not in headings and "| proctor | 1.000 [0.510, 1.000] |" in report
    assert Image.open(plan.folder / "accuracy.png").width
    assert len(json.loads((plan.folder / "results.json").read_text())["arms"][0]["outcomes"]) == 4


def test_at_equal_tokens_a_baseline_gets_what_proctor_sent(plan, setup, tmp_path):
    plan = replace(plan, suite="diaries", data=sets.diaries(tmp_path), systems=("plain-search",), equal_tokens=True)
    proctor, plain = run(plan, setup).arms
    assert plain.arm.budget == round(proctor.figures["tokens"].value) < proctor.arm.budget


def test_a_stopped_run_pays_only_for_what_is_missing(plan, setup):
    reader = ScriptedChat("Biscuit", "Biscuit", ValueError("The server went away."), "Biscuit")
    setup = replace(setup, reader=reader)
    with pytest.raises(ModelError):
        run(plan, setup)
    results = run(plan, setup)
    assert results.arms[0].figures["exact match"].value == pytest.approx(1 / 9)
    assert run(plan, setup) == results and len(reader.calls) == 9 + 1
    (setup.cache / "runs.sqlite").write_text("nonsense" * 100)
    with pytest.raises(StoreError, match="Delete it"):
        run(plan, setup)


def test_changed_data_is_measured_again(plan, setup):
    before = run(plan, setup).arms[0].figures["answer cover"].value
    sets.edit(plan.data / "ana/question.json", lambda items: items[0].update(label="Pepper"))
    assert run(plan, setup).arms[0].figures["answer cover"].value < before


def test_a_judge_grades_open_answers_and_a_system_may_drive_the_reader(plan, setup):
    plan, judge = replace(plan, systems=("proctor-ask", "bm25"), limit=3), ScriptedChat("wrong 0.5")
    results = run(plan, replace(setup, reader=ScriptedChat("Rex")), judge)
    assert all(result.figures["judge"] == Estimate(0.5, 0.5, 0.5, 2) for result in results.arms)
    assert all(result.figures["wrong"].value == 1 and result.figures["reader USD"].value for result in results.arms)
    assert "## Answers" in write_report(results, plan.folder).read_text()


def test_a_fixed_letter_gets_only_its_share_of_the_rotations(plan, setup, tmp_path):
    plan = replace(plan, suite="memeye", data=sets.memeye(tmp_path / "eye"), systems=("bm25",))
    [result] = run(plan, replace(setup, reader=ScriptedChat("A"))).arms
    assert result.figures["exact match"].value == result.by_type["X2"]["exact match"].value == 0.5


@pytest.mark.parametrize("suite", ["locomo", "documents", "memeye", "memgallery", "longmemeval"])
def test_proctor_runs_on_every_layout(suite, plan, setup, tmp_path):
    plan = replace(plan, suite=suite, data=getattr(sets, suite)(tmp_path / suite), systems=("proctor",))
    assert run(plan, setup).arms[0].figures["evidence recall"].value > 0.9


@pytest.mark.parametrize(
    ("settled", "met"),
    [(Estimate(0.22, 0.18, 0.26, 300), "yes"), (Estimate(0.1, 0.07, 0.13, 300), "NO"), (None, "too few questions")],
)
def test_a_target_rate_is_met_only_within_the_interval(settled, met):
    arm = Arm("", "calibration", "proctor", 1_000, Policy(target_escalation_rate=0.2))
    result = ArmResult(arm, {"after warm-up": settled} if settled else {}, {}, {}, None, None, [])
    [table] = main_tables(Results("", {"reader": None, "judge": None}, 5, [result]))
    assert table.rows[0][-1] == met


def test_a_data_sets_words_stay_text_in_the_report(plan, setup, tmp_path):
    sets.edit(plan.data / "ana/question.json", lambda items: items[0].update(type="a|b\n<i>[c](d)"))
    assert r"| a\|b \<i>[c]\(d) (1) |" in write_report(run(plan, setup), tmp_path / "out").read_text()


def test_mistaken_options_are_explained(plan, setup):
    with pytest.raises(InputError, match="--reader"):
        run(plan, setup, judge=ScriptedChat())
    with pytest.raises(InputError, match="lacks one of"):
        run(replace(plan, systems=("dataclasses:is_dataclass",)), setup)


def test_the_command_runs_the_system_in_the_manual(data, tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs/benchmarking.md").read_text(encoding="utf-8")
    (tmp_path / "recent.py").write_text(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    monkeypatch.syspath_prepend(tmp_path)
    arguments = ("run", "m3exam", data, "--system", "recent:Recent", "--quick", "--out", tmp_path / "out")
    assert bench(*arguments) == 0 and "recent:Recent" in capsys.readouterr().out
    assert bench(*arguments, "--json") == 0
    assert json.loads(capsys.readouterr().out)["arms"][0]["by_type"]["ss"]["evidence recall"]["value"] == 1
    assert bench("run", "locomo", data, "--out", tmp_path / "out") == 1 and "holds none of" in capsys.readouterr().err
