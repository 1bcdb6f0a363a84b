"""Images and PDFs. Only a text layer is read here; print, tables and captions come from the queue."""

from proctor.ingest.files import Attachment
from proctor.ingest.limits import Limits
from proctor.ingest.pdf import Page, PdfReader
from proctor.ingest.readers.protocol import PixelReading
from proctor.ingest.surrogate import FIGURE_FIDELITY, UNREAD_FIDELITY, Surrogate
from proctor.storage.records import NewPicture

_PIXELS_PER_POINT = 2  # a page has no pixels of its own; 144 DPI is as sharp as a reader needs


class PdfFiles:
    def __init__(self, pdfs: PdfReader) -> None:
        self._pdfs = pdfs

    def read(self, file: Attachment, limits: Limits) -> PixelReading | None:
        if file.media != "pdf":
            return None
        document = self._pdfs.read(file.data, name=file.name, password=file.password, limits=limits)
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


class ImageFiles:
    def read(self, file: Attachment, limits: Limits) -> PixelReading | None:
        if file.size is None:
            return None
        if file.mime == "image/tiff":
            from proctor.ingest.images import tiff_pages  # Pillow loads with the first image

            if len(sizes := tiff_pages(file.data, file.name, limits)) > 1:
                return PixelReading(pictures=[_tiff_page(file, n, *page) for n, page in enumerate(sizes.items(), 1)])
        return PixelReading(pictures=[_unread(file, Surrogate("photo"), file.size)], warnings=file.warnings)


def _tiff_page(file: Attachment, number: int, frame: int, size: tuple[int, int]) -> NewPicture:
    return _unread(file, Surrogate("page", scanned=True, frame=frame), size, number)


def _unread(file: Attachment, surrogate: Surrogate, size: tuple[int, int], page: int | None = None) -> NewPicture:
    passages = surrogate.passages(file.name, file.caption, page)
    return NewPicture(
        surrogate.kind, size, UNREAD_FIDELITY, surrogate.to_json(), passages, ["read", "encode"], page=page
    )
