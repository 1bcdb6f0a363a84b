"""The files of a request, as the model is shown them: old ones as text, new ones within its provider's limits."""

import base64
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from cachetools import LRUCache, cached
from langchain_core.messages import BaseMessage

from proctor import forks
from proctor.costs.tokens import count_tokens
from proctor.errors import InputError
from proctor.ingest.blocks import read_block
from proctor.ingest.documents import file_text, page_texts
from proctor.ingest.files import Attachment, File, load_file
from proctor.ingest.images import open_image
from proctor.ingest.surrogate import UNREAD_FIDELITY
from proctor.models.chat import EncodedImage
from proctor.routing.drafts import quote_memory
from proctor.storage.pictures import HeldFile
from proctor.storage.records import ENTRY, Passage, content_digest
from proctor.text.bm25 import rarity
from proctor.text.passages import split_passages
from proctor.text.terms import words
from proctor.visual.pixels import sized_for
from proctor_graphs.engine import Engine
from proctor_graphs.query.state import InView
from proctor_integrations.agents.cache import Cache
from proctor_integrations.agents.messages import (
    Block,
    UserFiles,
    inline_bytes,
    is_document,
    is_from_user,
    is_picture,
    is_text,
    rewritten,
    split_turn,
    text_block,
    text_of,
    upload_in,
)
from proctor_integrations.agents.providers import IMAGE_FORMATS, Reader, Rules, document_name, rules_for
from proctor_integrations.agents.runs import Caller

GAP = "[…]"
GONE = "[An attachment that is no longer available.]"

_BEST_PAGES = 3
_DISTINCTIVE = 40  # characters; a shorter passage could be part of any message by chance
_PROVIDER_OPTIONS = ("cache_control", "citations", "context", "title")
# Which file an old block holds, so that a long thread's photos are not decoded and hashed again at every step.
_digests: Cache[str] = Cache(50_000)
# The passage that first stood in for each image. A caption that joins it later must not change the thread again.
_descriptions: Cache[tuple[int, str]] = Cache(20_000)


@dataclass(frozen=True)
class Excerpt:
    text: str
    is_whole: bool
    best: list[int]  # the places of the parts, best first


def excerpt(parts: Sequence[str], question: str, budget: int) -> Excerpt:
    """The best parts that fit in `budget` tokens, in their own order. Of two that match as well, the earlier wins."""
    asked = set(words(question))
    matches = [asked.intersection(words(part)) for part in parts]
    counts = Counter(word for match in matches for word in match)
    scores = [sum(rarity(counts[word], len(parts)) for word in sorted(match)) for match in matches]
    best, chosen = sorted(range(len(parts)), key=lambda place: -scores[place]), set[int]()
    for place in best:
        if (budget := budget - count_tokens(parts[place])) < 0 and chosen:
            break
        chosen.add(place)
    shown = [place for place in range(len(parts)) if place in chosen or place == 0 or place - 1 in chosen]
    text = "\n".join(parts[place] if place in chosen else GAP for place in shown)
    return Excerpt(text, len(chosen) == len(parts), best)


@dataclass(frozen=True)
class Fitted:
    blocks: list[Block]
    is_whole: bool = True  # the reader gets all of it
    untouched_mime: str | None = None  # of an image that needed no change
    pdf_pages: int = 0  # of a PDF that goes as a PDF


def _key(engine: Engine, file: File, digest: str, reader: Reader, question: str, as_pdf: bool) -> Hashable:
    return engine, file.name, digest, question, as_pdf, *reader.values()


def _weight(found: Fitted) -> int:
    return 500 + sum(len(value) for block in found.blocks for value in block.values())


# Every tool step sends the same files again. Only a caller who holds the bytes can reach an entry.
@cached(LRUCache(96 * 2**20, _weight), key=_key, lock=forks.Lock())
def fitted(engine: Engine, file: File, digest: str, reader: Reader, question: str, as_pdf: bool) -> Fitted:
    """`as_pdf` lets a PDF go as one. Raises InputError if the file cannot be read."""
    limits, rules = engine.settings.limits, rules_for(reader["endpoint"])
    attachment = load_file(file, limits)
    if attachment.size is not None:
        return _image(engine, attachment, attachment.size, reader, rules)
    if attachment.media != "pdf":
        text = file_text(attachment, engine.parts.file_readers, limits)
        found = excerpt(split_passages(text), question, reader["file_tokens"])
        block = _labelled(attachment.name, text if found.is_whole else found.text, found.is_whole)
        return Fitted([block], found.is_whole)
    pages = page_texts(engine.parts.file_readers.read(attachment, limits))
    if as_pdf:
        return Fitted([_pdf_block(attachment)], pdf_pages=len(pages))
    texts = [f"[Page {number}]\n{text}" for number, text in enumerate(pages, 1)]
    found, side = excerpt(texts, question, reader["file_tokens"]), engine.settings.policy.max_image_side
    blocks, rule = [_labelled(attachment.name, found.text, found.is_whole)], engine.prices.image_rule(reader["name"])
    for number in sorted(place + 1 for place in found.best[: _BEST_PAGES * reader["sees"]]):
        image = engine.pdfs.render(attachment.data, number, name=attachment.name, long_side=side)
        blocks += [text_block(f"[Page {number} of {attachment.name}:]"), sized_for(rule, image, side).block()]
    return Fitted(blocks, found.is_whole and (len(pages) <= _BEST_PAGES or not reader["sees"]))


def _labelled(name: str, text: str, is_whole: bool) -> Block:
    extent = "as text" if is_whole else f"which is too long to send whole. {GAP} marks what is left out"
    return text_block(f"[Attachment: {name}, {extent}]\n{text}")


def _pdf_block(pdf: Attachment) -> Block:
    """OpenAI's client reads `filename`, and Bedrock's reads `name` first."""
    names = {"filename": pdf.name, "name": document_name(pdf.name, pdf.digest)}
    return {
        "type": "file",
        "base64": base64.b64encode(pdf.data).decode("ascii"),
        "mime_type": pdf.mime,
        "extras": names,
    }


def _image(engine: Engine, file: Attachment, size: tuple[int, int], reader: Reader, rules: Rules) -> Fitted:
    if not reader["sees"]:
        return Fitted([text_block(f"[Attachment: {file.name}, an image, which you cannot see.]")], is_whole=False)
    if len(file.data) <= rules.image_bytes and max(size) <= rules.image_side and file.mime in IMAGE_FORMATS:
        return Fitted([EncodedImage(file.data, file.mime, size).block()], untouched_mime=file.mime)
    image, side = open_image(file.data, rules.image_side), rules.image_side
    rule = engine.prices.image_rule(reader["name"])
    while len((picture := sized_for(rule, image, side)).data) > rules.image_bytes:
        side = side * 3 // 4
    return Fitted([picture.block()])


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
        self._rules, self._stored = rules_for(reader["endpoint"]), set(stored)
        self._pdfs: dict[str, tuple[int, int]] = {}  # the bytes and pages of each that goes as a PDF
        self._whole: dict[str, HeldFile | None] = {}
        self._described: set[int] = set()  # the passages that stand in for pictures
        self.warnings: list[str] = []  # about the latest turn
        earlier, turn = split_turn(messages)
        self.turn = [self._shown(message, is_old=False) for message in turn]
        self._keep = set(keep) - set(self._whole)  # a file that is sent again does not bring back its old copy
        self.earlier = [self._shown(message, is_old=True) for message in earlier]

    def in_view(self, caller: Caller, turn_id: str) -> InView:
        messages, owner, described = [*self.earlier, *self.turn], self._user_files.owner, self._described
        turns = {turn_id, *map(caller.turn_id, filter(is_from_user, messages))} - {None}
        files = {held.key for held in self._whole.values() if held}
        session = self._engine.store.passages.session(owner, caller.thread) if owner and caller.thread else None
        # A client that sends the whole history with each call gives its messages new ids, so words count too.
        spoken = {message.text.strip() for message in messages if message.type in ("human", "ai")}

        def has_text(passage: Passage) -> bool:
            if passage.kind == "summary":
                return passage.session == session and ENTRY not in passage.tags
            if passage.kind == "dialogue":
                return passage.owner == owner and (passage.turn_id in turns or _is_among(passage, spoken))
            return passage.file in files or passage.key in described

        return InView(has_text, frozenset(self._whole))

    def _shown(self, message: BaseMessage, is_old: bool) -> BaseMessage:
        return rewritten(message, partial(self._rewrite, message, is_old)) if message.type != "ai" else message

    def _rewrite(self, message: BaseMessage, is_old: bool, block: Block) -> list[Block] | None:
        if upload := upload_in(block):
            if is_old and (stand_in := self._stand_in(upload[0])):
                return [stand_in]
            file = self._user_files.load(upload[0])
            return self._file(file, message, is_old) if file else [text_block(GONE)]
        # A data URI in a tool's text may be code that the agent is working on.
        if is_text(block) and (message.type != "human" or "data:" not in text_of(block)):
            return None
        key = (self._user_files.owner, message.id, _outline(block)) if message.id and not is_text(block) else None
        if is_old and (digest := _digests.get(key)) and (stand_in := self._stand_in(digest)):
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
        if is_old and (stand_in := self._stand_in(digest)):
            return [stand_in]
        try:
            shown = self._fitted(file, len(file.source), digest, message.text)
        except InputError as error:
            return self._unreadable(str(error), is_old)
        if block and shown.untouched_mime and shown.untouched_mime.removeprefix("image/") in str(_outline(block)):
            return [block]  # unless it misnames its format, which providers refuse
        if block and shown.pdf_pages:
            options = {name: block[name] for name in _PROVIDER_OPTIONS if name in block}
            return [shown.blocks[0] | options | {"extras": {**block.get("extras", {}), **shown.blocks[0]["extras"]}}]
        return shown.blocks

    def _stand_in(self, digest: str) -> Block | None:
        """For a file of an earlier turn. It is made of what will not change, so a cached prefix is lost only once."""
        held, owner = self._user_files.find(digest), self._user_files.owner
        if held is None or owner is None:
            return text_block(GONE) if digest in self._stored else None
        if digest in self._keep:
            return None
        name = " ".join(held.name.split())
        if not held.mime.startswith("image/"):
            length = f", {held.pages} page(s)" if held.pages else ""
            return text_block(f"[Attachment: {name}{length}. It is in memory; the parts that matter are recalled.]")
        if (found := _descriptions.get((self._engine, held.key, digest))) is None:
            passages = self._engine.store.passages.of_pictures(owner, [held.first_picture or 0], 1)
            if not passages or passages[0].fidelity == UNREAD_FIDELITY:
                return None
            found = _descriptions.put((self._engine, held.key, digest), (passages[0].key, passages[0].text))
        self._described.add(found[0])
        return text_block(f"[Image {name}, replaced by its description:]\n{quote_memory(found[1])}")

    def _fitted(self, file: File, size: int, digest: str, question: str) -> Fitted:
        """Raises InputError if the file cannot be read."""
        if digest in self._pdfs:
            return Fitted([text_block(f"[Attachment: {file.name or 'a PDF'}, of which you have another copy.]")])
        rules = self._rules
        as_pdf = self._reader["reads_pdfs"] and len(self._pdfs) < rules.pdfs and size <= rules.pdf_bytes
        as_pdf = as_pdf and size + sum(used for used, _ in self._pdfs.values()) <= rules.request_bytes
        shown = fitted(self._engine, file, digest, self._reader, question, as_pdf)
        if shown.pdf_pages + sum(pages for _, pages in self._pdfs.values()) > rules.pdf_pages:
            shown = fitted(self._engine, file, digest, self._reader, question, False)
        if shown.pdf_pages:
            self._pdfs[digest] = size, shown.pdf_pages
        if shown.is_whole:
            self._whole[digest] = self._user_files.find(digest)
        return shown

    def _without_bytes(self, block: Block, warnings: list[str], is_old: bool) -> list[Block] | None:
        """A URL, a file id and audio are for the provider to open, if it takes their kind."""
        if is_picture(block) and not self._reader["sees"]:
            return [text_block("[An image, which you cannot see.]")]
        takes_files = self._reader["reads_pdfs"] and self._rules.pdfs
        is_unsupported = (is_picture(block) or is_document(block)) and inline_bytes(block)
        if warnings and (is_unsupported or (is_document(block) and not takes_files)):
            return self._unreadable(warnings[0], is_old)
        return None

    def _unreadable(self, cause: str, is_old: bool) -> list[Block]:
        """A provider would refuse the whole request, and every later one in the thread."""
        if not is_old:
            self.warnings.append(cause)
        return [text_block(f"[An attachment could not be read. Tell the user why: {cause}]")]


def _outline(value: object) -> Hashable:
    """Enough of a block to know it again in the same message, at a cost that does not grow with its size."""
    if isinstance(value, Mapping):
        return tuple((key, _outline(inner)) for key, inner in value.items())
    if isinstance(value, str | bytes):
        return len(value), value[:64], hash(value[:: len(value) // 512 + 1])
    return repr(value)


def _is_among(passage: Passage, spoken: set[str]) -> bool:
    said = passage.words
    return said in spoken or (len(said) >= _DISTINCTIVE and any(said in text for text in spoken))
