"""What callers pass to `Memory`. Pydantic does the checking, and each error shows the right form."""

import asyncio
import functools
import inspect
import os
from collections.abc import Callable, Coroutine, Iterable, Mapping
from datetime import UTC, date, datetime, time, tzinfo
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any, Concatenate, Generic, Literal, ParamSpec, TypedDict, TypeVar
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, FiniteFloat, InstanceOf, TypeAdapter

from proctor.errors import InputError
from proctor.ingest.files import File
from proctor.ingest.limits import Limits
from proctor.routing.policy import Policy
from proctor.storage.database import Database
from proctor.storage.records import Metadata, timestamp
from proctor.storage.scope import MOST_LABELS, labels_for
from proctor.storage.turns.listings import Listing
from proctor.text.decoding import clean_text

P = ParamSpec("P")
T = TypeVar("T")
Moment = datetime | date | str

MODALITIES = ("dialogue", "image", "chart", "document")
LONGEST_NAME = 512
_LONGEST_ON_POSTGRES = 1_280
_MOST_SHARED = 32


class Check(Generic[T]):
    """Called with an argument's name and its value."""

    def __init__(self, annotation: Any, form: str) -> None:
        self._adapter = TypeAdapter[T](annotation, config=ConfigDict(strict=True))
        self._form = form

    def __call__(self, what: str, value: object) -> T:
        try:
            return self._adapter.validate_python(value)
        except (ValueError, KeyError, OSError):  # ZoneInfo raises the last two
            raise InputError(f"{what} must be {self._form}; got {repr(value)[:200]}.") from None

    def optional(self, what: str, value: object) -> T | None:
        return None if value is None else self(what, value)


def _listed(value: Any) -> list[Any]:
    """One on its own counts as a list of one."""
    is_one = isinstance(value, str | bytes | Mapping) or hasattr(value, "read") or not isinstance(value, Iterable)
    return [value] if is_one else list(value)


def _plain(value: Any) -> Any:
    """A value of metadata as JSON holds it: NumPy's numbers become Python's, and a tuple or a set a list."""
    if isinstance(value, list | tuple | set | frozenset):
        return [*map(_plain, value if isinstance(value, list | tuple) else sorted(value, key=repr))]
    if isinstance(value, Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, Integral) else float(value)
    return value


def _from_iso(text: str) -> date:
    return date.fromisoformat(text) if len(text) <= len("2024-05-24") else datetime.fromisoformat(text)


# An identifier is kept exactly as given: two spellings are two users.
_Name = Annotated[str, Field(max_length=LONGEST_NAME, pattern=r"^\s*[^\s\x00][^\x00]*$")]
_Value = bool | int | FiniteFloat | Literal[""] | _Name
_NAME = f'a non-empty string, such as "ana-1", of at most {LONGEST_NAME} characters of valid text with no NUL'

name = Check[str](_Name, _NAME)
optional_name = name.optional
count = Check[int](Annotated[int, Field(ge=0, lt=2**63)], "a whole number of 0 or more, such as 50")
phrase = Check[str](Annotated[str, Field(pattern=r"\S")], 'a phrase, such as "door code"')
_names = Check[list[str]](Annotated[list[_Name], BeforeValidator(_listed)], f"{_NAME}, or a list of them")
tokens = Check[int](Annotated[int, Field(ge=1)], "a positive number of tokens, such as 2000")
_limits = Check[Limits | None](InstanceOf[Limits] | None, "a Limits, such as Limits(max_pages=100)")
_policy = Check[Policy | None](InstanceOf[Policy] | None, 'a Policy, such as Policy(mode="never")')
_mapping = Check[Mapping[Any, Any]](Mapping[Any, Any], 'a mapping of names to values, such as {"site": "north"}')
_modality = Check[str](Literal[MODALITIES], f"one of {', '.join(MODALITIES)}")
_field = Check[Any](
    Annotated[_Value | list[_Value] | None, BeforeValidator(_plain)],
    f"a string of at most {LONGEST_NAME} characters with no NUL, a finite number, True or False, or a list of those "
    "(convert a date or a UUID with str())",
)
_zone = Check[tzinfo](
    InstanceOf[tzinfo] | Annotated[str, AfterValidator(lambda key: ZoneInfo(key))],
    'a tzinfo or a name such as "America/Los_Angeles"',
)
_day_or_time = Check[date](
    InstanceOf[date] | Annotated[str, AfterValidator(_from_iso)],
    "a date or a datetime, such as 2024-05-24 or 2024-05-24T09:30+02:00",
)


class ListingOptions(TypedDict, total=False):
    """The options of `turns` and `files`.

    Attributes:
        where: Only turns with this metadata, as in `recall`.
        matching: A phrase that must occur in it.
        limit: The most to list. The default is all.
        offset: How many to skip.
        newest_first: Start from the latest.
    """

    where: Metadata | None
    matching: str | None
    limit: int | None
    offset: int
    newest_first: bool


def check_options(options: Mapping[str, object], known: type) -> None:
    """`known` is a TypedDict."""
    if unknown := options.keys() - known.__annotations__.keys():
        raise InputError(f"There is no option {min(unknown)!r}. Choose from {', '.join(known.__annotations__)}.")


def listing(user: str, session: str | None, options: ListingOptions) -> Listing:
    check_options(options, ListingOptions)
    matching = options.get("matching")
    return Listing(
        user=name("user", user),
        session=optional_name("session", session),
        where=where(options.get("where")),
        matching=phrase.optional("matching", clean_text(matching) if isinstance(matching, str) else matching),
        limit=count.optional("limit", options.get("limit")),
        offset=count("offset", options.get("offset", 0)),
        newest_first=bool(options.get("newest_first")),
    )


def removal(*, id: object, session: object, file: object, everything: object) -> dict[str, Any]:
    """The arguments of `Store.forget`, from those of `Memory.forget`."""
    named = (id is not None or file is not None) + (session is not None)
    if not isinstance(everything, bool) or named + everything != 1:
        raise InputError(
            "Say what to forget with exactly one of id=, session=, file= and everything=True. "
            "Only file= and id= go together, for one turn's copy of a file."
        )
    which = {"turn_id": _names.optional("id", id), "session": optional_name("session", session)}
    return which if file is None else which | {"file": clean_text(name("file", file))}


def folder(value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise InputError(f'path must name a folder, such as "./memory"; got {value!r}.')
    if "://" in str(value):  # not quoted, since a URL may hold a password
        raise InputError('path is a URL, but must name a folder, such as "./memory".')
    return Path(value)


def limits(value: object) -> Limits:
    return _limits("limits", value) or Limits()


def policy(value: object) -> Policy | None:
    return _policy("policy", value)


def budget(value: object) -> int:
    return tokens("budget", value)


def modalities(value: object) -> tuple[str, ...]:
    return () if value is None else tuple(_modality("modality", chosen) for chosen in _listed(value))


def files(value: Any) -> list[Any]:
    if not (isinstance(value, Iterable | os.PathLike | File | None) or hasattr(value, "read")):
        raise InputError(f"files must be a list of paths, bytes or File objects; got {type(value).__name__}.")
    return [] if value is None else _listed(value)


def shared(value: object, user: str) -> tuple[str, ...]:
    others = tuple(other for other in dict.fromkeys(_names.optional("shared", value) or ()) if other != user)
    if len(others) > _MOST_SHARED:
        raise InputError(
            f"shared names {len(others)} memories, and a question may read {_MOST_SHARED}. "
            "Keep them under fewer users, and tell them apart with metadata."
        )
    return others


def tags(value: object) -> dict[str, str]:
    given = _mapping.optional("tags", value) or {}
    return {name("tag", key): name(f"tag {key}", str(label)) for key, label in given.items()}


def check_fits_ledger(database: Database, user: str, tags: Mapping[str, str]) -> None:
    """PostgreSQL keeps about 2,700 bytes in a row of an index, and the ledger's sums go by pairs of these names."""
    for what, text in {"user": user, **{f"tag {key[:40]}": key + label for key, label in tags.items()}}.items():
        if not database.embedded and (size := len(text.encode())) > _LONGEST_ON_POSTGRES:
            raise InputError(
                f"{what} takes {size:,} bytes, and on PostgreSQL it may take {_LONGEST_ON_POSTGRES:,}. Shorten it."
            )


def metadata(value: object) -> Metadata:
    checked = _fields("metadata", value)
    if (total := sum(len(labels_for(*item)) for item in checked.items())) > MOST_LABELS:
        raise InputError(f"metadata has {total} values, and a turn may have {MOST_LABELS}. Keep those you filter on.")
    return checked


def where(value: object) -> Metadata:
    checked = _fields("where", value)
    if missing := [key for key, wanted in checked.items() if wanted is None]:
        raise InputError(f"where[{missing[0]!r}] is None. Give a value, or leave the name out to allow any.")
    return checked


def _fields(what: str, value: object) -> Metadata:
    given = _mapping.optional(what, value) or {}
    return {name(f"each name in {what}", key): _field(f"{what}[{key!r}]", it) for key, it in given.items()}


def zone(value: object) -> tzinfo | None:
    return _zone.optional("timezone", value)


def now(zone: tzinfo | None) -> datetime:
    return datetime.now(UTC).astimezone(zone)


def in_zone(at: datetime | None, zone: tzinfo | None) -> datetime | None:
    """As a clock in that zone shows it. A time with no offset is taken to be read from such a clock."""
    if at is None or zone is None:
        return at
    return at.astimezone(zone) if at.tzinfo else at.replace(tzinfo=zone)


def moment(what: str, value: Moment | None, zone: tzinfo | None = None) -> datetime | None:
    return in_zone(_as_time(_day_or_time.optional(what, value), time.min), zone)


def bounds(since: Moment | None, until: Moment | None, zone: tzinfo | None) -> tuple[date | None, date | None]:
    """Of a search. A date stays a date, and a time is read as `moment` reads it."""
    given = _day_or_time.optional("since", since), _day_or_time.optional("until", until)
    start, end = (in_zone(bound, zone) if isinstance(bound, datetime) else bound for bound in given)
    if isinstance(start, datetime) and isinstance(end, datetime):
        is_swapped = timestamp(start) > timestamp(end)
    else:
        is_swapped = start is not None and end is not None and start.toordinal() > end.toordinal()
    if is_swapped:
        raise InputError(f"since ({since}) is later than until ({until}), so nothing could match. Swap them.")
    return start, end


def period(since: Moment | None, until: Moment | None) -> tuple[datetime | None, datetime | None]:
    """Of the ledger, whose days are those of UTC."""
    start, end = bounds(since, until, UTC)
    return in_zone(_as_time(start, time.min), UTC), in_zone(_as_time(end, time.max), UTC)


def _as_time(value: date | None, time_of_day: time) -> datetime | None:
    return value if value is None or isinstance(value, datetime) else datetime.combine(value, time_of_day)


def in_thread(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """A method's async twin, which keeps the event loop free."""

    @functools.wraps(method)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, *args, **kwargs)

    return twin


def with_arguments_of(function: Callable[P, Any]) -> Callable[[Callable[..., T]], Callable[Concatenate[Any, P], T]]:
    """For a method that passes its arguments on. Type checkers, editors and `help` then show the function's."""

    def declare(method: Callable[..., T]) -> Callable[Concatenate[Any, P], T]:
        own = inspect.signature(method)
        parameters = [own.parameters["self"], *inspect.signature(function).parameters.values()]
        method.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
        return method

    return declare
