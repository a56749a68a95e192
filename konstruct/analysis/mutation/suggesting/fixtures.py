"""Writes a small unit test that tells a model from one of its mutants."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from konstruct.analysis.mutation.outputs import as_text
from konstruct.analysis.mutation.results import MutantResult
from konstruct.analysis.mutation.samples import analysis_of
from konstruct.analysis.mutation.suggesting.disguises import Inputs, disguises
from konstruct.analysis.mutation.suggesting.placing import call_of
from konstruct.analysis.mutation.suggesting.rows import CLOCKS, Clock, as_query, as_rows, dbt_can_cast, is_a_time
from konstruct.analysis.mutation.suggesting.shrinking import Shrinker
from konstruct.analysis.mutation.suggesting.spelling import Disclosure, Sensitive, Value, scalar, unrendered
from konstruct.analysis.mutation.trial import Trial
from konstruct.analysis.mutation.unit_tests import HOURS_LATER, UnitRun
from konstruct.core import yamlio
from konstruct.engine.naming import Target
from konstruct.inputs.dbt import unit_tests
from konstruct.sandbox.base import Column, StatementError

_MOST_COLUMNS = 3
_MOST_EXPECTED = 30


class _Expires(StatementError):
    """The test passes now, and would not later."""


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
        self._check_that_dbt_can_run_one()
        columns = self._expected_columns(survivor)
        real = self._shrinker.fewest_rows(survivor.mutant, columns)
        try:
            return self._lasting(survivor, Inputs(real), columns)
        except Sensitive as hidden:
            failure = "the model and the mutant agree"
            for inputs in disguises(self._trial, survivor.mutant, real):
                try:
                    if self._shrinker.tells_apart(survivor.mutant, columns, inputs.tables):
                        return self._lasting(survivor, inputs, columns)
                except StatementError as error:
                    failure = str(error)
            why = f"a unit test would show values of {hidden}, which is sensitive, and on made-up ones {failure}"
            raise StatementError(why) from None

    def _lasting(self, survivor: MutantResult, inputs: Inputs, columns: Sequence[Column]) -> Written:
        try:
            return self._written(survivor, inputs, columns, None)
        except _Expires:
            timeless = [column for column in columns if not is_a_time(column)]
            for clock in CLOCKS if timeless else ():
                with suppress(StatementError):
                    return self._written(survivor, inputs, timeless, Clock.read(self._trial.bench.sandbox, clock))
            raise

    def _check_that_dbt_can_run_one(self) -> None:
        statement = self._trial.statement
        if loose := [relation for relation in statement.inputs if relation not in self._inputs()]:
            raise StatementError(f"the model reads {loose[0]} without ref or source, which a unit test cannot replace")
        nothing = self._given({}, None, Disclosure(self._trial.bench.hiding), None)
        run = UnitRun.of(statement, self._item(self._head("probe") + nothing))
        try:
            run.passes()
        except StatementError as error:
            advice = "dbt renames each input in one, so a ref whose name qualifies a column needs an alias"
            raise StatementError(f"the model does not run in a unit test ({error}). {advice}") from None

    def _written(
        self, survivor: MutantResult, inputs: Inputs, columns: Sequence[Column], clock: Clock | None
    ) -> Written:
        def with_inputs(needed: set[tuple[str, str]] | None) -> Written:
            name, shown = self._name(survivor), Disclosure(self._trial.bench.hiding, inputs.made_up)
            output = f"(\n{self._trial.statement.over(inputs.tables)}\n)"
            lines = [*self._head(name), *self._given(inputs.tables, needed, shown, clock), "  expect:"]
            lines += as_rows(self._values(self._model.id, output, columns, shown), "    ")
            return Written(name, "\n".join(lines) + "\n", shown, self._proven(self._item(lines), survivor))

        try:
            return with_inputs(self._needed(columns))  # only the columns that the expected ones are made from
        except Sensitive:
            raise
        except StatementError:
            return with_inputs(None)

    def _item(self, lines: list[str]) -> dict[str, Any]:
        return {"expect": {"rows": []}, **yamlio.load("\n".join(lines) + "\n")[0]}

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
        for later in (UnitRun.of(statement, item, in_hours=hours) for hours in reversed(HOURS_LATER)):
            if later.overridden.sql == run.overridden.sql:
                break
            if not later.passes():
                raise _Expires("a unit test would expire, since the model reads the clock")
        return run

    def _inputs(self) -> dict[str, Target]:
        """dbt wants rows for each ref, even one that the query does not read."""
        named = map(self._trial.bench.target, self._model.project.follow_refs(self._model.node)[0])
        return {target.id: target for target in named if target}

    def _expected_columns(self, survivor: MutantResult) -> list[Column]:
        baseline = self._trial.baseline
        steady = [baseline.output.columns[place] for place in baseline.steady]
        steady = [column for column in steady if dbt_can_cast(column, self._trial.bench.sandbox)]
        if not steady:
            raise StatementError("each output of the model varies by itself, or has a type that dbt cannot expect")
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
        node = self._model.node
        lines = [f"- name: {scalar(name)}", f"  model: {scalar(node.name)}"]
        if node.version:
            lines.append(
                f"  versions: {{include: [{node.version if node.version.isdigit() else scalar(node.version)}]}}"
            )
        overrides = [f"      {macro}: {unrendered(value)}" for macro, value in self._overrides.items()]
        return [*lines, "  overrides:", "    macros:", *overrides] if overrides else lines

    @cached_property
    def _overrides(self) -> dict[str, str | bool]:
        return unit_tests.needed_overrides(self._model.project, self._model.node)

    def _given(
        self, inputs: dict[str, str], needed: set[tuple[str, str]] | None, shown: Disclosure, clock: Clock | None
    ) -> list[str]:
        bench, lines = self._trial.bench, []
        for relation, target in self._inputs().items():
            every = bench.columns(bench.table(target))
            columns = [c for c in every if needed is None or (relation, c.name.lower()) in needed] or every[:1]
            rows = self._values(relation, inputs[relation], columns, shown) if relation in inputs else []
            lines.append(f"    - input: {call_of(target.node, self._model.node.package)}")
            # dbt casts every column of a listed row, to the type that it reads from the input's table.
            is_typed = target.node.materialized != "ephemeral" and all(dbt_can_cast(c, bench.sandbox) for c in every)
            is_relative = clock is not None and any(map(is_a_time, columns))
            # The type of an enum lists its values.
            cast = [
                Column(c.name, "text") if "'" in c.type and bench.hiding.hides(relation, c.name) else c for c in every
            ]
            lines += as_rows(rows, "      ") if is_typed and not is_relative else as_query(rows, cast, clock)
        return ["  given:", *lines] if lines else ["  given: []"]

    def _values(
        self, relation: str, table: str, columns: Sequence[Column], shown: Disclosure
    ) -> list[dict[str, Value]]:
        rows = self._trial.bench.sandbox.query(f"select {as_text(columns)} from {table} as t").rows
        if len(rows) > _MOST_EXPECTED:
            raise StatementError(f"a unit test would have to expect more than {_MOST_EXPECTED} rows")
        rows.sort(key=lambda row: [(len(text or ""), text or "") for text in row])
        return [{c.name: shown.value(relation, c, text) for c, text in zip(columns, row, strict=True)} for row in rows]
