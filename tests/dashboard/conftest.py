from contextlib import closing

import pytest
from starlette.testclient import TestClient

from proctor import File, Verdict
from proctor_integrations.dashboard.server import Access, build_app
from proctor_integrations.dashboard.traces import Traces
from tests.samples import photo


class SetJudge:
    """Gives the verdict that the test sets, so that no page hangs on the fitted weights."""

    verdict = Verdict(1.0, complete=0.9)

    def assess(self, signals):
        return self.verdict


@pytest.fixture
def judge():
    return SetJudge()


@pytest.fixture
def memory(open_memory, judge):
    return open_memory(judge=judge)


@pytest.fixture
def asked(memory, judge):
    """Three questions: Ana's about her dog and her toy, of which the second escalates, and Ben's."""
    memory.add("My dog is called Biscuit and he is a beagle.", user="ana", id="dog")
    memory.add(
        files=[File(photo("red"), name="toy.png", caption="A squeaky toy")], user="ana", session="toys", id="toy"
    )
    memory.add("My sister lives in Lisbon.", user="ben")
    memory.flush()
    found = {"dog": memory.recall("What is my dog called?", user="ana", tags={"feature": "chat"})}
    judge.verdict = Verdict(1.0, picture=0.9)
    found["toy"] = memory.recall("What colour is the toy in the photo?", user="ana", tags={"feature": "photos"})
    judge.verdict = SetJudge.verdict
    found["sister"] = memory.recall("Where does my sister live?", user="ben")
    assert [name for name, recall in found.items() if recall.escalated] == ["toy"]
    return found


@pytest.fixture
def store(memory):
    return memory.engine.store


@pytest.fixture
def connect(store):
    """Takes `Access`'s arguments, and gives a client that calls the app in this process."""
    with closing(Traces(store)) as traces:
        yield lambda *access: TestClient(build_app(store, traces, Access(*access)), base_url="http://localhost:8765")


@pytest.fixture
def client(connect):
    return connect()
