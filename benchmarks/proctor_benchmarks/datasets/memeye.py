"""MemEye: questions on two axes, visual detail (X) and reasoning (Y), as multiple choice or open."""

from dataclasses import replace
from itertools import product
from pathlib import Path

from proctor_benchmarks.cases import Case, Question
from proctor_benchmarks.datasets.dialogs import dialog_files, read_case
from proctor_benchmarks.datasets.document import Node


def load(data: Path) -> list[Case]:
    """`<Task>_Open.json` mirrors `<Task>.json`, so it counts only where that one is not given too."""
    files = dialog_files(data)
    mirrors = {file.with_stem(f"{file.stem}_Open") for file in files}
    return [read_case(file, _refine) for file in files if file not in mirrors]


def _refine(question: Question, item: Node) -> Question:
    labels = [label for axis in item.get("point", []).one_or_many() for label in axis.texts()]
    details, reasonings = ([label for label in labels if label.startswith(axis)] for axis in "XY")
    cells = [f"{x}_{y}" for x, y in product(details, reasonings)] or ["unlabelled"]
    question = replace(question, type=cells[0], groups=(*cells[1:], *details, *reasonings), needs="picture")
    options = item.get("options", [])
    if not options.value:
        return question
    if isinstance(options.value, dict):
        return _multiple_choice(question, options, item["answer"])
    rotations = tuple(_multiple_choice(question, rotation, rotation["answer"]) for rotation in options)
    return replace(rotations[0], rotations=rotations)


def _multiple_choice(question: Question, options: Node, answer: Node) -> Question:
    letters = [key for key in options.keys() if key != "answer"]  # noqa: SIM118 - a Node is not a dict
    letter = answer.text().strip().upper()
    if letter not in letters:
        answer.fail(f"expected one of {', '.join(letters)}, found {answer.value!r}")
    lines = [question.query.text, *(f"{key}. {options[key].text()}" for key in letters), "Answer with the letter."]
    query = replace(question.query, text="\n".join(lines))
    return replace(question, query=query, answer=letter, form="letter", options=tuple(letters), quotable=False)
