import json

from typer.testing import CliRunner

from proctor.costs.prices import PriceList
from proctor.models.chat import ChatClient
from proctor_benchmarks.history.methods import CachedOcr, Methods, by_model, extract, is_readable, score
from proctor_benchmarks.history.threads import Fact, planted_thread
from proctor_integrations.cli import bench
from tests.canvases.helpers import assert_valid, prose
from tests.fakes import SampleOcr, ScriptedChat


def test_a_fact_counts_only_if_it_is_read_exactly():
    fact = Fact("Bodakimu", 482)
    assert is_readable(fact, "so. Bodakimu holds 482 crates") and is_readable(fact, "Bodakimu holds 57 Spring 482")
    wrong = ["Bodakirnu holds 482", "Bodakimu holds 432", "Bodakimu holds 4821", "Bodakimu holds 300. Tu holds 482"]
    assert not any(is_readable(fact, text) for text in wrong)


def test_ocr_reads_the_size_that_is_kept_once_and_unread_pixels_earn_nothing(tmp_path):
    ocr, methods, threads = SampleOcr(), Methods(2_500, "gpt-4.1", extract), [planted_thread(0, 30)]
    first, again = (score("canvases", methods, threads, CachedOcr(ocr, "gpt-4.1", tmp_path)) for _ in range(2))
    assert first == again and len(ocr.images) == len(list(tmp_path.iterdir())) > 0
    assert max(min(image.size) for image in ocr.images) <= 768
    assert (
        first.facts_readable
        < score("sliding window", methods, threads, CachedOcr(ocr, "gpt-4.1", tmp_path)).facts_readable
    )


def test_a_models_summary_is_held_to_the_budget():
    methods = Methods(1_000, "gpt-4.1", by_model(ChatClient(ScriptedChat(prose(2_000)), PriceList())))
    sent = methods.summary(planted_thread(1, 20).messages)
    assert_valid(sent)
    assert sent[0].text.startswith(prose(20)) and methods.tokens(sent) <= 1_000


def test_the_command_compares_five_methods_at_one_budget(monkeypatch):
    monkeypatch.setattr("proctor.models.ocr.RapidOcr", SampleOcr)
    result = CliRunner().invoke(bench, ["history", "--turns", "25", "--budget", "2000", "--json"])
    full, *others = json.loads(result.stdout)
    assert full["facts_readable"] == full["facts"] and full["pictures_kept"] == full["pictures"]
    assert len(others) == 4 and all(one["tokens"] <= 2_000 < full["tokens"] for one in others)
