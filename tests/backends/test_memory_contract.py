"""What `Memory` does on every back end. One host writes, and another reads."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal

import pytest
from langchain_core.messages import AIMessage
from starlette.testclient import TestClient

from proctor import File, Policy
from proctor.maintenance.reindex import reembed
from proctor.models.embedders import resolve_embedder
from proctor.storage.queue import LEASE_SECONDS
from proctor_integrations.dashboard.server import Access, build_app
from proctor_integrations.dashboard.traces import Traces
from tests.fakes import WordEmbeddings, colour_of
from tests.hierarchy.helpers import Scripted
from tests.jobs import leave_one_attempt, let_pass
from tests.samples import pdf, photo
from tests.visual.test_notes import BROAD, hike

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")

ALL = Policy(fill_budget=True)
LOOKS = "What colour is the ball in the photo?"


def turns_of(found):
    return {item.turn for item in found.evidence if item.turn}


def test_add_replace_recall_and_forget(open_host):
    writer, reader = open_host(), open_host()
    writer.add("My dog is called Rex.", user="ana", session="home", at="2024-01-10", id="dog")
    assert "Rex" in reader.recall("What is my dog called?", user="ana").text
    writer.add("My dog is called Biscuit.", user="ana", session="home", at="2024-01-10", id="dog")
    writer.add("The tender is due.", user="ana", session="work", at="2024-02-20", id="tender")
    for colour in ("red", "blue"):
        writer.add(files=[photo(colour)], user="ana", session=colour, at="2024-03-01", id=colour)
    writer.add(files=[File(pdf("Sales.", "Welders."), name="q3.pdf")], user="ana", at="2024-04-01", id="q3")
    writer.add("My dog is called Fang.", [photo("red")], user="ben", session="home", id="dog")
    assert reader.flush() == []

    found = reader.recall("What is my dog called?", user="ana")
    assert [name in found.text for name in ("Biscuit", "Rex", "Fang")] == [True, False, False]
    for filters, expected in [
        ({"session": "work"}, {"tender"}),
        ({"since": "2024-02-01", "until": "2024-02-28"}, {"tender"}),
        ({"modality": "image"}, {"red", "blue"}),
    ]:
        assert (
            turns_of(reader.recall("The dog, the tender and the ball", user="ana", policy=ALL, **filters)) == expected
        )
    assert reader.recall("What is on page 2 of q3.pdf?", user="ana").evidence[0].page == 2
    assert colour_of(reader.recall("What is behind the blue ball in the photo?", user="ana").images[0].data) == "blue"
    assert [turn.id for turn in reader.turns(user="ana")] == ["dog", "tender", "red", "blue", "q3"]

    store = writer.engine.store
    ana = store.passages.owner("ana")
    assert (writer.forget(user="ana", id="dog"), writer.forget(user="ana", session="blue")) == (1, 1)
    assert "Biscuit" not in reader.recall("What is my dog called?", user="ana").text
    assert writer.forget(user="ana", everything=True) == 3
    assert (store.index._holder.of(ana.key).count(ana.key), len(store.blobs.digests())) == (0, 1)
    assert colour_of(reader.recall(LOOKS, user="ben").images[0].data) == "red"


def test_metadata_and_days_filter_inside_the_index(open_host):
    memory = open_host()
    for site, at in {"north": "2025-06-10T20:30-07:00", "south": "2025-06-11T00:30+02:00"}.items():
        memory.add(f"The crane is at {site}.", user="ana", id=site, at=at, metadata={"site": site, "kind": "crane"})
    for filters, expected in [
        ({"where": {"site": "north", "kind": ["crane", "truck"]}}, {"north"}),
        ({"where": {"site": "east"}}, set()),
        ({"since": "2025-06-10", "until": "2025-06-10"}, {"north"}),
        ({"since": "2025-06-11"}, {"south"}),
    ]:
        assert turns_of(memory.recall("Where is the crane?", user="ana", **filters)) == expected


def test_text_that_a_database_might_refuse(open_host):
    memory, user, odd = open_host(), "o'neil %s \\ 名", "a\x00b \ud83d 100% 😀"
    memory.add(odd, [File(photo(), name=f"{odd}.png", caption=odd), File(pdf("Hi."), name="q3.pdf")], user=user)
    assert memory.flush() == []
    found = memory.recall(f"{odd} on page 99999999999 of q3.pdf", user=user, tags={"it's": "100%"})
    assert "100% 😀" in found.text
    assert list(memory.costs(user).by_tag) == ["it's=100%"]


def test_notes_and_entries(open_host):
    memory = open_host()
    hike(memory, user="ben")
    assert memory.flush() == []
    found = memory.recall(BROAD, user="ben")
    assert {image.kind for image in found.images} == {"note"}
    assert memory.forget(user="ben", everything=True) == 90

    ana = Scripted(open_host)
    ana.tell("jan", "2024-01-05", "I work at Acme.", "core | User works at Acme. | 1")
    lines = "core | User works at Globex. | 2 | replaces K1", "digest work | Globex hired them. | 2"
    ana.tell("mar", "2024-03-01", "Globex hired me!", *lines)
    assert "Globex. (valid since 2024-03-01)" in memory.recall("Where do I work?", user="ana").text
    memory.forget(user="ana", id="mar")
    assert "Globex" not in ana.memory.recall("Where do I work?", user="ana").text


def test_costs_budgets_and_the_dashboard(open_host):
    memory = open_host()
    for user in ("ana", "ben"):
        memory.add("A toy.", [photo()], user=user)
    memory.flush()
    found = memory.recall(LOOKS, user="ben", tags={"feature": "photos"})
    policy = Policy(max_usd_per_user_day=found.usage.usd * Decimal("1.9"))
    with ThreadPoolExecutor(3) as pool:
        hosts = [open_host(policy=policy) for _ in range(3)]
        assert sum(pool.map(lambda host: host.recall(LOOKS, user="ana").escalated, hosts)) == 1
    memory.report_usage(found, AIMessage("", usage_metadata={"input_tokens": 5, "output_tokens": 2, "total_tokens": 7}))
    assert memory.costs("ben", since="2020-01-01T10:00", tags={"feature": "photos"}).tokens == 7

    store = memory.engine.store
    with closing(Traces(store)) as traces:
        client = TestClient(build_app(store, traces, Access()), base_url="http://localhost:8765")
        for page in ("/", "/?user=ben&tag=feature=photos&since=2020-01-01", f"/questions/{found.id}"):
            assert LOOKS in client.get(page).text
        assert "ben" in client.get("/costs.csv").text
        assert "proctor_" in client.get("/metrics").text
        assert client.get("/questions/99999999999").status_code == 404
    before = memory.costs()
    memory.forget(user="ben", everything=True)
    after = memory.costs()
    assert (after.queries, after.usd, set(after.by_user)) == (4, before.usd, {"ana", "(forgotten)"})


def test_a_dead_workers_job_is_taken_over_and_a_failing_one_is_shown(open_host):
    doomed, survivor = open_host(notes=False), open_host(notes=False)
    doomed.add("Hello.", user="ana", session="s")
    assert len(doomed.engine.store.queue.claim("dead", hurry=True)) == 1
    let_pass(doomed, LEASE_SECONDS)
    assert survivor.flush() == []
    assert doomed.engine.store.queue.unfinished() == []

    doomed.add("Hello again.", user="ana", session="s")
    leave_one_attempt(doomed)
    jobs = doomed.engine.store.queue
    assert jobs.fail(*jobs.claim("unlucky", hurry=True), "Bad byte \x00.")
    assert [(job.kind, job.error[:8]) for job in survivor.flush()] == [("summarise", "Bad byte")]


def test_changing_the_embedder(open_host):
    memory = open_host()
    memory.add("My dog is called Biscuit.", user="ana")
    memory.recall("dog", user="ana")
    assert reembed(memory.engine.store, resolve_embedder(WordEmbeddings(size=64))) == 1
    assert "Biscuit" in open_host(embedder=WordEmbeddings(size=64)).recall("What is my dog called?", user="ana").text
