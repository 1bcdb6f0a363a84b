"""What one question carries through the query graph."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypedDict

from proctor.costs.usage import Call
from proctor.ledger.budgets import BudgetAlert, Reservation
from proctor.results import Answer, AttachedImage, Recall
from proctor.retrieval.intents import Intent
from proctor.retrieval.matching import Query
from proctor.retrieval.mentions import Mentions
from proctor.retrieval.packing import Packed, Packer
from proctor.retrieval.profile import Profile
from proctor.retrieval.question import Question
from proctor.retrieval.ranking import Features, Ranked
from proctor.retrieval.recipes import Recipe
from proctor.retrieval.search import Pool, Source
from proctor.routing.judge import Verdict
from proctor.routing.policy import Policy
from proctor.routing.signals import Signals
from proctor.storage.records import Owner, Passage, Vector
from proctor.visual.search import Sighting
from proctor_graphs.query.filters import Filters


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
    filters: Filters = field(default_factory=Filters)
    shared: tuple[str, ...] = ()  # other users whose memories are read too
    file_budget: int = 0  # in place of `budget`, if it is larger, for a question about the whole of a file
    tags: Mapping[str, str] = field(default_factory=dict)
    in_view: InView | None = None
    only_pictures: bool = False  # a picture that matches, with its own words, or else nothing
    is_search: bool = False  # made on purpose, so it gets the best matches even if they are doubtful
    with_profile: bool = True
    with_digest: bool = True  # else the reader has it already
    dry_run: bool = False  # it is not entered in the ledger, and no limit on spending applies
    books_reading: bool = True  # else the reader's own report will cover what is recalled
    logs_question: bool = True
    started: float = field(default_factory=time.perf_counter)

    @property
    def wants_anything(self) -> bool:
        """Whether the best that was found is wanted, however poor."""
        return self.policy.fill_budget or self.policy.mode == "always" or self.only_pictures


@dataclass
class RunLog:
    """What one run has spent and met so far. It outlives a run that fails, which is still billed."""

    calls: list[Call] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    reservations: list[Reservation] = field(default_factory=list)
    alerts: list[BudgetAlert] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    request: QueryRequest
    recall: Recall
    answer: Answer | None  # if the request was `answering`
    ranked: list[Ranked]  # all that was found, best first, whether or not it was sent
    recipe: Recipe  # what was sent, as keys


class QueryState(TypedDict, total=False):
    request: QueryRequest
    log: RunLog
    # understand
    owner: Owner  # the asker, if anything is stored for them
    profile: Profile
    sources: list[Source]
    question: Question  # the request's, with its thread if it is a follow-up
    meaning: Vector  # by the classifier's encoder
    intent: Intent
    query: Query
    mentions: Mentions
    # retrieve and rank
    pool: Pool
    features: Features
    ranked: list[Ranked]  # all that may be sent
    surroundings: list[Passage]  # the same, and the rest of their turns
    withheld: list[Passage]  # what was found, and may not be sent
    companions: dict[int, list[Passage]]
    whole_file: list[Ranked]
    # judge_evidence, pack and decide
    sighting: Sighting
    signals: Signals
    verdict: Verdict
    packer: Packer
    packed: Packed
    rung: str
    confidence: float
    threshold: float
    doubt: str | None  # what pixels would be sent for, whether or not they are
    reason: str
    wants_pixels: bool
    # look, draft, answer and record
    images: list[AttachedImage]
    reply: str
    outcome: Outcome
