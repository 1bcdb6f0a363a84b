"""The public benchmarks that are read as their authors publish them."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product, zip_longest
from pathlib import Path
from typing import Literal

from proctor_benchmarks.cases import Case, Message, Query, Question, SharedFile, Turn
from proctor_benchmarks.datasets.document import START, Node, distinct, known_turns, locate, locate_one, read_json

_M3EXAM_FORMS = {"fm": "file", "fj": "letter"}
_M3EXAM_NOT_QUOTABLE = ("fj", "fm", "ii")
LOCOMO_TYPES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
_LOCOMO_UNANSWERABLE = 5
_LOCOMO_QUOTABLE = (1, 4)  # the other answers are dates and inferences
_LOCOMO_FORMS = {1: "parts", 3: "first part"}
_LOCOMO_SESSION = re.compile(r"session_\d+")
_LOCOMO_TURN_ID = re.compile(r"D\d+:\d+")
_LONGMEMEVAL_REQUEST = "single-session-preference"
_LONGMEMEVAL_NOT_QUOTABLE = (_LONGMEMEVAL_REQUEST, "temporal-reasoning", "abstention")
_PLAIN_TEXT = "Pure-text (Plain-text)"
_QUESTION_KEYS = ("human-annotated QAs", "human_annotated_qas", "qas")
_IMAGE_FOLDER = re.compile(r"^(?:\.\./|\./|data/)?image/")
_NOT_DATA = re.compile("_results_|_evaluate_result_")
_GALLERY_FORMATS = {
    "VS": "Answer with the image ids, in ascending order and separated by commas.",
    "CD": 'Answer "Yes." or "No."',
}
_GALLERY_NOT_QUOTABLE = ("VS", "CD", "AR")


def m3exam(data: Path) -> list[Case]:
    """M3Exam: a folder for each persona, with sessions.json, question.json, images/ and pdfs/."""
    found = locate(data, "sessions.json", "*/sessions.json", "*/*/sessions.json")
    return [_m3exam_case(file.parent) for file in found]


def _m3exam_case(folder: Path) -> Case:
    sessions = read_json(folder / "sessions.json")
    rounds = [(session, item) for session in sessions for item in session["dialogues"]]
    turns = distinct((_m3exam_turn(session, item, folder) for session, item in rounds), sessions)
    with_pictures = {item["round"].text() for _, item in rounds if item.get("img_file", []).value}
    items = enumerate(read_json(folder / "question.json"))
    questions = tuple(_m3exam_question(number, item, turns, with_pictures) for number, item in items)
    return Case(folder.resolve().name, turns, questions)


def _m3exam_turn(session: Node, item: Node, folder: Path) -> Turn:
    return Turn(
        id=item["round"].filled_text(),
        messages=(Message("user", item["user"].text()), Message("assistant", item["assistant"].text())),
        files=tuple(_m3exam_files(item, folder)),
        session=session["session_id"].filled_text(),
        at=session["date"].moment(),
    )


def _m3exam_files(item: Node, folder: Path) -> Iterator[SharedFile]:
    images, described = item.get("img_file", []).one_or_many(), item.get("img_description", [])
    # One description for the whole turn, or one for each image.
    captions = described.texts() if isinstance(described.value, list) else [described.text()] * len(images)
    named = [(name, "images", caption) for name, caption in zip_longest(images, captions[: len(images)])]
    named += [(name, "pdfs", None) for name in item.get("pdf_file", []).one_or_many()]
    for name, subfolder, caption in named:
        path = folder / subfolder / name.filled_text()
        if path.is_file():
            yield SharedFile(path, caption or None)
        else:
            name.warn(f"{subfolder}/{name.value} is absent, so it is left out")


def _m3exam_question(number: int, item: Node, turns: tuple[Turn, ...], with_pictures: set[str]) -> Question:
    kind, accepted, facts = item["type"].text(), tuple(item["answer"].texts()), item["supporting_facts"]
    evidence = known_turns(",".join(facts.texts()).split(","), turns, facts)
    needs: Literal["text", "picture"] | None = None if kind in ("fm", "mr") else "text"
    if kind == "mr" and with_pictures.intersection(evidence):
        needs = "picture"
    return Question(
        id=str(number),
        query=Query(item["question"].filled_text()),
        answer=item["label"].text(),
        type=kind,
        accepted=accepted,
        turns=evidence,
        pictures=accepted if kind == "fm" else (),
        needs=needs,
        quotable=kind not in _M3EXAM_NOT_QUOTABLE,
        form=_M3EXAM_FORMS.get(kind, "open"),
    )


def locomo(data: Path) -> list[Case]:
    """LoCoMo: one file of conversations between two people. Its photos are only captions; nothing is fetched."""
    file = locate_one(data, "locomo*.json", "*/locomo*.json")
    return [_locomo_case(sample) for sample in read_json(file)]


def _locomo_case(sample: Node) -> Case:
    turns = distinct(_locomo_turns(sample["conversation"]), sample["conversation"])
    questions = tuple(
        _locomo_question(number, item, turns)
        for number, item in enumerate(sample["qa"])
        if item["category"].whole_number() != _LOCOMO_UNANSWERABLE
    )
    return Case(sample["sample_id"].filled_text(), turns, questions)


def _locomo_turns(conversation: Node) -> Iterator[Turn]:
    for session in filter(_LOCOMO_SESSION.fullmatch, conversation.keys()):
        at = conversation[f"{session}_date_time"].moment()
        for item in conversation[session]:
            caption = item.get("blip_caption", "").text()
            text = item["text"].text() + (f" [photo: {caption}]" if caption else "")
            message = Message("user", text, item["speaker"].text())
            yield Turn(item["dia_id"].filled_text(), (message,), session=session, at=at)


def _locomo_question(number: int, item: Node, turns: tuple[Turn, ...]) -> Question:
    category = item["category"].whole_number()
    if category not in LOCOMO_TYPES:
        item["category"].fail(f"expected a category from 1 to 5, found {category}")
    return Question(
        id=str(number),
        query=Query(item["question"].filled_text()),
        answer=item["answer"].text(),
        type=LOCOMO_TYPES[category],
        turns=locomo_evidence(item["evidence"], turns),
        quotable=category in _LOCOMO_QUOTABLE,
        form=_LOCOMO_FORMS.get(category, "open"),
    )


def locomo_evidence(evidence: Node, turns: tuple[Turn, ...]) -> tuple[str, ...]:
    """One entry may hold several ids."""
    return known_turns(_LOCOMO_TURN_ID.findall(" ".join(evidence.texts())), turns, evidence)


def longmemeval(data: Path) -> list[Case]:
    """LongMemEval: one file, in which each question has a history of its own."""
    file = locate_one(data, "longmemeval_s*.json", "longmemeval*.json")
    return [_longmemeval_case(item) for item in read_json(file)]


def _longmemeval_case(item: Node) -> Case:
    dates, sessions = list(item["haystack_dates"]), list(item["haystack_sessions"])
    if len(dates) != len(sessions):
        item["haystack_dates"].fail(f"there are {len(dates)} dates for {len(sessions)} sessions")
    dated = sorted(zip((date.moment() for date in dates), sessions, strict=True), key=lambda pair: pair[0])
    turns, evidence = [], []
    # Sessions are numbered anew, because the ids of those that hold the answer contain the word "answer".
    for number, (at, session) in enumerate(dated, 1):
        for place, said in enumerate(session, 1):
            message = Message(said["role"].filled_text(), said["content"].text())
            if message.text.strip():
                turns.append(Turn(f"s{number}_{place}", (message,), session=f"s{number}", at=at))
                evidence += [turns[-1].id] if said.get("has_answer", False).value else []
    name = item["question_id"].filled_text()
    kind = "abstention" if name.endswith("_abs") else item["question_type"].text()
    query = Query(item["question"].filled_text(), at=item["question_date"].moment())
    question = longmemeval_question(name, query, ", ".join(item["answer"].texts()), kind)
    question = replace(question, answerable=False) if kind == "abstention" else replace(question, turns=tuple(evidence))
    return Case(name, tuple(turns), (question,))


def longmemeval_question(id: str, query: Query, answer: str, kind: str) -> Question:
    form = "request" if kind == _LONGMEMEVAL_REQUEST else "open"
    return Question(id, query, answer, kind, quotable=kind not in _LONGMEMEVAL_NOT_QUOTABLE, form=form)


def mmlongbench(data: Path) -> list[Case]:
    """MMLongBench-Doc: samples.json beside documents/. Each PDF is a user's whole history."""
    file = locate_one(data, "samples.json", "*/samples.json")
    questions: dict[str, list[Question]] = {}
    for number, item in enumerate(read_json(file)):
        name = item["doc_id"].filled_text()
        if not (file.parent / "documents" / name).is_file():
            item["doc_id"].fail(f"documents/{name} is absent")
        questions.setdefault(name, []).append(_document_question(number, item))
    return [
        Case(name, (Turn("document", (), (SharedFile(file.parent / "documents" / name),), at=START),), tuple(asked))
        for name, asked in sorted(questions.items())
    ]


def _document_question(number: int, item: Node) -> Question:
    pages = tuple(dict.fromkeys(page.whole_number() for page in _listed(item["evidence_pages"])))
    kind = _evidence_type({source.text() for source in _listed(item["evidence_sources"])}) if pages else "no evidence"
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


def _evidence_type(sources: set[str]) -> str:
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


def memeye(data: Path) -> list[Case]:
    """MemEye: questions on two axes, visual detail (X) and reasoning (Y), as multiple choice or open.

    `<Task>_Open.json` mirrors `<Task>.json`, so it counts only where that one is not given too.
    """
    files = _dialog_files(data)
    mirrors = {file.with_stem(f"{file.stem}_Open") for file in files}
    return [_dialog_case(file, _memeye_question) for file in files if file not in mirrors]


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
    return [_dialog_case(file, _memgallery_question) for file in _dialog_files(data)]


def _memgallery_question(question: Question, item: Node) -> Question:
    kind = item["point"].text()
    return replace(
        question,
        query=replace(question.query, text=f"{question.query.text} {_GALLERY_FORMATS.get(kind, '')}".strip()),
        type=kind,
        pictures=tuple(name.strip() for name in question.answer.split(",")) if kind == "VS" else (),
        needs="picture" if kind == "VR" else None,
        answerable=kind != "AR",
        quotable=kind not in _GALLERY_NOT_QUOTABLE,
    )


def _dialog_files(data: Path) -> list[Path]:
    """MemEye and Mem-Gallery share a layout: data/dialog/<Name>.json and data/image/<Name>/. A file is a user."""
    found = locate(data, "data/dialog/*.json", "dialog/*.json", "*.json")
    return [file for file in found if file == data or not _NOT_DATA.search(file.name)]


def _dialog_case(file: Path, refine: Callable[[Question, Node], Question]) -> Case:
    """`refine` adds what differs between the two sets: types and answer formats."""
    root = read_json(file)
    sessions = root["multi_session_dialogues"]
    turns = distinct((turn for session in sessions for turn in _dialog_turns(session)), sessions)
    key = next((key for key in _QUESTION_KEYS if isinstance(root.value.get(key), list)), _QUESTION_KEYS[0])
    questions = tuple(refine(_dialog_question(number, item, turns), item) for number, item in enumerate(root[key]))
    return Case(file.stem, turns, questions)


def _dialog_turns(session: Node) -> Iterator[Turn]:
    name, at = session["session_id"].filled_text(), session["date"].moment()
    for item in session["dialogues"]:
        said = {role: item.get(role, "").text() for role in ("user", "assistant")}
        messages = tuple(Message(role, text) for role, text in said.items() if text.strip())
        if (files := _dialog_images(item)) or messages:
            yield Turn(item["round"].filled_text(), messages, files, name, at)


def _dialog_images(item: Node) -> tuple[SharedFile, ...]:
    paths = [_image_path(path) for path in item.get("input_image", []).one_or_many() if path.value]
    captions, ids = (item.get(key, []).texts()[: len(paths)] for key in ("image_caption", "image_id"))
    return tuple(
        SharedFile(path, caption or None, alias or None) for path, caption, alias in zip_longest(paths, captions, ids)
    )


def _dialog_question(number: int, item: Node, turns: tuple[Turn, ...]) -> Question:
    paths = [path for key in ("question_image", "question_images") for path in item.get(key, []).one_or_many()]
    images = tuple(dict.fromkeys(_image_path(path) for path in paths if path.value))
    clue = item.get("clue", [])
    return Question(
        id=str(number),
        query=Query(item["question"].filled_text(), images),
        answer=item.get("answer", "").text() if item.get("options", []).value else item["answer"].text(),
        turns=known_turns(clue.texts() if isinstance(clue.value, list) else [], turns, clue),
    )


def _image_path(node: Node) -> Path:
    given = node.text().removeprefix("file://").replace("\\", "/")
    folder = node.file.resolve().parent
    images = folder.parent / "image"
    places = (folder / given, folder.parent / given, images / _IMAGE_FOLDER.sub("", given), images / Path(given).name)
    return next((path.resolve() for path in places if path.is_file()), None) or node.fail(f"{given} is absent")
