"""A question as the caller gave it: its words, the thread before it, and any pictures it carries."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from proctor.errors import InputError
from proctor.ingest.files import Attachment, load_file
from proctor.ingest.limits import Limits
from proctor.ingest.messages import parse_messages, to_messages

_THREAD_MESSAGES = 6
_THREAD_CHARACTERS = 400
_MOST_CHARACTERS = 4_000


@dataclass(frozen=True)
class Question:
    text: str
    earlier: tuple[tuple[str, str], ...]  # the messages just before it, oldest first, each with its role
    images: tuple[Attachment, ...]
    at: datetime
    warnings: tuple[str, ...] = ()
    thread: tuple[str, ...] = ()  # those of the earlier messages that it leans on, if it is a follow-up

    @property
    def search_text(self) -> str:
        """A pasted document with a question at one end of it is searched by its ends."""
        half = _MOST_CHARACTERS // 2
        return self.text if len(self.text) <= _MOST_CHARACTERS else f"{self.text[:half]} {self.text[-half:]}"

    @property
    def with_thread(self) -> str:
        return " ".join([*self.thread[:1], self.search_text])


def read_question(question: Any, at: datetime, limits: Limits, *, fetch: bool = False) -> Question:
    """The last user message is the question."""
    messages = to_messages(question)
    last = max((place for place, message in enumerate(messages) if message.type == "human"), default=len(messages) - 1)
    parsed = parse_messages(messages[last : last + 1], limits, fetch=fetch)
    attachments = [load_file(file, limits) for file in parsed.files]
    text = "\n".join(utterance.text for utterance in parsed.utterances).strip()
    images = tuple(attachment for attachment in attachments if attachment.media == "image")
    if not text and not images:
        raise InputError(" ".join(["The question is empty. Give it some text or an image.", *parsed.warnings]))
    unused = [
        f"{attachment.name} came with the question but is not searched for. Add it to memory first."
        for attachment in attachments
        if attachment.media != "image"
    ]
    spoken = [(one.type, str(one.text)) for one in messages[:last] if one.type in ("human", "ai") and one.text]
    utterances = parse_messages(spoken[-_THREAD_MESSAGES:], limits).utterances if spoken else []
    earlier = tuple((utterance.role, utterance.text[:_THREAD_CHARACTERS]) for utterance in utterances)
    return Question(text, earlier, images, at, (*parsed.warnings, *unused))
