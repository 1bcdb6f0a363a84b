"""A real OpenAI-compatible server on loopback."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import pytest

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
HOST = "127.0.0.1"
SECONDS_TO_START = 300


class Server(NamedTuple):
    base_url: str
    model: str


@pytest.fixture(scope="session")
def openai_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """`transformers serve` with a small vision model. Any API key will do."""
    port = _free_port()
    log = tmp_path_factory.mktemp("openai_server") / "log.txt"
    command = [str(Path(sys.executable).with_name("transformers")), "serve", MODEL]
    options = ["--host", HOST, "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with log.open("wb") as output, subprocess.Popen([*command, *options], stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + SECONDS_TO_START
            while not _is_healthy(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"transformers serve did not start:\n{log.read_text()}")
                time.sleep(0.25)
            yield Server(f"http://{HOST}:{port}/v1", MODEL)
        finally:
            process.kill()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _is_healthy(port: int) -> bool:
    try:
        with closing(HTTPConnection(HOST, port, timeout=2)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except OSError:
        return False
