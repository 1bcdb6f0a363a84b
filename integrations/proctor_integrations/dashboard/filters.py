"""What a page shows, as its URL says it. The page keeps no state anywhere else."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Self
from urllib.parse import parse_qs, urlencode

from proctor.errors import InputError
from proctor.ledger.questions import Narrowing
from proctor.ledger.report import Selection, has_entries
from proctor.storage.database import Database
from proctor_graphs import arguments

PERIODS = {"Today": 1, "7 days": 7, "30 days": 30, "All time": None}
_LAST_PAGE, _LAST_KEY = 10**9, 2**63 - 1
_LOST_PLUS = re.compile(r"([T ]\d\d[\d:.,]*) (\d\d[\d:]*)$")  # a + in a URL reads as a space


@dataclass(frozen=True)
class Filters:
    since: str | None = None
    until: str | None = None
    user: str | None = None
    tag: tuple[str, ...] = ()  # each NAME=VALUE
    price_as: str | None = None  # this and `threshold` are the what-if's
    threshold: str | None = None
    files_by: str | None = None  # "count"; otherwise the files are in order of cost
    reason: str | None = None  # the rest concern only the list of questions
    file: int | None = None
    q: str | None = None
    page: int | None = None

    @classmethod
    def parse(cls, query: str) -> Self:
        given = parse_qs(query)
        last = {name: values[-1] for name, values in given.items() if values[-1].strip()}
        names = ("since", "until", "user", "price_as", "threshold", "files_by", "reason", "q")
        texts = {name: arguments.name(name, last[name]) for name in names if name in last}
        texts = {name: text if name in ("user", "q") else text.strip() for name, text in texts.items()}
        texts |= {name: _LOST_PLUS.sub(r"\1+\2", texts[name]) for name in ("since", "until") if name in texts}
        if not re.fullmatch(r"0?\.\d+|0|1(\.0*)?", texts.get("threshold", "0"), re.ASCII):
            raise InputError(f"threshold is {texts['threshold']!r}. It must be a number from 0 to 1, such as 0.5.")
        page, file = _whole("page", last.get("page"), _LAST_PAGE), _whole("file", last.get("file"), _LAST_KEY)
        tags = tuple(dict.fromkeys(tag for tag in given.get("tag", ()) if tag.strip()))
        return cls(**texts, tag=tags, file=file, page=None if page == 1 else page)

    def during(self, period: str) -> Self:
        """With the dates of one of PERIODS."""
        if period not in PERIODS:
            raise InputError(f"period is {period!r}. It must be one of: {', '.join(PERIODS)}.")
        if (days := PERIODS[period]) is None:
            return replace(self, since=None, until=None)
        today = datetime.now(UTC).date()
        return replace(self, since=(today - timedelta(days - 1)).isoformat(), until=today.isoformat())

    def as_meant(self, database: Database) -> Self:
        """Without the spaces around a user or a tag, unless the ledger really has them so."""
        tags = tuple("=".join(part.strip() for part in tag.split("=", 1)) for tag in self.tag)
        trimmed = replace(self, user=self.user and self.user.strip(), tag=tags)
        return self if trimmed == self or has_entries(database, self.selection()) else trimmed

    def selection(self) -> Selection:
        tags: dict[str, str] = {}
        for tag in self.tag:
            name, equals, value = tag.partition("=")
            if not equals:
                raise InputError(f"The tag {tag!r} has no value. Write it as NAME=VALUE, such as feature=support.")
            if tags.setdefault(name, value) != value:
                raise InputError(f"The tag {name!r} is given twice, but an entry has one value for it. Keep one.")
        return Selection(self.user, *arguments.period(self.since, self.until), arguments.tags(tags))

    def narrowing(self) -> Narrowing:
        return Narrowing(self.reason, self.file, self.q)

    @property
    def narrowed(self) -> bool:
        return any((self.since, self.until, self.user, self.tag))

    def pairs(self, **changes: Any) -> list[tuple[str, Any]]:
        """These filters with some changed, back on the first page unless that is one."""
        changed = vars(replace(replace(self, page=None), **changes))
        return [(name, it) for name, value in changed.items() for it in (value if name == "tag" else [value]) if it]

    def query(self, **changes: Any) -> str:
        return "?" + urlencode(self.pairs(**changes))

    def tagged(self, tag: str) -> str:
        others = (other for other in self.tag if other.partition("=")[0] != tag.partition("=")[0])
        return self.query(tag=(*others, tag))

    def cleared(self) -> str:
        return Filters(price_as=self.price_as, threshold=self.threshold).query()


def _whole(name: str, value: str | None, most: int) -> int | None:
    if value is not None and not (value.isdecimal() and len(value) <= len(str(most)) and 0 < int(value) <= most):
        raise InputError(f"{name} is {value!r}. It must be a whole number, from 1.")
    return None if value is None else int(value)
