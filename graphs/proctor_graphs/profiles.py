"""Pinning, listing and unpinning what a user's profile holds."""

import time
from dataclasses import dataclass
from datetime import datetime

from proctor.costs.tokens import count_tokens
from proctor.errors import InputError
from proctor.ledger.entries import LedgerEntry
from proctor.retrieval.profile import Profile
from proctor.retrieval.quotes import order_said
from proctor.retrieval.withholding import is_secret
from proctor.storage.profiles import fact_id
from proctor.storage.records import NewPassage, Passage
from proctor.text.decoding import clean_text
from proctor_graphs.parts import Parts

MOST_PINNED_TOKENS = 500


@dataclass(frozen=True)
class Fact:
    """Something in a user's profile."""

    id: str
    text: str
    pinned: bool  # by the app; otherwise it is the user's own message, or a line of the manager's digest
    turn: str | None  # the id of the turn that it was said in; None for a pin
    at: datetime


def pin(parts: Parts, text: object, user: str) -> Fact:
    if not isinstance(text, str) or not (text := " ".join(clean_text(text).split())):
        raise InputError('A pin is some text, such as "Address me as Dr Reyes."')
    pinned = Fact(fact_id(text), text, pinned=True, turn=None, at=datetime.now().astimezone())
    others = [one.text for one in _profile(parts, user).pins if fact_id(one.text) != pinned.id]
    if (tokens := sum(map(count_tokens, [text[: 20 * MOST_PINNED_TOKENS], *others]))) > MOST_PINNED_TOKENS:
        raise InputError(
            f"Pins go with every recall, so a user's may hold {MOST_PINNED_TOKENS} tokens in all, and this one would "
            f"bring them to {tokens:,} or more. Shorten it, unpin another, or store it with add()."
        )
    started, passage = time.perf_counter(), NewPassage("summary", text, ())
    calls = parts.embedder.fill([passage])
    parts.store.profiles.pin(user, passage, pinned.at)
    if calls:
        parts.ledger.record(LedgerEntry("add", user, calls[0].model, calls, time.perf_counter() - started))
    return pinned


def unpin(parts: Parts, id: str, user: str) -> bool:
    if (owner := parts.store.passages.owner(user)) is None:
        return False
    held = parts.profiles.of(owner)
    lines = [line.key for line in held.digest if fact_id(line.words) == id]
    said = [one.passage.key for one in held.said if fact_id(one.passage.words) == id]
    return parts.store.digests.strike(owner.key, lines) | parts.store.profiles.unpin(owner.key, id, said)


def profile(parts: Parts, user: str) -> list[Fact]:
    held = _profile(parts, user)
    facts = [_fact(pin, None, pinned=True) for pin in held.pins]
    for line in parts.store.digests.with_sources(held.digest[0].owner) if held.digest else ():
        if not line.struck:
            facts.append(_fact(line.passage, list(line.turns.values())[-1]))
    said = (one.passage for one in held.said if max(one.lasting, one.wish) > 0.5 and not is_secret(one.passage))
    latest = {fact_id(passage.words): passage for passage in said}  # what was said twice is listed once
    return facts + [_fact(passage, passage.turn_id) for passage in sorted(latest.values(), key=order_said)]


def _profile(parts: Parts, user: str) -> Profile:
    owner = parts.store.passages.owner(user)
    return parts.profiles.of(owner) if owner else Profile()


def _fact(passage: Passage, turn: str | None, pinned: bool = False) -> Fact:
    return Fact(fact_id(passage.words), passage.words, pinned, turn, passage.at)
