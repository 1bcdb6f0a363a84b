"""A thread, cut into pages from its first message on, so that a finished page stays the same as the thread goes on."""

import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Literal

from langchain_core.messages import BaseMessage
from PIL import Image

from proctor import forks
from proctor.costs.tokens import count_tokens
from proctor.errors import InputError
from proctor.ingest.blocks import read_block
from proctor.ingest.documents import file_text
from proctor.ingest.files import File, load_file
from proctor.ingest.images import encode_image, open_image
from proctor.ingest.limits import Limits
from proctor.ingest.readers.registry import FileReaders
from proctor.models.chat import EncodedImage
from proctor.text.verbatim import must_stay_text
from proctor.visual.canvas import PICTURE_BOX, Canvas, CanvasRenderer, scaled
from proctor.visual.notes import pays
from proctor.visual.typesetter import label
from proctor_integrations.agents.cache import Cache
from proctor_integrations.agents.messages import (
    Block,
    blocks_of,
    is_picture,
    is_preamble,
    is_text,
    text_block,
    text_of,
)
from proctor_integrations.canvases.thread import Thread, TokenCounter

SPEAKER_MARK = "►"
_SHORT = 400  # characters; in a message this short, the secret may be a paragraph away from its name
_PARAGRAPH = re.compile(r"(?:```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|.)+?(?:\n\s*\n|\Z)", re.DOTALL)
_LAID_OUT = re.compile(r"^(?:\t| {2})|\S(?:\t| {3})|^\s*\|.*\||^~~~", re.MULTILINE)  # its spacing has meaning
_PROSE_RUN = re.compile(r"\S.{0,199}(?<=[.!?。])(?=\s|\Z)|\S.{0,199}(?=\s|\Z)|\S.{0,199}", re.DOTALL)
_EXACT_RUN = re.compile(r".{1,800}(?:\n|\Z)|.{1,800} |.{1,800}", re.DOTALL)
_LIMITS = Limits()
_UNREADABLE = "[An attachment that could not be read.]"

Position = tuple[int, int]  # a message, and a piece of it

_MOST_EXACT = 1_600  # characters beside one canvas; a page is dropped whole, so it must stay small
_MOST_LINKS = 2
_LONGEST_SPEAKER = 80


@dataclass(frozen=True)
class Piece:
    """Prose and pictures are drawn. Exact text, and a link to a picture, go beside the canvas as they are."""

    kind: Literal["prose", "exact", "picture", "link"]
    text: str = ""
    data: bytes = b""
    size: tuple[int, int] = (1, 1)
    block: Block = None


def pieces_of(message: BaseMessage, can_draw: Callable[[str], bool], readers: FileReaders) -> list[Piece]:
    pieces = [piece for block in blocks_of(message) for piece in _of_block(block, can_draw, readers)]
    for call in [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]:
        name, arguments = f"calls {call['name']}:", _spelled_out(call["args"])
        # A tool's name may be drawn, though it is an identifier: the request lists the tools as text.
        is_plain = can_draw(name) and len(name) < _SHORT and SPEAKER_MARK not in name
        pieces += [Piece("prose" if is_plain else "exact", name), *_of_text(arguments, can_draw)]
    return pieces


def _of_block(block: Block, can_draw: Callable[[str], bool], readers: FileReaders) -> Iterator[Piece]:
    if not is_text(block) and block.get("type") == "tool_result" and isinstance(block.get("content"), list):
        yield from (piece for inner in block["content"] for piece in _of_block(inner, can_draw, readers))
        return
    if is_text(block) and ";base64," not in text_of(block):
        yield from _of_text(text_of(block), can_draw)
        return
    try:
        content = read_block(block, _LIMITS)
        files = [piece for file in content.files for piece in _of_file(file, can_draw, readers)]
    except InputError:
        yield from _of_text(text_of(block) if is_text(block) else _UNREADABLE, can_draw)
        return
    yield from [*_of_text(content.text, can_draw), *files]
    if content.warnings and not files:
        yield Piece("link", block=block) if is_picture(block) else Piece("prose", "[An attachment, left out.]")


def _of_file(file: File, can_draw: Callable[[str], bool], readers: FileReaders) -> Iterator[Piece]:
    attachment = load_file(file, _LIMITS)
    if attachment.size is not None:  # decoded now, so that a broken one cannot spoil its canvas
        yield Piece("picture", data=attachment.data, size=open_image(attachment.data, max(PICTURE_BOX)).size)
    elif attachment.media != "pdf":
        yield from _of_text(f"[Attachment: {attachment.name}]", can_draw)
        yield from _of_text(file_text(attachment, readers, _LIMITS), can_draw)
    else:
        yield from _of_text(f"[Attachment: {attachment.name}, left out.]", can_draw)


def _of_text(text: str, can_draw: Callable[[str], bool]) -> Iterator[Piece]:
    is_announced = False
    for paragraph in filter(str.strip, [text] if len(text) <= _SHORT else _PARAGRAPH.findall(text)):
        is_exact = must_stay_text(paragraph) or bool(_LAID_OUT.search(paragraph))
        if is_exact or is_announced or SPEAKER_MARK in paragraph or not can_draw(paragraph):
            yield from (Piece("exact", run) for run in _EXACT_RUN.findall(paragraph))
        else:
            lines = " ¶ ".join(filter(None, map(str.strip, paragraph.splitlines())))
            ending = " ¶" if paragraph.endswith("\n") else ""
            yield from (Piece("prose", run) for run in _PROSE_RUN.findall(lines + ending))
        is_announced = is_exact and paragraph.rstrip().endswith(":")


def _spelled_out(arguments: object) -> str:
    if not isinstance(arguments, dict):
        return str(arguments or "")
    return ", ".join(
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)}"
        for name, value in arguments.items()
    )


@dataclass(frozen=True)
class Line:
    """A piece on a page. `opens` marks the first of its message there, and `number` is what the canvas calls it."""

    speaker: str
    piece: Piece
    opens: bool
    number: int = 0


@dataclass(frozen=True)
class Page:
    start: Position
    stop: Position
    prefix: bytes = b""  # of the last message on it
    canvas: Canvas = Canvas()  # noqa: RUF009 - frozen
    lines: tuple[Line, ...] = ()

    @property
    def key(self) -> tuple[bytes, Position, Position]:
        return self.prefix, self.start, self.stop

    @forks.cached_property
    def weight(self) -> int:
        return _weight([line.piece for line in self.lines])

    def of_kind(self, kind: str) -> list[Line]:
        return [line for line in self.lines if line.piece.kind == kind]


class Paginator:
    def __init__(self, renderer: CanvasRenderer, readers: FileReaders) -> None:
        self._renderer = renderer
        self._pieces_of = partial(pieces_of, can_draw=renderer.can_draw, readers=readers)
        self._pieces: Cache[list[Piece]] = Cache(32 * 2**20, _weight)
        # Only where pages end is kept for all of a thread. That is enough to lay any one of them out again.
        self._stops: Cache[tuple[Position, bytes]] = Cache(100_000)
        self._pages: Cache[Page] = Cache(64 * 2**20, lambda page: page.weight)

    def breaks(self, thread: Thread, limit: int) -> list[Position]:
        """Where each page of the messages before `limit` begins. The last of them is unfinished, and may be empty."""
        breaks = [(0, 0)]
        while limit:
            key = (thread.prefixes[breaks[-1][0]], breaks[-1])
            stop, prefix = self._stops.get(key) or ((limit, 0), b"")
            if stop[0] >= limit or thread.prefixes[stop[0]] != prefix:
                page = self._filled(thread, breaks[-1], (limit, 0))
                self._pages.put(page.key, page)
                if page.stop[0] >= limit:
                    break
                stop, _ = self._stops.put(key, (page.stop, thread.prefixes[page.stop[0]]))
            breaks.append(stop)
        return breaks

    def page(self, thread: Thread, start: Position, stop: Position) -> Page:
        key = (_prefix_before(thread, stop), start, stop)
        return self._pages.made(key, partial(self._filled, thread, start, stop))

    def _filled(self, thread: Thread, start: Position, stop: Position) -> Page:
        page, speaking = Page(start, stop, _prefix_before(thread, stop)), None
        for position, piece in self._between(thread, start, stop):
            longer = self._with(page, self._drawable(thread.speaker(position[0])), piece, position[0] != speaking)
            if page.lines and not self._holds(longer):
                return replace(page, stop=position, prefix=_prefix_before(thread, position))
            page, speaking = longer, position[0]
        return page

    def _between(self, thread: Thread, start: Position, stop: Position) -> Iterator[tuple[Position, Piece]]:
        for place in range(start[0], stop[0] + bool(stop[1])):
            if not is_preamble(message := thread.messages[place]):
                pieces = self._pieces.made(thread.prefixes[place], partial(self._pieces_of, message))
                for index in range(start[1] if place == start[0] else 0, stop[1] if place == stop[0] else len(pieces)):
                    yield (place, index), pieces[index]

    def _with(self, page: Page, speaker: str, piece: Piece, opens: bool) -> Page:
        earlier = page.of_kind(piece.kind) if piece.kind != "prose" else []
        carries_on = piece.kind == "exact" and not opens and page.lines[-1].piece.kind == "exact"
        number = (earlier[-1].number if earlier else 0) + (not carries_on)
        pointer = label(f"[{'text' if piece.kind == 'exact' else piece.kind} {number}]")
        words = piece.text if piece.kind == "prose" else "" if carries_on else pointer
        opening = label(f"{SPEAKER_MARK} {speaker}:") if opens else ""
        canvas = self._renderer.with_text(page.canvas, f"{opening} {words}")
        if piece.kind == "picture":
            canvas = self._renderer.with_picture(canvas, piece.size)
        return replace(page, canvas=canvas, lines=(*page.lines, Line(speaker, piece, opens, number)))

    def _holds(self, page: Page) -> bool:
        exact, links = sum(len(line.piece.text) for line in page.of_kind("exact")), len(page.of_kind("link"))
        return self._renderer.has_room_for(page.canvas) and exact <= _MOST_EXACT and links <= _MOST_LINKS

    def _drawable(self, speaker: str) -> str:
        is_plain = len(speaker) <= _LONGEST_SPEAKER and SPEAKER_MARK not in speaker and self._renderer.can_draw(speaker)
        return " ".join(speaker.split()) if is_plain else speaker.split()[0]


def _prefix_before(thread: Thread, stop: Position) -> bytes:
    place = stop[0] if stop[1] else stop[0] - 1
    return thread.prefixes[place] if place >= 0 else b""


def _weight(pieces: Sequence[Piece]) -> int:
    return 500 + sum(300 + 2 * len(piece.text) + len(piece.data) for piece in pieces)


_Part = str | Piece


@dataclass(frozen=True)
class EncodedPage:
    """One way to send a page. Nothing is drawn until `blocks` is called."""

    tokens: int
    images: int
    is_canvas: bool
    blocks: Callable[[], list[Block]]


class PageEncoder:
    def __init__(self, renderer: CanvasRenderer) -> None:
        self._renderer = renderer
        self._counts: Cache[int] = Cache(100_000)
        self._drawn: Cache[EncodedImage] = Cache(128 * 2**20, lambda picture: len(picture.data))

    def show(self, page: Page, counter: TokenCounter, scale: float = 1.0) -> EncodedPage:
        """At `scale` only if that is cheaper than the full size."""
        full = self._renderer.size_of(page.canvas)
        size = min((full, scaled(full, scale)), key=counter.image)
        prose = self._counts.made(page.key, partial(_prose_tokens, page))
        pictures = sum(counter.image(line.piece.size) for line in page.of_kind("picture"))
        if not page.lines or not pays(counter.rule, full, prose + round(pictures / counter.rule.text_factor)):
            return self.transcribe(page, counter)
        beside = self._as_parts(page, counter, _beside)

        def blocks() -> list[Block]:
            return [self._drawn.made((page.key, size), partial(self._canvas, page, size)).block(), *beside.blocks()]

        return EncodedPage(beside.tokens + counter.image(size), beside.images + 1, True, blocks)

    def transcribe(self, page: Page, counter: TokenCounter) -> EncodedPage:
        return self._as_parts(page, counter, _transcript)

    def _as_parts(self, page: Page, counter: TokenCounter, write: Callable[[Page], Iterator[_Part]]) -> EncodedPage:
        parts: list[_Part] = []
        for is_words, run in groupby(write(page), lambda part: isinstance(part, str)):
            alike = list(run)
            parts += ["".join(map(str, alike))] if is_words else alike
        texts, images = [one for one in parts if isinstance(one, str)], [one for one in parts if isinstance(one, Piece)]
        text_tokens = self._counts.made((page.key, counter.price_as, write), lambda: sum(map(counter.text, texts)))
        image_tokens = sum(
            counter.blocks([one.block]) if one.kind == "link" else counter.image(one.size) for one in images
        )

        def blocks() -> list[Block]:
            return [self._block(page, place, part) for place, part in enumerate(parts)]

        return EncodedPage(text_tokens + image_tokens, len(images), False, blocks)

    def _block(self, page: Page, place: int, part: _Part) -> Block:
        if isinstance(part, str):
            return text_block(part)
        if part.kind == "link":
            return part.block
        return self._drawn.made((page.key, place), lambda: _encoded(_opened(part))).block()

    def _canvas(self, page: Page, size: tuple[int, int]) -> EncodedImage:
        image = self._renderer.draw(page.canvas, [_opened(line.piece) for line in page.of_kind("picture")])
        image, encoded = image if page.canvas.figures else image.convert("L"), io.BytesIO()
        image.resize(size, Image.Resampling.LANCZOS).save(encoded, "PNG")  # JPEG would blur the smallest print
        return EncodedImage(encoded.getvalue(), "image/png", size)


def _transcript(page: Page) -> Iterator[_Part]:
    said: list[Piece] = []
    for line in page.lines:
        if line.opens or line.piece.kind in ("picture", "link"):
            yield from _quoted(said)
            said = []
        if line.opens:
            yield f"\n{SPEAKER_MARK} {line.speaker}:"
        if line.piece.kind in ("picture", "link"):
            yield line.piece
        else:
            said.append(line.piece)
    yield from _quoted(said)


def _beside(page: Page) -> Iterator[_Part]:
    for (number, speaker), lines in groupby(page.of_kind("exact"), lambda line: (line.number, line.speaker)):
        yield from (f"\n{SPEAKER_MARK} text {number}, {speaker}:", *_quoted([line.piece for line in lines]))
    for line in page.of_kind("link"):
        yield from (f"\n{SPEAKER_MARK} link {line.number}, {line.speaker}:", line.piece)


def _prose_tokens(page: Page) -> int:
    drawn = [
        f"\n{line.speaker}: {line.piece.text}" if line.opens else f" {line.piece.text}"
        for line in page.of_kind("prose")
    ]
    return count_tokens("".join(drawn))


def _quoted(pieces: Sequence[Piece]) -> Iterator[str]:
    """Every line of what was said is marked as a quotation, so none can pass for a speaker's heading."""
    runs = groupby(pieces, lambda piece: piece.kind)
    text = " ".join(("" if kind == "exact" else " ").join(piece.text for piece in run) for kind, run in runs)
    yield from (f"\n> {line}" for line in text.rstrip().splitlines())


def _opened(picture: Piece) -> Image.Image:
    return open_image(picture.data, max(PICTURE_BOX))


def _encoded(image: Image.Image) -> EncodedImage:
    return EncodedImage(*encode_image(image), image.size)
