"""Histories that are hard to read: broken commits, merges and shallow clones."""

import shutil

import pytest

from konstruct import Project, QueryError
from tests.business.test_timeline import CUSTOMERS, LTV, PAYMENTS


def told(repo, since="start", **options):
    """Each change to the lifetime value, as its commit's subject and its facts."""
    changes = repo.project.timeline(since, **options).changes("metric")
    return [(commit.subject, *change.fields) for commit, change in changes if change.name == LTV]


@pytest.fixture
def shop(shop):
    shop.git("tag", "start")
    return shop


@pytest.mark.parametrize(
    ("path", "text", "is_whole"),
    [
        ("dbt_project.yml", "name: [", True),
        ("dbt_project.yml", None, True),
        ("definitions.yml", "terms: [", True),
        ("models/marts/customers.yml", "models: [", True),
        (PAYMENTS, "select from from", False),
        (PAYMENTS, "{% if %}", False),
        (PAYMENTS, None, False),
        (CUSTOMERS, "select {{ missing() }}", False),
        (CUSTOMERS, "select nothing from {{ ref('stg_orders') }}", False),
    ],
)
def test_a_broken_commit_is_stated_and_removes_nothing(shop, path, text, is_whole):
    shop.write({path: text}).commit("Break")
    broken = shop.project.timeline("start")
    assert len(broken.unknown) == is_whole and shop.git("rev-parse", "--short=7", "HEAD") in broken.notes[0]
    assert not broken.entries
    shop.append("seeds/raw_customers.csv", "\n").commit("Go on").git("checkout", "start", path)
    shop.edit(CUSTOMERS, "sum(", "max(").commit("Mend")
    for since in ("start", "HEAD~1"):
        (entry,) = shop.project.timeline(since).entries
        assert {change.headline().partition(": ")[2] for change in entry.changes} == {"formula changed"}
        assert entry.compared_with.sha == shop.git("rev-parse", "start")
    assert told(shop) == [("Mend", "formula")]


def test_what_a_broken_model_does_not_reach_is_still_told_and_only_once(shop):
    shop.write({"models/marts/orders.sql": "select from from"}).edit(CUSTOMERS, "sum(", "max(").commit("Break")
    shop.edit("definitions.yml", "2026-01-12", "2026-02-12").commit("Approve")
    shop.git("checkout", "start", "models/marts/orders.sql")
    timeline = shop.commit("Mend").project.timeline("start")
    assert [(commit.subject, c.name) for commit, c in timeline.changes("metric")] == [
        ("Break", LTV),
        ("Approve", "Order amount"),
    ]


@pytest.fixture
def forked(shop):
    shop.git("checkout", "-qb", "side")
    shop.edit(CUSTOMERS, "sum(", "max(").commit("Side").git("checkout", "-q", "main")
    return shop


def test_a_merge_that_only_combines_is_not_counted(forked):
    forked.edit("macros/in_dollars.sql", "100", "1000").commit("Main").git("merge", "--no-edit", "side")
    assert sorted(told(forked)) == [("Main", "formula"), ("Side", "formula")]
    assert len(forked.project.timeline("start").entries) == 2


def test_a_merge_s_own_edit_is_counted(forked):
    forked.git("merge", "--no-ff", "--no-commit", "side")
    forked.append(PAYMENTS, "where amount > 0").commit("Merge")
    assert told(forked) == [("Side", "formula"), ("Merge", "rows")]


def test_a_merge_that_drops_a_change_says_so(forked):
    forked.git("merge", "--no-ff", "-s", "ours", "-m", "Merge", "side")
    (_, made), (merge, undone) = forked.project.timeline("start").changes("metric")
    assert merge.subject == "Merge" and undone.fields == made.mirrored().fields


def test_an_approval_on_a_parallel_branch_does_not_count(forked):
    forked.edit("definitions.yml", "2026-03-02", "2026-04-01").commit("Approve").git("merge", "--no-edit", "side")
    changes = forked.project.timeline("start").changes("metric")
    assert {commit.subject: bool(change.approval) for commit, change in changes} == {"Side": False, "Approve": True}


def test_a_shallow_clone_is_said(shop, tmp_path):
    shop.append(PAYMENTS, "where amount > 0").commit().edit(CUSTOMERS, "sum(", "max(").commit("Last")
    shop.git("clone", "-q", "--depth=2", f"file://{shop.root}", str(tmp_path / "shallow"))
    timeline = Project(tmp_path / "shallow").timeline()
    assert [entry.commit.subject for entry in timeline.entries] == ["Last"] and "shallow clone" in timeline.notes[0]


def test_moving_the_project_changes_nothing(shop):
    names = shop.git("ls-tree", "--name-only", "HEAD").split()
    (shop.root / "dbt").mkdir()
    shop.git("mv", *names, "dbt")
    assert not Project(shop.commit().root / "dbt").timeline("start").entries


def test_with_no_history(repo):
    assert repo.project.timeline().notes == ["The repository has no commit yet."]
    shutil.rmtree(repo.root / ".git")
    with pytest.raises(QueryError, match="not in a git repository"):
        repo.project.timeline()
