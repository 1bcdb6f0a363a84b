"""What goes into the catalog and what comes out of it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from proctor.text.tables import Table
from proctor.text.terms import TermCounts, count_terms

Kind = Literal["dialogue", "image", "chart", "page", "summary", "note"]
PICTURE_KINDS: tuple[Kind, ...] = ("image", "chart", "page", "note")
Vector = NDArray[np.float32]
Value = str | int | float | bool
Metadata = Mapping[str, Value | Sequence[Value] | None]

ENTRY = "entry"  # the tag that tells what the manager filed from a session's summary
DIGEST = "digest"  # the tag of a line of the manager's digest
PROFILE = "profile"  # a pin or a line of the digest, which no search finds
PINNED = "pinned"
LASTING = "statement"  # a pin, or a message in which the user may say something lasting
DISMISSED = "dismissed"  # the app has taken it out of the profile
VAULT = "vault"
STORES = ("core", "episodic", "semantic", "procedural", "resource", VAULT)


def content_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def searchable(context: str, text: str) -> str:
    return f"{context}\n{text}" if context else text


def spoken_text(passages: Sequence[tuple[str | None, str]]) -> str:
    """Dialogue passages, given with their speakers, as one text that names each speaker once."""
    before = [None, *(speaker for speaker, _ in passages)]
    return "\n".join(text.removeprefix(f"{last}: ") for (_, text), last in zip(passages, before, strict=False))


def timestamp(at: datetime) -> float:
    """A time with no offset is this machine's local time, as `datetime.now()` gives it."""
    try:
        return at.timestamp()
    except (ValueError, OverflowError, OSError):  # the system knows no local time for a date as far off as `date.min`
        return at.replace(tzinfo=UTC).timestamp()


class Origin(NamedTuple):
    """The turn that a passage comes from or, if it was made from several, what holds for them all."""

    session: int | None
    times: tuple[float, float]  # the first and the last
    days: tuple[int, int]  # as headings show them, in ordinals
    labels: frozenset[str] = frozenset()  # of the metadata

    @classmethod
    def of_moment(cls, session: int, at: datetime) -> "Origin":
        """For a passage that no turn stands behind."""
        return cls(session, (timestamp(at), timestamp(at)), (at.toordinal(), at.toordinal()))

    def joined(self, other: "Origin") -> "Origin":
        times, days = (*self.times, *other.times), (*self.days, *other.days)
        session = self.session if self.session == other.session else None
        return Origin(session, (min(times), max(times)), (min(days), max(days)), self.labels & other.labels)


@dataclass(frozen=True)
class Echo:
    """A sentence of a reply, and the passage that it took something from."""

    source: int
    picture: int | None  # the source's
    start: int
    stop: int
    copied: bool


@dataclass
class NewPassage:
    kind: Kind
    text: str
    tags: tuple[str, ...]
    context: str = ""  # searched with the text, but not shown: a title, a heading
    speaker: str | None = None
    days: tuple[int, int] | None = None  # the span of dates that it speaks of
    vector: Vector = field(default_factory=lambda: np.empty(0, dtype=np.float32))
    space: str | None = None  # the id of the embedder that made the vector
    echoes: list[Echo] = field(default_factory=list)
    _counted: tuple[str, TermCounts] | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def searchable(self) -> str:
        return searchable(self.context, self.text)

    def counted_terms(self) -> TermCounts:
        """Kept, so that the counting can be done before a transaction begins."""
        if self._counted is None or self._counted[0] != self.searchable:
            self._counted = self.searchable, count_terms(self.searchable)
        return self._counted[1]


@dataclass
class NewPicture:
    """An image, or one page of a PDF."""

    kind: Kind
    size: tuple[int, int]
    fidelity: float
    surrogate: dict[str, Any]
    passages: list[NewPassage]
    jobs: list[str]
    page: int | None = None
    label: str | None = None


@dataclass
class NewFile:
    name: str
    data: bytes = field(repr=False)
    digest: str
    mime: str
    caption: str | None
    pictures: list[NewPicture] = field(default_factory=list)
    passages: list[NewPassage] = field(default_factory=list)
    tables: list[tuple[int | None, Table]] = field(default_factory=list)  # each with its page


@dataclass
class NewTurn:
    user: str
    id: str
    session: str | None
    at: datetime
    fingerprint: str
    messages: list[dict[str, Any]]
    tokens: int
    passages: list[NewPassage]
    files: list[NewFile]
    metadata: Metadata = field(default_factory=dict)
    given: Sequence[int] = ()  # the keys of the passages that its reply was given

    def all_passages(self) -> list[NewPassage]:
        of_files = [passage for file in self.files for passage in file.passages]
        of_pictures = [passage for file in self.files for picture in file.pictures for passage in picture.passages]
        return [*self.passages, *of_files, *of_pictures]


@dataclass(frozen=True)
class Owner:
    key: int
    name: str
    version: int
    passages: int
    history_tokens: int


@dataclass(slots=True, eq=False)
class Passage:
    key: int
    owner: int
    kind: Kind
    tags: frozenset[str]
    text: str
    speaker: str | None
    at: datetime
    days: tuple[int, int]
    ordinal: int
    vector: Vector
    terms: TermCounts
    session: int
    turn: int | None
    turn_id: str | None
    position: int | None
    file: int | None
    name: str | None
    picture: int | None
    page: int | None
    fidelity: float
    size: tuple[int, int] | None
    origin: Origin | None = None  # None if no turn stands behind it

    @property
    def words(self) -> str:
        """Its text without the speaker."""
        return self.text.removeprefix(f"{self.speaker}: ") if self.speaker else self.text


@dataclass(frozen=True)
class StoredPicture:
    key: int
    owner: int
    session: int
    turn_id: str | None  # None for a note, which shows many
    at: datetime
    kind: Kind
    name: str
    digest: str
    caption: str | None
    page: int | None
    size: tuple[int, int]
    surrogate: dict[str, Any]
    encoder: str | None
    align: float


@dataclass(frozen=True)
class SpokenTurn:
    """A turn's dialogue, as recall quotes it."""

    key: int
    id: str
    session: int
    position: int
    at: datetime
    text: str


@dataclass(frozen=True)
class StoredFile:
    """One upload. `Memory.read` gives its text and its bytes."""

    name: str
    mime: str
    caption: str | None
    pages: int
    description: str  # the opening of its text
    turn: str  # the id of the turn that it came with
    at: datetime


@dataclass(frozen=True)
class StoredTurn:
    """One `add`, as the store holds it."""

    id: str
    session: str | None
    at: datetime
    text: str
    files: tuple[StoredFile, ...]
    metadata: Metadata = field(default_factory=dict, hash=False)


class Forgotten(int):
    """What `forget` returns: the number of turns or files that went, which it can be used as.

    Attributes:
        edited: The user and id of each other turn whose reply had copied what went, and lost those sentences. With
            shared memory they may be other users', so do not show them to the one who asked.
        may_repeat: The ids of the user's turns that hold rare words of what went, the likeliest first. They were left
            as they are.
    """

    edited: list[tuple[str, str]]
    may_repeat: list[str]

    def __new__(cls, count: int = 0, edited: Sequence[tuple[str, str]] = (), may_repeat: Sequence[str] = ()) -> Self:
        forgotten = super().__new__(cls, count)
        forgotten.edited, forgotten.may_repeat = list(edited), list(may_repeat)
        return forgotten


def pack_vector(vector: Vector) -> bytes:
    return vector.astype("<f4").tobytes()


def unpack_vector(data: bytes) -> Vector:
    return np.frombuffer(data, dtype="<f4")


def pack_terms(terms: TermCounts) -> bytes:
    return terms.astype("<i4").tobytes()


def unpack_terms(data: bytes) -> TermCounts:
    return np.frombuffer(data, dtype="<i4").reshape(-1, 2)


def pack_matrix(rows: Vector) -> bytes:
    """Unit vectors at one byte a dimension, after their width. Each row's scale is implied by its unit length."""
    peaks = np.abs(rows).max(axis=1, keepdims=True).clip(min=1e-9)
    values: bytes = np.rint(rows / peaks * 127).astype(np.int8).tobytes()
    return int(rows.shape[1]).to_bytes(4, "little") + values


def unpack_matrix(data: bytes) -> Vector:
    rows = np.frombuffer(data, dtype=np.int8, offset=4).reshape(-1, int.from_bytes(data[:4], "little"))
    scaled = rows.astype(np.float32)
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True).clip(min=1e-9)
    return scaled
