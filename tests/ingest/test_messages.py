import base64
from pathlib import Path
from typing import Any

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk, ChatMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.prompt_values import StringPromptValue

from proctor.errors import InputError
from proctor.ingest.blocks import BlockContent, read_block
from proctor.ingest.files import File
from proctor.ingest.limits import Limits
from proctor.ingest.messages import Parsed, Utterance, parse_messages

LIMITS = Limits()
DATA = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) + b"!!"
B64 = base64.b64encode(DATA).decode()
URI = f"data:image/png;base64,{B64}"
URL = "http://127.0.0.1:9/cat.png"  # never fetched
ANTHROPIC = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": B64}}


def parse(*blocks: Any) -> Parsed:
    return parse_messages(HumanMessage(list(blocks)), LIMITS)


@pytest.mark.parametrize(
    "messages",
    [
        "Hi",
        ["Hi"],
        ("user", "Hi"),
        [("human", "Hi")],
        {"role": "user", "content": "Hi"},
        HumanMessage("Hi"),
        HumanMessage([{"type": "text", "text": "Hi"}]),
        ("user", [{"type": "input_text", "text": "Hi"}]),
        ("user", [{"text": "Hi"}]),
        StringPromptValue(text="Hi"),
    ],
)
def test_every_way_to_say_hi(messages: object) -> None:
    assert parse_messages(messages, LIMITS) == Parsed([Utterance("user", None, "Hi")], [], [])


def test_none_is_nothing() -> None:
    assert parse_messages(None, LIMITS) == Parsed([], [], [])


def test_roles_and_names() -> None:
    messages = [
        ("developer", "a"),
        AIMessageChunk("b"),
        ToolMessage("c", tool_call_id="1", name="search"),
        ChatMessage("d\0", role="Ana"),
        RemoveMessage(id="1"),
    ]
    parsed = parse_messages(messages, LIMITS)
    assert parsed.utterances == [
        Utterance("system", None, "a"),
        Utterance("assistant", None, "b"),
        Utterance("tool", "search", "c"),
        Utterance("user", "Ana", "d\ufffd"),
    ]
    assert "RemoveMessage" in parsed.warnings[0]


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image", "base64": B64, "mime_type": "image/png", "id": "x"},
        {"type": "image", "base64": base64.urlsafe_b64encode(DATA).decode().rstrip("=")},
        {"type": "image", "url": URI},
        {"type": "image_url", "image_url": {"url": URI, "detail": "low"}},
        {"type": "image_url", "image_url": URI},
        {"type": "input_image", "image_url": URI, "file_id": None},
        ANTHROPIC,
        {"type": "image", "source_type": "base64", "data": B64, "mime_type": "image/png"},
        {"type": "image", "source_type": "url", "url": URI},
        {"image": {"format": "png", "source": {"bytes": DATA}}},
        {"type": "media", "mime_type": "image/png", "data": B64},
        {"type": "media", "mime_type": "image/png", "data": DATA},
        {"type": "non_standard", "value": {"type": "media", "data": B64}},
        {"type": "tool_result", "tool_use_id": "1", "content": [ANTHROPIC]},
        {"toolResult": {"content": [{"image": {"source": {"bytes": DATA}}}]}},
        URI,
        f"data:image/png;base64,{base64.encodebytes(DATA).decode()}",
    ],
    ids=lambda block: str(block)[:50],
)
def test_every_image_spelling(block: Any) -> None:
    assert parse(block) == Parsed([], [File(DATA)], [])


@pytest.mark.parametrize(
    "block",
    [
        {"type": "file", "base64": B64, "extras": {"filename": "q3"}},
        {"type": "file", "file": {"file_data": URI, "filename": "q3"}},
        {"type": "input_file", "file_data": URI, "filename": "q3"},
        {"type": "document", "title": "q3", "source": {"type": "base64", "data": B64}},
        {"type": "file", "source_type": "base64", "data": B64, "metadata": {"filename": "q3"}},
        {"document": {"format": "pdf", "name": "q3", "source": {"bytes": DATA}}},
    ],
)
def test_every_file_spelling(block: Any) -> None:
    assert parse(block) == Parsed([], [File(DATA, name="q3")], [])


@pytest.mark.parametrize(
    "block",
    [
        {"type": "text-plain", "text": "Plain words", "mime_type": "text/plain"},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Plain words"}},
        {"type": "file", "source_type": "text", "text": "Plain words"},
    ],
)
def test_text_documents_are_files(block: Any) -> None:
    assert parse(block).files == [File(b"Plain words")]


def test_data_uris_leave_the_text() -> None:
    content = read_block(f'See ![Q3 chart]({URI} "title") and <img src="{URI}">.', LIMITS)
    assert content == BlockContent('See Q3 chart and <img src="">.', [File(DATA, caption="Q3 chart"), File(DATA)], [])


def test_talk_about_data_uris_is_kept() -> None:
    assert read_block("Begin with data:image/png;base64, then", LIMITS).text.endswith("base64, then")
    content = read_block("Like data:image/png;base64,iVBOR... but longer", LIMITS)
    assert (content.text, content.files, len(content.warnings)) == ("Like  but longer", [], 1)


def test_copies_become_one_file() -> None:
    parsed = parse(ANTHROPIC, f"![cat]({URI})", {"type": "input_file", "file_data": URI, "filename": "cat.png"})
    assert parsed.files == [File(DATA, name="cat.png", caption="cat")]


def test_workings_are_not_remembered() -> None:
    kinds = ["reasoning", "thinking", "redacted_thinking", "tool_use", "tool_call", "function_call"]
    message = AIMessage([*({"type": kind, "text": "hmm"} for kind in kinds), "Done."])
    assert parse_messages(message, LIMITS) == Parsed([Utterance("assistant", None, "Done.")], [], [])


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ({"type": "image", "url": f"{URL}?token=secret"}, [URL, "fetch=True"]),
        ({"type": "image", "source": {"type": "url", "url": URL}}, [URL, "fetch=True"]),
        ({"type": "media", "file_uri": "gs://bucket/a.png"}, ["gs://bucket/a.png", "bytes"]),
        ({"type": "file", "file": {"file_id": "file-1"}}, ["file-1", "bytes"]),
        ({"type": "image", "source_type": "id", "id": "file-2"}, ["file-2", "bytes"]),
        ({"type": "input_audio", "input_audio": {"data": B64}}, ["audio", "transcript"]),
        ({"type": "media", "mime_type": "video/mp4", "data": B64}, ["video", "transcript"]),
        ({"type": "file", "base64": "UEsDBAAA", "filename": "a.docx"}, ["a.docx", "truncated"]),
        ({"type": "hologram", "data": B64}, ["hologram"]),
        ({"type": "image"}, ["no data"]),
    ],
)
def test_what_cannot_be_kept_is_named(block: Any, words: list[str]) -> None:
    parsed = parse("Look.", block)
    (warning,) = parsed.warnings
    assert (parsed.utterances, parsed.files) == ([Utterance("user", None, "Look.")], [])
    assert all(word in warning for word in words)
    assert B64 not in warning
    assert "secret" not in warning


def test_paths_are_read_only_on_request(tmp_path: Path) -> None:
    path = tmp_path / "cat.png"
    path.write_bytes(DATA)
    block = {"type": "image_url", "image_url": str(path)}
    assert read_block(block, LIMITS).files == []
    assert read_block(block, LIMITS, fetch=True) == BlockContent("", [File(DATA, name="cat.png")], [])


@pytest.mark.parametrize("payload", ["not base64!", "AAAAA", "é"])
def test_malformed_base64(payload: str) -> None:
    with pytest.raises(InputError, match="malformed base64"):
        parse({"type": "image", "base64": payload})


@pytest.mark.parametrize("messages", [7, [7], ("wizard", "Hi"), ANTHROPIC, [("user", 7)], ("tool", "no call id")])
def test_what_is_not_a_message(messages: object) -> None:
    with pytest.raises(InputError, match="cannot be read") as raised:
        parse_messages(messages, LIMITS)
    assert B64 not in str(raised.value)


def test_limits() -> None:
    with pytest.raises(InputError, match="max_bytes"):
        read_block(ANTHROPIC, Limits(max_bytes=len(DATA) - 1))
    with pytest.raises(InputError, match="max_text_bytes"):
        read_block("é" * 6, Limits(max_text_bytes=10))
    assert read_block(f"Hi {URI}", Limits(max_bytes=len(DATA), max_text_bytes=10)).text == "Hi"
