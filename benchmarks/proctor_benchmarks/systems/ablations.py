"""Proctor with one part taken out."""

from dataclasses import replace

from proctor.ingest.surrogate import PHOTO_FIDELITY, Surrogate
from proctor.routing.bias import Bias
from proctor.routing.rerank import Ranked
from proctor.storage.queue import Job
from proctor_benchmarks.systems.catalog import pictures_of
from proctor_benchmarks.systems.copies import OnCopy
from proctor_benchmarks.systems.proctor import ProctorSystem
from proctor_benchmarks.systems.protocol import Setup
from proctor_graphs.parts import Parts
from proctor_graphs.query_state import QueryState
from proctor_graphs.text_tier import TextTier


def without_bias(setup: Setup) -> ProctorSystem:
    return ProctorSystem(setup, _NoBias)


def without_rerank(setup: Setup) -> ProctorSystem:
    return ProctorSystem(setup, _NoRerank)


def without_summaries(setup: Setup) -> ProctorSystem:
    return ProctorSystem(setup, _NoSummaries)


def without_chart_rows(setup: Setup) -> OnCopy:
    return OnCopy(setup, _drop_chart_rows)


def without_notes(setup: Setup) -> ProctorSystem:
    return ProctorSystem(setup, _NoNotes)


def without_zoom(setup: Setup) -> ProctorSystem:
    return ProctorSystem(replace(setup, policy=replace(setup.policy, zoom=False)))


class _NoNotes(TextTier):
    def __init__(self, parts: Parts) -> None:
        super().__init__(replace(parts, notes=False))


class _NoBias(TextTier):
    def detect_bias(self, state: QueryState) -> QueryState:
        return {"bias": Bias()}


class _NoRerank(TextTier):
    def rerank(self, state: QueryState) -> QueryState:
        scored = super().rerank(state)
        passages = {passage.key: passage for passage in state["pool"].passages}
        scored["ranked"] = [Ranked(passages[key], score) for key, score in scored["retrieved"]]
        return scored


class _NoSummaries(TextTier):
    def retrieve(self, state: QueryState) -> QueryState:
        found = super().retrieve(state)
        if pool := found.get("pool"):
            found["pool"] = replace(pool, passages=[passage for passage in pool.passages if passage.kind != "summary"])
        return found


def _drop_chart_rows(parts: Parts, user: str) -> None:
    """A chart keeps its title and captions, and a page its text layer. Only the shorter text is embedded again."""
    owner = parts.store.passages.owner(user)
    for picture in pictures_of(parts.store, owner.key) if owner else ():
        surrogate = Surrogate(**picture.surrogate)
        if picture.kind == "chart":
            surrogate = replace(surrogate, lines=[], words=[], fidelity=PHOTO_FIDELITY)
        elif picture.kind == "page" and surrogate.lines and not surrogate.scanned:
            surrogate = replace(surrogate, lines=[])
        else:
            continue
        passages = surrogate.passages(picture.name, picture.caption, picture.page)
        parts.embedder.fill(passages)
        job = Job(
            0, "read", picture.owner, picture.session, picture.key, requests=0, attempts=0, asked_at=0.0, claimed_at=0.0
        )
        parts.store.pictures.describe(job, surrogate.kind, surrogate.fidelity, surrogate.to_json(), passages)
