import os
import sqlite3
from contextlib import closing

import pytest

from proctor import ProctorError
from proctor.storage.store import CATALOG_FILE, warn_if_on_network
from tests.samples import photo


def test_a_newer_format_is_refused_and_left_untouched(memory, open_memory, folder):
    memory.close()
    with closing(sqlite3.connect(folder / CATALOG_FILE)) as catalog, catalog:
        catalog.execute("UPDATE settings SET value = '99' WHERE name = 'format'")
    before = (folder / CATALOG_FILE).read_bytes()
    with pytest.raises(ProctorError, match=r"format 99.*Upgrade"):
        open_memory()
    assert (folder / CATALOG_FILE).read_bytes() == before


def test_a_damaged_catalog_is_explained(open_memory, folder):
    folder.mkdir()
    (folder / CATALOG_FILE).write_text("This is not SQLite. " * 100)
    with pytest.raises(ProctorError, match=r"not a database.*backup"):
        open_memory()


def test_a_file_cannot_hold_a_memory(open_memory, folder):
    folder.touch()
    with pytest.raises(ProctorError, match="Choose a writable folder"):
        open_memory()


@pytest.mark.parametrize(("kind", "is_warned"), [("nfs4", True), ("fuse.sshfs", True), ("ext4", False)])
def test_a_folder_on_a_network_file_system_is_warned_of(tmp_path, caplog, kind, is_warned):
    device = tmp_path.stat().st_dev
    (mounts := tmp_path / "mountinfo").write_text(
        "20 1 9999:1 / /other rw - cifs //host/share rw\n"
        f"21 1 {os.major(device)}:{os.minor(device)} / /my\\040files rw shared:1 - {kind} source rw\n"
    )
    warn_if_on_network(tmp_path, mounts)
    assert (f"network file system ({kind})" in caplog.text, bool(caplog.text)) == (is_warned, is_warned)


def test_a_folder_can_have_any_name_and_be_moved(open_memory, tmp_path):
    with open_memory(tmp_path / "a") as memory:
        memory.add("Hello.", [b"A walnut."], user="ana")
        before = memory.recall("walnut", user="ana").evidence[0].text
    moved = (tmp_path / "a").rename(tmp_path / "记忆 50% [x]?#")
    assert open_memory(moved).recall("walnut", user="ana").evidence[0].text == before


@pytest.mark.parametrize("left_open", [False, True])
def test_only_its_owner_can_read_a_store(open_memory, folder, left_open):
    folder.mkdir(mode=0o755)
    if left_open:
        open_memory().close()
        (folder / "catalog.sqlite").chmod(0o644)
    memory = open_memory()
    memory.add("The code is walnut.", [photo()], user="ana")
    memory.recall("code", user="ana")
    assert [path.name for path in folder.rglob("*") if path.stat().st_mode & 0o077] == []
