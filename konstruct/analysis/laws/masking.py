"""Keeps the totals and the days of sensitive columns out of a broken law's failures."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from konstruct.analysis.laws.records import ALL_DAYS, Law
from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.totals import texts, values
from konstruct.engine.sensitive.hiding import MASK, Hiding


def masked(law: Law, hiding: Hiding, dialect: Dialect) -> Law:
    if not (hiding and law.failures):
        return law
    failures = law.failures
    if any(hiding.hides(*column) for column in _totalled(law)):
        failures = [replace(each, expected=None, actual=None, difference=None) for each in failures]
    if any(_reads_a_hidden_column(hiding, relation, day, dialect) for relation, day in _days(law)):
        failures = [each if each.partition == ALL_DAYS else replace(each, partition=MASK) for each in failures]
    return replace(law, failures=failures)


def _totalled(law: Law) -> Iterator[tuple[str, str]]:
    """Every column that has this total, or a part of it. A law of row counts has none."""
    places = [(law.relation, law.column), *((step.model, step.column) for step in law.steps)]
    places += [(term.source, term.source_column) for term in law.terms if term.op == "sum"]
    return ((relation, column) for relation, column in places if column)


def _days(law: Law) -> Iterator[tuple[str, str]]:
    places = [(law.relation, law.partition), *((term.source, term.partition) for term in law.terms)]
    places += [(step.model, step.partition[0]) for step in law.steps if step.partition]
    return ((relation, day) for relation, day in places if day)


def _reads_a_hidden_column(hiding: Hiding, relation: str, day: str, dialect: Dialect) -> bool:
    value = texts.parsed(day, dialect)
    return value is None or any(hiding.hides(relation, atom.text) for atom in values.atoms(value))
