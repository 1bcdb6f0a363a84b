"""A child goes on with the `Memory` that it inherited, whatever its parent was doing."""

import ctypes
import json
import multiprocessing
import os
import re
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from langchain_openai import OpenAIEmbeddings

from proctor import File, Memory, Policy, ProctorError
from proctor.maintenance.check import check
from proctor_benchmarks.faults.stand_ins import open_instant
from tests.backends.conftest import on_services
from tests.fakes import WordEmbeddings, caption_by_colour
from tests.samples import pdf, photo
from tests.servers import HOST

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")]

PATIENCE = 180
fork = multiprocessing.get_context("fork")


@contextmanager
def children(body, number=2):
    started = [fork.Process(target=body, args=(child,)) for child in range(number)]
    for child in started:
        child.start()
    try:
        yield
        for child in started:
            child.join(PATIENCE)
        assert [child.exitcode for child in started] == [0] * number
    finally:
        for child in started:
            child.kill()


def write_and_recall(memory, child, turns=3):
    for turn in range(turns):
        memory.add(said := f"Parcel {child} has {turn} stamps.", user="ana", id=f"{child}-{turn}")
        assert said in memory.recall(said, user="ana", policy=Policy(fill_budget=True)).text


@pytest.fixture(params=["embedded", on_services("postgres-s3"), on_services("postgres-s3-milvus")])
def urls(request):
    if request.param == "embedded":
        return {}
    urls = {"catalog": request.getfixturevalue("postgres").new_database(), "blobs": request.getfixturevalue("s3")}
    return urls | ({"index": request.getfixturevalue("milvus")} if "milvus" in request.param else {})


@pytest.mark.parametrize("parent_closes", [False, True])
def test_children_keep_every_write(open_memory, urls, parent_closes):
    memory, may_start = open_memory(**urls), fork.Event()
    memory.add("The code is walnut.", [photo("red"), File(pdf("A lease."), name="a.pdf")], user="ana", id="first")
    memory.flush()
    memory.recall("code", user="ana")

    def work(child):
        assert may_start.wait(PATIENCE)
        write_and_recall(memory, child)
        memory.add(files=[photo("blue"), File(pdf(f"Deed {child}."), name="b.pdf")], user="ben", id=str(child))
        assert memory.flush() == []

    with children(work):
        if parent_closes:
            memory.close()
        else:
            write_and_recall(memory, "parent")
        may_start.set()
    after = open_memory(**urls)
    assert (len(after.turns(user="ana")), len(after.turns(user="ben"))) == (7 if parent_closes else 10, 2)
    assert check(after.engine.store) == []


def test_a_fork_amid_other_threads_writes_and_recalls(open_memory):
    memory, done = open_memory(background=True), threading.Event()

    def keep_busy(thread):
        turns = 0
        while not done.is_set():
            memory.add(f"Noise {(turns := turns + 1)}.", user=thread)
            memory.recall("noise", user=thread)
        return turns

    with ThreadPoolExecutor(3) as threads:
        busy = {user: threads.submit(keep_busy, user) for user in ("ben", "cai", "dee")}
        try:
            with children(lambda child: write_and_recall(memory, child, turns=1), number=6):
                pass
        finally:
            done.set()
    assert {user: len(memory.turns(user=user)) for user in busy} == {user: it.result() for user, it in busy.items()}
    assert (len(memory.turns(user="ana")), check(memory.engine.store)) == (6, [])


def test_a_child_has_a_worker_of_its_own_while_the_parents_waits_for_a_model(open_memory, vision):
    looking, carry_on, parent = threading.Event(), threading.Event(), os.getpid()

    def caption(messages):
        if os.getpid() == parent:
            looking.set()
            assert carry_on.wait(PATIENCE)
        return caption_by_colour(messages)

    def work(_):
        memory.add(files=[photo("blue")], user="ben")
        while "blue ball" not in memory.turns(user="ben")[0].files[0].description:
            carry_on.wait(0.05)

    vision.replies = [caption]
    memory = open_memory(background=True)
    memory.add(files=[photo("red")], user="ana")
    assert looking.wait(PATIENCE)
    with children(work, number=1):
        pass
    carry_on.set()


def test_a_fork_from_inside_a_transaction_is_told_so_and_stores_nothing(memory):
    def work(_):
        with pytest.raises(ProctorError, match=r"forked while.*spawn"):
            memory.add("Lost?", user="ana")

    with memory.engine.store.database.write(), children(work, number=1):
        pass
    assert memory.turns(user="ana") == []


def test_a_fork_that_skips_pythons_hooks_is_told_so_and_stores_nothing(memory):
    if not (child := ctypes.PyDLL(None).fork()):
        try:
            memory.add("Lost?", user="ana")
        finally:
            os._exit("--lazy-apps" not in str(sys.exception()))
    assert (os.waitpid(child, 0)[1], memory.turns(user="ana")) == (0, [])


def test_children_do_not_share_a_providers_connection(open_memory):
    callers = {}

    class Provider(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            texts = [texts] if isinstance(texts, str) else texts
            callers.setdefault(self.client_address, set()).update(re.findall(r"Parcel (\w+)", " ".join(texts)))
            vectors = [{"embedding": vector} for vector in WordEmbeddings().embed_documents(texts)]
            body = json.dumps({"data": vectors}).encode()
            head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
            self.wfile.write(head.encode() + body)

    with ThreadingHTTPServer((HOST, 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://{HOST}:{server.server_port}"
        memory = open_memory(embedder=OpenAIEmbeddings(base_url=url, api_key="none", check_embedding_ctx_length=False))
        write_and_recall(memory, "parent", turns=1)
        with children(lambda child: write_and_recall(memory, child, turns=1)):
            pass
        write_and_recall(memory, "parent", turns=2)
        server.shutdown()
    assert {tuple(writers) for writers in callers.values() if writers} == {("parent",), ("0",), ("1",)}


@pytest.mark.models
def test_children_run_the_real_models_that_their_parent_has_run(folder):
    import torch

    def work(child):
        write_and_recall(memory, child, turns=1)
        assert torch.ones(1000, 1000).exp().sum() > 0

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with Memory(folder, background=False, notes=False, threads=2) as memory:
            work("parent")
            with children(work):
                pass
    finally:
        torch.set_num_threads(threads)


def test_gunicorn_with_preload(folder, tmp_path):
    words, root = [f"{letter}ollop" for letter in "bcdfghjklmnp"], Path(__file__).parents[2]
    with socket.create_server((HOST, 0)) as listener:
        options = ["--preload", "--workers=2", "--max-requests=4", f"--timeout={PATIENCE}", "--no-control-socket"]
        command = [sys.executable, "-m", "gunicorn", *options, f"--bind=fd://{listener.fileno()}"]
        environment = os.environ | {"MEMORY_FOLDER": str(folder)}
        url = f"http://{HOST}:{listener.getsockname()[1]}"
        with subprocess.Popen(
            [*command, "tests.survival.forked_app:app"], cwd=root, env=environment, pass_fds=[listener.fileno()]
        ) as server:
            try:
                replies = [httpx.get(url, params={"word": it}, trust_env=False, timeout=PATIENCE).text for it in words]
            finally:
                server.terminate()
    workers, found = zip(*map(str.split, replies), strict=True)
    assert (list(found), len(set(workers)) > 2, server.returncode) == (words, True, 0)
    with open_instant(folder) as memory:
        assert {turn.id for turn in memory.turns(user="ana")} == {"walnut", *words}
