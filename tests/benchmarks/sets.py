"""A tiny data set in each benchmark's layout. Each function writes one into a folder, and returns its main file."""

import json
from functools import partial

from tests import samples

FACTS = {
    "dog": "Biscuit", "boat": "Marigold", "street": "Juniper", "dentist": "Okafor", "band": "Velvet", "cafe": "Lantern",
}  # fmt: skip


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else json.dumps(content, indent=1).encode())
    return file


def edit(file, change):
    content = json.loads(file.read_text())
    change(content)
    write(file, content)


def m3exam(folder):
    home = folder / "ana"
    write(home / "images/img_1.png", samples.photo("red"))
    write(home / "images/img_2.png", samples.bar_chart())
    write(home / "pdfs/lease.pdf", samples.pdf("The lease of the workshop ends in October, after three years."))
    rounds = [{"user": f"My {thing} is called {name}, remember that."} for thing, name in FACTS.items()]
    rounds += [
        {"user": "Look at this.", "img_file": ["img_1.png"], "img_description": "A toy that lies in the yard"},
        {"user": "Here are the sales.", "img_file": ["img_2.png"]},
        {"user": "Keep this document.", "pdf_file": ["lease.pdf"]},
    ]
    dialogues = [{"round": f"D1:{n}", "assistant": "Noted."} | said for n, said in enumerate(rounds, 1)]
    asked = [("ss", f"What is my {thing} called?", name, n) for n, (thing, name) in enumerate(FACTS.items(), 1)]
    asked += [
        ("fm", "Find the photo of the toy in the yard.", "img_1.png", 7),
        ("mr", "What colour is the toy in the photo of the yard?", "crimson", 7),
        ("mr", "What is the value for East in the revenue chart?", "65", 8),
    ]
    questions = [
        {"type": kind, "question": text, "answer": [label], "label": label, "supporting_facts": f"D1:{turn}"}
        for kind, text, label, turn in asked
    ]
    write(home / "question.json", questions)
    return write(home / "sessions.json", [{"session_id": "D1", "date": "2024-03-10", "dialogues": dialogues}])


def locomo(folder):
    said = [
        {"speaker": "Zoë", "dia_id": f"D1:{n}", "text": f"My {thing} is called {name}, remember that."}
        for n, (thing, name) in enumerate(FACTS.items(), 1)
    ]
    said[0]["blip_caption"] = "a terrier"
    questions = [
        {"question": f"What is Zoë's {thing} called?", "answer": name, "evidence": [f"D1:{n}"], "category": 4}
        for n, (thing, name) in enumerate(FACTS.items(), 1)
    ]
    questions += [
        {"question": "When was the dog named?", "answer": 2023, "evidence": ["D1:1; D1:2"], "category": 2},
        {"question": "What is her cat called?", "evidence": [], "category": 5},
    ]
    conversation = {"session_1_date_time": "1:56 pm on 8 May, 2023", "session_1": said}
    return write(folder / "locomo10.json", [{"sample_id": "conv-1", "conversation": conversation, "qa": questions}])


def documents(folder):
    write(folder / "documents/lease.pdf", samples.pdf("The rent is paid monthly by transfer.", "It ends in October."))
    common = {"doc_id": "lease.pdf", "evidence_sources": "['Pure-text (Plain-text)']"}
    questions = [
        common | {"question": "How is the rent paid?", "answer": "monthly", "evidence_pages": "[1]"},
        common | {"question": "Who signed?", "answer": "Not answerable", "evidence_pages": "[]"},
    ]
    return write(folder / "samples.json", questions)


def memeye(folder):
    rotations = [{"A": "red", "B": "blue", "answer": "A"}, {"A": "blue", "B": "red", "answer": "B"}]
    question = {"question": "What colour is my ball?", "point": [["X2"], ["Y1", "Y2"]], "options": rotations}
    _dialog(folder, "Toys_Open", {"question": "What colour is my ball?", "answer": "red"})
    return _dialog(folder, "Toys", question)


def memgallery(folder):
    write(folder / "data/dialog/Toys_results_1.json", [])
    return _dialog(folder, "Toys", {"question": "Which image has my ball?", "answer": "D1:IMG_001", "point": "VS"})


def longmemeval(folder):
    item = {
        "question_id": "q1",
        "question_type": "knowledge-update",
        "question": "Where do I live?",
        "answer": "Porto",
        "question_date": "2023/06/01 (Thu) 10:00",
        "haystack_session_ids": ["answer_1", "other"],
        "haystack_dates": ["2023/05/20 (Sat) 02:21", "2023/01/02 (Mon) 09:00"],
        "haystack_sessions": [
            [{"role": "user", "content": "I have moved, and now I live in Porto.", "has_answer": True}],
            [{"role": "user", "content": "The weather in Leeds is grey today."}],
        ],
    }
    return write(folder / "longmemeval_s_cleaned.json", [item, item | {"question_id": "q2_abs"}])


def _dialog(folder, name, question):
    write(folder / "data/image/Toys/ball.png", samples.photo("red"))
    shared = {"input_image": ["../image/Toys/ball.png"], "image_id": ["D1:IMG_001"], "image_caption": ["A ball"]}
    rounds = [{"round": "D1:1", "user": "This is my ball, a gift from my aunt.", "assistant": ""} | shared]
    content = {
        "multi_session_dialogues": [{"session_id": "D1", "date": "2024-03-10", "dialogues": rounds}],
        "human-annotated QAs": [question | {"clue": ["D1:1"]}],
    }
    return write(folder / f"data/dialog/{name}.json", content)


def _everyday(folder, part):
    m3exam(folder / "m3exam")
    home = folder / "everyday"
    write(home / "charts/sales.png", samples.bar_chart())
    write(home / "receipts/1.png", samples.photo("red"))
    east = {"question": "What is East?", "answer": "65", "needs": [["East", "65"]]}
    toy = {"question": "what colour is the toy", "answer": "red", "needs": "pixels", "files": ["img_1.png"]}
    parts = {
        "idle": ["thanks", "what is 17 times 23?"],
        "facts": [{"said": "I am coeliac.", "later": "what should i bake?"}],
        "photos": [toy, {"question": "what is my dog called", "answer": "Biscuit", "needs": "text"}],
        "charts": [{"file": "sales.png", "topic": "revenue", "questions": [east]}],
        "receipts": [{"file": "1.png", "company": "CAFÉ LANTERN SDN BHD", "date": "25/12/2018", "total": "RM 9.00"}],
    }
    return {name: write(home / f"{name}.json", content) for name, content in parts.items()}[part]


idle, facts, photos, charts, receipts = (
    partial(_everyday, part=part) for part in ("idle", "facts", "photos", "charts", "receipts")
)


def chats(folder):
    write(folder / "strangers/photos/ball.png", samples.photo("red"))
    common = {"session": "session_1", "speaker": "Zoë", "at": "2023-12-29T22:42:04", "photos": []}
    turns = [
        common | {"id": "D1:1", "typed": "I teach at UCLA.", "text": "I teach at UCLA."},
        common | {"id": "D1:2", "typed": "", "text": "[photo: a ball]", "photos": ["ball.png"]},
    ]
    question = {"question": "Where does Zoë teach?", "answer": "UCLA", "evidence": ["D1:1"], "category": 1}
    ball = {"question": "what colour was the ball", "answer": "red", "needs": "pixels", "files": ["ball.png"]}
    write(folder / "strangers/albums.json", {"chat-1": [ball]})
    return write(folder / "strangers/chats.json", [{"id": "chat-1", "turns": turns, "questions": [question]}])


albums = chats


def preferences(folder):
    stated = {"said": "I avoid crowded cafés.", "later": "Where should I study?"}
    other = [["user", "Write a limerick."], ["assistant", "There once was a cat."]]
    return write(folder / "strangers/preferences.json", {"users": [[stated]], "other_conversations": [other]})


def assistant(folder):
    sessions = [
        {"at": "2023-05-20T02:21:00", "messages": [["user", "I now live in Porto."], ["assistant", "Lovely."]]},
        {"at": "2023-01-02T09:00:00", "messages": [["user", "Leeds is grey."], ["assistant", "It often is."]]},
    ]
    question = {"question": "Where do I live?", "answer": "Porto", "kind": "knowledge-update", "evidence": [[0, 0]]}
    history = {"sessions": sessions, "questions": [question | {"at": "2023-06-01T10:00:00"}]}
    return write(folder / "strangers/assistant.json", [history])


def languages(folder):
    english = {"text": "The mill opened in spring.", "question": "When did the mill open?", "answer": "spring"}
    german = {"text": "Die Mühle öffnete im Frühling.", "question": "Wann öffnete die Mühle?", "answer": "Frühling"}
    parts = {"en": {"notes": [english], "unrelated": ["Who won?"]}, "de": {"notes": [german], "unrelated": []}}
    return write(folder / "strangers/languages.json", parts)


def diaries(folder):
    turns = [
        {"at": f"2025-03-0{day}T09:00", "user": f"My {thing} is called {name}, remember that.", "assistant": "Noted."}
        for day, (thing, name) in enumerate(FACTS.items(), 1)
    ]
    questions = [
        {"kind": "simple", "question": f"What is my {thing} called?", "answer": name, "needs": [place]}
        for place, (thing, name) in enumerate(FACTS.items())
    ]
    questions.append({"kind": "unknown", "question": "What is my cat called?", "answer": "not known", "needs": []})
    diary = {"now": "2026-03-02T09:00", "turns": turns, "questions": questions}
    return write(folder / "strangers/diaries/ana.json", diary)
