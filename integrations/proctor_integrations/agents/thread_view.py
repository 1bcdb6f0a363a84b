"""A thread as the model is shown it, with what memory gives, and as a question to memory. The thread is not changed."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import takewhile

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, HumanMessage

from proctor.errors import InputError
from proctor.ingest.blocks import read_block
from proctor.ingest.files import File, load_file
from proctor.storage.records import ENTRY, Passage, content_digest
from proctor_graphs.engine import Engine
from proctor_graphs.query.options import QueryOptions
from proctor_graphs.query.state import InView, QueryRequest
from proctor_integrations.agents.attachments import GONE, ShownFiles, is_image
from proctor_integrations.agents.cache import Cache
from proctor_integrations.agents.messages import (
    DIGEST,
    SOURCE,
    Block,
    UserFiles,
    blocks_of,
    inline_bytes,
    is_document,
    is_from_user,
    is_picture,
    is_system,
    is_text,
    read_message,
    rewritten,
    split_turn,
    text_block,
    text_of,
    unreadable_block,
    upload_in,
)
from proctor_integrations.agents.providers import Reader, reader_for, rules_for
from proctor_integrations.agents.references import (
    BY_REFERENCE,
    NOTHING_FOUND,
    Expansion,
    Recalled,
    Reference,
    expand,
    given_in,
    quoted,
    quotes_source,
)
from proctor_integrations.agents.runs import Caller

_DISTINCTIVE = 40  # characters; a shorter passage could be part of any message by chance
_PROVIDER_OPTIONS = ("cache_control", "citations", "context", "title")
# Which file an old block holds, so that a long thread's photos are not decoded and hashed again at every step.
_digests: Cache[str] = Cache(50_000)

_EXPIRED = "[Left out: this was from memory, for an earlier message. Ask again if you need it.]"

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


class ThreadView:
    """`keep` names the old files that stay whole, and `stored` those that memory once held, by digest."""

    def __init__(
        self,
        engine: Engine,
        user_files: UserFiles,
        reader: Reader,
        messages: Sequence[BaseMessage],
        keep: Collection[str] = (),
        stored: Collection[str] = (),
    ) -> None:
        self._engine, self._user_files, self._reader = engine, user_files, reader
        self._files = ShownFiles(engine, user_files, reader, stored)
        self.warnings: list[str] = []  # about the latest turn
        earlier, turn = split_turn(messages)
        self.turn = [self._shown(message, is_old=False) for message in turn]
        self._keep = set(keep) - set(self._files.whole)  # a file that is sent again does not bring back its old copy
        self.earlier = [self._shown(message, is_old=True) for message in earlier]

    def in_view(self, caller: Caller, turn_id: str) -> InView:
        messages, owner, described = [*self.earlier, *self.turn], self._user_files.owner, self._files.described
        turns = {turn_id, *map(caller.turn_id, filter(is_from_user, messages))} - {None}
        files = {held.key for held in self._files.whole.values() if held}
        session = self._engine.store.passages.session(owner, caller.thread) if owner and caller.thread else None
        # A client that sends the whole history with each call gives its messages new ids, so words count too.
        spoken = {message.text.strip() for message in messages if message.type in ("human", "ai")}

        def has_text(passage: Passage) -> bool:
            if passage.kind == "summary":
                return passage.session == session and ENTRY not in passage.tags
            if passage.kind == "dialogue":
                return passage.owner == owner and (passage.turn_id in turns or _is_among(passage, spoken))
            return passage.file in files or passage.key in described

        return InView(has_text, frozenset(self._files.whole))

    def _shown(self, message: BaseMessage, is_old: bool) -> BaseMessage:
        return rewritten(message, partial(self._rewrite, message, is_old)) if message.type != "ai" else message

    def _rewrite(self, message: BaseMessage, is_old: bool, block: Block) -> list[Block] | None:
        if upload := upload_in(block):
            if stand_in := self._stand_in(upload[0], is_old):
                return [stand_in]
            file = self._user_files.load(upload[0])
            return self._file(file, message, is_old) if file else [text_block(GONE)]
        # A data URI in a tool's text may be code that the agent is working on.
        if is_text(block) and (message.type != "human" or "data:" not in text_of(block)):
            return None
        key = (self._user_files.owner, message.id, _outline(block)) if message.id and not is_text(block) else None
        if (digest := _digests.get(key)) and (stand_in := self._stand_in(digest, is_old)):
            return [stand_in]
        try:
            content = read_block(block, self._engine.settings.limits)
        except InputError as error:
            return None if is_text(block) else self._unreadable(str(error), is_old)
        if not content.files:
            return self._without_bytes(block, content.warnings, is_old)
        if is_text(block) or content.text or len(content.files) > 1:
            files = [one for file in content.files for one in self._file(file, message, is_old)]
            return [text_block(content.text), *files] if content.text else files
        return self._file(content.files[0], message, is_old, block, key)

    def _file(
        self, file: File, message: BaseMessage, is_old: bool, block: Block = None, key: Hashable = None
    ) -> list[Block]:
        assert isinstance(file.source, bytes)  # nothing is fetched here
        digest = content_digest(file.source)
        if key:
            _digests.put(key, digest)
        if stand_in := self._stand_in(digest, is_old):
            return [stand_in]
        try:
            shown = self._files.show(file, digest, message.text)
        except InputError as error:
            return self._unreadable(str(error), is_old)
        if block and shown.untouched_mime and shown.untouched_mime.removeprefix("image/") in str(_outline(block)):
            return [block]  # unless it misnames its format, which providers refuse
        if block and shown.pdf_pages:
            options = {name: block[name] for name in _PROVIDER_OPTIONS if name in block}
            return [shown.blocks[0] | options | {"extras": {**block.get("extras", {}), **shown.blocks[0]["extras"]}}]
        return shown.blocks

    def _stand_in(self, digest: str, is_old: bool) -> Block | None:
        return self._files.stand_in(digest, keep=digest in self._keep) if is_old else None

    def _without_bytes(self, block: Block, warnings: list[str], is_old: bool) -> list[Block] | None:
        """A URL, a file id and audio are for the provider to open, if it takes their kind."""
        if is_picture(block) and not self._reader["sees"]:
            return [text_block("[An image, which you cannot see.]")]
        takes_files = self._reader["reads_pdfs"] and rules_for(self._reader["endpoint"]).pdfs
        is_unsupported = (is_picture(block) or is_document(block)) and inline_bytes(block)
        if warnings and (is_unsupported or (is_document(block) and not takes_files)):
            return self._unreadable(warnings[0], is_old)
        return None

    def _unreadable(self, cause: str, is_old: bool) -> list[Block]:
        """A provider would refuse the whole request, and every later one in the thread."""
        if not is_old:
            self.warnings.append(cause)
        return [unreadable_block(cause)]


def _outline(value: object) -> Hashable:
    """Enough of a block to know it again in the same message, at a cost that does not grow with its size."""
    if isinstance(value, Mapping):
        return tuple((key, _outline(inner)) for key, inner in value.items())
    if isinstance(value, str | bytes):
        return len(value), value[:64], hash(value[:: len(value) // 512 + 1])
    return repr(value)


def _is_among(passage: Passage, spoken: set[str]) -> bool:
    said = passage.text.removeprefix(f"{passage.speaker}: ")
    return said in spoken or (len(said) >= _DISTINCTIVE and any(said in text for text in spoken))


@dataclass(frozen=True)
class Composition:
    messages: list[BaseMessage]
    warnings: list[str]
    is_steady: bool  # nothing that memory gave for this turn has changed since


def compose(
    engine: Engine, caller: Caller | None, messages: Sequence[BaseMessage], recalled: Recalled, reader: Reader
) -> Composition:
    """Each call of a turn repeats the one before and adds to it, unless something was forgotten in between."""
    user_files, changes = UserFiles(engine, caller.user if caller else None), list[bool]()
    view = ThreadView(engine, user_files, reader, messages, recalled["whole_files"], recalled["stored"])

    users = caller.users if caller else ()

    def expanded(reference: Reference | None) -> Expansion:
        if not reference:
            return Expansion("")
        found = expand(engine, caller.users, reference, reader) if caller else Expansion("", is_steady=False)
        changes.append(not found.is_steady)
        return found

    def still_held(result: BaseMessage) -> BaseMessage:
        """A tool's result that is in the checkpoints as text may quote what has been forgotten since."""
        found = expanded(given_in(result, "passages"))
        if not found.is_steady or (found.text and result.content == BY_REFERENCE):
            return _saying(result, found.text or NOTHING_FOUND)
        if quotes_source(result) and not any(_holds_source(engine, user, result) for user in users):
            changes.append(True)
            return _saying(result, GONE)
        return result

    composed = [
        _saying(message, _EXPIRED) if given_in(message, "passages") or quotes_source(message) else message
        for message in view.earlier
    ]
    if digest := digest_for(engine, caller):  # it seldom changes, so it stands where providers cache it
        place = sum(1 for _ in takewhile(is_system, composed))
        composed.insert(place, HumanMessage(digest, additional_kwargs={SOURCE: DIGEST}))
    composed += expanded(recalled["found"]).as_messages()
    pictures: list[BaseMessage] = []
    for message in view.turn:
        if message.type != "tool":  # nothing may come between the results of parallel calls
            composed += pictures
            pictures = []
        composed.append(still_held(message))
        pictures += expanded(given_in(message, "pictures")).as_messages()
    return Composition(composed + pictures, view.warnings, not any(changes))


def digest_for(engine: Engine, caller: Caller | None) -> str:
    """The manager's digest of the user. It knows no filter, so a run that has one gets its lines by recall."""
    text = engine.digest(caller.user) if caller and not caller.where else ""
    return quoted(text) if text else ""


def refitted(engine: Engine, composed: Sequence[BaseMessage], model: BaseChatModel) -> list[BaseMessage]:
    """The same messages for another model, which may take fewer kinds of file. It does not read the store."""
    view = ThreadView(engine, UserFiles(engine, None), reader_for(engine, model), composed)
    return [*view.earlier, *view.turn]


def _holds_source(engine: Engine, user: str, result: BaseMessage) -> bool:
    if digest := given_in(result, "file"):
        return UserFiles(engine, user).find(digest) is not None
    return engine.store.sessions.holds(user, given_in(result, "turn"))


def _saying(message: BaseMessage, text: str) -> BaseMessage:
    return message.model_copy(update={"content": text})


def request_for(
    engine: Engine,
    caller: Caller,
    messages: Sequence[BaseMessage],
    blank: Recalled,
    budget: int,
    file_budget: int,
) -> QueryRequest:
    user_files, (earlier, turn) = UserFiles(engine, caller.user), split_turn(messages)
    asking = list(filter(is_from_user, turn))[-blank["asked"] :]
    contents = [read_message(engine, message, user_files) for message in asking]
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
        (message.type, read_message(engine, HumanMessage(message.text), user_files).text)
        for message in spoken[-_LEAD_UP:]
        if not is_about_its_files
    ]
    request = caller.request(engine, [*lead_up, HumanMessage([text_block(text), *compared])], options)
    reader = blank["reader"]
    request = replace(request, reader=reader["name"], reader_sees=reader["sees"], file_budget=file_budget)
    return replace(request, in_view=thread_in_view(engine, caller, messages, blank), with_digest=bool(caller.where))


def thread_in_view(engine: Engine, caller: Caller, messages: Sequence[BaseMessage], recalled: Recalled) -> InView:
    """What the model reads in the thread itself, so that memory does not send it again."""
    shown = messages if recalled["sees_thread"] else split_turn(messages)[1]
    view = ThreadView(engine, UserFiles(engine, caller.user), recalled["reader"], shown, stored=recalled["stored"])
    return view.in_view(caller, recalled["turn"])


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
