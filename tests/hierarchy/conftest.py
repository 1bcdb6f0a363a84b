import pytest

from proctor.storage import queue
from tests.hierarchy.helpers import Scripted


@pytest.fixture(autouse=True)
def two_attempts(monkeypatch):
    monkeypatch.setattr(queue, "MOST_ATTEMPTS", 2)


@pytest.fixture
def ana(open_memory):
    return Scripted(open_memory)


@pytest.fixture
def career(ana):
    """Ana has worked at Acme, and since March at Globex."""
    lines = "core | User works at Acme. | 1", "digest work | Works at Acme. | 1"
    ana.tell("jan", "2024-01-05", "I work at Acme, on the night shift.", *lines)
    lines = "core | User works at Globex. | 2 | replaces K1", "digest work | Works at Globex (Acme before). | 2 D1"
    ana.tell("mar", "2024-03-01", "I work at Globex now, first day today!", *lines)
    return ana
