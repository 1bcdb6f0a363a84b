import base64
import io

import numpy as np
import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from PIL import Image

from proctor import File, Policy, ProctorError, store_uploads
from tests.agents.helpers import Certain, calling, checkpointed, say, shows, tools_of
from tests.fakes import ScriptedChat, colour_of
from tests.samples import image_block, pdf, photo

RED = base64.b64encode(photo()).decode()
URI = f"data:image/png;base64,{RED}"
DOG = "What is my dog called?"


def pdf_block(data):
    return {"type": "file", "base64": base64.b64encode(data).decode(), "extras": {"filename": "lease.pdf"}}


def looks_at(*descriptions):
    return calling(*[("look", {"what": what}) for what in descriptions])


@pytest.mark.parametrize(
    "block",
    [
        image_block(photo()),
        {"type": "image_url", "image_url": {"url": URI}},
        {"type": "input_image", "image_url": URI},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": RED}},
        {"type": "media", "mime_type": "image/png", "data": RED},
        {"image": {"format": "png", "source": {"bytes": photo()}}},
    ],
)
def test_an_image_alone_is_sent_as_it_came_then_stored_and_replaced(agent_of, memory, embedder, block):
    agent = agent_of(model := ScriptedChat())
    say(agent, HumanMessage([block]))
    memory.flush()
    say(agent, "Thanks for waiting.")
    assert model.calls[0][-1].content == [block]
    assert "A red ball on gravel" in model.calls[1][0].content
    assert not any(RED[:60] in text for text in [*model.prompts, *embedder.texts])


def test_an_old_image_changes_the_prefix_once_and_returns_beside_the_question(agent_of, memory):
    agent = agent_of(model := ScriptedChat())
    say(agent, shows("Here is my ball.", photo()))
    say(agent, "What colour is the ball in the photo?")  # it has not been read yet, so it stays and is not sent twice
    memory.flush()
    say(agent, "Good morning.")
    say(agent, "What colour is the ball in the photo?")
    say(agent, "Good night.")
    say(agent, shows("Here it is once more.", photo()))
    assert [len(images) for images in model.images] == [1, 1, 0, 1, 0, 1]
    assert model.calls[3][-2].content[1]["type"] == "image"
    assert model.calls[2] == model.calls[3][:5] and model.calls[3][:6] == model.calls[4][:6]


def test_an_upload_that_is_stored_first_reaches_the_model_and_no_checkpoint(agent_of, memory, saver, folder):
    agent = agent_of(model := ScriptedChat())
    message = shows("Have you seen this before?", photo())
    message.content.append(pdf_block(pdf("The rent is 900 euros.")))
    say(agent, store_uploads(memory, message, user="ana", thread="t1"))
    assert [block["type"] for block in model.calls[0][-1].content] == ["text", "image", "file"]
    assert "same as" not in model.prompts[0]
    memory.flush()
    for question in ("What colour is the ball in the photo?", "How much is the rent?"):
        say(agent, question)
    assert colour_of(model.images[1][0]) == "red" and "900 euros" in model.prompts[-1]
    assert not any(sign in checkpointed(saver) for sign in (RED[:40].encode(), b"/9j/", b"JFIF", b"JVBER"))
    turns = memory.turns(user="ana")
    assert len(turns) == 3 and "seen this" in turns[0].text and len(turns[0].files) == 2
    assert len(list((folder / "blobs").glob("*/*"))) == 2


def test_an_upload_is_of_no_use_to_another_user(agent_of, memory):
    upload = store_uploads(memory, shows("Mine.", photo()), user="ana")
    say(agent_of(model := ScriptedChat()), upload, user="bo")
    assert model.images == [[]] and memory.turns(user="bo")[0].files == ()
    with pytest.raises(ProctorError, match="one user message"):
        store_uploads(memory, [upload, upload], user="ana")


@pytest.mark.slow
def test_an_11_mb_screenshot_is_sent_within_limits_and_stored_whole(agent_of, memory, folder):
    noise, buffer = np.random.default_rng(0).integers(0, 256, (1440, 2560, 3), dtype=np.uint8), io.BytesIO()
    Image.fromarray(noise).save(buffer, "PNG", compress_level=0)
    agent = agent_of(model := ScriptedChat(), checkpointer=None)
    thread = say(agent, shows("My screen.", buffer.getvalue()))
    agent.invoke({"messages": [*thread, "Thanks."]}, context={"user_id": "ana"})
    for call, [image] in zip(model.calls, model.images, strict=True):
        assert max(image.size) <= 2000 and len(str([message.content for message in call])) < 5_000_000
    assert next((folder / "blobs").glob("*/*")).stat().st_size > 11_000_000


@pytest.mark.parametrize(
    "bad",
    [image_block(photo()[:500]), {"type": "image", "base64": "%%%"}, pdf_block(pdf("Secret.", password="x"))],
    ids=["truncated", "not base64", "locked"],
)
def test_an_unreadable_attachment_costs_only_itself(agent_of, memory, caplog, bad):
    agent = agent_of(model := ScriptedChat())
    say(agent, HumanMessage(["Two files.", bad, image_block(photo("blue"))]))
    say(agent, "Thanks.")
    first, _ = memory.turns(user="ana")
    assert "Two files." in first.text and len(first.files) == 1
    assert [colour_of(image) for image in model.images[1]] == ["blue"]
    assert any(
        record.name.startswith("proctor_integrations") and record.levelname == "WARNING" for record in caplog.records
    )


def test_a_picture_from_a_tool_is_remembered_and_later_replaced(agent_of, memory):
    @tool
    def camera() -> list:
        """Take a photo."""
        return [{"type": "text", "text": "Exposure 1/60."}, image_block(photo("green"))]

    agent = agent_of(model := ScriptedChat(calling(("camera", {})), "Done."), [camera])
    say(agent, "Take one.")
    memory.flush()
    say(agent, "Good night.")
    turn = memory.turns(user="ana")[0]
    assert "green ball" in turn.files[0].description and "Exposure" not in turn.text
    assert [len(images) for images in model.images] == [0, 1, 0]
    assert model.calls[2][2].tool_call_id == model.calls[2][1].tool_calls[0]["id"]


def test_a_model_without_vision_gets_text_only(agent_of, balls):
    model = ScriptedChat(profile={"image_inputs": False})
    message = shows("What colour is the ball in blue.png?", photo("green"))
    message.content += [pdf_block(pdf("The rent is 900 euros.")), {"type": "image", "file_id": "file-1"}]
    say(agent_of(model), message)
    assert all(isinstance(message.content, str) for message in model.calls[0]) and "look" not in tools_of(model)
    assert "A blue ball" in model.prompts[0] and "900 euros" in model.prompts[0]


def test_a_new_image_is_compared_with_memory_only_when_that_is_asked(agent_of, balls):
    agent = agent_of(model := ScriptedChat())
    say(agent, shows("Have I shown you this before?", photo("blue")))
    say(agent, shows("What colour is the ball in this photo?", photo("green")), thread="t2")
    assert "is the same as blue.png" in model.prompts[0]
    assert [len(images) for images in model.images] == [1, 1]


def test_a_look_is_the_turns_own_escalation(agent_of, memory, saver, balls):
    model = ScriptedChat(looks_at("blue.png", "red.png"), looks_at("blue.png"), "Round.", "Bye.")
    agent = agent_of(model)
    state = say(agent, DOG)
    assert [message.type for message in model.calls[1][2:]] == ["ai", "tool", "tool", "human", "human"]
    assert [[colour_of(image) for image in call] for call in model.images] == [[], ["blue", "red"], ["blue", "red"]]
    assert "already in front of you" in state[-2].text
    costs = memory.costs()
    assert (costs.queries, costs.escalation_rate, list(costs.by_reason)) == (1, 1, ["model_request"])
    assert costs.by_step["answer"].tokens == 330 and "read" not in costs.by_step
    assert memory.turns(user="ana")[-1].files == () and b"/9j/" not in checkpointed(saver)
    say(agent, "Good night.")
    assert model.images[-1] == []


@pytest.mark.parametrize(
    ("policy", "shown"), [(Policy(mode="never"), 0), (Policy(max_images=1), 1), (Policy(max_usd_per_question=4e-4), 0)]
)
def test_a_look_obeys_the_policy(agent_of, open_memory, balls, policy, shown):
    model = ScriptedChat(looks_at("blue.png", "red.png"), looks_at("red.png"), "Round.")
    state = say(agent_of(model, memory=open_memory(policy=policy)), DOG)
    assert len(model.images[-1]) == shown and "Answer from" in state[-2].text
    assert ("look" in tools_of(model)) == (policy.mode != "never")


def test_a_look_shows_in_full_what_the_recall_showed_small(agent_of, open_memory):
    memory = open_memory(judge=Certain(picture=0.6), policy=Policy(max_images=1))
    memory.add(files=[File(photo("blue", (1600, 1200)), name="blue.png")], user="ana")
    memory.flush()
    model = ScriptedChat(looks_at("blue.png"), "Round.")
    say(agent_of(model, memory=memory), "Is the ball round?")
    small, full = model.images[1]
    assert small.width < full.width == 1024
