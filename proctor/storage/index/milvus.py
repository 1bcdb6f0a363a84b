"""The index on Milvus."""

import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from pymilvus import CollectionSchema, DataType, MilvusClient
from pymilvus.client.embedding_list import EmbeddingList
from pymilvus.milvus_client.index import IndexParams

from proctor.models.vectors import max_sim
from proctor.storage.index.protocol import Layout, Point, Sparse, Writers
from proctor.storage.index.servers import TIMEOUT_SECONDS, create_once, endpoint, explained, requests_of
from proctor.storage.records import Vector
from proctor.storage.scope import AnyOf, Scope
from proctor.storage.services import Address

_POOLED_WIDTH = 768
_RESCORED = 200
_MOST_ROWS = 4096  # in an embedding list
_NO_WORDS = {2**31: 1.0}  # a sparse vector may not be empty, and no word has this number
Define = Callable[[CollectionSchema, IndexParams], None]
"""Adds vector fields to a schema, and their indexes to the index parameters."""

_CURRENT = {"consistency_level": "Strong", "timeout": TIMEOUT_SECONDS}  # a search must see the catch-up before it
_NUMBERS = {
    **dict.fromkeys(("session", "file", "first_day", "last_day", "first_said", "last_said"), DataType.INT64),
    **dict.fromkeys(("time", "last_time"), DataType.DOUBLE),
}
_KEYWORD_LISTS = ("tags", "labels")
_BLANK = {**dict.fromkeys(_NUMBERS, 0), "time": 0.0, "last_time": 0.0, "tags": [], "labels": [], "encoder": ""}


class Collection:
    """The filter fields, with the user as partition key, and any vector fields."""

    def __init__(self, client: MilvusClient, name: str, define: Define) -> None:
        """Creates it if need be. Each step can be repeated, since a process may die between two."""
        self._client, self._name = client, name
        schema, indexes = _filter_fields(), IndexParams()
        define(schema, indexes)
        create_once(
            lambda: client.has_collection(name, timeout=TIMEOUT_SECONDS),
            lambda: client.create_collection(name, schema=schema, **_CURRENT),
        )
        for index in indexes:
            self._add_index(index)
        client.load_collection(name, timeout=TIMEOUT_SECONDS)

    def upsert(self, rows: list[dict[str, Any]]) -> None:
        self._client.upsert(self._name, rows, timeout=TIMEOUT_SECONDS)

    def delete(self, keys: Sequence[int]) -> None:
        self._client.delete(self._name, ids=list(keys), timeout=TIMEOUT_SECONDS)

    def delete_where(self, condition: str) -> None:
        self._client.delete(self._name, filter=condition, timeout=TIMEOUT_SECONDS)

    def value(self, field: str, condition: str) -> int:
        """Of the first row that matches; 0 if none does."""
        rows = self._client.query(self._name, condition, [field], **_CURRENT)
        return int(rows[0][field]) if rows else 0

    def search(self, field: str, query: Any, condition: str, limit: int, metric: str = "IP") -> list[int]:
        options = {"anns_field": field, "search_params": {"metric_type": metric}, **_CURRENT}
        [hits] = self._client.search(self._name, [query], condition, limit, **options)
        return [int(hit["key"]) for hit in hits]

    def _add_index(self, index: Any) -> None:
        create_once(
            lambda: bool(self._client.list_indexes(self._name, index.field_name)),
            lambda: self._client.create_index(self._name, IndexParams([index]), timeout=TIMEOUT_SECONDS),
        )


class MilvusIndex:
    """A user's version is a row under the negative of their key, which no search can find.

    A server keeps pictures' matrices as embedding lists, in one more collection for each width. Milvus Lite has no such
    lists, so there the mean of each matrix finds candidates, and their matrices from the catalog rank them.
    """

    def __init__(self, address: Address, layout: Layout, client: MilvusClient | None = None) -> None:
        self._address, self._layout = address, layout
        self._lists: dict[int, Collection] = {}
        token = ":".join(filter(None, (address.user, address.password)))
        with explained(address):
            self._client = client or MilvusClient(
                endpoint(address), token=token, db_name=address.path.lstrip("/"), timeout=10, dedicated=True
            )
            self._is_lite = "lite" in self._client.get_server_version(timeout=TIMEOUT_SECONDS)
            self._points = Collection(self._client, layout.collection, self._define_points)
            for name in layout.outdated(self._client.list_collections(timeout=TIMEOUT_SECONDS)):
                self._client.drop_collection(name, timeout=TIMEOUT_SECONDS)
        self.writers: Writers = "one" if self._is_lite else "one per user"

    def version(self, owner: int) -> int:
        with explained(self._address):
            return self._points.value("version", f"owner == {-owner}")

    def set_version(self, owner: int, version: int) -> None:
        with explained(self._address):
            self._points.upsert([self._marker(-owner, version)])

    def upsert(self, points: Sequence[Point]) -> None:
        with explained(self._address):
            for some in requests_of(points):
                rows = [self._row(point) for point in some]
                if self._is_lite:  # which refuses a request whose pooled vectors are all null
                    self._points.upsert([*rows, self._marker(0, 0)])
                else:
                    self._points.upsert(rows)
                    self._upsert_lists(some)

    def delete(self, keys: Sequence[int]) -> None:
        with explained(self._address):
            for collection in (*self._all_lists().values(), self._points):
                collection.delete(keys)

    def search_dense(self, query: Vector, scope: Scope, limit: int) -> list[int]:
        with explained(self._address):
            return self._points.search("dense", query.tolist(), expression(scope), limit)

    def search_sparse(self, query: Sparse, scope: Scope, limit: int) -> list[int]:
        with explained(self._address):
            return self._points.search("sparse", dict(query), expression(scope), limit)

    def search_visual(self, query: Vector, scope: Scope, limit: int) -> list[int]:
        width = query.shape[1]
        with explained(self._address):
            if self._is_lite:
                return self._rescored(query, scope)[:limit]
            if width not in self._lists and width not in self._all_lists():
                return []
            return self._lists[width].search(
                "rows[vector]", EmbeddingList(query), expression(scope), limit, "MAX_SIM_IP"
            )

    def count(self, owner: int) -> int:
        with explained(self._address):
            return self._points.value("count(*)", expression(Scope(owner)))

    def clear(self) -> None:
        """The collections stay, since other processes are using them."""
        with explained(self._address):
            self._points.delete_where("key < 0")  # first, so that no version outlives its points
            for collection in (*self._all_lists().values(), self._points):
                collection.delete_where("key >= 0")

    def close(self) -> None:
        self._client.close()

    def _define_points(self, schema: CollectionSchema, indexes: IndexParams) -> None:
        schema.add_field("version", DataType.INT64)
        schema.add_field("dense", DataType.FLOAT_VECTOR, dim=self._layout.width)
        schema.add_field("sparse", DataType.SPARSE_FLOAT_VECTOR)
        indexes.add_index("dense", "FLAT" if self._is_lite else "AUTOINDEX", metric_type="IP")
        indexes.add_index("sparse", "SPARSE_INVERTED_INDEX", metric_type="IP")
        if self._is_lite:
            schema.add_field("width", DataType.INT64)
            schema.add_field("pooled", DataType.FLOAT_VECTOR, dim=_POOLED_WIDTH, nullable=True)
            indexes.add_index("pooled", "FLAT", metric_type="IP")

    def _marker(self, key: int, version: int) -> dict[str, Any]:
        ones = np.ones((1, self._layout.width), dtype=np.float32)
        return self._row(Point(key, {"owner": key}, ones[0], {}, ones)) | {"version": version}

    def _row(self, point: Point) -> dict[str, Any]:
        row = row_of(point, dense=point.dense.tolist(), sparse=dict(point.sparse) or _NO_WORDS, version=0)
        if self._is_lite:
            row |= {"width": 0 if point.visual is None else point.visual.shape[1], "pooled": _pooled(point.visual)}
        return row

    def _rescored(self, query: Vector, scope: Scope) -> list[int]:
        width = query.shape[1]
        keys = self._points.search("pooled", _pooled(query), f"{expression(scope)} and width == {width}", _RESCORED)
        held = {key: matrix for key, matrix in self._layout.matrices(keys).items() if matrix.shape[1] == width}
        scores = dict(zip(held, max_sim(query, list(held.values())).tolist(), strict=True))
        return sorted(scores, key=scores.__getitem__, reverse=True)

    def _upsert_lists(self, points: Sequence[Point]) -> None:
        by_width: dict[int, list[dict[str, Any]]] = {}
        for point in points:
            if point.visual is not None:
                rows = [{"vector": vector} for vector in point.visual.tolist()]
                by_width.setdefault(point.visual.shape[1], []).append(row_of(point, rows=rows))
        for width, rows in by_width.items():
            for other in self._all_lists().keys() - {width}:  # another encoder may have made the picture's last vectors
                self._lists[other].delete([row["key"] for row in rows])
            self._lists_of(width).upsert(rows)

    def _all_lists(self) -> dict[int, Collection]:
        """Asked anew each time, since another process may have added a width."""
        prefix, names = f"{self._layout.collection}_visual", self._client.list_collections(timeout=TIMEOUT_SECONDS)
        widths = (int(name.removeprefix(prefix)) for name in names if name.startswith(prefix))
        return {width: self._lists_of(width) for width in widths}

    def _lists_of(self, width: int) -> Collection:
        if width not in self._lists:
            name = f"{self._layout.collection}_visual{width}"
            self._lists[width] = Collection(self._client, name, partial(_define_lists, width))
        return self._lists[width]


def _define_lists(width: int, schema: CollectionSchema, indexes: IndexParams) -> None:
    row = MilvusClient.create_struct_field_schema()
    row.add_field("vector", DataType.FLOAT_VECTOR, dim=width)
    schema.add_field("rows", DataType.ARRAY, element_type=DataType.STRUCT, struct_schema=row, max_capacity=_MOST_ROWS)
    indexes.add_index("rows[vector]", "HNSW", metric_type="MAX_SIM_IP")


def _pooled(matrix: Vector | None) -> list[float] | None:
    """The direction of a matrix's mean, padded or folded so that one field holds every width."""
    if matrix is None:
        return None
    folded = np.bincount(np.arange(matrix.shape[1]) % _POOLED_WIDTH, matrix.mean(axis=0), _POOLED_WIDTH)
    direction: list[float] = (folded / max(float(np.linalg.norm(folded)), 1e-9)).tolist()
    return direction


def row_of(point: Point, **vectors: Any) -> dict[str, Any]:
    return {**_BLANK, **point.fields, "key": point.key, **vectors}


def expression(scope: Scope) -> str:
    clauses = []
    for condition in scope.conditions():
        if isinstance(condition, AnyOf):
            values = json.dumps(list(condition.values), ensure_ascii=False)  # Milvus quotes strings as JSON does
            name = condition.field
            clauses.append(f"array_contains_any({name}, {values})" if name in _KEYWORD_LISTS else f"{name} in {values}")
        else:
            bounds = (">=", condition.low), ("<=", condition.high)
            clauses += [f"{condition.field} {sign} {bound}" for sign, bound in bounds if bound is not None]
    return " and ".join(clauses)


def _filter_fields() -> CollectionSchema:
    schema = MilvusClient.create_schema()
    schema.add_field("key", DataType.INT64, is_primary=True)
    schema.add_field("owner", DataType.INT64, is_partition_key=True)
    for name, kind in _NUMBERS.items():
        schema.add_field(name, kind)
    for name in _KEYWORD_LISTS:
        schema.add_field(name, DataType.ARRAY, element_type=DataType.VARCHAR, max_capacity=64, max_length=64)
    schema.add_field("encoder", DataType.VARCHAR, max_length=4096)
    return schema
