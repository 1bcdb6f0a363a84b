"""The options that several commands share, as annotations for their parameters."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from proctor.errors import InputError

DEFAULT_PATH = Path("memory")


@contextmanager
def as_usage_error() -> Iterator[None]:
    """For the library's own checks on an option's value, made before any memory is opened."""
    try:
        yield
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


def check_name(option: typer.CallbackParam, value: str | None) -> str | None:
    from proctor_graphs import arguments

    with as_usage_error():
        return arguments.optional_name(option.opts[0], value)


def check_moment(value: str | None) -> str | None:
    from proctor_graphs import arguments

    with as_usage_error():
        arguments.moment("the time", value)
    return value


def _require_user(context: typer.Context, option: typer.CallbackParam, value: str) -> str | None:
    if not value:
        context.fail("Say whose memory this is: pass --user NAME after the command, or set PROCTOR_USER=NAME.")
    return check_name(option, value)


def _check_tags(values: list[str] | None) -> list[str] | None:
    for value in values or ():
        if not all(part.strip() for part in value.partition("=")):
            raise typer.BadParameter(f"{value!r} is not NAME=VALUE, as in --tag feature=support.")
    return values


def tag_mapping(values: list[str] | None) -> dict[str, str]:
    return dict(value.split("=", 1) for value in values or ())


MemoryPath = Annotated[
    Path, typer.Option("--path", envvar="PROCTOR_PATH", metavar="FOLDER", help="The folder that holds the memory.")
]
User = Annotated[
    str,
    typer.Option(
        "--user", envvar="PROCTOR_USER", metavar="NAME", callback=_require_user, help="Whose memory. Required."
    ),
]
AnyUser = Annotated[
    str | None,
    typer.Option("--user", envvar="PROCTOR_USER", metavar="NAME", callback=check_name, help="Only this user."),
]
Embedder = Annotated[
    str | None,
    typer.Option(
        "--embedder",
        envvar="PROCTOR_EMBEDDER",
        metavar="MODEL",
        help="A sentence-transformers name or provider:model. The default is the memory's own.",
    ),
]
Reader = Annotated[
    str | None,
    typer.Option("--reader", metavar="MODEL", help="The provider:model that answers. The default is local, and weak."),
]
Vision = Annotated[
    str | None,
    typer.Option("--vision", metavar="MODEL", help="The provider:model that describes pictures. The default is local."),
]
Summarizer = Annotated[
    str | None,
    typer.Option("--summarizer", metavar="MODEL", help="The provider:model that summarises. The default extracts."),
]
Manager = Annotated[
    str | None,
    typer.Option("--manager", metavar="MODEL", help="The provider:model that files what was said in six stores."),
]
PriceAs = Annotated[
    str | None,
    typer.Option("--price-as", metavar="MODEL", help="The model to size and price evidence for; gpt-4.1 by default."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
InSession = Annotated[
    str | None, typer.Option("--session", metavar="NAME", callback=check_name, help="Only this session.")
]
Since = Annotated[
    str | None,
    typer.Option("--since", metavar="TIME", callback=check_moment, help="Only from this ISO 8601 date or time on."),
]
Until = Annotated[
    str | None,
    typer.Option("--until", metavar="TIME", callback=check_moment, help="Only up to and including this date or time."),
]
Tags = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="NAME=VALUE", callback=_check_tags, help="A label in the ledger. May be repeated."),
]
