"""The archive: a ZIP file of `manifest.json`, `parts/N/TABLE.jsonl` and `blobs/DIGEST`.

Members are read by the names that we expect, and never extracted, so no name in an archive becomes a path.

Which rows it carries follows from the schema, where `info` may say more:

- on a table, `{"derived": True}`: an import works its rows out for itself, so none is carried;
- on a column, `{"refers_to": "turns"}`: it holds keys of that table, though it is no foreign key;
- on a JSON column, `{"remap": function}`: given a value and `key_of(table, key)`, it returns the value with new keys;
  or `{"keys": False}`, if it holds none.
"""

import base64
import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated, Any

from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError
from sqlalchemy import ColumnElement, Select, Table, select
from sqlalchemy.schema import sort_tables

from proctor.errors import InputError, ProctorError, StoreError
from proctor.storage import ledger_schema, schema
from proctor.storage.format import FIRST_ENCODER, FORMAT
from proctor.storage.migrations.upgrade import load_step, step_names
from proctor.storage.records import content_digest
from proctor.storage.schema import VISIBLE

_MANIFEST = "manifest.json"
_LONGEST_LINE = 256 * 2**20  # so that a line without end cannot fill memory
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError)

Name = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]+$")]
_BOOKKEEPING = (schema.settings, schema.owners, schema.blobs, schema.removals, schema.terms, ledger_schema.rollups)
_LOCAL_COLUMNS = {"owner", "user", "spender", "version", "worker", "leased_until"}  # mean nothing in another store


class Part(BaseModel):
    """One user or, with none, the ledger entries that belong to nobody."""

    user: Name | None
    rows: dict[str, NonNegativeInt]  # by table


class EmbedderIdentity(BaseModel):
    name: Name
    probe: Annotated[list[FiniteFloat], Field(min_length=1)]


class Manifest(BaseModel):
    proctor_archive: Annotated[int, Field(ge=1, strict=True)]
    terms: int = 1  # the version of its hashed terms
    id: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    embedder: EmbedderIdentity | None
    vision: Name | None
    encoder: Name | None = FIRST_ENCODER
    parts: list[Part]


class ArchiveWriter:
    def __init__(self, members: zipfile.ZipFile) -> None:
        self._members = members

    def write_rows(self, part: int, table: str, rows: Iterable[Mapping[str, Any]]) -> int:
        count = 0
        with self._members.open(_rows_name(part, table), "w", force_zip64=True) as member:
            for row in rows:
                line = json.dumps(row, default=lambda data: base64.b64encode(data).decode()).encode() + b"\n"
                if len(line) > _LONGEST_LINE:
                    raise InputError(f"A row of {table} is over {_LONGEST_LINE:,} bytes. Add its turn again in pieces.")
                member.write(line)
                count += 1
        return count

    def write_blob(self, digest: str, data: bytes) -> None:
        self._members.writestr(f"blobs/{digest}", data, zipfile.ZIP_STORED)

    def write_manifest(self, manifest: Manifest) -> None:
        self._members.writestr(_MANIFEST, manifest.model_dump_json())


@contextmanager
def write_archive(path: Path) -> Iterator[ArchiveWriter]:
    """The file appears whole or not at all, and only its owner may read it."""
    if os.path.lexists(path):
        raise InputError(f"{path} already exists. Choose another name, or remove it.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            partial = Path(folder, "partial")
            partial.touch(mode=0o600)
            with partial.open("wb") as file:
                with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as members:
                    yield ArchiveWriter(members)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise StoreError(f"{path} could not be written: {error.strerror}. Choose a folder with space.") from error


class Archive:
    """An archive from anywhere: nothing in it is trusted."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._members = zipfile.ZipFile(path)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. Check the name.") from error
        except _DAMAGE as error:
            raise self.damaged("it is no ZIP file, or was cut short") from error
        try:
            self.manifest = self._read_manifest()
        except ProctorError:
            self.close()
            raise
        self.is_older = self.manifest.proctor_archive < FORMAT
        self.steps = [load_step(name) for name in step_names(after=self.manifest.proctor_archive)]

    def rows(self, part: int, table: str) -> Iterator[Any]:
        """As they were written. A table that its format did not have yet is empty."""
        if table not in self.manifest.parts[part].rows:
            return
        count = 0
        with self._member(_rows_name(part, table)) as member:
            while line := member.readline(_LONGEST_LINE):
                if not line.endswith(b"\n"):
                    raise ValueError("a line has no end")
                count += 1
                yield json.loads(line)
            if count != self.manifest.parts[part].rows[table]:
                raise ValueError("it has another number of rows than the manifest says")

    def blob(self, digest: str) -> bytes:
        name = f"blobs/{digest}"
        with self._member(name) as member:
            if self._members.getinfo(name).compress_type != zipfile.ZIP_STORED:  # so none is larger than the archive
                raise ValueError("it has been compressed")
            if content_digest(data := member.read()) != digest:
                raise ValueError("its content does not match its digest")
        return data

    def spare(self, digest: str) -> bytes | None:
        try:
            self._members.getinfo(f"blobs/{digest}")
        except KeyError:
            return None
        return self.blob(digest)

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.path} is not an intact Proctor archive: {cause}. Copy or export it again.")

    def close(self) -> None:
        self._members.close()

    def _read_manifest(self) -> Manifest:
        with self._member(_MANIFEST) as member:
            fields = json.loads(member.read(_LONGEST_LINE))
        version = fields.get("proctor_archive") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"{self.path} has archive format {version}, and this release of Proctor reads up to "
                f"format {FORMAT}. Upgrade Proctor to read it."
            )
        try:
            manifest = Manifest.model_validate(fields)
        except ValidationError as error:
            raise self.damaged("its manifest is malformed") from error
        if len({part.user for part in manifest.parts}) != len(manifest.parts):
            raise self.damaged("its manifest is malformed")
        return manifest

    @contextmanager
    def _member(self, name: str) -> Iterator[IO[bytes]]:
        try:
            if self._members.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("its compression is not ours")  # the others unpack without a bound
            with self._members.open(name) as member:
                yield member
        except _DAMAGE as error:
            raise self.damaged(f"{name} cannot be read ({error})") from error


def _rows_name(part: int, table: str) -> str:
    return f"parts/{part}/{table}.jsonl"


def _carried() -> list[Table]:
    """Each comes after those that it refers to. The ledger's traces may refer to any of a user's rows."""
    by_name = sorted(schema.metadata.tables.items())
    tables = [table for _, table in by_name if table not in _BOOKKEEPING and not table.info.get("derived")]
    before = [(table, ledger_schema.entries) for table in tables if "owner" in table.c]
    for table in tables:
        named = {column.info.get("refers_to", table.name) for column in table.c} - {table.name}
        before += [(schema.metadata.tables[name], table) for name in named]
    return sort_tables(tables, extra_dependencies=before)


CARRIED = _carried()


def carried_columns(table: Table) -> list[str]:
    return [column.name for column in table.c if column.name not in _LOCAL_COLUMNS]


def rows_of(table: Table, user: str | None, spender: str | None) -> Select[tuple[object, ...]]:
    """One user's rows, in the order of their keys. With no user, the ledger entries that belong to nobody."""
    query = select(*(table.c[name] for name in carried_columns(table)))
    query = query.where(VISIBLE) if table is schema.passages else query
    return query.where(_theirs(table, user, spender)).order_by(*table.primary_key)


def _theirs(table: Table, user: str | None, spender: str | None) -> ColumnElement[bool]:
    owners = schema.owners.c
    if "owner" in table.c:
        return table.c.owner.in_(select(owners.key).where(owners.name == user, owners.name.is_not(None)))
    if "user" in table.c:
        return table.c.user == user
    if "spender" in table.c:
        return table.c.spender == spender
    if table is schema.model_outputs:
        return table.c.digest.in_(select(schema.files.c.digest).where(_theirs(schema.files, user, spender)))
    link = next(link for column in table.c if not column.nullable for link in column.foreign_keys)
    return link.parent.in_(select(link.column).where(_theirs(link.column.table, user, spender)))
