"""What one question carries through the query graph."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypedDict

from proctor.costs.spending import BudgetAlert, Reservation
from proctor.costs.usage import Call
from proctor.results import Answer, AttachedImage, Recall
from proctor.routing.bias import Bias
from proctor.routing.mentions import Mentions
from proctor.routing.packing import Packed
from proctor.routing.policy import Policy
from proctor.routing.question import Question
from proctor.routing.rerank import Ranked
from proctor.routing.retrieval import Pool
from proctor.routing.scoring import Query
from proctor.storage.index.protocol import Scope
from proctor.storage.records import Owner, Passage


@dataclass(frozen=True)
class InView:
    """What the reader can already see, such as an agent's thread. It counts as evidence, but is not sent again."""

    has_text: Callable[[Passage], bool]
    digests: frozenset[str] = frozenset()  # of the files whose pixels it has


@dataclass(frozen=True)
class QueryRequest:
    question: Question
    user: str
    budget: int
    policy: Policy
    reader: str  # the model that the result is sized and priced for
    reader_sees: bool = True
    answering: bool = False
    session: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    modalities: tuple[str, ...] = ()
    tags: Mapping[str, str] = field(default_factory=dict)
    in_view: InView | None = None
    started: float = field(default_factory=time.perf_counter)
    # Filled in place, so that a question which fails half-way still shows what it paid for.
    calls: list[Call] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    reservations: list[Reservation] = field(default_factory=list)
    alerts: list[BudgetAlert] = field(default_factory=list)


class QueryState(TypedDict, total=False):
    request: QueryRequest
    bias: Bias
    owner: Owner
    scope: Scope
    query: Query
    mentions: Mentions
    pool: Pool
    retrieved: list[tuple[int, float]]  # passage keys and their relevance, before the rerank
    pictures: list[Ranked]  # the best passage of each, before variety has its say
    ranked: list[Ranked]
    packed: Packed
    considered: list[Ranked]  # what would be packed if nothing were in view
    confidence: float
    threshold: float
    doubt: str  # what is wrong with the text, whether or not that was enough to escalate
    reason: str
    wants_pixels: bool
    looks: dict[int, float]  # picture keys and their standing by late interaction
    attached: list[int]  # picture keys, in step with `images`
    images: list[AttachedImage]
    reply: str
    recall: Recall
    answer: Answer
