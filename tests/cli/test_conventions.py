"""What holds for every command: start-up, errors, exit codes and safe output."""

import subprocess
import sys
from decimal import Decimal
from importlib.metadata import version

import pytest

from proctor_integrations.cli import output


@pytest.mark.parametrize("arguments", [["-c", "import proctor"], ["-m", "proctor_integrations.cli", "--help"]])
def test_start_up_loads_nothing_heavy(arguments):
    ran = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}
    assert "proctor" in loaded
    assert not loaded & {"torch", "transformers", "langgraph", "langchain_core", "numpy", "sqlalchemy", "matplotlib"}


def test_version(run):
    assert run("--version")[:2] == (0, f"proctor {version('proctor-memory')}\n")


@pytest.mark.parametrize(
    "command", ["recall dog", "ask dog", "show", "forget --everything", "costs", "jobs", "jobs --run", "reindex"]
)
def test_a_path_without_a_memory_is_one_line_of_error_and_stays_empty(proctor, tmp_path, command):
    result = proctor(*command.split(), "--json")
    assert (result.code, result.out) == (1, "")
    [line] = result.err.splitlines()
    assert line.startswith("Error: There is no memory at memory.")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "command",
    [
        "add",
        "add --text hi --at yesterday",
        "forget",
        "forget --id a --everything",
        "recall dog --mode sometimes",
        "recall dog --threshold 2",
        "recall dog --budget 0",
        "recall dog --modality audio",
        "recall dog --tag feature",
        "costs --since soon",
    ],
)
def test_wrong_usage_exits_2_before_anything_is_made(proctor, tmp_path, command):
    assert proctor(*command.split())[:2] == (2, "")
    assert list(tmp_path.iterdir()) == []


def test_a_missing_user_is_told_how_to_pass_one(run):
    result = run("recall", "dog")
    assert result.code == 2
    assert "--user NAME" in result.err
    assert "PROCTOR_USER" in result.err


def test_the_path_comes_from_the_environment(proctor, monkeypatch, tmp_path):
    monkeypatch.setenv("PROCTOR_PATH", "elsewhere")
    proctor("add", "--text", "Hello")
    assert [path.name for path in tmp_path.iterdir()] == ["elsewhere"]


def test_text_is_neither_markup_nor_terminal_codes(proctor):
    text = "[bold]dog[/oops] :smile: \x1b[2J\x9b0m"
    results = [
        proctor("add", "--text", text, "--id", text, "--tag", f"label={text}"),
        proctor("show"),
        proctor("recall", "dog", "--fill-budget"),
        proctor("costs"),
        proctor("add", text),
    ]
    for result in results:
        assert "[bold]dog[/oops] :smile:" in result.out + result.err
        assert not {"\x1b", "\x9b"} & set(result.out + result.err)


@pytest.mark.parametrize(
    ("usd", "shown"), [("0", "$0"), ("1234.5", "$1,234.50"), ("0.0001234", "$0.000123"), ("2E-8", "$0.0000000200")]
)
def test_a_small_cost_is_not_rounded_to_nothing(usd, shown):
    assert output.dollars(Decimal(usd)) == shown
