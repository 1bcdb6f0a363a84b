"""Files that a model cannot take, or that nobody can read, and those of earlier turns."""

import base64
import io
import zipfile

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool

from proctor import File, memory_tools
from proctor_integrations.agents.attachments import excerpt
from proctor_integrations.agents.providers import document_name, rules_for
from tests.agents.helpers import as_user, calling, say, shows, tools_of
from tests.fakes import ScriptedChat
from tests.samples import image_block, pdf, photo


def with_file(text, data, name, mime="application/octet-stream"):
    block = {"type": "file", "base64": base64.b64encode(data).decode(), "mime_type": mime, "extras": {"filename": name}}
    return HumanMessage([{"type": "text", "text": text}, block])


def zipped():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.bin", b"\0\1")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("rent.csv", b"item,euros\nRent,900\n"),
        ("rent.html", b"<html><body><p>Rent <b>900</b></p></body></html>"),
        ("rent.rtf", rb"{\rtf1\ansi Rent 900\par}"),
    ],
)
def test_a_file_that_no_model_takes_goes_as_its_text(agent_of, name, data):
    say(agent_of(model := ScriptedChat()), with_file("How much?", data, name))
    sent = model.calls[0][-1].content
    assert name in sent and "900" in sent and "<b>" not in sent and "rtf1" not in sent


def test_of_a_file_too_long_for_the_model_the_parts_that_matter_are_sent(agent_of):
    lines = [f"Clause {number} is about the upkeep of the garden." for number in range(600)]
    lines[500] = "The deposit is 1,800 euros."
    model = ScriptedChat(profile={"max_input_tokens": 4_000})
    say(agent_of(model), with_file("What is the deposit?", "\n\n".join(lines).encode(), "lease.txt"))
    assert "1,800 euros" in model.prompts[0] and "too long" in model.prompts[0] and len(model.prompts[0]) < 12_000


def test_an_excerpt_keeps_its_order_and_marks_its_gaps():
    assert excerpt(["ant", "bee", "cow", "dog", "elk"], "dog, or bee?", 2).text == "[…]\nbee\n[…]\ndog\n[…]"


@pytest.mark.parametrize(("name", "data"), [("photos.zip", zipped()), ("locked.pdf", pdf("Secret.", password="x"))])
def test_a_file_that_cannot_be_read_is_reported_to_the_model_and_the_app(agent_of, name, data):
    agent = agent_of(model := ScriptedChat())
    [warning] = agent.invoke({"messages": [with_file("Here.", data, name)]}, as_user())["memory_warnings"]
    assert name in warning and warning in model.calls[0][-1].content
    assert agent.invoke({"messages": ["Never mind."]}, as_user())["memory_warnings"] == []
    assert all(isinstance(message.content, str) for message in model.calls[1])


def test_an_image_that_misnames_its_format_is_named_rightly(agent_of):
    say(agent_of(model := ScriptedChat()), HumanMessage([image_block(photo(format="JPEG"), "image/png")]))
    assert model.calls[0][-1].content[0]["mime_type"] == "image/jpeg"


def test_the_read_tool_comes_with_the_first_document_and_keeps_to_its_budget(agent_of, memory):
    say(agent_of(model := ScriptedChat()), "Hello.")
    assert tools_of(model) == {"search_memory", "look"}
    memory.add(
        files=[File(pdf(*(f"Clause {n} is about the garden." for n in range(1, 31))), name="lease.pdf")], user="ana"
    )
    asks = [{"name": "lease.pdf", "pages": "2-3"}, {"name": "lease.pdf"}, {"name": "will.pdf"}]
    model = ScriptedChat(calling(*(("read_attachment", ask) for ask in asks)), "OK.")
    *_, pages, whole, missing, _ = say(agent_of(model, file_budget=120), "Hello.", thread="t2")
    assert "Clause 3 " in pages.text and "Clause 4 " not in pages.text
    assert "Clause 1 " in whole.text and "Clause 30 " not in whole.text and "start=" in whole.text
    assert missing.status == "error" and "will.pdf" in missing.text


def test_a_forgotten_upload_is_not_sent_again(agent_of, memory):
    agent = agent_of(model := ScriptedChat())
    say(agent, shows("My ball.", photo()))
    say(agent, with_file("My lease.", b"The rent is 900.", "lease.txt"))
    memory.forget(user="ana", everything=True)
    say(agent, "Hello.")
    assert model.images[-1] == [] and "900" not in model.prompts[-1] and "no longer available" in model.prompts[-1]


def test_a_turn_repeats_what_it_sent_while_pictures_are_read_and_facts_are_added(agent_of, memory):
    @tool
    def wait() -> str:
        """Let the queue run."""
        return str(memory.flush())

    memory.add(files=[File(photo("blue"), name="blue.png")], user="ana")
    steps = [("look", {"what": "blue.png"}), ("remember", {"text": "Ana's ball is blue."}), ("wait", {})]
    model = ScriptedChat("OK.", *map(calling, steps), "OK.")
    agent = agent_of(model, [wait, *memory_tools(memory)])
    say(agent, shows("My ball.", photo()))
    say(agent, "What is in blue.png?")
    for before, after in zip(model.calls[1:], model.calls[2:], strict=False):
        assert after[: len(before)] == before


@pytest.mark.parametrize(
    ("endpoint", "any_order", "pdfs"),
    [
        ("openai:gpt-5.6-terra", True, 100),
        ("openai:o3", True, 100),
        ("openai:google/gemma-3-27b-it", False, 0),
        ("azure:support", False, 100),
        ("amazon_bedrock:us.amazon.nova-pro-v1:0", True, 5),
        ("amazon_bedrock:mistral.pixtral-large-2502-v1:0", False, 5),
        ("ollama:gpt-oss:20b", False, 0),
    ],
)
def test_the_strictest_rule_that_matches_applies(endpoint, any_order, pdfs):
    assert (rules_for(endpoint).any_order, rules_for(endpoint).pdfs) == (any_order, pdfs)


def test_any_name_makes_one_that_bedrock_takes():
    assert [document_name(name, "abcdef99") for name in ("Q3  (final).pdf", "報告")] == [
        "Q3 (final) pdf abcdef",
        "abcdef",
    ]
