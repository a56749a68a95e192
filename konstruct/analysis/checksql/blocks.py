"""One block of joins, and what a row of one of its members settles of the others."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from konstruct.core.sql import logic, terms
from konstruct.core.sql.rows import condition
from konstruct.core.sql.terms import Term
from konstruct.core.sql.totals import keys, values
from konstruct.core.sql.totals.context import Context
from konstruct.core.sql.totals.joins import Join

_KEEPS_APART = ("text", "varchar", "string", "bigint", "int64", "uuid")
_SERIES = frozenset({"GENERATE_SERIES", "RANGE", "SEQUENCE", "GENERATE_ARRAY", "GENERATE_DATE_ARRAY", "GENERATOR"})
_SHIFTS = ("DATEADD", "DATE_ADD", "DATE_SUB", "ADD_MONTHS", "TIMESTAMPADD")
_WITHIN_A_DAY = re.compile(r"hour|minute|second", re.I)
_COARSENS = re.compile(r"\w*(TRUNC|EXTRACT|PART|FLOOR|CEIL|ROUND|YEAR|QUARTER|MONTH|WEEK|DAYOF)|[%/]", re.I)


def side(member: Term) -> Term:
    return member.args[0] if member.kind == terms.ATTACHED else member


def opened(value: Term) -> Term:
    """A value from the optional side of a join, as it is where that side has a row."""
    return values.replaced(value, lambda t: opened(t.args[0]) if values.is_anchored(t, values.MATCHED) else None)


@dataclass
class Block:
    context: Context
    members: list[Term]
    tests: list[Term]

    @classmethod
    def of(cls, context: Context, rows: Term, tests: Sequence[Term] = (), present: Sequence[Term] = ()) -> Block:
        """The rows that pass `tests`, and in which the optional sides that the values in `present` read have a row."""
        members, own = _flat(rows)
        while needed := next((m for m in members if _is_needed(context, m, present)), None):
            inner, more = _flat(needed.args[0])
            members = [*(member for member in members if member is not needed), *inner]
            own += [*more, *keys.split(needed.args[1])[1]]
        join = Join.of(context, Term(terms.BLOCK, "", tuple(members)), [*own, *tests], None)
        optional = [_under_its_on(context, member) for member in join.optional]
        return cls(context, [*join.inner, *optional], _widened([opened(test) for test in join.tests]))

    def scans(self, member: Term) -> frozenset[bytes]:
        return self.context.scans(side(member))

    def holding(self, scans: frozenset[bytes]) -> list[Term]:
        """The members that a value with these scans is read from. An unnest has those of its array too."""
        found = [member for member in self.members if not scans.isdisjoint(self.scans(member))]
        is_lateral = (keys.is_step(side(member), "generated", "lateral") for member in found)
        return [m for m, lateral in zip(found, is_lateral, strict=True) if not lateral or self.scans(m) <= scans]

    def settle(self, start: Sequence[Term], given: Sequence[Term] = ()) -> tuple[list[Term], Callable[[Term], bool]]:
        """With one row of each of `start`: the members that may still have several, and what has one value."""
        fixed = [*start, *(member for member in self.members if _has_one_row(side(member)))]
        scans = frozenset[bytes]().union(*map(self.scans, fixed))
        keyed = [self._keyed(member) for member in self.members]
        loose, has = keys.settled_by(self.context, scans, [opened(key) for key in given], keyed, self.tests)
        return [member for member, own in zip(self.members, keyed, strict=True) if own in loose], has

    def _keyed(self, member: Term) -> Term:
        """A series or a list of values, as if grouped by what it is joined on, where no two of its rows share that."""
        rows = side(member)
        if not keys.is_step(rows, "generated", "values"):
            return member
        own = self.scans(member)
        joined = (key for key, _ in keys.equalities(self.all_tests()) if self.context.scans(key) == own)
        key = next((key for key in joined if _tells_apart(rows, key)), None)
        grouped = Term(terms.STEP, "group", (rows, condition("", terms.set_of([key])))) if key else rows
        return member.with_args([grouped, member.args[1]]) if member.kind == terms.ATTACHED else grouped

    def all_tests(self) -> list[Term]:
        """With those that attach its optional sides."""
        attached = [member for member in self.members if member.kind == terms.ATTACHED]
        return [*self.tests, *(test for member in attached for test in keys.split(member.args[1])[1])]

    def finest(self, given: Sequence[Term] = ()) -> Term | None:
        """The member of which each row is in one row of the block at most, and that so says what a row is."""
        for member in self.members:
            if member.kind != terms.ATTACHED and not self.settle([member], given)[0]:
                return member
        for member in self.members:
            if member.kind == terms.ATTACHED and member.text == "LEFT JOIN":
                inner, tests = _flat(side(member))
                others = [other for other in self.members if other is not member]
                on = keys.split(member.args[1])[1]
                if not Block(self.context, [*others, *inner], [*self.all_tests(), *tests, *on]).settle(inner, given)[0]:
                    return member
        return None


def _tells_apart(rows: Term, key: Term) -> bool:
    """Whether no two rows of a series or of a list of values have the same `key`."""
    if rows.text == "values":
        listed = key.args[0] if key.kind == terms.ANCHORED else key
        cells = listed.args if listed.text == "VALUES" else ()
        return 0 < len(cells) == len({cell.digest for cell in cells if cell.kind == terms.LITERAL})
    made = [term.text for term in terms.walk(rows.args[1:])]
    if rows.args[0].kind != terms.SCAN or rows.args[0].text or _SERIES.isdisjoint(made):
        return False
    # A series of hours has one day many times, and a series of days one month.
    if any(map(_WITHIN_A_DAY.search, made)) and not values.is_atom(key):
        return False
    return not any(_COARSENS.match(term.text) for term in terms.walk([key], values.operands))


def _is_needed(context: Context, member: Term, present: Sequence[Term]) -> bool:
    is_optional = member.kind == terms.ATTACHED and member.text == "LEFT JOIN"
    if not is_optional:
        return False
    own = context.scans(member.args[0])
    is_lateral = keys.is_step(member.args[0], "generated", "lateral")
    return any(own <= context.scans(v) if is_lateral else not own.isdisjoint(context.scans(v)) for v in present)


def _flat(rows: Term) -> tuple[list[Term], list[Term]]:
    """A full join repeats the rows that an inner one does, so it is taken for one."""
    members: list[Term] = []
    waiting, tests = keys.split(rows)
    for member in waiting:
        if keys.is_step(member, "FULL JOIN"):
            for part in member.args:
                inner, own = keys.split(part)
                waiting += inner
                # Its ON drops no row, so a test of one side alone settles nothing.
                tests += [test for test in own if inner or len(values.atoms(test)) > 1]
        elif member.kind == terms.STEP and member.text.startswith(("ASOF", "POSITIONAL")):
            inner, own = keys.split(member.args[0])
            waiting += [*inner, Term(terms.STEP, "one match", member.args[1:2])]
            tests += own
        else:
            members.append(member)
    return members, tests


def _has_one_row(rows: Term) -> bool:
    if keys.is_step(rows, "lateral"):
        members, _ = keys.split(rows.args[0])
        is_total = len(members) == 1 and keys.is_step(members[0], "group") and not keys.step_keys(members[0])
        return is_total or (len(members) == 1 and _has_one_row(members[0]))
    limits = [arg.args[0].args[0].text for arg in rows.args if arg.kind == terms.CONDITION and arg.label == "LIMIT"]
    return keys.is_step(rows, "one match") or (rows.kind == terms.STEP and limits == ["1"])


def _under_its_on(context: Context, member: Term) -> Term:
    """An optional side may have outer joins of its own, which its ON makes inner."""
    inside = Block.of(context, side(member), keys.split(member.args[1])[1])
    joined = inside.members[0] if len(inside.members) == 1 else Term(terms.BLOCK, "", tuple(inside.members))
    return member.with_args([joined, Term(terms.BLOCK, "", tuple(condition("", test) for test in inside.tests))])


def _widened(tests: list[Term]) -> list[Term]:
    """With a plain equality for each that is written to match NULLs, across types, or across a full join."""
    pairs = [pair for test in tests for pair in _matched(test)]
    equal = {frozenset((a.digest, b.digest)) for a, b in pairs}

    def plain(value: Term) -> list[Term]:
        if (values.cast_type(value) or "-").startswith(_KEEPS_APART):
            return plain(value.args[0])
        if logic.is_call(value, "COALESCE"):
            own = [arg for arg in value.args if not values.is_constant_value(arg)]
            if len(own) == 1 or frozenset(arg.digest for arg in own[:2]) in equal:
                return own
        return [value]

    more = (logic.operator("=", x, y) for a, b in pairs for x in plain(a) for y in plain(b))
    # What a key is after a constant shift settles the key, as in a join to the month before.
    back = (
        logic.operator("=", key, Term(terms.CALL, "BEFORE THE SHIFT", (other,)))
        for pair in pairs
        for shifted, other in (pair, pair[::-1])
        if (key := _shifted(shifted))
    )
    return list(terms.unique([*tests, *more, *back]))


def _shifted(value: Term) -> Term | None:
    is_shift = values.is_operator(value, "+", "JOIN+", "-") or (value.kind == terms.CALL and value.text in _SHIFTS)
    varying = [arg for arg in value.args if values.atoms(arg)] if is_shift else []
    return varying[0] if len(varying) == 1 else None


def _matched(test: Term) -> Iterator[tuple[Term, Term]]:
    if values.is_operator(test, "IS NOT DISTINCT FROM"):
        yield test.args[0], test.args[1]
    elif values.is_operator(test, "OR") and len(test.args) == 2:
        for a, b in keys.equalities(test.args):
            both = logic.connect("AND", [terms.form("{} IS {}", value, logic.NULL) for value in (a, b)])
            yield from [(a, b)] * any(arg.digest == both.digest for arg in test.args)
    else:
        yield from list(keys.equalities([test]))[:1]
