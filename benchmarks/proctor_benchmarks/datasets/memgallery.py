"""Mem-Gallery: nine kinds of question. Its images are known by their ids, such as D1:IMG_001."""

from dataclasses import replace
from pathlib import Path

from proctor_benchmarks.cases import Case, Question
from proctor_benchmarks.datasets.dialogs import dialog_files, read_case
from proctor_benchmarks.datasets.document import Node

_FORMATS = {
    "VS": "Answer with the image ids, in ascending order and separated by commas.",
    "CD": 'Answer "Yes." or "No."',
}
_NOT_QUOTABLE = ("VS", "CD", "AR")


def load(data: Path) -> list[Case]:
    return [read_case(file, _refine) for file in dialog_files(data)]


def _refine(question: Question, item: Node) -> Question:
    kind = item["point"].text()
    return replace(
        question,
        query=replace(question.query, text=f"{question.query.text} {_FORMATS.get(kind, '')}".strip()),
        type=kind,
        pictures=tuple(name.strip() for name in question.answer.split(",")) if kind == "VS" else (),
        needs="picture" if kind == "VR" else None,
        answerable=kind != "AR",
        quotable=kind not in _NOT_QUOTABLE,
    )
