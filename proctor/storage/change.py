"""One write to one user's memory, with the bookkeeping that must go with it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from proctor.ingest.terms import count_terms
from proctor.storage import schema
from proctor.storage.codec import pack_terms, pack_vector, unpack_terms
from proctor.storage.database import batches, upsert
from proctor.storage.records import NewPassage


@dataclass(frozen=True)
class Place:
    """Where passages hang in the catalog."""

    session: int
    at: datetime
    turn: int | None = None
    file: int | None = None
    picture: int | None = None


class Change:
    """Raises the user's version first. That locks their row, so their writes commit in the order of their versions."""

    def __init__(self, connection: Connection, owner: int) -> None:
        self.connection, self.owner = connection, owner
        owners = schema.owners.c
        bump = update(schema.owners).where(owners.key == owner).values(version=owners.version + 1)
        self.version, self.user = connection.execute(bump.returning(owners.version, owners.name)).one()

    @classmethod
    def for_user(cls, connection: Connection, user: str) -> "Change":
        owners = schema.owners.c
        while True:
            key = connection.scalar(select(owners.key).where(owners.name == user))
            if key is None:
                connection.execute(upsert(connection, schema.owners).values(name=user).on_conflict_do_nothing())
            elif (change := cls(connection, key)).user == user:  # else the user was forgotten while we waited
                return change

    def add_passages(self, passages: Sequence[NewPassage], place: Place) -> list[int]:
        if not passages:
            return []
        terms = [count_terms(passage.searchable) for passage in passages]
        day = place.at.toordinal()
        rows = [
            {
                **vars(place),
                "at": place.at.isoformat(),
                "owner": self.owner,
                "version": self.version,
                "kind": passage.kind,
                "tags": " ".join(passage.tags),
                "ordinal": ordinal,
                "speaker": passage.speaker,
                "text": passage.text,
                "context": passage.context,
                "first_day": passage.days[0] if passage.days else day,
                "last_day": passage.days[1] if passage.days else day,
                "vector": pack_vector(passage.vector),
                "terms": pack_terms(counts),
            }
            for ordinal, (passage, counts) in enumerate(zip(passages, terms, strict=True))
        ]
        keys = self.connection.scalars(insert(schema.passages).returning(schema.passages.c.key), rows).all()
        self._count((counts[:, 0].tolist() for counts in terms), +1)
        return sorted(keys)

    def remove_passages(self, which: ColumnElement[bool]) -> None:
        passages = schema.passages.c
        rows = self.connection.execute(select(passages.key, passages.terms).where(which)).all()
        if not rows:
            return
        self._count((unpack_terms(row.terms)[:, 0].tolist() for row in rows), -1)
        gone = [{"owner": self.owner, "version": self.version, "passage": row.key} for row in rows]
        self.connection.execute(insert(schema.removals), gone)
        for keys in batches([row.key for row in rows]):
            self.connection.execute(delete(schema.passages).where(passages.key.in_(keys)))

    def add_history(self, tokens: int) -> None:
        owners = schema.owners.c
        grown = update(schema.owners).values(history_tokens=owners.history_tokens + tokens)
        self.connection.execute(grown.where(owners.key == self.owner))

    def _count(self, term_lists: Iterable[list[int]], sign: int) -> None:
        frequencies: Counter[int] = Counter()
        total = 0
        for term_list in term_lists:
            frequencies.update(term_list)
            total += 1
        owners, terms = schema.owners.c, schema.terms.c
        resized = update(schema.owners).values(passages=owners.passages + sign * total)
        self.connection.execute(resized.where(owners.key == self.owner))
        if not frequencies:
            return
        rows = [{"owner": self.owner, "term": term, "passages": sign * count} for term, count in frequencies.items()]
        statement = upsert(self.connection, schema.terms)
        summed = {"passages": terms.passages + statement.excluded.passages}
        self.connection.execute(statement.on_conflict_do_update(index_elements=["owner", "term"], set_=summed), rows)
        if sign < 0:
            unused = delete(schema.terms).where(
                terms.owner == self.owner, terms.term == bindparam("unused"), terms.passages <= 0
            )
            self.connection.execute(unused, [{"unused": term} for term in frequencies])
