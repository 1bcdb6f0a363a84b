"""The M3Proctor recipe of the M3Exam paper (arXiv 2606.07402): cosine, fixed modality boosts, and a draft to judge.

Its captions, chart transcriptions and summaries are the ones in Proctor's store, so the two differ only in the query.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from proctor.costs.prices import PriceList
from proctor.ingest.surrogate import Surrogate
from proctor.models.chat import ChatClient
from proctor.models.vectors import Vectors
from proctor.storage.store import Store
from proctor_benchmarks.cases import Query, Turn
from proctor_benchmarks.systems import chunks as chunking
from proctor_benchmarks.systems.attachments import Attacher
from proctor_benchmarks.systems.catalog import pictures_of, summaries_of
from proctor_benchmarks.systems.chunks import Chunk, Visual
from proctor_benchmarks.systems.embeddings import CachedEmbeddings
from proctor_benchmarks.systems.proctor import ProctorSystem
from proctor_benchmarks.systems.protocol import Answered, Context, Quote, Setup
from proctor_benchmarks.systems.reader import read
from proctor_graphs.assembly import LOCAL_VISION_MODEL

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"  # the boosts would swamp the narrow range of e5's cosines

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
_EVASIVE = re.compile(r"^\W*$|not in memory|(do not|don't|cannot|can't) (know|tell|see|find)|no information", re.I)


class M3Proctor:
    reused = True  # its slow work is Proctor's

    def __init__(self, setup: Setup) -> None:
        self._embeddings = CachedEmbeddings(EMBEDDER, setup.cache)
        self._reader = ChatClient(setup.reader or LOCAL_VISION_MODEL, PriceList())
        self._attacher = Attacher(setup, _PAGE_SIDE)
        self._indexer = ProctorSystem(setup)
        self._turns: dict[str, dict[str, Turn]] = {}
        self._indexes: dict[str, tuple[list[Chunk], Vectors]] = {}

    def remember(self, user: str, turns: Sequence[Turn]) -> None:
        self._indexer.remember(user, turns)
        self._turns.setdefault(user, {}).update((turn.id, turn) for turn in turns)
        chunks = list(_chunks(self._indexer.engine.store, user, self._turns[user]))
        self._indexes[user] = chunks, self._embeddings.passages([chunk.text for chunk in chunks])

    def recall(self, user: str, query: Query, budget: int) -> Context:
        """With no draft to judge, it escalates only where the question alone foretells that it would."""
        bias, kept = self._retrieve(user, query.text)
        context = chunking.as_context(chunking.within(budget, kept))
        escalates = _names_two_images(query.text) or {"chart", "number"} <= bias
        return self._with_images(context, kept) if escalates else context

    def ask(self, user: str, query: Query, budget: int) -> Answered:
        bias, kept = self._retrieve(user, query.text)
        draft = read(self._reader, query, chunking.as_context(chunking.within(budget, kept)))
        if not _falls_short(draft, query.text, bias):
            return draft
        second = read(self._reader, query, self._with_images(draft.context, kept))
        return replace(second, usage=draft.usage + second.usage)

    def close(self) -> None:
        self._attacher.close()
        self._indexer.close()

    def _retrieve(self, user: str, question: str) -> tuple[set[str], list[Chunk]]:
        bias = {name for name, cue in _CUES.items() if re.search(rf"\b(?:{cue})", question, re.IGNORECASE)}
        if user not in self._indexes:
            return bias, []
        chunks, vectors = self._indexes[user]
        boosts = {kind: boost for kind, boost in _BOOSTS.items() if kind in bias} | {"summary": 0.10}
        cosines = vectors @ self._embeddings.query(question)
        places = np.argsort(-cosines, kind="stable")[:_POOL].tolist()
        places.sort(key=lambda place: -cosines[place] - boosts.get(_kind(chunks[place]), 0.0))
        pool = [chunks[place] for place in places]
        kept = pool[:_KEPT]
        if all(_kind(chunk) != "summary" for chunk in kept):
            kept += [chunk for chunk in pool if _kind(chunk) == "summary"][:1]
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
    for picture in pictures_of(store, owner.key):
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
    for session, summary in summaries_of(store, owner.key).items():
        yield Chunk(f"[summary of {session}]", (Quote(summary, None, "summary"),), session=session)


def _kind(chunk: Chunk) -> str:
    return chunk.quotes[0].kind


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
