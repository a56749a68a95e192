"""`why` as people use it: its result, its command, and what it says to bad input."""

import json
from datetime import date
from pathlib import Path

import pytest

from konstruct.analysis.why import Aggregate, Contribution, Exclusion, SourceRow, Why
from konstruct.analysis.why.disclosure import Disclosure
from konstruct.core.errors import QueryError
from tests.data.why_cases import asking, left_out, load, shares, write

MODELS = {
    "kept": "select * from #loans l where state <> 'void'",
    "towns": "select m.town, sum(l.days) as days, date '2026-01-02' as day"
    " from @kept l join #members m on m.member_id = l.member_id group by 1",
    "each_loan": "select loan_id, member_id, days * 24 as hours from @kept",
}


def test_the_shop_explains_a_lifetime_value(shop, duck):
    duck.build(shop)
    before = Path(duck.address).read_bytes()
    result = shop.project.why("customer_ltv.lifetime_value", {"customer_id": "10"}, warehouse=duck.address, limit=3)
    assert Path(duck.address).read_bytes() == before
    paid = duck.run(
        "select p.amount / 100 from raw_payments p join raw_orders o on o.id = p.order_id"
        " where customer_id = 10 order by 1 desc"
    )
    total = sum(amount for (amount,) in paid)
    assert isinstance(result, Why)
    assert (result.value, result.matches, result.step, result.stale) == (total, 1, "customers", False)
    assert result.composed == "SUM(raw_payments.amount / 100)"
    assert result.aggregates == [Aggregate("SUM(p.amount)", "SUM", True, total, len(paid))]
    assert [tuple(each.values) for each in result.contributions] == paid[:3]
    assert (result.contributors, result.capped, result.consistent, result.notes) == (len(paid), True, True, [])
    first, excluded = result.contributions[0], result.excluded[0]
    assert (type(first), type(first.rows[0]), type(excluded)) == (Contribution, SourceRow, Exclusion)
    assert [row.relation for row in first.rows] == ["raw_payments", "raw_orders"]
    assert first.rows[0].text() in str(result)
    assert f"the first 3 of {len(paid)}" in str(result)
    data = json.loads(json.dumps(result.to_dict()))
    assert date.fromisoformat(data["contributions"][0]["rows"][1]["values"]["order_date"])


def test_the_command_exits_by_whether_the_key_picks_one_row(repo, duck):
    load(duck)
    duck.build(write(repo, MODELS))

    def run(*args):
        return repo.cli("why", *args, "--warehouse", duck.address)

    one = run("towns.days", "town=O'Dell", "--json")
    assert (one.exit_code, json.loads(one.stdout)["matches"]) == (1, 0)
    one = run("towns.days", "town=Ash")
    assert (one.exit_code, "towns.days = 51" in one.stdout, "WHERE state <> 'void'" in one.stdout) == (0, True, True)
    several = run("each_loan.hours", "member_id=1")
    assert (several.exit_code, "3 rows of each_loan have member_id = 1" in several.stdout) == (1, True)
    assert run("towns.dayz", "town=Ash").exit_code == 2


def test_bad_input_gets_its_cause(repo, warehouse):
    load(warehouse)
    write(repo, MODELS | {"lost": "select count(*) as n from raw.gone", "broken": "select nothing from @kept"})
    mistakes = [
        ("each_loan.huors", {"loan_id": 1}, "Did you mean each_loan.hours"),
        ("towns", {}, "not a column"),
        ("raw.loans.days", {"loan_id": 1}, "is a source"),
        ("towns.days", {"twon": "Ash"}, "no column 'twon'. Did you mean town"),
        ("towns.days", {'town" or true --': "Ash"}, "has no column"),
        ("towns.days", {"town": "a\0"}, "NUL"),
        ("towns.days", {"day": "soon"}, "soon"),
        ("each_loan.hours", {"loan_id": "1 or true"}, "holds numbers"),
        ("lost.n", {}, "gone"),
        ("broken.nothing", {}, "nothing"),
    ]
    with asking(repo, warehouse) as ask:
        for column, where, message in mistakes:
            with pytest.raises(QueryError, match=message):
                ask(column, **where)
        for value in ("Ash' or '1'='1", "Ash'; --", "Ash\\", "%", ""):
            assert ask("towns.days", town=value).matches == 0
        assert ask("each_loan.hours", loan_id="1.4").matches == 0
        assert ask("towns.days", town="null").value == 11
        unbuilt = ask("each_loan.hours", LOAN_ID=2)
        assert (shares(unbuilt), unbuilt.aggregates, unbuilt.stale) == ({"loans 2": 336}, [], None)
        assert unbuilt.notes == ["each_loan is not built, so this is what `dbt build --select +each_loan` would give."]


def test_only_the_rows_of_the_key_are_copied(repo, warehouse):
    load(warehouse)
    warehouse.run("insert into raw.loans select n, n % 500 + 10, 1, 'out' from generate_series(100, 5000) as s(n)")
    models = {
        "latest": "select * from (select *, row_number() over (partition by member_id order by loan_id desc) as n"
        " from @kept) as t where n = 1",
        "both": "select coalesce(m.member_id, l.member_id) as k, sum(days) as days"
        " from #members m full join @kept l on l.member_id = m.member_id group by 1",
        "named": "select coalesce(m.town, 'none') as town, sum(days) as days"
        " from @kept l left join #members m using (member_id) group by 1",
        "all_days": "select sum(days) as days from @kept",
    }
    with asking(write(repo, MODELS | models), warehouse) as ask:
        assert ask("towns.days", max_rows=4, town="Ash").value == 51
        assert ask("latest.days", max_rows=4, loan_id=10).value == 30
        assert ask("both.days", max_rows=4, k=1).value == 51
        assert ask("named.days", max_rows=4, town="Ash").value == 51
        with pytest.raises(QueryError, match=r"raw\.loans has more than 3 rows for this key.*--rows"):
            ask("towns.days", max_rows=3, town="Ash")
        with pytest.raises(QueryError, match="more than 1,000 rows and the key does not narrow it"):
            ask("all_days.days")


def test_a_table_that_differs_from_its_sql_is_pointed_out(repo, warehouse):
    load(warehouse)
    warehouse.build(write(repo, MODELS | {"kept": "{{ config(materialized='incremental') }}" + MODELS["kept"]}))
    warehouse.run(
        "update raw.loans set days = 8 where loan_id = 1; update raw.loans set state = 'void' where loan_id = 8"
    )
    with asking(repo, warehouse) as ask:
        changed, gone, same = ask("towns.days", town="Ash"), ask("towns.days", town=None), ask("towns.days", town="Oak")
    assert (changed.value, changed.stored, changed.stale, changed.consistent) == (52, 51, True, True)
    assert all(words in changed.notes[0] for words in ("it has 51", "incremental runs of kept", "--full-refresh"))
    assert (gone.matches, gone.stale, left_out(gone)["loans 8"]) == (0, True, "kept: WHERE state <> 'void'")
    assert (same.stale, same.notes) == (False, [])


def test_rows_that_are_alike_are_told_apart(repo, warehouse):
    tables = {"marks": ("k integer, v integer", [(1, 5), (1, 5), (1, 0), (1, 0)])}
    load(warehouse, tables)
    sql = "select k, sum(v) as v from (select * from #marks a where v > 1 union all select k, 1 from #marks b where v > 2) u group by k"
    with asking(write(repo, {"m": sql}, tables), warehouse) as ask:
        result = ask("m.v", k=1)
    assert (result.contributors, len({each.rows[0].row_id for each in result.contributions})) == (4, 2)
    assert len({each.row.row_id for each in result.excluded}) == result.exclusions == 2


def test_a_value_that_changes_by_itself_is_not_called_consistent(repo, duck):
    load(duck)
    with asking(
        write(repo, {"m": "select member_id as k, sum(random() * 1e9) as v from #loans l group by 1"}), duck
    ) as ask:
        result = ask("m.v", k=1)
    assert result.consistent is False
    assert any("a random value" in note for note in result.notes)


def test_every_value_passes_through_the_disclosure(repo, duck):
    class Hiding(Disclosure):
        def value(self, value, origins):
            return "***" if ("source.p.raw.loans", "days") in origins else value

        def error(self, message, relations):
            return "hidden" if "source.p.raw.loans" in relations else message

    load(duck)
    duck.run("update raw.loans set days = days + 7700")
    models = {
        "nested": "select sum(days) as total, avg(days) as mean, max(days) as most from @towns",
        "failing": "select cast('x' || days as integer) as n from @kept where loan_id = 1",
    }
    duck.build(write(repo, MODELS | {"nested": models["nested"]}))
    duck.run("update raw.loans set days = days + 1")
    with asking(repo.models(**models), duck) as ask:
        for column in ("total", "mean", "most"):
            plain, hidden = ask(f"nested.{column}"), ask(f"nested.{column}", disclosure=Hiding())
            numbers = [plain.value, plain.stored, *(each.values[0] for each in plain.contributions), 7708, 7704]
            hidden.seconds, hidden.warehouse = 0, ""
            for result, is_shown in ((plain, True), (hidden, False)):
                text = str(result) + json.dumps(result.to_dict())
                assert {str(int(number)) in text for number in numbers} == {is_shown}
        with pytest.raises(QueryError, match=r"cannot be traced: hidden\.$"):
            ask("failing.n", disclosure=Hiding())
