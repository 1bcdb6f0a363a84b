"""Text as it is stored: decoded and cleaned."""

import re
import unicodedata
from dataclasses import dataclass

from proctor.errors import InputError

_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_TEXT = re.compile("[\x00-\x08\ufffd]")
_AT_ONCE = 2**16
# Those that people's programs still write. With the rare ones as rivals, chardet misreads more short texts.
_IN_USE = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le"),
    *(f"cp{page}" for page in (*range(1250, 1259), 866, 874, 932, 949)),
    *("iso8859-2", "koi8-r", "koi8-u", "mac-roman", "gb18030", "big5hkscs", "euc_jis_2004", "euc_kr", "iso2022_jp_2"),
)


@dataclass(frozen=True)
class Decoded:
    text: str
    warnings: tuple[str, ...] = ()


def decode(data: bytes, name: str, encoding: str | None = None) -> Decoded:
    """The clean text of a file, in the encoding that is given or else in the one that chardet finds."""
    import chardet

    found = encoding or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_IN_USE)["encoding"]
    try:  # chardet names none for binary data, but also for text that opens like a signature: "BMW", "ID3"
        text = data.decode(found or "utf-8", "strict" if encoding else "replace")
    except LookupError:
        raise InputError(f"{name} cannot be read as {found!r}, which is no encoding. Name one like 'cp1250'.") from None
    except UnicodeError as error:
        raise InputError(f"{name} is not valid {found} ({error}). Name another encoding, or none.") from None
    if not found and len(_NOT_TEXT.findall(text, 0, 2**16)) > 1:
        raise InputError(
            f"{name} is not a supported file: it is no known type of document, nor text in a known encoding. "
            "Convert it to PDF, PNG, JPEG or UTF-8 text. If it is text, name its encoding: File(encoding=…)."
        )
    warnings = []
    if found and not (encoding or text.isascii() or found.lower().startswith("utf")):
        warnings.append(f"{name} is not Unicode, and was read as {found}. If that garbles it, pass File(encoding=…).")
    elif not encoding and "\ufffd" in text:
        warnings.append(f"{name} has bytes that are not {found or 'UTF-8'}, shown as \ufffd. Pass File(encoding=…).")
    return Decoded(clean_text(text.removeprefix("\ufeff")), tuple(warnings))


def clean_text(text: str) -> str:
    """NFC with LF line ends, and free of the NULs and lone surrogates that databases refuse."""
    pieces, start = [], 0
    while start < len(text):  # in runs of whole lines, since each call on a long text would hold up other threads
        end = text.find("\n", start + _AT_ONCE) + 1 or len(text)
        pieces.append(_cleaned(text[start:end]))
        start = end
    return "".join(pieces)


def struck(text: str) -> str:
    """Marked as struck out, as in Markdown. Read plainly, an old price would pass for one that holds."""
    return text.replace(text.strip(), f"~~{text.strip()}~~", 1) if text.strip() else text


def _cleaned(text: str) -> str:
    if _SURROGATE.search(text):  # the round trip joins the halves of a pair and replaces the rest
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\x00", "\ufffd")
    return unicodedata.normalize("NFC", text)
