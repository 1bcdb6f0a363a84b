import threading

from tests.fakes import ScriptedChat


def summaries(memory):
    store = memory.engine.store
    passages = store.passages.by_key(store.passages.owner("ana").key, range(100))
    return [passage.text for passage in passages if passage.kind == "summary"]


def say(memory, id, text):
    memory.add([("user", text), ("assistant", "Noted.")], user="ana", session="trip", id=id)


def test_without_a_summarizer_there_is_no_summary(memory):
    say(memory, "a", "I booked a flight to Oslo.")
    assert (memory.flush(), summaries(memory)) == ([], [])


def test_a_summarizer_is_not_shown_a_credential(open_memory):
    memory = open_memory(summarizer=(summarizer := ScriptedChat("(1) Ana has wifi.")))
    say(memory, "a", "The wifi password is tangerine42")
    memory.flush()
    assert "wifi" in summarizer.prompts[0] and "tangerine42" not in summarizer.prompts[0]


def test_a_model_summarises_a_burst_of_turns_once_and_is_metered(open_memory):
    summarizer = ScriptedChat("Here it is:\n(1) Ana flies to Oslo.\n2. She has a hotel.\n(9) No such turn.")
    memory = open_memory(summarizer=summarizer)
    for _ in range(2):
        say(memory, "a", "I booked a flight to Oslo.")
        say(memory, "b", "The hotel is by the harbour.")
        memory.flush()
    assert summaries(memory) == ["(a) Ana flies to Oslo.\n(b) She has a hotel."]
    assert len(summarizer.calls) == 1
    assert memory.costs("ana").by_step["summarise"].tokens == 110


def test_an_unusable_summary_is_paid_for_and_asked_for_again(open_memory):
    memory = open_memory(summarizer=ScriptedChat("Happy to help!", "(1) Ana flies to Oslo."))
    say(memory, "a", "I booked a flight to Oslo.")
    assert memory.flush() == []
    assert summaries(memory) == ["(a) Ana flies to Oslo."]
    assert memory.costs().by_step["summarise"].count == 2


def test_flush_waits_for_a_turn_that_came_while_the_summary_was_being_written(open_memory):
    writing, flushing = threading.Event(), threading.Event()

    def slow(_):
        writing.set()
        assert flushing.wait(60)
        return "(1) Oslo."

    memory = open_memory(summarizer=ScriptedChat(slow, "(1) Oslo.\n(2) A hotel."))
    say(memory, "a", "I booked a flight to Oslo.")
    other = threading.Thread(target=memory.flush)
    other.start()
    assert writing.wait(60)
    say(memory, "b", "The hotel is by the harbour.")
    memory.flush(progress=lambda _: flushing.set())
    assert summaries(memory) == ["(a) Oslo.\n(b) A hotel."]
    other.join()


def test_a_turn_forgotten_while_it_is_summarised_stays_out_of_the_summary(open_memory):
    def forget_meanwhile(_):
        memory.forget(user="ana", id="b")
        return "(1) Oslo.\n(2) The code is walnut."

    memory = open_memory(summarizer=ScriptedChat(forget_meanwhile, "(1) Oslo."))
    say(memory, "a", "I booked a flight to Oslo.")
    say(memory, "b", "The code is walnut.")
    memory.flush()
    assert "walnut" not in memory.recall("code walnut", user="ana").text
    memory.flush()
    assert summaries(memory) == ["(a) Oslo."]


def test_a_summary_is_only_for_a_question_that_ranges_widely(open_memory):
    memory = open_memory(summarizer=ScriptedChat("(1) The launch is in June."))
    memory.add("The launch is in June.", user="ana")
    memory.flush()
    narrow, wide = (memory.recall(asked, user="ana").evidence for asked in ("When is the launch?", "give me a recap"))
    assert ({item.kind for item in narrow}, {item.kind for item in wide}) == ({"dialogue"}, {"dialogue", "summary"})


def test_a_process_that_lacks_the_summarizer_says_so(open_memory, caplog):
    open_memory(summarizer=ScriptedChat("(1) Oslo.")).close()
    memory = open_memory()
    say(memory, "a", "I booked a flight to Oslo.")
    memory.flush()
    assert "no summary is written" in caplog.text
