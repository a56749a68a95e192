"""The gate rule `approved-definition-changed`, on the example shop."""

import pytest

RULE = "approved-definition-changed"
CUSTOMERS, ORDERS, PAYMENTS = "models/marts/customers.sql", "models/marts/orders.sql", "models/staging/stg_payments.sql"
SPENDING = (
    "select o.customer_id, sum(p.amount) as total from @stg_payments p join @stg_orders o using (order_id) group by 1"
)


def failed_terms(repo):
    findings = repo.gate().findings
    assert {finding.rule for finding in findings} <= {RULE}, findings
    return {finding.message.split("'")[1] for finding in findings}


BOTH = {"Customer lifetime value", "Order amount"}
LTV = {"Customer lifetime value"}


@pytest.mark.parametrize(
    ("file", "old", "new", "terms"),
    [
        (CUSTOMERS, "sum(p.amount)", "max(p.amount)", LTV),
        (CUSTOMERS, "left join spending", "join spending", LTV),
        (CUSTOMERS, "    group by o.customer_id", "    where o.status <> 'returned' group by o.customer_id", LTV),
        ("macros/in_dollars.sql", "/ 100", "/ 1000", BOTH),
        (PAYMENTS, "    order_id,", "    order_id + 1 as order_id,", BOTH),
        (PAYMENTS, "select", "select distinct", BOTH),
        (PAYMENTS, "select", "{{ config(post_hook='delete from {{ this }} where amount < 1') }} select", BOTH),
        (ORDERS, "with paid", "{{ config(pre_hook='delete from {{ ref(\"stg_orders\") }}') }} with paid", {"Order amount"}),
        (ORDERS, "with paid", "{{ config(post_hook='create or replace table {{ this }} as select 1') }} with paid", {"Order amount"}),
        ("dbt_project.yml", "\nmodels:", "\nseeds: {+post-hook: 'update {{ this }} set id = 2'}\nmodels:", BOTH),
        (ORDERS, "with paid", "{{ config(post_hook='insert into audit select 1 from {{ this }}') }} with paid", set()),
        (ORDERS, "with paid", "{{ config(materialized='incremental') }} with paid", {"Order amount"}),
        # customer_ltv keeps only the customers that this counts.
        (CUSTOMERS, "count(*)", "count(status)", LTV),
        ("definitions.yml", "by any method", "by card", LTV),
        ("definitions.yml", "An order that was returned still counts.", "None.", LTV),
        ("definitions.yml", "columns: [orders.amount]\n    unit", "columns: [orders.voucher_amount]\n    unit", {"Order amount"}),
        (CUSTOMERS, "min(order_date)", "max(order_date)", set()),
        (CUSTOMERS, "spending", "spent", set()),
        (PAYMENTS, "    payment_method,", "    lower(payment_method) as payment_method,", set()),
        (PAYMENTS, "select", "{{ config(materialized='table', post_hook='grant update on {{ this }} to x') }} select", set()),
        ("dbt_project.yml", ", voucher]", "]", set()),
        ("dbt_project.yml", "name: shop", "name: store", set()),
        ("seeds/raw_payments.csv", "\n1,", "\n99,", set()),
        ("definitions.yml", "by any method, in", "by any method,\n      in", set()),
        ("definitions.yml", "[lifetime value, LTV]", "[CLV]", set()),
        ("definitions.yml", "that were not returned", "that shipped", set()),
    ],
)  # fmt: skip
def test_which_edits_change_an_approved_meaning(shop, file, old, new, terms):
    assert failed_terms(shop.edit(file, old, new)) == terms


def test_the_finding_names_the_owner_and_the_edit(shop):
    finding = shop.edit("macros/in_dollars.sql", "/ 100", "/ 1000").gate().findings[0]
    assert (finding.path, finding.line) == ("macros/in_dollars.sql", 3)
    assert "Finance" in finding.message and "raw_payments.amount / 1000" in finding.message
    assert "macro shop.in_dollars" in finding.message and "definitions.yml:3" in finding.fix


@pytest.mark.parametrize(
    ("old", "new", "terms"),
    [
        ("2026-03-02", "2026-03-03", set()),
        ("2026-03-02", "'2026-03-02'", LTV),
        ("2026-03-02", "2026-03-01", LTV),
        ("    approved: 2026-03-02\n", "", LTV),
        ("status: approved\n    approved: 2026-03", "status: Agreed\n    approved: 2026-03", set()),
        ("name: Customer lifetime value", "name: Worth", {"Worth"}),
    ],
)
def test_only_a_later_date_or_a_lower_status_lets_a_change_through(shop, old, new, terms):
    assert (
        failed_terms(shop.edit(CUSTOMERS, "sum(p.amount)", "max(p.amount)").edit("definitions.yml", old, new)) == terms
    )


def test_deleting_or_hiding_a_term_is_no_way_round_it(shop):
    gate = shop.write({"definitions.yml": None}).gate()
    assert gate.passed and len(gate.notices) == 2
    assert failed_terms(shop.edit(CUSTOMERS, "sum(p.amount)", "max(p.amount)")) == LTV
    shop.git("checkout", "definitions.yml")
    assert failed_terms(shop.write({"konstruct.toml": "[definitions]\npaths = ['other.yml']\n"})) == LTV


def test_definitions_that_stop_loading_fail_the_gate(shop):
    assert [f.rule for f in shop.write({"definitions.yml": "terms: [\n"}).gate().findings] == ["unanalysed"]


def test_logic_that_moves_between_models_passes(shop):
    text = (shop.root / CUSTOMERS).read_text()
    inline = text[text.index("spending as (") : text.index("select\n    c.customer_id")]
    shop.models(int_spending=SPENDING, int_payments="select * from @stg_payments")
    shop.edit(CUSTOMERS, inline, "spending as (select * from {{ ref('int_spending') }})\n")
    shop.edit(ORDERS, "ref('stg_payments')", "ref('int_payments')")
    shop.edit(PAYMENTS, "{{ in_dollars('amount') }} as amount", "amount")
    shop.models(int_payments="select * replace (amount / 100 as amount) from @stg_payments")
    assert failed_terms(shop) == LTV
    assert failed_terms(shop.models(int_spending=SPENDING.replace("stg_payments", "int_payments"))) == set()


def test_a_term_can_follow_its_column_to_a_new_name(shop):
    shop.edit(ORDERS, "sum(amount) as amount", "sum(amount) as total").write(
        {"tests/orders_are_never_negative.sql": None}
    )
    (finding,) = shop.gate().findings
    assert "orders.amount no longer exists" in finding.message
    assert failed_terms(shop.edit("definitions.yml", "orders.amount", "orders.total")) == set()


def test_a_required_filter_and_a_source_count_too(repo):
    term = "terms: [{name: Fees, definition: Fees., status: approved, columns: m.fee, filters: m.is_late}]"
    source = "sources: [{name: app, schema: '{{ target.schema }}_raw', tables: [{name: fees}]}]"
    repo.models(m="select fee, days > 7 as is_late from {{ source('app', 'fees') }}")
    repo.write({"definitions.yml": term, "models/s.yml": source}).commit()
    assert failed_terms(repo.edit("models/m.sql", "> 7", "> 8")) == {"Fees"}
    repo.commit().edit("models/m.sql", "'app'", "'web'").edit("models/s.yml", "app", "web")
    assert failed_terms(repo) == set()
    assert failed_terms(repo.edit("models/s.yml", "name: fees", "name: fees, identifier: fees_v2")) == {"Fees"}


def test_an_edit_that_cannot_be_read_is_a_notice_that_names_the_term(repo):
    code = "def model(dbt, session):\n    return dbt.ref('loans')\n"
    term = "terms: [{name: Fees, definition: Fees., status: approved, columns: m.fee}]"
    repo.write({"models/py.py": code, "definitions.yml": term}).models(m="select fee from @py").commit()
    gate = repo.append("models/py.py", "# edited\n").gate()
    assert gate.passed and any("'Fees'" in notice.message for notice in gate.notices)


def test_the_diff_words_what_changed_and_lists_the_terms(shop):
    shop.edit(CUSTOMERS, "sum(p.amount)", "max(p.amount)").edit("definitions.yml", "by any method", "by card")
    diff = shop.append(PAYMENTS, "where amount > 0").diff()
    payments, customers = diff.relations
    assert payments.added_english == ["keeps only rows where [amount] is more than 0"]
    assert customers.columns[0].before_english == "the sum of [amount]"
    assert [term["label"] for term in customers.columns[0].impact["terms"]] == ["Customer lifetime value"]
    assert diff.definitions[0].approved_changed == ["Customer lifetime value"] and diff.other == []
    assert "the sum of [amount]" in str(diff)


def test_a_strict_build_fails_on_a_warning(shop):
    assert shop.cli("build", "--strict").exit_code == 0
    shop.edit("definitions.yml", "[customers]", "[clients]")
    assert (shop.cli("build").exit_code, shop.cli("build", "--strict").exit_code) == (0, 1)


def fees_term(columns="m.fee", more=""):
    return {
        "definitions.yml": f"terms:\n- {{name: Fees, definition: Fees., status: approved, columns: {columns}{more}}}\n"
    }


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"a": "select fee as x, days as y from @loans", "m": "select x - y as fee from @a"}, {"a": "select fee as y, days as x from @loans"}),
        (
            {"a": "select * from @loans where days > 7", "b": "select * from @loans", "m": "select fee from @a union all select -fee from @b"},
            {"b": "select * from @loans where days > 7", "a": "select * from @loans"},
        ),
        ({"m": "select fee / {{ env_var('RATE') }} as fee from @loans"}, {"m": "select fee / {{ env_var('OTHER') }} as fee from @loans"}),
    ],
)  # fmt: skip
def test_inputs_that_change_places_are_a_change(repo, before, after):
    repo.models(**before).write(fees_term()).project.lock(["Fees"])
    assert repo.commit().project.check_lock().passed
    assert failed_terms(repo.models(**after)) == {"Fees"} and not repo.project.check_lock().passed


def test_a_namesake_or_a_new_name_does_not_shed_an_approval(repo):
    repo.models(m="select fee from @loans").write(fees_term()).commit().models(m="select fee + 1 as fee from @loans")
    assert failed_terms(repo.edit("definitions.yml", "terms:\n", "terms:\n- {name: Fees, definition: Other.}\n")) == {
        "Fees"
    }
    repo.models(m="select fee + 1 as dues from @loans").write(fees_term("m.dues")).edit(
        "definitions.yml", "e: Fees", "e: Dues"
    )
    assert failed_terms(repo) == {"Dues"}


def test_a_definition_that_a_vocabulary_gives_is_held_too(repo):
    concept = '@prefix s: <http://www.w3.org/2004/02/skos/core#> . <urn:a> a s:Concept; s:prefLabel "Fees"; s:definition "All." .'
    repo.models(m="select fee from @loans").write(fees_term()).edit("definitions.yml", "definition: Fees., ", "")
    repo.write({"v.ttl": concept, "konstruct.toml": "[vocabularies]\npaths = 'v.ttl'\n"}).commit()
    assert failed_terms(repo.edit("v.ttl", "All.", "Late ones.")) == {"Fees"}


def test_a_renamed_key_a_first_version_and_a_respelt_filter_change_nothing(repo):
    sql = "{{ config(materialized='incremental', unique_key='id', alias='m') }} select loan_id as id, fee from @loans"
    repo.models(m=sql).write(fees_term(more=", filters: m.fee <> 0")).commit()
    repo.models(m=sql.replace("'id'", "'k'").replace("as id", "as k")).edit("definitions.yml", " <> ", "!=")
    assert failed_terms(repo.write({"models/m.yml": "models: [{name: m, versions: [{v: 1, defined_in: m}]}]"})) == set()
    assert failed_terms(repo.edit("models/m.sql", "loan_id", "member_id")) == {"Fees"}


def test_a_model_that_is_read_in_part_still_shows_a_change_from_its_yaml(repo):
    sql = "select fee * {{ model.meta.rate }} + {{ run_query('select 1').rows | length }} as fee from @loans"
    repo.models(m=sql).write(fees_term() | {"models/m.yml": "models: [{name: m, config: {meta: {rate: 2}}}]"}).commit()
    assert failed_terms(repo.edit("models/m.yml", "rate: 2", "rate: 3")) == {"Fees"}


def test_the_build_warns_when_a_measures_columns_compute_it_differently(shop):
    assert shop.graph().warnings == []
    shop.edit("models/marts/customer_ltv.sql", "customer_lifetime_value as", "round(customer_lifetime_value) as")
    (warning,) = shop.graph().warnings
    assert "customer_ltv.lifetime_value is ROUND(SUM(raw_payments.amount / 100))" in warning
