import builtins
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from langchain_core.messages import AIMessage

import proctor
from tests.fakes import ScriptedChat
from tests.samples import bar_chart, pdf, photo

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def sections(page):
    """Each heading with the text under it."""
    return re.findall(r"^#+ (.+)\n((?:(?!#+ ).*\n)*)", prose(page), re.MULTILINE)


def anchors(page):
    slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading, _ in sections(page)]
    return {f"{slug}-{count}" if (count := slugs[:place].count(slug)) else slug for place, slug in enumerate(slugs)}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, open_memory):
    """Runs examples as written, beside the files that they name. The agent's model repeats what it was sent."""
    monkeypatch.chdir(tmp_path)
    Path("q3.pdf").write_bytes(pdf("Q3 revenue was 4.2 million euros."))
    Path("chart.png").write_bytes(bar_chart())
    parrot = ScriptedChat(lambda messages: "\n".join(message.text for message in messages))
    monkeypatch.setattr("langchain.chat_models.init_chat_model", lambda *_, **__: parrot)
    monkeypatch.setattr("langchain.agents.factory.init_chat_model", lambda *_, **__: parrot)

    def importer(name, *where):
        """The examples' own `Memory` is given the fake models."""
        if name != "proctor":
            return __import__(name, *where)
        names = {name: getattr(proctor, name) for name in where[2] or proctor.__all__}
        return SimpleNamespace(**names | {"Memory": open_memory})

    def printed(*code, **given):
        exec(
            "\n".join(code), {"__name__": "example", "__builtins__": vars(builtins) | {"__import__": importer}} | given
        )
        return capsys.readouterr().out

    return printed


def test_the_diagrams_are_those_of_the_graphs():
    page = (DOCS / "recall.md").read_text(encoding="utf-8")
    assert runpy.run_path(str(DOCS / "draw_graphs.py"))["redrawn"](page) == page


def test_the_readmes_examples(run):
    agent, library, *_ = examples(DOCS.parent / "README.md")
    assert re.search(r"<memory>.*Biscuit.*</memory>", run(agent), re.DOTALL)
    assert "4.2 million" in run(library)


def test_the_examples_for_agents(run):
    answered, _, retrieved = run(*examples(DOCS / "agents.md")).rpartition("</memory>\nWhat is my dog called?\n")
    assert "Biscuit" in answered and "dog" in retrieved


def test_the_examples_for_files(run):
    assert "4.2 million" in run(*examples(DOCS / "files.md"))


def test_the_examples_for_costs(run, memory, open_memory):
    memory.add("Q3 revenue was 4.2 million euros.", user="ana")
    names = {name: getattr(proctor, name) for name in ("Price", "ImageTokens", "Policy")} | {"Memory": open_memory}
    reply = AIMessage("4.2", usage_metadata={"input_tokens": 900, "output_tokens": 100, "total_tokens": 1000})
    model = SimpleNamespace(invoke=lambda _: reply)
    assert " 1.0 " in run(*examples(DOCS / "costs.md"), **names, memory=memory, model=model, question="Q3?")
    assert memory.costs().by_step["answer"].tokens == 1000


def test_the_quickstart(run):
    printed = run(*examples(DOCS / "quickstart.md"))
    assert all(words in printed for words in ("4.2 million", "Dr Reyes", "['q3.pdf', 'chart.png']"))
    assert re.search(r"<memory>.*Biscuit.*</memory>", printed, re.DOTALL)


@pytest.mark.parametrize(
    ("protocol", "printed"),
    [
        ("GpxReader", "> Waypoint | Latitude | Longitude\n> Scafell Pike | 54.45 | -3.21\n"),
        ("ServiceOcr", "No parking on Sundays"),
        ("ColourEncoder", "['second.png']"),
        ("OverlapReranker", "under the blue pot"),
        ("PlainJudge", "text_sufficient\nnothing_relevant"),
        ("DictIndex", "under the blue pot"),
    ],
    ids=lambda value: value[:15],
)
def test_each_stage_can_be_replaced_as_the_docs_show(run, protocol, printed):
    for name, colour in {"sign.png": "green", "first.png": "red", "second.png": "blue"}.items():
        Path(name).write_bytes(photo(colour))
    service = SimpleNamespace(find_text=lambda image: [("No parking on Sundays", (20, 20, 300, 60), 0.99)])
    [example] = [code for code in examples(DOCS / "extending.md") if f"class {protocol}" in code]
    output = run(example, service=service)
    assert printed in output and "shed" not in output


def test_the_references_are_those_of_the_code():
    pages = runpy.run_path(str(ROOT / "tools/references.py"))["pages"]()
    stale = [page.name for page, text in pages.items() if page.read_text(encoding="utf-8") != text]
    assert stale == [], "Run: python tools/references.py"


def test_each_method_has_an_async_twin():
    methods = [name for name in vars(proctor.Memory) if not name.startswith("_") and name != "from_engine"]
    plain = [name for name in methods if name[1:] not in methods]
    assert sorted(methods) == sorted([*plain, *(f"a{name}" for name in plain)])


def test_the_example_for_the_manager(run, monkeypatch):
    manager = ScriptedChat("digest work | Starts at Globex on 2024-04-01. | 2\nEND")
    monkeypatch.setattr("langchain.chat_models.init_chat_model", lambda *_, **__: manager)
    assert "Starts at Globex" in run(*examples(DOCS / "manager.md")) and "sizes and brands" in manager.prompts[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!\w+:)([^)#\s]*)(?:#([^)]+))?\)", prose(page))
    targets = [(page.parent / path if path else page, anchor) for path, anchor in links]
    broken = [
        (path.name, anchor) for path, anchor in targets if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


@pytest.mark.parametrize("page", ["docs/architecture.md", "docs/extending.md", "CONTRIBUTING.md"])
def test_the_source_that_is_named_exists(page):
    paths = re.findall(r"`([\w.]+/[\w./]*)`", prose(ROOT / page))
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []
