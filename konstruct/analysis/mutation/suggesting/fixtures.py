"""Writes a small unit test that tells a model from one of its mutants."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from konstruct.analysis.mutation.outputs import as_text
from konstruct.analysis.mutation.results import MutantResult
from konstruct.analysis.mutation.samples import analysis_of
from konstruct.analysis.mutation.suggesting.placing import call_of
from konstruct.analysis.mutation.suggesting.shrinking import Shrinker
from konstruct.analysis.mutation.suggesting.spelling import Disclosure, Value, scalar, unrendered
from konstruct.analysis.mutation.trial import Trial
from konstruct.analysis.mutation.unit_tests import UnitRun
from konstruct.core import yamlio
from konstruct.engine.naming import Target
from konstruct.inputs.dbt import unit_tests
from konstruct.inputs.dbt.values import has_jinja
from konstruct.sandbox.base import Column, StatementError
from konstruct.sandbox.quoting import literal, quote

_MOST_COLUMNS = 3
_MOST_EXPECTED = 30
# A test whose rows are right today must be right tomorrow, and in years to come.
_DAYS_LATER = (1, 4000)


@dataclass
class Written:
    name: str
    yaml: str
    disclosure: Disclosure
    run: UnitRun


class Writer:
    def __init__(self, trial: Trial) -> None:
        self._trial, self._model, self._shrinker = trial, trial.statement.target, Shrinker(trial)

    def write(self, survivor: MutantResult) -> Written:
        """Raises StatementError with why there is no such test."""
        statement = self._trial.statement
        if loose := [relation for relation in statement.inputs if relation not in self._inputs()]:
            raise StatementError(f"the model reads {loose[0]} without ref or source, which a unit test cannot replace")
        UnitRun.of(statement, self._item(self._head("probe") + self._given({}, None, Disclosure())))
        columns = self._expected_columns(survivor)
        inputs = self._shrinker.fewest_rows(survivor.mutant, columns)
        name, problem = self._name(survivor), None
        # First with only the columns that the expected ones are made from.
        for needed in (self._needed(columns), None):
            shown = Disclosure()
            lines = [*self._head(name), *self._given(inputs, needed, shown), "  expect:"]
            lines += _rows(self._values(self._model.id, f"(\n{statement.over(inputs)}\n)", columns, shown), "    ")
            try:
                return Written(name, "\n".join(lines) + "\n", shown, self._proven(self._item(lines), survivor))
            except StatementError as error:
                problem = error
        assert problem is not None
        raise problem

    def _item(self, lines: list[str]) -> dict[str, Any]:
        return {"expect": {"rows": []}, **yamlio.load("\n".join(lines))[0]}

    def _proven(self, item: dict[str, Any], survivor: MutantResult) -> UnitRun:
        statement = self._trial.statement
        run = UnitRun.of(statement, item)
        if not run.passes():
            raise StatementError("the model does not pass a unit test made from its own output")
        if run.passes(survivor.mutant):
            raise StatementError("no few rows were found on which a unit test tells the two apart")
        backwards = [g | {"rows": g["rows"][::-1]} if isinstance(g["rows"], list) else g for g in item["given"]]
        if not UnitRun.of(statement, item | {"given": backwards}).passes():
            raise StatementError("the rows that a unit test would expect depend on the order of its input")
        for later in (UnitRun.of(statement, item, in_days=days) for days in _DAYS_LATER):
            if later.overridden.sql != run.overridden.sql and not later.passes():
                raise StatementError("a unit test would expire, since the model reads the clock")
        return run

    def _inputs(self) -> dict[str, Target]:
        """dbt wants rows for each ref, even one that the query does not read."""
        named = map(self._trial.bench.target, self._model.project.follow_refs(self._model.node)[0])
        return {target.id: target for target in named if target}

    def _expected_columns(self, survivor: MutantResult) -> list[Column]:
        baseline = self._trial.baseline
        steady = [baseline.output.columns[place] for place in baseline.steady]
        if not steady:
            raise StatementError("every output of the model varies by itself")
        changed = sorted((c for c in steady if c.name in survivor.changed), key=lambda column: column.kind == "other")
        key = steady[0] if baseline.key is None else baseline.output.columns[baseline.key]
        return [column for column in steady if column == key or column in changed[:_MOST_COLUMNS]]

    def _needed(self, columns: Sequence[Column]) -> set[tuple[str, str]] | None:
        if (analysis := analysis_of(self._trial.statement)) is None:
            return None
        names = {column.name.lower() for column in columns}
        sources = [(s.relation, s.column) for c in analysis.columns if c.name.lower() in names for s in c.sources]
        return {(relation, name.lower()) for relation, name in (*sources, *analysis.references)}

    def _name(self, survivor: MutantResult) -> str:
        node = self._model.node
        taken = {other.name for other in self._model.project.nodes.values() if other.kind == "unit_test"}
        name = f"{node.label}_{survivor.mutant.id}".replace(".", "_").replace(":", "_")
        return next(free for n in range(len(taken) + 1) if (free := name + f"_{n + 1}" * bool(n)) not in taken)

    def _head(self, name: str) -> list[str]:
        project, node = self._model.project, self._model.node
        lines = [f"- name: {scalar(name)}", f"  model: {scalar(node.name)}"]
        if node.version:
            lines.append(
                f"  versions: {{include: [{node.version if node.version.isdigit() else scalar(node.version)}]}}"
            )
        if unit_tests.asks_if_incremental(project, node):
            lines.append("  overrides: {macros: {is_incremental: false}}")
        return lines

    def _given(self, inputs: dict[str, str], needed: set[tuple[str, str]] | None, shown: Disclosure) -> list[str]:
        bench, lines = self._trial.bench, []
        for relation, target in self._inputs().items():
            every = bench.columns(bench.table(target))
            columns = [c for c in every if needed is None or (relation, c.name.lower()) in needed] or every[:1]
            rows = self._values(relation, inputs[relation], columns, shown) if relation in inputs else []
            lines.append(f"    - input: {call_of(target.node, self._model.node.package)}")
            lines += _as_query(rows, every) if target.node.materialized == "ephemeral" else _rows(rows, "      ")
        return ["  given:", *lines] if lines else ["  given: []"]

    def _values(
        self, relation: str, table: str, columns: Sequence[Column], shown: Disclosure
    ) -> list[dict[str, Value]]:
        rows = self._trial.bench.sandbox.query(f"select {as_text(columns)} from {table} as t").rows
        if len(rows) > _MOST_EXPECTED:
            raise StatementError(f"a unit test would have to expect more than {_MOST_EXPECTED} rows")
        return [{c.name: shown.value(relation, c, text) for c, text in zip(columns, row, strict=True)} for row in rows]


def _rows(rows: list[dict[str, Value]], indent: str) -> Iterator[str]:
    yield f"{indent}rows:" if rows else f"{indent}rows: []"
    for row in rows:
        yield f"{indent}  - {{{', '.join(f'{scalar(name)}: {unrendered(value)}' for name, value in row.items())}}}"


def _as_query(rows: list[dict[str, Value]], columns: Sequence[Column]) -> Iterator[str]:
    """dbt cannot learn the columns of an ephemeral input, so each is written out."""
    selects = [
        "select " + ", ".join(f"cast({literal(row.get(c.name))} as {c.type}) as {quote(c.name)}" for c in columns)
        for row in rows or [{}]
    ]
    query = " union all ".join(selects) + ("" if rows else " limit 0")
    if has_jinja(query):
        raise StatementError("a value of an ephemeral input looks like Jinja, and dbt would render it")
    yield "      format: sql"
    yield f"      rows: {scalar(query)}"
