"""What a memory must do to be benchmarked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel

from proctor.costs.usage import Usage
from proctor.results import AttachedImage
from proctor.routing.policy import Policy
from proctor.storage.records import Kind
from proctor_benchmarks.cases import Query, Turn


@dataclass(frozen=True)
class Quote:
    """A passage of `Context.text`, and where it came from."""

    text: str
    turn: str | None
    kind: Kind = "dialogue"
    name: str | None = None
    page: int | None = None


@dataclass(frozen=True)
class Context:
    """What a system hands to a reader. `quotes` come best first."""

    text: str
    quotes: Sequence[Quote] = ()
    images: Sequence[AttachedImage] = ()
    escalated: bool = False
    confidence: float | None = None


@dataclass(frozen=True)
class Answered:
    text: str
    context: Context
    usage: Usage  # of every call that the answer took, drafts included


@dataclass(frozen=True)
class Setup:
    """What a system is built from. Models are named as they are for `Memory`."""

    store: Path  # Proctor's store, which all its variants share
    cache: Path  # a folder for work worth keeping between runs
    embedder: Embeddings | str | None = None
    reader: BaseChatModel | str | None = None
    vision: BaseChatModel | str | None = None
    manager: BaseChatModel | str | None = None  # for proctor-manager alone
    policy: Policy = field(default_factory=Policy)
    seed: int = 0


@runtime_checkable
class System(Protocol):
    """One that finds its indexing already done may set `reused`, so that the time is not reported."""

    def remember(self, user: str, turns: Sequence[Turn]) -> None:
        """Take in these turns, and return once all of them can be recalled."""

    def recall(self, user: str, query: Query, budget: int) -> Context:
        """Gather at most `budget` tokens of text, and any images."""

    def close(self) -> None: ...


@runtime_checkable
class Answering(Protocol):
    """A system that drives the reader itself. For any other, the reader is called once on what `recall` returns."""

    def ask(self, user: str, query: Query, budget: int) -> Answered: ...


Factory = Callable[[Setup], System]
