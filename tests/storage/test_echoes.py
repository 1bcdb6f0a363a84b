import pytest

from proctor import File, InputError, Recall
from proctor.maintenance.check import check
from proctor.storage.echoes import echoes_among, sources_of
from tests.disk import files_holding
from tests.fakes import ScriptedChat
from tests.samples import photo


def giving(passages):
    return Recall(**dict.fromkeys(Recall.__annotations__) | {"passages": [passage.key for passage in passages]})


def passages(memory, user):
    store = memory.engine.store
    owner = store.passages.owner(user)
    return store.passages.by_key(owner.key, list(range(200))) if owner else []


def exchange(memory, asked, replied, user="ana", shared=(), **options):
    """The reply was given all that there is."""
    found = giving(passage for name in (user, *shared) for passage in passages(memory, name))
    return memory.add([("user", asked), ("assistant", replied)], user=user, recalled=found, **options).id


def withheld(memory, user="ana", shared=()):
    store, own = memory.engine.store, passages(memory, user)
    keys = echoes_among(store, own, [store.passages.owner(name).key for name in (user, *shared)])
    return [passage.text for passage in own if passage.key in keys]


def stored(memory, user="ana"):
    return "\n".join(turn.text for turn in memory.turns(user=user))


@pytest.mark.parametrize(
    ("told", "asked", "replied"),
    [
        ("my door code is 48213", "how do I get in", "Type 48213 on the pad."),
        ("My locker is number 180", "which locker is mine", "It's 180."),
        ("I live in Quedlinburg", "any dinner ideas", "Since you are in Quedlinburg, eat out."),
        ("I have a big dog", "do i have pets", "Yes, you have a big dog."),
        ("I take ibuprofen for my knee", "am I on anything", "Going by my notes, you take ibuprofen for your knee."),
        ("the wifi password is Sunflower!Tiger", "get me online", "Sure, try typing Sunflower!Tiger in the box."),
        ("Я живу в Казани", "где я живу", "Вы живёте в Казани."),
        ("我的猫叫汤圆", "我的猫叫什么", "你的猫叫汤圆。"),
    ],
)
def test_forgetting_erases_the_sentences_that_copy_it(memory, folder, told, asked, replied):
    memory.add(told, user="ana", id="told", session="one")
    reply = exchange(memory, asked, f"{replied}\nAnything else?", session="two")
    memory.flush()
    forgotten = memory.forget(user="ana", id="told")
    assert (forgotten, forgotten.edited) == (1, [("ana", reply)])
    assert (stored(memory), withheld(memory)) == (f"User: {asked}\nAssistant: Anything else?", [])
    assert check(memory.engine.store) == []
    memory.close()
    assert files_holding(folder, replied) == []


@pytest.mark.parametrize(
    ("told", "asked", "replied"),
    [
        ("I take ibuprofen for my knee", "what must I not take on warfarin", "Do not take ibuprofen with warfarin."),
        ("My locker is number 180", "how hot for a sponge", "Bake at 180 degrees."),
        ("I read 2 books on data", "find me a course", "1. Start small.\n2. Try the Data Science Track."),
        ("Sounds good", "book a table", "Sounds good, Luigi has room for four at eight."),
    ],
)
def test_a_reply_that_only_shares_words_is_untouched_and_is_named(memory, told, asked, replied):
    memory.add(told, user="ana", id="told")
    memory.add("The bins go out on Monday.", user="ana")
    reply = exchange(memory, asked, replied)
    forgotten = memory.forget(user="ana", id="told")
    assert (forgotten.edited, forgotten.may_repeat, withheld(memory)) == ([], [reply], [])
    assert stored(memory).endswith(replied)


def test_a_reply_that_was_not_given_it_is_never_edited(memory):
    memory.add("my door code is 4821", user="ana", id="told")
    memory.add([("user", "whats my door code"), ("assistant", "It is 4821.")], user="ana", id="reply")
    assert memory.forget(user="ana", id="told").may_repeat == ["reply"]
    assert stored(memory).endswith("It is 4821.")


def test_a_reply_that_took_from_it_in_its_own_words_stays_but_is_not_recalled(memory):
    memory.add("We finally moved to Leeds last week", user="ana", id="told")
    exchange(memory, "where is home", "Based on what you said, you are in Leeds now.")
    memory.forget(user="ana", id="told")
    assert withheld(memory) == ["Assistant: Based on what you said, you are in Leeds now."]
    assert "Leeds" in stored(memory)


def test_a_reply_is_not_recalled_once_its_source_is_replaced_or_not_shared(memory):
    memory.add("Everyone has 27 days of holiday a year.", user="firm", id="holidays")
    exchange(memory, "How much leave do I get?", "You get 27 days.", shared=["firm"])
    assert (withheld(memory, shared=["firm"]), withheld(memory)) == ([], ["Assistant: You get 27 days."])
    memory.add("Everyone has 30 days of holiday a year.", user="firm", id="holidays")
    assert withheld(memory, shared=["firm"]) == ["Assistant: You get 27 days."]


def test_forgetting_a_shared_memory_reaches_its_readers(memory):
    memory.add("The gate code is 4821.", user="firm")
    reply = exchange(memory, "gate code?", "It is 4821.", shared=["firm"])
    assert memory.forget(user="firm", everything=True).edited == [("ana", reply)]
    assert stored(memory) == "User: gate code?"


def test_each_source_takes_its_own_sentence_and_a_replay_brings_none_back(memory):
    memory.add("my door code is 4821", user="ana", id="door")
    memory.add("here", [File(b"The boiler was serviced by Halden Heating.", name="log.txt")], user="ana")
    said = "code and boiler?", "The door is 4821. Keep warm. Halden Heating serviced it."
    exchange(memory, *said, id="reply")
    memory.forget(user="ana", id="door")
    assert stored(memory).endswith("Assistant: Keep warm. Halden Heating serviced it.")
    memory.forget(user="ana", file="log.txt")
    exchange(memory, *said, id="reply")
    assert stored(memory).endswith("Assistant: Keep warm.")
    assert check(memory.engine.store) == []


def test_an_echo_of_an_echo_goes_with_the_first_source(memory):
    memory.add("my door code is 4821", user="ana", id="told")
    exchange(memory, "door code?", "It is 4821.")
    found = giving(passages(memory, "ana")[-1:])
    memory.add([("user", "again?"), ("assistant", "Still 4821.")], user="ana", recalled=found)
    memory.forget(user="ana", id="told")
    assert "4821" not in stored(memory)


def test_a_source_that_goes_while_the_reply_is_written_withholds_it(memory):
    memory.add("my door code is 4821", user="ana", id="told")
    found = memory.recall("What is my door code?", user="ana")
    memory.forget(user="ana", id="told")
    memory.add([("user", "What is my door code?"), ("assistant", "It is 4821.")], user="ana", recalled=[found])
    assert withheld(memory) == ["Assistant: It is 4821."]


def test_reading_a_picture_does_not_withdraw_it(memory):
    memory.add(files=[File(photo(), name="ball.png", caption="Toy for Biscuit")], user="ana", id="toy")
    exchange(memory, "whose toy is that", "The toy is for Biscuit.")
    before = giving(passages(memory, "ana")[:1])
    memory.flush()
    memory.add([("assistant", "The toy is for Biscuit.")], user="ana", recalled=before)
    assert withheld(memory) == []
    memory.forget(user="ana", id="toy")
    assert stored(memory) == "User: whose toy is that"


def test_no_summary_is_made_from_what_a_reply_took(open_memory):
    memory = open_memory(summarizer=(summarizer := ScriptedChat("(1) Gates.")))
    memory.add("The gate code is 4821.", user="firm")
    for number in range(12):
        exchange(memory, f"Tell me about gate {number} please", "Its code is 4821.", shared=["firm"], session="s")
    memory.flush()
    assert {"4821" in prompt for prompt in summarizer.prompts if "about gate" in prompt} == {False}


def test_a_turn_keeps_what_its_reply_was_given(memory):
    memory.add("my door code is 4821", user="ana")
    answer = memory.ask("What is my door code?", user="ana")
    memory.add([("user", "What is my door code?"), ("assistant", "No idea.")], user="ana", recalled=answer)
    source, _, reply = passages(memory, "ana")
    assert sources_of(memory.engine.store, [source, reply]) == {reply.turn: {source.key}}
    with pytest.raises(InputError, match="recalled must be"):
        memory.add("Hello.", user="ana", recalled="4821")


def test_forgetting_a_file_by_a_name_that_only_read_would_take_names_the_match(memory):
    memory.add(files=[File(b"Rent is 900.", name="Lease.txt")], user="ana")
    with pytest.raises(InputError, match=r"Did you mean 'Lease\.txt'"):
        memory.forget(user="ana", file="lease.txt")
    assert [memory.forget(user="ana", file="Lease.txt") for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("change", ["replace", "replace and forget", "forget", "withdraw"])
def test_a_reader_is_not_sent_their_old_reply_in_place_of_the_handbook(memory, change):
    asked, shared = "How many days of holiday do I have?", ["firm"]
    memory.add("Everyone has 27 days of holiday a year.", user="firm", id="holidays")
    found = memory.recall(asked, user="ana", shared=shared)
    memory.add([("user", asked), ("assistant", "You have 27 days.")], user="ana", recalled=found, at="2024-01-01")
    if "replace" in change:
        memory.add("Everyone has 30 days of holiday a year.", user="firm", id="holidays")
    if "forget" in change:
        memory.forget(user="firm", id="holidays")
    text = memory.recall(asked, user="ana", shared=[] if change == "withdraw" else shared).text
    assert ("27 days" in text, "30 days" in text) == (False, change == "replace")
