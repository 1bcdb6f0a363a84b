"""Files that are already stored: found by name, offered to the readers again, and reused for a new copy."""

from collections.abc import Callable, Sequence

from proctor.errors import InputError
from proctor.ingest.documents import CHARSET
from proctor.ingest.files import Attachment, File, load_file
from proctor.ingest.limits import Limits
from proctor.ingest.surrogate import Surrogate
from proctor.storage.database import Database
from proctor.storage.pictures import READING_JOBS, finished_readings, was_seen_by
from proctor.storage.records import NewFile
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


def take_over_readings(
    database: Database, owner: int, file: NewFile, vision: str, wants_caption: Callable[[Surrogate], bool]
) -> None:
    """Not those that the vision model would add to, if it has never seen the file."""
    unread = [picture for picture in file.pictures if set(picture.jobs).intersection(READING_JOBS)]
    if not (finished := finished_readings(database, owner, file.digest) if unread else {}):
        return
    was_seen = was_seen_by(database, file.digest, vision)
    for picture in unread:
        reading = Surrogate(**finished[picture.page]) if picture.page in finished else None
        if reading and (was_seen or not wants_caption(reading)):
            picture.kind, picture.fidelity, picture.surrogate = reading.kind, reading.fidelity, reading.to_json()
            picture.passages = reading.passages(file.name, file.caption, picture.page)
            picture.jobs = [job for job in picture.jobs if job not in READING_JOBS]
