"""dbt's semantic layer, in its older and newer YAML."""

import pytest

from konstruct.engine.edition import open_edition
from konstruct.engine.graphing import graph_of
from konstruct.engine.workspace import open_workspace
from tests.business.declared_cases import SEEDS, declared, value_of

MODELS = """\
semantic_models:
  - name: members
    model: ref('members')
    entities: [{name: borrower, type: primary, expr: member_id}]
    dimensions: [{name: home, type: categorical, expr: upper(town)}]
  - name: loans
    model: ref('loans')
    defaults: {agg_time_dimension: lent_on}
    entities:
      - {name: loan_id, type: primary}
      - {name: borrower, type: foreign, expr: member_id}
    dimensions:
      - {name: lent_on, type: time, expr: cast(lent_at as date), type_params: {time_granularity: day}}
      - {name: weeks, type: categorical, expr: days / 7}
    measures:
      - {name: fee, agg: sum}
      - {name: loans, agg: sum, expr: 1}
      - {name: borrowers, agg: count_distinct, expr: member_id}
      - {name: long_loans, agg: sum_boolean, expr: "days > 7 -- a week"}
      - {name: usual_fee, agg: median, expr: fee}
      - {name: high_fee, agg: percentile, expr: fee, agg_params: {percentile: 0.9, use_discrete_percentile: true}}
      - {name: rough_fee, agg: percentile, expr: fee, agg_params: {percentile: 0.9, use_approximate_percentile: true}}
      - {name: owed, agg: sum, expr: fee, non_additive_dimension: {name: lent_on, window_choice: max}}
"""
METRICS = """\
metrics:
  - {name: fees, label: Fee income, type: simple, type_params: {measure: fee}}
  - name: oak_fees
    type: simple
    type_params: {measure: {name: fee, filter: "{{ Dimension('borrower__home') }} = 'OAK'"}}
  - name: fortnights
    type: simple
    type_params: {measure: loans}
    filter: ["2 / {{ Dimension('loan_id__weeks') }} = 1", "{{ Entity('borrower') }} < 5"]
  - name: january
    type: simple
    type_params: {measure: loans}
    filter: "{{ TimeDimension('metric_time', 'month') }} = '2026-01-01'"
  - name: one_day
    type: simple
    type_params: {measure: {name: fee, fill_nulls_with: 0}}
    filter: "{{ Dimension('loan_id__lent_on').grain('day') }} = '2026-01-20'"
  - {name: fee_per_loan, type: ratio, type_params: {numerator: fees, denominator: loans}}
  - name: long_share
    type: ratio
    filter: "{{ Entity('borrower') }} < 5"
    type_params: {numerator: {name: loans, filter: "{{ Dimension('loan_id__weeks') }} > 1"}, denominator: loans}
  - name: other_fees
    type: derived
    type_params: {expr: fees - oak, metrics: [fees, {name: oak_fees, alias: oak}]}
  - {name: running, type: cumulative, type_params: {measure: fee}}
  - name: growth
    type: derived
    type_params: {expr: fees - was, metrics: [fees, {name: fees, alias: was, offset_window: 1 month}]}
  - {name: twice_running, type: derived, type_params: {expr: 2 * running, metrics: [running]}}
  - name: returns
    type: conversion
    type_params: {conversion_type_params: {base_measure: loans, conversion_measure: loans, entity: borrower}}
  - name: keen
    type: simple
    type_params: {measure: fee}
    filter: "{{ Metric('loans', group_by=['borrower']) }} > 1"
  - {name: dropped, type: simple, type_params: {measure: fee}, config: {enabled: false}}
"""
NEWER = """\
models:
  - name: lendings
    semantic_model: {enabled: true}
    agg_time_dimension: lent_at
    columns:
      - {name: loan_id, entity: {type: primary, name: loan}}
      - {name: lent_at, granularity: day, dimension: time}
    derived_semantics:
      dimensions: [{name: is_long, type: categorical, expr: days > 7}]
    metrics:
      - {name: fees, type: simple, agg: sum, expr: fee}
      - {name: long_fees, type: simple, agg: sum, expr: fee, filter: "{{ Dimension('loan__is_long') }}"}
      - {name: long_share, type: ratio, numerator: long_fees, denominator: fees}
metrics:
  - {name: short_fees, type: derived, expr: fees - long, input_metrics: [fees, {name: long_fees, alias: long}]}
  - {name: running, type: cumulative, input_metric: fees}
"""


@pytest.fixture
def library(repo):
    tested = "seeds: [{name: members, columns: [{name: member_id, data_tests: [unique]}]}]"
    return repo.write({**SEEDS, "models/a.yml": MODELS, "models/b.yml": METRICS, "seeds/s.yml": tested})


def test_metrics_give_the_right_numbers(library):
    assert library.graph().warnings == []
    expected = {"fees": 15, "Fee income": 15, "oak_fees": 5, "fortnights": 1, "january": 2, "one_day": 0}
    expected |= {"fee_per_loan": 3.75, "long_share": 2 / 3, "other_fees": 10, "borrowers": 3, "long_loans": 3}
    expected |= {"usual_fee": 5, "high_fee": 8}
    assert {name: value_of(library, name) for name in expected} == expected


def test_what_has_no_sql_says_why(library):
    metrics = declared(library.graph())
    reasons = {"running": "cumulative", "growth": "another period", "twice_running": "uses running"}
    reasons |= {"returns": "conversion", "keen": "another metric", "owed": "not additive", "rough_fee": "approximate"}
    assert {name for name, metric in metrics.items() if metric.unsupported} == set(reasons)
    assert all(why in metrics[name].unsupported and not metrics[name].expression for name, why in reasons.items())
    assert "dropped" not in metrics
    assert "no query can be written" in library.project.metric("owed").text()


def test_the_world(library):
    project = library.project
    assert declared(project.build().graph)["fees"].time == "seed.p.loans#lent_at"
    assert [(e.name, e.confidence) for e in project.ontology().entities] == [
        ("borrower", "declared"),
        ("loan", "declared"),
    ]
    (link,) = project.ontology().relationships
    assert (link.cardinality, link.confidence, link.tested) == ("many-to-one", "declared", False)
    assert link.evidence == ["the foreign entity borrower in models/a.yml:11"]
    listed = {metric.name: metric for metric in project.metric().metrics}
    assert [listed[name].additive for name in ("fees", "other_fees", "fee_per_loan", "borrowers", "owed")] == [
        *(True, True, False, False, False)
    ]
    assert (listed["other_fees"].entity, listed["fees"].source) == ("loan", "dbt semantic layer")
    assert not any(" where " in name or name == "Loan fee" for name in listed)


def test_the_newer_yaml(repo):
    graph = repo.write({**SEEDS, "models/a.yml": NEWER}).models(lendings="select * from @loans").graph()
    assert graph.warnings == [] and repo.project.ontology().entity("loan").confidence == "declared"
    metrics = declared(graph)
    assert (metrics["long_fees"].expression, metrics["long_fees"].conditions) == ("SUM(fee)", ["(lendings.days > 7)"])
    assert metrics["long_fees"].time == "model.p.lendings#lent_at"
    assert metrics["short_fees"].inputs == {"fees": "fees", "long": "long_fees"}
    assert "cumulative" in metrics["running"].unsupported and not metrics["long_share"].unsupported
    assert not repo.edit("models/a.yml", "enabled: true", "enabled: false").graph().warnings


@pytest.mark.parametrize(
    ("file", "old", "new", "warning"),
    [
        ("a", "ref('members')", "ref('membres')", "a.yml:2: the semantic model members is of membres, which does not"),
        (
            "a",
            "{name: fee, agg: sum}",
            "{name: fee, agg: sum, expr: fe}",
            "a.yml:16: the metric fees has no SQL: loans",
        ),
        ("a", "upper(town)", "upper(town", "a.yml:5: the dimension home is left out"),
        ("a", "{name: fee, agg: sum}", "{name: fee, agg: total}", "its `agg` should be one of"),
        ("a", "{name: loan_id, type: primary}", "loan_id", "a.yml:6: an item of 'entities' should be a mapping"),
        ("b", "borrower__home", "borrower__hom", "b.yml:3: the metric oak_fees has no SQL: its filter names"),
        ("b", "denominator: loans}}", "denominator: lons}}", "there is no metric lons; did you mean loans?"),
        ("b", "metrics: [running]", "metrics: [twice_running]", "defined by way of itself"),
    ],
)
def test_a_mistake_is_a_warning(library, file, old, new, warning):
    warnings = library.edit(f"models/{file}.yml", old, new).graph().warnings
    assert any(warning in said for said in warnings), warnings


def test_a_filter_on_one_of_two_ways_has_no_sql(library):
    library.edit(
        "models/a.yml", "expr: member_id}]", "expr: member_id}, {name: lender, type: unique, expr: member_id}]"
    )
    library.edit("models/a.yml", "      - {name: loan_id,", "      - {name: lender, type: foreign, expr: days}\n      - {name: loan_id,")  # fmt: skip
    assert "several ways" in declared(library.graph())["oak_fees"].unsupported


def test_a_past_commit_has_its_own(library):
    library.commit().edit("models/a.yml", "{name: fee, agg: sum}", "{name: fee, agg: max}").commit()
    with open_edition(open_workspace(library.root), head="HEAD~1") as edition:
        assert declared(graph_of(edition.reading, edition.workspace.shown))["fees"].expression == "SUM(fee)"
        assert declared(edition.graph_below({"seed.p.loans"})) == {}


def test_a_computed_time_is_not_taken_for_its_column(repo):
    shifted = MODELS.replace("cast(lent_at as date)", "lent_at - interval 8 hour")
    metrics = "metrics: [{name: fees, type: simple, type_params: {measure: fee}}]"
    repo.write({**SEEDS, "models/layer.yml": shifted + metrics}).graph()
    (refusal,) = repo.project.compile_metric("fees", by=["month"]).refused
    assert "dates it by" in refusal.reason
    assert repo.project.compile_metric("fees", by=["month"], time="lent_at").sql
