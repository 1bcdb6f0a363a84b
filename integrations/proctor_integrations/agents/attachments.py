"""The files of a request, as the model is shown them: old ones as text, new ones within its provider's limits."""

import base64
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

from cachetools import LRUCache, cached

from proctor import forks
from proctor.costs.tokens import count_tokens
from proctor.errors import InputError
from proctor.ingest.documents import file_text, page_texts
from proctor.ingest.files import Attachment, File, image_mime, load_file
from proctor.ingest.images import open_image
from proctor.ingest.surrogate import UNREAD_FIDELITY
from proctor.models.chat import EncodedImage
from proctor.routing.drafts import quote_memory
from proctor.storage.pictures import HeldFile
from proctor.text.bm25 import rarity
from proctor.text.passages import split_passages
from proctor.text.terms import words
from proctor.visual.pixels import sized_for
from proctor_graphs.engine import Engine
from proctor_integrations.agents.cache import Cache
from proctor_integrations.agents.messages import Block, UserFiles, text_block
from proctor_integrations.agents.providers import IMAGE_FORMATS, Reader, Rules, document_name, rules_for

GAP = "[…]"

_BEST_PAGES = 3

GONE = "[An attachment that is no longer available.]"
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


def is_image(file: File) -> bool:
    return isinstance(file.source, bytes) and image_mime(file.source) is not None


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


class ShownFiles:
    """`stored` names the files that memory once held, by digest. One that it holds no longer was forgotten."""

    def __init__(self, engine: Engine, user_files: UserFiles, reader: Reader, stored: Collection[str]) -> None:
        self._engine, self._user_files, self._reader, self._stored = engine, user_files, reader, set(stored)
        self._rules = rules_for(reader["endpoint"])
        self._pdfs: dict[str, tuple[int, int]] = {}  # the bytes and pages of each that goes as a PDF
        self.whole: dict[str, HeldFile | None] = {}
        self.described: set[int] = set()  # the passages that stand in for pictures

    def stand_in(self, digest: str, *, keep: bool) -> Block | None:
        """For a file of an earlier turn. It is made of what will not change, so a cached prefix is lost only once."""
        held, owner = self._user_files.find(digest), self._user_files.owner
        if held is None or owner is None:
            return text_block(GONE) if digest in self._stored else None
        if keep:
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
        self.described.add(found[0])
        return text_block(f"[Image {name}, replaced by its description:]\n{quote_memory(found[1])}")

    def show(self, file: File, digest: str, question: str) -> Fitted:
        """Raises InputError if the file cannot be read."""
        if digest in self._pdfs:
            return Fitted([text_block(f"[Attachment: {file.name or 'a PDF'}, of which you have another copy.]")])
        if not isinstance(file.source, bytes):
            raise InputError(f"{file.name} is not in the message. Pass its bytes.")
        rules, size = self._rules, len(file.source)
        as_pdf = self._reader["reads_pdfs"] and len(self._pdfs) < rules.pdfs and size <= rules.pdf_bytes
        as_pdf = as_pdf and size + sum(used for used, _ in self._pdfs.values()) <= rules.request_bytes
        shown = fitted(self._engine, file, digest, self._reader, question, as_pdf)
        if shown.pdf_pages + sum(pages for _, pages in self._pdfs.values()) > rules.pdf_pages:
            shown = fitted(self._engine, file, digest, self._reader, question, False)
        if shown.pdf_pages:
            self._pdfs[digest] = size, shown.pdf_pages
        if shown.is_whole:
            self.whole[digest] = self._user_files.find(digest)
        return shown
