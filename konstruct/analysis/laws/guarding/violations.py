"""Compares confirmed laws with those that are proposed after a change."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from konstruct.analysis.laws.guarding.differences import (
    as_terms,
    difference,
    ends_of,
    same_sum,
    steps_by_total,
    under_a_filter,
)
from konstruct.analysis.laws.records import Law, Term, Total, Violation
from konstruct.analysis.laws.results import Laws
from konstruct.core.sql.dialects import dialect_named

if TYPE_CHECKING:
    from konstruct.core.graph import Graph

_GONE = "the column is gone, or the model is"


def violations(graph: Graph, laws: Laws, change: Laws, *, changed: Iterable[str] | None = None) -> list[Violation]:
    """The laws that always held, and that no longer follow in `change`, which is `propose` on the changed project.

    Given the `changed` files, a step that follows from none of them is taken to have been lost earlier.
    """
    after = _After(
        graph,
        change,
        {law.id: law for law in change.laws},
        {(blocked.model, blocked.column): blocked.reason for blocked in change.blocked},
        None if changed is None else {str(path) for path in changed},
    )
    found = []
    for law in (law for law in laws.laws if law.always_held):
        if loss := after.of_additivity(law) if law.kind == "additivity" else after.of_totals(law):
            model, why = loss
            path = graph.nodes[model].path if model in graph.nodes else None
            found.append(Violation(law.id, law.statement, model, after.label(model), why, path))
    return found


@dataclass
class _After:
    graph: Graph
    change: Laws
    laws: dict[str, Law]
    reasons: dict[Total, str]
    changed: set[str] | None

    def label(self, relation: str) -> str:
        return self.graph.nodes[relation].name if relation in self.graph.nodes else relation.split(".", 2)[-1]

    def _touches(self, files: Collection[str]) -> bool:
        return self.changed is None or not files or not self.changed.isdisjoint(files)

    def of_additivity(self, law: Law) -> tuple[str, str] | None:
        now = self.laws.get(law.id)
        if now is None or now.expected == law.expected or not self._touches([*law.files, *now.files]):
            return None
        return law.relation, f"{law.column} is now {now.expected}, not {law.expected}"

    def of_totals(self, law: Law) -> tuple[str, str] | None:
        again = self.laws.get(law.id)
        if again and self._same(law.terms, again.terms):
            return None
        for total, steps in steps_by_total(law).items():
            later = self.change.steps.get(total, ())
            if not self._touches([path for step in (*steps, *later) for path in step.files]):
                continue
            was, now = as_terms(steps, self.label), as_terms(later, self.label)
            if not now:
                return total[0], self.reasons.get(total, _GONE)
            if not self._same(was, now):
                return total[0], difference(was, now)
        # With each step as it was, a model on the way may still redefine a column that the filter reads.
        if again and ends_of(again) == ends_of(law) and all(any(map(s.same, again.steps)) for s in law.steps):
            edited = (s.model for s in law.steps[::-1] if s.model in under_a_filter(law) and self._touches(s.files))
            return (model, difference(law.terms, again.terms)) if (model := next(edited, None)) else None
        return None

    def _same(self, was: list[Term], now: list[Term]) -> bool:
        dialect = dialect_named(self.change.dialect or "duckdb")
        return same_sum(was, now, dialect, lambda *place: place in self.change.never_null)
