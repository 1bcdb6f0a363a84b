from dataclasses import replace
from decimal import Decimal

import pytest
from langchain_core.messages import AIMessage

from proctor import Price, ProctorError
from tests.fakes import ScriptedChat, WordEmbeddings
from tests.samples import photo

REPLY = AIMessage("Lisbon.", usage_metadata={"input_tokens": 500, "output_tokens": 20, "total_tokens": 520})


def test_an_empty_ledger_is_all_zeros(memory):
    costs = memory.costs()
    assert (costs.queries, costs.escalation_rate, costs.tokens, costs.usd, costs.by_tier) == (0, 0, 0, 0, {})


def test_the_ledger_adds_up_to_what_the_results_reported(open_filled):
    memory = open_filled(reader=ScriptedChat("Lisbon."), prices={"gpt-4.1": Price(2, 8)})
    text = memory.recall("Where does my sister live?", user="ana")
    visual = memory.recall("What is in the background of the beach photo?", user="ana")
    answer = memory.ask("Where does my sister live?", user="ana")
    assert (text.usage.estimated, text.usage.usd) == (True, Decimal(2) * text.usage.tokens / 10**6)
    assert (visual.usage.image_tokens, answer.usage.usd) == (255, Decimal("0.00028"))
    costs, spent = memory.costs(), text.usage + visual.usage + answer.usage
    assert (costs.queries, costs.escalation_rate, costs.estimated) == (3, 1 / 3, True)
    assert (costs.tokens, costs.usd) == (spent.tokens + 220, spent.usd)  # and two free captions
    counts = {name: totals.count for name, totals in costs.by_operation.items()}
    assert counts == {"add": 8, "index": 2, "recall": 2, "ask": 1}
    assert costs.by_reason["visual_detail"].tokens == costs.by_modality["image"].tokens == visual.usage.tokens
    for breakdown in (costs.by_operation, costs.by_model, costs.by_step, costs.by_user):
        assert sum(totals.tokens for totals in breakdown.values()) == costs.tokens


def test_costs_are_selected_by_user_tag_and_time(memory):
    memory.recall("Who?", user="ana", tags={"feature": "support", "plan": 2})
    memory.recall("Who?", user="ana", tags={"feature": "search"})
    memory.recall("Who?", user="ben", tags={"feature": "support"})
    assert (memory.costs("ana").queries, memory.costs("nobody").queries) == (2, 0)
    assert memory.costs(tags={"feature": "support", "plan": 2}).queries == 1
    assert memory.costs().by_tag["feature=support"].count == 2
    assert (memory.costs(since="2020-01-01").queries, memory.costs(until="2020-01-01").queries) == (3, 0)


def test_reported_usage_replaces_the_estimate(memory):
    memory.add("Marta lives in Lisbon.", user="ana")
    usage = memory.report_usage(memory.recall("Where is Marta?", user="ana"), REPLY)
    costs = memory.costs()
    assert (usage.tokens, usage.estimated, usage.usd) == (520, False, Decimal("0.00116"))
    assert (costs.queries, costs.tokens, costs.estimated, costs.usd) == (1, 520, False, usage.usd)


def test_a_report_that_cannot_be_used_leaves_the_estimate(memory):
    memory.add("Marta lives in Lisbon.", user="ana")
    found = memory.recall("Where is Marta?", user="ana")
    for reply in (AIMessage("Lisbon."), "Lisbon."):
        with pytest.raises(ProctorError, match="no usage_metadata"):
            memory.report_usage(found, reply)
    with pytest.raises(ProctorError, match="no entry 99"):
        memory.report_usage(replace(found, id=99), REPLY)
    assert memory.costs().tokens == found.usage.tokens


def test_a_reader_that_reports_nothing_is_estimated(open_memory):
    memory = open_memory(reader=ScriptedChat("Lisbon.", usage=None))
    memory.add("Marta lives in Lisbon.", user="ana")
    answer = memory.ask("Where is Marta?", user="ana")
    assert answer.usage.estimated
    assert answer.usage.text_tokens > answer.recall.usage.text_tokens


def test_a_paid_embedder_and_captioner_are_charged_to_the_user(open_memory):
    embedder = WordEmbeddings()
    embedder.model = "paid"
    memory = open_memory(embedder=embedder, vision=ScriptedChat("A ball."), prices={"paid": Price(1)})
    added = memory.add("Look at this.", [photo()], user="ana")
    memory.flush()
    costs = memory.costs("ana")
    assert added.usage.usd == costs.by_operation["add"].usd == Decimal(added.usage.tokens) / 10**6 > 0
    assert costs.by_step["caption"].usd == Decimal("0.00028")
    assert costs.by_step["embed"].tokens > added.usage.tokens
