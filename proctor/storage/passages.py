"""The reads that answer a question. Every one is tied to an owner."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, bindparam, case, func, select

from proctor.storage import schema
from proctor.storage.database import Database, batches
from proctor.storage.derived.entries import Entries
from proctor.storage.provenance import TURN_ORIGIN, of_derived, origin_of
from proctor.storage.records import ENTRY, Owner, Passage, unpack_terms, unpack_vector
from proctor.storage.scope import Scope
from proctor.text.names import NameMention

_passages, _turns, _files, _pictures = schema.passages.c, schema.turns.c, schema.files.c, schema.pictures.c
_SIBLINGS = 12  # of a very long message or page, only the opening passages stand for the whole
_BESIDE = 4  # and so many on each side of one that was found
_COLUMNS = (
    *(_passages.key, _passages.owner, _passages.kind, _passages.tags, _passages.text, _passages.speaker, _passages.at),
    *(_passages.first_day, _passages.last_day, _passages.ordinal, _passages.vector, _passages.terms),
    *(_passages.session, _passages.turn, _turns.id.label("turn_id"), _turns.position, _passages.file, _files.name),
    *(_passages.picture, _pictures.page, _pictures.fidelity, _pictures.width, _pictures.height),
    *TURN_ORIGIN,
)
_ROWS = (
    select(*_COLUMNS)
    .select_from(schema.passages)
    .outerjoin(schema.turns, _turns.key == _passages.turn)
    .outerjoin(schema.files, _files.key == _passages.file)
    .outerjoin(schema.pictures, _pictures.key == _passages.picture)
)
# Every question runs the statements below, and building one costs more than running it.
_seed, _seed_turn = schema.passages.alias("seed"), schema.turns.alias("seed_turn")
_reach = case((_seed.c.kind == "dialogue", bindparam("reach", type_=_turns.position.type)), else_=0)
_beside = _turns.position.between(_seed_turn.c.position - _reach, _seed_turn.c.position + _reach)
_NEARBY_TURNS = (
    select(_turns.key)
    .select_from(_seed.join(_seed_turn).join(schema.turns, (_turns.session == _seed_turn.c.session) & _beside))
    .where(_seed.c.key.in_(bindparam("seeds", expanding=True)))
    .correlate(None)
)
_SPOKEN_NEARBY = select(_passages.key, _passages.turn, _passages.ordinal).where(
    _passages.turn.in_(_NEARBY_TURNS), _passages.kind.in_(["dialogue", "image", "chart"])
)
_BY_KEY = _ROWS.where(_passages.owner + 0 == bindparam("owner"), _passages.key.in_(bindparam("keys", expanding=True)))
_owners, _terms = schema.owners.c, schema.terms.c
_OWNER_BY_NAME = select(schema.owners).where(_owners.name == bindparam("which"))
_OWNER_BY_KEY = select(schema.owners).where(_owners.key == bindparam("which"))
_VERSION = select(_owners.version).where(_owners.key == bindparam("owner"))
_FREQUENCIES = select(_terms.term, _terms.passages).where(
    _terms.owner == bindparam("owner"), _terms.term.in_(bindparam("terms", expanding=True))
)
_BY_HANDLE = (
    select(_files.key, _files.name, _files.handle, _files.turn)
    .where(_files.owner == bindparam("owner"), _files.handle.in_(bindparam("handles", expanding=True)))
    .order_by(_files.key.desc())
    .limit(50)
)


@dataclass(frozen=True)
class NamedFile:
    key: int
    name: str
    exact: bool  # the question gave its extension too


class Passages:
    def __init__(self, database: Database) -> None:
        self._database = database

    def owner(self, user: str) -> Owner | None:
        return self._owner(_OWNER_BY_NAME, user)

    def owner_by_key(self, key: int) -> Owner | None:
        return self._owner(_OWNER_BY_KEY, key)

    def owners(self) -> list[Owner]:
        with self._database.read() as connection:
            rows = connection.execute(select(schema.owners).where(schema.owners.c.name.is_not(None)))
            return [Owner(*row) for row in rows]

    def version(self, owner: int) -> int:
        with self._database.read() as connection:
            return connection.scalar(_VERSION, {"owner": owner}) or 0

    def session(self, owner: int, name: str) -> int | None:
        sessions = schema.sessions.c
        query = select(sessions.key).where(sessions.owner == owner, sessions.name == name, sessions.named)
        with self._database.read() as connection:
            key: int | None = connection.scalar(query)
        return key

    def frequencies(self, owner: int, term_ids: Sequence[int]) -> dict[int, int]:
        with self._database.read() as connection:
            found = (connection.execute(_FREQUENCIES, {"owner": owner, "terms": some}) for some in batches(term_ids))
            return {row.term: row.passages for rows in found for row in rows}

    def by_key(self, owner: int, keys: Sequence[int]) -> list[Passage]:
        """An entry's text comes with its dates of validity, which depend on what else is on file."""
        if not keys:
            return []
        with self._database.read() as connection:
            found = _read(connection, _BY_KEY, {"owner": owner, "keys": keys})
        if entries := {passage.key: passage for passage in found if ENTRY in passage.tags}:
            for entry in Entries(self._database).with_lineages(owner, entries):
                if entry.key in entries:
                    entries[entry.key].text = entry.dated_text
        return found

    def of_pictures(self, owner: int, pictures: Collection[int], most: int = _SIBLINGS) -> list[Passage]:
        return self._select(owner, _passages.picture.in_(pictures), _passages.ordinal < most) if pictures else []

    def keys_of_file(self, file: int, most: int) -> list[int]:
        query = select(_passages.key).where(_passages.file == file).order_by(_passages.key).limit(most)
        with self._database.read() as connection:
            return list(connection.scalars(query))

    def said_in(self, owner: int, turns: Collection[int]) -> list[Passage]:
        spoken = _passages.kind == "dialogue", _passages.ordinal < _SIBLINGS
        return [row for some in batches(list(turns)) for row in self._select(owner, _passages.turn.in_(some), *spoken)]

    def around(self, owner: int, seeds: Sequence[Passage], reach: int, known: Collection[int]) -> list[Passage]:
        """The rest of each seed's page or turn, the turn's pictures, and the turns within `reach` of it.

        The dialogue and pictures whose keys are `known` are not read again.
        """
        with self._database.read() as connection:
            rows = connection.execute(_SPOKEN_NEARBY, {"seeds": [seed.key for seed in seeds], "reach": reach}).all()
        beside = {(seed.turn, seed.ordinal + step) for seed in seeds for step in range(-_BESIDE, _BESIDE + 1)}
        keys = [
            key
            for key, turn, ordinal in rows
            if key not in known and (ordinal < _SIBLINGS or (turn, ordinal) in beside)
        ]
        pages = {seed.picture for seed in seeds if seed.picture and seed.kind == "page"}
        return self.by_key(owner, keys) + [one for one in self.of_pictures(owner, pages) if one.key not in known]

    def as_they_were(self, owner: int, keys: Sequence[int]) -> list[Passage]:
        """Like `by_key`, but also those of a picture that has been read further since."""
        found, old = self.by_key(owner, keys), schema.superseded_passages.c
        if not (missing := set(keys) - {passage.key for passage in found}):
            return found
        with self._database.read() as connection:
            rows = connection.execute(select(old.picture, old.passage, old.text).where(old.passage.in_(missing))).all()
        now = {passage.picture: passage for passage in self.of_pictures(owner, {row.picture for row in rows}, 1)}
        return found + [replace(now[picture], key=key, text=text) for picture, key, text in rows if picture in now]

    def latest_turns(self, scope: Scope, before: float, most: int) -> list[int]:
        """Those that the scope covers, the last first."""
        query = select(_turns.key, *TURN_ORIGIN).where(_turns.owner == scope.owner, _turns.timestamp <= before)
        query = query if scope.session is None else query.where(_turns.session == scope.session)
        query = query.order_by(_turns.timestamp.desc(), _turns.key.desc()).execution_options(yield_per=10 * most)
        with self._database.read() as connection, connection.execute(query) as rows:
            keys = (key for key, session, time, at, held in rows if scope.covers(origin_of(session, time, at, held)))
            return list(islice(keys, most))

    def latest_openings(self, owner: int, most: int) -> list[int]:
        """The key of a passage from each of the documents that were added last."""
        opening = select(func.min(_passages.key)).where(_passages.file == _files.key, _passages.kind == "page")
        key = opening.scalar_subquery()
        query = select(key).select_from(schema.files).where(_files.owner == owner, key.is_not(None))
        with self._database.read() as connection:
            return list(connection.scalars(query.order_by(_files.key.desc()).limit(most)))

    def across_file(self, file: int, most: int) -> list[int]:
        """The keys of a file's passages: the opening of each page, then what follows on each, and so on."""
        query = select(_passages.key).outerjoin(schema.pictures).where(_passages.file == file)
        with self._database.read() as connection:
            return list(connection.scalars(query.order_by(_passages.ordinal, _pictures.page).limit(most)))

    def named_files(self, owner: int, mentions: Sequence[NameMention]) -> list[NamedFile]:
        handles = list({mention.handle for mention in mentions})
        with self._database.read() as connection:
            rows = connection.execute(_BY_HANDLE, {"owner": owner, "handles": handles}).all() if handles else []
        written = {(mention.handle, mention.extension) for mention in mentions if mention.extension}
        exact = {row.key: (row.handle, "." + row.name.rpartition(".")[2].casefold()) in written for row in rows}
        settled = {row.handle for row in rows if exact[row.key]}  # "q3.pdf" does not also mean "q3.png"
        named = [row for row in rows if exact[row.key] or row.handle not in settled]
        return [NamedFile(key, name, exact[row.key]) for row in named for key, name in self._with_embedded(row)]

    def _with_embedded(self, file: Any) -> list[tuple[int, str]]:
        """A file, and those that were inside it, which are named like "mail.eml/invoice.pdf"."""
        with self._database.read() as connection:
            of_turn = connection.execute(select(_files.key, _files.name).where(_files.turn == file.turn)).all()
        return [(key, name) for key, name in of_turn if key == file.key or name.startswith(f"{file.name}/")]

    def numbered_pages(self, owner: int, files: Collection[int], numbers: Collection[int]) -> list[int]:
        """The pages that a person could mean: by place in the file, or by printed number. -1 is the last page."""
        pages = select(_pictures.key).where(_pictures.owner == owner, _pictures.page.is_not(None))
        meant = _pictures.page.in_(numbers) | _pictures.label.in_([str(number) for number in numbers])
        with self._database.read() as connection:
            keys = list(connection.scalars(pages.where(_pictures.file.in_(files), meant)))
            for file in files if -1 in numbers else ():
                keys += connection.scalars(pages.where(_pictures.file == file).order_by(_pictures.page.desc()).limit(1))
        return keys

    def _owner(self, query: Executable, which: str | int) -> Owner | None:
        with self._database.read() as connection:
            row = connection.execute(query, {"which": which}).first()
        return None if row is None or row.name is None else Owner(*row)

    def _select(self, owner: int, *conditions: ColumnElement[bool]) -> list[Passage]:
        # "+ 0" keeps SQLite from walking all of the owner's rows when the other conditions name a few.
        with self._database.read() as connection:
            return _read(connection, _ROWS.where(_passages.owner + 0 == owner, *conditions))


def _read(connection: Connection, query: Executable, parameters: dict[str, Any] | None = None) -> list[Passage]:
    passages = [_passage(row) for row in connection.execute(query, parameters).all()]
    derived = {passage.key: passage for passage in passages if passage.turn is None}
    for key, origin in of_derived(connection, derived).items():
        derived[key].origin = origin
    return passages


def _passage(row: Sequence[Any]) -> Passage:
    """By position, which is far quicker than a Row's attributes."""
    key, owner, kind, tags, text, speaker, at, first_day, last_day, ordinal, vector, terms, *source = row
    session, turn, turn_id, position, file, name, picture, page, fidelity, width, height, *origin = source
    return Passage(
        key=key,
        owner=owner,
        kind=kind,
        tags=frozenset(tags.split()),
        text=text,
        speaker=speaker,
        at=datetime.fromisoformat(at),
        days=(first_day, last_day),
        ordinal=ordinal,
        vector=unpack_vector(vector),
        terms=unpack_terms(terms),
        session=session,
        turn=turn,
        turn_id=turn_id,
        position=position,
        file=file,
        name=name,
        picture=picture,
        page=page,
        fidelity=fidelity if width else 1.0,
        size=(width, height) if width else None,
        origin=origin_of(*origin) if turn else None,
    )
