"""The options that `recall` and `ask` share."""

from collections.abc import Iterable, Mapping
from datetime import tzinfo
from typing import Any, TypedDict

from proctor.retrieval.question import read_question
from proctor.routing.policy import Policy
from proctor.storage.records import Metadata
from proctor_graphs import arguments
from proctor_graphs.arguments import Moment
from proctor_graphs.parts import Parts
from proctor_graphs.query.filters import Filters
from proctor_graphs.query.state import QueryRequest

DEFAULT_BUDGET = 2_000


class QueryOptions(TypedDict, total=False):
    budget: int  # text tokens; 2,000 by default
    session: str | None  # only this session
    since: Moment | None  # only from then on; a date means the day that a heading shows
    until: Moment | None  # only up to then, that day included
    modality: str | Iterable[str] | None  # dialogue, image, chart or document
    where: Metadata | None  # for each name of a turn's metadata, a value or a list of which any may match
    shared: str | Iterable[str] | None  # other users, whose memories are read too
    timezone: (
        str | tzinfo | None
    )  # the asker's, for "yesterday" and for times with no offset; this machine's by default
    at: Moment | None  # when it is asked, for "last week"; now by default
    policy: Policy | None  # in place of the memory's
    tags: Mapping[str, object] | None  # label its cost in the ledger


def build_request(
    parts: Parts, question: Any, user: str, options: QueryOptions, answering: bool = False
) -> QueryRequest:
    arguments.check_options(options, QueryOptions)
    user, zone = arguments.name("user", user), arguments.zone(options.get("timezone"))
    at = arguments.moment("at", options.get("at"), zone) or arguments.now(zone)
    tags = arguments.tags(options.get("tags"))
    arguments.check_fits_ledger(parts.store.database, user, tags)
    filters = Filters(
        arguments.optional_name("session", options.get("session")),
        *arguments.bounds(options.get("since"), options.get("until"), zone),
        arguments.modalities(options.get("modality")),
        arguments.where(options.get("where")),
    )
    return QueryRequest(
        user=user,
        question=read_question(question, at, parts.settings.limits, fetch=parts.settings.fetch),
        budget=arguments.budget(options.get("budget", DEFAULT_BUDGET)),
        policy=arguments.policy(options.get("policy")) or parts.settings.policy,
        reader=parts.reader.name if answering else parts.settings.price_as,
        reader_sees=parts.reader.accepts_images or (not answering and parts.settings.price_as != parts.reader.name),
        answering=answering,
        filters=filters,
        shared=arguments.shared(options.get("shared"), user),
        tags=tags,
    )
