"""Loads a file's bytes, tells what its signature says it is, and refuses it early if it is empty, cut or too large."""

import hashlib
import os
import re
import stat
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import IO, Literal

from proctor import forks
from proctor.errors import InputError
from proctor.ingest import formats
from proctor.ingest.limits import Limits
from proctor.text.decoding import Decoded, clean_text, decode

_CHUNK_BYTES = 2**20


@dataclass(frozen=True, repr=False)
class File:
    """A file to remember: a path, bytes, or a file opened in binary mode (read from its start).

    `name` is how questions and citations refer to it, `caption` is your own description of it,
    `password` opens a protected PDF, and `encoding` is that of a text file, if it is not to be detected.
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
        return "image" if self.size else "pdf" if self.mime == formats.PDF else "other"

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
    if mime := formats.image_mime(data):
        from proctor.ingest.images import inspect_image  # Pillow loads with the first image

        name = name or f"image-{digest[:8]}.{mime.removeprefix('image/').replace('jpeg', 'jpg')}"
        size, frames_dropped = inspect_image(data, name, limits.max_pixels)
    elif extension := formats.office_format(data):
        mime, name = formats.OFFICE[extension], name or f"document-{digest[:8]}.{extension}"
    elif formats.why_unsupported(data):  # a developer's own reader may take it
        mime, name = formats.UNKNOWN, name or f"file-{digest[:8]}"
    elif formats.is_pdf(data):
        mime, name = formats.PDF, name or f"document-{digest[:8]}.pdf"
        if not formats.is_whole_pdf(data):
            raise InputError(f"{name} is a truncated PDF: its end is missing. Download or export it again.")
    else:
        mime, name = formats.UNKNOWN, name or f"text-{digest[:8]}.txt"

    warning = f"{name} has several frames; only the first is indexed. Add the others as separate images."
    caption = clean_text(file.caption) if file.caption else None
    return Attachment(
        name, data, digest, mime, caption, file.password, size, (warning,) if frames_dropped else (), file.encoding
    )


def check_size(size: int, name: str, limits: Limits) -> None:
    """Refuse a file of `size` bytes if that is over the limit."""
    if size > limits.max_bytes:
        raise InputError(
            f"{name} is larger than the limit of {limits.max_bytes:,} bytes. Shrink it, or raise Limits.max_bytes."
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
    return _read_stream(source, label, limits)


def _read_stream(stream: IO[bytes], label: str, limits: Limits) -> bytes:
    data = bytearray()
    try:
        if hasattr(stream, "seekable") and stream.seekable():
            stream.seek(0)  # a buffer that was just written to stands at its end
        while len(data) <= limits.max_bytes and (chunk := stream.read(_CHUNK_BYTES)):
            data += chunk
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{label} cannot be read ({error}). Pass a file that is open in binary mode, 'rb'.") from error
    check_size(len(data), label, limits)
    return bytes(data)
