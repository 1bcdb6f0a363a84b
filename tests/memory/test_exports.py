"""The exports of ChatGPT and Claude. These are written from public descriptions of the formats."""

import json
from datetime import UTC, datetime
from uuid import UUID

import pytest

from proctor import File, InputError
from tests.office import zipped
from tests.samples import photo

MAY = datetime(2024, 5, 24, 9, 30, tzinfo=UTC)


def uuid(number):
    return str(UUID(int=number))


def node(number, parent, role, *parts, content=None, **details):
    content = content or {"content_type": "multimodal_text", "parts": list(parts)}
    at = MAY.timestamp() + 60 * (number - 2)
    message = {"id": uuid(number), "author": {"role": role}, "create_time": at, "content": content, **details}
    return {"id": uuid(number), "parent": uuid(parent), "children": [], "message": message}


def pointer(file_id):
    return {"content_type": "image_asset_pointer", "asset_pointer": file_id}


def chatgpt(current=9):
    nodes = [
        {"id": uuid(0), "parent": None, "children": [], "message": None},
        node(1, 0, "user", "Custom instructions", metadata={"is_visually_hidden_from_conversation": True}),
        node(2, 1, "user", pointer("file-service://file-Ab1"), "What is this?"),
        node(3, 2, "assistant", "A discarded guess."),
        node(4, 2, "assistant", content={"content_type": "thoughts", "thoughts": [{"content": "Hmm."}]}),
        node(5, 4, "assistant", 'A \ue200entity\ue202["food","tomato",0]\ue201.\ue200cite\ue202turn0search1\ue201'),
        node(6, 5, "user", {"content_type": "audio_transcription", "text": "Draw one."}),
        node(7, 6, "assistant", '{"prompt": "a tomato"}', recipient="dalle.text2im"),
        node(8, 7, "tool", pointer("sediment://file_00ff"), "Displayed 1 image."),
        node(9, 8, "assistant", "Here it is."),
    ]
    mapping = {each["id"]: each for each in nodes}
    return {"title": "Tomato", "conversation_id": "c1", "mapping": mapping, "current_node": current and uuid(current)}


KEPT = ["User: What is this?\nAssistant: A tomato.", "User: Draw one.\nAssistant: Here it is."]


def archive(**changes):
    other = {"id": "c2", "mapping": {uuid(20): node(20, 0, "user", "Hello")}, "current_node": uuid(20)}
    parts = {"conversations-000.json": json.dumps([chatgpt()]), "conversations-001.json": json.dumps([other])}
    return parts | {"file-Ab1-IMG_1.jpg": photo("red"), "user-1/file_00ff.dat": photo("green")} | changes


def stored(memory):
    return [(turn.session, turn.text, len(turn.files)) for turn in memory.turns(user="ana")]


@pytest.mark.parametrize("form", ["export.zip", "folder", "bytes"])
def test_chatgpt_gives_the_kept_branch_with_its_times_and_pictures(memory, tmp_path, form):
    (tmp_path / "export.zip").write_bytes(data := zipped(archive()))
    for name, content in archive().items():
        (path := tmp_path / "folder" / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    given = {"export.zip": str(tmp_path / "export.zip"), "folder": tmp_path / "folder", "bytes": data}[form]
    added = memory.add_history(given, user="ana")
    assert stored(memory) == [("c1", KEPT[0], 1), ("c1", KEPT[1], 1), ("c2", "User: Hello", 0)]
    assert (memory.turns(user="ana")[0].at, added.warnings) == (MAY, [])
    assert memory.add_history(given, user="ana").new == 0


@pytest.mark.parametrize("current", [9, None])
def test_parsed_json_lacks_its_pictures_and_says_so(memory, current):
    [warning] = memory.add_history([chatgpt(current)], user="ana", session="gpt").warnings
    assert stored(memory) == [("gpt/c1", text, 0) for text in KEPT] and "2 picture(s)" in warning


def test_the_archive_completes_an_import_of_its_json_which_takes_nothing_back(memory):
    for given in ([chatgpt()], zipped(archive()), [chatgpt()]):
        memory.add_history(given, user="ana")
    assert stored(memory)[:2] == [("c1", text, 1) for text in KEPT]


def test_a_damaged_picture_costs_only_itself(memory):
    added = memory.add_history(zipped(archive(**{"file-Ab1-IMG_1.jpg": photo()[:3_000]})), user="ana")
    assert stored(memory)[:2] == [("c1", KEPT[0], 0), ("c1", KEPT[1], 1)] and "truncated" in added.warnings[0]


def test_an_export_that_is_added_as_a_file_gives_only_the_kept_branch(memory):
    added = memory.add(files=[File(json.dumps([chatgpt()]).encode(), name="conversations.json")], user="ana")
    text = memory.read("conversations.json", user="ana").text
    assert "Assistant: A tomato." in text and "[2024-05-2" in text and "discarded" not in text
    assert "add_history" in added.warnings[0]


def claude_message(number, parent, sender, text, **more):
    content = [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": text}]
    message = {"uuid": uuid(number), "sender": sender, "text": f"Hmm. {text}", "content": content, **more}
    return message | {"created_at": f"2024-05-24T09:3{number - 1}:00.000000Z", "parent_message_uuid": parent}


def test_claude_gives_the_newest_branch_with_its_times_and_attachments(memory):
    attached = {"attachments": [{"file_name": "cv.pdf", "extracted_content": "Welder since 2010"}]}
    files = {"files": [{"file_name": "cv.pdf"}, {"file_name": "me.jpg", "file_uuid": uuid(99)}]}
    messages = [
        claude_message(1, uuid(0), "human", "Read my CV.", **attached, **files),
        claude_message(2, uuid(1), "assistant", "A discarded reply."),
        claude_message(3, uuid(1), "assistant", "It is good."),
    ]
    export = [{"uuid": "k1", "name": "CV", "chat_messages": messages}, {"uuid": "k2", "chat_messages": []}]
    [warning] = memory.add_history(export, user="ana").warnings
    assert stored(memory) == [("k1", "User: Read my CV.\nAssistant: It is good.", 1)] and "me.jpg" in warning
    assert (memory.turns(user="ana")[0].at, memory.read("cv.pdf", user="ana").text) == (MAY, "Welder since 2010")


@pytest.mark.parametrize(
    ("given", "hint"),
    [
        (zipped({"notes.txt": "hello"}), "holds no conversations.json"),
        (zipped(archive())[:500], "not JSON or a whole ZIP"),
        ([chatgpt(), {"mapping": {"a": {"message": {"author": None}}}}], "Conversation 2"),
        ("nowhere.zip", "cannot be read"),
    ],
    ids=["other archive", "truncated", "unknown form", "missing"],
)
def test_a_bad_export_is_explained(memory, given, hint):
    with pytest.raises(InputError, match=hint):
        memory.add_history(given, user="ana")
    assert stored(memory) == []
