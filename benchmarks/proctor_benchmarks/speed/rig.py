"""What the measures share: seeded dialogue and files, an embedder that takes no time, and fair timing."""

import io
import itertools
import random
import resource
import sys
import textwrap
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from multiprocessing import get_context
from typing import TypeVar

import numpy as np
from langchain_core.embeddings import Embeddings
from PIL import Image, ImageDraw, ImageFilter

from proctor_integrations.cli.output import tracked

T = TypeVar("T")

USER = "user-0"  # the first, whom the questions are about

_COMMON_WORDS = "the I and to a of that it you was in my for we is on with so but have at this they be not".split()  # noqa: SIM905
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_VOCABULARY_SIZE = 30_000
_SESSION_TURNS = (10, 70)
_TOPIC_WORDS = 12
_ON_TOPIC = 0.15  # the share of a session's words that come from its topic
_START = datetime(2023, 1, 1, 9, tzinfo=UTC)
_WORDINGS = (
    "What did I say about {words}?",
    "When did we talk about {words}?",
    "Remind me what happened with the {words}.",
    "Who mentioned {words}?",
    "What did I say about {words} in {at:%B %Y}?",
)


@dataclass(frozen=True)
class Turn:
    user: str
    id: str
    session: str
    at: datetime
    role: str
    text: str


@dataclass(frozen=True)
class Question:
    text: str
    turn: str  # the id of the turn whose words it uses


class InstantEmbeddings(Embeddings):
    """The sum of a random vector for each word, so that texts which share words lie close together."""

    def __init__(self) -> None:
        self.size = 384
        self._rows = np.random.default_rng(0).standard_normal((8_192, self.size), dtype=np.float32)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        rows = [zlib.crc32(word.encode()) % len(self._rows) for word in _content_words(text)]
        vector: list[float] = self._rows[rows or [0]].sum(axis=0).tolist()
        return vector


def dialogue(user: str, seed: int) -> Iterator[Turn]:
    """One user's turns, without end: a session a day, each with a topic of its own."""
    rng, (vocabulary, zipf) = random.Random(f"{seed} {user}"), _vocabulary()

    def sentence(topic: list[str]) -> str:
        words = rng.choices(vocabulary, cum_weights=zipf, k=rng.randint(5, 18))
        return " ".join(rng.choice(topic) if rng.random() < _ON_TOPIC else word for word in words).capitalize() + "."

    for day in itertools.count():
        topic = rng.sample(vocabulary[200:5_000], _TOPIC_WORDS)
        for place in range(rng.randint(*_SESSION_TURNS)):
            text = " ".join(sentence(topic) for _ in range(rng.randint(1, 4)))
            at, role = _START + timedelta(days=day, minutes=place), "assistant" if place % 2 else "user"
            yield Turn(user, f"turn-{day}-{place}", f"session-{day}", at, role, text)


def history(users: int, turns_each: int, seed: int) -> Iterator[Turn]:
    """The users take turns, so that each one's rows lie scattered through the store, as they do in service."""
    dialogues = [itertools.islice(dialogue(f"user-{number}", seed), turns_each) for number in range(users)]
    return itertools.chain.from_iterable(zip(*dialogues, strict=True))


def questions(turns: int, count: int, seed: int) -> list[Question]:
    """Each takes a few words, rare or common, from one of the first user's turns. One in five names a month."""
    rng, asked = random.Random(seed), []
    for wording, turn in zip(itertools.cycle(_WORDINGS), rng.choices(list(history(1, turns, seed)), k=count)):
        words = list(dict.fromkeys(_content_words(turn.text)))
        chosen = " ".join(rng.sample(words, min(4, len(words))))
        asked.append(Question(wording.format(words=chosen, at=turn.at), turn.id))
    return asked


def draw_photo(rng: random.Random, size: tuple[int, int]) -> bytes:
    """Soft, overlapping colours with no words, which take the path of a photo: OCR finds nothing, then a caption."""
    image = Image.new("RGB", (1600, 1200), "skyblue")
    pen = ImageDraw.Draw(image)
    for _ in range(60):
        pen.circle((rng.randrange(1600), rng.randrange(1200)), rng.randint(40, 300), fill=tuple(rng.randbytes(3)))
    data = io.BytesIO()
    image.filter(ImageFilter.GaussianBlur(12)).resize(size).save(data, "JPEG")
    return data.getvalue()


def noise(seed: int, size: tuple[int, int], format: str, **options: int) -> bytes:
    data = io.BytesIO()
    Image.frombytes("RGB", size, random.Random(seed).randbytes(size[0] * size[1] * 3)).save(data, format, **options)
    return data.getvalue()


def text_pdf(pages: int, lines_on_a_page: int = 30, seed: int = 0) -> bytes:
    lines = (line for turn in dialogue(USER, seed) for line in textwrap.wrap(turn.text, 90))
    kids = " ".join(f"{4 + 2 * page} 0 R" for page in range(pages))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {pages}/Kids[{kids}]/MediaBox[0 0 600 800]/Resources<</Font<</F 3 0 R>>>>>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for page in range(pages):
        shown = " ".join(f"({line})'" for line in itertools.islice(lines, lines_on_a_page))
        content = f"BT /F 10 Tf 13 TL 50 750 Td {shown} ET"
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {5 + 2 * page} 0 R>>")
        objects.append(f"<</Length {len(content)}>>\nstream\n{content}\nendstream")
    parts = ["%PDF-1.4\n", *(f"{number} 0 obj\n{body}\nendobj\n" for number, body in enumerate(objects, 1))]
    *offsets, end = itertools.accumulate(map(len, parts))
    table = f"xref\n0 {len(parts)}\n0000000000 65535 f \n" + "".join(f"{at:010} 00000 n \n" for at in offsets)
    return "".join([*parts, table, f"trailer\n<</Size {len(parts)}/Root 1 0 R>>\nstartxref\n{end}\n%%EOF\n"]).encode()


def _content_words(text: str) -> list[str]:
    return [word for piece in text.lower().split() if len(word := piece.strip(".?:")) > 4]


@cache
def _vocabulary() -> tuple[list[str], list[float]]:
    """Made-up words after the commonest real ones, and the cumulative weights that Zipf's law gives their ranks."""
    spellings = ["".join(syllables) for syllables in itertools.product(_SYLLABLES, repeat=3)]
    vocabulary = _COMMON_WORDS + random.Random(0).sample(spellings, _VOCABULARY_SIZE)
    return vocabulary, list(itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))


@dataclass(frozen=True)
class Figure:
    name: str
    value: float  # of a timing, the median
    unit: str = ""
    p95: float | None = None
    against: str | None = None
    reference: float | None = None
    ratio: float | None = None

    def beside(self, other: "Figure") -> "Figure":
        return replace(self, against=other.name, reference=other.value, ratio=self.value / other.value)


def timing(name: str, seconds: Sequence[float]) -> Figure:
    median, p95 = np.percentile(seconds, [50, 95]) * 1000
    return Figure(name, float(median), "ms", float(p95))


def interleaved(
    actions: Mapping[str, Callable[[T], object]], inputs: Sequence[T], clock: Callable[[], float] = time.perf_counter
) -> list[Figure]:
    """Time every action on each input before the next, so that a slow spell falls on all of them alike.

    The first input is not timed, since it loads models and modules. The actions take turns to go first, since whichever
    follows another finds the processor's caches changed.
    """
    names = list(actions)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for done, item in enumerate(tracked(inputs, f"Timing {names[0]}")):
        for name in names[done % len(names) :] + names[: done % len(names)]:
            started = clock()
            actions[name](item)
            seconds[name].append(clock() - started)
    return [timing(name, samples[1:]) for name, samples in seconds.items()]


def own_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(max_workers=1, mp_context=get_context("spawn"))


def peak_memory(name: str, who: int = resource.RUSAGE_SELF) -> Figure:
    unit = 1 if sys.platform == "darwin" else 1024
    return Figure(f"peak memory, {name}", resource.getrusage(who).ru_maxrss * unit / 1e6, "MB")
