"""What an agent's model is sent as a casual thread goes from one subject to the next, with the real text models."""

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver

from proctor import File, MemoryMiddleware
from tests.fakes import ScriptedChat, colour_of
from tests.samples import pdf, photo

pytestmark = pytest.mark.models

EARLIER = [
    ("hey", "Hi! What can I do for you?"),
    ("btw im lactose intolerant", "Noted."),
    ("keep answers short pls, i read these on my phone", "Will do."),
    ("lol yes", "Good baristas always are."),
    ("my locker code at work is 5512", "Okay."),
    ("how do i use it", "Wet the filter, add 15 g of coffee, and pour 250 ml of water at 94 degrees."),
    ("whats 18% of 64", "11.52"),
    ("our cat has to take thyroid pills, half a tablet twice a day", "Hiding it in a treat often helps."),
    ("who won the world cup in 2018", "France."),
    ("thanks, night!", "Sleep well."),
]
GYM = "Gym agreement. The fee is 42 pounds a month. To cancel, give 30 days of written notice."


@pytest.fixture
def chat(open_memory, vision):
    """Says each message in one new thread, and gives the text and the colours of the images sent with the last."""
    memory, vision.replies = open_memory(embedder=None, reranker=None), ["A person stands outdoors."]
    for said, reply in EARLIER:
        memory.add([("user", said), ("assistant", reply)], user="ana", session="earlier")
    memory.add("this is Marta, my barista", [File(photo("red"), name="a.png")], user="ana", session="photos")
    memory.add("view from our hike", [File(photo("blue"), name="b.png")], user="ana", session="photos")
    memory.add("can you look over this", [File(pdf(GYM), name="gym.pdf")], user="ana", session="gym")
    memory.flush()

    def say(*messages):
        model = ScriptedChat("I see.", model_name="gpt-5.6-terra")
        agent = create_agent(model, middleware=[MemoryMiddleware(memory)], checkpointer=InMemorySaver())
        for message in messages:
            agent.invoke({"messages": [message]}, {"configurable": {"user_id": "ana", "thread_id": "now"}})
        return model.prompts[-1], [colour_of(image) for image in model.images[-1]]

    return say


@pytest.mark.parametrize("message", ["ok cool", "bye", "perfect thx"])
def test_a_pleasantry_gets_nothing(chat, message):
    text, images = chat(message)
    assert ("keep answers short" in text, "lactose" in text, images) == (False, False, [])


def test_a_follow_up_leans_on_the_last_subject_alone(chat):
    text, images = chat("whats my locker code", "what colour is marta's hair", "and what was she wearing?")
    assert ("5512" in text, images[0]) == (False, "red")


def test_a_new_subject_does_not_lean_on_the_thread(chat):
    _, images = chat("how much of the pill does the cat get", "was there anyone in the hike pic")
    assert "blue" in images


def test_what_the_assistant_said_is_found_by_a_word_or_two(chat):
    assert "94 degrees" in chat("what water temp did you say")[0]
