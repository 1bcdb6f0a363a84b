"""A history as the baselines see it: what was said, the data set's own captions, and PDFs' text layers."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from proctor.costs.tokens import count_tokens
from proctor.ingest.limits import Limits
from proctor.ingest.pdf import PdfReader
from proctor_benchmarks.cases import SharedFile, Turn
from proctor_benchmarks.systems.protocol import Context, Quote

_CHUNK_CHARACTERS = 1_200
_SEPARATOR = "\n\n"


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
    with closing(PdfReader()) as pdfs:
        for turn in turns:
            chunks += dialogue_chunks(turn, [file for file in turn.files if not is_pdf(file)])
            for file in filter(is_pdf, turn.files):
                for page in pdfs.read(file.path.read_bytes(), name=file.name, password=None, limits=Limits()).pages:
                    chunks += page_chunks(turn, file, page.number, page.text)
    return chunks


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


def within(budget: int, ranked: Iterable[Chunk]) -> list[Chunk]:
    """Whole chunks, best first, passing over any that no longer fit."""
    chosen = []
    for chunk in ranked:
        if chunk.tokens <= budget:
            chosen.append(chunk)
            budget -= chunk.tokens
    return chosen


def as_context(chunks: Sequence[Chunk]) -> Context:
    quotes = [quote for chunk in chunks for quote in chunk.quotes]
    return Context(_SEPARATOR.join(chunk.text for chunk in chunks), quotes)


def _pieces(text: str) -> list[str]:
    return textwrap.wrap(text, _CHUNK_CHARACTERS, replace_whitespace=False, break_on_hyphens=False)
