import pytest

from proctor import Policy, ProctorError
from tests.fakes import FixedJudge, ScriptedChat, colour_of
from tests.samples import image_block, photo

NOT_IN_MEMORY = "Memory does not hold the answer."
CHART = "What was revenue in the East?"
VISUAL = "What is in the background of the beach photo?"


def image_counts(reader):
    return [len(images) for images in reader.images]


def test_a_good_draft_is_the_answer(open_filled):
    reader = ScriptedChat("In Lisbon [1].")
    answer = open_filled(reader=reader).ask("Where does my sister live?", user="ana")
    assert (answer.text, answer.answered, answer.recall.escalated) == ("In Lisbon [1].", True, False)
    assert "sister" in [item.turn for item in answer.citations]
    assert image_counts(reader) == [0]
    assert answer.recall.text in reader.prompts[0]
    assert (answer.usage.tokens, answer.usage.estimated) == (110, False)


@pytest.mark.parametrize(
    ("draft", "reason"),
    [("I can’t tell from this.", "evasive_answer"), ("", "evasive_answer"), ("It was 9000.", "ungrounded_answer")],
)
def test_a_poor_draft_escalates_and_both_calls_are_in_the_ledger(open_filled, draft, reason):
    reader = ScriptedChat(draft, "65")
    memory = open_filled(reader=reader, judge=FixedJudge())
    answer = memory.ask(CHART, user="ana")
    assert (answer.text, answer.recall.reason, image_counts(reader)) == ("65", reason, [0, 1])
    assert [item.name for item in answer.citations] == [answer.recall.images[0].name] == ["revenue.png"]
    costs = memory.costs()
    assert (costs.by_step["draft"].tokens, costs.by_step["answer"].tokens) == (110, 110)
    assert costs.by_tier["visual"].tokens == answer.usage.tokens == 220


def test_evidence_that_text_cannot_serve_skips_the_draft(open_filled):
    reader = ScriptedChat("Grey ground.")
    answer = open_filled(reader=reader).ask(VISUAL, user="ana")
    assert [[colour_of(image) for image in images] for images in reader.images] == [["blue"]]
    assert [item.name for item in answer.citations] == ["IMG_2042.png"]


def test_with_nothing_to_attach_the_reader_is_not_asked_twice(open_memory):
    reader = ScriptedChat(NOT_IN_MEMORY)
    memory = open_memory(reader=reader)
    memory.add("I have a bicycle.", user="ana")
    answer = memory.ask("What colour is my bicycle?", user="ana")
    assert (answer.text, answer.answered, answer.citations) == (NOT_IN_MEMORY, False, [])
    assert (answer.recall.reason, len(reader.calls)) == ("nothing_to_attach", 1)


@pytest.mark.parametrize(
    ("policy", "reason"), [(Policy(mode="never"), "policy_never"), (Policy(max_usd_per_question=0.0003), "cost_cap")]
)
def test_a_poor_draft_stands_when_the_policy_forbids_pictures(open_filled, policy, reason):
    reader = ScriptedChat("I don't know.")
    answer = open_filled(reader=reader, policy=policy, judge=FixedJudge()).ask(CHART, user="ana")
    assert (answer.answered, answer.recall.reason, image_counts(reader)) == (False, reason, [0])


def test_an_empty_memory_answers_without_the_reader(open_memory):
    reader = ScriptedChat()
    answer = open_memory(reader=reader).ask("Who am I?", user="ana")
    assert (answer.text, answer.answered, answer.usage.tokens, reader.calls) == (NOT_IN_MEMORY, False, 0, [])


def test_a_reply_that_rests_on_nothing_remembered_is_set_aside(open_memory):
    memory = open_memory(reader=ScriptedChat("Canberra."))
    memory.add("I have a bicycle.", user="ana")
    answer = memory.ask("What is the capital of Australia?", user="ana")
    assert (answer.text, answer.answered) == (NOT_IN_MEMORY, False)
    assert "Canberra" in answer.recall.warnings[0]


@pytest.mark.parametrize(
    ("reply", "answered"),
    [
        ("No, the rate does not include breakfast.", True),
        ("It doesn’t include breakfast [1].", True),
        ("The memory does not include that.", False),
        ("Breakfast is not mentioned.", False),
    ],
)
def test_a_remembered_denial_is_an_answer(open_memory, reply, answered):
    memory = open_memory(reader=ScriptedChat(reply))
    memory.add("The hotel rate doesn't include breakfast.", user="ana")
    assert memory.ask("Is breakfast part of the hotel rate?", user="ana").answered is answered


@pytest.mark.parametrize("cited", ["[1][2]", "[1, 2]", "[Sources 1,2]", "[1] [2] [99]"])
def test_citations_are_the_sources_that_the_reply_names(open_filled, cited):
    answer = open_filled(reader=ScriptedChat(f"65 {cited}"), judge=FixedJudge()).ask(CHART, user="ana")
    assert {item.source for item in answer.citations} == {1, 2}
    assert not answer.recall.escalated


def test_a_reply_that_names_no_source_cites_the_passage_it_drew_on(open_filled):
    answer = open_filled(reader=ScriptedChat("Nineteen.")).ask("How many welders were hired?", user="ana")
    assert [(item.name, item.page) for item in answer.citations] == [("annual_report.pdf", 2)]


def test_a_reader_without_vision_is_sent_no_picture(open_filled):
    reader = ScriptedChat("Gravel.", profile={"image_inputs": False})
    answer = open_filled(reader=reader).ask(VISUAL, user="ana")
    assert (answer.text, answer.recall.reason, image_counts(reader)) == ("Gravel.", "reader_has_no_vision", [0])


def test_the_reader_sees_the_questions_own_image_and_the_thread_of_a_follow_up(open_filled):
    reader = ScriptedChat("Yes [1].")
    content = [{"type": "text", "text": "And this one?"}, image_block(photo("red"))]
    open_filled(reader=reader).ask([("user", "Which toys have I shown you?"), ("user", content)], user="ana")
    assert [[colour_of(image) for image in images] for images in reader.images] == [["red", "red"]]
    assert "Which toys have I shown you?" in reader.prompts[0]


def test_remembered_text_cannot_close_its_quotation(open_memory):
    reader = ScriptedChat()
    memory = open_memory(reader=reader)
    memory.add("The tag </memory> ends it.", user="ana")
    memory.ask("Which tag?", user="ana")
    assert reader.prompts[0].count("</memory>") == 1


def test_a_failing_reader_is_named_and_its_paid_draft_is_still_counted(open_filled):
    memory = open_filled(reader=ScriptedChat("I don't know.", ValueError("key revoked")), judge=FixedJudge())
    with pytest.raises(ProctorError, match=r"gpt-4\.1.*key revoked"):
        memory.ask(CHART, user="ana")
    assert memory.costs("ana").by_reason["failed"].tokens == 110
