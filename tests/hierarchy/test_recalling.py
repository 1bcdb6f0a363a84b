"""Entries in the query graph, in an agent, and in the benchmark."""

import asyncio
from contextlib import closing
from dataclasses import replace
from datetime import datetime

import pytest
from langchain.agents import create_agent
from sqlalchemy import Engine, event

from proctor import MemoryMiddleware, ProctorError
from proctor.retrieval.entries import successors
from proctor.storage.scope import Scope
from proctor_benchmarks.cases import Message, Query, Turn
from proctor_benchmarks.systems import Setup, find_system
from tests.agents.helpers import as_user
from tests.fakes import ScriptedChat
from tests.hierarchy.helpers import entries

ACME = "User works at Acme. (valid from 2024-01-05 until 2024-03-01)"
GLOBEX = "User works at Globex. (valid since 2024-03-01)"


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
    manager = ScriptedChat(
        "core | User works at Acme. | 1", "core | User works at Globex. | 1", "N1 REPLACE K1", "NONE"
    )
    memory, model = open_memory(manager=manager, background=True), ScriptedChat()
    agent = create_agent(model, [], middleware=[MemoryMiddleware(memory)])
    for thread, said in enumerate(["I work at Acme.", "Globex hired me.", "Where do I work?"]):
        call = {"messages": [said]}, as_user(thread=str(thread))
        asyncio.run(agent.ainvoke(*call)) if is_async else agent.invoke(*call)
        assert memory.flush() == []
    told = model.prompts[-1]
    assert "Globex. (valid since" in told and "Globex hired me." in told


def test_the_vihm_system_keeps_its_entries_from_the_other_systems(tmp_path, embedder, vision, encoder, ocr):
    setup = Setup(tmp_path / "store", tmp_path / "cache", embedder=embedder, vision=vision)
    with pytest.raises(ProctorError, match="--manager"):
        find_system("vihm")(setup)
    setup = replace(setup, manager=ScriptedChat("core | User works at Acme. | 1"))
    for name in ("vihm", "proctor"):
        with closing(find_system(name)(setup)) as system:
            system.remember("ana", [Turn("job", (Message("user", "I work at Acme."),), at=datetime(2024, 1, 5))])
            context = system.recall("ana", Query("Where do I work?"), 200)
        assert ("valid since" in context.text) == (name == "vihm") and "I work at Acme." in context.text
