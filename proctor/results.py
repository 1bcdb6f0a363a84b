"""What `add`, `recall` and `ask` return."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from langchain_core.messages import HumanMessage

from proctor.costs.usage import Usage
from proctor.models.chat import EncodedImage
from proctor.storage.records import Kind


@dataclass(frozen=True)
class Added:
    id: str  # the turn's
    usage: Usage  # of storing it
    warnings: list[str]  # about whatever was left out


@dataclass(frozen=True)
class Evidence:
    """One passage of `Recall.text`."""

    turn: str | None  # the id given to `add`; None for what spans several turns
    kind: Kind  # such as "dialogue" or "page"
    name: str | None  # of its file
    page: int | None
    text: str
    score: float
    at: datetime  # when it was said
    source: int  # the number of the heading that it stands under, by which an answer cites it
    user: str | None = None  # whose memory it is from


@dataclass(frozen=True)
class AttachedImage:
    """A picture, page or note, sized for the reader."""

    turn: str | None
    kind: Kind
    name: str
    page: int | None
    data: bytes = field(repr=False)
    mime: str
    size: tuple[int, int]
    clip: tuple[float, float, float, float] | None = None  # left, top, right, bottom as fractions, if it is a crop
    turns: tuple[str, ...] = ()  # those drawn on a note
    user: str | None = None  # whose memory it is from

    def to_picture(self) -> EncodedImage:
        return EncodedImage(self.data, self.mime, self.size)


@dataclass(frozen=True)
class Recall:
    id: int  # its entry in the ledger
    text: str  # the quotes under numbered headings; empty if there is nothing to send
    evidence: list[Evidence]  # the same passages, best first
    images: list[AttachedImage]
    escalated: bool  # whether any image is attached
    reason: str  # why, or why not
    confidence: float  # the chance that the text is enough
    usage: Usage  # an estimate of what it will cost a model to read
    warnings: list[str]  # such as that some pictures are still being read
    passages: tuple[int, ...] = field(default=(), repr=False)  # the keys of all that was sent, for `add(recalled=)`

    def to_message(self) -> HumanMessage:
        """The text and the images, as a message that any LangChain chat model takes."""
        blocks: list[Any] = [{"type": "text", "text": self.text or "Nothing relevant is remembered."}]
        return HumanMessage(content=blocks + [image.to_picture().block() for image in self.images])


@dataclass(frozen=True)
class Answer:
    text: str  # the reader's reply
    answered: bool  # False when memory does not hold the answer
    citations: list[Evidence]  # the evidence that the text cites
    recall: Recall
    usage: Usage  # of every call
