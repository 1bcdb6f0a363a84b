"""A store names its default encoder of pictures, so that it can keep the one that made its vectors."""

from typing import TYPE_CHECKING

from sqlalchemy import column, exists, select, table

from proctor.storage.format import FIRST_ENCODER, write_setting

if TYPE_CHECKING:
    from alembic.operations import Operations


def upgrade_tables(op: "Operations") -> None:
    pictures = table("pictures", column("encoder"))
    if op.get_bind().scalar(select(exists().where(pictures.c.encoder == FIRST_ENCODER))):
        write_setting(op.get_bind(), "encoder", FIRST_ENCODER)
