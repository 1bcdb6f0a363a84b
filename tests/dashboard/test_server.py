"""The pages, the exports and who may see them."""

import csv
import io
import json
from decimal import Decimal

import pytest
from prometheus_client.parser import text_string_to_metric_families

from proctor import ProctorError
from proctor_integrations.cli import main
from proctor_integrations.dashboard.access import Access
from tests.fakes import ScriptedChat

TOKEN = "a-long-enough-token"


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main([str(argument) for argument in arguments])
    return ending.value.code, *capsys.readouterr()


def test_empty_states_say_what_to_do(client, memory):
    assert "Nothing has been spent yet" in client.get("/").text
    memory.add("Hello", user="ana")
    assert "No questions yet" in client.get("/").text
    assert "Nothing matches these filters" in client.get("/?user=nobody").text


@pytest.mark.parametrize(
    ("address", "status", "cure"),
    [
        ("/?since=soon", 400, "Write it as 2024-05-24"),
        ("/?since=2025-02-01&until=2025-01-01", 400, "Swap them"),
        ("/?tag=feature", 400, "NAME=VALUE"),
        ("/?tag=a=1&tag=a=2", 400, "Keep one"),
        ("/?page=0", 400, "whole number"),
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
    assert next(csv.DictReader(io.StringIO(client.get("/costs.csv").text)))["usd"] == "unknown"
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
    found = memory.recall("Is my bank password juniper42?", user="ana")
    trace = client.get(f"/questions/{found.id}").text
    assert "juniper42" in found.text
    assert "juniper42" not in trace + client.get("/").text
    assert "in the vault" in trace


def test_the_exports_agree_with_costs(client, memory, asked, folder, capsys):
    costs, text = memory.costs(), client.get("/costs.csv").text
    total = next(csv.DictReader(io.StringIO(text)))
    assert (int(total["tokens"]), Decimal(total["usd"])) == (costs.tokens, costs.usd)
    assert command(capsys, "costs", "--path", folder, "--csv")[1] == text
    gauges = {family.name: family.samples for family in text_string_to_metric_families(client.get("/metrics").text)}
    assert sum(sample.value for sample in gauges["proctor_questions"]) == costs.queries
    assert sum(it.value for it in gauges["proctor_tokens"] if it.labels["kind"] != "cached") == costs.tokens
    assert sum(sample.value for sample in gauges["proctor_known_cost_usd"]) == pytest.approx(float(costs.usd))


def test_no_name_is_a_formula(client, memory):
    for user in ("=1+1", " +1", "@SUM(A1)", "a;-1", 'plain, "quoted"'):
        memory.add("Hello", user=user)
    names = {row["name"] for row in csv.DictReader(io.StringIO(client.get("/costs.csv").text))}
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
    for address in ("/", "/questions/1", "/costs.csv", "/metrics"):
        assert client.get(address).status_code == client.get(address, auth=("ana", "wrong")).status_code == 401
    assert client.get("/", auth=("ana", TOKEN), headers={"Host": "costs.test"}).status_code == 200
    assert client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.get("/", auth=("ana", TOKEN), headers={"Host": "other.test"}).status_code == 400


def test_an_export_that_cannot_be_written_is_one_line_of_error(memory, folder, capsys):
    code, _, error = command(capsys, "dashboard", "--path", folder, "--export", folder / "no" / "costs.html")
    assert code == 1 and "cannot be written" in error


def test_the_benchmark_times_each_view(capsys):
    times = json.loads(command(capsys, "bench", "dashboard", "--rows", 300, "--samples", 1, "--json")[1])
    assert times[0]["entries"] == 300 > times[1]["entries"] > 0
