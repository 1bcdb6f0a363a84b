"""The options that several commands share: singly, as annotations, and in groups, as dataclasses."""

import functools
import inspect
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from proctor.costs.names import DEFAULT_PRICE_AS
from proctor.errors import InputError

DEFAULT_PATH = Path("memory")


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Has Typer see each parameter that is a dataclass as the options that are its fields."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: it.annotation for name, it in own.items() if is_dataclass(it.annotation)}

    @functools.wraps(command)
    def grouped(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    flat = [it for name, it in own.items() if name not in groups]
    flat += [it for group in groups.values() for it in inspect.signature(group).parameters.values()]
    flat = [it.replace(kind=it.KEYWORD_ONLY) for it in flat]
    grouped.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    grouped.__annotations__ = {it.name: it.annotation for it in flat}
    return grouped


@contextmanager
def as_usage_error() -> Iterator[None]:
    """For the library's own checks on an option's value, made before any memory is opened."""
    try:
        yield
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


def _checked(check: str, *, names_option: bool = True) -> Callable[..., Any]:
    """A callback that gives each of an option's values to this function of `proctor_graphs.arguments`."""

    def callback(option: typer.CallbackParam, value: Any) -> Any:
        for given in value if isinstance(value, list | tuple) else [value]:
            if given is not None:
                from proctor_graphs import arguments

                with as_usage_error():
                    getattr(arguments, check)(*([option.opts[0], given] if names_option else [given]))
        return value

    return callback


check_name, _check_moment = _checked("name"), _checked("moment")
check_modality, _check_zone = _checked("modalities", names_option=False), _checked("zone", names_option=False)


def _require_user(context: typer.Context, option: typer.CallbackParam, value: str) -> str:
    if not value:
        context.fail("Say whose memory this is: pass --user NAME after the command, or set PROCTOR_USER=NAME.")
    check_name(option, value)
    return value


def _check_pairs(option: typer.CallbackParam, values: list[str] | None) -> list[str] | None:
    for value in values or ():
        if not all(part.strip() for part in value.partition("=")):
            raise typer.BadParameter(f"{value!r} is not NAME=VALUE, as in {option.opts[0]} site=north.")
    return values


def tag_mapping(values: list[str] | None) -> dict[str, str]:
    return dict(value.split("=", 1) for value in values or ())


def field_mapping(pairs: list[str] | None) -> dict[str, Any]:
    """For --metadata and --where. A name that is repeated gets a list."""
    fields = defaultdict(list)
    for name, _, value in (pair.partition("=") for pair in pairs or ()):
        fields[name].append(_field_value(value))
    return {name: values if values[1:] else values[0] for name, values in fields.items()}


def _field_value(text: str) -> object:
    """A number, true, false or null only where it is written as JSON writes it, so that 1.10 and 1e5 stay text."""
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        if isinstance(value, str) or (
            not isinstance(value, list | dict) and json.dumps(value, allow_nan=False) == text
        ):
            return value
    return text


def _option(flag: str, metavar: str, help: str, check: Callable[..., Any] | None = None, **more: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, callback=check, **more)


def _pairs(flag: str, help: str) -> Any:
    return _option(flag, "NAME=VALUE", f"{help} May be repeated.", _check_pairs)


def _model(flag: str, job: str) -> Any:
    return _option(flag, "MODEL", f"The provider:model that {job}.")


MemoryPath = Annotated[Path, _option("--path", "FOLDER", "The folder that holds the memory.", envvar="PROCTOR_PATH")]
User = Annotated[str, _option("--user", "NAME", "Whose memory. Required.", _require_user, envvar="PROCTOR_USER")]
AnyUser = Annotated[str | None, _option("--user", "NAME", "Only this user.", check_name, envvar="PROCTOR_USER")]
# Not read from the environment: a backup must not leave out everyone else unasked.
NamedUser = Annotated[str | None, _option("--user", "NAME", "Only this user.", check_name)]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_EMBEDDER = "A hub name, a folder or provider:model. The default is the memory's own, if that is local."
Embedder = Annotated[str | None, _option("--embedder", "MODEL", _EMBEDDER, envvar="PROCTOR_EMBEDDER")]
Reader = Annotated[str | None, _model("--reader", "answers. The default is local, and weak")]
Vision = Annotated[str | None, _model("--vision", "describes pictures. The default is local")]
Summarizer = Annotated[str | None, _model("--summarizer", "summarises each session. By default none does")]
Manager = Annotated[str | None, _model("--manager", "keeps each user's digest and entries")]
PriceAs = Annotated[str | None, _option("--price-as", "MODEL", f"The model to price for, else {DEFAULT_PRICE_AS}.")]
_THREADS = "For each local model. The default is PROCTOR_THREADS, else the cores, up to 8."
Threads = Annotated[int | None, _option("--threads", "NUMBER", _THREADS, min=1)]
_DEVICE = "For local models: cpu, cuda, cuda:N or mps. The default is PROCTOR_DEVICE, else a GPU if one can be used."
Device = Annotated[str | None, _option("--device", "NAME", _DEVICE)]
NoReranker = Annotated[bool, typer.Option("--no-reranker", help="Decide on pictures without the reranker.")]

Session = Annotated[str | None, _option("--session", "NAME", "The session that it belongs to.", check_name)]
At = Annotated[str | None, _option("--at", "TIME", "When it was said, if not now.", _check_moment)]
Timezone = Annotated[str | None, _option("--timezone", "NAME", "The user's, such as Europe/Paris.", _check_zone)]
Metadata = Annotated[list[str] | None, _pairs("--metadata", "A field for --where.")]
Tags = Annotated[list[str] | None, _pairs("--tag", "A label in the ledger.")]

Where = Annotated[list[str] | None, _pairs("--where", "Only turns with this metadata.")]
Shared = Annotated[list[str] | None, _option("--shared", "USER", "Read this user too. May be repeated.", check_name)]
InSession = Annotated[str | None, _option("--session", "NAME", "Only this session.", check_name)]
Since = Annotated[str | None, _option("--since", "TIME", "Only from this ISO 8601 date or time on.", _check_moment)]
Until = Annotated[str | None, _option("--until", "TIME", "Only up to and including this date or time.", _check_moment)]
