"""The finished parts that the graphs work with."""

import contextvars
from dataclasses import dataclass
from typing import Any

from langgraph.graph.state import CompiledStateGraph

from proctor.costs.ledger import Ledger
from proctor.costs.prices import PriceList
from proctor.ingest.describing import Describer
from proctor.ingest.limits import Limits
from proctor.ingest.pdf import PdfReader
from proctor.models.chat import ChatClient
from proctor.routing.bias import BiasDetector
from proctor.routing.policy import Policy
from proctor.storage.bound_embedder import BoundEmbedder
from proctor.storage.store import Store
from proctor.visual.encoders import Encoders
from proctor.visual.pixels import Pixels

Graph = CompiledStateGraph[Any, Any, Any, Any]


@dataclass(frozen=True)
class Parts:
    store: Store
    ledger: Ledger
    prices: PriceList
    policy: Policy
    price_as: str
    price_as_was_chosen: bool
    limits: Limits
    fetch: bool
    embedder: BoundEmbedder
    reader: ChatClient
    summarizer: ChatClient | None
    manager: ChatClient | None
    detector: BiasDetector
    describer: Describer
    encoders: Encoders
    notes: bool
    pdfs: PdfReader
    pixels: Pixels


def run_apart(graph: Graph, state: Any) -> Any:
    """Run a graph in a fresh context, so that a host graph neither checkpoints nor streams its state."""
    return contextvars.Context().run(graph.invoke, state)
