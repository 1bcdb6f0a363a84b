"""The vault is neither drawn on a note nor shown."""

import json
from itertools import product
from random import Random

import pytest
from sqlalchemy import select

from proctor.storage import ledger_schema, schema
from proctor_integrations.cli import main
from tests.hierarchy.helpers import Scripted, reply

SECRET = "The word that opens the hut is juniper."  # nothing in its form gives it away
FILED = "vault | The hut opens to juniper. | <opens>", "semantic | Juniper has to do with the hut. | <opens>"
SYLLABLES = list(map("".join, product("bdfglmprst", "aeiou", "bdgmnpt")))


def song(number):
    return f"Went hiking, singing {' '.join(Random(number).sample(SYLLABLES, 70))}."


def rows(memory, query):
    with memory.engine.store.database.read() as connection:
        return connection.execute(query).all()


def notes(memory, tags):
    query = select(schema.pictures.c.surrogate).join(schema.passages).where(schema.passages.c.tags == tags)
    return " ".join(line for [note] in rows(memory, query) for line in note["lines"])


@pytest.fixture
def hiker(open_memory):
    """The manager comes late, when the secret is already on a note."""
    memory = open_memory(colglyph=True)
    for number, said in enumerate([SECRET, *map(song, range(2, 48))], 1):
        memory.add(said, user="ana", session="s", at="2024-01-05", id=f"t{number}")
    memory.flush()
    assert "juniper" in notes(memory, "note")
    hiker = Scripted(open_memory, colglyph=True)
    hiker.replies = [reply(*FILED), "END", "END"]
    assert hiker.memory.flush() == []
    return hiker


@pytest.mark.slow
def test_the_vault_is_on_no_note(hiker):
    assert song(2)[:40] in notes(hiker.memory, "note")
    assert "juniper" not in notes(hiker.memory, "note").lower()
    found = hiker.memory.recall("List all the songs that I sang hiking.", user="ana", budget=600)
    assert found.reason == "long_history"
    assert "t1" not in found.images[0].turns


def test_all_that_may_hold_a_secret_is_hidden_but_still_recalled(ana):
    ana.tell("tea", "2024-01-04", "I like tea.", "core | User likes tea. | 1")
    ana.memory.recall(SECRET, user="ana")  # as an agent does with each message
    ana.tell("hut", "2024-01-05", SECRET, *FILED)
    merged = "vault | The hut opens to juniper. | <remember> | merges <K:opens>"
    ana.tell("again", "2024-01-06", "Juniper, remember!", merged)
    ana.memory.add("The shed opens to juniper too.", user="ana", session="unfiled")
    store = ana.memory.engine.store
    store.filing.queue_backlog()
    hidden = store.entries.hidden_passages(store.passages.owner("ana").key)
    passages = rows(ana.memory, select(schema.passages))
    assert hidden == {passage.key for passage in passages if "juniper" in passage.text.lower()}
    assert "juniper" not in str(rows(ana.memory, select(ledger_schema.details)))
    assert "The hut opens to juniper." in ana.memory.recall("What opens the hut?", user="ana").text


def test_show_lists_entries_by_store_and_masks_the_vault(career, folder, capsys):
    career.tell("hut", "2024-04-01", SECRET, *FILED)

    def show(*flags):
        with pytest.raises(SystemExit, match="0"):
            main(["show", "--path", str(folder), "--user", "ana", *flags])
        return capsys.readouterr().out

    assert "Core\n  User works at Acme.\n    from 2024-01-05 until 2024-03-01; sources: jan\n" in show()
    assert "juniper" not in (show() + show("--json") + show("--json", "--entries")).lower()
    assert SECRET in show("--reveal")
    listed = json.loads(show("--entries", "--json", "--session", "hut", "--reveal"))
    assert [(entry["store"], entry["sources"]) for entry in listed] == [("semantic", ["hut"]), ("vault", ["hut"])]
