"""The effect of changes that span several models, in a diff and in release notes."""

import pickle

import pytest

from konstruct import QueryError
from konstruct.analysis.effect import running

STAGED = "select loan_id, member_id, fee, days from @loans"
TOTAL = "select member_id, sum(days) as total from @staged group by member_id"
TERMS = "version: 1\nterms:\n" + "".join(
    f"  - {{name: {name}, definition: Some., status: draft, columns: [{column}]}}\n"
    for name, column in (("Days", "totals.total"), ("Fees", "fees.fee"), ("Longest", "longest.days"))
)


@pytest.fixture
def library(repo):
    """Its loans last 7 and 14 days."""
    repo.write({"definitions.yml": TERMS}).models(staged=STAGED, totals=TOTAL, fees="select fee from @staged")
    return repo.models(longest="select max(days) as days from @staged").commit("Start")


def measured(repo, warehouse, **options):
    return {
        e.relation: e.effect for e in repo.diff(effect=True, warehouse=warehouse.address, **options).effect.relations
    }


def totals(effect, name="total"):
    assert not effect.skipped, effect.skipped
    return next((column.total_before, column.total_after) for column in effect.columns if column.column == name)


def test_staging_moves_lifetime_value_whichever_side_is_built(shop, duck):
    def values():
        duck.build(shop)
        return dict(duck.run("select customer_id, customer_lifetime_value from customers"))

    before = values()
    shop.append("models/staging/stg_payments.sql", "where payment_method <> 'voucher'")
    over_the_base = shop.diff(effect=True, warehouse=duck.address)
    after = values()
    assert shop.diff(effect=True, warehouse=duck.address) == over_the_base == pickle.loads(pickle.dumps(over_the_base))
    found = {each.relation: each for each in over_the_base.effect.relations}
    assert set(found) == {"stg_payments", "customers", "customer_ltv", "orders"} and found["customers"].is_downstream
    column = found["customers"].effect.columns[0]
    assert (column.total_before, column.total_after) == tuple(sum(filter(None, v.values())) for v in (before, after))
    assert column.changed == sum(before[key] != after[key] for key in before) > 0
    assert f"{column.changed} of 12 customers change" in over_the_base.text()
    assert over_the_base.to_dict()["effect"]["relations"][0]["effect"]["upstream"] == ["stg_payments"]


def test_each_side_runs_over_its_own_upstream(library, warehouse):
    warehouse.build(library.write({"macros/m.sql": "{% macro weeks(x) %}{{ x }} / 7{% endmacro %}"}).commit())

    library.models(staged=STAGED.replace("days", "days as span"), totals=TOTAL.replace("days", "span + 1"))
    found = measured(library, warehouse)
    assert totals(found["totals"]) == (21, 23) and found["staged"].summary() == "2 rows in both; no value changes"
    assert found["longest"].skipped.startswith("the version after the change cannot be run")

    library.models(staged=STAGED, long="select * from @staged where days > 7", totals=TOTAL.replace("staged", "long"))
    found = measured(library, warehouse)
    assert totals(found["totals"]) == (21, 14) and found["long"].summary() == "it has 1 row"

    library.models(long=None, totals=TOTAL, staged=STAGED.replace("days", "{{ weeks('days') }} as days")).commit()
    library.edit("macros/m.sql", "/ 7", "* 2")
    found = measured(library, warehouse)
    assert totals(found["totals"]) == (3, 42) and "fees" not in found

    library.commit().write(
        {"seeds/loans.csv": "\ufeffloan_id,member_id,fee,days\r\n1,1,2.5,7\r\n2,1,NULL,14\r\n3,2,,1\r\n"}
    )
    found = measured(library, warehouse)
    assert totals(found["totals"]) == (42, 44) and totals(found["fees"], "fee") == (2, 2.5)
    assert (found["loans"].rows_before, found["loans"].rows_after) == (2, 3)


def test_a_seed_has_the_types_that_dbt_gives_it(repo, pg):
    repo.write({"seeds/prices.csv": "whole,money,share,day\n1,1,1,2026-01-05\n", "definitions.yml": TERMS})
    repo.models(totals="select whole / 2 + money + share as total from @prices where day < date '2026-01-10'").commit()
    repo.write({"seeds/prices.csv": 'whole,money,share,day\n3.0,"$1,200",0.5%,2026-1-5\n'})
    assert totals(measured(repo, pg)["totals"]) == (2, 1201.5)


def test_a_header_is_said_not_to_have_run(repo, duck):
    duck.build(repo.models(halves="select days / 2 as half from @loans")).commit()
    repo.edit("models/halves.sql", "select", "{{ config(sql_header='set integer_division = true;') }} select")
    assert "settings, hooks" in measured(repo, duck)["halves"].skipped
    repo.edit("models/halves.sql", "/ 2", "/ 3")
    assert "the sql_header of halves was not run" in measured(repo, duck)["halves"].summary()


def test_a_source_that_is_pointed_elsewhere(repo, duck):
    duck.run("create schema raw; create table raw.a as select 1 as total; create table raw.b as select 5 as total")
    repo.write({"models/raw.yml": "sources: [{name: raw, tables: [{name: t, identifier: a}]}]"})
    repo.models(totals="select total from {{ source('raw', 't') }}").write({"definitions.yml": TERMS}).commit()
    found = measured(repo.edit("models/raw.yml", "identifier: a", "identifier: b"), duck)
    assert totals(found["totals"]) == totals(found["raw.t"]) == (1, 5)


@pytest.mark.parametrize(
    ("staged", "reason"),
    [
        (STAGED + " where days > {{ run_query('select 1').rows[0][0] }}", "own version of staged, and its SQL cannot be rendered"),
        ("{{ config(post_hook='delete from {{ this }} where days > 7') }}" + STAGED, "a hook rewrites its rows"),
        ("{{ config(materialized='incremental') }}" + STAGED + "{% if is_incremental() %} where days > 7{% endif %}", "incremental runs"),
        (STAGED + " join absent using (loan_id)", "absent"),
    ],
)  # fmt: skip
def test_a_skip_says_why(library, duck, staged, reason):
    effect = measured(duck.build(library).models(staged=staged), duck)["totals"]
    assert reason in effect.skipped and effect.summary().startswith("not measured") and effect.rows_after is None
    assert "compiled SQL" not in effect.skipped


def test_an_unbuilt_model_costs_only_its_readers(library, duck):
    duck.build(library)
    duck.run("drop table staged")
    found = measured(library.models(totals=TOTAL.replace("days", "fee"), other="select * from @members"), duck)
    assert "staged is not built" in found["totals"].skipped and found["other"].rows_after == 2


def test_terms_past_the_limit_are_counted(library, duck, monkeypatch):
    monkeypatch.setattr(running, "MOST_DOWNSTREAM", 1)
    diff = duck.build(library).models(staged=f"{STAGED} where days > 7").diff(effect=True, warehouse=duck.address)
    assert len(diff.effect.relations) == 2 and "Not measured: 2 more relations downstream" in diff.text()


def test_no_warehouse_is_opened_with_nothing_to_run(library):
    library.git("tag", "v1")
    library.models(staged=STAGED.replace("select", "SELECT "))
    assert "nothing was run" in library.diff(effect=True, warehouse="absent.duckdb").text()
    assert library.commit().project.effect(warehouse="absent.duckdb").warehouse is None


def test_release_notes(library, warehouse):
    library.git("tag", "v1")
    library.models(totals=TOTAL.replace("days", "days * 2"), longest="select min(days) as days from @staged").commit()
    library.models(fees="select fee from @staged where days > 7").commit()
    # Today's tables no longer have the column that the first commit read, nor its model's name.
    library.models(
        staged=STAGED.replace("days", "days as span"), longest=None, fees="select fee from @staged where span > 7"
    )
    library.models(totals=TOTAL.replace("days", "span * 2")).commit()
    library.git("mv", "models/totals.sql", "models/sums.sql")
    notes = warehouse.build(library.commit()).project.effect(warehouse=warehouse.address)
    said = {change.headline(): change.effect.summary() for change in notes.changes}  # the oldest of each
    assert said["totals.total: formula changed"].startswith("1 row in both; the sum of total rises 100%, from 21 to 42")
    assert said["fees: rows changed"].startswith(
        "the number of rows falls 50%, from 2 to 1; the sum of fee goes from 2 to NULL"
    )
    assert said["longest.days: formula changed"] == "not measured, since longest is no longer in the project"
    assert said["staged.days: column removed"] == "2 rows in both; span (was days) has the same values"
    assert "on today's data: 1 row in both" in notes.text() and "origin" not in notes.to_dict()["changes"][0]
    assert pickle.loads(pickle.dumps(notes)) == notes

    some = library.project.effect(warehouse=warehouse.address, models=["sums", "feez"])
    assert {change.relation for change in some.changes if change.effect} == {"totals"}
    assert "Did you mean fees?" in some.notes[-1]


def test_values_that_move_between_rows_are_not_called_the_same(repo, duck):
    duck.build(repo.models(ranks="select loan_id, rank() over (order by days) as place from @loans").commit())
    repo.git("tag", "v1")
    repo.edit("models/ranks.sql", "by days", "by days desc").commit()
    (change,) = repo.json("verify", "--effect", "--warehouse", duck.address)["changes"]
    assert change["effect"]["only_before"] == 2 and "may have moved between rows" in change["effect"]["summary"]


def test_with_no_terms_the_models_where_a_change_ends_are_measured(repo, duck):
    board = "exposures: [{name: board, type: dashboard, owner: {name: Ann}, depends_on: [\"ref('shown')\"]}]"
    repo.write({"models/e.yml": board}).models(staged=STAGED, middle="select * from @staged")
    repo.models(shown="select * from @middle", totals=TOTAL.replace("staged", "shown"), fees="select fee from @staged")
    duck.build(repo.commit()).models(staged=STAGED.replace("days", "days * 2 as days"))
    found = measured(repo, duck)
    assert list(found) == ["staged", "shown", "totals"] and totals(found["totals"]) == (21, 42)


def test_several_columns_get_a_line_each(library, duck):
    duck.build(library).models(staged=STAGED.replace("fee, days", "fee + 1 as fee, days + 1 as days"))
    lines = [line.strip() for line in library.diff(effect=True, warehouse=duck.address).text().splitlines()]
    assert lines[lines.index("staged: 2 rows in both") + 1].startswith("2 rows are only in the old version")
    assert "the sum of fee rises 50%, from 2 to 3; fee loses 1 value and gains 1 value" in lines


def test_an_input_that_was_redefined_since_is_named(library, duck):
    library.git("tag", "v1")
    library.models(totals=TOTAL.replace("days", "days * 2")).commit()
    library.models(staged=STAGED.replace("days", "days * 24 as days")).commit()
    effect = duck.build(library).project.effect(warehouse=duck.address).changes[-1].effect
    assert totals(effect) == (21, 42) and effect.notes == [
        "both versions read staged as defined then, and not as today"
    ]


def test_what_does_not_fit_in_memory_is_measured_on_a_stated_sample(repo, duck):
    duck.run("create table wide as select n, repeat(md5(n::text), 10) as words from range(200000) as t(n)")
    repo.write({"konstruct.toml": "[sandbox]\nmemory_mb = 150\n"}).models(m="select n, words from wide").commit()
    effect = measured(repo.models(m="select n + 1 as n, words from wide"), duck)["m"]
    before, after = totals(effect, "n")
    assert effect.sampled and after - before == effect.rows_before < 200_000
    assert (
        f"only {effect.rows_before:,} rows of wide were read; more rows need a higher `memory_mb`" in effect.summary()
    )


def test_a_row_limit_below_one_is_refused(library, duck):
    with pytest.raises(QueryError, match="at least 1"):
        library.diff(effect=True, warehouse=duck.address, max_rows=0)
