"""Pairs of queries in dialects that no engine here can run. Each verdict follows the warehouse's documentation."""

import pytest

from konstruct.core.sql.compare import compare
from tests.sql.warehouse import analysed

DIFFERENT = [
    ("snowflake", "select t.b from t, u where t.a = u.a(+)", "select t.b from t, u where t.a = u.a"),
    ("redshift", "select t.b from t, u where t.a = u.a(+)", "select t.b from t, u where t.a(+) = u.a"),
    ("snowflake", "select t.b from t, u where t.a = u.a(+) and u.b > 1", "select t.b from t, (select * from u where b > 1) u where t.a = u.a(+)"),
    ("snowflake", "select a[0].Name as x from t", "select a[0].name as x from t"),
    ("snowflake", "select {'K': a} as x from t", "select {'k': a} as x from t"),
    ("bigquery", "select a.Name as x from t", "select a.name as x from t"),
    ("bigquery", "select struct(a) as x from t", "select struct(k) as x from (select a as k from t)"),
    ("bigquery", "select a, b from t full union all by name select a, c from u", "select a, b from t inner union all by name select a, c from u"),
    ("bigquery", "select a, b from t full union all by name select a, c from u", "select a, b from t left union all by name select a, c from u"),
    ("bigquery", "select * from log full union all by name select * from other", "select * from log inner union all by name select * from other"),
    ("clickhouse", "select a from t settings join_use_nulls = 1", "select a from t"),
    ("clickhouse", "select a from t union all select a from u settings final = 1", "select a from t union all select a from u"),
    ("clickhouse", "select a from t order by a with fill", "select a from t order by a"),
    ("clickhouse", "select a from t order by a with fill step 2", "select a from t order by a with fill step 3"),
    ("clickhouse", "select x from t left join (select a, b + 1 as x from u) u using a", "select u.b + 1 as x from t left join u using a"),
    ("clickhouse", "select a from t full join u using a", "select coalesce(t.a, u.a) as a from t full join u on t.a = u.a"),
    ("clickhouse", "select a in (1, 2) as x from t", "select a = 1 or a = 2 as x from t"),
    ("databricks", "select a from t sort by a limit 1", "select a from t sort by a desc limit 1"),
    ("databricks", "select a from t sort by a limit 1", "select a from t order by a limit 1"),
    ("postgres", "select a from only t", "select a from t"),
    ("postgres", "select extract(year from a) as x from t", "select date_part('year', a) as x from t"),
    ("postgres", "select substr(a, '2') as x from t", "select substring(a, '2') as x from t"),
    ("postgres", "select case when a is null then b else a end as x from t", "select coalesce(a, b) as x from t"),
    ("postgres", "select case when a = 1.5 then null else a end as x from t", "select nullif(a, 1.5) as x from t"),
    ("trino", "select a from t group by distinct rollup (a), rollup (a)", "select a from t group by rollup (a), rollup (a)"),
    ("duckdb", "select a in (1, '02') as x from t", "select a = 1 or a = '02' as x from t"),
    ("duckdb", "select ip from log join other using (ip)", "select ip from other join log using (ip)"),
]  # fmt: skip
SAME = [
    ("bigquery", "select t.a from t, u right join v on u.a = v.a", "select t.a from t cross join u right join v on u.a = v.a"),
    ("databricks", "select /*+ broadcast(t) */ a from t distribute by a sort by a", "select a from t"),
    ("postgres", "select case when a is null then 0 else a end as x from t", "select coalesce(a, 0) as x from t"),
    ("postgres", "with s as materialized (select a from t) select a from s", "select a from t"),
    ("snowflake", "select len(substr(a, 1)) as x, current_date() as y from t", "select length(substring(a, 1)) as x, current_date as y from t"),
    ("snowflake", "select extract(year from a) as x from t", "select date_part('year', a) as x from t"),
    ("trino", "select a, sum(b) as x from t group by auto", "select a, sum(b) as x from t group by a"),
]  # fmt: skip


@pytest.mark.parametrize(("dialect", "before", "after"), DIFFERENT)
def test_different(dialect, before, after):
    assert compare(analysed(before, dialect), analysed(after, dialect))


@pytest.mark.parametrize(("dialect", "before", "after"), SAME)
def test_same(dialect, before, after):
    assert not compare(analysed(before, dialect), analysed(after, dialect))
