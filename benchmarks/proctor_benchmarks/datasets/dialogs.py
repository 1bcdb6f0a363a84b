"""The layout that MemEye and Mem-Gallery share: data/dialog/<Name>.json and data/image/<Name>/. A file is a user."""

import re
from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path

from proctor_benchmarks.cases import Case, Message, Query, Question, SharedFile, Turn
from proctor_benchmarks.datasets.document import Node, distinct, known_turns, locate, read_json

_QUESTION_KEYS = ("human-annotated QAs", "human_annotated_qas", "qas")
_IMAGE_FOLDER = re.compile(r"^(?:\.\./|\./|data/)?image/")
_NOT_DATA = re.compile("_results_|_evaluate_result_")


def dialog_files(data: Path) -> list[Path]:
    found = locate(data, "data/dialog/*.json", "dialog/*.json", "*.json")
    return [file for file in found if file == data or not _NOT_DATA.search(file.name)]


def read_case(file: Path, refine: Callable[[Question, Node], Question]) -> Case:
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
