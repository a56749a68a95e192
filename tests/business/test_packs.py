"""Ontology packs."""

import pytest

from konstruct.engine import staleness
from konstruct.engine.edition import open_edition
from konstruct.engine.graphing import graph_of
from konstruct.engine.workspace import open_workspace
from konstruct.semantics import packs
from tests.business.declared_cases import SEEDS, declared, value_of
from tests.repo import PROJECT, Repo

PACK = """\
name: lending
entities:
  - name: patron
    tables: member
    properties: [{name: email, sensitivity: personal}]
  - name: loan
    time: lent_at
    properties:
      - {name: patron_id, columns: [member_id], refers_to: patron}
      - {name: charge, columns: [fee]}
      - days
      - lent_at
      - fine
measures:
  - {name: Long fees, entity: loan, expression: SUM(charge), filters: days > 7, synonyms: [late income]}
  - {name: Fines, entity: loan, expression: SUM(fine)}
"""
FILES = {**SEEDS, "packs/lending/pack.yml": PACK, "konstruct.toml": '[ontology]\npacks = ["packs/lending"]\n'}
BILLING = {
    "seeds/customers.csv": "id,email\n1,a@example.com\n2,b@example.com\n",
    "seeds/subscriptions.csv": (
        "id,customer_id,status,mrr,canceled_at\n1,1,active,10,\n2,1,Active,20,\n3,2,canceled,40,2026-02-01\n"
    ),
    "seeds/invoices.csv": "id,total,amount_paid,amount_remaining,status\n1,5,5,0,paid\n2,7,0,7,void\n3,9,2,7,\n",
    "seeds/orders.csv": "id,customer_id,total,tax,discount\n1,1,10,1,\n2,1,,2,3\n3,2,20,,\n4,,30,,\n",
    "seeds/order_items.csv": "id,order_id,qty\n1,1,2\n2,1,3\n",
    "seeds/payments.csv": "id,amount\n1,4\n",
    "seeds/refunds.csv": "id,amount\n1,3\n",
}


def test_all_that_a_pack_gives_is_inferred(repo):
    assert repo.write(FILES).graph().warnings == []
    ontology = repo.project.ontology()
    assert [(e.name, e.confidence, e.unique_ids) for e in ontology.entities] == [
        ("loan", "inferred", []),
        ("member", "inferred", []),
    ]
    assert [(r.via, r.cardinality, r.confidence) for r in ontology.relationships] == [
        ("loans.member_id = members.member_id", None, "inferred")
    ]
    (measure,) = ontology.measures
    assert (measure.confidence, measure.path, measure.entity) == ("inferred", "packs/lending/pack.yml:15", "loan")
    assert value_of(repo, "late income") == 13
    assert repo.project.compile_metric("Long fees", by=["member.town"]).sql is None


def test_every_shipped_measure_gives_the_right_number(repo):
    assert {name: packs.read(text).problems for name, text in packs.shipped().items()} == {
        "commerce": [],
        "subscriptions": [],
    }
    graph = repo.write({**BILLING, "konstruct.toml": '[ontology]\npacks = ["commerce", "subscriptions"]\n'}).graph()
    assert graph.warnings == []
    assert {name: value_of(repo, name) for name in declared(graph)} == {
        "Gross order value": 60, "Average order value": 20, "Buying customers": 2, "Orders per customer": 1.5,
        "Tax charged": 3, "Discounts given": 3, "Units sold": 5, "Payment volume": 4, "Refund volume": 3,
        "Monthly recurring revenue": 30, "Annual recurring revenue": 360, "Active subscriptions": 2,
        "Active subscribers": 1, "Cancelled subscriptions": 1, "Billings": 14, "Collections": 7, "Receivables": 7,
    }  # fmt: skip


def test_a_pack_takes_nothing_from_the_project(shop):
    before = [(e.name, e.keys, e.confidence) for e in shop.project.build() and shop.project.ontology().entities]
    shop.write({"konstruct.toml": '[ontology]\npacks = "commerce"\n'})
    shop.edit("definitions.yml", "name: Net sales", "name: Payment volume")
    assert "Payment volume" not in declared(shop.graph())
    assert [(e.name, e.keys, e.confidence) for e in shop.project.ontology().entities] == before
    assert shop.project.metric("AOV").metrics[0].source == "ontology pack"


def test_two_systems_are_kept_apart(repo):
    repo.write({"konstruct.toml": '[ontology]\npacks = "commerce"\n'})
    for system in ("web", "till"):
        repo.models(**{f"stg_{system}__customers": "select 1 as customer_id"})
        repo.models(**{f"stg_{system}__orders": "select 1 as order_id, 1 as customer_id, 2 as total"})
    assert {"Gross order value (web)", "Gross order value (till)"} <= set(declared(repo.graph()))
    assert sorted(link.via for link in repo.project.ontology().relationships) == [
        f"stg_{system}__orders.customer_id = stg_{system}__customers.customer_id" for system in ("till", "web")
    ]


def test_the_gate_sees_a_packs_marks(repo):
    repo.write(FILES).models(towns="select member_id, town from @members").commit()
    assert repo.graph().resolve("members.email")[0].attrs["sensitivity"] == ["personal"]
    assert "Patron email (lending pack)" in repo.project.sensitivity().text()
    # The second has a name that the pack marks, which must not excuse it.
    for model in ("towns", "dim_members"):
        findings = repo.models(**{model: "select member_id, email from @members"}).gate().findings
        assert any(model in found.message and "personal" in found.message for found in findings)
    repo.models(towns="select member_id, town from @members", dim_members=None)
    for change in ({"konstruct.toml": ""}, {"packs/lending/pack.yml": "entities: ["}):
        assert [found.rule for found in repo.write(FILES | change).gate().findings] == ["sensitivity-mark-removed"]


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("tables:", "tabels:", "pack.yml:3: unknown key 'tabels'; did you mean 'tables'?"),
        ("refers_to: patron", "refers_to: patrn", "pack.yml:9: there is no entity patrn; did you mean 'patron'?"),
        ("SUM(charge)", "SUM(charg)", "pack.yml:15: the measure Long fees is left out: loan has no property charg"),
        ("entity: loan, expression: SUM(fine)", "entity: loan", "pack.yml:16: an item is left out"),
        ("name: lending", "format_version: 2", "pack.yml:1: the pack has format 2"),
    ],
)
def test_a_mistake_is_one_warning(repo, old, new, warning):
    (said,) = repo.write(FILES).edit("packs/lending/pack.yml", old, new).graph().warnings
    assert warning in said


def test_an_unknown_pack(repo):
    (said,) = repo.write({"konstruct.toml": '[ontology]\npacks = ["comerce"]\n'}).graph().warnings
    assert "'comerce'" in said and "commerce, subscriptions" in said


def test_a_past_commit_of_a_project_in_a_folder(tmp_path):
    top = Repo.create(tmp_path / "top")
    inner = Repo(top.root / "data").write(PROJECT | FILES)
    top.write({"pyproject.toml": ""}).commit()
    graph = inner.graph()
    inner.edit("packs/lending/pack.yml", "SUM(charge)", "MAX(charge)")
    assert staleness.changed_inputs(open_workspace(inner.root), graph.meta) == ["packs/lending/pack.yml"]
    inner.write({"konstruct.toml": ""})
    with open_edition(open_workspace(inner.root), head="HEAD") as edition:
        assert declared(graph_of(edition.reading, edition.workspace.shown))["Long fees"].expression == "SUM(fee)"
