"""The options that `turns` and `files` share."""

from typing import TypedDict

from proctor.errors import InputError
from proctor.storage.records import Metadata
from proctor.storage.turns.listings import Listing
from proctor.text.decoding import clean_text
from proctor_graphs import arguments


class ListingOptions(TypedDict, total=False):
    where: Metadata | None  # as in `recall`
    matching: str | None  # a phrase that must occur in it
    limit: int | None  # all, by default
    offset: int  # how many to skip
    newest_first: bool


def build_listing(user: str, session: str | None, options: ListingOptions) -> Listing:
    arguments.check_options(options, ListingOptions)
    matching, limit = options.get("matching"), options.get("limit")
    if matching is not None and not (isinstance(matching, str) and matching.strip()):
        raise InputError(f'matching must be a phrase, such as "door code"; got {matching!r}.')
    return Listing(
        user=arguments.name("user", user),
        session=arguments.optional_name("session", session),
        where=arguments.where(options.get("where")),
        matching=matching and clean_text(matching),
        limit=None if limit is None else _count("limit", limit),
        offset=_count("offset", options.get("offset", 0)),
        newest_first=bool(options.get("newest_first")),
    )


def _count(what: str, value: object) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not 0 <= value < 2**63:
        raise InputError(f"{what} must be a whole number of 0 or more, such as {what}=50; got {value!r}.")
    return value
