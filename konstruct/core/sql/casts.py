"""CAST and TRY_CAST as terms."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from sqlglot import exp

from konstruct.core.sql import logic, other_syntax, parsing, terms
from konstruct.core.sql.scope import Output
from konstruct.core.sql.terms import Term

if TYPE_CHECKING:
    from konstruct.core.sql.expressions import Binder

_CAST_TYPE = re.compile(r"(?:TRY_)?CAST\(\{\} AS (.*)\)", re.S)


def type_of(term: Term) -> str | None:
    """The type that `term` casts to, if it is a cast."""
    cast = _CAST_TYPE.fullmatch(term.label) if term.kind == terms.FORM else None
    return cast[1].lower() if cast else None


def bind(binder: Binder, node: exp.Cast) -> Term:
    to = node.args["to"]
    if any(node.args.get(extra) for extra in ("format", "action", "default")) or not isinstance(to, exp.DataType):
        return other_syntax.bind(binder, node)
    operand = binder.output(node.this, "")
    value = operand.term
    if to.this == exp.DType.UNKNOWN or (binder.dialect.drops_idle_casts and _is_idle(binder, operand, to)):
        return value
    function = "TRY_CAST" if type(node) is exp.TryCast else "CAST"
    identity, spelling = other_syntax.type_names(to, binder.dialect)
    return Term(terms.FORM, f"{function}({{}} AS {identity})", (value,), f"{function}({{}} AS {spelling})")


def _is_idle(binder: Binder, operand: Output, to: exp.DataType) -> bool:
    own = parsing.parse_type(operand.data_type, binder.dialect)
    spelt = {other_syntax.type_names(kind, binder.dialect)[0] for kind in (own, to) if kind is not None}
    return operand.term is logic.NULL or (own is not None and len(spelt) == 1)
