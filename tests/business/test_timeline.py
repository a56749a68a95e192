"""What a timeline reports for each kind of edit, and what it keeps quiet about."""

import json
import pickle

import pytest

from konstruct import QueryError
from konstruct.analysis.timeline import worlds

CUSTOMERS, PAYMENTS = "models/marts/customers.sql", "models/staging/stg_payments.sql"
LTV = "Customer lifetime value"
SPENDING = """
    select
        o.customer_id,
        sum(p.amount) as total
    from payments as p
    inner join {{ ref('stg_orders') }} as o on p.order_id = o.order_id
    group by o.customer_id
"""
LAYER = """
semantic_models:
  - name: paid
    model: ref('stg_payments')
    entities: [{name: payment, type: primary, expr: payment_id}]
    measures: [{name: takings, agg: sum, expr: amount}, {name: payments, agg: count, expr: payment_id}]
metrics:
  - {name: takings, label: Takings, type: simple, type_params: {measure: takings}}
  - {name: payments, label: Payments, type: simple, type_params: {measure: payments}}
  - {name: per_payment, label: Per payment, type: ratio, type_params: {numerator: takings, denominator: payments}}
"""


def last(repo):
    """The changes of a commit made of what is edited, by kind and name."""
    timeline = repo.commit().project.timeline("HEAD~1")
    assert not timeline.unknown
    return {(change.kind, change.name): change for _, change in timeline.changes()}


def test_a_formula_is_told_with_its_authors_and_its_approval(shop):
    shop.git("tag", "v1")
    shop.edit(CUSTOMERS, "sum(p.amount)", "max(p.amount)").commit("Use max\n\nCo-authored-by: Kim <kim@example.com>")
    assert "not approved since this change" in shop.project.timeline("v1").release_notes()[0]
    shop.edit("definitions.yml", "2026-03-02", "2026-04-01").commit("Approve")
    timeline = shop.project.timeline("v1")
    (made, edit), (approving, approval) = timeline.changes("metric")
    assert (edit.name, list(edit.fields), made.by) == (LTV, ["formula"], "Test with Kim")
    assert edit.fields["formula"] == ("SUM(raw_payments.amount / 100)", "MAX(raw_payments.amount / 100)")
    assert edit.holders == ("customers.customer_lifetime_value",) * 2
    assert "the sum of" in edit.english[0] and edit.through == ["customers"]
    assert approval.fields == {"approved": ("2026-03-02", "2026-04-01")}
    assert edit.approval.sha == approving.sha == shop.git("rev-parse", "HEAD")
    assert timeline.start.sha == shop.git("rev-parse", "v1") and timeline.commits == 2
    assert "approved again" in timeline.release_notes()[0] and "Test with Kim" in timeline.release_notes()[1]
    assert shop.project.timeline("v1", until="HEAD~1").changes("metric")[0][1].approval.sha == approving.sha
    assert pickle.loads(pickle.dumps(timeline)) == timeline
    assert shop.json("timeline", "--since", "v1") == {"format_version": 1, **json.loads(json.dumps(timeline.to_dict()))}
    assert shop.cli("timeline", "--since", "v1", "--format", "markdown").stdout.strip() == timeline.markdown().strip()
    assert timeline.release_notes()[1] in shop.cli("timeline", "--since", "v1", "--release-notes").stdout


def test_a_filter_upstream_changes_rows_and_no_formula(shop):
    found = last(shop.append(PAYMENTS, "where payment_method <> 'voucher'"))
    assert {kind for kind, _ in found} == {"metric"} and all(list(c.fields) == ["rows"] for c in found.values())
    change = found["metric", LTV]
    assert change.fields["rows"] == ([], ["WHERE: raw_payments.payment_method <> 'voucher'"])
    assert change.english[0].startswith("It now keeps only rows where") and change.through == ["stg_payments"]
    assert change.mirrored().english[0].startswith("It no longer keeps only rows where")


def test_a_macro_is_read_as_each_commit_has_it(shop):
    found = last(shop.edit("macros/in_dollars.sql", "100", "1000"))
    assert list(found["metric", LTV].fields) == list(found["property", "payment.amount"].fields) == ["formula"]


def test_a_term_is_added_edited_renamed_and_removed(shop):
    term = "  - {name: Visits, kind: measure, definition: Orders., columns: [customers.number_of_orders]}\n"
    assert [c.headline() for c in last(shop.append("definitions.yml", term)).values()] == ["metric Visits: added"]
    extra = "Orders., status: agreed, owner: Sales, filters: ['first_order is not null'],"
    (change,) = last(shop.edit("definitions.yml", "Orders.,", extra)).values()
    assert change.fields == {
        "filters": ([], ["first_order is not null"]),
        "owner": (None, "Sales"),
        "status": ("draft", "agreed"),
    }
    assert change.worded["note"][0].startswith("it now requires that [first order]")
    assert not last(shop.edit("definitions.yml", "first_order is not null", "NOT (customers.first_order IS NULL)"))
    (change,) = last(shop.edit("definitions.yml", "Visits", "Trips")).values()
    assert (change.status, change.name, change.renamed_from, change.fields) == ("renamed", "Trips", "Visits", {})
    shop.git("checkout", "HEAD~4", "definitions.yml")
    assert [c.headline() for c in last(shop).values()] == ["metric Trips: removed"]


def test_a_measure_that_is_bound_to_a_relation_has_its_rows(shop):
    shop.append("definitions.yml", "  - {name: Paid, kind: measure, definition: Rows., columns: [stg_payments]}\n")
    assert list(last(shop.commit().append(PAYMENTS, "where amount > 0"))["metric", "Paid"].fields) == ["rows"]


def test_an_approval_under_a_later_name_counts(shop):
    shop.edit(CUSTOMERS, "sum(p.amount)", "max(p.amount)").commit()
    shop.edit("definitions.yml", LTV, "Worth").commit().edit("definitions.yml", "2026-03-02", "2026-04-01").commit()
    assert shop.project.timeline("HEAD~3").changes("metric")[0][1].approval.sha == shop.git("rev-parse", "HEAD")


def test_entities_relationships_and_properties(repo):
    tests = "models:\n- name: loan\n  columns:\n  - {name: loan_id, tests: [unique, not_null]}\n"
    members = "- name: member\n  columns:\n  - {name: member_id, tests: [unique, not_null]}\n"
    link = "  - {name: member_id, tests: [{relationships: {to: ref('member'), field: member_id}}]}\n"
    repo.models(loan="select * from @loans").write({"models/s.yml": tests}).commit()
    found = last(repo.models(member="select * from @members").write({"models/s.yml": tests + link + members}))
    assert found["entity", "member"].status == found["property", "member.town"].status == "added"
    assert found["relationship", "loan to member by member_id"].after["cardinality"] == "many-to-one"
    (change,) = last(repo.models(member="select member_id, town as city from @members")).values()
    assert change.headline() == "property member.city: renamed from member.town"
    found = last(repo.write({"models/s.yml": tests + members}))
    assert [kind for kind, _ in found] == ["relationship"]


def test_an_entity_is_renamed_without_all_that_is_named_after_it(shop):
    (change,) = last(shop.edit("definitions.yml", "name: Customer\n", "name: Client\n")).values()
    assert change.headline() == "entity client: renamed from customer"


def test_a_namesake_that_takes_an_inferred_name_changes_no_formula(repo):
    key = "columns: [{name: id, tests: [unique, not_null]}, {name: town}]"
    source = "- {{name: {0}, tables: [{{name: customers, {1}}}]}}\n"
    model = "select id as customer_id, town from {{{{ source('{}', 'customers') }}}}"
    repo.write({"models/s.yml": "sources:\n" + source.format("web", key)}).models(stg_web=model.format("web")).commit()
    found = last(repo.append("models/s.yml", source.format("till", key)).models(stg_till=model.format("till")))
    assert found and not any(change.fields or change.status == "removed" for change in found.values())


def extract(shop):
    shop.write({"models/spent.sql": SPENDING.replace("payments as", "{{ ref('stg_payments') }} as")})
    return shop.edit(CUSTOMERS, SPENDING, "select * from {{ ref('spent') }}")


def convert_later(shop):
    shop.edit(PAYMENTS, "{{ in_dollars('amount') }} as amount", "amount")
    for path in (CUSTOMERS, "models/marts/orders.sql"):
        text = (shop.root / path).read_text()
        in_dollars = "select payment_id, order_id, payment_method, {{ in_dollars('amount') }} as amount from "
        shop.write({path: text.replace("{{ ref('stg_payments') }}", f"({in_dollars}{{{{ ref('stg_payments') }}}})")})


def rename_a_model(shop):
    shop.git("mv", PAYMENTS, "models/staging/base_payments.sql")
    for path in shop.git("grep", "-l", "stg_payments").split():
        shop.edit(path, "stg_payments", "base_payments")


@pytest.mark.parametrize(
    "refactor",
    [lambda shop: shop.edit(CUSTOMERS, "spending", "spent"), extract, convert_later, rename_a_model],
)
def test_a_refactor_is_no_change_in_either_direction(shop, refactor):
    refactor(shop)
    shop.commit().git("revert", "--no-edit", "HEAD")
    timeline = shop.project.timeline("HEAD~2")
    assert (timeline.commits, timeline.changes(), timeline.notes) == (2, [], [])


def test_a_change_inside_a_refactor_is_found(shop):
    found = last(extract(shop).edit("models/spent.sql", "sum(", "avg("))
    assert list(found["metric", LTV].fields) == ["formula"]


def test_a_column_that_nothing_reads_is_news_in_an_inner_model(shop):
    assert list(last(shop.edit(PAYMENTS, "order_id,", "order_id, upper(payment_method) as kind,"))) == [
        ("property", "payment.kind")
    ]


def test_naming_what_a_star_carries_is_no_change(repo):
    sources = "sources:\n- {name: app, tables: [{name: users}]}\n"
    tests = "models:\n- {name: users, columns: [{name: user_id, tests: [unique, not_null]}]}\n"
    repo.write({"models/s.yml": sources + tests}).models(users="select * from {{ source('app', 'users') }}").commit()
    assert not last(repo.models(towns="select town from @users"))


def test_the_semantic_layer_s_metrics_follow_their_expressions_and_columns(shop):
    found = last(shop.write({"models/layer.yml": LAYER}))
    assert {name for kind, name in found if kind == "metric"} == {"takings", "payments", "per_payment"}
    found = last(shop.edit("models/layer.yml", "agg: sum", "agg: max"))
    assert {name: list(c.fields) for (_, name), c in found.items()} == {
        "takings": ["formula"],
        "per_payment": ["formula"],
    }
    assert not last(shop.edit("models/layer.yml", "expr: amount", "expr: (AMOUNT)"))
    found = last(shop.append(PAYMENTS, "where amount > 0"))
    assert list(found["metric", "takings"].fields) == list(found["metric", "per_payment"].fields) == ["rows"]


def test_a_second_call_and_a_commit_to_other_files_build_nothing(shop, monkeypatch):
    first = shop.append(PAYMENTS, "where amount > 0").commit().project.timeline()
    monkeypatch.delattr(worlds, "world_of")
    assert shop.write({"README.md": "Shop", "notes.txt": ""}).commit().project.timeline().entries[1].changes == (
        first.entries[1].changes
    )
    assert all(change.status == "added" for change in first.entries[0].changes) and first.start is None


def test_paths_and_the_limit_choose_commits(shop):
    shop.append(PAYMENTS, "where amount > 0").commit("Rows").edit(CUSTOMERS, "sum(", "max(").commit("Formula")

    def subjects(**options):
        return [entry.commit.subject for entry in shop.project.timeline("HEAD~2", **options).entries]

    assert subjects() == ["Rows", "Formula"] and subjects(limit=1) == ["Formula"]
    assert subjects(paths=["models/staging/"]) == subjects(paths=[shop.root / PAYMENTS]) == ["Rows"]
    assert "has modles" in shop.project.timeline(paths=["modles"]).notes[0]
    for options in ({"limit": 0}, {"since": "v9"}, {"until": "2026-13-01"}, {"paths": ["../x"]}):
        with pytest.raises(QueryError):
            shop.project.timeline(**options)
