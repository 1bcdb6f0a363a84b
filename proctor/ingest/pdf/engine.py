"""The child process: the only module that imports PyMuPDF, which is not thread-safe and can crash."""

import faulthandler
import math
import os
import pickle
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pymupdf

from proctor.errors import InputError
from proctor.ingest.pdf.characters import is_right_to_left, line_of, struck_words
from proctor.ingest.pdf.content import Column, Content, Line, PageTables, PlacedImage, Shape, Span
from proctor.ingest.pdf.pages import Draft, describe
from proctor.ingest.pdf.reader import READY, Outcome
from proctor.ingest.pdf.tables import Grid, may_hold_table, page_tables
from proctor.models.geometry import Box, area, coverage, height, intersection, width

_LOST_CONTENT = re.compile("zlib error|read error|page may not be correct|non-page object|cannot load object")
_THICKEST_STRIKE = 3.0  # points
_WHITE = (1.0, 1.0, 1.0)

_GRACE_SECONDS, _IDLE_SECONDS = 5, 300
_OPEN_FILES = 3  # so that a question on one file does not close the scan that the queue is working through


class Engine:
    """Holds one document open. An InputError's message completes a sentence that starts with the file's name."""

    _document: Any

    def open(self, data: bytes) -> None:
        self._data = data
        self._document = pymupdf.open(stream=data, filetype="pdf")
        if not self._document.is_pdf:
            raise InputError("is not a PDF. Export it as one and add it again.")

    def decrypt(self, password: str | None) -> bytes | None:
        """A copy that needs no password, or None if the document already needs none."""
        if not self._document.needs_pass:
            return None
        if not password:
            raise InputError("is password-protected. Give its password.")
        unlocked = pymupdf.open(stream=self._data, filetype="pdf")  # The open one stays locked for the next caller.
        if not unlocked.authenticate(password):
            raise InputError("is password-protected, and the password given is wrong. Check the password.")
        # Without a new ID the copy is the same each time, so adding the file again is seen to change nothing.
        return bytes(unlocked.tobytes(encryption=pymupdf.mupdf.PDF_ENCRYPT_NONE, no_new_id=True))

    def survey(self) -> tuple[int, int]:
        """How many pages and attached files there are."""
        return self._document.page_count, self._document.embfile_count()

    def page(self, number: int) -> Draft:
        pymupdf.TOOLS.reset_mupdf_warnings()
        return describe(_content(self._load(self._document, number)))

    def tables(self, number: int, carried: Sequence[Column]) -> PageTables:
        page = self._load(self._document, number)
        content = _content(page)
        if page.rotation:  # The search rewrites a rotated page, so it gets a copy.
            page = self._load(pymupdf.open(stream=self._data, filetype="pdf"), number)
            page.remove_rotation()
        # The layout model finds tables without grid lines, and keeps framed figures from passing for tables. Its
        # grid (`union`) and the drawn one go wrong on different tables, both by merging cells, so the finer wins.
        readings = [_grids(page, union=union) for union in (True, False) if may_hold_table(content)]
        grids = max(readings, key=lambda grids: sum(grid.filled_cells for grid in grids), default=[])
        tables, rest, columns = page_tables(content, grids, carried)
        others = describe(replace(content, lines=rest)).page
        return PageTables(tables, others.text or others.doubted, columns)

    def lines(self, number: int) -> list[tuple[str, Box]]:
        """Each line of text, with its place in fractions of the page."""
        page = self._load(self._document, number)
        across, down = page.rect.width, page.rect.height
        boxes = ((line.text, line.box) for line in _lines(page, page.get_cdrawings()))
        return [(text, (x0 / across, y0 / down, x1 / across, y1 / down)) for text, (x0, y0, x1, y1) in boxes]

    def cjk_font(self) -> bytes:
        return bytes(pymupdf.Font("cjk").buffer)

    def render(self, number: int, long_side: int, clip: Box) -> tuple[tuple[int, int], bytes]:
        """The size and RGB bytes of part of a page."""
        page = self._load(self._document, number)
        region = pymupdf.Rect(clip) * pymupdf.Matrix(page.rect.width, page.rect.height)
        zoom = long_side / max(region.width, region.height)
        # With the region's corner at the origin, rounding cannot add a pixel to the long side.
        matrix = pymupdf.Matrix(zoom, 0, 0, zoom, -zoom * region.x0, -zoom * region.y0)
        pixmap = page.get_pixmap(matrix=matrix, clip=region, colorspace=pymupdf.csRGB, alpha=False, annots=True)
        return (pixmap.width, pixmap.height), pixmap.samples

    @staticmethod
    def _load(document: Any, number: int) -> Any:
        if document.is_encrypted:
            raise InputError("is password-protected. Use the decrypted copy that reading it gave.")
        if not 1 <= number <= document.page_count:
            raise InputError(f"has no page {number}. Its pages are 1 to {document.page_count}.")
        return document[number - 1]


def _content(page: Any) -> Content:
    drawings = page.get_cdrawings()
    return Content(
        number=page.number + 1,
        label=page.get_label(),
        box=tuple(page.rect),
        lines=list(_lines(page, drawings)),
        shapes=list(_shapes(page, drawings)),
        pictures=list(_pictures(page)),
        fields=list(_fields(page)),
        comments=list(_comments(page)),
        damaged=bool(_LOST_CONTENT.search(pymupdf.TOOLS.mupdf_warnings())),
    )


def _upright(box: Sequence[float], rotation: Sequence[float]) -> Box:
    """PyMuPDF gives positions on the page as it was before its rotation."""
    a, b, c, d, e, f = rotation
    x0, x1 = sorted((a * box[0] + c * box[1] + e, a * box[2] + c * box[3] + e))
    y0, y1 = sorted((b * box[0] + d * box[1] + f, b * box[2] + d * box[3] + f))
    return x0, y0, x1, y1


def _lines(page: Any, drawings: list[Any]) -> Iterator[Line]:
    rotation, degrees = tuple(page.rotation_matrix), page.rotation
    text_page = page.get_textpage(flags=pymupdf.TEXT_MEDIABOX_CLIP)
    strikes = _strikes(drawings, text_page)
    # Only struck-out and right-to-left text need the place of each glyph, which takes twice as long to get.
    by_glyph = bool(strikes) or any(map(is_right_to_left, text_page.extractText().splitlines()))
    for block in (text_page.extractRAWDICT() if by_glyph else text_page.extractDICT())["blocks"]:
        for line in block["lines"]:
            across, down = line["dir"]
            spans = [
                Span(
                    text=text,
                    position=(box[0] + box[2]) / 2 * across + (box[1] + box[3]) / 2 * down,
                    size=max(span["size"], 0.1),
                    bold=bool(span["flags"] & pymupdf.TEXT_FONT_BOLD),
                    superscript=bool(span["flags"] & pymupdf.TEXT_FONT_SUPERSCRIPT),
                    struck=any(_has_middle_in(box, strike) for strike in strikes),
                )
                for span in line["spans"]
                for text, box in (_glyphs(span["chars"]) if by_glyph else [(span["text"], span["bbox"])])
            ]
            if spans:
                quarter_turns = round((math.degrees(math.atan2(down, across)) + degrees) / 90) % 4
                yield line_of(spans, _upright(line["bbox"], rotation), quarter_turns)


def _strikes(drawings: list[Any], text_page: Any) -> list[Box]:
    """Where text is struck out, by a drawn line or an annotation, on the page as it was before its rotation."""
    rules = []
    for path in filter(_is_visible, drawings):
        for kind, *points in path["items"]:
            box = tuple(pymupdf.Rect(*points[:2]).normalize()) if kind == "l" else points[0] if kind == "re" else None
            if box and height(box) + (path.get("width") or 0) < _THICKEST_STRIKE < width(box):
                rules.append(box)
    return struck_words([word[:4] for word in text_page.extractWORDS()], rules) if rules else []


def _has_middle_in(box: Box, other: Box) -> bool:
    return other[0] <= (box[0] + box[2]) / 2 <= other[2] and other[1] <= (box[1] + box[3]) / 2 <= other[3]


def _glyphs(characters: list[dict[str, Any]]) -> list[tuple[str, Box]]:
    """Vowel marks and the later letters of a ligature take no room, and stay with the character before them."""
    glyphs: list[tuple[str, Box]] = []
    for character in characters:
        if glyphs and not area(character["bbox"]) and not character["c"].isascii():
            glyphs[-1] = glyphs[-1][0] + character["c"], glyphs[-1][1]
        else:
            glyphs.append((character["c"], character["bbox"]))
    return glyphs


def _shapes(page: Any, drawings: list[Any]) -> Iterator[Shape]:
    rotation = tuple(page.rotation_matrix)
    for path in filter(_is_visible, drawings):
        items, filled = path["items"], path.get("fill") not in (None, _WHITE)
        if all(item[0] == "re" for item in items):  # One path may hold all the bars of a chart.
            yield from (Shape(_upright(item[1], rotation), filled, bends=0) for item in items)
        else:
            yield Shape(_upright(path["rect"], rotation), filled, bends=sum(map(_is_bent, items)))


def _is_visible(path: Any) -> bool:
    return any(path.get(paint) not in (None, _WHITE) for paint in ("fill", "color"))


def _is_bent(segment: Sequence[Any]) -> bool:
    if segment[0] != "l":
        return bool(segment[0] == "c")
    (x0, y0), (x1, y1) = segment[1:]
    return bool(min(abs(x1 - x0), abs(y1 - y0)) > 0.2)


def _pictures(page: Any) -> Iterator[PlacedImage]:
    # The text page knows how each image is cropped, but unlike the log it is slow and takes gradients for images.
    log = page.get_bboxlog()
    drawn = [box for kind, box in log if kind in ("fill-image", "fill-imgmask")]
    if not drawn:
        return
    has_gradients = any(kind == "fill-shade" for kind, _ in log)
    rotation = tuple(page.rotation_matrix)
    for image in page.get_textpage(flags=pymupdf.TEXT_PRESERVE_IMAGES | pymupdf.TEXT_CLIP).extractIMGINFO():
        box = intersection(_upright(image["bbox"], rotation), tuple(page.rect))
        is_gradient = has_gradients and not any(coverage(image["bbox"], [whole]) > 0.95 for whole in drawn)
        if area(box) and not is_gradient:
            yield PlacedImage(box, image["size"])


def _grids(page: Any, *, union: bool) -> list[Grid]:
    found = page.find_tables(use_layout=True, union=union, refine=not union)
    if found is None:
        raise RuntimeError("the search for tables failed")
    return [Grid(tuple(table.bbox), table.extract(), [row.cells for row in table.rows]) for table in found.tables]


def _fields(page: Any) -> Iterator[tuple[str, str]]:
    for widget in page.widgets():
        kind, value = widget.field_type_string, widget.field_value
        if value and kind != "Button" and not (kind in ("CheckBox", "RadioButton") and value == "Off"):
            text = ", ".join(value) if isinstance(value, list | tuple) else str(value)
            yield widget.field_label or widget.field_name or "Field", text


def _comments(page: Any) -> Iterator[tuple[str, str]]:
    # `page.annots()` skips annotations that are written inline rather than as objects of their own.
    annotation = page.first_annot
    while annotation:
        if annotation.info["content"].strip():
            yield annotation.info["title"], annotation.info["content"]
        annotation = annotation.next


def serve() -> None:
    # Replies get a private copy of the pipe, so that nothing a library prints can land among them.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, sys.stdout.fileno())
    os.dup2(nowhere, sys.stderr.fileno())
    replies.write(READY)
    replies.flush()

    engines: dict[str | None, Engine] = {}
    while True:
        # Ending when idle gives back the memory, and with it any file that has been forgotten since.
        faulthandler.dump_traceback_later(_IDLE_SECONDS, exit=True)
        try:
            digest, method, arguments, timeout = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        # If the parent dies during a hang, nobody is left to kill this process. This timer works without the GIL.
        faulthandler.dump_traceback_later(timeout + _GRACE_SECONDS, exit=True)
        pickle.dump(_answer(engines, digest, method, arguments), replies)
        replies.flush()


def _answer(
    engines: dict[str | None, Engine], digest: str | None, method: str, arguments: tuple[object, ...]
) -> tuple[Outcome, object]:
    """`engines` holds the open files, with the one used last at its end."""
    if digest and digest not in engines and method != "open":
        return Outcome.NOT_OPEN, None
    engine = engines.pop(digest, None) or Engine()
    try:
        value = getattr(engine, method)(*arguments)
    except InputError as error:
        return Outcome.REFUSED, str(error)
    except Exception as error:  # noqa: BLE001 - the parent raises it
        return Outcome.FAILED, f"{type(error).__name__}: {error}"
    engines[digest] = engine
    if len(engines) > _OPEN_FILES:
        del engines[next(iter(engines))]
    return Outcome.DONE, value
