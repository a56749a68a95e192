"""Runs a dbt unit test as dbt does: the model over its fixtures, against the expected rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from konstruct.core.mutate import Mutant
from konstruct.core.sql import tables
from konstruct.core.sql.mutants.dates import hours_later
from konstruct.core.sql.mutants.sites import carried_over
from konstruct.core.sql.records import SqlError
from konstruct.inputs.dbt import unit_tests
from konstruct.inputs.dbt.relations import EPHEMERAL_PREFIX
from konstruct.inputs.dbt.runnable import NotRunnable
from konstruct.inputs.dbt.unit_tests import Fixture, Row
from konstruct.sandbox.base import Column, Sandbox, StatementError
from konstruct.sandbox.bench import Statement
from konstruct.sandbox.quoting import literal, quote

# A suggested test must pass at other times of day, in other months, and in years to come.
HOURS_LATER = (7, 13, 43, 24 * 45, 24 * 4000)


@dataclass
class UnitRun:
    model: Statement  # as a full build has it
    overridden: Statement
    given: dict[str, str]
    expected: Fixture

    @classmethod
    def of(cls, model: Statement, item: dict[str, Any], *, in_hours: int = 0) -> UnitRun:
        """`item` is its YAML. Raises StatementError."""
        project, node = model.target.project, model.target.node
        try:
            test = unit_tests.read(project, node, item)
            sql, ids = unit_tests.model_sql(project, node, test, datetime.now(UTC) + timedelta(hours=in_hours))
        except NotRunnable as error:
            raise StatementError(str(error)) from None
        overridden = replace(model, sql=sql, ids=ids)
        given = {r: _given(model, r, rows) for r, rows in test.given.items() if r in overridden.inputs}
        if in_hours:
            overridden = replace(overridden, sql=hours_later(sql, project.dialect, in_hours))
            given = {r: hours_later(rows, model.bench.sandbox.dialect, in_hours) for r, rows in given.items()}
        return cls(model, overridden, given, test.expected)

    def passes(self, mutant: Mutant | None = None) -> bool:
        sql: str | None = self.overridden.sql
        try:
            if mutant is not None:
                sql = carried_over(mutant.id, self.model.sql, self.overridden.sql, self.model.target.project.dialect)
            # The overrides may leave the mutated part out.
            return sql is None or self._matches(replace(self.overridden, sql=self._with_ctes(sql)).over(self.given))
        except SqlError as error:
            raise StatementError(str(error)) from None

    def _with_ctes(self, sql: str) -> str:
        """In dbt an input is a CTE of another name, so a column cannot be qualified by the table's own."""
        for mention in reversed(tables.mentions(sql, self.model.target.project.dialect)):
            if not mention.has_alias and self.overridden.id_of(mention) in self.given:
                alias = EPHEMERAL_PREFIX + re.sub(r"\W", "_", mention.key)[-50:]
                sql = f"{sql[: mention.end]} as {alias}{sql[mention.end :]}"
        return sql

    def _matches(self, sql: str) -> bool:
        sandbox, expected = self.model.bench.sandbox, self.expected
        columns = sandbox.columns(sql)
        if isinstance(expected, str):
            wanted = _query(self.model, expected)
        elif expected:
            wanted = " union all ".join(_select(sandbox, row, _named(row, columns)) for row in expected)
            columns = _named(expected[0], columns)
        else:
            return not sandbox.query(f"select 1 from (\n{sql}\n) as t limit 1").rows
        names = ", ".join(quote(column.name) for column in columns)
        sides = (
            f"select {names}, {side} as konstruct_side from (\n{q}\n) as t" for side, q in enumerate((sql, wanted))
        )
        rows = sandbox.query(" union all ".join(sides)).rows
        # dbt compares values as text, once the union has given them one type.
        actual, hoped = (Counter(tuple(map(str, row[:-1])) for row in rows if row[-1] == side) for side in (0, 1))
        return actual == hoped


def _query(model: Statement, sql: str) -> str:
    try:
        return model.bench.sandbox.translated(tables.one_query(sql, model.target.project.dialect))
    except SqlError as error:
        raise StatementError(f"the SQL of a fixture was refused: {error}") from None


def _given(model: Statement, relation: str, rows: Fixture) -> str:
    bench = model.bench
    if isinstance(rows, str):
        return f"(\n{_query(model, rows)}\n)"
    target = bench.target(relation)
    assert target is not None
    if target.node.materialized == "ephemeral":
        raise StatementError(f"{target.label} is ephemeral, so dbt needs its rows with `format: sql`")
    columns = bench.columns(bench.table(target))
    for row in rows:
        _named(row, columns)
    selects = " union all ".join(_select(bench.sandbox, row, columns) for row in rows or [{}])
    return f"({selects})" if rows else f"({selects} limit 0)"


def _named(row: Row, columns: Sequence[Column]) -> list[Column]:
    by_name = {column.name.lower(): column for column in columns}
    if unknown := [name for name in row if name.lower() not in by_name]:
        raise StatementError(f"a fixture has the column '{unknown[0]}', which its relation does not")
    return [by_name[name.lower()] for name in row]


def _select(sandbox: Sandbox, row: Row, columns: Sequence[Column]) -> str:
    values = {name.lower(): value for name, value in row.items()}
    cast = "try_cast" if sandbox.engine == "duckdb" else "cast"

    def cell(column: Column) -> str:
        value = values.get(column.name.lower())
        written = str(value) if isinstance(value, list | dict) else literal(value)
        kind = column.type.partition("(")[0] if "varying" in column.type else column.type
        return f"{cast}({written} as {kind}) as {quote(column.name)}"

    return f"select {', '.join(map(cell, columns))}"
