"""Reads PDFs through a child process, so that a file which hangs or crashes the parser costs only an error."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any, cast

from PIL import Image

from proctor.errors import InputError
from proctor.ingest.limits import Limits
from proctor.ingest.pdf.content import Column, Document, PageTables
from proctor.ingest.pdf.pages import Draft, finish
from proctor.ingest.pdf.process import Outcome, Parser, Pool, Stored
from proctor.models.geometry import Box, area, intersection

_WHOLE_PAGE: Box = (0, 0, 1, 1)
_PDF_SYNTAX = re.compile(rb"\d\s+\d+\s+obj\b|\bxref\b")
_CURE = "Open it in a PDF viewer, save or print it as a new PDF, and add that."


class PdfReader:
    """Safe to share between threads and with forks. `timeout` is in seconds, for each page."""

    def __init__(self, timeout: float = 60) -> None:
        self._timeout, self._pool = timeout, Pool()

    def read(self, data: bytes, *, name: str, password: str | None, limits: Limits) -> Document:
        """Describes every page, running no model. Raises InputError for a file that cannot be read."""
        _check_bytes(data, name, limits)
        file = _stored(data)
        with self._pool.parser(file.digest, whole_file=True) as parser:
            if decrypted := self._ask(parser, file, name, "decrypt", password):
                data, file = decrypted, _stored(decrypted)
            page_count, attachments = self._ask(parser, file, name, "survey")
            if not page_count:
                raise InputError(f"{name} has no pages. Export or download it again.")
            if page_count > limits.max_pages:
                raise InputError(
                    f"{name} has {page_count:,} pages, over the limit of {limits.max_pages:,}. "
                    "Split it, or raise Limits.max_pages."
                )
            drafts: list[Draft] = [self._ask(parser, file, name, "page", page=at + 1) for at in range(page_count)]
        return Document(finish(drafts), data, _warnings(name, drafts, attachments))

    def tables(self, file: bytes | Stored, number: int, *, name: str, carried: Sequence[Column] = ()) -> PageTables:
        """The page's tables, given the columns `carried` over from the page before. Runs a small layout model."""
        return cast(PageTables, self._of_page(file, number, name, "tables", carried))

    def lines(self, file: bytes | Stored, number: int, *, name: str) -> list[tuple[str, Box]]:
        """The lines of the page's text layer, each with its place."""
        return list(self._of_page(file, number, name, "lines"))

    def cjk_font(self) -> bytes:
        """Droid Sans Fallback, which comes with the parser: Chinese, Japanese and Korean, under the Apache licence."""
        with self._pool.parser(None) as parser:
            return bytes(self._ask(parser, None, "The fallback font", "cjk_font"))

    def render(
        self, file: bytes | Stored, number: int, *, name: str, long_side: int, clip: Box | None = None
    ) -> Image.Image:
        """The upright page, or the `clip` of it, in RGB and `long_side` pixels along its longer side."""
        region = intersection(clip or _WHOLE_PAGE, _WHOLE_PAGE)
        if long_side < 1 or not area(region):
            raise InputError(f"Nothing of {name} to render: give a positive long_side, and a clip within 0 to 1.")
        size, pixels = self._of_page(file, number, name, "render", long_side, region)
        return Image.frombytes("RGB", size, pixels)

    def close(self) -> None:
        """Ends the child processes. A later call starts another."""
        self._pool.close()

    def _of_page(self, file: bytes | Stored, number: int, name: str, method: str, *arguments: object) -> Any:
        file = file if isinstance(file, Stored) else _stored(file)
        with self._pool.parser(file.digest) as parser:
            return self._ask(parser, file, name, method, *arguments, page=number)

    def _ask(
        self, parser: Parser, file: Stored | None, name: str, method: str, *arguments: object, page: int | None = None
    ) -> Any:
        if page is not None:
            arguments = (page, *arguments)
        outcome, value = parser.call(file, method, arguments, self._timeout)
        if outcome is Outcome.CRASHED:  # Something else may have killed it; only a second crash convicts the file.
            outcome, value = parser.call(file, method, arguments, self._timeout)
        where = "" if page is None else f" on page {page}"
        match outcome:
            case Outcome.DONE:
                return value
            case Outcome.REFUSED:
                raise InputError(f"{name} {value}")
            case Outcome.FAILED:
                raise InputError(f"{name} could not be read{where} and may be damaged ({value}). {_CURE}")
            case Outcome.CRASHED:
                raise InputError(f"{name} crashed the PDF parser{where} (exit status {value}). {_CURE}")
            case Outcome.TIMED_OUT:
                raise InputError(f"{name} held up the PDF parser for over {self._timeout:g} seconds{where}. {_CURE}")


def _stored(data: bytes) -> Stored:
    return Stored(hashlib.sha256(data).hexdigest(), lambda: data)


def _check_bytes(data: bytes, name: str, limits: Limits) -> None:
    if not data:
        raise InputError(f"{name} is empty. Export or download it again.")
    if len(data) > limits.max_bytes:
        raise InputError(
            f"{name} is {len(data):,} bytes, over the limit of {limits.max_bytes:,}. "
            "Split it, or raise Limits.max_bytes."
        )
    if b"%PDF-" not in data:
        raise InputError(f"{name} is not a PDF. Export it as one and add it again.")
    # The parser would quietly make do with what is left. Each saved revision ends in this marker, so objects after
    # the last one are the start of a revision that was cut off; other trailing bytes are harmless padding.
    end = data.rfind(b"%%EOF")
    if end < 0 or _PDF_SYNTAX.search(data, end):
        raise InputError(f"{name} is truncated: the end of the file is missing. Download or copy it again.")


def _warnings(name: str, drafts: list[Draft], attachments: int) -> list[str]:
    warnings = []
    if damaged := [str(draft.page.number) for draft in drafts if draft.damaged]:
        listed = ", ".join(damaged[:10]) + (f" and {len(damaged) - 10} more" if len(damaged) > 10 else "")
        warnings.append(f"{name} is damaged on page {listed}, so some of its content may be missing.")
    if attachments:
        warnings.append(f"{name} has {attachments} attached file(s), which were not read. Add them separately.")
    return warnings
