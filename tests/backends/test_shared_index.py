"""An index that several processes write, and that can be down."""

import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock, create_autospec

import pytest
from qdrant_client.http.exceptions import UnexpectedResponse

from proctor.errors import StoreError
from proctor.maintenance.reindex import reembed
from proctor.models.embedders import resolve_embedder
from proctor.storage.index.protocol import Layout
from proctor.storage.index.qdrant import QdrantIndex
from proctor.storage.scope import Scope
from proctor.storage.services import Address
from proctor.storage.turns.forgetting import Forgetting
from tests.backends.conftest import LocalQdrant, on_services
from tests.backends.services import require_services
from tests.backends.test_index_contract import matrix, point
from tests.fakes import WordEmbeddings
from tests.samples import photo

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")


@pytest.fixture(params=["qdrant", on_services("postgres-s3-qdrant")])
def urls(request, qdrant):
    return {"index": qdrant} | ({} if request.param == "qdrant" else request.getfixturevalue("shared"))


def index_of(memory):
    return memory.engine.store.index._holder.of(None)


def test_a_slow_catch_up_undoes_nothing_of_a_later_one(open_host, encoder, monkeypatch):
    slow, quick = open_host(), open_host()
    slow.add("The code is walnut.", user="ana", id="code")
    slow.add(files=[photo("red")], user="ana")
    has_read, may_write, upsert = threading.Event(), threading.Event(), index_of(slow).upsert
    monkeypatch.setattr(index_of(slow), "upsert", lambda points: (has_read.set(), may_write.wait(60), upsert(points)))
    store = quick.engine.store
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(slow.engine.store.index.catch_up, store.passages.owner("ana"))
        assert has_read.wait(60)
        Forgetting(store.database, [], store.passages.owner("ana")).run(turn_id="code")
        quick.flush()
        owner = store.passages.owner("ana")
        second = pool.submit(store.index.catch_up, owner)
        with pytest.raises(TimeoutError):
            second.result(0.5)
        may_write.set()
        first.result(), second.result()
    index = index_of(quick)
    assert (index.version(owner.key), index.count(owner.key)) == (owner.version, owner.passages)
    assert len(index.search_visual(encoder.encode_query("red"), Scope(owner.key), 5)) == 1


def test_a_forget_that_found_the_index_down_is_finished_by_the_next(open_host, monkeypatch, caplog):
    def refuse(*_, **__):
        raise ConnectionError("the key api-key was refused")

    memory = open_host()
    memory.add("The code is walnut.", user="ana")
    memory.recall("code", user="ana")
    owner = memory.engine.store.passages.owner("ana")
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="The index at qdrant") as raised:
        patch.setattr(type(index_of(memory)._client), "delete", refuse, raising=False)
        memory.forget(user="ana", everything=True)
    assert (memory.turns(user="ana"), index_of(memory).count(owner.key)) == ([], 1)
    assert memory.forget(user="ana", everything=True) == 0
    assert index_of(memory).count(owner.key) == 0
    if index_of(memory)._address.password == "api-key":
        assert "api-key" not in f"{raised.value} {caplog.text}"


def test_a_deleted_collection_comes_back_and_an_outdated_one_goes(open_host):
    memory = open_host()
    memory.add("The code is walnut.", user="ana")
    memory.recall("code", user="ana")
    name = index_of(memory)._name
    index_of(memory)._client.delete_collection(name)
    assert "walnut" in memory.recall("code", user="ana").text
    reembed(memory.engine.store, resolve_embedder(WordEmbeddings(size=64)))
    assert not index_of(memory)._client.collection_exists(name)


@pytest.mark.parametrize(("version", "message"), [("1.17.1", "need 1.18 or later"), ("1.18.0", "400.*out of quota")])
def test_an_old_qdrant_is_named_and_a_refusal_keeps_its_reason(version, message):
    def refuse(*_, **__):
        raise UnexpectedResponse(400, "Bad Request", b'{"status": {"error": "out of quota"}}', {})

    client = LocalQdrant()
    client.info, client.create_vector_name = lambda: Mock(version=version), refuse
    index = QdrantIndex(Address.of("index", "qdrant+http://local.invalid"), Layout("store", "1", 2, dict), client)
    index.upsert([point(1)])
    with pytest.raises(StoreError, match=message):
        index.upsert([point(2, visual=matrix(2, 3, 8))])


@pytest.mark.services
def test_pymilvus_accepts_the_embedding_lists_meant_for_a_full_server():
    """Milvus Lite has none, so this goes only as far as the requests."""
    require_services()
    from pymilvus import MilvusClient
    from pymilvus.client.abstract import CollectionSchema
    from pymilvus.client.prepare import Prepare
    from pymilvus.grpc_gen.milvus_pb2 import DescribeCollectionResponse
    from pymilvus.grpc_gen.schema_pb2 import CollectionSchema as SchemaMessage

    from proctor.storage.index.milvus import MilvusIndex

    client = create_autospec(MilvusClient, instance=True)
    client.get_server_version.return_value, client.has_collection.return_value = "v2.6.4", False
    client.list_indexes.return_value = client.list_collections.return_value = []
    client.search.return_value = [[]]
    index = MilvusIndex(Address.of("index", "milvus+http://local.invalid"), Layout("store", "1", 2, dict), client)
    index.upsert([point(1, visual=matrix(1, 1030, 128)), point(2)])
    index.search_visual(matrix(2, 4, 128), Scope(1), 5)

    (name, rows), schema = client.upsert.call_args.args, client.create_collection.call_args.kwargs["schema"]
    created = Prepare.create_collection_request(name, schema)
    described = CollectionSchema(DescribeCollectionResponse(schema=SchemaMessage.FromString(created.schema))).dict()
    sent = Prepare.row_upsert_param(name, rows, "", described["fields"], described["struct_array_fields"])
    [lists] = [field.struct_arrays.fields[0] for field in sent.fields_data if field.field_name == "rows"]
    assert [len(held.float_vector.data) for held in lists.vectors.vector_array.data] == [1030 * 128]
    searched = client.search.call_args
    assert (searched.args[0], searched.args[1][0].shape) == ("store_1_visual128", (4, 128))
    assert searched.kwargs["search_params"] == {"metric_type": "MAX_SIM_IP"}
