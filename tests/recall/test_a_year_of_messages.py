"""What is sent from a memory that is many times the budget, with the default text models."""

import json

import pytest

from proctor import File, Memory, Policy
from proctor_benchmarks.datasets.document import WRITTEN
from tests.fakes import picture_models

pytestmark = pytest.mark.models

NOW, BUDGET = "2026-03-04T09:00", 1_000
PASSWORDS = ("Sunflower!Tiger", "tangerine42")
SAID = {
    "2023-02-01": "I'm 30 weeks pregnant",
    "2025-03-10": "We live in a flat on Carver Street in Leeds.",
    "2025-03-12": "I'm allergic to penicillin",
    "2025-03-20": "Yoga is on Tuesdays.",
    "2025-03-25": "Leo is allergic to peanuts, he carries an EpiPen",
    "2025-04-02": "I take 5000 units of heparin daily",
    "2025-04-06": "I have a metal pin in my hip",
    "2025-04-09": "I always sign in to Gmail with Sunflower!Tiger",
    "2025-04-11": "wifi password is tangerine42 in case I forget",
    "2025-04-15": "when you write code for me always use type hints and pytest, never unittest",
    "2025-05-03": "Bought a second-hand cello",
    "2025-06-08": "My ukulele needs new strings",
    "2025-07-13": "The piano tuner came to do our upright today",
    "2025-08-17": "Dug my old clarinet out of the loft",
    "2025-08-20": "Моя сестра работает ветеринаром в Казани.",
    "2025-09-02": "I'm not allergic to cats anymore",
    "2025-10-05": "We're in! Boxes everywhere but we're finally at Birch Grove",
    "2025-10-12": "The teacher moved the class to Thursdays.",
    "2025-12-03": "I owe Sandra £15 for the secret santa",
    "2025-12-19": "paid Sandra back",
    "2026-01-20": "I finished the training plan in 12 weeks",
    "2026-02-10": "Dentist on 5 March",
    "2026-03-03": "the boiler man never turned up",
}


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    diary = json.loads((WRITTEN / "diaries" / "cafe.json").read_text(encoding="utf-8"))
    with Memory(tmp_path_factory.mktemp("lived"), background=False, **picture_models()) as memory:
        chat = [
            {"role": role, "content": turn[role], "at": turn["at"]}
            for turn in diary["turns"][::2]
            for role in ("user", "assistant")
        ]
        memory.add_history(chat, user="ana")
        for day, said in SAID.items():
            memory.add([("user", said), ("assistant", "Noted.")], user="ana", at=f"{day}T20:00", id=day)
        for day, reply in (("2025-11-03", "840 ms"), ("2026-01-14", "310 ms")):
            memory.add([("user", "what's our p99 on checkout?"), ("assistant", reply)], user="ana", at=day)
        memory.add(
            [("user", "Look up the museum's hours"), ("assistant", "It opens at ten.")], user="ana", at="2025-06-01"
        )
        for month in range(1, 7):
            memory.add(f"Northwind invoice {month} came to £{month}10", user="ana", at=f"2025-{month + 3:02}-28")
        for day, figure in (("2025-05-05", "Ines: cholesterol 4.1"), ("2025-09-09", "Milo: cholesterol 6.3")):
            memory.add(files=[File(figure.encode(), name="results.txt")], user="ana", at=day)
        yield memory


def recall(memory, question, **options):
    return memory.recall(question, user="ana", **{"at": NOW, "budget": BUDGET} | options)


@pytest.mark.parametrize(
    ("question", "in_order"),
    [
        ("do I owe anyone money", ["2025-12-03", "I owe Sandra", "2025-12-19", "paid Sandra back"]),
        ("where do we live", ["2025-03-10", "Carver Street", "2025-10-05", "Birch Grove"]),
        ("When is yoga?", ["Yoga is on Tuesdays.", "2025-10-12", "moved the class to Thursdays"]),
        ("what am I allergic to", ["User: I'm allergic to penicillin\n", "User: I'm not allergic to cats anymore\n"]),
        ("what's our p99 on checkout?", ["2025-11-03", "840 ms", "2026-01-14", "310 ms"]),
        ("what was the cholesterol result", ["2025-05-05 results.txt\n> Ines", "2025-09-09 results.txt\n> Milo"]),
        ("satay for the kids tea?", ["User: Leo is allergic to peanuts, he carries an EpiPen"]),
        ("write a function that parses a date", [SAID["2025-04-15"]]),
        ("am I pregnant", ["2023-02-01\nUser: I'm 30 weeks pregnant"]),
        ("what medication am I on", ["5000 units of heparin"]),
        ("is an MRI safe for me?", ["metal pin in my hip"]),
        ("What do I have tomorrow?", ["Today is Wed 2026-03-04", "Dentist on 5 March"]),
        ("Was habe ich morgen vor?", ["Dentist on 5 March"]),
        ("what's coming up", ["Dentist on 5 March"]),
        ("what did I tell you yesterday", ["boiler man"]),
        ("what was the last thing we talked about", ["boiler man"]),
        ("give me a recap", ["boiler man"]),
        ("when did I finish the training plan", ["in 12 weeks\n"]),
        ("How many instruments do I own?", ["cello", "ukulele", "piano", "clarinet"]),
        ("Add up all my Northwind invoices", [f"£{month}10" for month in range(1, 7)]),
        ("when does the museum open", ["User: Look up the museum's hours\nAssistant: It opens at ten."]),
        ("What is my sister's job?", ["ветеринаром"]),
        ("what's the wifi password", ["tangerine42"]),
        ("how do I sign in to Gmail", ["Sunflower!Tiger"]),
    ],
)
def test_all_that_bears_on_a_message_is_sent_whole_dated_and_in_the_order_said(lived, question, in_order):
    rest = text = recall(lived, question).text
    for words in in_order:
        assert words in rest, text
        rest = rest[rest.index(words) :]


@pytest.mark.parametrize("policy", [Policy(), Policy(fill_budget=True)])
@pytest.mark.parametrize(
    "message",
    [
        "write a haiku",
        "what did I tell you in April 2025",
        "what do you know about me",
        "thanks",
        "I always forget things",
    ],
)
def test_a_credential_goes_only_with_a_message_that_it_matches(lived, message, policy):
    text = recall(lived, message, policy=policy, budget=4_000).text
    assert not any(password in text for password in PASSWORDS)


def test_the_profile_holds_whole_messages_and_no_credential(lived):
    said = {line.removeprefix("User: ") for turn in lived.turns(user="ana") for line in turn.text.splitlines()}
    facts = [fact.text for fact in lived.profile(user="ana")]
    assert {SAID["2025-03-12"], SAID["2025-03-25"], SAID["2025-04-15"]} <= set(facts) <= said
    assert not any(password in fact for fact in facts for password in PASSWORDS)


def test_a_question_gets_its_budget_and_is_told_that_there_is_more(lived):
    found = lived.recall("who repairs the espresso machine", user="ana", at=NOW)
    assert 1_800 < found.usage.text_tokens <= 2_000
    assert found.text.endswith("(Memory holds more than is quoted here.)")
    scores = [item.score for item in found.evidence]
    assert scores == sorted(scores, reverse=True) and all(item.text in found.text for item in found.evidence)


@pytest.mark.parametrize("message", ["thanks!", "ok cool", "gracias", "Guten Morgen", "ありがとう"])
def test_small_talk_gets_nothing_in_any_language(lived, message):
    found = recall(lived, message)
    assert (found.text, found.reason) == ("", "nothing_relevant")


@pytest.mark.parametrize("message", ["what is love", "Who painted the Mona Lisa?", "¿Cuál es la capital de Australia?"])
def test_a_general_question_gets_a_few_lines_and_no_note(lived, message):
    found = recall(lived, message, budget=2_000)
    assert (found.reason, found.images) == ("nothing_relevant", [])
    assert found.usage.text_tokens <= 300


def test_a_list_that_overflows_the_budget_gets_a_note(lived):
    found = recall(lived, "list everything i have told you about the staff", policy=Policy(threshold=0.9))
    assert (found.reason, [image.kind for image in found.images]) == ("long_history", ["note"])
    assert found.usage.image_tokens <= BUDGET * 0.6
