"""Select items that stand for several columns get the warehouse's names, or stay open."""

import pytest

from konstruct.core.sql.records import SqlError
from tests.sql.warehouse import analysed, databases

WIDE = "(select a as loan_id, b as member_id, c as fee from t)"


@pytest.mark.parametrize(
    "items",
    [
        "* like '%_id'", "* not like '%_id'", "* exclude (loan_id) like '%_id'", "* glob 'm*'", "* ilike 'F%'",
        "* similar to '(.*)_id' as '\\1_key'", "* not similar to 'fee'", "columns('(.*)_id') as '\\1_key'",
        "columns(*) as 'old_\\0'", "coalesce(*columns('_id')) as x", "coalesce(unpack(columns(*) + 1)) as x",
        "columns(lambda n: n like '%_id' and n <> 'loan_id')", "2 * columns('fee')",
        "unnest({'u': loan_id, 'v': fee})", "unnest(struct_pack(fee, u := 1)) as ignored", "unnest([1, fee]) as x",
    ],
)  # fmt: skip
def test_duckdb_gives_the_same_names(items):
    sql = f"select {items} from {WIDE}"
    names = [column[0] for column in databases(1)[0].execute(sql).description]
    assert [column.name for column in analysed(sql).columns] == names


# Each output with the columns that its value comes from.
@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("duckdb", "select s.*, s.p as x from (select {'p': a, 'q': b} as s from t)", "p:a q:b x:a"),
        ("duckdb", "select unnest(payload) from log", "*:payload"),
        ("duckdb", "select columns('(.*)_id') as '\\1_key' from log", "*:*"),
        ("postgres", "select (t).b, (select max(a) as top from u), case when a > 1 then b end from t", "b:b top:a case:a,b"),
        ("postgres", "select q.a from t, u join v using (a) as q", "a:a"),
        ("postgres", "select x, y from t, rows from (unnest(a), generate_series(1, b)) q(x, y)", "x:a y:b"),
        ("clickhouse", "select * except '^[ab]' from t", "c:c"),
        ("clickhouse", "select * apply(sum) from t", "*:a,b,c"),
        ("trino", "select t.* as (x, y, z) from t", "x:a y:b z:c"),
        ("trino", "select x, y from t cross join unnest(array[row(a, b), row(a, c)]) q(x, y)", "x:a y:b,c"),
        ("databricks", "select inline(array(struct(a, b as y))), c:k.m from t", "a:a y:b m:c"),
        ("databricks", "select stack(2, 'a', a, 'b', b) from t", "col0: col1:a,b"),
        ("databricks", "select n, x from t lateral view stack(2, 'a', a, 'b', b) q as n, x", "n: x:a,b"),
        ("databricks", "select explode(split(a, ',')) from t", "col:a"),
        ("databricks", "select explode(tags) from log", "*:tags"),
        ("bigquery", "select e.n, x from t, unnest([struct('a' as n, a as x), ('b', b)]) e", "n: x:a,b"),
        ("bigquery", "select as value struct(a, b as y) from t", "a:a y:b"),
        ("snowflake", "select identifier('t.a') from t", "a:a"),
        ("redshift", "select x, k from t as t, unpivot t.a as x at k", "x:a k:a"),
        ("redshift", "select a, approximate count(distinct b) as n from t group by a", "a:a n:b"),
    ],
)  # fmt: skip
def test_names_and_sources(dialect, sql, expected):
    analysis = analysed(sql, dialect)
    found = [f"{column.name}:{','.join(sorted(s.column for s in column.sources))}" for column in analysis.columns]
    assert (found, analysis.problems) == (expected.split(), [])


@pytest.mark.parametrize("items", ["columns(lambda n: len(n) > 3)", "* like 'FEE'"])
def test_a_pattern_that_cannot_be_followed_is_an_error(items):
    with pytest.raises(SqlError, match="cannot tell which columns"):
        analysed(f"select {items} from {WIDE}")
