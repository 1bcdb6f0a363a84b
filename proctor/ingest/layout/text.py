"""Reads a picture of text: its title, prose in reading order, receipts and tables, and how much those leave out."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import fmean, median

import cv2
import numpy as np

from proctor.ingest.layout.pieces import Piece, columns_of, joined, level, rows_of
from proctor.ingest.layout.plot import same_ink
from proctor.ingest.layout.points import DataPoint, Reading
from proctor.ingest.layout.raster import Raster, Texture, difference, is_vivid

_MAX_TITLE_LINES = 4

_LIST_ITEM = re.compile(r"[•●▪■◦·*]|[\-–+] |\(?\d{1,2}[.)] |[A-Z]\w+: ")
_UNSPACED = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")

_PRICE = re.compile(r"\d[.,]\d\d(?!\d)\W*\w{0,3}$")  # a tax code or a currency may follow
# What thermal print does to OCR: the point of a price fades, and a date runs into the time.
_FADED_POINT = re.compile(r"(?:(?<=\| )|(?<=[^\W\d_] )|(?<=[$€£]))(\d+)(?: [.,]?|[.,] )(\d\d)(?= ?[A-Z]{0,3}$)")
_DATE_THEN_TIME = re.compile(r"(\d\d?[/.-]\d\d?[/.-](?:20\d\d|\d\d))(?=\d\d?:\d\d)")

_MAX_CELL_WORDS = 4  # on average; more, and these are columns of prose

_SHEET_WORDS = 30
_SHEET_SHARE = 0.08  # of a photo, that its print covers


def title_lines(pieces: Sequence[Piece], picture: Raster, *, stand_out: float) -> list[Piece]:
    """The heading at the top, if its print is at least `stand_out` times as tall as the rest."""
    upright = [piece for piece in pieces if not piece.is_turned]
    if not upright:
        return []
    highest = min(upright, key=lambda piece: piece.top)  # perhaps only a logo beside the title
    beside = [piece for piece in upright if piece.top < highest.bottom and not piece.shares_columns(highest)]
    first = max([highest, *beside], key=lambda piece: piece.width * piece.height)
    row = next(row for row in rows_of(upright) if first in row)
    if len(row) > 3 or first.is_number or first.y > 0.3 * picture.height:
        return []
    lines = [p for p in row if max(p.left - first.right, first.left - p.right) < first.height / 2]
    for piece, *others in rows_of(p for p in upright if p.y > first.bottom and p.shares_columns(first)):
        alike = 0.75 < piece.height / lines[-1].height < 1.33 and same_ink(lines[-1], piece, picture)
        if others or (piece.is_number and not piece.is_year) or not (alike and lines[-1].sits_on(piece)):
            break
        lines.append(piece)
    rest = [piece.height for piece in upright if piece not in lines]
    tall = not rest or max(line.height for line in lines) >= stand_out * median(rest)
    return lines if tall and len(lines) <= _MAX_TITLE_LINES else []


def paragraphs(pieces: Sequence[Piece]) -> list[str]:
    turned = [piece.text for piece in pieces if piece.is_turned]
    upright = [piece for piece in pieces if not piece.is_turned]
    return [text for block in _blocks(upright) for text in _paragraphs(rows_of(block))] + turned


def _blocks(pieces: Sequence[Piece]) -> Iterator[Sequence[Piece]]:
    """Single columns of text in reading order. Whatever spans the columns, such as a heading, parts them."""
    bands: list[list[Piece]] = []
    for row in rows_of(pieces):
        if bands and (_has_gutter(bands[-1] + row) or not (_has_gutter(bands[-1]) or _has_gutter(row))):
            bands[-1] += row
        else:
            bands.append(row)
    for band in bands:
        columns = columns_of(band)
        if len(columns) > 1 and not _reads_across(band, columns):
            for column in columns:
                yield from _blocks(column)
        else:
            yield band


def _has_gutter(pieces: Sequence[Piece]) -> bool:
    return len(columns_of(pieces)) > 1


def _reads_across(band: Sequence[Piece], columns: Sequence[Sequence[Piece]]) -> bool:
    """Whether a column holds short items level with other text, as the prices on a receipt are."""
    paired = {piece for row in rows_of(band) if len(row) > 1 for piece in row}
    return any(
        median(piece.word_count for piece in column) < 4
        and sum(piece in paired for piece in column) > 0.7 * len(column)
        for column in columns
    )


def _paragraphs(rows: Sequence[list[Piece]]) -> list[str]:
    lines = [_line_across(row) for row in rows]
    margin = max(line.right for line in lines)
    leading = median([level(lower) - level(upper) for upper, lower in pairwise(rows)] or [0])
    texts = [lines[0].text]
    for upper, lower in pairwise(lines):
        if _runs_on(upper, lower, margin, leading):
            texts[-1] = _continued(texts[-1], lower.text)
        else:
            texts.append(lower.text)
    return texts


def _line_across(row: Sequence[Piece]) -> Piece:
    text = row[0].text
    for before, piece in pairwise(row):
        text += (" | " if piece.left - before.right > 1.5 * piece.height else " ") + piece.text
    return Piece(text, *joined(row).box())


def _runs_on(upper: Piece, lower: Piece, margin: float, leading: float) -> bool:
    """Whether `lower` is there only because its first word did not fit at the end of `upper`."""
    height = max(upper.height, lower.height)
    close = lower.y - upper.y < min(1.3 * leading, 1.8 * height) and upper.shares_columns(lower)
    same_size = min(upper.height, lower.height) > 0.65 * height
    full = upper.word_count > 3 and upper.right + min(lower.words()[0].width, 8 * height) + height > margin
    apart = " | " in upper.text or " | " in lower.text or _LIST_ITEM.match(lower.text)
    return close and same_size and not apart and (full or lower.text[0].islower())


def _continued(text: str, more: str) -> str:
    if re.search(r"[a-z]-$", text) and more[0].islower():
        return text[:-1] + more
    return text + more if _UNSPACED.match(text[-1]) and _UNSPACED.match(more) else f"{text} {more}"


def receipt_lines(pieces: Sequence[Piece]) -> list[str]:
    """Empty unless a good part of the lines end in a price."""
    lines = [_line_across(row).text for row in rows_of(piece for piece in pieces if not piece.is_turned)]
    prices = [match[0] for line in lines if (match := _PRICE.search(line))]
    if len(prices) < max(2, 0.1 * len(lines)):
        return []
    point = max(".,", key=lambda mark: sum(price[1] == mark for price in prices))
    mended = [_DATE_THEN_TIME.sub(r"\1 ", _FADED_POINT.sub(rf"\1{point}\2", line)) for line in lines]
    return mended + [piece.text for piece in pieces if piece.is_turned]


def read_table(pieces: Sequence[Piece]) -> Reading:
    """The largest table among `pieces`; an empty reading if there is none."""
    rows = rows_of(pieces)
    tables, start = [Reading()], 0
    while start < len(rows):
        body = _rows_under(rows[start], rows[start + 1 :])
        table = _table(rows[start], body)
        tables.append(table)
        start += 1 + (len(body) if table.points else 0)
    return max(tables, key=lambda table: len(table.points))


def _rows_under(header: list[Piece], rows: Sequence[list[Piece]]) -> list[list[Piece]]:
    """The rows that follow a header, for as long as their cells keep to separate columns."""
    if len(header) < 2 or any(cell.is_number and not cell.is_year for cell in header):
        return []
    body: list[list[Piece]] = []
    for row in rows:
        columns = columns_of(cell for line in (*body, row) for cell in line)
        column_of = {cell: index for index, column in enumerate(columns) for cell in column}
        crowded = any(len({column_of[cell] for cell in line}) < len(line) for line in (*body, row))
        if len(row) < 2 or crowded or len(columns) > len(header) + 1:
            break
        body.append(row)
    return body


def _table(header: list[Piece], body: list[list[Piece]]) -> Reading:
    cells = [cell for row in body for cell in row]
    if len(body) < 2 or sum(cell.word_count for cell in cells) > _MAX_CELL_WORDS * len(cells):
        return Reading()
    stub, *columns = columns_of(cells)
    if any(row[0] not in stub for row in body) or not _heads(header, [joined(column) for column in (stub, *columns)]):
        return Reading()
    if len(columns) < 2 and (not all(cell.is_number for cell in columns[0]) or header[-1].is_number):
        return Reading()  # any two lists side by side would pass for a table
    heading = {cell: head for head, column in zip(header[-len(columns) :], columns, strict=True) for cell in column}
    return Reading([DataPoint(cell, row[0], heading[cell]) for row in body for cell in row[1:]])


def _heads(header: Sequence[Piece], columns: Sequence[Piece]) -> bool:
    """Whether each heading stands between its column's neighbours. The first column may have none."""
    unheaded = len(columns) - len(header)
    return unheaded in (0, 1) and all(
        all(column.right < head.x for column in columns[:index])
        and all(head.x < column.left for column in columns[index + 1 :])
        for index, head in enumerate(header, start=unheaded)
    )


def text_fidelity(pieces: Sequence[Piece], picture: Raster, texture: Texture) -> float:
    """OCR's confidence, times the share of all that is shown which is text that it read."""
    legibility = fmean([piece.score**2 for piece in pieces], weights=[len(piece.text) for piece in pieces])
    unread = _unread_on_sheet(pieces, picture) if _is_sheet(pieces, picture, texture) else texture.artwork
    return legibility * min(texture.text / (texture.text + unread), 1 - 2 * unread)


def _unread_on_sheet(pieces: Sequence[Piece], picture: Raster) -> float:
    """The share that figures and missed print take. Rules, specks and what lies around the sheet say nothing."""
    size = max(3, round(median(piece.height for piece in pieces)))
    smooth = cv2.blur(picture.pixels, (2, 2))
    edges = (difference(smooth, np.roll(smooth, (2, 2), axis=(0, 1))) > 40) & picture.bare(pieces, margin=size / 6)
    _, numbered, boxes, _ = cv2.connectedComponentsWithStats(edges.astype(np.uint8))
    is_mark = boxes[:, 2:4].min(axis=1) > max(4, 0.4 * size)
    is_mark[0] = False
    coloured = (np.ptp(picture.pixels, axis=2) > 45) & picture.bare(pieces)
    marks = (is_mark[numbered] | coloured) & ~picture.bare([joined(pieces)], margin=size)
    return float(cv2.morphologyEx(marks.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((size, size), np.uint8)).mean())


def _is_sheet(pieces: Sequence[Piece], picture: Raster, texture: Texture) -> bool:
    """Whether this is a photo or scan of printed paper."""
    if sum(piece.word_count for piece in pieces) < _SHEET_WORDS or not (texture.drawn or texture.text > _SHEET_SHARE):
        return False
    grounds = [picture.ground(piece) for piece in pieces[:: 1 + len(pieces) // 20]]
    area = joined(pieces)
    is_central = abs(area.x / picture.width - 0.5) < 0.2 and abs(area.y / picture.height - 0.5) < 0.2
    return is_central and all(min(ground) > 110 and not is_vivid(ground) for ground in grounds)
