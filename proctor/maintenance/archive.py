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
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Any, Self

from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError
from sqlalchemy import ColumnElement, Connection, Select, Table, func, select, union
from sqlalchemy.schema import sort_tables

from proctor.errors import InputError, ProctorError, StoreError
from proctor.ledger.posting import post_or_warn
from proctor.ledger.rollups import spender_of
from proctor.storage import ledger_schema, schema
from proctor.storage.blobs import MissingBlobError
from proctor.storage.database import snapshot
from proctor.storage.format import FIRST_ENCODER, FORMAT, read_setting
from proctor.storage.migrations.upgrade import TERMS_VERSION, load_step, step_names
from proctor.storage.records import content_digest
from proctor.storage.schema import VISIBLE
from proctor.storage.store import Store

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


@contextmanager
def _new_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """The file appears whole or not at all, and only its owner may read it."""
    if os.path.lexists(path):
        raise InputError(f"{path} already exists. Choose another name, or remove it.")
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            partial = Path(folder, "partial")
            partial.touch(mode=0o600)
            with partial.open("wb") as file:
                with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as members:
                    yield members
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
        return self.blob(digest) if f"blobs/{digest}" in self._members.NameToInfo else None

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


def _rows_of(table: Table, user: str | None, spender: str | None) -> Select[tuple[object, ...]]:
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


Progress = Callable[[int], None]
"""Called with the number of users that are left."""


@dataclass(frozen=True)
class Moved:
    users: list[str]
    turns: int
    files: int
    jobs: int

    @classmethod
    def of(cls, parts: Sequence[Part]) -> Self:
        turns, files, jobs = (sum(part.rows[table] for part in parts) for table in ("turns", "files", "jobs"))
        return cls([part.user for part in parts if part.user is not None], turns, files, jobs)


def export_archive(store: Store, path: Path, user: str | None = None, progress: Progress | None = None) -> Moved:
    """One user or, with none, the whole store. It shows the catalog at one moment, and others may write meanwhile."""
    post_or_warn(store.database)
    with snapshot(store.database) as connection:
        known = _users(connection)
        if user is not None and user not in known:
            raise InputError(f"Nothing is stored for {user}. Check the name.")
        users: list[str | None] = [*known, None] if user is None else [user]
        parts, written = list[Part](), set[str]()
        with _new_archive(path) as archive:
            for number, name in enumerate(users):
                if progress:
                    progress(len(users) - number)
                parts.append(_write_part(connection, archive, number, name))
                _write_blobs(connection, store, archive, name, written)
            models = {name: read_setting(connection, name) for name in ("embedder", "vision", "encoder")}
            manifest = Manifest(proctor_archive=FORMAT, terms=TERMS_VERSION, id=uuid.uuid4().hex, parts=parts, **models)
            archive.writestr(_MANIFEST, manifest.model_dump_json())
    return Moved.of(parts)


def _users(connection: Connection) -> list[str]:
    """Also those who have only asked."""
    names = connection.scalars(union(select(schema.owners.c.name), select(ledger_schema.entries.c.user)))
    return sorted(name for name in names if name is not None)


def _write_part(connection: Connection, archive: zipfile.ZipFile, number: int, user: str | None) -> Part:
    spender, counts = None if user is None else spender_of(connection, user), {}
    for table in CARRIED:
        query, counts[table.name] = _rows_of(table, user, spender).execution_options(yield_per=200), 0
        with (
            connection.execute(query) as rows,
            archive.open(_rows_name(number, table.name), "w", force_zip64=True) as member,
        ):
            for row in rows:
                line = json.dumps(row._asdict(), default=lambda data: base64.b64encode(data).decode()).encode() + b"\n"
                if len(line) > _LONGEST_LINE:
                    raise InputError(f"A row of {table} is over {_LONGEST_LINE:,} bytes. Add its turn again in pieces.")
                member.write(line)
                counts[table.name] += 1
    return Part(user=user, rows=counts)


def _write_blobs(
    connection: Connection, store: Store, archive: zipfile.ZipFile, user: str | None, written: set[str]
) -> None:
    files = schema.files.c
    theirs = select(files.digest, func.min(files.name)).join(schema.owners).where(schema.owners.c.name == user)
    for digest, name in connection.execute(theirs.group_by(files.digest)).all():
        if digest not in written:
            try:
                archive.writestr(f"blobs/{digest}", store.blobs.get(digest, name), zipfile.ZIP_STORED)
            except MissingBlobError as error:
                raise StoreError(
                    f"{name}, a file of {user}, is missing or damaged, or was forgotten just now, so nothing was "
                    "exported. Run `proctor check`, then export again."
                ) from error
            written.add(digest)
