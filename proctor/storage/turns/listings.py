"""What is stored for a user, as they may be shown it: turns and files, a page at a time."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from sqlalchemy import Connection, Executable, func, select

from proctor.storage import schema
from proctor.storage.database import Database, batches
from proctor.storage.provenance import TURN_ORIGIN, origin_of
from proctor.storage.records import Metadata, StoredFile, StoredTurn, unpack_terms
from proctor.storage.scope import Scope, wanted_labels
from proctor.text.terms import TermCounts, count_terms

_sessions, _turns, _files, _passages = schema.sessions.c, schema.turns.c, schema.files.c, schema.passages.c
_pictures = schema.pictures.c
_TURNS = select(_turns.key, _turns.id, _turns.at, _turns.messages, _turns.metadata, _sessions.name, _sessions.named)
_PAGES = select(func.count(_pictures.page)).where(_pictures.file == _files.key).scalar_subquery()
_OPENING = (
    select(_passages.text)
    .select_from(schema.passages.outerjoin(schema.pictures))
    .where(_passages.file == _files.key, _passages.ordinal == 0)
    .order_by(_pictures.page)
    .limit(1)
    .correlate(schema.files)
    .scalar_subquery()
)
_FILES = (
    select(_files.key, _files.name, _files.mime, _files.caption, _PAGES, func.coalesce(_OPENING, ""))
    .add_columns(_turns.id, _turns.at)
    .join_from(schema.files, schema.turns)
    .order_by(_files.key)
)


@dataclass(frozen=True, kw_only=True)
class Listing:
    """Which turns or files to list."""

    user: str
    session: str | None = None
    where: Metadata = field(default_factory=dict)
    matching: str | None = None
    limit: int | None = None
    offset: int = 0
    newest_first: bool = False


def list_turns(database: Database, listing: Listing) -> list[StoredTurn]:
    with database.read() as connection:
        keys = _page(connection, listing, of_files=False)
        turns = {key: turn for some in batches(keys) for key, turn in _turns_by_key(connection, some)}
    return [turns[key] for key in keys if key in turns]


def list_files(database: Database, listing: Listing) -> list[StoredFile]:
    with database.read() as connection:
        keys = _page(connection, listing, of_files=True)
        queries = (_FILES.where(_files.key.in_(some)) for some in batches(keys))
        files = {key: file for query in queries for key, file in _files_by_key(connection, query)}
    return [files[key] for key in keys if key in files]


def _page(connection: Connection, listing: Listing, *, of_files: bool) -> list[int]:
    owner = connection.scalar(select(schema.owners.c.key).where(schema.owners.c.name == listing.user))
    if owner is None:
        return []
    key, source = (_files.key, schema.turns.join(schema.files)) if of_files else (_turns.key, schema.turns)
    query = select(key, *TURN_ORIGIN).select_from(source).where(_turns.owner == owner)
    if listing.session is not None:
        query = query.join(schema.sessions).where(_sessions.name == listing.session, _sessions.named)
    order = _turns.timestamp, _turns.session, _turns.position, key
    query = query.order_by(*(column.desc() if listing.newest_first else column for column in order))
    matches = None if listing.matching is None else _matches(connection, owner, listing.matching)
    matching = None if matches is None else {file if of_files else turn for turn, file in matches}
    scope = Scope(owner, labels=wanted_labels(listing.where))
    with connection.execute(query.execution_options(yield_per=1_000)) as rows:
        keys = (key for key, session, time, at, held in rows if scope.covers(origin_of(session, time, at, held)))
        chosen = keys if matching is None else (key for key in keys if key in matching)
        return list(islice(islice(chosen, listing.offset, None), listing.limit))


def _turns_by_key(connection: Connection, keys: Sequence[int]) -> Iterator[tuple[int, StoredTurn]]:
    files = defaultdict(list)
    for _, file in _files_by_key(connection, _FILES.where(_files.turn.in_(keys))):
        files[file.turn].append(file)
    for row in connection.execute(_TURNS.join_from(schema.turns, schema.sessions).where(_turns.key.in_(keys))):
        text = "\n".join(f"{message['speaker']}: {message['text']}" for message in row.messages)
        session, at = row.name if row.named else None, datetime.fromisoformat(row.at)
        yield row.key, StoredTurn(row.id, session, at, text, tuple(files[row.id]), row.metadata)


def _files_by_key(connection: Connection, query: Executable) -> Iterator[tuple[int, StoredFile]]:
    for key, name, mime, caption, pages, description, turn, at in connection.execute(query).all():
        yield key, StoredFile(name, mime, caption, pages, description, turn, datetime.fromisoformat(at))


def _matches(connection: Connection, owner: int, phrase: str) -> list[tuple[int, int | None]]:
    """The turn and file of each passage or file name with the phrase as typed, or its words in any order and form."""
    holds_phrase = _test_for(phrase)
    passages = select(_passages.turn, _passages.file, _passages.speaker, _passages.text, _passages.terms)
    passages = passages.where(_passages.owner == owner, _passages.turn.is_not(None))
    names = select(_files.turn, _files.key, _files.name).where(_files.owner == owner)
    found = [
        (turn, file)
        for turn, file, speaker, text, terms in connection.execute(passages.execution_options(yield_per=1_000))
        if holds_phrase(text, unpack_terms(terms))
        # A passage begins with its speaker, and "user" must not match all that the user said.
        and (not speaker or holds_phrase(said := text.removeprefix(f"{speaker}: "), count_terms(said)))
    ]
    found += [(turn, file) for turn, file, name in connection.execute(names) if holds_phrase(name, count_terms(name))]
    return found


def _test_for(phrase: str) -> Callable[[str, TermCounts], bool]:
    wanted = set(count_terms(phrase)[:, 0].tolist())
    as_typed = re.compile(r"(?<!\w){}(?!\w)".format(r"\s+".join(map(re.escape, phrase.split()))), re.IGNORECASE)
    return lambda text, terms: bool((wanted and wanted.issubset(terms[:, 0].tolist())) or as_typed.search(text))
