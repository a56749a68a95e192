"""Tables, and calls of each generic test on them with the rows that must fail."""

import json

HASH = "9e107d9d372bb6826bd81d3542a419d6"
TABLES = {
    "sales": ("id int, sold_at timestamp, state text, cents bigint, buyer int", "(1, '2026-01-01 09:00', 'paid', 150, 1), (2, '2026-01-01 23:00', 'paid', 250, 2), (3, '2026-01-02 01:00', 'paid', 5, 1), (4, null, 'paid', 70, 1), (5, '2026-01-03 01:00', 'it''s; void', 999, 3), (6, '2026-01-04 01:00', 'paid', null, 1)"),
    "daily": ("day date, dollars decimal(12, 2), n int, buyers int, mean float8", "('2026-01-01', 4, 2, 2, 200), ('2026-01-02', 0.05, 1, 1, 5), (null, 0.7, 1, 1, 70), ('2026-01-04', null, 1, 1, null)"),
    "moved": ("day date, dollars decimal(12, 2)", "('2026-01-01', 4), ('2026-01-02', 0.75)"),
    "nothing": ("day date, cents bigint, note text", None),
    "huge": ("whole bigint, hundredths decimal(30, 2), off decimal(30, 2)", "(9007199254740993, 90071992547409.93, 90071992547409.94), (9007199254740993, 90071992547409.93, 90071992547409.93)"),
    "floats": ("x float8, near float8, far float8, single real, third decimal(30, 15), one int, nan float8, inf float8", "(0.1, 0.1000000000001, 0.1000001, 0.1, 0.333333333333333, 1, 'NaN', 'Infinity'), (0.7, 0.7, 0.7, 0.7, 0.666666666666667, 2, 1, 1)"),
    "places": ("two decimal(12, 2), four decimal(12, 4), rest decimal(12, 4)", "(1.00, 1.0040, -0.0020)"),
    "retyped": ("pay decimal(12, 2), wage float8, born timestamp, other decimal(12, 2)", "(51001, 62002, '1971-03-04', 510010)"),
    "unsized": ("team text, n int, mean int", "('red', 5, 1), ('blue', null, 2)"),
    "odd": ('"order" int, "Net ""Pay""" int, "a); drop table sales; --" int', "(1, 1, 1), (2, 2, 2)"),
    "staff": ("id int, team text, born date, pay int, paid int, email text", "(1, 'red', '1971-03-04', 51001, 51001, 'ada@example.com'), (2, 'red', '1971-03-04', 62002, 62002, 'bo@example.com'), (3, null, '1982-05-06', 73003, 73003, 'cy@example.com'), (3, null, '1982-05-06', 84004, 84004, ''), (5, 'secret-team', '1993-07-08', 95005, 7, null)"),
    "teams": ("team text, n int, mean int", "('red', 2, 56501), (null, 2, 78503), ('secret-team', 1, null)"),
    "export": ("hashed text, tidied text, town text", f"('{HASH}', ' ADA@example.com', 'Ash'), ('', 'x', 'Oak'), (null, 'y', 'Elm'), (null, 'z', 'Elm')"),
}  # fmt: skip
SHAPED = {
    "emails": ["ada@example.com", "Write to Bo <bo+x@mail.example.co.uk>.", "zoë@example.org", "/?to=ada%40example.com", "a@x.co", "a@1a.co"],
    "phones": ["+61 412 345 678", "+14155552671", "call (415) 555-2671.", "415-555-2671", "020 7946 0958", "tel.0412 345 678", "+44 (0)20 7946 0958"],
    "cards": ["4111111111111111", "paid by 5555 5555 5555 4444, thanks", "3782-822463-10005", "6011111111111117", "30569309025904"],
    "innocent": [HASH, "41111111-1111-1111-1111-111111111111", "a4111111111111111f", "4111111111111112", "0.4111111111111111", "2026-01-01 09:00:00+10:00", "2026-01-01", "192.168.100.1000", "1234567890", "1700000000000", "@handle", "img/logo@2x.png", "a@b", "***@example.com", "ORD-415-555-2671", "+1234.56", "1 234 567 890", ""],
}  # fmt: skip
TABLES |= {name: ("id int, note text", ", ".join(f"(1, '{text}')" for text in texts)) for name, texts in SHAPED.items()}
MARKS = {"staff": {"pay": {"tags": ["pii"]}, "born": {"meta": {"sensitivity": "personal"}}, "paid": {"meta": {"contains_pii": False}}}}  # fmt: skip
SECRETS = ("51001", "95005", "365015", "1993", "secret-team", "example", "4111", "555")


def on(table):
    return f"source('t', '{table}')"


PAID = {"compare_model": on("sales"), "filter": "state = 'paid'"}
DOLLARS = PAID | {"column_name": "dollars", "compare_column": "cents", "factor": 0.01}
DAILY = {"partition_by": "day", "compare_partition_by": "sold_at"}
HIDDEN = ("***", "***")


def same(table, column, other, **more):
    return (
        table,
        "total_conserved",
        {"column_name": column, "compare_model": on(table), "compare_column": other, **more},
    )


# By name: the table, the test, its arguments, and the part, expected and found of each failing row.
CASES = {
    "total": ("daily", "total_conserved", DOLLARS | DAILY, []),
    "total_as_a_fraction": ("daily", "total_conserved", DOLLARS | {"factor": "1/100"}, []),
    "total_without_its_filter": ("daily", "total_conserved", DOLLARS | DAILY | {"filter": None}, [("2026-01-03", 9.99, 0)]),
    "total_with_a_quote": ("daily", "total_conserved", DOLLARS | {"filter": "state <> 'it''s; void' -- )"}, []),
    "total_moved_over_all": ("moved", "total_conserved", DOLLARS, []),
    "total_moved_from_no_day": ("moved", "total_conserved", DOLLARS | DAILY, [("2026-01-02", 0.05, 0.75), ("null", 0.7, 0)]),
    "total_by_an_expression": ("daily", "total_conserved", DOLLARS | {"partition_by": "date_trunc('month', day)", "compare_partition_by": "date_trunc('month', sold_at)"}, []),
    "total_within_tolerance": ("daily", "total_conserved", DOLLARS | {"factor": 0.0101, "tolerance": 0.02}, []),
    "total_past_tolerance": ("daily", "total_conserved", DOLLARS | {"factor": 0.0101, "tolerance": "1e-3"}, [("all", 4.7975, 4.75)]),
    "total_of_two_terms": ("daily", "total_conserved", DOLLARS | {"filter": None, "plus": [{"compare_model": on("sales"), "compare_column": "cents", "factor": -0.01, "filter": "id = 5"}]}, []),
    "total_of_a_count": ("daily", "total_conserved", PAID | DAILY | {"column_name": "n", "aggregate": "count"}, []),
    "total_of_counted_values": ("daily", "total_conserved", PAID | DAILY | {"column_name": "n", "aggregate": "count", "compare_column": "cents"}, [("2026-01-04", 0, 1)]),
    "total_both_empty": (*same("nothing", "cents", "cents", partition_by="day"), []),
    "total_model_empty": ("nothing", "total_conserved", PAID | {"column_name": "cents"}, [("all", 475, 0)]),
    "total_source_empty": ("sales", "total_conserved", {"column_name": "cents", "compare_model": on("nothing")}, [("all", 0, 1474)]),
    "total_exact": (*same("huge", "hundredths", "whole", factor=0.01), []),
    "total_a_cent_out": (*same("huge", "off", "whole", factor=0.01), [("all", 180143985094819.86, 180143985094819.87)]),
    "total_with_more_places": (*same("places", "two", "four"), [("all", 1.004, 1)]),
    "total_with_fewer_places": (*same("places", "four", "two"), [("all", 1, 1.004)]),
    "total_of_unrounded_terms": (*same("places", "two", "four", factor=2, plus=[{"compare_model": on("places"), "compare_column": "rest", "factor": 2}, {"compare_model": on("places"), "compare_column": "four", "factor": -1}]), []),
    "total_near": (*same("floats", "near", "x"), []),
    "total_far": (*same("floats", "far", "x"), [("all", 0.8, 0.8000001)]),
    "total_single": (*same("floats", "single", "x"), []),
    "total_single_strictly": (*same("floats", "single", "x", float_tolerance=0), [("all", 0.8, 0.8)]),
    "total_third": (*same("floats", "third", "one", factor="1/3"), []),
    "total_nan_on_both": (*same("floats", "nan", "nan"), []),
    "total_nan_on_one": (*same("floats", "nan", "x"), [("all", 0.8, float("nan"))]),
    "total_infinite": (*same("floats", "inf", "x"), [("all", 0.8, float("inf"))]),
    "total_odd_names": (*same("odd", "ORDER", 'Net "Pay"'), []),
    "total_hostile_name": (*same("odd", "a); drop table sales; --", '"Net ""Pay"""', factor=2), [("all", 6, 3)]),
    "total_sensitive": (*same("staff", "paid", "pay"), [("all", *HIDDEN)]),
    "total_sensitive_day": (*same("staff", "id", "id", factor=2, partition_by="born", filter="id = 5"), [("***", 0, 3), ("***", 0, 6), ("***", 10, 5)]),
    "total_said_to_be_sensitive": ("moved", "total_conserved", DOLLARS | {"factor": 1, "sensitive": ["cents"]}, [("all", *HIDDEN)]),
    "rows": ("sales", "row_count_matches", {"compare_model": on("sales"), "partition_by": "sold_at"}, []),
    "rows_differ": ("daily", "row_count_matches", PAID | DAILY, [("2026-01-01", 2, 1)]),
    "rows_where": ("sales", "row_count_matches", PAID | {"where": "id <> 5"}, []),
    "rows_both_empty": ("nothing", "row_count_matches", {"compare_model": on("nothing")}, []),
    "rows_empty": ("nothing", "row_count_matches", PAID, [("all", 5, 0)]),
    "rows_by_a_sensitive_filter": ("teams", "row_count_matches", {"compare_model": on("staff"), "filter": "pay > 90000"}, [("all", *HIDDEN)]),
    "additive": ("daily", "additive", PAID | {"column_name": "dollars", "expression": "sum(cents) * 0.01"}, []),
    "additive_count": ("daily", "additive", PAID | {"column_name": "n", "expression": "count(*)"}, []),
    "additive_distinct": ("daily", "additive", PAID | {"column_name": "buyers", "expression": "count(distinct buyer)"}, [("every row twice", 4, 2), ("the parts added up", 2, 5)]),
    "additive_mean": ("daily", "additive", PAID | {"column_name": "mean", "expression": "avg(cents)"}, [("every row twice", 237.5, 118.75), ("the parts added up", 118.75, 275)]),
    "additive_with_more_places": ("places", "additive", {"compare_model": on("places"), "column_name": "two", "expression": "sum(four)"}, [("the parts added up", 1.004, 1)]),
    "additive_empty": ("nothing", "additive", {"compare_model": on("nothing"), "column_name": "cents", "expression": "sum(cents)"}, []),
    "additive_sensitive": ("staff", "additive", {"compare_model": on("staff"), "column_name": "paid", "expression": "sum(pay)"}, [("the parts added up", *HIDDEN)]),
    "groups": ("staff", "min_group_size", {"group_by": ["team", "born"], "k": 2, "where": "id < 5"}, []),
    "groups_small": ("staff", "min_group_size", {"group_by": "team", "k": 2}, [("all", "at least 2 in each group", "1 smaller group")]),
    "groups_of_distinct": ("staff", "min_group_size", {"column_name": "team", "k": 2, "count_distinct": "id"}, [("all", "at least 2 in each group", "2 smaller groups")]),
    "groups_suppressed": ("teams", "min_group_size", {"size_column": "n", "k": 2, "measures": ["mean"]}, []),
    "groups_by_size": ("teams", "min_group_size", {"size_column": "n", "group_by": "team", "k": 2}, [("all", "at least 2 in each group", "1 smaller group")]),
    "groups_upstream": ("teams", "min_group_size", {"group_by": "team", "compare_model": on("staff"), "k": 2, "measures": "mean"}, []),
    "groups_upstream_small": ("teams", "min_group_size", {"group_by": "team", "compare_model": on("staff"), "k": 3}, [("all", "at least 3 in each group", "3 smaller groups")]),
    "groups_of_no_size": ("unsized", "min_group_size", {"size_column": "n", "k": 2, "measures": "mean"}, [("all", "at least 2 in each group", "1 smaller group")]),
    "groups_with_the_size_suppressed": ("unsized", "min_group_size", {"size_column": "n", "k": 2, "measures": "n"}, []),
    "groups_empty": ("nothing", "min_group_size", {"group_by": "day"}, []),
    "shapes_innocent": ("innocent", "no_personal_data", {"column_name": "note"}, []),
    "shapes_emails": ("emails", "no_personal_data", {"column_name": "note"}, [("note", "no such value", "6 values with an e-mail address")]),
    "shapes_phones": ("phones", "no_personal_data", {}, [("note", "no such value", "7 values with a phone number")]),
    "shapes_cards": ("cards", "no_personal_data", {}, [("note", "no such value", "5 values with a card number")]),
    "shapes_chosen": ("emails", "no_personal_data", {"shapes": ["phone", "card"]}, []),
    "shapes_excluded": ("staff", "no_personal_data", {"exclude": ["EMAIL"]}, []),
    "shapes_no_text": ("floats", "no_personal_data", {}, []),
    "shapes_empty": ("nothing", "no_personal_data", {}, []),
    "copied_hash": ("export", "not_copied_in_clear", {"column_name": "hashed", "compare_model": on("staff"), "compare_column": "email"}, []),
    "copied": ("export", "not_copied_in_clear", {"compare_model": on("staff"), "compare_column": ["email", "pay"]}, [("tidied", "no value in clear", "1 of 4 distinct values in clear")]),
    "copied_a_few": ("export", "not_copied_in_clear", {"compare_model": on("staff"), "compare_column": "email", "max_share": 0.25}, []),
    "copied_numbers": ("staff", "not_copied_in_clear", {"column_name": "paid", "compare_model": on("staff"), "compare_column": "pay", "max_share": 0.5, "min_length": 2}, [("paid", "at most 50% of its values in clear", "4 of 4 distinct values in clear")]),
    **{f"copied_as_{name}": ("retyped", "not_copied_in_clear", {"column_name": name, "compare_model": on("staff"), "compare_column": ["pay", "born"]}, [(name, "no value in clear", "1 of 1 distinct values in clear")]) for name in ("pay", "wage", "born")},
    "copied_ten_times": ("retyped", "not_copied_in_clear", {"column_name": "other", "compare_model": on("staff"), "compare_column": "pay"}, []),
    "copied_empty": ("nothing", "not_copied_in_clear", {"compare_model": on("staff"), "compare_column": "email"}, []),
}  # fmt: skip

# By name: the table, the test, its arguments, and the one that is wrong.
MISTAKES = {
    "no_column": ("daily", "total_conserved", PAID, "column_name"),
    "no_relation": ("daily", "total_conserved", {"column_name": "n"}, "compare_model"),
    "a_name_for_a_relation": ("daily", "row_count_matches", {"compare_model": "sales"}, "compare_model"),
    "factor": ("daily", "total_conserved", DOLLARS | {"factor": "1; drop table sales"}, "factor"),
    "factor_over_zero": ("daily", "total_conserved", DOLLARS | {"factor": "1/0"}, "factor"),
    "aggregate": ("daily", "total_conserved", DOLLARS | {"aggregate": "avg"}, "aggregate"),
    "tolerance": ("daily", "total_conserved", DOLLARS | {"tolerance": 5}, "tolerance"),
    "filter": ("daily", "total_conserved", DOLLARS | {"filter": "true) or (true"}, "filter"),
    "filter_of_statements": ("daily", "row_count_matches", PAID | {"filter": "true; select 1"}, "filter"),
    "two_partitions": ("daily", "row_count_matches", PAID | {"partition_by": "day, n"}, "partition_by"),
    "half_a_partition": ("daily", "row_count_matches", PAID | {"compare_partition_by": "sold_at"}, "partition_by"),
    "plus": ("daily", "total_conserved", DOLLARS | {"plus": [{"compare_modl": on("sales")}]}, "plus"),
    "expression": ("daily", "additive", PAID | {"column_name": "n"}, "expression"),
    "k": ("staff", "min_group_size", {"group_by": "team", "k": 1}, "k"),
    "no_groups": ("staff", "min_group_size", {}, "group_by"),
    "keys": ("teams", "min_group_size", {"group_by": "team", "compare_model": on("staff"), "compare_group_by": ["team", "id"]}, "compare_group_by"),
    "shapes": ("emails", "no_personal_data", {"shapes": ["iban"]}, "shapes"),
    "where_without_a_column": ("emails", "no_personal_data", {"where": "id = 1"}, "column_name"),
    "compare_column": ("export", "not_copied_in_clear", {"compare_model": on("staff"), "compare_column": 3}, "compare_column"),
}  # fmt: skip


# The table lacks these columns, and no alias of the package's may stand in for them.
UNKNOWN = {
    "amount": ("sales", "row_count_matches", {"compare_model": on("sales"), "filter": "amount > 0"}, None),
    "part": ("sales", "row_count_matches", {"compare_model": on("sales"), "filter": "part <> 'x'", "partition_by": "sold_at"}, None),
}  # fmt: skip


def sources(schema, cases):
    """A properties file with a test for each case."""
    tables = {
        name: {"name": name, "data_tests": [], "columns": [{"name": c, "config": m} for c, m in MARKS.get(name, {}).items()]}
        for name in TABLES
    }  # fmt: skip
    for name, (table, test, arguments, _) in cases.items():
        config = {"where": arguments["where"]} if "where" in arguments else {}
        given = {key: value for key, value in arguments.items() if key != "where" and value is not None}
        tables[table]["data_tests"].append({f"konstruct.{test}": {"name": name, "arguments": given, "config": config}})
    return json.dumps({"sources": [{"name": "t", "schema": schema, "tables": list(tables.values())}]})


def load(warehouse):
    made = [f"create table {name} ({columns})" for name, (columns, _) in TABLES.items()]
    warehouse.run(
        "; ".join([*made, *(f"insert into {name} values {rows}" for name, (_, rows) in TABLES.items() if rows)])
    )
    if warehouse.engine == "postgres":
        warehouse.run("alter table phones rename to calls; create materialized view phones as select * from calls")
