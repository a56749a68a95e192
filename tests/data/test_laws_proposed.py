"""The laws that follow from SQL and tests, and the faults that confirming them finds."""

import pytest

from konstruct.analysis.laws import confirm, load, propose, violations
from tests.data import ledger

SALES = "SUM(sales.cents) / 100"


def statements(repo):
    return {law.statement for law in repo.project.laws().laws}


def test_totals_are_followed_across_models_and_unions(repo):
    laws = ledger.write(repo).project.laws()
    assert {law.statement for law in laws.laws} >= {
        f"SUM(sold.amount) = {SALES}, each day",
        "COUNT(sold.*) = COUNT(sales.*), each day",
        "SUM(daily.revenue) = SUM(sales.cents WHERE state = 'paid') / 100, each day",
        f"SUM(ledger.amount) = {SALES} + SUM(refunds.cents) / -100, each day",
        "COUNT(ledger.*) = COUNT(sales.*) + COUNT(refunds.*), each day",
        "daily.revenue is additive",
    }
    law = laws.law("conservation:model.p.daily#revenue")
    assert [step.model for step in law.steps] == ["model.p.daily", "model.p.sold", "model.p.stg_sales"]
    assert sorted(test.split(".")[2].split("_stg")[0] for test in law.relies_on) == [
        "not_null",
        "relationships",
        "unique",
    ]
    assert law.steps[-1].files == ("models/stg_sales.sql", "macros/units.sql")
    assert not any(law.column and law.column.endswith("_id") for law in laws.laws)


def test_what_stops_a_law_is_named(repo):
    cases = {
        "select s.amount from @stg_sales s left join @staff f on f.shop_id = s.shop_id": "can repeat rows",
        "select s.amount from @stg_sales s join @stg_shops h on h.shop_id = s.sale_id": "A relationships test",
        "select distinct amount from @stg_sales": "DISTINCT",
        "select amount from @stg_sales limit 2": "LIMIT",
        "select amount from @stg_sales union select cents from @refunds": "merges rows",
        "select round(amount) as amount from @stg_sales": "rounds each value",
        "select cast(amount as int) as amount from @stg_sales": "may round",
        "select amount * sale_id as amount from @stg_sales": "a product",
        "select sum(amount) over () as amount from @stg_sales": "a window",
        "select avg(amount) as amount from @stg_sales": "not a sum",
        "select sum(amount) as amount from @stg_sales group by rollup (state)": "ROLLUP",
        "select sum(amount) as amount from @stg_sales group by state having count(*) > 1": "an aggregate",
        "select amount from @stg_sales where sold_on < current_date": "depends on when",
        "select amount from @stg_sales where sold_on < '{{ run_started_at }}'": "depends on when",
        "{{ config(materialized='incremental') }} select amount from @stg_sales": "it is incremental",
        "{{ config(post_hook='delete from {{ this }}') }} select amount from @stg_sales": "a hook",
    }
    laws = ledger.write(repo).models(**{f"m{n}": sql for n, sql in enumerate(cases)}).project.laws()
    reasons = {(blocked.model, blocked.column): blocked.reason for blocked in laws.blocked}
    for n, (sql, words) in enumerate(cases.items()):
        assert words in reasons.get((f"model.p.m{n}", "amount"), ""), sql


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {"models/tests.yml": ledger.TESTS.replace("[unique]", "[{unique: {config: {severity: warn}}}]")},
            "only warns",
        ),
        (
            {"models/tests.yml": ledger.TESTS.replace("[unique]", "[{unique: {config: {where: 1=0}}}]")},
            "some rows only",
        ),
        ({"macros/t.sql": "{% macro default__test_unique(model, column_name) %}select 1{% endmacro %}"}, "redefined"),
    ],
)
def test_a_test_that_can_pass_on_bad_data_proves_nothing(repo, files, words):
    blocked = ledger.write(repo).write(files).project.laws().blocked
    assert words in next(each.reason for each in blocked if (each.model, each.column) == ("model.p.sold", "amount"))


def test_integer_division_keeps_a_total_only_where_it_is_exact(repo):
    ledger.write(repo).models(half="select cents / 2 as amount from @refunds")
    assert "SUM(half.amount) = SUM(refunds.cents) / 2" in statements(repo)
    repo.write({"konstruct.toml": "dialect = 'postgres'"})
    assert not any("half.amount" in statement for statement in statements(repo))


def test_the_sql_suggests_a_class_of_additivity(repo):
    columns = {
        "sum(amount)": "additive",
        "count(*) filter (where state = 'paid')": "additive",
        "round(sum(amount) / 7, 2)": "additive",
        "sum(sum(amount)) over (order by sold_on)": "semi-additive",
        "arg_max(amount, sold_on)": "semi-additive",
        "sum(amount) / count(*)": "non-additive",
        "count(distinct town)": "non-additive",
        "max(amount)": "non-additive",
    }
    selected = ", ".join(f"{formula} as total_{n}" for n, formula in enumerate(columns))
    laws = ledger.write(repo).models(m=f"select sold_on, {selected} from @sold group by 1").project.laws()
    assert {f: laws.law(f"additivity:model.p.m#total_{n}").expected for n, f in enumerate(columns)} == columns


@pytest.mark.parametrize(
    ("files", "day", "actual", "expected"),
    [
        ({"seeds/shops.csv": "shop_id,town\n1,Ash\n2,Oak\n2,Elm\n"}, "2026-01-01", 6.0, 3.5),
        ({"seeds/shops.csv": "shop_id,town\n1,Ash\n"}, "2026-01-01", 1.0, 3.5),
    ],
    ids=["fan-out", "lost row"],
)
def test_a_planted_fault_is_traced_to_its_model(repo, warehouse, files, day, actual, expected):
    warehouse.build(ledger.write(repo).write(files))
    run = repo.cli("verify", "--laws", "--warehouse", warehouse.address)
    laws = load(repo.root / "konstruct-out/laws.json")
    broken = [law for law in laws.laws if law.status == "broken"]
    assert run.exit_code == 1 and "the totals first part in sold" in run.stdout
    assert {law.label for law in broken} == {"sold", "daily", "ledger"}
    assert {law.broken_at for law in broken} == {"model.p.sold"}
    failure = laws.law("conservation:model.p.sold#amount").failures[0]
    assert (failure.partition, failure.actual, failure.expected) == (day, actual, expected)
    assert laws.law("conservation:model.p.stg_sales#amount").always_held


def test_violations_compare_confirmed_laws_with_a_change(repo, duck):
    graph = duck.build(ledger.write(repo)).graph()
    laws = confirm(graph, repo.root, duck.address)

    def lost(changed=None, **options):
        change = propose(graph, repo.root, models=laws.models(), **options)
        return violations(graph, laws, change, changed=changed)

    assert lost() == []
    staged = "select sale_id, shop_id, sold_on, {} as state, cents / {} as amount from main.sales"
    assert lost(sql={"model.p.stg_sales": staged.format("state", 100)}) == []
    found = lost(sql={"model.p.stg_sales": staged.format("state", 10)})
    assert len(found) == 4 and {(v.label, v.path, v.message) for v in found} == {
        ("stg_sales", "models/stg_sales.sql", "the factor is now 0.1, not 0.01")
    }
    (refiltered,) = lost(["models/stg_sales.sql"], sql={"model.p.stg_sales": staged.format("lower(state)", 100)})
    assert (refiltered.law, refiltered.label) == ("conservation:model.p.daily#revenue", "stg_sales")
    unique = [node.id for node in graph.nodes.values() if node.id.startswith("test.p.unique")]
    assert {v.model for v in lost(["models/tests.yml"], without_tests=unique)} == {"model.p.sold"}
    assert lost(["models/daily.sql"], without_tests=unique) == []
    assert "is gone" in lost(sql={"model.p.sold": None})[0].message
    averaged = lost(sql={"model.p.daily": "select sold_on, avg(amount) as revenue from main.sold group by 1"})
    assert "revenue is now non-additive, not additive" in [v.message for v in averaged]
    assert violations(graph, propose(graph, repo.root), propose(graph, repo.root, without_tests=unique)) == []
