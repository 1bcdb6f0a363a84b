import pytest

from tests.fakes import ScriptedChat

QUESTION = "Czym bawi się Biscuit?"


def test_a_classifier_steers_the_search_and_is_paid_once_for_a_question(open_filled):
    classifier = ScriptedChat('```json\n{"image": true, "chart": false, "document": false}\n```')
    memory = open_filled(classifier=classifier)
    for _ in range(2):
        assert memory.recall(QUESTION, user="ana").images[0].turn == "red"
    assert len(classifier.calls) == 1
    assert memory.costs().by_step["classify"].tokens == 110


@pytest.mark.parametrize(("reply", "paid"), [("Happy to help!", True), (ValueError("key revoked"), False)])
def test_when_the_classifier_fails_the_words_decide_and_it_is_asked_again_next_time(open_filled, reply, paid):
    classifier = ScriptedChat(reply, '{"image": true}')
    memory = open_filled(classifier=classifier)
    found = memory.recall("What is behind the ball in the beach photo?", user="ana")
    assert [image.turn for image in found.images] == ["blue"]
    assert "built-in classifier" in found.warnings[0]
    assert ("classify" in memory.costs().by_step) is paid
    assert memory.recall("What is behind the ball in the beach photo?", user="ana").warnings == []
