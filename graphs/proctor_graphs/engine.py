"""The one way in for `Memory`, the integrations and the benchmarks: a request goes in, and an outcome comes out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from proctor import forks
from proctor.errors import ModelError
from proctor.hierarchy.prompts import digest_text
from proctor.results import Added
from proctor.retrieval.recipes import Recipe
from proctor_graphs.billing import Billing, Budgets
from proctor_graphs.indexing.graph import build_indexing_graph
from proctor_graphs.indexing.jobs import Enrichment
from proctor_graphs.indexing.submissions import AddRequest
from proctor_graphs.indexing.worker import Worker
from proctor_graphs.manager import queueing_full_batches
from proctor_graphs.parts import Graph, Parts, run_apart
from proctor_graphs.query.expansion import Sent, expand
from proctor_graphs.query.graph import build_query_graph
from proctor_graphs.query.options import QueryOptions, build_request
from proctor_graphs.query.state import Outcome, QueryRequest, RunLog


class Engine:
    """Runs the graphs over finished parts. It is Proctor's own, and may change between releases."""

    def __init__(self, parts: Parts) -> None:
        self.parts, self._budgets = parts, Budgets(parts)
        self.settings, self.store, self.ledger, self.prices = parts.settings, parts.store, parts.ledger, parts.prices
        self.embedder, self.encoders, self.pdfs, self.pixels = parts.embedder, parts.encoders, parts.pdfs, parts.pixels
        self.billing = Billing(parts)
        self.worker = Worker(parts.store.queue, Enrichment(parts))

    @forks.cached_property
    def query_graph(self) -> Graph:
        """It takes `request` and `log`, and gives `outcome`."""
        return build_query_graph(self.parts)

    @forks.cached_property
    def indexing_graph(self) -> Graph:
        return build_indexing_graph(self.parts)

    def varied(self, **settings: Any) -> Self:
        """An engine on the same store and models, with some of the `Settings` changed."""
        return type(self)(replace(self.parts, settings=replace(self.settings, **settings)))

    def add(self, *requests: AddRequest) -> Added:
        with queueing_full_batches(self.parts, requests[0].user):
            added: Added = run_apart(self.indexing_graph, {"requests": requests})["added"]
        return added

    def digest(self, user: str) -> str:
        """The manager's digest of a user, to stand where a provider caches it. Empty if there is none."""
        owner = self.store.passages.owner(user)
        return digest_text(self.store.digests.lines(owner.key)) if owner else ""

    def request(self, question: Any, user: str, options: QueryOptions, *, answering: bool = False) -> QueryRequest:
        """Checks a caller's arguments. `answering` has the reader answer the question too."""
        return build_request(self.parts, question, user, options, answering)

    def run(self, request: QueryRequest) -> Outcome:
        log, owner = RunLog(), self.store.passages.owner(request.user) if request.answering else None
        try:
            outcome: Outcome = run_apart(self.query_graph, {"request": request, "log": log})["outcome"]
        except ModelError:
            self.billing.book_failure(request, log, owner)
            raise
        finally:
            self._budgets.release(log)  # of a question that failed
        return outcome

    def expand(self, recipe: Recipe, users: Sequence[str], reader: str, sees: bool) -> Sent:
        """What an outcome's recipe stands for now, from the memories of `users` alone, for the model `reader`."""
        return expand(self.parts, recipe, users, reader, sees)
