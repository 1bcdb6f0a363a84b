"""Picks the reader for a file. Images and PDFs become pictures, for the queue to read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from proctor.errors import InputError
from proctor.ingest.files import OFFICE, PDF, WORKBOOKS, Attachment, why_unsupported
from proctor.ingest.limits import Limits
from proctor.ingest.pdf import Page, PdfReader
from proctor.ingest.readers.mail import read_mail, read_outlook
from proctor.ingest.readers.office import read_deck, read_document
from proctor.ingest.readers.protocol import FileReader, Reading
from proctor.ingest.readers.sheets import read_workbook
from proctor.ingest.readers.text import read_delimited, read_json, read_plain, read_web_page
from proctor.ingest.surrogate import FIGURE_FIDELITY, UNREAD_FIDELITY, Surrogate
from proctor.storage.records import NewPicture

_BY_MIME = {
    **{OFFICE[extension]: read_document for extension in ("doc", "docx", "odt", "rtf", "epub")},
    **{OFFICE[extension]: read_deck for extension in ("ppt", "pptx", "odp")},
    **dict.fromkeys(WORKBOOKS, read_workbook),
    OFFICE["msg"]: read_outlook,
}

_PIXELS_PER_POINT = 2  # a page has no pixels of its own; 144 DPI is as sharp as a reader needs


@dataclass(frozen=True, kw_only=True)
class PixelReading(Reading):
    """The reading of a file that Proctor can draw. `data` is stored in place of the file's bytes, if it is given."""

    pictures: Sequence[NewPicture]
    data: bytes | None = field(default=None, repr=False)


class FileReaders:
    """A developer's `own` readers come first, so they can replace a built-in one."""

    def __init__(self, pdfs: PdfReader, own: Iterable[FileReader] = ()) -> None:
        readers = list(own) if isinstance(own, Iterable) else None
        if readers is None or any(isinstance(reader, type) or not isinstance(reader, FileReader) for reader in readers):
            raise InputError("file_readers must be a list of objects that have a method read(file, limits).")
        self._pdfs, self._own = pdfs, readers

    def read(self, file: Attachment, limits: Limits) -> Reading:
        """Raises an InputError that names the file, if it cannot be read."""
        for reader in self._own:
            reading: object = reader.read(file, limits)
            if isinstance(reading, Reading):
                return reading
            if reading is not None:
                got = type(reading).__name__
                raise InputError(f"{type(reader).__name__}.read must give a Reading or None, not {got}.")
        if file.size:
            return _read_image(file, file.size, limits)
        if file.mime == PDF:
            return _read_pdf(file, self._pdfs, limits)
        if file.mime in _BY_MIME:
            return _BY_MIME[file.mime](file, limits)
        return read_mail(file, limits) or _read_text(file, limits)


def _read_text(file: Attachment, limits: Limits) -> Reading:
    if reason := why_unsupported(file.data):
        raise InputError(f"{file.name} {reason}.")
    if len(file.data) > limits.max_text_bytes:
        raise InputError(
            f"{file.name} is not an image, a PDF or an office file, and is larger than the limit of "
            f"{limits.max_text_bytes:,} bytes for text. Split it, or raise Limits.max_text_bytes."
        )
    if not file.text.strip():
        raise InputError(f"{file.name} is empty but for white space. Check that it was saved in full.")
    reading = read_json(file, limits) or read_web_page(file, limits) or read_delimited(file) or read_plain(file, limits)
    return replace(reading, warnings=[*file.decoded.warnings, *reading.warnings])


def _read_pdf(file: Attachment, pdfs: PdfReader, limits: Limits) -> PixelReading:
    """Only its text layer. Print, tables and captions come from the queue."""
    document = pdfs.read(file.data, name=file.name, password=file.password, limits=limits)
    pages = [_pdf_page(page, file.name, file.caption) for page in document.pages]
    return PixelReading(pictures=pages, data=document.data, warnings=document.warnings)


def _pdf_page(page: Page, name: str, caption: str | None) -> NewPicture:
    surrogate = Surrogate(
        "page",
        title=page.heading,
        text=page.text,
        figures=list(page.figures),
        scanned=page.scanned,
        has_table=page.has_table,
        table_start=page.table_start,
        doubted=page.doubted,
        fidelity=UNREAD_FIDELITY if page.scanned else FIGURE_FIDELITY if page.figures else 1.0,
    )
    has_pixels = page.scanned or bool(page.figures)
    return NewPicture(
        kind="page",
        size=(max(1, round(page.size[0] * _PIXELS_PER_POINT)), max(1, round(page.size[1] * _PIXELS_PER_POINT))),
        fidelity=surrogate.fidelity,
        surrogate=surrogate.to_json(),
        passages=surrogate.passages(name, caption, page.number),
        jobs=["read"] * (has_pixels or page.has_table) + ["encode"] * has_pixels,
        page=page.number,
        label=page.label,
    )


def _read_image(file: Attachment, size: tuple[int, int], limits: Limits) -> PixelReading:
    if file.mime == "image/tiff":
        from proctor.ingest.images import tiff_pages  # Pillow loads with the first image

        if len(sizes := tiff_pages(file.data, file.name, limits)) > 1:
            return PixelReading(pictures=[_tiff_page(file, n, *page) for n, page in enumerate(sizes.items(), 1)])
    return PixelReading(pictures=[_unread(file, Surrogate("photo"), size)], warnings=file.warnings)


def _tiff_page(file: Attachment, number: int, frame: int, size: tuple[int, int]) -> NewPicture:
    return _unread(file, Surrogate("page", scanned=True, frame=frame), size, number)


def _unread(file: Attachment, surrogate: Surrogate, size: tuple[int, int], page: int | None = None) -> NewPicture:
    passages = surrogate.passages(file.name, file.caption, page)
    return NewPicture(
        surrogate.kind, size, UNREAD_FIDELITY, surrogate.to_json(), passages, ["read", "encode"], page=page
    )
