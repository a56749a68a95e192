"""How much a formula gives away of a column, and what stops it."""

import itertools
import random

import duckdb
import pytest

from konstruct.core.sql import summary
from konstruct.core.sql.dialects import dialect_named
from konstruct.core.sql.disclosure import Clarity, reads_of
from konstruct.core.sql.records import Shape

COLUMNS = dict.fromkeys(["id", "town", "pay"])
BY_TOWN = "select town, sum(pay) as total, count(*) as n from staff group by town"


def shown(sql, sanitisers=(), k=10, dialect="duckdb"):
    """The clearest that the last output shows of `pay`, or what stops every read of it."""
    analysis = summary.analyse_query(sql, dialect_named(dialect), lambda parts: Shape(parts[-1], parts[-1], COLUMNS))
    reads = [read for read in reads_of(analysis.terms, sanitisers, k)[-1] if read.column == "pay"]
    return max((read.clarity for read in reads if not read.stopped_by), default=reads[0].stopped_by)


@pytest.mark.parametrize(
    ("formula", "clarity"),
    [
        ("pay", Clarity.COPIED),
        ("lower(trim(cast(pay as text)))", Clarity.TIDIED),
        ("pay || town", Clarity.TRANSFORMED),
        ("lag(pay) over (order by id)", Clarity.TRANSFORMED),
        ("to_json(staff)", Clarity.TRANSFORMED),
        ("st_geohash(pay)", Clarity.TRANSFORMED),
        ("md5(town) || pay", Clarity.TRANSFORMED),
        ("coalesce(md5(pay), pay)", Clarity.TIDIED),
        ("(select max(pay) from staff)", Clarity.TRANSFORMED),
        ("pay is null", Clarity.HINTED),
        ("pay between 1 and 2", Clarity.HINTED),
        ("case when pay > 5 then 'high' end", Clarity.HINTED),
        ("row_number() over (order by pay)", Clarity.HINTED),
        ("count(distinct pay)", Clarity.HINTED),
        ("md5(coalesce(cast(pay as text), '') || town)", Clarity.HASHED),
        ("upper(to_hex(sha256(pay)))", Clarity.HASHED),
        ("hash(pay) % 10", Clarity.HASHED),
    ],
)
def test_clarity(formula, clarity):
    assert shown(f"select {formula} from staff") == clarity


@pytest.mark.parametrize(
    "dialect", ["snowflake", "bigquery", "postgres", "databricks", "trino", "clickhouse", "redshift"]
)
@pytest.mark.parametrize(
    "call", ["md5(pay)", "sha1(pay)", "sha2(pay, 256)", "sha256(pay)", "to_hex(md5(pay))", "farm_fingerprint(pay)"]
)
def test_a_hash_is_one_in_every_dialect(dialect, call):
    assert shown(f"select {call} from staff", dialect=dialect) == Clarity.HASHED


@pytest.mark.parametrize(
    ("formula", "named", "result"),
    [
        ("tokenise(upper(pay))", "Tokenise", "a sanitiser (TOKENISE)"),
        ("vault.tokenise(pay) || town", "tokenise", "a sanitiser (TOKENISE)"),
        ("vault.tokenise(pay)", "vault.tokenise", "a sanitiser (VAULT.TOKENISE)"),
        ("md5(pay)", "md5", "a sanitiser (MD5)"),
        ("other.tokenise(pay)", "vault.tokenise", Clarity.TRANSFORMED),
        ("detokenise(pay)", "tokenise", Clarity.TRANSFORMED),
        ("tokenise(pay) || pay", "tokenise", Clarity.TRANSFORMED),
    ],
)
def test_sanitisers(formula, named, result):
    assert shown(f"select {formula} from staff", [named]) == result


@pytest.mark.parametrize(
    "sql",
    [
        "select sum(pay) from staff group by town having count(*) >= 10",
        "select sum(pay) from staff group by town having 9 < count(id) and town <> ''",
        "select sum(pay) from staff group by town having not count(*) < 10",
        "select count(*) as n, sum(pay) / 2 from staff group by town having n between 10 and 99",
        "select sum(pay) from staff group by rollup (town) having count(*) >= 10",
        "select sum(case when pay > 5 then 1 end) from staff group by town having count(*) >= 10",
        "select case when count(*) >= 10 then sum(pay) end from staff group by town",
        "select case when count(*) < 10 then null else sum(pay) end from staff group by town",
        f"with g as ({BY_TOWN}) select total from g where n >= 10",
        f"with g as ({BY_TOWN}) select distinct total from g where n >= 10 limit 3",
        f"with g as ({BY_TOWN} having n >= 10) select max(total) from g",
        f"with g as ({BY_TOWN}) select g.total from towns left join g on g.town = towns.town and g.n >= 10",
        f"with g as ({BY_TOWN}) select b.total from g a join g b on a.town < b.town where b.n >= 10",
        f"select total from ({BY_TOWN} having n >= 10) union all select 0",
        "select (select sum(pay) from staff having count(*) >= 10)",
    ],
)
def test_large_groups_stop_it(sql):
    assert shown(sql) == "SUM over groups of at least 10 rows"


def test_distinct_keys_are_named():
    sql = "select avg(pay) from staff group by town having count(distinct id) > 19"
    assert shown(sql) == "AVG over groups of at least 20 distinct keys"
    assert shown(sql, k=21) == Clarity.TRANSFORMED


@pytest.mark.parametrize(
    "sql",
    [
        "select sum(pay) from staff",
        "select sum(pay) from staff group by town having count(*) >= 9",
        "select sum(pay) from staff group by town having count(*) <= 10",
        "select sum(pay) from staff group by town having count(*) >= 10 or town = 'Ash'",
        "select sum(pay) from staff group by town having sum(id) >= 10",
        "select pay from staff group by pay having count(*) >= 10",
        "select max(pay) from staff group by town having count(*) >= 10",
        "select string_agg(pay, ',') from staff group by town having count(*) >= 10",
        "select sum(pay) filter (where id = 7) from staff group by town having count(*) >= 10",
        "select sum(case when id = 7 then pay end) from staff group by town having count(*) >= 10",
        "select sum(pay * (id = 7)::int) from staff group by town having count(*) >= 10",
        "select case when count(*) >= 10 then 0 else sum(pay) end from staff group by town",
        "select lag(sum(pay)) over (order by town) from staff group by town qualify count(*) >= 10",
        f"with g as ({BY_TOWN}) select g.total from g left join towns on g.town = towns.town and g.n >= 10",
        f"with g as ({BY_TOWN}) select g.total from g full join towns on g.town = towns.town and g.n >= 10",
        f"with g as ({BY_TOWN}) select a.total from g a join g b on a.town < b.town where b.n >= 10",
        f"with g as ({BY_TOWN}) select b.total from g a join g b on a.town < b.town where a.n >= 10",
        f"with g as ({BY_TOWN}) select total from g where n >= 10 union all select total from g",
        f"with g as ({BY_TOWN}) select (select max(total) from g) from g where n >= 10",
        f"with g as ({BY_TOWN}) select total from g where exists (select 1 from g where n >= 10)",
    ],
)
def test_what_does_not_stop_it(sql):
    assert isinstance(shown(sql), Clarity)


def test_what_is_stopped_never_shows_a_small_group():
    """DuckDB judges: the pay of a town's only employee must not change a result that counts as stopped."""
    conditions = ["true", "a.n >= 3", "b.n >= 3", "a.n > 1", "a.n >= 3 or b.n >= 3", "not (a.n < 3 or b.n < 3)"]
    values = ["a.total", "b.total", "sum(a.total) over ()", "if(a.n >= 3, a.total, null)", "if(b.n < 3, 0, a.total)"]
    shapes = list(itertools.product(values, ["", "left", "right", "full"], conditions, conditions))
    connection, stopped = duckdb.connect(), 0
    connection.execute("create table staff as select range as id, least(range // 4, 2) as town, 1 as pay from range(9)")
    for value, side, on, where in random.Random(7).sample(shapes, 250):
        sql = f"with g as ({BY_TOWN}) select {value} from g a {side} join g b on a.town <> b.town and ({on}) where {where}"
        if isinstance(shown(sql, k=3), str):
            stopped += 1
            before = connection.execute(f"{sql} order by 1").fetchall()
            connection.execute("update staff set pay = pay + 100 where id = 8")
            assert connection.execute(f"{sql} order by 1").fetchall() == before, sql
    assert stopped > 50
