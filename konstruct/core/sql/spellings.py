"""One term for a call that can be spelt in several ways, in the dialects where they are the same on all data."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from konstruct.core.sql import logic, other_syntax, terms
from konstruct.core.sql.terms import Term

if TYPE_CHECKING:
    from konstruct.core.sql.expressions import Binder

_EVERYWHERE = {"IFNULL": "COALESCE", "NVL": "COALESCE", "CEILING": "CEIL", "POW": "POWER"}
_SUBSTR = {"SUBSTR": "SUBSTRING"}
_LENGTHS = {"CHAR_LENGTH": "LENGTH", "CHARACTER_LENGTH": "LENGTH"}
_SPARK = {**_SUBSTR, **_LENGTHS, "LEN": "LENGTH", "COLLECT_LIST": "ARRAY_AGG", "LCASE": "LOWER", "UCASE": "UPPER"}
_SYNONYMS = {
    "duckdb": {
        **_SUBSTR, **_LENGTHS, "LEN": "LENGTH", "LIST": "ARRAY_AGG", "LCASE": "LOWER", "UCASE": "UPPER",
        "DATEPART": "DATE_PART", "DATETRUNC": "DATE_TRUNC", "DATEDIFF": "DATE_DIFF",
    },
    "snowflake": {**_SUBSTR, "LEN": "LENGTH", "ARRAYAGG": "ARRAY_AGG"},
    "redshift": {**_LENGTHS, "LEN": "LENGTH"},
    "postgres": _SUBSTR,
    "bigquery": _SUBSTR,
    "trino": _SUBSTR,
    "clickhouse": _SUBSTR,
    "spark": _SPARK,
    "databricks": _SPARK,
}  # fmt: skip
# Postgres and Redshift give EXTRACT another type than DATE_PART.
_EXTRACT_IS_DATE_PART = ("duckdb", "snowflake", "spark", "databricks")
_MOD_IS_OPERATOR = ("duckdb", "snowflake", "postgres", "trino", "spark", "databricks", "clickhouse")
_CLOCKS: dict[str, type[exp.Expr]] = {
    "CURRENT_DATE": exp.CurrentDate,
    "CURRENT_TIME": exp.CurrentTime,
    "CURRENT_TIMESTAMP": exp.CurrentTimestamp,
}
_PLURAL_UNITS = ("YEARS", "QUARTERS", "MONTHS", "WEEKS", "DAYS", "HOURS", "MINUTES", "SECONDS")


def call(binder: Binder, written: str, args: list[Term]) -> Term:
    dialect = binder.dialect
    name = _EVERYWHERE.get(written, written)
    if name == "COALESCE":
        return logic.coalesce(args)
    if name in ("IF", "IFF") and len(args) == 3:
        return logic.case(args[:2], args[2], dialect)
    if name == "MOD" and len(args) == 2 and dialect.parser in _MOD_IS_OPERATOR:
        return logic.operator("%", *args)
    if name in _CLOCKS and not args:
        return other_syntax.bind(binder, _CLOCKS[name]())
    if name == "COUNT" and (not args or (len(args) == 1 and args[0].kind == terms.LITERAL and args[0].text.isdigit())):
        args = [logic.ALL_ROWS]
    elif name in ("LAG", "LEAD") and dialect.parser != "clickhouse":
        args = _without_default(_without_default(args, 3, "NULL"), 2, "1")
    synonym = _SYNONYMS.get(dialect.parser, {}).get(name)
    # Postgres's SUBSTRING takes text for a pattern, where SUBSTR takes it for a number.
    if synonym is None or (dialect.parser == "postgres" and any(arg.text.startswith("'") for arg in args[1:])):
        return Term(terms.CALL, name, tuple(args))
    return Term(terms.CALL, synonym, tuple(args), name)


def _without_default(args: list[Term], count: int, default: str) -> list[Term]:
    return args[:-1] if len(args) == count and (args[-1].kind, args[-1].text) == (terms.LITERAL, default) else args


def _substring(binder: Binder, node: exp.Substring) -> Term:
    if not node.args.get("start"):
        return other_syntax.bind(binder, node)
    given = filter(None, (node.args.get(key) for key in ("this", "start", "length")))
    return Term(terms.CALL, "SUBSTRING", tuple(binder.terms(list(given))))


def _extract(binder: Binder, node: exp.Extract) -> Term:
    if binder.dialect.parser not in _EXTRACT_IS_DATE_PART or not (type(node.this) is exp.Var or node.this.is_string):
        return other_syntax.bind(binder, node)
    unit = Term(terms.LITERAL, f"'{node.name.lower()}'")
    return Term(terms.CALL, "DATE_PART", (unit, binder.term(node.expression)), "EXTRACT({} FROM {})")


def _interval(binder: Binder, node: exp.Interval) -> Term:
    unit = node.args.get("unit")
    # Postgres keeps the fraction of '1.5 days', and drops that of '1.5' day.
    if type(unit) is exp.Var and unit.name.upper() in _PLURAL_UNITS and "." not in node.name:
        unit.set("this", unit.name[:-1])
    return other_syntax.bind(binder, node)


HANDLERS: dict[type[exp.Expr], Callable[[Binder, Any], Term]] = {
    exp.Substring: _substring,
    exp.Extract: _extract,
    exp.Interval: _interval,
}
