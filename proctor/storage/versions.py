"""Finding the newer version of a file: one sent later under much the same name, with much the same words."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, bindparam, select

from proctor.storage import schema
from proctor.storage.database import Database
from proctor.storage.records import unpack_terms
from proctor.text.names import file_handle

_files, _turns, _passages = schema.files.c, schema.turns.c, schema.passages.c
_VERSION_MARK = re.compile(
    r"(?:[ _.-]*(?:\(\d{1,2}\)|(?<![a-z])(?:v|ver|version|rev) ?\d+(?:\.\d+)*)"
    r"|[ _.-]+\(?(?:final|draft|new|old|updated|revised|amended|signed|latest|copy)\)?)+(?=\.\w+$|$)",
    re.IGNORECASE,
)
_NAMESAKES = (
    select(_files.key, _files.name, _files.digest, _files.turn)
    .join(schema.turns)
    .where(_files.owner == bindparam("owner"))
    .where(_files.handle.in_(bindparam("handles", expanding=True)) | _files.key.in_(bindparam("keys", expanding=True)))
    .order_by(_turns.timestamp, _files.key)
)
_COMPARED_PASSAGES = 200
_SHARED_WORDS = 0.6


@dataclass(frozen=True)
class Newer:
    file: int
    passages: Mapping[str, int]  # the keys of its opening passages, by their text


def newer_versions(database: Database, owner: int, names: Mapping[int, str]) -> dict[int, Newer]:
    """For each of these files, given with their names, that has been replaced: the latest that replaces it."""
    handles = {file_handle(name) for given in names.values() for name in (given, _plain(given))}
    newer = {}
    with database.read() as connection:
        rows = connection.execute(_NAMESAKES, {"owner": owner, "handles": list(handles), "keys": list(names)}).all()
        for place, old in enumerate(rows):
            later = [new for new in rows[place + 1 :] if old.key in names and _plain(new.name) == _plain(old.name)]
            if later and (new := later[-1]).digest != old.digest and new.turn != old.turn:
                (ours, _), (theirs, texts) = _opening(connection, old.key), _opening(connection, new.key)
                if len(ours & theirs) >= _SHARED_WORDS * max(min(len(ours), len(theirs)), 1):
                    newer[old.key] = Newer(new.key, texts)
    return newer


def _plain(name: str) -> str:
    """ "Lease_v2 (1).pdf" is "lease.pdf"."""
    return _VERSION_MARK.sub("", name).casefold()


def _opening(connection: Connection, file: int) -> tuple[set[int], dict[str, int]]:
    query = select(_passages.key, _passages.text, _passages.terms).where(_passages.file == file)
    rows = connection.execute(query.order_by(_passages.key).limit(_COMPARED_PASSAGES)).all()
    terms = np.concatenate([unpack_terms(row.terms)[:, 0] for row in rows] or [np.empty(0, np.int32)])
    return set(terms.tolist()), {row.text: row.key for row in rows}
