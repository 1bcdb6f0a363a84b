"""The digest and the entries in a recall, and in an agent."""

import asyncio

import pytest
from langchain.agents import create_agent
from sqlalchemy import Engine, event

from proctor import MemoryMiddleware
from proctor.retrieval.entries import successors
from proctor.storage.scope import Scope
from tests.agents.helpers import as_user
from tests.fakes import ScriptedChat
from tests.hierarchy.helpers import entries, reply

ACME = "User works at Acme. (valid from 2024-01-05 until 2024-03-01)"
GLOBEX = "User works at Globex. (valid since 2024-03-01)"


def test_the_digest_goes_with_a_request_under_its_date_until_a_source_is_forgotten(career):
    career.tell("nuts", "2024-04-02", "Leo is allergic to nuts.", "digest other | Leo: no nuts. | <Leo>")
    text = career.memory.recall("Where do I work?", user="ana").text
    assert "up to 2024-04-02\n> Works at Globex (Acme before).\n> Leo: no nuts." in text
    assert ("Leo: no nuts.", "nuts") in [(fact.text, fact.turn) for fact in career.memory.profile(user="ana")]
    career.memory.forget(user="ana", id="nuts")
    assert "Leo" not in career.memory.recall("Where do I work?", user="ana").text + career.memory.engine.digest("ana")


def test_an_outdated_entry_brings_its_successor(career):
    store = career.memory.engine.store
    acme, globex = entries(career.memory)
    scope = Scope(store.passages.owner("ana").key)
    later = successors(store.passages.by_key(scope.owner, [acme.key, globex.key]), scope, store)
    assert [passage.text for passage in later[acme.key]] == [GLOBEX] and later[globex.key] == []


@pytest.mark.parametrize("only", [{"session": "jan"}, {"until": "2024-02-01"}])
def test_filters_hold_for_entries_and_their_sources(career, only):
    found = career.memory.recall("Where do I work?", user="ana", **only)
    assert ACME in found.text and "Globex" not in found.text


def test_without_a_manager_no_statement_touches_its_tables(memory):
    statements = []

    def note(_connection, _cursor, statement, *_):
        statements.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        memory.add("I work at Acme.", user="ana")
        memory.recall("Where do I work?", user="ana")
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert statements and not [text for text in statements if "memory_entries" in text or "organised_turns" in text]


@pytest.mark.parametrize("is_async", [False, True])
def test_an_agent_is_told_what_holds_now(open_memory, is_async):
    lines = "core | User works at Acme. | 1", "core | User works at Globex. | 2 | replaces K1"
    manager = ScriptedChat(reply(lines[0]), reply(lines[1], "digest work | Hired by Globex. | 2"), "END")
    memory, model = open_memory(manager=manager, background=True), ScriptedChat()
    agent = create_agent(model, [], middleware=[MemoryMiddleware(memory)])
    for thread, said in enumerate(["I work at Acme.", "Globex hired me.", "Where do I work?"]):
        call = {"messages": [said]}, as_user(thread=str(thread))
        asyncio.run(agent.ainvoke(*call)) if is_async else agent.invoke(*call)
        assert memory.flush() == []
    told = model.prompts[-1]
    assert "Globex. (valid since" in told and told.count("Hired by Globex.") == 1
