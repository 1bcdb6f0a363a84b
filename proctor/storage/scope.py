"""What a search may see, in an index or the catalog. Metadata is matched by labels: hashes of a name and a value."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from proctor.forks import cached_property
from proctor.storage.records import Metadata, Origin, Passage, Value

MOST_LABELS = 64
_NO_LABEL = "0"  # no hash is this short


@dataclass(frozen=True)
class AnyOf:
    """The field has one of these values. A list does if any of its items does."""

    field: str
    values: Sequence[int] | Sequence[str]


@dataclass(frozen=True)
class Between:
    """The field lies in this range, which includes its ends and is open where one is None."""

    field: str
    low: float | None
    high: float | None


Condition = AnyOf | Between


@dataclass(frozen=True)
class Scope:
    """The part of one user's memory that a search may see.

    Attributes:
        conditions: All of it, as `AnyOf` and `Between`.
    """

    owner: int
    session: int | None = None
    since: float | None = None
    until: float | None = None
    tags: tuple[str, ...] = ()
    files: tuple[int, ...] = ()
    days: tuple[int, int] | None = None
    encoder: str | None = None
    since_day: int | None = None  # of the day that a heading shows; `days` are those that a passage speaks of
    until_day: int | None = None
    labels: tuple[tuple[str, ...], ...] = ()  # one of each group is needed

    def conditions(self) -> Iterator[Condition]:
        """Every back end translates these two shapes, so none can overlook a filter."""
        yield AnyOf("owner", [self.owner])
        if self.session is not None:
            yield AnyOf("session", [self.session])
        if self.since is not None:
            yield Between("time", self.since, None)
        if self.until is not None:
            yield Between("last_time", None, self.until)  # a summary counts only if all of its turns do
        if self.since_day is not None:
            yield Between("first_said", self.since_day, None)
        if self.until_day is not None:
            yield Between("last_said", None, self.until_day)
        for group in self.labels:
            yield AnyOf("labels", group)
        if self.tags:
            yield AnyOf("tags", self.tags)
        if self.files:
            yield AnyOf("file", self.files)
        if self.days:
            yield Between("last_day", self.days[0], None)
            yield Between("first_day", None, self.days[1])
        if self.encoder:
            yield AnyOf("encoder", [self.encoder])

    @cached_property
    def is_whole(self) -> bool:
        return self == Scope(self.owner)

    def admits(self, passage: Passage) -> bool:
        """The caller's filters in full. What was made from several turns passes only if all of them do."""
        if self.is_whole:
            return True
        origin = passage.origin or Origin.of_moment(passage.session, passage.at)
        return self.covers(origin) and (not self.tags or not passage.tags.isdisjoint(self.tags))

    def covers(self, origin: Origin) -> bool:
        return (
            self.session in (None, origin.session)
            and (self.since is None or origin.times[0] >= self.since)
            and (self.until is None or origin.times[1] <= self.until)
            and (self.since_day is None or origin.days[0] >= self.since_day)
            and (self.until_day is None or origin.days[1] <= self.until_day)
            and not any(map(origin.labels.isdisjoint, self.labels))
        )


def labels_for(name: str, values: Value | Sequence[Value] | None) -> tuple[str, ...]:
    """Values are equal as they are in JSON: 1 is 1.0, but is neither "1" nor True. None has no label."""
    listed = () if values is None else [values] if isinstance(values, Value) else values
    plain = (int(value) if isinstance(value, float) and value.is_integer() else value for value in listed)
    return tuple(hashlib.blake2b(json.dumps([name, value]).encode(), digest_size=8).hexdigest() for value in plain)


def wanted_labels(where: Metadata) -> tuple[tuple[str, ...], ...]:
    """For each name, the labels of which a turn needs one. An empty list of values matches nothing."""
    return tuple(labels_for(name, values) or (_NO_LABEL,) for name, values in where.items())


@lru_cache(maxsize=1_024)
def stored_labels(metadata: str) -> frozenset[str]:
    """Of metadata as the catalog holds it, in JSON."""
    return frozenset(label for name, values in json.loads(metadata).items() for label in labels_for(name, values))
