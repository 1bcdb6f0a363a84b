"""A generated ledger of any size, for timing what reads it. No figure in it was measured."""

import math
import random
import time
from typing import Any

from sqlalchemy import func, insert, select

from proctor.ledger.records import NOTHING_RELEVANT, READ_STEP
from proctor.ledger.rollups import DAY, day_of, latency_bin, rebuild_rollups
from proctor.storage.database import Database
from proctor.storage.ledger_schema import calls, details, entries, entry_tags

DAYS, USERS, FILES = 90, 1_000, 5_000
FEATURES = ("support", "search", "reports", "onboarding")

_AT_ONCE = 10_000
_READERS = {"gpt-5.6-terra": 2_000_000, "gpt-5.4": 2_500_000}  # picodollars a token
_CAPTIONER = "gpt-5.4-mini", 750_000
_DOUBTS = {"page": "page_figure", "image": "visual_detail", "chart": "chart_values", "dialogue": "long_history"}
_USAGE = ("text_tokens", "image_tokens", "cached_tokens", "output_tokens", "picos", "estimated", "model")


def fill_ledger(database: Database, rows: int, seed: int = 0) -> None:
    """Four in five are questions, a quarter of which need no memory. Traffic grows, and user-1 has a tenth of it."""
    chance, now = random.Random(seed), time.time()
    with database.write() as connection:
        last = connection.scalar(select(func.max(entries.c.key))) or 0
        for start in range(0, rows, _AT_ONCE):
            made = [
                _entry(chance, last + place + 1, now - DAYS * DAY * (1 - _share_of_time(place / rows)))
                for place in range(start, min(start + _AT_ONCE, rows))
            ]
            connection.execute(insert(entries), made)
            connection.execute(insert(calls), [_call(entry) for entry in made])
            tags = [{"entry": entry["key"], "name": "feature", "value": _skewed(chance, FEATURES)} for entry in made]
            connection.execute(insert(entry_tags), tags)
            if asked := [{"entry": entry["key"], "trace": {}} for entry in made if entry["is_query"]]:
                connection.execute(insert(details), asked)
        rebuild_rollups(connection)


def _share_of_time(share_of_rows: float) -> float:
    return math.sqrt(0.25 + 2 * share_of_rows) - 0.5


def _skewed(chance: random.Random, choices: tuple[str, ...]) -> str:
    return choices[int(len(choices) * chance.random() ** 2)]


def _entry(chance: random.Random, key: int, when: float) -> dict[str, Any]:
    is_query, confidence = chance.random() < 0.8, round(chance.random() ** 0.55, 4)
    is_idle = is_query and chance.random() < 0.25
    escalated, modality = is_query and not is_idle and confidence < 0.5, _skewed(chance, tuple(_DOUBTS))
    model, rate = (reader := _skewed(chance, tuple(_READERS)), _READERS[reader]) if is_query else _CAPTIONER
    text, picture = (
        chance.randint(20, 60) if is_idle else chance.randint(300, 1000),
        chance.choice((425, 765, 765, 1105)),
    )
    image, latency = picture if escalated or not is_query else 0, chance.lognormvariate(5.2 if escalated else 3.4, 0.4)
    decision = {
        "tier": "visual" if escalated else "text",
        "rung": "picture" if escalated else "pins" if is_idle else "text",
        "reason": _DOUBTS[modality] if escalated else NOTHING_RELEVANT if is_idle else "text_sufficient",
        "modality": "none" if is_idle else modality,
        "confidence": confidence,
        "threshold": 0.5,
        "latency_bin": latency_bin(latency),
        "token_picos": rate,
        "file": int(FILES ** chance.random()) if escalated else None,
    }
    return {
        "key": key,
        "time": when,
        "day": day_of(when),
        "operation": "recall" if is_query else "index",
        "is_query": is_query,
        "user": f"user-{int((USERS + 1) ** chance.random())}",
        "latency_ms": latency,
        **dict(zip(_USAGE, (text, image, 0, 0, (text + image) * rate, is_query, model), strict=True)),
        **(decision if is_query else dict.fromkeys(decision)),
        "evidence_tokens": text * is_query,
        "image_tokens_if_escalated": picture * is_query,
        "image_tokens_if_all_attached": picture * chance.randint(1, 3) * (is_query and not is_idle),
        "tokens_if_filled": 1_000 * is_idle,
        "history_tokens": chance.randint(2_000, 20_000) * is_query,
    }


def _call(entry: dict[str, Any]) -> dict[str, Any]:
    step = READ_STEP if entry["is_query"] else "caption"
    return {"entry": entry["key"], "step": step, "seconds": 0.0, **{name: entry[name] for name in _USAGE}}
