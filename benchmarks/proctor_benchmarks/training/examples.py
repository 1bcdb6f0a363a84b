"""What ColGlyph learns from: passages to render as notes, and the questions that should find each."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from random import Random

from proctor.errors import InputError
from proctor.text.decoding import decode
from proctor.text.passages import split_passages
from proctor.text.terms import words

_NOTE_CHARACTERS = 680  # passages run up to a quarter longer, and one tile holds about 850
_WORD = re.compile(r"\w+(?:['’]\w+)?")
_OPENINGS = (
    *("What", "What is", "What did", "What does", "What was", "What are", "What has", "What kind of", "Which", "Who"),
    *("When did", "When was", "Where did", "Where has", "Why did"),
    *("How did", "How does", "How many", "How long", "Did"),
)
_FILLERS = (
    *("the", "a", "to", "of", "in", "for", "with", "and", "on", "at"),
    *("her", "his", "their", "about", "have", "do"),
)
_SPAN_WORDS = 22
_SHARED_WORDS = (1, 2, 2, 2, 3, 3, 3, 4, 5)
_STRAY_WORDS = (0, 0, 1, 1, 1, 2, 2, 3)
_OTHER_FORM = 0.25
_VERBATIM = 0.1


class QuestionMaker:
    """Questions made from plain text.

    A verbatim span is too easy. A real question shares a few words with its passage, often in another form, among words
    that the passage lacks; these do too.
    """

    def __init__(self, passages: Sequence[str]) -> None:
        counts = Counter(word for passage in passages for word in _WORD.findall(passage))
        self._stems = {word: stem for word in counts if (stem := next(words(word), None))}
        self._forms: dict[str, list[str]] = {}
        for word, stem in self._stems.items():
            self._forms.setdefault(stem, []).append(word)
        self._vocabulary = list(self._stems) or ["?"]
        self._cumulative = list(accumulate(counts.get(word, 1) for word in self._vocabulary))

    def make(self, passage: str, random: Random) -> str:
        every = _WORD.findall(passage) or [passage]
        start = random.randrange(max(1, len(every) - _SPAN_WORDS // 3))
        span = every[start : start + _SPAN_WORDS]
        content = [place for place, word in enumerate(span) if word in self._stems]
        if not content or random.random() < _VERBATIM:
            return " ".join(span[: random.randint(4, 8)])
        count = min(len(content), random.choice(_SHARED_WORDS))
        first = random.randrange(len(content) - count + 1)
        places = content[first : first + count] if random.random() < 0.5 else random.sample(content, count)
        chosen = [self._in_some_form(span[place], random) for place in places]
        strays = min(random.choice(_STRAY_WORDS), count)
        for stray in random.choices(self._vocabulary, cum_weights=self._cumulative, k=strays):
            chosen.insert(random.randint(0, len(chosen)), stray)
        padded = [f"{random.choice(_FILLERS)} {word}" if random.random() < 0.35 else word for word in chosen]
        return f"{random.choice(_OPENINGS)} {' '.join(padded)}?"

    def _in_some_form(self, word: str, random: Random) -> str:
        return random.choice(self._forms[self._stems[word]]) if random.random() < _OTHER_FORM else word


@dataclass(frozen=True)
class Examples:
    passages: list[str]
    given: list[list[str]] | None  # each passage's queries; None for plain text
    maker: QuestionMaker | None = None

    def query(self, passage: int, random: Random) -> str:
        if self.maker is not None:
            return self.maker.make(self.passages[passage], random)
        return random.choice((self.given or [])[passage])


def read_examples(path: Path) -> Examples:
    """A .jsonl file of {"query": …, "passage": …} lines, or any other file as plain text.

    Plain text is cut into passages of one tile, and always where two blank lines stand.
    """
    try:
        text = decode(path.read_bytes(), path.name).text
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Give a text or .jsonl file.") from error
    if path.suffix.lower() == ".jsonl":
        pairs = _pairs(text, path.name)
        examples = Examples(list(pairs), list(pairs.values()))
    else:
        passages = [passage for part in text.split("\n\n\n") for passage in split_passages(part, _NOTE_CHARACTERS)]
        examples = Examples(list(dict.fromkeys(passages)), None, QuestionMaker(passages))
    if len(examples.passages) < 2:
        raise InputError(f"{path.name} gives fewer than two passages, so none can be a negative. Give more text.")
    return examples


def _pairs(text: str, name: str) -> dict[str, list[str]]:
    """Grouped by passage, or one copy of it would be a negative for the other's query."""
    pairs: dict[str, list[str]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            pair = json.loads(line)
            query, passage = pair["query"].strip(), pair["passage"].strip()
        except (ValueError, TypeError, KeyError, AttributeError):
            query = passage = ""
        if not (query and passage):
            raise InputError(f'{name}, line {number}, is not a pair. Write it as {{"query": "…", "passage": "…"}}.')
        pairs.setdefault(passage, []).append(query)
    return pairs
