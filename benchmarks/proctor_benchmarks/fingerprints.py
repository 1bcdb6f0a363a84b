"""Digests of all that a result depends on. A journal is named by one, so a stale result is never found."""

import hashlib
import inspect
from collections.abc import Iterable, Sequence
from contextlib import closing
from importlib import import_module
from pathlib import Path

from proctor.storage.store import Store
from proctor_benchmarks.cases import Case
from proctor_benchmarks.systems.protocol import Factory

_MEASURED_PACKAGES = ("proctor", "proctor_graphs", "proctor_benchmarks.systems", "proctor_benchmarks.metrics")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


def of_data(cases: Sequence[Case]) -> str:
    shared = [file.path for case in cases for turn in case.turns for file in turn.files]
    asked = [path for case in cases for question in case.questions for path in question.query.images]
    return digest([digest(case) for case in cases], _of_files(shared + asked))


def of_code() -> str:
    folders = [Path(inspect.getfile(import_module(name))).parent for name in _MEASURED_PACKAGES]
    return _of_files(file for folder in folders for file in sorted(folder.rglob("*.py")))


def of_factory(factory: Factory) -> str:
    """Of the module that defines it."""
    source = getattr(inspect.getmodule(factory), "__file__", None)
    return _of_files([Path(source)] if source else [])


def of_store(folder: Path) -> str:
    """A store that is deleted and built again has another identity."""
    with closing(Store(folder)) as store:
        return str(store.setting("store"))


def _of_files(files: Iterable[Path]) -> str:
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])
