"""Word documents and slide decks, and their OpenDocument, RTF and EPUB kin, as anydoc converts them.

Only `to_document` is called. It works on the bytes alone: it follows no link, runs no macro and has no hosted OCR.
"""

import posixpath
import secrets
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from proctor.errors import InputError
from proctor.ingest.files import OFFICE, Attachment, File
from proctor.ingest.limits import Limits
from proctor.ingest.readers.package import CURE, Package, attribute, links_of, opened, paragraphs, take_open_comments
from proctor.ingest.readers.protocol import Page, Part, Reading, joined, text_of, with_target
from proctor.text.decoding import struck
from proctor.text.grids import tables_in

if TYPE_CHECKING:
    from anydoc import Block, Inline, List, Table

_VIEW_OF_AN_OBJECT = "TablePreview"  # LibreOffice draws each table of a slide again, for programs that read no tables

_OFFICE_MARKER = (
    '<sld xmlns="http://schemas.openxmlformats.org/presentationml/2006/main" '
    'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main">'
    "<cSld><spTree><sp><txBody><a:p><a:r><a:t>{}</a:t></a:r></a:p></txBody></sp></spTree></cSld></sld>"
)
_OPEN_MARKER = (
    '<page xmlns="urn:oasis:names:tc:opendocument:xmlns:drawing:1.0"><frame><text-box>'
    '<p xmlns="urn:oasis:names:tc:opendocument:xmlns:text:1.0">{}</p></text-box></frame></page>'
)
_SLIDE_LINK = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/slide"


class Conversion:
    def __init__(self, data: bytes, name: str) -> None:
        import anydoc

        try:
            document = anydoc.to_document(data)
        except anydoc.EncryptedError as error:
            raise InputError(f"{name} is locked with a password. Save a copy without one.") from error
        except anydoc.ResourceLimitError as error:
            raise InputError(f"{name} expands past a limit of the converter ({error}). Split it.") from error
        except anydoc.ConvertError as error:
            raise InputError(f"{name} could not be read and may be damaged ({error}). {CURE}") from error
        self.blocks, self._assets, self._notes = document.blocks, document.assets, document.notes
        self._note_numbers = {note.id: number for number, note in enumerate(self._notes, 1)}
        self._files: dict[int, File] = {}
        self._heading = self._place = ""
        self._struck: set[tuple[int, int, int]] = set()  # cells, by the id of their table, row and column

    def parts(self, blocks: Iterable["Block"], place: str = "") -> list[Part]:
        """`place`, such as "slide 3", goes into the names of the pictures that are met."""
        self._heading, self._place = "", place
        return joined(self._parts(blocks))

    def strike_cells(self, twin: "Conversion", marker: str) -> None:
        """`twin` is of the same workbook, and shows the marker in each cell that is struck out."""
        for block, other in zip(self.blocks, twin.blocks, strict=False):
            for number, row in enumerate(other.table.grid if other.table else ()):
                marked = (at for at, slot in enumerate(row) if slot.cell and marker in twin._text(slot.cell.blocks))
                self._struck |= {(id(block), number, column) for column in marked}

    def notes(self) -> list[str]:
        return [f"[^{self._note_numbers[note.id]}]: {self._text(note.blocks)}" for note in self._notes]

    def files(self) -> list[File]:
        """Call it last, since a picture takes its caption and place from where the text shows it."""
        wanted = (asset for asset in self._assets if _VIEW_OF_AN_OBJECT not in asset.origin_part)
        return [self._files.get(asset.id) or self._file(asset.id) for asset in wanted]

    def words(self, inlines: Iterable["Inline"] | None) -> str:
        return "".join(map(self._inline, inlines or ())).strip()

    def _parts(self, blocks: Iterable["Block"]) -> Iterator[Part]:
        for block in blocks:
            if block.table:
                yield from self._table(block.table, id(block))
            elif block.list:
                yield from self._items(block.list)
            elif block.blocks:
                yield from self._parts(block.blocks)
            elif block.kind == "heading":
                self._heading = self.words(block.content)
                yield f"{'#' * (block.level or 1)} {self._heading}" if self._heading else ""
            else:
                yield block.text or self.words(block.content)

    def _items(self, items: "List") -> Iterator[Part]:
        for number, item in enumerate(items.items, items.start):
            is_lone_bullet = items.marker == "bullet" and len(items.items) == 1  # as each cell of a slide's table is
            marker = "" if is_lone_bullet else f"{item.marker_label or _marker(items.marker, number)} "
            for place, part in enumerate(joined(self._parts(item.blocks))):
                yield f"{marker}{part}".replace("\n", "\n  ") if isinstance(part, str) and not place else part

    def _table(self, table: "Table", key: int) -> Iterator[Part]:
        slots = table.grid
        if table.kind == "layout":
            yield from (part for row in slots for slot in row if slot.cell for part in self._parts(slot.cell.blocks))
            return
        title, grid = self._heading, list[list[str]]()
        for number, row in enumerate(slots):
            grid.append([])
            for column, slot in enumerate(row):
                if cell := slot.cell:
                    text, is_struck = self._text(cell.blocks), (key, number, column) in self._struck
                    grid[-1].append(struck(text) if is_struck and "~~" not in text else text)
                else:  # a cell that spans rows belongs to each of them
                    top = slot.origin_row
                    grid[-1].append(grid[top][column] if top is not None and top < number else "")
        yield from tables_in(grid, title)

    def _text(self, blocks: Iterable["Block"]) -> str:
        return text_of(joined(self._parts(blocks)))

    def _inline(self, inline: "Inline") -> str:
        match inline.kind:
            case "link":
                text = "".join(map(self._inline, inline.content or ()))
                return with_target(text, inline.target and inline.target.value)
            case "image":
                if inline.source and (asset := inline.source.asset_id) is not None:
                    self._files.setdefault(asset, self._file(asset, self._place, inline.alt))
                return f"[Picture: {inline.alt}]" if inline.alt else ""
            case "note_ref":
                return f"[^{self._note_numbers.get(inline.note_id or '', '?')}]"
            case "line_break":
                return "\n"
            case "checkbox":
                return "[x] " if inline.checked else "[ ] "
        text = inline.text or ""
        return struck(text) if inline.style and inline.style.strike else text

    def _file(self, number: int, place: str = "", caption: str | None = None) -> File:
        asset = self._assets[number]
        name = posixpath.basename(asset.origin_part)
        return File(asset.data, name=f"{place} {name}" if "." in name else None, caption=caption)


def _marker(family: str, number: int) -> str:
    """People cite a clause by its letter or numeral."""
    if family == "bullet":
        return "-"
    label = str(number)
    if family.endswith("alpha") and 0 < number <= 26:
        label = chr(ord("a") + number - 1)
    elif family.endswith("roman") and 0 < number < 40:
        label = "x" * (number // 10) + ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")[number % 10]
    return f"{label.upper() if family.startswith('upper') else label}."


def read_document(file: Attachment, limits: Limits) -> Reading:
    with opened(file, limits) as package:
        content = package.xml("content.xml")
        taken = take_open_comments(content)
        conversion = Conversion(package.with_parts({"content.xml": tostring(content)} if taken else {}), file.name)
        body = conversion.parts(conversion.blocks)
        rest = "\n".join([*conversion.notes(), *_margins(package), *package.word_comments(), *taken])
    return Reading([*body, rest], files=conversion.files())


def _margins(package: Package) -> list[str]:
    """Headers and footers, each once. A letter often has its sender and reference nowhere else."""
    lines = (
        f"{kind.capitalize()}: {text}"
        for kind in ("header", "footer")
        for part in package.related(package.main, kind).values()
        for text in paragraphs(package.xml(part))
        if not text.isdigit()
    )
    return list(dict.fromkeys(lines))


def read_deck(file: Attachment, limits: Limits) -> Reading:
    marker = secrets.token_hex(16)
    with opened(file, limits) as package:
        mark = _mark_office if file.mime == OFFICE["pptx"] else _mark_open
        changed, comments = mark(package, marker)
        conversion = Conversion(package.with_parts(changed), file.name)
    slides: list[list[Block]] = [[]]
    for block in conversion.blocks:
        if any(inline.text == marker for inline in block.content or ()):
            slides.append([])
        else:
            slides[-1].append(block)
    if len(slides) == 1:  # the binary .ppt cannot be marked
        return Reading(conversion.parts(slides[0]), files=conversion.files())
    pages = [
        Page([*conversion.parts(blocks, f"slide {number}"), "\n".join(said)], _title(conversion, blocks))
        for number, (blocks, said) in enumerate(zip(slides[1:], comments, strict=True), 1)
    ]
    return Reading(pages=pages, files=conversion.files())


def _title(conversion: Conversion, blocks: list["Block"]) -> str:
    return next((conversion.words(block.content) for block in blocks if block.kind == "heading"), "")


def _mark_office(package: Package, marker: str) -> tuple[dict[str, bytes], list[list[str]]]:
    """The parts that change, and each slide's comments."""
    main = package.main
    deck, links, slides = package.xml(main), package.xml(links_of(main)), package.related(main, "slide")
    changed, comments = {}, []
    for listing in deck.iterfind("{*}sldIdLst"):
        marked = []
        for number, entry in enumerate(listing):
            link = f"m{marker}-{number}"
            SubElement(links, links[0].tag, Id=link, Type=_SLIDE_LINK, Target=f"{link}.xml")
            changed[posixpath.join(posixpath.dirname(main), f"{link}.xml")] = _OFFICE_MARKER.format(marker).encode()
            marked += [Element(entry.tag, dict.fromkeys(entry.attrib, link)), entry]
            comments.append(package.slide_comments(slides.get(attribute(entry, "id"), "")))
        listing[:] = marked
    return changed | {main: tostring(deck), links_of(main): tostring(links)}, comments


def _mark_open(package: Package, marker: str) -> tuple[dict[str, bytes], list[list[str]]]:
    content = package.xml("content.xml")
    deck = content.find("{*}body/{*}presentation")
    if deck is None:
        return {}, []
    slides = deck.findall("{*}page")
    deck[:] = [page for slide in slides for page in (fromstring(_OPEN_MARKER.format(marker)), slide)]
    comments = [take_open_comments(slide) for slide in slides]
    return {"content.xml": tostring(content)}, comments
