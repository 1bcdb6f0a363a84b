"""What a caller asks to have remembered, and what that holds once it is parsed."""

import hashlib
import json
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from itertools import pairwise
from typing import Any

from proctor.errors import InputError
from proctor.ingest.files import Attachment, load_file
from proctor.ingest.messages import Utterance, parse_messages
from proctor.results import Answer, Recall
from proctor.storage.records import Metadata
from proctor_graphs import arguments
from proctor_graphs.arguments import Moment
from proctor_graphs.settings import Settings

_MOST_EXCHANGES = 2  # more than this in one turn is a chat


@dataclass(frozen=True)
class AddRequest:
    messages: Any
    files: Sequence[Any]
    user: str
    session: str | None
    at: datetime | None
    id: str
    tags: Mapping[str, str]
    metadata: Metadata = field(default_factory=dict)
    zone: tzinfo | None = None  # of the present moment, if there is no `at`
    place_in_chat: int | None = None  # the number of its first message, if it is part of an imported chat
    given: Sequence[int] = ()  # the keys of the passages that its reply was given
    started: float = field(default_factory=time.perf_counter, init=False)


@dataclass(frozen=True)
class Submission:
    request: AddRequest
    utterances: list[Utterance]
    attachments: list[Attachment]
    warnings: list[str]

    @property
    def fingerprint(self) -> str:
        """What the format lacked at first counts only if it is there, so that older turns keep their fingerprints."""
        said = [(utterance.role, utterance.name, utterance.text) for utterance in self.utterances]
        shared = [(attachment.name, attachment.digest, attachment.caption) for attachment in self.attachments]
        encodings = {file.digest: file.encoding for file in self.attachments if file.encoding}
        content = [self.request.session, said, shared, *filter(None, [self.request.metadata, encodings])]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def build_add_request(
    messages: Any,
    files: Any,
    user: str,
    session: str | None,
    at: Moment | None,
    id: str | None,
    tags: Mapping[str, object] | None,
    metadata: Metadata | None,
    timezone: str | tzinfo | None,
    given: Sequence[int] = (),
) -> AddRequest:
    """Checks a caller's arguments."""
    zone = arguments.zone(timezone)
    return AddRequest(
        messages,
        arguments.files(files),
        user=arguments.name("user", user),
        session=arguments.optional_name("session", session),
        at=arguments.moment("at", at, zone),
        id=arguments.optional_name("id", id) or secrets.token_hex(6),
        tags=arguments.tags(tags),
        metadata=arguments.metadata(metadata),
        zone=zone,
        given=given,
    )


def passages_of(recalled: object) -> list[int]:
    """The keys of all that one or several recalls sent."""
    several = () if recalled is None else recalled if isinstance(recalled, list | tuple) else [recalled]
    recalls: list[Any] = [one.recall if isinstance(one, Answer) else one for one in several]
    if not all(isinstance(one, Recall) for one in recalls):
        raise InputError("recalled must be what `recall` or `ask` returned, or a list of those.")
    return [key for recall in recalls for key in recall.passages]


def parse_request(request: AddRequest, settings: Settings) -> Submission:
    with placed_in_chat(request):
        parsed = parse_messages(request.messages, settings.limits, fetch=settings.fetch)
        given = [load_file(file, settings.limits) for file in request.files]
        digests = {attachment.digest for attachment in given}
        inline = [found for file in parsed.files if (found := load_file(file, settings.limits)).digest not in digests]
    if not (parsed.utterances or given or inline or parsed.warnings or request.place_in_chat):
        raise InputError("There is nothing to add. Pass messages with some text in them, or files.")
    spoken = [utterance for utterance in parsed.utterances if utterance.role != "system"]
    return Submission(request, spoken, inline + given, [*parsed.warnings, *_advice(parsed.utterances)])


@contextmanager
def placed_in_chat(request: AddRequest) -> Iterator[None]:
    """Has an error say where in a long chat its cause is."""
    try:
        yield
    except InputError as error:
        if request.place_in_chat is None:
            raise
        raise InputError(
            f"The import stopped at the exchange that begins with message {request.place_in_chat}. {error} "
            "The same call then goes on from what is stored."
        ) from error


def _advice(utterances: list[Utterance]) -> Iterator[str]:
    roles = [utterance.role for utterance in utterances]
    if "system" in roles:
        yield "A system prompt was left out, since it is no part of what was said."
    exchanges = sum(role == "user" and before != "user" for before, role in pairwise(["", *roles]))
    if exchanges > _MOST_EXCHANGES:
        yield f"{exchanges} exchanges were stored as one turn. Use add_history to store a chat, with a turn for each."
