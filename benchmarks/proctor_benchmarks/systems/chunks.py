"""What the baselines share. They see what was said, the data set's own captions, and PDFs' text layers."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import bm25s
import numpy as np
import snowballstemmer
from langchain_core.embeddings import Embeddings

from proctor.costs.names import DEFAULT_PRICE_AS
from proctor.costs.prices import PriceList
from proctor.costs.tokens import count_tokens
from proctor.ingest.images import open_image
from proctor.ingest.limits import Limits
from proctor.ingest.pdf import PdfReader
from proctor.models.chat import ChatClient
from proctor.models.embedders import resolve_embedder
from proctor.models.vectors import Vectors
from proctor.results import AttachedImage
from proctor.visual.pixels import sized_for
from proctor_benchmarks.cache import Cache, digest
from proctor_benchmarks.cases import SharedFile, Turn
from proctor_benchmarks.systems.protocol import Context, Quote, Setup

_CHUNK_CHARACTERS = 1_200
_SEPARATOR = "\n\n"
_PROBE = "A red bicycle stood by the bakery."
_TEXTS_AT_ONCE = 128  # an interrupted run keeps each finished batch


@dataclass(frozen=True)
class Visual:
    """An image or a page that could be attached."""

    turn: str
    file: SharedFile
    page: int | None = None


@dataclass(frozen=True)
class Chunk:
    heading: str
    quotes: tuple[Quote, ...]
    visuals: tuple[Visual, ...] = ()
    session: str | None = None

    @cached_property
    def text(self) -> str:
        return "\n".join(filter(None, [self.heading, *(quote.text for quote in self.quotes)]))

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.text) + len(_SEPARATOR)  # between words, each line break is a token


def chunks_of(turns: Iterable[Turn]) -> list[Chunk]:
    """A turn with its pictures' captions is one chunk, and so is a page, unless it is long."""
    chunks: list[Chunk] = []
    for turn in turns:
        chunks += dialogue_chunks(turn, [file for file in turn.files if not is_pdf(file)])
        for file in filter(is_pdf, turn.files):
            chunks += (chunk for page, text in pages_of(file) for chunk in page_chunks(turn, file, page, text))
    return chunks


def pages_of(file: SharedFile) -> list[tuple[int, str]]:
    with closing(PdfReader()) as pdfs:
        reading = pdfs.read(file.path.read_bytes(), name=file.name, password=None, limits=Limits())
    return [(page.number, page.text) for page in reading.pages]


def dialogue_chunks(turn: Turn, images: Sequence[SharedFile] = ()) -> Iterator[Chunk]:
    said = "\n".join(f"{message.speaker or message.role}: {message.text}" for message in turn.messages)
    pieces: list[tuple[Quote, ...]] = [(Quote(piece, turn.id),) for piece in _pieces(said)]
    first, *rest = pieces or [()]
    captions = tuple(Quote(caption_line(file, file.caption), turn.id, "image", file.name) for file in images)
    if captions or first:
        yield Chunk(date_of(turn), captions + first, tuple(Visual(turn.id, file) for file in images), turn.session)
    yield from (Chunk(date_of(turn), quotes, session=turn.session) for quotes in rest)


def page_chunks(turn: Turn, file: SharedFile, page: int, text: str) -> Iterator[Chunk]:
    heading = f"{date_of(turn)} [{file.name} page {page}]".strip()
    for piece in _pieces(text) or ["This page has no text layer."]:
        quote = Quote(piece, turn.id, "page", file.name, page)
        yield Chunk(heading, (quote,), (Visual(turn.id, file, page),), turn.session)


def caption_line(file: SharedFile, caption: str | None) -> str:
    return f"[shared image: {file.name}] {caption or ''}".strip()


def date_of(turn: Turn) -> str:
    return f"[{turn.at.date()}]" if turn.at else ""


def is_pdf(file: SharedFile) -> bool:
    with file.path.open("rb") as opened:
        return b"%PDF-" in opened.read(1024)


def ranked(scores: Vectors) -> list[int]:
    """Places, best first. Ties keep their order."""
    return list(np.argsort(-scores, kind="stable").tolist())


def within(budget: int, chunks: Iterable[Chunk]) -> list[Chunk]:
    """Whole chunks, best first, passing over any that no longer fit."""
    chosen = []
    for chunk in chunks:
        if chunk.tokens <= budget:
            chosen.append(chunk)
            budget -= chunk.tokens
    return chosen


def as_context(chunks: Sequence[Chunk]) -> Context:
    quotes = [quote for chunk in chunks for quote in chunk.quotes]
    return Context(_SEPARATOR.join(chunk.text for chunk in chunks), quotes)


def _pieces(text: str) -> list[str]:
    return textwrap.wrap(text, _CHUNK_CHARACTERS, replace_whitespace=False, break_on_hyphens=False)


class Attacher:
    """Sizes a baseline's images for the reader, by the same rule as Proctor's."""

    def __init__(self, setup: Setup, page_side: int | None = None) -> None:
        prices = PriceList()
        self._rule = prices.image_rule(ChatClient(setup.reader, prices).name if setup.reader else DEFAULT_PRICE_AS)
        self._image_side = setup.policy.max_image_side
        self._page_side = page_side or self._image_side
        self._pdfs = PdfReader()
        self.attach = lru_cache(maxsize=512)(self._attach)

    def close(self) -> None:
        self._pdfs.close()

    def _attach(self, visual: Visual) -> AttachedImage:
        data, name = visual.file.path.read_bytes(), visual.file.name
        if visual.page:
            image = self._pdfs.render(data, visual.page, name=name, long_side=self._page_side)
        else:
            image = open_image(data, self._image_side)
        sized = sized_for(self._rule, image, self._page_side if visual.page else self._image_side)
        return AttachedImage(
            visual.turn, "page" if visual.page else "image", name, visual.page, sized.data, sized.mime, sized.size
        )


class Keywords:
    """Stemmed BM25."""

    def __init__(self, texts: list[str]) -> None:
        self._stem, self._index = snowballstemmer.stemmer("english").stemWords, bm25s.BM25()
        self._index.index(self._terms(texts), show_progress=False)

    def scores(self, question: str) -> Vectors:
        return np.asarray(self._index.get_scores(self._terms([question])[0] or ["?"]), dtype=np.float32)

    def _terms(self, texts: list[str]) -> list[list[str]]:
        return list(bm25s.tokenize(texts, stopwords="en", stemmer=self._stem, return_ids=False, show_progress=False))


class CachedEmbeddings(Embeddings):
    """Keeps passages' vectors on disk. Questions are never kept, so that latencies include their embedding."""

    def __init__(self, embedder: Embeddings | str | None, folder: Path) -> None:
        self._embedder = resolve_embedder(embedder)
        probe = self._embedder.embed_query(_PROBE)
        self.dimensions, self.reused = len(probe), False
        self._written: set[str] = set()
        # Two models may share a name, but not their vector for a sentence.
        model = digest(self._embedder.name, np.rint(probe * 100).astype(int).tolist())
        self._cache = Cache(folder / f"vectors-{model}.sqlite")

    def passages(self, texts: Sequence[str]) -> Vectors:
        known = {text: kept for text in texts if (kept := self._cache.get(digest(text)))}
        self.reused |= not self._written.issuperset(known)
        missing = [text for text in dict.fromkeys(texts) if text not in known]
        for start in range(0, len(missing), _TEXTS_AT_ONCE):
            batch = missing[start : start + _TEXTS_AT_ONCE]
            vectors = self._embedder.embed_passages(batch).astype(np.float32)
            known |= {text: vector.tobytes() for text, vector in zip(batch, vectors, strict=True)}
            self._cache.update({digest(text): known[text] for text in batch})
        self._written.update(missing)
        return np.frombuffer(b"".join(known[text] for text in texts), np.float32).reshape(-1, self.dimensions)

    def query(self, text: str) -> Vectors:
        return self._embedder.embed_query(text)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [vector.tolist() for vector in self.passages(texts)]

    def embed_query(self, text: str) -> list[float]:
        return list(self.query(text).tolist())

    def close(self) -> None:
        self._cache.close()
