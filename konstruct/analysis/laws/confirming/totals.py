"""Checks conservation and count laws over whole tables."""

from __future__ import annotations

from collections.abc import Sequence

from konstruct.analysis.laws.confirming.comparing import Comparison
from konstruct.analysis.laws.confirming.equations import Equation, equation
from konstruct.analysis.laws.confirming.locating import locate
from konstruct.analysis.laws.confirming.relations import Relations
from konstruct.analysis.laws.confirming.scanning import Scans
from konstruct.analysis.laws.records import Law, Term
from konstruct.core.names import counted
from konstruct.sandbox.base import StatementError


def check_totals(relations: Relations, laws: Sequence[Law], tolerance: float) -> None:
    """Gives each law its result."""
    bench = relations.bench
    planned: list[tuple[Law, Equation]] = []
    for done, law in enumerate(laws):
        bench.progress("Reading the laws' tables", done, len(laws))
        left = Term(law.relation, law.label, law.column, partition=law.partition)
        try:
            planned.append((law, equation(relations, left, law.terms, tolerance)))
        except StatementError as error:
            law.note = str(error)
    scans = Scans(bench.sandbox, (total for _, own in planned for total in own.totals))
    broken = []
    for done, (law, own) in enumerate(planned):
        bench.progress("Comparing totals", done, len(planned))
        try:
            found = own.check(scans)
        except StatementError as error:
            law.note = f"its totals could not be computed: {error}"
            continue
        _record(law, found)
        broken += [(law, found)] if found.failed else []
    locate(relations, broken, tolerance)


def _record(law: Law, found: Comparison) -> None:
    if found.not_finite:
        days = f" on {counted(found.not_finite, 'day')}" if law.partition else ""
        law.note = f"both totals are NaN or infinite{days}, and cannot be compared"
    if found.failed or (found.held and found.has_rows):
        law.status = "broken" if found.failed else "holds"
        law.held, law.checked, law.failures = found.held, found.held + len(found.failed), found.failures
    elif not found.not_finite:
        law.note = "there are no rows to compare, or every value is NULL"
