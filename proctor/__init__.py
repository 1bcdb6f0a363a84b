"""Proctor: multimodal memory that answers from text first, and pays for pixels only when it must.

The public names are listed in `__init__.pyi`. Each is imported on first use, so `import proctor` is instant.
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

_STUB = ast.parse(Path(__file__).with_name("__init__.pyi").read_bytes())
_HOMES = {alias.name: line.module for line in _STUB.body for alias in line.names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'proctor' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
