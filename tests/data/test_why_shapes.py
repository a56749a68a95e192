"""Each shape of SQL gives the rows that it should, on both engines."""

from decimal import Decimal

import pytest

from konstruct.core.errors import QueryError
from tests.data.why_cases import asking, left_out, load, name_of, rebuilt, shares, write

BASE = {
    "kept": "select * from #loans l where state <> 'void'",
    "charged": "{{ config(materialized='ephemeral') }}"
    " select l.member_id, l.loan_id, f.fee_id, f.amount, f.kind from #fees f join @kept l on f.loan_id = l.loan_id",
}
FEES_OF_1 = {"fees 1": 2.5, "fees 2": 4, "fees 3": 8, "fees 10": 0.25}
DAYS_OF_1 = {"loans 1": 7, "loans 2": 14, "loans 10": 30}

# A model with the columns k and v, the key, and what each row gives the first aggregate.
BOTH = {
    "chain": ("select member_id as k, sum(amount) as v from @charged group by 1", 1, FEES_OF_1),
    "ctes": (
        "with a as (select * from @kept), b(k, d) as (with a as (select member_id, days from a) select * from a)"
        " select k, sum(d) as v from (select * from b) as c group by k",
        1, DAYS_OF_1,
    ),
    "left_joined": (
        "select m.member_id as k, coalesce(t.total, 0) as v from #members m left join"
        " (select member_id, sum(days) as total from @kept group by member_id) t on t.member_id = m.member_id",
        1, DAYS_OF_1,
    ),
    "right_joined": (
        "select m.town as k, sum(l.days) as v from @kept l right join #members m on l.member_id = m.member_id group by 1",
        "Oak", {"loans 4": 21, "loans 5": 9, "members 4": None},
    ),
    "full_using": (
        "select member_id as k, sum(days) as v from #members m full join @kept l using (member_id) group by 1",
        9, {"loans 7": 5},
    ),
    "natural_star": (
        "with j as (select * from #fees f natural join @kept l) select member_id as k, sum(amount) as v from j group by 1",
        1, FEES_OF_1,
    ),
    "comma": (
        "select l.member_id as k, sum(amount) as v from #fees f, @kept l where f.loan_id = l.loan_id group by 1",
        1, FEES_OF_1,
    ),
    "bracketed": (
        "select l.member_id as k, sum(amount) as v from ((#fees f join @kept l on f.loan_id = l.loan_id)"
        " join #members m on m.member_id = l.member_id) group by 1",
        1, FEES_OF_1,
    ),
    "self_joined": (
        "select b.member_id as k, count(*) as v from #members a join #members b on a.sponsor_id = b.member_id group by 1",
        2, {"members 4": 1, "members 5": 1},
    ),
    "ranged": (
        "select m.member_id as k, sum(l.days) as v from #members m join @kept l on l.days < m.member_id * 3 group by 1",
        2, {"loans 7": 5, "loans 9": 2},
    ),
    "computed_key": (
        "select coalesce(m.town, 'none') as k, sum(days) as v from @kept l left join #members m using (member_id)"
        " group by coalesce(m.town, 'none')",
        "none", {"loans 7": 5, "loans 8": 11, "loans 9": 2},
    ),
    "null_key": ("select member_id as k, sum(days) as v from @kept group by 1", None, {"loans 9": 2}),
    "stacked": (
        "select k, sum(n) as v from (select member_id as k, days as n, null as z from @kept"
        " union all select member_id, amount, 1 from @charged) as u group by k",
        1, DAYS_OF_1 | FEES_OF_1,
    ),
    "branch": (
        "select 'days' as k, sum(days) as v from @kept where member_id = 1"
        " union all select 'fees', sum(amount) from @charged where member_id = 1",
        "fees", FEES_OF_1,
    ),
    "filtered": (
        "select member_id as k, sum(amount) filter (where kind = 'late') as v from @charged group by 1",
        1, FEES_OF_1 | {"fees 2": None, "fees 10": None},
    ),
    "counted": ("select member_id as k, count(amount) as v from @charged group by 1", 2, {"fees 5": 1, "fees 6": 0, "fees 7": 1}),
    "averaged": ("select member_id as k, avg(days) as v from @kept group by 1", 1, DAYS_OF_1),
    "greatest": ("select member_id as k, max(days) as v from @kept group by 1", 1, DAYS_OF_1),
    "rolled_up": (
        "select member_id as k, sum(days) as v from @kept where member_id < 3 group by rollup (member_id)",
        None, DAYS_OF_1 | {"loans 4": 21, "loans 5": 9},
    ),
    "running": (
        "select loan_id as k, sum(days) over w as v from @kept window w as (partition by member_id order by loan_id)",
        2, {"loans 1": 7, "loans 2": 14},
    ),
    "moving": (
        "select loan_id as k, sum(days) over (order by days desc rows between 1 preceding and 1 following) as v from @kept",
        4, {"loans 10": 30, "loans 4": 21, "loans 2": 14},
    ),
    "over_groups": (
        "select loan_id as k, sum(sum(amount)) over (order by loan_id) as v from @charged group by loan_id",
        2, {"fees 1": 6.5, "fees 3": 8.25},
    ),
    "distinct_window": ("select distinct member_id as k, sum(days) over (partition by member_id) as v from @kept", 1, DAYS_OF_1),
    "latest": (
        "select member_id as k, sum(days) as v from (select *, row_number() over (partition by member_id order by"
        " loan_id desc) as n from @kept) as r where n = 1 group by 1",
        1, {"loans 10": 30},
    ),
    "distinct_on": ("select distinct on (member_id) member_id as k, days as v from @kept order by member_id, v", 1, {"loans 1": 7}),
    "top": ("select 1 as k, sum(days) as v from (select * from @kept order by days desc limit 2) as t group by 1", 1, {"loans 10": 30, "loans 4": 21}),
    "correlated": (
        "select member_id as k, (select sum(days) from @kept l where l.member_id = m.member_id) as v from #members m",
        1, DAYS_OF_1,
    ),
    "looked_up": (
        "select loan_id as k, (select town from #members m where m.member_id = l.member_id) as v from @kept l",
        4, {"members 2": "Oak"},
    ),
    "sideways": (
        "select m.member_id as k, t.v from #members m left join lateral"
        " (select sum(days) as v from @kept l where l.member_id = m.member_id) as t on true",
        1, DAYS_OF_1,
    ),
    "existing": (
        "select member_id as k, sum(days) as v from @kept l"
        " where exists (select 1 from #fees f where f.loan_id = l.loan_id) group by 1",
        1, {"loans 1": 7, "loans 2": 14},
    ),
    "excepted": (
        "select 1 as k, sum(loan_id) as v from (select loan_id from @kept except select loan_id from #fees) as t",
        1, {"loans 7": 7, "loans 9": 9, "loans 10": 10},
    ),
    "unnested": (
        "select member_id as k, sum(u.n) as v from @kept l cross join unnest(array[days]) as u(n) group by 1",
        1, DAYS_OF_1,
    ),
    "spine": (
        "select s.k, sum(days) as v from (values (1), (2)) as s(k) left join @kept l on l.member_id = s.k group by 1",
        1, DAYS_OF_1,
    ),
    "guarded": (
        "with t as (select case when state = 'void' then 'x' else cast(member_id as text) end as code, days from #loans l),"
        " u as (select * from t where upper(upper(code)) <> 'X') select cast(code as integer) as k, sum(days) as v from u group by 1",
        1, DAYS_OF_1,
    ),
}  # fmt: skip
DUCKDB = {
    "qualified": (
        "select member_id as k, days as v from @kept qualify row_number() over (partition by k order by v desc) = 1",
        1, {"loans 10": 30},
    ),
    "starred": (
        "with t as (select * exclude (state) replace (days * 2 as days) rename (member_id as k) from @kept)"
        " select k, sum(days) as twice, twice / 2 as v from t group by all order by all",
        1, {name: days * 2 for name, days in DAYS_OF_1.items()},
    ),
    "by_name": (
        "select k, sum(v) as v from (select member_id as k, days as v from @kept"
        " union all by name select amount as v, kind, member_id as k from @charged) group by k having v > 1",
        1, DAYS_OF_1 | FEES_OF_1,
    ),
    "anti_joined": (
        "select member_id as k, sum(days) as v from @kept l anti join #fees f on f.loan_id = l.loan_id group by 1",
        1, {"loans 10": 30},
    ),
    "semi_joined": (
        "select member_id as k, sum(days) as v from @kept l semi join #fees f using (loan_id) group by 1",
        1, {"loans 1": 7, "loans 2": 14},
    ),
    "as_of": ("select l.loan_id as k, f.amount as v from @kept l asof join #fees f on l.days >= f.fee_id", 1, {"fees 7": -1}),
    "filled": (
        "select fee_id as k, last_value(amount ignore nulls) over (order by fee_id) as v from #fees f", 6, {"fees 5": 32},
    ),
}  # fmt: skip


def test_each_shape_gives_the_rows_that_it_reads(repo, warehouse):
    cases = BOTH | (DUCKDB if warehouse.engine == "duckdb" else {})
    models = BASE | {name: sql for name, (sql, _, _) in cases.items()}
    load(warehouse)
    found, wanted = {}, {}
    with asking(write(repo, models), warehouse) as ask:
        for name, (sql, key, rows) in cases.items():
            result = ask(f"{name}.v", k=key)
            (value,) = rebuilt(ask, BASE | {name: sql}, f"{name}.v", {"k": key})
            found[name] = result.value, shares(result), result.consistent
            wanted[name] = value, rows, None if name == "filled" else True
    assert found == wanted


def test_left_out_rows_name_the_model_and_the_condition(repo, warehouse):
    models = BASE | {
        name: BOTH[name][0] for name in ("chain", "comma", "latest", "distinct_on", "existing", "excepted")
    }
    models |= {
        "two_tests": "select member_id as k, sum(days) as v from #loans l where days > 3 and state not in ('out') group by 1",
        "busy": "select member_id as k, count(*) as v from @kept group by 1 having count(*) > 2",
        "either": "select k, sum(days) as v from (select member_id as k, days from #loans l where state = 'back'"
        " union all select member_id, days from #loans l where state = 'out') as u group by k",
        "two_keys": "select l.member_id as k, f.kind, sum(amount) as v from @kept l join #fees f using (loan_id) group by 1, 2",
        "small": "select l.member_id as k, f.kind, sum(amount) as v from @kept l"
        " join (select * from #fees f where amount < 5) f using (loan_id) group by 1, 2",
        "unpaid": "select m.member_id as k, t.v from #members m left join @chain t on t.k = m.member_id",
        "deduped": "select loan_id as k, days as v from (select *, row_number() over (partition by state order by days)"
        " as n from @kept) as t where n = 1",
    }
    load(warehouse)
    void = "kept: WHERE state <> 'void'"
    unmatched = "charged: JOIN kept AS l ON f.loan_id = l.loan_id (no match)"
    with asking(write(repo, models), warehouse) as ask:
        assert left_out(ask("chain.v", k=1)) == {"loans 3": void, "fees 4": unmatched, "loans 10": unmatched}
        assert left_out(ask("comma.v", k=1))["fees 4"] == "comma: WHERE f.loan_id = l.loan_id (no match)"
        assert left_out(ask("two_tests.v", k=1)) == {
            "loans 3": "two_tests: WHERE days > 3",
            "loans 10": "two_tests: WHERE state NOT IN ('out')",
        }
        assert left_out(ask("latest.v", k=2)) == {"loans 4": "latest: WHERE n = 1"}
        assert left_out(ask("distinct_on.v", k=2))["loans 4"].startswith(
            "distinct_on: DISTINCT ON (member_id) ORDER BY"
        )
        assert left_out(ask("existing.v", k=1))["loans 10"].startswith("existing: WHERE EXISTS(SELECT 1 FROM raw.fees")
        assert left_out(ask("excepted.v", k=1))["loans 1"].startswith("excepted: EXCEPT SELECT loan_id FROM raw.fees")
        # A row that one branch drops and the other keeps is not left out.
        assert list(left_out(ask("either.v", k=1))) == ["loans 3"]
        # Neither are the rows of another kind, or the other rows that a window compares it with.
        assert set(left_out(ask("two_keys.v", k=1, kind="late"))) == {"loans 3", "fees 4"}
        assert left_out(ask("two_keys.v", k=1, kind="damage")) == left_out(ask("deduped.v", k=9)) == {}
        assert left_out(ask("small.v", k=1, kind="late"))["fees 3"] == "small: WHERE amount < 5"

        nothing = ask("unpaid.v", k=3)
        assert (nothing.matches, nothing.value, nothing.contributors, nothing.step) == (1, None, 0, "chain")
        assert left_out(nothing) == {"loans 6": void}

        missing = ask("busy.v", k=2)
        assert missing.matches == 0
        assert left_out(missing) == dict.fromkeys(("loans 4", "loans 5"), "busy: HAVING COUNT(*) > 2")


def test_a_share_is_given_only_where_it_has_a_meaning(repo, warehouse):
    models = BASE | {
        "m": "select member_id as k, count(distinct kind) as kinds, sum(amount) / count(*) as ratio, min(amount) as least,"
        " (sum(amount) - count(*)) * 2 as net, percentile_cont(0.5) within group (order by amount) as middle,"
        " round(sum(amount)) as rounded from @charged group by 1",
        "by_loan": "select member_id, loan_id, sum(amount) * 100 as cents from @charged group by 1, 2",
        "twice": "select member_id as k, sum(cents) as v from @by_loan group by 1",
        "mixed": "select l.loan_id as k, l.days - coalesce(b.cents, 0) as v from @kept l left join @by_loan b using (loan_id)",
        "ranked": "select loan_id as k, rank() over (partition by member_id order by days) as place,"
        " lag(days) over (order by loan_id) as earlier from @kept",
        "fanned": "select member_id as k, sum(days) as v from @kept l join #fees f using (loan_id) group by 1",
        "of_window": "select sum(earlier) as v from @ranked",
        "states": "select count(*) as v from (select state from @kept union select 'lost') as t",
    }
    load(warehouse)
    with asking(write(repo, models), warehouse) as ask:
        for column in ("kinds", "middle"):
            result = ask(f"m.{column}", k=1)
            assert (result.decomposable, result.consistent, result.contributors) == (False, None, 4)
            assert "does not split" in result.explanation()
        for column in ("ratio", "rounded"):
            result = ask(f"m.{column}", k=1)
            assert (result.aggregates[0].total, result.consistent) == (Decimal("14.75"), None)
            assert {each.share for each in result.contributions} == {None}
            assert "no share of the value itself" in result.explanation()
        least = ask("m.least", k=1).contributions
        assert [(each.values[0], each.chosen) for each in least] == [(0.25, True), (2.5, False), (4, False), (8, False)]
        net = ask("m.net", k=1)
        assert ([each.share for each in net.contributions], net.value, net.consistent) == ([14, 6, 3, -1.5], 21.5, True)

        twice = ask("twice.v", k=1)
        assert [each.values for each in twice.contributions] == [[825], [650]]
        parts = {name_of(part.rows[0]): part.values[0] for each in twice.contributions for part in each.parts}
        assert parts == {name: amount * 100 for name, amount in FEES_OF_1.items()}
        mixed = {name_of(each.rows[0]): each.share for each in ask("mixed.v", k=1).contributions}
        assert mixed == {"fees 2": -400, "fees 1": -250, "loans 1": 7}

        assert shares(ask("ranked.place", k=2)) == {"loans 1": 7, "loans 2": 14}
        repeated = "A row of raw.loans is added more than once: a join, a union or an UNNEST repeats it."
        assert (ask("fanned.v", k=1).notes.count(repeated), twice.notes.count(repeated)) == (1, 0)
        assert shares(ask("ranked.earlier", k=4)) == {"loans 2": 14}
        assert any("LAG(days)" in note and "not listed" in note for note in ask("of_window.v").notes)
        states = ask("states.v")
        assert sorted(len(each.rows) for each in states.contributions) == [0, 4, 4]
        assert any("merges rows that are alike" in note for note in states.notes)


def test_what_cannot_be_followed_is_named(repo, duck):
    models = {
        "tree": "with recursive t as (select member_id as k, 0 as v from #members m where sponsor_id is null union all"
        " select m.member_id, v + 1 from #members m join t on m.sponsor_id = t.k) select * from t",
        "depths": "select sum(v) as v from @tree",
        "wide": "select * from (select loan_id as k, kind, amount from #fees f) pivot (sum(amount) for kind in ('late' as v))",
        "nested": "select m.member_id as k, sum(amount) as v from #members m left join"
        " (#loans l join #fees f using (loan_id)) on l.member_id = m.member_id group by 1",
        "packed": "select member_id as k, to_json(m) as v from #members m",
        "patterned": "select member_id as k, max(columns('days')) as v from #loans l group by 1",
    }
    load(duck)
    constructs = {
        "tree": "a recursive query",
        "nested": "a join in brackets",
        "wide": "PIVOT",
        "packed": "a whole row",
        "patterned": "columns picked",
    }
    with asking(write(repo, models), duck) as ask:
        for name, construct in constructs.items():
            with pytest.raises(QueryError, match=f"cannot be followed: {name} uses {construct}"):
                ask(f"{name}.v", k=1)
        above = ask("depths.v")
        assert (above.value, above.consistent, {len(each.rows) for each in above.contributions}) == (6, True, {0})
        assert "tree uses a recursive query, so the source rows behind that part are not listed." in above.notes
