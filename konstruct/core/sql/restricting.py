"""Moves a filter into the aggregates of a formula, for a format or a dialect that has no other place for it."""

from __future__ import annotations

from sqlglot import exp

from konstruct.core.sql.records import SqlError
from konstruct.core.sql.writing.expressions import Expression, Name, is_aggregate

# Two names that no column can have, for the caller to fill.
FILTER: Name = ("\0filter",)
ONE: Name = ("\0one",)  # a value of 1 on each row

# These skip a NULL, so a row whose value is made NULL counts as little as one that is left out.
_SKIPPING_NULLS = (
    exp.Sum, exp.Count, exp.CountIf, exp.Avg, exp.Min, exp.Max, exp.Median, exp.ApproxDistinct, exp.Stddev,
    exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop, exp.LogicalAnd, exp.LogicalOr,
)  # fmt: skip


def restricted(formula: Expression, *, is_filtered: bool, names_its_rows: bool) -> Expression:
    """With `is_filtered`, each aggregate counts only the rows where FILTER holds. Raises SqlError if one cannot.

    With `names_its_rows`, an aggregate that reads no column reads ONE, which says whose rows it counts.
    """
    holder = exp.Paren(this=formula.tree.copy())
    for call in [node for node in holder.walk() if is_aggregate(node)]:
        whole = call.parent if isinstance(call.parent, exp.WithinGroup) else call
        is_loose = names_its_rows and whole.find(exp.Column) is None
        if not is_filtered and not is_loose:
            continue
        value = _value_of(call)
        new = exp.Literal.number(1) if isinstance(value, exp.Star) else value.copy()
        if is_loose:
            one = exp.column(ONE[0])
            new = one if new.is_int and new.name == "1" else exp.case().when(one.eq(1), new)
        value.replace(exp.case().when(exp.column(FILTER[0]), new) if is_filtered else new)
    return Expression(holder.this)


def move_filter_inside(clause: exp.Filter) -> None:
    """Puts `FILTER (WHERE ...)` in a form that every warehouse reads alike. Raises SqlError if it has none."""
    whole = clause.this
    value = _value_of(whole.this if isinstance(whole, exp.WithinGroup) else whole)
    kept = exp.Literal.number(1) if isinstance(value, exp.Star) else value
    value.replace(exp.case().when(clause.expression.this, kept))
    clause.replace(whole)


def _value_of(call: exp.Expr) -> exp.Expr:
    values: list[exp.Expr] = []
    if isinstance(call, exp.PercentileCont | exp.PercentileDisc) and isinstance(call.parent, exp.WithinGroup):
        values = [key.this for key in call.parent.expression.expressions]
    elif isinstance(call, exp.PercentileCont | exp.PercentileDisc):  # DuckDB's QUANTILE_CONT(value, share)
        values = [call.this]
    elif isinstance(call, _SKIPPING_NULLS) and call.this is not None and not call.expressions:
        values = call.this.expressions if isinstance(call.this, exp.Distinct) else [call.this]
    if len(values) != 1 or isinstance(values[0], exp.Tuple | exp.Order):
        raise SqlError(f"its rows cannot be chosen from inside {call.sql()[:60]}")
    return values[0]
