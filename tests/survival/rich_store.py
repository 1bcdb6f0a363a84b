"""Fills a memory with something of every kind, through the public interface."""

import re

from proctor import File, Memory, Policy
from tests.fakes import (
    LOCAL_CAPTIONER,
    ScriptedChat,
    WordEmbeddings,
    caption_by_colour,
    picture_models,
)
from tests.samples import pdf, photo

TOPICS = ["harbour", "orchard", "glacier", "library", "market", "railway"]
FILED_UNDER = ("core", "digest people")
QUESTIONS = [
    ("What is my dog called?", {}),
    ("Where is the warehouse?", {}),
    ("Show me the photo of the red ball.", {"policy": Policy(mode="always")}),
    ("Summarise everything that we discussed about the glacier.", {"budget": 100, "session": "diary"}),
]


def manager():
    """Files the name of the dog, and nothing else."""

    def reply(messages):
        named = re.findall(r"^(\d+) .*dog is called (\w+)", messages[-1].text, re.MULTILINE)
        lines = [f"{place} | User's dog is {name}. | {turn}" for turn, name in named for place in FILED_UNDER]
        return "\n".join([*lines, "END"])

    return ScriptedChat(reply)


def open_with_fakes(folder):
    """For where the `open_memory` fixture cannot reach."""
    vision = ScriptedChat(caption_by_colour, model_name=LOCAL_CAPTIONER)
    return Memory(
        folder, embedder=WordEmbeddings(), vision=vision, manager=manager(), background=False, **picture_models()
    )


def fill(memory, user, dog, colour):
    """Dialogue, a picture, a PDF, an entry, a note, questions in the ledger, and jobs that still wait."""
    memory.add(f"My dog is called {dog}.", user=user, session="home", at="2024-01-10", id="dog", metadata={"pet": True})
    files = [
        File(photo(colour, (96, 72)), name="ball.png"),
        File(pdf("We opened a warehouse in Gdansk."), name="r.pdf"),
    ]
    memory.add(f"A toy for {dog}.", files, user=user, session="home", at="2024-01-11", id="files")
    for day, topic in enumerate(TOPICS, 1):
        said = " ".join(f"On walk {n} {dog} and I passed the {topic} and rested there for a while." for n in range(28))
        memory.add(said, user=user, session="diary", at=f"2024-02-0{day}", id=topic)
    assert memory.flush() == []
    found = memory.recall("What is my dog called?", user=user)
    memory.add([("user", "My dog?"), ("assistant", f"It is called {dog}.")], user=user, at="2024-02-20", recalled=found)
    assert memory.flush() == []
    answers(memory, user)
    memory.add(files=[File(photo("blue", (96, 72)), name="late.png")], user=user, at="2024-03-01", id="late")


def answers(memory, user):
    results = [memory.recall(question, user=user, tags={"customer": user}, **how) for question, how in QUESTIONS]
    return [(found.text, [(image.kind, image.data) for image in found.images]) for found in results]
