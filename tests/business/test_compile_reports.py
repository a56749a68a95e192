"""Metrics on reports and untested models, where keys, types and relationships are mostly not stated."""

import pytest

from tests.business.star import SALES, flat, grouped, run, total, write_star
from tests.business.test_compile_refusals import refusal
from tests.data.conftest import duck  # noqa: F401

# ruff: noqa: F811

ROWS = [flat("sales", row) for row in SALES]
PAID = "sales.status = 'paid'"


@pytest.fixture
def star(repo):
    return write_star(repo)


def takings(rows):
    return total(row["sale.amount"] for row in rows)


def define(repo, **terms):
    """Each term is a column, and then its filters."""
    lines = (
        f"  - {{name: {name}, kind: measure, currency: USD, columns: [{column}], filters: {filters}}}\n"
        for name, (column, *filters) in terms.items()
    )
    repo.write({"definitions.yml": "version: 1\nterms:\n" + "".join(lines)}).graph()
    return repo.project


def test_an_upstream_column_is_read_from_its_copy(star, duck):
    star.write({"seeds/keys.yml": ""}).models(
        renamed="select status as state, sold_on, amount from @sales",
        report="select state, sold_on, sum(amount) as x from @renamed group by 1, 2",
    )
    project = define(duck.build(star), Plain=["renamed.amount", PAID], Summed=["report.x", PAID], All=["report.x"])
    paid = [row for row in ROWS if row["sale.status"] == "paid"]
    for name in ("Plain", "Summed"):
        assert run(duck, project.compile_metric(name, by=["month"])) == grouped(paid, ["month"], takings)
    assert run(duck, project.compile_metric("All", by=["sales.status"])) == grouped(ROWS, ["sale.status"], takings)


def test_a_copy_from_other_rows_does_not_filter_a_total(star):
    last = "select customer_id, status from @sales qualify row_number() over (partition by 1 order by sale_id) = 1"
    totals = "select customer_id, sum(amount) as x from @sales group by 1"
    cases = [
        f"select t.x, l.status from ({totals}) t join ({last}) l using (customer_id)",
        "select t.x, l.status from @totals t join @latest l using (customer_id)",
        "select s.amount as x, t.status from @sales s join @sales t on t.sale_id = s.customer_id",
        "select max(status) as status, sum(amount) as x from @sales group by customer_id",
        "select status, amount as x from @sales union all select status, region_id from @customers",
        "select sale_id, status, sum(amount) over (partition by customer_id) as x from @sales",
    ]
    star.write({"seeds/keys.yml": ""}).models(totals=totals, latest=last, **{f"m{n}": s for n, s in enumerate(cases)})
    project = define(star, **{f"M{n}": [f"m{n}.x", PAID] for n in range(len(cases))})
    for n, sql in enumerate(cases):
        assert PAID in [each.item for each in project.compile_metric(f"M{n}").refused], sql


def test_a_month_is_not_split(star, duck):
    star.models(
        monthly="select date_trunc('month', sold_on) as month, sum(amount) as x from @sales group by 1",
        dated="select sold_on, date_trunc('month', sold_on)::date as month, amount from @sales",
    )
    project = define(duck.build(star), Monthly=["monthly.x"], Dated=["dated.amount"])
    for name, grain in (("Monthly", "month"), ("Monthly", "year"), ("Dated", "month"), ("Dated", "week")):
        assert run(duck, project.compile_metric(name, by=[grain])) == grouped(ROWS, [grain], takings)
    later = [row for row in ROWS if row["day"] and row["day"].year == 2024]
    assert run(duck, project.compile_metric("Monthly", since="2024-01-01")) == [(takings(later),)]
    for asked in ({"by": ["week"]}, {"by": ["month:day"]}, {"since": "2024-01-15"}, {"until": "2024-01-31"}):
        assert "holds whole months" in refusal(project.compile_metric("Monthly", **asked)).reason


def test_totals_that_mislead_over_time_are_flagged(star):
    star.models(
        daily="select sold_on::date as sold_on, status, sum(amount) as balance from @sales group by 1, 2",
        lives="select customer_id, min(sold_on) as first_sale, sum(amount) as x from @sales group by 1",
    )
    project = define(star, Held=["daily.balance"], Life=["lives.x"])
    assert "across time" in project.compile_metric("Held", by=["month"]).flags[0]
    assert not project.compile_metric("Held", by=["day"]).flags
    assert "dated by lives.first_sale" in project.compile_metric("Life", by=["month"]).flags[-1]


def test_a_property_comes_from_a_relation_with_every_row(star, duck):
    link = "      - {name: customer_id, data_tests: [{relationships: {to: ref('customers'), field: customer_id}}]}\n"
    star.edit("seeds/keys.yml", link, "").models(
        dim_customers="select *, region_id + 1 as band from @customers where region_id = 2",
        report="select s.sale_id, c.tier from @sales s join @dim_customers c using (customer_id)",
    )
    duck.build(star).graph()
    for by in ("customer.tier", "tier"):
        assert run(duck, star.project.compile_metric("Takings", by=[by])) == grouped(ROWS, ["customer.tier"], takings)
    assert "may lack rows that customers has" in star.project.compile_metric("Takings", by=["band"]).flags[-1]


def test_a_unique_test_that_only_warns_is_flagged(star):
    star.edit(
        "seeds/keys.yml", "customer_id, data_tests: [unique]", "customer_id, data_tests: [unique: {severity: warn}]"
    )
    star.graph()
    assert "customers.customer_id may repeat" in star.project.compile_metric("Takings", by=["tier"]).flags[0]


def test_more_that_adds_up(star, duck):
    star.models(
        ranked="select *, row_number() over (partition by customer_id order by sale_id) as place from @sales",
        counts="""select status, sum(case when place = 1 then 1 else 0 end) as firsts, sum((place = 1)::int) as ones,
            count(distinct sale_id) as n, count(distinct customer_id) as buyers from @ranked group by 1""",
        people="select customer_id, case when count(*) > 6 then 1 else 0 end as keen from @sales group by 1",
        shop="select amount as total_price, amount as price from @sales",
    )
    columns = ["counts.firsts", "counts.ones", "counts.n", "people.keen", "shop.total_price"]
    terms = {f"M{n}": [column] for n, column in enumerate(columns)}
    project = define(duck.build(star), **terms, Revenue=["shop.price"], Price=["shop.price"], Buyers=["counts.buyers"])
    sizes = [size for _, size in grouped(ROWS, ["customer"], len)]
    answers = [len(sizes), len(sizes), len(ROWS), sum(size > 6 for size in sizes), takings(ROWS), takings(ROWS)]
    assert [run(duck, project.compile_metric(name))[0][0] for name in (*terms, "Revenue")] == answers
    assert not project.compile_metric("Price").compiled and not project.compile_metric("Buyers").compiled
    (firsts,) = project.metric("M0").metrics
    assert (firsts.aggregation, firsts.additive) == ("sum", True)


def test_a_column_that_may_be_text_is_not_proposed(repo):
    names = "coupon_id,duration,duration_in_months,paid,amount_off,balance_transaction"
    repo.write({"seeds/coupons.csv": f"{names}\n1,forever,2,true,5,txn_1\n"})
    repo.write({"seeds/c.yml": "seeds: [{name: coupons, columns: [{name: coupon_id, data_tests: [unique]}]}]"}).graph()
    found = {metric.name for metric in repo.project.metric().metrics if metric.entity == "coupon"}
    assert found == {"Coupon count", "Coupon amount off", "Coupon duration in months"}
