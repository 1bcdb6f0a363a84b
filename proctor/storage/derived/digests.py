"""A user's digest: the manager's short account of what holds now. Each line is a passage that cites its turns."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import bindparam, select, update

from proctor.storage import schema
from proctor.storage.change import Change
from proctor.storage.database import Database
from proctor.storage.passages import Passages
from proctor.storage.records import Passage

SECTIONS = ("wishes", "health", "people", "home", "work", "coming", "open", "other")
"""In the order that they are read in. A digest that is over its limit loses lines from the last."""

_lines, _links, _turns = schema.digest_lines.c, schema.derivations.c, schema.turns.c
_SHOWN = select(_lines.passage, _lines.section).where(_lines.owner == bindparam("owner"), ~_lines.struck)


@dataclass(frozen=True)
class DigestLine:
    passage: Passage
    section: str
    turns: dict[int, str]  # the ids of its sources by their keys, oldest first
    struck: bool


class Digests:
    def __init__(self, database: Database) -> None:
        self._database, self._passages = database, Passages(database)

    def lines(self, owner: int) -> list[Passage]:
        """By section, and then oldest first. Each is dated as its latest source is."""
        with self._database.read() as connection:
            sections = {row.passage: row.section for row in connection.execute(_SHOWN, {"owner": owner})}
        found = self._passages.by_key(owner, list(sections))
        return sorted(found, key=lambda line: _place(sections[line.key], line))

    def with_sources(self, owner: int) -> list[DigestLine]:
        """In the same order, and with the lines that were struck."""
        query = (
            select(_lines.passage, _lines.section, _lines.struck, _turns.key, _turns.id)
            .join(schema.derivations, _links.passage == _lines.passage)
            .join(schema.turns, _turns.key == _links.turn)
            .where(_lines.owner == owner)
            .order_by(_turns.timestamp, _turns.key)
        )
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        passages = {found.key: found for found in self._passages.by_key(owner, list({row.passage for row in rows}))}
        lines: dict[int, DigestLine] = {}
        for key, section, struck, turn, turn_id in rows:
            if key in passages:
                lines.setdefault(key, DigestLine(passages[key], section, {}, struck)).turns[turn] = turn_id
        return sorted(lines.values(), key=lambda line: _place(line.section, line.passage))

    def strike(self, owner: int, keys: Collection[int]) -> bool:
        """Take lines out of the digest. They stay on file, so that the manager can be told not to write them again."""
        chosen = update(schema.digest_lines).where(_lines.owner == owner, _lines.passage.in_(keys), ~_lines.struck)
        with self._database.write() as connection:
            Change(connection, owner)  # waits for a rewrite that is being committed
            return connection.execute(chosen.values(struck=True)).rowcount > 0


def _place(section: str, line: Passage) -> tuple[int, int, int]:
    return SECTIONS.index(section), line.at.toordinal(), line.key
