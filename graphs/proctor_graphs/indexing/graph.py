"""The write path: from messages and files to searchable text. Only `commit` takes a lock, and no vision model runs."""

import time
from collections.abc import Sequence
from typing import Literal, TypedDict

from langgraph.graph import END, START, StateGraph

from proctor.costs.tokens import count_tokens
from proctor.costs.usage import Call
from proctor.ingest.documents import new_files
from proctor.ingest.messages import dialogue_passages, speaker_of
from proctor.ingest.originals import take_over_readings
from proctor.ledger.entries import LedgerEntry
from proctor.results import Added
from proctor.storage.echoes import trace_echoes
from proctor.storage.pictures import vectors_for_file
from proctor.storage.records import NewTurn, Vector
from proctor_graphs import arguments
from proctor_graphs.indexing.submissions import AddRequest, Submission, parse_request, placed_in_chat
from proctor_graphs.parts import Graph, Parts


class IndexState(TypedDict, total=False):
    requests: Sequence[AddRequest]  # of one user, with the same tags
    submissions: list[Submission]  # those that hold anything
    changed: list[Submission]  # those of them that are not stored as they are
    turns: list[NewTurn]
    known: dict[str, Vector]  # vectors that the user's earlier files have for the same texts
    calls: list[Call]
    warnings: list[str]
    added: Added


class IndexNodes:
    def __init__(self, parts: Parts) -> None:
        self._parts, self._store = parts, parts.store

    def parse(self, state: IndexState) -> IndexState:
        arguments.check_fits_ledger(self._store.database, state["requests"][0].user, state["requests"][0].tags)
        parsed = [parse_request(request, self._parts.settings) for request in state["requests"]]
        submissions = [sent for sent in parsed if sent.utterances or sent.attachments]  # else the warnings say why
        return {
            "submissions": submissions,
            "changed": [sent for sent in submissions if not self._is_stored(sent)],
            "warnings": [warning for sent in parsed for warning in sent.warnings],
            "calls": [],
        }

    def read_text(self, state: IndexState) -> IndexState:
        read = [self._turn(sent) for sent in state["changed"]]
        warnings = [warning for _, warnings in read for warning in warnings]
        return {"turns": [turn for turn, _ in read], "warnings": state["warnings"] + warnings}

    def reuse_copies(self, state: IndexState) -> IndexState:
        parts = self._parts
        files, known = [file for turn in state["turns"] for file in turn.files], dict[str, Vector]()
        if files and (owner := parts.store.passages.owner(state["requests"][0].user)):
            for file in files:
                take_over_readings(parts.store.database, owner.key, file, parts.vision, parts.describer.wants_caption)
                known |= vectors_for_file(parts.store.database, owner.key, file)
        return {"known": known}

    def embed(self, state: IndexState) -> IndexState:
        for turn in state["turns"]:
            for passage in turn.all_passages():
                turn.tokens += count_tokens(passage.text)
                passage.counted_terms()
        passages = [passage for turn in state["turns"] for passage in turn.all_passages()]
        calls = self._parts.embedder.fill(passages, state["known"])
        self._parts.classifier.tag([turn.passages for turn in state["turns"]])
        return {"calls": calls}

    def commit(self, state: IndexState) -> None:
        self._store.turns.put(*state["turns"])
        self._parts.tables.keep_outlines(file for turn in state["turns"] for file in turn.files)

    def record(self, state: IndexState) -> IndexState:
        request, calls = state["requests"][0], state["calls"]
        seconds = time.perf_counter() - request.started
        entry = LedgerEntry("add", request.user, calls[0].model if calls else "local", calls, seconds, request.tags)
        self._parts.ledger.record(entry)
        return {"added": Added(request.id, entry.usage, state["warnings"])}

    def _is_stored(self, sent: Submission) -> bool:
        return self._store.turns.unchanged(sent.request.user, sent.request.id, sent.fingerprint, sent.request.at)

    def _turn(self, sent: Submission) -> tuple[NewTurn, list[str]]:
        request, readers, limits = sent.request, self._parts.file_readers, self._parts.settings.limits
        at = request.at or arguments.now(request.zone)
        with placed_in_chat(request):
            readings = [new_files(file, readers, limits) for file in sent.attachments]
        turn = NewTurn(
            user=request.user,
            id=request.id,
            session=request.session,
            at=at,
            fingerprint=sent.fingerprint,
            messages=[{"role": said.role, "speaker": speaker_of(said), "text": said.text} for said in sent.utterances],
            tokens=0,
            passages=dialogue_passages(sent.utterances, at),
            files=[file for files, _ in readings for file in files],
            metadata=request.metadata,
            given=list(dict.fromkeys(request.given)),
        )
        trace_echoes(self._store.database, turn)
        return turn, [warning for _, warnings in readings for warning in warnings]


def build_indexing_graph(parts: Parts) -> Graph:
    nodes, graph = IndexNodes(parts), StateGraph(IndexState)
    graph.add_node(nodes.parse)
    graph.add_sequence([nodes.read_text, nodes.reuse_copies, nodes.embed, nodes.commit, nodes.record])
    graph.add_edge(START, "parse")
    graph.add_conditional_edges("parse", _after_parsing)
    graph.add_edge("record", END)
    return graph.compile(checkpointer=False, name="proctor_indexing")


def _after_parsing(state: IndexState) -> Literal["read_text", "record"]:
    return "read_text" if state["changed"] else "record"
