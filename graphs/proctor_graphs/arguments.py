"""Checks on what callers pass to `Memory`, each with an error that shows the right form."""

import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from proctor.errors import InputError
from proctor.ingest.files import File
from proctor.ingest.limits import Limits
from proctor.routing.policy import Policy
from proctor.storage.records import timestamp

Moment = datetime | date | str
MODALITIES = ("dialogue", "image", "chart", "document")
_LONGEST_NAME = 512


def name(what: str, value: object) -> str:
    """An identifier, kept exactly as given: two spellings are two users."""
    if not isinstance(value, str) or not value.strip():
        raise InputError(f'{what} must be a non-empty string, such as {what}="ana-1"; got {value!r}.')
    if len(value) > _LONGEST_NAME or "\0" in value or value.encode(errors="ignore").decode() != value:
        raise InputError(f"{what} must be valid text of at most {_LONGEST_NAME} characters, with no NUL in it.")
    return value


def optional_name(what: str, value: object) -> str | None:
    return None if value is None else name(what, value)


def moment(what: str, value: Moment | None, *, end_of_day: bool = False) -> datetime | None:
    if isinstance(value, str):
        try:
            value = date.fromisoformat(value) if len(value) <= len("2024-05-24") else datetime.fromisoformat(value)
        except ValueError:
            raise InputError(f"{what} is {value!r}. Write it as 2024-05-24 or 2024-05-24T09:30+02:00.") from None
    if value is None or isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time.max if end_of_day else time.min)
    raise InputError(f"{what} must be a datetime, a date or an ISO 8601 string; got {value!r}.")


def period(since: Moment | None, until: Moment | None) -> tuple[datetime | None, datetime | None]:
    start, end = moment("since", since), moment("until", until, end_of_day=True)
    if start and end and timestamp(start) > timestamp(end):
        raise InputError(f"since ({since}) is later than until ({until}), so nothing could match. Swap them.")
    return start, end


def folder(value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise InputError(f'path must name a folder, such as "./memory"; got {value!r}.')
    if "://" in str(value):  # not quoted, since a URL may hold a password
        raise InputError('path is a URL, but must name a folder, such as "./memory".')
    return Path(value)


def limits(value: object) -> Limits:
    if not isinstance(value, Limits | None):
        raise InputError(f"limits must be a Limits, such as Limits(max_pages=100); got {value!r}.")
    return value or Limits()


def budget(value: object) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < 1:
        raise InputError(f"budget must be a positive number of tokens, such as 1000; got {value!r}.")
    return value


def modalities(value: str | Iterable[str] | None) -> tuple[str, ...]:
    is_single = isinstance(value, str) or not isinstance(value, Iterable | None)
    chosen: tuple[Any, ...] = (value,) if is_single else tuple(value or ())
    if unknown := [modality for modality in chosen if modality not in MODALITIES]:
        raise InputError(f"There is no modality {unknown[0]!r}. Choose from {', '.join(MODALITIES)}.")
    return chosen


def tags(value: Mapping[str, object] | None) -> dict[str, str]:
    if not isinstance(value, Mapping | None):
        raise InputError(f'tags must map names to values, such as {{"feature": "support"}}; got {value!r}.')
    return {name("tag", key): name(f"tag {key}", str(label)) for key, label in (value or {}).items()}


def policy(value: object) -> Policy | None:
    if not isinstance(value, Policy | None):
        raise InputError(f'policy must be a Policy, such as Policy(mode="never"); got {value!r}.')
    return value


def files(value: Any) -> list[Any]:
    """One file on its own counts as a list of one."""
    if isinstance(value, str | bytes | os.PathLike | File) or hasattr(value, "read"):
        return [value]
    if not isinstance(value, Iterable | None):
        raise InputError(f"files must be a list of paths, bytes or File objects; got {type(value).__name__}.")
    return list(value or ())
