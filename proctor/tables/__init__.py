"""Exact answers from stored tables: `stored` finds a table, `values` types its columns, and `sql` runs the query."""

from proctor.tables.sql import TableResult, run_query
from proctor.tables.stored import StoredTables, TableInfo

__all__ = ["StoredTables", "TableInfo", "TableResult", "run_query"]
