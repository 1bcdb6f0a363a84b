"""From the authors' downloads to the data folder: the part of each set that the published figures use.

`written/samples.json` names each part without quoting it: by file names, or by a checksum of each item's text.
"""

import csv
import io
import json
import random
import re
import shutil
import zlib
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from proctor.errors import InputError
from proctor_benchmarks.datasets.document import WRITTEN, Node, parse_json, read_json, read_text

T = TypeVar("T")

_LANGUAGES = ("en", "de", "es", "ru", "zh", "ar", "hi")
_PHOTO_QUESTIONS = 8_000


class Layout:
    """Finds each set by a file that its download holds, wherever in `downloads` that lies."""

    def __init__(self, downloads: Path, data: Path) -> None:
        if not downloads.is_dir():
            raise InputError(f"{downloads} is not a folder. Give the one that holds the unpacked downloads.")
        self._data, self._samples = data, read_json(WRITTEN / "samples.json").value
        files = (file for file in downloads.resolve().rglob("*") if data.resolve() not in file.parents)
        self._files = sorted(file for file in files if file.is_file() and ".git" not in file.parts)

    def steps(self) -> dict[str, tuple[str, Callable[[Path], None]]]:
        """For each set, the pattern of that file, and what lays the set out when it is given the file."""
        return {
            "M3Exam": (f"{self._samples['m3exam'][0]}/sessions.json", self._m3exam),
            "LoCoMo": ("locomo10.json", self._locomo),
            "MMLongBench-Doc": ("samples.json", self._mmlongbench),
            "LongMemEval": ("longmemeval_oracle.json", self._longmemeval),
            "REALTALK": ("data/Chat_*.json", self._realtalk),
            "PrefEval": ("filtered_inter_turns.json", self._prefeval),
            "XQuAD": ("xquad.en.json", self._xquad),
            "ChartQA": ("test_human.json", self._chartqa),
            "SROIE": ("key/000.json", self._sroie),
            "CLINC150": ("data_full.json", self._clinc),
            "Self-Instruct, with CLINC150": ("seed_tasks.jsonl", self._idle),
            "VQA v2": ("v2_OpenEnded_mscoco_val2014_questions.json", self._vqa),
            "TAT-QA": ("tatqa_dataset_dev.json", self._tatqa),
            "Synthetic-Persona-Chat": ("Synthetic-Persona-Chat_valid.csv", self._personas),
        }

    def find(self, pattern: str) -> list[Path]:
        return [file for file in self._files if file.match(pattern)]

    def _m3exam(self, sessions: Path) -> None:
        shutil.copytree(sessions.parent, self._data / "m3exam" / sessions.parent.name, dirs_exist_ok=True)

    def _locomo(self, file: Path) -> None:
        conversations = {item["sample_id"].text(): item.value for item in read_json(file)}
        self._write("locomo/locomo.json", _pick(conversations, self._samples["locomo"], file))

    def _mmlongbench(self, file: Path) -> None:
        names = self._samples["mmlongbench"]
        for name in names:
            self._copy(f"documents/{name}", "mmlongbench/documents")
        self._write("mmlongbench/samples.json", [it.value for it in read_json(file) if it["doc_id"].text() in names])

    def _longmemeval(self, file: Path) -> None:
        items = {checksum(item["question"].text() + item["answer"].text()): item for item in read_json(file)}
        pools = [_pooled(_pick(items, pool.split(), file)) for pool in self._samples["longmemeval"]]
        self._write("strangers/assistant.json", pools)

    def _realtalk(self, first: Path) -> None:
        files = {f"chat-{file.name.split('_')[1]}": file for file in first.parent.glob("Chat_*.json")}
        albums, chats = read_json(WRITTEN / "albums.json").value, []
        for name, file in zip(names := self._samples["realtalk"], _pick(files, names, first.parent), strict=True):
            chat = read_json(file)
            sessions = [key for key in chat.value if re.fullmatch(r"session_\d+", key)]
            turns = [_realtalk_turn(item, session, name in albums) for session in sessions for item in chat[session]]
            for photo in (photo for turn in turns for photo in turn["photos"]):
                self._copy(f"{file.stem}/{photo}", "strangers/photos")
            chats.append({"id": name, "turns": turns, "questions": chat["qa"].value})
        self._write("strangers/chats.json", chats)

    def _prefeval(self, file: Path) -> None:
        topics = (read_json(topic) for topic in self.find("explicit_preference/*.json"))
        stated = ({"said": it["preference"].text(), "later": it["question"].text()} for topic in topics for it in topic)
        preferences = {checksum(item["said"] + item["later"]): item for item in stated}
        talks = (_messages(item["conversation"]) for item in read_json(file))
        others = {checksum("".join(text for _, text in talk[:2])): talk for talk in talks}
        suite = {
            "users": [_pick(preferences, user.split(), file.parent) for user in self._samples["preferences"]],
            "other_conversations": _pick(others, self._samples["other_conversations"].split(), file),
        }
        self._write("strangers/preferences.json", suite)

    def _xquad(self, english: Path) -> None:
        ids = {checksum(item["question"]): id for id, item in reversed(_xquad_items(english).items())}
        notes, unrelated = (_pick(ids, self._samples[f"xquad_{it}"].split(), english) for it in ("notes", "unrelated"))
        suite = {}
        for language in _LANGUAGES:
            items = _xquad_items(file := english.with_name(f"xquad.{language}.json"))
            questions = [item["question"] for item in _pick(items, unrelated, file)]
            suite[language] = {"notes": _pick(items, notes, file), "unrelated": questions}
        self._write("strangers/languages.json", suite)

    def _chartqa(self, file: Path) -> None:
        items = (item for part in self.find("*_human.json") + self.find("*_augmented.json") for item in read_json(part))
        asked = {f"{item['imgname'].text()} {checksum(item['query'].text())}": item for item in items}
        charts = read_json(WRITTEN / "chart_labels.json").value
        for chart in charts:
            needs = chart.pop("needs")
            chosen = _pick(asked, [f"{chart['file']} {key}" for key in needs], file)
            chart["questions"] = [
                {"question": item["query"].text(), "answer": item["label"].text(), "needs": points}
                for item, points in zip(chosen, needs.values(), strict=True)
            ]
            self._copy(f"png/{chart['file']}", "everyday/charts")
        self._write("everyday/charts.json", charts)

    def _sroie(self, first: Path) -> None:
        receipts = []
        for name in self._samples["sroie"]:
            key = read_json(first.with_stem(Path(name).stem))
            receipts.append({"file": name} | {field: key[field].text() for field in ("company", "date", "total")})
            self._copy(f"img/{name}", "everyday/receipts")
        self._write("everyday/receipts.json", receipts)

    def _clinc(self, file: Path) -> None:
        parts = read_json(file)
        pairs = (pair.texts() for part in ("train", "oos_train") for pair in parts[part])
        self._write("training/assistant_messages.jsonl", [{"text": text, "intent": intent} for text, intent in pairs])

    def _idle(self, seeds: Path) -> None:
        tasks = (parse_json(line, seeds) for line in read_text(seeds).split("\n") if line)
        texts = [f"{it['instruction'].text()}\n{next(iter(it['instances']))['input'].text()}".strip() for it in tasks]
        texts += [pair.texts()[0] for pair in read_json(self._one("data_full.json"))["test"]]
        messages = {checksum(text): text for text in texts}
        self._write("everyday/idle.json", _pick(messages, self._samples["idle"].split(), seeds))

    def _vqa(self, file: Path) -> None:
        labels = read_json(self._one("v2_mscoco_val2014_annotations.json"))["annotations"]
        answers = {label["question_id"].text(): label["multiple_choice_answer"].text() for label in labels}
        every = list(read_json(file)["questions"])
        items = random.Random(0).sample(every, min(_PHOTO_QUESTIONS, len(every)))
        chosen = _pick(answers, [item["question_id"].text() for item in items], file)
        rows = [
            {"question": item["question"].text(), "answer": answer, "image": item["image_id"].value}
            for item, answer in zip(items, chosen, strict=True)
        ]
        self._write("training/photo_questions.jsonl", rows)

    def _tatqa(self, file: Path) -> None:
        rows = [
            {
                "table": item["table"]["table"].value,
                "paragraphs": [paragraph["text"].text() for paragraph in item["paragraphs"]],
                "questions": item["questions"].value,
            }
            for item in read_json(file)
        ]
        self._write("training/table_questions.jsonl", rows)

    def _personas(self, file: Path) -> None:
        rows = [
            {
                "personas": [row[f"user {number} personas"].text().splitlines() for number in (1, 2)],
                "turns": [line for line in row["Best Generated Conversation"].text().splitlines() if line.strip()],
            }
            for row in Node(list(csv.DictReader(io.StringIO(read_text(file)))), file)
        ]
        self._write("training/persona_chats.jsonl", rows)

    def _one(self, pattern: str) -> Path:
        if not (found := self.find(pattern)):
            raise InputError(f"The downloads hold no {pattern}. Download its set whole, and unpack it.")
        return found[0]

    def _copy(self, pattern: str, folder: str) -> None:
        (self._data / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(self._one(pattern), self._data / folder)

    def _write(self, name: str, content: Any) -> None:
        (file := self._data / name).parent.mkdir(parents=True, exist_ok=True)
        lines = map(json.dumps, content if file.suffix == ".jsonl" else [content])
        file.write_text("".join(f"{line}\n" for line in lines), encoding="ascii")


def checksum(text: str) -> str:
    return f"{zlib.crc32(text.strip().encode(errors='replace')):08x}"


def _pick(items: Mapping[str, T], keys: list[str], source: Path) -> list[T]:
    if absent := [key for key in keys if key not in items]:
        raise InputError(
            f"{source} lacks {len(absent)} of the {len(keys)} items that are wanted, such as {absent[0]}. "
            "Check that the download is whole, and is the authors' own release."
        )
    return [items[key] for key in keys]


def _messages(messages: Node) -> list[list[str]]:
    return [[message["role"].text(), message["content"].text()] for message in messages]


def _pooled(items: Iterable[Node]) -> dict[str, Any]:
    """Several questions' evidence sessions as one history. Its ids are left out, since they give the answer away."""
    sessions: list[dict[str, Any]] = []
    questions = []
    for item in items:
        evidence = []
        for date, messages in zip(item["haystack_dates"], item["haystack_sessions"], strict=True):
            evidence += [[len(sessions), at] for at, said in enumerate(messages) if said.get("has_answer", False).value]
            sessions.append({"at": date.moment().isoformat(), "messages": _messages(messages)})
        asked = {"question": item["question"].text(), "answer": item["answer"].text()}
        at = item["question_date"].moment().isoformat()
        questions.append(asked | {"kind": item["question_type"].text(), "at": at, "evidence": evidence})
    return {"sessions": sessions, "questions": questions}


def _realtalk_turn(item: Node, session: str, with_photos: bool) -> dict[str, Any]:
    try:
        at = datetime.strptime(item["date_time"].text(), "%d.%m.%Y, %H:%M:%S")
    except ValueError:
        item["date_time"].fail("expected a time such as 29.12.2023, 22:42:04")
    typed, caption = item.get("clean_text", "").text(), item.get("blip_caption", "").text()
    return {
        "id": item["dia_id"].text(),
        "session": session,
        "speaker": item["speaker"].text(),
        "typed": typed,
        "photos": [Path(name).name for name in item.get("img_file", []).texts() if with_photos],
        "at": at.isoformat(),
        "text": f"{typed} [photo: {caption}]".strip() if caption else typed,
    }


def _xquad_items(file: Path) -> dict[str, dict[str, str]]:
    paragraphs = (paragraph for article in read_json(file)["data"] for paragraph in article["paragraphs"])
    return {
        asked["id"].text(): {
            "text": paragraph["context"].text(),
            "question": asked["question"].text(),
            "answer": next(iter(asked["answers"]))["text"].text(),
        }
        for paragraph in paragraphs
        for asked in paragraph["qas"]
    }
