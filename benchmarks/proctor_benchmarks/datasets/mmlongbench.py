"""MMLongBench-Doc: samples.json beside documents/. Each PDF is a user's whole history."""

import ast
from dataclasses import replace
from pathlib import Path
from typing import Literal

from proctor_benchmarks.cases import Case, Query, Question, SharedFile, Turn
from proctor_benchmarks.datasets.document import Node, locate_one, read_json

_PLAIN_TEXT = "Pure-text (Plain-text)"


def load(data: Path) -> list[Case]:
    file = locate_one(data, "samples.json", "*/samples.json")
    questions: dict[str, list[Question]] = {}
    for number, item in enumerate(read_json(file)):
        name = item["doc_id"].filled_text()
        if not (file.parent / "documents" / name).is_file():
            item["doc_id"].fail(f"documents/{name} is absent")
        questions.setdefault(name, []).append(_question(number, item))
    return [
        Case(name, (Turn("document", files=(SharedFile(file.parent / "documents" / name),)),), tuple(questions[name]))
        for name in sorted(questions)
    ]


def _question(number: int, item: Node) -> Question:
    pages = tuple(dict.fromkeys(page.whole_number() for page in _listed(item["evidence_pages"])))
    kind = _type({source.text() for source in _listed(item["evidence_sources"])}) if pages else "no evidence"
    needs: dict[str, Literal["text", "picture"]] = {"text": "text", "chart": "picture", "figure": "picture"}
    return Question(
        id=str(number),
        query=Query(item["question"].filled_text()),
        answer=item["answer"].text(),
        type=kind,
        pages=pages,
        needs=needs.get(kind),
        answerable=item["answer"].text() != "Not answerable",
        form=item.get("answer_format", "Str").text(),
    )


def _type(sources: set[str]) -> str:
    """The most visual of the kinds of evidence."""
    if sources == {_PLAIN_TEXT}:
        return "text"
    return next((kind.lower() for kind in ("Chart", "Figure", "Table") if kind in sources), "layout")


def _listed(node: Node) -> Node:
    """Lists are stored as Python literals in strings."""
    if not isinstance(node.value, str):
        return node
    try:
        return replace(node, value=ast.literal_eval(node.value.strip()))
    except (ValueError, SyntaxError):
        node.fail(f'expected a list such as "[1, 2]", found {node.value[:60]!r}')
