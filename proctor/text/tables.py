"""Tables, cut into passages in which every row has its column names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from proctor.text.passages import split_passages

_PASSAGE = 400
_WIDEST = 700  # of a row with its header; past that, a model loses count of the columns
_MOST_TITLE = 120
_MOST_KEY = 80
_MOST_NAME = 300  # of a column's name beside each value
_RULE = r"[ \t]*:?-+:?[ \t]*"
_MARKDOWN_TABLE = re.compile(
    rf"^(?P<header>(?=.*\|).+)\n(?=.*\|)[ \t]*\|?{_RULE}(?:\|{_RULE})*\|?[ \t]*(?P<rows>(?:\n(?=.*\|).+)+)$",
    re.MULTILINE,
)
_HEADING = re.compile(r"^#{1,6} +(.+)", re.MULTILINE)
_CELL_BORDER = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True)
class Table:
    """Rows of cells under the names of their columns. `columns` is empty if the table has no header."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""

    @property
    def width(self) -> int:
        return max(map(len, [self.columns, *self.rows]))

    @property
    def text(self) -> str:
        return "\n".join(filter(None, map(row_line, [self.columns, *self.rows])))


def row_texts(table: Table) -> list[str]:
    """Passages of whole rows. Each starts with the column names, and ends with the table's title if it has one."""
    header, title = row_line(table.columns), _cell(table.title)[:_MOST_TITLE]
    texts = list(_grouped(table, header))
    if not texts or any(len(str(column)) > _MOST_NAME for column in table.columns):
        texts = split_passages(header) + texts
    return [f"{text}\n(Table: {title})" for text in texts] if title else texts


def split_tables(markdown: str) -> list[str | Table]:
    """The text's Markdown tables, each titled by the heading above it, and the prose between them."""
    parts: list[str | Table] = []
    start, heading = 0, ""
    for found in _MARKDOWN_TABLE.finditer(markdown) if "|" in markdown else ():
        prose, start = markdown[start : found.start()], found.end()
        heading = [heading, *_HEADING.findall(prose)][-1]
        rows = [_cells(line) for line in found["rows"].split("\n")[1:]]
        parts += [prose, Table(_cells(found["header"]), rows, heading)]
    return [part for part in [*parts, markdown[start:]] if not isinstance(part, str) or part.strip()]


def table_in_passage(text: str) -> Table:
    """The rows in one of the passages that `row_texts` made."""
    body, _, title = text.partition("\n(Table: ")
    rows = [_cells(f"|{line}|") for line in body.split("\n")]
    return Table(rows[0] if len(rows) > 1 else [], rows[1:] or rows, title.removesuffix(")"))


def split_message(text: str) -> list[str]:
    """A message's passages. A table in it is set apart only if it is too long to stay with its header."""
    parts = split_tables(text)
    if all(isinstance(part, str) or len(part.text) <= _PASSAGE for part in parts):
        return split_passages(text)
    return [piece for part in parts for piece in (split_passages(part) if isinstance(part, str) else row_texts(part))]


def _grouped(table: Table, header: str) -> Iterator[str]:
    lines: list[str] = []
    names, room = [_cell(column) for column in table.columns], 0
    for row in table.rows:
        if not (line := row_line(row)):
            continue
        if lines and len(line) > room:
            yield "\n".join(lines).lstrip("\n")
            lines = []
        if len(header) + len(line) > _WIDEST:
            yield from _labelled(names, row)
            continue
        if not lines:
            lines, room = [header], max(_PASSAGE - len(header), len(header))
        lines.append(line)
        room -= len(line) + 1
    if lines:
        yield "\n".join(lines).lstrip("\n")


def _labelled(columns: Sequence[str], row: Sequence[object]) -> Iterator[str]:
    """One wide row, each value beside its column's name. Each passage repeats the first, which names the row."""
    cells = [
        (column and column[:_MOST_NAME], text) for column, value in zip_longest(columns, row) if (text := _cell(value))
    ]
    pairs = [f"{column}: {piece}" if column else piece for column, text in cells for piece in split_passages(text)]
    key = [pairs.pop(0)] if len(pairs) > 1 and len(pairs[0]) <= _MOST_KEY else []
    group: list[str] = []
    for pair in pairs:
        if group and sum(map(len, [*group, pair])) > _PASSAGE:
            yield " | ".join(key + group)
            group = []
        group.append(pair)
    yield " | ".join(key + group)


def row_line(row: Sequence[object]) -> str:
    cells = [_cell(value) for value in row]
    while cells and not cells[-1]:
        cells.pop()
    return " | ".join(cells)


def _cell(value: object) -> str:
    return "" if value is None else " ".join(str(value).split()).replace("|", "\\|")


def _cells(line: str) -> list[str]:
    inner = re.sub(r"^\||(?<!\\)\|$", "", line.strip())
    return [cell.strip().replace("\\|", "|") for cell in _CELL_BORDER.split(inner)]
