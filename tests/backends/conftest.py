"""Every combination of back ends that the contract is checked on."""

import os
import threading
from functools import partial
from itertools import count

import pytest
from qdrant_client import QdrantClient

from proctor.storage.index.qdrant import QdrantIndex
from proctor.storage.services import Address
from tests.backends.services import milvus, pgbouncer, postgres, s3
from tests.cli.conftest import proctor, reader, run, write

__all__ = ["milvus", "pgbouncer", "postgres", "proctor", "reader", "run", "s3", "write"]

on_services = partial(pytest.param, marks=pytest.mark.services)


class LocalQdrant:
    """qdrant-client's local mode in a server's place: one for all clients, and one call at a time."""

    def __init__(self):
        self._client, self._lock = QdrantClient(":memory:"), threading.Lock()

    def close(self):
        pass

    def __getattr__(self, name):
        def call(*arguments, **options):
            with self._lock:
                return getattr(self._client, name)(*arguments, **options)

        return call


@pytest.fixture
def qdrant():
    address = Address.of("index", "qdrant+http://:api-key@local.invalid:6333")
    return os.environ.get("PROCTOR_TEST_QDRANT_URL") or partial(QdrantIndex, address, client=LocalQdrant())


@pytest.fixture
def shared(postgres, s3):
    """The URLs of an empty memory for many hosts, each with an index of its own."""
    return {"catalog": postgres.new_database(), "blobs": s3}


@pytest.fixture(params=["embedded", "qdrant", on_services("postgres-s3-milvus")])
def urls(request, tmp_path):
    if request.param == "embedded":
        return {}
    index = request.getfixturevalue(request.param.rpartition("-")[2])
    if request.param == "qdrant":
        return {"index": index, "blobs": (tmp_path / "mounted files").as_uri()}
    return {"index": index, **request.getfixturevalue("shared")}


@pytest.fixture
def open_host(open_memory, urls, folder):
    """Opens the same memory each time; on a shared catalog, as another host would."""
    hosts = count()
    return lambda **options: open_memory(folder / str(next(hosts) if "catalog" in urls else 0), **urls | options)
