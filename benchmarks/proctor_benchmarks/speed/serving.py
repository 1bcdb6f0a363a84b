"""What an application waits for: the turns of a long thread, and the dashboard on a generated ledger."""

import math
import random
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import BaseMessage, HumanMessage
from sqlalchemy import insert

import proctor
from proctor.ledger.records import NOTHING_RELEVANT, READ_STEP
from proctor.ledger.rollups import DAY, day_of, latency_bin, rebuild_rollups
from proctor.models.chat import EncodedImage
from proctor.storage.database import Database
from proctor.storage.ledger_schema import calls, details, entries, entry_tags
from proctor.storage.store import Store
from proctor_benchmarks.faults.stand_ins import open_instant
from proctor_benchmarks.speed.rig import Figure, interleaved, noise, timing
from proctor_integrations.cli.output import tracked
from proctor_integrations.dashboard.filters import Filters
from proctor_integrations.dashboard.pages import overview_page

DAYS, USERS, FILES = 90, 1_000, 5_000
FEATURES = ("support", "search", "reports", "onboarding")

_STRETCH, _TURNS_PER_PHOTO = 40, 10
_PHOTO_SIZE = (1_600, 1_200)  # of noise, which is 1.7 MB as a JPEG
_AT_ONCE = 10_000
_READERS = {"gpt-5.6-terra": 2_000_000, "gpt-5.4": 2_500_000}  # picodollars a token
_CAPTIONER = "gpt-5.4-mini", 750_000
_DOUBTS = {"page": "page_figure", "image": "visual_detail", "chart": "chart_values", "dialogue": "long_history"}
_USAGE = ("text_tokens", "image_tokens", "cached_tokens", "output_tokens", "picos", "estimated", "model")


def thread(folder: Path, turns: int) -> Iterator[Figure]:
    """CPU time, with models that take none."""
    runs = [list(_turn_seconds(folder, turns, remembers=remembers)) for remembers in (True, False)]
    for at in range(0, turns, _STRETCH):
        names = f"turns {at + 1} to {min(at + _STRETCH, turns)}", "without memory"
        yield Figure.beside(*(timing(name, run[at : at + _STRETCH]) for name, run in zip(names, runs, strict=True)))


def _turn_seconds(folder: Path, turns: int, *, remembers: bool) -> Iterator[float]:
    """The caller keeps the thread, since a checkpointer's own cost would hide Proctor's."""
    with open_instant(folder) as memory:
        middleware = [proctor.MemoryMiddleware(memory)] if remembers else []
        agent = create_agent(GenericFakeChatModel(messages=repeat("Noted.")), middleware=middleware)
        thread: list[BaseMessage] = []
        for turn in tracked(range(turns), "Timing a thread"):
            said = f"How much did crate {turn} weigh on the night shift?"
            content: Any = said if turn % _TURNS_PER_PHOTO else [{"type": "text", "text": said}, _photo(turn).block()]
            state: Any = {"messages": [*thread, HumanMessage(content)]}
            started = time.process_time()
            thread = agent.invoke(state, {"configurable": {"user_id": "ana", "thread_id": "long"}})["messages"]
            yield time.process_time() - started
            memory.flush()


def _photo(seed: int) -> EncodedImage:
    return EncodedImage(noise(seed, _PHOTO_SIZE, "JPEG", quality=90), "image/jpeg", _PHOTO_SIZE)


def dashboard(folder: Path, rows: int, samples: int) -> Iterator[Figure]:
    month_ago, support = datetime.now(UTC) - timedelta(30), ("feature=support",)
    views = {
        "no filter": Filters(),
        "30 days": Filters(since=month_ago.date().isoformat()),
        "30 days, to the second": Filters(since=month_ago.isoformat()),
        "the busiest user": Filters(user="user-1"),
        "the commonest tag": Filters(tag=support),
        "a typical user and a tag": Filters(user="user-100", tag=support),
        "the busiest user and a tag": Filters(user="user-1", tag=support),
    }
    with closing(Store(folder)) as store:
        _fill_ledger(store.database, rows)
        for view, filters in views.items():
            yield from interleaved({view: partial(overview_page, store)}, [filters] * (1 + samples))


def _fill_ledger(database: Database, rows: int) -> None:
    """Four in five are questions, a quarter of which need no memory. Traffic grows, and user-1 has a tenth of it."""
    chance, now = random.Random(0), time.time()
    with database.write() as connection:
        for start in tracked(range(0, rows, _AT_ONCE), f"Writing {rows:,} entries"):
            made = [
                _entry(chance, place + 1, now - DAYS * DAY * (1 - _share_of_time(place / rows)))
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
    text = chance.randint(20, 60) if is_idle else chance.randint(300, 1000)
    picture = chance.choice((425, 765, 765, 1105))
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
