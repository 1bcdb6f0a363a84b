"""Agents, workers and the command line, on the services."""

import os
import random
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from langchain.agents import create_agent
from mcp import Client, StdioServerParameters

from proctor import MemoryMiddleware
from proctor.errors import InputError, StoreError
from proctor.storage.services import VARIABLES
from tests.agents.helpers import say, shows
from tests.backends.services import PASSWORD, QUOTED_PASSWORD
from tests.fakes import COLOURS, ScriptedChat, colour_of
from tests.samples import photo

pytestmark = pytest.mark.services


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextmanager
def workers(count, urls, folder):
    """`proctor worker`, in processes that know the memory by the variables alone. Gives the files that they log to."""
    environment = os.environ | {VARIABLES[part]: url for part, url in urls.items()}
    logs, running = [folder / f"worker{number}.log" for number in range(count)], []
    with ExitStack() as stack:
        for log in logs:
            command = [sys.executable, "-m", "tests.backends.fake_models_cli", "worker", "--embedder", "words"]
            options = {
                "env": environment | {"PROCTOR_PATH": str(log.with_suffix(""))},
                "cwd": Path(__file__).parents[2],
            }
            running.append(
                stack.enter_context(subprocess.Popen(command, stderr=stack.enter_context(log.open("w")), **options))
            )
            stack.callback(running[-1].kill)
        wait_until(lambda: all(log.read_text() for log in logs))
        yield logs
        for process in running:
            process.terminate()
        assert [process.wait(60) for process in running] == [0] * count


def test_two_agents_with_two_workers_lose_nothing_and_read_their_own_writes(open_memory, shared, milvus, tmp_path):
    urls = shared | {"index": milvus}
    memories = {host: open_memory(tmp_path / host, **urls) for host in ("east", "west")}

    def converse(host, user):
        model = ScriptedChat("Noted.")
        agent = create_agent(model, middleware=[MemoryMiddleware(memories[host])])
        for colour in COLOURS[:3]:
            word = f"{host}{user}{colour}"
            say(agent, shows(f"My parcel is labelled {word}.", photo(colour)), user, f"{word} told")
            say(agent, f"Is a parcel labelled {word}?", user, f"{word} asked")
            assert f"My parcel is labelled {word}." in model.prompts[-1]
        stranger = "ben" if user == "ana" else "ana"
        assert not any(f"st{stranger}" in prompt for prompt in model.prompts)

    with workers(2, urls, tmp_path) as logs:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(converse, ["east", "west"] * 2, ["ana", "ana", "ben", "ben"]))
        store = memories["east"].engine.store
        wait_until(lambda: not store.queue.waiting())
    assert store.queue.unfinished() == []
    assert [log.read_text().splitlines()[1:] for log in logs] == [[], []]
    for user in ("ana", "ben"):
        turns, owner = memories["west"].turns(user=user), store.passages.owner(user)
        described = [file.description for turn in turns for file in turn.files]
        assert (len(turns), sum("ball on gravel" in text for text in described)) == (12, 6)
        assert store.index.count(owner) == owner.passages
        found = memories["west"].recall("What is behind the green ball in the photo?", user=user)
        assert colour_of(found.images[0].data) == "green"


def test_a_database_restart_is_a_clear_error_and_then_all_resumes(open_memory, shared, postgres, tmp_path):
    memory = open_memory(**shared)
    memory.add("My dog is called Biscuit.", user="ana", id="before")
    with workers(1, shared, tmp_path) as [log]:
        postgres.crash()
        try:
            for use in (lambda: memory.add("Lost.", user="ana"), lambda: memory.recall("dog", user="ana")):
                with pytest.raises(StoreError, match=r"The catalog at postgresql://127\.0\.0\.1.* is running"):
                    use()
            wait_until(lambda: "paused" in log.read_text())
        finally:
            postgres.start()
        memory.add(files=[photo("blue")], user="ana", id="after")
        wait_until(lambda: not memory.engine.store.queue.unfinished())
    assert [turn.id for turn in memory.turns(user="ana")] == ["before", "after"]
    assert "blue ball" in memory.recall("What was the ball in my photo?", user="ana").text
    assert PASSWORD not in log.read_text() and QUOTED_PASSWORD not in log.read_text()


async def test_mcp_and_the_dashboard_serve_from_the_services(shared, tmp_path):
    environment = os.environ | {VARIABLES[part]: url for part, url in shared.items()}
    program, root = ["-m", "tests.backends.fake_models_cli"], Path(__file__).parents[2]
    arguments = [*program, "mcp", "--user", "ana", "--embedder", "words"]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=environment, cwd=root)) as mcp:
        await mcp.call_tool("remember", {"text": "My dog is called Biscuit."})
        assert "Biscuit" in (await mcp.call_tool("search_memory", {"query": "dog called"})).content[0].text
    command = [sys.executable, "-u", *program, "dashboard", "--port", "0"]
    with subprocess.Popen(command, env=environment, cwd=root, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
                overview = client.get("/").raise_for_status().text
                question = re.search(r'href="([^"]*questions/\d+[^"]*)"', overview)[1]
                assert "Biscuit" in client.get(question).raise_for_status().text
                client.get("/metrics").raise_for_status()
        finally:
            server.terminate()


def test_the_longest_tags_are_stored_or_refused_before_anything_is(open_memory, shared):
    memory, rng = open_memory(**shared), random.Random(0)

    def chinese(length):
        return "".join(chr(rng.randrange(0x4E00, 0x9FFF)) for _ in range(length))

    user, tags = chinese(420), {chinese(200): chinese(200), "a": chinese(420)}
    memory.add("Hello.", user=user, session=chinese(512), id=chinese(512), tags=tags)
    memory.recall("Hello?", user=user, tags=tags)
    assert memory.costs(tags=tags).queries == 1
    with pytest.raises(InputError, match="PostgreSQL"):
        memory.add("Refused.", user=user, tags={"topic": chinese(512)})
    assert len(memory.turns(user=user)) == 1


def test_commands_find_the_services_by_the_variables(proctor, shared, milvus, write, tmp_path, monkeypatch):
    for part, url in (shared | {"index": milvus}).items():
        monkeypatch.setenv(VARIABLES[part], url)
    assert "There is no memory at postgresql://127.0.0.1" in proctor("show").err
    assert proctor("add", write("toy.png", photo()), "--text", "My dog is called Biscuit.").code == 0
    for command, expected in {
        "recall dog": "Biscuit",
        "ask dog --reader scripted": "Biscuit",
        "show": "toy.png",
        "costs": "2 questions",
        "jobs --retry": "All indexing is done",
        "check": "agree",
        "reindex": "Indexed 2 passages",
        "dashboard --export costs.html": "Wrote",
        "forget --everything": "1 turn",
    }.items():
        result = proctor(*command.split())
        assert (result.code, expected in result.out) == (0, True), (command, result)
    assert not (tmp_path / "memory").exists()

    monkeypatch.setenv(VARIABLES["catalog"], shared["catalog"].replace(QUOTED_PASSWORD, "hunter2"))
    refused = proctor("show")
    assert (refused.code, "Check the user and password" in refused.err, "hunter2" in refused.err) == (1, True, False)
