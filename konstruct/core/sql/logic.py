"""Constructors that give one term to predicates and choices that are spelt in several ways."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from konstruct.core.sql import terms
from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.terms import Term, form

NULL = Term(terms.LITERAL, "NULL")
TRUE = Term(terms.LITERAL, "TRUE")
ALL_ROWS = Term(terms.LITERAL, "*")

_OPPOSITE_OPERATORS = {"=": "<>", "IS DISTINCT FROM": "IS NOT DISTINCT FROM"}
_OPPOSITE_OPERATORS |= {right: left for left, right in _OPPOSITE_OPERATORS.items()}
_OPPOSITE_ORDERINGS = {"<": ">=", ">=": "<", ">": "<=", "<=": ">"}
_OPPOSITE_FORMS = {
    "{} IN ({})": "{} NOT IN ({})",
    "{} IN {}": "{} NOT IN {}",
    "{} IS {}": "{} IS NOT {}",
    "{} LIKE {}": "{} NOT LIKE {}",
    "{} ILIKE {}": "{} NOT ILIKE {}",
}
_OPPOSITE_FORMS |= {right: left for left, right in _OPPOSITE_FORMS.items()}


def operator(name: str, *args: Term) -> Term:
    return Term(terms.OPERATOR, name, args)


def parts(name: str, term: Term) -> tuple[Term, ...]:
    """The operands of an AND or an OR; anything else is its own only operand."""
    return term.args if term.kind == terms.OPERATOR and term.text == name else (term,)


def connect(name: str, operands: Iterable[Term]) -> Term:
    flat = [part for operand in operands for part in parts(name, operand)]
    distinct = terms.unique(flat)
    # `x AND x` stays when x is alone, since it also turns a number into a boolean.
    return operator(name, *(distinct if len(distinct) > 1 else flat))


def negate(term: Term, dialect: Dialect) -> Term:
    if term.kind == terms.OPERATOR:
        if term.text in ("AND", "OR"):
            return connect("OR" if term.text == "AND" else "AND", [negate(arg, dialect) for arg in term.args])
        # `a = ANY (b)` denied is not `a <> ANY (b)`.
        if not any(_is_quantified(arg) for arg in term.args):
            if term.text in _OPPOSITE_OPERATORS:
                return operator(_OPPOSITE_OPERATORS[term.text], *term.args)
            if term.text in _OPPOSITE_ORDERINGS and not dialect.has_unordered_nan:
                return operator(_OPPOSITE_ORDERINGS[term.text], *term.args)
    elif term.kind == terms.FORM and term.text in _OPPOSITE_FORMS and not _is_quantified(term.args[1]):
        return form(_OPPOSITE_FORMS[term.text], *term.args)
    return operator("NOT", term)


def _is_quantified(term: Term) -> bool:
    return term.kind == terms.CALL and term.text in ("ANY", "ALL", "SOME")


def among(value: Term, options: Sequence[Term]) -> Term:
    choices = terms.set_of(options)
    if len(choices.args) == 1 and choices.args[0].kind == terms.LITERAL:
        return operator("=", value, choices.args[0])
    return form("{} IN ({})", value, choices)


def case(branches: Sequence[Term], otherwise: Term | None) -> Term:
    """A searched CASE; `branches` alternates conditions and results."""
    template = "CASE" + " WHEN {} THEN {}" * (len(branches) // 2)
    if otherwise is None or otherwise.digest == NULL.digest:
        return form(f"{template} END", *branches)
    return form(f"{template} ELSE {{}} END", *branches, otherwise)


def coalesce(args: Iterable[Term]) -> Term:
    flat = [part for arg in args for part in (arg.args if is_call(arg, "COALESCE") else (arg,))]
    return Term(terms.CALL, "COALESCE", tuple(flat))


def is_call(term: Term, name: str) -> bool:
    return term.kind == terms.CALL and term.text == name
