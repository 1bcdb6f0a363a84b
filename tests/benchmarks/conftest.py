from functools import partial

import pytest

from proctor import Memory
from proctor_benchmarks.systems import Setup
from tests.benchmarks import sets
from tests.fakes import WordReranker, picture_models


@pytest.fixture
def setup(tmp_path, embedder, vision, encoder, ocr, monkeypatch):
    """With fake models."""
    monkeypatch.setattr("proctor_benchmarks.systems.published.EMBEDDER", embedder)
    faked = partial(Memory, reranker=WordReranker(), **picture_models(encoder, ocr))
    monkeypatch.setattr("proctor_benchmarks.systems.proctor.Memory", faked)
    return Setup(tmp_path / "store", tmp_path / "cache", embedder=embedder, vision=vision)


@pytest.fixture
def data(tmp_path):
    """The folder of a tiny M3Exam."""
    return sets.m3exam(tmp_path / "data").parents[1]
