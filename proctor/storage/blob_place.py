"""Seeing that every process of a store keeps its files in the same place."""

from pathlib import Path

from sqlalchemy import exists, select

from proctor.errors import StoreError
from proctor.storage import schema
from proctor.storage.blobs import Blobs
from proctor.storage.database import Database
from proctor.storage.format import read_setting, write_setting
from proctor.storage.services import VARIABLES, Address

_PLACE = "blobs_place"


def open_blobs(database: Database, address: Address | None, folder: Path) -> Blobs:
    with database.read() as connection:
        store, recorded = read_setting(connection, "store"), read_setting(connection, _PLACE)
        has_files = address is not None and connection.scalar(select(exists().select_from(schema.blobs)))
    if address is None:
        if recorded:
            raise StoreError(f"This memory keeps its files at {recorded}. Name that in blobs= or {VARIABLES['blobs']}.")
        return Blobs(folder)
    blobs = Blobs(address, store)
    if not blobs.is_marked():
        if recorded or has_files:
            raise StoreError(
                f"This memory keeps its files at {recorded or folder}, and {blobs.mark} does not exist. Correct blobs= "
                f"or {VARIABLES['blobs']}. If you have moved the files, create that one, empty, beside their folders."
            )
        blobs.set_mark()
    if recorded != str(address):
        with database.write() as connection:
            write_setting(connection, _PLACE, str(address))
    return blobs
