"""The suites of what people really type, which `prepare` lays out in everyday/ and strangers/. The diaries ship."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from proctor_benchmarks.cases import Case, Message, Query, Question, SharedFile, Turn
from proctor_benchmarks.datasets import public
from proctor_benchmarks.datasets.document import (
    START,
    WRITTEN,
    Node,
    distinct,
    known_turns,
    locate,
    locate_one,
    read_json,
    read_written,
)

_LEGAL_FORM = re.compile(r"\(.*?\)|SDN\b.*|S/B|\bSB$")  # which nobody types


def idle(data: Path) -> list[Case]:
    messages = (item.filled_text() for item in _part(data, "everyday/idle.json"))
    return _lived_in(data, (Question("", Query(message), "", needs="nothing") for message in messages))


def facts(data: Path) -> list[Case]:
    stated = enumerate(read_written(data, "everyday/facts.json"))
    return _lived_in(data, (_later_request(item, f"fact-{day}") for day, item in stated))


def _later_request(item: Node, turn: str, at: datetime | None = None) -> Question:
    """A request that depends on what was said in an earlier turn."""
    said = item["said"].filled_text().strip()
    answer = f'The reply must fit what the user once said: "{said}"'
    query = Query(item["later"].filled_text(), at=at)
    return Question(turn, query, answer, turns=(turn,), quote=said[:60], needs="text", quotable=False, form="request")


def photos(data: Path) -> list[Case]:
    return _lived_in(data, map(_photo_question, read_written(data, "everyday/photos.json")))


def _photo_question(item: Node, at: datetime | None = None) -> Question:
    """A question that needs a photo's pixels, or only sounds as if it did."""
    asked = Question("", Query(item["question"].filled_text(), at=at), item["answer"].text(), item["needs"].text())
    if asked.type == "pixels":
        return replace(asked, needs="picture", pictures=tuple(item["files"].texts()))
    return replace(asked, needs="text", quote=asked.answer)


def charts(data: Path) -> list[Case]:
    items, asked = _part(data, "everyday/charts.json"), []
    for chart in items:
        for item in chart["questions"]:
            text = f"About {chart['topic'].text()}: {item['question'].filled_text()}"
            points = [tuple(point.texts()) for point in item.get("needs", [])]
            asked.append(_on_upload(chart, text, item["answer"].text(), *points))
    return [Case("charts", _uploads(items, "charts", "saw this today"), _numbered(asked))]


def receipts(data: Path) -> list[Case]:
    items, asked = _part(data, "everyday/receipts.json"), []
    for receipt in items:
        shop = " ".join(_LEGAL_FORM.sub(" ", receipt["company"].text()).lower().split())
        total, date = re.sub(r"^\D*", "", receipt["total"].text()), receipt["date"].text()
        asked.append(_on_upload(receipt, f"how much did i pay at {shop}?", total, (total,)))
        asked.append(_on_upload(receipt, f"what date is on my {shop} receipt?", date, (date,)))
    return [Case("receipts", _uploads(items, "receipts", "for my expenses"), _numbered(asked))]


def _on_upload(upload: Node, text: str, answer: str, *points: tuple[str, ...]) -> Question:
    return Question("", Query(text), answer, pictures=(upload["file"].text(),), points=points, needs="picture")


def _lived_in(data: Path, questions: Iterable[Question]) -> list[Case]:
    """A persona's months of conversation, with the standing facts dropped in along the way."""
    persona = public.m3exam(data / "m3exam")[0]
    first = min(turn.at or START for turn in persona.turns)
    asides = []
    for day, fact in enumerate(read_written(data, "everyday/facts.json")):
        said = (Message("user", fact["said"].text()), Message("assistant", "Got it."))
        asides.append(Turn(f"fact-{day}", said, (), f"aside-{day}", first + timedelta(day)))
    return [Case("everyday", (*persona.turns, *asides), _numbered(questions))]


def _uploads(items: Node, folder: str, said: str) -> tuple[Turn, ...]:
    files = (SharedFile(items.file.with_name(folder) / item["file"].filled_text()) for item in items)
    return tuple(_daily(day, said, file) for day, file in enumerate(files))


def chats(data: Path) -> list[Case]:
    """REALTALK, with each photo as its caption."""
    cases = []
    for chat in _part(data, "strangers/chats.json"):
        turns = distinct((_chat_turn(item, "text") for item in chat["turns"] if item["text"].text()), chat)
        questions = _numbered(_chat_question(item, turns) for item in chat["questions"])
        cases.append(Case(chat["id"].filled_text(), turns, questions))
    return cases


def _chat_question(item: Node, turns: tuple[Turn, ...]) -> Question:
    query = Query(item["question"].filled_text(), at=turns[-1].at)
    kind = public.LOCOMO_TYPES.get(item["category"].whole_number(), "other")
    evidence = public.locomo_evidence(item["evidence"], turns)
    return Question("", query, item["answer"].text(), kind, turns=evidence, needs="text")


def albums(data: Path) -> list[Case]:
    """REALTALK with its real photos and no captions, and model-written questions on them."""
    cases, asked = [], read_written(data, "strangers/albums.json")
    for chat in _part(data, "strangers/chats.json"):
        if (name := chat["id"].filled_text()) in asked.value:
            turns = [_chat_turn(item, "typed", item["photos"].texts()) for item in chat["turns"]]
            questions = _numbered(_photo_question(item, turns[-1].at) for item in asked[name])
            cases.append(Case(f"album-{name}", tuple(turn for turn in turns if turn.messages or turn.files), questions))
    return cases


def _chat_turn(item: Node, text: str, photos: Sequence[str] = ()) -> Turn:
    said = (Message("user", item[text].text(), item["speaker"].text()),) if item[text].text().strip() else ()
    files = tuple(SharedFile(item.file.with_name("photos") / name) for name in photos)
    return Turn(item["id"].filled_text(), said, files, item["session"].text(), item["at"].moment())


def preferences(data: Path) -> list[Case]:
    """PrefEval: preferences, each stated once among other conversations, and a later request for each."""
    suite, cases = _part(data, "strangers/preferences.json"), []
    others = [
        Turn(f"other-{day}-{place}", said, (), f"other-{day}", START + timedelta(days=2 * day, minutes=place))
        for day, messages in enumerate(suite["other_conversations"])
        for place, said in _exchanges(messages)
    ]
    for number, items in enumerate(suite["users"]):
        turns, questions = list(others), []
        for day, item in enumerate(items):
            said = (Message("user", item["said"].filled_text()), Message("assistant", "Understood."))
            turns.append(Turn(f"said-{day}", said, (), f"said-{day}", START + timedelta(days=day, hours=5)))
            questions.append(_later_request(item, f"said-{day}", START + timedelta(days=40)))
        cases.append(Case(f"preferences-{number}", tuple(turns), _numbered(questions)))
    return cases


def assistant(data: Path) -> list[Case]:
    """LongMemEval, with the evidence sessions of many questions in one history."""
    cases = []
    for number, history in enumerate(_part(data, "strangers/assistant.json")):
        sessions = list(history["sessions"])
        turns = tuple(
            Turn(f"{place}-{start // 2}", said, (), str(place), session["at"].moment() + timedelta(seconds=start))
            for place, session in sorted(enumerate(sessions), key=lambda pair: pair[1]["at"].moment())
            for start, said in _exchanges(session["messages"])
        )
        questions = (_pooled_question(place, item, sessions) for place, item in enumerate(history["questions"]))
        cases.append(Case(f"assistant-{number}", turns, tuple(questions)))
    return cases


def _pooled_question(number: int, item: Node, sessions: Sequence[Node]) -> Question:
    sources = {}
    for pair in item["evidence"]:
        try:
            place, start = (index.whole_number() for index in pair)
            sources[f"{place}-{start // 2}"] = list(sessions[place]["messages"])[start].texts()[1]
        except (IndexError, ValueError):
            pair.fail("expected the places of a session and of a message in it")
    query = Query(item["question"].filled_text(), at=item["at"].moment())
    question = public.longmemeval_question(str(number), query, item["answer"].text(), item["kind"].text())
    return replace(question, turns=tuple(sources), sources=tuple(sources.values()), needs="text")


def _exchanges(messages: Node) -> Iterator[tuple[int, tuple[Message, ...]]]:
    """Messages given as [role, text], two by two, with the place of the first."""
    said = [
        Message(*pair.texts()) if len(pair.texts()) == 2 else pair.fail("expected [role, text]") for pair in messages
    ]
    return ((start, tuple(said[start : start + 2])) for start in range(0, len(said), 2))


def languages(data: Path) -> list[Case]:
    """XQuAD's paragraphs as notes. A question is in their language ("within"), or they are in English ("across")."""
    suite, cases = _part(data, "strangers/languages.json"), []

    def questions(asked_in: str, notes_in: str) -> Iterator[Question]:
        kind = "within" if asked_in == notes_in else "across"
        for number, (item, note) in enumerate(zip(suite[asked_in]["notes"], suite[notes_in]["notes"], strict=False)):
            query, answer = Query(item["question"].filled_text()), note["answer"].text()
            groups = (f"{kind}, {asked_in}",)
            yield Question("", query, answer, kind, turns=(str(number),), quote=answer, needs="text", groups=groups)

    for language in suite.keys():  # noqa: SIM118 - a Node is not a dict
        turns = tuple(_daily(day, note["text"].filled_text()) for day, note in enumerate(suite[language]["notes"]))
        asked = [
            it for other in (suite.keys() if language == "en" else [language]) for it in questions(other, language)
        ]
        asked += [
            Question("", Query(text), "", "unrelated", needs="nothing", groups=(f"unrelated, {language}",))
            for text in suite[language]["unrelated"].texts()
        ]
        cases.append(Case(f"notes-{language}", turns, _numbered(asked)))
    return cases


def diaries(data: Path) -> list[Case]:
    """A year of one person's messages in each file: those in `data` if it has any, or else the ones that ship."""
    own = data.is_file() or any(data.glob("*.json"))
    return [_diary(file) for file in locate(data if own else WRITTEN / "diaries", "*.json")]


def held_out(data: Path) -> list[Case]:
    """Diaries that no tuning has seen."""
    return [_diary(file) for file in locate(WRITTEN / "held-out", "*.json")]


def _diary(file: Path) -> Case:
    diary = read_json(file)
    turns = tuple(_diary_turn(str(number), item) for number, item in enumerate(diary["turns"]))
    now = diary["now"].moment()
    return Case(
        f"diary-{file.stem}", turns, _numbered(_diary_question(item, turns, now) for item in diary["questions"])
    )


def _diary_turn(name: str, item: Node) -> Turn:
    at, said = item["at"].moment(), tuple(Message(role, item[role].text()) for role in ("user", "assistant"))
    return Turn(name, said, (), at.date().isoformat(), at)


def _diary_question(item: Node, turns: Sequence[Turn], now: datetime) -> Question:
    kind, evidence = item["kind"].text(), known_turns(item["needs"].texts(), turns, item["needs"])
    query, form = Query(item["question"].filled_text(), at=now), "request" if kind == "silent" else "open"
    question = Question("", query, item["answer"].text(), kind, answerable=kind != "unknown", form=form)
    return replace(question, turns=evidence, needs="text") if evidence else question


def _part(data: Path, name: str) -> Node:
    return read_json(locate_one(data, name, Path(name).name))


def _daily(day: int, said: str, *files: SharedFile) -> Turn:
    return Turn(str(day), (Message("user", said),), files, str(day), START + timedelta(day))


def _numbered(questions: Iterable[Question]) -> tuple[Question, ...]:
    return tuple(replace(question, id=str(number), quotable=False) for number, question in enumerate(questions))
