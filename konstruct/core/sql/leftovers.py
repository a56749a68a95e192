"""Clauses and flags that the binder has no rule for. They enter the rows as written, so an edit to one shows."""

from __future__ import annotations

from typing import Any

from sqlglot import exp

from konstruct.core.sql import rows, terms
from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.terms import Term

# These change how a query runs, and not what it gives.
_IDLE = "hint hints locks into materialized directed global_ distribute"
_ENDINGS = "with_ order limit offset"
_SET_OPERATION = f"{_ENDINGS} this expression distinct by_name side kind on"
_BOUND: dict[type[exp.Expr], str] = {
    exp.Select: f"""{_ENDINGS} kind expressions distinct from_ match laterals joins connect prewhere where group having
        qualify windows sort cluster sample format""",
    exp.Union: _SET_OPERATION,
    exp.Except: _SET_OPERATION,
    exp.Intersect: _SET_OPERATION,
    exp.Subquery: f"{_ENDINGS} this alias joins pivots",
    exp.Table: "this db catalog alias joins pivots rows_from ordinality",
    exp.TableFromRows: "this alias joins pivots",
    exp.Lateral: "this view outer alias ordinality",
    exp.Join: "this on using side kind method match_condition expressions pivots",
    exp.With: "expressions recursive",
    exp.CTE: "this alias scalar",
    exp.Order: "expressions",
    exp.Ordered: "this desc nulls_first",
}
_KNOWN = {kind: frozenset(f"{keys} {_IDLE}".split()) for kind, keys in _BOUND.items()}


def kept(over: Term, node: exp.Expr, dialect: Dialect, clause: str = "", *read: Term) -> Term:
    """`over` after each leftover of `node`, as a step that nothing moves across. They may depend on `read`."""
    known = _KNOWN.get(type(node))
    for key in sorted(node.args.keys() - known) if known else ():
        if value := node.args[key]:
            word = key.strip("_").replace("_", " ").upper()
            over = noted(over, key, clause or word, word if value is True else _text(value, dialect), *read)
    return over


def noted(over: Term, step: str, clause: str, text: str, *read: Term) -> Term:
    value = Term(terms.LITERAL, text)
    return rows.step(
        step, over, rows.condition(clause, terms.form("{} " * len(read) + "{}", *read, value) if read else value)
    )


def _text(value: Any, dialect: Dialect) -> str:
    if isinstance(value, list):
        return ", ".join(_text(item, dialect) for item in value)
    if not isinstance(value, exp.Expr):
        return str(value)
    return value.sql(dialect.parser, comments=False).strip() or repr(value)
