"""A stored file, offered to the readers again."""

from proctor.ingest.documents import CHARSET
from proctor.ingest.files import Attachment, File, load_file
from proctor.ingest.limits import Limits
from proctor.storage.turns.files import FileRow

_ANY_TEXT = "text/plain"  # which is also what a store of format 1 calls HTML, e-mail, CSV and JSON


def load_original(file: FileRow, data: bytes, limits: Limits) -> Attachment:
    encoding = file.mime.partition(CHARSET)[2] or None
    return load_file(File(data, name=file.name, caption=file.caption, encoding=encoding), limits)


def is_same_type(file: FileRow, mime: str) -> bool:
    """If not, the file was first read by a developer's own reader, which this process does not have."""
    return file.mime.partition(CHARSET)[0] in (mime.partition(CHARSET)[0], _ANY_TEXT)
