"""Digests must not move when sqlglot is upgraded. If one has to, raise CANONICAL_VERSION with it."""

import pytest

from konstruct.core.memo import digest
from konstruct.core.sql.compare import signature
from konstruct.core.sql.terms import CANONICAL_VERSION
from tests.sql.warehouse import analysed

GOLDEN = [
    ("duckdb", "select a, sum(b / 100) filter (where c in (1, 2)) as x from t group by 1 having x > 0", "0ea75c43"),
    ("duckdb", "select t.a, coalesce(u.b, 0) as x from t left join u using (a) union select a, b from v", "dba5ee70"),
    ("duckdb", "select cast(a as decimal(10, 2)) as x, extract(year from b) as y, c->>'k' as z from t", "efefeb29"),
    (
        "postgres",
        "select distinct on (a) b + interval '1 day' as x, c ~ 'z' as y from t order by a, b desc",
        "c64d1506",
    ),
    (
        "snowflake",
        "select dateadd(day, 1, a) as x, b:k::text as y from t qualify rank() over (order by c) = 1",
        "7818d515",
    ),
    ("bigquery", "select e, safe_cast(b as int64) as x, substr(c, 1, 2) as y from t, unnest(a) as e", "e581b9bf"),
    ("trino", "select a from t x where exists (select 1 from t y where y.b = x.c) limit 5", "14ade80c"),
]


@pytest.mark.parametrize(("dialect", "sql", "expected"), GOLDEN)
def test_digest(dialect, sql, expected):
    assert (CANONICAL_VERSION, digest(signature(analysed(sql, dialect)))[:8]) == (1, expected)
