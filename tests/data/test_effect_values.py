"""Two versions of one model: what counts as a difference, and how it is told."""

import pytest

from konstruct.analysis.effect import ColumnEffect, Effect

SALES = """create table sales as select * from (values
    (1, 'a', 1, 10, 0.1::float8), (2, 'a', 2, 20, 0.2), (3, 'b', 1, 30, 0.3), (4, 'b', 2, null, 0.7), (5, 'c', 1, 40, 1.1)
) as t(sale_id, shop, week, amount, rate)"""
MANY = (
    "create table many as select n as item_id, n % 4 as bin, n * 0.1::float8 as x from generate_series(1, 200) as t(n)"
)
KEYED = "columns: [{name: sale_id, tests: [unique]}]"
ITEMS = "columns: [{name: item_id, tests: [unique]}]"


@pytest.fixture
def effects(repo, warehouse):
    """From each model's properties and its two versions, its effect. They share one diff, which is quicker."""

    def run(max_rows=1000, **cases):
        warehouse.run(f"{SALES}; {MANY}")
        entries = ", ".join(f"{{name: {name}, {entry}}}" for name, (entry, _, _) in cases.items() if entry)
        repo.write({"models/m.yml": f"models: [{entries}]"})
        repo.models(**{name: case[1] for name, case in cases.items()}).commit()
        repo.models(**{name: case[2] for name, case in cases.items()})
        found = repo.diff(effect=True, warehouse=warehouse.address, max_rows=max_rows).effect.relations
        assert {each.relation for each in found} == set(cases)
        return {each.relation: each.effect for each in found}

    return run


def formula(before, after, entry=KEYED, key="sale_id", table="sales"):
    return entry, f"select {key}, {before} as v from {table}", f"select {key}, {after} as v from {table}"


def summaries(found):
    return {name: effect.summary().removeprefix("5 rows in both; ") for name, effect in found.items()}


def test_values(effects):
    nan, noisy, tidy = "'nan'::float8", "rate * 3 / 3 + 0.1 + 0.2", "rate + 0.3"
    found = effects(
        falls=formula("amount", "case when amount > 25 then 25 else amount end"),
        null_to_zero=formula("amount", "coalesce(amount, 0)"),
        from_zero=formula("amount * 0", "amount"),
        from_null=formula("nullif(amount, amount)", "amount"),
        swapped=formula("sale_id + 0", "6 - sale_id"),
        noise=formula(noisy, tidy),
        noise_with_no_key=formula(noisy, tidy, ""),
        noise_round_zero=formula("rate + 0.1 + 0.2 - 0.3 - rate", "rate * 0"),
        division=formula("amount::numeric / 3 * 3", "amount::numeric / 1"),
        small_numbers=formula("rate * 1e-12", "rate * 2e-12"),
        not_a_number=formula(f"case when sale_id < 3 then {nan} else rate end", f"case when sale_id < 2 then {nan} else rate end"),
        json=formula("to_json(shop)", "to_json(replace(shop, 'a', 'z'))"),
        json_with_no_key=formula("to_json(shop)", "to_json(replace(shop, 'a', 'z'))", ""),
        lists=formula("array[week]", "array[1]"),
        flags=formula("amount > 15", "amount > 25"),
        to_text=formula("amount", "amount::text"),
        to_timestamp=formula("date '2026-01-01' + week", "(date '2026-01-01' + week)::timestamp"),
        columns=(KEYED, "select sale_id, week, shop from sales", "select sale_id, amount, shop as store from sales"),
    )  # fmt: skip
    said = summaries(found)
    assert said.pop("to_timestamp").replace(" without time zone", "") == "v changes type from date to timestamp"
    assert said.pop("to_text") in [f"v changes type from integer to {kind}" for kind in ("text", "varchar")]
    assert said == {
        "falls": "the sum of v falls 20%, from 100 to 80; 2 of 5 sales change",
        "null_to_zero": "the sum of v stays 100; 1 of 5 sales changes",
        "from_zero": "the sum of v rises from 0 to 100; 4 of 5 sales change",
        "from_null": "the sum of v goes from NULL to 100; 4 of 5 sales change",
        "swapped": "the sum of v stays 15; 4 of 5 sales change",
        **dict.fromkeys(("noise", "noise_with_no_key", "noise_round_zero", "division"), "no value changes"),
        "small_numbers": "the sum of v rises 100%, from 2.4e-12 to 4.8e-12; 5 of 5 sales change",
        "not_a_number": "v changes for 1 of 5 sales",
        "json": "v changes for 2 of 5 sales",
        "json_with_no_key": "2 rows are only in the old version and 2 only in the new; v loses 2 values and gains 2 values",
        "lists": "v changes for 2 of 5 sales",
        "flags": "v changes for 1 of 5 sales",
        "columns": "amount is added, with a sum of 100; week is removed, with a sum of 7",
    }
    assert found["falls"] == Effect(5, 5, [ColumnEffect("v", 100, 80, 5, 2)], True, ["sale_id"], 0, None, None, 0)


def test_keys_and_rows(effects):
    pair, capped = "shop, week", "case when amount > 30 then 30 else amount end"
    combined = "tests: [{dbt_utils.unique_combination_of_columns: {combination_of_columns: [shop, week]}}]"
    everything = "select sale_id, amount from sales"
    found = effects(
        combined=formula("amount", capped, combined, pair),
        concatenated=formula("amount", capped, "tests: [{unique: {column_name: shop || '-' || week}}]", pair),
        primary=formula("amount", capped, "constraints: [{type: primary_key, columns: [shop, week]}]", pair),
        on_a_column=formula("amount", capped, "columns: [{name: sale_id, constraints: [{type: primary_key}]}]"),
        one_null=formula("amount", capped, key="nullif(sale_id, 5) as sale_id"),
        two_nulls=formula("amount", capped, key="case when sale_id < 4 then sale_id end as sale_id"),
        fanned_out=(KEYED, everything, f"{everything} cross join (values (1), (2)) as t(n)"),
        filtered=(KEYED, f"{everything} where sale_id > 1", f"{everything} where sale_id < 4"),
        repeats=("", "select shop from sales", "select distinct shop from sales"),
        moved=formula("sale_id + 0", "6 - sale_id", ""),
        emptied=(KEYED, everything, f"{everything} where amount > 99"),
        empty=(KEYED, f"{everything} where amount > 98", f"{everything} where amount > 99"),
        fails=formula("amount", "shop::integer"),
    )  # fmt: skip
    said, falls = summaries(found), "the sum of v falls 10%, from 100 to 90"
    assert said.pop("fails").startswith("not measured, since running the two versions failed: ")
    assert said == {
        **dict.fromkeys(("combined", "concatenated", "primary"), f"{falls}; 1 of 5 rows (by shop and week) changes"),
        **dict.fromkeys(("on_a_column", "one_null"), f"{falls}; 1 of 5 sales changes"),
        "two_nulls": f"1 row is only in the old version and 1 only in the new; {falls}; v loses 1 value and gains 1 value; sale_id is not unique (values that repeat: 1 before and 1 after), so it is not used as a key",
        "fanned_out": "the number of rows rises 100%, from 5 to 10; the sum of amount rises 100%, from 100 to 200; sale_id is not unique (values that repeat: 5 after), so it is not used as a key",
        "filtered": "the number of rows falls 25%, from 4 to 3; 2 sales disappear; 1 sale appears; the sum of amount falls 33.3%, from 90 to 60",
        "repeats": "the number of rows falls 40%, from 5 to 3; the other rows are the same",
        "moved": "4 rows are only in the old version and 4 only in the new",
        "emptied": "the number of rows falls 100%, from 5 to 0; 5 sales disappear; the sum of amount goes from 100 to NULL",
        "empty": "neither version returns a row, so there is nothing to compare",
    }
    assert (found["repeats"].only_before, found["repeats"].only_after, found["repeats"].key) == (2, 0, [])


def test_what_varies_by_itself_is_no_effect(effects):
    def items(extra, entry=ITEMS):
        return formula("bin", "bin * 2", entry, f"item_id, {extra} as r", "many")

    listed = "select bin, string_agg(item_id::text, ',') as r from {} group by bin"
    backwards = "(select * from many order by item_id desc limit 1000) as t"
    found = effects(
        random=items("random()"),
        random_with_no_key=items("random()", ""),
        clock=items("now()::text || '{{ run_started_at }}'"),
        random_key=formula("bin", "bin * 2", ITEMS, "random()::text as item_id", "many"),
        unordered=("columns: [{name: bin, tests: [unique]}]", listed.format("many"), listed.format(backwards)),
        ordered=("", *(listed.replace("','", f"',' order by {by}").format("many") for by in ("x", "x desc"))),
        slightly=formula(*(f"case when item_id = 1 then random() else x + {n} end" for n in (0, 1)), ITEMS, "item_id", "many"),
        rows=(ITEMS, *(f"select item_id from many where random() < {share}" for share in (0.5, 0.51))),
    )  # fmt: skip
    doubles = "the sum of v rises 100%, from 300 to 600"
    varies = "r varies from run to run by itself, so it was not compared in full"
    said = summaries(found)
    assert said["random"] == f"200 rows in both; {doubles}; 150 of 200 items change; {varies}"
    assert said["clock"] == f"200 rows in both; {doubles}; 150 of 200 items change"
    assert (found["random_with_no_key"].only_before, varies in said["random_with_no_key"]) == (150, True)
    assert doubles in said["random_key"] and "the key item_id varies" in said["random_key"]
    assert said["unordered"] == f"4 rows in both; {varies}" and not found["unordered"].columns[0].moved
    assert said["ordered"].endswith("r loses 4 values and gains 4 values")
    assert said["slightly"].endswith("change; v varies from run to run by itself, so its figures are not exact")
    # It is not measured at all, unless chance gives the two versions the same number of rows.
    assert "from run to run" in said["rows"]


def test_only_an_input_over_the_limit_is_cut(effects):
    found = effects(5, small=formula("amount", "amount * 2"), large=formula("x", "x + 1", ITEMS, "item_id", "many"))
    assert not found["small"].sampled and "sample" not in found["small"].summary()
    large = found["large"]
    assert (large.sampled, large.rows_before, large.gained, large.columns[0].changed) == (True, 5, 0, 5)
    assert large.summary().endswith("it may be a sample: only 5 rows of many were read")


@pytest.mark.parametrize(
    ("before", "after", "text"),
    [
        (1672, 1467, "falls 12.3%, from 1,672 to 1,467"),
        (1e6, 1e6 + 0.001, "rises less than 0.1%, from 1,000,000 to 1,000,000.001"),
        (1e6, 1, "falls more than 99.9%, from 1,000,000 to 1"),
        (-50, 50, "rises from -50 to 50"),
        (-50, -100, "falls 100%, from -50 to -100"),
    ],
)
def test_a_total_in_words(before, after, text):
    said = ColumnEffect("value", before, after, 100, 10).text(["company_id"])
    assert said == f"the sum of value {text}; 10 of 100 companies change"
