"""From the manager's reply to edits. No error or log line here quotes the reply, since it may hold a secret."""

import logging
import re
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time

from proctor.costs.tokens import count_tokens
from proctor.errors import ModelError
from proctor.hierarchy.prompts import DAY, Batch, turn_text, words_in
from proctor.storage.derived.entries import FiledEntry
from proctor.storage.derived.filing import SECTIONS, DigestLine, Edits, NewEntry, NewLine
from proctor.storage.records import DIGEST, ENTRY, PROFILE, STORES, VAULT, NewPassage, timestamp
from proctor.text.credentials import credentials_in, states_credential

logger = logging.getLogger(__name__)

_LONGEST = 600  # characters
_DECORATION = re.compile(r"^\s*(?:```\w*|[-*•]\s|\d{1,3}[.)]\s)")
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
_LABEL = re.compile(r"[KD]?\d{1,9}", re.IGNORECASE)
_LABELS = rf"{_LABEL.pattern}(?:[ ,]+{_LABEL.pattern})*"
_DROP = re.compile(r"drop(?: \|)?(?P<labels>(?:[ ,]+D\d{1,9})+)", re.IGNORECASE)
_WRITE = re.compile(
    rf"(?P<digest>digest )?(?P<place>\w+) ?\|(?P<text>.+?)\| ?(?P<labels>{_LABELS})"
    rf"(?: ?\| ?(?:(?P<action>replaces|merges) (?P<target>K\d{{1,9}}|above)|from (?P<since>{DAY.pattern}))){{0,2}}",
    re.IGNORECASE,
)


@dataclass
class _Shown:
    """A turn, an entry or a digest line that the reply may cite."""

    turns: frozenset[int]
    at: datetime
    words: frozenset[str]
    users_words: frozenset[str]  # those that the user stands behind
    is_secret: bool = False  # it is in the vault, or is a turn that fed it


def read_reply(reply: str, batch: Batch, digest_tokens: int) -> Edits:
    """A line that is malformed spoils the whole reply. One that is well formed but breaks a rule is left out."""
    lines = [line for line in (" ".join(_DECORATION.sub("", line).split()) for line in reply.splitlines()) if line]
    if not lines or lines.pop().rstrip(".").upper() != "END":
        raise _unusable("does not close with END, and may have been cut short")
    reader = _Reader(batch)
    written = [match for line in lines if (match := _WRITE.fullmatch(line))]
    dropped = [match for line in lines if (match := _DROP.fullmatch(line))]
    if len(written) + len(dropped) < len(lines):
        raise _unusable('has a line that is not "store | fact | sources"')
    for match in written:
        if not match["digest"]:
            reader.add_entry(match)
    for match in written:  # once the entries have shown what is secret
        if match["digest"]:
            reader.add_line(match)
    for match in dropped:
        reader.drop(reader.labels(match))
    reader.fit_digest(digest_tokens)
    return reader.edits


class _Reader:
    def __init__(self, batch: Batch) -> None:
        self.edits, self._batch = Edits(), batch
        self._entries = {f"K{number}": entry for number, entry in enumerate(batch.entries, 1)}
        self._lines = {f"D{number}": line for number, line in enumerate(batch.lines, 1)}
        self._shown: dict[str, _Shown] = {}
        self._above: NewEntry | None = None
        for number, turn in enumerate([*batch.before, *batch.turns], 1):
            self._show(str(number), turn_text(turn), [turn.key], turn.at, turn.key in batch.secret)
        for label, entry in self._entries.items():
            self._show(label, entry.text, entry.turns, entry.at, entry.store == VAULT)
        for label, line in self._lines.items():
            held = words_in(line.passage.text)
            self._shown[label] = _Shown(frozenset(line.turns), line.passage.at, held, held)

    def labels(self, match: re.Match[str]) -> list[str]:
        labels = _LABEL.findall(match["labels"].upper())
        if not self._shown.keys() >= set(labels):
            raise _unusable("cites something that it was not shown")
        return labels

    def add_entry(self, match: re.Match[str]) -> None:
        store, text, labels = _one_of(STORES, match["place"]), _text(match["text"]), self.labels(match)
        target, merges = self._target(match), (match["action"] or "").lower() == "merges"
        cited = [self._shown[label] for label in labels]
        if states_credential(text) or (target and target.store == VAULT):
            store = VAULT
        for label in filter(str.isdigit, labels):
            self._shown[label].is_secret |= store == VAULT
        self._above = None
        restated = words_in(target.text) if isinstance(target, FiledEntry) else frozenset()
        if words_in(text).isdisjoint(restated.union(*(source.words for source in cited))):
            logger.warning("An entry was left out, since it shares no word with the turns that it cites.")
            return
        at = _latest(cited)
        passage = NewPassage("summary", text, (ENTRY, store), days=_days(text))
        new = NewEntry(passage, self._sources(text, cited), at, store, uuid.uuid4().hex, _since(match["since"], at))
        if any(entry.text == text and entry.turns >= new.turns for entry in self._batch.entries):
            return  # a turn that went back to the manager gave again what it gave before
        if isinstance(target, FiledEntry) and merges and target.key not in self.edits.removed:
            self.edits.removed.add(target.key)
            since = new.since if match["since"] else target.since
            new = replace(new, turns=new.turns | target.turns, at=target.at, since=since, lineage=target.lineage)
        elif target and not merges and not self._has_successor(target.lineage, at):
            new = replace(new, lineage=target.lineage)
        self.edits.entries.append(new)
        self._above = new

    def add_line(self, match: re.Match[str]) -> None:
        section, text, labels = _one_of(SECTIONS, match["place"]), _text(match["text"]), self.labels(match)
        cited = [self._shown[label] for label in labels]
        if fault := self._why_not_in_digest(text, cited):
            logger.warning("A line was left out of a digest, since it %s.", fault)
            return
        self.drop(labels)
        if all(line.passage.text != text for line in self._digest()):
            passage = NewPassage("summary", text, (PROFILE, DIGEST))
            self.edits.lines.append(NewLine(passage, self._sources(text, cited), _latest(cited), section))

    def drop(self, labels: Iterable[str]) -> None:
        self.edits.removed.update(self._lines[label].passage.key for label in labels if label in self._lines)

    def fit_digest(self, limit: int) -> None:
        """Past the limit, lines go from the last section, and the oldest first."""
        lines = sorted(self._digest(), key=lambda line: -SECTIONS.index(line.section))
        if (excess := sum(count_tokens(line.passage.text) for line in lines) - limit) > 0 and limit:
            logger.warning("A digest was %d tokens over its limit, and lost lines. Raise digest_tokens.", excess)
        while excess > 0:
            line = lines.pop(0)
            excess -= count_tokens(line.passage.text)
            if isinstance(line, NewLine):
                self.edits.lines = [other for other in self.edits.lines if other is not line]
            else:
                self.edits.removed.add(line.passage.key)

    def _digest(self) -> list[DigestLine | NewLine]:
        """As it stands with the edits so far, in the order written."""
        old = [line for line in self._batch.lines if line.passage.key not in self.edits.removed]
        return [*sorted(old, key=lambda line: line.passage.key), *self.edits.lines]

    def _show(self, label: str, text: str, turns: Iterable[int], at: datetime, is_secret: bool) -> None:
        behind = [self._batch.sources[key] for key in turns if key in self._batch.sources]
        said = (f"{it['speaker']} {it['text']}" for turn in behind for it in turn.messages if it["role"] == "user")
        self._shown[label] = _Shown(frozenset(turns), at, words_in(text), words_in(" ".join(said)), is_secret)

    def _target(self, match: re.Match[str]) -> FiledEntry | NewEntry | None:
        label = (match["target"] or "").upper()
        if label in ("", "ABOVE"):
            return self._above if label else None
        if label not in self._entries:
            raise _unusable("names an entry that it was not shown")
        return self._entries[label]

    def _has_successor(self, lineage: str, at: datetime) -> bool:
        """An entry that is split in two is ended by the first part. The second must not end the first."""
        return any(entry.lineage == lineage and entry.at == at for entry in self.edits.entries)

    def _why_not_in_digest(self, text: str, cited: Sequence[_Shown]) -> str | None:
        held = words_in(text)
        if any(line.passage.text.casefold() == text.casefold() for line in self._batch.struck):
            return "was struck before"
        if any(source.is_secret for source in cited) or self._tells_secret(text):
            return "may give away a secret"
        users = held & frozenset().union(*(source.users_words for source in cited))
        others = held & frozenset().union(*(source.words for source in cited)) - users
        return None if users and len(users) >= len(others) else "does not rest on the user's own words"

    def _tells_secret(self, text: str) -> bool:
        """Whether it states a credential, or has a word that the manager can only have from the vault."""
        stated = (it for turn in self._batch.turns for it in credentials_in(turn_text(turn)))
        if states_credential(text) or any(credential.strip('".') in text for credential in stated):
            return True
        vault = [entry.text for entry in self._batch.entries if entry.store == VAULT]
        vault += [entry.passage.text for entry in self.edits.entries if entry.store == VAULT]
        open_words = (source.words for source in self._shown.values() if not source.is_secret)
        secret_words = (source.words for source in self._shown.values() if source.is_secret)
        return bool((words_in(text) & words_in(" ".join(vault)) & set().union(*secret_words)).difference(*open_words))

    def _sources(self, text: str, cited: Sequence[_Shown]) -> frozenset[int]:
        """The cited turns, and enough others to account for each word taken from the prompt, for `forget` to reach."""
        turns = frozenset[int]().union(*(source.turns for source in cited))
        unexplained = words_in(text).difference(*(source.words for source in cited))
        while givers := [source for source in self._shown.values() if source.words & unexplained]:
            giver = min(givers, key=lambda it: (it.is_secret, len(it.turns - turns) / len(it.words & unexplained)))
            turns, unexplained = turns | giver.turns, unexplained - giver.words
        return turns


def _unusable(fault: str) -> ModelError:
    return ModelError(f"The manager's reply {fault}, so nothing was filed. Retry, or use a stronger manager.")


def _one_of(places: Sequence[str], place: str) -> str:
    if place.lower() not in places:
        raise _unusable("names a store or a section that does not exist")
    return place.lower()


def _text(text: str) -> str:
    if not any(map(str.isalnum, text)) or len(text) > _LONGEST or _UNSTORABLE.search(text):
        raise _unusable(f"has a fact that is empty, is not text, or is over {_LONGEST} characters long")
    text = text.strip()
    return text[1:-1] if text[0] == text[-1] == '"' and text.count('"') == 2 else text


def _latest(cited: Iterable[_Shown]) -> datetime:
    return max((source.at for source in cited), key=timestamp)


def _since(day: str | None, told: datetime) -> datetime:
    try:
        since = told.date() if day is None else date.fromisoformat(day)
    except ValueError:
        raise _unusable("gives a date that does not exist") from None
    return told if since == told.date() else datetime.combine(since, time.min, told.tzinfo)


def _days(text: str) -> tuple[int, int] | None:
    days = []
    for day in DAY.findall(text):
        with suppress(ValueError):  # an order number may look like a date
            days.append(date.fromisoformat(day).toordinal())
    return (min(days), max(days)) if days else None
