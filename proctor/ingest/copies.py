"""A file that its user has sent before takes over what was read in it then."""

from collections.abc import Callable

from proctor.ingest.surrogate import Surrogate
from proctor.storage.database import Database
from proctor.storage.pictures import READING_JOBS, finished_readings, was_seen_by
from proctor.storage.records import NewFile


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
