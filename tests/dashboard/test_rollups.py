"""The rollups and what is read from them, against sums done in Python."""

import random
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from sqlalchemy import select

from proctor import Policy, Price
from proctor.costs.prices import PriceList
from proctor.costs.usage import Call, Usage
from proctor.ledger.entries import READ_STEP, Decision, Ledger, LedgerEntry
from proctor.ledger.report import Alternatives, Selection, latency_percentiles, read_costs, summing
from proctor.ledger.rollups import rebuild_rollups
from proctor.storage.ledger_schema import rollups
from proctor.storage.store import Store
from tests.dashboard.logged import log_question
from tests.survival.kept import unpack_store

START = datetime(2025, 3, 1, tzinfo=UTC)
SELECTIONS = [
    Selection(),
    Selection(user="ana"),
    Selection(user="cy"),
    Selection(tags={"plan": "free"}),
    Selection(tags={"by": "cy"}),
    Selection(user="ben", tags={"plan": "paid"}),
    Selection(tags={"plan": "paid", "by": "ana"}),
    Selection(since=START + timedelta(1), until=START + timedelta(3, microseconds=-1)),
    Selection(user="ana", since=START + timedelta(0.4), until=START + timedelta(3.7)),
    Selection(since=START + timedelta(1.2), until=START + timedelta(1.9)),
    Selection(until=START + timedelta(2), tags={"plan": "free"}),
]


def a_call(chance, step):
    usd = chance.choice([None, *[Decimal(chance.randrange(999)) / 10**6] * 9])
    return Call(step, chance.choice(["gpt-4.1", "my model"]), Usage(chance.randrange(900), 85, 3, 7, usd, True))


def an_entry(chance):
    user, confidence = chance.choice(["ana", "ben", "cy"]), chance.randrange(101) / 100
    tier, reason = ("visual", "page_figure") if confidence < 0.5 else ("text", "text_sufficient")
    decision = Decision(tier, reason, "page", confidence, 0.5, 85, 170, 5000, None, 400, 2_000_000)
    tags = {"plan": chance.choice(["free", "paid"]), "by": chance.choice([user, "cy"])}
    when = (START + timedelta(chance.choice([chance.randrange(5), chance.uniform(0, 5)]))).timestamp()
    entry = LedgerEntry(
        "recall", user, "gpt-4.1", [a_call(chance, READ_STEP)], chance.uniform(0.01, 2), tags, time=when
    )
    return replace(entry, decision=decision) if chance.random() < 0.8 else replace(entry, operation="add")


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A ledger that was written, settled, joined and forgotten at random, and the entries that it should hold."""
    chance, kept = random.Random(0), {}
    with closing(Store(tmp_path_factory.mktemp("ledger"))) as store:
        ledger = Ledger(store.database)
        with store.database.write():  # one wait for the disk
            for _ in range(150):
                key = ledger.record(entry := an_entry(chance))
                kept[key], other = entry, chance.choice([*kept, key])
                if chance.random() < 0.3:
                    ledger.settle(other, reported := a_call(chance, "answer"))
                    real = [call for call in kept[other].calls if call.step != READ_STEP]
                    kept[other] = replace(kept[other], calls=[*real, reported])
                elif chance.random() < 0.3 and other != key and entry.decision and kept[other].decision:
                    ledger.join(key, other, "look")
                    kept[other] = replace(kept[other], calls=[*kept[other].calls, *kept.pop(key).calls])
        ledger.forget("cy", identity=True)
        ledger.close()
        yield (
            store.database,
            [
                replace(entry, user=None, tags={"plan": entry.tags["plan"]}) if entry.user == "cy" else entry
                for entry in kept.values()
            ],
        )


@pytest.mark.parametrize("selection", SELECTIONS)
def test_costs_equal_the_sum_of_the_entries(history, selection):
    database, entries = history
    since, until = selection.since or START, selection.until or START + timedelta(9)
    chosen = [
        entry
        for entry in entries
        if selection.user in (None, entry.user)
        and since.timestamp() <= entry.time <= until.timestamp()
        and selection.tags.items() <= entry.tags.items()
    ]
    costs, usage = read_costs(database, selection), sum((entry.usage for entry in chosen), Usage())
    assert (costs.count, costs.tokens, costs.usd) == (len(chosen), usage.tokens, usage.usd)
    assert costs.known_usd == sum(entry.usage.usd or 0 for entry in chosen)
    assert costs.queries == sum(entry.decision is not None for entry in chosen)
    for breakdown in (costs.by_user, costs.by_model, costs.by_step, costs.by_operation):
        assert sum(totals.tokens for totals in breakdown.values()) == usage.tokens


def test_a_rebuild_gives_the_rollups_that_were_kept(history):
    database, _ = history
    with database.write() as connection:
        kept = set(connection.execute(select(rollups)))
        rebuild_rollups(connection)
        assert set(connection.execute(select(rollups))) == kept
    assert ("", "cy") not in {(row.name, row.value) for row in kept}
    assert "cy" not in {row.label for row in kept}


def test_forgetting_a_user_whom_no_tag_names_keeps_the_rollups_exact(memory, store, asked):
    memory.forget(user="ana", everything=True)
    with store.database.write() as connection:
        kept = set(connection.execute(select(rollups)))
        rebuild_rollups(connection)
        assert set(connection.execute(select(rollups))) == kept


def test_every_threshold_and_percentile_is_that_of_the_entries(history):
    database, entries = history
    questions = [entry for entry in entries if entry.decision]
    with summing(database, Selection()) as sums:
        alternatives, latency = Alternatives(sums), latency_percentiles(sums)
    expected = [sum(entry.decision.confidence < step / 100 for entry in questions) for step in range(101)]
    assert alternatives.escalations() == expected
    assert alternatives.spend() is None  # some prices are unknown
    median = sorted(entry.seconds for entry in questions)[(len(questions) - 1) // 2]
    assert latency[50] == pytest.approx(median * 1000, rel=0.025)


def test_the_what_if_foretells_what_the_policy_then_costs(memory, store, asked):
    with summing(store.database, Selection(tags={"feature": "photos"})) as sums:
        alternatives = Alternatives(sums)
    text_only = memory.recall("What colour is the toy in the photo?", user="ana", policy=Policy(threshold=0))
    assert alternatives.spend()[50] == float(asked["toy"].usage.usd)
    few_words = float(PriceList().usd("gpt-4.1", input_tokens=10))  # those that say a picture is attached
    assert alternatives.spend()[0] == pytest.approx(float(text_only.usage.usd), abs=few_words)
    assert alternatives.spend_as("gpt-4.1", PriceList()) == pytest.approx(alternatives.spend())
    half_price = alternatives.spend_as("gpt-4o", PriceList({"gpt-4o": Price(input=1)}))
    assert half_price[50] == pytest.approx(alternatives.spend()[50] / 2)
    assert alternatives.spend_as("no-such-model", PriceList()) is None


def test_the_saving_is_the_picture_that_was_quoted_but_not_sent(memory, store, asked):
    question = "What colour is the toy in the photo?"
    memory.recall(question, user="ana", policy=Policy(mode="never"), tags={"run": "text"})
    with summing(store.database, Selection(tags={"run": "text"})) as sums:
        saving = Alternatives(sums).saving("all_attached")
    assert saving.tokens == asked["toy"].usage.image_tokens
    assert saving.usd == PriceList().usd("gpt-4.1", input_tokens=saving.tokens)


def test_a_question_counts_once_at_the_highest_rung_that_it_reached(memory):
    memory.add("My dog is called Biscuit.", user="ana")
    _, asked, *more = (log_question(memory, "?", rung=rung) for rung in ("pins", "profile", "picture", "text"))
    memory.engine.billing.join(more[0], asked, "look")
    memory.engine.billing.join(more[1], asked, "search")
    rungs = memory.costs().by_rung
    assert [(rung, totals.count, totals.usd) for rung, totals in rungs.items()] == [("pins", 1, 1), ("look", 1, 3)]


def test_an_older_store_gets_rungs_and_true_rollups(tmp_path):
    unpack_store(tmp_path)
    with closing(Store(tmp_path)) as store:
        costs = read_costs(store.database, Selection())
        with store.database.write() as connection:
            kept = set(connection.execute(select(rollups).where(rollups.c.rows != 0)))
            rebuild_rollups(connection)
            assert set(connection.execute(select(rollups))) == kept
    assert sum(totals.count for totals in costs.by_rung.values()) == costs.queries
    assert costs.by_rung["text"].count and costs.by_rung["picture"].count
