"""The dashboard, driven in headless Chromium."""

import csv
import shutil
import socket
import subprocess
import sys
import threading
from datetime import UTC, datetime

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from proctor import File, Policy
from proctor.ledger.evaluations import Point, save_evaluation
from proctor_integrations.cli import main
from tests.dashboard.logged import log_question
from tests.samples import photo

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
MARKUP = "</script><img src=x onerror=alert(1)>"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on the PATH. On Debian: apt install chromium"),
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    opened, errors = browser.new_page(), []
    opened.on("console", lambda message: errors.append(message.text))
    opened.on("pageerror", errors.append)
    yield opened
    opened.close()
    assert [error for error in errors if "status of 400" not in str(error)] == []


@pytest.fixture
def url(asked, client):
    server = uvicorn.Server(uvicorn.Config(client.app, log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server.should_exit = True
        thread.join()


@pytest.fixture
def commands_url(asked, folder, tmp_path):
    """The real command, in a process that must load no model."""
    command = [sys.executable, "-X", "importtime", "-m", "proctor_integrations.cli", "dashboard", "--port", "0"]
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen([*command, "--path", folder], stdout=subprocess.PIPE, stderr=log, text=True) as server,
    ):
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()
    loaded = {line.rpartition("|")[2].strip() for line in (tmp_path / "log").read_text().splitlines()}
    assert "uvicorn" in loaded
    assert not loaded & {"torch", "transformers", "onnxruntime"}


def explore(page):
    """Open the question that escalated, come back, and move the threshold to 0 by keyboard."""
    page.get_by_role("link", name="What colour is the toy").click()
    expect(page.get_by_text(", below the threshold of 50").filter(visible=True)).to_have_count(1)
    expect(page.get_by_role("img", name="toy.png")).not_to_have_js_property("naturalWidth", 0)
    page.get_by_role("link", name="All questions").click()
    expect(page.locator("#new-rate")).to_have_text("50.0%")
    page.get_by_role("slider").press("Home")
    expect(page.locator("#new-rate")).to_have_text("0.0%")
    expect(page.locator("#spend-change")).to_contain_text("less")
    page.get_by_label("At the prices of").select_option("gpt-4o")
    expect(page.locator("#policy")).to_have_text('policy=Policy(threshold=0.00), price_as="gpt-4o"')


def test_filter_trace_and_what_if(page, commands_url, memory):
    page.goto(commands_url)
    expect(page.locator("#glance")).to_contain_text("3 questions")
    page.get_by_role("combobox", name="User").fill("ana")
    page.get_by_role("button", name="Apply").press("Enter")
    expect(page.locator("#glance")).to_contain_text("2 questions")
    assert "user=ana" in page.url
    explore(page)
    page.get_by_role("link", name="feature=photos").click()
    expect(page.locator("#glance")).to_contain_text("100.0%")

    memory.recall(MARKUP, user=MARKUP, tags={MARKUP: MARKUP})  # while it is being served
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(commands_url)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#questions").get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)


def test_a_trace_shows_the_whole_question_all_that_was_sent_and_why(page, url, memory):
    for number in range(20):
        memory.add(f"Locker {number} holds {'many spare parts, ' * 12}and its code is {7000 + number}.", user="cy")
    question = f"List every locker and its code, {'and I do mean each locker, ' * 15}with none left out."
    found = memory.recall(question, user="cy", budget=4000)
    assert len(found.evidence) > 12
    page.goto(f"{url}questions/{found.id}")
    assert page.locator(".sent pre").text_content() == found.text
    expect(page.get_by_text(question, exact=True)).to_be_visible()
    expect(page.locator(".why")).to_contain_text("What Proctor weighed")


def test_a_file_leads_to_its_questions_and_questions_can_be_searched(page, url, memory):
    for number in range(11):
        memory.add(files=[File(photo("blue"), name=f"scan-{number}.png")], user=f"user-{number}")
        log_question(memory, f"Où est le scan n° {number} ?", user=f"user-{number}", usd=number + 1, escalated=True)
    page.goto(url)
    files, questions = page.locator("#files"), page.locator("#questions tbody th")
    expect(files.locator("tbody a")).to_have_text([f"scan-{number}.png" for number in range(10, 0, -1)])
    expect(files).to_contain_text("the top 10")
    log_question(memory, "And again", user="user-0", usd=0, escalated=True)
    files.get_by_role("link", name="Questions").click()
    expect(files.locator("tbody a").first).to_have_text("scan-0.png")
    files.get_by_role("link", name="scan-7.png").click()
    expect(questions).to_have_text(["Où est le scan n° 7 ?"])
    page.get_by_role("link", name="Show all").click()
    page.get_by_role("searchbox").fill("LIVE sister")
    page.get_by_role("searchbox").press("Enter")
    expect(questions).to_have_text(["Where does my sister live?"])
    assert page.url.endswith("#questions")


def test_every_button_keeps_what_was_typed(page, url):
    today, user = datetime.now(UTC).date().isoformat(), page.get_by_role("combobox", name="User")
    page.goto(url)
    user.fill("ana ")
    page.get_by_role("button", name="Today").click()
    expect(page.locator("#glance")).to_contain_text("2 questions")
    expect(page.get_by_label("From")).to_have_value(today)
    expect(page.get_by_label("To", exact=True)).to_have_value(today)
    expect(page.get_by_role("button", name="Today")).to_have_attribute("aria-current", "true")
    user.fill("ben")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#questions tbody th")).to_have_text(["Where does my sister live?"])


def test_the_what_if_draws_the_latest_evaluation_beside_the_cost(page, url, store):
    page.goto(url)
    expect(page.locator("#evaluation")).to_contain_text("Run proctor eval")
    points = [Point(2000, 0.8, 0.9, 900, 0.002), Point(500, 0.5, 0.6, 400, None), Point(2000, 0.5, 0.8, 700, 0.001)]
    save_evaluation(store.database, points, 40)
    page.reload()
    lines = page.evaluate("Chart.getChart('quality').data.datasets.map(it => [it.label, it.data.map(at => at.y)])")
    assert lines[:2] == [["Budget 500", [0.6]], ["Budget 2,000", [0.8, 0.9]]]
    assert page.locator("#quality").bounding_box()["y"] == page.locator("#curve").bounding_box()["y"]
    page.get_by_text("The evaluation as a table").click()
    expect(page.get_by_role("row", name="2,000 80%")).to_contain_text("90.0%")


def test_nothing_runs_together_on_a_phone(page, url, asked):
    touching = """() => [...document.querySelectorAll(".spread, .ends")].filter((row) => {
        const [one, next] = [...row.children].map((it) => it.getBoundingClientRect());
        return next && next.top < one.bottom && next.left < one.right + 8;
    }).map((row) => row.textContent)"""
    page.set_viewport_size({"width": 390, "height": 800})
    for address in (url, f"{url}questions/{asked['toy'].id}"):
        page.goto(address)
        assert page.evaluate(touching) == []
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_back_today_and_apply_keep_the_controls_and_their_figures(page, url):
    def expect_the_same():
        expect(page.get_by_role("slider")).to_have_value("0")
        expect(page.get_by_label("At the prices of")).to_have_value("gpt-4o")
        expect(page.locator("#policy")).to_have_text('policy=Policy(threshold=0.00), price_as="gpt-4o"')
        expect(page.locator("#new-rate")).to_have_text("0.0%")
        expect(page.get_by_role("searchbox")).to_have_value("dog")

    page.goto(f"{url}?q=dog")
    page.get_by_role("slider").press("Home")
    page.get_by_label("At the prices of").select_option("gpt-4o")
    user = page.get_by_role("combobox", name="User")
    user.fill("never applied")
    page.get_by_role("link", name="What is my dog called?").click()
    page.go_back()
    expect_the_same()
    expect(user).to_have_value("")
    page.get_by_role("button", name="Today").click()
    expect_the_same()
    user.fill("ana")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#glance")).to_contain_text("2 questions")
    expect_the_same()
    page.get_by_role("link", name="What is my dog called?").click()
    page.get_by_role("link", name="All questions").click()
    expect_the_same()
    page.go_back(), page.go_back(), page.go_back()
    expect(page.locator("#glance")).to_contain_text("3 questions")
    expect(user).to_have_value("")
    expect_the_same()


def test_swapped_dates_bring_back_the_form(page, url):
    page.goto(f"{url}?since=2025-01-01T09:30+02:00&user=ana")
    expect(page.get_by_label("From")).to_have_value("2025-01-01T09:30+02:00")
    page.get_by_label("To", exact=True).fill("2024-01-01")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("alert")).to_contain_text("Swap them")
    page.get_by_label("To", exact=True).fill("2999-01-01")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#glance")).to_contain_text("2 questions")


def test_savings_near_misses_and_failures_read_as_they_are(page, url, memory):
    for colour in ("red", "green", "blue", "yellow"):
        memory.add(files=[File(photo(colour), name=f"{colour}.png")], user="cy")
    memory.flush()
    memory.recall("What is in red.png?", user="cy", policy=Policy(mode="always", max_images=1))
    page.goto(f"{url}?user=cy")
    expect(page.locator("#glance .card", has_text="full history").locator(".big")).to_contain_text("%")
    near = log_question(memory, "A near miss", confidence=0.4996, escalated=True)
    page.goto(f"{url}questions/{near}")
    expect(page.locator(".why")).to_contain_text("49.96%, below the threshold of 50.00%")
    log_question(memory, "A failure", reason="failed")
    page.goto(url)
    expect(page.get_by_role("row", name="A failure").locator(".badge")).to_have_text("Failed")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV of questions").click()
    rows = list(csv.DictReader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))
    assert (len(rows), rows[-1]["question"], rows[-1]["reason"]) == (6, "A failure", "failed")
    page.get_by_role("link", name="A failure").click()
    expect(page.get_by_role("alert")).to_contain_text("This question failed")


def test_the_export_works_offline(page, asked, folder, tmp_path):
    file, requested = tmp_path / "costs.html", []
    with pytest.raises(SystemExit, match="0"):
        main(["dashboard", "--path", str(folder), "--user", "ana", "--export", str(file)])
    page.on("request", lambda request: requested.append(request.url))
    page.goto(file.as_uri())
    explore(page)
    assert requested == [file.as_uri()]
    page.reload()
    expect(page.get_by_label("At the prices of")).to_have_value("gpt-4o")
    assert "Lisbon" not in file.read_text(encoding="utf-8")
