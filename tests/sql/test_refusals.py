"""SQL that a warehouse refuses is a problem, and SQL that it takes never is."""

import duckdb
import pytest

from tests.sql.warehouse import analysed, databases

# With the problem's name, or None. DuckDB confirms each verdict.
DUCKDB = [
    ("select a, b, sum(c) from t group by a", "b"),
    ("select a, sum(c) from t", "a"),
    ("select a from t order by count(*)", "a"),
    ("select *, count(*) from t group by a, b", "c"),
    ("select coalesce(b, 0) + 1 from t group by a", "b"),
    ("select a from t group by a + 1", "a"),
    ("select a from t group by a having b > 1", "b"),
    ("select a from t group by a order by b", "b"),
    ("select a, sum(b) over () from t group by a", "b"),
    ("select y.a from t x join t y on x.b = y.c group by x.a", "a"),
    ("select a, b from t group by rollup (a)", "b"),
    ("select a, sum(b) from t group by 1, 2", "sum"),
    ("select a, sum(b) as s from t group by a, s", "sum"),
    ("select a from t where sum(b) > 1", "sum"),
    ("select a, sum(b) as s from t where s > 1 group by a", "sum"),
    ("select a from t where row_number() over () = 1", "row_number"),
    ("select t.a from t join u on max(t.a) = u.a", "max"),
    ("select a + b + 1, sum(c) from t group by a + b", None),
    ("select coalesce(coalesce(a, b), 0), (a + b)::text from t group by coalesce(a, b), a + b", None),
    ("select a + 1 as x, x * 2, sum(b) as s, s + 1 from t group by x having s > 1 order by s + x", None),
    ("select sum(b) as b from t group by a having b > 1 order by b", None),
    ("select a, sum(sum(b)) over (order by a), kahan_sum(c), sem(c), wavg(b, c) from t group by a", None),
    ("select a, list_transform([a], lambda b: b + 1) from t group by a", None),
    ("select (select max(b) + t.a from u where u.c = t.a) from t group by a", None),
    ("select a from t group by a having exists (select 1 from u where u.a = max(t.b))", None),
    ("select a + random() as r, count(*) from t group by 1", None),
    ("select a, t.a, count(*) from t join u using (a) group by a", None),
    ("select *, count(*) from t group by 1, 2, 3", None),
    ("select a, b, sum(c) from t group by all", None),
    ("select a, b, grouping(a) from t group by grouping sets ((a, b), (a), ())", None),
    ("select s.k from (select {'k': a} as s from t) group by s.k", None),
    ("select a from (select a, sum(b) as s from t group by a) where s > 1", None),
    ("select , a from t", "stray comma"),
    ("select distinct , a from t", "stray comma"),
    ("select a,, b from t", "stray comma"),
    ("select coalesce(a,,b) from t", "stray comma"),
    ("select a, b, from t group by a, b,", None),
    ("select a from t group by a where a > 1", "where"),
    ("select a from t having true group by a", "group by"),
    ("select a from t limit 1 order by a", "order by"),
    ("select 1 from t group by", "group by"),
    ("select count(*) filter (where a > 1) from t group by b union all select a from u where b > 1", None),
    ("with q as (select a from t), q as (select a from u) select a from q", "q"),
    ("with q as (select a from t) select a from (with q as (select a from u) select a from q)", None),
    ("with q as (select a from t) with r as (select a from q) select a from r", "with"),
    ("with q as (select a from t), select a from q", None),
    ("with q (select a from t) select a from q", "as"),
    ("with q (x) as not materialized (select a from t) (select x from q)", None),
    ("select t.a from t join u", "join"),
    ("select t.b from t, u join v using (a)", None),
    ("select t.a from t left join u", "join"),
    ("select t.a from t, u cross join v positional join t x", None),
    ("select t.a from t join u join v on u.a = v.a on t.a = u.a", None),
    ("select sum(a) over w from t window other as (order by b)", "w"),
    ("select sum(a) over (w order by c) from t window w as (partition by b)", None),
    ("select x.a from t x join u x on true", "a"),
    ("select x.k from t x join (select 1 as k) x on true", None),
]  # fmt: skip

ELSEWHERE = [
    ("postgres", "select a, from t", "trailing comma"),
    ("trino", "select a from t group by a,", "trailing comma"),
    ("snowflake", "select a, from t", None),
    ("bigquery", "select a, from t", None),
    ("postgres", "select 1 as k from t x join u x on true", "x"),
    ("postgres", "select 1 as k from one.t join two.t on true", None),
    ("snowflake", "select t.a from t join u", None),
    ("spark", "with q (select a from t) select t.a from t join q", None),
    ("bigquery", "select e from t left join unnest([a]) e", None),
    ("snowflake", "with q as (select a from t), q as (select a from t) select a from q", None),
    ("trino", "select a from log where limit > 1 group by a", None),
    ("postgres", "select b from t group by a", None),
    ("postgres", "select u.b from t join u on t.c = u.c group by t.a", "b"),
    ("postgres", "select a, sum(b) from t", "a"),
    ("snowflake", "select a, count(*) from t group by a order by all", None),
    ("clickhouse", "select b from t group by a", None),
    ("snowflake", "select a, my_total(b), lib.total(c) from t group by a", None),
    ("snowflake", "select ip, url, count(*) from log group by ip", "url"),
    ("snowflake", "select *, count(*) from log group by 1, 2", None),
    ("snowflake", "select lower(ip) from log, other group by lower(log.ip)", None),
    ("snowflake", "select ip, sum(n) as size from log where size > 1 group by ip", None),
    ("snowflake", "select last_day(made, month) from log group by made", None),
    ("bigquery", "select a + 1 as a, sum(b) as b from t group by a order by b + 1", None),
]


@pytest.fixture(scope="module")
def warehouse():
    return databases(1)[0]


def refused(sql, dialect="duckdb"):
    return [problem.name for problem in analysed(sql, dialect).problems]


@pytest.mark.parametrize(("sql", "name"), DUCKDB)
def test_duckdb_agrees(sql, name, warehouse):
    assert refused(sql) == ([name] if name else [])
    if name:
        with pytest.raises(duckdb.Error):
            warehouse.execute(sql)
    else:
        warehouse.execute(sql)


@pytest.mark.parametrize(("dialect", "sql", "name"), ELSEWHERE)
def test_each_warehouse_has_its_own_rules(dialect, sql, name):
    assert refused(sql, dialect) == ([name] if name else [])


def test_a_problem_says_what_is_wrong_and_where():
    (problem,) = analysed("select a,\n  b\nfrom t group by a").problems
    assert (problem.kind, problem.line) == ("invalid", 2)
    assert problem.detail == "the column b is neither in GROUP BY nor inside an aggregate"
