"""Filters and days as SQL over a relation's bare column names, and back."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from konstruct.core.sql import logic, printing, terms
from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.records import UNKNOWN_VALUE, Shape, SqlError
from konstruct.core.sql.terms import Term
from konstruct.core.sql.totals import values
from konstruct.core.sql.totals.shares import HERE

_LARGEST = 400
_BACKTICKS = ("bigquery", "spark", "databricks")
_RESERVED_WORDS = """
    all and any array as asc between both by case cast check collate column constraint create cross current default
    desc distinct do else end except exists false fetch for foreign from full grant group groups having ilike in inner
    intersect interval into is join lateral leading left like limit natural not null of offset on only or order outer
    over partition pivot primary qualify range references returning right row rows select set show some start table then
    to trailing true union unique user using values view when where window with"""
_RESERVED = frozenset(_RESERVED_WORDS.split())
_CLOCK = re.compile(
    r"current_?(date|time|user|role).*|localtime.*|now|today|(get|sys|getutc|get_current_)(date|time|timestamp)"
    r"|(transaction|statement|unix)_timestamp|age|'(now|today|yesterday|tomorrow)'",
    re.I,
)


def is_steady(value: Term) -> bool:
    """Whether it will give, when a law is checked, what it gave when the model was built."""
    parts = (term for term in terms.walk([value], values.operands) if term.kind != terms.COLUMN)
    return not any(_CLOCK.fullmatch(term.text) or UNKNOWN_VALUE in term.text for term in parts)


def written(value: Term, dialect: Dialect) -> str | None:
    """None when it is too long to read, or its text would not mean the same."""
    if value.size > _LARGEST:
        return None

    def bare(term: Term) -> Term | None:
        return Term(terms.LITERAL, _identifier(term.text, dialect)) if term.kind == terms.COLUMN else None

    text = printing.to_sql(values.replaced(value, bare))
    # A day is nearly always this plain, and needs no parser to vouch for it.
    if value.text == "CAST({} AS DATE)" and value.args[0].kind == terms.COLUMN:
        return text
    again = parsed(text, dialect)
    return text if again is not None and again.digest == value.digest else None


def written_filter(tests: Sequence[Term], dialect: Dialect) -> str | None:
    """One or more tests, in an order that does not depend on where each was written."""
    ordered = sorted(terms.unique(tests), key=printing.to_sql)
    return written(logic.operator("AND", *ordered) if len(ordered) > 1 else ordered[0], dialect)


def _identifier(name: str, dialect: Dialect) -> str:
    if name not in _RESERVED and re.fullmatch(r"[a-z_][a-z0-9_]*", name):
        return name
    mark = "`" if dialect.parser in _BACKTICKS else '"'
    return mark + dialect.stored(name).replace(mark, mark * 2) + mark


@lru_cache(maxsize=4096)
def parsed(text: str, dialect: Dialect) -> Term | None:
    from konstruct.core.sql import summary  # it loads the parser

    try:
        query = summary.bind_query(f"select (\n{text}\n) from t", dialect, lambda _: Shape(HERE.text, "", open=True))[0]
    except SqlError:
        return None
    return query.outputs[0].term
