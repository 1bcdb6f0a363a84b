"""Proctor: multimodal memory that answers from text first, and pays for pixels only when it must.

These names are the public interface. Each is imported on first use, so `import proctor` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from proctor.costs.prices import Price as Price
    from proctor.errors import ProctorError as ProctorError
    from proctor.ingest.files import File as File
    from proctor.ingest.limits import Limits as Limits
    from proctor.results import Answer as Answer
    from proctor.results import Recall as Recall
    from proctor.routing.policy import Policy as Policy
    from proctor_graphs.memory import Memory as Memory

_HOMES = {
    "Answer": "proctor.results",
    "File": "proctor.ingest.files",
    "Limits": "proctor.ingest.limits",
    "Memory": "proctor_graphs.memory",
    "Policy": "proctor.routing.policy",
    "Price": "proctor.costs.prices",
    "ProctorError": "proctor.errors",
    "Recall": "proctor.results",
}
if not TYPE_CHECKING:  # a type checker goes by the imports above, and so still catches a misspelt name
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'proctor' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
