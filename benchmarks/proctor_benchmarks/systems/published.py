"""The published methods that Proctor grew from, built on what its indexing wrote."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from sqlalchemy import select

from proctor.costs.prices import PriceList
from proctor.ingest.images import encode_image
from proctor.ingest.surrogate import Surrogate
from proctor.models.chat import ChatClient
from proctor.models.vectors import Vectors, late_interaction
from proctor.results import AttachedImage
from proctor.storage import schema
from proctor.storage.database import batches
from proctor.storage.records import StoredPicture, Vector
from proctor.storage.store import Store
from proctor.visual.notes import Note, encode_note, pack_pages
from proctor.visual.typesetter import PageStyle
from proctor_benchmarks.cases import Query, Turn
from proctor_benchmarks.metrics.answers import read
from proctor_benchmarks.systems import chunks as chunking
from proctor_benchmarks.systems.chunks import Attacher, CachedEmbeddings, Chunk, Visual
from proctor_benchmarks.systems.proctor import ProctorSystem
from proctor_benchmarks.systems.protocol import Answered, Context, Quote, Setup
from proctor_graphs.assembly import LOCAL_VISION_MODEL

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"  # the boosts would swamp the narrow range of e5's cosines

_BUDGET_PER_NOTE = 1_000  # two notes at the default budget, which is near VizoMem's 2,683 tokens
_KEPT, _POOL = 15, 90
_MOST_IMAGES, _MOST_PAGES = 10, 6
_PAGE_SIDE = 1_584  # a letter page at 144 DPI
_IMAGE_NAME = re.compile(r"img_\d+|\w+\.(?:jpe?g|png|webp|gif)\b", re.IGNORECASE)
# The paper asks a model for its modality flags. These words stand in for that call.
_CUES = {
    "image": r"photo|pic(ture)?s?\b|image|img_|screenshot|colou?r|look(s|ed)? like|wearing|visible",
    "chart": r"chart|graph|plot|diagram|axis|bars?\b|trend|table",
    "page": r"pdf|document|report|paper|manual|page|slide",
    "number": r"how (many|much)|value|percent|number|total|highest|lowest|average|difference",
    "file name": r"(which|find|show)( \w+){0,2} (photo|picture|image)|file ?name",
}
_BOOSTS = {"image": 0.20, "chart": 0.15, "page": 0.25}
_EVASIVE = re.compile(r"^\W*$|does not hold|(do not|don't|cannot|can't) (know|tell|see|find)|no information", re.I)


class M3Proctor(ProctorSystem):
    """M3Exam's recipe (arXiv 2606.07402): cosine, fixed modality boosts, and a draft to judge.

    Its captions and chart transcriptions are Proctor's. It lacks the paper's session summaries, which a model writes.
    """

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._embeddings = CachedEmbeddings(EMBEDDER, setup.cache)
        self._reader = ChatClient(setup.reader or LOCAL_VISION_MODEL, PriceList())
        self._attacher = Attacher(setup, _PAGE_SIDE)
        self._turns: dict[str, dict[str, Turn]] = {}
        self._indexes: dict[str, tuple[list[Chunk], Vectors]] = {}

    def remember(self, user: str, turns: Sequence[Turn]) -> None:
        super().remember(user, turns)
        self.reused = True  # its slow work is Proctor's
        self._turns.setdefault(user, {}).update((turn.id, turn) for turn in turns)
        chunks = list(_chunks(self.engine.store, user, self._turns[user]))
        self._indexes[user] = chunks, self._embeddings.passages([chunk.text for chunk in chunks])

    def recall(self, user: str, query: Query, budget: int) -> Context:
        """With no draft to judge, it escalates only where the question alone foretells that it would."""
        bias, kept = self._retrieve(user, query.text)
        context = chunking.as_context(chunking.within(budget, kept))
        escalates = _names_two_images(query.text) or {"chart", "number"} <= bias
        return self._with_images(context, kept) if escalates else context

    def ask(self, user: str, query: Query, budget: int) -> Answered:
        bias, kept = self._retrieve(user, query.text)
        context = chunking.as_context(chunking.within(budget, kept))
        answer = read(self._reader, query, context)
        if not _falls_short(draft := Answered(answer.text, context, answer.usage), query.text, bias):
            return draft
        answer = read(self._reader, query, context := self._with_images(context, kept))
        return Answered(answer.text, context, draft.usage + answer.usage)

    def close(self) -> None:
        self._embeddings.close()
        self._attacher.close()
        super().close()

    def _retrieve(self, user: str, question: str) -> tuple[set[str], list[Chunk]]:
        bias = {name for name, cue in _CUES.items() if re.search(rf"\b(?:{cue})", question, re.IGNORECASE)}
        if user not in self._indexes:
            return bias, []
        chunks, vectors = self._indexes[user]
        boosts = {kind: boost for kind, boost in _BOOSTS.items() if kind in bias}
        cosines = vectors @ self._embeddings.query(question)
        places = chunking.ranked(cosines)[:_POOL]
        places.sort(key=lambda place: -cosines[place] - boosts.get(chunks[place].quotes[0].kind, 0.0))
        pool = [chunks[place] for place in places]
        kept = pool[:_KEPT]
        if len({chunk.session for chunk in kept}) == 1:
            kept += [chunk for chunk in pool if chunk.session != kept[0].session][:1]
        named = {name: chunk for chunk in reversed(pool + chunks) if (name := chunk.quotes[0].name)}
        leading = [chunk for name, chunk in named.items() if name.casefold() in question.casefold()]
        return bias, list(dict.fromkeys(leading + kept))

    def _with_images(self, context: Context, kept: list[Chunk]) -> Context:
        visuals = list(dict.fromkeys(visual for chunk in kept for visual in chunk.visuals))
        surplus = [visual for visual in visuals if visual.page][_MOST_PAGES:]
        shown = [visual for visual in visuals if visual not in surplus][:_MOST_IMAGES]
        return replace(context, images=[*map(self._attacher.attach, shown)], escalated=True)


def _chunks(store: Store, user: str, turns: dict[str, Turn]) -> Iterator[Chunk]:
    if (owner := store.passages.owner(user)) is None:
        return
    for turn in turns.values():
        yield from chunking.dialogue_chunks(turn)
    files = {(turn.id, file.name): file for turn in turns.values() for file in turn.files}
    for picture in _pictures_of(store, owner.key):
        if picture.turn_id is None or (file := files.get((picture.turn_id, picture.name))) is None:
            continue
        turn, surrogate = turns[picture.turn_id], Surrogate(**picture.surrogate)
        if picture.page is None:
            rows = surrogate.lines if picture.kind == "chart" else []
            described = "\n".join(filter(None, [surrogate.title, file.caption, surrogate.caption, *rows]))
            quote = Quote(chunking.caption_line(file, described), turn.id, picture.kind, file.name)
            yield Chunk(chunking.date_of(turn), (quote,), (Visual(turn.id, file),), turn.session)
        elif surrogate.text.strip():
            yield from chunking.page_chunks(turn, file, picture.page, f"{surrogate.caption}\n{surrogate.text}".strip())


def _names_two_images(question: str) -> bool:
    return len(set(_IMAGE_NAME.findall(question))) >= 2


def _falls_short(draft: Answered, question: str, bias: set[str]) -> bool:
    return (
        bool(_EVASIVE.search(draft.text))
        or _names_two_images(question)
        or ("file name" in bias and not _IMAGE_NAME.search(draft.text))
        or ("chart" in bias and bool(re.search(r"\d", re.sub(r"\[\d+\]", "", draft.text))))
        or ("image" in bias and _words(draft.text).isdisjoint(_words(draft.context.text)))
    )


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


@dataclass(frozen=True)
class _Page:
    note: Note
    vectors: Vector
    align: float


class Dvr(ProctorSystem):
    """VizoMem's DVR: the raw history as notes, found by ColGlyph alone, and sent with no text.

    It reuses any notes in Proctor's store, and draws and encodes the rest.
    """

    def __init__(self, setup: Setup) -> None:
        super().__init__(replace(setup, reader=None))  # so that notes are made whatever the reader
        self._encoder = self.engine.encoders.note
        self._typesetter = self.engine.pixels.typesetter(PageStyle())
        self._pages = lru_cache(maxsize=None)(self._read_pages)
        self._image = lru_cache(maxsize=64)(self._draw)

    def remember(self, user: str, turns: Sequence[Turn]) -> None:
        super().remember(user, turns)
        self._pages.cache_clear()
        self._image.cache_clear()

    def recall(self, user: str, query: Query, budget: int) -> Context:
        if not (pages := self._pages(user)):
            return Context("")
        asked = self._encoder.encode_query(query.text)
        scores = late_interaction(asked, [page.vectors for page in pages], [page.align for page in pages])
        best = (-scores).argsort()[: max(1, budget // _BUDGET_PER_NOTE)].tolist()
        return Context("", images=[self._image(user, place) for place in best], escalated=True)

    def _read_pages(self, user: str) -> list[_Page]:
        store = self.engine.store
        if (owner := store.passages.owner(user)) is None:
            return []
        notes = {note.key: Note(**note.surrogate) for note in _pictures_of(store, owner.key, notes=True)}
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


def _pictures_of(store: Store, owner: int, *, notes: bool = False) -> list[StoredPicture]:
    """The pictures and pages that were shared, or else the notes."""
    pictures = schema.pictures.c
    with store.database.read() as connection:
        shared = select(pictures.key).where(pictures.owner == owner, (pictures.kind == "note") == notes)
        keys = list(connection.scalars(shared.order_by(pictures.key)))
    found = {key: picture for some in batches(keys) for key, picture in store.pictures.get(owner, some).items()}
    return [found[key] for key in keys]
