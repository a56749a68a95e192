"""The hooks, run by real `git` and real `pre-commit` in the environment that pre-commit builds."""

import shutil
import subprocess
import sys

from tests.hooks.conftest import HOOKS, USERS_ENVIRONMENT, Hooked
from tests.repo import Repo

PAYMENTS, CUSTOMERS = "models/staging/stg_payments.sql", "models/marts/customers.sql"
BREAK = (PAYMENTS, "    payment_method,\n", "")
BROKEN = "reads the column payment_method"
REDEFINE = (CUSTOMERS, "sum(p.amount)", "max(p.amount)")
APPROVE = ("definitions.yml", "2026-03-02", "2026-04-01")
COMMIT = ("commit", "-m", "Change")


def test_all_four_hooks_with_no_dbt(shop, with_hooks, installed):
    assert not (installed.venv / "bin/dbt").exists()
    repo = with_hooks(shop, HOOKS)
    output = repo.write({"notes.txt": "Hello"}).stage().passes(*COMMIT)
    assert output.count("Nothing that Konstruct reads has changed") == 2
    assert "There is no konstruct.lock" in output and "There are no receipts" in output

    repo.project.lock(["customers.first_order"])
    receipt = repo.project.receipt(["customers.first_order"])
    output = repo.stage().passes(*COMMIT)
    assert "Lock check passed" in output and "Receipts check passed" in output

    output = repo.edit(CUSTOMERS, "min(order_date)", "max(order_date)").stage().fails(*COMMIT)
    assert "Gate passed" in output and "now MAX(" in output
    assert "Lock check failed" in output and f"stale  {receipt.id}" in output
    assert repo.git("status", "--porcelain") == f"M  {CUSTOMERS}"


def test_what_is_committed_is_what_is_judged(shop, with_hooks):
    repo = with_hooks(shop).edit(*BREAK).write({"models/extra.sql": "select 1 as one"})
    repo.git("add", "models/extra.sql")
    repo.models(untracked="select nothing from @stg_orders")
    assert BROKEN in repo.fails(*COMMIT, "-a")
    repo.git("add", PAYMENTS)
    assert "1 relation added" in repo.passes(*COMMIT, "models/extra.sql")
    # The fix is on disk, and is not part of the commit.
    repo.write({PAYMENTS: repo.git("show", f"HEAD:{PAYMENTS}")})
    assert BROKEN in repo.fails(*COMMIT)


def test_a_commit_that_only_deletes(shop, with_hooks):
    repo = with_hooks(shop)
    repo.git("rm", "--cached", "-q", "models/staging/stg_customers.sql")
    assert "stg_customers" in repo.fails(*COMMIT)


def test_the_first_commit(repo, with_hooks):
    repo = with_hooks(repo.models(fees="select fine from @loans"), commit=False)
    assert "fine" in repo.fails(*COMMIT)
    assert "Gate passed" in repo.models(fees="select fee from @loans").stage().passes(*COMMIT)


def test_a_subfolder_in_a_linked_worktree(shop, with_hooks, tmp_path):
    shutil.copytree(shop.root, tmp_path / "mono/data/dbt", ignore=shutil.ignore_patterns(".git"))
    main = with_hooks(Repo.create(tmp_path / "mono").write({"data/dbt/konstruct.toml": ""}))
    main.git("worktree", "add", "-q", "../linked")
    repo = Hooked(tmp_path / "linked/data/dbt").edit(*REDEFINE)
    output = repo.fails(*COMMIT, "-a")
    assert "In data/dbt/" in output and "'Customer lifetime value'" in output
    fingerprint = output.partition("fingerprint: ")[2].split()[0]
    repo.write({"konstruct.toml": f'[[waivers]]\nfingerprint = "{fingerprint}"\nreason = "Agreed"\n'})
    assert "1 waived" in repo.passes(*COMMIT, "-a")


def test_an_approval_earlier_on_the_branch_counts(shop, with_hooks):
    repo = with_hooks(shop)
    repo.git("switch", "-qc", "topic")
    repo.edit(*REDEFINE).edit(*APPROVE).commit()
    repo.edit(CUSTOMERS, "max(p.amount)", "min(p.amount)").passes(*COMMIT, "-a", "--amend")
    assert "'Order amount'" in repo.edit("macros/in_dollars.sql", "/ 100", "/ 10").fails(*COMMIT, "-a")


def test_merges(shop, with_hooks):
    repo = with_hooks(shop)
    repo.git("switch", "-qc", "topic")
    repo.models(names="select last_name from @customers").write({"notes.txt": "Mine"}).commit()
    repo.git("switch", "-q", "main")
    repo.edit(*REDEFINE).write({"notes.txt": "Theirs"}).commit()
    repo.git("switch", "-q", "topic")
    assert not repo.attempt("git", "merge", "main")[0]
    # What main did without an approval is not this merge's doing.
    repo.write({"notes.txt": "Ours"}).stage().passes(*COMMIT)

    repo.git("switch", "-q", "main")
    repo.edit(CUSTOMERS, "max(p.amount)", "min(p.amount)").edit(CUSTOMERS, "    c.last_name,\n", "").commit()
    repo.git("switch", "-q", "topic")
    output = repo.fails("merge", "--no-edit", "main")
    assert "names reads the column last_name" in output and "approved-definition-changed" not in output


def test_a_push_a_range_and_all_files(shop, with_hooks, tmp_path):
    repo = with_hooks(shop)
    repo.git("init", "-q", "--bare", str(tmp_path / "remote"))
    repo.git("remote", "add", "origin", str(tmp_path / "remote"))
    assert "since an empty repository" in repo.passes("push", "origin", "main")
    repo.git("switch", "-qc", "topic")
    repo.edit(*BREAK).commit().write({"notes.txt": "Hello"}).commit()
    passed, output = repo.pre_commit("run", "--all-files")
    assert not passed and BROKEN in output
    assert repo.pre_commit("run", "--from-ref", "HEAD~1", "--to-ref", "HEAD")[0]
    repo.git("switch", "-q", "main")
    assert BROKEN in repo.fails("push", "origin", "topic")


def test_an_install_from_a_git_url_runs_the_demo_and_sets_up_working_hooks(installed, with_hooks, tmp_path):
    # Konstruct comes from the URL, and what it depends on from the environment that pre-commit built.
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--target", "site"]
    subprocess.run([*install, f"git+{installed.source.root.as_uri()}"], cwd=tmp_path, env=USERS_ENVIRONMENT, check=True)
    konstruct = [installed.venv / "bin/python", "-m", "konstruct"]
    done = subprocess.run([*konstruct, "demo", "../demo"], cwd=tmp_path / "site", capture_output=True, text=True)
    assert done.returncode == 0 and "Gate failed" in done.stdout, done.stderr
    subprocess.run([*konstruct, "init", "-C", "../demo"], cwd=tmp_path / "site", check=True)

    demo = Hooked(tmp_path / "demo")
    # pre-commit would build a second environment for the same folder under another name.
    demo.edit(".pre-commit-config.yaml", installed.source.root.as_uri(), str(installed.source.root)).stage()
    assert demo.pre_commit("install")[0]
    assert "customers reads the column amount" in demo.fails(*COMMIT)
