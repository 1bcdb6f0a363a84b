"""Files from other programs, where a copy of them lies beside the repository."""

from pathlib import Path

import pytest

from proctor import File, Policy, ProctorError

FILES = sorted((Path(__file__).parents[3] / "shared" / "data" / "files").glob("*"))


@pytest.mark.skipif(not FILES, reason="no shared/data/files beside the repository")
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_real_file_is_read_and_can_be_shown(memory, path):
    is_locked = "password" in path.name
    if is_locked:
        with pytest.raises(ProctorError, match=f"{path.name}.*password"):
            memory.add(files=[path], user="ana")
    memory.add(files=[File(path, password="openpassword" if is_locked else None)], user="ana")
    assert memory.flush() == []
    found = memory.recall(f"What is in {path.name}?", user="ana", policy=Policy(mode="always", max_images=1))
    assert [found.evidence[0].name] == [image.name for image in found.images] == [path.name]
