"""The ranking: a weighted sum of each passage's features, read as the log-odds that it holds the answer."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from proctor.retrieval.intents import WEIGHTS, Intent
from proctor.retrieval.matching import Matcher, Query, Scores, standardised, unit_of
from proctor.retrieval.mentions import Mentions
from proctor.retrieval.search import Pool
from proctor.storage.records import Passage, timestamp
from proctor.text.dates import Period, find_dates
from proctor.text.terms import term_id, words

Mask = NDArray[np.bool_]
Features = dict[str, Scores]
Weights = Mapping[str, float]

_LEADS = 5
_FURTHER = 0.7  # what is left of a neighbour's match, one turn further off
_ELSEWHERE = 0.3  # neighbours count fully in a chat, and feedback among messages to an assistant; elsewhere, this much
_LATEST, _EACH_EARLIER = 3.0, 0.85  # what the last turn counts for in a recap, against one of a named day
_dates_in = lru_cache(maxsize=4_096)(find_dates)


@dataclass(frozen=True)
class Ranked:
    passage: Passage
    score: float  # the chance that it is the one that holds the answer
    named: bool = False  # the message gives its file or page


@cache
def shipped_weights() -> dict[str, Weights]:
    """For "passages" and for "pictures"."""
    weights: dict[str, Weights] = json.loads((WEIGHTS / "ranking.json").read_text(encoding="utf-8"))
    return weights


def chances(features: Features, weights: Weights) -> Scores:
    logits: Scores = np.sum([weights[name] * column for name, column in features.items()], axis=0)
    odds = np.exp(logits - logits.max())
    return np.asarray(odds / odds.sum())


def rank(pool: Pool, features: Features, weights: Weights, mentions: Mentions) -> list[Ranked]:
    """Best first, after a page or picture that is named beyond doubt."""
    exact = {file.key for file in mentions.files if file.exact}
    ranked = [
        Ranked(passage, score, passage.picture in pool.named_pages or (passage.file in exact and not passage.page))
        for passage, score in zip(pool.passages, chances(features, weights).tolist(), strict=True)
    ]
    return sorted(ranked, key=lambda item: (not item.named, -item.score))


def features_of(
    pool: Pool, query: Query, intent: Intent, mentions: Mentions, lasting: Scores, telling: Scores
) -> Features:
    """A column for each weight. `lasting` and `telling` are the chances that a user says such a thing in a passage."""
    passages, matcher = pool.passages, Matcher(pool.passages)
    meaning, match = matcher.by_meaning(query), matcher.by_both(query).clip(min=0)
    units = _numbered(map(unit_of, passages))
    like_best, words_of_best = _feedback(passages, matcher, matcher.roughly(query))
    in_chat = _in_chat(passages)
    before, after = _of_neighbours(passages, match)
    by_neighbours, by_feedback = _mixed(in_chat), _mixed(~in_chat & _tagged(passages, "user"))
    about_user = intent.recall + intent.gather + intent.upcoming
    in_time = _of_named_time(pool, intent, mentions.periods)
    strong = meaning.clip(min=0) ** 2
    is_picture = _column(passage.kind in ("image", "chart") or "figure" in passage.tags for passage in passages)
    named = {file.key: 1.0 if file.exact else 0.5 for file in mentions.files}
    return {
        "meaning": meaning,
        "words": matcher.by_words(query) / 5,
        "like everything": standardised(matcher.vectors @ matcher.vectors.mean(axis=0)),  # hubness
        "words of its turn or page": _coverage(units, matcher, query),
        "other hits in its turn or page": np.sqrt((np.bincount(units, strong)[units] - strong).clip(min=0)),
        "turn before": before * by_neighbours,
        "turn after": after * by_neighbours,
        "session or file": _best_of(_numbered(passage.file or -passage.session for passage in passages), match),
        "meaning of the best hits": like_best * by_feedback,
        "words of the best hits": words_of_best * by_feedback,
        "asks": _column(passage.text.endswith(("?", "？", "؟")) for passage in passages) * in_chat,
        "tells": telling,
        "lasting, for a request": lasting * intent.personal * (1 + meaning.clip(min=0) / 2),
        "a reply, if the user's life is asked about": _tagged(passages, "assistant") * about_user * (in_time < 0.5),
        "a reply to a hit, if it is not": _of_prompts(passages, match) * (1 - about_user),
        "a later photo of a batch": _later_in_batch(passages),
        "a picture, for a visual question": is_picture * (intent.visual + intent.which_picture),
        "named speaker": _by_named_speaker(passages, query),
        "named file": _column(named.get(passage.file or 0, 0.0) for passage in passages),
        "named time": in_time,
    }


def _column(values: Iterable[float]) -> Scores:
    return np.fromiter(values, dtype=np.float64)


def _tagged(passages: Sequence[Passage], tag: str) -> Mask:
    return np.array([tag in passage.tags for passage in passages])


def _in_chat(passages: Sequence[Passage]) -> Mask:
    """Whether its session is a chat, where an answer is a turn of its own, and not a run of whole exchanges."""
    speakers = Counter(turn for turn, _ in {(one.turn, one.speaker) for one in passages if one.speaker})
    of_exchanges = {passage.session for passage in passages if speakers[passage.turn] > 1}
    return np.array([passage.session not in of_exchanges for passage in passages])


def _mixed(applies: Mask) -> Scores:
    return np.where(applies, 1.0, _ELSEWHERE)


def _numbered(groups: Iterable[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(group, len(numbers)) for group in groups]


def _best_of(groups: list[int], scores: Scores) -> Scores:
    best = np.full(len(groups), -np.inf)
    np.maximum.at(best, groups, scores)
    return best[groups]


def _coverage(groups: list[int], matcher: Matcher, query: Query) -> Scores:
    counts = np.zeros((len(groups), len(query.terms)))
    np.add.at(counts, groups, matcher.counts(query.terms))
    return standardised((counts[groups] > 0) @ _column(query.terms.values()))


def _of_neighbours(passages: Sequence[Passage], match: Scores) -> tuple[Scores, Scores]:
    """An answer seldom repeats the words of its subject, which the turn before it names."""
    are_said = np.array([passage.position is not None and passage.kind != "page" for passage in passages])
    places = np.array([(passage.session << 32) + (passage.position or 0) for passage in passages])
    turns, turn_of = np.unique(places, return_inverse=True)
    best = np.zeros(len(turns))
    np.maximum.at(best, turn_of, match * are_said)

    def beside(step: int) -> Scores:
        found = np.searchsorted(turns, places + step).clip(max=len(turns) - 1)
        return np.asarray(best[found] * (turns[found] == places + step) * are_said)

    return np.maximum(beside(-1), _FURTHER * beside(-2)), np.maximum(beside(1), _FURTHER * beside(2))


def _of_prompts(passages: Sequence[Passage], match: Scores) -> Scores:
    """For a reply, how well the message that it answers matches."""
    prompts: dict[int | None, float] = {}
    for passage, score in zip(passages, match.tolist(), strict=True):
        if "user" in passage.tags:
            prompts[passage.turn] = max(score, prompts.get(passage.turn, 0.0))
    return _column(prompts.get(one.turn, 0.0) if "assistant" in one.tags else 0.0 for one in passages)


def _later_in_batch(passages: Sequence[Passage]) -> Scores:
    """Of several photos that were sent together, the first is most often the one that matters."""
    firsts = {one.turn: one.file for one in sorted(passages, key=lambda one: -(one.file or 0)) if one.kind == "image"}
    return _column(one.kind == "image" and one.file != firsts[one.turn] for one in passages)


def _feedback(passages: Sequence[Passage], matcher: Matcher, rough: Scores) -> tuple[Scores, Scores]:
    """Pseudo-relevance feedback: likeness to the best hits, by meaning and by rare words.

    What the user said after a hit counts double, since a change is seldom told in the words of the question.
    """
    leads = np.argsort(-rough, kind="stable")[:_LEADS]
    shares = np.exp(rough[leads] - rough.max()) / np.exp(rough[leads] - rough.max()).sum()
    turns, times = _column(one.turn or -one.key for one in passages), _column(timestamp(one.at) for one in passages)
    are_users = _tagged(passages, "user")
    centred = matcher.vectors - matcher.vectors.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-6)
    by_meaning, by_words = np.zeros(len(passages)), np.zeros(len(passages))
    for lead, share in zip(leads.tolist(), shares.tolist(), strict=True):
        if not (others := turns != turns[lead]).any():
            continue
        weight = share * (others + (others & are_users & (times >= times[lead])))
        by_meaning[others] += weight[others] * standardised((centred @ centred[lead])[others])
        said = [passages[row] for row in {lead, *np.flatnonzero(~others & are_users).tolist()}]
        holds = matcher.counts({term for passage in said for term in passage.terms[:, 0].tolist()}) > 0
        by_words += weight * are_users * np.log1p(4 * holds @ (1 / (holds.sum(axis=0) - 1).clip(min=1)))
    return by_meaning, by_words


def _by_named_speaker(passages: Sequence[Passage], query: Query) -> Scores:
    people = {one.speaker for one in passages if one.speaker and one.speaker.lower() not in one.tags}  # no bare role
    named = {person for person in people if any(term_id(word) in query.terms for word in words(person))}
    return _column(passage.speaker in named for passage in passages)


def _of_named_time(pool: Pool, intent: Intent, periods: Sequence[Period]) -> Scores:
    if periods:
        return _column(max(_overlap(passage, period) for period in periods) for passage in pool.passages)
    latest = {turn: _LATEST * intent.recent * _EACH_EARLIER**place for place, turn in enumerate(pool.latest)}
    return _column(latest.get(passage.turn or 0, 0.0) for passage in pool.passages)


def _overlap(passage: Passage, asked: Period) -> float:
    """1 if it was said on the very day, or speaks of it. The longer either stretch is, the less."""
    said, spanned = passage.at.date(), Period(*map(date.fromordinal, passage.days))
    spoken = _dates_in(passage.text, said) if spanned.overlaps(asked) and spanned.end > spanned.start else [spanned]
    lengths = [(one.end - one.start).days for one in (Period(said, said), *spoken) if one.overlaps(asked)]
    return float((1 + max(min(lengths), (asked.end - asked.start).days)) ** -0.2) if lengths else 0.0
