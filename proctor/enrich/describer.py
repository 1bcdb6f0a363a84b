"""The slow surrogates: OCR, chart rows, tables, captions and digests. Model output is cached by content."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, astuple, dataclass, replace
from typing import TYPE_CHECKING

from PIL import Image

from proctor.costs.usage import Call
from proctor.errors import ModelError
from proctor.ingest.images import set_upright
from proctor.ingest.pdf import PageTables
from proctor.ingest.pdf.characters import confirmed
from proctor.ingest.surrogate import FIGURE_FIDELITY, PHOTO_FIDELITY, Surrogate
from proctor.models.chat import ChatClient
from proctor.models.geometry import Box, area
from proctor.models.ocr import Ocr, TextBox
from proctor.storage.pictures import OutputCache
from proctor.storage.records import StoredPicture
from proctor.text.decoding import clean_text
from proctor.text.terms import words
from proctor.visual.pixels import Pixels, sized_for

if TYPE_CHECKING:
    from proctor.ingest.layout import Transcript

_OCR_SIDE = 4_000  # the OCR model sizes the rest itself
_PAGE_SIDE = 1_600
_FIGURE_SIDE = 1_100
_VISION_SIDE = 1_536
_SMALLEST_FIGURE = 0.04  # of the page
_MOST_FIGURES = 3
_TRANSCRIBED_FIDELITY = 0.85
_VALUE = re.compile(r": \D{0,3}(\d[\d.,]*\d|\d)")
_PROMPTS = {
    "brief": "Write a short, specific caption for this photo.",  # asked for more, a small model turns vague
    "photo": "Describe this photo in one or two sentences: the main objects, their colours, and what is happening.",
    "chart": (
        "Transcribe this chart or table. First line: its title and kind. Then one line for each row or category, "
        "giving every value with its labels, like this: North | 2022: 10 | 2023: 12. Write nothing else."
    ),
    "text": "Say in one sentence what this document or screenshot is and what it is about.",
    "page": (
        "Say in one sentence what this page is about. Then describe each figure in a line, and transcribe each chart "
        "with one line for each row, giving every value with its labels. Do not copy the running text."
    ),
}
_CARRIED = "columns carried from page {}"
_UNFINISHED_SENTENCE = re.compile(r"(?<=[.!?])\s[^.!?]*$")

_LEGIBLE_WIDTH = 0.4  # of the side: a long picture is not scaled down so far that it gets narrower
_MOST_PIXELS = 60_000_000
_STRIP, _OVERLAP = 2_400, 120  # pixels; a line that one strip cuts is whole in the next
_TALLEST_WHOLE = 4_000


@dataclass(frozen=True)
class _Scan:
    """`words` are placed on the picture as it is once its clockwise turn of `angle` degrees is undone."""

    transcript: "Transcript"
    words: list[tuple[str, Box]]
    angle: float


class Describer:
    def __init__(self, pixels: Pixels, outputs: OutputCache, ocr: Ocr, vision: ChatClient) -> None:
        self._pixels, self._outputs, self._ocr, self._vision = pixels, outputs, ocr, vision
        # The small local models misread charts and print, so OCR alone speaks for those.
        self._vision_reads = vision.image_rule.reads_dense_text

    def read(self, picture: StoredPicture) -> Surrogate:
        """Add what OCR and the PDF's own structure can tell."""
        surrogate = Surrogate(**picture.surrogate)
        if picture.page is None:
            scan = self._scan(picture, _OCR_SIDE)
            kind, title, lines, fidelity = astuple(scan.transcript)
            if kind == "photo":
                return Surrogate(kind, lines=[*lines], words=scan.words, fidelity=PHOTO_FIDELITY)
            return Surrogate(kind, title, lines=[*lines], words=scan.words, fidelity=fidelity, angle=scan.angle)
        if surrogate.scanned:
            return self._read_scan(picture, surrogate)
        surrogate = replace(surrogate, lines=self._read_figures(picture, surrogate))
        if not surrogate.has_table:
            return surrogate
        tables = self._tables(picture, picture.page, surrogate.table_start or picture.page)
        return replace(surrogate, text=tables.text, tables=[asdict(table) for table in tables.tables])

    def wants_caption(self, surrogate: Surrogate) -> bool:
        if surrogate.shows == "page":
            return self._vision_reads and (surrogate.scanned or bool(surrogate.figures))
        return self._vision_reads or surrogate.shows == "photo" or not surrogate.lines

    def caption(self, picture: StoredPicture, meter: Callable[[Call], None]) -> Surrogate:
        """Add what the vision model sees."""
        surrogate = Surrogate(**picture.surrogate)
        shows = surrogate.shows if self._vision_reads else "brief"

        def look() -> str:
            image = sized_for(self._vision.image_rule, self._pixels.load(picture, _VISION_SIDE), _VISION_SIDE)
            reply = self._vision.complete("caption", [image, _PROMPTS[shows]])
            meter(reply.call)
            if not reply.text.strip():
                raise ModelError(f"{self._vision.name} gave an empty description. Check that it accepts images.")
            return clean_text(reply.text).strip()

        text = self._cached(picture, f"{self._vision.name} {shows}", look)
        if shows == "chart":
            rows = text.splitlines()
            lines = rows + _unseen(surrogate.lines, text)
            fidelity = _TRANSCRIBED_FIDELITY if _are_printed(rows, surrogate) else FIGURE_FIDELITY
            return replace(surrogate, lines=lines, fidelity=max(surrogate.fidelity, fidelity))
        return replace(surrogate, caption=text if self._vision_reads else _UNFINISHED_SENTENCE.sub("", text))

    def _read_scan(self, picture: StoredPicture, page: Surrogate) -> Surrogate:
        scan = self._scan(picture, _PAGE_SIDE)
        kind, title, lines, fidelity = astuple(scan.transcript)
        text = page.text or confirmed(page.doubted, " ".join(text for text, _ in scan.words))
        return replace(
            page,
            title=title or page.title,
            text=text,
            doubted="",
            lines=_unseen([title, *lines], text),
            words=scan.words,
            figures=[] if kind == "text" else [(0.0, 0.0, 1.0, 1.0)],
            fidelity=fidelity if kind == "text" else min(fidelity, FIGURE_FIDELITY),
            angle=0 if kind == "photo" else scan.angle,
        )

    def _tables(self, picture: StoredPicture, page: int, start: int) -> PageTables:
        """Column names are carried from page to page, so the pages back to `start` are read first, each once."""
        known = (at for at in range(page - 1, start - 1, -1) if self._outputs.get(picture.digest, _CARRIED.format(at)))
        last = next(known, start - 1)
        carried = json.loads(self._outputs.get(picture.digest, _CARRIED.format(last)) or "[]") if last >= start else []
        for number in range(last + 1, page + 1):
            tables = self._pixels.tables(picture, number, carried)
            self._outputs.put(picture.digest, _CARRIED.format(number), json.dumps(carried := tables.carried).encode())
        return tables

    def _read_figures(self, picture: StoredPicture, page: Surrogate) -> list[str]:
        large = sorted((box for box in page.figures if area(box) >= _SMALLEST_FIGURE), key=area, reverse=True)
        lines: list[str] = []
        for box in large[:_MOST_FIGURES]:
            transcript = self._scan(picture, _FIGURE_SIDE, (box[0], box[1], box[2], box[3])).transcript
            is_chart = transcript.kind == "chart"  # its words may all be in the text layer, but not paired as rows
            rows = [line for line in transcript.lines if is_chart and ": " in line]
            lines += dict.fromkeys(rows + _unseen([transcript.title, *transcript.lines], page.text))
        return lines

    def _scan(self, picture: StoredPicture, side: int, clip: Box | None = None) -> _Scan:
        from proctor.ingest.layout import transcribe, turn_of  # OpenCV loads with the first picture

        side = side if clip else _legible_side(picture, side)
        as_stored = replace(picture, surrogate=picture.surrogate | {"angle": 0})
        image = self._pixels.load(as_stored, side, clip)
        boxes = self._boxes(picture, image, f"{side} {clip}")
        if angle := turn_of(boxes):
            image = set_upright(image, angle)
            boxes = self._boxes(picture, image, f"{side} {clip} turned {angle}")
        return _Scan(transcribe(boxes, image), [(box.text, box.box) for box in boxes], angle)

    def _boxes(self, picture: StoredPicture, image: Image.Image, view: str) -> list[TextBox]:
        def read() -> str:
            boxes = self._ocr.read(image) if image.height <= _TALLEST_WHOLE else self._in_strips(image)
            return json.dumps([astuple(box) for box in boxes])

        found = json.loads(self._cached(picture, f"{self._ocr.name} {view}", read))
        return [TextBox(text, tuple(box), *rest) for text, box, *rest in found]

    def _in_strips(self, image: Image.Image) -> Iterator[TextBox]:
        """Each line is taken from the strip that its middle is in, leaving aside the overlap."""
        step = math.ceil(image.height / math.ceil(image.height / _STRIP))
        for start in range(0, image.height, step):
            top, bottom = max(start - _OVERLAP, 0), min(start + step + _OVERLAP, image.height)
            for found in self._ocr.read(image.crop((0, top, image.width, bottom))):
                upper, lower = (top + y * (bottom - top) for y in found.box[1::2])
                if start <= (upper + lower) / 2 < start + step:
                    yield replace(found, box=(found.box[0], upper / image.height, found.box[2], lower / image.height))

    def _cached(self, picture: StoredPicture, task: str, compute: Callable[[], str]) -> str:
        """What a model makes of this picture, worked out once for each content."""
        task = f"{task} page {picture.page}"
        if (known := self._outputs.get(picture.digest, task)) is not None:
            return known.decode()
        text = compute()
        self._outputs.put(picture.digest, task, text.encode())
        return text


def _are_printed(rows: list[str], chart: Surrogate) -> bool:
    """Whether OCR saw most of the values that a model gives. If not, they are its estimates from an axis."""
    values, seen = _VALUE.findall("\n".join(rows)), " ".join(text for text, _ in chart.words)
    return sum(value in seen for value in values) > 0.7 * len(values)


def _unseen(lines: list[str], known_text: str) -> list[str]:
    """The lines that say something which `known_text` does not."""
    known = set(words(known_text))
    return [line for line in lines if line and (not known or not known.issuperset(words(line)))]


def _legible_side(picture: StoredPicture, side: int) -> int:
    long, short = max(picture.size), min(picture.size)
    wanted = min(_LEGIBLE_WIDTH * max(side, 3_000) * long / short, math.sqrt(_MOST_PIXELS * long / short))
    return max(side, round(min(wanted, long))) if long > 2.5 * short else side
