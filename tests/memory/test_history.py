from datetime import UTC, datetime

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from proctor import InputError
from proctor.ingest.exchanges import short_hash
from tests.samples import image_block, photo


def chat(exchanges):
    said = [[("user", f"Question {number}?"), ("assistant", f"Answer {number}.")] for number in range(exchanges)]
    return [("system", "You are a pirate."), *(message for pair in said for message in pair)]


def texts(memory):
    return [turn.text for turn in memory.turns(user="ana")]


def test_each_exchange_is_a_turn_and_the_system_prompt_is_left_out(memory):
    left = []
    added = memory.add_history(chat(150), user="ana", session="s", metadata={"app": "old"}, progress=left.append)
    assert texts(memory) == [f"User: Question {number}?\nAssistant: Answer {number}." for number in range(150)]
    assert added.ids == [turn.id for turn in memory.turns(user="ana", session="s", where={"app": "old"})]
    assert (added.new, added.warnings, left) == (150, [], [150, 86, 22, 0])
    assert "Answer 77." in memory.recall("Question 77?", user="ana").text


def test_add_of_a_whole_chat_leaves_out_the_system_prompt_and_names_add_history(memory):
    warnings = memory.add(chat(15), user="ana").warnings
    assert "pirate" not in texts(memory)[0]
    assert ["system prompt" in warnings[0], "add_history" in warnings[1]] == [True, True]


def test_repeating_it_changes_nothing_and_embeds_nothing(memory, embedder):
    messages = [("user", "Yes."), ("assistant", "Good.")] * 3
    first = memory.add_history(messages, user="ana", session="s")
    before, embedded = memory.turns(user="ana"), len(embedder.texts)
    again = memory.add_history(messages, user="ana", session="s")
    assert (len(before), again.ids, again.new) == (3, first.ids, 0)
    assert (memory.turns(user="ana"), len(embedder.texts)) == (before, embedded)


@pytest.mark.parametrize("with_ids", [False, True])
@pytest.mark.parametrize("cut", range(1, 7))
def test_a_chat_that_has_grown_is_stored_as_if_it_were_imported_once(memory, cut, with_ids):
    said = ["U one", "A two", "U three", "U four", "A five", "U six", "A seven"]
    messages = [
        {"role": "user" if text[0] == "U" else "assistant", "content": text[2:], "id": text if with_ids else None}
        for text in said
    ]
    for some in (messages[:cut], messages):
        memory.add_history(some, user="ana", session="s")
    assert texts(memory) == [
        "User: one\nAssistant: two",
        "User: three\nUser: four\nAssistant: five",
        "User: six\nAssistant: seven",
    ]


def test_a_second_chat_or_page_overwrites_nothing(memory):
    for session, reply in [("s", "Hello."), ("s", "Welcome back."), ("t", "Hello.")]:
        memory.add_history([("user", "Hi"), ("assistant", reply)], user="ana", session=session)
    assert len(texts(memory)) == 3


@pytest.mark.parametrize("session", [None, "imports"])
def test_chats_that_number_their_messages_from_1_are_all_kept(memory, session):
    chats = [
        ["Hi", "Hello.", "I am in Oslo.", "Nice."],
        ["Hi", "Hey.", "I keep bees."],
        ["Tea?", "Yes."],
        ["Hi", "Yo."],
    ]
    for said in chats * 2:
        messages = [{"id": str(n), "role": ("ai", "user")[n % 2], "content": text} for n, text in enumerate(said, 1)]
        memory.add_history(messages, user="ana", session=session)
    kept = [line.partition(": ")[2] for text in texts(memory) for line in text.split("\n")]
    assert kept == [text for said in chats for text in said]


def test_one_sentence_imported_on_three_days_is_three_turns(memory):
    for day in (1, 2, 3, 1, 3):
        memory.add_history([("user", "I took my pill.")], user="ana", at=datetime(2024, 5, day))
    assert [turn.at.day for turn in memory.turns(user="ana")] == [1, 2, 3]


def test_an_older_copy_of_a_chat_takes_no_reply_back(memory):
    messages = [{"id": "1", "role": "user", "content": "Hi"}, ("assistant", "Hello."), ("assistant", "Well?")]
    first, older = (memory.add_history(some, user="ana") for some in (messages, messages[:2]))
    assert (older.ids, older.new, texts(memory)) == (first.ids, 0, ["User: Hi\nAssistant: Hello.\nAssistant: Well?"])


def test_a_turn_that_an_earlier_release_imported_is_recognised(memory):
    memory.add([("user", "Hi"), ("assistant", "Hello.")], user="ana", session="s", id=short_hash("s", "1"))
    again = [{"id": "1", "role": "user", "content": "Hi"}, ("assistant", "Hello.")]
    assert memory.add_history(again, user="ana", session="s").new == 0


def test_greetings_tools_and_pictures_stay_with_their_exchange(memory):
    call = {"name": "weather", "args": {}, "id": "1"}
    messages = [
        AIMessage("Any allergies?"),
        HumanMessage([{"type": "text", "text": "Nuts."}, image_block(photo())]),
        AIMessage("", tool_calls=[call]),
        ToolMessage("Saved.", tool_call_id="1"),
        AIMessage("Noted."),
        HumanMessage(" "),
        HumanMessage("A diary entry."),
        HumanMessage("Another."),
    ]
    assert memory.add_history(messages, user="ana").new == 3
    first, *others = memory.turns(user="ana")
    assert (first.text, len(first.files)) == (
        "Assistant: Any allergies?\nUser: Nuts.\nTool: Saved.\nAssistant: Noted.",
        1,
    )
    assert [turn.text for turn in others] == ["User: A diary entry.", "User: Another."]


@pytest.mark.parametrize(
    "time",
    [
        {"at": datetime(2024, 5, 24, 9, 30, tzinfo=UTC)},
        {"timestamp": "2024-05-24T09:30:00Z"},
        {"created_at": 1716543000},
        {"create_time": 1716543000_000.0},
        {"metadata": {"timestamp": "2024-05-24 11:30+02:00"}},
    ],
    ids=["datetime", "iso", "seconds", "milliseconds", "nested"],
)
def test_a_message_keeps_its_own_time_and_lends_it_to_those_with_none(memory, time):
    messages = [{"role": "user", "content": "I moved yesterday.", **time}, ("assistant", "Oh."), ("user", "Yes.")]
    memory.add_history(messages, user="ana", timezone="UTC")
    assert [turn.at for turn in memory.turns(user="ana")] == [datetime(2024, 5, 24, 9, 30, tzinfo=UTC)] * 2
    assert "2024-05-24" in memory.recall("When had I moved?", user="ana").text


@pytest.mark.parametrize(
    ("messages", "hint"),
    [
        ([("system", "Be brief.")], "nothing to add"),
        ([*chat(1), {"role": "user", "content": "Hi", "at": "last week"}], "Message 4 has at='last week'"),
        ([*chat(1), ("user", [image_block(photo()[:5_000])])], "begins with message 4"),
    ],
    ids=["empty", "time", "file"],
)
def test_a_bad_chat_is_explained(memory, messages, hint):
    with pytest.raises(InputError, match=hint):
        memory.add_history(messages, user="ana")
    assert texts(memory) == []


async def test_it_has_an_async_twin(memory):
    assert (await memory.aadd_history(chat(2), user="ana")).new == len(await memory.aturns(user="ana")) == 2
