"""A stored file, found by its name and offered to the readers again."""

from collections.abc import Sequence

from proctor.errors import InputError
from proctor.ingest.documents import CHARSET
from proctor.ingest.files import Attachment, File, load_file
from proctor.ingest.limits import Limits
from proctor.storage.turns.files import FileRow, Files, names_meant_by
from proctor.text.decoding import clean_text

_NAMES_SHOWN = 10
_ANY_TEXT = "text/plain"  # which is also what a store of format 1 calls HTML, e-mail, CSV and JSON


def find_file(files: Files, owners: Sequence[int], name: str) -> FileRow:
    """The newest file of that name. Failing that, the only one that differs by case, extension or where it lies."""
    name = clean_text(name)
    alike = [file for owner in owners for file in files.named_like(owner, name)]
    meant = names_meant_by(name, [file.name for file in alike])
    found = [file for file in alike if file.name in meant]
    if len(meant) == 1:
        return found[0]
    if found:
        raise InputError(f"Several files match {name!r}. Name one of {_names(found)}.")
    others = alike or [file for owner in owners for file in files.added(owner, _NAMES_SHOWN)]
    cure = f"{'Did you mean' if alike else 'The latest are'} {_names(others)}." if others else "There are no files."
    raise InputError(f"There is no file named {name!r} in this memory. {cure}")


def load_original(file: FileRow, data: bytes, limits: Limits) -> Attachment:
    encoding = file.mime.partition(CHARSET)[2] or None
    return load_file(File(data, name=file.name, caption=file.caption, encoding=encoding), limits)


def is_same_type(file: FileRow, mime: str) -> bool:
    """If not, the file was first read by a developer's own reader, which this process does not have."""
    return file.mime.partition(CHARSET)[0] in (mime.partition(CHARSET)[0], _ANY_TEXT)


def _names(files: list[FileRow]) -> str:
    return ", ".join(list(dict.fromkeys(repr(file.name) for file in files))[:_NAMES_SHOWN])
