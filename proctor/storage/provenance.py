"""Where a passage comes from: what filters look at, and what a quote must say of itself beyond its own words."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from sqlalchemy import Connection, Text, bindparam, cast, func, select

from proctor.storage import schema
from proctor.storage.database import Database, batches
from proctor.storage.records import Origin, Passage
from proctor.storage.scope import stored_labels

_files, _passages, _owners, _turns = schema.files.c, schema.passages.c, schema.owners.c, schema.turns.c
_links = schema.derivations.c
TABLE = "table"  # the tag of a passage that holds rows of a table

_KEYS = bindparam("keys", expanding=True, type_=schema.Key)
_FILE_NAMES = select(_files.turn, _files.name).where(_files.turn.in_(_KEYS)).order_by(_files.key)
_TABLE_SIZES = (
    select(_passages.file, func.count())
    .where(_passages.file.in_(_KEYS), _passages.tags.contains(TABLE))
    .group_by(_passages.file)
)
_NAMES = select(_owners.key, _owners.name).where(_owners.key.in_(_KEYS))
_DAY = func.substr(_turns.at, 1, len("2024-05-24"))
_METADATA = cast(_turns.metadata, Text)

TURN_ORIGIN = (_turns.session, _turns.timestamp, _turns.at, _METADATA)
"""The columns that `origin_of` takes."""

_OF_SOURCES = (
    select(_links.passage, _turns.session, _METADATA)
    .add_columns(func.min(_turns.timestamp), func.max(_turns.timestamp), func.min(_DAY), func.max(_DAY))
    .join_from(schema.derivations, schema.turns)
    .where(_links.passage.in_(bindparam("passages", expanding=True)))
    .group_by(_links.passage, _turns.session, _METADATA)
)


@dataclass(frozen=True)
class Provenance:
    file_names: Mapping[int | None, Sequence[str]] = field(default_factory=dict)  # by turn
    table_sizes: Mapping[int | None, int] = field(default_factory=dict)  # in passages, by file
    tables: Mapping[int, object] = field(default_factory=dict)  # by passage; its str() has the name, size and columns
    users: Mapping[int, str] = field(default_factory=dict)  # by owner
    shared: frozenset[int] = frozenset()  # the owners other than the one who asks


def read_provenance(database: Database, passages: Sequence[Passage], shared: Collection[int]) -> Provenance:
    turns = {passage.turn for passage in passages if passage.kind == "dialogue"}
    tabled = {passage.file for passage in passages if TABLE in passage.tags and passage.file}
    file_names: defaultdict[int | None, list[str]] = defaultdict(list)
    with database.read() as connection:
        for turn, name in connection.execute(_FILE_NAMES, {"keys": list(turns)}) if turns else ():
            file_names[turn].append(name)
        sizes = connection.execute(_TABLE_SIZES, {"keys": list(tabled)}).all() if tabled else []
        users = connection.execute(_NAMES, {"keys": list({passage.owner for passage in passages})}).all()
    return Provenance(
        file_names,
        table_sizes={row[0]: row[1] for row in sizes},
        users={row[0]: row[1] for row in users},
        shared=frozenset(shared),
    )


def owners_of(database: Database, passages: Sequence[int], pictures: Sequence[int] = ()) -> list[int]:
    old = schema.superseded_passages.c
    read_since = select(old.picture).where(old.passage.in_(passages))
    chosen = _passages.key.in_(passages) | _passages.picture.in_(read_since) | _passages.picture.in_(pictures)
    query = select(_passages.owner).where(chosen).distinct()
    with database.read() as connection:
        return list(connection.scalars(query))


def origin_of(session: int, time: float, at: str, metadata: str) -> Origin:
    day = _ordinal(at)
    return Origin(session, (time, time), (day, day), stored_labels(metadata))


def of_derived(connection: Connection, passages: Collection[int]) -> dict[int, Origin]:
    """For each of these passages that was made from turns, an origin that spans them all."""
    origins: dict[int, Origin] = {}
    for some in batches(list(passages)):
        for key, session, metadata, first, last, *days in connection.execute(_OF_SOURCES, {"passages": some}):
            origin = Origin(session, (first, last), (_ordinal(days[0]), _ordinal(days[1])), stored_labels(metadata))
            origins[key] = origin.joined(origins.get(key, origin))
    return origins


def _ordinal(at: str) -> int:
    return date.fromisoformat(at.partition("T")[0]).toordinal()
