"""The latest turn of a thread, as a request to the query graph."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from langchain_core.messages import BaseMessage, HumanMessage

from proctor.errors import InputError
from proctor.ingest.files import File, load_file
from proctor_graphs.engine import Engine
from proctor_graphs.query.options import QueryOptions
from proctor_graphs.query.state import QueryRequest
from proctor_integrations.agents.attachments import is_image
from proctor_integrations.agents.boundaries import is_from_user, split_turn
from proctor_integrations.agents.callers import Caller
from proctor_integrations.agents.contents import Block, blocks_of, read_message, text_block, upload_in
from proctor_integrations.agents.holdings import Holdings
from proctor_integrations.agents.references import Recalled
from proctor_integrations.agents.thread_view import ThreadView

_LEAD_UP = 6
_ASKS_IF_KNOWN = re.compile(
    r"\b(?:(?:seen?|show(?:n|ed)?|sen[dt]|shared?|upload(?:ed)?)\b.{0,40}\b(?:before|already|earlier|previously)"
    r"|(?:already|ever|when did I) (?:\w+ )?(?:seen?|show(?:n|ed)?|sen[dt]|shared?|upload(?:ed)?)"
    r"|the same|same as|similar to|recogni[sz]e|familiar|remember (?:this|it|these))\b",
    re.IGNORECASE,
)
_POINTS_BACK = re.compile(
    r"\b(?:before|earlier|previous\w*|last|yesterday|ago|other|old(?:er)?|first|than|compar\w+|differ\w*|chang\w+"
    r"|sent|showed|shared)\b",
    re.IGNORECASE,
)


def request_for(
    engine: Engine,
    caller: Caller,
    messages: Sequence[BaseMessage],
    shown: Sequence[BaseMessage],
    blank: Recalled,
    budget: int,
    file_budget: int,
) -> QueryRequest:
    holdings, (earlier, turn) = Holdings(engine, caller.user), split_turn(messages)
    asking = [message for message in turn if is_from_user(message)]
    contents = [read_message(engine, message, holdings) for message in asking]
    text = "\n".join(content.text for content in contents if content.text)
    files = [file for content in contents for file in content.files]
    images = [file for file in files if is_image(file)]

    options = QueryOptions(budget=budget)
    compared = _readable(engine, images) if not text or _ASKS_IF_KNOWN.search(text) else []
    is_about_its_files = bool(files) and not _POINTS_BACK.search(text)
    if compared:
        options["until"] = _before_uploads(asking)
    elif is_about_its_files:  # "what colour is this?" needs no remembered picture
        options["policy"] = replace(engine.settings.policy, threshold=0.0, target_escalation_rate=None)
    if not text and not compared:
        text = " ".join(file.name for file in files if file.name) or "attachment"

    spoken = [message for message in earlier if (is_from_user(message) or message.type == "ai") and message.text]
    lead_up = [
        (message.type, read_message(engine, HumanMessage(message.text), holdings).text)
        for message in spoken[-_LEAD_UP:]
        if not is_about_its_files
    ]
    request, reader = (
        caller.request(engine, [*lead_up, HumanMessage([text_block(text), *compared])], options),
        blank["reader"],
    )
    in_view = ThreadView(engine, holdings, reader, shown, stored=blank["stored"]).in_view(caller)
    return replace(request, in_view=in_view, reader=reader["name"], reader_sees=reader["sees"], file_budget=file_budget)


def _readable(engine: Engine, images: list[File]) -> list[Block]:
    blocks = []
    for image in images:
        try:
            blocks.append({"type": "image", "data": load_file(image, engine.settings.limits).data})
        except InputError:
            continue  # the thread's view warns of it
    return blocks


def _before_uploads(asking: list[BaseMessage]) -> datetime | None:
    """An upload is in memory before its turn begins, and must not be taken for an earlier sighting of itself."""
    uploads = [upload for message in asking for block in blocks_of(message) if (upload := upload_in(block))]
    return min((datetime.fromisoformat(at) - timedelta(milliseconds=1) for _, at in uploads), default=None)
