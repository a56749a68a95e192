"""build, impact, trace, path, describe, list and explain."""

import dataclasses
import json

import pytest

from konstruct import FormatError, Graph, Project, QueryError
from konstruct.analysis.explain import Explainer
from konstruct.interfaces.layout import Style


@pytest.fixture
def project(shop):
    shop.project.build()
    return shop.project


def labels(items):
    return sorted(item.label for item in items)


def test_impact_of_a_column(project):
    walk = project.impact("stg_payments.amount")
    assert walk.summary() == "7 columns, 3 relations, 1 test, 1 exposure and 3 business terms downstream."
    assert labels(item for item in walk.columns if item.transform == "direct") == ["customer_ltv.lifetime_value"]
    assert len(project.impact("stg_payments.amount", max_depth=1).columns) == 5


def test_a_join_key_reaches_a_relation_but_not_its_other_columns(project):
    walk = project.impact("stg_payments.order_id")
    assert (labels(walk.joins_and_filters), walk.columns) == (["customers", "orders"], [])


def test_trace(project):
    walk = project.trace("customer_ltv.lifetime_value")
    assert [(item.depth, item.label) for item in walk.columns][-1] == (3, "raw_payments.amount")
    assert labels(walk.filtered_by) == ["customers.number_of_orders"]


def test_paths(project):
    def path(start, end):
        return [step.label for step in project.path_between(start, end).steps]

    assert path("raw_payments", "customer_dashboard") == [
        "raw_payments",
        "stg_payments",
        "customers",
        "customer_ltv",
        "customer_dashboard",
    ]
    assert path("orders.amount", "raw_payments.amount") == [
        "orders.amount",
        "stg_payments.amount",
        "raw_payments.amount",
    ]
    assert project.path_between("orders", "raw_orders").steps[-1].direction == "backward"


def test_describe_and_list(project):
    orders = project.describe("main.orders")
    assert orders.conditions == [
        "GROUP BY: stg_payments.order_id",
        "LEFT JOIN ON: stg_orders.order_id = stg_payments.order_id",
    ]
    assert project.describe("CUSTOMER_LTV.lifetime_value").node.description.startswith("Everything that a customer")
    assert labels(project.list(["exposure"]).items) == ["customer_dashboard"]


def test_explain(project):
    explanation = project.explain("customer_ltv.lifetime_value")
    assert (explanation.expression, explanation.composed) == (
        "customers.customer_lifetime_value",
        "SUM(raw_payments.amount / 100)",
    )
    assert (explanation.sources, explanation.complete) == (["raw_payments.amount"], True)
    assert project.explain("raw_payments.amount").composed is None
    column = project.graph.resolve("orders.amount")[0]
    explainer = Explainer(project.graph, qualified=True, boundary=["model.shop.stg_payments#amount"])
    assert explainer.composed_text(column) == "SUM(shop.main.stg_payments.amount)"


def test_lineage_through_stars_over_an_undeclared_source(repo):
    repo.write({"models/s.yml": "sources: [{name: raw, tables: [{name: visits}]}]"})
    repo.models(
        a="select * from {{ source('raw', 'visits') }}", b="select * from @a", c="select upper(door) as d from @b"
    ).graph()
    assert repo.project.explain("c.d").composed == "UPPER(raw.visits.door)"
    assert labels(repo.project.impact("raw.visits.door").columns) == ["a.door", "b.door", "c.d"]


def test_a_model_that_cannot_be_read_does_not_end_the_impact(repo):
    repo.write({"models/py.py": "def model(dbt, session): return dbt.ref('loans')"}).models(
        after="select score from @py"
    ).graph()
    walk = repo.project.impact("loans.fee")
    assert (labels(walk.relations), walk.unread) == (["after", "py"], ["py"])
    assert not repo.project.explain("after.score").complete


def test_a_doubling_chain_is_explained_in_named_steps(repo):
    repo.models(
        m0="select fee as x from @loans", **{f"m{n + 1}": f"select x + x as x from @m{n}" for n in range(60)}
    ).graph()
    composed = repo.project.explain("m60.x").composed
    assert len(composed) < 4000 and "loans.fee + loans.fee" in composed and "step_1 = " in composed


def test_a_chain_of_two_thousand_models(repo):
    repo.models(
        m0="select fee as x from @loans", **{f"m{n + 1}": f"select x + 1 as x from @m{n}" for n in range(2000)}
    ).graph()
    explanation = repo.project.explain("m2000.x")
    assert (explanation.composed.count("+ 1"), explanation.sources) == (2000, ["loans.fee"])
    assert len(str(repo.project.impact("loans.fee")).splitlines()) > 2000


def test_a_wrong_name_gets_the_close_ones(project, shop):
    with pytest.raises(QueryError) as error:
        project.impact("orders.amont")
    assert (error.value.suggestions[0], error.value.hint) == ("orders.amount", "konstruct describe orders")
    for args, words in (
        (["trace", "amount"], "could be"),
        (["explain", "orders"], "not a column"),
        (["list", "modle"], "not a kind"),
    ):
        done = shop.cli(*args)
        assert done.exit_code == 2 and words in done.stderr and done.stdout == ""
    assert shop.json("describe", "ordrs")["suggestions"][0] == "orders"


def test_an_update_reads_only_what_changed_and_the_graph_is_read_again(project, shop):
    shop.edit("models/marts/customer_ltv.sql", "75", "80")
    assert project.changed_inputs() == ["models/marts/customer_ltv.sql"]
    assert "changed since the graph was built" in shop.cli("list").stderr
    assert "75" in project.explain("customer_ltv.value_band").expression
    result = Project(shop.root / "models").build(update=True)
    assert (result.cache_hits, result.cache_misses, project.changed_inputs()) == (6, 1, [])
    assert "80" in project.explain("customer_ltv.value_band").expression
    assert "6 exact" in (shop.root / "konstruct-out/REPORT.md").read_text()
    assert "konstruct-out" not in shop.git("status", "--porcelain")


def test_graph_json(project, shop):
    data = json.loads(project.graph_path.read_bytes())
    assert data["format_version"] == 1 and Graph.from_dict(data).to_dict() == data
    assert dataclasses.replace(project.graph.nodes["model.shop.orders#amount"], name="x").parent == "model.shop.orders"
    for text, words in (
        (json.dumps(data | {"format_version": 2}), "upgrade"),
        ("[]", "not written by"),
        ('{"format', "damaged"),
    ):
        project.graph_path.write_text(text)
        with pytest.raises(FormatError, match=words):
            project.list()
    project.graph_path.unlink()
    assert "konstruct build" in shop.cli("list").stderr


@pytest.mark.parametrize(
    "args",
    [
        "build",
        "impact orders",
        "trace orders",
        "path orders raw_orders",
        "describe orders",
        "list",
        "explain orders.amount",
        "diff",
        "gate",
        "trust",
    ],
)
def test_every_command_has_text_and_json(project, shop, args):
    assert shop.json(*args.split())["format_version"] == 1
    done = shop.cli(*args.split())
    assert done.exit_code == 0 and done.stdout.strip() and done.stdout.isascii()


def test_a_terminal_gets_colour_and_lines(project):
    text = project.impact("stg_payments.amount").text(Style(colour=True, unicode=True, width=80))
    assert "\x1b[36morders.amount\x1b[0m" in text and "└─" in text


def test_a_walk_that_stops_early_says_how_much_lies_beyond(shop):
    shop.project.build()
    whole, near = (shop.project.impact("stg_payments", depth) for depth in (None, 0))
    assert near.summary() == f"Nothing downstream within the depth asked for, and {whole.total} more beyond it."
    assert "beyond" not in shop.project.impact("stg_payments", 99).summary()
