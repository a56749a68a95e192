"""Filters, formulas and names in checked SQL. DuckDB says whether a query is right."""

# ruff: noqa: F811

import pytest

from konstruct import Project
from konstruct.analysis.checksql import check_sql
from konstruct.semantics.declared import Declared, DeclaredMetric
from tests.business.sql_checks import TERMS, store, store_in  # noqa: F401
from tests.repo import Repo

# Worked out from the seeds: orders 1, 2, 6 and 7; every order but the test; the same, less refunds.
REVENUE, LIFETIME, KEPT = 33, 45, 35
GOOD = "status <> 'returned'"


@pytest.mark.parametrize(
    ("sql", "answer"),
    [
        (f"select sum(amount) as revenue from orders where {GOOD}", REVENUE),
        ("select sum(amount) as total_revenue from orders where status in ('paid', 'shipped')", REVENUE),
        ("select sum(amount) as sales from orders where status = 'paid' or status like 'sh%'", REVENUE),
        ("select sum(amount) as revenue from orders where not lower(status) = 'returned'", REVENUE),
        ("select sum(amount) as revenue from orders where status not in ('returned', 'lost')", REVENUE),
        ("select sum(amount) as revenue from good_orders", REVENUE),
        (f"with o as (select amount from orders where {GOOD}) select sum(amount) as revenue from o", REVENUE),
        (f"select sum(case when {GOOD} then amount else 0 end) as revenue from orders", REVENUE),
        (f"select sum(amount) filter (where {GOOD}) as revenue from orders", REVENUE),
        (f"select round(coalesce(sum(if({GOOD}, amount, null)), 0), 2) as revenue from orders", REVENUE),
        (
            f"select sum(o.amount) as revenue from customers c left join orders o on o.customer_id = c.customer_id and {GOOD}",
            20,
        ),
        (f"select sum(cents) * 0.01 as revenue from raw_orders where {GOOD} and is_test = false", REVENUE),
        (f"select sum(x) as revenue from (select day, sum(amount) x from orders where {GOOD} group by 1)", REVENUE),
        (f"select (select sum(amount) from orders where {GOOD}) as revenue", REVENUE),
        (
            f"select sum(amount) as revenue from orders where order_id in (select id from raw_orders where {GOOD})",
            REVENUE,
        ),
        (
            "select sum(amount) as revenue from orders o where exists (from good_orders g where g.order_id = o.order_id)",
            REVENUE,
        ),
        (f"select sum(o.amount) as revenue from orders o join stg_orders s using (order_id) where s.{GOOD}", REVENUE),
        (f"select sum(case when day >= '2025-01-01' and {GOOD} then amount end) as revenue from orders", REVENUE),
        (
            "select sum(amount) as revenue from (select amount from orders where status = 'paid'"
            " union all select amount from orders where status = 'shipped')",
            REVENUE,
        ),
        ("select round(sum(amount))::int as revenue from good_orders", REVENUE),
        ("select sum(sum(amount)) over (order by day) as revenue from good_orders group by day", 20),
        ("select max(lifetime_value) ltv from customer_totals join orders using (customer_id) group by customer_id", 2),
        ("select sum(lifetime_value) as ltv from customer_totals", LIFETIME),
        ("select sum(cents / 100) as lifetime_value from raw_orders where not is_test", LIFETIME),
        ("select sum(-coalesce(refund, 0) + amount) as kept from orders", KEPT),
        ("select count(distinct order_id) as orders_placed from orders", 8),
        ("select count(id) as order_count from raw_orders where not is_test", 8),
        ("select sum(1) as orders_placed from orders", 8),
        ("select sum(order_count) as orders_placed from customer_totals", 8),
        ("select sum(amount) / nullif(count(amount), 0) as aov from orders", round(45 / 7, 6)),
        ("select sum(amount) as returned_value from orders where status = 'returned'", 9),
        (
            "select sum(amount) - sum(if(status = 'returned' or status is null, amount, 0)) as revenue from orders",
            REVENUE,
        ),
        (
            "select max(revenue) as best from (select status, sum(amount) revenue from orders group by 1)"
            f" where {GOOD}",
            24,
        ),
        (
            "select revenue from (select status, sum(amount) over (partition by status) revenue from orders)"
            " where status = 'paid'",
            24,
        ),
        (
            "select (select sum(amount) from orders s where s.order_id = o.order_id) revenue from good_orders o",
            10,
        ),
        ("select sum(amount) / count(distinct day) as daily_revenue from good_orders", 11),
        ("select sum(amount) * 2 as revenue_eur from good_orders", 2 * REVENUE),
        ("select count(distinct order_id) as orders_placed from payments join orders using (order_id)", 5),
        ("select sum(amount) as lost from orders where status = 'returned'", 9),
    ],
)
def test_a_correct_query_passes_in_silence(store, sql, answer):
    result = store.check(sql)
    assert (result.findings, result.passed, result.corrected) == ([], True, None)
    assert float(store.rows(sql)[0][0]) == answer


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("select sum(amount) as revenue from orders", [(REVENUE,)]),
        ("select sum(amount) as monthly_revenue_2025 from orders", [(REVENUE,)]),
        ("select sum(amount) as revenue from orders using sample 100 rows", [(REVENUE,)]),
        ("select sum(amount) from main.orders", [(REVENUE,)]),
        ("select sum(amount) as revenue from orders where status <> 'lost'", [(REVENUE,)]),
        (f"select sum(amount) as revenue from orders where {GOOD} or customer_id = 2", [(REVENUE,)]),
        ("select sum(amount) as revenue from orders where status is distinct from 'returned'", [(REVENUE,)]),
        ("select sum(cents) / 100 as revenue from raw_orders", [(REVENUE,)]),
        ("select sum(amount) as ltv from stg_orders", [(LIFETIME,)]),
        ("select sum(amount) as ltv, sum(amount) as revenue, count(*) from orders", [(LIFETIME, REVENUE, 8)]),
        ("select count(*) as orders_placed, max(day)::text from stg_orders", [(8, "2025-02-03")]),
        ("with o as (select amount from orders) select sum(amount) as revenue from o", [(REVENUE,)]),
        ("select sum(amount) as revenue from (select * from (from orders)) q limit 1", [(REVENUE,)]),
        ("select sum(amount) as revenue from (select * from orders) where day is distinct from null", [(REVENUE,)]),
        (
            "with t as (select sum(amount) as s, count(*) as n from orders) select s as revenue, n from t",
            [(REVENUE, 8)],
        ),
        (
            "select month(day), sum(amount) as revenue from orders group by 1 having count(*) > 3 order by 1",
            [(1, 20), (2, 13)],
        ),
        (
            "select region, sum(amount) as revenue from customers left join orders using (customer_id) group by all",
            [("north", 20), ("south", None), ("west", None), (None, None)],
        ),
        (
            f"select sum(o.amount) as revenue from orders o left join stg_orders s on s.order_id = o.order_id and s.{GOOD}",
            [(REVENUE,)],
        ),
        (
            "select sum(amount) as revenue from orders where customer_id in (select customer_id from good_orders)",
            [(29,)],
        ),
        (
            "select 1, sum(amount) as revenue from good_orders union all select 2, sum(amount) from orders",
            [(1, REVENUE), (2, REVENUE)],
        ),
        (
            "select sum(amount) as revenue from (select amount from good_orders where day < '2025-02-01'"
            " union all select amount from orders where day >= '2025-02-01' or status = 'returned')",
            [(REVENUE,)],
        ),
        ("select sum(amount) as revenue from orders join payments using (order_id) where false or true", None),
        ("select sum(amount) as revenue from orders o join payments p on p.order_id = o.order_id", [(29,)]),
    ],
)
def test_a_missing_filter_is_corrected(store, sql, rows):
    result = store.check(sql)
    missing = [finding for finding in result.findings if finding.rule == "missing-filter"]
    assert missing and all(finding.rewrite and finding.evidence for finding in missing)
    again = store.found(result.corrected)
    assert again == ([] if rows else [("error", "fan-out")])
    assert rows is None or store.rows(result.corrected) == rows != store.rows(sql)


def test_a_correction_keeps_every_other_byte(store):
    sql = (
        "\ufeff-- {{ café }}\r\nSELECT  SUM( o.amount ) AS revenue /* ours */\r\n"
        "  FROM {{ ref(\"orders\") }} o -- all\r\n  ORDER BY 1;\r\n\r\nselect sum(amount) sales from {{ ref('orders') }}"
    )
    result = store.check(sql)
    expected = sql.replace(" o --", f" o\r\n  WHERE {GOOD} --") + f" where {GOOD}"
    assert (result.sql, result.corrected, result.statements, result.terms) == (sql, expected, 2, ["Revenue"])
    assert {(f.severity, f.term, f.detail) for f in result.findings} == {("error", "Revenue", f"orders.{GOOD}")}


@pytest.mark.parametrize(
    ("sql", "severity"),
    [
        ("select amount as revenue from orders", "error"),
        ("select sum(amount) as returned_value from good_orders", "warning"),
        (f"select revenue from (select status, sum(amount) over () as revenue from orders) where {GOOD}", "error"),
        (f"select sum(amount) over (partition by customer_id) as revenue from orders qualify {GOOD}", "error"),
        ("select day from (select day, sum(amount) revenue from orders group by 1) order by revenue limit 1", "error"),
        ("select sum(amount) as revenue from orders where status = 'returned'", "error"),
        ("select sum(amount) as before_returns from orders", "warning"),
        ("select sum(lifetime_value) as revenue from customer_totals", "error"),
        (
            "select sum(lifetime_value) as revenue from customer_totals join (select distinct customer_id from good_orders) using (customer_id)",
            "error",
        ),
        ("select sum(amount) as revenue from (select amount from orders order by amount limit 3)", "error"),
        ("with o as (select amount from orders) select sum(amount) as revenue, count(*) from o", "error"),
        ("select sum(cents) / 100 as returned_value from raw_orders where not is_test", "warning"),
    ],
)
def test_a_fix_that_would_change_something_else_is_not_made(store, sql, severity):
    result = store.check(sql)
    assert (store.found(sql), result.corrected) == ([(severity, "missing-filter")], None)


@pytest.mark.parametrize(
    ("sql", "severity", "right"),
    [
        ("select sum(refund) as weekly_revenue from good_orders", "warning", REVENUE),
        ("select sum(amount) as revenue from (select distinct customer_id, amount from good_orders)", "error", REVENUE),
        (
            "select sum(amount) as ltv from (select amount from orders union select amount from orders)",
            "error",
            LIFETIME,
        ),
        ("select sum(average_order) from customer_totals", "warning", round(45 / 7, 6)),
        ("select ltv as x from (select sum(paid) as ltv from payments)", "warning", LIFETIME),
        ("select avg(amount) as revenue from good_orders", "error", REVENUE),
        ("select sum(distinct amount) as revenue from good_orders", "error", REVENUE),
        ("select sum(cents) as ltv from raw_orders where not is_test", "error", LIFETIME),
        ("select sum(paid) as ltv from payments", "error", LIFETIME),
        ("select sum(returned_value) as ltv from customer_totals", "error", LIFETIME),
        ("select sum(amount + coalesce(refund, 0)) as kept from orders", "error", KEPT),
        ("select sum(amount - refund) as kept from orders", "warning", KEPT),
        ("select sum(amount) - sum(refund) + 1 as kept from orders", "error", KEPT),
        ("select count(*) as orders_placed from payments", "error", 8),
        ("select count(distinct customer_id) as orders_placed from orders", "error", 8),
        ("select count(amount) as orders_placed from orders", "warning", 8),
        ("select count(*) as orders_placed from customers left join orders using (customer_id)", "error", 6),
        ("select avg(average_order) as aov from customer_totals", "warning", round(45 / 7, 6)),
        ("select sum(amount) / count(*) as aov from orders", "warning", round(45 / 7, 6)),
    ],
)
def test_a_different_formula(store, sql, severity, right):
    assert store.found(sql) == [(severity, "formula-differs")]
    assert store.rows(sql) != [(right,)]


def test_the_detail_is_the_same_however_the_query_is_spelt(store):
    spelt = ["select avg(o.amount) as sales from good_orders o", "SELECT AVG(amount) revenue FROM main.good_orders"]
    assert {store.check(sql).findings[0].detail for sql in spelt} == {"AVG(raw_orders.cents / 100.0)"}


@pytest.mark.parametrize(
    "sql",
    [
        "select (select sum(amount) from orders) as revenue from good_orders",
        "select (select sum(amount) from orders s where s.customer_id = o.customer_id) revenue from good_orders o",
        f"select sum(a.amount) as revenue from orders a join orders b on b.order_id = a.order_id + 1 where b.{GOOD}",
        f"select sum(amount) as revenue from orders a where exists (from orders where order_id = a.order_id + 1 and {GOOD})",
        "create view v(revenue) as select sum(cents) / 100 from raw_orders where not is_test",
    ],
)
def test_a_filter_on_other_rows_does_not_count(store, sql):
    assert store.found(sql) == [("error", "missing-filter")]
    assert store.found(store.check(sql).corrected) == []


def test_a_retired_term(store):
    for sql in ("select sum(old_gross) from orders", "select old_gross from good_orders", "select 1 gross_takings"):
        (finding,) = store.check(sql).findings
        assert (finding.severity, finding.rule, finding.term) == ("warning", "retired-term", "Gross takings")
        assert "'Revenue' (orders.amount)" in finding.fix
    assert store.found("select * from orders") == []


@pytest.mark.parametrize(
    ("sql", "rule", "meant"),
    [
        ("select amont from orders", "unknown-column", "amount"),
        ("select 1 from orders where region = 'x'", "unknown-column", "customers.region"),
        ("with o as (select day from orders) select status from o", "unknown-column", "each CTE"),
        ("select sum(amount) as revenue from ordrs", "unknown-relation", "orders"),
        ("select 1 from {{ ref('paymnts') }}", "unknown-relation", "payments"),
        ("select 1 from {{ source('web', 'click') }}", "unknown-relation", "web.clicks"),
    ],
)
def test_an_unknown_name_gets_suggestions_and_never_passes(store, sql, rule, meant):
    result = store.check(sql)
    (finding,) = result.findings
    assert (finding.rule, meant in finding.fix, result.passed, result.failed()) == (rule, True, False, True)


def test_relations_go_by_any_of_their_names(store):
    for name in (
        "orders",
        '"p"."main"."orders"',
        "prod.main.ORDERS",
        "{{ref('p', 'orders')}}",
        "{{- ref(\n'orders') }}",
    ):
        assert store.found(f"{{{{ config(a=1) }}}}{{# c #}} select orders.day, '{{{{x}}}}' from {name}") == []
    assert store.found("select clicks.anything from {{ source('web', 'clicks') }}") == []
    assert store.found("select main.orders.day from main.orders") == []
    assert store.found("select day from elsewhere.orders") == [("info", "unknown-relation")]
    assert store.found("with orders as (select 1 as x) select x from orders") == []


def test_a_table_that_the_script_creates_is_followed(store):
    made = "set x = 1; create temp table s.t as select amount from {}; select sum(amount) as revenue from s.t"
    assert store.found(made.format("good_orders")) == []
    assert store.found(made.format("orders")) == [("error", "missing-filter")]


def test_declared_metrics(tmp_path):
    project = store_in(Repo.create(tmp_path / "repo")).project
    project.build()
    (payments,) = project.graph.resolve("payments")
    card = DeclaredMetric("card_takings", "ossie", relation=payments.id, expression="sum(paid)")
    card.conditions = ["payments.method = 'card'"]
    count = DeclaredMetric("attempts", "ossie", relation=payments.id, expression="count(*)")
    ratio = DeclaredMetric("yield", "ossie", expression="a / b", inputs={"a": "card_takings", "b": "attempts"})
    Declared(metrics=[card, count, ratio]).keep_in(project.graph)
    result = project.check_sql("select sum(paid) as card_takings from payments")
    assert result.corrected.endswith("where method = 'card'") and len(result.findings) == 1
    right = "select sum(case when method = 'card' then paid end) / count(*) as yield from payments"
    assert project.check_sql(right).findings == []
    assert [f.rule for f in project.check_sql(right.replace("/", "*")).findings] == ["formula-differs"]


@pytest.fixture(scope="module")
def declared(store):
    graph = Project(store.repo.root).graph
    lines, orders = (graph.resolve(name)[0].id for name in ("lines", "orders"))
    metrics = [
        DeclaredMetric("takings", "ossie", relation=lines, expression="SUM(price)"),
        DeclaredMetric("refunds", "ossie", relation=orders, expression="SUM(refund)"),
        DeclaredMetric("profit", "ossie", expression="a - b", inputs={"a": "takings", "b": "refunds"}),
        DeclaredMetric("big", "ossie", relation=orders, expression="SUM(1)", conditions=["orders.amount >= 9"]),
        DeclaredMetric("middle", "ossie", relation=orders, expression="median(refund)"),
        DeclaredMetric("buyers", "ossie", relation=graph.resolve("customers")[0].id, expression="count(*)"),
        DeclaredMetric("helper", "ossie", relation=orders, expression="SUM(1)", is_part=True),
    ]
    Declared(metrics=metrics).keep_in(graph)
    return lambda sql: [(f.severity, f.rule) for f in check_sql(graph, sql).findings]


@pytest.mark.parametrize(
    ("sql", "rule"),
    [
        ("select sum(price) as takings from lines", None),
        ("select sum(price) as takings from products", "formula-differs"),
        ("select (select sum(price) from lines) - (select sum(refund) from orders) as profit", None),
        ("select count(*) as big from orders where amount >= 9 and amount < 100", None),
        ("select count(*) as big from orders where amount > 9", "formula-differs"),
        ("select count_if(50 <= amount) as big from orders", "formula-differs"),
        ("select quantile_cont(refund, 0.5) as middle from orders", None),
        ("select percentile_cont(0.5) within group (order by refund) as middle from orders", None),
        ("select quantile_disc(refund, 0.5) as middle from orders", "formula-differs"),
        ("select day, count(distinct customer_id) as buyers from orders group by 1", None),
        ("select count(distinct order_id) as buyers from payments", "formula-differs"),
        ("select sum(paid) as helper from payments", None),
    ],
)
def test_the_metrics_of_a_semantic_layer(declared, sql, rule):
    assert declared(sql) == [("warning", rule)] * bool(rule)


def test_a_formula_over_columns_of_unknown_origin_faults_nothing(tmp_path):
    repo = store_in(Repo.create(tmp_path / "repo"))
    sources = "{{ source('web', 'clicks') }} c join {{ source('web', 'views') }} v on c.id = v.id"
    repo.models(traffic=f"select sum(seconds) as dwell from {sources} where is_human").graph()
    sql = "select sum(seconds) as dwell from web.clicks where is_human"
    assert repo.project.check_sql(sql).findings == []
    term = "  - {name: Dwell, definition: d, kind: measure, columns: [traffic.dwell]}\n"
    repo.write({"definitions.yml": TERMS + term}).graph()
    assert [finding.rule for finding in repo.project.check_sql(sql).findings] == ["unchecked"]


def test_a_source_and_the_seed_that_loads_it_are_one_table(tmp_path):
    repo = store_in(Repo.create(tmp_path / "repo")).write(
        {"models/app.yml": "sources: [{name: app, schema: main, tables: [{name: payments}]}]"}
    )
    repo.models(takings="select sum(paid) as all_paid, count(*) as tries from {{ source('app', 'payments') }}").graph()
    graph = repo.project.graph
    for edge in list(graph.in_edges(graph.resolve("app.payments")[0].id, "feeds")):
        graph.remove_edge(edge)
    assert (
        check_sql(graph, "select sum(paid) all_paid, count(payment_id) tries from {{ ref('payments') }}").findings == []
    )
    assert check_sql(graph, "select max(paid) as all_paid from {{ ref('payments') }}").findings != []


def test_whole_number_division_is_another_formula_on_postgres(tmp_path):
    repo = store_in(Repo.create(tmp_path / "repo")).edit(
        "profiles.yml", "duckdb, path: p.duckdb", "postgres, schema: s"
    )
    repo.graph()
    sql = "select sum(cents / {}) as ltv from raw_orders where not is_test"
    assert repo.project.check_sql(sql.format("100.00")).findings == []
    result = repo.project.check_sql(sql.format("100"))
    assert (result.dialect, [finding.rule for finding in result.findings]) == ("postgres", ["formula-differs"])
