"""What a timeline reports for the metrics of a semantic layer, an Ossie model and a pack."""

import json

import pytest

from tests.business.test_timeline import last

LAYER, OSSIE, PACK = "models/layer.yml", "osi/shop.json", "packs/mine.yml"
SEMANTIC_MODELS = """\
semantic_models:
  - name: paid
    model: ref('stg_payments')
    defaults: {agg_time_dimension: day}
    entities: [{name: payment, type: primary, expr: payment_id}, {name: order, type: foreign, expr: order_id}]
    dimensions: [{name: day, type: time, expr: "date '2026-01-01' + order_id"}]
    measures:
      - {name: takings, agg: sum, expr: amount}
      - {name: held, agg: sum, expr: amount, non_additive_dimension: {name: day, window_choice: max}}
  - name: placed
    model: ref('stg_orders')
    entities: [{name: order, type: primary, expr: order_id}]
    dimensions: [{name: buyer, type: categorical, expr: customer_id}]
metrics:
  - {name: first, type: simple, type_params: {measure: takings}, filter: "{{ Dimension('order__buyer') }} = 1"}
  - {name: running, type: cumulative, type_params: {measure: takings, window: 7 days}}
  - name: growth
    type: derived
    type_params: {expr: first - was, metrics: [first, {name: first, alias: was, offset_window: 1 month}]}
"""
MODEL = {
    "datasets": [{"name": "pay", "source": "stg_payments", "fields": [{"name": "net", "expression": "amount * 0.9"}]}],
    "metrics": [
        {"name": "net_paid", "expression": "SUM(pay.net)"},
        {"name": "windowed", "expression": "SUM(SUM(pay.net)) OVER ()"},
        {"name": "takings", "expression": "MIN(pay.amount)"},
    ],
}
MEASURES = """\
format_version: 1
entities: [{name: payment, properties: [amount]}]
measures: [{name: Large, entity: payment, expression: AVG(amount), filters: [amount > 5]}]
"""
OVER_TAKINGS = ["takings", "first", "running", "growth"]


@pytest.fixture
def declaring(shop):
    files = {LAYER: SEMANTIC_MODELS, OSSIE: json.dumps(MODEL, indent=1), PACK: MEASURES}
    for path, text in files.items():
        (shop.root / path).parent.mkdir(exist_ok=True)
        (shop.root / path).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    with (shop.root / "konstruct.toml").open("a") as settings:
        settings.write(f'\n[ontology]\npacks = ["{PACK}"]\n')
    return shop.commit()


def declared_changes(repo):
    return {name: change for (_, name), change in last(repo).items() if "name" in change.facts}


@pytest.mark.parametrize(
    ("path", "old", "new", "expected", "words"),
    [
        (LAYER, "7 days", "28 days", {"running": "formula"}, "window 28 days"),
        (LAYER, "1 month", "1 year", {"growth": "formula"}, "offset by 1 year"),
        (LAYER, "choice: max", "choice: min", {"held": "formula"}, "at the min of day"),
        (LAYER, "takings, agg: sum", "takings, agg: max", dict.fromkeys(OVER_TAKINGS, "formula"), "MAX("),
        (LAYER, "}} = 1", "}} = 2", {"first": "filters", "growth": "rows"}, "is 2"),
        (LAYER, "+ order_id", "- order_id", dict.fromkeys([*OVER_TAKINGS, "held"], "time"), "- order_id"),
        (LAYER, "{{ Dimension", "{{Dimension", {}, ""),
        (OSSIE, "0.9", "0.8", {"net_paid": "formula", "windowed": "formula"}, "0.8"),
        (OSSIE, "pay.net", "net", {}, ""),
        (OSSIE, "MIN(", "MAX(", {"takings (ossie)": "formula"}, "is now the maximum"),
        (PACK, "AVG", "MAX", {"Large": "formula"}, "is now the maximum"),
        (PACK, "> 5", "> 6", {"Large": "filters"}, "more than 6"),
    ],
)
def test_an_edit_is_told_for_each_metric_that_it_moves(declaring, path, old, new, expected, words):
    file = declaring.root / path
    assert old.encode() in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))
    changes = declared_changes(declaring)
    assert {name: ", ".join(change.fields) for name, change in changes.items()} == expected
    assert words in " ".join(sentence for change in changes.values() for sentence in change.english)


def keep_late_orders(repo):
    file = repo.root / "models/staging/stg_orders.sql"
    file.write_text(f"select * from (\n{file.read_text()}\n) as every where order_id > 7")


def test_the_rows_of_a_relation_that_a_filter_reads_are_the_metrics_too(declaring):
    keep_late_orders(declaring)
    changes = declared_changes(declaring)
    assert {name: list(change.fields) for name, change in changes.items()} == {"first": ["rows"], "growth": ["rows"]}
    assert changes["first"].through == ["stg_orders"]
    assert "more than 7" in changes["first"].english[0]


def test_a_filter_on_a_broken_model_is_compared_once_that_is_mended(declaring):
    file = declaring.root / "models/staging/stg_orders.sql"
    text = file.read_text()
    file.write_text("select from where (")
    assert not declared_changes(declaring)
    file.write_text(text)
    keep_late_orders(declaring)
    assert set(declared_changes(declaring)) == {"first", "growth"}
