"""Redraws the diagrams in recall.md from the graphs themselves: `python docs/draw_graphs.py`."""

import re
import tempfile
from pathlib import Path

from proctor import Memory

PAGE = Path(__file__).with_name("recall.md")


def redrawn(page: str) -> str:
    with tempfile.TemporaryDirectory() as folder, Memory(folder) as memory:
        graphs = {"query": memory.engine.query_graph}
    for name, graph in graphs.items():
        diagram = graph.get_graph().draw_mermaid(with_styles=False).strip()
        block = f"<!-- graph: {name} -->\n```mermaid\n{diagram}\n```\n<!-- end -->"
        page = re.sub(rf"<!-- graph: {name} -->.*?<!-- end -->", block, page, flags=re.DOTALL)
    return page


if __name__ == "__main__":
    PAGE.write_text(redrawn(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
