"""The slow half of indexing, run from the queue: one node for each kind of job."""

import logging
import time
from collections.abc import Iterator

from langgraph.graph import END, START, StateGraph

from proctor.costs.ledger import Entry
from proctor.ingest.summaries import SAMPLED_TURNS, ask_for_summary, extractive_summary, parse_summary
from proctor.ingest.surrogate import Surrogate
from proctor.storage.codec import pack_matrix, unpack_matrix
from proctor.storage.queue import KINDS, Job
from proctor.storage.records import NewPassage, StoredPicture
from proctor_graphs.enrichment_state import EnrichState
from proctor_graphs.noting import Noting
from proctor_graphs.organising import Organising
from proctor_graphs.parts import Graph, Parts, run_apart

logger = logging.getLogger(__name__)


class EnrichNodes:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._store = parts, parts.store

    def read(self, state: EnrichState) -> None:
        describer = self._parts.describer
        for job, picture in self._pictures(state):
            surrogate = describer.read(picture)
            self._describe(state, job, picture, surrogate, ["caption"] * describer.wants_caption(surrogate))

    def caption(self, state: EnrichState) -> None:
        for job, picture in self._pictures(state):
            self._describe(state, job, picture, self._parts.describer.caption(picture, state["calls"].append), [])

    def encode(self, state: EnrichState) -> None:
        for _, picture in self._pictures(state):
            encoder, outputs = self._parts.encoders.of(picture.kind), self._store.outputs
            task = f"{encoder.name} page {picture.page}"
            if (packed := outputs.get(picture.digest, task)) is None:
                [vectors] = encoder.encode_images([self._parts.pixels.load(picture, encoder.side)])
                outputs.put(picture.digest, task, packed := pack_matrix(vectors))
            self._store.pictures.set_vectors(picture, encoder.name, unpack_matrix(packed))

    def summarise(self, state: EnrichState) -> None:
        for job in state["jobs"]:
            turns = self._store.sessions.sample(job.session, SAMPLED_TURNS)
            if not turns:
                continue
            if self._parts.summarizer is None:
                text = extractive_summary(turns)
            else:
                reply, call = ask_for_summary(turns, self._parts.summarizer)
                state["calls"].append(call)
                text = parse_summary(reply, turns)
            days = [turn.at.toordinal() for turn in turns]
            summary = NewPassage("summary", text, ("summary",), days=(min(days), max(days)))
            state["calls"] += self._parts.embedder.fill([summary])
            self._store.sessions.set_summary(job.owner, job.session, summary, turns)

    def _pictures(self, state: EnrichState) -> Iterator[tuple[Job, StoredPicture]]:
        """The jobs' pictures, less any that were forgotten since."""
        jobs = {job.picture: job for job in state["jobs"] if job.picture}
        for key, picture in self._store.pictures.get(state["jobs"][0].owner, list(jobs)).items():
            yield jobs[key], picture

    def _describe(self, state: EnrichState, job: Job, picture: StoredPicture, new: Surrogate, then: list[str]) -> None:
        passages = new.passages(picture.name, picture.caption, picture.page)
        state["calls"] += self._parts.embedder.fill(passages)
        self._store.pictures.describe(job, new.kind, new.fidelity, new.to_json(), passages, then)


def build_enrichment_graph(parts: Parts) -> Graph:
    nodes, noting, graph = EnrichNodes(parts), Noting(parts), StateGraph(EnrichState)
    for node in (nodes.read, nodes.caption, nodes.summarise, nodes.encode, noting.pack_notes, noting.encode_note):
        graph.add_node(node)
    graph.add_node(Organising(parts).organise)
    for kind in KINDS:
        graph.add_edge(kind, END)
    graph.add_conditional_edges(START, lambda state: state["jobs"][0].kind, list(KINDS))
    return graph.compile(checkpointer=False, name="proctor_enrichment")


class Enrichment:
    """Runs jobs through the graph, and enters what they paid for in the ledger even if they fail."""

    def __init__(self, parts: Parts, default_vision: str | None = None) -> None:
        """`default_vision` names the captioner that stands in when the caller chose none."""
        self._parts, self._graph = parts, build_enrichment_graph(parts)
        self._unannounced_vision = default_vision

    def __call__(self, jobs: list[Job]) -> None:
        if jobs[0].kind in ("read", "caption"):
            self._warn_of_weaker_vision()
        started, state = time.perf_counter(), EnrichState(jobs=jobs, calls=[])
        try:
            run_apart(self._graph, state)
        finally:
            if calls := state["calls"]:
                owner = self._parts.store.passages.owner_by_key(jobs[0].owner)
                user, seconds = owner.name if owner else None, time.perf_counter() - started
                self._parts.ledger.record(Entry("index", user, calls[0].model, calls, seconds, owner=jobs[0].owner))

    def _warn_of_weaker_vision(self) -> None:
        default = self._unannounced_vision
        if default and (chosen := self._parts.store.setting("vision")) not in (None, default):
            self._unannounced_vision = None
            logger.warning(
                "This memory was last given the vision model %s, but none was named this time, so pictures are being "
                "described by the weaker %s. Name the one you want with vision= or --vision.",
                chosen,
                default,
            )
