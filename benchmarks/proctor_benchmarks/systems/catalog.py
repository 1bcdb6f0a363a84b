"""What Proctor's indexing wrote about a user, for the systems that start from it."""

from sqlalchemy import select

from proctor.storage import schema
from proctor.storage.database import batches
from proctor.storage.records import StoredPicture
from proctor.storage.store import Store


def pictures_of(store: Store, owner: int, *, notes: bool = False) -> list[StoredPicture]:
    """The pictures and pages that were shared, or else the notes."""
    pictures = schema.pictures.c
    with store.database.read() as connection:
        shared = select(pictures.key).where(pictures.owner == owner, (pictures.kind == "note") == notes)
        keys = list(connection.scalars(shared.order_by(pictures.key)))
    found = {key: picture for some in batches(keys) for key, picture in store.pictures.get(owner, some).items()}
    return [found[key] for key in keys]


def summaries_of(store: Store, owner: int) -> dict[str, str]:
    """By the session's name."""
    passages, sessions = schema.passages.c, schema.sessions.c
    query = select(sessions.name, passages.text).join(schema.sessions, sessions.key == passages.session)
    query = query.where(passages.owner == owner, passages.tags == "summary").order_by(sessions.key)
    with store.database.read() as connection:
        return {row.name: row.text for row in connection.execute(query)}
