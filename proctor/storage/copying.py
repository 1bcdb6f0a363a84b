"""Which sentences of a reply took something from the passages that it was given.

A sentence that *took* from a passage is not recalled once that passage is gone. One that *copied* a distinctive part
of it is erased with it, which cannot be undone, so the test for that is stricter. Words of the turn's own prompt
count for neither, since the reply had them anyway.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise

from proctor.costs.tokens import count_tokens
from proctor.storage.records import Echo
from proctor.text.credentials import credentials_in
from proctor.text.terms import identifiers, words

_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St))[.!?…؟।]+[\"'”’)*\]]*\s+|[。！？]+\s*|\n\s*")
_CAPITALISED = re.compile(r"(?<=[\w,:] )\W{0,2}([^\W\d_a-z]\w+)")  # and not because it begins the sentence
_CODE = re.compile(r"(?!(?:19|20)\d\d$|\d+00$)(?=.*\d)(?:\d{4,}|.{6,})")  # no year or round number is one
_RUN, _RUN_FROM_A_REPLY = 3, 6  # words in a row that make a copy; replies share stock phrases, so theirs is longer


@dataclass(frozen=True)
class Source:
    key: int
    picture: int | None
    text: str
    is_reply: bool


class _Wording:
    """A text's words in order, as they are searched: stemmed, and without stop words."""

    def __init__(self, text: str) -> None:
        self.text, self.sequence = text, list(words(text))
        self.words = {*self.sequence, *identifiers(text)}
        self.names = {word: name for name in _CAPITALISED.findall(text) if name[0].isupper() for word in words(name)}

    def runs(self, length: int) -> set[tuple[str, ...]]:
        return set(zip(*(self.sequence[start:] for start in range(length)), strict=False))


class Tracer:
    def __init__(self, sources: Sequence[Source], prompt: str) -> None:
        self._prompt = _Wording(prompt).words
        self._sources = [(source, _Wording(source.text)) for source in sources]
        self._holders = Counter(word for source, text in self._sources if not source.is_reply for word in text.words)

    def echoes_in(self, text: str, start: int) -> Iterator[Echo]:
        """`start` is where the reply's own words begin, after its speaker."""
        for span in sentences(text, start):
            said = _Wording(text[slice(*span)])
            new = said.words - self._prompt
            for source, given in self._sources:
                if taken := new & given.words:
                    names = [name for word, name in said.names.items() if word in taken and self._holders[word] == 1]
                    names = [] if source.is_reply else names
                    copied = self._copies(said, given, taken, source.is_reply) or any(map(_is_rare, names))
                    if copied or names or (not source.is_reply and self._draws_on(said, given, taken)):
                        yield Echo(source.key, source.picture, *span, copied)

    def _copies(self, said: _Wording, given: _Wording, taken: Set[str], from_reply: bool) -> bool:
        length = _RUN_FROM_A_REPLY if from_reply else _RUN
        if any(map(_CODE.fullmatch, taken)) or _share_a_run(said, given, length, taken):
            return True
        if from_reply:
            return False
        if any(secret in said.text and not taken.isdisjoint(words(secret)) for secret in credentials_in(given.text)):
            return True
        new, known = said.words - self._prompt, said.words | self._prompt
        if len(known & given.words) < 2:
            return False
        is_value = all(word[0].isdigit() or word in said.names for word in taken)
        if said.words <= given.words or (taken == new and is_value):  # "Your dog's name is Biscuit."
            return True
        # It gives back a whole statement, or completes one that the prompt began.
        statements = (set(words(given.text[slice(*span)])) for span in sentences(given.text))
        whole = (one for one in statements if len(one) > 1 and one <= known and one & taken)
        return any(one & self._prompt or 2 * len(taken) >= len(new) for one in whole)

    def _draws_on(self, said: _Wording, given: _Wording, taken: Set[str]) -> bool:
        """It has a figure with its unit, or its answer comes from a passage on the prompt's subject."""
        figures = {word for word in taken if word[0].isdigit()}
        asked = len(self._prompt & given.words)
        is_on_subject = asked > 1 or 2 * asked > len(self._prompt)
        is_the_answer = bool(figures) or 3 * len(taken) >= len(said.words - self._prompt)
        return (is_on_subject and is_the_answer) or _share_a_run(said, given, 2, figures)


def sentences(text: str, start: int = 0) -> list[tuple[int, int]]:
    """Spans that cover the text from `start`, each with the white space that follows it."""
    ends = [found.end() for found in _SENTENCE_END.finditer(text, start)]
    return [(begin, end) for begin, end in pairwise([start, *ends, len(text)]) if begin < end]


def without_sentences(text: str, erased: Sequence[str]) -> str:
    """A passage may space a table's row otherwise than its message does, so sentences are compared by their words."""
    pieces = {tuple(words(piece)): piece.strip() for piece in erased}
    worded = [(sentence := text[slice(*span)], tuple(words(sentence))) for span in sentences(text)]
    rest = "".join(sentence for sentence, wording in worded if wording not in pieces)
    for wording in pieces.keys() - {wording for _, wording in worded}:  # part of a sentence too long for one passage
        rest = rest.replace(pieces[wording], "")
    return rest.strip()


def _share_a_run(said: _Wording, given: _Wording, length: int, through: Set[str]) -> bool:
    if len(said.words & given.words) < length:
        return False
    return any(not through.isdisjoint(run) for run in said.runs(length) & given.runs(length))


def _is_rare(name: str) -> bool:
    """A tokenizer has one token for "Paris" and several for "Quedlinburg"."""
    return count_tokens(f" {name}") > 2
