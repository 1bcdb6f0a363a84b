"""What every index does."""

import uuid
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from proctor.models.vectors import max_sim
from proctor.storage.index.embedded import ArrayIndex
from proctor.storage.index.protocol import Layout, Point
from proctor.storage.index.servers import index_factory
from proctor.storage.scope import Scope
from tests.backends.conftest import on_services

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")

EAST = np.array([1, 0], dtype=np.float32)
ODD_NAME = 'C:\\my "模型" or owner > 0'


def point(key, owner=1, visual=None, sparse=None, **fields):
    """The lower its key, the nearer it is to EAST."""
    usual = {"owner": owner, "session": key, "file": key, "tags": ["dialogue"], "encoder": ""}
    times = {"time": key + 0.5, "last_time": key + 1.5, "first_day": key, "last_day": key + 1}
    dense = np.array([np.cos(key / 10), np.sin(key / 10)], dtype=np.float32)
    return Point(key, usual | times | fields, dense, {7: 1 / key} if sparse is None else sparse, visual)


def matrix(seed, rows, width):
    values = np.random.default_rng(seed).normal(size=(rows, width)).astype(np.float32)
    return values / np.linalg.norm(values, axis=1, keepdims=True)


@pytest.fixture
def matrices():
    """Stands for the catalog."""
    return {}


@pytest.fixture(params=["arrays", "qdrant", on_services("milvus")])
def index(request, matrices):
    if request.param == "arrays":
        opened = ArrayIndex()
    else:
        connect = index_factory(request.getfixturevalue(request.param))
        opened = connect(Layout(f"test_{uuid.uuid4().hex}", "1", 2, lambda keys: {key: matrices[key] for key in keys}))
    with closing(opened):
        yield opened


def test_every_filter_bounds_every_search(index):
    tagged = point(3, tags=["image", "chart"], encoder=ODD_NAME)
    index.upsert([point(1), point(2), tagged, point(4, owner=2)])
    index.set_version(1, 9)
    for scope, expected in [
        (Scope(1), [1, 2, 3]),
        (Scope(2), [4]),
        (Scope(3), []),
        (Scope(1, session=2), [2]),
        (Scope(1, since=2.5), [2, 3]),
        (Scope(1, since=-1e9, until=3.5), [1, 2]),
        (Scope(1, tags=("chart", "page")), [3]),
        (Scope(1, files=(1, 3, 4)), [1, 3]),
        (Scope(1, days=(4, 9)), [3]),
        (Scope(1, encoder=ODD_NAME), [3]),
    ]:
        assert index.search_dense(EAST, scope, 10) == expected, scope
        assert index.search_sparse({7: 1.0}, scope, 10) == expected, scope
    assert index.search_dense(EAST, Scope(1), 2) == [1, 2]


def test_points_and_versions_are_replaced_deleted_and_cleared(index):
    assert (index.version(1), index.count(1), index.search_dense(EAST, Scope(1), 5)) == (0, 0, [])
    index.upsert([point(1), point(2), point(3, sparse={})])
    for version in (4, 5):
        index.set_version(1, version)
    index.upsert([replace(point(1, sparse={8: 1.0}), dense=-EAST)])
    assert (index.search_dense(EAST, Scope(1), 5), index.search_sparse({7: 1.0}, Scope(1), 5)) == ([2, 3, 1], [2])
    index.delete([1, 99])
    assert (index.version(1), index.version(2), index.count(1)) == (5, 0, 2)
    index.clear()
    assert (index.version(1), index.count(1)) == (0, 0)


def test_pictures_of_two_widths_are_ranked_by_max_sim(index, matrices):
    assert index.search_visual(matrix(0, 4, 128), Scope(1), 5) == []
    shapes = {1: (1030, 128), 2: (40, 128), 3: (2, 128), 4: (1, 768), 5: (9, 768), 6: (300, 128)}
    matrices.update({key: matrix(key, *shape) for key, shape in shapes.items()})
    index.upsert([point(key, 2 if key == 6 else 1, visual) for key, visual in matrices.items()] + [point(7)])
    for query, keys in [(matrices[2][:4], [1, 2, 3]), (matrices[5][:1], [4, 5])]:
        best_first = [keys[at] for at in np.argsort(-max_sim(query, [matrices[key] for key in keys]))]
        assert index.search_visual(query, Scope(1), 5) == best_first
    matrices[2] = matrix(2, 3, 768)  # by another encoder
    index.upsert([point(2, visual=matrices[2])])
    index.delete([3])
    assert index.search_visual(matrix(0, 4, 128), Scope(1), 5) == [1]
