"""Chosen passages as the text that a model reads: in the order said, under headings that give date and source.

A line that begins with "[" or "(" is Proctor's own. A line of stored text begins with its speaker or with "> ", so
nothing that was stored can pass for a heading, or for someone else's words.
"""

import json
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby

from proctor.results import Evidence
from proctor.retrieval.exchanges import is_same_message, role_of
from proctor.storage.provenance import TABLE, Provenance
from proctor.storage.records import DIGEST, ENTRY, PINNED, Passage, timestamp

MOST_DAYS = 12  # that are listed for a repeat
GAP = "[...]"
MISSING = "[forgotten or replaced]"

_PROFILE_HEADINGS = {PINNED: "Pinned by the app", DIGEST: "Digest of the user, from all they said up to {day}"}
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")  # strftime would follow the host's locale
_PLAIN_NAME, _PLAIN_SPEAKER = re.compile(r"[\w./@+-]+"), re.compile(r"\w[\w .'-]*")
_SLOT = re.compile(r"\{(\w+):(-?\d+)\}")
_VALIDITY = re.compile(r" \([a-z \d-]+\)$")  # an entry's dates, which change with later entries
_MOST_NAMES = 3


@dataclass(frozen=True)
class Quote:
    passage: Passage
    score: float
    repeats: tuple[Passage, ...] = ()  # earlier passages with the same words, which are not quoted again
    starts_late: bool = False  # its message begins in another passage
    stops_early: bool = False


@dataclass(frozen=True)
class Quoter:
    """Writes a layout: the text with a slot, such as {quote:12}, in place of each thing that was stored."""

    provenance: Provenance = field(default_factory=Provenance)
    attached: Sequence[int] = ()  # the pictures that go with the text, so that their headings say so

    def lay_out(self, quotes: Sequence[Quote]) -> tuple[str, list[Evidence]]:
        """The evidence keeps the order of `quotes`."""
        sections, evidence, named = [], {}, set[str]()
        for number, (_, grouped) in enumerate(groupby(sorted(quotes, key=_place), lambda q: source_of(q.passage)), 1):
            group = list(grouped)
            lines = [quote.passage for quote in group if DIGEST in quote.passage.tags]  # dated by the latest
            head = max(lines, key=lambda line: line.at.date(), default=group[0].passage)
            pieces = [self.heading(head, number), *self._table_notes(group, quotes, named)]
            for before, quote, after in zip([None, *group], group, [*group[1:], None], strict=False):
                pieces += self._lines(quote, before, after)
                evidence[quote.passage.key] = self._evidence(quote, number, _goes_on(before, quote))
            sections.append("".join(pieces))
        return "\n".join(sections), [evidence[quote.passage.key] for quote in quotes]

    def heading(self, passage: Passage, number: int) -> str:
        if profile := _profile_part(passage):
            return f"[{number}] {_PROFILE_HEADINGS[profile].format(day=passage.at.date())}"
        words = [f"[{number}]", day_of(passage.at.date())]
        if passage.file:
            words.append(f"{{name:{passage.key}}}" + (f" page {passage.page}" if passage.page else ""))
        elif passage.kind != "dialogue":
            words.append("entry" if ENTRY in passage.tags else "summary")
        if passage.picture in self.attached:
            words.append(f"(attached image {self.attached.index(passage.picture) + 1})")
        if passage.owner in self.provenance.shared:
            words.append(f"(shared from {{user:{passage.key}}})")
        return " ".join(words)

    def fill(self, layout: str, passages: Mapping[int, Passage]) -> str:
        """The text that a layout stands for. A slot whose passage is not given says so."""
        return _SLOT.sub(lambda slot: self._stored(slot[1], passages.get(int(slot[2]))) or MISSING, layout)

    def _table_notes(self, group: Sequence[Quote], quotes: Sequence[Quote], named: set[str]) -> Iterator[str]:
        """Each table is named once, so that a model can query it, and it is said if rows are missing."""
        for key in (quote.passage.key for quote in group):
            if key in self.provenance.tables and (table := str(self.provenance.tables[key])) not in named:
                named.add(table)
                yield f"\n(table {{table:{key}}})"
        if (file := group[0].passage.file) and any(TABLE in quote.passage.tags for quote in group):
            quoted = sum(quote.passage.file == file and TABLE in quote.passage.tags for quote in quotes)
            if quoted < self.provenance.table_sizes.get(file, 0):
                yield "\n(only some of its rows are quoted)"

    def _lines(self, quote: Quote, before: Quote | None, after: Quote | None) -> Iterator[str]:
        """`before` and `after` are what stands beside it under the same heading."""
        passage, key = quote.passage, quote.passage.key
        if before and _goes_on(before, quote):
            yield "\n> " if "\n" in before.passage.text + passage.text else " "
            yield f"{{words:{key}}}"
        else:
            is_apart = before and passage.turn and not follows(before.passage, passage)
            if (is_apart or quote.starts_late) and not (before and before.stops_early):
                yield f"\n{GAP}"
            yield f"\n{{quote:{key}}}" if passage.kind == "dialogue" else f"\n> {{words:{key}}}"
        if ENTRY in passage.tags:
            yield passage.text.removeprefix(_stored_text(passage))
        if quote.stops_early and not (after and _goes_on(quote, after)):
            yield f"\n{GAP}"
        if (repeats := _repeats(quote)) and not (after and _is_part(after, quote) and _repeats(after) == repeats):
            yield repeats
        ends_turn = passage.kind == "dialogue" and not (after and after.passage.turn == passage.turn)
        if ends_turn and self.provenance.file_names.get(passage.turn):
            yield f"\n(sent with {{files:{key}}})"

    def _stored(self, what: str, passage: Passage | None) -> str:
        if passage is None:
            return ""
        match what:
            case "files":
                names = [_name(name) for name in self.provenance.file_names.get(passage.turn, ())]
                more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
                return ", ".join(names[:_MOST_NAMES]) + more
            case "table":
                return " ".join(str(self.provenance.tables.get(passage.key, "")).split())
            case "name":
                return _name(passage.name or "")
            case "user":
                return _name(self.provenance.users.get(passage.owner, ""))
        words = "\n> ".join(line for line in _stored_text(passage).splitlines() if line.strip())
        return words if what == "words" else speaker_label(passage) + words

    def _evidence(self, quote: Quote, source: int, goes_on: bool) -> Evidence:
        passage = quote.passage
        return Evidence(
            turn=passage.turn_id,
            kind=passage.kind,
            name=passage.name,
            page=passage.page,
            text=self._stored("words" if goes_on else "quote", passage),
            score=round(quote.score, 4),
            at=passage.at,
            source=source,
            user=self.provenance.users.get(passage.owner),
        )


def day_of(day: date) -> str:
    return f"{_WEEKDAYS[day.weekday()]} {day.isoformat()}"


def slots_in(layout: str) -> list[int]:
    return [int(key) for _, key in _SLOT.findall(layout)]


def with_slots(layout: str, keys: Mapping[int, int]) -> str:
    return _SLOT.sub(lambda slot: f"{{{slot[1]}:{keys[int(slot[2])]}}}", layout)


def source_of(passage: Passage) -> Hashable:
    """What stands under one heading."""
    return _profile_part(passage) or (passage.owner, passage.at.date(), passage.kind, passage.file, passage.picture)


def order_said(passage: Passage) -> tuple[float, ...]:
    within_turn = passage.file or 0, passage.page or 0, passage.ordinal
    return timestamp(passage.at), passage.session, passage.position or 0, *within_turn, passage.key


def follows(before: Passage, after: Passage) -> bool:
    """Whether `after` is the next passage of the same turn or file, or opens the next turn."""
    position = before.position or 0
    steps = (position, before.ordinal + 1), (position + 1, 0)
    return before.session == after.session and (after.position, after.ordinal) in steps


def speaker_label(passage: Passage) -> str:
    """Whatever name a reply or a tool goes by, it cannot pass for the user."""
    if passage.kind != "dialogue" or not passage.speaker:
        return ""
    name = passage.speaker if _PLAIN_SPEAKER.fullmatch(passage.speaker) else _quoted(passage.speaker)
    role = role_of(passage) or name.lower()
    is_clear = role == name.lower() or (role == "user" and name.lower() not in ("assistant", "tool", "system"))
    return f"{name}: " if is_clear else f"{name} ({role}): "


def _repeats(quote: Quote) -> str:
    """A reply's count would only say again what its prompt's says."""
    if not quote.repeats or "assistant" in quote.passage.tags:
        return ""
    days = sorted({one.at.date().isoformat() for one in (quote.passage, *quote.repeats)})
    listed = ", ".join(days) if len(days) <= MOST_DAYS else f"{days[0]} to {days[-1]}"
    return f"\n({'sent' if quote.passage.file else 'said'} {len(quote.repeats) + 1} times: {listed})"


def _is_part(after: Quote, quote: Quote) -> bool:
    return bool(quote.passage.file) or is_same_message(quote.passage, after.passage)


def _goes_on(before: Quote | None, quote: Quote) -> bool:
    return bool(before and is_same_message(before.passage, quote.passage) and follows(before.passage, quote.passage))


def _place(quote: Quote) -> tuple[float, ...]:
    """The pins, then the digest, then the rest."""
    if profile := _profile_part(quote.passage):
        return (list(_PROFILE_HEADINGS).index(profile),)
    return len(_PROFILE_HEADINGS), *order_said(quote.passage)


def _profile_part(passage: Passage) -> str | None:
    return next((tag for tag in _PROFILE_HEADINGS if tag in passage.tags), None)


def _stored_text(passage: Passage) -> str:
    return _VALIDITY.sub("", passage.text) if ENTRY in passage.tags else passage.words


def _name(name: str) -> str:
    return name if not name or _PLAIN_NAME.fullmatch(name) else _quoted(name)


def _quoted(name: str) -> str:
    return json.dumps(" ".join(name.split()), ensure_ascii=False)
