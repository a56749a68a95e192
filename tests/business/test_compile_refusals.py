"""What the compiler will not write, beside the nearest thing that it will."""

import pytest

from konstruct.semantics.declared import DBT, Declared, DeclaredKey
from konstruct.semantics.ontology import mark
from tests.business.star import CUSTOMERS, SALES, flat, grouped, measure, run, total, write_star
from tests.data.conftest import duck  # noqa: F401

# ruff: noqa: F811

LINK = "sales.customer_id = customers.customer_id"
UNTESTED = ("{name: customer_id, data_tests: [unique]}", "{name: customer_id}")


@pytest.fixture
def star(repo):
    return write_star(repo)


def refusal(compiled):
    assert (compiled.sql, compiled.compiled, compiled.confidence) == (None, False, None)
    (only,) = compiled.refused
    return only


def test_bad_input_is_refused_by_name(star):
    sales = "  - name: sales\n    columns:\n"
    star.edit("seeds/keys.yml", sales, sales + "      - {name: amount, data_type: integer}\n").graph()
    project = star.project
    conditions = {
        "amount > 1; drop table sales": "several statements",
        "amount in (select 1)": "subquery",
        "exists (from sales)": "subquery",
        "true union select 1": "subquery",
        "sum(amount) > 1": "aggregate",
        "kahan_sum(amount) > 1": "aggregate",
        "row_number() over () = 1": "window",
        "amount > 1 -- and tier = 'gold'": "comment",
        "amount > 1 /* x": "never closed",
        "amount > 1) or (true": "does not parse",
        "amount > 1 order by 1": "condition",
        "amount > 1, true": "condition",
        "amount > ?": "parameter",
        "unnest([true, true])": "makes rows",
        "amount + 1": "not true or false",
        "amount": "not true or false",
        " ": "empty",
        "(" * 300 + "true" + ")" * 300: "nested",
        "amount" + "::int" * 5000 + " > 1": "nested",
        "1" * 100_001: "limit",
        "teir = 'gold'": "Did you mean tier",
        "custmer.tier = 'gold'": "Did you mean customer",
    }
    for text, reason in conditions.items():
        found = refusal(project.compile_metric("Takings", where=[text]))
        assert found.item == text and reason in found.reason, text[:50]
    others = [
        ({"by": ["customer.teir"]}, "Did you mean tier"),
        ({"by": ["sold_on:moth"]}, "Use month"),
        ({"by": ["amount:month"]}, "not a date"),
        ({"by": [""]}, "names nothing"),
        ({"by": ["status"]}, "sale.status or customer.status"),
        ({"time": "sold"}, "Did you mean sold_on"),
        ({"since": "2024-02-30"}, "since is '2024-02-30'"),
        ({"until": "20240101"}, "YYYY-MM-DD"),
        ({"since": "2024-01-01", "until": "2024-01-01"}, "empty"),
        ({"dialect": "postgress"}, "Did you mean postgres"),
        ({"dialect": "duckdb, version=1"}, "not a SQL dialect"),
        ({"where": ["true"] * 201}, "limit of 200"),
    ]
    for asked, reason in others:
        assert reason in refusal(project.compile_metric("Takings", **asked)).reason, asked
    assert "Set time to sale.sold_on" in refusal(project.compile_metric("Northern units", by=["month"])).reason
    assert "Net takings or Takings" in refusal(project.compile_metric("sales.amount")).reason
    assert len(project.compile_metric("Takings", by=["a", "b"], where=["c"], since="d", dialect="e").refused) == 5


def test_a_join_that_fans_out(star):
    star.graph()
    for asked in ({"by": ["line"]}, {"by": ["quantity"]}, {"where": ["line.quantity > 1"]}):
        assert refusal(star.project.compile_metric("Takings", **asked)).link == "lines.sale_id = sales.sale_id"


def test_a_key_must_be_shown_unique(star):
    star.edit("seeds/keys.yml", *UNTESTED).graph()
    project = star.project
    assert refusal(project.compile_metric("Takings", by=["tier"])).link == LINK
    Declared([DeclaredKey(["seed.p.customers#customer_id"], "the primary entity", DBT)]).keep_in(project.graph)
    assert "is unique" in refusal(project.compile_metric("Takings", by=["tier"])).reason
    mark(project.graph, [{"column": "customers.customer_id", "state": "confirmed"}], [])
    facts = {fact.kind: fact for fact in project.compile_metric("Takings", by=["tier"]).facts}
    assert (facts["key"].confidence, facts["key"].check, facts["relationship"].name) == ("verified", "confirmed", LINK)


@pytest.mark.parametrize(
    ("adapter", "config", "sql", "is_joined"),
    [
        ("duckdb", "{materialized: table, contract: {enforced: true}}", "", True),
        ("snowflake", "{materialized: table, contract: {enforced: true}}", "", False),
        ("duckdb", "{materialized: view, contract: {enforced: true}}", "", False),
        ("duckdb", "{materialized: table}", "", False),
        ("duckdb", "{}", "qualify row_number() over (partition by member_id order by town) = 1", True),
    ],
)
def test_a_constraint_counts_only_where_it_is_enforced(repo, adapter, config, sql, is_joined):
    repo.edit("profiles.yml", "type: duckdb", f"type: {adapter}").write({"definitions.yml": "version: 1\nterms:\n"})
    key = "{name: member_id, data_type: int, constraints: [{type: primary_key}]}"
    link = "{name: member_id, data_tests: [{relationships: {to: ref('people'), field: member_id}}]}"
    properties = (
        f"models: [{{name: base, config: {config}, columns: [{key}]}}]\nseeds: [{{name: loans, columns: [{link}]}}]"
    )
    repo.models(base=f"select * from @members {sql}", people="select * from @base").write({"models/m.yml": properties})
    assert measure(repo, "loans.fee").compile_metric("It", by=["people.town"]).compiled is is_joined


def test_never_past_a_failed_check(star, duck):
    duck.build(star).project.verify(warehouse=duck.address)
    for by in ("tier", "customer", "zone"):
        found = refusal(star.project.compile_metric("Takings", by=[by]))
        assert "failed" in found.reason and found.link == LINK
    assert star.project.compile_metric("Takings", by=["customer_id"]).compiled
    duck.run("delete from sales where customer_id = 77")
    star.project.verify(warehouse=duck.address)
    (hop,) = star.project.compile_metric("Takings", by=["tier"]).path
    assert (hop.confidence, hop.check) == ("verified", "confirmed")
    duck.run("insert into sales select * from sales limit 1")
    star.project.verify(warehouse=duck.address)
    assert "did not confirm sales.sale_id" in refusal(star.project.compile_metric("Takings")).reason


def test_several_ways_to_an_entity(star, duck):
    def refers(column, table, key):
        return f"{{name: {column}, data_tests: [{{relationships: {{to: ref('{table}'), field: {key}}}}}]}}"

    columns = ", ".join(refers(name, "customers", "customer_id") for name in ("giver_id", "taker_id"))
    shipped = f"{refers('customer_id', 'customers', 'customer_id')}, {refers('region_id', 'regions', 'region_id')}"
    star.models(
        gifts="select customer_id as giver_id, sale_id % 10 as taker_id, amount from @sales",
        parcels="select customer_id, sale_id % 5 as region_id, amount from @sales",
    ).write(
        {"models/m.yml": f"models: [{{name: gifts, columns: [{columns}]}}, {{name: parcels, columns: [{shipped}]}}]"}
    )
    measure(duck.build(star), "parcels.amount", name="Shipped")
    project = measure(star, "gifts.amount")
    for by in ("customer", "tier", "region.zone"):
        reason = refusal(project.compile_metric("It", by=[by])).reason
        assert "giver_id" in reason and "taker_id" in reason
    tiers = {row["customer_id"]: row["tier"] for row in CUSTOMERS}
    rows = [{"a": tiers.get(row["customer_id"]), "b": tiers.get(row["sale_id"] % 10), **row} for row in SALES]
    compiled = project.compile_metric("It", by=["giver_id.tier", "taker.tier"])
    assert run(duck, compiled) == grouped(rows, "ab", lambda rows: total(row["amount"] for row in rows))
    compiled = project.compile_metric("Shipped", by=["region.zone"])
    assert len(compiled.path) == 1 and any("customer_id.region_id" in flag for flag in compiled.flags)
    assert len(project.compile_metric("Shipped", by=["customer.region.zone"]).path) == 2


def test_a_property_with_two_formulas(star):
    star.models(dim_customers="select customer_id, upper(tier) as tier from @customers").graph()
    assert "dim_customers.tier" in refusal(star.project.compile_metric("Takings", by=["customer.tier"])).reason
    assert "dim_customers.tier" in star.project.compile_metric("Takings", by=["dim_customers.tier"]).sql


def test_a_report_that_carries_a_reference(star, duck):
    star.models(
        daily="select customer_id, sold_on::date as sold_on, sum(amount) as paid, avg(amount) as mean from @sales group by 1, 2"
    )
    measure(duck.build(star), "daily.mean", name="Mean")
    project = measure(star, "daily.paid")
    compiled = project.compile_metric("It", by=["zone", "week"])
    rows = [flat("sales", row) for row in SALES]
    assert run(duck, compiled) == grouped(rows, ["region.zone", "week"], lambda r: total(x["sale.amount"] for x in r))
    assert compiled.confidence == "inferred"
    assert project.compile_metric("Mean", by=["customer", "day"]).aggregation == "none"
    assert "does not add up" in refusal(project.compile_metric("Mean", by=["customer", "month"])).reason


PER_SALE = "(select sale_id, sum(quantity) as n from @lines group by 1)"
ADDS = [
    f"select t.n as x from @sales s left join {PER_SALE} t using (sale_id)",
    f"select case when s.status = 'paid' then coalesce(t.n, 0) else 0 end as x from @sales s left join {PER_SALE} t using (sale_id)",
    "select s.amount as x from @sales s left join @customers c using (customer_id)",
    "select l.quantity * s.amount as x from @lines l join @sales s using (sale_id)",
    "select s.sale_id, s.amount as x, count(*) as n from @sales s join @lines l using (sale_id) group by 1, 2",
    "select s.amount as x from @sales s where exists (select 1 from @lines l where l.sale_id = s.sale_id)",
    "select s.amount as x from @sales s join @sales t on t.sale_id = s.customer_id",
    "select amount as x from @sales union all select quantity from @lines",
    "select distinct sale_id, amount as x from @wide",
    "select sale_id, amount as x from @wide qualify row_number() over (partition by sale_id order by line_id) = 1",
]
COPIED = [
    "select amount as x from @wide",
    "select s.amount as x from @sales s join @sold n using (sale_id)",
    "select s.amount as x from @sales s join (select distinct status, tier from @customers) c using (status)",
    "select s.amount as x from @sales s cross join @regions",
    "select quantity + amount as x from @wide",
    "select s.amount as x from @sales s left join @lines l using (sale_id)",
    "select s.amount as x from @sales s full join @lines l on l.sale_id = s.sale_id",
    f"select coalesce(t.n, 0) as x from @lines l left join {PER_SALE} t using (sale_id)",
    "select t.amount as x from @sales s join @sales t on t.sale_id = s.customer_id",
    "select quantity, sum(amount) as x from @wide group by 1",
    "select t.x from @sales, (select sum(quantity) as x from @lines) t",
    "select sale_id, (select sum(quantity) from @lines) as x from @sales",
    "select amount as x, unnest([1, 2]) as n from @sales",
    "select s.amount as x from @sales s, unnest([1, 2]) as u(n)",
    "select status, sum(amount) as x from @sales group by rollup (status)",
    "select quantity as x from @lines union all select amount from @wide",
]
UNSURE = [
    "select s.amount as x from @sales s join @noted n using (sale_id)",
    "select s.amount as x from @sales s left join (select zone from @regions) r on r.zone = s.status",
    "select s.amount as x from @sales s join @customers c on c.customer_id <= s.customer_id",
    "select s.amount as x from @sales s join @numbered l on l.sale_id = s.sale_id and l.place = 1",
]
NOT_ADDITIVE = [
    "select status, count(distinct customer_id) as x from @sales group by 1",
    "select status, max(amount) as x from @sales group by 1",
    "select sum(amount) over (partition by customer_id) as x from @sales",
    "select amount / sale_id as x from @sales",
    "select cast(status as text) as x from @sales",
]


def test_what_may_be_added_up(star):
    cases = [*ADDS, *COPIED, *UNSURE, *NOT_ADDITIVE]
    star.models(noted="select s.sale_id from @sales s join (select zone from @regions) r on r.zone = s.status")
    star.models(sold="select s.sale_id from @sales s join @lines l using (sale_id)")
    star.models(numbered="select *, row_number() over (partition by sale_id order by line_id) as place from @lines")
    star.models(wide="select l.line_id, l.sale_id, l.quantity, s.amount from @lines l join @sales s using (sale_id)")
    star.models(**{f"m{n}": sql for n, sql in enumerate(cases)}, prices="select amount as unit_price from @sales")
    star.append(
        "definitions.yml", "".join(f"  - {{name: M{n}, kind: measure, columns: [m{n}.x]}}\n" for n in range(len(cases)))
    )
    project = measure(star, "prices.unit_price")
    assert "means nothing" in refusal(project.compile_metric("It")).reason
    found = {}
    for n, sql in enumerate(cases):
        compiled = project.compile_metric(f"M{n}")
        is_sure = not any("once" in flag for flag in compiled.flags)
        found[sql] = is_sure if compiled.compiled else "copied" if "another grain" in refusal(compiled).reason else "no"
    shown = dict.fromkeys(ADDS, True) | dict.fromkeys(UNSURE, False)
    assert found == shown | dict.fromkeys(COPIED, "copied") | dict.fromkeys(NOT_ADDITIVE, "no")
    assert "sale_id" in refusal(project.compile_metric(f"M{len(ADDS)}")).link


PAID = "status <> 'void'"
BY_CUSTOMER = "select c.customer_id, t.x from @customers c left join ({}) t using (customer_id)"
APPLIED = [
    f"select customer_id, sum(amount) as x from @sales where {PAID} and amount > 0 group by 1",
    "select customer_id, sum(amount) as x from @kept group by 1",
    "select customer_id, count(*) as x from @kept group by 1",
    f"select customer_id, sum(amount) filter (where {PAID}) as x from @sales group by 1",
    f"select customer_id, sum(case when {PAID} then amount else 0 end) as x from @sales group by 1",
    "select s.customer_id, sum(l.quantity) as x from @lines l join @kept s using (sale_id) group by 1",
    f"select c.customer_id, sum(s.amount) as x from @customers c left join @sales s on s.customer_id = c.customer_id and s.{PAID} group by 1",
]
NOT_APPLIED = [
    "select customer_id, sum(amount) as x from @sales group by 1",
    f"select customer_id, sum(amount) as x from @sales where {PAID} or amount > 0 group by 1",
    f"select customer_id, count(case when {PAID} then 1 else 0 end) as x from @sales group by 1",
    "select s.customer_id, sum(l.quantity) as x from @lines l left join @kept s using (sale_id) group by 1",
    "select customer_id, sum(amount) as x from @sales where customer_id in (select customer_id from @kept) group by 1",
    "select customer_id, sum(amount) as x from (select * from @kept union all select * from @sales) group by 1",
    f"select s.customer_id, sum(s.amount) as x from @sales s join @sales t on t.sale_id = s.customer_id where t.{PAID} group by 1",
    "select a.* from (select customer_id, sum(amount) as x from @sales group by 1) a join (select distinct customer_id from @kept) b using (customer_id)",
    f"select customer_id, sum(amount) filter (where {PAID}) + sum(amount) as x from @sales group by 1",
]


def test_a_filter_that_only_the_columns_sql_can_apply(star):
    cases = [*APPLIED, *NOT_APPLIED]
    star.models(
        kept=f"select * from @sales where {PAID}", **{f"m{n}": BY_CUSTOMER.format(s) for n, s in enumerate(cases)}
    )
    terms = (
        f'  - {{name: M{n}, kind: measure, columns: [m{n}.x], filters: ["sales.{PAID}"]}}\n' for n in range(len(cases))
    )
    star.append("definitions.yml", "".join(terms))
    project = measure(star, "sales.amount", "sales.gone > 0")
    assert "no column sales.gone" in refusal(project.compile_metric("It")).reason
    results = [project.compile_metric(f"M{n}", by=["customer"]) for n in range(len(cases))]
    assert [sql for sql, result in zip(cases, results, strict=True) if result.compiled] == APPLIED
    assert [(each.applied, each.by) for result in results[:2] for each in result.filters] == [
        (None, "m0"),
        (None, "kept"),
    ]
    assert results[0].confidence == "inferred" and refusal(results[-1]).item == f"sales.{PAID}"
