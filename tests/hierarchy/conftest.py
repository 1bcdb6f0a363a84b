import pytest

from proctor.storage import queue
from tests.hierarchy.helpers import Scripted, against


@pytest.fixture(autouse=True)
def two_attempts(monkeypatch):
    monkeypatch.setattr(queue, "MOST_ATTEMPTS", 2)


@pytest.fixture
def ana(open_memory):
    return Scripted(open_memory)


@pytest.fixture
def career(ana):
    """Ana has worked at Acme, and since March at Globex."""
    ana.tell("jan", "2024-01-05", "I work at Acme, on the night shift.", "core | User works at Acme. | 1")
    extracted = "core | User works at Globex. | 1"
    ana.tell("mar", "2024-03-01", "Globex hired me, first day today!", extracted, against("REPLACE", "Acme"))
    return ana
