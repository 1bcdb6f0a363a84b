"""A file, and those inside it, as they are first stored: what needs no model, and the work to queue for the rest."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from proctor.errors import InputError
from proctor.ingest.files import UNKNOWN, Attachment, load_file
from proctor.ingest.limits import Limits, check_pages
from proctor.ingest.readers.protocol import Content, Page, Part, Reading, Section, joined, parts_of, text_of
from proctor.ingest.readers.registry import FileReaders, PixelReading
from proctor.ingest.surrogate import Surrogate
from proctor.storage.records import NewFile, NewPassage, NewPicture, Passage, content_digest
from proctor.text.decoding import clean_text
from proctor.text.passages import split_passages, split_sections
from proctor.text.tables import Table, row_texts, split_tables

NO_PIXELS = (0, 0)  # the size of a slide or a sheet, which is never drawn
CHARSET = "; charset="  # an encoding that the caller named is kept in the MIME type, for reading the file again
_MOST_TITLE = 160
_MAIL, _QUOTED = "mail", "quoted"  # tags
_SOURCE = ("From: ", "Date: ", "Subject: ")
_AnyPassage = TypeVar("_AnyPassage", NewPassage, Passage)
_Read = tuple[Attachment, Reading]

_DEEPEST = 5
_SMALLEST_AREA = 48 * 48  # a smaller picture is a bullet, an icon or a tracking pixel
_THINNEST = 12
_MOST_WARNINGS = 10
_LIMITED_AS_BYTES = ("text/plain", "text/csv", "text/tab-separated-values", "application/json")


def new_files(file: Attachment, readers: FileReaders, limits: Limits) -> tuple[list[NewFile], list[str]]:
    """The file and then those embedded in it, and any warnings about them."""
    found, warnings = _read_with_embedded(file, readers, limits)
    _, first = found[0]
    if len(found) == 1 and not isinstance(first, PixelReading) and not any(map(str.strip, page_texts(first))):
        warnings.append(f"{file.name} has no text or picture that could be read, so only its name can be found.")
    files = [_new_file(*read) for read in found]
    repeated = set(map(id, requoted([passage for file in files for passage in file.passages])))
    for new in files:
        new.passages = [passage for passage in new.passages if id(passage) not in repeated]
    return files, warnings


def requoted(passages: Sequence[_AnyPassage]) -> list[_AnyPassage]:
    """Those that only quote an earlier mail, whose words another of the passages has already."""
    quoted = [passage for passage in passages if _QUOTED in passage.tags]
    if not quoted:
        return []
    mails = [passage.text.split("\n") for passage in passages if _MAIL in passage.tags and _QUOTED not in passage.tags]
    # Without their sources the passages of a mail run on, so it matches however a quotation of it is wrapped and cut.
    known = " ".join(word for lines in mails for line in lines if not line.startswith(_SOURCE) for word in line.split())
    repeated = []
    for passage in quoted:
        words = " ".join(passage.text.split("\n", 1)[-1].split())
        if f" {words} " in f" {known} ":
            repeated.append(passage)
        else:
            known += f" {words}"
    return repeated


def file_text(file: Attachment, readers: FileReaders, limits: Limits) -> str:
    """All the text of a file and of its attachments that needs no model to read it."""
    (_, first), *embedded = _read_with_embedded(file, readers, limits)[0]
    attached = [f"[{inner.name}]\n{_whole(reading)}" for inner, reading in embedded if inner.size is None]
    return "\n\n".join([_whole(first), *attached])


def page_texts(reading: Reading) -> list[str]:
    """The text of each page. A file that has no pages counts as one."""
    if isinstance(reading, PixelReading):
        return ["\n".join(passage.text for passage in picture.passages) for picture in reading.pictures]
    return [clean_text(text_of(_titled(page))) for page in _pages(reading) or [Page(reading.content)]]


def tables_of(reading: Reading) -> list[tuple[int | None, Table]]:
    """Each table, with the number of its page if the file has pages."""
    pages: list[tuple[int | None, Page]] = [*enumerate(_pages(reading), 1)]
    return [
        (number, replace(part, title=part.title or page.title))
        for number, page in pages or [(None, Page(reading.content))]
        for part in _prose_and_tables(page.content)
        if isinstance(part, Table)
    ]


def _whole(reading: Reading) -> str:
    texts = page_texts(reading)
    return texts[0] if len(texts) == 1 else "\n\n".join(f"[Page {n}]\n{text}" for n, text in enumerate(texts, 1))


def _new_file(file: Attachment, reading: Reading) -> NewFile:
    charset = f"{CHARSET}{file.encoding}" if file.encoding and file.mime == UNKNOWN else ""
    mime = (reading.mime or file.mime) + charset
    new = NewFile(file.name, file.data, file.digest, mime, file.caption, tables=tables_of(reading))
    if isinstance(reading, PixelReading):
        new.pictures = list(reading.pictures)
        if reading.data is not None:
            new.data, new.digest = reading.data, content_digest(reading.data)
    elif reading.pages:
        new.pictures = [_page(page, number, file.caption) for number, page in enumerate(_pages(reading), 1)]
    else:
        passages = _passages([file.caption or "", *parts_of(reading.content)])
        new.passages = passages or _passages(f"{file.name} has no text that could be read.")
    return new


def _pages(reading: Reading) -> list[Page]:
    """Content that a reader gives beside its pages opens the first of them."""
    opened = [Page([*parts_of(reading.content), *parts_of(page.content)], page.title) for page in reading.pages[:1]]
    return [*opened, *reading.pages[1:]]


def _page(page: Page, number: int, caption: str | None) -> NewPicture:
    title = clean_text(page.title)[:_MOST_TITLE]
    passages = _passages([(caption or "") if number == 1 else "", *_titled(page)], title)
    passages = passages or _passages(f"Page {number} has no text that could be read.")
    surrogate = Surrogate("page", title=title, fidelity=1.0)
    return NewPicture("page", NO_PIXELS, surrogate.fidelity, surrogate.to_json(), passages, jobs=[], page=number)


def _titled(page: Page) -> list[Part]:
    parts = [part for part in parts_of(page.content) if part]
    is_shown = bool(parts) and isinstance(parts[0], str) and page.title in parts[0]
    return parts if is_shown else [page.title, *parts]


def _passages(content: Content, title: str = "") -> list[NewPassage]:
    """`title` is searched with every passage."""
    found: list[tuple[str, tuple[str, ...]]] = []
    for part in _prose_and_tables(content):
        if isinstance(part, str):
            found += [(text, ("document",)) for section in split_sections(part) for text in split_passages(section)]
        elif isinstance(part, Section):
            tags = ("document", _MAIL, _QUOTED) if part.is_quoted else ("document", _MAIL)
            texts = [text for section in split_sections(part.body) for text in split_passages(section)] or [""]
            found += [(clean_text(replace(part, body=text).text), tags) for text in texts]
        else:
            table = replace(part, title=part.title or title)
            found += [(clean_text(text), ("document", "table")) for text in row_texts(table)]
    return [NewPassage("page", text, tags, context="" if title in text else title) for text, tags in found]


def _prose_and_tables(content: Content) -> list[Part]:
    parts = joined(parts_of(content))
    return [
        part for given in parts for part in (split_tables(clean_text(given)) if isinstance(given, str) else [given])
    ]


def _read_with_embedded(root: Attachment, readers: FileReaders, limits: Limits) -> tuple[list[_Read], list[str]]:
    """An embedded file that cannot be read is a warning, since the rest is still worth keeping."""
    reading = readers.read(root, limits)
    length, size, digests = _checked_length(root, reading, 0, limits), 0, {root.digest}
    found, warnings = [(root, reading)], [*reading.warnings]
    waiting = deque((root.name, embedded) for embedded in reading.files)
    while waiting and len(found) <= limits.max_embedded_files:
        parent, embedded = waiting.popleft()
        try:
            file = load_file(embedded, limits)
            if file.digest in digests or (file.size and _is_decoration(*file.size)):
                continue
            digests.add(file.digest)
            size += len(file.data)
            if size > limits.max_expanded_bytes:
                raise InputError(f"{file.name} takes it past Limits.max_expanded_bytes. Add it by itself.")
            if parent.count("/") >= _DEEPEST:
                raise InputError(f"{file.name} lies more than {_DEEPEST} files deep. Add it by itself.")
            is_taken = any(other.name == f"{parent}/{file.name}" for other, _ in found)
            file = replace(file, name=f"{parent}/{len(found)} {file.name}" if is_taken else f"{parent}/{file.name}")
            reading = readers.read(file, limits)
            length = _checked_length(file, reading, length, limits)
        except InputError as error:
            warnings.append(f"Part of {root.name} was not read: {error}")
        else:
            found.append((file, reading))
            warnings += reading.warnings
            waiting += [(file.name, embedded) for embedded in reading.files]
    if waiting:
        warnings.append(
            f"{root.name} holds over {limits.max_embedded_files:,} pictures and attachments, and "
            "the rest were not read. Split it, or raise Limits.max_embedded_files."
        )
    warnings = list(dict.fromkeys(warnings))
    if (more := len(warnings) - _MOST_WARNINGS) > 0:
        warnings[_MOST_WARNINGS:] = [f"{root.name} has {more} more such warnings."]
    return found, warnings


def _checked_length(file: Attachment, reading: Reading, length: int, limits: Limits) -> int:
    """The `length` of the text so far, with this file's. Refuses the file if that or its pages are over the limit."""
    check_pages(len(reading.pages), file.name, limits)
    if reading.mime not in _LIMITED_AS_BYTES:
        length += sum(len(text_of(page.content)) for page in [Page(reading.content), *reading.pages])
    if length > limits.max_text_bytes:
        raise InputError(
            f"{file.name} holds more text than the limit of {limits.max_text_bytes:,} bytes. "
            "Split it, or raise Limits.max_text_bytes."
        )
    return length


def _is_decoration(width: int, height: int) -> bool:
    return width * height < _SMALLEST_AREA or min(width, height) < _THINNEST
