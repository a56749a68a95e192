"""Measures, rules, metrics, entities and connections."""

import pytest
import yaml

from konstruct import QueryError
from konstruct.core.sql import summary, terms
from konstruct.core.sql.dialects import dialect_named
from konstruct.core.sql.records import Shape
from konstruct.semantics.ontology.measures import measure_column
from konstruct.semantics.world.aggregation import aggregation_of
from tests.data.conftest import duck  # noqa: F401

KEYS = """\
seeds:
  - name: members
    columns: [{name: member_id, data_tests: [unique]}]
  - name: loans
    columns:
      - {name: loan_id, data_tests: [unique]}
      - {name: member_id, data_tests: [{relationships: {to: ref('members'), field: member_id}}]}
"""


@pytest.fixture
def project(shop):
    shop.graph()
    return shop.project


def test_ontology_yml(project):
    ontology = project.ontology()
    written = yaml.safe_load((project.root / "konstruct-out/ontology.yml").read_text())
    assert (written["format_version"], [e["name"] for e in written["entities"]]) == (
        1,
        ["customer", "order", "payment"],
    )
    measure = ontology.measure("customer_lifetime-values")
    assert (measure.entity, measure.status, measure.columns[0].formula) == (
        "customer",
        "approved",
        "SUM(raw_payments.amount / 100)",
    )
    assert [(c.name, c.broader) for c in ontology.concepts] == [("Net sales", ["Order amount"]), ("Order amount", [])]
    assert ontology.violations == [] and project.ontology() is ontology


def test_broken_rules_are_build_warnings(shop):
    graph = shop.edit("definitions.yml", "customer_ltv.lifetime_value", "customers.number_of_orders").graph()
    (violation,) = shop.project.ontology().violations
    assert violation.startswith("one-formula-per-measure: ") and violation.partition(": ")[2] in graph.warnings


def test_an_entity(project):
    order = project.entity("Orders")
    assert {p.name: p.refers_to for p in order.properties if p.refers_to} == {"customer_id": "customer"}
    assert "order_id" not in [p.name for p in order.properties]
    assert {link.source for link in order.relationships} == {"order", "payment"}
    assert {"Order amount", "Order count"} <= {metric.name for metric in order.metrics}
    with pytest.raises(QueryError, match="Did you mean customer"):
        project.entity("custmer")


def test_metrics(project):
    for name in ("LTV", "lifetime value", "customer lifetime values", "customers.customer_lifetime_value"):
        (metric,) = project.metric(name).metrics
        assert (metric.name, metric.aggregation, metric.additive) == ("Customer lifetime value", "sum", True)
    everything = project.metric().metrics
    assert [m.proposed for m in everything] == sorted(m.proposed for m in everything)
    assert {(m.confidence, m.status) for m in everything if m.proposed} == {("inferred", None)}
    assert {m.source for m in everything} == {"definitions", "aggregate", "measure column", "entity count"}
    assert not any(c.column == "orders.amount" for m in everything if m.proposed for c in m.columns)
    assert (len(project.metric(limit=2).metrics), project.metric(limit=2).total) == (2, len(everything))
    with pytest.raises(QueryError, match="Did you mean Net sales"):
        project.metric("net sails")


@pytest.mark.parametrize(
    ("formula", "name", "additive"),
    [
        ("coalesce(round(sum(a) / 100, 2), 0)", "sum", True),
        ("sum(a) - sum(b) filter (where c)", "sum", True),
        ("count(*)", "count", True),
        ("count(distinct a)", "count", False),
        ("avg(a) * 2", "average", False),
        ("sum(a) / count(*)", None, False),
        ("100 / sum(a)", None, False),
        ("sum(a) + 1", None, False),
        ("coalesce(sum(a), 5)", None, False),
        ("max(a)", None, False),
        ("sum(a) over (order by b)", None, False),
        ("a * b", None, None),
    ],
)
def test_aggregation(formula, name, additive):
    analysis = summary.analyse_query(
        f"select {formula} from t", dialect_named("duckdb"), lambda _: Shape("t", "t", open=True)
    )
    assert aggregation_of(terms.unpack(analysis.terms)[0]) == (name, additive)


def test_the_joins_of_a_connection_run(shop, duck):  # noqa: F811
    duck.build(shop).graph()
    forwards, backwards = shop.project.relate("payment", "customers"), shop.project.relate("customer", "payment")
    assert (forwards.cardinality, backwards.cardinality) == ("many-to-one", "one-to-many")
    assert [hop.end for hop in forwards.hops] == ["order", "customer"]
    for join in (forwards.join, backwards.join):
        assert duck.run("select count(*) " + join.replace('"shop".', "")) == duck.run(
            "from raw_payments select count(*)"
        )


def test_what_verify_finds_changes_the_connection(repo, duck):  # noqa: F811
    repo.write({"seeds/s.yml": KEYS, "seeds/rooms.csv": "room_id\n1\n"})
    repo.append("seeds/s.yml", "  - {name: rooms, columns: [{name: room_id, data_tests: [unique]}]}\n")
    duck.build(repo).project.verify(warehouse=duck.address)
    connection = repo.project.relate("loan", "member")
    assert (connection.cardinality, connection.confidence, connection.check) == ("many-to-one", "verified", "confirmed")
    assert not repo.project.relate("loan", "room").found
    duck.run("insert into members values (1, 'Elm')")
    repo.project.verify(warehouse=duck.address)
    connection = repo.project.relate("loan", "member")
    assert (connection.cardinality, connection.check) == (None, "failed")
    assert [violation.partition(":")[0] for violation in repo.project.ontology().violations] == ["keys-hold"]


def test_a_step_along_one_row_joins_nothing(repo):
    repo.write({"seeds/s.yml": KEYS, "seeds/user.csv": "user_id\n1\n2\n"})
    repo.append("seeds/s.yml", "  - {name: user, columns: [{name: user_id, data_tests: [unique]}]}\n")
    repo.models(cards="select 10 * user_id as card_id, user_id from @user")
    tested = "{name: card_id, data_tests: [unique]}"
    repo.write({"models/s.yml": f"models: [{{name: cards, columns: [{tested}]}}]"}).graph()
    connection = repo.project.relate("card", "user")
    assert ([hop.same_row for hop in connection.hops], connection.cardinality) == ([True], "one-to-one")
    assert "JOIN" not in connection.join and not repo.project.ontology().relationships[1:]


def test_a_reserved_word_is_quoted_in_the_joins(repo, duck):  # noqa: F811
    repo.write({"seeds/s.yml": KEYS.replace("members", "order"), "seeds/order.csv": "member_id\n1\n"})
    duck.build(repo).graph()
    join = repo.project.relate("loan", "member").join
    assert duck.run("select count(*) " + join.replace('"p".', "")) == [(2,)]


def test_namesakes_with_no_key_connect_nothing(repo):
    repo.write({"seeds/s.yml": KEYS, "seeds/rooms.csv": "room_id\n1\n"})
    repo.append("seeds/s.yml", "  - {name: rooms, columns: [{name: room_id, data_tests: [unique]}]}\n")
    repo.models(a__notes="select 1 as member_id", b__notes="select 1 as room_id")
    tests = {"a__notes": "member", "b__notes": "room"}
    models = [
        {"name": name, "columns": [{"name": f"{to}_id", "data_tests": [{"relationships": {"to": f"ref('{to}s')", "field": f"{to}_id"}}]}]}
        for name, to in tests.items()
    ]  # fmt: skip
    repo.write({"models/s.yml": yaml.safe_dump({"models": models})}).graph()
    assert [link.source for link in repo.project.ontology().relationships] == ["loan", "note", "note"]
    assert not repo.project.relate("member", "room").found


def test_a_table_that_only_the_warehouse_can_name_has_a_readable_label(repo):
    sql = "select sum(fee) as total from raw.{{ run_query('select 1').columns[0].values()[0] }}.{{ env_var('LOANS') }}"
    graph = repo.write({"models/fees.sql": sql}).graph()
    assert [graph.label(node) for node in graph.relations() if node.kind == "table"] == ["raw.<unknown>.<LOANS>"]
    (total,) = graph.resolve("fees.total")
    assert measure_column(graph, total).formula == "SUM(raw.<unknown>.<LOANS>.fee)"
