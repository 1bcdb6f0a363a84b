"""The readers, in the order in which they are offered a file."""

from collections.abc import Iterable
from dataclasses import replace

from proctor.errors import InputError
from proctor.ingest.files import Attachment, why_unsupported
from proctor.ingest.limits import Limits
from proctor.ingest.pdf import PdfReader
from proctor.ingest.readers.mail import MailFiles, OutlookFiles
from proctor.ingest.readers.office import SlideFiles, WordFiles
from proctor.ingest.readers.pixels import ImageFiles, PdfFiles
from proctor.ingest.readers.protocol import FileReader, Reading
from proctor.ingest.readers.sheets import SheetFiles
from proctor.ingest.readers.text import DelimitedFiles, JsonFiles, TextFiles, WebFiles

_OF_BYTES: tuple[FileReader, ...] = (ImageFiles(), WordFiles(), SlideFiles(), SheetFiles(), OutlookFiles(), MailFiles())
_OF_TEXT: tuple[FileReader, ...] = (JsonFiles(), WebFiles(), DelimitedFiles())


class FileReaders:
    """A developer's `own` readers come first, so they can replace a built-in one."""

    def __init__(self, pdfs: PdfReader, own: Iterable[FileReader] = ()) -> None:
        self._of_bytes = [*_checked(own), PdfFiles(pdfs), *_OF_BYTES]

    def read(self, file: Attachment, limits: Limits) -> Reading:
        """Raises an InputError that names the file, if it cannot be read."""
        return _offer(file, self._of_bytes, limits) or _as_text(file, limits)


def _as_text(file: Attachment, limits: Limits) -> Reading:
    if reason := why_unsupported(file.data):
        raise InputError(f"{file.name} {reason}.")
    if len(file.data) > limits.max_text_bytes:
        raise InputError(
            f"{file.name} is not an image, a PDF or an office file, and is larger than the limit of "
            f"{limits.max_text_bytes:,} bytes for text. Split it, or raise Limits.max_text_bytes."
        )
    if not file.text.strip():
        raise InputError(f"{file.name} is empty but for white space. Check that it was saved in full.")
    reading = _offer(file, _OF_TEXT, limits) or TextFiles().read(file, limits)
    return replace(reading, warnings=[*file.decoded.warnings, *reading.warnings])


def _offer(file: Attachment, readers: Iterable[FileReader], limits: Limits) -> Reading | None:
    for reader in readers:
        reading: object = reader.read(file, limits)
        if isinstance(reading, Reading):
            return reading
        if reading is not None:
            raise InputError(f"{type(reader).__name__}.read must give a Reading or None, not {type(reading).__name__}.")
    return None


def _checked(own: Iterable[FileReader]) -> list[FileReader]:
    readers = list(own) if isinstance(own, Iterable) else None
    if readers is None or any(isinstance(reader, type) or not isinstance(reader, FileReader) for reader in readers):
        raise InputError("file_readers must be a list of objects that have a method read(file, limits).")
    return readers
