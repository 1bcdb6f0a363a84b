"""Proctor: multimodal memory that answers from text first, and pays for pixels only when it must.

These names are the public interface. Each is imported on first use, so `import proctor` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from proctor.costs.images import ImageTokens as ImageTokens
    from proctor.costs.prices import Price as Price
    from proctor.costs.usage import Usage as Usage
    from proctor.errors import InputError as InputError
    from proctor.errors import ModelError as ModelError
    from proctor.errors import ProctorError as ProctorError
    from proctor.errors import StoreError as StoreError
    from proctor.ingest.files import Attachment as Attachment
    from proctor.ingest.files import File as File
    from proctor.ingest.limits import Limits as Limits
    from proctor.ingest.readers.protocol import FileReader as FileReader
    from proctor.ingest.readers.protocol import Page as Page
    from proctor.ingest.readers.protocol import Reading as Reading
    from proctor.ledger.budgets import BudgetAlert as BudgetAlert
    from proctor.ledger.report import Costs as Costs
    from proctor.ledger.report import Totals as Totals
    from proctor.models.encoders import VisualEncoder as VisualEncoder
    from proctor.models.ocr import Ocr as Ocr
    from proctor.models.ocr import TextBox as TextBox
    from proctor.models.rerankers import Reranker as Reranker
    from proctor.results import Added as Added
    from proctor.results import Answer as Answer
    from proctor.results import AttachedImage as AttachedImage
    from proctor.results import Evidence as Evidence
    from proctor.results import Recall as Recall
    from proctor.routing.judge import Judge as Judge
    from proctor.routing.judge import Verdict as Verdict
    from proctor.routing.policy import Policy as Policy
    from proctor.routing.signals import Signals as Signals
    from proctor.storage.index.protocol import Index as Index
    from proctor.storage.index.protocol import Layout as Layout
    from proctor.storage.index.protocol import Point as Point
    from proctor.storage.queue import JobStatus as JobStatus
    from proctor.storage.records import Forgotten as Forgotten
    from proctor.storage.records import StoredFile as StoredFile
    from proctor.storage.records import StoredTurn as StoredTurn
    from proctor.storage.scope import AnyOf as AnyOf
    from proctor.storage.scope import Between as Between
    from proctor.storage.scope import Scope as Scope
    from proctor.tables import TableInfo as TableInfo
    from proctor.tables import TableResult as TableResult
    from proctor.text.tables import Table as Table
    from proctor_graphs.file_contents import FileContent as FileContent
    from proctor_graphs.history import AddedHistory as AddedHistory
    from proctor_graphs.memory import Memory as Memory
    from proctor_graphs.profiles import Fact as Fact
    from proctor_integrations.agents.middleware import MemoryMiddleware as MemoryMiddleware
    from proctor_integrations.agents.nodes import MemoryState as MemoryState
    from proctor_integrations.agents.nodes import recall_graph as recall_graph
    from proctor_integrations.agents.nodes import recall_node as recall_node
    from proctor_integrations.agents.nodes import remember_node as remember_node
    from proctor_integrations.agents.nodes import with_memory as with_memory
    from proctor_integrations.agents.runs import Run as Run
    from proctor_integrations.agents.runs import RunOptions as RunOptions
    from proctor_integrations.agents.tools import MemoryRetriever as MemoryRetriever
    from proctor_integrations.agents.tools import memory_tools as memory_tools
    from proctor_integrations.agents.turns import store_uploads as store_uploads
    from proctor_integrations.canvases.middleware import CanvasMiddleware as CanvasMiddleware
    from proctor_integrations.telemetry import instrument as instrument

_NAMES = {
    "proctor.costs.images": ["ImageTokens"],
    "proctor.costs.prices": ["Price"],
    "proctor.costs.usage": ["Usage"],
    "proctor.errors": ["InputError", "ModelError", "ProctorError", "StoreError"],
    "proctor.ingest.files": ["Attachment", "File"],
    "proctor.ingest.limits": ["Limits"],
    "proctor.ingest.readers.protocol": ["FileReader", "Page", "Reading"],
    "proctor.ledger.budgets": ["BudgetAlert"],
    "proctor.ledger.report": ["Costs", "Totals"],
    "proctor.models.encoders": ["VisualEncoder"],
    "proctor.models.ocr": ["Ocr", "TextBox"],
    "proctor.models.rerankers": ["Reranker"],
    "proctor.results": ["Added", "Answer", "AttachedImage", "Evidence", "Recall"],
    "proctor.routing.judge": ["Judge", "Verdict"],
    "proctor.routing.policy": ["Policy"],
    "proctor.routing.signals": ["Signals"],
    "proctor.storage.index.protocol": ["Index", "Layout", "Point"],
    "proctor.storage.queue": ["JobStatus"],
    "proctor.storage.records": ["Forgotten", "StoredFile", "StoredTurn"],
    "proctor.storage.scope": ["AnyOf", "Between", "Scope"],
    "proctor.tables": ["TableInfo", "TableResult"],
    "proctor.text.tables": ["Table"],
    "proctor_graphs.file_contents": ["FileContent"],
    "proctor_graphs.history": ["AddedHistory"],
    "proctor_graphs.memory": ["Memory"],
    "proctor_graphs.profiles": ["Fact"],
    "proctor_integrations.agents.middleware": ["MemoryMiddleware"],
    "proctor_integrations.agents.nodes": ["MemoryState", "recall_graph", "recall_node", "remember_node", "with_memory"],
    "proctor_integrations.agents.runs": ["Run", "RunOptions"],
    "proctor_integrations.agents.tools": ["MemoryRetriever", "memory_tools"],
    "proctor_integrations.agents.turns": ["store_uploads"],
    "proctor_integrations.canvases.middleware": ["CanvasMiddleware"],
    "proctor_integrations.telemetry": ["instrument"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
if not TYPE_CHECKING:  # a type checker goes by the imports above, and so still catches a misspelt name
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'proctor' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
