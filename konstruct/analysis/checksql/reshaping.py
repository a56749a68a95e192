"""Totals that go wrong without a join: over a union that overlaps, subtotals, an unnest, or values made distinct."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations

from konstruct.analysis.checksql.aggregates import AVERAGES, SUMS
from konstruct.analysis.checksql.blocks import Block
from konstruct.analysis.checksql.catalog import Catalog
from konstruct.analysis.checksql.definitions import Definitions
from konstruct.analysis.checksql.implication import Implied, implied
from konstruct.analysis.checksql.problems import Problem
from konstruct.analysis.checksql.repeats import Repeats, Total, addends, totals_in
from konstruct.analysis.checksql.results import Finding
from konstruct.core.sql import printing, terms
from konstruct.core.sql.checking.reading import Read, relation_of
from konstruct.core.sql.terms import Term
from konstruct.core.sql.totals import keys, values
from konstruct.core.sql.totals.context import shown

_MOST_BRANCHES = 24
_Fault = tuple[str, str, str]  # the rule, what the total is over, and the fix


def findings(definitions: Definitions, read: Read) -> Iterator[Problem]:
    for total in totals_in(read):
        faults = (_fault(definitions, total, value, tests) for value, tests in addends(total.value, total.tests))
        if fault := next(filter(None, faults), None):
            rule, over, fix = fault
            held = definitions.concerned(total.column, total.value)
            severity, term = (held.severity, held.term) if held else ("warning", None)
            message, evidence = f"{total.subject}, over {over}.", [held.evidence if held else "the SQL alone"]
            yield Problem(Finding(rule, severity, message, fix, total.column, term, over, None, evidence))


def _fault(definitions: Definitions, total: Total, value: Term, tests: tuple[Term, ...]) -> _Fault | None:
    context = definitions.measuring.uniques.context(guessing=True)
    block = Block.of(context, total.over, tests, [value])
    carriers = block.holding(context.scans(value))
    if len(carriers) != 1:
        return None
    rows = carriers[0]
    # Whatever the query groups or filters by may tell the copies apart.
    choosing = [atom for key in (*total.given, *block.tests) for atom in values.atoms(key) if context.reads(atom, rows)]
    if rows.kind == terms.UNION_ALL and _overlaps(definitions, rows, value, choosing):
        over = f"a union that has rows of {printing.relations_of(rows.args[0])} in two branches"
        return "fan-out", over, "Filter the branches so that each row is in one."
    if keys.is_step(rows, "subtotals") and not choosing:
        return "fan-out", "rows that include their own subtotals", "Leave the subtotal rows out, with GROUPING."
    if keys.is_step(rows, "generated") and not _has_element(rows, value, *total.given, *block.tests):
        over = f"an unnest that repeats the rows of {printing.relations_of(rows.args[0])}"
        return "fan-out", over, "Aggregate before the unnest."
    if keys.is_step(rows, "group") and total.name in (*SUMS, *AVERAGES) and _merges(definitions, total, rows, value):
        over = f"rows in which equal values of {shown(value)} were merged into one"
        return "formula-differs", over, "Keep the key of its rows in the DISTINCT, UNION or GROUP BY below it."
    return None


def _has_element(unnest: Term, *roots: Term) -> bool:
    made = unnest.args[1].args[0]
    elements = {call.digest for call in (made.args if made.kind == terms.SET else (made,))} | {unnest.digest}
    return any(term.digest in elements for term in terms.walk(roots))


def _overlaps(definitions: Definitions, union: Term, value: Term, choosing: list[Term]) -> bool:
    """Whether every row of one branch is surely in another too, and nothing tells the two apart."""
    catalog, filters = definitions.catalog, definitions.measuring.filters
    columns = [values.branches(union, own) or [] for own in (value, *choosing)]
    if not all(columns) or len(union.args) > _MOST_BRANCHES:
        return False
    origins = [_origin(catalog, branch) for branch in union.args]
    plain = [at for at, own in enumerate(origins) if own and values.atoms(columns[0][at])]
    for a, b in permutations(plain, 2):
        is_alike = all(catalog.composed(cells[a]).digest == catalog.composed(cells[b]).digest for cells in columns)
        if is_alike and origins[a] == origins[b]:
            ours, theirs = (filters.passed(union.args[at], ()) for at in (a, b))
            if all(implied(test, ours, catalog.never_null) is Implied.YES for test in theirs):
                return True
    return False


def _origin(catalog: Catalog, rows: Term) -> str | None:
    """The relation whose rows these are, through models that do no more than filter it."""
    found, seen = None, set()
    while True:
        members, tests = keys.split(rows)
        is_simple = all(atom.kind == terms.COLUMN for test in tests for atom in values.atoms(test))
        if not is_simple or len(members) != 1 or members[0].kind != terms.SCAN:
            return found
        found, below = relation_of(members[0].text), catalog.rows(members[0])
        if below is None or found in seen:
            return found
        seen.add(found)
        rows = below


def _merges(definitions: Definitions, total: Total, step: Term, value: Term) -> bool:
    """Whether two rows that only happen to have the same `value` become one row of a grouping."""
    catalog, context = definitions.catalog, definitions.measuring.uniques.context(guessing=True)
    group, below = keys.step_keys(step), step.args[0]
    if not definitions.concerned(total.column, value) or all(key.digest != value.digest for key in group):
        return False
    if below.kind == terms.UNION_ALL:
        columns = [values.branches(below, key) or [] for key in (value, *group)]
        cells = zip(below.args, *columns, strict=False)
    else:
        cells = zip([below], [value], *([key] for key in group), strict=True)
    for rows, cell, *by in cells:
        block = Block.of(context, rows, present=[cell])
        carriers, (loose, _) = block.holding(context.scans(cell)), block.settle([], by)
        if cell.kind == terms.COLUMN and any(member in loose for member in carriers):
            # Copies that a model made are rightly merged by the key of what was copied.
            is_copy = Repeats(catalog, context).of(cell, cell.args[0], ()) is not None
            is_known = definitions.measuring.uniques.shown.get(relation_of(cell.args[0].text))
            if len(by) == 1 or (is_known and not is_copy):
                return True
    return False
