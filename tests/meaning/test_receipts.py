"""Receipts: issued, listed, checked and retired, in a real repository."""

import json
import subprocess
import sys

import pytest

from konstruct import QueryError
from konstruct.analysis.receipts import Receipt, digest

LTV, MACRO = "customers.customer_lifetime_value", "macros/in_dollars.sql"


def ledger(repo):
    (path,) = (repo.root / "konstruct-out" / "receipts").iterdir()
    return path


def statuses(repo, **options):
    return [receipt.status for receipt in repo.project.check_receipts(**options).receipts]


def passes(repo, *args):
    return repo.cli("receipts", "check", *args).exit_code == 0


def test_a_receipt_cites_what_the_answer_rests_on_and_reads_back_whole(shop):
    receipt = shop.project.receipt([LTV], question="What has 3 paid?\n", answer="42")
    for words in ("SUM(raw_payments.amount / 100)", "'Customer lifetime value' is approved", "Finance", receipt.id):
        assert words in receipt.citation
    assert [term.name for term in receipt.terms] == ["Customer"]
    assert (receipt.build.commit, receipt.build.uncommitted) == (shop.git("rev-parse", "HEAD"), False)
    assert shop.project.receipts() == [receipt] == shop.project.receipts([receipt.id[:6]])
    assert Receipt.from_dict(json.loads(ledger(shop).read_text()) | {"from_a_later_release": 1}) == receipt
    assert receipt.id in shop.cli("receipts").stdout and statuses(shop) == ["holds"]


@pytest.mark.parametrize("refs", [[], ["nothing"], ["orders.amont"]])
def test_a_receipt_needs_something_to_rest_on(shop, refs):
    with pytest.raises(QueryError):
        shop.project.receipt(refs)
    assert shop.project.receipts() == [] and passes(shop)


def test_git_keeps_receipts_and_laws_and_nothing_else(shop):
    shop.project.build()
    assert shop.git("status", "--porcelain") == ""
    shop.write({"konstruct-out/laws.json": "{}"}).project.receipt(["orders"])
    names = [line.rpartition("/")[2] for line in shop.git("status", "--porcelain", "-uall").splitlines()]
    assert names == [".gitattributes", "laws.json", ledger(shop).name]
    assert "git ignores" in shop.append(".gitignore", "konstruct-out/\n").project.receipt(["orders"]).warnings[0]


@pytest.mark.parametrize(
    ("file", "old", "new", "status"),
    [
        (MACRO, "/ 100", "/ 10", "stale"),
        ("definitions.yml", "by any method", "by card", "stale"),
        ("definitions.yml", "status: approved", "status: draft", "stale"),
        ("models/marts/customers.sql", "as customer_lifetime_value", "as worth", "stale"),
        ("models/marts/customers.sql", "spending", "spent", "holds"),
        ("definitions.yml", "2026-03-02", "2026-04-02", "holds"),
        ("definitions.yml", "Someone who", "Anyone who", "holds"),
    ],
)
def test_what_makes_a_receipt_stale(shop, file, old, new, status):
    shop.project.receipt([LTV])
    shop.commit().edit(file, old, new).commit("The edit")
    (checked,) = shop.project.check_receipts().receipts
    assert checked.status == status
    assert [(a.subject, a.path) for c in checked.changes for a in c.changed_by] == [("The edit", file)] * (
        status == "stale"
    )


def test_only_the_change_that_makes_a_receipt_stale_is_blocked(shop):
    receipt = shop.project.receipt([LTV])
    shop.commit().edit(MACRO, "/ 100", "/ 10")
    assert passes(shop, "--staged") and not passes(shop, "--base", "HEAD")
    shop.git("add", "-A")
    assert not passes(shop, "--staged")
    shop.commit().edit(MACRO, "/ 10", "/ 5").git("add", "-A")
    assert passes(shop, "--staged") and not passes(shop) and not passes(shop, "--base", "HEAD~1")

    before = ledger(shop).read_text()
    assert shop.cli("receipts", "retire", receipt.id[:7], "--reason", "Restated").exit_code == 0
    assert ledger(shop).read_text().startswith(before) and passes(shop) and passes(shop, "--base", "HEAD~1")
    assert shop.project.receipts()[0].retired and shop.cli("receipts", "retire", receipt.id).exit_code == 2


def test_a_record_that_is_edited_signed_again_or_removed_is_caught(shop):
    receipt = shop.project.receipt([LTV], answer="42")
    original = json.loads(ledger(shop.commit()).read_text())
    forged = original | {"answer": "43"}
    ledger(shop).write_text(json.dumps(forged))
    assert statuses(shop) == ["tampered"] and not passes(shop, "--base", "HEAD")
    with pytest.raises(QueryError, match="digest"):
        shop.project.receipts([receipt.id])
    for text in (json.dumps(forged | {"digest": digest(forged)}), ""):
        ledger(shop).write_text(text)
        assert statuses(shop, base="HEAD") == ["tampered"] and not passes(shop, "--base", "HEAD")
    ledger(shop).write_text(json.dumps(forged))
    assert passes(shop.commit(), "--staged")
    ledger(shop).write_bytes(b"\xef\xbb\xbf" + json.dumps(original, sort_keys=True).encode() + b"\r\n")
    assert statuses(shop) == ["holds"] and passes(shop, "--base", "HEAD")


def test_a_torn_line_costs_only_itself(shop):
    for _ in range(2):
        shop.project.receipt([LTV])
    ledger(shop).write_bytes(ledger(shop).read_bytes()[:-40])
    shop.project.receipt([LTV])
    assert statuses(shop) == ["holds", "holds", "unreadable"] and len(shop.project.receipts()) == 2
    assert passes(shop, "--base", "HEAD") and not passes(shop)


def test_receipts_written_at_once_all_survive(shop):
    code = "import konstruct\nfor _ in range(8): konstruct.Project().receipt(['orders'], answer='x' * 100_000)"
    writers = [subprocess.Popen([sys.executable, "-c", code], cwd=shop.root) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0] * 3
    assert statuses(shop) == ["holds"] * 24


def test_two_branches_keep_their_receipts_when_merged(shop):
    shop.project.receipt([LTV])
    shop.commit().git("branch", "other")
    for branch in ("other", "main"):
        shop.git("checkout", "-q", branch)
        shop.project.receipt([LTV])
        shop.commit()
    shop.git("merge", "-q", "other")
    assert statuses(shop) == ["holds"] * 3


def test_a_receipt_is_unchecked_when_nothing_can_say(shop):
    shop.project.build()
    record = shop.project.receipt([LTV]).to_dict()
    assert statuses(shop.append(MACRO, "\n"), refresh=False) == ["unchecked"] and statuses(shop) == ["holds"]
    record["canonical"], record["pins"][0]["fingerprint"] = "konstruct-0", "sha256:0"
    ledger(shop).write_text(json.dumps(record | {"digest": digest(record)}) + '\n{"format_version": 2}\n')
    unchecked, newer = shop.project.check_receipts().receipts
    assert (unchecked.status, newer.status) == ("unchecked", "unreadable") and "upgrade" in newer.problem


def test_a_branch_is_judged_from_where_it_left_its_base_and_may_drop_no_retirement(shop):
    shop.git("branch", "behind")
    receipt = shop.project.receipt([LTV])
    before = ledger(shop).read_text()
    shop.project.retire_receipt(receipt.id)
    ledger(shop.commit()).write_text(before)
    assert not passes(shop, "--base", "HEAD")
    shop.git("checkout", "-qf", "behind")
    assert passes(shop, "--base", "main")
