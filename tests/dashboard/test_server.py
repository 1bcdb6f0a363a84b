"""The pages, the exports and who may see them."""

import codecs
import csv
import html
import io
import re
from decimal import Decimal

import pytest
from langchain_core.messages import AIMessage
from prometheus_client.parser import text_string_to_metric_families

from proctor import ProctorError
from proctor.costs.usage import Call, Usage
from proctor.ledger.records import RUNGS, LedgerEntry
from proctor.ledger.report import Alternatives, Selection, summing
from proctor_integrations.cli import main
from proctor_integrations.dashboard.server import Access
from tests.dashboard.logged import log_question
from tests.fakes import ScriptedChat
from tests.samples import photo

TOKEN = "a-long-enough-token"


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main([str(argument) for argument in arguments])
    return ending.value.code, *capsys.readouterr()


def rows_of(response):
    assert response.content.startswith(codecs.BOM_UTF8)
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def words_of(response, start="<main", end="</main"):
    """What a reader sees between two pieces of a page's source."""
    part = response.text.partition(start)[2].partition(end)[0].partition("<script")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", f"<{part}")).split())


def test_empty_states_say_what_to_do(client, memory):
    assert "Nothing has been spent yet" in client.get("/").text
    memory.add("Hello", user="ana")
    assert "No questions yet" in client.get("/").text
    assert "Nothing matches these filters" in client.get("/?user=nobody").text


@pytest.mark.parametrize(
    ("address", "status", "cure"),
    [
        ("/?since=soon", 400, "such as 2024-05-24"),
        ("/?since=2025-02-01&until=2025-01-01", 400, "Swap them"),
        ("/?tag=feature", 400, "NAME=VALUE"),
        ("/?tag=a=1&tag=a=2", 400, "Keep one"),
        ("/?period=soon", 400, "Today, 7 days"),
        ("/?page=0", 400, "whole number"),
        ("/?threshold=2", 400, "from 0 to 1"),
        (f"/?file={2**63}", 400, "whole number"),
        ("/questions.csv?until=soon", 400, "such as 2024-05-24"),
        ("/?user=%00", 400, "no NUL"),
        (f"/questions/{10**30}", 404, "has no question"),
        ("/elsewhere", 404, "Check the address"),
    ],
)
def test_a_bad_address_is_explained(client, address, status, cure):
    response = client.get(address)
    assert response.status_code == status
    assert cure in response.text


def test_an_unknown_price_is_never_a_number(open_memory, client, asked):
    open_memory(price_as="house-model").recall("What is my dog called?", user="ana")
    page = client.get("/").text
    assert '<dt>Spend<dd class="big">unknown' in page
    assert "No price is known for" in page
    assert rows_of(client.get("/costs.csv"))[0]["usd"] == "unknown"
    assert 'proctor_known_cost_usd{model="house-model"' not in client.get("/metrics").text


def test_files_and_unfinished_jobs_are_listed(client, memory, asked):
    memory.add("One more thing.", user="ben", session="late")
    files, _, jobs = client.get("/").text.partition('id="files"')[2].partition('id="jobs"')
    assert "toy.png" in files
    assert "Waiting" in jobs and "late" in jobs


def test_what_is_forgotten_leaves_the_pages_but_not_the_totals(client, memory, asked):
    trace, before = f"/questions/{asked['toy'].id}", memory.costs()
    assert "data:image/jpeg" in client.get(trace).text
    memory.forget(user="ana", everything=True)
    pages = client.get("/").text.partition("<script")[0] + client.get(trace).text + client.get("/costs.csv").text
    assert not [word for word in ("toy.png", "squeaky", "my dog", ">ana<", ",ana,", "image/jpeg") if word in pages]
    assert "Forgotten" in pages
    assert (memory.costs().tokens, memory.costs().usd) == (before.tokens, before.usd)


def test_questions_can_be_left_out(open_memory, client, asked):
    found = open_memory(log_questions=False).recall("Is Biscuit a zebra?", user="ana")
    page = client.get(f"/questions/{found.id}").text
    assert "zebra" not in page and "Text not logged" in page and "beagle" in page


def test_what_may_go_to_the_vault_is_hidden(open_memory, client):
    memory = open_memory(manager=ScriptedChat())
    memory.add("My bank password is juniper42.", user="ana")
    memory.engine.store.filing.queue_backlog()
    found = memory.recall("Is my bank password juniper42?", user="ana")
    trace = client.get(f"/questions/{found.id}").text
    assert "juniper42" in found.text
    assert "juniper42" not in trace + client.get("/").text
    assert "in the vault" in trace
    assert "juniper42" not in client.get("/questions.csv").text
    assert "No questions to show" in client.get("/?q=juniper42").text


def test_what_a_shared_memory_forgets_leaves_its_readers_traces(client, memory):
    memory.add("Staff get 31 days of holiday.", user="firm", id="holiday")
    found = memory.recall("How many days of holiday do staff get?", user="ana", shared=["firm"])
    trace = client.get(f"/questions/{found.id}").text
    assert "31 days" in trace.partition("<h2>Why")[0] and "shared by" in trace
    memory.forget(user="firm", id="holiday")
    assert "31 days" not in client.get(f"/questions/{found.id}").text


@pytest.mark.parametrize(("words", "found"), [("100%", 1), ("%", 1), ("_", 0), ("ÉTÉ", 1), ("été sure", 0), (" ", 2)])
def test_a_search_takes_words_as_they_are(client, memory, words, found):
    for text in ("Are you 100% sure?", "Été ou hiver ?"):
        log_question(memory, text)
    assert client.get("/", params={"q": words}).text.count('<a class="excerpt"') == found


def test_messages_that_were_sent_nothing_are_counted_and_no_threshold_moves_them(client, memory, store):
    memory.add(files=[photo("red")], user="ana")
    idle = {"reason": "nothing_relevant", "confidence": 0.0, "image_tokens_if_escalated": 700, "token_picos": 10**6}
    _, looked_after = (log_question(memory, "Hi!", tokens_if_filled=1000, evidence_tokens=40, **idle) for _ in range(2))
    look = log_question(memory, "the ball", escalated=True, image_tokens_if_escalated=700)
    memory.engine.ledger.join(look, looked_after, "look")
    costs = memory.costs()
    assert (costs.nothing_sent_rate, costs.nothing_sent_saved_tokens) == (0.5, 960)
    assert costs.nothing_sent_saved_usd == Decimal("0.00096")
    assert "saved ≈960 tokens" in words_of(client.get("/"))
    with summing(store.database, Selection()) as sums:
        assert set(Alternatives(sums).escalations()) == {1}


def test_each_rung_has_its_share_and_cost(client, memory):
    memory.add(files=[photo("red")], user="ana")
    for rung in RUNGS[:6]:
        log_question(memory, rung, rung=rung, escalated=rung in RUNGS[3:], evidence_tokens=10)
    for rung in RUNGS[6:]:
        memory.engine.ledger.join(log_question(memory, "more", usd=2.5), log_question(memory, rung), rung)
    by_rung = memory.costs().by_rung
    assert (tuple(by_rung), [it.usd for it in by_rung.values()]) == (RUNGS, [1] * 6 + [3.5] * 4)
    table = words_of(client.get("/"), 'id="rungs"', "</table")
    assert (table.count("1 10.0% 10 $1.00 5.0%"), table.count("1 10.0% 20 $3.50 17.5%")) == (6, 4)


@pytest.mark.parametrize(
    ("rung", "tokens", "said"), [("profile", 80, "Profile"), ("pins", 9, "Pins only"), ("pins", 0, "Nothing")]
)
def test_a_question_that_was_not_searched_for_shows_what_it_got(client, memory, rung, tokens, said):
    memory.add("Hello", user="ana")
    id = log_question(memory, "Hi!", rung=rung, reason="nothing_relevant", evidence_tokens=tokens)
    for page in (words_of(client.get("/"), 'id="questions"', "</table"), words_of(client.get(f"/questions/{id}"))):
        assert f"{said} The message did not call for a search" in page


def test_the_managers_cost_is_shown_apart(client, memory):
    assert "the manager" not in client.get("/").text
    calls = [Call(step, "m", Usage(500, usd=Decimal(2))) for step in ("organise", "extract", "caption")]
    memory.engine.ledger.record(LedgerEntry("index", "ana", "m", calls, 1.0))
    assert (memory.costs().manager_tokens, memory.costs().manager_usd) == (1000, 4)
    assert "the manager $4.00 1,000 tokens" in words_of(client.get("/"))


def test_spaces_around_a_name_count_only_where_the_ledger_has_them(client, memory, asked):
    assert "1 question " in words_of(client.get("/", params={"user": " ana ", "tag": "feature = chat "}))
    assert len(rows_of(client.get("/questions.csv", params={"user": "ana "}))) == 2
    memory.recall("Who am I?", user="ana ")
    assert [row["question"] for row in rows_of(client.get("/questions.csv", params={"user": "ana "}))] == ["Who am I?"]


def test_a_spreadsheet_gets_ids_as_text_and_no_password(client, memory):
    found = memory.recall("My wifi password is Sunflower!Tiger9, où est le café ?", user="ana")
    [row] = rows_of(client.get("/questions.csv"))
    assert not row["id"].isdecimal() and int(row["id"]) == found.id
    assert "café" in row["question"] and "Sunflower" not in row["question"]
    assert "café" in client.get(f"/questions/{row['id']}").text


def test_memorys_share_is_shown_apart_from_the_rest_of_a_request(client, memory, asked):
    found, before = asked["dog"], memory.costs()
    usage = {"input_tokens": 5000, "output_tokens": 100, "total_tokens": 5100}
    memory.report_usage(found, AIMessage("Biscuit.", usage_metadata=usage))
    costs = memory.costs()
    assert (costs.memory_tokens, costs.memory_usd) == (before.tokens, before.usd)
    assert costs.tokens == before.tokens - found.usage.tokens + 5100
    assert "Memory's share" in client.get("/").text and "Memory's share" in client.get(f"/questions/{found.id}").text


def test_the_exports_agree_with_costs(client, memory, asked, folder, capsys):
    costs, text = memory.costs(), client.get("/costs.csv").text
    total = next(csv.DictReader(io.StringIO(text)))
    assert (int(total["tokens"]), Decimal(total["usd"])) == (costs.tokens, costs.usd)
    assert float(total["escalation_rate"]) == costs.escalation_rate
    questions = client.get("/questions.csv?user=ana")
    assert [int(row["id"]) for row in rows_of(questions)] == [asked["dog"].id, asked["toy"].id]
    assert command(capsys, "costs", "--path", folder, "--user", "ana", "--questions")[1] == questions.text
    assert command(capsys, "costs", "--path", folder, "--csv")[1] == text
    gauges = {family.name: family.samples for family in text_string_to_metric_families(client.get("/metrics").text)}
    assert sum(sample.value for sample in gauges["proctor_questions"]) == costs.queries
    assert sum(it.value for it in gauges["proctor_tokens"] if it.labels["kind"] != "cached") == costs.tokens
    assert sum(sample.value for sample in gauges["proctor_known_cost_usd"]) == pytest.approx(float(costs.usd))


def test_no_name_is_a_formula(client, memory):
    for user in ("=1+1", " +1", "@SUM(A1)", "a;-1", 'plain, "quoted"'):
        memory.add("Hello", user=user)
    log_question(memory, "=2+2", user="=1+1")
    assert ",'=1+1,'=2+2," in client.get("/questions.csv").text
    names = {row["name"] for row in rows_of(client.get("/costs.csv"))}
    assert {"'=1+1", "' +1", "'@SUM(A1)", "a;'-1", 'plain, "quoted"'} <= names


@pytest.mark.parametrize(("host", "status"), [("[::1]:80", 200), ("127.0.0.1", 200), ("other.test", 400), ("[", 400)])
def test_the_host_header_is_checked(client, host, status):
    response = client.get("/metrics", headers={"Host": host})
    assert response.status_code == status
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]


@pytest.mark.parametrize("access", [("0.0.0.0",), ("",), ("127.0.0.1", None, ["costs.test"]), ("0.0.0.0", "short")])
def test_any_other_address_needs_a_good_token(access):
    with pytest.raises(ProctorError, match="PROCTOR_DASHBOARD_TOKEN"):
        Access(*access)


def test_a_token_guards_every_page(connect):
    client = connect("0.0.0.0", TOKEN, ["costs.test"])
    for address in ("/", "/questions/1", "/costs.csv", "/questions.csv", "/metrics"):
        assert client.get(address).status_code == client.get(address, auth=("ana", "wrong")).status_code == 401
    assert client.get("/", auth=("ana", TOKEN), headers={"Host": "costs.test"}).status_code == 200
    assert client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.get("/", auth=("ana", TOKEN), headers={"Host": "other.test"}).status_code == 400


def test_an_export_that_cannot_be_written_is_one_line_of_error(memory, folder, capsys):
    code, _, error = command(capsys, "dashboard", "--path", folder, "--export", folder / "no" / "costs.html")
    assert code == 1 and "cannot be written" in error
