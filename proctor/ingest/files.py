"""Loads a file, tells its format from its first bytes, and refuses it early if it is empty, cut or too large."""

import hashlib
import os
import re
import stat
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import IO, Literal

from proctor import forks
from proctor.errors import InputError
from proctor.ingest.limits import Limits, check_size
from proctor.text.decoding import Decoded, clean_text, decode

_CHUNK_BYTES = 2**20

PDF = "application/pdf"
UNKNOWN = "application/octet-stream"
# The MIME types of the office formats, by their usual extensions.
OFFICE = {
    "doc": "application/msword",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "odt": "application/vnd.oasis.opendocument.text",
    "rtf": "application/rtf",
    "epub": "application/epub+zip",
    "ppt": "application/vnd.ms-powerpoint",
    "pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    "odp": "application/vnd.oasis.opendocument.presentation",
    "xls": "application/vnd.ms-excel",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "ods": "application/vnd.oasis.opendocument.spreadsheet",
    "msg": "application/vnd.ms-outlook",
}
WORKBOOKS = (OFFICE["xls"], OFFICE["xlsx"], OFFICE["ods"])
ZIP = b"PK\x03\x04"
_OLE = b"\xd0\xcf\x11\xe0"

# Signatures that are also words ("BM", "GIF89a", "ID3") reach on to a byte that text does not hold.
_IMAGES = {
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG",
    "image/webp": rb"RIFF....WEBP",
    "image/gif": rb"GIF8[79]a.*\x00",
    "image/tiff": rb"II[*+]\x00|MM\x00[*+]",
    "image/bmp": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00",
    "image/heic": rb"\x00...ftyp(?:hei[cxms]|hev[cxms]|m[is]f1(?!.{4,32}avif))",
}
_UNSUPPORTED = {
    "a ZIP archive": rb"PK\x03\x04|PK\x05\x06",
    "an Office file that is damaged or of a rare type": _OLE,
    "a compressed archive": rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY&SY|\x28\xb5\x2f\xfd",
    "audio": rb"RIFF....WAVE|ID3[\x02-\x04]|OggS\x00|fLaC[\x00\x80]|\xff[\xfb\xf3\xf2]|\x00...ftypM4A",
    "an AVIF image": rb"\x00...ftyp.{0,36}avi[fs]",
    "video": rb"RIFF....AVI |\x1a\x45\xdf\xa3|\x00...ftyp(?!hei|hev|m[is]f1)",
}
_HEAD_BYTES = 1024
_PDF_HEADER = re.compile(rb"%PDF-\d\.\d[ \t]*(?:[\r\n%]|\d+ \d+ obj|\Z)")


@dataclass(frozen=True, repr=False)
class File:
    """A file to remember: a path, bytes, or a file opened in binary mode (read from its start).

    `name` is how questions and citations refer to it, `caption` is your own description of it,
    and `encoding` is that of a text file, if it is not to be detected. `password` opens a protected PDF. It is never
    stored, and the stored copy is decrypted.
    """

    source: str | os.PathLike[str] | bytes | IO[bytes]
    _: KW_ONLY
    name: str | None = None
    caption: str | None = None
    password: str | None = None
    encoding: str | None = None

    def __repr__(self) -> str:
        source = self.source
        shown = f"<{len(source)} bytes>" if isinstance(source, bytes | bytearray) else repr(source)
        return f"File({shown}, name={self.name!r}, caption={self.caption!r})"


@dataclass(frozen=True)
class Attachment:
    """A file that has been loaded, as a file reader is given it.

    Attributes:
        name: As it was given, like `data`, `caption`, `password` and `encoding`.
        data: Its bytes.
        digest: Their SHA-256.
        mime: What its first bytes show, and "application/octet-stream" if they show nothing, as with any text.
        size: An image's upright width and height.
        warnings: About how an image was read.
        text: Its bytes as text. Raises InputError if they are not.
        is_named: Whether its name ends in one of these, such as ".csv", in any case.
    """

    name: str
    data: bytes = field(repr=False)
    digest: str
    mime: str
    caption: str | None = None
    password: str | None = field(default=None, repr=False)
    size: tuple[int, int] | None = None
    warnings: tuple[str, ...] = ()
    encoding: str | None = None

    @property
    def media(self) -> Literal["image", "pdf", "other"]:
        return "image" if self.size else "pdf" if self.mime == PDF else "other"

    @forks.cached_property
    def decoded(self) -> Decoded:
        return decode(self.data, self.name, self.encoding)

    @property
    def text(self) -> str:
        """Its bytes as text. Raises InputError if they are not."""
        return str(self.decoded.text)

    def is_named(self, *extensions: str) -> bool:
        """Whether its name ends in one of these, such as ".csv", in any case."""
        return self.name.lower().endswith(extensions)


def load_file(file: File | str | os.PathLike[str] | bytes, limits: Limits) -> Attachment:
    """Load and check a file, or raise an InputError that names it."""
    if not isinstance(file, File):
        file = File(file)
    name = _given_name(file)
    label = name or "The unnamed file"
    if not isinstance(file.encoding, str | None):
        raise InputError(f"The encoding of {label} must be a name like 'cp1250', not {file.encoding!r}.")
    data = _read(file, label, limits)
    if not data:
        raise InputError(f"{label} is empty. Check that it was saved or downloaded in full.")

    digest = hashlib.sha256(data).hexdigest()
    size, frames_dropped = None, False
    if mime := image_mime(data):
        from proctor.ingest.images import inspect_image  # Pillow loads with the first image

        name = name or f"image-{digest[:8]}.{mime.removeprefix('image/').replace('jpeg', 'jpg')}"
        size, frames_dropped = inspect_image(data, name, limits.max_pixels)
    elif extension := _office_format(data):
        mime, name = OFFICE[extension], name or f"document-{digest[:8]}.{extension}"
    elif why_unsupported(data):  # a developer's own reader may take it
        mime, name = UNKNOWN, name or f"file-{digest[:8]}"
    elif _is_pdf(data):
        mime, name = PDF, name or f"document-{digest[:8]}.pdf"
        # A trailer must follow the last object. Parsers "repair" a cut file by dropping its pages unannounced.
        if max(data.rfind(b"%%EOF"), data.rfind(b"startxref")) <= data.rfind(b" obj"):
            raise InputError(f"{name} is a truncated PDF: its end is missing. Download or export it again.")
    else:
        mime, name = UNKNOWN, name or f"text-{digest[:8]}.txt"

    warning = f"{name} has several frames; only the first is indexed. Add the others as separate images."
    caption = clean_text(file.caption) if file.caption else None
    return Attachment(
        name, data, digest, mime, caption, file.password, size, (warning,) if frames_dropped else (), file.encoding
    )


def read_path(path: str | os.PathLike[str], limits: Limits) -> bytes:
    """The bytes of a regular file that is within the limit."""
    shown = os.fspath(path)[:300]
    if re.match(r"data:\w+/|\w{2,}://", shown):
        raise InputError(f"{shown[:100]} is a URL, not a path. Pass its bytes, or put it in a message's content block.")
    try:
        location = Path(path).expanduser()
        status = location.stat()
        if stat.S_ISREG(status.st_mode):
            check_size(status.st_size, shown, limits)
            return location.read_bytes()
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{shown} does not exist. Check the path.") from error
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{shown} cannot be read ({cause}). Check the path and its permissions.") from error
    if stat.S_ISDIR(status.st_mode):
        raise InputError(f"{shown} is a directory. Pass the files in it.")
    raise InputError(f"{shown} is not a regular file. Pass its bytes.")


def _given_name(file: File) -> str | None:
    is_path = isinstance(file.source, str | os.PathLike)
    name = file.name or (file.source if is_path else getattr(file.source, "name", None))
    if not isinstance(name, str | os.PathLike):  # a temporary file's name is its descriptor
        return None
    return clean_text(re.split(r"[/\\]", os.fspath(name))[-1]).strip() or None


def _read(file: File, label: str, limits: Limits) -> bytes:
    source = file.source
    if isinstance(source, str | os.PathLike):
        return read_path(source, limits)
    if isinstance(source, bytes | bytearray | memoryview):
        check_size(len(source), label, limits)
        return bytes(source)
    if not hasattr(source, "read"):
        raise InputError(f"A file must be a path, bytes or a binary file object, not {type(source).__name__}.")
    data = bytearray()
    try:
        if hasattr(source, "seekable") and source.seekable():
            source.seek(0)  # a buffer that was just written to stands at its end
        while len(data) <= limits.max_bytes and (chunk := source.read(_CHUNK_BYTES)):
            data += chunk
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{label} cannot be read ({error}). Pass a file that is open in binary mode, 'rb'.") from error
    check_size(len(data), label, limits)
    return bytes(data)


def image_mime(data: bytes) -> str | None:
    """The MIME type of a supported image, or None for anything else."""
    return _first_match(_IMAGES, data)


def _office_format(data: bytes) -> str | None:
    """The key in `OFFICE` of a document, deck, workbook or Outlook message."""
    if not data.startswith((ZIP, _OLE, b"{\\rtf")):
        return None
    import anydoc

    found = anydoc.format_from_bytes(data)
    if found == "xlsx" and data.startswith(_OLE):
        return "xls"
    return found if found in OFFICE else "msg" if _has_stream(data, "__substg1.0_") else None


def why_unsupported(data: bytes) -> str | None:
    """For a well-known format that no built-in reader takes, the cause and the cure: "is audio, which…"."""
    kind = _first_match(_UNSUPPORTED, data)
    if kind is None or _office_format(data):
        return None
    if _has_stream(data, "EncryptedPackage"):
        return "is an Office document that is locked with a password. Save a copy without one"
    if data.startswith(ZIP) and b"PK\x05\x06" not in data[-(2**17) :]:
        return "is a truncated ZIP archive or Office document, which is not supported. Download or save it again"
    cure = "Unpack it, and add the files in it" if "archive" in kind else "Convert it to PDF, PNG, JPEG or text"
    return f"is {kind}, which is not supported. {cure}"


def _is_pdf(data: bytes) -> bool:
    """Whether this is a PDF, and not merely text that quotes a PDF's header."""
    header = _PDF_HEADER.search(data[:_HEAD_BYTES])
    if header is None:
        return False
    has_preamble = bool(data[: header.start()].strip())
    return not has_preamble or data[-_HEAD_BYTES:].rstrip(b"\x00 \r\n").endswith(b"%%EOF")


def _has_stream(data: bytes, name: str) -> bool:
    return data.startswith(_OLE) and name.encode("utf-16-le") in data


def _first_match(signatures: dict[str, bytes], data: bytes) -> str | None:
    head = data[:_HEAD_BYTES]
    return next((label for label, pattern in signatures.items() if re.match(pattern, head, re.DOTALL)), None)
