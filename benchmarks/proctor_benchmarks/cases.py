"""What every data set is read into: one user's history, and questions on it."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Message:
    role: str
    text: str
    speaker: str | None = None


@dataclass(frozen=True)
class SharedFile:
    """An image or a PDF, with whatever the data set says about it."""

    path: Path
    caption: str | None = None
    alias: str | None = None  # what questions call it, where that is not its file name

    @property
    def name(self) -> str:
        return self.alias or self.path.name


@dataclass(frozen=True)
class Turn:
    id: str
    messages: tuple[Message, ...] = ()
    files: tuple[SharedFile, ...] = ()
    session: str | None = None
    at: datetime | None = None

    @property
    def text(self) -> str:
        return " ".join(message.text for message in self.messages)


@dataclass(frozen=True)
class Query:
    """All that a system is told of a question. It carries no labels."""

    text: str
    images: tuple[Path, ...] = ()
    at: datetime | None = None


@dataclass(frozen=True)
class Question:
    """
    Args:
        id: Unique within its case.
        answer: The reference answer.
        accepted: The answers that match exactly, where the data set lists several.
        turns: The ids of the turns that hold the evidence.
        sources: For each of `turns`, the message that holds it, where the rest of the turn does not count.
        pages: The pages that hold it, from 1, where the history is one document.
        pictures: The names of the pictures that fit.
        quote: What must stand in the text word for word.
        points: The data points that serve in place of the picture, each as its labels and value.
        needs: Where the labels say that the answer lies, if they say. With "nothing", memory has nothing to add.
        answerable: False if the history does not hold the answer, so that the right reply is to say so.
        quotable: The answer's words should stand in the history. Inferences and option letters do not.
        form: How the answer is compared, where its suite has several ways. A "request" is no question of fact,
            and its `answer` says what a good reply must take into account.
        options: The letters of a multiple-choice question.
        groups: Further types that it is reported under.
        rotations: The same multiple-choice question with its options in each order. Its score is their mean.
    """

    id: str
    query: Query
    answer: str
    type: str = "all"
    accepted: tuple[str, ...] = ()
    turns: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    pages: tuple[int, ...] = ()
    pictures: tuple[str, ...] = ()
    quote: str = ""
    points: tuple[tuple[str, ...], ...] = ()
    needs: Literal["text", "picture", "nothing"] | None = None
    answerable: bool = True
    quotable: bool = True
    form: str = "open"
    options: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    rotations: tuple["Question", ...] = ()

    @property
    def has_evidence(self) -> bool:
        return bool(self.turns or self.pages or self.pictures or self.quote) or self.needs == "nothing"


@dataclass(frozen=True)
class Case:
    user: str
    turns: tuple[Turn, ...]
    questions: tuple[Question, ...]
