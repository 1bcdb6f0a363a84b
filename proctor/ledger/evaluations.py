"""The latest `proctor eval`, kept for the dashboard's what-if. It is numbers only, so there is nothing to forget."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from proctor.storage.database import Database
from proctor.storage.format import read_setting, write_setting


class Point(NamedTuple):
    """How one setting did."""

    budget: int
    threshold: float
    served: float  # the share of the questions that were sent their answer
    tokens: float  # this and `usd` are means over the questions
    usd: float | None


@dataclass(frozen=True)
class Evaluation:
    at: datetime
    questions: int
    points: list[Point]


def save_evaluation(database: Database, points: Sequence[Point], questions: int) -> None:
    with database.write() as connection:
        write_setting(connection, "evaluation", {"time": time.time(), "questions": questions, "points": list(points)})


def latest_evaluation(database: Database) -> Evaluation | None:
    with database.read() as connection:
        if (saved := read_setting(connection, "evaluation")) is None:
            return None
    points = [Point(*point) for point in saved["points"]]
    return Evaluation(datetime.fromtimestamp(saved["time"], UTC), saved["questions"], points)
