"""What `check-sql` is given, and what it gives back."""

# ruff: noqa: F811

import json

import pytest
from typer.testing import CliRunner

from konstruct import KonstructError
from konstruct.analysis.checksql import MOST_CHARACTERS
from konstruct.interfaces.cli import app
from tests.business.sql_checks import store, store_in  # noqa: F401
from tests.repo import Repo

WRONG = "select sum(amount) as revenue\r\nfrom orders"


@pytest.mark.parametrize(
    ("sql", "rule"),
    [
        ("", "unchecked"),
        (" ;; -- nothing", "unchecked"),
        ("set x = 1", "unchecked"),
        ("select from where", "unparsed"),
        ("select 'open", "unparsed"),
        ("hello there", "unparsed"),
        ("select " + "(" * 5000 + "1" + ")" * 5000, "unparsed"),
        ("select 1; select (", "unparsed"),
        ("delete from orders", "unchecked"),
        ("drop table orders; select 1", "unchecked"),
        ("drop schema main cascade; select 1", "unchecked"),
        ("select * from read_csv('orders.csv')", "unchecked"),
        (
            "create table t as from good_orders; insert into t from orders; select sum(amount) revenue from t",
            "unchecked",
        ),
        ("create table t as from good_orders; drop table t; select sum(amount) revenue from t", "unknown-relation"),
        ("{% if x %} select 1 {% endif %}", "unchecked"),
        ("select {{ var('x') }}", "unchecked"),
        ("select '{{ var('x') }}'", "unchecked"),
        ("select 1 from {{ ref('orders'", "unchecked"),
        ("select order_id from orders, payments", "unchecked"),
        ("select sum(order_id) from orders, payments", "unchecked"),
        ("select day, count(*) from orders", "unchecked"),
        ("select x from web.clicks, web.views", "unchecked"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_analysed_never_passes(store, sql, rule):
    result = store.check(sql)
    assert [finding.rule for finding in result.findings] == [rule]
    assert (result.checked, result.passed, result.failed()) == (False, False, True)


def test_a_script_may_drop_its_own_tables_and_be_made_of_files_with_boms(store):
    assert (
        store.found("\ufeffdrop table if exists t; create table t as select 1 x;\r\n\ufefffrom t; drop table t") == []
    )


def test_corrected_sql_is_shown_without_carriage_returns(store):
    assert "revenue\nfrom orders\nwhere" in store.check(WRONG).markdown()


def test_snowflake_scripts(tmp_path):
    repo = store_in(Repo.create(tmp_path / "repo")).edit(
        "profiles.yml", "duckdb, path: p.duckdb", "snowflake, schema: s"
    )
    repo.graph()
    for sql in (
        "alter session set query_tag = 'x'; select 1",
        "select $$ {{ x }} $$, 'it\\'s' // it's\nfrom {{ ref('orders') }}",
        "select seq4() from table(generator(rowcount => 10))",
    ):
        assert repo.project.check_sql(sql).findings == []
    for source in ("identifier('orders')", "table(result_scan(last_query_id()))", "@stage"):
        assert not repo.project.check_sql(f"select * from {source}").passed


def test_long_sql_is_refused(store):
    with pytest.raises(KonstructError, match="500,000 characters"):
        store.check("select 1" + " " * MOST_CHARACTERS)


def test_ctes_that_double_at_each_step_end(store):
    steps = [f"c{n + 1} as (select a.* from c{n} a join c{n} b using (order_id))" for n in range(9)]
    sql = f"with c0 as (select order_id, amount from orders), {', '.join(steps)} select sum(amount) revenue from c9"
    assert store.found(sql) == [("info", "unchecked")]


def test_the_command_takes_sql_a_file_or_stdin(store, tmp_path):
    def run(*args, **options):
        return CliRunner().invoke(app, ["check-sql", *args, "-C", str(store.repo.root)], **options)

    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / f"{encoding}.sql").write_bytes(WRONG.encode(encoding))
    runs = [run(WRONG, "--json"), run("--json", input=WRONG), run("-", "--json", input=WRONG)]
    for done in runs + [run(str(path), "--json") for path in tmp_path.glob("*.sql")]:
        data = json.loads(done.stdout)
        assert (done.exit_code, data["passed"], data["checked"]) == (1, False, True)
        assert data["corrected"] == f"{WRONG}\r\nwhere status <> 'returned'"
    retired = "select old_gross from orders"
    assert [run(retired).exit_code, run(retired, "--strict").exit_code, run(input="").exit_code] == [0, 1, 1]
    assert "There is no file my query.sql" in run("my query.sql").stderr
    for bad in (b"select '\xe9'", "é" * (5 * MOST_CHARACTERS)):
        assert run(input=bad).exit_code == 2
    page = run('select "<img src=x>" from orders', "--format", "markdown").stdout
    assert page.startswith("## **Not checked in full") and " <img" not in page


def test_on_the_example_shop(shop):
    shop.graph()
    result = shop.project.check_sql("select region, sum(amount) as net_sales from orders group by 1")
    assert ([f.rule for f in result.findings], result.passed) == (["unknown-column", "missing-filter"], False)
    assert shop.project.check_sql("select sum(amount) from orders").terms == ["Order amount"]
