"""What is still readable in a request. Images are read by OCR, at the size that the provider would keep."""

import hashlib
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from langchain_core.messages import BaseMessage
from PIL import Image

from proctor.costs.images import image_rule
from proctor.models.ocr import Ocr
from proctor_benchmarks.history.methods import Methods, images_in
from proctor_benchmarks.history.threads import Fact, PlantedThread

_ANY_SIDE = 65_535
_GAP = r"[^.]{0,40}?"


@dataclass(frozen=True)
class Score:
    """`tokens` is the mean for a thread; the rest are totals."""

    method: str
    tokens: int
    facts_readable: int
    facts: int
    pictures_kept: int
    pictures: int


class Eyes:
    """`cache` is a folder for what has been read, by content."""

    def __init__(self, ocr: Ocr, price_as: str, cache: Path) -> None:
        self._ocr, self._rule, self._cache = ocr, image_rule(price_as), cache

    def read(self, data: bytes) -> str:
        image = Image.open(io.BytesIO(data)).convert("RGB")
        size = self._rule.fit(*image.size, _ANY_SIDE)
        saved = self._cache / f"{hashlib.sha256(f'{self._ocr.name} {size}'.encode() + data).hexdigest()}.txt"
        if not saved.exists():
            text = " ".join(box.text for box in self._ocr.read(image.resize(size, Image.Resampling.LANCZOS)))
            self._cache.mkdir(parents=True, exist_ok=True)
            saved.with_suffix(".part").write_text(text, encoding="utf-8")
            saved.with_suffix(".part").replace(saved)
        return saved.read_text(encoding="utf-8")


def score(name: str, methods: Methods, threads: Sequence[PlantedThread], eyes: Eyes) -> Score:
    sent = [methods.by_name()[name](thread.messages) for thread in threads]
    found = [_found(thread, messages, eyes) for thread, messages in zip(threads, sent, strict=True)]
    return Score(
        method=name,
        tokens=round(mean(map(methods.tokens, sent))),
        facts_readable=sum(facts for facts, _ in found),
        facts=sum(len(thread.facts) for thread in threads),
        pictures_kept=sum(pictures for _, pictures in found),
        pictures=sum(len(thread.charts) for thread in threads),
    )


def is_readable(fact: Fact, text: str) -> bool:
    """Every letter and digit must be right. A chart's labels may come between two lines of one sentence."""
    return bool(re.search(rf"{fact.depot}{_GAP}holds{_GAP}(?<!\d){fact.count}(?!\d)", text, re.IGNORECASE))


def _found(thread: PlantedThread, sent: Sequence[BaseMessage], eyes: Eyes) -> tuple[int, int]:
    """A chart is kept if it is sent unchanged, or if its title can be read in another image."""
    images = images_in(sent)
    seen = " ".join(eyes.read(data) for data in images if data not in thread.charts.values())
    text = " ".join([seen, *(message.text for message in sent)])
    pictures = sum(data in images or name.lower() in seen.lower() for name, data in thread.charts.items())
    return sum(is_readable(fact, text) for fact in thread.facts), pictures
