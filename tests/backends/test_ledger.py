"""The ledger's lists and revisions, on each catalog."""

from decimal import Decimal

from proctor.costs.usage import Call, Usage
from proctor.ledger.questions import Narrowing, each_question, escalating_files, recent_decisions
from proctor.ledger.report import Selection, summing
from tests.dashboard.logged import log_question
from tests.samples import photo


def test_a_question_is_joined_settled_searched_and_found_by_its_file(open_host):
    memory = open_host()
    memory.add(files=[photo()], user="ana")
    ledger, store = memory.engine.ledger, memory.engine.store
    asked, _ = log_question(memory, "Où est le BALLON ?"), log_question(memory, "Hello")
    ledger.join(log_question(memory, "the ball", escalated=True), asked, "look")
    ledger.settle(asked, Call("answer", "m", Usage(100, usd=Decimal(5)), rest_tokens=60, rest_usd=Decimal(3)))
    assert (ledger.spent(asked).usd, memory.costs().usd, memory.costs().memory_usd) == (5, 6, 3)
    assert [it.reason for it in recent_decisions(store.database, 9)] == ["text_sufficient", "model_request"]
    with summing(store.database, Selection()) as sums:
        [file] = escalating_files(store, sums, 10)
    for narrowing in (Narrowing(words="ballon OÙ"), Narrowing(file=file.key)):
        assert [it.id for it in each_question(store.database, Selection(), narrowing)] == [asked]
