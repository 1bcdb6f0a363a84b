"""The memories under test: Proctor, the baselines, and the protocol for your own. Each is imported when it is named."""

import pkgutil
from typing import cast

from proctor.errors import InputError
from proctor_benchmarks.systems.protocol import Answered, Context, Factory, Quote, Setup, System

__all__ = ["SYSTEMS", "Answered", "Context", "Quote", "Setup", "System", "find_system"]

SYSTEMS = {
    "proctor": "proctor:ProctorSystem",
    "proctor-manager": "proctor:Managed",
    "proctor-ask": "proctor:Asking",
    "proctor-never": "proctor:never_escalating",
    "proctor-always": "proctor:always_escalating",
    "proctor-no-reranker": "proctor:without_reranker",
    "proctor-no-notes": "proctor:without_notes",
    "proctor-calibrating": "proctor:Calibrating",
    "plain-search": "baselines:PlainSearch",
    "dense-rag": "baselines:DenseRag",
    "bm25": "baselines:Bm25",
    "full-context": "baselines:FullContext",
    "langgraph-store": "baselines:LangGraphStore",
    "mem0": "baselines:Mem0",
    "m3proctor": "published:M3Proctor",
    "dvr": "published:Dvr",
}


def find_system(name: str) -> Factory:
    """The factory of a built-in system, or the one at "module:factory"."""
    target = f"{__name__}.{SYSTEMS[name]}" if name in SYSTEMS else name
    if ":" not in target:
        raise InputError(f"There is no system {name!r}. Choose from {', '.join(SYSTEMS)}, or give module:factory.")
    try:
        factory = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"The system {name} could not be imported: {error}. Install it or set PYTHONPATH.") from error
    if not callable(factory):
        raise InputError(f"{name} is not callable. Name a class or function that takes a Setup and gives a System.")
    return cast(Factory, factory)
