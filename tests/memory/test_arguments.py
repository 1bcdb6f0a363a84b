import pytest

from proctor import Policy, ProctorError


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"messages": None}, "nothing to add"),
        ({"messages": "  "}, "nothing to add"),
        ({"messages": 7}, "messages cannot be read"),
        ({"files": 7}, "files must be a list"),
        ({"files": "absent.png"}, "absent.png does not exist"),
        ({"at": "last Tuesday"}, "2024-05-24"),
        ({"at": 1716508800}, "datetime"),
        ({"id": 7}, "id must be a non-empty string"),
        ({"session": "a\0b"}, "NUL"),
        ({"tags": ["support"]}, "tags must be a mapping"),
    ],
)
def test_add_explains_a_bad_argument(memory, options, hint):
    with pytest.raises(ProctorError, match=hint):
        memory.add(**{"messages": "Hello.", "user": "ana"} | options)


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"question": " "}, "question is empty"),
        ({"question": []}, "question is empty"),
        ({"budget": 0}, "positive number"),
        ({"budgit": 10}, "no option 'budgit'.*budget"),
        ({"modality": "video"}, "dialogue, image, chart, document"),
        ({"modality": 3}, "modality must be one of.*got 3"),
        ({"policy": "never"}, "must be a Policy"),
        ({"since": "2024-06-01", "until": "2024-05-01"}, "later than until"),
    ],
)
def test_recall_explains_a_bad_argument(memory, options, hint):
    with pytest.raises(ProctorError, match=hint):
        memory.recall(**{"question": "Who?", "user": "ana"} | options)


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"policy": "never"}, "must be a Policy"),
        ({"limits": {"max_pages": 3}}, "must be a Limits"),
        ({"reader": 7}, "chat model"),
        ({"embedder": 7}, "embedder"),
        ({"path": None}, "name a folder"),
        ({"path": "sqlite:///memory.db"}, "is a URL"),
    ],
)
def test_a_bad_setting_is_explained_before_any_folder_is_made(open_memory, tmp_path, monkeypatch, options, hint):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ProctorError, match=hint):
        open_memory(**options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "options", [{"mode": "sometimes"}, {"threshold": 2}, {"max_images": -1}, {"max_usd_per_question": "cheap"}]
)
def test_a_bad_policy_names_its_field(options):
    with pytest.raises(ProctorError, match=next(iter(options))):
        Policy(**options)
