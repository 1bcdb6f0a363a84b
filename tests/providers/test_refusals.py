"""Threads that providers refuse unless they are shaped for them."""

import pytest

from tests.providers import cases


@pytest.mark.parametrize(("client", "thread"), [case[:2] for case in cases.CASES])
def test_the_provider_accepts_the_thread(client, thread, memory, mock):
    cases.play(client, thread, memory, mock)
    assert not mock.refusals and memory.turns(user="ana", session="t1")
    if thread in (cases.a_long_pdf, cases.a_heavy_pdf) or (thread is cases.a_named_pdf and client != "bedrock"):
        assert "4.2 million" in mock.texts() and mock.images() and not mock.pdfs()
    if thread is cases.a_long_pdf:
        assert "[Page 110 of report:]" in mock.texts()
    if thread is cases.many_images:
        assert len(mock.images()) == 20 and len(memory.turns(user="ana")[0].files) == 37
