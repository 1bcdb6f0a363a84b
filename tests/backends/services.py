"""PostgreSQL, an S3 server and Milvus Lite, each started on loopback by the first test that needs it."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.servers import HOST, SECONDS_TO_START, free_port

PASSWORD = "p@ss/w0rd"
QUOTED_PASSWORD = "p%40ss%2Fw0rd"


def require_services():
    """Once they are asked for, one that cannot start fails its tests."""
    if not os.environ.get("PROCTOR_TEST_SERVICES"):
        pytest.skip("needs servers: run `make test-services`")


class Postgres:
    def __init__(self, folder):
        debians = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
        found = shutil.which("pg_ctl", path=os.pathsep.join([os.environ["PATH"], *debians]))
        assert found, "PostgreSQL is not installed."
        self._programs, self._folder, self.port = Path(found).resolve().parent, folder, free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        (folder / "password").write_text(PASSWORD)
        self._run("initdb", "--username=proctor", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "-N")

    def start(self):
        self._run("pg_ctl", "start", "-l", "log", "-o", f"-h {HOST} -p {self.port} -k '' -F")

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def url(self, database):
        return f"postgresql://proctor:{QUOTED_PASSWORD}@{HOST}:{self.port}/{database}"

    def new_database(self):
        import psycopg

        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "-D", "data"]
        ran = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True, text=True, check=False)
        assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.fixture(scope="session")
def postgres():
    require_services()
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is closed to other users
        server = Postgres(Path(folder))
        server.start()
        yield server
        server.crash()


@pytest.fixture
def pgbouncer(postgres):
    """The URL of a new database, behind a pooler that hands out its sessions by turns, for a transaction each."""
    program = shutil.which("pgbouncer", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    assert program, "PgBouncer is not installed."
    port, user = free_port(), "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "users").write_text(f'"proctor" "{PASSWORD}"')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={HOST} port={postgres.port}\n[pgbouncer]\nlisten_addr = {HOST}\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        )
        with _listening([program, "pgbouncer.ini"], port, folder, user):
            yield postgres.new_database().replace(f":{postgres.port}/", f":{port}/")


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A bucket's URL. The variables keep the client from every host but moto's."""
    require_services()
    folder = tmp_path_factory.mktemp("s3")
    with _serving(folder, "moto_server") as port, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in {
            "ENDPOINT_URL": f"http://{HOST}:{port}",
            "ACCESS_KEY_ID": "testing",
            "SECRET_ACCESS_KEY": "testing",
            "DEFAULT_REGION": "us-east-1",
            "EC2_METADATA_DISABLED": "true",
            "CONFIG_FILE": str(folder / "none"),
            "SHARED_CREDENTIALS_FILE": str(folder / "none"),
        }.items():
            patch.setenv(f"AWS_{name}", value)
        httpx.put(f"http://{HOST}:{port}/memories", trust_env=False, timeout=SECONDS_TO_START).raise_for_status()
        yield "s3://memories/proctor"


@pytest.fixture(scope="session")
def milvus(tmp_path_factory):
    require_services()
    if url := os.environ.get("PROCTOR_TEST_MILVUS_URL"):
        yield url
        return
    folder = tmp_path_factory.mktemp("milvus")
    with _serving(folder, "milvus-lite", "server", "--data-dir", str(folder / "data")) as port:
        yield f"milvus+http://{HOST}:{port}"


@contextmanager
def _serving(folder, program, *arguments):
    port = free_port()
    command = [Path(sys.executable).with_name(program), *arguments, "--host", HOST, "--port", str(port)]
    with _listening(command, port, folder):
        yield port


@contextmanager
def _listening(command, port, folder, user=None):
    log = folder / "log.txt"
    with log.open("wb") as out, subprocess.Popen(command, cwd=folder, user=user, stdout=out, stderr=out) as process:
        try:
            deadline = time.monotonic() + SECONDS_TO_START
            while not _is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield
        finally:
            process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
