"""Confirmed laws as calls of the package's tests, which judge totals as confirming does."""

from __future__ import annotations

import math

from konstruct.analysis.laws import TOLERANCE, Law, Laws, Term
from konstruct.analysis.laws.confirming.comparing import as_decimal
from konstruct.analysis.laws.confirming.equations import widened
from konstruct.core.result import filled_in
from konstruct.core.sql import fragments, terms
from konstruct.core.sql.dialects import Dialect, dialect_named
from konstruct.core.sql.records import SqlError
from konstruct.core.sql.totals import texts, values
from konstruct.core.sql.totals.shares import column_here
from konstruct.engine.sensitive.hiding import Hiding
from konstruct.outputs.dbt_sync.checks import Check, Document, Names, NoCheck
from konstruct.outputs.dbt_sync.results import LeftOut
from konstruct.sandbox.base import Column


def law_checks(names: Names, laws: Laws, hiding: Hiding) -> tuple[list[Check], list[LeftOut]]:
    """Of the laws that the gate guards too: those that held on every day."""
    checks, left_out, carried = [], [], set()
    elsewhere = names.edition.directory.by_id.keys() - names.project.nodes.keys()
    own = sorted((law for law in laws.laws if law.relation not in elsewhere), key=lambda law: law.id)
    for law in (law for law in own if law.kind != "additivity"):
        try:
            if not law.always_held:
                raise NoCheck(
                    f"the law was {'not checked' if law.status != 'broken' else 'broken'} when last confirmed"
                )
            checks.append(_check(names, law, laws, hiding))
            carried.add((law.relation, law.column))
        except NoCheck as reason:
            left_out.append(LeftOut(law.statement, str(reason)))
    # A measure whose total is conserved is additive. To probe any other, its model would have to be run again.
    left_out += [
        LeftOut(law.statement, "the measure has no confirmed law of totals, which is what shows it to be additive")
        for law in own
        if law.always_held and law.classification == "additive" and (law.relation, law.column) not in carried
    ]
    return checks, left_out


def _check(names: Names, law: Law, laws: Laws, hiding: Hiding) -> Check:
    dialect = dialect_named(laws.dialect) if laws.dialect else names.project.dialect
    factors = [factor for term in law.terms for factor in (term.factor, *(step.factor for step in term.steps))]
    if not all(math.isfinite(factor) and (factor == 0 or 1e-60 < abs(factor) < 1e60) for factor in factors):
        raise NoCheck("its factor is out of range")
    if any((term.partition is None) != (law.partition is None) for term in law.terms):
        raise NoCheck("only one of its sides has a partition")
    if law.column is None and any(term.source_column and term.op == "sum" for term in law.terms):
        raise NoCheck("it equates a count of rows with a sum")
    check = Check(names, law.relation, "total_conserved" if law.column else "row_count_matches", law.statement)
    check.given(
        column_name=law.column and check.column(law.relation, law.column),
        partition_by=_expression(check, law.relation, law.partition, dialect),
    )
    first, *rest = (_term(check, law, term, dialect) for term in law.terms)
    check.given(**first, plus=rest)
    tolerance = widened(laws.tolerance, _columns_between(names, law))
    if law.column and tolerance != TOLERANCE:
        check.given(float_tolerance=tolerance)
    # A third and then three times make a whole factor, and the warehouse has still rounded on the way.
    if None in map(as_decimal, factors):
        check.given(tolerance=tolerance)
    hidden = {name for relation_id, read in check.reads.items() for name in read if hiding.hides(relation_id, name)}
    return check.given(sensitive=sorted(hidden))


def _term(check: Check, law: Law, term: Term, dialect: Dialect) -> Document:
    condition = _expression(check, term.source, term.filter, dialect)
    column = term.source_column and check.column(term.source, term.source_column)
    if column and law.column is None:
        # row_count_matches counts only rows.
        counted = texts.written(values.not_null(column_here(str(term.source_column))), check.names.project.dialect)
        condition, column = " and ".join(f"({part})" for part in (condition, counted) if part), None
    return filled_in(
        {
            "compare_model": check.relation(term.source),
            "compare_column": column,
            "aggregate": "count" if law.column and (term.op == "count" or column is None) else None,
            "factor": None if term.factor == 1 else term.factor,
            "filter": condition,
            "compare_partition_by": _expression(check, term.source, term.partition, dialect),
        }
    )


def _expression(check: Check, relation_id: str, text: str | None, dialect: Dialect) -> str | None:
    """A filter or a day from laws.json, in the project's SQL. Anyone may have edited that file."""
    if text is None:
        return None
    value = texts.parsed(text, dialect)
    columns = [name for _, name in terms.columns_in(value)] if value else []
    try:
        sql = fragments.one_expression(text, dialect, [c.strip('"') for c in columns], check.names.project.dialect)
    except SqlError as error:
        raise NoCheck(f"its filter or day is not one expression: {error}") from None
    for name in columns:
        check.column(relation_id, name)
    return text if dialect.parser == check.names.project.dialect.parser else sql.strip()[1:-1].strip()


def _columns_between(names: Names, law: Law) -> list[Column]:
    """With the types that the files give. The package sees only those of a law's two ends."""
    found = []
    for step in (step for term in law.terms for step in term.steps[1:]):
        model = names.edition.directory.by_id.get(step.model)
        if model and step.column and (kind := model.shape.columns.get(step.column)):
            found.append(Column(step.column, kind))
    return found
