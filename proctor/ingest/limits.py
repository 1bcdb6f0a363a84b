"""The largest inputs that Proctor accepts."""

from dataclasses import dataclass

from proctor.errors import InputError


@dataclass(frozen=True)
class Limits:
    """Set above what people really bring; anything larger is refused before it is decoded."""

    max_bytes: int = 256 * 2**20  # of one file
    max_pixels: int = 250_000_000  # of a picture
    max_pages: int = 5_000  # of a PDF, TIFF, deck or workbook
    max_text_bytes: int = 16 * 2**20  # of a text file, or the text of an office file or e-mail
    max_expanded_bytes: int = 512 * 2**20  # of an office file once it is unzipped, and of all the files inside one
    max_embedded_files: int = 500  # the pictures and attachments in one file; the rest give a warning
    max_query_seconds: int = 5  # for the SQL of `Memory.query`


def check_size(size: int, name: str, limits: Limits) -> None:
    if size > limits.max_bytes:
        raise InputError(
            f"{name} is larger than the limit of {limits.max_bytes:,} bytes. Shrink it, or raise Limits.max_bytes."
        )


def check_pages(count: int, name: str, limits: Limits) -> None:
    if count > limits.max_pages:
        raise InputError(
            f"{name} has {count:,} pages, over the limit of {limits.max_pages:,}. Split it, or raise Limits.max_pages."
        )
