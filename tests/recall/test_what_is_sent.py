"""What people type, put to a young memory with the real embedder and reranker."""

from dataclasses import replace
from statistics import fmean

import pytest

from proctor import File, Memory, MemoryRetriever, Policy
from proctor_benchmarks.datasets import casual
from tests.fakes import ScriptedChat, picture_models
from tests.samples import pdf, photo

pytestmark = pytest.mark.models

CLAUSES = [f"Clause {number}. The tenant shall {'keep the flat in good order and ' * 9}pay." for number in range(1, 13)]
CAPTIONS = {"red": "A man stands behind a counter.", "blue": "A sailing boat on a lake."}


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return casual.load(tmp_path_factory.mktemp("photos"))[0]


@pytest.fixture(scope="module")
def lived(tmp_path_factory, case):
    models = {
        "vision": ScriptedChat("A picture.", model_name="local:HuggingFaceTB/SmolVLM-500M-Instruct"),
        **picture_models(),
    }
    with Memory(
        tmp_path_factory.mktemp("lived"), reader=ScriptedChat("No, you don't."), background=False, **models
    ) as memory:

        def add(id, said, *files):
            memory.add([("user", said), ("assistant", "Noted.")], files, user="ana", id=id, session=id, at="2025-04-01")

        for turn in case.turns:
            files = [File(file.path, caption=file.caption) for file in turn.files]
            said = [(message.role, message.text) for message in turn.messages]
            memory.add(said, files, user="ana", id=turn.id, session=turn.session, at=turn.at)
        add("code", "the door code is 4821")
        add("vegan", "I am vegan.")
        add("sam", "this is sam who runs the cafe", File(photo("red"), name="IMG_7.png", caption=CAPTIONS["red"]))
        add("boat", "nice one", File(photo("blue"), name="Q3.png", caption=CAPTIONS["blue"]))
        add("offsite", "The Q3 offsite is in Bergen this year.")
        add("kazan", "Моя сестра живёт в Казани.")
        add(
            "lease",
            "here it is",
            File(pdf(*(" ".join(CLAUSES[at : at + 3]) for at in range(0, 12, 3))), name="lease.pdf"),
        )
        memory.flush()
        yield memory


@pytest.mark.parametrize(
    "message",
    [
        "Hi!",
        "thanks",
        "What is 17 times 23?",
        "what shape is a rugby ball",
        "Write a haiku about autumn.",
        "gracias",
    ],
)
@pytest.mark.parametrize("thread", [[], [("user", "what's the door code"), ("assistant", "It is 4821.")]])
def test_a_message_that_needs_no_memory_gets_only_the_profile(lived, thread, message):
    found = lived.recall([*thread, ("user", message)], user="ana")
    assert (found.reason, found.images) == ("nothing_relevant", [])
    assert "4821" not in found.text and found.usage.text_tokens <= 300


def test_filling_the_budget_is_a_setting_and_the_retriever_still_has_its_k_best(lived):
    assert lived.recall("thanks", user="ana", policy=Policy(fill_budget=True)).usage.text_tokens > 900
    assert len(MemoryRetriever(memory=lived, user="ana", k=5).invoke("thanks")) == 5


@pytest.mark.parametrize("question", ["does sam have tattoos", "is sam wearing an apron?", "what's on sam's counter"])
def test_a_photo_is_found_by_the_words_that_it_was_sent_with(lived, question):
    assert [image.turn for image in lived.recall(question, user="ana").images][:1] == ["sam"]


@pytest.mark.parametrize(
    ("question", "turn"),
    [
        ("Where is the Q3 offsite?", "offsite"),
        ("who is sam", "sam"),
        ("what colour did i paint the hallway", "paint"),
        ("HX-4419", "trip"),
        ("Okafor?", "piano"),
        ("Где живёт моя сестра?", "kazan"),
        ([("user", "tell me about the vet"), ("assistant", "Two tablets."), ("user", "how often again?")], "vet"),
    ],
)
def test_what_text_answers_leads_and_gets_no_picture(lived, question, turn):
    found = lived.recall(question, user="ana")
    assert (found.evidence[0].turn, found.images) == (turn, []), found.text


def test_a_score_means_the_same_for_every_question(lived):
    everything = Policy(fill_budget=True)
    good, poor = (lived.recall(it, user="ana", policy=everything) for it in ("what's the door code", "spell giraffe"))
    assert good.evidence[0].score > 0.9 > 0.2 > poor.evidence[0].score


@pytest.mark.parametrize(("what", "turns"), [("my horse", []), ("the sailing boat", ["boat"]), ("sam", ["sam"])])
def test_a_look_finds_what_matches_or_nothing(lived, what, turns):
    request = lived.engine.request(what, "ana", {"policy": Policy(mode="always")})
    assert [image.turn for image in lived.engine.run(replace(request, only_pictures=True)).recall.images] == turns


def test_a_yes_or_no_that_follows_from_memory_is_an_answer(lived):
    answer = lived.ask("Do I eat meat?", user="ana")
    assert (answer.text, answer.answered, "vegan" in answer.recall.text) == ("No, you don't.", True, True)


@pytest.mark.parametrize(
    "question", ["summarise the whole thing", "Summarize lease.pdf", "give me an overview of the lease"]
)
def test_a_question_about_a_whole_file_gets_all_of_it_or_is_told(lived, question):
    whole, part = (lived.recall(question, user="ana", budget=budget).text for budget in (2_000, 500))
    assert all(f"Clause {number}." in whole for number in range(1, 13))
    assert "Clause 1." in part and part.endswith("(Memory holds more than is quoted here.)")


@pytest.mark.parametrize(
    ("question", "name"),
    [
        ("summarise the spreadsheet", "costs.csv"),
        ("can you sum up the csv for me", "costs.csv"),
        ("add up the amounts in the spreadsheet", "costs.csv"),
        ("what did that email say", "fwd.eml"),
    ],
)
def test_a_file_can_be_called_by_its_kind(open_memory, question, name):
    memory = open_memory(embedder=None, reranker=None)
    mail = b"From: h@example.com\nTo: a@example.com\nSubject: Offsite\n\nWe meet in Freiburg."
    files = {"costs.csv": b"Vendor,Amount\nAcme,300\nBolt,410\nCrane,95", "fwd.eml": mail, "todo.txt": b"Oil the gate."}
    for file_name, data in files.items():
        memory.add("here you go", [File(data, name=file_name)], user="ana")
    assert memory.recall(question, user="ana").evidence[0].name == name


def test_the_ranking_keeps_its_quality(lived, case):
    asked = [question for question in case.questions if question.needs == "text"]
    ranked = [MemoryRetriever(memory=lived, user="ana", k=3).invoke(question.query.text) for question in asked]
    sent = [lived.recall(question.query.text, user="ana").evidence for question in asked]
    assert (
        fmean(q.turns[0] in [one.metadata["turn"] for one in best] for q, best in zip(asked, ranked, strict=True))
        >= 0.9
    )
    assert fmean(q.turns[0] in [one.turn for one in own] for q, own in zip(asked, sent, strict=True)) >= 0.85


def test_a_shared_handbook_answers_in_other_words(open_memory, tmp_path):
    memory, answered = open_memory(embedder=None, reranker=None), []
    for book in casual.load(tmp_path / "files")[-2:]:
        memory.add(files=[book.turns[0].files[0].path], user=book.user)
        for asked in (question for question in book.questions if question.quote):
            answered.append(
                asked.quote in memory.recall(asked.query.text, user="ana", shared=book.user, budget=600).text
            )
        assert memory.recall("thanks so much", user="ana", shared=book.user).text == ""
    assert fmean(answered) >= 0.9


@pytest.mark.parametrize("narrowed", [{"until": "2025-01-01"}, {"where": {"project": "apollo"}}])
def test_a_recap_is_of_the_latest_turns_that_the_filters_leave(memory, narrowed):
    for number in range(30):
        said, day = f"Vendor number {number} sent a quote.", f"2024-05-{number + 1:02}"
        memory.add(said, user="ana", at=day, id=str(number), metadata={"project": "apollo"})
    for number in range(21):
        memory.add(f"Zeus item {number}", user="ana", at=f"2025-03-{number + 1:02}")
    found = memory.recall("What did we talk about last time?", user="ana", budget=200, **narrowed)
    assert {"29", "28"} <= {item.turn for item in found.evidence}
