"""Keeps the meaning of a condition or a formula that is written for another warehouse.

sqlglot keeps the syntax valid, and may change the number. So each part is known to mean the same, or is put in a form
that does, or is refused. Any other part is named to the caller as a doubt.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from sqlglot import exp

from konstruct.core.sql import restricting
from konstruct.core.sql.records import SqlError
from konstruct.core.sql.writing import periods

_TRINO, _SPARK = ("athena", "dune", "presto", "trino"), ("databricks", "spark", "spark2")
_POSTGRES, _TSQL = ("materialize", "postgres", "risingwave"), ("fabric", "tsql")

_EXACT_PERCENTILES = (
    "", "databricks", "duckdb", "exasol", "oracle", "postgres", "redshift", "risingwave", "snowflake", "spark",
    "teradata",
)  # fmt: skip
_DROPPING_REMAINDERS = (*_POSTGRES, *_TRINO, *_TSQL, "redshift", "sqlite", "teradata")
_WHOLE_AVERAGES = (*_TSQL, "redshift")
_GREATEST_SKIPS_NULLS = (*_POSTGRES, *_SPARK, *_TSQL, "duckdb", "redshift")
_WITH_ROW_VALUES = (*_POSTGRES, *_SPARK, *_TRINO, "duckdb")
_LIKE_IGNORES_CASE = (*_TSQL, "mysql", "singlestore", "sqlite")

_ALIKE = (
    exp.Column, exp.Var, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Star, exp.Paren, exp.Where, exp.And,
    exp.Or, exp.Not, exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Is, exp.In,
    exp.Between, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Ln, exp.Case,
    exp.If, exp.Coalesce, exp.Nullif, exp.Lower, exp.Upper, exp.ILike, exp.Sum, exp.Count, exp.Min, exp.Max, exp.Median,
    exp.StddevSamp, exp.StddevPop, exp.VariancePop, exp.Distinct, exp.Order, exp.Ordered, exp.Filter, exp.DataType,
    exp.DataTypeParam, exp.Year, exp.Month, exp.Day, exp.Quarter, exp.TsOrDsToDate,
)  # fmt: skip
_ALIKE_PARTS = ("year", "quarter", "month", "day", "hour", "minute")
_OF_WEEKS = (exp.DayOfWeek, exp.DayOfWeekIso, exp.Week, exp.WeekOfYear, exp.YearOfWeek)
_PERCENTILES = (exp.PercentileCont, exp.PercentileDisc)


class Translator:
    """From the dialect `own`, which is empty for a warehouse of which nothing is known."""

    def __init__(self, own: str, into: str, spell: Callable[[exp.Expr], str]) -> None:
        self.own, self.into, self._spell = own, into, spell
        self._is_foreign = own not in ("", into) and not any(own in kin and into in kin for kin in (_TRINO, _SPARK))
        self.doubts: list[str] = []

    def translate(self, holder: exp.Expr) -> None:
        """Changes the tree under `holder`. Raises SqlError for what would give another number."""
        for clause in list(holder.find_all(exp.Filter)) if self._is_foreign or self.into in _SPARK else []:
            with suppress(SqlError):
                restricting.move_filter_inside(clause)
        for node in reversed(list(holder.walk())[1:]):
            if isinstance(node, (*_PERCENTILES, exp.Median)):
                self._percentile(node)
            elif self._is_foreign and (other := self._rewritten(node)) is not None:
                node.replace(other)

    def _percentile(self, call: exp.Expr) -> None:
        """Left to itself, sqlglot writes an approximate one for Spark, and for DuckDB one that no other reads."""
        if self.into not in _EXACT_PERCENTILES:
            if self._is_foreign or self.into in (*_TRINO, *_SPARK):
                raise SqlError(f"{self.into} has no aggregate that is known to give an exact percentile")
            return
        if isinstance(call, exp.Median):
            return
        whole: exp.Expr
        if isinstance(call.parent, exp.WithinGroup):
            whole, share, order = call.parent, call.this, call.parent.expression
        else:  # DuckDB's QUANTILE_CONT(value, share)
            whole, share, order = call, call.expression, exp.Order(expressions=[call.this])
        if share is None or not share.is_number or order.find(exp.Distinct):
            raise SqlError("its percentile is not of one plain value at one numeric share")
        name = "PERCENTILE_CONT" if isinstance(call, exp.PercentileCont) else "PERCENTILE_DISC"
        whole.replace(exp.Anonymous(this=f"{name}({share.sql()}) WITHIN GROUP ", expressions=[order]))

    def _rewritten(self, node: exp.Expr) -> exp.Expr | None:
        """None where the node stays."""
        if (reason := self._difference(node)) is not None:
            raise SqlError(reason)
        if isinstance(node, exp.CountIf):  # some give NULL for no rows
            return exp.Count(this=exp.case().when(node.this, exp.Literal.number(1)), big_int=True)
        if isinstance(node, exp.Avg) and self.into in _WHOLE_AVERAGES and self.own not in _WHOLE_AVERAGES:
            value = node.this.expressions[0] if isinstance(node.this, exp.Distinct) else node.this
            value.replace(exp.cast(value, "double"))
        elif type(node) is exp.Stddev:
            return exp.StddevSamp(this=node.this)
        elif isinstance(node, exp.Log) and node.expression is None and self.own in ("duckdb", "postgres", "redshift"):
            return exp.Log(this=exp.Literal.number(10), expression=node.this)
        elif isinstance(node, exp.DateTrunc | exp.TimestampTrunc) and _unit(node) in periods.GRAINS and _is_plain(node):
            return exp.Var(this=periods.STARTS[self.into][_unit(node)].format(self._spell(node.this)))
        elif isinstance(node, exp.Cast) and self._is_unbounded(node.to):
            # Elsewhere a NUMERIC with no scale has no fraction.
            node.set("to", exp.DataType.build("decimal" if self.into in _POSTGRES else "decimal(38, 9)"))
        elif not self._is_alike(node):
            self.doubts.append(_named(node))
        return None

    def _is_unbounded(self, to: exp.DataType) -> bool:
        return to.is_type("decimal") and not to.expressions and self.own in ("postgres", "bigquery")

    def _difference(self, node: exp.Expr) -> str | None:
        own, into, unit = self.own, self.into, _unit(node)
        is_whole = isinstance(node, exp.Div) and node.args.get("typed") and not _has_fraction(node)
        if is_whole and into not in _DROPPING_REMAINDERS:
            return f"its division may drop a remainder on {own}, and would not on {into}; cast one side to a decimal"
        if type(node) is exp.Quantile:
            return "warehouses differ on whether its quantile interpolates; use PERCENTILE_CONT or PERCENTILE_DISC"
        is_week = isinstance(node, exp.DateTrunc | exp.TimestampTrunc) and own == "bigquery" and "week" in unit
        is_week = is_week or (isinstance(node, exp.Extract) and ("week" in unit or "dow" in unit))
        if is_week or isinstance(node, _OF_WEEKS):
            return "warehouses differ on how weeks and their days are numbered"
        if isinstance(node, exp.DateDiff | exp.TimestampDiff | exp.DatetimeDiff) and unit not in ("", "day"):
            return f"warehouses differ on how to count each {unit} between two times"
        if isinstance(node, exp.Greatest | exp.Least):
            is_kept = (into in _GREATEST_SKIPS_NULLS) == bool(node.args.get("ignore_nulls"))
            # sqlglot makes up for the difference in these.
            if not is_kept and into not in ("duckdb", "snowflake", "sqlite"):
                return f"{own} and {into} differ on whether its {_named(node)} skips a NULL"
        if isinstance(node, exp.Tuple) and isinstance(node.parent, exp.Distinct) and into not in _WITH_ROW_VALUES:
            return f"{into} does not count distinct rows of several values as {own} does"
        return None

    def _is_alike(self, node: exp.Expr) -> bool:
        if isinstance(node, exp.Cast):
            if node.to.is_type("decimal"):
                return bool(node.to.expressions) and self.into not in ("bigquery", "sqlite")
            # Some round on the way to an integer, and some cut.
            is_truth = isinstance(node.this.unnest(), exp.Predicate | exp.Connector | exp.Not)
            return is_truth or node.to.is_type("date", "double", "float") or isinstance(node.this, exp.Literal)
        if isinstance(node, exp.Avg):
            return self.own not in _WHOLE_AVERAGES or _has_fraction(node.this)
        if isinstance(node, exp.Like):
            return self.into not in _LIKE_IGNORES_CASE
        if isinstance(node, exp.Extract):
            return _unit(node) in _ALIKE_PARTS
        return isinstance(node, (*_ALIKE, exp.Greatest, exp.Least, exp.WithinGroup))


def _unit(node: exp.Expr) -> str:
    unit = node.this if isinstance(node, exp.Extract) else node.args.get("unit")
    return unit.sql().strip("'").lower() if isinstance(unit, exp.Expr) else ""


def _is_plain(truncation: exp.Expr) -> bool:
    """A template may repeat its value, which would double the text at each level."""
    return not truncation.args.get("zone") and isinstance(truncation.this, exp.Column | exp.Cast | exp.CurrentDate)


def _named(node: exp.Expr) -> str:
    if isinstance(node, exp.Cast):
        return f"a cast to {node.to.sql()}"
    if isinstance(node, exp.Anonymous):
        return node.name.upper()
    return (
        node.sql_name()
        if isinstance(node, exp.Func)
        else {"intdiv": "//", "dpipe": "||"}.get(node.key, node.key.upper())
    )


def _has_fraction(value: exp.Expr) -> bool:
    value = value.unnest()
    if isinstance(value, exp.Mul | exp.Add | exp.Sub | exp.Div):
        return _has_fraction(value.left) or _has_fraction(value.right)
    if isinstance(value, exp.Sum | exp.Nullif | exp.Coalesce):
        return _has_fraction(value.this)
    if isinstance(value, exp.Case) and len(value.args["ifs"]) == 1:
        return _has_fraction(value.args["ifs"][0].args["true"])
    if isinstance(value, exp.Cast):
        return value.to.is_type(*exp.DataType.REAL_TYPES)
    return value.is_number and not value.is_int
