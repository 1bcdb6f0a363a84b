"""Excel and OpenDocument workbooks: a page for each sheet, with values as the cells show them."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, tostring

from proctor.ingest.files import OFFICE, Attachment, File
from proctor.ingest.limits import Limits
from proctor.ingest.readers.office import Conversion
from proctor.ingest.readers.package import Package, attribute, opened, paragraphs, take_open_comments
from proctor.ingest.readers.protocol import Page, Reading
from proctor.text.decoding import struck

if TYPE_CHECKING:
    from anydoc import Block

# The converter skips what is hidden, and a filter that was left on hides most of a table.
_HIDDEN = re.compile(rb'(<(?:\w+:)?(?:row|col|sheet)\b[^<>]*?) (?:hidden="(?:1|true)"|state="(?:hidden|veryHidden)")')
_NO_VALUE = re.compile(rb'<c (?![^<>]*t="str")[^<>]*><f\b[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_STRUCK_RUN = re.compile(  # in a cell whose text has several styles
    rb'(<(?:\w+:)?strike(?: val="(?:1|true)")? ?/>(?:<[^<>]*/>|\s)*</(?:\w+:)?rPr>'
    rb"\s*<(?:\w+:)?t\b[^<>]*>\s*)([^<]*[^<\s])"
)
_CELL = re.compile(rb'(<c [^<>]*?\bs="(\d+)"[^<>/]*)>.+?</c>', re.DOTALL)
_STRUCK = "struck 7f3a9c"
_LITERAL = re.compile(r'"[^"]*"|\[[^]]*]|[\\_*].')  # in a number format
# Those of dates, text, and codes with leading zeros.
_KEPT_FORMAT = re.compile(r"[ymdhs@]|^0{2,}(?:[- ]0+)*$|^General$", re.IGNORECASE)
_BUILT_IN_FORMATS = dict.fromkeys((*range(1, 14), *range(37, 45), 48), "0") | {9: "0%", 10: "0%"}


@dataclass
class _Sheet:
    """What the converter leaves out of a sheet."""

    name: str
    remarks: list[str]
    pictures: list[str]


def read_workbook(file: Attachment, limits: Limits) -> Reading:
    with opened(file, limits) as package:
        parts = _worksheets(package)
        sheets = [_excel_sheet(package, name, part) for name, part in parts.items()] or _open_sheets(package)
        shown, uncalculated = _revealed(package, [package.main, *parts.values()] if parts else [])
        shown |= _with_struck_runs(package, shown, [*parts.values()]) | _with_open_cells_struck(package)
        conversion = Conversion(package.with_parts(shown), file.name)
        if marked := _with_struck_cells_marked(package, shown, [*parts.values()]):
            conversion.strike_cells(Conversion(package.with_parts(shown | marked), file.name), _STRUCK)
        pictures = [
            File(package.read(part), name=f"sheet {number} {posixpath.basename(part)}")
            for number, sheet in enumerate(sheets, 1)
            for part in sheet.pictures
        ]
    cells = _by_sheet(conversion, [sheet.name for sheet in sheets])
    remarks = {_spaced(sheet.name): sheet.remarks for sheet in sheets}
    pages = [
        Page([*conversion.parts(blocks), "\n".join(remarks.get(name, []))], f"Sheet: {name}" if name else "")
        for name, blocks in cells.items()
    ]
    warning = f"{file.name} has formulas that were never calculated, so their cells are empty. Save it in Excel."
    return Reading(pages=pages, files=[*pictures, *conversion.files()], warnings=[warning] * uncalculated)


def unrounded(file: Attachment, limits: Limits) -> Attachment:
    """A workbook with all the digits of its cells shown, since a sum of rounded values is off."""
    if file.mime not in (OFFICE["xlsx"], OFFICE["ods"]):
        return file
    with opened(file, limits) as package:
        if file.mime == OFFICE["ods"]:
            return replace(file, data=package.with_parts({"content.xml": _with_open_values(package)}))
        part, styles = _styles(package)
        codes = _BUILT_IN_FORMATS | {
            int(each.get("numFmtId", 0)): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")
        }
        for style in styles.iterfind("{*}cellXfs/*"):
            code = codes.get(int(style.get("numFmtId", 0)), "General")
            if not _KEPT_FORMAT.search(digits := _LITERAL.sub("", code)):
                currency = re.search(r"[$€£¥₹]", code.replace("[$", ""))
                unit = "%" if "%" in digits else f'" {currency[0]}"' if currency else ""
                _set_format(styles, style, f"0.0##############{unit}")
        return replace(file, data=package.with_parts({part: tostring(styles)} if part else {}))


def _with_open_values(package: Package) -> bytes:
    """An OpenDocument cell holds its value beside the text that it shows."""
    content = package.xml("content.xml")
    for cell in content.iterfind(".//{*}table-cell"):
        kind, value = attribute(cell, "value-type"), attribute(cell, "date-value") or attribute(cell, "value")
        if value and (line := cell.find("{*}p")) is not None:
            shown = f"{float(value) * 100:.15g}%" if kind == "percentage" else f"{value} {attribute(cell, 'currency')}"
            line.text, line[:] = shown.strip(), []
    return tostring(content)


def _with_struck_runs(package: Package, changed: Mapping[str, bytes], sheets: list[str]) -> dict[str, bytes]:
    parts = [*sheets, *package.related(package.main, "sharedStrings").values()]
    marked = {part: _STRUCK_RUN.subn(rb"\1~~\2~~", changed.get(part) or package.read(part)) for part in parts}
    return {part: markup for part, (markup, count) in marked.items() if count}


def _with_struck_cells_marked(package: Package, changed: Mapping[str, bytes], sheets: list[str]) -> dict[str, bytes]:
    """The converter reads no fonts. So it is also given a copy that has a marker in each cell that is struck out."""
    styles = _styles(package)[1]
    strikes = (font.find("{*}strike") for font in styles.iterfind("{*}fonts/*"))
    fonts = {str(at) for at, it in enumerate(strikes) if it is not None and it.get("val", "1") in ("1", "true")}
    found = {b"%d" % at for at, style in enumerate(styles.iterfind("{*}cellXfs/*")) if style.get("fontId") in fonts}

    def marked(cell: re.Match[bytes]) -> bytes:
        opening = re.sub(rb' t="\w+"', b"", cell[1])
        return b'%s t="str"><v>%s</v></c>' % (opening, _STRUCK.encode()) if cell[2] in found else cell[0]

    return {part: _CELL.sub(marked, changed.get(part) or package.read(part)) for part in sheets if found and part}


def _with_open_cells_struck(package: Package) -> dict[str, bytes]:
    content = package.xml("content.xml")
    styles = {
        attribute(style, "name")
        for style in content.iterfind(".//{*}style")
        if any(attribute(text, "text-line-through-style") not in ("", "none") for text in style)
    }
    for element in content.iterfind(".//{*}table-cell") if styles else ():
        if attribute(element, "style-name") in styles:
            element.attrib = {key: "string" if key.endswith("value-type") else it for key, it in element.items()}
            for line in element.iterfind("{*}p"):
                line.text, line[:] = struck("".join(line.itertext())), []
    return {"content.xml": tostring(content)} if styles else {}


def _styles(package: Package) -> tuple[str, Element]:
    parts = package.related(package.main, "styles").values()
    part = next((part for part in parts if part.endswith(".xml")), "")
    return part, package.xml(part)


def _set_format(styles: Element, style: Element, code: str) -> None:
    namespace = styles.tag.removesuffix("styleSheet")
    if (formats := styles.find("{*}numFmts")) is None:
        styles.insert(0, formats := Element(f"{namespace}numFmts"))
    number = str(10_000 + len(formats))  # past any that a workbook has
    SubElement(formats, f"{namespace}numFmt", numFmtId=number, formatCode=code)
    style.attrib.update(numFmtId=number, applyNumberFormat="1")


def _by_sheet(conversion: Conversion, names: list[str]) -> dict[str, list["Block"]]:
    """The converter skips empty sheets, and heads the others with their names unless there is only one."""
    cells: dict[str, list[Block]] = {_spaced(name): [] for name in names}
    name = next(iter(cells), "")
    for block in conversion.blocks:
        if block.kind == "heading":
            name = _spaced(conversion.words(block.content))
        else:
            cells.setdefault(name, []).append(block)
    return cells


def _worksheets(package: Package) -> dict[str, str]:
    """Each sheet's part, by its name, in the order of the tabs."""
    if not package.main.endswith(".xml"):
        return {}
    parts = package.related(package.main, "worksheet", "chartsheet")
    tabs = package.xml(package.main).iterfind("{*}sheets/{*}sheet")
    return {tab.get("name", ""): parts.get(attribute(tab, "id"), "") for tab in tabs}


def _excel_sheet(package: Package, name: str, part: str) -> _Sheet:
    drawings = package.related(part, "drawing").values()
    boxes = [text for drawing in drawings for text in paragraphs(package.xml(drawing))]
    pictures = [picture for drawing in drawings for picture in package.related(drawing, "image").values()]
    return _Sheet(name, boxes + package.sheet_comments(part), pictures)


def _open_sheets(package: Package) -> list[_Sheet]:
    return [
        _Sheet(
            attribute(table, "name"),
            take_open_comments(table),
            [part for image in table.iterfind(".//{*}image") if (part := attribute(image, "href")) in package.names],
        )
        for table in package.xml("content.xml").iterfind("{*}body/{*}spreadsheet/{*}table")
    ]


def _revealed(package: Package, parts: list[str]) -> tuple[dict[str, bytes], bool]:
    """Those of the parts that hide something, with nothing hidden; and whether any formula lacks its result."""
    shown, uncalculated = {}, False
    for part in parts:
        markup, hidden = _HIDDEN.subn(rb"\1", package.read(part))
        uncalculated = uncalculated or bool(_NO_VALUE.search(markup))
        if hidden:
            shown[part] = markup
    return shown, uncalculated


def _spaced(name: str) -> str:
    return " ".join(name.split())
