"""Posting entries to the ledger's tables.

On SQLite a question first waits in the inbox, so that a recall never waits for the catalog's one writer. Each is a
small file, named by its receipt. It outlives its process and needs no lock, and any process may post it. Whatever
reads or changes the ledger posts first. A catalog on a server has many writers, and so no inbox.
"""

import json
import logging
import os
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import is_dataclass, replace
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, func, insert, select

from proctor.costs.images import image_rule
from proctor.costs.usage import Call, Usage
from proctor.errors import StoreError
from proctor.ledger.records import Decision, LedgerEntry, call_row, known_picos, usage_columns
from proctor.ledger.rollups import DAY, add_entries, add_spending, day_of, latency_bin
from proctor.storage.database import Database, batches
from proctor.storage.ledger_schema import calls, details, entries, entry_tags
from proctor.storage.migrations import format_3
from proctor.storage.schema import owners, pictures

_INSERT_ENTRY = insert(entries).returning(entries.c.key)
_HISTORY_SIDE = 1024  # the size at which a full history's pictures are taken to be sent
logger = logging.getLogger(__name__)

_SUFFIX = ".v1.json"
_AT_ONCE = 200  # entries in a transaction, so that other writers do not wait long
_TORN_AFTER = 600  # seconds; until then, a file that does not parse may still be being written


def write_entries(connection: Connection, made: Sequence[LedgerEntry]) -> list[int]:
    """Returns their keys. Several at once need a catalog with one writer, so that the keys follow each other."""
    owed = Counter[tuple[str, int]]()
    for entry in made:
        if entry.user is not None:
            owed[entry.user, day_of(entry.time)] += known_picos(entry.calls)
    for (user, day), amount in (+owed).items():
        add_spending(connection, user, day * DAY, amount)
    is_forgotten, all_pictures = (cache(partial(read, connection)) for read in (_is_forgotten, _picture_tokens))
    written: dict[int, LedgerEntry] = {}
    for entry in made:
        entry = _anonymous(entry) if is_forgotten(entry.owner) else entry
        row = _row(connection, entry)
        if entry.decision and entry.owner is not None:
            row["history_tokens"] += all_pictures(entry.owner, entry.model)
        written[connection.execute(_INSERT_ENTRY, row).scalar_one()] = entry
    children = {
        calls: [call_row(key, call) for key, it in written.items() for call in it.calls],
        entry_tags: [{"entry": key, "name": n, "value": v} for key, it in written.items() for n, v in it.tags.items()],
        details: [
            {"entry": key, "question": it.question, "trace": it.trace}
            for key, it in written.items()
            if it.trace is not None
        ],
    }
    for table, rows in children.items():
        if rows:
            connection.execute(insert(table), rows)
    if written:
        add_entries(connection, min(written), max(written))
    return list(written)


def _row(connection: Connection, entry: LedgerEntry) -> dict[str, Any]:
    row = {"time": entry.time, "day": day_of(entry.time), "operation": entry.operation, "user": entry.user}
    row |= {"model": entry.model, "is_query": entry.decision is not None, **usage_columns(entry.usage)}
    row |= {"latency_ms": entry.seconds * 1000, "receipt": entry.receipt}
    if entry.decision is None:
        return row
    if entry.decision.picture is not None:
        row["file"] = connection.scalar(select(pictures.c.file).where(pictures.c.key == entry.decision.picture))
    return row | vars(entry.decision) | {"latency_bin": latency_bin(entry.seconds * 1000)}


def _is_forgotten(connection: Connection, owner: int | None) -> bool:
    return owner is not None and connection.scalar(select(owners.c.name).where(owners.c.key == owner)) is None


def _anonymous(entry: LedgerEntry) -> LedgerEntry:
    tags = {name: value for name, value in entry.tags.items() if value != entry.user}
    return replace(entry, user=None, question=None, tags=tags)


def _picture_tokens(connection: Connection, owner: int, model: str) -> int:
    """What all of a user's pictures and pages would cost this model."""
    size, rule = (pictures.c.width, pictures.c.height), image_rule(model)
    theirs = select(*size, func.count()).where(pictures.c.owner == owner, pictures.c.file.is_not(None), size[0] > 0)
    sizes = connection.execute(theirs.group_by(*size))
    return sum(rule.tokens(*rule.fit(width, height, _HISTORY_SIDE)) * count for width, height, count in sizes)


def deposit(database: Database, entry: LedgerEntry) -> int:
    """Returns the receipt: the time in microseconds, which no other file has."""
    folder, content = _folder(database), json.dumps(entry, default=_encoded, ensure_ascii=False).encode()
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        while not _create(folder / f"{(receipt := time.time_ns() // 1000)}{_SUFFIX}", content):
            pass
    except OSError as error:
        cure = "Check that the disk has space, and that this process may write there."
        raise StoreError(f"{folder} cannot be written: {error.strerror}. {cure}") from error
    return receipt


def post(database: Database) -> int:
    """Move all that waits into the ledger, and count it. With nothing waiting, it takes no lock."""
    count = 0
    for files in batches(_files(database), _AT_ONCE):
        with database.write() as connection:
            read = _read(files)  # under the lock, since another process may have posted them and deleted their rows
            write_entries(connection, unposted(connection, list(read.values())))
        for file in read:
            file.unlink(missing_ok=True)
        count += len(read)
    return count


def post_or_warn(database: Database) -> int:
    """For readers, which can go on without."""
    try:
        return post(database)
    except (StoreError, OSError) as error:
        logger.warning("The latest questions are not in the ledger's figures yet. %s", error)
        return 0


def waiting(database: Database) -> list[LedgerEntry]:
    """Oldest first. Some may be posted by now: call this before reading the ledger, and `unposted` as you read it."""
    return list(_read(_files(database)).values())


def unposted(connection: Connection, found: list[LedgerEntry]) -> list[LedgerEntry]:
    if not found:
        return []
    receipts = [entry.receipt or 0 for entry in found]
    posted = set(connection.scalars(select(entries.c.receipt).where(entries.c.receipt >= min(receipts))))
    return [entry for entry in found if entry.receipt not in posted]


def _folder(database: Database) -> Path:
    return Path(database.place).with_name("ledger-inbox")


def _files(database: Database) -> list[Path]:
    if database.embedded:
        with suppress(FileNotFoundError):
            folder = _folder(database)
            return [folder / name for name in sorted(os.listdir(folder)) if name.endswith(_SUFFIX)]  # noqa: PTH208
    return []


def _create(file: Path, content: bytes) -> bool:
    try:
        with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as opened:
            opened.write(content)
    except FileExistsError:
        return False
    except OSError:
        file.unlink(missing_ok=True)
        raise
    return True


def _read(files: Sequence[Path]) -> dict[Path, LedgerEntry]:
    found = {}
    for file in files:
        receipt = int(file.name.removesuffix(_SUFFIX))
        try:
            found[file] = _decoded(json.loads(file.read_bytes()), receipt)
        except FileNotFoundError:
            continue
        except ValueError:
            if time.time() - receipt / 1e6 > _TORN_AFTER:
                logger.warning("A crash cut the entry for question %d short, so the ledger missed it.", receipt)
                file.unlink(missing_ok=True)
    return found


def _encoded(value: object) -> object:
    return vars(value) if is_dataclass(value) else format(value, "f")  # or else it is a Decimal


def _decoded(fields: dict[str, Any], receipt: int) -> LedgerEntry:
    def call(made: dict[str, Any]) -> Call:
        usage = made["usage"] | {"usd": made["usage"]["usd"] and Decimal(made["usage"]["usd"])}
        return replace(Call(**made), usage=Usage(**usage), rest_usd=Decimal(made["rest_usd"]))

    if "rung" not in fields["decision"]:  # it waited here while the store was upgraded from format 2
        format_3.upgrade_row("ledger", fields["decision"])
        format_3.upgrade_row("ledger_details", fields)
    calls, decision = [*map(call, fields["calls"])], Decision(**fields["decision"])
    return replace(LedgerEntry(**fields), calls=calls, decision=decision, receipt=receipt)
