"""The real command, driven in headless Chromium."""

import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from proctor_integrations.cli import main

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
MARKUP = "</script><img src=x onerror=alert(1)>"

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on the PATH. On Debian: apt install chromium")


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
    assert errors == []


@pytest.fixture
def url(asked, folder, tmp_path):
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
    expect(page.get_by_text("below the threshold of 0.50").filter(visible=True)).to_have_count(1)
    expect(page.get_by_role("img", name="Thumbnail of toy.png")).not_to_have_js_property("naturalWidth", 0)
    page.get_by_role("link", name="All questions").click()
    expect(page.locator("#new-rate")).to_have_text("50.0%")
    page.get_by_role("slider").press("Home")
    expect(page.locator("#new-rate")).to_have_text("0.0%")
    expect(page.locator("#spend-change")).to_contain_text("less")
    page.get_by_label("At the prices of").select_option("gpt-4o")
    expect(page.locator("#policy")).to_have_text('policy=Policy(threshold=0.00), price_as="gpt-4o"')


def test_filter_trace_and_what_if(page, url, memory):
    page.goto(url)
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
    page.goto(url)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#questions").get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)


def test_the_export_works_offline(page, asked, folder, tmp_path):
    file, requested = tmp_path / "costs.html", []
    with pytest.raises(SystemExit, match="0"):
        main(["dashboard", "--path", str(folder), "--user", "ana", "--export", str(file)])
    page.on("request", lambda request: requested.append(request.url))
    page.goto(file.as_uri())
    explore(page)
    assert requested == [file.as_uri()]
    assert "Lisbon" not in file.read_text(encoding="utf-8")
