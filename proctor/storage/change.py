"""One write to one user's memory, with the bookkeeping that must go with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from proctor.errors import StoreError
from proctor.storage import schema
from proctor.storage.database import batches, prepared_upsert, upsert
from proctor.storage.format import read_setting
from proctor.storage.records import NewPassage, pack_terms, pack_vector, unpack_terms
from proctor.storage.schema import VISIBLE

_owners, _sessions, _turns, _passages = schema.owners.c, schema.sessions.c, schema.turns.c, schema.passages.c
_terms = schema.terms.c
_OWNER_KEY = select(_owners.key).where(_owners.name == bindparam("user"))
_UPDATE_OWNER = update(schema.owners).where(_owners.key == bindparam("owner"))
_RAISE_VERSION = _UPDATE_OWNER.values(version=_owners.version + 1).returning(_owners.version, _owners.name)
_ADD_HISTORY = _UPDATE_OWNER.values(history_tokens=_owners.history_tokens + bindparam("more"))
_COUNT_PASSAGES = _UPDATE_OWNER.values(passages=_owners.passages + bindparam("more"))
_INSERT_PASSAGES = insert(schema.passages).returning(schema.passages.c.key)
_COUNT_TERMS = prepared_upsert(
    schema.terms, ["owner", "term"], lambda new: {"passages": schema.terms.c.passages + new.passages}
)
_LAST_POSITION = select(func.max(_turns.position)).where(_turns.session == _sessions.key).scalar_subquery()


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
        self.version, self.user = connection.execute(_RAISE_VERSION, {"owner": owner}).one()
        self._space: str | None = None  # the embedder's id, once checked; it cannot change while the row is locked

    @classmethod
    def for_user(cls, connection: Connection, user: str) -> "Change":
        while True:
            key = connection.scalar(_OWNER_KEY, {"user": user})
            if key is None:
                connection.execute(upsert(connection, schema.owners).values(name=user).on_conflict_do_nothing())
            elif (change := cls(connection, key)).user == user:  # else the user was forgotten while we waited
                return change

    def add_passages(self, passages: Sequence[NewPassage], place: Place, first_ordinal: int = 0) -> list[int]:
        if not passages:
            return []
        self._check_space(passages[0].space)
        terms = [passage.counted_terms() for passage in passages]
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
            for ordinal, (passage, counts) in enumerate(zip(passages, terms, strict=True), first_ordinal)
        ]
        keys = sorted(self.connection.scalars(_INSERT_PASSAGES, rows))
        placed = zip(keys, passages, strict=True)
        if echoes := [{"passage": key, **vars(echo)} for key, passage in placed for echo in passage.echoes]:
            self.connection.execute(insert(schema.echoes), echoes)
        self._count([counts[:, 0].tolist() for counts in terms], +1)
        return keys

    def remove_passages(self, which: ColumnElement[bool], *, withdrawn: bool = False) -> None:
        """They are `withdrawn` if what they say is replaced or forgotten, and not just written anew."""
        rows = self.connection.execute(select(_passages.key, _passages.terms).where(which)).all()
        if not rows:
            return
        self._count([unpack_terms(row.terms)[:, 0].tolist() for row in rows], -1)
        removal = {"owner": self.owner, "version": self.version, "withdrawn": withdrawn}
        self.connection.execute(insert(schema.removals), [removal | {"passage": row.key} for row in rows])
        for keys in batches([row.key for row in rows]):
            self.connection.execute(delete(schema.passages).where(_passages.key.in_(keys)))

    def add_history(self, tokens: int) -> None:
        self.connection.execute(_ADD_HISTORY, {"owner": self.owner, "more": tokens})

    def _check_space(self, space: str | None) -> None:
        if space in (None, self._space):
            return
        if (embedder := read_setting(self.connection, "embedder"))["id"] != space:
            raise StoreError(
                f"This memory was re-embedded with {embedder['name']} during a write, which was left out. "
                "Open it with that embedder and try again."
            )
        self._space = space

    def _count(self, term_lists: Sequence[list[int]], sign: int) -> None:
        frequencies = Counter(chain.from_iterable(term_lists))
        self.connection.execute(_COUNT_PASSAGES, {"owner": self.owner, "more": sign * len(term_lists)})
        if not frequencies:
            return
        rows = [{"owner": self.owner, "term": term, "passages": sign * count} for term, count in frequencies.items()]
        self.connection.execute(_COUNT_TERMS[self.connection.dialect.name], rows)
        if sign < 0:
            unused = delete(schema.terms).where(_terms.owner == self.owner, _terms.passages <= 0)
            unused = unused.where(_terms.term == bindparam("unused"))
            self.connection.execute(unused, [{"unused": term} for term in frequencies])


def wrong_counters(connection: Connection, owner: int) -> list[str]:
    """Names those that disagree with the rows."""
    kept = connection.execute(select(schema.owners).where(_owners.key == owner)).one()
    kept_terms = connection.execute(select(_terms.term, _terms.passages).where(_terms.owner == owner))
    agree = {
        "word statistics": {term: count for term, count in kept_terms} == _frequencies(connection, owner),  # noqa: C416
        "number of passages": kept.passages == _passage_rows(connection, owner),
        "size of the history": kept.history_tokens == _history_tokens(connection, owner),
        "length of a session": connection.scalar(select(_sessions.key).where(_too_short(owner)).limit(1)) is None,
    }
    return [name for name, agrees in agree.items() if not agrees]


def recount(change: Change) -> None:
    connection, owner = change.connection, change.owner
    totals = {"passages": _passage_rows(connection, owner), "history_tokens": _history_tokens(connection, owner)}
    connection.execute(update(schema.owners).where(_owners.key == owner).values(totals))
    connection.execute(update(schema.sessions).where(_too_short(owner)).values(length=_LAST_POSITION))
    connection.execute(delete(schema.terms).where(_terms.owner == owner))
    for some in batches(list(_frequencies(connection, owner).items())):
        connection.execute(insert(schema.terms), [{"owner": owner, "term": term, "passages": n} for term, n in some])


def passage_count(connection: Connection, owner: int) -> int:
    """How many an index should hold."""
    return connection.scalar(select(func.count()).where(_passages.owner == owner, VISIBLE)) or 0


def _passage_rows(connection: Connection, owner: int) -> int:
    return connection.scalar(select(func.count()).select_from(schema.passages).where(_passages.owner == owner)) or 0


def _history_tokens(connection: Connection, owner: int) -> int:
    return int(connection.scalar(select(func.sum(_turns.tokens)).where(_turns.owner == owner)) or 0)


def _frequencies(connection: Connection, owner: int) -> dict[int, int]:
    counts: Counter[int] = Counter()
    query = select(_passages.terms).where(_passages.owner == owner).execution_options(yield_per=1_000)
    for packed in connection.scalars(query):
        counts.update(unpack_terms(packed)[:, 0].tolist())
    return dict(counts)


def _too_short(owner: int) -> ColumnElement[bool]:
    """A session's length gives the next turn its place. Forgetting leaves gaps, so only one too low is wrong."""
    return (_sessions.owner == owner) & (_sessions.length < _LAST_POSITION)
