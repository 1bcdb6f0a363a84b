import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from proctor.errors import InputError
from proctor.ingest.blocks import describe, fetch_file, read_block
from proctor.ingest.files import File
from proctor.ingest.limits import Limits

LIMITS = Limits(max_bytes=10_000)
requested: list[str] = []


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        requested.append(self.path)
        self.send_response({"/missing": 404, "/moved": 302}.get(self.path, 200))
        self.send_header("Location", "/cat.png")
        if length := {"/huge": "10001", "/cut": "100"}.get(self.path):
            self.send_header("Content-Length", length)
        self.end_headers()
        with suppress(ConnectionError):
            while self.path == "/endless":
                self.wfile.write(b"x" * 4096)
            while self.path == "/trickle":
                self.wfile.write(b"x")
                time.sleep(0.02)
            self.wfile.write(b"content")

    def log_message(self, format: str, *args: object) -> None:
        pass


@pytest.fixture(scope="module")
def site() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_download(site: str) -> None:
    assert fetch_file(f"{site}/my%20cat.png?size=2", LIMITS) == File(b"content", name="my cat.png")
    assert fetch_file(f"{site}/moved", LIMITS).source == b"content"


def test_no_request_is_made_without_consent(site: str) -> None:
    block = {"type": "image", "url": f"{site}/consent.png"}
    assert read_block(block, LIMITS).files == []
    assert "/consent.png" not in requested
    assert read_block(block, LIMITS, fetch=True).files == [File(b"content", name="consent.png")]


@pytest.mark.parametrize(
    ("path", "cause"),
    [("/missing", "HTTP 404"), ("/huge", "max_bytes"), ("/endless", "max_bytes"), ("/cut", "could not be fetched")],
)
def test_failures_name_the_url(site: str, path: str, cause: str) -> None:
    with pytest.raises(InputError, match=f"{path} .*{cause}"):
        fetch_file(site + path, LIMITS)


def test_a_trickle_times_out(site: str) -> None:
    with pytest.raises(InputError, match="timed out"):
        fetch_file(f"{site}/trickle", LIMITS, timeout=0.2)


def test_local_files(tmp_path: Path) -> None:
    path = tmp_path / "my notes.txt"
    path.write_bytes(b"notes")
    assert fetch_file(str(path), LIMITS) == fetch_file(path.as_uri(), LIMITS) == File(b"notes", name="my notes.txt")
    with pytest.raises(InputError, match="max_bytes"):
        fetch_file(path.as_uri(), Limits(max_bytes=4))


def test_other_schemes_are_not_fetched() -> None:
    [warning] = read_block({"type": "image", "url": "s3://bucket/a.png"}, LIMITS, fetch=True).warnings
    assert "only http, https and file URLs" in warning


def test_descriptions_hold_no_secrets() -> None:
    assert describe("https://ana:pw@host/a.png?signature=x") == "https://host/a.png"
