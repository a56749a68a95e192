"""What the comment says of real changes. `python -m tests.comment.test_content` rewrites the one in the manual."""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from konstruct.interfaces import demo
from konstruct.interfaces.comment import Review
from tests.comment.pages import fenced, review_of, shown
from tests.repo import Repo

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "comment.md"
START, END = "<!-- The comment starts. -->\n", "\n<!-- The comment ends. -->"
ORDERS, TERMS = "models/marts/orders.sql", "definitions.yml"
APPROVAL = "status: approved\n    approved: 2026-01-12"


def demo_review(shop):
    for edit in demo._WRONG_EDIT:
        shop.edit(*edit)
    return Review("", shop.diff(base="main"), shop.gate(base="main"))


def double_the_amount(shop):
    return shop.edit(ORDERS, "sum(amount)", "sum(amount * 2)")


def fate(review, term="Order amount"):
    cells = shown(review.comment())
    return cells[cells.index(term) + 2]


def test_the_manual_shows_the_demos_comment(shop):
    assert PAGE.read_text().partition(START)[2].partition(END)[0] == demo_review(shop).comment()


def test_annotations_and_the_other_forms(shop):
    review = replace(demo_review(shop), project="dbt/shop")
    assert [(a.level, a.path, a.line, a.title) for a in review.annotations()] == [
        ("error", "dbt/shop/models/marts/customers.sql", 17, "Breaks the build"),
        ("error", "dbt/shop/models/marts/orders.sql", 5, "Changes an approved term"),
        ("warning", "dbt/shop/definitions.yml", 3, "Not checked"),
    ]
    assert "\nFix: Keep amount in" in review.annotations()[0].message
    assert review.verdict() == "Konstruct failed in dbt/shop: 2 findings, 1 notice"
    assert "flowchart" not in review.text() and "dbt build --select" in review.text()
    data = json.loads(json.dumps(review.to_dict()))
    assert (data["passed"], data["selector"]) == (False, "stg_payments customers customer_ltv orders")
    for path, place in (("../lib/a.sql", "dbt/lib/a.sql"), ("../../../a.sql", ""), (None, "")):
        review.gate.findings[0].path = path
        assert review.annotations()[0].path == place


def test_a_change_with_nothing_to_say_is_two_lines(shop):
    review = review_of(shop.append(ORDERS, "-- tidy\n").write({"README.md": "Hello"}))
    verdict, coverage = shown(review.comment())
    assert verdict == "✅ Konstruct passed: no column or row changed meaning"
    assert "Edited with the same meaning: orders. Not read: README.md." in coverage
    assert review.passed and review.annotations() == [] and review.selector == ""


def test_a_check_that_could_not_run_does_not_pass(shop):
    review = review_of(shop, problems=["konstruct.lock:3: the TOML does not parse"])
    assert not review.passed and review.verdict() == "Konstruct failed: 1 check could not run"
    assert "konstruct.lock:3" in review.comment() and review.annotations()[0].level == "error"


def test_a_formula_is_shown_before_and_after_and_a_waiver_with_its_reason(shop):
    review = review_of(double_the_amount(shop))
    cells = shown(review.comment())
    start = cells.index("orders.amount")
    assert cells[start + 1 : start + 3] == ["before", "SUM(stg_payments.amount)"]
    assert cells[start + 5 : start + 7] == ["after", "SUM(stg_payments.amount * 2)"] and "times 2" in cells[start + 7]
    assert "Row changes" not in cells and fate(review).startswith("meaning changed without approval")

    waiver = f'[[waivers]]\nfingerprint = "{review.gate.findings[0].fingerprint}"\nreason = "Agreed on Monday"\n'
    review = review_of(shop.write({"konstruct.toml": waiver}))
    assert review.verdict() == "Konstruct passed with 1 waiver: 1 column changed"
    assert "Reason: Agreed on Monday." in shown(review.comment())
    assert fate(review).startswith("meaning changed under a waiver")
    assert [annotation.level for annotation in review.annotations()] == ["notice"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("2026-01-12", "2026-09-01", "approved again on 2026-09-01"),
        (APPROVAL, "status: agreed", "lowered to agreed"),
        (f"Finance\n    {APPROVAL}", f"Sales\n    {APPROVAL}", "owner was Finance"),
        ("for one order", "for a basket", "meaning changed without approval; definition edited"),
    ],
)
def test_an_approved_term_that_is_edited_is_listed(shop, old, new, expected):
    review = review_of(shop.edit(TERMS, old, new))
    assert fate(review) == expected and [term.name for term in review.diff.approved_terms] == ["Order amount"]


def test_a_term_that_is_deleted_or_newly_approved_is_listed(shop):
    terms = (shop.root / TERMS).read_text().split("\n\n")
    shop.write({TERMS: "\n\n".join(terms[:1] + terms[2:])}).edit(TERMS, "agreed", "approved\n    approved: 2026-05-01")
    review = review_of(shop)
    assert (fate(review), fate(review, "Customer")) == ("deleted", "approved on 2026-05-01")
    assert "Owners: Marketing and Finance." in review.comment()


@pytest.mark.parametrize(
    ("middle", "edits", "is_reached"),
    [
        ("select loan_id from @a where fee > 1", {"a": "select loan_id, fee + 1 as fee from @loans"}, True),
        ("select * from @a", {"a": "select loan_id from @loans"}, True),
        ("select loan_id from @a", {"a": "select loan_id, fee + 1 as fee from @loans"}, False),
        ("select fee from @a", {"a": None}, True),
        ("select fee from @a", {"a": "select loan_id, fee as f from @loans", "b": "select f as fee from @a"}, False),
    ],
    ids=["through a filter", "dropped through a star", "not read", "its model is deleted", "renamed with its reader"],
)
def test_which_dashboards_are_reached(repo, middle, edits, is_reached):
    exposure = "exposures:\n- {name: board, type: dashboard, owner: {email: a@b.test}, depends_on: [\"ref('c')\"]}\n"
    repo.models(a="select loan_id, fee from @loans", b=middle, c="select * from @b").write({"models/e.yml": exposure})
    comment = review_of(repo.commit().models(**edits)).comment()
    assert ("board, owned by a@b.test" in shown(comment)) == is_reached
    assert any("board" in graph for graph in fenced(comment, "mermaid")) == is_reached


def test_the_formulas_of_a_broken_model_are_folded(shop):
    shop.write({"models/staging/stg_payments.sql": None}).edit("models/marts/orders.sql", "sum(", "max(")
    comment = review_of(shop).comment()
    assert "<summary>Value changes (" in comment and "#### Value changes" not in comment
    assert "stg_payments (removed)" in comment and "orders (breaks)" in comment


def test_what_cannot_be_read_is_not_called_unchanged(repo):
    review = review_of(repo.models(a="select 1 as x").commit().models(b="select from from ("))
    assert review.comment().startswith("### ⚠️ Konstruct passed with 1 notice: 1 relation added and 1 relation unknown")
    assert "Not checked" in shown(review.comment())


def test_pins_and_receipts_that_the_change_breaks_are_findings(shop):
    shop.project.lock(["orders.voucher_amount"])
    receipt = shop.project.receipt(["orders.voucher_amount"], question="How much in vouchers?")
    shop.commit().edit(ORDERS, "then amount", "then -amount")
    review = review_of(shop, lock=shop.project.check_lock(), receipts=shop.project.check_receipts(base="HEAD"))
    assert review.gate.passed and review.verdict() == "Konstruct failed: 2 findings"
    assert "`konstruct lock --update orders.voucher_amount`" in review.comment()
    assert f"`konstruct receipts retire {receipt.id}`" in review.comment()
    assert all((shop.root / annotation.path).is_file() for annotation in review.annotations())

    review = review_of(shop.commit(), receipts=shop.project.check_receipts(base="HEAD"))
    assert review.passed and "is stale, but not through this change" in review.comment()


def test_unchecked_pins_are_a_notice_and_fail_a_strict_run(tmp_path):
    shutil.copytree(ROOT / "integration_projects" / "pair" / "finance", tmp_path / "finance")
    finance = Repo.create(tmp_path / "finance").commit()
    review = review_of(finance, lock=finance.project.check_lock())
    assert review.verdict() == "Konstruct passed with 1 notice: no column or row changed meaning in what was checked"
    assert review.comment().count("2 pins unchecked: ") == 1 and "Notes" not in review.comment()
    strict = replace(review, strict=True)
    assert not strict.passed and [(a.level, a.path) for a in strict.annotations()] == [("error", "konstruct.lock")]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(demo.example_folder(), folder, dirs_exist_ok=True)
        comment = demo_review(Repo.create(Path(folder)).commit()).comment()
    text = PAGE.read_text()
    PAGE.write_text(text.partition(START)[0] + START + comment + END + text.partition(END)[2])
