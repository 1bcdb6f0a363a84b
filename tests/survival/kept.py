"""What each release stored, unpacked for a test."""

import lzma
import tarfile
from pathlib import Path


def kept_file(name, version=1):
    return Path(__file__).with_name(f"format_{version}") / name


def unpack_store(folder, version=1):
    with tarfile.open(kept_file("store.tar.xz", version)) as archive:
        archive.extractall(folder, filter="data")


def restore_on(postgres, folder, version=1):
    """Returns `Memory`'s arguments for it. Its files go in the folder."""
    import psycopg

    catalog = postgres.new_database()
    with psycopg.connect(catalog) as connection:
        connection.execute(lzma.decompress(kept_file("postgres.sql.xz", version).read_bytes()))
        [store] = connection.execute("SELECT value FROM public.settings WHERE name = 'store'").fetchone()
    unpack_store(folder, version)
    (folder / "catalog.sqlite").unlink()
    ((folder / "blobs").rename(folder / store) / "proctor-store").touch()
    return {"catalog": catalog, "blobs": folder.as_uri()}
