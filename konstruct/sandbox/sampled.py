"""A warehouse that Konstruct does not run models in: each table is sampled into DuckDB when a query first names it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from konstruct.core.sql import tables
from konstruct.core.sql.dialects import dialect_named
from konstruct.core.sql.records import SqlError
from konstruct.sandbox.base import Limits, Rows, StatementError
from konstruct.sandbox.duck import DuckDBSandbox
from konstruct.sandbox.quoting import quote

_ROWS_AT_A_TIME = 500


class Source(Protocol):
    label: str
    adapter: str  # dbt's name for the warehouse

    def sample(self, table: str, most_rows: int) -> Rows:
        """Some rows of the table of this name, with DuckDB's name for each type. Raises Unbuilt if there is none."""

    def close(self) -> None: ...


class SampledSandbox(DuckDBSandbox):
    is_sample = True

    def __init__(self, source: Source, limits: Limits, most_rows: int) -> None:
        super().__init__(None, limits, f"a sample of {source.label}")
        self._source, self._most_rows = source, min(most_rows, limits.rows)
        self._tables: dict[str, str] = {}

    def table(self, written: Sequence[str]) -> str:
        name = ".".join(written)
        if name not in self._tables:
            copy = f"konstruct_sample_{len(self._tables)}"
            self._load(copy, self._source.sample(name, self._most_rows))
            self._tables[name] = copy
        return self._tables[name]

    def _load(self, name: str, sample: Rows) -> None:
        columns = ", ".join(f"{quote(column.name)} {column.type}" for column in sample.columns)
        places = f"({', '.join('?' * len(sample.columns))})"
        self._run(f"create or replace temp table {name} ({columns})")
        for start in range(0, len(sample.rows), _ROWS_AT_A_TIME):
            rows = sample.rows[start : start + _ROWS_AT_A_TIME]
            values = [value for row in rows for value in row]
            self._run(f"insert into {name} values {', '.join([places] * len(rows))}", values)

    def translated(self, sql: str) -> str:
        try:
            return tables.translated(sql, dialect_named(self._source.adapter), self.dialect)
        except SqlError as error:
            raise StatementError(str(error)) from None

    def close(self) -> None:
        super().close()
        self._source.close()
