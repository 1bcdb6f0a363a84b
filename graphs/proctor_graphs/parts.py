"""The finished parts that the graphs work with."""

import contextvars
from dataclasses import dataclass
from typing import Any

from langgraph.graph.state import CompiledStateGraph

from proctor.costs.prices import PriceList
from proctor.enrich.describer import Describer
from proctor.ingest.pdf import PdfReader
from proctor.ingest.readers.registry import FileReaders
from proctor.ledger.entries import Ledger
from proctor.models.chat import ChatClient
from proctor.models.encoders import Encoders
from proctor.retrieval.intents import Classifier, ModalityModel
from proctor.retrieval.profile import Profiles
from proctor.storage.embedder import BoundEmbedder
from proctor.storage.store import Store
from proctor.tables import StoredTables
from proctor.visual.pixels import Pixels
from proctor_graphs.settings import Settings

Graph = CompiledStateGraph[Any, Any, Any, Any]


@dataclass(frozen=True)
class Parts:
    settings: Settings
    store: Store
    ledger: Ledger
    prices: PriceList
    embedder: BoundEmbedder
    reader: ChatClient
    summarizer: ChatClient | None
    manager: ChatClient | None
    classifier: Classifier
    modality_model: ModalityModel | None
    profiles: Profiles
    describer: Describer
    vision: str  # the name of the describer's model
    default_vision: str | None  # the captioner that stands in, if the caller chose none
    encoders: Encoders
    file_readers: FileReaders
    pdfs: PdfReader
    pixels: Pixels
    background: bool  # a thread of this process does the slow indexing

    @property
    def tables(self) -> StoredTables:
        return StoredTables(self.store, self.file_readers, self.settings.limits)


def run_apart(graph: Graph, state: Any) -> Any:
    """Run a graph in a fresh context, so that a host graph neither checkpoints nor streams its state."""
    return contextvars.Context().run(graph.invoke, state)
