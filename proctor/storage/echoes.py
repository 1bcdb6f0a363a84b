"""An echo is a sentence of a reply that came from memory. It is known by provenance: what the reply was given.

Echoes are traced once, when the reply is stored. One that *took* from a passage is not recalled once that passage is
gone. One that *copied* a distinctive part of it is erased with it, which cannot be undone, so the test for that is
stricter. Words of the turn's own prompt count for neither, since the reply had them anyway.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Row, bindparam, case, exists, select, update

from proctor import forks
from proctor.costs.tokens import count_tokens
from proctor.storage import schema
from proctor.storage.change import Change, Place
from proctor.storage.database import Database, batches
from proctor.storage.records import Echo, NewPassage, NewTurn, Passage, unpack_vector
from proctor.text.credentials import credentials_in
from proctor.text.terms import identifiers, words

if TYPE_CHECKING:
    from proctor.storage.store import Store

_echoes, _passages, _pictures, _turns = schema.echoes.c, schema.passages.c, schema.pictures.c, schema.turns.c
_links, _removals = schema.derivations.c, schema.removals.c
_SENTENCE_END = re.compile(r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St))[.!?…؟।]+[\"'”’)*\]]*\s+|[。！？]+\s*|\n\s*")
_LIST_NUMBER = re.compile(r"\d{1,2}[.)] +")
_CAPITALISED = re.compile(r"(?<=[\w,] )\W{0,2}([^\W\d_a-z]\w+)")  # and not because it begins the sentence
_CODE = re.compile(r"(?!(?:19|20)\d\d$|\d+00$)(?=.*\d)(?:\d{4,}|.{6,})")  # no year or round number is one
_EXACT_FIGURE = re.compile(r"\d[\d.,]*[^05]")
_SHORT_RUN, _LONG_RUN = 3, 6  # words in a row; a short run may be a stock phrase
_REPLY = "assistant"
_MOST_BEHIND = 500  # passages that stand behind the summaries and entries which one reply was given

Spans = dict[int, set[tuple[int, int]]]  # by passage

IS_ECHO = exists().where(_echoes.passage == _passages.key)
"""Of a passage. Nothing is derived from an echo, since that would outlive the echo's source."""
HAS_ECHO = exists().where(_passages.turn == _turns.key, _echoes.passage == _passages.key).correlate(schema.turns)
"""Of a turn."""

_KEYS, _OWNERS = (bindparam(name, expanding=True, type_=schema.Key) for name in ("keys", "owners"))
_SOURCE_IS_THERE = case(  # a picture outlives its passages, which are written anew as it is read
    (_echoes.picture.is_(None), exists().where(_passages.key == _echoes.source, (_passages.owner + 0).in_(_OWNERS))),
    else_=exists().where(_pictures.key == _echoes.picture, (_pictures.owner + 0).in_(_OWNERS)),
)
_ORPHANED = select(_echoes.passage).where(_echoes.passage.in_(_KEYS), ~_SOURCE_IS_THERE)
_GIVEN = select(_turns.key, _turns.given).where(_turns.key.in_(_KEYS))
_SOURCES = select(*_passages["key", "picture", "turn", "tags", "speaker", "text"]).order_by(_passages.key.desc())
_BY_KEY = _SOURCES.where(_passages.key.in_(_KEYS))


@dataclass(frozen=True)
class Source:
    key: int
    picture: int | None
    text: str
    is_reply: bool


class _Wording:
    """A text's words in order, as they are searched: stemmed, and without stop words."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.sequence = list(words(text[found.end() :] if (found := _LIST_NUMBER.match(text)) else text))
        self.words = {*self.sequence, *identifiers(text)}
        self.names = {word: name for name in _CAPITALISED.findall(text) if name[0].isupper() for word in words(name)}
        self._runs: dict[int, set[tuple[str, ...]]] = {}

    def runs(self, length: int) -> set[tuple[str, ...]]:
        if length not in self._runs:
            self._runs[length] = set(zip(*(self.sequence[start:] for start in range(length)), strict=False))
        return self._runs[length]

    @forks.cached_property
    def statements(self) -> list[set[str]]:
        return [set(words(self.text[slice(*span)])) for span in sentences(self.text)]

    @forks.cached_property
    def credentials(self) -> list[str]:
        return credentials_in(self.text)


class Tracer:
    def __init__(self, sources: Sequence[Source], prompt: str) -> None:
        self._prompt = _Wording(prompt).words
        self._sources = [(source, _Wording(source.text)) for source in sources]
        self._holders = Counter(word for source, text in self._sources if not source.is_reply for word in text.words)

    def echoes_in(self, text: str, start: int) -> Iterator[Echo]:
        """`start` is where the reply's own words begin, after its speaker."""
        for span in sentences(text, start):
            said = _Wording(text[slice(*span)])
            for source, given in self._sources:
                if taken := (said.words - self._prompt) & given.words:
                    copied = _quotes(said, given, taken) or (not source.is_reply and self._restates(said, given, taken))
                    if copied or (not source.is_reply and self._draws_on(said, given, taken)):
                        yield Echo(source.key, source.picture, *span, copied)

    def _restates(self, said: _Wording, given: _Wording, taken: Set[str]) -> bool:
        """Not asked of an earlier reply, since replies share their stock phrases."""
        new, known = said.words - self._prompt, said.words | self._prompt
        if any(secret in said.text and not taken.isdisjoint(words(secret)) for secret in given.credentials):
            return True
        if any(map(_is_rare, self._names_from(said, taken).values())):
            return True
        was_asked = self._was_asked_about(given, said, taken)
        if was_asked and taken == new and _are_values(said, taken):  # "It's 180."
            return True
        for statement in (one for one in given.statements if len(one) > 1 and one & taken):
            if statement <= known and (was_asked or 2 * len(taken) >= len(new)):
                return True
            is_most = 3 * len(statement & known) >= 2 * len(statement)
            if is_most and (said.words <= statement or _share_a_run(said, given, _SHORT_RUN, taken)):
                return True
        return False

    def _draws_on(self, said: _Wording, given: _Wording, taken: Set[str]) -> bool:
        """It has the source's name, or its figure with the unit; or it answers from a source that was asked about."""
        figures = set(filter(_EXACT_FIGURE.fullmatch, taken))
        if _share_a_run(said, given, 2, figures) or not given.names.keys().isdisjoint(self._names_from(said, taken)):
            return True
        has_answer = any(word[0].isdigit() for word in taken) or 3 * len(taken) >= len(said.words - self._prompt)
        return has_answer and self._was_asked_about(given, said, taken)

    def _was_asked_about(self, given: _Wording, said: _Wording, taken: Set[str]) -> bool:
        asked, words_in_prompt = len(self._prompt & given.words), len(self._prompt)
        if asked == 1:
            return words_in_prompt <= (2 if _are_values(said, taken) else 1)
        return asked > 1 and 3 * asked >= words_in_prompt

    def _names_from(self, said: _Wording, taken: Set[str]) -> dict[str, str]:
        """Those that no other source has, unless the sentence has names of its own, as a title or a list would."""
        new = {word: name for word, name in said.names.items() if word not in self._prompt}
        return {word: name for word, name in new.items() if self._holders[word] == 1} if new.keys() <= taken else {}


def sentences(text: str, start: int = 0) -> list[tuple[int, int]]:
    """Spans that cover the text from `start`, each with the white space that follows it."""
    spans = []
    for end in (*(found.end() for found in _SENTENCE_END.finditer(text, start)), len(text)):
        if start < end and (end == len(text) or not _LIST_NUMBER.fullmatch(text, start, end)):
            spans.append((start, end))
            start = end
    return spans


def without_sentences(text: str, erased: Sequence[str]) -> str:
    """A passage may space a table's row otherwise than its message does, so sentences are compared by their words."""
    pieces = {tuple(words(piece)): piece.strip() for piece in erased}
    worded = [(sentence := text[slice(*span)], tuple(words(sentence))) for span in sentences(text)]
    rest = "".join(sentence for sentence, wording in worded if wording not in pieces)
    for wording in pieces.keys() - {wording for _, wording in worded}:  # part of a sentence too long for one passage
        rest = rest.replace(pieces[wording], "")
    return rest.strip()


def _quotes(said: _Wording, given: _Wording, taken: Set[str]) -> bool:
    return any(map(_CODE.fullmatch, taken)) or _share_a_run(said, given, _LONG_RUN, taken)


def _are_values(said: _Wording, taken: Set[str]) -> bool:
    return all(word[0].isdigit() or word in said.names for word in taken)


def _share_a_run(said: _Wording, given: _Wording, length: int, through: Set[str]) -> bool:
    if len(said.words & given.words) < length:
        return False
    return any(not through.isdisjoint(run) for run in said.runs(length) & given.runs(length))


def _is_rare(name: str) -> bool:
    """A tokenizer has one token for "Paris" and several for "Quedlinburg"."""
    return count_tokens(f" {name}") > 2


def echoes_among(store: "Store", passages: Iterable[Passage], owners: Collection[int]) -> set[int]:
    """The keys of the replies that took from a source which is replaced, forgotten, or not of these owners."""
    replies = [passage.key for passage in passages if _REPLY in passage.tags]
    return {key for some in batches(replies) for key in store.database.scalars(_ORPHANED, keys=some, owners=[*owners])}


def sources_of(store: "Store", passages: Iterable[Passage]) -> dict[int, set[int]]:
    """For the turn of each reply among these that was given anything, the keys of the passages that it was given."""
    if not (turns := list({passage.turn for passage in passages if _REPLY in passage.tags})):
        return {}
    return {turn: set(given) for turn, given in store.database.rows(_GIVEN, keys=turns) if given}


def trace_echoes(database: Database, turn: NewTurn) -> None:
    """Note on each reply of a new turn what it took from `turn.given`."""
    replies = [passage for passage in turn.passages if _REPLY in passage.tags]
    if not (replies and turn.given):
        return
    with database.read() as connection:
        sources, withdrawn = _read_sources(connection, turn)
    prompt = (_said(one.speaker, one.text) for one in turn.all_passages() if _REPLY not in one.tags)
    tracer = Tracer(sources, "\n".join(prompt))
    for reply in replies:
        reply.echoes = list(tracer.echoes_in(reply.text, len(f"{reply.speaker}: ")))
        # What went while the reply was being written cannot be compared with it, so all of it may have come from there.
        reply.echoes += [Echo(key, None, 0, 0, copied=False) for key in withdrawn[:1]]


def erase_sentences(change: Change, turn: int, spans: Spans) -> bool:
    """Cut these spans out of a turn's passages, and out of its messages. Returns whether any was there.

    The fingerprint stays, so that a replay of the same turn does not bring them back.
    """
    connection, erased, tokens = change.connection, list[str](), 0
    rows = connection.execute(select(schema.passages).where(_passages.key.in_(spans))).all()
    for row in rows:
        erased += [row.text[start:end] for start, end in spans[row.key]]
        rest = _rest_of(connection, row, sorted(spans[row.key]))
        change.remove_passages(_passages.key == row.key, withdrawn=True)
        if rest.text != f"{rest.speaker}:":
            change.add_passages([rest], Place(row.session, datetime.fromisoformat(row.at), turn), row.ordinal)
            tokens += count_tokens(rest.text)
        tokens -= count_tokens(row.text)
    if rows:
        messages = connection.execute(select(_turns.messages).where(_turns.key == turn)).scalar_one()
        for message in (message for message in messages if message["role"] == _REPLY):
            message["text"] = without_sentences(message["text"], erased)
        values = {"messages": [message for message in messages if message["text"]], "tokens": _turns.tokens + tokens}
        connection.execute(update(schema.turns).where(_turns.key == turn).values(values))
        change.add_history(tokens)
    return bool(rows)


def _read_sources(connection: Connection, turn: NewTurn) -> tuple[list[Source], list[int]]:
    """What was given and what that was made from; and the keys of what has been replaced or forgotten since."""
    given = {row.key: row for some in batches(turn.given) for row in connection.execute(_BY_KEY, {"keys": some})}
    derived = [row.key for row in given.values() if row.turn is None]
    links = connection.execute(select(schema.derivations).where(_links.passage.in_(derived))).all()
    behind = _passages.turn.in_(select(_links.turn).where(_links.passage.in_(derived))), _passages.kind == "dialogue"
    echoed = select(_echoes.source).where(_echoes.passage.in_(list(given)))
    rows = [*given.values(), *connection.execute(_SOURCES.where(*behind).limit(_MOST_BEHIND))]
    rows += connection.execute(_SOURCES.where(_passages.key.in_(echoed))).all()
    own = select(_turns.key).join(schema.owners).where(schema.owners.c.name == turn.user, _turns.id == turn.id)
    replaced, made = connection.scalar(own) or 0, {link.passage for link in links}
    sources = {
        row.key: Source(row.key, row.picture, _said(row.speaker, row.text), _REPLY in row.tags.split())
        for row in rows
        if row.key not in made and row.turn != replaced
    }
    missing = set(turn.given) - given.keys()
    if not missing:
        return list(sources.values()), []
    superseded = schema.superseded_passages.c  # of a picture that has been read since
    for row in connection.execute(select(schema.superseded_passages).where(superseded.passage.in_(missing))):
        sources[row.passage] = Source(row.passage, row.picture, row.text, is_reply=False)
    withdrawn = select(_removals.passage).where(_removals.passage.in_(missing), _removals.withdrawn)
    return list(sources.values()), list(connection.scalars(withdrawn))


def _rest_of(connection: Connection, row: Row[Any], cuts: Sequence[tuple[int, int]]) -> NewPassage:
    """It takes its prompt's vector, since its own would keep a trace of what is cut, and `forget` runs no model."""
    text = row.text
    for start, end in reversed(cuts):
        text = text[:start] + text[end:]
    rest = NewPassage("dialogue", text.rstrip(), tuple(row.tags.split()), speaker=row.speaker)
    prompt = select(_passages.vector).where(_passages.turn == row.turn, ~_passages.tags.contains(_REPLY))
    width = len(unpack_vector(row.vector))
    packed = connection.scalar(prompt.order_by(_passages.key).limit(1))
    rest.vector = unpack_vector(packed) if packed else np.full(width, width**-0.5, np.float32)
    columns = _echoes.source, _echoes.picture, _echoes.start, _echoes.stop, _echoes.copied
    for echo in (Echo(*found) for found in connection.execute(select(*columns).where(_echoes.passage == row.key))):
        if (echo.start, echo.stop) not in cuts:
            shift = sum(end - start for start, end in cuts if end <= echo.start)
            rest.echoes.append(replace(echo, start=echo.start - shift, stop=echo.stop - shift))
    return rest


def copies_of(connection: Connection, going: ColumnElement[bool]) -> dict[tuple[int, int], Spans]:
    """The sentences that copy the passages which are `going`: by owner and turn, then by passage."""
    copies: dict[tuple[int, int], Spans] = defaultdict(lambda: defaultdict(set))
    query = select(_passages.owner, _passages.turn, _echoes.passage, _echoes.start, _echoes.stop)
    query = query.join_from(schema.echoes, schema.passages).where(_echoes.copied)
    for link, source in ((_echoes.source, _passages.key), (_echoes.picture, _passages.picture)):
        for row in connection.execute(query.where(link.in_(select(source).where(going).correlate(None)))):
            copies[row.owner, row.turn][row.passage].add((row.start, row.stop))
    return copies


def _said(speaker: str | None, text: str) -> str:
    return text.removeprefix(f"{speaker}: ")
