"""Joins in checked SQL. DuckDB says whether rows repeat."""

# ruff: noqa: F811

import random

import pytest

from tests.business.sql_checks import store  # noqa: F401

OP = "orders o join payments p on p.order_id = o.order_id"
PAID = "(select order_id, sum(paid) as paid from payments group by 1)"
DAYS = "generate_series(date '2025-01-01', date '2025-03-01', interval 1 day) g(d)"


def repeats(store, key, rest):
    return store.rows(f"select count({key}) > count(distinct {key}) from {rest}") == [(True,)]


@pytest.mark.parametrize(
    ("total", "key", "rest", "severity"),
    [
        ("sum(o.kept)", "o.order_id", OP, "error"),
        ("avg(o.refund)", "o.order_id", OP, "warning"),
        ("count(o.status)", "o.order_id", OP, "warning"),
        ("count(*) as n_orders", "o.order_id", OP, "warning"),
        ("sum(p.paid - o.refund)", "o.order_id", OP, "warning"),
        ("sum(case when p.method = 'card' then o.refund end)", "o.order_id", OP, "warning"),
        ("sum(o.refund) over ()", "o.order_id", OP, "warning"),
        ("sum(p.paid)", "p.payment_id", f"{OP} join items i on i.order_id = o.order_id", "warning"),
        ("count(*)", "p.payment_id", "payments p join items i using (order_id)", "warning"),
        ("sum(refund)", "order_id", f"(select o.* from {OP})", "warning"),
        ("sum(refund)", "order_id", f"(select distinct o.order_id, refund, method from {OP})", "warning"),
        ("sum(refund)", "order_id", f"(select o.order_id, max(refund) refund from {OP} group by 1, method)", "warning"),
        (
            "sum(o.refund)",
            "o.order_id",
            "orders o join (select order_id from payments group by 1, method) using (order_id)",
            "warning",
        ),
        ("sum(o.refund)", "o.order_id", "orders o join visits v using (customer_id)", "warning"),
        ("sum(o.refund)", "o.order_id", "orders o, products", "warning"),
        ("sum(o.refund)", "o.order_id", "orders o, unnest([1, 2])", "warning"),
        ("sum(o.refund)", "o.order_id", "orders o full join payments p using (order_id)", "warning"),
        ("sum(t.lifetime_value)", "t.customer_id", "customer_totals t join orders using (customer_id)", "error"),
        ("quantile_cont(o.refund, 0.9)", "o.order_id", OP, "warning"),
        ("percentile_disc(0.5) within group (order by o.refund)", "o.order_id", OP, "warning"),
        ("sum(refund)", "order_id", "orders, (values (1), (2)) v(n)", "warning"),
        ("sum(refund)", "order_id", "(select *, unnest([1, 2]) from orders)", "warning"),
        ("sum(refund)", "order_id", "(from good_orders union all from orders)", "warning"),
        ("sum(refund)", "order_id", f"orders join {DAYS.replace('1 day', '1 hour')} on d::date = day", "warning"),
        ("sum(l.price)", "l.item_id", "lines l join payments using (order_id)", "warning"),
        ("sum(x.price)", "x.product_id", "items join products x using (product_id)", "info"),
    ],
)
def test_a_total_over_repeated_rows(store, total, key, rest, severity):
    sql = f"select {total} from {rest}"
    assert store.found(sql) == [(severity, "fan-out")] and store.check(sql).findings[0].evidence
    assert store.rows(sql) and repeats(store, key, rest)


@pytest.mark.parametrize(
    ("total", "key", "rest"),
    [
        ("sum(p.paid), count(*), count(distinct o.order_id), max(o.refund)", "p.payment_id", OP),
        ("sum(case when o.status = 'paid' then 1 else 0 end)", "p.payment_id", OP),
        ("sum(o.refund), sum(p.paid)", "o.order_id", f"orders o left join {PAID} p using (order_id)"),
        ("sum(o.refund)", "o.order_id", "orders o left join customers c using (customer_id)"),
        ("sum(o.refund)", "o.order_id", "orders o, customers c where c.customer_id::text = o.customer_id::text"),
        ("sum(o.refund)", "o.order_id", "orders o join raw_customers c on c.id is not distinct from o.customer_id"),
        ("sum(o.refund)", "o.order_id", "orders o semi join payments using (order_id)"),
        ("sum(o.refund)", "o.order_id", f"{OP} and p.payment_id = 3"),
        ("sum(o.refund)", "o.order_id", "orders o, (select max(paid) from payments)"),
        ("sum(o.refund)", "o.order_id", "orders o, lateral (from payments p where p.order_id = o.order_id limit 1)"),
        ("sum(o.refund)", "o.order_id", "orders o join (select distinct order_id from payments) using (order_id)"),
        (
            "sum(o.refund)",
            "o.order_id",
            "orders o join (from payments qualify row_number() over (partition by order_id) = 1) using (order_id)",
        ),
        ("sum(refund)", "order_id", f"(select distinct o.order_id, refund from {OP})"),
        ("sum(i.quantity * x.price)", "i.item_id", "items i join products x using (product_id)"),
        ("sum(price)", "item_id", "lines"),
        ("sum(refund)", "order_id", f"{DAYS} left join orders on d::date = day"),
        ("sum(refund)", "order_id", "(select unnest(range(20)) as n) left join orders on n = order_id"),
        ("sum(refund)", "order_id", "orders left join (values ('paid', 1), ('lost', 1)) v(s, n) on s = status"),
        ("sum(a.refund), sum(b.refund)", "a.order_id", "orders a left join orders b on a.order_id = b.order_id + 1"),
        ("sum(refund)", "order_id", "(from good_orders union all from orders where status = 'returned')"),
        ("sum(order_total) as ltv", "order_id", "lines where place = 1"),
        ("sum(order_total) as ltv", "order_id", "(select distinct order_id, order_total from lines)"),
    ],
)
def test_a_total_over_rows_that_are_there_once(store, total, key, rest):
    sql = f"select {total} from {rest}"
    assert store.found(sql) == [] and store.rows(sql) and not repeats(store, key, rest)


@pytest.mark.parametrize(
    "rows",
    [
        "select grouping(status) as k, sum(refund) as x from orders group by rollup (status)",
        "select unnest([0, 1]) as k, refund as x from orders",
        "select 0 as k, refund as x from orders union all select 1, refund from orders",
    ],
)
def test_copies_that_the_query_tells_apart_are_no_fault(store, rows):
    total = f"select sum(x) from ({rows})"
    assert (store.found(total), store.rows(total)) == ([("warning", "fan-out")], [(20,)])
    for sql in (f"{total} where k = 0", f"{total} group by k"):
        assert store.found(sql) == [] and set(store.rows(sql)) == {(10,)}


def test_a_key_that_nothing_tests_is_a_note(store):
    result = store.check("select sum(refund) from orders o join regions r on r.region_id = o.refund")
    (finding,) = result.findings
    assert (finding.severity, "add a unique test" in finding.fix, result.failed(strict=True)) == ("info", True, False)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        (f"select count(o.order_id), sum(paid) from {OP}", [(5, 45)]),
        ("select sum(o.refund) from orders o left outer join payments p using (order_id)", [(10,)]),
        (
            f"select sum(o.kept), max(day)::text from {OP} and p.method = 'card' where day > '2025-01-01' or false",
            [(9, "2025-02-02")],
        ),
        (
            f"select status, sum(o.kept), avg(o.kept) from {OP} group by 1",
            [("paid", 18, 9), ("returned", 0, 0), ("shipped", 9, 9), (None, 3, 3)],
        ),
    ],
)
def test_repeated_rows_are_corrected(store, sql, rows):
    corrected = store.check(sql).corrected
    assert store.found(corrected) == [] and store.rows(corrected) == rows != store.rows(sql)


def test_a_join_that_something_else_needs_stays(store):
    for rest in ("sum(paid)", "count(*)", "max(method)"):
        result = store.check(f"select sum(o.refund), {rest} from {OP}")
        assert (len(result.findings), result.corrected) == (1, None)


def test_a_coarse_measure_on_fine_rows(store):
    assert store.found("select sum(order_total) as ltv from lines") == [("error", "coarse-measure")]
    assert repeats(store, "order_id", "lines")
    shown = "select o.order_id, t.lifetime_value from orders o join customer_totals t using (customer_id)"
    window = "select sum(t) from (select sum(paid) over (partition by order_id) as t from payments)"
    assert store.found(shown) == store.found(window) == [("warning", "coarse-measure")]
    assert store.found("select region, lifetime_value from customers join customer_totals using (customer_id)") == []


def test_a_join_off_the_relationship(store):
    (finding,) = store.check("select 1 from good_orders o join customers c on c.customer_id = o.order_id").findings
    assert (finding.rule, finding.fix) == (
        "join-off-relationship",
        "Join on good_orders.customer_id = customers.customer_id.",
    )
    assert store.found("select 1 from orders o join payments p on p.paid = o.amount") == [("warning", finding.rule)]
    wrong = "select sum(o.kept) as kept from orders o join payments p on p.payment_id = o.order_id"
    assert store.found(wrong) == [("error", finding.rule)]
    for test in (
        "order_id in (select customer_id from customers)",
        "exists (from customers where customer_id = order_id)",
    ):
        assert store.found(f"select 1 from payments where {test}") == [("warning", finding.rule)]
    for right in (
        f"{OP} and p.paid = o.amount",
        "payments join items using (order_id)",
        "customers join regions using (region)",
    ):
        assert store.found(f"select 1 from {right}") == []


# Each with the key of its rows, a number, and the columns that it can be joined on.
SHAPES = [
    ("orders", "order_id", "refund", ["order_id", "customer_id"]),
    ("payments", "payment_id", "paid", ["order_id"]),
    ("items", "item_id", "quantity", ["order_id"]),
    ("customers", "customer_id", "length({}.region)", ["customer_id"]),
    (PAID, "order_id", "paid", ["order_id"]),
    ("(select customer_id, max(refund) as most from orders group by 1)", "customer_id", "most", ["customer_id"]),
    ("(select distinct order_id from items)", "order_id", "order_id", ["order_id"]),
]


def test_a_finding_is_made_exactly_when_rows_repeat(store):
    chance, outcomes = random.Random(8), []
    for _ in range(150):
        shapes = [chance.choice(SHAPES)]
        rest = f"{shapes[0][0]} t0"
        while len(shapes) < chance.choice([2, 3, 4]):
            at, new = chance.randrange(len(shapes)), chance.choice(SHAPES)
            if shared := [column for column in new[3] if column in shapes[at][3]]:
                on, kind = chance.choice(shared), chance.choice(["", "left", "left", "right", "full"])
                rest += f" {kind} join {new[0]} t{len(shapes)} on t{at}.{on} = t{len(shapes)}.{on}"
                shapes.append(new)
        at = chance.randrange(len(shapes))
        _, key, number, _ = shapes[at]
        value = number.format(f"t{at}") if "{" in number else f"t{at}.{number}"
        sql = f"select {chance.choice(['sum', 'avg', 'count'])}({value}) from {rest}"
        outcomes.append(repeats(store, f"t{at}.{key}", rest))
        assert store.found(sql) == [("warning", "fan-out")] * outcomes[-1], sql
    assert 40 < sum(outcomes) < 110
