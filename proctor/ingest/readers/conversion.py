"""An office file as anydoc converts it, turned into text, tables and embedded files.

Only `to_document` is called. It works on the bytes alone: it follows no link, runs no macro and has no hosted OCR.
"""

import posixpath
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from proctor.errors import InputError
from proctor.ingest.files import File
from proctor.ingest.readers.links import with_target
from proctor.ingest.readers.package import CURE
from proctor.ingest.readers.protocol import Part, joined, text_of
from proctor.text.decoding import struck
from proctor.text.grids import tables_in

if TYPE_CHECKING:
    from anydoc import Block, Inline, List, Table

_VIEW_OF_AN_OBJECT = "TablePreview"  # LibreOffice draws each table of a slide again, for programs that read no tables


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
                    text = self._text(cell.blocks)
                    grid[-1].append(
                        struck(text) if (key, number, column) in self._struck and "~~" not in text else text
                    )
                else:  # a cell that spans rows belongs to each of them
                    top = slot.origin_row
                    grid[-1].append(grid[top][column] if top is not None and top < number else "")
        yield from tables_in(grid, title)

    def _text(self, blocks: Iterable["Block"]) -> str:
        return text_of(joined(self._parts(blocks)))

    def _inline(self, inline: "Inline") -> str:
        match inline.kind:
            case "link":
                return with_target(
                    "".join(map(self._inline, inline.content or ())), inline.target and inline.target.value
                )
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
