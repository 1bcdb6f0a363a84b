"""Faults that users of other memory products report, one test each."""

import base64
import io
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from typing import TypedDict

import numpy as np
import pytest
from langchain_core.caches import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from PIL import Image

from proctor import File, Price, ProctorError
from tests.disk import blobs, files_holding
from tests.fakes import COLOURS, RateLimitError, ScriptedChat, WordEmbeddings, caption_by_colour
from tests.samples import Scan, pdf, photo

ENCODED = base64.b64encode(photo()).decode()
URI = f"data:image/png;base64,{ENCODED}"
SPELLINGS = {
    "standard": {"type": "image", "base64": ENCODED, "mime_type": "image/png"},
    "standard url": {"type": "image", "url": URI},
    "openai chat": {"type": "image_url", "image_url": {"url": URI}},
    "openai bare": {"type": "image_url", "image_url": URI},
    "openai responses": {"type": "input_image", "image_url": URI},
    "anthropic": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ENCODED}},
    "legacy": {"type": "image", "source_type": "base64", "data": ENCODED, "mime_type": "image/png"},
    "bedrock": {"image": {"format": "png", "source": {"bytes": photo()}}},
    "google": {"type": "media", "mime_type": "image/png", "data": ENCODED},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_message_of_only_an_image_is_found_and_its_base64_is_never_text(memory, embedder, vision, spelling):
    memory.add([("user", [SPELLINGS[spelling]])], user="ana", id="t1")
    memory.flush()
    found = memory.recall("the red ball", user="ana")
    assert (found.evidence[0].turn, found.evidence[0].kind) == ("t1", "image")
    assert not any(ENCODED[:24] in text for text in [found.text, *embedder.texts, *vision.prompts])
    assert found.usage.text_tokens < 100


def test_a_list_of_one_text_block_is_the_same_as_a_string(memory, vision):
    memory.add([("user", "I like tea.")], user="ana", id="t1")
    before = memory.turns(user="ana")
    memory.add([("user", [{"type": "text", "text": "I like tea."}])], user="ana", id="t1")
    memory.flush()
    assert (memory.turns(user="ana"), vision.calls) == (before, [])


def test_use_inside_a_checkpointed_graph_adds_no_image_to_its_checkpoints(memory, folder):
    class State(TypedDict):
        turn: int
        attached: int

    def remember(state):
        memory.add(f"Turn {state['turn']}.", [photo()] * (state["turn"] == 0), user="ana")
        return {"attached": len(memory.recall("What colour is the photo?", user="ana").images)}

    saver = InMemorySaver()
    graph = StateGraph(State).add_node(remember).add_edge(START, "remember").compile(checkpointer=saver)
    for turn in range(10):
        assert graph.invoke({"turn": turn}, {"configurable": {"thread_id": "1"}})["attached"] == 1
    assert len(repr(list(saver.list(None)))) < len(photo()) / 2
    assert len(blobs(folder)) == 1


def test_an_11_mb_screenshot_is_sent_within_the_readers_limits(open_memory):
    screenshot = io.BytesIO()
    noise = np.random.default_rng(0).integers(0, 256, (1600, 2560, 3), dtype=np.uint8)
    Image.fromarray(noise).save(screenshot, "PNG", compress_level=0)
    assert screenshot.tell() > 11 * 2**20
    memory = open_memory(price_as="claude-sonnet-4-5")
    memory.add(files=[screenshot], user="ana")
    [image] = memory.recall("What colour is the screenshot?", user="ana").images
    assert len(base64.b64encode(image.data)) < 5 * 2**20
    assert max(image.size) <= 1024
    memory.add("I like tea.", user="ana", id="later")
    assert memory.recall("Do I like tea?", user="ana").evidence[0].turn == "later"


def test_recalling_stores_nothing(memory):
    memory.add("I like tea.", user="ana")
    assert len({memory.ask("Do I like tea?", user="ana").recall.text for _ in range(10)}) == 1
    assert len(memory.turns(user="ana")) == 1


def test_users_with_similar_names_are_apart_and_no_name_is_an_error(memory):
    users = ["john-doe", "john_doe", "John-Doe", "a@b.c", "%"]
    for user in users:
        memory.add(f"I am {user}", user=user, id="t1")
    for user in users:
        assert [item.text.removeprefix("User: ") for item in memory.recall("Who am I?", user=user).evidence] == [
            f"I am {user}"
        ]
    for nobody in ("", " ", None):
        for method in (memory.add, memory.recall, memory.ask):
            with pytest.raises(ProctorError, match="user must be"):
                method("Who am I?", user=nobody)
        with pytest.raises(ProctorError, match="user must be"):
            memory.forget(user=nobody, everything=True)
    with pytest.raises(ProctorError, match="user must be"):
        memory.costs("")


@pytest.mark.parametrize("what", [{"everything": True}, {"session": "s"}, {"id": "t1"}])
def test_what_is_forgotten_goes_at_once_and_whole_and_others_keep_their_copy(memory, folder, what):
    shared = File(pdf("The shared lease."), name="lease.pdf")
    private = File(pdf("A walnut diary.", Scan("The walnut tree was felled in the spring of that year.")))
    memory.add("My code is walnut.", [shared, private], user="ana", session="s", id="t1")
    memory.add("I like tea.", user="ana", session="s" if "id" in what else "other", id="t2")
    memory.add(files=[shared], user="ben", session="s", id="t1")
    memory.flush()
    assert "felled" in memory.recall("What did my diary say about the walnut tree?", user="ana").text
    memory.forget(user="ana", **what)
    text = memory.recall("What did I say of my code, diary, tree, lease and tea?", user="ana").text
    assert ("walnut" in text, "lease" in text, "tea" in text) == (False, False, "everything" not in what)
    assert memory.recall("What does my lease say?", user="ben").evidence[0].text == "The shared lease."
    assert [path.read_bytes() for path in blobs(folder)] == [shared.source]
    memory.close()
    assert files_holding(folder, "walnut") == []


SECOND_PROCESS = """
import sys
from proctor import Memory
from tests.fakes import WordEmbeddings

with Memory(sys.argv[1], embedder=WordEmbeddings()) as memory:
    print(memory.recall("code", user="ana").evidence[0].text)
    memory.add("The code is pecan.", user="ana", id="second")
    memory.forget(user="ana", id="first")
print("torch" in sys.modules)
"""


@pytest.mark.slow
def test_a_second_process_shares_the_folder(memory, folder):
    memory.add("The code is walnut.", user="ana", id="first")
    memory.recall("code", user="ana")
    command = [sys.executable, "-c", SECOND_PROCESS, folder]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert output.splitlines() == ["User: The code is walnut.", "False"]
    found = memory.recall("code", user="ana")
    assert found.evidence[0].turn == "second"
    assert "walnut" not in found.text


@pytest.mark.parametrize(
    ("other", "name"), [(WordEmbeddings(size=64), "WordEmbeddings:64"), (WordEmbeddings(seed=1), "another Word")]
)
def test_another_embedder_is_refused_with_both_names_and_the_cure(memory, open_memory, other, name):
    memory.add("Hello.", user="ana")
    memory.close()
    with pytest.raises(ProctorError, match=f"WordEmbeddings:256.*{name}.*proctor reindex"):
        open_memory(embedder=other)


def test_a_text_page_and_a_scanned_page_are_both_found(filled):
    for question, page in [("Where is the warehouse?", 1), ("Who serviced the boiler?", 3)]:
        best = filled.recall(question, user="ana").evidence[0]
        assert (best.name, best.page) == ("annual_report.pdf", page)


def test_a_rate_limit_on_the_third_of_eight_captions_loses_and_doubles_nothing(memory, vision):
    vision.replies = [caption_by_colour] * 2 + [RateLimitError()] * 5 + [caption_by_colour]
    memory.add(files=[photo(colour) for colour in COLOURS], user="ana")
    assert memory.flush() == []
    captions = [file.description for file in memory.turns(user="ana")[0].files]
    assert captions == [f"Photo: A {colour} ball on gravel." for colour in COLOURS]
    assert memory.costs().by_step["caption"].count == 8


def test_cached_tokens_are_cheaper_a_local_hit_is_free_and_an_unknown_price_is_unknown(open_memory):
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110, "input_token_details": {"cache_read": 90}}
    reader = ScriptedChat("Tea.", model_name="in-house", usage=usage, cache=InMemoryCache())
    priced = open_memory(reader=reader, prices={"in-house": Price(1, 2, cached="0.1")})
    priced.add("I like tea.", user="ana")
    assert [priced.ask("What do I like?", user="ana").usage.usd for _ in range(2)] == [Decimal("39e-6"), 0]
    unpriced = open_memory(reader=ScriptedChat("Tea.", model_name="in-house"))
    assert unpriced.ask("What do I like?", user="ana").usage.usd is None
    assert (unpriced.costs().usd, unpriced.costs().known_usd) == (None, Decimal("39e-6"))
