"""One question: what it was sent, and why. The ledger holds only keys, so what was forgotten since cannot be shown."""

import base64
import io
from collections.abc import Collection
from dataclasses import dataclass

from proctor.costs.usage import Call
from proctor.errors import ProctorError
from proctor.ingest.pdf import PdfReader
from proctor.ledger.questions import Question, read_question
from proctor.models.geometry import Box
from proctor.retrieval.recipes import Recipe, replay, with_keys
from proctor.storage.provenance import owners_of
from proctor.storage.records import Passage
from proctor.storage.store import Store
from proctor.visual.overflow import set_out
from proctor.visual.pixels import Pixels
from proctor.visual.typesetter import PageStyle

_LARGEST_SIDE = 512  # an export holds the pictures of a hundred questions
_FORGOTTEN = "Forgotten or replaced since"
_IN_VAULT = "Hidden: it is, or may be, in the vault"


@dataclass(frozen=True)
class Match:
    source: str  # or why it cannot be shown
    text: str | None
    was_sent: bool
    shared_by: str | None = None


@dataclass(frozen=True)
class Attachment:
    caption: str
    url: str | None = None
    transcript: str | None = None  # of a note


@dataclass(frozen=True)
class Sent:
    rung: str | None  # None for the recall itself, and otherwise what the agent asked for afterwards
    text: str
    attachments: list[Attachment]
    forgotten: int  # how many of its passages are no longer stored
    hidden: int


@dataclass(frozen=True)
class Trace:
    question: Question
    tags: dict[str, str]
    judge: list[tuple[str, float | str]]
    sent: list[Sent]
    passages: list[Match]
    pictures: list[Match]
    calls: list[Call]


class _Visible:
    """A trace's keys as what the store holds now, or as the reason why they cannot be shown."""

    def __init__(self, store: Store, passages: Collection[int], pictures: Collection[int]) -> None:
        self._passages: dict[int, Passage | str] = {}
        self._pictures: dict[int | None, Passage | str] = {}
        self.users: dict[int, str] = {}  # several, if the question read shared memories
        for owner in owners_of(store.database, list(passages), list(pictures)):
            if (user := store.passages.owner_by_key(owner)) is None:
                continue
            hidden, self.users[owner] = store.entries.hidden_passages(owner), user.name
            found = store.passages.as_they_were(owner, list(passages))
            for first in store.passages.of_pictures(owner, {*pictures, *(it.picture or 0 for it in found)}, 1):
                self._pictures[first.picture] = _IN_VAULT if first.key in hidden else first
            for passage in found:  # a picture's earlier text has a key of its own
                is_hidden = passage.key in hidden or self.picture(passage.picture) == _IN_VAULT
                self._passages[passage.key] = _IN_VAULT if is_hidden else passage

    def passage(self, key: int) -> Passage | str:
        return self._passages.get(key, _FORGOTTEN)

    def picture(self, key: int | None) -> Passage | str:
        """Its first passage."""
        return self._pictures.get(key, _FORGOTTEN)


class Traces:
    def __init__(self, store: Store) -> None:
        self._store, self._pdfs = store, PdfReader()
        self._pixels = Pixels(store.blobs, self._pdfs)

    def read(self, id: int) -> Trace | None:
        if (logged := read_question(self._store.database, id)) is None:
            return None
        question, trace = logged.question, logged.trace
        recipes = [*([(None, trace["recipe"])] if "recipe" in trace else []), *trace.get("later", [])]
        ranked, looks = ([key for key, _ in trace.get(name, [])] for name in ("reranked", "looks"))
        passages, pictures = _keys_in([recipe for _, recipe in recipes])
        attached = {key for _, recipe in recipes for key, _ in recipe["pictures"]}
        # What a forgotten user was sent from a shared memory would tell what they asked.
        wanted = ({*passages, *ranked}, {*pictures, *looks}) if question.user else ((), ())
        visible = _Visible(self._store, *wanted)

        def match(found: Passage | str, was_sent: bool) -> Match:
            if isinstance(found, str):
                return Match(found, None, was_sent)
            user = visible.users[found.owner]
            return Match(_source(found), found.text, was_sent, None if user == question.user else user)

        return Trace(
            question=question,
            tags=logged.tags,
            judge=trace.get("judge", []),
            sent=[self._sent(rung, recipe, visible) for rung, recipe in recipes],
            passages=[match(visible.passage(key), key in passages) for key in ranked],
            pictures=[match(visible.picture(key), key in attached) for key in looks],
            calls=logged.calls,
        )

    def close(self) -> None:
        self._pdfs.close()

    def _sent(self, rung: str | None, recipe: Recipe, visible: _Visible) -> Sent:
        hidden = {key for key in _keys_in([recipe])[0] if visible.passage(key) == _IN_VAULT}
        sent = replay(self._store, recipe, list(visible.users), hidden)
        attachments = [self._picture(visible.picture(key), clip, recipe["side"]) for key, clip in recipe["pictures"]]
        drawn = [found for found in map(visible.passage, recipe["note"]) if isinstance(found, Passage)]
        attachments += self._notes(drawn, len(recipe["note"]) - len(drawn))
        withheld = sum(key in hidden for key, _ in recipe["passages"])
        return Sent(rung, sent.text, attachments, sent.missing - withheld, withheld)

    def _picture(self, first: Passage | str, clip: Box | None, side: int) -> Attachment:
        if isinstance(first, str):
            return Attachment(first)
        key = first.picture or 0
        if (picture := self._store.pictures.get(first.owner, [key]).get(key)) is None:
            return Attachment(_FORGOTTEN)
        caption, jpeg = f"{_source(first)}, cropped" if clip else _source(first), io.BytesIO()
        try:
            self._pixels.load(picture, min(side or _LARGEST_SIDE, _LARGEST_SIDE), clip).convert("RGB").save(
                jpeg, "JPEG"
            )
        except ProctorError as error:
            return Attachment(f"{caption}. {error}")
        caption += f", sent at up to {side:,} pixels" if side else ""
        return Attachment(caption, _data_url(jpeg.getvalue(), "image/jpeg"))

    def _notes(self, drawn: list[Passage], absent: int) -> list[Attachment]:
        caption = f"The note, less {absent} of its messages, which are forgotten or hidden" if absent else "The note"
        if not drawn:
            return [Attachment(caption)] if absent else []
        typesetter = self._pixels.typesetter(PageStyle())
        pages = ((page.draw(typesetter), page.note.lines) for page in set_out(drawn, typesetter))
        return [Attachment(caption, _data_url(image.data, image.mime), "\n".join(lines)) for image, lines in pages]


def _keys_in(recipes: list[Recipe]) -> tuple[set[int], set[int]]:
    """Of the passages, and of the pictures."""
    passages, pictures = set[int](), set[int]()

    def noting(keys: set[int], key: int) -> int:
        keys.add(key)
        return key

    for recipe in recipes:
        with_keys(recipe, lambda key: noting(passages, key), lambda key: noting(pictures, key))
    return passages, pictures


def _data_url(data: bytes, mime: str) -> str:
    return f"data:{mime};base64,{base64.b64encode(data).decode()}"


def _source(passage: Passage) -> str:
    if passage.name is None:
        return f"{'Message' if passage.kind == 'dialogue' else passage.kind.capitalize()}, {passage.at:%d %b %Y}"
    return f"{passage.name}, page {passage.page}" if passage.page else passage.name
