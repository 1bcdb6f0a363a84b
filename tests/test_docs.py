import runpy
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def test_the_diagrams_are_those_of_the_graphs():
    page = (DOCS / "recall.md").read_text(encoding="utf-8")
    assert runpy.run_path(str(DOCS / "draw_graphs.py"))["redrawn"](page) == page
