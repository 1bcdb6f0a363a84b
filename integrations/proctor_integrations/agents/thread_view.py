"""A thread as the model is shown it. The messages that it is made from are not changed."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import partial

from langchain_core.messages import BaseMessage

from proctor.errors import InputError
from proctor.ingest.blocks import read_block
from proctor.ingest.files import File
from proctor.storage.records import ENTRY, Passage, content_digest
from proctor_graphs.engine import Engine
from proctor_graphs.query.state import InView
from proctor_integrations.agents.boundaries import split_turn, turn_starts
from proctor_integrations.agents.cache import Cache
from proctor_integrations.agents.callers import Caller
from proctor_integrations.agents.contents import (
    Block,
    inline_bytes,
    is_document,
    is_picture,
    is_text,
    rewritten,
    text_block,
    text_of,
    unreadable_block,
    upload_in,
)
from proctor_integrations.agents.holdings import Holdings
from proctor_integrations.agents.providers import rules_for
from proctor_integrations.agents.readers import Reader
from proctor_integrations.agents.shown_files import GONE, ShownFiles

_PASSAGE = re.compile(r"[^:]*: (?P<said>.*?)(?: \([^()]* = [^()]*\))?", re.DOTALL)  # speaker, words, date notes
_DISTINCTIVE = 40  # characters; a shorter passage could be part of any message by chance
_PROVIDER_OPTIONS = ("cache_control", "citations", "context", "title")
# Which file an old block holds, so that a long thread's photos are not decoded and hashed again at every step.
_digests: Cache[str] = Cache(50_000)


class ThreadView:
    """`keep` names the old files that stay whole, and `stored` those that memory once held, by digest."""

    def __init__(
        self,
        engine: Engine,
        holdings: Holdings,
        reader: Reader,
        messages: Sequence[BaseMessage],
        keep: Collection[str] = (),
        stored: Collection[str] = (),
    ) -> None:
        self._engine, self._holdings, self._reader = engine, holdings, reader
        self._files = ShownFiles(engine, holdings, reader, stored)
        self.warnings: list[str] = []  # about the latest turn
        earlier, turn = split_turn(messages)
        self.turn = [self._shown(message, is_old=False) for message in turn]
        self._keep = set(keep) - set(self._files.whole)  # a file that is sent again does not bring back its old copy
        self.earlier = [self._shown(message, is_old=True) for message in earlier]

    def in_view(self, caller: Caller) -> InView:
        messages, owner, described = [*self.earlier, *self.turn], self._holdings.owner, self._files.described
        turns = {caller.turn_id(messages[start]) for start in turn_starts(messages)}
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
            file = self._holdings.load(upload[0])
            return self._file(file, message, is_old) if file else [text_block(GONE)]
        # A data URI in a tool's text may be code that the agent is working on.
        if is_text(block) and (message.type != "human" or "data:" not in text_of(block)):
            return None
        key = (self._holdings.owner, message.id, _outline(block)) if message.id and not is_text(block) else None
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
            return [text_block(content.text)] * bool(content.text) + files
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
        self.warnings += [] if is_old else [cause]
        return [unreadable_block(cause)]


def _outline(value: object) -> Hashable:
    """Enough of a block to know it again in the same message, at a cost that does not grow with its size."""
    if isinstance(value, Mapping):
        return tuple((key, _outline(inner)) for key, inner in value.items())
    if isinstance(value, str | bytes):
        return len(value), value[:64], hash(value[:: len(value) // 512 + 1])
    return repr(value)


def _is_among(passage: Passage, spoken: set[str]) -> bool:
    said = match["said"] if (match := _PASSAGE.fullmatch(passage.text)) else passage.text
    return said in spoken or (len(said) >= _DISTINCTIVE and any(said in text for text in spoken))
