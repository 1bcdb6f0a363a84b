"""Conversations that Proctor was not built around. The data folder holds strangers/; the diaries need none."""

from collections.abc import Iterator, Sequence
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
from proctor_benchmarks.datasets.everyday import later_request, numbered, photo_question


def chats(data: Path) -> list[Case]:
    """REALTALK, with each photo as its caption."""
    cases = []
    for chat in _part(data, "chats"):
        turns = distinct((_chat_turn(item, "text") for item in chat["turns"] if item["text"].text()), chat)
        questions = (
            Question(
                "",
                Query(item["question"].filled_text(), at=turns[-1].at),
                item["answer"].text(),
                public.LOCOMO_TYPES.get(item["category"].whole_number(), "other"),
                turns=public.locomo_evidence(item["evidence"], turns),
                needs="text",
            )
            for item in chat["questions"]
        )
        cases.append(Case(chat["id"].filled_text(), turns, numbered(questions)))
    return cases


def albums(data: Path) -> list[Case]:
    """REALTALK with its real photos and no captions, and model-written questions on them."""
    cases, asked = [], read_written(data, "strangers/albums.json")
    for chat in _part(data, "chats"):
        if (name := chat["id"].filled_text()) in asked.value:
            turns = [_chat_turn(item, "typed", item["photos"].texts()) for item in chat["turns"]]
            questions = numbered(photo_question(item, turns[-1].at) for item in asked[name])
            cases.append(Case(f"album-{name}", tuple(turn for turn in turns if turn.messages or turn.files), questions))
    return cases


def _chat_turn(item: Node, text: str, photos: Sequence[str] = ()) -> Turn:
    said = (Message("user", item[text].text(), item["speaker"].text()),) if item[text].text().strip() else ()
    files = tuple(SharedFile(item.file.with_name("photos") / name) for name in photos)
    return Turn(item["id"].filled_text(), said, files, item["session"].text(), item["at"].moment())


def preferences(data: Path) -> list[Case]:
    """PrefEval: preferences, each stated once among other conversations, and a later request for each."""
    suite, cases = _part(data, "preferences"), []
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
            questions.append(later_request(item, f"said-{day}", START + timedelta(days=40)))
        cases.append(Case(f"preferences-{number}", tuple(turns), numbered(questions)))
    return cases


def assistant(data: Path) -> list[Case]:
    """LongMemEval, with the evidence sessions of many questions in one history."""
    cases = []
    for number, history in enumerate(_part(data, "assistant")):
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
    sources, kind = {}, item["kind"].text()
    for pair in item["evidence"]:
        try:
            place, start = (index.whole_number() for index in pair)
            sources[f"{place}-{start // 2}"] = list(sessions[place]["messages"])[start].texts()[1]
        except (IndexError, ValueError):
            pair.fail("expected the places of a session and of a message in it")
    return Question(
        str(number),
        Query(item["question"].filled_text(), at=item["at"].moment()),
        item["answer"].text(),
        kind,
        turns=tuple(sources),
        sources=tuple(sources.values()),
        needs="text",
        quotable=kind not in public.LONGMEMEVAL_NOT_QUOTABLE,
        form="request" if kind == public.LONGMEMEVAL_REQUEST else "open",
    )


def _exchanges(messages: Node) -> Iterator[tuple[int, tuple[Message, ...]]]:
    """Messages given as [role, text], two by two, with the place of the first."""
    said = [
        Message(*pair.texts()) if len(pair.texts()) == 2 else pair.fail("expected [role, text]") for pair in messages
    ]
    return ((start, tuple(said[start : start + 2])) for start in range(0, len(said), 2))


def languages(data: Path) -> list[Case]:
    """XQuAD's paragraphs as notes. A question is in their language ("within"), or they are in English ("across")."""
    suite, cases = _part(data, "languages"), []

    def questions(asked_in: str, notes_in: str) -> Iterator[Question]:
        kind = "within" if asked_in == notes_in else "across"
        for number, (item, note) in enumerate(zip(suite[asked_in]["notes"], suite[notes_in]["notes"], strict=False)):
            query, answer = Query(item["question"].filled_text()), note["answer"].text()
            groups = (f"{kind}, {asked_in}",)
            yield Question("", query, answer, kind, turns=(str(number),), quote=answer, needs="text", groups=groups)

    for language in suite.keys():  # noqa: SIM118 - a Node is not a dict
        turns = tuple(
            Turn(str(day), (Message("user", note["text"].filled_text()),), (), str(day), START + timedelta(day))
            for day, note in enumerate(suite[language]["notes"])
        )
        asked = [
            item for other in (suite.keys() if language == "en" else [language]) for item in questions(other, language)
        ]
        asked += [
            Question("", Query(text), "", "unrelated", needs="nothing", groups=(f"unrelated, {language}",))
            for text in suite[language]["unrelated"].texts()
        ]
        cases.append(Case(f"notes-{language}", turns, numbered(asked)))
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
    return Case(f"diary-{file.stem}", turns, numbered(_diary_question(item, turns, now) for item in diary["questions"]))


def _diary_turn(name: str, item: Node) -> Turn:
    at, said = item["at"].moment(), tuple(Message(role, item[role].text()) for role in ("user", "assistant"))
    return Turn(name, said, (), at.date().isoformat(), at)


def _diary_question(item: Node, turns: Sequence[Turn], now: datetime) -> Question:
    kind, evidence = item["kind"].text(), known_turns(item["needs"].texts(), turns, item["needs"])
    return Question(
        "",
        Query(item["question"].filled_text(), at=now),
        item["answer"].text(),
        kind,
        turns=evidence,
        needs="text" if evidence else None,
        answerable=kind != "unknown",
        form="request" if kind == "silent" else "open",
    )


def _part(data: Path, name: str) -> Node:
    return read_json(locate_one(data, f"strangers/{name}.json", f"{name}.json"))
