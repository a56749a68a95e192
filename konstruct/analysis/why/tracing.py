"""Answers `why`: runs the model as written for the value, and then step by step for the rows behind it."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from konstruct.analysis.explain import Explainer
from konstruct.analysis.why import arithmetic, asking, shares
from konstruct.analysis.why.caveats import caveats
from konstruct.analysis.why.chain import Chain
from konstruct.analysis.why.disclosure import Disclosure, Field
from konstruct.analysis.why.exclusions import Search
from konstruct.analysis.why.following import Cell, Follower
from konstruct.analysis.why.origins import Origins, Read
from konstruct.analysis.why.reporting import Reporter
from konstruct.analysis.why.results import Why, shown
from konstruct.analysis.why.slices import Slicer
from konstruct.core.errors import QueryError
from konstruct.core.names import counted, joined
from konstruct.core.sql.provenance.formulas import Formula, bare
from konstruct.core.sql.provenance.queries import fenced
from konstruct.core.sql.provenance.routing import all_of
from konstruct.core.sql.provenance.steps import Select, Untraceable
from konstruct.core.sql.records import SqlError
from konstruct.engine.naming import Target
from konstruct.sandbox.base import SandboxError, StatementError, Unbuilt
from konstruct.sandbox.bench import Bench
from konstruct.sandbox.quoting import quote


def why(bench: Bench, column: str, where: Mapping[str, str], *, limit: int, max_rows: int) -> Why:
    started = time.perf_counter()
    target = asking.column_named(bench, column)
    result = Why(target.id, target.label, dict(where), bench.sandbox.label, limit=limit)
    chain = Chain(bench)
    try:
        result = _Question(chain, target, max_rows).answer(result)
    except Unbuilt as error:
        raise QueryError(f"{target.label} cannot be traced: {error}.") from None
    except StatementError as error:
        place = "".join(f" in {model}" for model in getattr(error, "__notes__", []))
        raise QueryError(f"{target.label} cannot be traced{place}: {error}.") from None
    except (Untraceable, SqlError) as error:
        raise QueryError(f"The rows behind {target.label} cannot be followed: {error}.") from None
    except RecursionError:
        raise QueryError(f"The rows behind {target.label} cannot be followed: its SQL is too deep.") from None
    if node := bench.graph.nodes.get(target.id):
        result.expression, result.composed = node.attrs.get("expression"), Explainer(bench.graph).composed_text(node)
    if bench.sandbox.is_sample:
        result.notes.append("The tables are samples, so the value and its rows may be only a part of the real ones.")
    result.seconds = time.perf_counter() - started
    return result


@dataclass
class _Question:
    chain: Chain
    target: Target
    max_rows: int

    def answer(self, result: Why) -> Why:
        bench, model = self.chain.bench, self.target.node.label
        bench.progress("Computing the value", 0, 2)
        self.name = self.chain.add(bench.statement(self.target))
        columns = bench.sandbox.columns(self.chain.plan.whole(f"select * from {self.name}"))
        self.column = asking.output_named(columns, self.target.column or "", model).name
        key = asking.key_conditions(columns, result.where, model)
        step = self.chain.plan.step(self.name)
        self.disclosure = Disclosure(self.chain, Field(step, self.column))
        try:
            result = self._traced(result, key, is_careful=False)
        except StatementError:
            # A cast may fail on a row that the models filter out before they come to it.
            result = self._traced(result, key, is_careful=True)
        self._compare_with_table(result)
        result.where = {
            name: self.disclosure.cell(Field(step, asking.output_named(columns, name, model).name), value)
            for name, value in result.where.items()
        }
        result.masked = self.disclosure.masked
        return result

    def _look_up(self, table: str, column: str, key: Sequence[Formula]) -> tuple[int, Any]:
        """How many rows the key picks, and the value in one of them."""
        sql = f"select count(*) over (), {quote(column)} from {table} as t where {all_of(key, bare)} limit 1"
        rows = self.chain.bench.sandbox.query(self.chain.plan.whole(sql)).rows
        return rows[0] if rows else (0, None)

    def _what_differs(self, table: str, key: Sequence[Formula]) -> list[str]:
        """A note on the columns that would tell the key's rows apart."""
        names = self.disclosure.visible(self.disclosure.asked.step)
        counts = ", ".join(["count(*)", *(f"count(distinct coalesce(cast({quote(n)} as text), ''))" for n in names)])
        sql = f"select {counts} from {table} as t where {all_of(key, bare)}"
        try:
            rows, *distinct = self.chain.bench.sandbox.query(self.chain.plan.whole(sql)).rows[0]
        except StatementError:
            return []  # another column fails, or they are too many to count, and the answer stands without them
        if unique := [name for name, count in zip(names, distinct, strict=True) if count == rows]:
            return [f"Each of them has its own {joined(unique)}."]
        differing = [name for name, count in zip(names, distinct, strict=True) if count > 1]
        return [f"They differ in {joined(differing)}."] if differing else []

    def _traced(self, asked: Why, key: Sequence[Formula], *, is_careful: bool) -> Why:
        result, plan = replace(asked, aggregates=[], contributions=[], excluded=[], notes=[]), self.chain.plan
        result.matches, self.value = self._look_up(fenced(self.name) if is_careful else self.name, self.column, key)
        if result.matches > 1:
            result.notes += self._what_differs(fenced(self.name) if is_careful else self.name, key)
            return result
        self.chain.bench.progress("Following its rows", 1, 2)
        with closing(Slicer(self.chain.bench.sandbox, plan, self.max_rows, is_careful)) as slicer:
            top = slicer.slice(plan.step(self.name), key, [self.column])
            if top.copy.rows != result.matches:
                raise Untraceable(
                    "the rows change from one run to the next, as with a random value or a tie in an order"
                )
            follower, search = Follower(slicer), Search(slicer)
            origins = Origins(slicer, self.disclosure.visible if self.disclosure.is_wary else None)
            cell = Cell(top, 1, self.column)
            weights = follower.follow(cell) if result.matches else {}
            starts = [Read(each.slice, (each.column,)) for each in (cell, *follower.subqueries)]
            reads = origins.reads(starts)
            reporter, split = Reporter(origins, follower, self.disclosure, result), None
            if result.matches:
                value = follower.value(cell)
                split = shares.split(follower, weights, value)
                reporter.add_shares(split, value)
                result.value, result.consistent = self.disclosure.value(value), _is_consistent(split, value)
                result.step = (
                    split.totals[0].of.slice.step.model if split.totals else _computing_model(reads, self.target)
                )
                result.notes += dict.fromkeys(caveats(reads, split, follower, self.chain.stored))
                if not arithmetic.same(value, self.value, tolerance=arithmetic.SINGLE_PRECISION):
                    other = shown(self.disclosure.value(self.value))
                    result.consistent = False
                    result.notes.append(
                        f"Run in one piece, the SQL gave {other}."
                        " It may depend on the clock, a random value or the order of rows."
                    )
            for read in starts if result.matches else [Read(top, top.columns)]:
                search.visit(read, counts_rows=not result.matches)
            reporter.add_exclusions(search.dropped, split)
            reporter.fill_rows()
        if search.untraced:
            result.notes.append(
                f"More rows may have been left out in or before {joined(list(search.untraced))}:"
                " the key does not say which of those rows are related."
            )
        return result

    def _compare_with_table(self, result: Why) -> None:
        bench, node = self.chain.bench, self.target.node
        if node.materialized == "ephemeral":
            return
        rebuild = f"`dbt build --select +{node.name}{' --full-refresh' * bool(self.chain.incremental)}`"
        try:
            table = bench.table(Target(self.target.project, node))
            key = asking.key_conditions(bench.columns(table), result.where, node.label)
            count, stored = self._look_up(table, bench.column(table, self.column).name, key)
        except Unbuilt:
            result.notes.append(f"{node.label} is not built, so this is what {rebuild} would give.")
            return
        except SandboxError:
            raise
        except (StatementError, QueryError) as error:
            said = str(error).rstrip(".")
            result.notes.append(f"The table of {node.label} could not be compared with this: {said}.")
            return
        result.stored = self.disclosure.value(stored) if count == 1 else None
        result.stale = count != result.matches or (count == 1 and not arithmetic.same(stored, self.value))
        if result.stale:
            has = shown(result.stored) if count == 1 else f"{counted(count, 'row')} for this key"
            cause = "It is older than the data or the SQL"
            if self.chain.incremental:
                cause += f", or holds what earlier incremental runs of {joined(self.chain.incremental)} left"
            result.notes.insert(
                0, f"The table of {node.label} differs: it has {has}. {cause}. This is what {rebuild} would give."
            )


def _is_consistent(split: shares.Split, value: Any) -> bool | None:
    if any(total.agrees is False for total in split.totals):
        return False
    is_the_total = len(split.totals) == 1 and split.totals[0].agrees and arithmetic.same(split.totals[0].total, value)
    return True if split.adds_up or is_the_total or not split.totals else None


def _computing_model(reads: Sequence[Read], target: Target) -> str:
    """For a value with no aggregate: the last model that does more than pass it on."""
    for read in reads:
        if isinstance(step := read.slice.step, Select):
            formulas = [step.outputs[name].formula for name in read.columns]
            if not all(formula and formula.is_safe and formula.refs for formula in formulas):
                return step.model
    return target.node.label
