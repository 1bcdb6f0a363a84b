"""MemEye and Mem-Gallery, which share a layout: data/dialog/<Name>.json and data/image/<Name>/. A file is a user."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product, zip_longest
from pathlib import Path

from proctor_benchmarks.cases import Case, Message, Query, Question, SharedFile, Turn
from proctor_benchmarks.datasets.document import Node, distinct, known_turns, locate, read_json

_QUESTION_KEYS = ("human-annotated QAs", "human_annotated_qas", "qas")
_IMAGE_FOLDER = re.compile(r"^(?:\.\./|\./|data/)?image/")
_NOT_DATA = re.compile("_results_|_evaluate_result_")
_FORMATS = {
    "VS": "Answer with the image ids, in ascending order and separated by commas.",
    "CD": 'Answer "Yes." or "No."',
}
_NOT_QUOTABLE = ("VS", "CD", "AR")


def memeye(data: Path) -> list[Case]:
    """MemEye: questions on two axes, visual detail (X) and reasoning (Y), as multiple choice or open.

    `<Task>_Open.json` mirrors `<Task>.json`, so it counts only where that one is not given too.
    """
    files = _dialog_files(data)
    mirrors = {file.with_stem(f"{file.stem}_Open") for file in files}
    return [_read_case(file, _memeye_question) for file in files if file not in mirrors]


def _memeye_question(question: Question, item: Node) -> Question:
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


def memgallery(data: Path) -> list[Case]:
    """Mem-Gallery: nine kinds of question. Its images are known by their ids, such as D1:IMG_001."""
    return [_read_case(file, _memgallery_question) for file in _dialog_files(data)]


def _memgallery_question(question: Question, item: Node) -> Question:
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


def _dialog_files(data: Path) -> list[Path]:
    found = locate(data, "data/dialog/*.json", "dialog/*.json", "*.json")
    return [file for file in found if file == data or not _NOT_DATA.search(file.name)]


def _read_case(file: Path, refine: Callable[[Question, Node], Question]) -> Case:
    """`refine` adds what differs between the two sets: types and answer formats."""
    root = read_json(file)
    sessions = root["multi_session_dialogues"]
    turns = distinct((turn for session in sessions for turn in _turns(session)), sessions)
    key = next((key for key in _QUESTION_KEYS if isinstance(root.value.get(key), list)), _QUESTION_KEYS[0])
    questions = tuple(refine(_question(number, item, turns), item) for number, item in enumerate(root[key]))
    return Case(file.stem, turns, questions)


def _turns(session: Node) -> Iterator[Turn]:
    name, at = session["session_id"].filled_text(), session["date"].moment()
    for item in session["dialogues"]:
        said = {role: item.get(role, "").text() for role in ("user", "assistant")}
        messages = tuple(Message(role, text) for role, text in said.items() if text.strip())
        if (files := _files(item)) or messages:
            yield Turn(item["round"].filled_text(), messages, files, name, at)


def _files(item: Node) -> tuple[SharedFile, ...]:
    paths = [_image(path) for path in item.get("input_image", []).one_or_many() if path.value]
    captions, ids = (item.get(key, []).texts()[: len(paths)] for key in ("image_caption", "image_id"))
    return tuple(
        SharedFile(path, caption or None, alias or None) for path, caption, alias in zip_longest(paths, captions, ids)
    )


def _question(number: int, item: Node, turns: tuple[Turn, ...]) -> Question:
    paths = [path for key in ("question_image", "question_images") for path in item.get(key, []).one_or_many()]
    images = tuple(dict.fromkeys(_image(path) for path in paths if path.value))
    clue = item.get("clue", [])
    return Question(
        id=str(number),
        query=Query(item["question"].filled_text(), images),
        answer=item.get("answer", "").text() if item.get("options", []).value else item["answer"].text(),
        turns=known_turns(clue.texts() if isinstance(clue.value, list) else [], turns, clue),
    )


def _image(node: Node) -> Path:
    given = node.text().removeprefix("file://").replace("\\", "/")
    folder = node.file.resolve().parent
    images = folder.parent / "image"
    places = (folder / given, folder.parent / given, images / _IMAGE_FOLDER.sub("", given), images / Path(given).name)
    return next((path.resolve() for path in places if path.is_file()), None) or node.fail(f"{given} is absent")
