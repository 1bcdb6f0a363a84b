"""The index by which a recall finds a user's profile, which the manager's core entries join."""

from typing import TYPE_CHECKING

from sqlalchemy import text, update

from proctor.storage import schema
from proctor.storage.change import Change

if TYPE_CHECKING:
    from alembic.operations import Operations


def upgrade_tables(op: "Operations") -> None:
    stating = text("tags LIKE '%statement%'")
    op.create_index(
        "passages_stating", "passages", ["owner", "version", "turn"], sqlite_where=stating, postgresql_where=stating
    )


def upgrade_user(change: Change) -> None:
    core = update(schema.passages).filter_by(owner=change.owner, tags="entry core")
    change.connection.execute(core.values(tags="entry core statement", version=change.version))
