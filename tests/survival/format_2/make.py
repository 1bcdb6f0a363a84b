"""Made the files beside it. It runs in a checkout of format 2's release, d5daefe, as `python make.py FOLDER`.

They stand for what users have. Do not make them again: when their tests fail, write a migration.
"""

import lzma
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from proctor.maintenance.transfer.archive import Archive
from proctor.maintenance.transfer.exports import export_archive
from proctor.maintenance.transfer.imports import import_archive

from proctor.storage.format import FORMAT
from proctor.storage.store import CATALOG_FILE, Store
from tests.backends.services import Postgres
from tests.survival.rich_store import fill, open_with_fakes

if __name__ == "__main__":
    assert FORMAT == 2
    kept = Path(sys.argv[1])
    with TemporaryDirectory() as folder, TemporaryDirectory() as server_folder:
        memory = open_with_fakes(folder)
        memory.pin("Address me as Dr Reyes.", user="ana")
        memory.add("I saw the dentist yesterday.", user="ben", at="2024-03-05")
        memory.add("I am allergic to peanuts.", user="ben", at="2024-03-06")
        memory.add("I am vegan.", user="ben", at="2024-03-07")
        [unwanted] = [fact for fact in memory.profile(user="ben") if "vegan" in fact.text]
        memory.unpin(unwanted.id, user="ben")
        fill(memory, "ana", "Biscuit", "red")
        export_archive(memory.engine.store, kept / "archive.zip")
        memory.close(wait=False)
        with tarfile.open(kept / "store.tar.xz", "x:xz") as packed:
            for name in (CATALOG_FILE, "blobs"):
                packed.add(Path(folder, name), name)
        (server := Postgres(Path(server_folder))).start()
        try:
            catalog, blobs = server.new_database(), Path(folder, "mounted").as_uri()
            with closing(Store(Path(folder), catalog=catalog, blobs=blobs)) as store:
                import_archive(store, Archive(kept / "archive.zip"))
            dump = subprocess.check_output(["pg_dump", "--inserts", catalog]).splitlines(keepends=True)
        finally:
            server.crash()
        (kept / "postgres.sql.xz").write_bytes(lzma.compress(b"".join(it for it in dump if not it.startswith(b"\\"))))
