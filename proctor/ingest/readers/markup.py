"""HTML as text, tables and files, for web pages and the bodies of e-mails."""

import re
import secrets
import warnings
from contextlib import suppress

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from bs4.element import NavigableString
from markdownify import MarkdownConverter
from soupsieve import SelectorSyntaxError

from proctor.errors import InputError
from proctor.ingest.blocks import decode_inline, is_data_uri
from proctor.ingest.files import File
from proctor.ingest.limits import Limits
from proctor.ingest.readers.protocol import Part, Reading, with_target
from proctor.text.decoding import struck
from proctor.text.grids import tables_in

_UNSEEN = ("head", "title", "script", "style", "template", "noscript", "iframe", "object", "xml")
_TABLE_TAGS = ("table", "caption", "thead", "tbody", "tfoot", "tr", "th", "td")
_BLOCKS = ("p", "div", "br", "li")
_STYLING = ["del", "s", "b", "strong", "i", "em", "hr", "video"]
_LONGEST_CELL = 1_000  # a longer one holds a column of the page
_WIDEST_SPAN = 100
_MOST_CELLS = 2_000_000  # spans can make many cells of little markup
_LINE_THROUGH = re.compile(r"text-decoration(?:-line)?\s*:[^;]*line-through", re.IGNORECASE)
_INVISIBLE = re.compile("[\u00ad\u034f\u200b\ufeff]|(?<=\\s)\u200c")  # newsletters pad their previews with these

warnings.filterwarnings("ignore", category=UnusualUsageWarning, module=__name__)


def read_html(html: str, name: str, limits: Limits) -> Reading:
    page = BeautifulSoup(html, "lxml")
    title = page.title.get_text(" ", strip=True) if page.title else ""
    _mark_struck_text(page)
    for unseen in page.find_all(_UNSEEN):
        unseen.extract()
    files, problems = _take_pictures(page, name, limits)
    for link in page.find_all("a"):
        link.append(with_target(text := link.get_text(), link.get("href")).removeprefix(text))
        link.name = "span"
    marker = secrets.token_hex(16)
    tables = _take_tables(page, marker)
    converter = MarkdownConverter(
        heading_style="atx", bullets="-", strip=_STYLING, escape_asterisks=False, escape_underscores=False
    )
    try:
        text = converter.convert_soup(page)
    except RecursionError:  # hundreds of tags that were never closed
        text = page.get_text("\n")
        problems.append(f"{name} has HTML that is nested too deeply, so its words were read without their layout.")
    text = _INVISIBLE.sub("", text).replace("\xa0", " ")
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.split("\n")))
    parts: list[Part] = [] if title in text else [title]
    for prose, table in zip(text.split(marker), [*tables, []], strict=True):
        parts += [prose.strip(), *table]
    return Reading(parts, mime="text/html", files=files, warnings=problems)


def _mark_struck_text(page: BeautifulSoup) -> None:
    """By its tag, its own style, or a rule in the page's style sheets."""
    elements = [*page.find_all(["del", "s", "strike"]), *page.find_all(style=_LINE_THROUGH)]
    sheets = re.sub(
        r"/\*.*?\*/|<!--|-->", "", " ".join(sheet.text for sheet in page.find_all("style")), flags=re.DOTALL
    )
    for rule in filter(_LINE_THROUGH.search, sheets.split("}")):
        with suppress(SelectorSyntaxError, NotImplementedError):  # a browser, too, skips a rule that it cannot read
            elements += page.select(rule.rpartition("{")[0].rpartition("{")[2].rpartition(";")[2])
    for text in {id(text): text for element in elements for text in element.find_all(string=True)}.values():
        if type(text) is NavigableString:
            text.replace_with(struck(text))


def _take_pictures(page: BeautifulSoup, name: str, limits: Limits) -> tuple[list[File], list[str]]:
    files, problems = [], []
    for image in page.find_all("img"):
        source, alt = str(image.get("src", "")), str(image.get("alt", "")).strip()
        image.replace_with(f" [Picture: {alt}] " if alt else " ")
        if is_data_uri(source) and not source.lower().startswith("data:image/svg"):
            try:
                files.append(File(decode_inline(source, f"A picture in {name}", limits), caption=alt or None))
            except InputError as error:
                problems.append(str(error))
    return files, problems


def _take_tables(page: BeautifulSoup, marker: str) -> list[list[Part]]:
    """Leaves a marker for each table of data. The tables that only lay a page out become plain blocks."""
    tables: list[tuple[Tag, list[Part]]] = []
    heading = ""
    for element in page.find_all(["table", "h1", "h2", "h3", "h4", "h5", "h6"]):
        if element.name != "table":
            heading = _words(element)
        elif grid := _grid(element):
            caption = _words(element.caption) if element.caption else ""
            headed = bool(element.tr and not element.tr.td)
            tables.append((element, [caption, *tables_in(grid, caption or heading, headed=headed)]))
    for table, _ in tables:
        table.string = marker
    for element in page.find_all(_TABLE_TAGS):
        element.name = "div"
    return [parts for _, parts in tables]


def _grid(table: Tag) -> list[list[str]] | None:
    if table.get("role") == "presentation" or table.find("table"):
        return None
    grid: list[list[str]] = []
    spanning: dict[int, tuple[str, int]] = {}  # by column: a cell's text, and the row before which it ends
    for number, row in enumerate(table.find_all("tr")):
        cells = {column: text for column, (text, end) in spanning.items() if number < end}
        column = 0
        for cell in row.find_all(["th", "td"]):
            while column in cells:
                column += 1
            for text in [_words(cell), *[""] * (min(_span(cell, "colspan"), _WIDEST_SPAN) - 1)]:
                cells[column], spanning[column] = text, (text, number + _span(cell, "rowspan"))
                column += 1
        if (number + 1) * len(spanning) > _MOST_CELLS:
            return None
        grid.append([cells.get(column, "") for column in range(max(cells, default=-1) + 1)])
    is_data = sum(len(list(filter(None, row))) > 1 for row in grid) > 1
    return grid if is_data and all(len(cell) <= _LONGEST_CELL for row in grid for cell in row) else None


def _span(cell: Tag, name: str) -> int:
    digits = re.match(r"\s*([0-9]{1,5})", str(cell.get(name, "")))
    return max(1, int(digits[1])) if digits else 1


def _words(element: Tag) -> str:
    return " ".join("".join(map(_text_of, element.descendants)).split())


def _text_of(node: object) -> str:
    if isinstance(node, Tag):
        return " " if node.name in _BLOCKS else ""
    if type(node) is not NavigableString:  # a comment
        return ""
    return f" {node}" if getattr(node.previous_sibling, "name", None) in _BLOCKS else node
