"""A recall logs itself without the catalog's writer, and the ledger stays exact."""

import multiprocessing
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal

import pytest
from langchain_core.messages import AIMessage

from proctor import Policy
from proctor.costs.usage import Call, Usage
from proctor.ledger import posting
from proctor.ledger.entries import MISSED, Decision, LedgerEntry
from proctor.ledger.questions import recent_decisions
from tests.disk import files_holding

DOG = "What is my dog called?"
REPLY = AIMessage("Biscuit.", usage_metadata={"input_tokens": 900, "output_tokens": 9, "total_tokens": 909})
ENTRY = LedgerEntry(
    "recall",
    "ana",
    "m",
    [Call("read", "m", Usage(7, usd=Decimal("1e-7")), rest_usd=Decimal("0.5")), Call("embed", "e", Usage(usd=None))],
    0.1,
    {"plan": "free"},
    Decision("text", "text_sufficient", "dialogue", 0.9, 0.5, 0, 0, 0, None),
    "Où est Zoë ?",
    {"packed": [1]},
)


@pytest.fixture
def database(memory):
    memory.add("My dog is called Biscuit.", user="ana")
    memory.recall(DOG, user="ana", policy=Policy(mode="never"))
    posting.post(memory.engine.store.database)
    return memory.engine.store.database


def test_a_recall_and_its_budget_do_not_wait_for_a_writer(memory, database):
    alerts, each = [], memory.costs().usd
    policy = Policy(max_usd_per_user_day=each * Decimal("2.5"), on_budget=alerts.append)
    with ThreadPoolExecutor(1) as pool, database.write():
        found = [pool.submit(memory.recall, DOG, user="ana", policy=policy).result(60) for _ in range(3)]
        assert len(recent_decisions(database, 9)) == 4
    assert [alert.spent for alert in alerts] == [3 * each]
    assert len({one.id for one in found}) == 3
    assert memory.costs().queries == 4


def test_another_memory_sees_and_settles_a_recall_at_once(memory, open_memory, database):
    other = open_memory()
    assert other.report_usage(memory.recall(DOG, user="ana"), REPLY).tokens == 909
    memory.recall(DOG, user="ana")
    assert other.costs().queries == 3


def test_an_entry_comes_out_as_it_went_in(database):
    with database.write():  # so that nothing posts it
        receipt = posting.deposit(database, ENTRY)
        assert posting.waiting(database) == [replace(ENTRY, receipt=receipt)]


def test_a_kill_between_posting_and_clearing_counts_nothing_twice(memory, database, folder, tmp_path):
    with database.write():
        posting.deposit(database, ENTRY)
        shutil.copytree(folder / "ledger-inbox", tmp_path / "left")
    assert memory.costs().queries == 2
    shutil.copytree(tmp_path / "left", folder / "ledger-inbox", dirs_exist_ok=True)
    assert memory.costs().queries == 2
    assert posting.waiting(database) == []


def test_a_torn_entry_is_dropped_with_a_warning(memory, database, folder, caplog):
    old, new = (folder / "ledger-inbox" / f"{int(at * 1e6)}.v1.json" for at in (time.time() - 3600, time.time()))
    for file in (old, new):
        file.write_text('{"operation": "rec')
    assert memory.costs().queries == 1
    assert (old.exists(), new.exists()) == (False, True)
    assert "the ledger missed it" in caplog.text


def test_questions_are_posted_with_no_reader(memory, database):
    memory.recall(DOG, user="ana")
    deadline = time.monotonic() + 60
    while posting.waiting(database) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert posting.waiting(database) == []


def test_a_forked_child_and_its_parent_are_each_counted_once(memory, database):
    memory.recall(DOG, user="ana")
    child = multiprocessing.get_context("fork").Process(target=memory.recall, args=[DOG], kwargs={"user": "ana"})
    child.start()
    child.join(120)
    assert (child.exitcode, memory.costs().queries) == (0, 3)


def test_forgetting_reaches_a_question_that_waits(memory, database, folder):
    memory.recall("Is Biscuit a quokka?", user="ana")
    memory.forget(user="ana", everything=True)
    assert list(memory.costs().by_user) == ["(forgotten)"]
    memory.close(wait=False)
    assert files_holding(folder, "quokka") == []


def test_a_recall_works_when_it_cannot_be_logged(memory, database, folder, caplog):
    (folder / "ledger-inbox").rmdir()
    (folder / "ledger-inbox").symlink_to(folder / "gone")
    found = memory.recall(DOG, user="ana")
    assert "Biscuit" in found.text and found.id == MISSED
    assert "The ledger missed" in found.warnings[0] and "cannot be written" in caplog.text
    assert memory.report_usage(found, REPLY).tokens == 909
    assert memory.costs().queries == 1
