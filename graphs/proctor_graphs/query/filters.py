"""A caller's filters, and the part of one memory that they leave."""

from dataclasses import dataclass, field
from datetime import date, datetime

from proctor.storage.records import Metadata, Owner, timestamp
from proctor.storage.scope import Scope, wanted_labels
from proctor.storage.store import Store


@dataclass(frozen=True)
class Filters:
    session: str | None = None
    since: datetime | date | None = None  # a date is compared with the day that a turn's heading shows
    until: datetime | date | None = None
    modalities: tuple[str, ...] = ()
    where: Metadata = field(default_factory=dict)

    def scope(self, owner: Owner, store: Store) -> Scope | None:
        """None if the owner has no such session."""
        session = None if self.session is None else store.passages.session(owner.key, self.session)
        if self.session is not None and session is None:
            return None
        (since, since_day), (until, until_day) = _time_or_day(self.since), _time_or_day(self.until)
        labels = wanted_labels(self.where)
        return Scope(
            owner.key, session, since, until, self.modalities, since_day=since_day, until_day=until_day, labels=labels
        )


def _time_or_day(bound: datetime | date | None) -> tuple[float | None, int | None]:
    if isinstance(bound, datetime):
        return timestamp(bound), None
    return None, bound.toordinal() if bound else None
