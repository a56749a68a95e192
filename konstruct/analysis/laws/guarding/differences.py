"""Whether two claims about a total are the same, and how to say it when they are not."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence

from konstruct.analysis.laws.records import Law, Step, Term, Total
from konstruct.core.names import cut
from konstruct.core.sql import terms
from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.totals import texts, values

_LONGEST_QUOTE = 200
NeverNull = Callable[[str, str], bool]


def steps_by_total(law: Law) -> dict[Total, list[Step]]:
    """Those nearest the source first. A total has one for each branch of a UNION ALL."""
    depths = {step: depth for term in law.terms for depth, step in enumerate(term.steps)}
    found: dict[Total, list[Step]] = {}
    for step in sorted(depths, key=lambda step: -depths[step]):
        own = found.setdefault((step.model, step.column), [])
        # Two ways to one model may reach it by different days.
        if not any(step.same(other) and step.branch == other.branch for other in own):
            own.append(step)
    return {total: sorted(steps, key=lambda step: step.branch) for total, steps in found.items()}


def under_a_filter(law: Law) -> set[str]:
    """The models that a later filter is carried through. They can change the rows that count, and keep their steps."""
    found = set()
    for term in law.terms:
        first = next((n for n, step in enumerate(term.steps) if step.filter), len(term.steps))
        found |= {step.model for step in term.steps[first + 1 :]}
    return found


def ends_of(law: Law) -> set[Total]:
    return {(term.source, term.source_column) for term in law.terms}


def as_terms(steps: Iterable[Step], label: Callable[[str], str] = str) -> list[Term]:
    return [
        Term(s.input, label(s.input), s.input_column, "sum" if s.op == "sum" else "count", s.factor, s.filter)
        for s in steps
    ]


def same_sum(was: Sequence[Term], now: Sequence[Term], dialect: Dialect, never_null: NeverNull) -> bool:
    """In any order, and whether or not a filter spells out what is known anyway."""

    def tests(term: Term) -> object:
        condition = texts.parsed(term.filter, dialect) if term.filter else None
        if condition is None:
            return term.filter or frozenset()
        needed = ((test, values.required(test)) for test in values.tidied([condition]))
        return frozenset(
            test.digest
            for test, value in needed
            if not (value and value.kind == terms.COLUMN and never_null(term.source, value.text))
        )

    return _agree(was, now, lambda term: term.filter) or _agree(was, now, tests)


def _agree(was: Sequence[Term], now: Sequence[Term], rows_of: Callable[[Term], object]) -> bool:
    factors: dict[object, list[float]] = {}
    for side, own in enumerate((was, now)):
        for term in own:
            key = term.source, term.source_column, term.op, rows_of(term)
            factors.setdefault(key, [0.0, 0.0])[side] += term.factor
    return all(math.isclose(before, after, rel_tol=1e-12) for before, after in factors.values())


def difference(was: Sequence[Term], now: Sequence[Term]) -> str:
    """It names no column where it need not, so that one edit reads the same for every law that it loses."""
    pairs = list(zip(was, now, strict=False))
    said: list[str] = []
    if len(was) == len(now) and all((a.source, a.source_column) == (b.source, b.source_column) for a, b in pairs):
        for before, after in pairs:
            if before.filter != after.filter:
                said.append(_of_filters(after.source_label, before.filter, after.filter))
            if not math.isclose(before.factor, after.factor, rel_tol=1e-12):
                said.append(f"the factor is now {after.factor:.12g}, not {before.factor:.12g}")
    texts_of = [cut(" + ".join(term.text() for term in side), _LONGEST_QUOTE) for side in (now, was)]
    return "; ".join(dict.fromkeys(said)) or f"the total is now {texts_of[0]}, not {texts_of[1]}"


def _of_filters(source: str, was: str | None, now: str | None) -> str:
    was, now = (text and cut(text, _LONGEST_QUOTE) for text in (was, now))
    if not was:
        return f"a new filter counts only the rows of {source} where {now}"
    if not now:
        return f"the filter {was} on {source} is gone"
    return f"the filter on {source} is now {now}, not {was}"
