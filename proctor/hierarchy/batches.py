"""Cutting the waiting turns into batches, and choosing what is shown with each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import accumulate, takewhile

import numpy as np
from numpy.typing import NDArray

from proctor.costs.tokens import count_tokens
from proctor.hierarchy.prompts import Batch, turn_text, words_in
from proctor.storage.derived.entries import FiledEntry
from proctor.storage.derived.sessions import SessionTurn
from proctor.storage.records import VAULT, timestamp
from proctor.storage.store import Store

_MOST_TURNS = 300
_TURNS_BEFORE = 2
_ENTRY_SHARE = 0.4  # of the batch's tokens
_LEAST_ENTRY_TOKENS = 400
_LABEL_TOKENS = 5
_MOST_STRUCK = 20
_VAULT_DEPTH = 2  # a secret is shown again only if it is among a turn's nearest entries

BATCH_TOKENS = 4_000
"""Each call also pays for the instructions, the digest and some entries. At this size all stays under 3 times it."""


def waiting_batches(store: Store, owner: int) -> Iterator[Batch]:
    """Oldest first. Each is put together only when the one before it has been filed."""
    waiting = store.filing.waiting(owner)
    while waiting:
        if not (turns := _first_batch(store.filing.turns(waiting[:_MOST_TURNS]))):  # forgotten meanwhile
            waiting = waiting[_MOST_TURNS:]
            continue
        waiting = waiting[waiting.index(turns[-1].key) + 1 :]
        yield _gather(store, owner, turns)


def _first_batch(turns: list[SessionTurn]) -> list[SessionTurn]:
    """A short remainder joins it, and so needs no call of its own."""
    totals = list(accumulate(count_tokens(turn_text(turn)) for turn in turns))
    if not turns or totals[-1] <= 1.4 * BATCH_TOKENS:
        return turns
    return turns[: 1 + sum(total < BATCH_TOKENS for total in totals)]


def _gather(store: Store, owner: int, turns: list[SessionTurn]) -> Batch:
    filed, lines = store.entries.of_user(owner), store.digests.with_sources(owner)
    secret = frozenset(turn for entry in filed if entry.store == VAULT for turn in entry.turns)
    before = store.filing.turns(set(store.filing.filed_before(owner, turns[0], _TURNS_BEFORE)) - secret)
    entries = _entries_to_compare(store, owner, turns, filed)
    behind = store.filing.turns({turn for entry in entries for turn in entry.turns})
    struck = sorted((line for line in lines if line.struck), key=lambda line: line.passage.key)[-_MOST_STRUCK:]
    sources = {turn.key: turn for turn in (*behind, *before, *turns)}
    return Batch(turns, before, entries, [line for line in lines if not line.struck], struck, sources, secret)


def _entries_to_compare(
    store: Store, owner: int, turns: Sequence[SessionTurn], filed: Sequence[FiledEntry]
) -> list[FiledEntry]:
    """As many as there is room for: those made from these very turns, each turn's nearest, its next nearest, and on."""
    keys = [turn.key for turn in turns]
    vectors, asking = store.filing.entry_vectors(owner), store.filing.turn_vectors(keys)
    current = [entry for entry in filed if entry.key in vectors and _holds_after(entry, turns[0].at)]
    chosen = [entry for entry in filed if not entry.turns.isdisjoint(keys)]
    if current and (spoken := [turn for turn in turns if turn.key in asking]):
        cosines = np.array([asking[turn.key] for turn in spoken]) @ np.array([vectors[it.key] for it in current]).T
        scores = _z_scores(cosines) + _z_scores(_shared_words(spoken, current))
        for depth, places in enumerate(np.argsort(-scores, axis=1, kind="stable").T):
            nearest = (current[place] for place in places)
            chosen += [entry for entry in nearest if entry.store != VAULT or depth < _VAULT_DEPTH]
    chosen = list({entry.key: entry for entry in chosen}.values())
    room = max(_LEAST_ENTRY_TOKENS, _ENTRY_SHARE * sum(count_tokens(turn_text(turn)) for turn in turns))
    totals = accumulate(count_tokens(entry.text) + _LABEL_TOKENS for entry in chosen)
    fitting = {entry.key for entry, _ in zip(chosen, takewhile(lambda total: total <= room, totals), strict=False)}
    return [entry for entry in filed if entry.key in fitting]


def _holds_after(entry: FiledEntry, moment: datetime) -> bool:
    return entry.until is None or timestamp(entry.until) > max(timestamp(moment), timestamp(entry.since))


def _shared_words(turns: Sequence[SessionTurn], entries: Sequence[FiledEntry]) -> NDArray[np.float64]:
    """For each turn and entry. A word counts for less, the more entries have it."""
    known = [words_in(entry.text) for entry in entries]
    counts = Counter(word for held in known for word in held)
    said = [words_in(turn_text(turn)) for turn in turns]
    return np.array([[sum(counts[word] ** -0.5 for word in sorted(new & held)) for held in known] for new in said])


def _z_scores(scores: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.asarray((scores - scores.mean(axis=1, keepdims=True)) / (scores.std(axis=1, keepdims=True) + 1e-6))
