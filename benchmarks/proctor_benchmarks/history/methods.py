"""Ways to send a long thread, and what is still readable in each. Images are read by OCR, at the size that is kept."""

import base64
import hashlib
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, wrap_model_call
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from PIL import Image

import proctor
from proctor.costs.images import image_rule
from proctor.costs.tokens import count_tokens
from proctor.models.chat import ChatClient
from proctor.models.ocr import Ocr
from proctor.text.terms import words
from proctor_benchmarks.history.threads import Fact, PlantedThread

Messages = list[BaseMessage]
Summarise = Callable[[str, int], str]

_FRAME = 4  # tokens around each message
_SUMMARY_SHARE = 0.5
_ANY_SIDE = 65_535
_GAP = r"[^.]{0,40}?"


class Methods:
    def __init__(self, budget: int, price_as: str, summarise: Summarise) -> None:
        self._budget, self._price_as, self._summarise = budget, price_as, summarise

    def by_name(self) -> dict[str, Callable[[Messages], Messages]]:
        return {
            "full history": list,
            "reset": self.reset,
            "sliding window": self.window,
            "text summary": self.summary,
            "canvases": self.canvases,
        }

    def tokens(self, messages: Sequence[BaseMessage]) -> int:
        rule = image_rule(self._price_as)
        calls = [f"{call['name']} {call['args']}" for one in messages for call in getattr(one, "tool_calls", ())]
        text = sum(map(count_tokens, [*(message.text for message in messages), *calls]))
        images = sum(rule.tokens(*Image.open(io.BytesIO(data)).size) for data in images_in(messages))
        return round(text * rule.text_factor) + images + _FRAME * len(messages)

    def reset(self, messages: Messages) -> Messages:
        """Starts afresh whenever the next turn would pass the budget."""
        kept: Messages = []
        used = 0
        for turn in _turns(messages):
            cost = self.tokens(turn)
            kept, used = (kept + turn, used + cost) if used + cost <= self._budget else (turn, cost)
        return kept

    def window(self, messages: Messages, share: float = 1.0) -> Messages:
        """As many of the latest messages as fit, and no result without its call."""
        start, room = len(messages), self._budget * share
        while start and (room := room - self.tokens(messages[start - 1 : start])) >= 0:
            start -= 1
        while start < len(messages) and messages[start].type == "tool":
            start += 1
        return messages[start:]

    def summary(self, messages: Messages) -> Messages:
        recent = self.window(messages, 1 - _SUMMARY_SHARE)
        older = "\n".join(message.text for message in messages[: len(messages) - len(recent)])
        room = int((self._budget - self.tokens(recent) - _FRAME) / image_rule(self._price_as).text_factor)
        return [HumanMessage(self._summarise(older, room)), *recent] if older else recent

    def canvases(self, messages: Messages) -> Messages:
        sent: Messages = []

        @wrap_model_call
        def record(request: ModelRequest[Any], handler: object) -> AIMessage:
            sent.extend(request.messages)
            return AIMessage("")

        middleware: list[Any] = [proctor.CanvasMiddleware(self._budget, price_as=self._price_as), record]
        state: Any = {"messages": messages}
        create_agent(GenericFakeChatModel(messages=iter(())), middleware=middleware).invoke(state)
        return sent


def extract(text: str, room: int) -> str:
    """The sentences with the rarest words, in their order. It knows nothing of what was planted."""
    sentences = list(dict.fromkeys(re.split(r"(?<=[.!?])\s+", text)))
    counts = Counter(word for sentence in sentences for word in set(words(sentence)))

    def rarity(sentence: str) -> float:
        return sum(math.log(len(sentences) / counts[word]) for word in set(words(sentence))) / max(len(sentence), 1)

    chosen = set()
    for sentence in sorted(sentences, key=rarity, reverse=True):
        if (room := room - count_tokens(f" {sentence}")) < 0:
            break
        chosen.add(sentence)
    return " ".join(sentence for sentence in sentences if sentence in chosen)


def by_model(client: ChatClient) -> Summarise:
    def summarise(text: str, room: int) -> str:
        instruction = f"Summarise this conversation in at most {room // 2} words. Keep names and numbers."
        summary = client.complete("summarise", [text], system=instruction).text
        while count_tokens(summary) > room:
            summary = summary[: len(summary) * 19 // 20]
        return summary

    return summarise


def images_in(messages: Sequence[BaseMessage]) -> list[bytes]:
    blocks: list[Any] = [block for message in messages for block in message.content_blocks]
    return [base64.b64decode(block["base64"]) for block in blocks if block["type"] == "image"]


def _turns(messages: Messages) -> Iterator[Messages]:
    starts = [place for place, message in enumerate(messages) if message.type == "human"]
    for start, stop in zip(starts, [*starts[1:], len(messages)], strict=True):
        yield messages[start:stop]


@dataclass(frozen=True)
class Score:
    """`tokens` is the mean for a thread; the rest are totals."""

    method: str
    tokens: int
    facts_readable: int
    facts: int
    pictures_kept: int
    pictures: int


class CachedOcr:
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


def score(name: str, methods: Methods, threads: Sequence[PlantedThread], ocr: CachedOcr) -> Score:
    """A chart is kept if it is sent unchanged, or if its title can be read in another image."""
    tokens, facts, pictures = [], [], []
    for thread in threads:
        sent = methods.by_name()[name](thread.messages)
        images = images_in(sent)
        seen = " ".join(ocr.read(data) for data in images if data not in thread.charts.values())
        text = " ".join([seen, *(message.text for message in sent)])
        tokens.append(methods.tokens(sent))
        facts += [is_readable(fact, text) for fact in thread.facts]
        pictures += [data in images or title.lower() in seen.lower() for title, data in thread.charts.items()]
    return Score(name, round(mean(tokens)), sum(facts), len(facts), sum(pictures), len(pictures))


def is_readable(fact: Fact, text: str) -> bool:
    """Every letter and digit must be right. A chart's labels may come between two lines of one sentence."""
    return bool(re.search(rf"{fact.depot}{_GAP}holds{_GAP}(?<!\d){fact.count}(?!\d)", text, re.IGNORECASE))
