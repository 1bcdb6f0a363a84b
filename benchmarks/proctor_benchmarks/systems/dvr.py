"""VizoMem's DVR: the raw history as notes, found by ColGlyph alone, and sent with no text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from proctor.ingest.images import encode_image
from proctor.models.vectors import late_interaction
from proctor.results import AttachedImage
from proctor.storage.records import Vector
from proctor.visual.notes import Note, encode_note, pack_pages
from proctor.visual.typesetter import PageStyle
from proctor_benchmarks.cases import Query, Turn
from proctor_benchmarks.systems.catalog import pictures_of
from proctor_benchmarks.systems.proctor import ProctorSystem
from proctor_benchmarks.systems.protocol import Context, Setup

_BUDGET_PER_NOTE = 500  # two notes at the default budget, which is near the paper's 2,683 tokens


@dataclass(frozen=True)
class _Page:
    note: Note
    vectors: Vector
    align: float


class Dvr:
    """It reuses the notes in Proctor's store, and draws the last, partly filled page that Proctor leaves as text."""

    def __init__(self, setup: Setup) -> None:
        self._proctor = ProctorSystem(replace(setup, reader=None))  # so that notes are made whatever the reader
        self._engine, self._encoder = self._proctor.engine, self._proctor.engine.encoders.note
        self._typesetter = self._engine.pixels.typesetter(PageStyle())
        self._pages = lru_cache(maxsize=None)(self._read_pages)
        self._image = lru_cache(maxsize=64)(self._draw)
        self.reused = False

    def remember(self, user: str, turns: Sequence[Turn]) -> None:
        self._proctor.remember(user, turns)
        self._proctor.memory.flush(retry=True)  # which encodes the notes
        self.reused = self._proctor.reused
        self._pages.cache_clear()
        self._image.cache_clear()

    def recall(self, user: str, query: Query, budget: int) -> Context:
        if not (pages := self._pages(user)):
            return Context("")
        asked = self._encoder.encode_query(query.text)
        scores = late_interaction(asked, [page.vectors for page in pages], [page.align for page in pages])
        best = (-scores).argsort()[: max(1, budget // _BUDGET_PER_NOTE)].tolist()
        return Context("", images=[self._image(user, place) for place in best], escalated=True)

    def close(self) -> None:
        self._proctor.close()

    def _read_pages(self, user: str) -> list[_Page]:
        store = self._engine.store
        if (owner := store.passages.owner(user)) is None:
            return []
        notes = {note.key: Note(**note.surrogate) for note in pictures_of(store, owner.key, notes=True)}
        pages = [_Page(notes[key], *seen) for key, seen in store.pictures.vectors(notes, self._encoder.name).items()]
        rest = [turn for turn in store.notes.waiting_turns(owner.key, 10_000) if self._typesetter.can_draw(turn.text)]
        for note, _ in pack_pages([turn for turn in rest if turn.text], self._typesetter):
            pages.append(_Page(note, *encode_note(note, self._typesetter.draw(note.lines), self._encoder)))
        return pages

    def _draw(self, user: str, place: int) -> AttachedImage:
        note = self._pages(user)[place].note
        image = self._typesetter.draw(note.lines)
        data, mime = encode_image(image)
        return AttachedImage(None, "note", f"note {place + 1}", None, data, mime, image.size, turns=tuple(note.turns))
