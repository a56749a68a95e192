"""Lambdas and list comprehensions as terms."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from konstruct.core.sql import logic, other_syntax
from konstruct.core.sql.terms import Term, form

if TYPE_CHECKING:
    from konstruct.core.sql.expressions import Binder


def _lambda(binder: Binder, node: exp.Lambda) -> Term:
    with binder.parameters(node.expressions) as variables:
        return form(f"({', '.join(['{}'] * len(variables))}) -> {{}}", *variables, binder.term(node.this))


def _comprehension(binder: Binder, node: exp.Comprehension) -> Term:
    items = binder.term(node.args["iterator"])
    declared = [part.find(exp.Identifier) for part in (node.expression, node.args.get("position")) if part]
    with binder.parameters(declared) as variables:
        test = binder.term(node.args["condition"]) if node.args.get("condition") else logic.TRUE
        return form("{} FOR {} IN {} IF {}", binder.term(node.this), variables[0], items, test)


def _array(binder: Binder, node: exp.Array) -> Term:
    # sqlglot ends `[a AND b FOR x IN l]` at the operator, which would leave `a` outside the comprehension.
    if len(node.expressions) == 1 and isinstance(last := node.expressions[0], exp.Binary | exp.Not):
        whole = last
        while isinstance(last, exp.Binary | exp.Not):
            last = last.this if isinstance(last, exp.Not) else last.expression
        if type(last) is exp.Comprehension:
            last.replace(last.this)
            last.set("this", whole)
            node.set("expressions", [last])
    return other_syntax.bind(binder, node)


HANDLERS: dict[type[exp.Expr], Callable[[Binder, Any], Term]] = {
    exp.Array: _array,
    exp.Lambda: _lambda,
    exp.Comprehension: _comprehension,
}
