"""The condition that finds one person's rows in a relation, carried along each step of lineage."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from konstruct.core.sql import printing, terms
from konstruct.core.sql.disclosure import Clarity, clarity_of
from konstruct.core.sql.terms import Term

# No SQL holds this character, so it can mark the place of a value in printed text.
_SLOT = "\0"
ITSELF = Term(terms.LITERAL, _SLOT)
_LARGEST_FORMULA = 100
_CHOOSING = frozenset({"COALESCE", "MIN", "MAX", "ANY_VALUE", "FIRST", "LAST", "MODE", "GREATEST", "LEAST"})
_CHOOSING_THE_FIRST = frozenset(
    {"NULLIF", "LAG", "LEAD", "FIRST_VALUE", "LAST_VALUE", "MIN_BY", "MAX_BY", "ARG_MAX", "ARG_MIN"}
)
_MODIFIERS = ("{} OVER", "{} FILTER", "{} ORDER BY", "{} IGNORE NULLS", "{} RESPECT NULLS", "DISTINCT {}")
# Beside hashes, casts and the like, these give each key a value of its own.
_ONE_TO_ONE = re.compile(
    r"[-+*]|\|\||-\{\}|CONCAT(_WS)?|(TO_)?(VAR)?CHAR|TO_NUMBER|REVERSE|LPAD|.*(HEX|BASE64|UUID|TOKEN|ENCODE).*"
)

Part = tuple[str, str]  # ("sql", text), ("relation", id) or ("key", "")


@dataclass(frozen=True)
class Among:
    """The values of `column` in the rows of `relation` that any of `by` finds."""

    relation: str
    column: str
    by: tuple[tuple[str, Lookup], ...]  # each with the column that it is on


@dataclass(frozen=True)
class Lookup:
    """`left(column) = right(key)` or, with `among`, `left(column) in (select right(...) ...)`."""

    left: Term = ITSELF
    right: Term = ITSELF
    among: Among | None = None

    @property
    def computes_with_the_key(self) -> bool:
        sums = (part for part in terms.walk([self.right]) if part.text in ("+", "-", "*", "-{}"))
        return any(arg.digest == ITSELF.digest for part in sums for arg in part.args)

    def upstream(self, formula: Term) -> Lookup:
        """For the column that `formula` makes this one from."""
        return replace(self, left=_applied(self.left, formula))

    def downstream(self, formula: Term, relation: str, column: str) -> Lookup:
        """For the column that `formula` makes from this one, which is `column` of `relation`."""
        if formula.digest == ITSELF.digest:
            return self
        if self.left.digest == ITSELF.digest:
            return replace(self, right=_applied(formula, self.right))
        if self.left.digest == formula.digest:
            return replace(self, left=ITSELF)
        return Lookup(ITSELF, formula, Among(relation, column, ((column, self),)))

    def parts(self, column: str) -> Iterator[Part]:
        """The condition on `column`, for whoever knows how to write a relation's name and the key."""
        left, right = (
            printing.to_sql(Term(terms.OPERATOR, "=", (side, ITSELF)))[:-4] for side in (self.left, self.right)
        )
        left = left.replace(_SLOT, printing.quoted(column))
        if (among := self.among) is not None:
            yield "sql", f"{left} in (select {right.replace(_SLOT, printing.quoted(among.column))} from "
            yield "relation", among.relation
            for place, (name, lookup) in enumerate(among.by):
                yield from [("sql", " or " if place else " as t where "), *lookup.parts(name)]
            yield "sql", ")"
            return
        first, *rest = f"{left} = {right}".split(_SLOT)
        yield "sql", first
        for text in rest:
            yield from [("key", ""), ("sql", text)]


def _applied(outer: Term, inner: Term) -> Term:
    return terms.rewrite([outer], lambda term: inner if term.digest == ITSELF.digest else term)[0]


def alternatives(formula: Term) -> list[Term]:
    """The values of which a formula gives one: each branch of a union, a CASE or a COALESCE, and so on."""
    return [term for term in terms.walk([formula], _choices) if not _choices(term)]


def _choices(term: Term) -> tuple[Term, ...]:
    if term.kind == terms.ANCHORED and term.text in ("groups", "window", "elements"):
        call = term.args[0]
        while call.kind == terms.FORM and call.text.startswith(_MODIFIERS):
            call = call.args[0]
        # A sum or a list of keys is none of them.
        if term.text == "elements" or (call.kind == terms.CALL and not _choices(call)):
            return ()
    if term.kind in (terms.ROLE, terms.ANCHORED, terms.BRANCHES, terms.EITHER):
        return terms.value_args(term)
    if term.kind == terms.CALL:
        return term.args if term.text in _CHOOSING else term.args[:1] if term.text in _CHOOSING_THE_FIRST else ()
    if term.kind == terms.FORM and term.text.startswith("CASE WHEN"):
        return term.args[1::2] + (term.args[-1:] if len(term.args) % 2 else ())
    return term.args[:1] if term.kind == terms.FORM and term.text.startswith(_MODIFIERS) else ()


def keeps_keys_apart(function: Term) -> bool:
    """`id % 10` is the same for many people, so it finds no one person's rows."""
    return all(
        not part.args or clarity_of(part) in (Clarity.HASHED, Clarity.TIDIED) or _ONE_TO_ONE.fullmatch(part.text)
        for part in terms.walk([function])
    )


def as_function(value: Term, relation: str, column: str) -> Term | None:
    """`value` with ITSELF for one column and bare names for the rest, if one row of `relation` decides it."""
    parts = list(terms.walk([value], terms.value_args)) if value.size <= _LARGEST_FORMULA else []
    is_plain = all(part.kind not in (terms.ANCHORED, terms.BRANCHES, terms.EITHER, terms.UNKNOWN) for part in parts)
    if not parts or not is_plain or {read for read, _ in terms.columns_in(value)} != {relation}:
        return None

    def bare(term: Term) -> Term:
        if term.kind == terms.COLUMN:
            return ITSELF if term.text == column else Term(terms.LITERAL, printing.quoted(term.text))
        return term.args[0] if term.kind == terms.ROLE else term

    return terms.rewrite([value], bare)[0]
