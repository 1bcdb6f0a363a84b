"""Results on disk as they come, so that a run can stop anywhere and go on later."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from proctor.errors import StoreError
from proctor_benchmarks.metrics.evidence import Figures


@dataclass(frozen=True)
class Outcome:
    user: str
    question: str
    figures: Figures
    confidence: float | None
    seconds: float
    answer: str | None


class Journal:
    """One arm's outcomes and index times, a line of JSON each."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.outcomes: dict[tuple[str, str], Outcome] = {}
        self.index_seconds: dict[str, float] = {}
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a+b") as opened:
            opened.seek(0)
            written = opened.read()
            whole = written[: written.rfind(b"\n") + 1]
            opened.truncate(len(whole))  # a run that was killed may have left half a line
        for number, line in enumerate(whole.splitlines(), 1):
            try:
                self._take(json.loads(line))
            except (ValueError, TypeError) as error:
                raise StoreError(f"{file} is damaged at line {number}. Delete it to measure again.") from error

    def record(self, outcome: Outcome) -> None:
        self._append(asdict(outcome))

    def record_indexing(self, user: str, seconds: float) -> None:
        self._append({"user": user, "index_seconds": seconds})

    def _append(self, entry: dict[str, Any]) -> None:
        with self._file.open("a", encoding="utf-8") as opened:
            opened.write(json.dumps(entry) + "\n")
        self._take(entry)

    def _take(self, entry: dict[str, Any]) -> None:
        if "index_seconds" in entry:
            self.index_seconds[entry["user"]] = entry["index_seconds"]
        else:
            outcome = Outcome(**entry)
            self.outcomes[outcome.user, outcome.question] = outcome
