"""Strips a block of joins down to the one member that carries a total, if no join repeats or drops its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from konstruct.core.names import joined
from konstruct.core.sql import printing, rows, terms
from konstruct.core.sql.terms import Term
from konstruct.core.sql.totals import keys, values
from konstruct.core.sql.totals.context import NOTHING, Context, NoLaw, Support, shown


@dataclass(eq=False)
class Join:
    """At each stage, its rows are those of the block that pass the tests, one for one."""

    context: Context
    inner: list[Term]
    optional: list[Term]  # attached by a left, semi or anti join
    tests: list[Term]
    support: Support = NOTHING
    _matched: set[bytes] = field(default_factory=set)  # the optional sides of which only matched rows count
    _equal: list[dict[bytes, Term]] = field(default_factory=list)  # for the keys of each member that is gone

    @classmethod
    def of(cls, context: Context, block: Term, tests: Sequence[Term], atom: Term | None) -> Join:
        """Rows in which `atom` is NULL add nothing, so they may be left out."""
        join = cls(context, [], [], list(tests))
        join._add(block)
        while side := next((side for side in join.optional if join._needs_a_match(side, atom)), None):
            join.optional.remove(side)
            join._matched.add(side.args[0].digest)
            join._add(side.args[0])
            join._add(side.args[1])
        return join

    def _add(self, block: Term) -> None:
        members, tests = keys.split(block)
        self.inner += [member for member in members if member.kind != terms.ATTACHED]
        self.optional += [member for member in members if member.kind == terms.ATTACHED]
        self.tests = values.tidied(map(self.rewritten, [*self.tests, *tests]))

    def _needs_a_match(self, side: Term, atom: Term | None) -> bool:
        context, own = self.context, self.context.scans(side.args[0])
        if side.text != "LEFT JOIN" or context.dialect.fills_with_defaults:
            return False

        def is_missing(term: Term) -> bool:
            is_extended = term.kind == terms.COLUMN or (term.kind == terms.ANCHORED and term.text != "subquery")
            return is_extended and context.scans(term) <= own

        is_weighed = atom is not None and values.is_null_without(self.rewritten(atom), is_missing)
        return is_weighed or any(values.fails_without(test, is_missing) for test in self.tests)

    def rewritten(self, value: Term) -> Term:
        """`value` in terms of the members that are left, as far as it can be."""

        def opened(term: Term) -> Term | None:
            is_open = values.is_anchored(term, values.MATCHED) and term.args[1].digest in self._matched
            return values.replaced(term.args[0], opened) if is_open else None

        value = values.replaced(value, opened) if self._matched else value
        for equal in self._equal:
            value = values.substituted(value, equal)
        return value

    def members(self) -> Term:
        """As a block, without the tests."""
        sides = [rows.attached(s.text, s.args[0], (rows.condition("", t) for t in self._on(s))) for s in self.optional]
        return Term(terms.BLOCK, "", (*self.inner, *sides))

    def reduce_to(self, carrier: Term) -> None:
        """Raises NoLaw if another member cannot be done without."""
        while others := [member for member in (*self.optional[::-1], *self.inner[::-1]) if member is not carrier]:
            refusals: list[_Refusal] = []
            for member in others:
                try:
                    self._drop_optional(member) if member.kind == terms.ATTACHED else self._drop_inner(member)
                    break
                except _Refusal as refusal:
                    refusals.append(refusal)
            else:
                raise NoLaw(str(min(refusals, key=lambda refusal: isinstance(refusal, _Needed))))

    def _on(self, side: Term) -> list[Term]:
        return [self.rewritten(test) for test in keys.split(side.args[1])[1]]

    def _check_unread(self, member: Term, own: Term) -> None:
        if any(self.context.reads(t, own) for side in self.optional if side is not member for t in self._on(side)):
            raise _Needed(f"a later join reads {printing.relations_of(own)}")

    def _drop_optional(self, member: Term) -> None:
        side, on = member.args[0], self._on(member)
        if member.text != "LEFT JOIN":
            raise _Refusal(f"the {member.text.lower()} to {printing.relations_of(side)} drops rows")
        support = self._one_match(side, on)
        self._check_unread(member, side)
        if test := next((test for test in self.tests if self.context.reads(test, side)), None):
            raise _Needed(_depends(test, side))
        self.optional.remove(member)
        self.support |= support

    def _drop_inner(self, member: Term) -> None:
        context = self.context
        self._check_unread(member, member)
        on = [test for test in self.tests if context.reads(test, member)]
        pairs = self._pairs(member, on)
        others = [*self.inner, *(side.args[0] for side in self.optional)]
        if sum(any(context.reads(key, other) for _, key in pairs) for other in others) > 1:
            # It may be a link in a chain, whose far end is the one to complain of.
            try:
                return self._drop_matched(member, on, pairs)
            except _Refusal as refusal:
                raise _Needed(str(refusal)) from None
        return self._drop_matched(member, on, pairs)

    def _drop_matched(self, member: Term, on: list[Term], pairs: list[tuple[Term, Term]]) -> None:
        context = self.context
        support = self._one_match(member, on)
        equal = {own.digest: other for own, other in pairs}
        chosen = [(own, other) for own, other in pairs if equal[own.digest] is other]
        used = {Term(terms.OPERATOR, "=", pair).digest for pair in chosen}
        rest = [values.substituted(test, equal) for test in on if test.digest not in used]
        if (matching := keys.always_matches(context, member, chosen)) is None:
            raise _Refusal(_unmatched(member, chosen))
        for test in (test for test in rest if context.reads(test, member)):
            value = values.required(test)
            if value is None or (present := keys.never_null(context, member, value)) is None:
                raise _Refusal(_depends(test, member))
            support |= present
        kept = [test for test in (*self.tests, *rest) if not context.reads(test, member)]
        self.tests = values.tidied([*kept, *(values.not_null(other) for _, other in chosen)])
        self.inner.remove(member)
        self._equal.append(equal)
        self.support |= support | matching

    def _pairs(self, side: Term, on: Sequence[Term]) -> list[tuple[Term, Term]]:
        """Each value of `side` alone that a test equates with one from elsewhere."""
        scans = self.context.scans
        return [
            (own, other)
            for own, other in keys.equalities(on)
            if scans(own) and scans(own) <= scans(side) and scans(other) and not self.context.reads(other, side)
        ]

    def _one_match(self, side: Term, on: Sequence[Term]) -> Support:
        if (support := keys.one_match(self.context, side, on)) is not None:
            return support
        name, own = printing.relations_of(side), list(dict.fromkeys(shown(own) for own, _ in self._pairs(side, on)))
        why = f"no unique test or GROUP BY covers {joined(own)}" if own else "it equates no key"
        raise _Refusal(f"the join to {name} can repeat rows: {why}")


class _Refusal(NoLaw):
    """A member cannot be done without."""


class _Needed(_Refusal):
    """...perhaps only because another one cannot."""


def _depends(test: Term, side: Term) -> str:
    if (value := values.required(test)) is not None:
        return f"it leaves out the rows in which {shown(value)} is NULL, and no not_null test rules those out"
    return f"the rows that count depend on {printing.relations_of(side)}, through {shown(test)}"


def _unmatched(side: Term, pairs: Sequence[tuple[Term, Term]]) -> str:
    start = f"rows with no match in {printing.relations_of(side)} are left out"
    if len(pairs) != 1:
        return f"{start}, and no test can show that {'these keys always match' if pairs else 'it has a row'}"
    own, other = map(shown, pairs[0])
    if side.kind != terms.SCAN or not all(key.kind == terms.COLUMN for key in pairs[0]):
        return f"{start}, and nothing shows that every {other} is a {own} there"
    return f"{start}. A relationships test from {other} to {own} would rule them out"
